//! Bounds the memory that decoding takes, since two bytes of a file can become a whole struct.

use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, skip_field};

use super::{NOT_ONNX, Outcome};

const MAX_ENTRIES: usize = 2_000_000;
/// A decoded integer is this many times smaller than the largest entry.
const INTEGERS_PER_ENTRY: usize = 16;
/// Graphs nest within attributes, and each level takes stack.
const MAX_DEPTH: usize = 50;

/// What a length-delimited field of the schema holds.
#[derive(Clone, Copy)]
enum Content {
    Model,
    Graph,
    Node,
    Attribute,
    Tensor,
    ValueInfo,
    Type,
    TensorType,
    Shape,
    Integers,
    Plain,
}

impl Content {
    fn of_field(self, tag: u32) -> Self {
        match (self, tag) {
            (Self::Model, 7) | (Self::Attribute, 6) => Self::Graph,
            (Self::Graph, 1) => Self::Node,
            (Self::Graph | Self::Attribute, 5) => Self::Tensor,
            (Self::Graph, 11 | 12) => Self::ValueInfo,
            (Self::Node, 5) => Self::Attribute,
            (Self::Attribute, 8) | (Self::Tensor, 1 | 5 | 7) => Self::Integers,
            (Self::ValueInfo, 2) => Self::Type,
            (Self::Type, 1) => Self::TensorType,
            (Self::TensorType, 2) => Self::Shape,
            _ => Self::Plain,
        }
    }
}

pub fn check(bytes: &[u8]) -> Outcome<()> {
    if cost(bytes, Content::Model, MAX_DEPTH).ok_or(NOT_ONNX)? > MAX_ENTRIES * INTEGERS_PER_ENTRY {
        return Err(format!(
            "the file has over {MAX_ENTRIES} nodes, names and attributes; use a smaller model"
        ));
    }
    Ok(())
}

/// The decoded size in integers, apart from text and floats, which do not grow.
fn cost(mut bytes: &[u8], content: Content, depth_left: usize) -> Option<usize> {
    match content {
        Content::Plain => return Some(0),
        Content::Integers => return Some(bytes.len()),
        _ => {}
    }
    let mut total = 0;
    while !bytes.is_empty() {
        let (tag, wire) = decode_key(&mut bytes).ok()?;
        if wire == WireType::LengthDelimited {
            let length = usize::try_from(decode_varint(&mut bytes).ok()?).ok()?;
            let (field, rest) = bytes.split_at_checked(length)?;
            total += INTEGERS_PER_ENTRY
                + cost(field, content.of_field(tag), depth_left.checked_sub(1)?)?;
            bytes = rest;
        } else {
            skip_field(wire, tag, &mut bytes, DecodeContext::default()).ok()?;
            total += usize::from(wire == WireType::Varint);
        }
    }
    Some(total)
}
