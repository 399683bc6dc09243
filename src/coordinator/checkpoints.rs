//! Named checkpoints. Each is a key of the durable store, and shares pieces with its network, or
//! else an object in the checkpoint store. With such a store all new ones go there. Those that the
//! folder still has stay in use, and hide an object of the same title.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Mutex;

use super::checkpoint_store::CheckpointStore;
use super::jobs::{Job, Lane, Replacement};
use super::ledger::Pledge;
use super::limits::{MAX_CHECKPOINTS, MAX_CHECKPOINTS_PAGE};
use super::names::Names;
use super::registry::{IfExists, Registry};
use super::request::{self, Answer, Request};
use super::snapshot::Snapshot;
use super::stored::{self, Cover, Role};
use super::sync::lock;
use super::title::{Title, name_is_taken, title};
use crate::bucket::Location;
use crate::error::{self, Error, Kind, Result};
use crate::proto::v1 as pb;
use crate::store::{Key, Store};

/// Joins a title in a page token. No name has a control character.
const SEPARATOR: char = '\n';
/// Among more checkpoints than this, looking for a misspelt name would cost too much.
const SUGGESTED_AMONG: usize = 200;

#[derive(Default)]
pub struct Catalog {
    /// Those in the folder.
    entries: Mutex<BTreeMap<Title, (Key, pb::CheckpointInfo)>>,
    store: Option<CheckpointStore>,
    titles: Names<Title>,
}

impl Catalog {
    pub fn new(prefix: Option<Location>, folder: &Store) -> Self {
        let store = prefix.map(|prefix| CheckpointStore::new(prefix, folder.identity()));
        Self { store, ..Self::default() }
    }

    pub fn insert(&self, key: Key, info: pb::CheckpointInfo) {
        lock(&self.entries).insert((info.network.clone(), info.name.clone()), (key, info));
    }

    pub async fn list(
        &self,
        request: &pb::ListCheckpointsRequest,
    ) -> Result<pb::ListCheckpointsResponse> {
        let size = request::page_size(request.page_size, MAX_CHECKPOINTS_PAGE);
        let token = request.page_token.split_once(SEPARATOR);
        let (network, name) = token.unwrap_or((&request.network, ""));
        let after = (network.to_owned(), name.to_owned());
        // One more than a page tells whether another follows.
        let mut page: BTreeMap<_, _> = lock(&self.entries)
            .range((Excluded(&after), Unbounded))
            .take_while(|(title, _)| request.network.is_empty() || title.0 == request.network)
            .take(size + 1)
            .map(|(title, (_, info))| (title.clone(), Some(info.clone())))
            .collect();
        if let Some(store) = &self.store {
            for title in store.titles(&request.network, &after, size + 1).await? {
                page.entry(title).or_default();
            }
        }
        let last = page.keys().nth(size - 1).filter(|_| page.len() > size);
        let token = last.map(|(network, name)| format!("{network}{SEPARATOR}{name}"));
        let page = page.into_iter().take(size).collect::<Vec<_>>();
        let checkpoints = match &self.store {
            Some(store) => store.fill_in(page).await?,
            None => page.into_iter().filter_map(|(_, info)| info).collect(),
        };
        Ok(pb::ListCheckpointsResponse { checkpoints, next_page_token: token.unwrap_or_default() })
    }

    fn key(&self, title: &Title) -> Option<Key> {
        lock(&self.entries).get(title).map(|(key, _)| *key)
    }

    fn not_found(&self, field: &str, title: &Title) -> Error {
        let entries = lock(&self.entries);
        let (network, name) = title;
        let siblings = entries.range((network.clone(), String::new())..).map(|(title, _)| title);
        let names = siblings.take_while(|it| it.0 == *network).map(|it| it.1.as_str());
        let cure = match error::nearest(name, names.take(SUGGESTED_AMONG)) {
            Some(nearest) => format!("did you mean {nearest:?}?"),
            None => "see ListCheckpoints".into(),
        };
        let message = format!("there is no checkpoint {name:?} of network {network:?}; {cure}");
        Error::new(Kind::NotFound, field, message)
    }

    /// The key to overwrite, if there is one.
    fn check_vacancy(&self, title: &Title, overwrite: bool) -> Result<Option<Key>> {
        let entries = lock(&self.entries);
        match entries.get(title) {
            Some((key, _)) if overwrite => Ok(Some(*key)),
            Some(_) => Err(name_is_taken(title)),
            None if entries.len() + self.titles.count(|it| !entries.contains_key(it))
                > MAX_CHECKPOINTS =>
            {
                let message = format!(
                    "a cluster holds at most {MAX_CHECKPOINTS} checkpoints; \
                     remove some with DeleteCheckpoint"
                );
                Err(Error::new(Kind::Exhausted, "name", message))
            }
            None => Ok(None),
        }
    }
}

