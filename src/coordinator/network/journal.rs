//! Writes one network's records.
//!
//! Each finished step adds an entry to a *draft* in memory, and a seal appends the draft as one
//! record. The store and the draft together thus always say what the shards have done.

use std::time::Duration;

use tokio::time::Instant;

use crate::coordinator::handle::task_panicked;
use crate::coordinator::history::History;
use crate::coordinator::receipt::Receipt;
use crate::coordinator::stored::{self, Entry, Record, Tally};
use crate::error::{Error, Result};
use crate::order::Advance;
use crate::store::{Key, Store, Synced};

/// A network waits for the disk when about twice this much of its records is unsynced.
const UNSYNCED_BYTES: u64 = 4 << 20;
/// The room for entries that the draft keeps after a seal.
const KEPT_ENTRIES: usize = 16;

/// The records since the last checkpoint.
#[derive(Clone, Copy, Default)]
pub struct Backlog {
    pub records: u64,
    pub bytes: u64,
    /// About how long replaying them would take.
    pub work: Duration,
}

pub struct Journal {
    pub store: Store,
    pub key: Key,
    /// After the last finished step.
    pub tally: Tally,
    pub backlog: Backlog,
    /// Counts the entries ever made, which shows whether a call had an effect.
    pub entries: u64,
    draft: Vec<Entry>,
    /// The end of the last record's Advance, while the shards have not finished it.
    ahead: Option<u64>,
    /// Given to streams for what they were told since the last seal.
    receipt: Option<Receipt>,
    pub sealed_at: Instant,
    /// The latest write. The store fails it if it failed any before.
    last: Synced,
    /// Why the draft will never be sealed.
    abandoned: Option<Error>,
    /// An earlier write, and the bytes appended since.
    mark: (Synced, u64),
}

impl Journal {
    pub fn new(store: Store, key: Key, tally: Tally) -> Self {
        Self {
            store,
            key,
            tally,
            backlog: Backlog::default(),
            entries: 0,
            draft: Vec::new(),
            ahead: None,
            receipt: None,
            sealed_at: Instant::now(),
            last: Synced::default(),
            abandoned: None,
            mark: Default::default(),
        }
    }

    pub fn note(&mut self, entry: Entry) {
        self.entries += 1;
        if let (Entry::Advance(next), Some(Entry::Advance(earlier))) =
            (&entry, self.draft.last_mut())
            && stored::absorb(earlier, next)
        {
            return;
        }
        self.draft.push(entry);
    }

    /// Takes back the draft's last entry if it is an Advance that ends at `now`, and returns its
    /// start.
    pub fn reopen_advance(&mut self, now: u64) -> Option<u64> {
        let ends_now =
            |entry: &mut Entry| matches!(entry, Entry::Advance(it) if it.start + it.ticks == now);
        match self.draft.pop_if(ends_now)? {
            Entry::Advance(advance) => Some(advance.start),
            _ => None,
        }
    }

    /// Seals the draft with an Advance that is only about to be made, so that the sync overlaps it.
    pub fn write_ahead(&mut self, advance: Advance) {
        let tally = Tally { now: advance.start + advance.ticks, ..self.tally };
        self.draft.push(Entry::Advance(advance));
        self.append(tally);
        self.ahead = Some(tally.now);
    }

    /// Tells whether the Advance that was written ahead was made or given up.
    pub fn catch_up(&mut self, was_made: bool) {
        match self.ahead.take() {
            Some(end) if was_made => self.tally.now = end,
            _ => self.note(Entry::Retract),
        }
    }

    pub fn seal(&mut self) {
        if !self.draft.is_empty() {
            self.append(self.tally);
        }
    }

    fn append(&mut self, tally: Tally) {
        // A load lets the store take records again, but after a lost one they would make no sense.
        if self.failure().is_none() {
            let record = stored::encode(&Record { entries: &self.draft, tally });
            self.backlog.records += 1;
            self.backlog.bytes += record.len() as u64;
            self.mark.1 += record.len() as u64;
            self.last = self.store.append(self.key, record);
        }
        self.draft.clear();
        self.draft.shrink_to(KEPT_ENTRIES);
    }

    /// Stands for the next seal.
    pub fn receipt(&mut self) -> Receipt {
        self.receipt.get_or_insert_with(Receipt::pending).clone()
    }

    /// Lets streams go on with what was sealed.
    pub fn settle_receipt(&mut self) {
        if let Some(receipt) = self.receipt.take() {
            receipt.settle(self.abandoned.clone().map_or_else(|| Ok(self.last.clone()), Err));
        }
    }

    pub fn is_awaited(&self) -> bool {
        self.receipt.is_some()
    }

    pub fn is_unsealed(&self) -> bool {
        self.is_awaited() || !self.draft.is_empty()
    }

    pub fn last_write(&self) -> &Synced {
        &self.last
    }

    /// Makes everything depend on a checkpoint that makes the key.
    pub fn begin_with(&mut self, first: Synced) {
        self.last = first;
    }

    /// Why the network is ahead of what will ever be stored.
    pub fn failure(&self) -> Option<Error> {
        self.abandoned.clone().or_else(|| self.last.result()?.err())
    }

    /// Gives up the draft, so that the network must return to what is stored.
    pub fn abandon(&mut self, error: Error) {
        self.abandoned.get_or_insert(error);
        self.draft.clear();
        self.settle_receipt();
    }

    /// Waits until every sealed record is durable.
    pub async fn flush(&self) -> Result<()> {
        self.last.clone().await?;
        self.abandoned.clone().map_or(Ok(()), Err)
    }

    /// Waits while too much is unsynced. A failure shows later, as any other does.
    pub async fn throttle(&mut self) {
        if self.mark.1 >= UNSYNCED_BYTES {
            let (earlier, _) = std::mem::replace(&mut self.mark, (self.last.clone(), 0));
            let _ = earlier.await;
        }
    }

    /// Makes the stored history say what the shards have done.
    pub fn complete(&self, history: &mut History) {
        if self.ahead.is_some() {
            history.follow(Entry::Retract);
        }
        self.draft.iter().for_each(|entry| history.follow(entry.clone()));
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        if let Some(receipt) = self.receipt.take() {
            receipt.settle(Err(task_panicked()));
        }
    }
}
