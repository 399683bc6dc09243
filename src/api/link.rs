//! The coordinator's end of the link to a node in another process.

use std::net::SocketAddr;

use tokio_stream::StreamExt;
use tonic::codegen::BoxStream;
use tonic::{Request, Response, Status, Streaming};

use crate::coordinator::{Coordinator, Member};
use crate::link::wire::{self, Malformed};
use crate::proto::link::Batch;
use crate::proto::link::link_service_server::LinkService;
use crate::transport::root_cause;

pub struct Link(pub Coordinator);

#[tonic::async_trait]
impl LinkService for Link {
    type JoinStream = BoxStream<Batch>;

    async fn join(
        &self,
        request: Request<Streaming<Batch>>,
    ) -> Result<Response<Self::JoinStream>, Status> {
        let peer = request.remote_addr();
        let mut incoming = request.into_inner();
        let mut hello = wire::read_greeting(incoming.message().await?.unwrap_or_default())?;
        // A node that listens on all its addresses is found at the one it dialled from.
        if let (Ok(own), Some(peer)) = (hello.address.parse::<SocketAddr>(), peer)
            && own.ip().is_unspecified()
        {
            hello.address = SocketAddr::new(peer.ip().to_canonical(), own.port()).to_string();
        }
        let node = hello.address.clone();
        let (member, instructions) = self.0.join(hello)?;
        tokio::spawn(async move {
            if let Err(status) = deliver_reports(incoming, &member).await {
                tracing::warn!(node, reason = root_cause(&status), "the link to a node broke");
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
