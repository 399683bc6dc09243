//! The shard's neurons of every family: making, setting, reading and removing them.

use std::{ops::Range, sync::Arc};

use super::{
    directory::{Directory, Family, Stretch},
    level::{Levels, Traits},
    paged::Paged,
    population::Population,
    port::Port,
    roster::{Roster, Status},
    sharing::Shared,
};
use crate::{
    model::{self, Fill, Inlet},
    numeric::random::{Draws, Purpose},
    order::{External, Quantity, Selection, Setting, Spawn, Values},
};

/// Neurons whose drawn values are held at once.
const SET_AT_ONCE: u32 = 1 << 14;

/// Spiking neurons that step together.
#[derive(Clone)]
pub struct Shift {
    pub stage: u32,
    pub population: usize,
    pub slots: Range<u32>,
}

#[derive(Clone, Default)]
pub struct Neurons {
    pub directory: Directory,
    pub levels: Levels,
    pub populations: Vec<Population>,
    /// The neurons that fired in the last tick, ascending, once for each spike.
    pub fired: Vec<u32>,
    /// By ordinal; `None` is one input of weight 1.
    external: Shared<Paged<Option<Arc<[f32]>>>>,
    pub dt_ms: f64,
}

impl Neurons {
    pub fn new(dt_ms: f64) -> Self {
        Self { dt_ms, ..Self::default() }
    }

    #[inline]
    pub fn roster(&self, family: Family) -> &Roster {
        family
            .population()
            .map_or(&self.levels.cells.roster, |index| &self.populations[index].roster)
    }

    fn roster_mut(&mut self, family: Family) -> &mut Roster {
        match family.population() {
            Some(index) => &mut self.populations[index].roster,
            None => &mut self.levels.cells.roster,
        }
    }

    /// The ordinal of the neuron in a slot, unless it was terminated.
    #[inline]
    pub fn living(&self, family: Family, slot: u32) -> Option<u32> {
        self.roster(family).is_alive(slot).then(|| match family.population() {
            Some(index) => self.populations[index].pool().neurons()[slot as usize],
            None => self.levels.cells.neuron[slot as usize],
        })
    }

    pub fn stage(&self, family: Family, slot: u32) -> Option<u32> {
        match family.population() {
            Some(index) => self.populations[index].stages.get(&slot).copied(),
            None => self.roster(family).is_alive(slot).then(|| self.levels.cells.stage(slot)),
        }
    }

    /// Where a family takes spikes of positive weight.
    pub fn port(&self, family: Family) -> Port {
        match family.population().map(|index| self.populations[index].inlet) {
            Some(Inlet::Late) => Port::Excitatory,
            Some(Inlet::Joint) => Port::Joint,
            Some(Inlet::Stores) => Port::Store,
            _ => Port::Input,
        }
    }

    /// The slot of the neuron that a synapse's stored target belongs to.
    #[inline]
    pub fn slot_behind(&self, family: Family, port: Port, target: u32) -> u32 {
        match port {
            Port::Store => self.populations[usize::from(family.0)].stores.owner(target),
            _ => target,
        }
    }

    /// The column that spikes are simply added to, for the ports that have one.
    #[inline(always)]
    pub fn inlet(&mut self, family: Family, port: Port) -> Option<&mut [f32]> {
        let population =
            &mut self.populations[family.population().filter(|_| port != Port::Store)?];
        Some(population.pool_mut().inlet(u8::from(port == Port::Inhibitory)))
    }

    #[inline]
    pub fn receive(&mut self, family: Family, port: Port, target: u32, weight: f32) {
        if let Some(inlet) = self.inlet(family, port) {
            inlet[target as usize] += weight;
        } else if let Some(index) = family.population() {
            self.populations[index].stores.recharge(target, weight);
        } else {
            self.levels.cells.receive_spike(target, weight);
        }
    }

    pub fn gain_spike_inputs(&mut self, family: Family, slot: u32, count: u32) {
        *self.roster_mut(family).spike_inputs.get_mut(slot) += count;
        if family == Family::LEVEL {
            self.levels.note_connected(slot);
        }
    }

    pub fn lose_spike_input(&mut self, family: Family, port: Port, target: u32) {
        let slot = self.slot_behind(family, port, target);
        if port == Port::Store {
            self.populations[usize::from(family.0)].stores.close(target);
        }
        let roster = self.roster_mut(family);
        if roster.is_alive(slot) {
            *roster.spike_inputs.get_mut(slot) -= 1;
        }
    }

