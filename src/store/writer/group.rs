//! One round of the writer: gather a group, write it, and settle its calls in their order.

use rustc_hash::FxHashSet;

use super::Writer;
use super::lane::Report;
use super::large::Large;
use super::queue::{Caller, Load, Request};
use crate::error::{Error, Kind, Result};
use crate::store::disk::Name;
use crate::store::format::{Entry, Record};
use crate::store::index::{Index, Place, Spot, unknown_key};
use crate::store::{PieceId, blob, lock};

#[derive(Default)]
pub struct Group {
    /// One for each step that writes, in the same order.
    records: Vec<Record>,
    steps: Vec<Step>,
    bytes: usize,
    pieces: FxHashSet<PieceId>,
}

pub enum Step {
    /// Writes the record of a call.
    Call(Caller),
    /// Writes a piece for the checkpoint that follows.
    Piece,
    /// Writes the record of a large checkpoint whose files are durable.
    Finish(Box<Large>),
    /// Hands a large checkpoint to the lane, once the calls before it are known to have succeeded.
    Begin(Box<Large>),
    Load(Load),
}

impl Group {
    pub fn push(&mut self, record: Record, step: Step) {
        self.bytes += record.size();
        if record.entry == Entry::Piece {
            self.pieces.insert(record.id);
        }
        self.records.push(record);
        self.steps.push(step);
    }
}

impl Writer {
    pub(super) async fn round(&mut self, report: Option<Report>) {
        let mut group = Group::default();
        if let Some(report) = report {
            self.hear_lane(report, &mut group);
        }
        self.gather(&mut group);
        let outcome = self.write(&mut group.records).await;
        let outcomes = match outcome {
            Ok(spots) => spots.into_iter().map(Ok).collect(),
            Err(error) => self.salvage(&group.records, error).await,
        };
        self.settle(group, outcomes);
        self.log.vouch();
    }

    fn gather(&mut self, group: &mut Group) {
        while group.bytes < self.sizes.group
            && let Some(request) = self.backlog.pop_front()
        {
            let key = match &request {
                Request::Write(record, _) => record.id,
                Request::Load(load) => load.key,
            };
            let breakage = self.broken.get(&key).cloned();
            match (request, &breakage) {
                (Request::Load(load), _) => group.steps.push(Step::Load(load)),
                (Request::Write(record, caller), Some(error)) if record.entry != Entry::Remove => {
                    lock(&self.shared.index).release(&record.pieces);
                    self.shared.queue.answer(caller, Err(error.clone()));
                    continue;
                }
                (Request::Write(record, caller), _) if record.entry == Entry::Checkpoint => {
                    self.gather_checkpoint(record, caller, group);
                }
                (Request::Write(record, caller), _) => group.push(record, Step::Call(caller)),
            }
            // The key may be mended by this call, which later ones must know.
            if breakage.is_some() {
                break;
            }
        }
    }

    fn gather_checkpoint(&mut self, record: Record, caller: Caller, group: &mut Group) {
        let mut pieces = self.unwritten_pieces(&record.pieces);
        pieces.retain(|piece| !group.pieces.contains(&piece.id));
        if pieces.iter().chain([&record]).map(Record::size).sum::<usize>() > self.sizes.inline {
            group.steps.push(Step::Begin(Box::new(Large::new(record, caller))));
        } else {
            pieces.into_iter().for_each(|piece| group.push(piece, Step::Piece));
            group.push(record, Step::Call(caller));
        }
    }

    pub(super) fn unwritten_pieces(&self, pieces: &[PieceId]) -> Vec<Record> {
        let unwritten: Vec<_> = lock(&self.shared.index).unwritten(pieces).collect();
        let serial = || self.shared.queue.next_serial();
        unwritten
            .into_iter()
            .map(|(id, bytes)| Record::new(Entry::Piece, id, serial(), bytes))
            .collect()
    }

