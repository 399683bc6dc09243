//! The messages of a Run or Watch, between the network's task and their reader.
//!
//! The task adds records to an open parcel and never waits. The reader takes that parcel when its
//! interval has passed, so messages are coalesced, and reach it, whatever the task is doing. It
//! passes a parcel on once the ticks that it tells of are durable.

use std::collections::{BTreeMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{self, Instant};
use tokio_stream::StreamExt;

use super::handle;
use super::limits::RECORD_MESSAGE_BYTES;
use super::receipt::Receipt;
use super::stream::{BoxStream, Pulled, Source};
use super::sync::lock;
use crate::error::Result;
use crate::proto::v1 as pb;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    /// A first message at once, and then one when it is full or this long after the last.
    Every(Duration),
    /// One message, at the end.
    Whole,
}

impl Delivery {
    pub const RUN: Self = Self::Every(Duration::from_millis(20));
    pub const WATCH: Self = Self::Every(Duration::from_millis(10));
}

/// One message in the making.
#[derive(Default)]
pub struct Parcel {
    pub start_ms: f64,
    pub time_ms: f64,
    /// By the position of their group, or probe, in the recording.
    pub spikes: BTreeMap<usize, pb::Spikes>,
    pub samples: BTreeMap<usize, pb::Samples>,
    /// No less than the records' encoded size.
    pub bytes: usize,
    pub missed: Option<pb::Gap>,
    pub lag_ms: f64,
    pub was_reset: bool,
    pub done: bool,
    receipt: Receipt,
}

impl Parcel {
    fn footprint(&self) -> usize {
        size_of::<Self>() + self.bytes
    }
}

impl From<Parcel> for pb::RunResponse {
    fn from(parcel: Parcel) -> Self {
        Self {
            time_ms: parcel.time_ms,
            spikes: parcel.spikes.into_values().collect(),
            samples: parcel.samples.into_values().collect(),
            start_ms: parcel.start_ms,
            done: parcel.done,
        }
    }
}

impl From<Parcel> for pb::WatchResponse {
    fn from(parcel: Parcel) -> Self {
        Self {
            time_ms: parcel.time_ms,
            spikes: parcel.spikes.into_values().collect(),
            samples: parcel.samples.into_values().collect(),
            missed: parcel.missed,
            lag_ms: parcel.lag_ms,
            was_reset: parcel.was_reset,
        }
    }
}

#[derive(Default)]
pub struct Queue {
    /// Stamped on each parcel that is opened or added to.
    start_ms: f64,
    pub time_ms: f64,
    pub lag_ms: f64,
    receipt: Receipt,
    /// The records at which a parcel is sealed.
    pub parcel_bytes: usize,
    sealed: VecDeque<Parcel>,
    sealed_bytes: usize,
    open: Option<Parcel>,
    ending: Option<Result<()>>,
}

impl Queue {
    /// The open parcel, brought up to the present time.
    pub fn parcel(&mut self) -> &mut Parcel {
        let parcel = self.open.get_or_insert_default();
        (parcel.start_ms, parcel.time_ms, parcel.lag_ms) =
            (self.start_ms, self.time_ms, self.lag_ms);
        parcel.receipt.clone_from(&self.receipt);
        parcel
    }

    /// An open parcel that can take `bytes` more, or else an empty one.
    pub fn parcel_with_room(&mut self, bytes: usize) -> &mut Parcel {
        let used = self.open.as_ref().map_or(0, |parcel| parcel.bytes);
        if used + bytes > self.parcel_bytes {
            self.seal_records();
        }
        self.parcel()
    }

    pub fn seal(&mut self) {
        if let Some(parcel) = self.open.take() {
            self.sealed_bytes += parcel.footprint();
            self.sealed.push_back(parcel);
        }
    }

    /// Makes sure that the open parcel has no records yet.
    pub fn seal_records(&mut self) {
        if self.open.as_ref().is_some_and(|parcel| parcel.bytes > 0) {
            self.seal();
        }
    }

    pub fn unread_bytes(&self) -> usize {
        self.sealed_bytes + self.open.as_ref().map_or(0, Parcel::footprint)
    }

    fn take(&mut self, open_too: bool) -> Option<Parcel> {
        let Some(parcel) = self.sealed.pop_front() else {
            return self.open.take_if(|_| open_too);
        };
        self.sealed_bytes -= parcel.footprint();
        Some(parcel)
    }
}

