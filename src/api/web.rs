//! The layer for browsers and scrapers: the live page's files, gRPC-Web and `/metrics`.
//!
//! No reply allows another origin, and no cookie is used, so another site can neither read a reply
//! nor borrow a token. The checks here also stop it from sending, where no token is asked for.

use std::future::ready;
use std::task::{Context, Poll};

use bytes::Bytes;
use http::header::{self, HeaderName, HeaderValue};
use http::uri::Authority;
use http::{Method, StatusCode, Version};
use http_body_util::{BodyExt, Full};
use tokio_util::either::Either;
use tonic::body::Body;
use tonic::codegen::BoxFuture;
use tonic::{Code, Status};
use tonic_web::GrpcWebLayer;
use tower::{Layer, Service};

use super::{METRICS_PATH, Request, Response};
use crate::transport::{Peer, is_loopback};
use crate::view;

const PLAIN: &str = "text/plain; charset=utf-8";

const SAFEGUARDS: [(HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'; base-uri 'none'; \
         form-action 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    // The page must match the server, which may have been upgraded.
    (header::CACHE_CONTROL, "no-cache"),
];

#[derive(Clone)]
pub struct Web<S> {
    pub inner: S,
    pub has_token: bool,
}

impl<S> Web<S> {
    fn refusal(&self, request: &Request) -> Option<&'static str> {
        let host =
            request.uri().authority().cloned().or_else(|| {
                Authority::try_from(request.headers().get(header::HOST)?.as_bytes()).ok()
            });
        if let Some(origin) = request.headers().get(header::ORIGIN) {
            let site = origin.to_str().ok().and_then(|origin| origin.split_once("://"));
            if !site.zip(host.as_ref()).is_some_and(|((_, site), host)| host == site) {
                return Some(
                    "the Origin is another site; open the page at this server's own address, and \
                     let any proxy pass the Host header on",
                );
            }
        }
        // A site can point its own name at 127.0.0.1. Browsers use HTTP/2 only under TLS, where
        // that name would not match the certificate.
        let is_exposed = !self.has_token && request.version() < Version::HTTP_2;
        (is_exposed && !host.is_some_and(|host| is_loopback(host.host()))).then_some(
            "without a token this server answers only to localhost; use that name, or set \
             NEUROND_TOKEN",
        )
    }
}

fn has_media_type(request: &Request, prefix: &str) -> bool {
    let media_type = request.headers().get(header::CONTENT_TYPE);
    media_type.is_some_and(|it| it.as_bytes().starts_with(prefix.as_bytes()))
}

/// Before another site's page could send gRPC's media type, its browser would ask and be refused.
fn is_native_grpc(request: &Request) -> bool {
    request.version() == Version::HTTP_2
        && request.method() == Method::POST
        && has_media_type(request, "application/grpc")
        && !has_media_type(request, "application/grpc-web")
}

impl<S> Service<Request> for Web<S>
where
    S: Service<Request, Response = Response, Error: Send + 'static, Future: Send + 'static>,
{
    type Response = Response;
    type Error = S::Error;
    type Future = Either<S::Future, BoxFuture<Response, S::Error>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, mut request: Request) -> Self::Future {
        if is_native_grpc(&request) {
            return Either::Left(self.inner.call(request));
        }
        let is_head = request.method() == Method::HEAD;
        // Over HTTP/2, hyper would send the body even then, and the client would reset the stream.
        let trim =
            move |response: Response| response.map(|it| if is_head { Body::empty() } else { it });
        let at_once = |it| Either::Right(Box::pin(ready(Ok(trim(it)))) as BoxFuture<_, _>);
        if let Some(why) = self.refusal(&request) {
            return at_once(reply(StatusCode::FORBIDDEN, PLAIN, format!("{why}\n")));
        }
        // Replies in base64 are copies, which the limit on unread replies would not count.
        request.headers_mut().remove(header::ACCEPT);
        if has_media_type(&request, "application/grpc-web-text") {
            let why = "gRPC-Web is served in binary only; send application/grpc-web+proto\n";
            return at_once(reply(StatusCode::UNSUPPORTED_MEDIA_TYPE, PLAIN, why));
        }
        let is_get = is_head || request.method() == Method::GET;
        if is_get && request.uri().path() != METRICS_PATH {
            return at_once(match view::file(request.uri().path()) {
                Some((media_type, content)) => reply(StatusCode::OK, media_type, content),
                None => reply(StatusCode::NOT_FOUND, PLAIN, "no such page; try / or /metrics\n"),
            });
        }
        // They have been checked, and would not fit the coordinator that a node relays to.
        for name in [header::ORIGIN, header::HOST] {
            request.headers_mut().remove(name);
        }
        if is_get {
            let answer = self.inner.call(request);
            return Either::Right(Box::pin(
                async move { answer.await.map(as_plain_http).map(trim) },
            ));
        }
        let has_no_pings = request.version() < Version::HTTP_2;
        let peer = request.extensions().get::<Peer>().filter(|_| has_no_pings).cloned();
        let answer = GrpcWebLayer::new().layer(&mut self.inner).call(request);
        Either::Right(Box::pin(async move {
            let excuse = peer.map(Peer::excuse_silence);
            let response = answer.await?;
            Ok(response.map(|body| {
                Body::new(body.map_frame(move |frame| {
                    let _held = &excuse;
                    frame
                }))
            }))
        }))
    }
}

pub fn reply(status: StatusCode, media_type: &'static str, content: impl Into<Bytes>) -> Response {
    let mut response = Response::new(Body::new(Full::new(content.into())));
    *response.status_mut() = status;
    for (name, value) in SAFEGUARDS.into_iter().chain([(header::CONTENT_TYPE, media_type)]) {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}

/// The inner layers refuse in gRPC's way, which a scraper would take for success.
fn as_plain_http(response: Response) -> Response {
    let Some(refusal) = Status::from_header_map(response.headers()) else { return response };
    let text = format!("{}\n", refusal.message());
    if refusal.code() != Code::Unauthenticated {
        return reply(StatusCode::SERVICE_UNAVAILABLE, PLAIN, text);
    }
    let mut response = reply(StatusCode::UNAUTHORIZED, PLAIN, text);
    response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    response
}
