//! What all networks share: the nodes, the stores and the settings.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tokio::sync::Semaphore;

use super::Settings;
use super::limits::MAX_LOADS;
use super::members::Members;
use super::stored::FIRST_FREE_KEY;
use crate::store::{Key, Store};

/// The networks that are rebuilt at once, which bounds the histories held in memory.
const REBUILDS_AT_ONCE: usize = 8;

pub struct Cluster {
    pub members: Arc<Members>,
    pub settings: Settings,
    pub durable: Store,
    pub volatile: Store,
    pub rebuilds: Semaphore,
    pub loads: Semaphore,
    next_key: AtomicU64,
}

impl Cluster {
    /// New keys come after `last_key`.
    pub fn new(durable: Store, settings: Settings, last_key: Key) -> Self {
        Self {
            members: Arc::default(),
            settings,
            durable,
            volatile: Store::volatile(),
            rebuilds: Semaphore::new(REBUILDS_AT_ONCE),
            loads: Semaphore::new(MAX_LOADS),
            next_key: AtomicU64::new((last_key + 1).max(FIRST_FREE_KEY) as u64),
        }
    }

    pub fn store(&self, ephemeral: bool) -> &Store {
        if ephemeral { &self.volatile } else { &self.durable }
    }

    /// A key that neither store has. Counting, not drawing, keeps a simulation repeatable.
    pub fn new_key(&self) -> Key {
        self.next_key.fetch_add(1, Relaxed).into()
    }
}
