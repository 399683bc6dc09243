//! The graph's inputs, as parts of the input layer.

use std::collections::HashSet;

use super::Outcome;
use super::schema::{DOUBLE, FLOAT, Graph, ValueInfo};
use super::timing::Timing;
use crate::formats::circuit::tensor::{Tensor, check_rank, sizes};
use crate::formats::circuit::{Circuit, Function, Title};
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

/// The values that reach an initial state, directly or through operators on shapes.
fn state_sources(graph: &Graph) -> HashSet<&str> {
    let mut names = HashSet::new();
    for node in graph.nodes.iter().rev() {
        let gives_state = node.outputs.iter().any(|it| names.contains(it.as_str()));
        let (skipped, taken) = match node.operator.as_str() {
            "RNN" | "GRU" | "LSTM" => (5, 2),
            "Loop" => (2, usize::MAX),
            "Concat" if gives_state => (0, usize::MAX),
            "Expand" | "Gather" | "Identity" | "Reshape" | "Slice" | "Split" | "Squeeze"
            | "Transpose" | "Unsqueeze"
                if gives_state =>
            {
                (0, 1)
            }
            _ => continue,
        };
        let operands = node.inputs.iter().skip(skipped).take(taken);
        names.extend(operands.map(String::as_str).filter(|name| !name.is_empty()));
    }
    names
}

/// Whether the caller gives an initial state.
pub fn has_state(graph: &Graph) -> bool {
    let states = state_sources(graph);
    given(graph).iter().skip(1).any(|input| states.contains(input.name.as_str()))
}

/// Makes the input layer, and gives each input's part of it.
pub fn spawn<'a>(
    graph: &'a Graph,
    timing: Timing,
    circuit: &mut Circuit,
) -> Outcome<Vec<(&'a str, Tensor)>> {
    let (states, mut parts) = (state_sources(graph), Vec::new());
    let mut end = 0;
    for input in given(graph) {
        let place = |cause| format!("input {}: {cause}", excerpt(&input.name));
        let is_state = !parts.is_empty() && states.contains(input.name.as_str());
        let (shape, rows_axis) = row_shape(input, is_state, timing).map_err(place)?;
        let start = end;
        end += circuit.reserve(&shape).map_err(place)?;
        circuit.gives_state.resize(end, is_state);
        parts.push((input.name.as_str(), shape, rows_axis, start..end));
    }
    if parts.is_empty() {
        return Err("the model has no input; export it with one".into());
    }
    circuit.title = Title { part: "the inputs".into(), ..Title::default() };
    let layer = circuit.layer(Function::SUM, &[end]).map_err(|it| format!("the inputs: {it}"))?;
    let all = circuit.outputs(layer);
    let parts = parts.into_iter().map(|(name, shape, rows_axis, range)| {
        (name, all.pick(shape, rows_axis, &range.collect::<Vec<_>>()))
    });
    Ok(parts.collect())
}

/// The shape of one sample, or of one step of it, and the axis along which the rows run.
fn row_shape(
    input: &ValueInfo,
    is_state: bool,
    timing: Timing,
) -> Outcome<(Vec<usize>, Option<usize>)> {
    let mut shape = declared_shape(input)?;
    let (mut rows_axis, mut may_be_dynamic) = (None, 0..2);
    if let Timing::Samples { axis, batch } = timing {
        // A state's layers and directions come before its batch.
        let axis = if is_state { shape.len().saturating_sub(2) } else { axis };
        may_be_dynamic = axis..axis + 1;
        if let Some([size, _, ..]) = shape.get_mut(axis..) {
            if *size > 0 && *size != batch {
                return Err(format!(
                    "its batch is fixed at {size}, unlike the first input's; export every input \
                     with a batch of 1, or a dynamic one"
                ));
            }
            (*size, rows_axis) = (1, timing.axis().map(|_| axis));
        } else if axis > 0 {
            may_be_dynamic = 0..0;
        }
    } else if let Some(axis) = timing.axis().filter(|_| !is_state) {
        let size = shape.get_mut(axis).filter(|size| **size <= 1 || **size == timing.steps());
        *size.ok_or(
            "it lacks the first input's time axis; give only sequences and initial states, or \
             export with a fixed length",
        )? = 1;
        rows_axis = Some(axis);
    }
    let is_open = |axis: &usize| shape[*axis] == 0 && !may_be_dynamic.contains(axis);
    if let Some(axis) = (0..shape.len()).find(is_open) {
        return Err(format!("axis {axis} is dynamic; export with a fixed size for it"));
    }
    Ok((shape.into_iter().map(|size| size.max(1)).collect(), rows_axis))
}

pub fn fixed_batch(batch: usize) -> String {
    format!("its batch is fixed at {batch}; export with a batch of 1, or a dynamic one")
}
