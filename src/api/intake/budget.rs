//! Shares a coordinator's memory out among the messages in flight.
//!
//! A large request takes a share of `arriving` for its bytes and then, while it holds that, one of
//! `decoded`. Holders of `decoded` wait for neither, so the waits form no cycle.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tonic::Status;

use super::exhausted;
use crate::api::calls::Call;
use crate::memory;

/// A message up to this size takes no share, so it never waits behind large ones. The limit on
/// calls bounds these.
pub const SMALL_BYTES: u64 = 16 << 10;
/// What one request may take once decoded.
const MAX_DECODED_BYTES: u64 = 512 << 20;
const DEFAULT_BYTES: u64 = 1 << 30;
/// The requests that may wait for a share. Each has up to a stream's window of bytes here already.
const MAX_WAITING: usize = 256;
/// How long a request may wait for a share, or hold one without sending a byte.
pub const MAX_WAIT: Duration = Duration::from_secs(60);

/// The traffic between two looks at the process's free memory, which each look must find free.
const UNCHECKED_BYTES: u64 = 16 << 20;
/// A request becomes orders, a log record and messages to nodes.
const COPIES_OF_A_REQUEST: u64 = 3;

pub type Share = OwnedSemaphorePermit;

pub struct Budget {
    pub arriving: Pool,
    pub decoded: Pool,
    /// The replies of queries, until they are on the wire.
    unsent: Pool,
    unchecked_bytes: AtomicU64,
}

impl Budget {
    pub fn new(bytes: Option<u64>) -> Self {
        let bytes = bytes.unwrap_or_else(|| DEFAULT_BYTES.min(memory::measure().free_bytes / 4));
        let waiting = Arc::new(Semaphore::new(MAX_WAITING));
        let pool = |bytes| Pool::new(bytes, waiting.clone());
        Self {
            arriving: pool(bytes / 4),
            decoded: pool(bytes),
            unsent: pool(bytes),
            unchecked_bytes: AtomicU64::new(0),
        }
    }

    /// Refuses a request that could never have its share.
    pub fn check_size(&self, decoded_bytes: u64) -> Result<(), Status> {
        let limit = MAX_DECODED_BYTES.min(self.decoded.bytes).max(SMALL_BYTES);
        if decoded_bytes <= limit {
            return Ok(());
        }
        let flag = if limit < MAX_DECODED_BYTES { ", or raise --request-memory" } else { "" };
        Err(exhausted(format!(
            "once decoded, this request would take over {} MiB; divide it into smaller ones{flag}",
            limit >> 20
        )))
    }

    /// Refuses a request that the process has no memory for. What earlier requests left behind,
    /// such as labels or the part of a file loaded so far, shows in the free memory.
    pub fn check_free(&self, call: Call, decoded_bytes: u64) -> Result<(), Status> {
        let is_vital = matches!(call, Call::Relief | Call::Query) && decoded_bytes <= SMALL_BYTES;
        let growth = decoded_bytes * COPIES_OF_A_REQUEST;
        if is_vital || self.unchecked_bytes.fetch_add(growth, Relaxed) + growth <= UNCHECKED_BYTES {
            return Ok(());
        }
        let (needed, free) = (growth + UNCHECKED_BYTES, memory::measure().free_bytes);
        if needed <= free {
            self.unchecked_bytes.store(0, Relaxed);
            return Ok(());
        }
        Err(exhausted(format!(
            "this needs about {} MiB of memory on the coordinator, which has {} MiB free; make it \
             smaller, delete networks, or give the coordinator more memory",
            needed.div_ceil(1 << 20),
            free >> 20
        )))
    }