    /// The cell that sums a neuron's level synapses: its own, or a spiking neuron's dendrite.
    pub fn cell(&mut self, family: Family, slot: u32, neuron: u32) -> u32 {
        let Some(index) = family.population() else { return slot };
        let stage = self.stage(family, slot).expect("only living neurons are connected");
        *self.populations[index].dendrites.get_mut(slot).get_or_insert_with(|| {
            let cells = &mut self.levels.cells;
            let cell = cells.add(neuron..neuron + 1, Traits::dendrite(family), stage).start;
            cells.extra.get_mut(cell).soma = slot;
            cell
        })
    }

    /// The cells that sum the level synapses into these neurons, for those that have one.
    pub fn cells(&self, stretch: &Stretch) -> impl Iterator<Item = u32> {
        let population = stretch.family.population().map(|index| &self.populations[index]);
        let cell = move |slot| population.map_or(Some(slot), |it| *it.dendrites.get(slot));
        stretch.slots.clone().filter_map(cell)
    }

    /// Makes this shard's part of a group.
    pub fn spawn(&mut self, spawn: &Spawn, part: Range<u32>, seed: u64) {
        let model = model::get(spawn.model);
        let (family, slots) = if let Some(spiking) = model.spiking() {
            let known = self.populations.iter().position(|known| known.model == spawn.model);
            let index = known.unwrap_or_else(|| {
                self.populations.push(Population::new(spawn.model, spiking, self.dt_ms));
                self.populations.len() - 1
            });
            (Family(index as u8), self.populations[index].spawn(part.clone()))
        } else {
            let traits = Traits::neuron(spawn.model, spawn.activation, spawn.combine);
            let slots = self.levels.cells.add(part.clone(), traits, 0);
            for (index, variable) in (0..).zip(model.variables) {
                for slot in slots.clone() {
                    self.levels.cells.set(slot, index, variable.default as f32, self.dt_ms);
                }
            }
            (Family::LEVEL, slots)
        };
        self.directory.insert(part.clone(), family, slots.start);
        let first_position = part.start - spawn.neurons.start;
        let stretch = Stretch { family, slots, first_neuron: part.start, first_position };
        self.set(&stretch, &spawn.settings, seed, spawn.ordinal);
        if let Some(external) = &spawn.external {
            self.set_external(
                &stretch,
                external,
                Draws::new(seed, Purpose::External, spawn.ordinal),
            );
        }
    }

    pub fn set(&mut self, stretch: &Stretch, settings: &[Setting], seed: u64, ordinal: u32) {
        let mut drawn = vec![Vec::new(); settings.len()];
        for piece in stretch.pieces(SET_AT_ONCE).filter(|_| !settings.is_empty()) {
            let fills = settings.iter().zip(&mut drawn).map(|(setting, drawn)| {
                let fill = match &setting.values {
                    Values::Same(value) => Fill::Same(*value),
                    Values::Listed(list) => {
                        Fill::Each(&list[piece.first_position as usize..][..piece.len() as usize])
                    }
                    Values::Drawn(distribution) => {
                        let draws = Draws::new(seed, Purpose::Variable(setting.variable), ordinal);
                        drawn.clear();
                        draws.values(distribution, piece.neurons(), drawn);
                        Fill::Each(drawn)
                    }
                };
                (setting.variable, fill)
            });
            self.fill(piece.family, piece.slots.clone(), &fills.collect::<Vec<_>>());
        }
    }

