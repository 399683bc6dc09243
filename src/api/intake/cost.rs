//! What a message will take once decoded, found from its bytes as they arrive.
//!
//! Two bytes on the wire can become a command of hundreds, so a limit on a message's length is no
//! limit on its memory. This walks the protobuf encoding with the API's descriptors, and keeps
//! nothing of it.

use std::sync::LazyLock;

use prost_reflect::{DescriptorPool, FieldDescriptor, Kind, MessageDescriptor};
use rustc_hash::FxHashMap;
use tonic::Status;

use crate::error::Error;
use crate::proto::{DESCRIPTOR, v1 as pb};

/// The API's deepest request, a list of weights in an Apply on a Session, has six levels.
const MAX_DEPTH: usize = 16;
/// A string or a small message, with the allocator's share.
const PART_BYTES: u64 = 64;
/// An entry of a map, which may be the one that allocates a node of its tree.
const ENTRY_BYTES: u64 = 1024;
/// A number outside a packed list, which may still be added to a list.
const NUMBER_BYTES: u64 = 8;
/// The API's packed integers are all of 32 bits.
const PACKED_INTEGER_BYTES: u64 = 4;

/// A message type.
#[derive(Clone, Copy)]
pub struct Shape(usize);

/// What the bytes of a length-delimited field are.
#[derive(Clone, Copy)]
enum Content {
    Message {
        shape: Shape,
        bytes: u64,
    },
    PackedIntegers,
    /// As long in memory as on the wire: text, floats, or a field that the decoder skips.
    Plain,
}

struct Schema {
    /// By shape, then field number.
    fields: Vec<Vec<Content>>,
    /// By the call's path.
    requests: FxHashMap<String, Shape>,
}

static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
    let pool = DescriptorPool::decode(DESCRIPTOR).expect("the build wrote a valid descriptor");
    let messages: Vec<_> = pool.all_messages().collect();
    let shape_of = |message: &MessageDescriptor| {
        Shape(messages.iter().position(|other| other == message).expect("all are listed"))
    };
    let content = |field: FieldDescriptor| match field.kind() {
        Kind::Message(message) => {
            let bytes = match message.name() {
                "Command" => size_of::<pb::Command>() as u64,
                _ if message.is_map_entry() => ENTRY_BYTES,
                _ => PART_BYTES,
            };
            Content::Message { shape: shape_of(&message), bytes }
        }
        Kind::String | Kind::Bytes | Kind::Float | Kind::Double => Content::Plain,
        _ => Content::PackedIntegers,
    };
    let fields = |message: &MessageDescriptor| {
        let last = message.fields().map(|field| field.number()).max().unwrap_or(0);
        (0..=last).map(|number| message.get_field(number).map_or(Content::Plain, content)).collect()
    };
    let mut requests = FxHashMap::default();
    for service in pool.services() {
        for method in service.methods() {
            let path = format!("/{}/{}", service.full_name(), method.name());
            requests.insert(path, shape_of(&method.input()));
        }
    }
    Schema { fields: messages.iter().map(fields).collect(), requests }
});

/// The request of the public call with this HTTP path.
pub fn request_of(path: &str) -> Option<Shape> {
    SCHEMA.requests.get(path).copied()
}

/// What the next bytes are.
#[derive(Clone, Copy)]
enum Due {
    Key,
    Number,
    Length(Content),
    /// A field's bytes, up to this offset.
    Bytes {
        end: u64,
        are_integers: bool,
    },
}

/// Reads one message.
pub struct Meter {
    /// The messages that the next byte lies in, outermost first, with the offsets of their ends.
    open: [(Shape, u64); MAX_DEPTH],
    depth: usize,
    offset: u64,
    due: Due,
    /// The part of a varint that has arrived, and its number of bits.
    varint: (u64, u32),
    /// What the message takes so far.
    pub bytes: u64,
}

