//! Brings an empty shard to a saved state.
//!
//! Synapses come back by repeating the orders that made them. Each is dated, so that a signal in
//! flight is given to just the synapses that existed when it left.

use super::{
    Shard,
    directory::Stretch,
    save::{FIRED, FORCED, STIMULUS, state_name},
};
use crate::{
    model::{self, Fill},
    order::{Cohort, Column, Echo, Restore, Signals},
};

/// What is kept from [`Restore::Begin`] to [`Restore::Finish`].
#[derive(Clone, Default)]
pub struct Restoring {
    pub outputs: Vec<(u32, f32)>,
    /// When the present order first landed.
    pub tick: u64,
    signals: Signals,
    /// (tick, ordinal) of each Connect so far.
    connects: Vec<(u64, u32)>,
    /// The spoken levels that are in place.
    spoken: usize,
    /// Level cells and how they are passed, which a Connect would undo.
    passes: Vec<(u32, u8)>,
    charges: Vec<(u32, Vec<f32>)>,
}

impl Restoring {
    pub fn echo(&self, source: u32, delay: u32) -> Option<&Echo> {
        let echoes = &self.signals.echoes;
        let found = echoes.binary_search_by_key(&(source, delay), |echo| (echo.source, echo.delay));
        found.ok().map(|index| &echoes[index])
    }
}

impl Shard {
    pub(super) fn restore(&mut self, step: &Restore) {
        let mut restoring = self.restoring.take().unwrap_or_default();
        match step {
            Restore::Begin { now, signals, outputs } => {
                self.resume(*now);
                self.spikes.expect_flights(signals, *now);
                (restoring.signals, restoring.outputs) = (signals.clone(), outputs.clone());
            }
            Restore::Neurons(cohort) => self.restore_cohort(cohort, &mut restoring),
            Restore::Date { tick, seed } => (restoring.tick, self.seed) = (*tick, *seed),
            Restore::Learned(piece) => self.spikes.restore_learned(piece),
            Restore::Finish { seed } => {
                self.seed = *seed;
                return self.finish_restoring(*restoring);
            }
        }
        self.restoring = Some(restoring);
    }

    /// Puts back what was spoken before this Connect, so that its synapses are not spoken to.
    pub(super) fn before_restored_connect(&mut self, ordinal: u32) {
        if let Some(mut restoring) = self.restoring.take() {
            self.restore_spoken(&mut restoring, ordinal);
            restoring.connects.push((restoring.tick, ordinal));
            self.restoring = Some(restoring);
        }
    }

    fn restore_spoken(&mut self, restoring: &mut Restoring, before: u32) {
        let left = &restoring.signals.spoken_levels[restoring.spoken..];
        let due = &left[..left.partition_point(|spoken| spoken.newest < before)];
        for of_one_source in due.chunk_by(|a, b| (a.newest, a.source) == (b.newest, b.source)) {
            self.neurons.levels.restore_spoken(of_one_source);
        }
        restoring.spoken += due.len();
    }

    fn restore_cohort(&mut self, cohort: &Cohort, restoring: &mut Restoring) {
        for stretch in self.neurons.directory.stretches(&cohort.neurons) {
            match stretch.family.population() {
                Some(index) => self.restore_spiking(index, &stretch, cohort),
                None => {
                    let (dt_ms, passes) = (self.neurons.dt_ms, &mut restoring.passes);
                    self.neurons.levels.restore(&stretch, &cohort.columns, dt_ms, passes);
                }
            }
        }
        for (neurons, weights) in &cohort.external {
            self.neurons.share_external(neurons, weights);
        }
        self.set_spike_times(&cohort.spike_ticks);
        restoring.charges.extend_from_slice(&cohort.charges);
    }

    fn restore_spiking(&mut self, index: usize, stretch: &Stretch, cohort: &Cohort) {
        let population = &mut self.neurons.populations[index];
        let values = |name: &str| {
            let column = &cohort.columns[name];
            stretch.positions().map(|position| column.get(position))
        };
        for (variable, entry) in (0..).zip(model::get(population.model).variables) {
            // A parameter that a later release added keeps its default.
            let Some(column) = cohort.columns.get(entry.name) else { continue };
            let each: Vec<f64>;
            let fill = if let Column::Same(value) = column {
                Fill::Same(*value)
            } else {
                each = values(entry.name).collect();
                Fill::Each(&each)
            };
            population.pool_mut().set(stretch.slots.clone(), &[(variable, fill)]);
        }
        let columns = population.pool_mut().state_mut(stretch.slots.clone());
        for (column, state) in columns.into_iter().enumerate() {
            state.iter_mut().zip(values(&state_name(column))).for_each(|(to, x)| *to = x as f32);
        }
        let set = |name| stretch.slots.clone().zip(values(name)).filter(|(_, x)| *x != 0.0);
        for (slot, stimulus) in set(STIMULUS) {
            population.change_current(slot, |current| current.stimulus = stimulus as f32);
        }
        population.force(set(FORCED).map(|(slot, _)| slot));
        let fired = stretch.neurons().zip(values(FIRED));
        self.neurons
            .fired
            .extend(fired.flat_map(|(n, count)| std::iter::repeat_n(n, count as usize)));
    }

    fn finish_restoring(&mut self, mut restoring: Restoring) {
        self.restore_spoken(&mut restoring, u32::MAX);
        let neurons = &mut self.neurons;
        neurons.fired.sort_unstable();
        restoring.passes.iter().for_each(|&(slot, how)| neurons.levels.restore_pass(slot, how));
        for (neuron, charges) in &restoring.charges {
            if let Some((family, slot)) = neurons.directory.locate(*neuron) {
                neurons.populations[usize::from(family.0)].stores.set_charges(slot, charges);
            }
        }
        // Each shard saves the spoken spikes that it holds, so no two may hold the same.
        restoring.signals.spoken_spikes.retain_mut(|spike| {
            let here = neurons.directory.stretches(&spike.targets);
            spike.targets = here.iter().map(Stretch::neurons).collect();
            !here.is_empty()
        });
        let connects = &restoring.connects;
        let newest_before = |tick: u64| {
            connects[..connects.partition_point(|connect| connect.0 < tick)]
                .last()
                .map_or(0, |c| c.1)
        };
        self.spikes.restore_flights(&restoring.signals, self.now, newest_before);
    }
}
