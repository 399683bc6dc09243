//! Named checkpoints as saved files in a bucket, at `PREFIX/NETWORK/NAME.neurond`.
//!
//! The bucket is the only record of them. One write makes a checkpoint and one removes it, so no
//! crash leaves anything to reconcile, and a new cluster needs nothing but the prefix. An object's
//! labels hold what ListCheckpoints tells, and who wrote it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;

use futures_util::stream::{self, StreamExt, TryStreamExt};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::sync::Semaphore;
use uuid::Uuid;

use super::limits::MAX_FILE_BYTES;
use super::snapshot::{Snapshot, pack, unpack};
use super::sync::lock;
use super::title::{Title, name_is_taken};
use crate::bucket::{Head, Labels, Location};
use crate::error::{Error, Kind, Result};
use crate::plan;
use crate::proto::v1 as pb;
use crate::store::archive;

const EXTENSION: &str = ".neurond";
/// The labels.
const TIME_MS: &str = "time-ms";
const NEURONS: &str = "neurons";
const SYNAPSES: &str = "synapses";
const WRITER: &str = "writer";

/// The checkpoints that travel at once, each of which is whole in memory.
const TRANSFERS_AT_ONCE: usize = 8;
const LOOKUPS_AT_ONCE: usize = 16;
const MAX_REMEMBERED: usize = 10_000;

/// An entity tag, and what reading that content told. `None` if it is no checkpoint.
type Reading = (String, Option<pb::CheckpointInfo>);

pub struct CheckpointStore {
    prefix: Location,
    /// Clusters that share a prefix may use the same request ids, as when a script is run again.
    cluster: String,
    transfers: Semaphore,
    /// Objects without labels, so that only the first listing downloads them.
    unlabelled: Mutex<BTreeMap<Title, Reading>>,
}

impl CheckpointStore {
    /// A cluster without a `folder` is a new one at each start.
    pub fn new(prefix: Location, folder: Option<u64>) -> Self {
        tracing::info!(store = %prefix, "named checkpoints go to the checkpoint store");
        let cluster = folder.map_or_else(|| Uuid::new_v4().to_string(), |it| it.to_string());
        let transfers = Semaphore::new(TRANSFERS_AT_ONCE);
        Self { prefix, cluster, transfers, unlabelled: Mutex::default() }
    }

    /// Awaits `snapshot` and stores it, unless an earlier attempt of this request has done so.
    pub async fn keep(
        &self,
        title: &Title,
        request: &pb::CheckpointRequest,
        snapshot: impl Future<Output = Result<Snapshot>>,
    ) -> Result<pb::CheckpointInfo> {
        let writer = match request.request_id.as_str() {
            "" => Uuid::new_v4().to_string(),
            id => format!("{}-{}", self.cluster, utf8_percent_encode(id, NON_ALPHANUMERIC)),
        };
        let own = |head: Option<Head>| {
            described(title, &head.filter(|it| it.labels.get(WRITER) == Some(&writer))?.labels)
        };
        let present = self.head(title).await?;
        let is_taken = present.is_some();
        if let Some(info) = own(present) {
            return Ok(info);
        }
        if is_taken && !request.overwrite {
            return Err(name_is_taken(title));
        }
        let _turn = self.transfers.acquire().await;
        let snapshot = snapshot.await?;
        let info = snapshot.cover.info(&title.1)?;
        let chunks = pack(snapshot)?;
        let (object, chunks) = (self.object(title), stream::iter(chunks).map(Ok::<_, Error>));
        match object.write(chunks, labels_of(&info, &writer), request.overwrite).await {
            Ok(_) => Ok(info),
            // What is in the way may be this very write, repeated because its answer was lost.
            Err(error) if error.kind == Kind::AlreadyExists => {
                own(self.head(title).await?).ok_or_else(|| name_is_taken(title))
            }
            Err(error) => Err(blame(&object, error)),
        }
    }

    /// With all its pieces.
    pub async fn read(&self, title: &Title) -> Result<Option<Snapshot>> {
        let object = self.object(title);
        let damaged = |error: Error| Error { kind: Kind::Internal, ..error };
        // Asking before the queue keeps the error prompt, however many calls wait for the store.
        if self.head(title).await?.is_none() {
            return Ok(None);
        }
        let _turn = self.transfers.acquire().await;
        let snapshot = async {
            let Some(mut chunks) = object.read().await? else { return Ok(None) };
            let mut reader = archive::Reader::new(MAX_FILE_BYTES);
            while let Some(chunk) = chunks.try_next().await? {
                reader.push(&chunk).map_err(damaged)?;
            }
            let (_, snapshot) = unpack(reader.finish().map_err(damaged)?).await.map_err(damaged)?;
            Ok(Some(snapshot))
        };
        snapshot.await.map_err(|error| blame(&object, error))
    }

