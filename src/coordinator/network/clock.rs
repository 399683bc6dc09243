//! Moves the clock, one horizon at a time.
//!
//! Runs, Start and a Pass or Stimulate all share the same ticks. A horizon ends no later than the
//! first of them does, and is recorded for every open stream before anything else is served.

use std::time::Duration;

use tokio::time::Instant;

use super::horizon::surely_cheap_ticks;
use super::pace::Pace;
use super::{Network, values};
use crate::coordinator::limits::{MAX_SPEED, MIN_SPEED, UNREAD_BYTES};
use crate::error::{Error, Kind, Result};
use crate::order::{Advance, Fault, Order, Reply, ShardId, Share, Spike};
use crate::proto::v1 as pb;

/// No horizon crosses a multiple of this many ticks. A non-finite state ends a call there, and so
/// at the same tick on any cluster.
const FAULT_TICKS: u64 = 1_000;
/// The pause between horizons of a flat-out network in which nothing happens.
const REST: Duration = Duration::from_millis(1);

/// The network runs by itself.
pub struct Started {
    /// `None` is flat out.
    pace: Option<Pace>,
    fault: Faulted,
    rests_until: Option<Instant>,
}

/// Who wants the clock to move.
#[derive(Clone, Copy)]
pub enum Mover {
    /// Runs, or Start.
    Free,
    /// A Pass or Stimulate.
    Feed,
}

pub enum Due {
    Now(u64),
    /// At this time, or else when something changes.
    Later(Option<Instant>),
}

/// A horizon that the shards are working on.
pub struct Grant {
    shards: Vec<ShardId>,
    ticks: u64,
    batched: bool,
    sent: Instant,
}

/// What happened in the ticks `start + 1 ..= end`.
#[derive(Default)]
pub struct Outcome {
    pub start: u64,
    pub end: u64,
    /// Ascending.
    pub spikes: Vec<Spike>,
    /// By shard, then by probe.
    samples: Vec<Vec<Share>>,
    /// Which neuron first became non-finite, and when.
    fault: Option<String>,
}

impl Outcome {
    /// Writes a probe's samples, one row each, over zeros.
    pub fn gather(&self, probe: usize, row_len: usize, rows: &mut [f32]) {
        for shares in &self.samples {
            values::scatter(&shares[probe], 1, row_len, rows);
        }
    }
}

/// The first non-finite state during one call.
#[derive(Default)]
pub struct Faulted(Option<String>);

impl Faulted {
    pub fn note(&mut self, outcome: &Outcome) {
        if self.0.is_none() {
            self.0.clone_from(&outcome.fault);
        }
    }

    /// Whether the call must end at this tick, though it has ticks left.
    pub fn stops_at(&self, now: u64) -> bool {
        self.0.is_some() && now.is_multiple_of(FAULT_TICKS)
    }

    /// The result of the call, which ends at this time.
    pub fn verdict(&self, now_ms: f64) -> Result<()> {
        let Some(fault) = &self.0 else { return Ok(()) };
        let message = format!(
            "{fault} and was put back to rest, and the clock stopped at {now_ms} ms; \
             lower the weights or inputs that drive it"
        );
        Err(Error::new(Kind::NonFinite, "", message))
    }
}

impl Network {
    pub(super) fn start(&mut self, speed: f64) -> Result<pb::StartResponse> {
        if speed != 0.0 && !(MIN_SPEED..=MAX_SPEED).contains(&speed) {
            let message = format!(
                "{speed:?} is out of range; give 1 for real time, another pace from {MIN_SPEED} \
                 to {MAX_SPEED}, or 0 for flat out"
            );
            return Err(Error::invalid("speed", message));
        }
        let pace = (speed > 0.0).then(|| Pace::new(speed, self.plan.dt_ms(), self.now));
        let fault = self.started.take().map(|started| started.fault).unwrap_or_default();
        self.started = Some(Started { pace, fault, rests_until: None });
        self.stopped_by.clear();
        Ok(pb::StartResponse { time_ms: self.now_ms })
    }

