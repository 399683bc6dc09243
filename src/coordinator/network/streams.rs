//! Opens and ends Runs and Watches.

use super::clock::Faulted;
use super::observers::Run;
use super::{Network, records};
use crate::coordinator::limits::MAX_SUBSCRIBERS;
use crate::coordinator::outbox::{self, Delivery, Reader, Writer};
use crate::coordinator::request::{Answer, Request};
use crate::coordinator::retries::Attempt;
use crate::error::{Error, Kind, Result};
use crate::plan::Recording;
use crate::plan::limits::MAX_MESSAGE_BYTES;
use crate::proto::v1 as pb;

impl Network {
    pub(super) fn open_watch(&mut self, request: &pb::WatchRequest) -> Result<Reader> {
        let recording =
            self.plan.recording(&request.record, &request.probes, request.interval_ms)?;
        self.check_subscribers()?;
        let (writer, reader) = self.open_stream(Delivery::WATCH);
        self.observers.add_watch(recording, writer);
        Ok(reader)
    }

    pub(super) fn open_run(&mut self, run: pb::RunRequest, delivery: Delivery) -> Result<Reader> {
        // This comes first, since it may end the very Run that is being retried.
        let room = self.check_subscribers();
        let claim = match self.retries.begin(&Request::Run(run.clone()))? {
            Attempt::First(claim) => claim,
            Attempt::Early => {
                room?;
                let first = self.observers.run_with_id(&run.request_id).expect("an open Run");
                let (writer, reader) = outbox::open(delivery, first.start_ms, &self.readers);
                first.retries.push(writer);
                return Ok(reader);
            }
            Attempt::Repeated(answer) => {
                let Answer::Run(last) = *answer else { unreachable!("a Run's own answer") };
                let (writer, reader) = outbox::open(delivery, last.start_ms, &self.readers);
                writer.end(Ok(last.time_ms));
                return Ok(reader);
            }
        };
        let (recording, end) = match room.and_then(|()| self.plan_run(&run, delivery)) {
            Ok(planned) => planned,
            Err(error) => {
                self.retries.forget(claim);
                return Err(error);
            }
        };
        let (writer, reader) = self.open_stream(delivery);
        self.observers.add_run(Run {
            recording,
            writer,
            delivery,
            start_ms: self.now_ms,
            end,
            fault: Faulted::default(),
            claim,
            retries: Vec::new(),
        });
        self.end_finished_runs();
        Ok(reader)
    }

    fn plan_run(&self, run: &pb::RunRequest, delivery: Delivery) -> Result<(Recording, u64)> {
        let end = self.now.saturating_add(self.plan.run_ticks(run)?);
        let recording = self.plan.recording(&run.record, &run.probes, run.interval_ms)?;
        if delivery == Delivery::Whole
            && records::sample_bytes(&recording, self.now, end) > MAX_MESSAGE_BYTES as u64
        {
            return Err(overfull("the samples would exceed"));
        }
        Ok((recording, end))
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

    fn open_stream(&self, delivery: Delivery) -> (Writer, Reader) {
        let (writer, reader) = outbox::open(delivery, self.now_ms, &self.readers);
        if delivery != Delivery::Whole {
            writer.write(|queue| {
                queue.parcel();
                queue.seal();
            });
        }
        (writer, reader)
    }

    pub(super) fn drop_abandoned_streams(&mut self) {
        self.observers.drop_abandoned_listeners();
        self.end_runs(|run| run.writer.is_abandoned().then_some(Ok(())));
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

    /// Ends, at the present tick, each Run for which `ending` gives a result.
    pub(super) fn end_runs(&mut self, ending: impl Fn(&Run) -> Option<Result<()>>) {
        let ended = self.observers.take_runs(ending);
        if !ended.is_empty() {
            self.publish();
        }
        for (run, result) in ended {
            let time_ms = result.and(run.fault.verdict(self.now_ms)).map(|()| self.now_ms);
            let last = time_ms.clone().map(|time_ms| {
                let start_ms = run.start_ms;
                Answer::Run(pb::RunResponse { time_ms, start_ms, done: true, ..Default::default() })
            });
            self.retries.remember(run.claim, &last);
            for writer in run.retries.into_iter().chain([run.writer]) {
                writer.end(time_ms.clone());
            }
        }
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