    /// Whether it was there.
    pub async fn remove(&self, title: &Title) -> Result<bool> {
        if self.head(title).await?.is_none() {
            return Ok(false);
        }
        let object = self.object(title);
        object.delete().await.map(|()| true).map_err(|error| blame(&object, error))
    }

    /// The first `count` titles that follow `after`, of one network or else of all. Keys do not
    /// sort as titles do, so it reads them all.
    pub async fn titles(
        &self,
        network: &str,
        after: &Title,
        count: usize,
    ) -> Result<BTreeSet<Title>> {
        let mut titles = BTreeSet::new();
        let (folder, above) = match network {
            "" => (self.prefix.clone(), Vec::new()),
            _ if plan::check_name("network", network).is_err() => return Ok(titles),
            _ => (self.prefix.child(network), vec![network.to_owned()]),
        };
        let walk = folder.walk(|below| {
            titles.extend(title_at(&[&above[..], &below[..]].concat()).filter(|it| it > after));
            if titles.len() > count {
                titles.pop_last();
            }
        });
        walk.await.map_err(|error| blame(&folder, error))?;
        Ok(titles)
    }

    /// Looks up the descriptions that a page lacks, and leaves out what has gone meanwhile.
    pub async fn fill_in(
        &self,
        page: Vec<(Title, Option<pb::CheckpointInfo>)>,
    ) -> Result<Vec<pb::CheckpointInfo>> {
        let lookups: Vec<_> =
            page.into_iter().map(|(title, known)| self.describe(title, known)).collect();
        let found: Vec<_> = stream::iter(lookups).buffered(LOOKUPS_AT_ONCE).try_collect().await?;
        Ok(found.into_iter().flatten().collect())
    }

    async fn describe(
        &self,
        title: Title,
        known: Option<pb::CheckpointInfo>,
    ) -> Result<Option<pb::CheckpointInfo>> {
        if known.is_some() {
            return Ok(known);
        }
        let Some(Head { labels, entity_tag }) = self.head(&title).await? else { return Ok(None) };
        if let Some(info) = described(&title, &labels) {
            return Ok(Some(info));
        }
        // A file that was saved or copied here has no labels.
        if let Some((tag, info)) = lock(&self.unlabelled).get(&title)
            && entity_tag.as_ref() == Some(tag)
        {
            return Ok(info.clone());
        }
        let info = self.describe_by_reading(&title).await?;
        if let Some(tag) = entity_tag {
            let mut unlabelled = lock(&self.unlabelled);
            if unlabelled.len() >= MAX_REMEMBERED {
                unlabelled.clear();
            }
            unlabelled.insert(title, (tag, info.clone()));
        }
        Ok(info)
    }

    async fn describe_by_reading(&self, title: &Title) -> Result<Option<pb::CheckpointInfo>> {
        let info = match self.read(title).await {
            Err(error) if error.kind != Kind::Internal => return Err(error),
            read => read.and_then(|it| it.map(|it| it.cover.info(&title.1)).transpose()),
        };
        let info = info.unwrap_or_else(|error| {
            tracing::warn!(%error, "an object that is no checkpoint is left out of the list");
            None
        });
        Ok(info.map(|info| pb::CheckpointInfo { network: title.0.clone(), ..info }))
    }

    async fn head(&self, title: &Title) -> Result<Option<Head>> {
        let object = self.object(title);
        object.head().await.map_err(|error| blame(&object, error))
    }

    fn object(&self, (network, name): &Title) -> Location {
        self.prefix.child(network).child(&format!("{name}{EXTENSION}"))
    }
}

/// `None` for an object that some other program keeps under the prefix.
fn title_at(names: &[String]) -> Option<Title> {
    let [network, file] = names else { return None };
    let name = file.strip_suffix(EXTENSION)?;
    let is_name = |text: &str| !text.is_empty() && plan::check_name("", text).is_ok();
    (is_name(network) && is_name(name)).then(|| (network.clone(), name.into()))
}

fn labels_of(info: &pb::CheckpointInfo, writer: &str) -> Labels {
    Labels::from([
        (TIME_MS.into(), info.time_ms.to_string()),
        (NEURONS.into(), info.neurons.to_string()),
        (SYNAPSES.into(), info.synapses.to_string()),
        (WRITER.into(), writer.into()),
    ])
}

fn described((network, name): &Title, labels: &Labels) -> Option<pb::CheckpointInfo> {
    Some(pb::CheckpointInfo {
        network: network.clone(),
        name: name.clone(),
        time_ms: labels.get(TIME_MS)?.parse().ok()?,
        neurons: labels.get(NEURONS)?.parse().ok()?,
        synapses: labels.get(SYNAPSES)?.parse().ok()?,
    })
}

fn blame(place: &Location, error: Error) -> Error {
    Error::new(error.kind, "", format!("the server's checkpoint store, {place}: {}", error.message))
}
