//! What a network's task can be asked, and the lanes in which the asking waits.

use std::collections::VecDeque;

use tokio::sync::{mpsc, oneshot};

use super::export::Export;
use super::handle::Handle;
use super::ledger::Pledge;
use super::limits::LANE_CALLS;
use super::outbox::{Delivery, Reader};
use super::request::{Answer, Request};
use super::snapshot::Snapshot;
use crate::error::{Error, Result};
use crate::image::Image;
use crate::order::HostId;
use crate::proto::v1 as pb;
use crate::store::{Key, Synced};

/// Some messages of a Train, with the write that they must wait for; without one, they wait for the
/// reply.
pub type Epochs = (Vec<pb::TrainResponse>, Option<Synced>);
pub type Audience = mpsc::UnboundedSender<Epochs>;

pub enum Job {
    Command(Box<Request>, Caller<Answer>),
    Train(Box<Request>, Audience, Caller<Answer>),
    Run(Box<pb::RunRequest>, Delivery, Caller<Reader>),
    Watch(Box<pb::WatchRequest>, Caller<Reader>),
    ListNeurons(Box<pb::ListNeuronsRequest>, Caller<pb::ListNeuronsResponse>),
    ListSynapses(Box<pb::ListSynapsesRequest>, Caller<pb::ListSynapsesResponse>),
    /// Makes a copy, which runs for as long as its handle lives.
    Fork(Box<(pb::ForkNetworkRequest, Pledge)>, Caller<(Handle, pb::Network)>),
    /// Stores a checkpoint of that name under that key.
    Keep(Box<(String, Key, Pledge)>, Caller<pb::CheckpointInfo>),
    /// Takes a snapshot with all its pieces.
    Save(Caller<Snapshot>),
    /// Takes a copy that can be read at leisure.
    Export(Box<pb::ExportNetworkRequest>, Caller<Box<Export>>),
    Replace(Box<Replacement>, Caller<pb::Network>),
    /// Moves the network to that node, or else wherever it would be better placed.
    Move(Option<HostId>, Caller<Placed>),
    /// Prepares for a shutdown.
    Rest(Caller<()>),
}

impl Job {
    /// Whether it stays in its lane for as long as the network has no node.
    pub fn waits_for_nodes(&self) -> bool {
        match self {
            Self::Command(_, Caller { waits_for_nodes, .. })
            | Self::Run(_, _, Caller { waits_for_nodes, .. }) => *waits_for_nodes,
            _ => false,
        }
    }

    pub fn refuse(self, error: Error) {
        match self {
            Self::Command(_, caller) | Self::Train(_, _, caller) => caller.refuse(error),
            Self::Run(_, _, caller) | Self::Watch(_, caller) => caller.refuse(error),
            Self::ListNeurons(_, caller) => caller.refuse(error),
            Self::ListSynapses(_, caller) => caller.refuse(error),
            Self::Fork(_, caller) => caller.refuse(error),
            Self::Keep(_, caller) => caller.refuse(error),
            Self::Save(caller) => caller.refuse(error),
            Self::Export(_, caller) => caller.refuse(error),
            Self::Replace(_, caller) => caller.refuse(error),
            Self::Move(_, caller) => caller.refuse(error),
            Self::Rest(caller) => caller.refuse(error),
        }
    }
}

/// New content for a network.
pub struct Replacement {
    pub image: Image,
    /// Of that image, with all its pieces.
    pub snapshot: Snapshot,
    pub pledge: Pledge,
    /// The call's reply, given the network's description.
    pub answer: fn(pb::Network) -> Answer,
    /// Makes the network anew, ephemeral or not, which only one without neurons allows.
    pub anew: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Placed {
    /// On one node, and any other would do.
    Movable,
    Fixed,
    /// On a draining node, since the others have too little memory.
    Stuck,
}

pub struct Caller<T> {
    sender: oneshot::Sender<(Result<T>, Synced)>,
    waits_for_nodes: bool,
}

impl<T> Caller<T> {
    pub fn new(lane: Lane) -> (Self, oneshot::Receiver<(Result<T>, Synced)>) {
        let (sender, receiver) = oneshot::channel();
        (Self { sender, waits_for_nodes: lane == Lane::Session }, receiver)
    }

    /// The caller itself waits for `synced`, so that the network's task need not.
    pub fn send(self, reply: Result<T>, synced: Synced) {
        // A caller that has gone needs no reply.
        let _ = self.sender.send((reply, synced));
    }

    pub fn refuse(self, error: Error) {
        self.send(Err(error), Synced::default());
    }

    pub fn is_gone(&self) -> bool {
        self.sender.is_closed()
    }

    pub async fn gone(&mut self) {
        self.sender.closed().await;
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Lane {
    /// Strictly one after another.
    Commands,
    /// The same lane, for the commands of an open stream, which outwait an outage.
    Session,
    /// May also be served in the middle of a long Pass or Stimulate.
    Queries,
}

/// The task's end of a lane.
pub struct Line {
    /// Taken from `arrivals` and put off. They come first.
    pub held: VecDeque<Job>,
    pub arrivals: mpsc::Receiver<Job>,
}

impl Line {
    pub fn waiting(&self) -> usize {
        self.held.len() + self.arrivals.len()
    }

    pub fn take(&mut self) -> Option<Job> {
        self.held.pop_front().or_else(|| self.arrivals.try_recv().ok())
    }

    /// Loses nothing if it is dropped before it returns.
    pub async fn next(&mut self) -> Option<Job> {
        match self.held.pop_front() {
            Some(job) => Some(job),
            None => self.arrivals.recv().await,
        }
    }
}

pub struct Lanes {
    pub commands: Line,
    pub queries: Line,
}

impl Lanes {
    /// With the senders of the commands and of the queries.
    pub fn new() -> (mpsc::Sender<Job>, mpsc::Sender<Job>, Self) {
        let [(to_commands, commands), (to_queries, queries)] = [(); 2].map(|()| {
            let (sender, arrivals) = mpsc::channel(LANE_CALLS);
            (sender, Line { held: VecDeque::new(), arrivals })
        });
        (to_commands, to_queries, Self { commands, queries })
    }

    pub fn get(&mut self, lane: Lane) -> &mut Line {
        match lane {
            Lane::Commands | Lane::Session => &mut self.commands,
            Lane::Queries => &mut self.queries,
        }
    }

    /// Drops every job, also those that are just being sent, so that no caller is left waiting.
    pub async fn close(mut self) {
        for line in [&mut self.commands, &mut self.queries] {
            line.arrivals.close();
            while line.next().await.is_some() {}
        }
    }
}
