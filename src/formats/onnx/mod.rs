//! ONNX models as neurons and synapses.
//!
//! The graph is evaluated once, for one sample, on tensors whose elements are numbers or neurons.
//! Operators on shapes only rearrange those; the others add layers to a circuit. The circuit is
//! then fused and written as commands.

mod census;
mod clock;
mod external;
mod graph;
mod inputs;
mod loops;
mod node;
mod ops;
pub(super) mod schema;
mod stored;
mod timing;
mod trials;

use std::path::Path;

use prost::Message;

use super::{Error, Model, Outcome, Result, text};

const MAX_BYTES: u64 = 512 << 20;
/// Before this, operators broadcast by other rules.
const OLDEST_OPSET: i64 = 7;
const NOT_ONNX: &str = "this is not an ONNX model, or it is cut short; export or copy it again";

pub fn read(file: &Path) -> Result<Model> {
    let bytes = text::read_bytes(file, MAX_BYTES)?;
    let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty());
    parse(&bytes, folder.unwrap_or(Path::new("."))).map_err(Error::whole)
}

fn parse(bytes: &[u8], folder: &Path) -> Outcome<Model> {
    census::check(bytes)?;
    let mut model = schema::Model::decode(bytes).map_err(|_| NOT_ONNX)?;
    let graph = model.graph.as_mut().ok_or(NOT_ONNX)?;
    let standard = model.opsets.iter().find(|opset| schema::is_standard(&opset.domain));
    let opset = standard.ok_or("the model names no standard opset; export it again")?.version;
    if opset < OLDEST_OPSET {
        return Err(format!("opset {opset} is too old; export with {OLDEST_OPSET} or later"));
    }
    external::inline(graph, folder, &mut (MAX_BYTES - bytes.len() as u64))?;
    trials::translate(graph, opset)
}
