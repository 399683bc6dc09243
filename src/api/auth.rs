//! The layer that asks for the token.

use std::future::{Ready, ready};
use std::task::{Context, Poll};

use http::header::AUTHORIZATION;
use tokio_util::either::Either;
use tonic::Status;
use tower::Service;

use super::{Request, Response};
use crate::token::Token;

/// Paths that need no token. Any other does, so a new service is guarded from the start.
const OPEN_PATHS: [&str; 3] = [
    "/grpc.health.v1.Health/",
    "/grpc.reflection.v1.ServerReflection/",
    "/grpc.reflection.v1alpha.ServerReflection/",
];

/// Refuses a call on its headers, before any of its body is decoded.
#[derive(Clone)]
pub struct Auth<S> {
    pub inner: S,
    pub token: Option<Token>,
}

impl<S> Auth<S> {
    fn refusal(&self, request: &Request) -> Option<&'static str> {
        let token = self.token.as_ref()?;
        match request.headers().get(AUTHORIZATION) {
            Some(header) if token.admits(header) => None,
            _ if OPEN_PATHS.iter().any(|open| request.uri().path().starts_with(open)) => None,
            Some(_) => Some(
                "the token is wrong; send the server's NEUROND_TOKEN as `authorization: Bearer TOKEN`",
            ),
            None => Some(
                "this server needs a token; set NEUROND_TOKEN, or send `authorization: Bearer TOKEN`",
            ),
        }
    }
}

impl<S: Service<Request, Response = Response>> Service<Request> for Auth<S> {
    type Response = Response;
    type Error = S::Error;
    type Future = Either<S::Future, Ready<Result<Response, S::Error>>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, request: Request) -> Self::Future {
        match self.refusal(&request) {
            None => Either::Left(self.inner.call(request)),
            Some(why) => Either::Right(ready(Ok(Status::unauthenticated(why).into_http()))),
        }
    }
}
