//! Lets one call at a time make or remove what bears a name, while it waits for the disk.

use std::collections::BTreeSet;
use std::sync::Mutex;

use tokio::sync::Notify;

use super::sync::lock;

#[derive(Default)]
pub struct Names<N> {
    held: Mutex<BTreeSet<N>>,
    freed: Notify,
}

pub struct Held<'a, N: Ord> {
    names: &'a Names<N>,
    name: N,
}

impl<N: Ord + Clone> Names<N> {
    pub async fn hold(&self, name: N) -> Held<'_, N> {
        loop {
            let freed = self.freed.notified();
            if lock(&self.held).insert(name.clone()) {
                return Held { names: self, name };
            }
            freed.await;
        }
    }

    /// How many of the held names are `new`.
    pub fn count(&self, is_new: impl Fn(&N) -> bool) -> usize {
        lock(&self.held).iter().filter(|name| is_new(name)).count()
    }
}

impl<N: Ord> Drop for Held<'_, N> {
    fn drop(&mut self) {
        lock(&self.names.held).remove(&self.name);
        self.names.freed.notify_waiters();
    }
}
