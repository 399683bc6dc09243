//! Where each of the shard's living neurons is stored.

use std::ops::Range;

use rangemap::RangeMap;

use crate::order::Selection;

/// A set of arrays: the level cells, or the population of one spiking model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Family(pub u8);

impl Family {
    pub const LEVEL: Self = Self(u8::MAX);

    /// The population's number, or `None` for level cells.
    #[inline]
    pub fn population(self) -> Option<usize> {
        (self != Self::LEVEL).then_some(usize::from(self.0))
    }
}

/// Neurons that follow each other in a selection, in the network and in their family's arrays.
#[derive(Clone, Debug)]
pub struct Stretch {
    pub family: Family,
    pub slots: Range<u32>,
    pub first_neuron: u32,
    pub first_position: u32,
}

impl Stretch {
    pub fn len(&self) -> u32 {
        self.slots.end - self.slots.start
    }

    /// Cuts it into pieces of at most `len` neurons.
    pub fn pieces(&self, len: u32) -> impl Iterator<Item = Self> {
        (0..self.len()).step_by(len as usize).map(move |skip| Self {
            family: self.family,
            slots: self.slots.start + skip
                ..self.slots.end.min((self.slots.start + skip).saturating_add(len)),
            first_neuron: self.first_neuron + skip,
            first_position: self.first_position + skip,
        })
    }

    pub fn neurons(&self) -> Range<u32> {
        self.first_neuron..self.first_neuron + self.len()
    }

    pub fn positions(&self) -> Range<u32> {
        self.first_position..self.first_position + self.len()
    }
}

/// Maps ordinals to a family and the wrapping difference of slot and ordinal, so that neighbouring
/// groups share one entry.
#[derive(Clone, Default)]
pub struct Directory(RangeMap<u32, (Family, u32)>);

impl Directory {
    pub fn insert(&mut self, neurons: Range<u32>, family: Family, first_slot: u32) {
        let shift = first_slot.wrapping_sub(neurons.start);
        self.0.insert(neurons, (family, shift));
    }

    pub fn remove(&mut self, neurons: Range<u32>) {
        self.0.remove(neurons);
    }

    pub fn locate(&self, neuron: u32) -> Option<(Family, u32)> {
        self.0.get(&neuron).map(|&(family, shift)| (family, neuron.wrapping_add(shift)))
    }

    /// The shard's part of a selection, by ascending position.
    pub fn stretches(&self, selection: &Selection) -> Vec<Stretch> {
        let mut stretches = Vec::new();
        for (position, range) in selection.placed_ranges() {
            for (stored, &(family, shift)) in self.0.overlapping(&range) {
                let (start, end) = (stored.start.max(range.start), stored.end.min(range.end));
                stretches.push(Stretch {
                    family,
                    slots: start.wrapping_add(shift)..end.wrapping_add(shift),
                    first_neuron: start,
                    first_position: position + (start - range.start),
                });
            }
        }
        stretches
    }
}
