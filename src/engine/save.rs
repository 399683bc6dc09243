//! Takes a shard's state out in the terms of [`Saved`].

use std::collections::BTreeMap;

use super::{
    Shard,
    directory::{Family, Stretch},
    population::Population,
};
use crate::{
    model,
    order::{Cohort, Column, Saved, Selection, Signals},
};

/// The most neurons in a cohort, which bounds the size of the orders that restore them.
const COHORT_NEURONS: u32 = 1 << 18;

pub const STIMULUS: &str = "stimulus";
/// Whether a Pass makes the neuron fire in the next tick.
pub const FORCED: &str = "forced";
/// The neuron's spikes in the last tick.
pub const FIRED: &str = "fired";

/// The name of a column of a spiking model's own state.
pub fn state_name(column: usize) -> String {
    format!("state.{column}")
}

impl Shard {
    pub(super) fn save(&self) -> Saved {
        let mut families: BTreeMap<Family, Vec<(u32, Vec<Stretch>)>> = BTreeMap::new();
        let stretches = self.neurons.directory.stretches(&(0..u32::MAX).into());
        for piece in stretches.iter().flat_map(|stretch| stretch.pieces(COHORT_NEURONS)) {
            let cohorts = families.entry(piece.family).or_default();
            match cohorts.last_mut() {
                Some((len, members)) if *len + piece.len() <= COHORT_NEURONS => {
                    *len += piece.len();
                    members.push(piece);
                }
                _ => cohorts.push((piece.len(), vec![piece])),
            }
        }
        let cohorts = families.values().flatten().map(|(_, members)| self.cohort(members));
        let (spikes, spoken_spikes) = self.spikes.in_flight();
        let (echoes, spoken_levels) = self.neurons.levels.in_flight();
        let signals = Signals { spikes, echoes, spoken_levels, spoken_spikes };
        Saved {
            cohorts: cohorts.collect(),
            signals,
            learned: self.spikes.plastic.save(&self.neurons),
        }
    }

    fn cohort(&self, members: &[Stretch]) -> Cohort {
        let neurons: Selection = members.iter().map(Stretch::neurons).collect();
        let mut cohort =
            Cohort { external: self.neurons.shared_external(&neurons), ..Cohort::default() };
        let slots: Vec<u32> = members.iter().flat_map(|member| member.slots.clone()).collect();
        match members[0].family.population() {
            Some(index) => {
                self.save_spiking(&self.neurons.populations[index], &slots, &mut cohort);
                let mut fired = Vec::new();
                let output = crate::order::Quantity::Output;
                members
                    .iter()
                    .for_each(|member| self.neurons.read(member, output, None, &mut fired));
                cohort.columns.insert(FIRED.into(), column(fired.into_iter()));
            }
            None => cohort.columns = self.neurons.levels.save(&slots),
        }
        Cohort { neurons, ..cohort }
    }

    fn save_spiking(&self, population: &Population, slots: &[u32], cohort: &mut Cohort) {
        let (pool, columns) = (population.pool(), &mut cohort.columns);
        for (index, variable) in (0..).zip(model::get(population.model).variables) {
            if !variable.state {
                columns.insert(variable.name.into(), Column::new(&pool.parameters(index, slots)));
            }
        }
        for (index, state) in pool.state().into_iter().enumerate() {
            columns.insert(state_name(index), column(slots.iter().map(|&s| state[s as usize])));
        }
        columns.insert(STIMULUS.into(), column(slots.iter().map(|&s| population.stimulus(s))));
        let forced = slots.iter().map(|&slot| f32::from(population.is_forced(slot)));
        columns.insert(FORCED.into(), column(forced));
        let neurons = pool.neurons();
        for &slot in slots {
            let (neuron, ticks) = (neurons[slot as usize], pool.spike_ticks(slot));
            if !ticks.is_empty() {
                cohort.spike_ticks.push((neuron, ticks.to_vec()));
            }
            cohort.charges.extend(population.stores.charges(slot).map(|charges| (neuron, charges)));
        }
    }
}

pub fn column(values: impl Iterator<Item = f32>) -> Column {
    Column::new(&values.map(f64::from).collect::<Vec<_>>())
}
