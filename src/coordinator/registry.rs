//! The networks by name: create, delete, fork and list.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::{Arc, Mutex, RwLock};

use tokio::sync::Notify;

use super::handle::{self, Handle, Job, Lane};
use super::limits::{MAX_NETWORKS, MAX_NETWORKS_PAGE};
use super::members::Members;
use super::network;
use super::request::{self, Answer, DEFAULT_NETWORK, Request};
use super::retries::{Attempt, Retries};
use super::sync::{lock, read, write};
use crate::error::{self, Error, Kind, Result};
use crate::plan::{self, Plan};
use crate::proto::v1 as pb;

/// Among more networks than this, looking for a misspelt name would cost too much.
const SUGGESTED_AMONG: usize = 200;

type Networks = BTreeMap<String, Arc<Handle>>;

pub struct Registry {
    members: Arc<Members>,
    /// `default` is made whenever it is asked for and missing.
    networks: RwLock<Networks>,
    retries: Mutex<Retries>,
    /// Wakes the retries that came before their first attempt had finished.
    finished: Notify,
}

impl Registry {
    pub fn new(members: Arc<Members>) -> Self {
        let (networks, retries, finished) = Default::default();
        Self { members, networks, retries, finished }
    }

    pub fn find(&self, name: &str) -> Result<Arc<Handle>> {
        self.members.check_open()?;
        let name = request::or_default(name);
        if let Some(network) = read(&self.networks).get(name) {
            return Ok(network.clone());
        }
        if name != DEFAULT_NETWORK {
            return Err(self.not_found(name));
        }
        let request = pb::CreateNetworkRequest { network: name.into(), ..Default::default() };
        let network = network::create(name, Plan::new(&request)?, &self.members);
        Ok(write(&self.networks).entry(name.into()).or_insert(Arc::new(network)).clone())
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

    pub fn list(&self, request: &pb::ListNetworksRequest) -> Result<pb::ListNetworksResponse> {
        self.find(DEFAULT_NETWORK)?;
        let size = match request.page_size as usize {
            0 => MAX_NETWORKS_PAGE,
            size => size.min(MAX_NETWORKS_PAGE),
        };
        let all = read(&self.networks);
        let mut rest = all.range::<str, _>((Excluded(request.page_token.as_str()), Unbounded));
        let networks: Vec<_> = rest.by_ref().take(size).map(|(_, it)| it.summary()).collect();
        let last = rest.next().and(networks.last());
        let next_page_token = last.map(|last| last.network.clone()).unwrap_or_default();
        Ok(pb::ListNetworksResponse { networks, next_page_token })
    }

    /// Creates, deletes or forks, in a task of its own so that no cancelled call is left half done.
    pub async fn change(self: &Arc<Self>, request: Request) -> Result<Answer> {
        self.members.check_open()?;
        let registry = self.clone();
        let task = tokio::spawn(async move { registry.change_once(request).await });
        task.await.unwrap_or_else(|_| Err(handle::task_panicked()))
    }

    async fn change_once(&self, request: Request) -> Result<Answer> {
        let claim = loop {
            let finished = self.finished.notified();
            let attempt = lock(&self.retries).begin(&request)?;
            match attempt {
                Attempt::First(claim) => break claim,
                Attempt::Early => finished.await,
                Attempt::Repeated(answer) => return Ok(*answer),
            }
        };
        let reply = match request {
            Request::CreateNetwork(r) => self.create(r).await.map(Answer::CreateNetwork),
            Request::DeleteNetwork(r) => self.delete(r).await.map(Answer::DeleteNetwork),
            Request::ForkNetwork(r) => self.fork(r).await.map(Answer::ForkNetwork),
            _ => unreachable!("other commands go to their network"),
        };
        match reply {
            Ok(_) => lock(&self.retries).remember(claim, &reply),
            Err(_) => lock(&self.retries).forget(claim),
        }
        self.finished.notify_waiters();
        reply
    }

    async fn create(&self, mut request: pb::CreateNetworkRequest) -> Result<pb::Network> {
        request.network = request::or_default(&request.network).into();
        let name = &request.network;
        plan::check_name("network", name)?;
        let plan = Plan::new(&request)?;
        if name == DEFAULT_NETWORK {
            self.find(name)?.call(Lane::Commands, Job::Retire).await?;
        }
        let mut networks = write(&self.networks);
        if name != DEFAULT_NETWORK {
            check_vacancy(&networks, "network", name)?;
        }
        let network = network::create(name, plan, &self.members);
        let summary = network.summary();
        networks.insert(name.clone(), Arc::new(network));
        drop(networks);
        tracing::info!(network = ?name, "network created");
        Ok(summary)
    }

    async fn delete(&self, request: pb::DeleteNetworkRequest) -> Result<pb::DeleteNetworkResponse> {
        let name = &request.network;
        if name.is_empty() {
            let message = "name the network to delete; to empty the default one, give `default`";
            return Err(Error::invalid("network", message));
        }
        let removed = write(&self.networks).remove(name);
        match removed {
            Some(network) => {
                let error = Error::new(Kind::Aborted, "", format!("network {name:?} was deleted"));
                network.end(&self.members, error).await;
            }
            None if name == DEFAULT_NETWORK => {}
            None => return Err(self.not_found(name)),
        }
        tracing::info!(network = ?name, "network deleted");
        Ok(pb::DeleteNetworkResponse {})
    }

    async fn fork(&self, request: pb::ForkNetworkRequest) -> Result<pb::Network> {
        let (name, from) = (request.name.clone(), request::or_default(&request.network).to_owned());
        if name.is_empty() {
            return Err(Error::invalid("name", "give the copy a name"));
        }
        plan::check_name("name", &name)?;
        let original = self.find(&from)?;
        check_vacancy(&read(&self.networks), "name", &name)?;
        let copy = original.call(Lane::Commands, |it| Job::Fork(Box::new(request), it)).await?;
        let describe = Request::GetNetwork(pb::GetNetworkRequest::default());
        let Answer::GetNetwork(description) = copy.command(Lane::Queries, describe).await.await?
        else {
            unreachable!("an answer is of its command's kind")
        };
        let mut networks = write(&self.networks);
        // The name may have been taken while the shards were copied.
        check_vacancy(&networks, "name", &name)?;
        networks.insert(name.clone(), Arc::new(copy));
        drop(networks);
        tracing::info!(network = ?name, ?from, "network forked");
        Ok(description)
    }
}

fn check_vacancy(networks: &Networks, field: &str, name: &str) -> Result<()> {
    if name == DEFAULT_NETWORK || networks.contains_key(name) {
        let message = format!("network {name:?} already exists; delete it, or choose another name");
        return Err(Error::new(Kind::AlreadyExists, field, message));
    }
    if networks.len() + usize::from(!networks.contains_key(DEFAULT_NETWORK)) >= MAX_NETWORKS {
        let message = format!("a cluster holds at most {MAX_NETWORKS} networks; delete some");
        return Err(Error::new(Kind::Exhausted, field, message));
    }
    Ok(())
}
