//! What is alive, and where: each key's checkpoint and records, and the pieces that they need.

use std::collections::hash_map::Entry as Slot;

use bytes::Bytes;
use rustc_hash::FxHashMap;

use super::format::{Entry, Record};
use super::{Key, PieceId};
use crate::error::{Error, Kind, Result};

/// Where a record lies in the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Spot {
    pub serial: u64,
    pub segment: u64,
    pub offset: u32,
    pub size: u32,
    pub has_blob: bool,
}

impl Spot {
    pub fn of(record: &Record, segment: u64, offset: usize) -> Self {
        let (serial, has_blob) = (record.serial, record.has_blob());
        Self { serial, segment, offset: offset as u32, size: record.size() as u32, has_blob }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Place {
    /// Anything in a volatile store, or a piece that is not written yet.
    Memory(Bytes),
    Log(Spot),
}

impl Place {
    pub fn spot(&self) -> Option<Spot> {
        match self {
            Self::Memory(_) => None,
            Self::Log(spot) => Some(*spot),
        }
    }

    pub fn bytes(&self) -> Option<Bytes> {
        match self {
            Self::Memory(bytes) => Some(bytes.clone()),
            Self::Log(_) => None,
        }
    }

    fn serial(&self) -> Option<u64> {
        self.spot().map(|spot| spot.serial)
    }
}

#[derive(Default)]
struct History {
    /// Missing only while a key's first checkpoint is being written in the background.
    checkpoint: Option<Place>,
    pieces: Vec<PieceId>,
    /// By ascending serial.
    records: Vec<Place>,
}

struct Piece {
    place: Place,
    /// The checkpoints, stored or on their way, that need it.
    holders: usize,
}

#[derive(Default)]
pub struct Index {
    histories: FxHashMap<Key, History>,
    pieces: FxHashMap<PieceId, Piece>,
    /// Records that nothing needs any more, for the log to reclaim.
    pub dead: Vec<Spot>,
}

impl Index {
    pub fn keys(&self) -> Vec<Key> {
        let mut keys: Vec<_> =
            self.histories.keys().copied().filter(|&key| self.has(key)).collect();
        keys.sort_unstable();
        keys
    }

    pub fn has(&self, key: Key) -> bool {
        self.histories.get(&key).is_some_and(|history| history.checkpoint.is_some())
    }

    pub fn has_piece(&self, id: PieceId) -> bool {
        self.pieces.contains_key(&id)
    }

    /// The key's checkpoint, then its records.
    pub fn history(&self, key: Key) -> Result<Vec<Place>> {
        match self.histories.get(&key) {
            Some(History { checkpoint: Some(checkpoint), records, .. }) => {
                Ok(std::iter::once(checkpoint).chain(records).cloned().collect())
            }
            _ => Err(unknown_key(key)),
        }
    }

    pub fn piece(&self, id: PieceId) -> Result<&Place> {
        self.pieces.get(&id).map(|piece| &piece.place).ok_or_else(|| unknown_piece(id))
    }

    /// Keeps `pieces`, which must be distinct, until they are released. Those that are not here
    /// yet come from `offered`; if one is not there either, nothing changes.
    pub fn hold(
        &mut self,
        pieces: &[PieceId],
        offered: impl Fn(PieceId) -> Option<Place>,
    ) -> Result<()> {
        for (held, &id) in pieces.iter().enumerate() {
            match self.pieces.entry(id) {
                Slot::Occupied(mut slot) => slot.get_mut().holders += 1,
                Slot::Vacant(slot) => {
                    let Some(place) = offered(id) else {
                        self.release(&pieces[..held]);
                        return Err(unknown_piece(id));
                    };
                    slot.insert(Piece { place, holders: 1 });
                }
            }
        }
        Ok(())
    }

    pub fn release(&mut self, pieces: &[PieceId]) {
        for &id in pieces {
            if let Slot::Occupied(mut slot) = self.pieces.entry(id) {
                slot.get_mut().holders -= 1;
                if slot.get().holders == 0 {
                    self.dead.extend(slot.remove().place.spot());
                }
            }
        }
    }

    /// Those of `pieces` that are only in memory.
    pub fn unwritten(&self, pieces: &[PieceId]) -> impl Iterator<Item = (PieceId, Bytes)> {
        pieces.iter().filter_map(|&id| Some((id, self.pieces.get(&id)?.place.bytes()?)))
    }

    /// Notes that a piece is written, unless another checkpoint wrote it first.
    pub fn place_piece(&mut self, id: PieceId, spot: Spot) {
        match self.pieces.get_mut(&id) {
            Some(Piece { place: place @ Place::Memory(_), .. }) => *place = Place::Log(spot),
            _ => self.dead.push(spot),
        }
    }

    /// Takes over the hold on `pieces`. Records of later calls stay.
    pub fn set_checkpoint(&mut self, key: Key, place: Place, pieces: Vec<PieceId>) {
        let history = self.histories.entry(key).or_default();
        let replaced = history.records.partition_point(|record| record.serial() <= place.serial());
        let records = history.records.split_off(replaced);
        let old = std::mem::replace(history, History { checkpoint: Some(place), pieces, records });
        self.bury(old);
    }

    pub fn append(&mut self, key: Key, place: Place) {
        self.histories.entry(key).or_default().records.push(place);
    }

    pub fn remove(&mut self, key: Key) {
        if let Some(history) = self.histories.remove(&key) {
            self.bury(history);
        }
    }

    /// Where the living record with this one's identity lies, if there is one.
    pub fn spot_mut(&mut self, record: &Record) -> Option<&mut Spot> {
        let place = match record.entry {
            Entry::Remove => return None,
            Entry::Piece => &mut self.pieces.get_mut(&record.id)?.place,
            Entry::Checkpoint => self.histories.get_mut(&record.id)?.checkpoint.as_mut()?,
            Entry::Append => {
                let records = &mut self.histories.get_mut(&record.id)?.records;
                let at = records.binary_search_by_key(&Some(record.serial), Place::serial).ok()?;
                &mut records[at]
            }
        };
        match place {
            Place::Log(spot) if spot.serial == record.serial => Some(spot),
            _ => None,
        }
    }

    /// Every living record in the log, in no order.
    pub fn spots(&self) -> impl Iterator<Item = Spot> {
        let histories = self.histories.values();
        histories
            .flat_map(|history| history.checkpoint.iter().chain(&history.records))
            .chain(self.pieces.values().map(|piece| &piece.place))
            .filter_map(Place::spot)
    }

    fn bury(&mut self, history: History) {
        self.dead.extend(history.checkpoint.iter().chain(&history.records).filter_map(Place::spot));
        self.release(&history.pieces);
    }
}

pub fn unknown_key(key: Key) -> Error {
    Error::new(Kind::NotFound, "", format!("nothing is stored under the key {key:032x}"))
}

fn unknown_piece(id: PieceId) -> Error {
    Error::new(Kind::NotFound, "", format!("the piece {id:032x} is not stored"))
}
