//! The coordinator: it knows the nodes, orders each network's commands and routes signals.
//!
//! One task owns each network: its plan, its clock and all traffic with its shards. Calls reach
//! that task through a [`handle::Handle`], found by name in the [`registry::Registry`].
//!
//! Nothing here reads a clock but tokio's, iterates in hash order or selects at random, so on one
//! thread with paused time the same messages give the same run.

mod handle;
pub mod image;
pub mod limits;
mod members;
mod network;
mod outbox;
mod registry;
mod request;
mod retries;
mod session;
mod shards;
mod stream;
mod sync;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use tokio::sync::mpsc;
use tokio_stream::Stream;

use crate::error::Result;
use crate::link::{Hello, Instruction, Message};
use crate::proto::v1 as pb;
use handle::{Job, Lane};
pub use members::Member;
use members::Members;
use outbox::Delivery;
use registry::Registry;
use request::{Answer, Request};
pub use stream::BoxStream;

/// A cheap handle on one cluster. Its methods must be called within a tokio runtime.
#[derive(Clone)]
pub struct Coordinator {
    members: Arc<Members>,
    registry: Arc<Registry>,
}

impl Default for Coordinator {
    fn default() -> Self {
        Self::new()
    }
}

impl Coordinator {
    pub fn new() -> Self {
        let members = Arc::new(Members::default());
        Self { registry: Arc::new(Registry::new(members.clone())), members }
    }

    /// Ends every stream and call with `Unavailable`, and closes the nodes' channels.
    pub fn shut_down(&self) {
        self.members.close();
    }

    pub fn is_shut_down(&self) -> bool {
        self.members.check_open().is_err()
    }

    /// Admits a node. It stays a member until the [`Member`] is dropped.
    pub fn join(
        &self,
        hello: Hello,
    ) -> Result<(Member, mpsc::UnboundedReceiver<Message<Instruction>>)> {
        self.members.join(hello)
    }

    /// Serves one unary call. Dropping the future ends a Run or a long Pass at a horizon.
    pub async fn execute(&self, command: pb::Command) -> Result<Answer> {
        self.answer(request::of(command)?).await
    }

    async fn answer(&self, request: Request) -> Result<Answer> {
        match request {
            Request::CreateNetwork(_) | Request::DeleteNetwork(_) | Request::ForkNetwork(_) => {
                self.registry.change(request).await
            }
            Request::Run(run) => {
                let records = self.open_run(run, Delivery::Whole).await?;
                Ok(Answer::Run(records.last().await?.into()))
            }
            _ => {
                let lane = match request {
                    Request::Read(_) | Request::GetNetwork(_) | Request::Stop(_) => Lane::Queries,
                    _ => Lane::Commands,
                };
                let network = self.registry.find(request::network(&request))?;
                network.command(lane, request).await.await
            }
        }
    }

    /// Answers pipelined commands in order. An `Err` item is one command's answer.
    pub fn session<S>(
        &self,
        commands: S,
    ) -> impl Stream<Item = Result<Answer>> + Send + 'static + use<S>
    where
        S: Stream<Item = pb::Command> + Send + 'static,
    {
        session::answers(self.clone(), Box::pin(commands))
    }

    /// Begins a Run. Dropping the stream ends it.
    pub async fn run(&self, request: pb::RunRequest) -> Result<BoxStream<Result<pb::RunResponse>>> {
        Ok(self.open_run(request, Delivery::RUN).await?.into_stream())
    }

    async fn open_run(&self, request: pb::RunRequest, how: Delivery) -> Result<outbox::Reader> {
        let network = self.registry.find(&request.network)?;
        network.call(Lane::Commands, |caller| Job::Run(Box::new(request), how, caller)).await
    }

    pub async fn watch(
        &self,
        request: pb::WatchRequest,
    ) -> Result<BoxStream<Result<pb::WatchResponse>>> {
        let network = self.registry.find(&request.network)?;
        let job = |caller| Job::Watch(Box::new(request), caller);
        Ok(network.call(Lane::Queries, job).await?.into_stream())
    }

    pub async fn list_neurons(
        &self,
        request: pb::ListNeuronsRequest,
    ) -> Result<pb::ListNeuronsResponse> {
        let network = self.registry.find(&request.network)?;
        network.call(Lane::Queries, |caller| Job::ListNeurons(Box::new(request), caller)).await
    }

    pub async fn list_synapses(
        &self,
        request: pb::ListSynapsesRequest,
    ) -> Result<pb::ListSynapsesResponse> {
        let network = self.registry.find(&request.network)?;
        network.call(Lane::Queries, |caller| Job::ListSynapses(Box::new(request), caller)).await
    }

    /// Reads what each network last published, so a busy one delays nobody.
    pub async fn list_networks(
        &self,
        request: pb::ListNetworksRequest,
    ) -> Result<pb::ListNetworksResponse> {
        self.registry.list(&request)
    }

    pub fn list_nodes(&self) -> pb::ListNodesResponse {
        let nodes = self.members.by_name().iter().map(|host| host.describe()).collect();
        pb::ListNodesResponse { nodes }
    }
}
