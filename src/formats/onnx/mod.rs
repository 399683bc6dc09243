//! ONNX models as neurons and synapses.
//!
//! The graph is evaluated once, for one sample, on tensors whose elements are numbers or neurons.
//! Operators on shapes only rearrange those; the others add layers to a circuit. The circuit is
//! then fused and written as commands.

mod census;
mod circuit;
mod emit;
mod fuse;
mod graph;
mod inputs;
mod node;
mod ops;
mod schema;
mod stored;
mod tensor;
mod time;

use prost::Message;

use super::{Error, Model, Result};

/// A failure is the cause and the cure; the caller adds the place.
type Outcome<T> = std::result::Result<T, String>;

pub const MAX_BYTES: u64 = 512 << 20;
/// Before this, operators broadcast by other rules.
const OLDEST_OPSET: i64 = 7;
const NOT_ONNX: &str = "this is not an ONNX model, or it is cut short; export or copy it again";

pub fn parse(bytes: &[u8]) -> Result<Model> {
    read(bytes).map_err(Error::whole)
}

fn read(bytes: &[u8]) -> Outcome<Model> {
    census::check(bytes)?;
    let model = schema::Model::decode(bytes).map_err(|_| NOT_ONNX)?;
    let graph = model.graph.as_ref().ok_or(NOT_ONNX)?;
    let standard = model.opsets.iter().find(|opset| schema::is_standard(&opset.domain));
    let opset = standard.ok_or("the model names no standard opset; export it again")?.version;
    if opset < OLDEST_OPSET {
        return Err(format!("opset {opset} is too old; export with {OLDEST_OPSET} or later"));
    }
    time::translate(graph, opset)
}

/// A name from the file, fit for a terminal.
fn quoted(name: &str) -> String {
    let shown: String =
        name.chars().take(200).map(|c| if c.is_control() { '\u{fffd}' } else { c }).collect();
    format!("`{shown}`")
}
