//! Describes level neurons for training, and takes the weights that it found.

use super::{
    Levels,
    cells::{Duty, KEPT},
    wiring::Input,
};
use crate::{
    engine::{
        pattern::{NONE, Weights},
        roster::Status,
    },
    order::training::{Inflow, Unit},
};

impl Levels {
    pub fn synapses_into(&self, cell: u32) -> u64 {
        self.inputs.get(cell).synapses.into()
    }

    /// Without its external weights and inflows. An input is passed or stimulated anew, which ends a
    /// kept value.
    pub fn unit(&self, cell: u32, is_input: bool) -> Unit {
        let (cells, at) = (&self.cells, cell as usize);
        let (traits, extra) = (cells.traits[at], cells.extra.get(cell));
        let constant = match cells.roster.status[at] {
            Status::Active => (cells.flags[at] & KEPT != 0 && !is_input).then_some(extra.held),
            _ => Some(0.0),
        };
        Unit {
            neuron: cells.neuron[at],
            model: traits.model,
            activation: traits.activation,
            combine: traits.combine,
            bias: cells.bias[at],
            shape: cells.shape[at],
            stimulus: cells.stimulus[at],
            gain: extra.gain,
            constant,
            softmax: (traits.duty == Duty::Softmax).then(|| cells.softmax_group(cell)),
            hears_spikes: *cells.roster.spike_inputs.get(cell) > 0,
            external: Vec::new(),
            inflows: Vec::new(),
        }
    }

    /// Adds a cell's synapses to its unit, and their kernels to those that are known.
    pub fn describe_inflows(&self, cell: u32, unit: &mut Unit, kernels: &mut Vec<(u32, Vec<f32>)>) {
        let mut add = |connect: u32, tap: u32, weight: Result<f32, usize>| {
            let tap = &self.taps.taps[tap as usize];
            unit.hears_spikes |= tap.spiking;
            if unit.inflows.last().is_none_or(|last| last.connect != connect) {
                unit.inflows.push(Inflow { connect, ..Inflow::default() });
            }
            let inflow = unit.inflows.last_mut().expect("one was just added");
            inflow.sources.push(tap.source);
            inflow.delays.push(tap.delay);
            match weight {
                Ok(own) => inflow.weights.push(own),
                Err(element) => inflow.elements.push(element as u32),
            }
        };
        for &input in &self.inputs.get(cell).list {
            match input {
                Input::Synapse { tap, weight, reader } => {
                    add(self.connect_of(tap, reader), tap, Ok(weight))
                }
                Input::Block { block, column } => {
                    let (pattern, taps) = (&self.block(block).pattern, &self.block(block).taps);
                    let mut offer = |row: u32, weight| {
                        if taps[row as usize] != NONE && !pattern.is_cut(row, column) {
                            add(pattern.connect, taps[row as usize], weight);
                        }
                    };
                    let Weights::Kernel { geometry, kernel } = &pattern.weights else {
                        pattern.fan_in(column, |row, weight| offer(row, Ok(weight)));
                        continue;
                    };
                    geometry.fan_in(column, |row, element| offer(row, Err(element)));
                    if kernels.iter().rev().all(|(known, _)| *known != pattern.connect) {
                        kernels.push((pattern.connect, kernel.clone()));
                    }
                }
                Input::Removed => {}
            }
        }
    }

    /// Sets the weights that a Connect gave a cell, from (source, weight) in order of creation, among
    /// which may be sources that are gone. Returns their number.
    pub fn retune(
        &mut self,
        cell: u32,
        connect: u32,
        mut new: impl Iterator<Item = (u32, f32)>,
    ) -> u64 {
        let mut changed = 0;
        let mut weight_from = |source: u32| {
            changed += 1;
            new.find(|(listed, _)| *listed == source).expect("every synapse was trained").1
        };
        for place in 0..self.inputs.get(cell).list.len() {
            match self.inputs.get(cell).list[place] {
                Input::Synapse { tap, reader, .. } if self.connect_of(tap, reader) == connect => {
                    let weight = weight_from(self.taps.taps[tap as usize].source);
                    self.inputs.get_mut(cell).list[place] = Input::Synapse { tap, weight, reader };
                }
                Input::Block { block, column } if self.block(block).pattern.connect == connect => {
                    let block = self.blocks[block as usize].as_mut().expect("an open block");
                    for (row, &tap) in (0..).zip(&block.taps) {
                        if tap != NONE && !block.pattern.is_cut(row, column) {
                            block.pattern.reweigh(
                                row,
                                column,
                                weight_from(self.taps.taps[tap as usize].source),
                            );
                        }
                    }
                }
                _ => {}
            }
        }
        self.cells.mark(cell);
        changed
    }
}
