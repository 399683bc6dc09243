//! The bytes of a data folder, as `docs/storage.md` lays them out. No I/O.

use bytes::{Buf, BufMut, Bytes};

use super::PieceId;

/// The format that this release writes, and the newest that it reads.
pub const VERSION: u32 = 1;
pub const SIGNATURE_BYTES: usize = 16;
pub const HEAD_BYTES: usize = SIGNATURE_BYTES + 32;
pub const SEGMENT_HEADER_BYTES: usize = SIGNATURE_BYTES + 24;
pub const RECORD_HEADER_BYTES: usize = 42;

pub type Magic = [u8; 8];
pub const HEAD_MAGIC: Magic = *b"NRNDHEAD";
pub const SEGMENT_MAGIC: Magic = *b"NRNDSEGM";
pub const BLOB_MAGIC: Magic = *b"NRNDBLOB";

/// Why some bytes cannot be read.
#[derive(Debug, PartialEq, Eq)]
pub enum Flaw {
    /// They do not begin with the expected magic.
    Foreign,
    Newer(u32),
    Damaged,
}

pub fn checksum(bytes: &[u8]) -> u32 {
    seeded_checksum(0, bytes)
}

fn seeded_checksum(seed: u32, bytes: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(seed);
    hasher.update(bytes);
    hasher.finalize()
}

/// Appends the checksum of `bytes[start..]`.
pub fn seal(bytes: &mut Vec<u8>, start: usize) {
    bytes.put_u32_le(checksum(&bytes[start..]));
}

/// The first `length` bytes less their closing checksum, if that is right.
pub fn unseal(bytes: &[u8], length: usize) -> Option<&[u8]> {
    let (fields, sum) = bytes.get(..length)?.split_last_chunk()?;
    (checksum(fields) == u32::from_le_bytes(*sum)).then_some(fields)
}

/// How every file begins, in every version. Its own checksum tells damage from a newer format.
pub fn signature(magic: Magic) -> Vec<u8> {
    let mut bytes = magic.to_vec();
    bytes.put_u32_le(VERSION);
    seal(&mut bytes, 0);
    bytes
}

/// What follows the signature.
pub fn after_signature(magic: Magic, bytes: &[u8]) -> Result<&[u8], Flaw> {
    if !bytes.starts_with(&magic) {
        return Err(Flaw::Foreign);
    }
    let mut version = &unseal(bytes, SIGNATURE_BYTES).ok_or(Flaw::Damaged)?[magic.len()..];
    match version.get_u32_le() {
        0 => Err(Flaw::Damaged),
        1..=VERSION => Ok(&bytes[SIGNATURE_BYTES..]),
        newer => Err(Flaw::Newer(newer)),
    }
}

/// Which segments make up the log, and how much of the newest is known to be synced. Without it
/// a log that lost its end would look complete.
#[derive(Clone, Copy, Debug)]
pub struct Head {
    /// Random, and part of every record's checksum, so that no stored data can pass for a record.
    pub salt: u64,
    pub oldest: u64,
    /// `oldest - 1` until the first segment is made.
    pub newest: u64,
    pub synced: u32,
}

impl Head {
    pub fn encode(&self) -> Vec<u8> {
        let mut bytes = signature(HEAD_MAGIC);
        bytes.put_u64_le(self.salt);
        bytes.put_u64_le(self.oldest);
        bytes.put_u64_le(self.newest);
        bytes.put_u32_le(self.synced);
        seal(&mut bytes, SIGNATURE_BYTES);
        bytes
    }

    pub fn decode(bytes: &[u8]) -> Result<Self, Flaw> {
        let rest = after_signature(HEAD_MAGIC, bytes)?;
        let mut fields = unseal(rest, HEAD_BYTES - SIGNATURE_BYTES).ok_or(Flaw::Damaged)?;
        let head = Self {
            salt: fields.get_u64_le(),
            oldest: fields.get_u64_le(),
            newest: fields.get_u64_le(),
            synced: fields.get_u32_le(),
        };
        let is_blank = (head.oldest, head.newest, head.synced) == (1, 0, 0);
        let is_sound = (1..=head.newest).contains(&head.oldest)
            && head.newest < MAX_NUMBER
            && head.synced as usize >= SEGMENT_HEADER_BYTES;
        if is_blank || is_sound { Ok(head) } else { Err(Flaw::Damaged) }
    }
}

/// Serials and segment numbers stay below this, so counting on from one never overflows.
pub const MAX_NUMBER: u64 = 1 << 62;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Entry {
    Append = 1,
    Checkpoint = 2,
    Piece = 3,
    Remove = 4,
}

#[derive(Clone, Debug)]
pub enum Content {
    Inline(Bytes),
    /// In the file that is named after the record's serial.
    Blob {
        length: u64,
        checksum: u32,
    },
}

#[derive(Clone, Debug)]
pub struct Record {
    pub entry: Entry,
    /// The key, or a piece's id.
    pub id: u128,
    /// The place in the order of calls, which a record keeps when it is copied forward.
    pub serial: u64,
    /// The pieces that a checkpoint needs.
    pub pieces: Vec<PieceId>,
    pub content: Content,
}

impl Record {
    pub fn new(entry: Entry, id: u128, serial: u64, bytes: Bytes) -> Self {
        Self { entry, id, serial, pieces: Vec::new(), content: Content::Inline(bytes) }
    }

    /// The bytes that it takes in a segment.
    pub fn size(&self) -> usize {
        let pieces = if self.entry == Entry::Checkpoint { 4 + 16 * self.pieces.len() } else { 0 };
        let content = match &self.content {
            Content::Inline(bytes) => bytes.len(),
            Content::Blob { .. } => 12,
        };
        RECORD_HEADER_BYTES + pieces + content
    }

