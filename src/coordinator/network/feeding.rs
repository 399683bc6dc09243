//! A Pass or Stimulate in progress: what each of its horizons takes in, and what has come out.

use std::ops::Range;

use super::clock::{Faulted, Outcome};
use super::values;
use crate::coordinator::retries::{self, Claim};
use crate::coordinator::stored::Progress;
use crate::error::Result;
use crate::link::NetworkId;
use crate::order::{Advance, Input, InputKind, NeuronSet, Probe, ShardId, Spike};
use crate::plan::{Feed, Plan, Reading};
use crate::proto::v1 as pb;

/// The values that one horizon carries in and out, unless a single row has more.
const HORIZON_VALUES: u64 = 4 << 20;
/// The most outputs that are written with each record of progress.
const PROGRESS_VALUES: usize = 16 << 10;

pub struct Feeding {
    pub feed: Feed,
    pub start: u64,
    pub end: u64,
    pub reads: Vec<Reading>,
    /// For each reading, all its rows.
    outputs: Vec<Vec<f32>>,
    /// A restart lost the first of them.
    lacks_outputs: bool,
    /// The spiking neurons that are read. Their outputs are counted from their spikes.
    counted: NeuronSet,
    /// The shards of the targets and the readings, and the id of the shards that this is true of.
    pub shards: Vec<ShardId>,
    located_in: NetworkId,
    pub fault: Faulted,
    /// Whether the last horizon was written as its last row alone.
    pub is_abridged: bool,
    /// The tick up to which its progress is written.
    pub written: u64,
}

impl Feeding {
    pub fn new(feed: Feed, reads: Vec<Reading>, start: u64, located_in: NetworkId) -> Self {
        let rows = feed.rows as usize;
        let spiking = reads.iter().filter(|reading| reading.spiking);
        let read_shards = reads.iter().flat_map(|reading| &reading.shards);
        Self {
            start,
            end: start + u64::from(feed.rows) * feed.ticks_per_row,
            outputs: reads.iter().map(|it| vec![0.0; rows * it.neurons.len() as usize]).collect(),
            lacks_outputs: false,
            counted: spiking.flat_map(|reading| reading.neurons.ranges()).cloned().collect(),
            shards: feed.shards.iter().chain(read_shards).copied().collect(),
            located_in,
            fault: Faulted::default(),
            is_abridged: false,
            written: start,
            feed,
            reads,
        }
    }

    /// Takes over what a first attempt had done.
    pub fn resume(&mut self, progress: &Progress) {
        match &progress.outputs {
            Some(outputs) => self.outputs.clone_from(outputs),
            None => self.lacks_outputs = true,
        }
        self.fault = Faulted(progress.fault.clone());
    }

    pub fn progress(&self, claim: Option<&Claim>) -> Progress {
        let are_few = self.outputs.iter().map(Vec::len).sum::<usize>() <= PROGRESS_VALUES;
        let keeps_outputs = claim.is_some() && are_few && !self.lacks_outputs;
        Progress {
            claim: claim.cloned(),
            start: self.start,
            outputs: keeps_outputs.then(|| self.outputs.clone()),
            fault: self.fault.0.clone(),
            ceiling: None,
        }
    }

    /// Looks up its shards anew if the network has been rebuilt.
    pub fn locate(&mut self, plan: &Plan, shards: NetworkId) {
        if std::mem::replace(&mut self.located_in, shards) == shards {
            return;
        }
        let targets = self.feed.targets.iter();
        self.shards = targets.flat_map(|target| plan.shards_of(&target.neurons)).collect();
        for reading in &mut self.reads {
            reading.shards = plan.shards_of(&reading.neurons);
            self.shards.extend(&reading.shards);
        }
    }

    pub fn most_ticks(&self, now: u64) -> u64 {
        let row = values::in_a_row(&self.reads) + u64::from(self.feed.row_len);
        let rows = (HORIZON_VALUES / row.max(1)).max(1);
        rows.saturating_mul(self.feed.ticks_per_row).min(self.end - now)
    }

    /// The rows that begin within a horizon. One without ticks hands over the only row.
    fn rows(&self, now: u64, ticks: u64) -> Range<u64> {
        let begun = |now: u64| (now - self.start).div_ceil(self.feed.ticks_per_row);
        if ticks == 0 { 0..1 } else { begun(now)..begun(now + ticks) }
    }

