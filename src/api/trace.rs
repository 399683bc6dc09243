//! The layer that times each call, and logs it at the debug level.

use std::task::{Context, Poll};
use std::time::Instant;

use prometheus::HistogramVec;
use tokio_util::either::Either;
use tonic::codegen::BoxFuture;
use tonic::metadata::MetadataValue;
use tonic::{Code, Status};
use tower::Service;
use tracing::{Level, field};

use super::intake::request_of;
use super::{Request, Response};
use crate::transport::Peer;

/// The reply's header that names a call's `request_id`, since this layer reads no message.
const REQUEST_ID: &str = "neurond-request-id";

/// Gives the reply to a call its `request_id`, if that is to be logged.
pub fn identify<T>(
    request_id: Option<String>,
    mut answer: Result<tonic::Response<T>, Status>,
) -> Result<tonic::Response<T>, Status> {
    if let Some(id) =
        request_id.and_then(|id| MetadataValue::try_from(id.escape_default().to_string()).ok())
    {
        let headers =
            answer.as_mut().map_or_else(Status::metadata_mut, tonic::Response::metadata_mut);
        headers.insert(REQUEST_ID, id);
    }
    answer
}

/// Logs no request's header and no body, so neither a token nor users' data.
#[derive(Clone)]
pub struct Trace<S> {
    pub inner: S,
    /// By call and status code. Only a coordinator has them, so that no call counts twice.
    pub call_times: Option<HistogramVec>,
}

impl<S> Service<Request> for Trace<S>
where
    S: Service<Request, Response = Response, Future: Send + 'static>,
{
    type Response = Response;
    type Error = S::Error;
    type Future = Either<S::Future, BoxFuture<Response, S::Error>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, request: Request) -> Self::Future {
        // Only known paths, which bounds the labels.
        let times = self.call_times.clone().filter(|_| request_of(request.uri().path()).is_some());
        if times.is_none() && !tracing::enabled!(Level::DEBUG) {
            return Either::Left(self.inner.call(request));
        }
        let (began, uri) = (Instant::now(), request.uri().clone());
        let peer = request.extensions().get().map(|peer: &Peer| peer.address);
        let answer = self.inner.call(request);
        Either::Right(Box::pin(async move {
            let response = answer.await?;
            let (path, took) = (uri.path(), began.elapsed());
            // A refusal has its status in the headers. A stream counts until it opens.
            let status = response.headers().get("grpc-status");
            let code = status.map_or(Code::Ok, |status| Code::from_bytes(status.as_bytes()));
            if let (Some(times), Some((_, call))) = (times, path.rsplit_once('/')) {
                times.with_label_values(&[call, &format!("{code:?}")]).observe(took.as_secs_f64());
            }
            tracing::debug!(
                path,
                peer = peer.map(field::display),
                ?code,
                micros = took.as_micros() as u64,
                request_id = response.headers().get(REQUEST_ID).and_then(|id| id.to_str().ok()),
                "call"
            );
            Ok(response)
        }))
    }
}