    fn fill(&mut self, family: Family, slots: Range<u32>, fills: &[(u8, Fill<'_>)]) {
        if let Some(index) = family.population() {
            return self.populations[index].pool_mut().set(slots, fills);
        }
        for (variable, fill) in fills {
            for (offset, slot) in slots.clone().enumerate() {
                let value = match fill {
                    Fill::Same(value) => *value,
                    Fill::Each(values) => values[offset],
                };
                self.levels.cells.set(slot, *variable, value as f32, self.dt_ms);
            }
        }
    }

    pub fn set_external(&mut self, stretch: &Stretch, external: &External, draws: Draws) {
        let (inputs, given) = (external.inputs as usize, external.weights.as_slice());
        let shared: Option<Arc<[f32]>> = (given.len() == inputs).then(|| given.into());
        for (neuron, position) in stretch.neurons().zip(stretch.positions()) {
            *self.external.get_mut(neuron) = shared.clone().or_else(|| {
                Some(match given {
                    [] => draws.external_weights(neuron, external.inputs).collect(),
                    _ => given[position as usize * inputs..][..inputs].into(),
                })
            });
        }
    }

    pub fn external(&self, neuron: u32) -> &[f32] {
        self.external.get(neuron).as_deref().unwrap_or(&[1.0])
    }

    /// The external weights of those of `neurons` that have their own, once for equal neighbours.
    pub fn shared_external(&self, neurons: &Selection) -> Vec<(Selection, Vec<f32>)> {
        let mut shared: Vec<(Selection, Vec<f32>)> = Vec::new();
        let mut last: Option<&Arc<[f32]>> = None;
        for neuron in neurons.iter() {
            let Some(weights) = self.external.get(neuron) else { continue };
            if !last.replace(weights).is_some_and(|last| Arc::ptr_eq(last, weights)) {
                shared.push((Selection::default(), weights.to_vec()));
            }
            shared.last_mut().into_iter().for_each(|(owners, _)| owners.push(neuron..neuron + 1));
        }
        shared
    }

    pub fn share_external(&mut self, neurons: &Selection, weights: &[f32]) {
        let weights: Arc<[f32]> = weights.into();
        for neuron in self.directory.stretches(neurons).iter().flat_map(Stretch::neurons) {
            *self.external.get_mut(neuron) = Some(Arc::clone(&weights));
        }
    }

    pub fn silence(&mut self, stretch: &Stretch, silenced: bool) {
        for slot in stretch.slots.clone() {
            let status = if silenced { Status::Silenced } else { Status::Active };
            self.roster_mut(stretch.family).status[slot as usize] = status;
            if stretch.family == Family::LEVEL {
                self.levels.cells.mark(slot);
            }
        }
    }

    pub fn set_stage(&mut self, stretch: &Stretch, stage: u32) {
        let (slots, cells) = (stretch.slots.clone(), &mut self.levels.cells);
        let Some(index) = stretch.family.population() else {
            return slots.for_each(|slot| cells.set_stage(slot, stage));
        };
        let population = &mut self.populations[index];
        population.stages.insert(slots.clone(), stage);
        let dendrites = slots.filter_map(|slot| *population.dendrites.get(slot));
        dendrites.for_each(|cell| cells.set_stage(cell, stage));
    }

    /// The living spiking neurons, by ascending stage.
    pub fn shifts(&self) -> Vec<Shift> {
        let mut shifts = Vec::new();
        for (population, members) in self.populations.iter().enumerate() {
            let ranges = members.stages.iter();
            shifts.extend(ranges.map(|(slots, &stage)| Shift {
                stage,
                population,
                slots: slots.clone(),
            }));
        }
        shifts.sort_by_key(|shift| shift.stage);
        shifts
    }

    /// Appends a quantity of each neuron. In a batch, `lane` picks the row; `None` is the last.
    pub fn read(
        &self,
        stretch: &Stretch,
        quantity: Quantity,
        lane: Option<usize>,
        out: &mut Vec<f32>,
    ) {
        let (slots, cells) = (stretch.slots.clone(), &self.levels.cells);
        match (quantity, stretch.family.population()) {
            (Quantity::Weights, _) => stretch.neurons().for_each(|n| out.extend(self.external(n))),
            (Quantity::Variable(variable), None) => {
                out.extend(slots.map(|s| cells.get(s, variable)))
            }
            (Quantity::Variable(variable), Some(index)) => {
                let pool = self.populations[index].pool();
                out.extend(slots.map(|slot| pool.get(variable, slot)));
            }
            (Quantity::Output, None) => match lane {
                Some(lane) => out.extend(slots.map(|slot| self.levels.output(slot).at(lane))),
                None => out.extend(&cells.output[slots.start as usize..slots.end as usize]),
            },
            (Quantity::Output, Some(_)) => {
                let (start, neurons) = (out.len(), stretch.neurons());
                out.resize(start + stretch.len() as usize, 0.0);
                let fired = &self.fired[self.fired.partition_point(|&n| n < neurons.start)..];
                for neuron in fired.iter().take_while(|&&neuron| neuron < neurons.end) {
                    out[start + (neuron - neurons.start) as usize] += 1.0;
                }
            }
        }
    }

    /// Removes neurons, and counts the level synapses and the spike synapses that led to them.
    pub fn retire(&mut self, stretch: &Stretch) -> (u64, u64) {
        self.directory.remove(stretch.neurons());
        stretch.neurons().for_each(|neuron| drop(self.external.take(neuron, Option::is_none)));
        let Some(index) = stretch.family.population() else {
            return self.levels.retire(stretch.slots.clone());
        };
        let population = &mut self.populations[index];
        let dendrites =
            stretch.slots.clone().filter_map(|s| population.dendrites.take(s, Option::is_none));
        let level_inputs = dendrites.map(|cell| self.levels.retire(cell..cell + 1).0).sum();
        (level_inputs, population.retire(stretch.slots.clone()))
    }

    /// Frees the slots of terminated neurons, once no synapse leads to them.
    pub fn reclaim(&mut self) {
        self.levels.cells.reclaim();
        self.populations.iter_mut().for_each(Population::reclaim);
    }

    pub fn reset(&mut self) {
        self.levels.reset();
        self.populations.iter_mut().for_each(Population::reset);
        self.fired.clear();
    }
}
