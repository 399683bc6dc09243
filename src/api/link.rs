//! The coordinator's end of the link to a node in another process.

use std::net::SocketAddr;
use std::time::Duration;

use tokio_stream::StreamExt;
use tonic::codegen::BoxStream;
use tonic::{Request, Response, Status, Streaming};

use crate::coordinator::{Coordinator, Member};
use crate::link::wire::{self, Malformed};
use crate::proto::link::Batch;
use crate::proto::link::link_service_server::LinkService;
use crate::transport::{Peer, root_cause};

pub struct Link {
    pub coordinator: Coordinator,
    /// The silence after which a node is given up.
    pub node_timeout: Duration,
}

#[tonic::async_trait]
impl LinkService for Link {
    type JoinStream = BoxStream<Batch>;

    async fn join(
        &self,
        request: Request<Streaming<Batch>>,
    ) -> Result<Response<Self::JoinStream>, Status> {
        let peer = request.extensions().get::<Peer>().cloned();
        let peer = peer.ok_or_else(|| Status::internal("the link has no connection"))?;
        let mut incoming = request.into_inner();
        let mut hello = wire::read_greeting(incoming.message().await?.unwrap_or_default())?;
        // A node that listens on all its addresses is found at the one it dialled from.
        if let Ok(own) = hello.address.parse::<SocketAddr>()
            && own.ip().is_unspecified()
        {
            hello.address =
                SocketAddr::new(peer.address.ip().to_canonical(), own.port()).to_string();
        }
        let node = hello.address.clone();
        let (member, instructions) = self.coordinator.join(hello)?;
        let silence = self.node_timeout;
        tokio::spawn(async move {
            // Once `member` is dropped, nothing more that this link carries has any effect.
            tokio::select! {
                ending = deliver_reports(incoming, &member) => if let Err(status) = ending {
                    tracing::warn!(node, reason = root_cause(&status), "the link to a node broke");
                },
                () = peer.silent_for(silence) => {
                    tracing::warn!(node, ?silence, "gave up a silent node; see --node-timeout");
                }
            }
        });
        Ok(Response::new(Box::pin(wire::batches(instructions).map(Ok))))
    }
}

async fn deliver_reports(mut incoming: Streaming<Batch>, member: &Member) -> Result<(), Status> {
    while let Some(batch) = incoming.message().await? {
        for message in wire::unpack(batch) {
            member.deliver(message?);
        }
    }
    Ok(())
}

impl From<Malformed> for Status {
    fn from(malformed: Malformed) -> Self {
        Self::invalid_argument(malformed.to_string())
    }
}
