//! Relays a call from a node's port to the coordinator as plain HTTP/2, without decoding it.

use std::convert::Infallible;
use std::sync::Arc;

use http::{HeaderName, HeaderValue};
use tonic::Status;
use tonic::transport::Channel;
use tower::ServiceExt;

use super::{Request, Response};
use crate::client::Remote;
use crate::transport::root_cause;

/// Marks a relayed call, so that nodes that point at each other cannot pass it round for ever.
const RELAYED: HeaderName = HeaderName::from_static("neurond-relayed");

/// Has a connection of its own, so that clients' traffic never holds up the node's link. The
/// caller's token goes along; the node's does not.
#[derive(Clone)]
pub struct Forward {
    channel: Channel,
    coordinator: Arc<str>,
}

impl Forward {
    pub fn new(coordinator: &Remote) -> Self {
        Self { channel: coordinator.bare_channel(), coordinator: coordinator.to_string().into() }
    }

    pub async fn relay(self, mut request: Request) -> Result<Response, Infallible> {
        if request.headers_mut().insert(RELAYED, HeaderValue::from_static("1")).is_some() {
            let why = "this node's --coordinator names a node; give it the coordinator's address";
            return Ok(Status::unavailable(why).into_http());
        }
        *request.version_mut() = http::Version::HTTP_2;
        Ok(self.channel.oneshot(request).await.unwrap_or_else(|error| {
            let (coordinator, cause) = (self.coordinator, root_cause(&error));
            let why = format!("this node cannot reach its coordinator at {coordinator}: {cause}");
            Status::unavailable(why).into_http()
        }))
    }
}
