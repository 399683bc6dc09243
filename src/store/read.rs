//! Reads records back, checking each.

use bytes::Bytes;

use super::blob;
use super::disk::{Name, Volume};
use super::format::{Codec, Record, SEGMENT_HEADER_BYTES};
use super::index::{Place, Spot};
use crate::error::{Error, Result};

/// Records no further apart than this are fetched in one read.
const MAX_GAP: u32 = 16 << 10;

/// Far above the length of any segment that the store writes.
const MAX_SEGMENT_BYTES: u64 = 256 << 20;

pub fn contents(volume: &Volume, salt: u64, places: &[Place]) -> Result<Vec<Bytes>> {
    let are_close = |a: &Place, b: &Place| {
        a.spot().zip(b.spot()).is_some_and(|(a, b)| {
            let gap = b.offset.checked_sub(a.offset + a.size);
            a.segment == b.segment && gap.is_some_and(|gap| gap <= MAX_GAP)
        })
    };
    let mut contents = Vec::with_capacity(places.len());
    for run in places.chunk_by(are_close) {
        let first = match &run[0] {
            Place::Log(spot) => *spot,
            Place::Memory(bytes) => {
                contents.push(bytes.clone());
                continue;
            }
        };
        let spots = || run.iter().filter_map(Place::spot);
        let last = spots().next_back().unwrap_or(first);
        let length = last.offset + last.size - first.offset;
        let span = volume.read(Name::Segment(first.segment), first.offset.into(), length.into())?;
        // A slice would keep other keys' records in memory for as long as the caller keeps it.
        let is_sparse = spots().map(|spot| spot.size).sum::<u32>() < length / 2;
        let codec = Codec::new(salt, first.segment);
        for spot in spots() {
            let record = codec.decode(&span, first.offset as usize, spot.offset as usize);
            let record = record.ok_or_else(|| damage(volume, spot.segment, spot.offset))?;
            let bytes = blob::content(volume, record)?;
            contents.push(if is_sparse { Bytes::from(Vec::from(bytes)) } else { bytes });
        }
    }
    Ok(contents)
}

/// A whole segment, which yields its records in order up to the first that is not sound.
pub struct Scan {
    pub bytes: Bytes,
    pub codec: Codec,
    /// Where the records of the segment before this one end.
    pub previous_end: u32,
    /// Where the records yielded so far end.
    pub end: u32,
    segment: u64,
}

impl Scan {
    pub fn new(volume: &Volume, salt: u64, segment: u64) -> Result<Self> {
        let (name, codec) = (Name::Segment(segment), Codec::new(salt, segment));
        let bytes = volume.read(name, 0, MAX_SEGMENT_BYTES)?;
        let previous_end = codec.previous_end(&bytes).map_err(|flaw| volume.flaw(name, flaw))?;
        Ok(Self { bytes, codec, previous_end, end: SEGMENT_HEADER_BYTES as u32, segment })
    }
}

impl Iterator for Scan {
    type Item = (Record, Spot);

    fn next(&mut self) -> Option<Self::Item> {
        let record = self.codec.decode(&self.bytes, 0, self.end as usize)?;
        let spot = Spot::of(&record, self.segment, self.end as usize);
        self.end += spot.size;
        Some((record, spot))
    }
}

pub fn damage(volume: &Volume, segment: u64, offset: u32) -> Error {
    volume.damage(Name::Segment(segment), format_args!("is damaged or cut short at byte {offset}"))
}
