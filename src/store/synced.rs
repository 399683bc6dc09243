//! The answer to a write, which any number of callers can await.

use std::pin::Pin;
use std::sync::{Arc, Mutex, OnceLock};
use std::task::{Context, Poll, Waker};

use smallvec::SmallVec;

use super::{closed, lock};
use crate::error::{Error, Result};

/// Resolves once a write is durable or has failed. Dropping it does not cancel the write.
///
/// The default is a write that is durable already.
#[derive(Clone, Debug, Default)]
pub struct Synced(Option<Arc<Slot>>);

/// The other end of a [`Synced`]. Dropping it fails the write, so nobody waits for ever.
pub(super) struct Promise(Arc<Slot>);

#[derive(Debug, Default)]
struct Slot {
    failure: OnceLock<Option<Box<Error>>>,
    waiting: Mutex<SmallVec<[Waker; 1]>>,
}

impl Synced {
    pub(super) fn pending() -> (Self, Promise) {
        let slot = Arc::new(Slot::default());
        (Self(Some(slot.clone())), Promise(slot))
    }

    pub(super) fn ready(result: Result<()>) -> Self {
        if result.is_ok() {
            return Self::default();
        }
        let (synced, promise) = Self::pending();
        promise.keep(result);
        synced
    }

    /// Whether awaiting would return at once, with success or failure.
    pub fn is_done(&self) -> bool {
        self.0.as_ref().is_none_or(|slot| slot.failure.get().is_some())
    }

    /// What awaiting would return, if that is known yet.
    pub fn result(&self) -> Option<Result<()>> {
        let Some(slot) = &self.0 else { return Some(Ok(())) };
        slot.failure.get().map(|failure| failure.as_deref().cloned().map_or(Ok(()), Err))
    }
}

impl Future for Synced {
    type Output = Result<()>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        if let Some(slot) = self.0.as_ref().filter(|_| !self.is_done()) {
            let mut waiting = lock(&slot.waiting);
            if !waiting.iter().any(|waker| waker.will_wake(context.waker())) {
                waiting.push(context.waker().clone());
            }
        }
        self.result().map_or(Poll::Pending, Poll::Ready)
    }
}

impl Promise {
    pub fn keep(self, result: Result<()>) {
        self.0.failure.get_or_init(|| result.err().map(Box::new));
    }
}

impl Drop for Promise {
    fn drop(&mut self) {
        self.0.failure.get_or_init(|| Some(Box::new(closed())));
        let waiting = std::mem::take(&mut *lock(&self.0.waiting));
        waiting.into_iter().for_each(Waker::wake);
    }
}
