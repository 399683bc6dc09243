//! A network's open Runs and Watches, and what they need from each horizon.

use super::clock::{Faulted, Outcome};
use super::records;
use crate::coordinator::limits::UNREAD_BYTES;
use crate::coordinator::outbox::{Delivery, Queue, Writer};
use crate::coordinator::receipt::Receipt;
use crate::coordinator::retries::Claim;
use crate::error::{Error, Result};
use crate::order::{NeuronSet, Probe, ShardId};
use crate::plan::limits::MAX_MESSAGE_BYTES;
use crate::plan::{Plan, Recording};
use crate::proto::v1 as pb;

/// About the most values that one horizon samples, unless a single tick has more.
const HORIZON_SAMPLES: f64 = (1 << 18) as f64;

pub struct Run {
    pub recording: Recording,
    pub writer: Writer,
    pub delivery: Delivery,
    pub start_ms: f64,
    pub end: u64,
    pub fault: Faulted,
    pub claim: Option<Claim>,
    /// The retries that wait for the last message.
    pub retries: Vec<(Writer, Delivery)>,
}

impl Run {
    pub fn is_finished(&self, now: u64) -> bool {
        self.end == now || self.fault.stops_at(now)
    }

    /// Whether its records have outgrown the one message that they must fit in.
    pub fn is_overfull(&self) -> bool {
        self.delivery == Delivery::Whole && self.writer.unread_bytes() > MAX_MESSAGE_BYTES
    }

    pub fn end(self, receipt: &Receipt, time_ms: &Result<f64>) {
        for writer in self.retries.into_iter().map(|(writer, _)| writer).chain([self.writer]) {
            writer.end(receipt, time_ms.clone());
        }
    }
}

struct Watch {
    /// Kept to be read anew when the network is replaced.
    request: pb::WatchRequest,
    recording: Recording,
    writer: Writer,
}

/// What all the streams together ask of each Advance.
pub struct Demand {
    pub spikes: NeuronSet,
    /// The Runs' and then the Watches', in order.
    pub probes: Vec<Probe>,
    /// The hosts of all those neurons.
    pub shards: Vec<ShardId>,
    /// The longest horizon, at least 1.
    pub most_ticks: u64,
}

#[derive(Default)]
pub struct Observers {
    runs: Vec<Run>,
    watches: Vec<Watch>,
    /// Dropped whenever a stream comes or goes.
    demand: Option<Demand>,
}

impl Observers {
    pub fn count(&self) -> usize {
        self.watches.len() + self.runs.iter().map(|run| 1 + run.retries.len()).sum::<usize>()
    }

    pub fn add_run(&mut self, run: Run) {
        self.runs.push(run);
        self.demand = None;
    }

    pub fn is_watched(&self) -> bool {
        !self.watches.is_empty()
    }

    pub fn add_watch(&mut self, request: pb::WatchRequest, recording: Recording, writer: Writer) {
        self.watches.push(Watch { request, recording, writer });
        self.demand = None;
    }

    pub fn run_ids(&self) -> impl Iterator<Item = &str> {
        self.runs.iter().filter_map(|run| Some(run.claim.as_ref()?.id.as_str()))
    }

    pub fn run_with_id(&mut self, request_id: &str) -> Option<&mut Run> {
        self.runs.iter_mut().find(|run| run.claim.as_ref().is_some_and(|it| it.id == request_id))
    }

    /// Removes the Runs for which `ending` gives a result.
    pub fn take_runs(
        &mut self,
        ending: impl Fn(&Run) -> Option<Result<()>>,
    ) -> Vec<(Run, Result<()>)> {
        let mut taken = Vec::new();
        for index in (0..self.runs.len()).rev() {
            if let Some(result) = ending(&self.runs[index]) {
                taken.push((self.runs.remove(index), result));
                self.demand = None;
            }
        }
        taken
    }

    /// Drops the streams whose readers have left, and tells whether a Run went. A Run with a
    /// waiting retry goes on for that.
    pub fn drop_abandoned(&mut self) -> bool {
        let before = (self.runs.len(), self.watches.len());
        self.runs.retain_mut(|run| {
            run.retries.retain(|(retry, _)| !retry.is_abandoned());
            if !run.writer.is_abandoned() {
                return true;
            }
            run.retries.pop().map(|heir| (run.writer, run.delivery) = heir).is_some()
        });
        self.watches.retain(|watch| !watch.writer.is_abandoned());
        if (self.runs.len(), self.watches.len()) != before {
            self.demand = None;
        }
        self.runs.len() < before.0
    }

    pub fn end_all(&mut self, receipt: &Receipt, error: &Error) {
        self.fail_runs(receipt, error);
        self.watches.drain(..).for_each(|watch| watch.writer.end(receipt, Err(error.clone())));
    }

