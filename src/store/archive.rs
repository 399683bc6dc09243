//! One checkpoint with its pieces as a single file, written and read as a stream of chunks.
//!
//! After the signature come the parts: the body, then each piece. A part's header gives its number
//! and the last one, so a file that lost any part is never taken for whole.

use bytes::{Buf, BufMut, Bytes};
use rustc_hash::FxHashSet;

use super::disk::newer_format;
use super::format::{self, Flaw, Magic, SIGNATURE_BYTES};
use super::{Checkpoint, MAX_PIECES, PieceId};
use crate::error::{Error, Kind, Result};

/// The size of the largest chunk that [`write`] yields.
pub const CHUNK_BYTES: usize = 1 << 20;

const MAGIC: Magic = *b"NRNDSAVE";
const PART_HEADER_BYTES: usize = 40;

/// The file that holds `body` and `pieces`, whose ids must differ. Their bytes are not copied.
pub fn write(body: Bytes, pieces: Vec<(PieceId, Bytes)>) -> impl Iterator<Item = Bytes> + Send {
    let last = pieces.len() as u32;
    let parts = std::iter::once((0, body)).chain(pieces).zip(0..);
    let parts = parts.flat_map(move |((id, bytes), number)| {
        let mut header = Vec::with_capacity(PART_HEADER_BYTES);
        header.put_u128_le(id);
        header.put_u64_le(bytes.len() as u64);
        header.put_u32_le(number);
        header.put_u32_le(last);
        header.put_u32_le(format::checksum(&bytes));
        format::seal(&mut header, 0);
        let starts = (0..bytes.len()).step_by(CHUNK_BYTES);
        let chunks = starts.map(move |at| bytes.slice(at..bytes.len().min(at + CHUNK_BYTES)));
        std::iter::once(header.into()).chain(chunks)
    });
    std::iter::once(format::signature(MAGIC).into()).chain(parts)
}

/// Takes a file in chunks of any size. Its memory grows with the bytes that arrive, not with
/// those that a header announces.
pub struct Reader {
    max_bytes: u64,
    expected: Expected,
    /// As much of what is expected as has arrived.
    buffer: Vec<u8>,
    /// Where in the file `buffer` begins.
    offset: u64,
    /// How many pieces the body's header announced.
    piece_count: usize,
    body: Option<Bytes>,
    pieces: Vec<(PieceId, Bytes)>,
    ids: FxHashSet<PieceId>,
}

enum Expected {
    Signature,
    Header,
    Content { id: PieceId, length: usize, checksum: u32 },
    End,
    Failed(Error),
}

impl Reader {
    /// Refuses a file with `Kind::Exhausted` as soon as it is known to be over `max_bytes`.
    pub fn new(max_bytes: u64) -> Self {
        Self {
            max_bytes,
            expected: Expected::Signature,
            buffer: Vec::new(),
            offset: 0,
            piece_count: 0,
            body: None,
            pieces: Vec::new(),
            ids: FxHashSet::default(),
        }
    }

    pub fn push(&mut self, mut chunk: &[u8]) -> Result<()> {
        loop {
            let wanted = match &self.expected {
                Expected::Signature => SIGNATURE_BYTES,
                Expected::Header => PART_HEADER_BYTES,
                Expected::Content { length, .. } => *length,
                Expected::End if chunk.is_empty() => return Ok(()),
                Expected::End => 0,
                Expected::Failed(error) => return Err(error.clone()),
            };
            let (taken, rest) = chunk.split_at(chunk.len().min(wanted - self.buffer.len()));
            self.buffer.extend_from_slice(taken);
            chunk = rest;
            if self.buffer.len() < wanted {
                return Ok(());
            }
            let bytes = std::mem::take(&mut self.buffer);
            self.expected = self.accept(bytes).unwrap_or_else(Expected::Failed);
            self.offset += wanted as u64;
        }
    }

    /// The file's content, with every piece in `new_pieces`.
    pub fn finish(self) -> Result<Checkpoint> {
        match (self.expected, self.body) {
            (Expected::End, Some(body)) => {
                let pieces = self.pieces.iter().map(|(id, _)| *id).collect();
                Ok(Checkpoint { body, pieces, new_pieces: self.pieces })
            }
            (Expected::Failed(error), _) => Err(error),
            (Expected::Signature, _) => Err(foreign()),
            _ => Err(damage("is cut short", self.offset + self.buffer.len() as u64)),
        }
    }

    /// Takes what was expected, and returns what comes next.
    fn accept(&mut self, mut bytes: Vec<u8>) -> Result<Expected> {
        let damaged = || damage("is damaged", self.offset);
        match self.expected {
            Expected::Signature => match format::after_signature(MAGIC, &bytes) {
                Ok(_) => Ok(Expected::Header),
                Err(Flaw::Foreign) => Err(foreign()),
                Err(Flaw::Newer(version)) => Err(newer_format("the saved file", version)),
                Err(Flaw::Damaged) => Err(damaged()),
            },
            Expected::Header => {
                let mut fields = format::unseal(&bytes, PART_HEADER_BYTES).ok_or_else(damaged)?;
                let (id, length) = (fields.get_u128_le(), fields.get_u64_le());
                let (number, last) = (fields.get_u32_le() as usize, fields.get_u32_le() as usize);
                let checksum = fields.get_u32_le();
                let is_in_order = if self.body.is_none() {
                    self.piece_count = last;
                    number == 0 && last <= MAX_PIECES
                } else {
                    (number, last) == (self.pieces.len() + 1, self.piece_count)
                        && self.ids.insert(id)
                };
                if !is_in_order {
                    return Err(damaged());
                }
                let end = length.checked_add(self.offset + PART_HEADER_BYTES as u64);
                match usize::try_from(length) {
                    Ok(length) if end.is_some_and(|end| end <= self.max_bytes) => {
                        Ok(Expected::Content { id, length, checksum })
                    }
                    _ => Err(too_large(self.max_bytes)),
                }
            }
            Expected::Content { id, checksum, .. } if format::checksum(&bytes) == checksum => {
                bytes.shrink_to_fit();
                match self.body {
                    None => self.body = Some(bytes.into()),
                    Some(_) => self.pieces.push((id, bytes.into())),
                }
                let is_last = self.pieces.len() == self.piece_count;
                Ok(if is_last { Expected::End } else { Expected::Header })
            }
            Expected::End => Err(damage("goes on past its end", self.offset)),
            _ => Err(damaged()),
        }
    }
}

fn foreign() -> Error {
    Error::invalid("", "this is not a saved network; give a file that `neurond save` wrote")
}

fn damage(what: &str, offset: u64) -> Error {
    Error::invalid("", format!("the saved file {what} at byte {offset}; copy or save it again"))
}

fn too_large(max_bytes: u64) -> Error {
    let cure = "restore the network from a copy of its data folder";
    let message = format!("the saved file is over the limit of {max_bytes} bytes; {cure}");
    Error::new(Kind::Exhausted, "", message)
}
