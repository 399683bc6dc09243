//! Recomputes the due cells of one stage, in one lane or a batch of them.
//!
//! Each cell sums its inputs in order of creation. When it comes to a block it waits there, and
//! the blocks then run oldest first for all their waiting cells at once, which keeps that order.

use std::collections::BTreeMap;

use super::{
    Levels,
    blocks::Operands,
    cells::{ANNOUNCE, Duty, KEPT, PASSED, level},
    lanes::Signal,
    wiring::{Input, Waiting},
};
use crate::{
    engine::{pattern::NONE, roster::Status},
    model,
    numeric::{math::all_finite, simd},
    order::{Combine, Fault},
};

/// Sums become outputs so many at a time, which stay in the nearest cache meanwhile.
const VALUES_AT_ONCE: usize = 4096;

/// By (the block's Connect, the block).
type Queues = BTreeMap<(u32, u32), Vec<Waiting>>;

#[derive(Clone, Default)]
pub struct Scratch {
    /// For each due cell and lane: its sum, then its input, then its output.
    values: Vec<f32>,
    operands: Operands,
    /// The cells that something is spoken to, ascending.
    spoken_to: Vec<u32>,
}

/// What running a stage came to.
#[derive(Default)]
pub struct Outcome {
    /// Roughly the nanoseconds spent.
    pub work: u64,
    pub fault: Option<Fault>,
}

impl Outcome {
    fn note(&mut self, fault: Fault) {
        self.fault = Some(self.fault.map_or(fault, |first| first.min(fault)));
    }
}

impl Levels {
    #[inline]
    pub fn run_stage(&mut self, stage: u32, tick: u64) -> Outcome {
        match self.cells.take_stage(stage) {
            Some(due) => self.recompute(due, tick),
            None => Outcome::default(),
        }
    }

    fn recompute(&mut self, mut due: Vec<u32>, tick: u64) -> Outcome {
        self.wave += 1;
        self.complete_softmax_groups(&mut due);
        due.iter().for_each(|&slot| self.cells.dequeue(slot));
        let mut scratch = std::mem::take(&mut self.scratch.0);
        let mut outcome = Outcome::default();
        simd::vectorize(
            #[inline(always)]
            || {
                if self.lanes.count == 1 {
                    self.run::<true>(&due, &mut scratch, tick, &mut outcome);
                } else {
                    self.emit_held(&mut due, &mut scratch.values, tick, &mut outcome);
                    self.run::<false>(&due, &mut scratch, tick, &mut outcome);
                }
            },
        );
        self.scratch.0 = scratch;
        outcome
    }

    /// Takes out of a batch the cells whose inputs do not matter, since they are passed.
    #[inline(always)]
    fn emit_held(
        &mut self,
        due: &mut Vec<u32>,
        values: &mut Vec<f32>,
        tick: u64,
        outcome: &mut Outcome,
    ) {
        values.resize(self.lanes.count, 0.0);
        let mut kept = 0;
        for index in 0..due.len() {
            let (slot, cells) = (due[index], &self.cells);
            if cells.flags[slot as usize] & (PASSED | KEPT) != 0
                && cells.traits[slot as usize].duty == Duty::Plain
            {
                self.emit(slot, values, tick, outcome);
            } else {
                due[kept] = slot;
                kept += 1;
            }
        }
        due.truncate(kept);
    }

    /// Compiled once for a single lane, where every loop over lanes vanishes, and once for batches.
    #[inline(always)]
    fn run<const SINGLE: bool>(
        &mut self,
        due: &[u32],
        scratch: &mut Scratch,
        tick: u64,
        outcome: &mut Outcome,
    ) {
        let lanes = if SINGLE { 1 } else { self.lanes.count };
        scratch.values.clear();
        scratch.values.resize(due.len() * lanes, 0.0);
        self.combine_inputs::<SINGLE>(due, scratch);
        let (mut due, mut rest) = (due, &mut scratch.values[..]);
        while !due.is_empty() {
            let run;
            (run, due) = due.split_at(self.like_cells(due, (VALUES_AT_ONCE / lanes).max(1)));
            let values;
            (values, rest) = rest.split_at_mut(run.len() * lanes);
            self.finish(run, values, lanes, tick, outcome);
        }
    }

    /// Takes like cells from their sums to their outputs.
    #[inline(always)]
    fn finish(
        &mut self,
        run: &[u32],
        values: &mut [f32],
        lanes: usize,
        tick: u64,
        outcome: &mut Outcome,
    ) {
        let mut failed = Vec::new();
        for (index, &slot) in run.iter().enumerate() {
            let values = &mut values[index * lanes..][..lanes];
            self.add_own_inputs(slot, values);
            if !all_finite(values) {
                for (lane, value) in values.iter_mut().enumerate().filter(|(_, x)| !x.is_finite()) {
                    *value = 0.0;
                    failed.push(index * lanes + lane);
                }
            }
            outcome.work += (20 + u64::from(self.inputs.get(slot).synapses / 8)) * lanes as u64;
        }
        let first = run[0] as usize;
        let (traits, shape) = (self.cells.traits[first], self.cells.shape[first]);
        if traits.duty == Duty::Leaky {
            run.iter().zip(&mut *values).for_each(|(&slot, x)| *x = self.leak(slot, *x));
        }
        if !matches!(traits.duty, Duty::Dendrite(_)) {
            level(traits.activation).activate_lanes(values, lanes, shape);
        }
        failed.into_iter().for_each(|at| values[at] = f32::NAN);
        for (index, &slot) in run.iter().enumerate() {
            self.emit(slot, &mut values[index * lanes..][..lanes], tick, outcome);
        }
    }

