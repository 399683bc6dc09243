//! The one implementation of [`Pool`], generic over a model's [`Dynamics`].

use std::marker::PhantomData;
use std::ops::Range;

use super::block::{BLOCK, Block};
use super::column::Column;
use super::drive::Share;
use super::dynamics::{DriveInto, Dynamics, Moment, Place, Tick, wide};
use super::kernel::{Marks, Pass, flush_negligible};
use super::schedule::Schedule;
use super::{Fill, Pool};
use crate::numeric::lines::{LANES, Lines, ones};

/// Negligible state is zeroed in the ticks that are multiples of this.
const FLUSH_INTERVAL: u64 = 32;

pub fn new<D: Dynamics<STATES, COEFFICIENTS>, const STATES: usize, const COEFFICIENTS: usize>(
    dt_ms: f64,
) -> Box<dyn Pool> {
    Box::new(Neurons::<D, STATES, COEFFICIENTS> {
        dt_ms,
        len: 0,
        ordinals: Lines::default(),
        state: std::array::from_fn(|_| Lines::default()),
        blocks: Vec::with_capacity(1),
        schedule: Schedule::default(),
        dynamics: PhantomData,
    })
}

struct Neurons<D, const STATES: usize, const COEFFICIENTS: usize> {
    dt_ms: f64,
    len: usize,
    ordinals: Lines<u32>,
    state: [Lines<f32>; STATES],
    blocks: Vec<Block<COEFFICIENTS>>,
    schedule: Schedule,
    dynamics: PhantomData<fn() -> D>,
}

/// Cuts a range of slots into its blocks, each with the offsets in it.
fn by_block(slots: &Range<u32>) -> impl DoubleEndedIterator<Item = (usize, Range<usize>)> + use<> {
    let (start, end) = (slots.start as usize, slots.end as usize);
    (start / BLOCK..end.div_ceil(BLOCK))
        .map(move |index| {
            let base = index * BLOCK;
            (index, start.max(base) - base..end.min(base + BLOCK) - base)
        })
        .filter(|(_, offsets)| !offsets.is_empty())
}

