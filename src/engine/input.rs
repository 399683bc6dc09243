//! Applies the rows of a Pass or Stimulate.

use std::collections::BTreeMap;

use super::{
    Shard,
    directory::{Directory, Stretch},
};
use crate::{
    numeric::{simd, transpose::transpose},
    order::{Input, InputKind},
};

/// The shard's part of an input's targets.
#[derive(Clone)]
pub struct Feeder {
    /// Each stretch with its first neuron's place in a row, and the step to the next neuron's.
    parts: Vec<(Stretch, usize, usize)>,
}

impl Feeder {
    pub fn new(input: &Input, directory: &Directory) -> Self {
        let mut parts = Vec::new();
        for target in &input.targets {
            let stride = target.stride as usize;
            for stretch in directory.stretches(&target.neurons) {
                let first = target.offset as usize + stretch.first_position as usize * stride;
                parts.push((stretch, first, stride));
            }
        }
        Self { parts }
    }
}

/// (slot, neuron, place in a row) for each neuron of a part.
fn members(
    (stretch, first, stride): &(Stretch, usize, usize),
) -> impl Iterator<Item = (u32, u32, usize)> {
    let neurons = stretch.slots.clone().zip(stretch.neurons()).enumerate();
    neurons.map(move |(index, (slot, neuron))| (slot, neuron, first + index * stride))
}

impl Shard {
    /// Applies the rows that take effect now, if any: one, or `count` of them as a batch.
    pub(super) fn feed(&mut self, input: &Input, feeder: &Feeder, count: usize) {
        let Some(elapsed) = self.now.checked_sub(input.at) else { return };
        let (period, width) = (input.ticks_per_row.max(1), input.row_len as usize);
        let first = (elapsed / period) as usize * width;
        let due = input.values.get(first..first + count * width).filter(|_| elapsed % period == 0);
        let Some(rows) = due.filter(|rows| !rows.is_empty()) else { return };
        match input.kind {
            InputKind::Pass => self.pass(input, feeder, rows),
            InputKind::Stimulate => self.stimulate(feeder, rows, width),
            InputKind::Speak { source, spiking } => self.speak(feeder, rows, source, spiking),
        }
    }

    fn pass(&mut self, input: &Input, feeder: &Feeder, rows: &[f32]) {
        let (levels, width) = (&mut self.neurons.levels, input.row_len as usize);
        if levels.is_lingering() {
            let passed: crate::order::NeuronSet =
                input.targets.iter().flat_map(|target| target.neurons.ranges()).cloned().collect();
            levels.note_passed(|source| passed.contains(source), self.now);
        }
        let count = rows.len() / width;
        let columns = if count == 1 {
            rows
        } else {
            self.fed.0.resize(self.fed.0.len().max(rows.len()), 0.0);
            transpose(rows, width, &mut self.fed.0, count);
            &self.fed.0
        };
        let mut firing = Vec::new();
        for part in &feeder.parts {
            for (slot, _, place) in members(part) {
                if let Some(population) = part.0.family.population() {
                    firing.push((population, slot, rows[place] > 0.0));
                } else {
                    levels.pass(slot, &columns[place * count..][..count], input.ticks_per_row == 0);
                }
            }
        }
        firing.sort_by_key(|&(population, slot, _)| (population, slot));
        for members in firing.chunk_by(|a, b| a.0 == b.0) {
            let last_words = members.chunk_by(|a, b| a.1 == b.1).filter_map(<[_]>::last);
            let slots = last_words.filter(|member| member.2).map(|member| member.1);
            self.neurons.populations[members[0].0].force(slots);
        }
    }

    fn stimulate(&mut self, feeder: &Feeder, rows: &[f32], width: usize) {
        let (neurons, column) = (&mut self.neurons, &mut self.fed.0);
        simd::vectorize(
            #[inline(always)]
            || {
                for part in &feeder.parts {
                    for (slot, neuron, place) in members(part) {
                        column.clear();
                        for row in rows.chunks_exact(width) {
                            let mut sum = 0.0;
                            for (weight, &value) in
                                neurons.external(neuron).iter().zip(&row[place..])
                            {
                                sum = weight.mul_add(value, sum);
                            }
                            column.push(sum);
                        }
                        match part.0.family.population() {
                            Some(index) => neurons.populations[index]
                                .change_current(slot, |current| current.stimulus = column[0]),
                            None => neurons.levels.stimulate(slot, column),
                        }
                    }
                }
            },
        );
    }

    fn speak(&mut self, feeder: &Feeder, row: &[f32], source: u32, spiking: bool) {
        let targets = feeder.parts.iter().flat_map(members);
        let mut values = BTreeMap::new();
        values.extend(targets.map(|(_, neuron, place)| (neuron, row[place])));
        if spiking {
            values.retain(|_, value| *value > 0.0);
            let targets = values.keys().copied().collect();
            self.spikes.speak(source, targets, self.now + 1);
        }
        self.neurons.levels.speak(source, self.now + 1, |neuron| values.get(&neuron).copied());
    }
}
