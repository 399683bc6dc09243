//! What a recurrent node carries from one tick to the next.

use super::arithmetic::Operation::Mul;
use crate::formats::circuit::tensor::{Neuron, Tensor};
use crate::formats::circuit::{Circuit, Function};
use crate::formats::onnx::Outcome;

/// A layer that stands for a state's value in the step before.
pub struct State {
    layer: usize,
    start: Tensor,
}

impl State {
    pub fn new(start: &Tensor, circuit: &mut Circuit) -> Outcome<Self> {
        let is_given = |it: &Neuron| it.layer == 0 && circuit.gives_state[it.index as usize];
        if start.neurons().is_ok_and(|neurons| !neurons.iter().all(is_given)) {
            return Err("its initial state is computed from the input; make the state a constant \
                        or an input of its own, or export with a fixed length"
                .into());
        }
        Ok(Self { layer: circuit.layer(Function::SUM, &start.shape)?, start: start.clone() })
    }

    pub fn before(&self, circuit: &Circuit) -> Tensor {
        circuit.outputs(self.layer).shaped(self.start.shape.clone(), None)
    }

    /// Feeds `next` back with a delay of one tick. Every reader of the state must exist by now.
    pub fn close(&self, next: &Tensor, circuit: &mut Circuit) -> Outcome<()> {
        let source = circuit.gathered(next.neurons()?)?;
        if self.start.numbers().is_ok_and(|start| start.iter().all(|&value| value == 0.0)) {
            // Outputs start at 0, so the readers can take the state straight from its source.
            for reader in &mut circuit.layers[self.layer..] {
                circuit.budget.reserve(&[reader.projections.len()])?;
                for projection in reader.projections.iter_mut().filter(|it| it.source == self.layer)
                {
                    (projection.source, projection.delay_ticks) = (source, 1);
                }
            }
            return Ok(());
        }
        let name = format!("{}.started", circuit.layers[self.layer].title.name);
        circuit.title.name = name.into();
        let started = circuit.embodied(&Tensor::scalar(1.0))?.neurons()?[0];
        circuit.join(self.layer, one_to_one(next.neurons()?))?;
        if let Ok(start) = self.start.numbers() {
            return hold_for_first_tick(self.layer, start, started, circuit);
        }
        delay(self.layer, circuit);
        let is_first = circuit.layer(Function::SUM, &[1])?;
        hold_for_first_tick(is_first, &[1.0], started, circuit)?;
        let opening = Mul.of(&self.start, &circuit.outputs(is_first), circuit)?;
        circuit.join(self.layer, one_to_one(opening.neurons()?))
    }
}

fn one_to_one(sources: &[Neuron]) -> impl Iterator<Item = (Neuron, usize, f64)> {
    sources.iter().enumerate().map(|(at, &source)| (source, at, 1.0))
}

/// Delays all that the layer receives so far.
fn delay(layer: usize, circuit: &mut Circuit) {
    circuit.layers[layer].projections.iter_mut().for_each(|it| it.delay_ticks = 1);
}

/// Makes `values` the biases, which the constant `started` cancels from the second tick on.
fn hold_for_first_tick(
    layer: usize,
    values: &[f64],
    started: Neuron,
    circuit: &mut Circuit,
) -> Outcome<()> {
    circuit.layers[layer].biases.copy_from_slice(values);
    circuit.join(layer, values.iter().enumerate().map(|(at, value)| (started, at, -value)))?;
    delay(layer, circuit);
    Ok(())
}
