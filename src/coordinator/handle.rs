//! The way into a network's task.

use std::pin::Pin;
use std::sync::{Arc, Mutex, OnceLock};
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;

use super::jobs::{Caller, Job, Lane, Lanes};
use super::members;
use super::request::{Answer, Request};
use super::sync::lock;
use crate::error::{Error, Kind, Result};
use crate::proto::v1 as pb;
use crate::store::{Key, Synced};

/// How often a reader asks again when what it saw was undone by a failed write.
const REREADS: u32 = 3;
const REREAD_PAUSE: Duration = Duration::from_millis(50);

/// What can be known of a network without asking its task.
pub struct Status {
    /// Without groups, and with the write that makes it durable. Up to date before each reply.
    pub summary: Mutex<(pb::Network, Synced)>,
    /// Why the task was ended, unless by a shutdown.
    ending: OnceLock<Error>,
    pub end: CancellationToken,
}

impl Status {
    pub fn new(end: CancellationToken) -> Self {
        Self { summary: Mutex::default(), ending: OnceLock::new(), end }
    }

    pub fn ending(&self) -> Error {
        match self.ending.get() {
            Some(error) => error.clone(),
            None if self.end.is_cancelled() => members::shutting_down(),
            None => task_panicked(),
        }
    }
}

/// The only way that a task can end without saying why.
pub fn task_panicked() -> Error {
    let message = "the call met a fault in the coordinator, whose log has the details; restart \
                   the coordinator, or delete the network and build it again";
    Error::new(Kind::Internal, "", message)
}

/// A network. Dropping the handle ends its task, and leaves what is stored.
pub struct Handle {
    pub key: Key,
    commands: mpsc::Sender<Job>,
    queries: mpsc::Sender<Job>,
    status: Arc<Status>,
}

impl Handle {
    pub fn new(key: Key, status: Arc<Status>) -> (Self, Lanes) {
        let (commands, queries, lanes) = Lanes::new();
        (Self { key, commands, queries, status }, lanes)
    }

    pub async fn call<T: Unpin>(
        &self,
        lane: Lane,
        job: impl FnOnce(Caller<T>) -> Job,
    ) -> Result<T> {
        self.queue(lane, job).await.await
    }

    /// Makes a call that changes nothing, so that another's failed write does not fail it.
    pub async fn query<T: Unpin>(&self, job: impl Fn(Caller<T>) -> Job) -> Result<T> {
        for _ in 0..REREADS {
            let mut pending = self.queue(Lane::Queries, &job).await;
            let reply = (&mut pending).await;
            if !matches!(pending.synced.result(), Some(Err(_))) {
                return reply;
            }
        }
        self.call(Lane::Queries, job).await
    }

    /// Returns as soon as the job has its place in the lane.
    pub async fn queue<T>(&self, lane: Lane, job: impl FnOnce(Caller<T>) -> Job) -> Pending<T> {
        let channel = match lane {
            Lane::Commands | Lane::Session => &self.commands,
            Lane::Queries => &self.queries,
        };
        let (caller, receiver) = Caller::new(lane);
        // A job that cannot be sent is dropped, which `Pending` takes as the network's end.
        let _ = channel.send(job(caller)).await;
        Pending { receiver, reply: None, synced: Synced::default(), status: self.status.clone() }
    }

    pub async fn command(&self, lane: Lane, request: Request) -> Pending<Answer> {
        self.queue(lane, |caller| Job::Command(Box::new(request), caller)).await
    }

    /// What the task last published, which may not be durable yet.
    pub fn glance(&self) -> pb::Network {
        let summary = lock(&self.status.summary).0.clone();
        if !self.commands.is_closed() {
            return summary;
        }
        let error = self.status.ending().message;
        pb::Network { running: false, speed: 0.0, lag_ms: 0.0, error, ..summary }
    }

    /// What the task last published, once that is durable.
    pub async fn summary(&self) -> pb::Network {
        for _ in 0..REREADS {
            // In this order, the write is no older than the summary.
            let summary = self.glance();
            let synced = lock(&self.status.summary).1.clone();
            if synced.await.is_ok() {
                return summary;
            }
            tokio::time::sleep(REREAD_PAUSE).await;
        }
        pb::Network { recovering: true, ..self.glance() }
    }

    /// Ends the task even in the middle of a call, and waits until its shards are released.
    pub async fn end(&self, error: Error) {
        self.status.ending.get_or_init(|| error);
        self.status.end.cancel();
        self.commands.closed().await;
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.status.end.cancel();
    }
}

/// The reply to a queued job, once all that it reflects is durable.
pub struct Pending<T> {
    receiver: oneshot::Receiver<(Result<T>, Synced)>,
    reply: Option<Result<T>>,
    synced: Synced,
    status: Arc<Status>,
}

impl<T: Unpin> Future for Pending<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        if self.reply.is_none() {
            let received = ready!(Pin::new(&mut self.receiver).poll(context));
            let (reply, synced) = received.map_err(|_| self.status.ending())?;
            (self.reply, self.synced) = (Some(reply), synced);
        }
        ready!(Pin::new(&mut self.synced).poll(context))?;
        Poll::Ready(self.reply.take().expect("the reply has come"))
    }
}
