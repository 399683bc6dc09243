//! How calls, and the reports of the background lane, reach the writer.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use tokio::sync::Notify;

use super::lane::Report;
use crate::error::Result;
use crate::store::format::Record;
use crate::store::synced::{Promise, Synced};
use crate::store::{Key, closed, lock};

pub enum Request {
    Write(Record, Caller),
    Load(Load),
}

pub struct Caller {
    promise: Promise,
    /// Its share of the pending bytes.
    bytes: u64,
}

/// Waits for the writes to `key` that come before `serial`.
pub struct Load {
    pub key: Key,
    pub serial: u64,
    pub promise: Promise,
}

#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    arrival: Notify,
    pending_bytes: AtomicU64,
}

#[derive(Default)]
struct State {
    requests: VecDeque<Request>,
    report: Option<Report>,
    next_serial: u64,
    is_closed: bool,
}

impl Queue {
    pub fn new(next_serial: u64) -> Self {
        Self { state: Mutex::new(State { next_serial, ..State::default() }), ..Self::default() }
    }

    /// Gives the record its serial. `other_bytes` are kept in memory for its sake.
    pub fn write(&self, mut record: Record, other_bytes: usize) -> Synced {
        let bytes = (record.size() + other_bytes) as u64;
        self.push(|serial, promise| {
            record.serial = serial;
            self.pending_bytes.fetch_add(bytes, Ordering::Relaxed);
            Request::Write(record, Caller { promise, bytes })
        })
    }

    pub fn load(&self, key: Key) -> Synced {
        self.push(|serial, promise| Request::Load(Load { key, serial, promise }))
    }

    pub fn pending_bytes(&self) -> u64 {
        self.pending_bytes.load(Ordering::Relaxed)
    }

    /// Refuses further calls. Those made so far are still served.
    pub fn close(&self) {
        lock(&self.state).is_closed = true;
        self.arrival.notify_one();
    }

    pub fn check_open(&self) -> Result<()> {
        if lock(&self.state).is_closed { Err(closed()) } else { Ok(()) }
    }

    pub(super) fn answer(&self, caller: Caller, result: Result<()>) {
        self.pending_bytes.fetch_sub(caller.bytes, Ordering::Relaxed);
        caller.promise.keep(result);
    }

    pub(super) fn report(&self, report: Report) {
        lock(&self.state).report = Some(report);
        self.arrival.notify_one();
    }

    pub(super) fn next_serial(&self) -> u64 {
        lock(&self.state).take_serial()
    }

    /// Refills `backlog` if it is empty. Returns the lane's report, and whether calls have ended.
    pub(super) fn take(&self, backlog: &mut VecDeque<Request>) -> (Option<Report>, bool) {
        let mut state = lock(&self.state);
        if backlog.is_empty() {
            backlog.shrink_to(1 << 14);
            std::mem::swap(backlog, &mut state.requests);
        }
        (state.report.take(), state.is_closed)
    }

    pub(super) async fn arrival(&self) {
        self.arrival.notified().await;
    }

    /// Fails every call that the writer has not taken, and all later ones.
    pub(super) fn abandon(&self) {
        self.close();
        let requests = std::mem::take(&mut lock(&self.state).requests);
        self.pending_bytes.store(0, Ordering::Relaxed);
        drop(requests);
    }

    fn push(&self, request: impl FnOnce(u64, Promise) -> Request) -> Synced {
        let (synced, promise) = Synced::pending();
        let mut state = lock(&self.state);
        if state.is_closed {
            return synced;
        }
        let request = request(state.take_serial(), promise);
        state.requests.push_back(request);
        let is_first = state.requests.len() == 1;
        drop(state);
        if is_first {
            self.arrival.notify_one();
        }
        synced
    }
}

impl State {
    fn take_serial(&mut self) -> u64 {
        self.next_serial += 1;
        self.next_serial - 1
    }
}
