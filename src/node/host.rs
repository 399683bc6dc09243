//! The shards of one membership, and the sorting of the coordinator's messages among them.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::mailbox::{Mailbox, Siblings, Uplink};
use super::pool::Pool;
use super::resident::Mail;
use crate::engine::Shard;
use crate::link::{Frame, Instruction, Memory, Message, NetworkId, Report};
use crate::memory;
use crate::order::{HostId, Order, ShardId};

/// Dropping it drops every shard.
pub struct Host {
    /// Set by the Welcome, which comes before any shard is opened.
    id: HostId,
    networks: FxHashMap<NetworkId, Arc<Siblings>>,
    uplink: Uplink,
    pool: Arc<Pool<Arc<Mailbox>>>,
}

impl Host {
    pub fn new(pool: Arc<Pool<Arc<Mailbox>>>, uplink: Uplink) -> Self {
        Self { id: 0, networks: FxHashMap::default(), uplink, pool }
    }

    /// Returns at once: all work on shards happens on the pool.
    pub fn deliver(&mut self, message: Message<Instruction>) {
        match message {
            Message::Frame(frame) => self.forward(frame),
            Message::Control(instruction) => self.follow(instruction),
        }
    }

    fn follow(&mut self, instruction: Instruction) {
        match instruction {
            Instruction::Welcome { host, name } => {
                self.id = host;
                tracing::info!(name, "joined the cluster");
            }
            Instruction::Open { network, shard, dt_ms, seed } => {
                self.open(network).add(shard).fill(Shard::new(shard, dt_ms, seed));
            }
            Instruction::Order { network, shards, order, answer } => {
                self.hand_out(network, &shards, &order, answer);
            }
            Instruction::Fork { network, copy } => self.fork(network, copy),
            Instruction::Close { network } => {
                if let Some(siblings) = self.networks.remove(&network) {
                    siblings.close();
                }
            }
            Instruction::Memory { network } => {
                let memory = Memory { resident_bytes: memory::resident(), ..memory::measure() };
                self.report(Report::Memory { network, memory });
            }
            Instruction::Drained => {}
            Instruction::Log { request_id, network } => {
                tracing::debug!(request_id, ?network, "request reached this node");
            }
        }
    }

    /// Frames still in flight when their network was closed are dropped here.
    fn forward(&self, frame: Frame) {
        let Some(siblings) = self.networks.get(&frame.network) else { return };
        let mailboxes = siblings.mailboxes();
        for mailbox in frame.shards.iter().filter_map(|id| mailboxes.get(id)) {
            mailbox.send(Mail::Frame { sender: frame.sender, body: frame.body.clone() });
        }
    }

    fn hand_out(&self, network: NetworkId, shards: &[ShardId], order: &Arc<Order>, answer: bool) {
        let siblings = self.networks.get(&network);
        for id in shards {
            match siblings.and_then(|siblings| siblings.mailboxes().get(id).cloned()) {
                Some(mailbox) => mailbox.send(Mail::Order { order: order.clone(), answer }),
                None => {
                    let reason = format!("shard {id} got an order, but is not open");
                    return self.report(Report::Failed { network, reason });
                }
            }
        }
    }

    /// The copies' mailboxes exist from now on, so their orders and a Close need not wait for them.
    fn fork(&mut self, network: NetworkId, copy: NetworkId) {
        let Some(originals) = self.networks.get(&network).cloned() else { return };
        let copies = self.open(copy);
        for (&id, mailbox) in originals.mailboxes().iter() {
            mailbox.send(Mail::Fork(Box::new(copies.add(id))));
        }
    }

    fn open(&mut self, network: NetworkId) -> &Arc<Siblings> {
        self.networks.entry(network).or_insert_with(|| {
            Siblings::new(network, self.id, self.uplink.clone(), self.pool.queue().clone())
        })
    }

    fn report(&self, report: Report) {
        (self.uplink)(Message::Control(report));
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        self.networks.values().for_each(|siblings| siblings.close());
    }
}