    /// A softmax group is computed whole if any member is due. Leaves `due` ascending.
    fn complete_softmax_groups(&mut self, due: &mut Vec<u32>) {
        due.sort_unstable();
        let cells = &mut self.cells;
        let softmax = due.iter().filter(|&&slot| cells.traits[slot as usize].duty == Duty::Softmax);
        let mut groups: Vec<_> = softmax.map(|&slot| cells.softmax_group(slot)).collect();
        if groups.is_empty() {
            return;
        }
        groups.dedup();
        for group in groups {
            let members: Vec<_> = cells.softmax_members(group).collect();
            due.extend(members.into_iter().filter(|&slot| cells.claim(slot)));
        }
        // By neuron, since another cell may have taken a slot between two members.
        due.sort_unstable_by_key(|&slot| cells.neuron[slot as usize]);
    }

    #[inline(always)]
    pub(super) fn tap<const SINGLE: bool>(&self, tap: u32) -> Signal<'_> {
        let standing = self.taps.value[tap as usize];
        if SINGLE {
            Signal::Steady(standing)
        } else {
            self.lanes.signal(self.taps.series[tap as usize], standing)
        }
    }

    #[inline(always)]
    fn combine_inputs<const SINGLE: bool>(&self, due: &[u32], scratch: &mut Scratch) {
        let lanes = if SINGLE { 1 } else { self.lanes.count };
        scratch.spoken_to.clear();
        scratch.spoken_to.extend(self.taps.spoken.values().flat_map(|cells| cells.keys()));
        scratch.spoken_to.sort_unstable();
        let mut queues = Queues::new();
        for (index, &slot) in (0..).zip(due) {
            let sums = &mut scratch.values[index as usize * lanes..][..lanes];
            let spoken_to = scratch.spoken_to.binary_search(&slot).is_ok();
            if spoken_to || self.cells.traits[slot as usize].combine != Combine::Sum {
                self.combine_one_by_one::<SINGLE>(slot, spoken_to, sums);
            } else {
                self.sum_until_block::<SINGLE>(slot, index, 0, sums, &mut queues);
            }
        }
        while let Some(((_, block), waiting)) = queues.pop_first() {
            let (values, operands) = (&mut scratch.values, &mut scratch.operands);
            self.run_block::<SINGLE>(self.block(block), &waiting, values, operands);
            for Waiting { index, resume, .. } in waiting {
                let sums = &mut scratch.values[index as usize * lanes..][..lanes];
                self.sum_until_block::<SINGLE>(
                    due[index as usize],
                    index,
                    resume,
                    sums,
                    &mut queues,
                );
            }
        }
    }

    #[inline(always)]
    fn sum_until_block<const SINGLE: bool>(
        &self,
        slot: u32,
        index: u32,
        from: u32,
        sums: &mut [f32],
        queues: &mut Queues,
    ) {
        for (resume, &input) in (from + 1..).zip(&self.inputs.get(slot).list[from as usize..]) {
            match input {
                Input::Synapse { tap, weight, .. } => {
                    self.tap::<SINGLE>(tap).fold(sums, |sum, x| weight.mul_add(x, sum))
                }
                Input::Block { block, column } => {
                    let queue =
                        queues.entry((self.block(block).pattern.connect, block)).or_default();
                    return queue.push(Waiting { index, resume, column });
                }
                Input::Removed => {}
            }
        }
    }

    /// Visits (tap, weight) for each synapse that one input stands for.
    #[inline(always)]
    fn each_synapse(&self, input: Input, mut visit: impl FnMut(u32, f32)) {
        match input {
            Input::Synapse { tap, weight, .. } => visit(tap, weight),
            Input::Block { block, column } => {
                let block = self.block(block);
                block.pattern.fan_in(
                    column,
                    #[inline(always)]
                    |row, weight| match block.taps[row as usize] {
                        NONE => {}
                        tap => visit(tap, weight),
                    },
                );
            }
            Input::Removed => {}
        }
    }

    /// The general way: any combination, with spoken values in place of taps.
    #[inline(always)]
    fn combine_one_by_one<const SINGLE: bool>(&self, slot: u32, spoken_to: bool, into: &mut [f32]) {
        let combine = self.cells.traits[slot as usize].combine;
        let mut count = 0u32;
        for &input in &self.inputs.get(slot).list {
            self.each_synapse(
                input,
                #[inline(always)]
                |tap, w| {
                    let spoken = if spoken_to { self.spoken_value(tap, slot) } else { None };
                    let signal = spoken.map_or(self.tap::<SINGLE>(tap), Signal::Steady);
                    match combine {
                        Combine::Sum | Combine::Mean => signal.fold(into, |y, x| w.mul_add(x, y)),
                        _ if count == 0 => signal.fold(into, |_, x| w * x),
                        Combine::Product => signal.fold(into, |y, x| y * (w * x)),
                        Combine::Max => signal.fold(into, |y, x| y.max(w * x)),
                        Combine::Min => signal.fold(into, |y, x| y.min(w * x)),
                    }
                    count += 1;
                },
            );
        }
        if combine == Combine::Mean && count > 0 {
            into.iter_mut().for_each(|sum| *sum /= count as f32);
        }
    }

    fn spoken_value(&self, tap: u32, slot: u32) -> Option<f32> {
        let value = self.taps.spoken.get(&tap)?.get(&slot)?.value;
        // A spoken spike comes on top of the source's own.
        let spiking = self.taps.taps[tap as usize].spiking;
        Some(if spiking { value + self.taps.value[tap as usize] } else { value })
    }

    #[inline(always)]
    fn add_own_inputs(&mut self, slot: u32, values: &mut [f32]) {
        let cells = &mut self.cells;
        let spikes =
            cells.extra.written(slot).map_or(0.0, |extra| std::mem::take(&mut extra.spikes));
        if spikes != 0.0 {
            cells.mark(slot);
        }
        let (series, bias) = (self.lanes.cells.get(slot).stimulus, cells.bias[slot as usize]);
        let stimulus = self.lanes.signal(series, cells.stimulus[slot as usize]);
        stimulus.fold(values, |levels, stimulus| ((levels + spikes) + stimulus) + bias);
    }

    /// How many of the first cells one call can activate: up to `most`, or a whole softmax group.
    #[inline(always)]
    fn like_cells(&self, due: &[u32], most: usize) -> usize {
        let cells = &self.cells;
        let (traits, shape) = (cells.traits[due[0] as usize], cells.shape[due[0] as usize]);
        let group = |slot| (traits.duty == Duty::Softmax).then(|| cells.softmax_group(slot));
        let first_group = group(due[0]);
        let alike = |&&slot: &&u32| {
            cells.traits[slot as usize] == traits
                && cells.shape[slot as usize] == shape
                && group(slot) == first_group
        };
        let most = if first_group.is_some() { due.len() } else { most };
        due.iter().take(most).take_while(alike).count()
    }

    /// Moves a leaky cell's state towards its input, and keeps it due while it moves.
    #[inline(always)]
    fn leak(&mut self, slot: u32, input: f32) -> f32 {
        let frozen = self.cells.flags[slot as usize] & (PASSED | KEPT) != 0;
        let extra = self.cells.extra.get_mut(slot);
        let state =
            if frozen { extra.state } else { model::leaky_step(extra.state, input, extra.gain) };
        if std::mem::replace(&mut extra.state, state) != state {
            self.cells.mark(slot);
        }
        state
    }

    /// Settles what a cell emits and, if that is news, hands it to the cell's taps.
    #[inline(always)]
    fn emit(&mut self, slot: u32, values: &mut [f32], tick: u64, outcome: &mut Outcome) {
        let cells = &mut self.cells;
        let (neuron, flags) = (cells.neuron[slot as usize], cells.flags[slot as usize]);
        cells.flags[slot as usize] &= !ANNOUNCE;
        // A dendrite hands on even a sum that is not finite, so that its neuron goes back to rest.
        let is_dendrite = matches!(cells.traits[slot as usize].duty, Duty::Dendrite(_));
        if flags & (PASSED | KEPT) != 0 {
            let series = self.lanes.cells.get(slot).held;
            self.lanes.signal(series, cells.extra.get(slot).held).fold(values, |_, held| held);
        } else if !all_finite(values) && !is_dendrite {
            for (tick, value) in (tick..).zip(&mut *values).filter(|(_, x)| !x.is_finite()) {
                outcome.note(Fault { tick, neuron });
                *value = 0.0;
            }
            cells.extra.written(slot).into_iter().for_each(|extra| extra.state = 0.0);
            cells.mark(slot);
        }
        let heard = cells.roster.status[slot as usize] == Status::Active;
        // Adding 0 turns -0 into 0, so that an unchanged output is the same to the bit.
        values.iter_mut().for_each(|value| *value = if heard { *value + 0.0 } else { 0.0 });

        let last = values[values.len() - 1];
        let before = std::mem::replace(&mut cells.output[slot as usize], last);
        if values.len() == 1 && before == last && !(heard && flags & ANNOUNCE != 0) {
            return;
        }
        let series = self.lanes.keep(values);
        if values.len() > 1 {
            self.lanes.cells.get_mut(slot).output = series;
        }
        self.emitted.push(slot);
        if !is_dendrite {
            self.spread(neuron, tick, last, series);
        }
    }
}
