//! The layer that logs each call at the debug level. At any other it costs one comparison.

use std::task::{Context, Poll};
use std::time::Instant;

use tokio_util::either::Either;
use tonic::Code;
use tonic::codegen::BoxFuture;
use tower::Service;
use tracing::{Level, field};

use super::{Request, Response};
use crate::transport::Peer;

/// Logs no header and no body, so neither a token nor users' data.
#[derive(Clone)]
pub struct Trace<S> {
    pub inner: S,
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
        if !tracing::enabled!(Level::DEBUG) {
            return Either::Left(self.inner.call(request));
        }
        let began = Instant::now();
        let path = request.uri().path().to_owned();
        let peer = request.extensions().get().map(|peer: &Peer| peer.address);
        let answer = self.inner.call(request);
        Either::Right(Box::pin(async move {
            let response = answer.await?;
            // A refusal has its status in the headers. A stream is logged as it opens.
            let status = response.headers().get("grpc-status");
            let code = status.map_or(Code::Ok, |status| Code::from_bytes(status.as_bytes()));
            let micros = began.elapsed().as_micros() as u64;
            tracing::debug!(path, peer = peer.map(field::display), ?code, micros, "call");
            Ok(response)
        }))
    }
}
