//! NIR graphs as neurons and synapses.
//!
//! Nested graphs are flattened, each node becomes an operator, and each cycle gets a tick of delay.
//! The operators are layers of the circuit that ONNX models use, which is fused and written as
//! commands.

mod assemble;
mod catalog;
mod cycles;
mod fields;
mod graph;
mod linear;
mod neurons;
mod operator;
mod window;

use std::path::Path;

use super::text;
use super::{Error, Model, Outcome, Result};
use crate::formats::circuit::Circuit;

const MAX_BYTES: u64 = 512 << 20;
/// NIR's times are in seconds.
const MS_PER_SECOND: f64 = 1000.0;
const NOT_NIR: &str = "this is not a NIR graph, or it is cut short; write or copy it again";

/// The steps suit only a network whose ticks last `dt_ms`.
pub fn read(file: &Path, dt_ms: f64) -> Result<Model> {
    parse(text::read_bytes(file, MAX_BYTES)?, dt_ms).map_err(Error::whole)
}

fn parse(bytes: Vec<u8>, dt_ms: f64) -> Outcome<Model> {
    if !(dt_ms > 0.0 && dt_ms.is_finite()) {
        return Err(format!("a tick cannot last {dt_ms} ms; give a positive --dt-ms"));
    }
    let mut circuit = Circuit::default();
    let graph = {
        let file = hdf5_pure::File::from_bytes(bytes).map_err(|_| NOT_NIR)?;
        graph::read(&file.group("node").map_err(|_| NOT_NIR)?, &mut circuit.budget)?
    };
    assemble::model(graph, circuit, dt_ms)
}