impl Registry {
    pub async fn checkpoint(
        &self,
        request: pb::CheckpointRequest,
        pledge: Pledge,
    ) -> Result<Answer> {
        let title = title(("network", &request.network), ("name", &request.name))?;
        let network = self.find(&title.0)?;
        let _held = self.catalog.titles.hold(title.clone()).await;
        let answer = if let Some(store) = &self.catalog.store {
            let in_folder = self.catalog.key(&title);
            if in_folder.is_some() && !request.overwrite {
                return Err(name_is_taken(&title));
            }
            // Waits out a Train or the like here, where that keeps no transfer from its turn.
            network.command(Lane::Commands, Request::GetNetwork(Default::default())).await.await?;
            let snapshot = network.call(Lane::Commands, Job::Save);
            let info = store.keep(&title, &request, snapshot).await?;
            if let Some(key) = in_folder {
                self.cluster.durable.remove(key).await?;
                lock(&self.catalog.entries).remove(&title);
            }
            taken(&info)
        } else {
            let key = self.catalog.check_vacancy(&title, request.overwrite)?;
            let key = key.unwrap_or_else(|| self.cluster.new_key());
            let order = Box::new((request.name, key, pledge.clone()));
            let info = network.call(Lane::Commands, |it| Job::Keep(order, it)).await?;
            let answer = taken(&info);
            self.catalog.insert(key, info);
            answer
        };
        self.ledger.write(pledge.deed(|| answer.clone())).await;
        tracing::info!(network = ?title.0, name = ?title.1, "checkpoint taken");
        Ok(answer)
    }

    pub async fn restore(&self, request: pb::RestoreRequest, pledge: Pledge) -> Result<Answer> {
        let name = request::or_default(&request.network);
        let from = match request.from_network.as_str() {
            "" => ("network", name),
            from => ("from_network", from),
        };
        let snapshot = self.read_checkpoint(from, ("name", &request.name)).await?;
        let answer = |it: pb::Network| Answer::Restore(pb::RestoreResponse { time_ms: it.time_ms });
        let replacement = Replacement::of(snapshot, pledge, answer).await?;
        let answer = self.install(name, false, IfExists::Replace, replacement).await?;
        tracing::info!(network = ?name, name = ?request.name, "checkpoint restored");
        Ok(answer)
    }

    pub async fn delete_checkpoint(
        &self,
        request: pb::DeleteCheckpointRequest,
        pledge: Pledge,
    ) -> Result<Answer> {
        let title = title(("network", &request.network), ("name", &request.name))?;
        let _held = self.catalog.titles.hold(title.clone()).await;
        let answer = Answer::DeleteCheckpoint(pb::DeleteCheckpointResponse {});
        // The object goes first, or a crash would bring to light one that the folder was hiding.
        let was_in_store = match &self.catalog.store {
            Some(store) => store.remove(&title).await?,
            None => false,
        };
        // Removing an unused key stores the request's id all the same.
        let key = self.catalog.key(&title).or_else(|| was_in_store.then(|| self.cluster.new_key()));
        let key = key.ok_or_else(|| self.catalog.not_found("name", &title))?;
        self.ledger.remove(key, &pledge, &answer).await?;
        lock(&self.catalog.entries).remove(&title);
        Ok(answer)
    }

    /// A checkpoint with all its pieces. Each name comes after that of its field.
    pub async fn read_checkpoint(
        &self,
        network: (&str, &str),
        name: (&str, &str),
    ) -> Result<Snapshot> {
        let (title, store) = (title(network, name)?, &self.cluster.durable);
        let _held = self.catalog.titles.hold(title.clone()).await;
        let Some(key) = self.catalog.key(&title) else {
            let snapshot = match &self.catalog.store {
                Some(store) => store.read(&title).await?,
                None => None,
            };
            return snapshot.ok_or_else(|| self.catalog.not_found(name.0, &title));
        };
        let (body, _) = store.load(key).await?;
        let mut cover = Cover { deed: None, ..stored::decode(&body)? };
        let Role::Checkpoint { pieces, .. } = std::mem::replace(&mut cover.role, Role::File) else {
            return Err(stored::unreadable("a checkpoint's key holds something else"));
        };
        let mut snapshot = Snapshot { cover, pieces, loose: Vec::new() };
        snapshot.gather(store).await?;
        Ok(snapshot)
    }
}

/// Checkpoint's reply.
pub fn taken(info: &pb::CheckpointInfo) -> Answer {
    Answer::Checkpoint(pb::CheckpointResponse { time_ms: info.time_ms })
}
