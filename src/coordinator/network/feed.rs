//! Pass and Stimulate: rows of values go out with the horizons, and outputs come back with them.

use super::clock::{Due, Faulted, Mover, Outcome};
use super::commands::Origin;
use super::{Nested, Network, values};
use crate::coordinator::handle::{Caller, Lane};
use crate::coordinator::request::Answer;
use crate::error::{Error, Kind, Result};
use crate::order::{Advance, Input, InputKind, NeuronSet, Probe, ShardId, Spike};
use crate::plan::{Feed, Reading};
use crate::proto::v1 as pb;

/// The values that one horizon carries in and out, unless a single row has more.
const HORIZON_VALUES: u64 = 4 << 20;

/// A feed in progress.
struct Feeding {
    feed: Feed,
    start: u64,
    end: u64,
    reads: Vec<Reading>,
    /// For each reading, all its rows.
    outputs: Vec<Vec<f32>>,
    /// The spiking neurons that are read. Their outputs are counted from their spikes.
    counted: NeuronSet,
    /// The shards of the targets and the readings.
    shards: Vec<ShardId>,
    fault: Faulted,
}

impl Feeding {
    fn new(feed: Feed, reads: Vec<Reading>, start: u64) -> Self {
        let rows = feed.rows as usize;
        let spiking = reads.iter().filter(|reading| reading.spiking);
        let read_shards = reads.iter().flat_map(|reading| &reading.shards);
        Self {
            start,
            end: start + u64::from(feed.rows) * feed.ticks_per_row,
            outputs: reads.iter().map(|it| vec![0.0; rows * it.neurons.len() as usize]).collect(),
            counted: spiking.flat_map(|reading| reading.neurons.ranges()).cloned().collect(),
            shards: feed.shards.iter().chain(read_shards).copied().collect(),
            fault: Faulted::default(),
            feed,
            reads,
        }
    }

    fn most_ticks(&self, now: u64) -> u64 {
        let row = values::in_a_row(&self.reads) + u64::from(self.feed.row_len);
        let rows = (HORIZON_VALUES / row.max(1)).max(1);
        rows.saturating_mul(self.feed.ticks_per_row).min(self.end - now)
    }

    fn advance(&self, now: u64, ticks: u64, batched: bool) -> Advance {
        let (feed, interval) = (&self.feed, self.feed.ticks_per_row);
        let rows_begun = |now: u64| (now - self.start).div_ceil(interval);
        let (first, end) = (rows_begun(now), rows_begun(now + ticks));
        let row_len = feed.row_len as usize;
        let values = &feed.values[first as usize * row_len..end as usize * row_len];
        let levels = self.reads.iter().filter(|reading| !reading.spiking);
        let probes = levels.map(|reading| Probe {
            neurons: reading.neurons.clone(),
            quantity: reading.quantity,
            interval,
            phase: self.start % interval,
        });
        Advance {
            start: now,
            ticks,
            batched: batched && ticks > 1,
            input: (first < end).then(|| input(feed, values, self.start + first * interval)),
            release: feed.kind == InputKind::Pass && now + ticks == self.end,
            spikes: self.counted.clone(),
            probes: probes.collect(),
        }
    }

