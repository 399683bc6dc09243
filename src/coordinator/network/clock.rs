//! Moves the clock, one horizon at a time.
//!
//! Runs, Start and a Pass or Stimulate all share the same ticks. A horizon ends no later than the
//! first of them does, and is recorded for every open stream before anything else is served.

use std::time::Duration;

use tokio::time::Instant;

use super::durability::UNWATCHED_INTERVAL;
use super::horizon::surely_cheap_ticks;
use super::started::Started;
use super::{Network, values};
use crate::coordinator::limits::UNREAD_BYTES;
use crate::coordinator::stored::Entry;
use crate::error::{Error, Kind, Result};
use crate::order::{Advance, Fault, Order, Reply, ShardId, Share, Spike};

/// No horizon crosses a multiple of this many ticks. A non-finite state ends a call there, and so
/// at the same tick on any cluster.
pub const FAULT_TICKS: u64 = 1_000;
/// The pause between horizons of a flat-out network in which nothing happens.
const REST: Duration = Duration::from_millis(1);

/// Who wants the clock to move.
#[derive(Clone, Copy)]
pub enum Mover {
    /// Runs, or Start.
    Free,
    /// A Pass or Stimulate.
    Feed,
    /// One in an Apply that holds records back, so that no reader could catch up.
    Apply,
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
    /// How long the shards took.
    pub work: Duration,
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
pub struct Faulted(pub Option<String>);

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
    /// The next horizon that Runs or Start ask for.
    pub(super) fn free_ticks(&mut self) -> Due {
        if self.cramp.is_some() {
            return Due::Later(self.next_look_for_room());
        }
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
            Mover::Apply => usize::MAX,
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

    /// Runs horizons for as long as they follow at once and nothing else needs attention. One that
    /// loses the shards leaves no trace, and is granted again on the next turn.
    pub(super) async fn run_freely(&mut self, ticks: u64) {
        let mut grant = self.grant(Advance { ticks, ..Default::default() }, &[]);
        loop {
            let outcome = match self.collect(grant).await {
                Ok(outcome) => outcome,
                Err(error) => return self.note_lost_horizon(&error),
            };
            let (start, ticks) = (outcome.start, outcome.end - outcome.start);
            self.note_step(Entry::Advance(Advance { start, ticks, ..Default::default() }));
            self.journal.backlog.work += outcome.work;
            self.lost_horizons = 0;
            let carries_on = outcome.fault.is_none()
                && !self.has_jobs()
                && !self.is_training
                && !self.started.as_ref().is_some_and(|it| it.fault.stops_at(self.now))
                && !self.observers.any_ends_at(self.now)
                && self.is_sound()
                && !self.is_checkpoint_due();
            let next = if carries_on { self.free_ticks() } else { Due::Later(None) };
            let Due::Now(ticks) = next else { return self.conclude(&outcome) };
            // The shards work on the next horizon while this one's records are written.
            grant = self.grant(Advance { ticks, ..Default::default() }, &[]);
            if !(outcome.spikes.is_empty() || grant.shards.is_empty()) {
                // Lets the links' tasks send the grant first.
                tokio::task::yield_now().await;
            }
            self.record(&outcome);
            if self.is_commit_due(Some(grant.sent), Some(UNWATCHED_INTERVAL)) {
                self.commit();
                self.journal.throttle().await;
            }
        }
    }

    fn note_lost_horizon(&mut self, cause: &Error) {
        self.lost_horizons += 1;
        if self.lost_horizons >= self.cluster.settings.tries {
            let error = self.given_up(cause);
            self.halt(Err(error.clone()));
            self.end_all_runs(Err(error));
            self.lost_horizons = 0;
        }
        self.commit();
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

    /// Waits for a horizon, and moves the clock to it. The caller must write it down.
    pub(super) async fn collect(&mut self, grant: Grant) -> Result<Outcome> {
        let replies = self.shards.replies(&grant.shards).await?;
        let work = if replies.is_empty() { Duration::ZERO } else { grant.sent.elapsed() };
        if !replies.is_empty() && grant.ticks > 0 {
            self.horizons.measure(grant.batched, grant.ticks, work);
        }
        if replies.is_empty() {
            if let Some(started @ Started { pace: None, .. }) = &mut self.started {
                started.rests_until = Some(grant.sent + REST);
            }
            tokio::task::coop::consume_budget().await;
        }
        let mut outcome =
            Outcome { start: self.now, end: self.now + grant.ticks, work, ..Default::default() };
        let (mut fault, activity) = (None, &self.cluster.members.activity);
        activity.ticks.inc_by(grant.ticks);
        for (_, reply) in replies {
            let Reply::Advanced(advanced) = reply else { unreachable!("an Advance's reply") };
            activity.spikes.inc_by(advanced.fired);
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
        self.set_now(outcome.end);
        Ok(outcome)
    }

    fn record(&mut self, outcome: &Outcome) {
        if self.observers.count() > 0 {
            let (receipt, lag_ms) = (self.journal.receipt(), self.lag_ms());
            self.observers.record(&receipt, &self.plan, outcome, lag_ms);
        }
    }

    /// Records a horizon, and ends whatever ends with it.
    pub(super) fn conclude(&mut self, outcome: &Outcome) {
        if let Some(fault) = &outcome.fault {
            self.remember_fault(fault);
            if self.started.is_some() && self.started_fault().is_none() {
                self.set_started_fault(Some(fault.clone()));
                self.journal.note(Entry::Clock(self.clock()));
            }
        }
        if self.started.as_ref().is_some_and(|started| started.fault.stops_at(self.now)) {
            self.halt(Ok(()));
        }
        self.record(outcome);
        self.end_finished_runs();
    }
}
