//! The one writer. Each round takes the calls that have queued up, commits their records as one
//! group, brings the index up to date and answers, in that order; between rounds it reclaims space.
//!
//! The index thus holds only what is durable, and changes as a replay of the log would change it.

mod group;
mod lane;
mod large;
mod queue;
mod upkeep;

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use tokio::sync::mpsc::{self, UnboundedSender};

pub use queue::Queue;

use super::disk::{Name, Volume};
use super::log::Log;
use super::replay::{Replay, replay};
use super::reserve::Reserve;
use super::synced::{Promise, Synced};
use super::{Key, Shared, Sizes};
use crate::error::{Error, Result};
use lane::Job;
use large::Large;
use queue::Request;

pub struct Writer {
    pub shared: Arc<Shared>,
    volume: Volume,
    sizes: Sizes,
    log: Log,
    reserve: Reserve,
    /// Calls taken from the queue that are in no group yet.
    backlog: VecDeque<Request>,
    /// Keys that lost an append, and refuse writes until they are loaded or removed.
    broken: FxHashMap<Key, Error>,
    /// Large checkpoints in call order. The lane writes one at a time, so that pieces which
    /// several share are written once.
    underway: VecDeque<Large>,
    lane: UnboundedSender<Job>,
    is_lane_writing: bool,
    /// The disk was full, and no ordinary write has succeeded since.
    is_cramped: bool,
    /// A segment that compaction could not read, and does not read again.
    unreadable: Option<u64>,
    /// Dropped last, which tells `Store::close` that the folder is free.
    _end: Promise,
}

impl Writer {
    /// Reads the folder. The writer needs the returned lane to run beside it.
    pub fn open(volume: Volume, sizes: Sizes) -> Result<(Self, impl Future<Output = ()> + Send)> {
        let Replay { head, adopted, index, usage, next_serial, reserve_bytes, mut orphans } =
            replay(&volume).inspect_err(|_| volume.0.release())?;
        // The name of a segment that was never finished will be used again, so it cannot wait.
        let is_unfinished = |name: &mut Name| matches!(*name, Name::Segment(n) if n > head.newest);
        orphans.extract_if(.., is_unfinished).for_each(|name| volume.discard(name));
        let mut log = Log::new(volume.clone(), sizes, head, adopted, usage);
        log.discard_later(orphans);

        let (ended, end) = Synced::pending();
        let (queue, disk) = (Queue::new(next_serial), Some((volume.clone(), head.salt)));
        let shared =
            Arc::new(Shared { index: index.into(), queue, disk, ended, ..Shared::default() });
        let (lane, jobs) = mpsc::unbounded_channel();
        let background = lane::run(shared.clone(), volume.clone(), jobs);
        let writer = Self {
            shared,
            reserve: Reserve::new(volume.clone(), reserve_bytes, sizes.reserve()),
            volume,
            sizes,
            log,
            backlog: VecDeque::new(),
            broken: FxHashMap::default(),
            underway: VecDeque::new(),
            lane,
            is_lane_writing: false,
            is_cramped: false,
            unreadable: None,
            _end: end,
        };
        Ok((writer, background))
    }

    /// Cuts off a torn tail, deletes orphans and takes the reserve. On a disk that cannot be
    /// written, each write tries again, and reads work meanwhile.
    pub async fn start(&mut self) {
        let outcome = async {
            self.log.repair().await?;
            self.log.take_trash().await?.into_iter().for_each(|name| self.volume.discard(name));
            self.reserve.fill().await
        };
        if let Err(error) = outcome.await {
            self.note_failure(&error);
        }
    }

    /// Serves calls until the queue is closed and everything in it is answered.
    pub async fn run(mut self) {
        let mut is_upkeep_due = true;
        loop {
            let (report, is_closed) = self.shared.queue.take(&mut self.backlog);
            if report.is_some() || !self.backlog.is_empty() {
                self.round(report).await;
            } else if !is_upkeep_due {
                if is_closed && !self.is_lane_writing {
                    break;
                }
                self.shared.queue.arrival().await;
                continue;
            }
            is_upkeep_due = self.upkeep().await;
            self.feed_lane();
        }
        self.flush_lane().await;
        if let Err(error) = self.log.close().await {
            self.note_failure(&error);
        }
    }

    fn send(&self, job: Job) {
        // The lane ends before the writer only with the runtime of a simulation.
        let _ = self.lane.send(job);
    }

    async fn flush_lane(&self) {
        let (flushed, promise) = Synced::pending();
        self.send(Job::Flush(promise));
        let _ = flushed.await;
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        self.shared.queue.abandon();
        self.volume.0.release();
    }
}
