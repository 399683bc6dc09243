//! The layer that keeps overload from becoming growth. It bounds the open calls, and on a
//! coordinator the memory that requests and unsent replies take.
//!
//! - `cost` works out what a message will take once decoded, while its bytes arrive.
//! - `budget` shares memory out among messages.
//! - `gate` holds a call's next message back until it has its share.

mod budget;
mod cost;
mod gate;

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use http_body::Frame;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tonic::Status;
use tonic::body::Body;
use tonic::codegen::BoxFuture;
use tower::Service;

use budget::Budget;
pub use cost::request_of;
use gate::Gate;
pub use gate::Receipt;

use super::calls::Call;
use super::status::ending;
use super::{Request, Response};
use crate::error::{Error, Kind};

/// Twice what one connection may open, so that no one client shuts out the others.
pub const DEFAULT_MAX_CALLS: usize = 20_000;
/// Health and reflection are counted apart: they need no token, and must work under overload.
const MAX_OPEN_CALLS: usize = 1_000;

#[derive(Clone, Debug)]
pub struct Limits {
    /// Open calls and streams of the public API, over all connections.
    pub calls: usize,
    /// The memory of requests that are decoded and not yet answered. The default is 1 GiB, or a
    /// quarter of the free memory if that is less.
    pub request_bytes: Option<u64>,
}

impl Default for Limits {
    fn default() -> Self {
        Self { calls: DEFAULT_MAX_CALLS, request_bytes: None }
    }
}

/// What all the calls of one server share.
pub struct Intake {
    public_calls: Arc<Semaphore>,
    open_calls: Arc<Semaphore>,
    budget: Option<Arc<Budget>>,
}

impl Intake {
    /// For a node, which passes messages on without holding them.
    pub fn relaying(limits: &Limits) -> Self {
        let [public_calls, open_calls] =
            [limits.calls, MAX_OPEN_CALLS].map(|calls| Arc::new(Semaphore::new(calls)));
        Self { public_calls, open_calls, budget: None }
    }

    /// For a coordinator.
    pub fn decoding(limits: &Limits) -> Self {
        Self { budget: Some(Arc::new(Budget::new(limits.request_bytes))), ..Self::relaying(limits) }
    }
}

fn exhausted(message: impl Into<String>) -> Status {
    Error::new(Kind::Exhausted, "", message).into()
}

#[derive(Clone)]
pub struct Metered<S> {
    pub inner: S,
    pub intake: Arc<Intake>,
}

impl<S> Service<Request> for Metered<S>
where
    S: Service<Request, Response = Response, Future: Send + 'static>,
{
    type Response = Response;
    type Error = S::Error;
    type Future = BoxFuture<Response, S::Error>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, mut request: Request) -> Self::Future {
        let call = Call::at(request.uri().path());
        let places = match call {
            Call::Link => return Box::pin(self.inner.call(request)),
            Call::Open => &self.intake.open_calls,
            _ => &self.intake.public_calls,
        };
        // To wait might be to wait for ever, since streams need never end.
        let Ok(place) = places.clone().try_acquire_owned() else {
            let why = "the server has all the open calls and streams that it takes (--max-calls); \
                       close some, or call again later";
            return Box::pin(async move { Ok(exhausted(why).into_http()) });
        };
        let budget = self.intake.budget.clone();
        let mut receipt = None;
        if let (Some(budget), Some(shape)) = (&budget, cost::request_of(request.uri().path())) {
            let receipt = receipt.insert(Receipt::default());
            request.extensions_mut().insert(receipt.clone());
            let gate = |body| Gate::new(body, call, shape, budget.clone(), receipt.clone());
            request = request.map(|body| Body::new(gate(body)));
        }
        let answer = self.inner.call(request);
        Box::pin(async move {
            let response = answer.await?;
            drop(receipt);
            Ok(response.map(|body| Body::new(Replies { body, call, budget, _place: place })))
        })
    }
}

/// A call's replies, which hold its place until they end.
struct Replies {
    body: Body,
    call: Call,
    budget: Option<Arc<Budget>>,
    _place: OwnedSemaphorePermit,
}

impl http_body::Body for Replies {
    type Data = Bytes;
    type Error = Status;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Status>>> {
        let frame = ready!(Pin::new(&mut self.body).poll_frame(cx));
        let (reply, budget) = match (frame, &self.budget) {
            (Some(Ok(frame)), Some(budget)) => match frame.into_data() {
                Ok(reply) => (reply, budget),
                Err(trailers) => return Poll::Ready(Some(Ok(trailers))),
            },
            (frame, _) => return Poll::Ready(frame),
        };
        Poll::Ready(Some(budget.send(self.call, reply).map(Frame::data).or_else(|refusal| {
            self.body = Body::empty();
            ending(refusal)
        })))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }
}
