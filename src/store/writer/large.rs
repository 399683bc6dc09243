//! Checkpoints too large for a group: the lane writes their files, and a later group commits them.

use super::Writer;
use super::group::{Group, Step};
use super::lane::{Job, Report};
use super::queue::{Caller, Load};
use crate::error::Result;
use crate::store::format::{Entry, Record};
use crate::store::index::{Index, Place, Spot};
use crate::store::{Key, lock};

pub struct Large {
    record: Record,
    caller: Caller,
    /// Appends to a key that this checkpoint makes. They are in the log, but a restart would
    /// find no key for them, so their answer waits.
    pub followers: Vec<Caller>,
    loads: Vec<Load>,
}

impl Large {
    pub fn new(record: Record, caller: Caller) -> Self {
        Self { record, caller, followers: Vec::new(), loads: Vec::new() }
    }

    pub fn key(&self) -> Key {
        self.record.id
    }
}

impl Writer {
    pub(super) fn begin_large(&mut self, index: &mut Index, large: Large) {
        match self.broken.get(&large.key()).cloned() {
            Some(error) => self.end_large(index, large, &Err(error)),
            None => self.underway.push_back(large),
        }
    }

    /// Starts the next large checkpoint if the lane is free.
    pub(super) fn feed_lane(&mut self) {
        let Some(Large { record, .. }) = self.underway.front().filter(|_| !self.is_lane_writing)
        else {
            return;
        };
        let mut records = self.unwritten_pieces(&record.pieces);
        if record.size() > self.sizes.inline {
            records.push(record.clone());
        }
        self.send(Job::Write(record.serial, records));
        self.is_lane_writing = true;
    }

    pub(super) fn hear_lane(&mut self, report: Report, group: &mut Group) {
        self.is_lane_writing = false;
        let is_wanted = self.underway.front().is_some_and(|l| l.record.serial == report.serial);
        let large = if is_wanted { self.underway.pop_front() } else { None };
        match (large, report.records) {
            (Some(mut large), Ok(records)) => {
                for record in records {
                    match record.entry {
                        Entry::Piece => group.push(record, Step::Piece),
                        _ => large.record = record,
                    }
                }
                group.push(large.record.clone(), Step::Finish(Box::new(large)));
            }
            (Some(large), Err(error)) => {
                self.note_failure(&error);
                let shared = self.shared.clone();
                self.finish_large(&mut lock(&shared.index), large, Err(error));
            }
            (None, records) => self.discard_blobs(&records.unwrap_or_default()),
        }
    }

    pub(super) fn finish_large(&mut self, index: &mut Index, mut large: Large, spot: Result<Spot>) {
        let key = large.key();
        let mut result = spot.map(|spot| {
            index.set_checkpoint(key, Place::Log(spot), std::mem::take(&mut large.record.pieces));
        });
        if let Err(error) = &mut result
            && !large.followers.is_empty()
        {
            // Its followers are lost, and the key's later checkpoints may hold their effects:
            // those underway, and one in a failed group that is still on the disk.
            *error = self.log.qualify(error.clone());
            index.remove(key);
            self.broken.insert(key, error.clone());
            self.end_underway(index, key, &result);
        }
        self.end_large(index, large, &result);
    }

    /// Ends the key's large checkpoints, since a later call has replaced them.
    pub(super) fn overtake_large(&mut self, index: &mut Index, key: Key) {
        self.end_underway(index, key, &Ok(()));
    }

    pub(super) fn settle_load(&mut self, load: Load) {
        let is_awaited = |l: &&mut Large| l.key() == load.key && l.record.serial < load.serial;
        match self.underway.iter_mut().rfind(is_awaited) {
            Some(large) => large.loads.push(load),
            None => {
                self.broken.remove(&load.key);
                load.promise.keep(Ok(()));
            }
        }
    }

    fn end_underway(&mut self, index: &mut Index, key: Key, result: &Result<()>) {
        while let Some(at) = self.underway.iter().position(|large| large.key() == key)
            && let Some(large) = self.underway.remove(at)
        {
            self.end_large(index, large, result);
        }
    }

    fn end_large(&mut self, index: &mut Index, large: Large, result: &Result<()>) {
        index.release(&large.record.pieces);
        for caller in std::iter::once(large.caller).chain(large.followers) {
            self.shared.queue.answer(caller, result.clone());
        }
        large.loads.into_iter().for_each(|load| self.settle_load(load));
    }
}
