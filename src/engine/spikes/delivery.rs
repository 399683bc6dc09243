//! The hot path: filing spikes in the calendar, and adding their weights on arrival.
//!
//! A target adds spikes in order of (tick sent, source, synapse). Within one day of the calendar a
//! longer delay means an earlier tick, so sorting a day by delay and source fixes that order
//! whichever shard's spikes were filed first.

use std::cmp::Reverse;

use super::{
    Flight, Instant, SpikeSynapses,
    prefetch::prefetch,
    row::{Row, Run},
};
use crate::{
    engine::neurons::Neurons,
    order::{NeuronSet, Spike, SpokenSpike},
};

/// How many flights ahead a row, its run and the run's synapses are fetched. Each needs the last.
const AHEAD: [usize; 3] = [18, 12, 6];
/// The words fetched ahead of a run; the hardware follows on from there.
const PREFETCHED_WORDS: usize = 256;
const LINE_WORDS: usize = 16;

impl SpikeSynapses {
    pub fn resume(&mut self, next_tick: u64) {
        self.calendars.iter_mut().for_each(|calendar| calendar.resume(next_tick));
    }

    /// Files spikes, which should be ascending, under the ticks in which they arrive.
    #[inline]
    pub fn file(&mut self, spikes: &[Spike], neurons: &Neurons) {
        spikes.iter().take(32).for_each(|spike| prefetch(self.rows.get(spike.neuron)));
        for (index, &spike) in spikes.iter().enumerate() {
            if let Some(next) = spikes.get(index + 2) {
                let runs = self.rows.get(next.neuron).runs();
                runs.iter().step_by(2).take(32).for_each(prefetch);
            }
            if self.file_one(spike, self.newest_connect, 0) {
                self.file_instants(spike.neuron, neurons);
            }
        }
    }

    /// Files a spike's arrivals from the tick `first` on. Returns whether it also has synapses that
    /// act within its own tick, before their targets step.
    #[inline]
    pub(super) fn file_one(&mut self, spike: Spike, newest: u32, first: u64) -> bool {
        let Spike { tick, neuron: source } = spike;
        let Some(row) = self.rows.written(source) else { return false };
        let (mut hint, mut filed, mut is_instant) = (0, [None; 2], false);
        for (index, run) in (0..).zip(row.runs()) {
            let (delay, late) = (run.key.delay, run.key.port.is_late());
            if delay != row.runs()[hint as usize].key.delay {
                hint = index;
            }
            let due = tick + u64::from(delay);
            if delay == 0 && !late {
                is_instant = true;
            } else if due >= first && filed[usize::from(late)].replace(delay) != Some(delay) {
                self.calendars[usize::from(late)].file(due, Flight { source, delay, hint, newest });
            }
        }
        let longest = row.runs().last().map_or(0, |run| run.key.delay);
        row.busy_until = row.busy_until.max(tick + u64::from(longest));
        is_instant
    }

    /// Spikes without delay wait for their target's stage, when all of them are known.
    fn file_instants(&mut self, source: u32, neurons: &Neurons) {
        let mut instants = std::mem::take(&mut self.instants);
        let row = self.rows.get(source);
        for (_, run) in row.runs_of(0, 0).filter(|(_, run)| !run.key.port.is_late()) {
            let family = run.key.family;
            self.each_synapse(row, run, |port, target, weight| {
                if let Some(stage) =
                    neurons.stage(family, neurons.slot_behind(family, port, target))
                {
                    let instant = Instant { source, family, port, target, weight };
                    instants.entry(stage).or_default().push(instant);
                }
            });
        }
        self.instants = instants;
    }

    #[inline]
    pub fn first_due_stage(&self) -> Option<u32> {
        self.instants.first_key_value().map(|(&stage, _)| stage)
    }

    #[inline]
    pub fn deliver_instants(&mut self, stage: u32, neurons: &mut Neurons) {
        let Some(mut instants) = self.instants.remove(&stage) else { return };
        instants.sort_by_key(|instant| instant.source);
        for Instant { family, port, target, weight, .. } in instants {
            neurons.receive(family, port, target, weight);
        }
    }

