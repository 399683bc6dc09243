//! Reads the store when the coordinator starts. Shards are rebuilt later, as nodes join.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Settings;
use super::checkpoints::Catalog;
use super::cluster::Cluster;
use super::history::History;
use super::ledger::{self, Ledger};
use super::network;
use super::registry::{Networks, Registry};
use super::stored::{self, Cover, LEDGER, Role, SCRATCH};
use crate::error::Result;
use crate::store::Store;

pub async fn open(store: Store, settings: Settings) -> Result<Registry> {
    let (deeds, mut in_covers) = (ledger::read(&store).await?, Vec::new());
    let removed: BTreeSet<_> = deeds.iter().filter_map(|deed| deed.removes).collect();
    let keys = store.keys();
    // A key that a deed removes must never be used again.
    let last_key = keys.iter().chain(&removed).max().copied().unwrap_or_default();
    let catalog = Catalog::new(settings.checkpoint_store.clone(), &store);
    let cluster = Arc::new(Cluster::new(store.clone(), settings, last_key));
    let mut networks = Networks::new();
    for key in keys.into_iter().filter(|&key| key != LEDGER) {
        if key == SCRATCH || removed.contains(&key) {
            store.remove(key).await?;
            continue;
        }
        let (body, records) = store.load(key).await?;
        let cover: Cover = stored::decode(&body)?;
        in_covers.extend(cover.deed.clone());
        if let Role::Checkpoint { name, .. } = &cover.role {
            catalog.insert(key, cover.info(name)?);
            continue;
        }
        let history = History::read(cover, &records).await?;
        let name = history.cover.network.clone();
        networks.insert(name, Arc::new(network::launch_stored(&cluster, key, history)?));
    }
    if !networks.is_empty() {
        tracing::info!(networks = networks.len(), "stored networks found");
    }
    Ok(Registry::new(cluster, Ledger::open(store, deeds, in_covers).await, catalog, networks))
}
