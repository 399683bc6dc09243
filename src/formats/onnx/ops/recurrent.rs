//! RNN, GRU and LSTM: their operands, and the state that they carry from one tick to the next.

use super::cell::Cell;
use crate::formats::onnx::Outcome;
use crate::formats::onnx::circuit::{Circuit, Function};
use crate::formats::onnx::inputs::fixed_batch;
use crate::formats::onnx::node::Node;
use crate::formats::onnx::tensor::Tensor;
use crate::formats::text::excerpt;

/// The axes of time and of the batch in the node's input.
fn axes(node: &Node) -> (usize, usize) {
    if node.flag("layout") { (1, 0) } else { (0, 1) }
}

/// Whether the node's steps are those of the model's input.
pub fn follows_time(node: &Node) -> bool {
    let (time, _) = axes(node);
    node.optional(0).is_some_and(|x| {
        x.shape.len() == 3 && (x.time == Some(time) || (node.steps == 1 && x.shape[time] == 1))
    })
}

pub fn recurrent(node: &Node, circuit: &mut Circuit) -> Outcome<Vec<Tensor>> {
    let x = node.input(0)?;
    if let Some(direction) = node.text("direction").filter(|it| it != "forward") {
        return Err(format!(
            "the direction {} needs steps that are still to come; use a forward layer",
            excerpt(&direction)
        ));
    }
    if !follows_time(node) {
        return Err("its steps are not the first or second axis of the model's input; export \
                    with an input of [batch, time, features] or [time, batch, features]"
            .into());
    }
    let (_, batch) = axes(node);
    if x.shape[batch] != 1 {
        return Err(fixed_batch(x.shape[batch]));
    }
    let is_whole = |lengths: &Tensor| lengths.numbers() == Ok(&[node.steps as f64][..]);
    if !node.optional(4).is_none_or(is_whole) {
        return Err("`sequence_lens` is not supported; export without packing or masking".into());
    }
    let cell = Cell::new(node, x.shaped(vec![x.count()], None), circuit)?;
    let units = cell.units;
    let starts = if node.operator() == "LSTM" { 5..7 } else { 5..6 };
    let states = starts.map(|at| State::new(node.optional(at), &cell, circuit));
    let states = states.collect::<Outcome<Vec<_>>>()?;
    let before: Vec<_> = states.iter().map(|state| circuit.outputs(state.layer)).collect();
    let after = cell.step(&before, circuit)?;
    for (state, next) in states.iter().zip(&after) {
        state.close(next, circuit)?;
    }
    let sequence = after[0].shaped(vec![1, 1, 1, units], x.time);
    let last = after.iter().map(|state| state.shaped(vec![1, 1, units], None));
    Ok([sequence].into_iter().chain(last).collect())
}

/// A layer that stands for a state's value in the step before.
struct State {
    layer: usize,
}

impl State {
    fn new(start: Option<&Tensor>, cell: &Cell, circuit: &mut Circuit) -> Outcome<Self> {
        let units = cell.units;
        cell.name("before", circuit);
        let layer = circuit.layer(Function::SUM, &[units])?;
        if let Some(start) = start {
            let start = start.broadcast(&[1, 1, units], &mut circuit.budget)?;
            circuit.layers[layer].biases.copy_from_slice(start.numbers().map_err(|_| {
                "its initial state is an input, but the network keeps its own state; export \
                 without that input"
            })?);
        }
        Ok(Self { layer })
    }

    /// Feeds `next` back with a delay of one tick.
    fn close(&self, next: &Tensor, circuit: &mut Circuit) -> Outcome<()> {
        let source = circuit.gathered(next.neurons()?)?;
        let start = circuit.layers[self.layer].biases.clone();
        if start.iter().all(|&value| value == 0.0) {
            // Outputs start at 0, so the readers can take the state straight from its source.
            let later = circuit.layers[self.layer..].iter_mut().flat_map(|it| &mut it.projections);
            for projection in later.filter(|it| it.source == self.layer) {
                (projection.source, projection.delayed) = (source, true);
            }
            return Ok(());
        }
        // From the second tick on, a delayed constant cancels the bias that holds the first value.
        let name = format!("{}.started", circuit.layers[self.layer].title.name);
        circuit.title.name = name.into();
        let started = circuit.embodied(&Tensor::scalar(1.0))?.neurons()?[0];
        let cancelling = start.iter().enumerate().map(|(at, value)| (started, at, -value));
        let carried = next.neurons()?.iter().enumerate().map(|(at, &source)| (source, at, 1.0));
        circuit.join(self.layer, cancelling.chain(carried))?;
        circuit.layers[self.layer].projections.iter_mut().for_each(|it| it.delayed = true);
        Ok(())
    }
}