    /// Counts a reply. Only a query's may be refused, since any other call has had its effect.
    pub fn send(&self, call: Call, reply: Bytes) -> Result<Bytes, Status> {
        let bytes = reply.len() as u64;
        if bytes <= SMALL_BYTES {
            return Ok(reply);
        }
        self.unchecked_bytes.fetch_add(bytes, Relaxed);
        if call != Call::Query {
            return Ok(reply);
        }
        let why = "large replies that clients have not read fill the server's --request-memory; \
                   ask for less, or call again later";
        let share = self.unsent.try_take(bytes).ok_or_else(|| exhausted(why))?;
        Ok(Bytes::from_owner(Unsent { reply, _share: share }))
    }
}

struct Unsent {
    reply: Bytes,
    _share: Share,
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.reply
    }
}

/// Memory, handed out by the KiB in the order asked for.
#[derive(Clone)]
pub struct Pool {
    bytes: u64,
    free: Arc<Semaphore>,
    waiting: Arc<Semaphore>,
}

impl Pool {
    fn new(bytes: u64, waiting: Arc<Semaphore>) -> Self {
        Self { bytes, free: Arc::new(Semaphore::new(kibibytes(bytes) as usize)), waiting }
    }

    /// A message larger than the pool takes all of it.
    fn permits(&self, bytes: u64) -> u32 {
        kibibytes(bytes.min(self.bytes))
    }

    fn try_take(&self, bytes: u64) -> Option<Share> {
        self.free.clone().try_acquire_many_owned(self.permits(bytes)).ok()
    }

    pub async fn take(self, bytes: u64) -> Result<Share, Status> {
        if let Some(share) = self.try_take(bytes) {
            return Ok(share);
        }
        let busy = || {
            exhausted(
                "other large requests fill the server's --request-memory; call again later, with \
                 fewer at a time",
            )
        };
        let _place = self.waiting.try_acquire().map_err(|_| busy())?;
        let turn = self.free.clone().acquire_many_owned(self.permits(bytes));
        tokio::time::timeout(MAX_WAIT, turn).await.ok().and_then(Result::ok).ok_or_else(busy)
    }
}

fn kibibytes(bytes: u64) -> u32 {
    bytes.div_ceil(1 << 10).try_into().unwrap_or(u32::MAX)
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::task::{Context, Poll, Waker};

    use super::*;

    const MIB: u64 = 1 << 20;

    fn poll<T>(future: impl Future<Output = T>) -> Poll<T> {
        pin!(future).poll(&mut Context::from_waker(Waker::noop()))
    }

    #[tokio::test]
    async fn requests_wait_in_a_bounded_queue_until_a_share_comes_back() {
        let pool = Budget::new(Some(MIB)).decoded;
        let share = pool.clone().take(MIB).await.unwrap();
        let take = || Box::pin(tokio::task::unconstrained(pool.clone().take(MIB)));
        let mut queue: Vec<_> = (0..MAX_WAITING).map(|_| take()).collect();
        assert!(queue.iter_mut().all(|request| poll(request).is_pending()));
        assert!(take().await.unwrap_err().message().contains("call again later"));
        drop(share);
        for request in queue {
            drop(request.await.unwrap());
        }
    }

    #[test]
    fn only_a_query_is_refused_for_the_replies_that_are_still_unsent() {
        let budget = Budget::new(Some(MIB));
        let reply = || Bytes::from(vec![0; MIB as usize]);
        let unsent = budget.send(Call::Query, reply()).unwrap();
        assert!(budget.send(Call::Query, reply()).is_err());
        assert!(budget.send(Call::Query, reply().slice(..100)).is_ok());
        assert!(budget.send(Call::Change, reply()).is_ok());
        drop(unsent);
        assert!(budget.send(Call::Query, reply()).is_ok());
    }

    #[cfg(target_os = "linux")]
    #[test]
    fn a_request_beyond_the_free_memory_is_refused_and_the_next_is_not() {
        let budget = Budget::new(None);
        let refusal = budget.check_free(Call::Change, 1 << 50).unwrap_err();
        assert!(refusal.message().contains("on the coordinator"), "{refusal}");
        budget.check_free(Call::Change, 100).unwrap();
    }
}