impl Meter {
    pub fn new(shape: Shape, length: u64) -> Self {
        let open = [(shape, length); MAX_DEPTH];
        let bytes = size_of::<pb::Command>() as u64;
        Self { open, depth: 0, offset: 0, due: Due::Key, varint: (0, 0), bytes }
    }

    /// The bytes of the message that have not been read.
    pub fn remaining(&self) -> u64 {
        self.open[0].1 - self.offset
    }

    /// Reads the next bytes, cut anywhere, and no more than [`Self::remaining`]. What it cannot
    /// follow it refuses, so nothing reaches the decoder uncounted.
    pub fn read(&mut self, mut chunk: &[u8]) -> Result<(), Status> {
        while let [byte, rest @ ..] = chunk {
            if let Due::Bytes { end, are_integers } = self.due {
                let run;
                (run, chunk) = chunk.split_at(chunk.len().min((end - self.offset) as usize));
                self.offset += run.len() as u64;
                if are_integers {
                    let ends = run.iter().filter(|byte| **byte < 0x80).count();
                    self.bytes += ends as u64 * PACKED_INTEGER_BYTES;
                }
            } else {
                chunk = rest;
                self.offset += 1;
                self.read_varint_byte(*byte)?;
            }
            self.close_what_ends_here()?;
        }
        Ok(())
    }

    fn read_varint_byte(&mut self, byte: u8) -> Result<(), Status> {
        let (low, bits) = std::mem::take(&mut self.varint);
        let value = low | u64::from(byte & 0x7f).checked_shl(bits).ok_or_else(malformed)?;
        if byte >= 0x80 {
            self.varint = (value, bits + 7);
            return Ok(());
        }
        self.due = match self.due {
            Due::Key => self.after_key(value)?,
            Due::Length(content) => self.after_length(content, value)?,
            Due::Number | Due::Bytes { .. } => Due::Key,
        };
        Ok(())
    }

    fn after_key(&mut self, key: u64) -> Result<Due, Status> {
        let fixed = |length| self.end_of(length).map(|end| Due::Bytes { end, are_integers: false });
        let due = match key & 7 {
            0 => Due::Number,
            1 => fixed(8)?,
            2 => {
                let Shape(shape) = self.open[self.depth].0;
                let field =
                    usize::try_from(key >> 3).ok().and_then(|n| SCHEMA.fields[shape].get(n));
                return Ok(Due::Length(field.copied().unwrap_or(Content::Plain)));
            }
            5 => fixed(4)?,
            _ => return Err(malformed()),
        };
        self.bytes += NUMBER_BYTES;
        Ok(due)
    }

    fn after_length(&mut self, content: Content, length: u64) -> Result<Due, Status> {
        let end = self.end_of(length)?;
        let (bytes, due) = match content {
            Content::Message { shape, bytes } => {
                self.depth += 1;
                *self.open.get_mut(self.depth).ok_or_else(too_deep)? = (shape, end);
                (bytes, Due::Key)
            }
            Content::PackedIntegers => (PART_BYTES, Due::Bytes { end, are_integers: true }),
            Content::Plain => (PART_BYTES + length, Due::Bytes { end, are_integers: false }),
        };
        self.bytes += bytes;
        Ok(due)
    }

    /// Where a field ends that begins here, which must be within its message.
    fn end_of(&self, length: u64) -> Result<u64, Status> {
        let end = self.offset.saturating_add(length);
        if end <= self.open[self.depth].1 { Ok(end) } else { Err(malformed()) }
    }

    fn close_what_ends_here(&mut self) -> Result<(), Status> {
        if matches!(self.due, Due::Bytes { end, .. } if end == self.offset) {
            self.due = Due::Key;
        }
        while self.open[self.depth].1 == self.offset {
            if !matches!((self.due, self.varint), (Due::Key, (_, 0))) {
                return Err(malformed());
            }
            let Some(outer) = self.depth.checked_sub(1) else { break };
            self.depth = outer;
        }
        Ok(())
    }
}