    async fn write(&mut self, records: &mut [Record]) -> Result<Vec<Spot>> {
        // Only removals may use the reserve's room, or it would be gone when they need it.
        let is_ordinary = records.iter().any(|record| record.entry != Entry::Remove);
        if is_ordinary {
            self.reserve.fill().await?;
        }
        for record in records.iter_mut() {
            if record.entry == Entry::Append && record.size() > self.sizes.inline {
                blob::write(&self.volume, std::slice::from_mut(record)).await?;
            }
        }
        let timer = (!records.is_empty()).then(|| self.shared.sync_times.0.start_timer());
        let spots = self.log.commit(records).await?;
        drop(timer);
        self.is_cramped &= !is_ordinary;
        Ok(spots)
    }

    /// Fails a group's records, except that on a full disk its removals get the reserve's room.
    async fn salvage(&mut self, records: &[Record], error: Error) -> Vec<Result<Spot>> {
        self.note_failure(&error);
        self.discard_blobs(records);
        let is_removal = |record: &Record| record.entry == Entry::Remove;
        let removals: Vec<_> = records.iter().filter(|r| is_removal(r)).cloned().collect();
        let mut retried = Err(error.clone());
        if error.kind == Kind::Exhausted && !removals.is_empty() {
            self.reserve.give_up().await;
            retried = self.log.commit(&removals).await.map(Vec::into_iter);
        }
        let outcome = |record| match (is_removal(record), &mut retried) {
            (true, Ok(spots)) => Ok(spots.next().expect("each removal has a spot")),
            (true, Err(second_error)) => Err(second_error.clone()),
            (false, _) => Err(error.clone()),
        };
        records.iter().map(outcome).collect()
    }

    pub(super) fn discard_blobs(&mut self, records: &[Record]) {
        let with_blobs = records.iter().filter(|record| record.has_blob());
        self.log.discard_later(with_blobs.map(|record| Name::Blob(record.serial)));
    }

    fn settle(&mut self, group: Group, outcomes: Vec<Result<Spot>>) {
        let shared = self.shared.clone();
        let mut written = group.records.into_iter().zip(outcomes);
        let mut next = || written.next().expect("each step that writes has a record");
        for step in group.steps {
            // Locked step by step, so that a long group keeps no caller waiting.
            let index = &mut *lock(&shared.index);
            match step {
                Step::Call(caller) => {
                    let (record, outcome) = next();
                    self.settle_call(index, record, outcome, caller);
                }
                Step::Piece => {
                    if let (record, Ok(spot)) = next() {
                        index.place_piece(record.id, spot);
                    }
                }
                Step::Finish(large) => self.finish_large(index, *large, next().1),
                Step::Begin(large) => self.begin_large(index, *large),
                Step::Load(load) => self.settle_load(load),
            }
        }
    }

    fn settle_call(
        &mut self,
        index: &mut Index,
        record: Record,
        outcome: Result<Spot>,
        caller: Caller,
    ) {
        let key = record.id;
        let result = match (record.entry, outcome) {
            (entry, Err(error)) => {
                index.release(&record.pieces);
                if entry == Entry::Append {
                    self.broken.insert(key, error.clone());
                }
                Err(error)
            }
            (Entry::Checkpoint, Ok(spot)) => {
                index.set_checkpoint(key, Place::Log(spot), record.pieces);
                self.overtake_large(index, key);
                Ok(())
            }
            (Entry::Remove, Ok(spot)) => {
                // Segments go oldest first, so all that this record cancels goes no later than it.
                index.dead.push(spot);
                index.remove(key);
                self.broken.remove(&key);
                self.overtake_large(index, key);
                Ok(())
            }
            (_, Ok(spot)) if index.has(key) => {
                index.append(key, Place::Log(spot));
                Ok(())
            }
            (_, Ok(spot)) => match self.underway.iter_mut().find(|large| large.key() == key) {
                Some(first) => {
                    index.append(key, Place::Log(spot));
                    return first.followers.push(caller);
                }
                None => {
                    index.dead.push(spot);
                    Err(unknown_key(key))
                }
            },
        };
        self.shared.queue.answer(caller, result);
    }
}
