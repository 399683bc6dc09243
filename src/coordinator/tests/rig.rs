//! A coordinator with nodes that run real shards in a plain task, and show what they are told.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use prost_reflect::{DescriptorPool, DynamicMessage};
use serde_json::{Value, json};
use tokio::sync::{Notify, mpsc, watch};
use tokio::task::JoinHandle;

use crate::coordinator::request::Answer;
use crate::coordinator::{Coordinator, Member, Settings};
use crate::engine::{Progress, Shard};
use crate::error::{Error, Result};
use crate::link::{Frame, Hello, Instruction, Memory, Message, NetworkId, Report};
use crate::order::{Advance, Order, Reply, ShardId};
use crate::proto::{DESCRIPTOR, v1 as pb};
use crate::store::{SimulatedDisk, Store};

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
    pub disk: SimulatedDisk,
    settings: Settings,
}

impl Rig {
    /// The nodes share one machine, and each can take all of its memory.
    pub fn new(nodes: usize, free_bytes: u64) -> Self {
        let (disk, settings) = (SimulatedDisk::new(0), Settings::default());
        let mut rig = Self { coordinator: Coordinator::new(), nodes: Vec::new(), disk, settings };
        (0..nodes).for_each(|_| rig.join(free_bytes));
        rig
    }

    /// With a simulated disk, which needs a paused clock.
    pub async fn on_disk(nodes: usize, settings: Settings) -> Self {
        let mut rig = Self { settings, ..Self::roomy(0) };
        rig.restart(nodes).await;
        rig
    }

    /// Cuts the power, and starts a new coordinator and new nodes on the same disk.
    pub async fn restart(&mut self, nodes: usize) {
        self.disk.crash();
        self.coordinator.shut_down();
        let store = Store::simulated(&self.disk).unwrap();
        self.coordinator = Coordinator::open(store, self.settings.clone()).await.unwrap();
        self.nodes.clear();
        (0..nodes).for_each(|_| self.join(u64::MAX));
    }

    pub fn join(&mut self, free_bytes: u64) {
        self.nodes.push(Node::join(&self.coordinator, free_bytes));
    }

    /// The neurons on each node.
    pub fn loads(&self) -> Vec<u32> {
        self.coordinator.list_nodes().nodes.iter().map(|node| node.neurons).collect()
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

/// What a node does in place of an order.
pub enum Mishap {
    Dies,
    ShardFails,
}

type Trap = Arc<Mutex<Box<dyn FnMut(&Order) -> Option<Mishap> + Send>>>;

pub struct Node {
    orders: Orders,
    trap: Trap,
    member: Weak<Member>,
    drained: Arc<Notify>,
    frozen: watch::Sender<bool>,
    task: JoinHandle<()>,
}

impl Node {
    fn join(coordinator: &Coordinator, free_bytes: u64) -> Self {
        let (member, instructions) = coordinator.join(hello("")).unwrap();
        let orders = Orders::default();
        let (frozen, thaw) = watch::channel(false);
        let (trap, member): (Trap, _) =
            (Arc::new(Mutex::new(Box::new(|_| None))), Arc::new(member));
        let (weak, drained) = (Arc::downgrade(&member), Arc::<Notify>::default());
        let host = Host {
            member,
            free_bytes,
            shards: BTreeMap::new(),
            orders: orders.clone(),
            trap: trap.clone(),
            drained: drained.clone(),
        };
        let task = tokio::spawn(host.serve(instructions, thaw));
        Self { orders, trap, member: weak, drained, frozen, task }
    }

    pub fn set_trap(&self, trap: impl FnMut(&Order) -> Option<Mishap> + Send + 'static) {
        *self.trap.lock().unwrap() = Box::new(trap);
    }

    /// Dies at the order after that many more.
    pub fn die_after(&self, mut orders: u32) {
        self.set_trap(move |_| {
            orders = orders.wrapping_sub(1);
            (orders == u32::MAX).then_some(Mishap::Dies)
        });
    }

    pub fn is_dead(&self) -> bool {
        self.task.is_finished()
    }

    /// Says that it is leaving, and waits to be told that it may.
    pub async fn take_leave(&self) {
        self.member.upgrade().unwrap().deliver(Message::Control(Report::Leaving));
        self.drained.notified().await;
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
    member: Arc<Member>,
    trap: Trap,
    drained: Arc<Notify>,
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
            if frozen.wait_for(|frozen| !frozen).await.is_err() {
                return;
            }
            if let Message::Control(Instruction::Order { network, order, .. }) = &message {
                match self.trap.lock().unwrap()(order) {
                    Some(Mishap::Dies) => return,
                    Some(Mishap::ShardFails) => {
                        let (network, reason) = (*network, "a trap".into());
                        self.shards.retain(|key, _| key.0 != network);
                        self.member.deliver(Message::Control(Report::Failed { network, reason }));
                    }
                    None => {}
                }
            }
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
            Instruction::Welcome { .. } | Instruction::Log { .. } => {}
            Instruction::Drained => self.drained.notify_one(),
            Instruction::Open { network, shard, dt_ms, seed } => {
                self.shards.insert((network, shard), (Shard::new(shard, dt_ms, seed), false));
            }
            Instruction::Order { network, shards, order, answer } => {
                for id in shards {
                    let Some((shard, advancing)) = self.shards.get_mut(&(network, id)) else {
                        let reason = "a shard is not open".into();
                        return report(Report::Failed { network, reason });
                    };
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
                let memory = Memory {
                    machine,
                    machine_free_bytes: free_bytes,
                    free_bytes,
                    resident_bytes: 0,
                };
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
