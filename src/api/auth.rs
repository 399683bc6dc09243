//! The layer that asks for a token.

use std::future::{Ready, ready};
use std::task::{Context, Poll};

use http::header::AUTHORIZATION;
use tokio_util::either::Either;
use tonic::Status;
use tower::Service;

use super::calls::Call;
use super::{Request, Response};
use crate::token::Tokens;

/// Refuses a call on its headers, before any of its body is decoded.
#[derive(Clone)]
pub struct Auth<S> {
    pub inner: S,
    pub tokens: Option<Tokens>,
}

impl<S> Auth<S> {
    fn refusal(&self, request: &Request) -> Option<Status> {
        let Tokens { full, read_only } = self.tokens.as_ref()?;
        let call = Call::at(request.uri().path());
        match request.headers().get(AUTHORIZATION) {
            _ if call == Call::Open => None,
            Some(header) if full.admits(header) => None,
            Some(header) if read_only.as_ref().is_some_and(|token| token.admits(header)) => {
                let why = "this token may only read; this call needs the server's NEUROND_TOKEN";
                (!call.changes_nothing()).then(|| Status::permission_denied(why))
            }
            Some(_) => Some(Status::unauthenticated(
                "the token is wrong; send the server's NEUROND_TOKEN as `authorization: Bearer TOKEN`",
            )),
            None => Some(Status::unauthenticated(
                "this server needs a token; set NEUROND_TOKEN, or send `authorization: Bearer TOKEN`",
            )),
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
            Some(refusal) => Either::Right(ready(Ok(refusal.into_http()))),
        }
    }
}
