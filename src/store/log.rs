//! The segments as one log: writes a group whole or not at all, and drops the oldest segment.

use std::collections::VecDeque;

use bytes::Bytes;

use super::Sizes;
use super::disk::{File, Name, Volume};
use super::format::{Codec, Head, Record, SEGMENT_HEADER_BYTES};
use super::index::Spot;
use crate::error::{Error, Kind, Result};

/// Bytes of records, in one segment or in all.
#[derive(Clone, Copy, Default)]
pub struct Usage<T = u32> {
    pub written: T,
    pub live: T,
}

pub struct Log {
    volume: Volume,
    sizes: Sizes,
    /// `synced` is where the next group goes.
    head: Head,
    head_file: Option<File>,
    newest_file: Option<File>,
    /// Where the zeros after the last group end.
    padded: u32,
    /// Whether the newest segment may hold more than it should, or hold less durably.
    is_tail_doubtful: bool,
    /// The last bytes before `head.synced`, if an earlier owner may not have synced them.
    adopted: Bytes,
    /// Whether the head on disk may name other segments than `head` does.
    is_head_doubtful: bool,
    usage: VecDeque<Usage>,
    total: Usage<u64>,
    /// Files to delete once nothing is doubtful, since until then a restart may need them.
    trash: Vec<Name>,
    buffer: Vec<u8>,
}

impl Log {
    pub fn new(
        volume: Volume,
        sizes: Sizes,
        head: Head,
        adopted: Bytes,
        usage: VecDeque<Usage>,
    ) -> Self {
        let total = Usage {
            written: usage.iter().map(|segment| u64::from(segment.written)).sum(),
            live: usage.iter().map(|segment| u64::from(segment.live)).sum(),
        };
        Self {
            volume,
            sizes,
            head,
            head_file: None,
            newest_file: None,
            padded: 0,
            is_tail_doubtful: !usage.is_empty(),
            adopted,
            is_head_doubtful: true,
            usage,
            total,
            trash: Vec::new(),
            buffer: Vec::new(),
        }
    }

    /// Makes `records` durable with one write and one sync. After an error none of them is in
    /// the log, unless the error says otherwise.
    pub async fn commit(&mut self, records: &[Record]) -> Result<Vec<Spot>> {
        if records.is_empty() {
            return Ok(Vec::new());
        }
        self.repair().await?;
        let size: usize = records.iter().map(Record::size).sum();
        let fits = self.head.synced as usize + size <= self.sizes.segment;
        if self.usage.back().is_none_or(|newest| newest.written > 0 && !fits) {
            self.start_segment().await?;
        }

        let (segment, group) = (self.head.newest, self.head.synced);
        let codec = Codec::new(self.head.salt, segment);
        self.buffer.clear();
        let mut spots = Vec::with_capacity(records.len());
        for record in records {
            spots.push(Spot::of(record, segment, group as usize + self.buffer.len()));
            codec.encode(record, group, &mut self.buffer);
        }
        if let Err(error) = self.write_group().await {
            self.is_tail_doubtful = true;
            let _ = self.cut_tail().await;
            return Err(self.qualify(error));
        }
        self.head.synced += size as u32;
        let newest = self.usage_of(segment);
        newest.written += size as u32;
        newest.live += size as u32;
        self.total.written += size as u64;
        self.total.live += size as u64;
        Ok(spots)
    }

    /// Makes `error` admit, while a failed group is not cut off, that the outcome is unknown.
    pub fn qualify(&self, error: Error) -> Error {
        const DOUBT: &str = " (the write could not be undone, so a restart may find it)";
        if !self.is_tail_doubtful || error.message.ends_with(DOUBT) {
            return error;
        }
        Error::new(Kind::Unavailable, "", error.message + DOUBT)
    }

    /// Tells the head how far the log is synced. This needs no sync of its own: it outlives the
    /// process as it is, and after a power cut an older figure is still true.
    pub fn vouch(&mut self) {
        if let Some(file) = self.head_file.as_ref().filter(|_| !self.is_tail_doubtful) {
            self.is_head_doubtful |= file.write(0, &self.head.encode()).is_err();
        }
    }

    /// Makes the disk agree with memory, after a start or a failure.
    pub async fn repair(&mut self) -> Result<()> {
        self.cut_tail().await?;
        if self.is_head_doubtful {
            let file = opened(&mut self.head_file, &self.volume, Name::Head)?;
            file.write(0, &self.head.encode())?;
            file.sync().await?;
            if self.usage.is_empty() {
                self.volume.sync_folder().await?;
            }
            self.is_head_doubtful = false;
        }
        Ok(())
    }

