//! One shard and the mail that it has yet to act on, with no thread or clock: whoever drives it
//! hands in mail, asks what it waits for, and lets it take a step.

use std::collections::VecDeque;
use std::sync::Arc;

use bytes::Bytes;

use crate::engine::{Progress, Shard};
use crate::order::{HostId, Order, Reply, ShardId};

/// What a shard can be sent. `Home` stands for the place where a copy of it will live.
pub enum Mail<Home> {
    Order { order: Arc<Order>, answer: bool },
    Fork(Home),
    Frame { sender: ShardId, body: Bytes },
}

/// Takes what a shard sends.
pub trait Outbox {
    type Home;

    fn reply(&mut self, reply: Reply);
    fn post(&mut self, host: HostId, shards: &[ShardId], body: Bytes);
    fn settle(&mut self, home: Self::Home, copy: Shard);
}

/// Why a shard can take no step.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    Order,
    Frame(ShardId),
}

enum Job<Home> {
    Order { order: Arc<Order>, answer: bool },
    Fork(Home),
}

/// An Advance under way.
struct Advancing {
    answer: bool,
    blocked_on: Option<ShardId>,
}

pub struct Resident<Home> {
    shard: Shard,
    jobs: VecDeque<Job<Home>>,
    advancing: Option<Advancing>,
}

impl<Home> Resident<Home> {
    pub fn new(shard: Shard) -> Self {
        Self { shard, jobs: VecDeque::new(), advancing: None }
    }

    /// Orders queue up; a frame reaches the shard at once, since an Advance may need it to end.
    pub fn accept(&mut self, mail: Mail<Home>) {
        match mail {
            Mail::Order { order, answer } => self.jobs.push_back(Job::Order { order, answer }),
            Mail::Fork(home) => self.jobs.push_back(Job::Fork(home)),
            Mail::Frame { sender, body } => {
                self.shard.receive(sender, body);
                if let Some(advancing) = &mut self.advancing {
                    advancing.blocked_on.take_if(|awaited| *awaited == sender);
                }
            }
        }
    }

    /// `None` if a step would do something.
    pub fn waits_for(&self) -> Option<Wait> {
        match &self.advancing {
            Some(advancing) => advancing.blocked_on.map(Wait::Frame),
            None => self.jobs.is_empty().then_some(Wait::Order),
        }
    }

    /// Carries out one order, or one slice of an Advance.
    pub fn step(&mut self, outbox: &mut impl Outbox<Home = Home>) {
        let finished = match &mut self.advancing {
            None => self.begin_next_job(outbox),
            Some(advancing) => {
                match self.shard.run(&mut |host, shards, body| outbox.post(host, shards, body)) {
                    Progress::Yielded => None,
                    Progress::Blocked { on } => {
                        advancing.blocked_on = Some(on);
                        None
                    }
                    Progress::Done(reply) => {
                        self.advancing.take().is_some_and(|done| done.answer).then_some(reply)
                    }
                }
            }
        };
        if let Some(reply) = finished {
            outbox.reply(reply);
        }
    }

    /// Returns the reply to send, if there is one yet.
    fn begin_next_job(&mut self, outbox: &mut impl Outbox<Home = Home>) -> Option<Reply> {
        match self.jobs.pop_front()? {
            Job::Order { order, answer } => {
                let reply = self.shard.apply(&order);
                if reply.is_none() {
                    self.advancing = Some(Advancing { answer, blocked_on: None });
                }
                reply.filter(|_| answer)
            }
            Job::Fork(home) => {
                outbox.settle(home, self.shard.clone());
                Some(Reply::Done)
            }
        }
    }
}