struct Shared {
    queue: Mutex<Queue>,
    news: Notify,
}

/// `progress` is notified when the reader takes a message or leaves.
pub fn open(delivery: Delivery, start_ms: f64, progress: &Arc<Notify>) -> (Writer, Reader) {
    let parcel_bytes = match delivery {
        Delivery::Every(_) => RECORD_MESSAGE_BYTES,
        Delivery::Whole => usize::MAX,
    };
    let queue = Queue { start_ms, time_ms: start_ms, parcel_bytes, ..Default::default() };
    let shared = Arc::new(Shared { queue: Mutex::new(queue), news: Notify::new() });
    let progress = NotifyOnDrop(progress.clone());
    let writer = Writer(shared.clone());
    (writer, Reader { shared, delivery, last_taken: Instant::now(), has_failed: false, progress })
}

pub struct Writer(Arc<Shared>);

impl Writer {
    /// What `change` adds is held back until the `receipt` is kept.
    pub fn write(&self, receipt: &Receipt, change: impl FnOnce(&mut Queue)) {
        let mut queue = lock(&self.0.queue);
        queue.receipt.clone_from(receipt);
        let state = |queue: &Queue| (queue.sealed.len(), queue.open.is_some());
        let before = state(&queue);
        change(&mut queue);
        if state(&queue) != before {
            self.0.news.notify_one();
        }
    }

    pub fn unread_bytes(&self) -> usize {
        lock(&self.0.queue).unread_bytes()
    }

    pub fn is_abandoned(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }

    /// Ends the stream after the records written: with a last message at this time, or an error.
    pub fn end(self, receipt: &Receipt, time_ms: Result<f64>) {
        let mut queue = lock(&self.0.queue);
        queue.receipt.clone_from(receipt);
        queue.ending = Some(time_ms.map(|time_ms| {
            queue.time_ms = time_ms;
            queue.parcel().done = true;
        }));
    }
}

impl Drop for Writer {
    fn drop(&mut self) {
        lock(&self.0.queue).ending.get_or_insert_with(|| Err(handle::task_panicked()));
        self.0.news.notify_one();
    }
}

pub struct Reader {
    shared: Arc<Shared>,
    delivery: Delivery,
    last_taken: Instant,
    has_failed: bool,
    /// Declared after `shared`, so that the task it wakes finds the stream abandoned.
    progress: NotifyOnDrop,
}

struct NotifyOnDrop(Arc<Notify>);

impl Drop for NotifyOnDrop {
    fn drop(&mut self) {
        self.0.notify_one();
    }
}

impl Reader {
    pub fn into_stream<M: From<Parcel> + 'static>(self) -> BoxStream<Result<M>> {
        Box::pin(Pulled::new(self).map(|parcel| parcel.map(M::from)))
    }

    /// The message of a [`Delivery::Whole`].
    pub async fn last(mut self) -> Result<Parcel> {
        let mut last = Parcel::default();
        while let Some(parcel) = self.next().await {
            last = parcel?;
        }
        Ok(last)
    }
}

impl Source for Reader {
    type Item = Result<Parcel>;

    async fn next(&mut self) -> Option<Result<Parcel>> {
        if self.has_failed {
            return None;
        }
        let taken = self.take().await?;
        let receipt = match &taken {
            Ok(parcel) => parcel.receipt.clone(),
            Err(_) => lock(&self.shared.queue).receipt.clone(),
        };
        let item = receipt.durable().await.and(taken);
        self.has_failed = item.is_err();
        Some(item)
    }
}

impl Reader {
    async fn take(&mut self) -> Option<Result<Parcel>> {
        let due = match self.delivery {
            Delivery::Every(interval) => Some(self.last_taken + interval),
            Delivery::Whole => None,
        };
        loop {
            let deadline = {
                let now = Instant::now();
                let mut queue = lock(&self.shared.queue);
                let is_due = queue.ending.is_some() || due.is_some_and(|due| due <= now);
                if let Some(parcel) = queue.take(is_due) {
                    self.last_taken = now;
                    self.progress.0.notify_one();
                    return Some(Ok(parcel));
                }
                if let Some(ending) = &mut queue.ending {
                    return std::mem::replace(ending, Ok(())).err().map(Err);
                }
                due.filter(|_| queue.open.is_some())
            };
            let news = self.shared.news.notified();
            match deadline {
                Some(deadline) => time::timeout_at(deadline, news).await.unwrap_or(()),
                None => news.await,
            }
        }
    }
}