    fn input(&self, rows: Range<u64>) -> Option<Input> {
        let Feed { kind, row_len, ticks_per_row, .. } = self.feed;
        let place = |row: u64| row as usize * row_len as usize;
        (!rows.is_empty()).then(|| Input {
            kind,
            targets: self.feed.targets.clone(),
            values: match &self.feed.values[place(rows.start)..place(rows.end)] {
                all if all.len() == self.feed.values.len() => self.feed.values.clone(),
                some => some.into(),
            },
            row_len,
            at: self.start + rows.start * ticks_per_row,
            ticks_per_row,
        })
    }

    fn bare_advance(&self, now: u64, ticks: u64, rows: Range<u64>) -> Advance {
        let release = self.feed.kind == InputKind::Pass && ticks > 0 && now + ticks == self.end;
        Advance { start: now, ticks, input: self.input(rows), release, ..Default::default() }
    }

    /// A horizon as the journal keeps it.
    pub fn entry(&self, now: u64, ticks: u64) -> Advance {
        self.bare_advance(now, ticks, self.rows(now, ticks))
    }

    /// The ticks from `start` to `end` as the journal keeps them where no tick depends on the one
    /// before: with only the last row, held throughout.
    pub fn abridged_entry(&self, start: u64, end: u64) -> Advance {
        let (ticks, begun) = (end - start, self.rows(start, end - start).end);
        let mut advance = self.bare_advance(start, ticks, begun - 1..begun);
        if let Some(input) = &mut advance.input {
            (input.at, input.ticks_per_row) = (start, ticks);
        }
        advance
    }

    /// A horizon as the shards get it.
    pub fn advance(&self, now: u64, ticks: u64, batched: bool) -> Advance {
        let interval = self.feed.ticks_per_row.max(1);
        let levels = self.reads.iter().filter(|reading| !reading.spiking);
        let probes = levels.map(|reading| Probe {
            neurons: reading.neurons.clone(),
            quantity: reading.quantity,
            interval,
            phase: self.start % interval,
        });
        let (batched, spikes) = (batched && ticks > 1, self.counted.clone());
        Advance { batched, spikes, probes: probes.collect(), ..self.entry(now, ticks) }
    }

    /// Takes a horizon's outputs. The feed's probes are those from `first_probe` on.
    pub fn take(&mut self, outcome: &Outcome, first_probe: usize) {
        self.fault.note(outcome);
        let rows_done = |now: u64| ((now - self.start) / self.feed.ticks_per_row) as usize;
        let rows = match self.feed.ticks_per_row {
            0 => 0..1,
            _ => rows_done(outcome.start)..rows_done(outcome.end),
        };
        let mut by_neuron: Vec<Spike> = Vec::new();
        if !self.counted.is_empty() {
            by_neuron.extend(outcome.spikes.iter().filter(|it| self.counted.contains(it.neuron)));
            by_neuron.sort_unstable_by_key(|spike| spike.neuron);
        }
        let mut probe = first_probe;
        for (reading, output) in self.reads.iter().zip(&mut self.outputs) {
            let len = reading.neurons.len() as usize;
            if !reading.spiking {
                outcome.gather(probe, len, &mut output[rows.start * len..rows.end * len]);
                probe += 1;
                continue;
            }
            for (position, range) in reading.neurons.placed_ranges() {
                let from = by_neuron.partition_point(|spike| spike.neuron < range.start);
                for spike in by_neuron[from..].iter().take_while(|it| it.neuron < range.end) {
                    let column = (position + (spike.neuron - range.start)) as usize;
                    output[rows_done(spike.tick - 1) * len + column] += 1.0;
                }
            }
        }
    }

    pub fn into_outputs(self) -> Result<Vec<pb::Output>> {
        if self.lacks_outputs {
            return Err(retries::reply_is_gone());
        }
        let labels = self.reads.into_iter().map(|reading| reading.label);
        let outputs = labels.zip(self.outputs);
        Ok(outputs.map(|(neurons, values)| pb::Output { neurons, values }).collect())
    }
}
