//! Rebuilds the index from a folder, and tells a torn tail from damage. It only reads, so a
//! folder that it refuses stays as it was.
//!
//! Records count in the order of their serials, not of the log: compaction and background
//! checkpoints both put records after those of later calls.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;
use rustc_hash::FxHashMap;

use super::disk::{Name, Volume};
use super::format::{Content, Entry, HEAD_BYTES, Head, Record, SEGMENT_HEADER_BYTES};
use super::index::{Index, Place, Spot};
use super::log::Usage;
use super::read::{self, Scan};
use super::{Key, PieceId, blob};
use crate::error::Result;

pub struct Replay {
    /// `synced` is the end of the last sound record.
    pub head: Head,
    /// The sound records at the log's end that the head did not vouch for.
    pub adopted: Bytes,
    pub index: Index,
    /// From the oldest segment to the newest.
    pub usage: VecDeque<Usage>,
    pub next_serial: u64,
    pub reserve_bytes: u64,
    /// Files that a crash left behind.
    pub orphans: Vec<Name>,
}

pub fn replay(volume: &Volume) -> Result<Replay> {
    let mut files: BTreeMap<Name, u64> = volume.list()?.into_iter().collect();
    let mut head = read_head(volume, &files)?;
    files.remove(&Name::Head);
    let reserve_bytes = files.remove(&Name::Reserve).unwrap_or(0);

    let mut found = Found::default();
    let mut blob_lengths = FxHashMap::default();
    let mut adopted = Bytes::new();
    let mut usage = VecDeque::new();
    let mut end = head.synced;
    for segment in (head.oldest..=head.newest).rev() {
        let mut scan = Scan::new(volume, head.salt, segment)?;
        for (record, spot) in scan.by_ref() {
            if let Content::Blob { length, .. } = record.content
                && *blob_lengths.entry(spot.serial).or_insert(length) != length
            {
                return Err(read::damage(volume, segment, spot.offset));
            }
            found.add(record, spot);
        }
        let is_newest = segment == head.newest;
        let is_whole = match is_newest {
            true => scan.end >= end && !scan.codec.has_group_after(&scan.bytes, scan.end as usize),
            false => scan.end == end,
        };
        if !is_whole {
            return Err(read::damage(volume, segment, scan.end));
        }
        if is_newest {
            adopted = Bytes::copy_from_slice(&scan.bytes[end as usize..scan.end as usize]);
            head.synced = scan.end;
        }
        usage.push_front(Usage { written: scan.end - SEGMENT_HEADER_BYTES as u32, live: 0 });
        files.remove(&Name::Segment(segment));
        end = scan.previous_end;
    }

    let last_blob = files.keys().rev().find_map(|name| match name {
        Name::Blob(serial) => Some(*serial),
        _ => None,
    });
    let next_serial = found.last_serial.max(last_blob.unwrap_or(0)) + 1;
    let index = found.into_index(volume)?;
    for spot in index.spots() {
        usage[(spot.segment - head.oldest) as usize].live += spot.size;
        let name = Name::Blob(spot.serial);
        match spot.has_blob.then(|| files.remove(&name)) {
            Some(None) => return Err(volume.damage(name, "is missing")),
            Some(Some(length)) if length != blob::file_length(blob_lengths[&spot.serial]) => {
                return Err(volume.damage(name, "has the wrong length"));
            }
            _ => {}
        }
    }
    let orphans = files.into_keys().collect();
    Ok(Replay { head, adopted, index, usage, next_serial, reserve_bytes, orphans })
}

fn read_head(volume: &Volume, files: &BTreeMap<Name, u64>) -> Result<Head> {
    let bytes = match files.get(&Name::Head) {
        Some(_) => volume.read(Name::Head, 0, HEAD_BYTES as u64 + 1)?,
        None => Bytes::new(),
    };
    if bytes.len() <= HEAD_BYTES && bytes.iter().all(|&byte| byte == 0) {
        if files.keys().any(|name| matches!(name, Name::Segment(_))) {
            return Err(volume.damage(Name::Head, "is missing or empty"));
        }
        return Ok(Head { salt: volume.0.random(), oldest: 1, newest: 0, synced: 0 });
    }
    let head = Head::decode(&bytes).map_err(|flaw| volume.flaw(Name::Head, flaw))?;
    // A segment gets no record before the head names it.
    for (&name, &length) in files {
        if matches!(name, Name::Segment(number) if number > head.newest)
            && length > SEGMENT_HEADER_BYTES as u64
        {
            return Err(volume.damage(Name::Head, format_args!("is older than {name}")));
        }
    }
    Ok(head)
}

/// What the segments hold, as far as it may still be alive.
#[derive(Default)]
struct Found {
    keys: FxHashMap<Key, FoundKey>,
    pieces: FxHashMap<PieceId, Spot>,
    last_serial: u64,
}

#[derive(Default)]
struct FoundKey {
    /// The latest checkpoint with its pieces, or removal.
    base: Option<(Spot, Option<Vec<PieceId>>)>,
    records: Vec<Spot>,
}

/// Of two copies of a record, the one in the newer segment counts.
fn rank(spot: &Spot) -> (u64, u64) {
    (spot.serial, spot.segment)
}

impl Found {
    fn add(&mut self, record: Record, spot: Spot) {
        self.last_serial = self.last_serial.max(spot.serial);
        if record.entry == Entry::Piece {
            let known = self.pieces.entry(record.id).or_insert(spot);
            *known = std::cmp::max_by_key(*known, spot, rank);
            return;
        }
        let key = self.keys.entry(record.id).or_default();
        if key.base.as_ref().is_some_and(|(base, _)| rank(base) >= rank(&spot)) {
            return;
        }
        match record.entry {
            Entry::Append => key.records.push(spot),
            entry => key.base = Some((spot, (entry == Entry::Checkpoint).then_some(record.pieces))),
        }
    }

    fn into_index(self, volume: &Volume) -> Result<Index> {
        let mut index = Index::default();
        for (key, FoundKey { base, mut records }) in self.keys {
            let Some((checkpoint, Some(pieces))) = base else { continue };
            let stored = |id| self.pieces.get(&id).copied().map(Place::Log);
            index.hold(&pieces, stored).map_err(|error| {
                let name = Name::Segment(checkpoint.segment);
                volume.damage(name, format_args!("holds a checkpoint, but {error}"))
            })?;
            index.set_checkpoint(key, Place::Log(checkpoint), pieces);
            records.retain(|record| record.serial > checkpoint.serial);
            records.sort_by_key(|record| (record.serial, std::cmp::Reverse(record.segment)));
            records.dedup_by_key(|record| record.serial);
            records.into_iter().for_each(|record| index.append(key, Place::Log(record)));
        }
        Ok(index)
    }
}
