//! Opens and ends Runs and Watches.

use super::clock::Faulted;
use super::observers::Run;
use super::{Network, records};
use crate::coordinator::limits::MAX_SUBSCRIBERS;
use crate::coordinator::outbox::{self, Delivery, Reader, Writer};
use crate::coordinator::request::{Answer, Request};
use crate::coordinator::retries::{Attempt, Claim, Span};
use crate::error::{Error, Kind, Result};
use crate::plan::limits::MAX_MESSAGE_BYTES;
use crate::proto::v1 as pb;

impl Network {
    pub(super) fn open_watch(&mut self, request: pb::WatchRequest) -> Result<Reader> {
        let recording =
            self.plan.recording(&request.record, &request.probes, request.interval_ms)?;
        self.check_subscribers()?;
        let (writer, reader) = self.open_stream(Delivery::WATCH, self.now_ms);
        self.observers.add_watch(request, recording, writer);
        Ok(reader)
    }

    pub(super) async fn open_run(
        &mut self,
        run: pb::RunRequest,
        delivery: Delivery,
    ) -> Result<Reader> {
        // This comes first, since it may end the very Run that is being retried.
        let room = self.check_subscribers();
        let claim = Claim::of(&Request::Run(run.clone()))?;
        let unfinished = match self.retries.classify(claim.as_ref())? {
            Attempt::First => None,
            Attempt::Unfinished(span) => Some(span),
            Attempt::Repeated(answer) => {
                let Answer::Run(last) = *answer else { unreachable!("a Run's own answer") };
                let (writer, reader) = outbox::open(delivery, last.start_ms, &self.readers);
                writer.end(&self.journal.receipt(), Ok(last.time_ms));
                return Ok(reader);
            }
        };
        room?;
        if let Some(first) = self.observers.run_with_id(&run.request_id) {
            let (writer, reader) = outbox::open(delivery, first.start_ms, &self.readers);
            first.retries.push((writer, delivery));
            return Ok(reader);
        }
        // A retry of a Run that was cut short runs what is left, if others have left any.
        let is_first = unfinished.is_none();
        let Span { start, end, fault } = match unfinished {
            Some(span) => Span { end: span.end.max(self.now), ..span },
            None => {
                let end = self.now.saturating_add(self.plan.run_ticks(&run)?);
                Span { start: self.now, end, fault: None }
            }
        };
        let recording = self.plan.recording(&run.record, &run.probes, run.interval_ms)?;
        if delivery == Delivery::Whole
            && records::sample_bytes(&recording, self.now, end) > MAX_MESSAGE_BYTES as u64
        {
            return Err(overfull("the samples would exceed"));
        }
        self.admit(|| 0).await?;
        self.close_interrupted_call().await;
        if let Some(claim) = claim.clone().filter(|_| is_first) {
            self.remember(claim.running(Span { start, end, fault: None }));
        }
        let (start_ms, fault, retries) = (self.plan.time_ms(start), Faulted(fault), Vec::new());
        let (writer, reader) = self.open_stream(delivery, start_ms);
        let run = Run { recording, writer, delivery, start_ms, end, fault, claim, retries };
        self.observers.add_run(run);
        self.end_finished_runs();
        Ok(reader)
    }

    fn check_subscribers(&mut self) -> Result<()> {
        self.drop_abandoned_streams();
        if self.observers.count() < MAX_SUBSCRIBERS {
            return Ok(());
        }
        let message =
            format!("a network has at most {MAX_SUBSCRIBERS} open Runs and Watches; cancel some");
        Err(Error::new(Kind::Exhausted, "network", message))
    }

    fn open_stream(&mut self, delivery: Delivery, start_ms: f64) -> (Writer, Reader) {
        let (writer, reader) = outbox::open(delivery, start_ms, &self.readers);
        if delivery != Delivery::Whole {
            writer.write(&self.journal.receipt(), |queue| {
                queue.time_ms = self.now_ms;
                queue.parcel();
                queue.seal();
            });
        }
        (writer, reader)
    }

    /// A Run's id stays unfinished: a lost connection looks like a cancellation, and is retried.
    pub(super) fn drop_abandoned_streams(&mut self) {
        self.is_commit_urgent |= self.observers.drop_abandoned();
    }

    /// Writes down the open Runs' first fault, so that they stop for it after a restart too.
    pub(super) fn remember_fault(&mut self, fault: &str) {
        let faulted = self.observers.run_ids().filter_map(|id| self.retries.first_fault(id, fault));
        for call in Vec::from_iter(faulted) {
            self.remember(call);
        }
    }

    pub(super) fn end_finished_runs(&mut self) {
        let (now, now_ms) = (self.now, self.now_ms);
        self.end_runs(|run| {
            if run.is_overfull() {
                let cause = format!("the run stopped at {now_ms} ms, where its records exceeded");
                return Some(Err(overfull(&cause)));
            }
            run.is_finished(now).then_some(Ok(()))
        });
    }

    /// Ends the Runs whose records outgrow memory while an Apply holds them back.
    pub(super) fn end_overwhelmed_runs(&mut self) {
        self.end_runs(|run| {
            (run.writer.unread_bytes() > MAX_MESSAGE_BYTES).then(|| {
                let message = format!(
                    "the run's records during one Apply exceeded {} MiB, and none may be sent \
                     before the Apply ends; record less, or make the Apply's calls one by one",
                    MAX_MESSAGE_BYTES >> 20
                );
                Err(Error::new(Kind::Exhausted, "record", message))
            })
        });
    }

    /// Ends the open Runs, and those that were cut short and no retry has taken up.
    pub(super) fn end_all_runs(&mut self, result: Result<()>) {
        self.end_runs(|_| Some(result.clone()));
        for (claim, Span { start, end, .. }) in self.retries.unfinished_runs() {
            let time_ms = result.clone().map(|()| self.plan.time_ms(end.min(self.now)));
            self.remember_run(claim, self.plan.time_ms(start), &time_ms);
        }
    }

    /// Ends, at the present tick, each Run for which `ending` gives a result.
    fn end_runs(&mut self, ending: impl Fn(&Run) -> Option<Result<()>>) {
        for (mut run, result) in self.observers.take_runs(ending) {
            let time_ms = result.and(run.fault.verdict(self.now_ms)).map(|()| self.now_ms);
            if let Some(claim) = run.claim.take() {
                self.remember_run(claim, run.start_ms, &time_ms);
            }
            run.end(&self.journal.receipt(), &time_ms);
            self.is_commit_urgent = true;
        }
    }

    fn remember_run(&mut self, claim: Claim, start_ms: f64, time_ms: &Result<f64>) {
        let last = time_ms.clone().map(|time_ms| {
            Answer::Run(pb::RunResponse { time_ms, start_ms, done: true, ..Default::default() })
        });
        self.remember(claim.answered(last.as_ref()));
    }
}

fn overfull(cause: &str) -> Error {
    let message = format!(
        "{cause} the {} MiB of one answer; record less, make shorter runs, or use the Run call, \
         which streams",
        MAX_MESSAGE_BYTES >> 20
    );
    Error::new(Kind::Exhausted, "record", message)
}
