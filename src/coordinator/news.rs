//! Tells that something has changed.
//!
//! Tokio's `watch` would do, but it wakes its receivers in a random order, and then no seed would
//! repeat a simulation.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use tokio::sync::Notify;

#[derive(Default)]
pub struct Bulletin {
    changes: AtomicU64,
    listeners: Notify,
}

impl Bulletin {
    pub fn announce(&self) {
        self.changes.fetch_add(1, SeqCst);
        self.listeners.notify_waiters();
    }

    pub fn changes(&self) -> u64 {
        self.changes.load(SeqCst)
    }

    /// Tells of each change from now on.
    pub fn subscribe(self: &Arc<Self>) -> News {
        News { bulletin: self.clone(), seen: self.changes() }
    }
}

pub struct News {
    bulletin: Arc<Bulletin>,
    seen: u64,
}

impl News {
    /// Returns once there has been a change since it last returned.
    pub async fn changed(&mut self) {
        loop {
            let announced = self.bulletin.listeners.notified();
            let changes = self.bulletin.changes();
            if std::mem::replace(&mut self.seen, changes) != changes {
                return;
            }
            announced.await;
        }
    }
}
