//! The layer that ends open calls with a status when the server stops, or when the source of a
//! forwarded reply breaks off. Without it a stream would hold up the shutdown, or just be reset.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body::Frame;
use tokio_util::sync::{CancellationToken, WaitForCancellationFutureOwned};
use tonic::Status;
use tonic::body::Body;
use tonic::codegen::BoxFuture;
use tower::Service;

use super::status::ending;
use super::{Request, Response};
use crate::transport::root_cause;

#[derive(Clone)]
pub struct Drain<S> {
    pub inner: S,
    pub cut_off: CancellationToken,
}

impl<S> Service<Request> for Drain<S>
where
    S: Service<Request, Response = Response, Future: Send + 'static>,
{
    type Response = Response;
    type Error = S::Error;
    type Future = BoxFuture<Response, S::Error>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, request: Request) -> Self::Future {
        let answer = self.inner.call(request);
        let mut cut_off = Box::pin(self.cut_off.clone().cancelled_owned());
        Box::pin(async move {
            let response = tokio::select! {
                biased;
                response = answer => response?,
                () = &mut cut_off => return Ok(stopping().into_http()),
            };
            Ok(response.map(|body| Body::new(Draining { body, cut_off })))
        })
    }
}

fn stopping() -> Status {
    Status::unavailable("the server is shutting down; call again when it is back")
}

struct Draining {
    body: Body,
    cut_off: Pin<Box<WaitForCancellationFutureOwned>>,
}

impl http_body::Body for Draining {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let status = match Pin::new(&mut self.body).poll_frame(cx) {
            Poll::Ready(Some(Err(broken))) => {
                Status::unavailable(format!("lost the coordinator: {}", root_cause(&broken)))
            }
            Poll::Ready(frame) => return Poll::Ready(frame),
            Poll::Pending => {
                ready!(self.cut_off.as_mut().poll(cx));
                stopping()
            }
        };
        self.body = Body::empty();
        Poll::Ready(Some(ending(status)))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }
}
