//! The hot path: filing spikes in the calendar, and adding their weights on arrival.
//!
//! A target adds spikes in order of (tick sent, source, synapse). Within one day of the calendar a
//! longer delay means an earlier tick, so sorting a day by delay and source fixes that order
//! whichever shard's spikes were filed first.

use std::cmp::Reverse;

use super::{
    Flight, Instant, SpikeSynapses,
    row::{Contents, Row, Rows, Run},
};
use crate::{
    engine::{
        neurons::Neurons,
        prefetch::{prefetch, prefetch_words},
    },
    order::{NeuronSet, Spike, SpokenSpike},
};

/// How many flights ahead a row, its run and the run's synapses are fetched. Each needs the last.
const AHEAD: [usize; 3] = [18, 12, 6];
/// How many spikes ahead a row and its runs are fetched for filing.
const FILING_AHEAD: [usize; 2] = [12, 4];
/// The words fetched ahead of a run; the hardware follows on from there.
const PREFETCHED_WORDS: usize = 256;

impl SpikeSynapses {
    pub fn resume(&mut self, next_tick: u64) {
        self.calendars.iter_mut().for_each(|calendar| calendar.resume(next_tick));
    }

    /// Files spikes, which should be ascending, under the ticks in which they arrive.
    #[inline]
    pub fn file(&mut self, spikes: &[Spike], neurons: &Neurons) {
        let row = |spike: &Spike, rows: &Rows| prefetch(rows.get(spike.neuron));
        let runs = |spike: &Spike, rows: &Rows| {
            rows.get(spike.neuron).runs().iter().step_by(2).take(32).for_each(prefetch);
        };
        spikes.iter().take(FILING_AHEAD[0]).for_each(|spike| row(spike, &self.rows));
        spikes.iter().take(FILING_AHEAD[1]).for_each(|spike| runs(spike, &self.rows));
        for (index, &spike) in spikes.iter().enumerate() {
            spikes.get(index + FILING_AHEAD[0]).inspect(|next| row(next, &self.rows));
            spikes.get(index + FILING_AHEAD[1]).inspect(|next| runs(next, &self.rows));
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
        let longest = self.rows.get(source).runs().last().map_or(0, |run| run.delay);
        self.rows.keep_busy(source, tick + u64::from(longest));
        let (row, shortcut) = (self.rows.get(source), self.rows.shortcuts(source));
        let (mut hint, mut is_instant) = (0, false);
        for runs in row.runs().chunk_by(|a, b| a.delay == b.delay) {
            let (delay, due) = (runs[0].delay, tick + u64::from(runs[0].delay));
            let alone = matches!(runs, [run] if run.born <= newest);
            let flight = Flight {
                source,
                delay,
                newest,
                hint: hint as u32,
                shortcut: shortcut(hint, alone),
            };
            let mut filed = [false; 2];
            for late in runs.iter().map(|run| run.form.port.is_late()) {
                if delay == 0 && !late {
                    is_instant = true;
                } else if due >= first && !std::mem::replace(&mut filed[usize::from(late)], true) {
                    self.calendars[usize::from(late)].file(due, flight);
                }
            }
            hint += runs.len();
        }
        is_instant
    }

    /// Spikes without delay wait for their target's stage, when all of them are known.
    fn file_instants(&mut self, source: u32, neurons: &Neurons) {
        let mut instants = std::mem::take(&mut self.instants);
        let row = self.rows.get(source);
        for (_, run) in row.runs_of(0, 0).filter(|(_, run)| !run.form.port.is_late()) {
            let family = run.form.family;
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
        if self.rows.keep_busy(source, tick) {
            self.spoken.push(SpokenSpike { source, newest: self.newest_connect, targets });
        }
    }

    fn deliver_spoken(&mut self, late: bool, neurons: &mut Neurons) {
        for spike in &self.spoken {
            let row = self.rows.get(spike.source);
            for run in row.runs().iter().filter(|run| carries(run, late, spike.newest)) {
                let family = run.form.family;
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
        let words = self.land(&flights, tick, late, neurons);
        self.calendars[usize::from(late)].recycle(flights);
        words
    }

    fn land(&mut self, flights: &[Flight], tick: u64, late: bool, neurons: &mut Neurons) -> u64 {
        flights.iter().take(AHEAD[2]).for_each(|flight| self.prefetch_synapses(flight));
        let mut words = 0;
        for (index, flight) in flights.iter().enumerate() {
            self.prefetch_ahead(&flights[index..]);
            let form = flight.shortcut.form;
            if let Some(synapses) = self.rows.follow(&flight.shortcut)
                && let Some(inlet) = neurons.inlet(form.family, form.port)
            {
                synapses.add_to(inlet);
                words += 8 + synapses.payload().len() as u64;
                continue;
            }
            let row = self.rows.get(flight.source);
            for (index, run) in row.runs_of(flight.delay, flight.hint) {
                if carries(run, late, flight.newest) {
                    let (synapses, inlet) =
                        (row.synapses(index), neurons.inlet(run.form.family, run.form.port));
                    if !inlet.is_some_and(|inlet| synapses.add_to(inlet)) {
                        match row.contents(run) {
                            Contents::Plastic { id, strand } => {
                                words += 8 * self.plastic.carry(id, strand, tick, neurons) as u64
                            }
                            _ => self.deliver_one_by_one(row, run, neurons),
                        }
                    }
                    words += 8 + synapses.payload().len() as u64;
                }
            }
        }
        words
    }

    #[inline(always)]
    fn prefetch_ahead(&self, flights: &[Flight]) {
        let by_row =
            |ahead: usize| flights.get(ahead).filter(|it| self.rows.follow(&it.shortcut).is_none());
        if let Some(flight) = by_row(AHEAD[0]) {
            prefetch(self.rows.get(flight.source));
        }
        if let Some(flight) = by_row(AHEAD[1]) {
            let runs = self.rows.get(flight.source).runs().iter();
            runs.skip((flight.hint as usize).saturating_sub(1)).take(3).for_each(prefetch);
        }
        if let Some(flight) = flights.get(AHEAD[2]) {
            self.prefetch_synapses(flight);
        }
    }

    #[inline(always)]
    fn prefetch_synapses(&self, flight: &Flight) {
        let synapses = self.rows.follow(&flight.shortcut).or_else(|| {
            let (row, hint) = (self.rows.get(flight.source), flight.hint as usize);
            (hint < row.runs().len()).then(|| row.synapses(hint))
        });
        synapses.inspect(|synapses| prefetch_words(synapses.payload(), PREFETCHED_WORDS));
    }

    #[inline(never)]
    fn deliver_one_by_one(&self, row: &Row, run: &Run, neurons: &mut Neurons) {
        let family = run.form.family;
        self.each_synapse(row, run, |port, target, weight| {
            neurons.receive(family, port, target, weight)
        });
    }
}

#[inline(always)]
fn carries(run: &Run, late: bool, newest: u32) -> bool {
    run.form.port.is_late() == late && run.born <= newest
}