    pub(super) fn stop(&mut self) -> pb::StopResponse {
        let lag = self.pace().map_or(0, |pace| pace.lag_ticks(self.now));
        let max_lag = self.pace().map_or(0, |pace| pace.max_lag_ticks.max(lag));
        self.halt();
        self.end_runs(|_| Some(Ok(())));
        let (lag_ms, max_lag_ms) = (self.plan.time_ms(lag), self.plan.time_ms(max_lag));
        pb::StopResponse { time_ms: self.now_ms, lag_ms, max_lag_ms }
    }

    fn halt(&mut self) {
        if let Some(Err(error)) = self.started.take().map(|it| it.fault.verdict(self.now_ms)) {
            tracing::warn!(network = ?self.name, reason = ?error.message, "network stopped");
            self.stopped_by = error.message;
        }
    }

    /// Follows the shards' Reset. A started network runs on from 0.
    pub(super) fn rewind(&mut self) {
        let message = format!("a Reset ended the run at {} ms", self.now_ms);
        self.end_runs(|_| Some(Err(Error::new(Kind::Aborted, "", &message))));
        (self.now, self.now_ms) = (0, 0.0);
        self.stopped_by.clear();
        self.observers.note_reset();
        if let Some(started) = &mut self.started {
            started.fault = Faulted::default();
            started.pace.iter_mut().for_each(Pace::rewind);
        }
    }

    pub(super) fn pace(&self) -> Option<&Pace> {
        self.started.as_ref()?.pace.as_ref()
    }

    pub(super) fn lag_ms(&self) -> f64 {
        self.pace().map_or(0.0, |pace| self.plan.time_ms(pace.lag_ticks(self.now)))
    }

    /// The next horizon that Runs or Start ask for.
    pub(super) fn free_ticks(&mut self) -> Due {
        if self.observers.next_end().is_none() {
            let Some(started) = &self.started else { return Due::Later(None) };
            if started.rests_until.is_some_and(|until| Instant::now() < until) {
                return Due::Later(started.rests_until);
            }
        }
        let is_idle = self.shards.active().next().is_none()
            && self.observers.demand(&self.plan).shards.is_empty();
        self.allow(if is_idle { u64::MAX } else { self.horizon_size() }, Mover::Free)
    }

    pub(super) fn horizon_size(&self) -> u64 {
        let (neurons, shards) = (self.plan.neurons(), self.plan.shards().len());
        self.horizons.size().max(surely_cheap_ticks(neurons, self.shards.synapses(), shards))
    }

    /// How many of the `wanted` ticks the next horizon may have.
    pub(super) fn allow(&mut self, wanted: u64, mover: Mover) -> Due {
        let unread_bytes = match mover {
            Mover::Free => UNREAD_BYTES,
            // A client may take a few steps before it reads on.
            Mover::Feed => 2 * UNREAD_BYTES,
        };
        if self.observers.a_run_is_behind(unread_bytes) {
            return Due::Later(None);
        }
        let ticks = wanted
            .min(FAULT_TICKS - self.now % FAULT_TICKS)
            .min(self.observers.next_end().map_or(u64::MAX, |end| end - self.now))
            .min(self.observers.demand(&self.plan).most_ticks);
        let Some(Started { pace: Some(pace), .. }) = &mut self.started else {
            return Due::Now(ticks);
        };
        if let Some(lag) = pace.note_lag(self.now) {
            let lag_ms = self.plan.time_ms(lag);
            tracing::warn!(network = ?self.name, lag_ms, "network is behind its pace");
        }
        pace.allow(self.now, ticks, mover)
    }

