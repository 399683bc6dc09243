//! Start and Stop: whether a network runs by itself, at what pace, and why it stopped.

use tokio::time::Instant;

use super::Network;
use super::clock::Faulted;
use super::pace::Pace;
use crate::coordinator::limits::{MAX_SPEED, MIN_SPEED};
use crate::coordinator::stored::Entry;
use crate::error::{Error, Kind, Result};
use crate::proto::v1 as pb;

/// The network runs by itself.
pub struct Started {
    /// `None` is flat out.
    pub pace: Option<Pace>,
    pub fault: Faulted,
    pub rests_until: Option<Instant>,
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
        let fault = self.started_fault();
        self.set_speed(Some(speed));
        self.set_started_fault(fault);
        self.set_stopped_by(String::new());
        Ok(pb::StartResponse { time_ms: self.now_ms })
    }

    /// `None` is stopped, and 0 flat out.
    pub(super) fn set_speed(&mut self, speed: Option<f64>) {
        self.started = speed.map(|speed| {
            let pace = (speed > 0.0).then(|| Pace::new(speed, self.plan.dt_ms(), self.now));
            Started { pace, fault: Faulted::default(), rests_until: None }
        });
    }

    pub(super) fn started_fault(&self) -> Option<String> {
        self.started.as_ref()?.fault.0.clone()
    }

    pub(super) fn set_started_fault(&mut self, fault: Option<String>) {
        if let Some(started) = &mut self.started {
            started.fault = Faulted(fault);
        }
    }

    /// Also writes down whether the network is started.
    fn set_stopped_by(&mut self, reason: String) {
        self.stopped_by = reason;
        self.journal.note(Entry::Clock(self.clock()));
        self.is_commit_urgent = true;
    }

    /// Does not try to make up for a pause.
    pub(super) fn restart_pace(&mut self) {
        if let Some(Started { pace: Some(pace), .. }) = &mut self.started {
            pace.restart(self.now);
        }
    }

    pub(super) fn stop(&mut self) -> pb::StopResponse {
        let lag = self.pace().map_or(0, |pace| pace.lag_ticks(self.now));
        let max_lag = self.pace().map_or(0, |pace| pace.max_lag_ticks.max(lag));
        self.halt(Ok(()));
        self.end_all_runs(Ok(()));
        let (lag_ms, max_lag_ms) = (self.plan.time_ms(lag), self.plan.time_ms(max_lag));
        pb::StopResponse { time_ms: self.now_ms, lag_ms, max_lag_ms }
    }

    /// Stops a started network, for this reason or else for a non-finite state that it met.
    pub(super) fn halt(&mut self, reason: Result<()>) {
        let Some(started) = self.started.take() else { return };
        let error = reason.and(started.fault.verdict(self.now_ms)).err();
        if let Some(error) = &error {
            tracing::warn!(network = ?self.name, reason = ?error.message, "network stopped");
        }
        self.set_stopped_by(error.map(|error| error.message).unwrap_or_default());
    }

    /// Follows the shards' Reset. A started network runs on from 0.
    pub(super) fn rewind(&mut self) {
        let message = format!("a Reset ended the run at {} ms", self.now_ms);
        self.end_all_runs(Err(Error::new(Kind::Aborted, "", message)));
        self.set_now(0);
        if !self.stopped_by.is_empty() || self.started_fault().is_some() {
            self.set_started_fault(None);
            self.set_stopped_by(String::new());
        }
        if self.observers.is_watched() {
            self.observers.note_reset(&self.journal.receipt(), 0.0);
        }
        self.restart_pace();
    }

    pub(super) fn pace(&self) -> Option<&Pace> {
        self.started.as_ref()?.pace.as_ref()
    }

    pub(super) fn speed(&self) -> f64 {
        self.pace().map_or(0.0, |pace| pace.speed)
    }

    pub(super) fn lag_ms(&self) -> f64 {
        self.pace().map_or(0.0, |pace| self.plan.time_ms(pace.lag_ticks(self.now)))
    }
}
