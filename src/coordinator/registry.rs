//! The networks by name: create, delete, fork, replace and list.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::{Arc, RwLock};

use super::checkpoints::Catalog;
use super::cluster::Cluster;
use super::handle::{self, Handle};
use super::jobs::{Job, Lane, Replacement};
use super::ledger::{Ledger, Pledge};
use super::limits::{MAX_NETWORKS, MAX_NETWORKS_PAGE};
use super::names::Names;
use super::network;
use super::request::{self, Answer, DEFAULT_NETWORK, Request};
use super::retries::Claim;
use super::snapshot::{self, Snapshot};
use super::sync::{read, write};
use crate::error::{self, Error, Kind, Result};
use crate::plan::{self, Plan};
use crate::proto::v1 as pb;

/// Among more networks than this, looking for a misspelt name would cost too much.
const SUGGESTED_AMONG: usize = 200;

pub type Networks = BTreeMap<String, Arc<Handle>>;

pub struct Registry {
    pub cluster: Arc<Cluster>,
    pub ledger: Ledger,
    pub catalog: Catalog,
    /// Only those that are durable. `default` is made whenever it is asked for and missing.
    networks: RwLock<Networks>,
    names: Names<String>,
}

/// What to do about a network that has the wanted name.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IfExists {
    Refuse,
    Replace,
}

impl Registry {
    pub fn new(
        cluster: Arc<Cluster>,
        ledger: Ledger,
        catalog: Catalog,
        networks: Networks,
    ) -> Self {
        Self { cluster, ledger, catalog, networks: RwLock::new(networks), names: Names::default() }
    }

    pub fn find(&self, name: &str) -> Result<Arc<Handle>> {
        self.cluster.members.check_open()?;
        let name = request::or_default(name);
        if let Some(network) = read(&self.networks).get(name) {
            return Ok(network.clone());
        }
        if name != DEFAULT_NETWORK {
            return Err(self.not_found(name));
        }
        let plan = Plan::new(&pb::CreateNetworkRequest::default())?;
        let launch = || Arc::new(network::launch_unstored(&self.cluster, name, plan));
        Ok(write(&self.networks).entry(name.into()).or_insert_with(launch).clone())
    }

    /// In order of name.
    pub fn all(&self) -> Vec<Arc<Handle>> {
        read(&self.networks).values().cloned().collect()
    }

    fn not_found(&self, name: &str) -> Error {
        if let Err(error) = plan::check_name("network", name) {
            return error;
        }
        let networks = read(&self.networks);
        let names = networks.keys().map(String::as_str);
        let cure = match (names.len() <= SUGGESTED_AMONG).then(|| error::nearest(name, names)) {
            Some(Some(nearest)) => format!("did you mean {nearest:?}?"),
            _ => "make it with CreateNetwork, or see ListNetworks".into(),
        };
        Error::new(Kind::NotFound, "network", format!("there is no network {name:?}; {cure}"))
    }

    pub async fn list(
        &self,
        request: &pb::ListNetworksRequest,
    ) -> Result<pb::ListNetworksResponse> {
        self.find(DEFAULT_NETWORK)?;
        let size = request::page_size(request.page_size, MAX_NETWORKS_PAGE);
        let after = (Excluded(request.page_token.as_str()), Unbounded);
        let page: Vec<_> = read(&self.networks)
            .range::<str, _>(after)
            .take(size + 1)
            .map(|it| it.1.clone())
            .collect();
        let mut networks = Vec::new();
        for network in page.iter().take(size) {
            networks.push(network.summary().await);
        }
        let last = page.get(size).and(networks.last());
        let next_page_token = last.map(|last| last.network.clone()).unwrap_or_default();
        Ok(pb::ListNetworksResponse { networks, next_page_token })
    }

    /// Serves a command that makes, replaces or removes a whole network or checkpoint.
    pub async fn change(self: &Arc<Self>, request: Request) -> Result<Answer> {
        let claim = Claim::of(&request)?;
        let change = async move |registry: Arc<Self>, pledge| match request {
            Request::CreateNetwork(r) => registry.create(r, pledge).await,
            Request::DeleteNetwork(r) => registry.delete(r, pledge).await,
            Request::ForkNetwork(r) => registry.fork(r, pledge).await,
            Request::Checkpoint(r) => registry.checkpoint(r, pledge).await,
            Request::Restore(r) => registry.restore(r, pledge).await,
            Request::DeleteCheckpoint(r) => registry.delete_checkpoint(r, pledge).await,
            _ => unreachable!("other commands go to their network"),
        };
        self.once(claim, change).await
    }

