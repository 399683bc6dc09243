//! A coordinator with nodes that run real shards in a plain task, and show what they are told.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use prost_reflect::{DescriptorPool, DynamicMessage};
use serde_json::{Value, json};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinHandle;

use crate::coordinator::request::Answer;
use crate::coordinator::{Coordinator, Member};
use crate::engine::{Progress, Shard};
use crate::error::{Error, Result};
use crate::link::{Frame, Hello, Instruction, Memory, Message, NetworkId, Report};
use crate::order::{Advance, Order, Reply, ShardId};
use crate::proto::{DESCRIPTOR, v1 as pb};

pub fn message<M: prost::Message + Default>(name: &str, json: Value) -> M {
    let pool = DescriptorPool::decode(DESCRIPTOR).unwrap();
    let descriptor = pool.get_message_by_name(&format!("neurond.v1.{name}")).unwrap();
    DynamicMessage::deserialize(descriptor, json).unwrap().transcode_to().unwrap()
}

pub fn command(json: Value) -> pb::Command {
    message("Command", json)
}

pub fn hello(name: &str) -> Hello {
    let version = env!("CARGO_PKG_VERSION").into();
    Hello { version, name: name.into(), threads: 1, ..Default::default() }
}

pub struct Rig {
    pub coordinator: Coordinator,
    pub nodes: Vec<Node>,
}

impl Rig {
    /// The nodes share one machine, and each can take all of its memory.
    pub fn new(nodes: usize, free_bytes: u64) -> Self {
        let coordinator = Coordinator::new();
        let nodes = (0..nodes).map(|_| Node::join(&coordinator, free_bytes)).collect();
        Self { coordinator, nodes }
    }

    pub fn roomy(nodes: usize) -> Self {
        Self::new(nodes, u64::MAX)
    }

    pub async fn attempt(&self, json: Value) -> Result<Answer> {
        self.coordinator.execute(command(json)).await
    }

    pub async fn call(&self, json: Value) -> Answer {
        self.attempt(json).await.unwrap()
    }

    pub async fn refused(&self, json: Value) -> Error {
        self.attempt(json).await.unwrap_err()
    }

    pub async fn network(&self, name: &str) -> pb::Network {
        let answer = self.call(json!({"get_network": {"network": name}})).await;
        let Answer::GetNetwork(network) = answer else { panic!("{answer:?}") };
        network
    }

    pub async fn until(&self, holds: impl Fn(&pb::Network) -> bool) -> pb::Network {
        loop {
            let network = self.network("").await;
            if holds(&network) {
                return network;
            }
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
    }
}

type Orders = Arc<Mutex<Vec<(Arc<Order>, bool)>>>;

pub struct Node {
    orders: Orders,
    frozen: watch::Sender<bool>,
    task: JoinHandle<()>,
}

impl Node {
    fn join(coordinator: &Coordinator, free_bytes: u64) -> Self {
        let (member, instructions) = coordinator.join(hello("")).unwrap();
        let orders = Orders::default();
        let (frozen, thaw) = watch::channel(false);
        let host = Host { member, free_bytes, shards: BTreeMap::new(), orders: orders.clone() };
        Self { orders, frozen, task: tokio::spawn(host.serve(instructions, thaw)) }
    }

    /// The orders since the last look, and whether each wanted an answer.
    pub fn orders(&self) -> Vec<(Arc<Order>, bool)> {
        std::mem::take(&mut self.orders.lock().unwrap())
    }

    pub fn advances(&self) -> Vec<Advance> {
        let advance = |(order, _): (Arc<Order>, _)| match &*order {
            Order::Advance(advance) => Some(advance.clone()),
            _ => None,
        };
        self.orders().into_iter().filter_map(advance).collect()
    }

    pub fn freeze(&self, frozen: bool) {
        self.frozen.send_replace(frozen);
    }

    pub async fn leave(self) {
        self.task.abort();
        assert!(self.task.await.unwrap_err().is_cancelled());
    }
}

struct Host {
    member: Member,
    free_bytes: u64,
    /// Each with whether it is in an Advance.
    shards: BTreeMap<(NetworkId, ShardId), (Shard, bool)>,
    orders: Orders,
}

impl Host {
    async fn serve(
        mut self,
        mut instructions: mpsc::UnboundedReceiver<Message<Instruction>>,
        mut frozen: watch::Receiver<bool>,
    ) {
        while let Some(message) = instructions.recv().await {
            frozen.wait_for(|frozen| !frozen).await.unwrap();
            match message {
                Message::Control(instruction) => self.obey(instruction),
                Message::Frame(Frame { network, sender, shards, body, .. }) => {
                    for id in shards {
                        if let Some((shard, _)) = self.shards.get_mut(&(network, id)) {
                            shard.receive(sender, body.clone());
                        }
                    }
                }
            }
            self.advance();
        }
    }

    fn obey(&mut self, instruction: Instruction) {
        let report = |report| self.member.deliver(Message::Control(report));
        match instruction {
            Instruction::Welcome { .. } | Instruction::Drained => {}
            Instruction::Open { network, shard, dt_ms, seed } => {
                self.shards.insert((network, shard), (Shard::new(shard, dt_ms, seed), false));
            }
            Instruction::Order { network, shards, order, answer } => {
                for id in shards {
                    let (shard, advancing) = self.shards.get_mut(&(network, id)).unwrap();
                    match shard.apply(&order) {
                        Some(reply) if answer => {
                            report(Report::Reply { network, shard: id, reply })
                        }
                        reply => *advancing = reply.is_none(),
                    }
                }
                self.orders.lock().unwrap().push((order, answer));
            }
            Instruction::Fork { network, copy } => {
                let originals = self.shards.range((network, 0)..(network + 1, 0));
                let copies: Vec<_> = originals.map(|(key, it)| (key.1, it.clone())).collect();
                for (shard, twin) in copies {
                    self.shards.insert((copy, shard), twin);
                    report(Report::Reply { network, shard, reply: Reply::Done });
                }
            }
            Instruction::Close { network } => self.shards.retain(|key, _| key.0 != network),
            Instruction::Memory { network } => {
                let (machine, free_bytes) = ("one".into(), self.free_bytes);
                let memory = Memory { machine, machine_free_bytes: free_bytes, free_bytes };
                report(Report::Memory { network, memory });
            }
        }
    }

    fn advance(&mut self) {
        for (&(network, id), (shard, advancing)) in &mut self.shards {
            let mut post = |host, shards: &[ShardId], body| {
                let frame = Frame { network, sender: id, host, shards: shards.to_vec(), body };
                self.member.deliver(Message::Frame(frame));
            };
            while *advancing {
                match shard.run(&mut post) {
                    Progress::Done(reply) => {
                        let report = Report::Reply { network, shard: id, reply };
                        self.member.deliver(Message::Control(report));
                        *advancing = false;
                    }
                    Progress::Blocked { .. } => break,
                    Progress::Yielded => {}
                }
            }
        }
    }
}
