//! The state of level neurons, as columns indexed by slot, and the agenda of those to recompute.

use std::{collections::BTreeMap, ops::Range};

use crate::{
    engine::{
        directory::Family,
        paged::Paged,
        roster::{Roster, shorten},
    },
    model::{self, Form, Level, Role},
    order::{Combine, ModelId},
};

/// What a cell computes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Duty {
    Plain,
    Leaky,
    Softmax,
    /// Sums the level synapses of a spiking neuron of this family.
    Dendrite(Family),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Traits {
    pub duty: Duty,
    pub model: ModelId,
    pub activation: ModelId,
    pub combine: Combine,
}

impl Traits {
    pub fn neuron(model: ModelId, activation: ModelId, combine: Combine) -> Self {
        let duty = match level(model).form {
            Form::Plain => Duty::Plain,
            Form::Leaky => Duty::Leaky,
            Form::Softmax => Duty::Softmax,
        };
        Self { duty, model, activation, combine }
    }

    pub fn dendrite(family: Family) -> Self {
        Self { duty: Duty::Dendrite(family), model: 0, activation: 0, combine: Combine::Sum }
    }
}

pub fn level(id: ModelId) -> &'static Level {
    model::get(id).level().expect("a cell has a level model")
}

/// On the agenda of this tick or the next.
const QUEUED: u8 = 1;
/// Emits its held value for the ticks of a Pass.
pub const PASSED: u8 = 2;
/// Emits its held value still, having no incoming synapse.
pub const KEPT: u8 = 4;
/// Was just passed, so it emits even an unchanged value.
pub const ANNOUNCE: u8 = 8;

/// The state that few cells need.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Extra {
    pub held: f32,
    /// The weights of the spikes that have arrived in this tick.
    pub spikes: f32,
    pub state: f32,
    pub tau_ms: f32,
    pub gain: f32,
    /// A dendrite's neuron, as a slot of its population.
    pub soma: u32,
}

#[derive(Clone, Default)]
pub struct Cells {
    pub roster: Roster,
    pub neuron: Vec<u32>,
    pub traits: Vec<Traits>,
    pub flags: Vec<u8>,
    pub bias: Vec<f32>,
    pub shape: Vec<f32>,
    pub stimulus: Vec<f32>,
    pub output: Vec<f32>,
    pub extra: Paged<Extra>,
    stage: Vec<u32>,
    /// The number of living cells at each stage.
    census: BTreeMap<u32, u32>,
    /// The slots of each softmax group, by its first neuron.
    softmax: BTreeMap<u32, Range<u32>>,
    /// The cells to recompute in this tick, by stage.
    agenda: BTreeMap<u32, Vec<u32>>,
    /// The first stage of this tick that has not run; `None` between ticks.
    open_stage: Option<u32>,
    next_tick: Vec<u32>,
}

fn write<T: Clone>(column: &mut Vec<T>, slots: &Range<u32>, value: T) {
    let (start, end) = (slots.start as usize, slots.end as usize);
    if start < column.len() {
        column[start..end].fill(value);
    } else {
        column.resize(end, value);
    }
}

impl Cells {
    /// Adds cells whose variables are all 0.
    pub fn add(&mut self, neurons: Range<u32>, traits: Traits, stage: u32) -> Range<u32> {
        let count = neurons.end - neurons.start;
        let slots = self.roster.enrol(count);
        write(&mut self.neuron, &slots, 0);
        self.neuron[slots.start as usize..]
            .iter_mut()
            .zip(neurons.clone())
            .for_each(|(a, b)| *a = b);
        write(&mut self.traits, &slots, traits);
        write(&mut self.stage, &slots, stage);
        write(&mut self.flags, &slots, 0);
        for column in [&mut self.bias, &mut self.shape, &mut self.stimulus, &mut self.output] {
            write(column, &slots, 0.0);
        }
        *self.census.entry(stage).or_default() += count;
        if traits.duty == Duty::Softmax {
            self.softmax.insert(neurons.start, slots.clone());
        }
        slots.clone().for_each(|slot| self.mark(slot));
        slots
    }

    /// Returns the number of spike synapses that led to the cells.
    pub fn retire(&mut self, slots: Range<u32>) -> u64 {
        let spike_inputs = self.roster.retire(slots.clone());
        let mut bereaved = Vec::new();
        for slot in slots {
            // For good, so that nothing queues the slot for the cell that takes it next.
            self.claim(slot);
            self.leave_stage(slot);
            self.extra.take(slot, |extra| *extra == Extra::default());
            if self.traits[slot as usize].duty == Duty::Softmax {
                bereaved.push(self.softmax_group(slot));
            }
        }
        bereaved.dedup();
        for group in bereaved {
            let survivor = self.softmax_members(group).next();
            match survivor {
                Some(survivor) => self.mark(survivor),
                None => drop(self.softmax.remove(&group)),
            }
        }
        spike_inputs
    }

    pub fn reclaim(&mut self) {
        self.next_tick.retain(|&slot| self.roster.is_alive(slot));
        self.roster.reclaim();
        let len = self.roster.len();
        shorten(&mut self.neuron, len);
        shorten(&mut self.traits, len);
        shorten(&mut self.stage, len);
        shorten(&mut self.flags, len);
        for column in [&mut self.bias, &mut self.shape, &mut self.stimulus, &mut self.output] {
            shorten(column, len);
        }
    }

