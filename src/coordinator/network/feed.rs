//! Pass and Stimulate: rows of values go out with the horizons, and outputs come back with them.
//!
//! A feed is one record unless something must see it half done: a stream, a query or a checkpoint.
//! Its progress is then written too. If a restart interrupts it there, a retry finishes it, and
//! any other change ends it where it stands.

use tokio::time::Instant;

use super::clock::{Due, Mover, Outcome};
use super::commands::Origin;
use super::feeding::Feeding;
use super::recovery::Awaited;
use super::{Nested, Network};
use crate::coordinator::jobs::{Caller, Lane};
use crate::coordinator::request::Answer;
use crate::coordinator::retries::Claim;
use crate::coordinator::stored::Entry;
use crate::error::{Error, Kind, Result};
use crate::order::{Advance, InputKind, Order};
use crate::plan::{Feed, Reading};
use crate::proto::v1 as pb;

impl Network {
    /// Returns the time at which it began, and its outputs.
    pub(super) async fn feed(
        &mut self,
        mut feed: Feed,
        mut origin: Origin<'_>,
    ) -> Result<(f64, Vec<pb::Output>)> {
        let planned_in = self.shards.id();
        let reads = match feed.reads.take() {
            Some(reads) => reads,
            None => persist!(self, self.default_reads(&feed).await)?,
        };
        let start = self.progress.as_ref().map_or(self.now, |progress| progress.start);
        let start_ms = if start == self.now { self.now_ms } else { self.plan.time_ms(start) };
        let mut feeding = Feeding::new(feed, reads, start, planned_in);
        if feeding.feed.ticks_per_row == 0 {
            // The values wait for the next tick.
            let outcome = self.feed_horizon(&mut feeding, 0, &origin).await?;
            feeding.take(&outcome, self.observers.demand(&self.plan).probes.len());
            return Ok((start_ms, feeding.into_outputs()?));
        }
        if let Some(progress) = &self.progress {
            feeding.resume(progress);
        }
        let ending = self.feed_to_the_end(&mut feeding, &mut origin).await;
        let cut_short = feeding.start < self.now && self.now < feeding.end;
        if cut_short && feeding.feed.kind == InputKind::Pass {
            self.release().await;
        }
        self.end_progress();
        ending?;
        Ok((start_ms, feeding.into_outputs()?))
    }

    async fn feed_to_the_end(
        &mut self,
        feeding: &mut Feeding,
        origin: &mut Origin<'_>,
    ) -> Result<()> {
        loop {
            if !self.is_sound() {
                self.recover(Awaited::ByStep).await?;
            }
            let size = match self.can_batch(&feeding.feed) {
                true => self.horizons.batch_size(self.plan.neurons()),
                false => self.horizon_size(),
            };
            let holds_back = matches!(origin, Origin::Apply) && self.journal.is_awaited();
            let mover = if holds_back { Mover::Apply } else { Mover::Feed };
            let wait = match self.allow(feeding.most_ticks(self.now).min(size), mover) {
                Due::Now(ticks) => {
                    let outcome = self.feed_horizon(feeding, ticks, origin).await?;
                    feeding.take(&outcome, self.observers.demand(&self.plan).probes.len());
                    self.conclude(&outcome);
                    if let Origin::Apply = origin {
                        self.end_overwhelmed_runs();
                    }
                    if self.now == feeding.end || feeding.fault.stops_at(self.now) {
                        return feeding.fault.verdict(self.now_ms);
                    }
                    None
                }
                Due::Later(until) => Some(until),
            };
            match (&mut *origin, wait) {
                (Origin::Call { caller, .. }, _) if caller.is_gone() => {
                    return Err(cut_short("was cancelled", self.now_ms));
                }
                (Origin::Call { caller, claim }, _) => {
                    self.between_horizons(feeding, *claim, wait, caller).await?;
                }
                (Origin::Apply, Some(until)) => tokio::select! {
                    biased;
                    _ = self.shards.listen() => {}
                    () = Self::woken(&self.readers, until) => {}
                },
                (Origin::Apply, None) => {}
            }
            self.drop_abandoned_streams();
        }
    }