impl<D: Dynamics<STATES, COEFFICIENTS>, const STATES: usize, const COEFFICIENTS: usize>
    Neurons<D, STATES, COEFFICIENTS>
{
    fn place(variable: u8) -> Option<Place> {
        D::PLACES.iter().find(|(entry, _)| *entry == variable).map(|&(_, place)| place)
    }

    fn parameter(&self, variable: u8, slot: usize) -> f64 {
        self.blocks[slot / BLOCK].parameters(slot % BLOCK).get(variable)
    }

    fn load(&self, slot: usize) -> [f32; STATES] {
        std::array::from_fn(|column| self.state[column].as_flattened()[slot])
    }

    fn store(&mut self, slot: usize, values: [f32; STATES]) {
        for (column, value) in self.state.iter_mut().zip(values) {
            column.as_flattened_mut()[slot] = value;
        }
        self.stir(slot / BLOCK, 1 << (slot % BLOCK / LANES));
    }

    /// Notes that the fleeting columns of these lines may have been written.
    #[inline(always)]
    fn stir(&mut self, block: usize, lines: u32) {
        if D::FLEETING != 0 {
            self.blocks[block].stirred_lines |= lines;
        }
    }

    fn write(&mut self, place: Place, slot: usize, value: f64) {
        let (column, value) = match place {
            Place::Plain(column) | Place::Gated { column, .. } => (column, value),
            Place::Negated(column) => (column, -value),
            Place::Relative { column, rest } => (column, value - self.parameter(rest, slot)),
            Place::Wide(column) => {
                let mut values = self.load(slot);
                wide::set(&mut values, column, value);
                return self.store(slot, values);
            }
        };
        self.state[column].as_flattened_mut()[slot] = value as f32;
    }

    fn resize(&mut self, len: usize) {
        self.len = len;
        self.ordinals.resize(len);
        for column in &mut self.state {
            column.resize(len);
        }
        let first_changed = self.blocks.len().min(len.div_ceil(BLOCK)).saturating_sub(1);
        let dt_ms = self.dt_ms;
        self.blocks.resize_with(len.div_ceil(BLOCK), || Block::new(D::VARIABLES, dt_ms));
        for (index, block) in self.blocks.iter_mut().enumerate().skip(first_changed) {
            block.set_len(BLOCK.min(len - index * BLOCK));
        }
    }

    fn restore_default_state(&mut self, slots: Range<usize>) {
        for column in &mut self.state {
            column.as_flattened_mut()[slots.clone()].fill(0.0);
        }
        for &(variable, place) in D::PLACES {
            let default = D::VARIABLES[usize::from(variable)].default;
            if default != 0.0 {
                slots.clone().for_each(|slot| self.write(place, slot, default));
            }
        }
    }

    /// Sets a parameter. State that is stored relative to it keeps its absolute value.
    fn set_parameter(&mut self, variable: u8, slots: &Range<u32>, values: Fill<'_>) {
        for (_, place) in D::PLACES {
            if let &Place::Relative { column, rest } = place
                && rest == variable
            {
                for (nth, slot) in slots.clone().map(|slot| slot as usize).enumerate() {
                    let shift = self.parameter(rest, slot) - values.get(nth);
                    let stored = &mut self.state[column].as_flattened_mut()[slot];
                    *stored = (f64::from(*stored) + shift) as f32;
                }
            }
        }
        for (index, offsets) in by_block(slots) {
            let first = index * BLOCK + offsets.start - slots.start as usize;
            let values = match values {
                Fill::Each(values) => Fill::Each(&values[first..][..offsets.len()]),
                same => same,
            };
            self.blocks[index].set(variable, offsets, values);
        }
    }

    #[inline(always)]
    fn drive(&mut self, index: usize, offsets: &Range<usize>, into: (Share, usize), now: Tick) {
        if let Some(drive) = &mut self.blocks[index].drive
            && drive.has(into.0)
        {
            let ((share, column), first) = (into, index * BLOCK / LANES);
            let (column, neurons) = (&mut self.state[column][first..], &self.ordinals[first..]);
            let lines = drive.add(share, column, neurons, offsets.clone(), now);
            self.stir(index, lines);
        }
    }

    fn step_block(
        &mut self,
        index: usize,
        offsets: Range<usize>,
        now: Tick,
        forced: &[u32],
        outcome: &mut Outcome<'_>,
    ) {
        let base = index * BLOCK;
        if self.blocks[index].is_stale() {
            self.blocks[index].refresh(D::coefficients);
        }
        match D::DRIVE {
            DriveInto::EarlyInlet => {
                self.drive(index, &offsets, (Share::Weights, D::CHANNELS[0]), now);
            }
            DriveInto::Count(column) => self.drive(index, &offsets, (Share::Counts, column), now),
            DriveInto::LateInlet => {}
        }

        let mut marks = Marks::default();
        let mut pass = Pass {
            block: &self.blocks[index],
            state: &mut self.state,
            neurons: &self.ordinals,
            first_line: base / LANES,
            stirred_lines: self.blocks[index].stirred_lines,
            now,
        };
        let mut lines = pass.advance::<D>(&offsets, &mut marks);
        self.blocks[index].stirred_lines = pass.stirred_lines;
        let mut forced_marks = Marks::default();
        for offset in forced.iter().map(|&slot| slot as usize - base) {
            forced_marks[offset / LANES] |= 1 << (offset % LANES);
            lines |= 1 << (offset / LANES);
        }
        for line in ones(lines) {
            for lane in ones((marks[line] | forced_marks[line]).into()) {
                let [marked, forced] =
                    [marks[line], forced_marks[line]].map(|set| set >> lane & 1 == 1);
                self.settle(base + line * LANES + lane, marked, forced, now, outcome);
            }
        }

        if now.tick.is_multiple_of(FLUSH_INTERVAL) {
            for column in &mut self.state {
                flush_negligible(&mut column.as_flattened_mut()[base..][offsets.clone()]);
            }
        }
        if D::DRIVE == DriveInto::LateInlet {
            self.drive(index, &offsets, (Share::Excitatory, D::CHANNELS[0]), now);
            self.drive(index, &offsets, (Share::Inhibitory, D::CHANNELS[1]), now);
        }
    }

    /// Ends the tick of a neuron that the kernel marked, or that must fire.
    fn settle(
        &mut self,
        slot: usize,
        marked: bool,
        forced: bool,
        now: Tick,
        outcome: &mut Outcome<'_>,
    ) {
        let parameters = self.blocks[slot / BLOCK].parameters(slot % BLOCK);
        let mut state = self.load(slot);
        if state.iter().all(|value| value.is_finite()) {
            let neuron = self.ordinals.as_flattened()[slot];
            let moment = Moment { neuron, tick: now.tick, seed: now.seed };
            let mut spikes = if marked { D::settle(&mut state, parameters, moment) } else { 0 };
            if forced && spikes == 0 {
                D::fire(&mut state, parameters);
                spikes = 1;
            }
            outcome.fired.extend(std::iter::repeat_n(slot as u32, spikes as usize));
        } else {
            state = D::rest(parameters);
            outcome.broken.push(slot as u32);
        }
        self.store(slot, state);
    }
}

