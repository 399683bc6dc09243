//! The graph's inputs, as parts of the input layer.

use std::collections::HashSet;

use super::Outcome;
use super::circuit::{Circuit, Function, Title};
use super::schema::{DOUBLE, FLOAT, Graph, ValueInfo};
use super::tensor::{Tensor, check_rank, sizes};
use super::time::Timing;
use crate::formats::text::excerpt;

/// The inputs that the caller gives; old files also list their weights as inputs.
pub fn given(graph: &Graph) -> Vec<&ValueInfo> {
    let stored: HashSet<_> = graph.initializers.iter().map(|it| &it.name).collect();
    graph.inputs.iter().filter(|it| !stored.contains(&it.name)).collect()
}

/// An input's shape, with 0 for a dynamic axis.
pub fn declared_shape(input: &ValueInfo) -> Outcome<Vec<usize>> {
    let tensor = input.kind.as_ref().and_then(|it| it.tensor.as_ref());
    let tensor = tensor.filter(|it| matches!(it.data_type, FLOAT | DOUBLE));
    let tensor = tensor.ok_or("it is not a tensor of floats; export with float32 inputs")?;
    let shape = tensor.shape.as_ref().ok_or("it has no shape; export with an example input")?;
    check_rank(shape.dims.len())?;
    sizes(&shape.dims.iter().map(|it| it.size.max(0)).collect::<Vec<_>>())
}

/// Makes the input layer, and gives each input's part of it.
pub fn spawn<'a>(
    graph: &'a Graph,
    timing: Timing,
    circuit: &mut Circuit,
) -> Outcome<Vec<(&'a str, Tensor)>> {
    let mut parts = Vec::new();
    let mut end = 0;
    for input in given(graph) {
        let place = |cause| format!("input {}: {cause}", excerpt(&input.name));
        let shape = row_shape(input, timing).map_err(place)?;
        let start = end;
        end += circuit.reserve(&shape).map_err(place)?;
        parts.push((input.name.as_str(), shape, start..end));
    }
    if parts.is_empty() {
        return Err("the model has no input; export it with one".into());
    }
    circuit.title = Title { part: "the inputs".into(), ..Title::default() };
    let layer = circuit.layer(Function::SUM, &[end]).map_err(|it| format!("the inputs: {it}"))?;
    let all = circuit.outputs(layer);
    let parts = parts.into_iter().map(|(name, shape, range)| {
        (name, all.pick(shape, timing.axis(), &range.collect::<Vec<_>>()))
    });
    Ok(parts.collect())
}

/// The shape of one sample, or of one step of it.
fn row_shape(input: &ValueInfo, timing: Timing) -> Outcome<Vec<usize>> {
    let mut shape = declared_shape(input)?;
    if let Some(axis) = timing.axis() {
        let size = shape.get_mut(axis).filter(|size| **size <= 1 || **size == timing.steps());
        *size.ok_or("it lacks the first input's time axis; give only sequences, and no state")? = 1;
    }
    let leading = if timing == Timing::Samples { 1 } else { 2 };
    if let Some(axis) = (leading..shape.len()).find(|&axis| shape[axis] == 0) {
        return Err(format!("axis {axis} is dynamic; export with a fixed size for it"));
    }
    if let (Timing::Samples, [batch @ (2..), _, ..]) = (timing, &shape[..]) {
        return Err(fixed_batch(*batch));
    }
    Ok(shape.into_iter().map(|size| size.max(1)).collect())
}

pub fn fixed_batch(batch: usize) -> String {
    format!("its batch is fixed at {batch}; export with a batch of 1, or a dynamic one")
}