    /// Sends one spike for `source` to `targets`, to arrive in `tick`.
    pub fn speak(&mut self, source: u32, targets: NeuronSet, tick: u64) {
        if let Some(row) = self.rows.written(source) {
            row.busy_until = row.busy_until.max(tick);
            self.spoken.push(SpokenSpike { source, newest: self.newest_connect, targets });
        }
    }

    fn deliver_spoken(&mut self, late: bool, neurons: &mut Neurons) {
        for spike in &self.spoken {
            let row = self.rows.get(spike.source);
            for run in row.runs().iter().filter(|run| carries(run, late, spike.newest)) {
                let family = run.key.family;
                self.each_synapse(row, run, |port, target, weight| {
                    let neuron = neurons.living(family, neurons.slot_behind(family, port, target));
                    if neuron.is_some_and(|neuron| spike.targets.contains(neuron)) {
                        neurons.receive(family, port, target, weight);
                    }
                });
            }
        }
        if late {
            self.spoken.clear();
        }
    }

    /// Delivers what arrives in `tick` before the neurons step or, if `late`, after. Returns the
    /// words read, as a measure of the work.
    #[inline]
    pub fn deliver(&mut self, tick: u64, late: bool, neurons: &mut Neurons) -> u64 {
        if !self.spoken.is_empty() {
            self.deliver_spoken(late, neurons);
        }
        let Some(mut flights) = self.calendars[usize::from(late)].take(tick) else { return 0 };
        let order = |flight: &Flight| (Reverse(flight.delay), flight.source);
        if !flights.is_sorted_by_key(order) {
            flights.sort_by_key(order);
        }
        flights.iter().take(AHEAD[2]).for_each(|flight| self.prefetch_synapses(flight));
        let mut words = 0;
        for (index, flight) in flights.iter().enumerate() {
            self.prefetch_ahead(&flights[index..]);
            let row = self.rows.get(flight.source);
            for (index, run) in row.runs_of(flight.delay, flight.hint) {
                if carries(run, late, flight.newest) {
                    let inlet = neurons.inlet(run.key.family, run.key.port);
                    if !inlet.is_some_and(|inlet| row.add_to(index, inlet)) {
                        self.deliver_one_by_one(row, run, neurons);
                    }
                    words += 8 + row.payload(run).len() as u64;
                }
            }
        }
        self.calendars[usize::from(late)].recycle(flights);
        words
    }

    #[inline(always)]
    fn prefetch_ahead(&self, flights: &[Flight]) {
        if let Some(flight) = flights.get(AHEAD[0]) {
            prefetch(self.rows.get(flight.source));
        }
        if let Some(flight) = flights.get(AHEAD[1]) {
            let runs = self.rows.get(flight.source).runs().iter();
            runs.skip((flight.hint as usize).saturating_sub(1)).take(3).for_each(prefetch);
        }
        if let Some(flight) = flights.get(AHEAD[2]) {
            self.prefetch_synapses(flight);
        }
    }

    #[inline(always)]
    fn prefetch_synapses(&self, flight: &Flight) {
        let row = self.rows.get(flight.source);
        if let Some(run) = row.runs().get(flight.hint as usize) {
            let words = row.payload(run);
            let words = &words[..words.len().min(PREFETCHED_WORDS)];
            words.iter().step_by(LINE_WORDS).chain(words.last()).for_each(prefetch);
        }
    }

    #[inline(never)]
    fn deliver_one_by_one(&self, row: &Row, run: &Run, neurons: &mut Neurons) {
        let family = run.key.family;
        self.each_synapse(row, run, |port, target, weight| {
            neurons.receive(family, port, target, weight)
        });
    }
}

#[inline(always)]
fn carries(run: &Run, late: bool, newest: u32) -> bool {
    run.key.port.is_late() == late && run.key.born <= newest
}