    /// Takes a horizon's outputs. The feed's probes are those from `first_probe` on.
    fn take(&mut self, outcome: &Outcome, first_probe: usize) {
        self.fault.note(outcome);
        let rows_done = |now: u64| ((now - self.start) / self.feed.ticks_per_row) as usize;
        let mut by_neuron: Vec<Spike> = Vec::new();
        if !self.counted.is_empty() {
            by_neuron.extend(outcome.spikes.iter().filter(|it| self.counted.contains(it.neuron)));
            by_neuron.sort_unstable_by_key(|spike| spike.neuron);
        }
        let mut probe = first_probe;
        for (reading, output) in self.reads.iter().zip(&mut self.outputs) {
            let len = reading.neurons.len() as usize;
            if !reading.spiking {
                let rows = rows_done(outcome.start) * len..rows_done(outcome.end) * len;
                outcome.gather(probe, len, &mut output[rows]);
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

    fn into_outputs(self) -> Vec<pb::Output> {
        let labels = self.reads.into_iter().map(|reading| reading.label);
        labels.zip(self.outputs).map(|(neurons, values)| pb::Output { neurons, values }).collect()
    }
}

fn input(feed: &Feed, values: &[f32], at: u64) -> Input {
    let Feed { kind, row_len, ticks_per_row, .. } = *feed;
    let (targets, values) = (feed.targets.clone(), values.to_vec());
    Input { kind, targets, values, row_len, at, ticks_per_row }
}

impl Network {
    pub(super) async fn feed(
        &mut self,
        mut feed: Feed,
        mut origin: Origin<'_>,
    ) -> Result<Vec<pb::Output>> {
        let reads = match feed.reads.take() {
            Some(reads) => reads,
            None => self.default_reads(&feed).await?,
        };
        if feed.ticks_per_row == 0 {
            let input = Some(input(&feed, &feed.values, self.now));
            self.hand_over(Advance { input, ..Default::default() }, &feed.shards).await?;
            let spiking: Vec<_> = reads.iter().map(|reading| reading.spiking).collect();
            let mut outputs = self.read(reads).await?;
            // A row without ticks has no spikes: the last tick's belong to an earlier call.
            for (output, _) in outputs.iter_mut().zip(spiking).filter(|(_, spiking)| *spiking) {
                output.values.fill(0.0);
            }
            return Ok(outputs);
        }
        let mut feeding = Feeding::new(feed, reads, self.now);
        let ending = loop {
            let batched = self.can_batch(&feeding.feed);
            let size = match batched {
                true => self.horizons.batch_size(self.plan.neurons()),
                false => self.horizon_size(),
            };
            let wanted = feeding.most_ticks(self.now).min(size);
            let wait = match self.allow(wanted, Mover::Feed) {
                Due::Now(ticks) => {
                    self.feed_horizon(&mut feeding, ticks, batched).await?;
                    if self.now == feeding.end || feeding.fault.stops_at(self.now) {
                        break feeding.fault.verdict(self.now_ms);
                    }
                    None
                }
                Due::Later(until) => Some(until),
            };
            match (&mut origin, wait) {
                (Origin::Call(caller), _) if caller.is_closed() => {
                    let message = format!("the call was cancelled at {} ms", self.now_ms);
                    break Err(Error::new(Kind::Aborted, "", message));
                }
                (Origin::Call(caller), _) => self.serve_queries(wait, caller).await?,
                (Origin::Apply, Some(until)) => tokio::select! {
                    biased;
                    heard = self.shards.listen() => heard?,
                    () = Self::woken(&self.readers, until) => {}
                },
                (Origin::Apply, None) => {}
            }
            self.drop_abandoned_streams();
        };
        let cut_short = feeding.start < self.now && self.now < feeding.end;
        if cut_short && feeding.feed.kind == InputKind::Pass {
            let release = Advance { release: true, ..Default::default() };
            self.hand_over(release, &feeding.feed.shards).await?;
        }
        ending.map(|()| feeding.into_outputs())
    }

    fn can_batch(&self, feed: &Feed) -> bool {
        feed.rows > 1
            && feed.ticks_per_row == 1
            && !matches!(feed.kind, InputKind::Speak { .. })
            && self.plan.is_stateless()
            && !self.shards.any_lingering()
    }

    async fn feed_horizon(&mut self, feeding: &mut Feeding, ticks: u64, batch: bool) -> Result<()> {
        let grant = self.grant(feeding.advance(self.now, ticks, batch), &feeding.shards);
        let outcome = self.collect(grant).await?;
        feeding.take(&outcome, self.observers.demand(&self.plan).probes.len());
        self.conclude(&outcome);
        Ok(())
    }

    /// Sends an Advance without ticks.
    async fn hand_over(&mut self, advance: Advance, shards: &[ShardId]) -> Result<()> {
        let grant = self.grant(advance, shards);
        self.collect(grant).await.map(drop)
    }

    /// Serves the queries that wait between two horizons, after a `wait` if the clock needs one.
    fn serve_queries<'a>(
        &'a mut self,
        wait: Option<Option<tokio::time::Instant>>,
        feeder: &'a mut Caller<Answer>,
    ) -> Nested<'a, ()> {
        Box::pin(async move {
            if let Some(until) = wait
                && let Some(job) = self.wait(until, Some(feeder)).await?
            {
                self.serve(job).await?;
            }
            self.serve_waiting(&[Lane::Queries]).await
        })
    }

    /// Asks the shards about any wiring that the plan is not sure of.
    async fn default_reads(&mut self, feed: &Feed) -> Result<Vec<Reading>> {
        loop {
            let doubts = match self.plan.default_reads(feed) {
                Ok(reads) => return feed.check_reply(&reads).map(|()| reads),
                Err(doubts) => doubts,
            };
            for doubt in &doubts {
                self.shards.ask(&doubt.step.shards, doubt.step.order.clone());
            }
            for doubt in &doubts {
                let replies = self.shards.replies(&doubt.step.shards).await?;
                self.plan.settle(doubt, values::listed(replies).any(|found| !found.is_empty()));
            }
            self.plan.commit();
        }
    }
}