    /// The first neuron of a softmax cell's group.
    pub fn softmax_group(&self, slot: u32) -> u32 {
        let groups_so_far = self.softmax.range(..=self.neuron[slot as usize]).next_back();
        *groups_so_far.expect("a softmax cell has a group").0
    }

    pub fn softmax_members(&self, group: u32) -> impl Iterator<Item = u32> + '_ {
        // A terminated member's slot may have gone to another neuron.
        let slots = self.softmax[&group].clone().zip(group..);
        slots
            .filter(|&(slot, neuron)| {
                self.roster.is_alive(slot) && self.neuron[slot as usize] == neuron
            })
            .map(|(slot, _)| slot)
    }

    fn role(&self, slot: u32, variable: u8) -> Role {
        level(self.traits[slot as usize].model).roles[usize::from(variable)]
    }

    pub fn set(&mut self, slot: u32, variable: u8, value: f32, dt_ms: f64) {
        match self.role(slot, variable) {
            Role::Bias => self.bias[slot as usize] = value,
            Role::Threshold => self.bias[slot as usize] = -value,
            Role::Shape => self.shape[slot as usize] = value,
            Role::State => self.extra.get_mut(slot).state = value,
            Role::Tau => {
                let extra = self.extra.get_mut(slot);
                (extra.tau_ms, extra.gain) = (value, model::leaky_gain(value, dt_ms));
            }
        }
        self.mark(slot);
    }

    pub fn get(&self, slot: u32, variable: u8) -> f32 {
        match self.role(slot, variable) {
            Role::Bias => self.bias[slot as usize],
            Role::Threshold => -self.bias[slot as usize],
            Role::Shape => self.shape[slot as usize],
            Role::State => self.extra.get(slot).state,
            Role::Tau => self.extra.get(slot).tau_ms,
        }
    }

    pub fn stage(&self, slot: u32) -> u32 {
        self.stage[slot as usize]
    }

    pub fn set_stage(&mut self, slot: u32, stage: u32) {
        self.leave_stage(slot);
        self.stage[slot as usize] = stage;
        *self.census.entry(stage).or_default() += 1;
    }

    fn leave_stage(&mut self, slot: u32) {
        let stage = self.stage(slot);
        let count = self.census.get_mut(&stage).expect("a living cell is counted");
        *count -= 1;
        if *count == 0 {
            self.census.remove(&stage);
        }
    }

    pub fn first_stage_after(&self, stage: u32) -> Option<u32> {
        self.census.range(stage.checked_add(1)?..).next().map(|(&stage, _)| stage)
    }

    /// Puts a cell on the agenda: this tick's if its stage is still to run, otherwise the next's.
    #[inline]
    pub fn mark(&mut self, slot: u32) {
        if self.claim(slot) {
            self.enqueue(slot);
        }
    }

    /// Flags a cell as queued, and says whether it was not yet.
    #[inline]
    pub fn claim(&mut self, slot: u32) -> bool {
        let flags = &mut self.flags[slot as usize];
        let idle = *flags & QUEUED == 0;
        *flags |= QUEUED;
        idle
    }

    fn enqueue(&mut self, slot: u32) {
        let stage = self.stage(slot);
        if self.open_stage.is_some_and(|open| stage >= open) {
            self.agenda.entry(stage).or_default().push(slot);
        } else {
            self.next_tick.push(slot);
        }
    }

    pub fn receive_spike(&mut self, slot: u32, weight: f32) {
        if self.roster.is_alive(slot) {
            self.extra.get_mut(slot).spikes += weight;
            self.mark(slot);
        }
    }

    #[inline]
    pub fn begin_tick(&mut self) {
        self.open_stage = Some(0);
        for slot in std::mem::take(&mut self.next_tick) {
            if self.roster.is_alive(slot) {
                self.enqueue(slot);
            }
        }
    }

    #[inline]
    pub fn first_due_stage(&self) -> Option<u32> {
        self.agenda.first_key_value().map(|(&stage, _)| stage)
    }

    /// Closes a stage, and returns its cells. They stay queued until [`Self::dequeue`].
    #[inline]
    pub fn take_stage(&mut self, stage: u32) -> Option<Vec<u32>> {
        self.open_stage = Some(stage + 1);
        self.agenda.remove(&stage)
    }

    pub fn dequeue(&mut self, slot: u32) {
        self.flags[slot as usize] &= !QUEUED;
    }

    #[inline]
    pub fn close_stages(&mut self) {
        self.open_stage = None;
    }

    pub fn is_settled(&self) -> bool {
        self.next_tick.is_empty()
    }

    pub fn reset(&mut self) {
        self.stimulus.fill(0.0);
        self.output.fill(0.0);
        self.flags.iter_mut().for_each(|flags| *flags &= QUEUED);
        self.extra.values_mut().for_each(|extra| (extra.state, extra.spikes) = (0.0, 0.0));
        (0..self.roster.len()).for_each(|slot| self.mark(slot));
    }
}