    /// Whether each row's outcome depends on that row alone.
    fn has_independent_rows(&self, feed: &Feed) -> bool {
        feed.rows > 1
            && !matches!(feed.kind, InputKind::Speak { .. })
            && self.plan.is_stateless()
            && !self.shards.any_lingering()
    }

    fn can_batch(&self, feed: &Feed) -> bool {
        feed.ticks_per_row == 1 && self.has_independent_rows(feed)
    }

    /// Makes one horizon, and writes it down.
    async fn feed_horizon(
        &mut self,
        feeding: &mut Feeding,
        ticks: u64,
        origin: &Origin<'_>,
    ) -> Result<Outcome> {
        let (now, batched) = (self.now, self.can_batch(&feeding.feed));
        let abridges = self.has_independent_rows(&feeding.feed);
        let follows_abridged = std::mem::replace(&mut feeding.is_abridged, abridges);
        let entry = |feeding: &Feeding, start| match abridges {
            true => feeding.abridged_entry(start, now + ticks),
            false => feeding.entry(now, ticks),
        };
        // With no reply to remember, the record of a feed in one horizon is known beforehand.
        let writes_ahead = matches!(origin, Origin::Call { claim: None, .. })
            && (now, now + ticks) == (feeding.start, feeding.end);
        if writes_ahead {
            self.journal.write_ahead(entry(feeding, now));
        }
        let outcome = persist!(self, {
            feeding.locate(&self.plan, self.shards.id());
            let grant = self.grant(feeding.advance(now, ticks, batched), &feeding.shards);
            self.collect(grant).await
        });
        if writes_ahead {
            self.journal.catch_up(outcome.is_ok());
        }
        let outcome = outcome?;
        if !writes_ahead {
            let reopened = (abridges && follows_abridged).then(|| self.journal.reopen_advance(now));
            self.note_step(Entry::Advance(entry(feeding, reopened.flatten().unwrap_or(now))));
        }
        if !abridges {
            self.journal.backlog.work += outcome.work;
        }
        Ok(outcome)
    }

    /// Serves the queries that wait between two horizons, after a `wait` if the clock needs one.
    fn between_horizons<'a>(
        &'a mut self,
        feeding: &'a mut Feeding,
        claim: Option<&'a Claim>,
        wait: Option<Option<Instant>>,
        feeder: &'a mut Caller<Answer>,
    ) -> Nested<'a, ()> {
        Box::pin(async move {
            if self.is_commit_due(wait.unwrap_or_else(|| Some(Instant::now())), None) {
                self.commit_progress(feeding, claim).await;
            }
            if self.is_checkpoint_due() {
                self.commit_progress(feeding, claim).await;
                self.checkpoint().await;
                return Ok(());
            }
            if let Some(until) = wait
                && let Some((lane, job)) = self.wait(until, Some(feeder)).await
            {
                self.lanes.get(lane).held.push_front(job);
            }
            if self.lanes.queries.waiting() > 0 {
                self.commit_progress(feeding, claim).await;
                self.serve_waiting(&[Lane::Queries]).await;
            }
            Ok(())
        })
    }

    async fn commit_progress(&mut self, feeding: &mut Feeding, claim: Option<&Claim>) {
        if std::mem::replace(&mut feeding.written, self.now) < self.now {
            self.progress = Some(feeding.progress(claim));
            self.journal.note(Entry::Progress(self.progress.clone()));
        }
        self.commit();
        self.journal.throttle().await;
    }

    /// Returns passed neurons to their models. If the shards are lost, their replay does.
    pub(super) async fn release(&mut self) {
        let release = Advance { start: self.now, release: true, ..Default::default() };
        self.journal.note(Entry::Advance(release.clone()));
        let _ = self.shards.call(&self.shards.all(), Order::Advance(release)).await;
    }

    async fn default_reads(&mut self, feed: &Feed) -> Result<Vec<Reading>> {
        let reads = self.without_doubts(|plan| plan.default_reads(feed)).await?;
        feed.check_reply(&reads).map(|()| reads)
    }
}

pub fn cut_short(how: &str, time_ms: f64) -> Error {
    Error::new(Kind::Aborted, "", format!("the call {how} at {time_ms} ms"))
}
