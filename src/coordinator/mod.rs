//! The coordinator: it knows the nodes, orders each network's commands and routes signals.
//!
//! One task owns each network: its plan, its clock and all traffic with its shards. Calls reach
//! that task through a [`handle::Handle`], found by name in the [`registry::Registry`].
//!
//! A network is a function of its history: a checkpoint and the records since, in the store. Its
//! shards are a cache of that, rebuilt whenever a node is lost or another would serve better. No
//! reply or record leaves before all that it reflects is durable.
//!
//! Nothing here reads a clock but tokio's, iterates in hash order or selects at random, so on one
//! thread with paused time the same messages give the same run.

mod aside;
mod checkpoint_store;
mod checkpoints;
mod cluster;
mod export;
mod files;
mod handle;
mod history;
mod image;
mod jobs;
mod ledger;
mod lessons;
pub mod limits;
mod members;
mod memory;
mod monitoring;
mod names;
mod network;
mod news;
mod opening;
mod outbox;
mod receipt;
mod registry;
mod request;
mod reservations;
mod retries;
mod scaling;
mod session;
mod settings;
mod shards;
mod snapshot;
mod stored;
mod stream;
mod sync;
#[cfg(test)]
mod tests;
mod title;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc;
use tokio_stream::Stream;

use crate::error::Result;
use crate::link::{Hello, Instruction, Message};
use crate::proto::v1 as pb;
use crate::store::Store;
use cluster::Cluster;
use jobs::{Job, Lane};
use ledger::Ledger;
pub use lessons::join_samples;
pub use members::Member;
use members::Members;
pub use monitoring::logged_id;
use outbox::Delivery;
use registry::Registry;
pub use request::id as request_id;
use request::{Answer, Request};
pub use settings::Settings;
pub use stream::BoxStream;

/// How long a clean shutdown spends on checkpoints that shorten the next start.
const LAST_CHECKPOINTS: Duration = Duration::from_secs(1);

/// A cheap handle on one cluster. Its methods must be called within a tokio runtime.
#[derive(Clone)]
pub struct Coordinator {
    registry: Arc<Registry>,
}

impl Default for Coordinator {
    fn default() -> Self {
        Self::new()
    }
}

impl Coordinator {
    /// A coordinator that keeps nothing on disk.
    pub fn new() -> Self {
        let store = Store::volatile();
        let cluster = Arc::new(Cluster::new(store.clone(), Settings::default(), 0));
        let (ledger, (catalog, networks)) = (Ledger::new(store), Default::default());
        Self::start(Registry::new(cluster, ledger, catalog, networks))
    }

    /// Takes over the networks in `store`. They are there at once, and rebuilt as nodes join.
    pub async fn open(store: Store, settings: Settings) -> Result<Self> {
        opening::open(store, settings).await.map(Self::start)
    }

    fn start(registry: Registry) -> Self {
        let registry = Arc::new(registry);
        scaling::start(&registry);
        Self { registry }
    }

    fn members(&self) -> &Arc<Members> {
        &self.registry.cluster.members
    }

    /// Takes last checkpoints while the nodes are still there, shuts down, and releases the store.
    pub async fn close(&self) {
        let networks = self.registry.all();
        let at_work = networks.iter().filter(|network| !network.glance().recovering);
        let rests = scaling::ask_each(at_work.map(|it| (it.clone(), Job::Rest)).collect());
        let _ = tokio::time::timeout(LAST_CHECKPOINTS, rests).await;
        self.shut_down();
        for network in networks {
            network.end(members::shutting_down()).await;
        }
        self.registry.cluster.durable.close().await;
    }

    /// Ends every stream and call with `Unavailable`, and closes the nodes' channels.
    pub fn shut_down(&self) {
        self.members().close();
    }

    pub fn is_shut_down(&self) -> bool {
        self.members().check_open().is_err()
    }

    /// Admits a node. It stays a member until the [`Member`] is dropped.
    pub fn join(
        &self,
        hello: Hello,
    ) -> Result<(Member, mpsc::UnboundedReceiver<Message<Instruction>>)> {
        self.members().join(hello)
    }

    /// Serves one unary call. Dropping the future ends a Run or a long Pass at a horizon.
    pub async fn execute(&self, command: pb::Command) -> Result<Answer> {
        self.answer(request::of(command)?, Lane::Commands).await
    }

