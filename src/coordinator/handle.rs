//! The way into a network's task.

use std::pin::Pin;
use std::sync::{Arc, Mutex, OnceLock};
use std::task::{Context, Poll, ready};

use tokio::sync::{mpsc, oneshot};

use super::limits::LANE_CALLS;
use super::members::{Event, Members};
use super::outbox::{Delivery, Reader};
use super::request::{Answer, Request};
use super::sync::lock;
use crate::error::{Error, Kind, Result};
use crate::link::NetworkId;
use crate::proto::v1 as pb;

pub type Caller<T> = oneshot::Sender<Result<T>>;

pub enum Job {
    Command(Box<Request>, Caller<Answer>),
    Run(Box<pb::RunRequest>, Delivery, Caller<Reader>),
    Watch(Box<pb::WatchRequest>, Caller<Reader>),
    ListNeurons(Box<pb::ListNeuronsRequest>, Caller<pb::ListNeuronsResponse>),
    ListSynapses(Box<pb::ListSynapsesRequest>, Caller<pb::ListSynapsesResponse>),
    /// Makes a copy, which lives for as long as its handle does.
    Fork(Box<pb::ForkNetworkRequest>, Caller<Handle>),
    /// Ends the network if it has no neurons.
    Retire(Caller<()>),
}

#[derive(Clone, Copy)]
pub enum Lane {
    /// Strictly one after another.
    Commands,
    /// May also be served in the middle of a long Pass or Stimulate.
    Queries,
}

/// The task's ends of the lanes.
pub struct Lanes {
    pub commands: mpsc::Receiver<Job>,
    pub queries: mpsc::Receiver<Job>,
}

impl Lanes {
    pub fn get(&mut self, lane: Lane) -> &mut mpsc::Receiver<Job> {
        match lane {
            Lane::Commands => &mut self.commands,
            Lane::Queries => &mut self.queries,
        }
    }

    /// Drops every job, also those that are just being sent, so that no caller is left waiting.
    pub async fn close(mut self) {
        for lane in [&mut self.commands, &mut self.queries] {
            lane.close();
            while lane.recv().await.is_some() {}
        }
    }
}

/// What can be known of a network without asking its task.
#[derive(Default)]
pub struct Status {
    /// Without groups. Brought up to date before each reply.
    pub summary: Mutex<pb::Network>,
    /// Why the task ended.
    pub ending: OnceLock<Error>,
}

impl Status {
    fn ending(&self) -> Error {
        self.ending.get().cloned().unwrap_or_else(task_panicked)
    }
}

/// The only way that a network's task can end without saying why.
pub fn task_panicked() -> Error {
    let message = "the network was lost to a fault in the coordinator, whose log has the details; \
                   delete the network and build it again";
    Error::new(Kind::Internal, "", message)
}

/// A network, alive or failed. Dropping the handle ends the network.
pub struct Handle {
    id: NetworkId,
    commands: mpsc::Sender<Job>,
    queries: mpsc::Sender<Job>,
    status: Arc<Status>,
}

impl Handle {
    pub fn new(id: NetworkId, status: Arc<Status>) -> (Self, Lanes) {
        let (commands, command_jobs) = mpsc::channel(LANE_CALLS);
        let (queries, query_jobs) = mpsc::channel(LANE_CALLS);
        let lanes = Lanes { commands: command_jobs, queries: query_jobs };
        (Self { id, commands, queries, status }, lanes)
    }

    pub async fn call<T>(&self, lane: Lane, job: impl FnOnce(Caller<T>) -> Job) -> Result<T> {
        self.queue(lane, job).await.await
    }

    /// Returns as soon as the command has its place in the lane.
    pub async fn command(&self, lane: Lane, request: Request) -> Pending<Answer> {
        let describes = matches!(request, Request::GetNetwork(_));
        let mut pending = self.queue(lane, |caller| Job::Command(Box::new(request), caller)).await;
        if describes {
            pending.once_ended = |status| Ok(Answer::GetNetwork(post_mortem(status)));
        }
        pending
    }

    async fn queue<T>(&self, lane: Lane, job: impl FnOnce(Caller<T>) -> Job) -> Pending<T> {
        let lane = match lane {
            Lane::Commands => &self.commands,
            Lane::Queries => &self.queries,
        };
        let (caller, reply) = oneshot::channel();
        // A job that cannot be sent is dropped, which `Pending` takes as the network's end.
        let _ = lane.send(job(caller)).await;
        Pending { reply, status: self.status.clone(), once_ended: |status| Err(status.ending()) }
    }

    pub fn summary(&self) -> pb::Network {
        if self.commands.is_closed() {
            post_mortem(&self.status)
        } else {
            lock(&self.status.summary).clone()
        }
    }

    /// Ends the network even in the middle of a call, and waits until its shards are released.
    pub async fn end(&self, members: &Members, error: Error) {
        members.notify(self.id, Event::End(error));
        self.commands.closed().await;
    }
}

fn post_mortem(status: &Status) -> pb::Network {
    let summary = lock(&status.summary).clone();
    let error = status.ending().message;
    pb::Network { running: false, speed: 0.0, lag_ms: 0.0, error, ..summary }
}

/// The reply to a queued job.
pub struct Pending<T> {
    reply: oneshot::Receiver<Result<T>>,
    status: Arc<Status>,
    /// The reply if the network ends first.
    once_ended: fn(&Status) -> Result<T>,
}

impl<T> Future for Pending<T> {
    type Output = Result<T>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<T>> {
        let reply = ready!(Pin::new(&mut self.reply).poll(context));
        Poll::Ready(reply.unwrap_or_else(|_| (self.once_ended)(&self.status)))
    }
}