struct Outcome<'a> {
    fired: &'a mut Vec<u32>,
    broken: &'a mut Vec<u32>,
}

impl Fill<'_> {
    fn get(&self, nth: usize) -> f64 {
        match self {
            Self::Same(value) => *value,
            Self::Each(values) => values[nth],
        }
    }
}

impl<D: Dynamics<STATES, COEFFICIENTS>, const STATES: usize, const COEFFICIENTS: usize> Pool
    for Neurons<D, STATES, COEFFICIENTS>
{
    fn clone_box(&self) -> Box<dyn Pool> {
        Box::new(Self {
            ordinals: self.ordinals.clone(),
            state: self.state.clone(),
            blocks: self.blocks.clone(),
            schedule: self.schedule.clone(),
            ..*self
        })
    }

    fn init(&mut self, slots: Range<u32>, first_neuron: u32) {
        let range = slots.start as usize..slots.end as usize;
        if range.end > self.len {
            // Neurons made one by one leave columns behind, which a finished block gives back.
            if let Some(finished) = (self.len / BLOCK).checked_sub(1) {
                self.blocks[finished].refresh(D::coefficients);
            }
            self.resize(range.end);
        }
        for (nth, ordinal) in self.ordinals.as_flattened_mut()[range.clone()].iter_mut().enumerate()
        {
            *ordinal = first_neuron + nth as u32;
        }
        for (index, offsets) in by_block(&slots) {
            let block = &mut self.blocks[index];
            block.currents.fill(offsets.clone(), 0.0);
            for (variable, entry) in (0..).zip(D::VARIABLES).filter(|(_, entry)| !entry.state) {
                block.set(variable, offsets.clone(), Fill::Same(entry.default));
            }
        }
        self.schedule.clear(slots);
        self.restore_default_state(range);
    }

    fn truncate(&mut self, len: u32) {
        if (len as usize) < self.len {
            self.resize(len as usize);
            if self.blocks.len() < self.blocks.capacity() / 4 {
                self.blocks.shrink_to_fit();
            }
            self.schedule.truncate(len);
        }
    }

    fn neurons(&self) -> &[u32] {
        &self.ordinals.as_flattened()[..self.len]
    }

    fn set(&mut self, slots: Range<u32>, settings: &[(u8, Fill<'_>)]) {
        // Parameters go first, since state may be stored relative to them.
        for &(variable, values) in settings {
            if Self::place(variable).is_none() {
                self.set_parameter(variable, &slots, values);
            }
        }
        for &(variable, values) in settings {
            if let Some(place) = Self::place(variable) {
                for (nth, slot) in slots.clone().enumerate() {
                    self.write(place, slot as usize, values.get(nth));
                }
            }
        }
    }

    fn get(&self, variable: u8, slot: u32) -> f32 {
        let slot = slot as usize;
        let stored = |column: usize| self.state[column].as_flattened()[slot];
        match Self::place(variable) {
            None => self.parameter(variable, slot) as f32,
            Some(Place::Gated { void_while, .. }) if stored(void_while) > 0.0 => 0.0,
            Some(Place::Plain(column) | Place::Wide(column) | Place::Gated { column, .. }) => {
                stored(column)
            }
            Some(Place::Negated(column)) => 0.0 - stored(column),
            Some(Place::Relative { column, rest }) => {
                (f64::from(stored(column)) + self.parameter(rest, slot)) as f32
            }
        }
    }

    fn parameters(&self, variable: u8, slots: &[u32]) -> Vec<f64> {
        slots.iter().map(|&slot| self.parameter(variable, slot as usize)).collect()
    }

    fn state(&self) -> Vec<&[f32]> {
        self.state.iter().map(|column| column.as_flattened()).collect()
    }

    fn state_mut(&mut self, slots: Range<u32>) -> Vec<&mut [f32]> {
        by_block(&slots).for_each(|(index, _)| self.stir(index, u32::MAX));
        let slots = slots.start as usize..slots.end as usize;
        self.state.iter_mut().map(|column| &mut column.as_flattened_mut()[slots.clone()]).collect()
    }

    fn spike_ticks(&self, slot: u32) -> &[u64] {
        self.schedule.of(slot)
    }

    fn set_current(&mut self, slot: u32, current: f32) {
        let offset = slot as usize % BLOCK;
        self.blocks[slot as usize / BLOCK].currents.fill(offset..offset + 1, current);
    }

    fn set_spike_ticks(&mut self, slot: u32, ticks: &[u64]) {
        self.schedule.replace(slot, ticks);
    }

    fn inlet(&mut self, channel: u8) -> &mut [f32] {
        &mut self.state[D::CHANNELS[usize::from(channel)]].as_flattened_mut()[..self.len]
    }

    fn store_decay(&self, slot: u32) -> f32 {
        let (block, offset) = (&self.blocks[slot as usize / BLOCK], slot as usize % BLOCK);
        D::store_decay(&if block.is_stale() {
            D::coefficients(block.parameters(offset))
        } else {
            block.coefficients.each_ref().map(|column| column.get(offset))
        })
    }

    fn step(
        &mut self,
        slots: Range<u32>,
        tick: u64,
        seed: u64,
        forced: &[u32],
        fired: &mut Vec<u32>,
        broken: &mut Vec<u32>,
    ) {
        if let Some(column) = D::SCHEDULE {
            for (slot, spikes) in self.schedule.due(tick, slots.clone()) {
                self.state[column].as_flattened_mut()[slot as usize] += spikes as f32;
            }
        }
        let (now, before) = (Tick { tick, seed, dt_ms: self.dt_ms }, [fired.len(), broken.len()]);
        let (mut outcome, mut blocks) = (Outcome { fired, broken }, by_block(&slots));
        // Going back and forth, each tick begins with the blocks that the last left in cache.
        let backwards = tick % 2 == 1;
        while let Some((index, offsets)) =
            if backwards { blocks.next_back() } else { blocks.next() }
        {
            let before_block =
                |block| forced.partition_point(|&slot| slot as usize / BLOCK < block);
            let here = &forced[before_block(index)..before_block(index + 1)];
            self.step_block(index, offsets, now, here, &mut outcome);
        }
        if backwards {
            fired[before[0]..].sort_unstable();
            broken[before[1]..].sort_unstable();
        }
    }

    fn reset(&mut self) {
        for block in &mut self.blocks {
            block.currents = Column::default();
        }
        self.restore_default_state(0..self.len);
    }
}