    /// Leaves a folder in which the head vouches for every byte.
    pub async fn close(&mut self) -> Result<()> {
        self.is_tail_doubtful = !self.usage.is_empty();
        self.is_head_doubtful = true;
        self.repair().await
    }

    pub async fn start_segment(&mut self) -> Result<()> {
        self.repair().await?;
        let segment = self.head.newest + 1;
        let file = self.volume.create(Name::Segment(segment))?;
        file.write(0, &Codec::new(self.head.salt, segment).segment_header(self.head.synced))?;
        file.sync().await?;
        self.volume.sync_folder().await?;
        self.newest_file = Some(file);
        self.padded = 0;
        self.usage.push_back(Usage::default());
        self.head = Head { newest: segment, synced: SEGMENT_HEADER_BYTES as u32, ..self.head };
        self.is_head_doubtful = true;
        self.repair().await
    }

    /// Forgets the oldest segment, which must hold nothing alive and must not be the newest.
    pub fn drop_oldest(&mut self) {
        let oldest = self.usage.pop_front().unwrap_or_default();
        assert!(oldest.live == 0 && !self.usage.is_empty(), "the oldest segment is still needed");
        self.total.written -= u64::from(oldest.written);
        self.trash.push(Name::Segment(self.head.oldest));
        self.head.oldest += 1;
        self.is_head_doubtful = true;
    }

    /// Notes that a record is dead, and its file with it.
    pub fn bury(&mut self, spot: Spot) {
        self.vacate(spot);
        self.trash.extend(spot.has_blob.then_some(Name::Blob(spot.serial)));
    }

    /// Notes that a record has been copied elsewhere.
    pub fn vacate(&mut self, spot: Spot) {
        self.usage_of(spot.segment).live -= spot.size;
        self.total.live -= u64::from(spot.size);
    }

    pub fn discard_later(&mut self, files: impl IntoIterator<Item = Name>) {
        self.trash.extend(files);
    }

    /// The files that are now safe to delete.
    pub async fn take_trash(&mut self) -> Result<Vec<Name>> {
        if !self.trash.is_empty() {
            self.repair().await?;
        }
        Ok(std::mem::take(&mut self.trash))
    }

    pub fn head(&self) -> Head {
        self.head
    }

    pub fn total(&self) -> Usage<u64> {
        self.total
    }

    pub fn is_oldest_dead(&self) -> bool {
        self.usage.len() > 1 && self.usage[0].live == 0
    }

    fn usage_of(&mut self, segment: u64) -> &mut Usage {
        &mut self.usage[(segment - self.head.oldest) as usize]
    }

    async fn write_group(&mut self) -> Result<()> {
        let file = opened(&mut self.newest_file, &self.volume, Name::Segment(self.head.newest))?;
        file.write(self.head.synced.into(), &self.buffer)?;
        // A sync is quicker when the file did not grow, so small groups write zeros ahead for the
        // next ones. They are optional, and on a full disk they fail.
        let end = self.head.synced as usize + self.buffer.len();
        if end > self.padded as usize && self.buffer.len() <= self.sizes.padding / 16 {
            let zeros = vec![0; self.sizes.padding.min(self.sizes.segment.saturating_sub(end))];
            if file.write(end as u64, &zeros).is_ok() {
                self.padded = (end + zeros.len()) as u32;
            }
        }
        file.sync().await
    }

    /// Ends the newest segment, durably, at the last group that was committed.
    async fn cut_tail(&mut self) -> Result<()> {
        if !self.is_tail_doubtful {
            return Ok(());
        }
        let file = opened(&mut self.newest_file, &self.volume, Name::Segment(self.head.newest))?;
        let end = u64::from(self.head.synced);
        file.truncate(end)?;
        self.padded = 0;
        // After a failed sync the system may serve bytes that it will never write, unless they
        // are written again.
        if !self.adopted.is_empty() {
            file.write(end - self.adopted.len() as u64, &self.adopted)?;
        }
        file.sync().await?;
        self.adopted = Bytes::new();
        self.is_tail_doubtful = false;
        Ok(())
    }
}

fn opened<'a>(slot: &'a mut Option<File>, volume: &Volume, name: Name) -> Result<&'a File> {
    match slot {
        Some(file) => Ok(file),
        None => Ok(slot.insert(volume.open(name)?)),
    }
}