    pub fn has_blob(&self) -> bool {
        matches!(self.content, Content::Blob { .. })
    }
}

/// Writes and reads the records of one segment. A record is valid only in the folder, in the
/// segment and at the offset that it was written for.
#[derive(Clone, Copy)]
pub struct Codec {
    salt: u64,
    segment: u64,
}

struct Header {
    entry: Entry,
    has_blob: bool,
    body_length: u32,
    /// Where the record's group begins. All before that was synced when the record was written.
    group: u32,
    serial: u64,
    id: u128,
    body_checksum: u32,
}

impl Codec {
    pub fn new(salt: u64, segment: u64) -> Self {
        Self { salt, segment }
    }

    /// The start of a segment, which says where the records of the one before it end.
    pub fn segment_header(&self, previous_end: u32) -> Vec<u8> {
        let mut bytes = signature(SEGMENT_MAGIC);
        bytes.put_u64_le(self.salt);
        bytes.put_u64_le(self.segment);
        bytes.put_u32_le(previous_end);
        seal(&mut bytes, SIGNATURE_BYTES);
        bytes
    }

    pub fn previous_end(&self, segment: &[u8]) -> Result<u32, Flaw> {
        let rest = after_signature(SEGMENT_MAGIC, segment)?;
        let fields = unseal(rest, SEGMENT_HEADER_BYTES - SIGNATURE_BYTES);
        let mut fields = fields.ok_or(Flaw::Damaged)?;
        if (fields.get_u64_le(), fields.get_u64_le()) != (self.salt, self.segment) {
            return Err(Flaw::Foreign);
        }
        Ok(fields.get_u32_le())
    }

    /// Adds `record` to `out`, a group that will be written at the offset `group`.
    pub fn encode(&self, record: &Record, group: u32, out: &mut Vec<u8>) {
        let start = out.len();
        out.put_bytes(0, RECORD_HEADER_BYTES);
        if record.entry == Entry::Checkpoint {
            out.put_u32_le(record.pieces.len() as u32);
            record.pieces.iter().for_each(|&id| out.put_u128_le(id));
        }
        match &record.content {
            Content::Inline(bytes) => out.extend_from_slice(bytes),
            &Content::Blob { length, checksum } => {
                out.put_u64_le(length);
                out.put_u32_le(checksum);
            }
        }
        let (header, body) = out[start..].split_at_mut(RECORD_HEADER_BYTES);
        let (fields, sum) = header.split_at_mut(RECORD_HEADER_BYTES - 4);
        let mut cursor = &mut *fields;
        cursor.put_u8(record.entry as u8);
        cursor.put_u8(record.has_blob().into());
        cursor.put_u32_le(body.len() as u32);
        cursor.put_u32_le(group);
        cursor.put_u64_le(record.serial);
        cursor.put_u128_le(record.id);
        cursor.put_u32_le(checksum(body));
        sum.copy_from_slice(&self.header_checksum(group as usize + start, fields).to_le_bytes());
    }

    /// The record at `offset` of the segment, given the segment's bytes from `base` on.
    pub fn decode(&self, bytes: &Bytes, base: usize, offset: usize) -> Option<Record> {
        let rest = bytes.get(offset.checked_sub(base)?..)?;
        let header = self.header(rest, offset)?;
        let mut body = rest[RECORD_HEADER_BYTES..].get(..header.body_length as usize)?;
        if checksum(body) != header.body_checksum {
            return None;
        }
        let count =
            if header.entry == Entry::Checkpoint { body.try_get_u32_le().ok()? } else { 0 };
        let pieces = (0..count).map(|_| body.try_get_u128_le().ok()).collect::<Option<_>>()?;
        let content = match (header.has_blob, body.len()) {
            (false, _) => Content::Inline(bytes.slice_ref(body)),
            (true, 12) => Content::Blob { length: body.get_u64_le(), checksum: body.get_u32_le() },
            (true, _) => return None,
        };
        Some(Record { entry: header.entry, id: header.id, serial: header.serial, pieces, content })
    }

    /// Whether a group begins after `offset`, which proves that the bytes there were synced.
    pub fn has_group_after(&self, segment: &[u8], offset: usize) -> bool {
        (offset + 1..segment.len())
            .filter_map(|at| self.header(&segment[at..], at))
            .any(|header| header.group as usize > offset)
    }

    fn header(&self, bytes: &[u8], offset: usize) -> Option<Header> {
        let (fields, sum) = bytes.get(..RECORD_HEADER_BYTES)?.split_last_chunk()?;
        let mut cursor = fields;
        let header = Header {
            entry: match cursor.get_u8() {
                1 => Entry::Append,
                2 => Entry::Checkpoint,
                3 => Entry::Piece,
                4 => Entry::Remove,
                _ => return None,
            },
            has_blob: cursor.get_u8() != 0,
            body_length: cursor.get_u32_le(),
            group: cursor.get_u32_le(),
            serial: cursor.get_u64_le(),
            id: cursor.get_u128_le(),
            body_checksum: cursor.get_u32_le(),
        };
        let is_sound = header.group as usize <= offset
            && header.serial < MAX_NUMBER
            && self.header_checksum(offset, fields) == u32::from_le_bytes(*sum);
        is_sound.then_some(header)
    }

    fn header_checksum(&self, offset: usize, fields: &[u8]) -> u32 {
        let place = (self.salt ^ self.segment).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32;
        seeded_checksum(place as u32 ^ offset as u32, fields)
    }
}