    /// Runs horizons for as long as they follow at once and nothing else needs attention.
    pub(super) async fn run_freely(&mut self, ticks: u64) -> Result<()> {
        let mut grant = self.grant(Advance { ticks, ..Default::default() }, &[]);
        loop {
            let outcome = self.collect(grant).await?;
            self.shards.check()?;
            let carries_on = outcome.fault.is_none()
                && !self.has_jobs()
                && !self.started.as_ref().is_some_and(|it| it.fault.stops_at(self.now))
                && !self.observers.any_ends_at(self.now);
            let next = if carries_on { self.free_ticks() } else { Due::Later(None) };
            let Due::Now(ticks) = next else {
                self.conclude(&outcome);
                return Ok(());
            };
            // The shards work on the next horizon while this one's records are written.
            grant = self.grant(Advance { ticks, ..Default::default() }, &[]);
            if !(outcome.spikes.is_empty() || grant.shards.is_empty()) {
                // Lets the links' tasks send the grant first.
                tokio::task::yield_now().await;
            }
            self.record(&outcome);
        }
    }

    /// Sends the next horizon to `named` and to every other shard that it can matter to. What the
    /// open streams record is added; their probes come before those already in `advance`.
    pub(super) fn grant(&mut self, mut advance: Advance, named: &[ShardId]) -> Grant {
        let demand = self.observers.demand(&self.plan);
        advance.start = self.now;
        advance.probes.splice(0..0, demand.probes.iter().cloned());
        if !demand.spikes.is_empty() {
            let both = demand.spikes.ranges().iter().chain(advance.spikes.ranges());
            advance.spikes = both.cloned().collect();
        }
        let mut shards: Vec<_> = self.shards.active().collect();
        shards.extend(named.iter().chain(&demand.shards));
        shards.sort_unstable();
        shards.dedup();
        self.plan.with_partners(&mut shards);
        let (ticks, batched, sent) = (advance.ticks, advance.batched, Instant::now());
        self.shards.ask(&shards, Order::Advance(advance));
        Grant { shards, ticks, batched, sent }
    }

    /// Waits for a horizon, and moves the clock to it.
    pub(super) async fn collect(&mut self, grant: Grant) -> Result<Outcome> {
        let replies = self.shards.replies(&grant.shards).await?;
        if !replies.is_empty() && grant.ticks > 0 {
            self.horizons.measure(grant.batched, grant.ticks, grant.sent.elapsed());
        }
        if replies.is_empty() {
            if let Some(started @ Started { pace: None, .. }) = &mut self.started {
                started.rests_until = Some(grant.sent + REST);
            }
            tokio::task::coop::consume_budget().await;
        }
        let mut outcome =
            Outcome { start: self.now, end: self.now + grant.ticks, ..Default::default() };
        let mut fault = None;
        for (_, reply) in replies {
            let Reply::Advanced(advanced) = reply else { unreachable!("an Advance's reply") };
            if outcome.spikes.is_empty() {
                outcome.spikes = advanced.spikes;
            } else {
                outcome.spikes.extend(advanced.spikes);
            }
            outcome.samples.push(advanced.samples);
            fault = fault.into_iter().chain(advanced.fault).min();
        }
        // The stable sort finds the shards' ascending runs, and merges them.
        outcome.spikes.sort();
        outcome.fault = fault.map(|Fault { tick, neuron }| {
            let (neuron, time_ms) = (self.plan.name_of(neuron), self.plan.time_ms(tick));
            format!("{neuron} became NaN or infinite at {time_ms} ms")
        });
        (self.now, self.now_ms) = (outcome.end, self.plan.time_ms(outcome.end));
        Ok(outcome)
    }

    fn record(&mut self, outcome: &Outcome) {
        let lag_ms = self.lag_ms();
        self.observers.record(&self.plan, outcome, lag_ms);
        self.publish();
    }

    /// Records a horizon, and ends whatever ends with it.
    pub(super) fn conclude(&mut self, outcome: &Outcome) {
        if let Some(started) = &mut self.started {
            started.fault.note(outcome);
            if started.fault.stops_at(self.now) {
                self.halt();
            }
        }
        self.record(outcome);
        self.end_finished_runs();
    }
}