    /// A command that changes a network waits in `lane`.
    async fn answer(&self, request: Request, lane: Lane) -> Result<Answer> {
        if request::is_for_registry(&request) {
            let network = request::or_default(request::network(&request));
            let logged = logged_id(request::id(&request))
                .map(|id| (id, network.to_owned(), self.nodes_of(network)));
            let answer = self.registry.change(request).await;
            if let Some((id, network, earlier_nodes)) = logged {
                self.log_request(&id, &network, earlier_nodes);
            }
            return answer;
        }
        if let Request::Run(run) = request {
            let records = self.open_run(run, Delivery::Whole, lane).await?;
            return Ok(Answer::Run(records.last().await?.into()));
        }
        let network = self.registry.find(request::network(&request))?;
        match request {
            Request::Read(_) | Request::GetNetwork(_) => {
                network.query(|caller| Job::Command(Box::new(request.clone()), caller)).await
            }
            Request::Stop(_) => network.command(Lane::Queries, request).await.await,
            _ => network.command(lane, request).await.await,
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
        Ok(self.open_run(request, Delivery::RUN, Lane::Commands).await?.into_stream())
    }

    async fn open_run(
        &self,
        request: pb::RunRequest,
        how: Delivery,
        lane: Lane,
    ) -> Result<outbox::Reader> {
        let network = self.registry.find(&request.network)?;
        network.call(lane, |caller| Job::Run(Box::new(request), how, caller)).await
    }

    pub async fn watch(
        &self,
        request: pb::WatchRequest,
    ) -> Result<BoxStream<Result<pb::WatchResponse>>> {
        let network = self.registry.find(&request.network)?;
        let job = |caller| Job::Watch(Box::new(request.clone()), caller);
        Ok(network.query(job).await?.into_stream())
    }

    pub async fn list_neurons(
        &self,
        request: pb::ListNeuronsRequest,
    ) -> Result<pb::ListNeuronsResponse> {
        let network = self.registry.find(&request.network)?;
        network.query(|caller| Job::ListNeurons(Box::new(request.clone()), caller)).await
    }

    pub async fn list_synapses(
        &self,
        request: pb::ListSynapsesRequest,
    ) -> Result<pb::ListSynapsesResponse> {
        let network = self.registry.find(&request.network)?;
        network.query(|caller| Job::ListSynapses(Box::new(request.clone()), caller)).await
    }

    /// Reads what each network last published, so a busy one delays nobody.
    pub async fn list_networks(
        &self,
        request: pb::ListNetworksRequest,
    ) -> Result<pb::ListNetworksResponse> {
        self.registry.list(&request).await
    }

    pub async fn list_checkpoints(
        &self,
        request: pb::ListCheckpointsRequest,
    ) -> Result<pb::ListCheckpointsResponse> {
        self.registry.catalog.list(&request).await
    }

    pub async fn save_network(
        &self,
        request: pb::SaveNetworkRequest,
    ) -> Result<BoxStream<Result<pb::SaveNetworkResponse>>> {
        self.registry.save(&request).await
    }

    pub async fn export_network(
        &self,
        request: pb::ExportNetworkRequest,
    ) -> Result<BoxStream<Result<pb::ExportNetworkResponse>>> {
        let network = self.registry.find(&request.network)?;
        let job = |caller| Job::Export(Box::new(request), caller);
        Ok(network.call(Lane::Commands, job).await?.stream())
    }

    /// Changes nothing before the whole file has arrived.
    pub async fn load_network(
        &self,
        messages: impl Stream<Item = Result<pb::LoadNetworkRequest>>,
    ) -> Result<pb::Network> {
        self.registry.load(messages).await
    }

    /// The drain goes on if the future is dropped.
    pub async fn drain_node(&self, request: pb::DrainNodeRequest) -> Result<pb::DrainNodeResponse> {
        let task = tokio::spawn(scaling::drain(self.registry.clone(), request.node));
        task.await.map_err(|_| handle::task_panicked())?.map(|()| pb::DrainNodeResponse {})
    }

    /// Unlike [`survey_nodes`](Self::survey_nodes), it sends the nodes nothing.
    pub fn list_nodes(&self) -> pb::ListNodesResponse {
        let nodes = self.members().by_name().iter().map(|host| host.describe()).collect();
        pb::ListNodesResponse { nodes }
    }
}