    /// Makes a change in a task of its own, so that no cancelled call is left half done.
    pub async fn once<F: Future<Output = Result<Answer>> + Send + 'static>(
        self: &Arc<Self>,
        claim: Option<Claim>,
        change: impl FnOnce(Arc<Self>, Pledge) -> F + Send + 'static,
    ) -> Result<Answer> {
        let registry = self.clone();
        let task = tokio::spawn(async move {
            tokio::select! {
                biased;
                error = registry.cluster.members.closed() => Err(error),
                reply = registry.ledger.once(claim, |it| change(registry.clone(), it)) => reply,
            }
        });
        task.await.unwrap_or_else(|_| Err(handle::task_panicked()))
    }

    async fn create(&self, request: pb::CreateNetworkRequest, pledge: Pledge) -> Result<Answer> {
        let name = request::or_default(&request.network);
        let snapshot = Snapshot::blank(name, &Plan::new(&request)?).await?;
        let replacement = Replacement::of(snapshot, pledge, Answer::CreateNetwork).await?;
        let answer = self.install(name, request.ephemeral, IfExists::Refuse, replacement).await?;
        tracing::info!(network = ?name, "network created");
        Ok(answer)
    }

    /// Gives the network of that name new content, or makes one with it.
    pub async fn install(
        &self,
        name: &str,
        ephemeral: bool,
        if_exists: IfExists,
        mut replacement: Replacement,
    ) -> Result<Answer> {
        plan::check_name("network", name)?;
        let (pledge, answer) = (replacement.pledge.clone(), replacement.answer);
        let held = self.names.hold(name.into()).await;
        let exists = read(&self.networks).contains_key(name);
        let description = if name == DEFAULT_NETWORK || exists && if_exists == IfExists::Replace {
            let network = self.find(name)?;
            // The call may wait long in the lane, and must not keep a Delete waiting too.
            drop(held);
            replacement.anew = (if_exists == IfExists::Refuse).then_some(ephemeral);
            network.call(Lane::Commands, |it| Job::Replace(Box::new(replacement), it)).await?
        } else {
            self.check_vacancy("network", name)?;
            let (network, description) =
                network::launch_new(&self.cluster, name, ephemeral, replacement).await?;
            write(&self.networks).insert(name.into(), Arc::new(network));
            description
        };
        Ok(self.conclude(description, &pledge, answer).await)
    }

    /// The id of a call that made an ephemeral network goes with that network at a restart.
    async fn conclude(
        &self,
        description: pb::Network,
        pledge: &Pledge,
        answer: fn(pb::Network) -> Answer,
    ) -> Answer {
        let (is_durable, answer) = (!description.ephemeral, answer(description));
        if is_durable {
            self.ledger.write(pledge.deed(|| answer.clone())).await;
        }
        answer
    }

    async fn delete(&self, request: pb::DeleteNetworkRequest, pledge: Pledge) -> Result<Answer> {
        let name = &request.network;
        if name.is_empty() {
            let message = "name the network to delete; to empty the default one, give `default`";
            return Err(Error::invalid("network", message));
        }
        let _held = self.names.hold(name.clone()).await;
        let network = self.find(name)?;
        network.end(Error::new(Kind::Aborted, "", format!("network {name:?} was deleted"))).await;
        let answer = Answer::DeleteNetwork(pb::DeleteNetworkResponse {});
        let mut removed = self.cluster.volatile.remove(network.key).await;
        // `default` may have been on its way from one store to the other.
        if name == DEFAULT_NETWORK || !network.glance().ephemeral {
            removed = self.ledger.remove(network.key, &pledge, &answer).await;
        }
        // While it may still be on the disk, its name stays taken and a retry can remove it.
        removed?;
        write(&self.networks).remove(name);
        tracing::info!(network = ?name, "network deleted");
        Ok(answer)
    }

    async fn fork(&self, request: pb::ForkNetworkRequest, pledge: Pledge) -> Result<Answer> {
        let (name, from) = (request.name.clone(), request::or_default(&request.network).to_owned());
        if name.is_empty() {
            return Err(Error::invalid("name", "give the copy a name"));
        }
        plan::check_name("name", &name)?;
        let original = self.find(&from)?;
        let _held = self.names.hold(name.clone()).await;
        self.check_vacancy("name", &name)?;
        let order = Box::new((request, pledge.clone()));
        let (copy, description) = original.call(Lane::Commands, |it| Job::Fork(order, it)).await?;
        write(&self.networks).insert(name.clone(), Arc::new(copy));
        tracing::info!(network = ?name, ?from, "network forked");
        Ok(self.conclude(description, &pledge, Answer::ForkNetwork).await)
    }

    pub fn check_vacancy(&self, field: &str, name: &str) -> Result<()> {
        let networks = read(&self.networks);
        if name == DEFAULT_NETWORK || networks.contains_key(name) {
            let message =
                format!("network {name:?} already exists; delete it, or choose another name");
            return Err(Error::new(Kind::AlreadyExists, field, message));
        }
        let coming = self.names.count(|other| other != name && !networks.contains_key(other));
        let implied = usize::from(!networks.contains_key(DEFAULT_NETWORK));
        if networks.len() + coming + implied >= MAX_NETWORKS {
            let message = format!("a cluster holds at most {MAX_NETWORKS} networks; delete some");
            return Err(Error::new(Kind::Exhausted, field, message));
        }
        Ok(())
    }
}

impl Drop for Registry {
    fn drop(&mut self) {
        self.cluster.members.close();
    }
}

impl Replacement {
    /// From a snapshot with all its pieces.
    pub async fn of(
        snapshot: Snapshot,
        pledge: Pledge,
        answer: fn(pb::Network) -> Answer,
    ) -> Result<Self> {
        let encoded = snapshot.encoded_image().expect("the image is among the pieces");
        let image = snapshot::decode_image(encoded).await?;
        Ok(Self { image, snapshot, pledge, answer, anew: None })
    }
}