    /// Ends the Runs' streams, and leaves their request ids as they are.
    fn fail_runs(&mut self, receipt: &Receipt, error: &Error) {
        self.runs.drain(..).for_each(|run| run.end(receipt, &Err(error.clone())));
        self.demand = None;
    }

    /// Follows a failed write. A Watch ends only if it was told of ticks that are now undone.
    pub fn undo(&mut self, error: &Error) {
        self.fail_runs(&Receipt::default(), error);
        self.watches.iter().for_each(|watch| watch.writer.write(&Receipt::default(), Queue::seal));
    }

    /// Looks up the recorded neurons' shards anew.
    pub fn relocate(&mut self, plan: &Plan) {
        let runs = self.runs.iter_mut().map(|run| &mut run.recording);
        let recordings = runs.chain(self.watches.iter_mut().map(|watch| &mut watch.recording));
        for (reading, _) in recordings.flat_map(|recording| &mut recording.samples) {
            reading.shards = plan.shards_of(&reading.neurons);
        }
        self.demand = None;
    }

    /// The tick at which the first Run ends.
    pub fn next_end(&self) -> Option<u64> {
        self.runs.iter().map(|run| run.end).min()
    }

    /// Whether a stream must be ended or dropped before the clock moves on.
    pub fn any_ends_at(&self, now: u64) -> bool {
        let ends =
            |run: &Run| run.is_finished(now) || run.writer.is_abandoned() || run.is_overfull();
        self.runs.iter().any(ends) || self.watches.iter().any(|watch| watch.writer.is_abandoned())
    }

    pub fn a_run_is_behind(&self, bytes: usize) -> bool {
        let streamed = |run: &&Run| run.delivery != Delivery::Whole;
        self.runs.iter().filter(streamed).any(|run| run.writer.unread_bytes() > bytes)
    }

    pub fn demand(&mut self, plan: &Plan) -> &Demand {
        self.demand.get_or_insert_with(|| {
            let runs = self.runs.iter().map(|run| &run.recording);
            let recordings = runs.chain(self.watches.iter().map(|watch| &watch.recording));
            let groups = recordings.clone().flat_map(|recording| &recording.spikes);
            let spikes: NeuronSet = groups.flat_map(|it| it.neurons.ranges()).cloned().collect();
            let mut shards = plan.shards_of(&spikes);
            let mut probes = Vec::new();
            let mut values_per_tick = 0.0;
            for (reading, interval) in recordings.flat_map(|recording| &recording.samples) {
                let (neurons, quantity) = (reading.neurons.clone(), reading.quantity);
                values_per_tick += f64::from(neurons.len()) / *interval as f64;
                probes.push(Probe { neurons, quantity, interval: *interval, phase: 0 });
                shards.extend(&reading.shards);
            }
            shards.sort_unstable();
            shards.dedup();
            let most_ticks = ((HORIZON_SAMPLES / values_per_tick) as u64).max(1);
            Demand { spikes, probes, shards, most_ticks }
        })
    }

    /// Writes a horizon to every stream. None may have come or gone since it was granted.
    pub fn record(&mut self, receipt: &Receipt, plan: &Plan, outcome: &Outcome, lag_ms: f64) {
        let mut probe = 0;
        for Run { recording, writer, fault, .. } in &mut self.runs {
            fault.note(outcome);
            writer.write(receipt, |queue| records::write(queue, recording, plan, outcome, probe));
            probe += recording.samples.len();
        }
        for Watch { recording, writer, .. } in &self.watches {
            writer.write(receipt, |queue| {
                queue.lag_ms = lag_ms;
                if queue.unread_bytes() > UNREAD_BYTES {
                    records::miss(queue, recording, plan, outcome);
                } else {
                    records::write(queue, recording, plan, outcome, probe);
                }
            });
            probe += recording.samples.len();
        }
    }

    pub fn note_reset(&mut self, receipt: &Receipt, time_ms: f64) {
        for watch in &self.watches {
            watch.writer.write(receipt, |queue| {
                // No message has records from both sides of a Reset.
                queue.seal_records();
                queue.time_ms = time_ms;
                queue.parcel().was_reset = true;
            });
        }
    }

    /// Ends the Runs, and each Watch whose selectors mean nothing in the new plan.
    pub fn note_replacement(
        &mut self,
        receipt: &Receipt,
        plan: &Plan,
        time_ms: f64,
        ending: &Error,
    ) {
        self.fail_runs(receipt, ending);
        for Watch { request, writer, .. } in std::mem::take(&mut self.watches) {
            match plan.recording(&request.record, &request.probes, request.interval_ms) {
                Ok(recording) => self.add_watch(request, recording, writer),
                Err(error) => writer.end(receipt, Err(error)),
            }
        }
        self.note_reset(receipt, time_ms);
    }
}