fn malformed() -> Status {
    Error::invalid("", "the request is not this call's protobuf message; check the client").into()
}

fn too_deep() -> Status {
    let why = format!("the request nests over {MAX_DEPTH} levels deep; put no Apply in an Apply");
    Error::invalid("", why).into()
}

#[cfg(test)]
mod tests {
    use prost::Message;

    use super::*;
    use crate::numeric::random::{Draws, Purpose};

    /// The cost of an Apply that arrives in chunks of this size.
    fn cost(encoded: &[u8], chunk: usize) -> Result<u64, String> {
        let shape = request_of("/neurond.v1.NetworkService/Apply").unwrap();
        let mut meter = Meter::new(shape, encoded.len() as u64);
        let read = encoded.chunks(chunk).try_for_each(|chunk| meter.read(chunk));
        read.map(|()| meter.bytes).map_err(|status| status.message().to_owned())
    }

    fn apply(kinds: Vec<Option<pb::command::Kind>>) -> pb::ApplyRequest {
        let commands = kinds.into_iter().map(|kind| pb::Command { kind }).collect();
        pb::ApplyRequest { commands, ..Default::default() }
    }

    fn mixed(count: usize) -> Vec<u8> {
        let pairs = pb::Pairs { sources: vec![1; count], targets: vec![1 << 30; count] };
        let connect = pb::ConnectRequest {
            rule: Some(pb::connect_request::Rule::Pairs(pairs)),
            ..Default::default()
        };
        let spawn = pb::SpawnRequest {
            count: Some(300),
            params: [("tau_m".into(), 2.0)].into(),
            weights: vec![0.5; count],
            labels: vec![String::new(); count],
            ..Default::default()
        };
        let kinds = [pb::command::Kind::Connect(connect), pb::command::Kind::Spawn(spawn)];
        apply(kinds.map(Some).into()).encode_to_vec()
    }

    #[test]
    fn the_cost_follows_the_decoded_size_however_the_bytes_are_cut() {
        let growth = cost(&mixed(1001), 1).unwrap() - cost(&mixed(1), 1).unwrap();
        assert_eq!(growth, 1000 * (4 + 4 + 4 + PART_BYTES));
        for chunk in [2, 3, 64, usize::MAX] {
            assert_eq!(cost(&mixed(1001), chunk), cost(&mixed(1001), 1));
        }
        let empty_commands = apply(vec![None; 1000]).encode_to_vec();
        assert!(cost(&empty_commands, 7).unwrap() >= 1000 * size_of::<pb::Command>() as u64);
    }

    #[test]
    fn nesting_is_bounded() {
        let nest = |inner, _| apply(vec![Some(pb::command::Kind::Apply(inner))]);
        let nested = |levels| (0..levels).fold(apply(vec![]), nest).encode_to_vec();
        assert!(cost(&nested(MAX_DEPTH / 2 - 1), 5).is_ok());
        assert!(cost(&nested(MAX_DEPTH / 2), 5).unwrap_err().contains("levels deep"));
    }

    #[test]
    fn damaged_bytes_are_refused_only_if_the_decoder_would_not_take_them() {
        let mut dice = Draws::new(1, Purpose::Wiring, 1).stream(0);
        let (intact, mut refused) = (mixed(3), 0);
        for _ in 0..20_000 {
            let mut bytes = intact.clone();
            let (at, byte) = (dice.below(bytes.len() as u32) as usize, dice.word() as u8);
            bytes[at] = byte;
            if cost(&bytes, 1 + dice.below(9) as usize).is_err() {
                refused += 1;
                // The decoder skips proto2's groups, which no proto3 client sends.
                let opens_group = byte & 7 == 3;
                assert!(opens_group || pb::ApplyRequest::decode(&*bytes).is_err(), "{bytes:?}");
            }
        }
        assert!(refused > 1000, "{refused}");
    }
}
