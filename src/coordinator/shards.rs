//! All of one network's traffic with its shards, and its share of each node's counts.
//!
//! A shard replies in the order that it was asked, so several orders may be sent before their
//! replies are taken. Once anything has gone wrong the shards are *lost*: every wait returns the
//! same error, and the network must be rebuilt on new ones. Those have a new id, so nothing that
//! is still on its way from the old ones finds a receiver.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tokio::sync::mpsc;

use super::members::{Event, Host, Members};
use super::sync::lock;
use crate::error::{Error, Kind, Result};
use crate::link::{Instruction, Memory, NetworkId};
use crate::order::{Advance, HostId, Order, Reply, ShardId};
use crate::plan::Plan;

/// The work that a shard may be given unconfirmed, in small orders.
const UNCONFIRMED_WORK: u64 = 4_096;

/// The network's part on one node.
#[derive(Clone)]
struct Seat {
    host: Arc<Host>,
    neurons: u64,
    synapses: u64,
    /// The estimated memory of those neurons and synapses.
    bytes: u64,
    /// Whether other shards may wait for frames from here.
    exports: bool,
    /// The node left when the network could do without it.
    gone: bool,
}

impl Seat {
    fn set(&mut self, neurons: u64, synapses: u64) {
        let change = |total: &AtomicU64, old: u64, new: u64| {
            if old != new {
                total.fetch_add(new.wrapping_sub(old), Relaxed);
            }
        };
        let (old, new) = (self.neurons + self.synapses, neurons + synapses);
        if new < old {
            self.bytes = (self.bytes as f64 * new as f64 / old as f64) as u64;
        }
        change(&self.host.networks, self.neurons.min(1), neurons.min(1));
        change(&self.host.neurons, self.neurons, neurons);
        change(&self.host.synapses, self.synapses, synapses);
        (self.neurons, self.synapses) = (neurons, synapses);
    }
}

#[derive(Clone, Default)]
struct Shard {
    seat: usize,
    replies: VecDeque<Reply>,
    unconfirmed: u64,
    /// Ticks would change nothing there.
    quiet: bool,
    lingering: bool,
}

pub struct Shards {
    id: NetworkId,
    members: Arc<Members>,
    inbox: mpsc::UnboundedReceiver<Event>,
    seats: Vec<Seat>,
    shards: Vec<Shard>,
    /// The nodes asked about their memory that have not answered, and the answers.
    memory_awaited: Vec<HostId>,
    memory: Vec<(HostId, Memory)>,
    /// Granted to this network, and perhaps not allocated yet.
    reserved: Vec<(HostId, u64)>,
    failure: Option<Error>,
}

impl Shards {
    pub fn new(members: &Arc<Members>) -> Self {
        let (id, inbox) = members.open_inbox();
        let (seats, shards, memory_awaited, memory, reserved, failure) = Default::default();
        let members = members.clone();
        Self { id, members, inbox, seats, shards, memory_awaited, memory, reserved, failure }
    }

    /// Closes every shard, and counts as lost from then on.
    pub fn abandon(&mut self) {
        let failure = self.failure.take();
        *self = Self::new(&self.members);
        let rebuilding = || Error::new(Kind::Unavailable, "", "the network is being rebuilt");
        self.failure = Some(failure.unwrap_or_else(rebuilding));
    }

    pub fn all(&self) -> Vec<ShardId> {
        (0..self.shards.len() as ShardId).collect()
    }

    /// The nodes that are being drained, and host something that the network needs.
    pub fn draining_hosts(&self) -> Vec<HostId> {
        let is_needed = |seat: &&Seat| !seat.gone && (seat.neurons > 0 || seat.exports);
        let hosts = self.seats.iter().filter(is_needed).map(|seat| &seat.host);
        hosts.filter(|host| host.is_draining()).map(|host| host.id).collect()
    }

    /// Waits for all orders so far, and learns which shards are quiet or lingering.
    pub async fn survey(&mut self, now: u64) -> Result<()> {
        let order = Order::Advance(Advance { start: now, ..Default::default() });
        self.call(&self.all(), order).await.map(drop)
    }

    pub fn note_reserved(&mut self, host: HostId, bytes: u64) {
        self.reserved.push((host, bytes));
    }

    /// Gives back the grants of memory, once the nodes' own reports show what was made of them.
    pub fn release_memory(&mut self) {
        for (host, bytes) in self.reserved.drain(..) {
            lock(&self.members.reservations).release(host, bytes);
        }
    }

    pub fn id(&self) -> NetworkId {
        self.id
    }

    pub fn members(&self) -> &Arc<Members> {
        &self.members
    }

    pub fn synapses(&self) -> u64 {
        self.seats.iter().map(|seat| seat.synapses).sum()
    }

    /// Each node with living neurons, and the estimated bytes that the network takes there.
    pub fn occupied(&self) -> impl Iterator<Item = (&Host, u64)> {
        self.seats.iter().filter(|seat| seat.neurons > 0).map(|seat| (&*seat.host, seat.bytes))
    }

    /// The nodes that have shards, even empty ones.
    pub fn nodes(&self) -> impl Iterator<Item = String> {
        self.seats.iter().map(|seat| seat.host.hello.name.clone())
    }

    /// The shards that ticks may change.
    pub fn active(&self) -> impl Iterator<Item = ShardId> {
        self.present().filter(|(_, shard)| !shard.quiet).map(|(id, _)| id)
    }

    pub fn any_lingering(&self) -> bool {
        self.present().any(|(_, shard)| shard.lingering)
    }

    fn present(&self) -> impl Iterator<Item = (ShardId, &Shard)> {
        (0..).zip(&self.shards).filter(|(_, shard)| !self.seats[shard.seat].gone)
    }

    /// Opens the plan's new shards, and takes over its counts of neurons.
    pub fn follow(&mut self, plan: &Plan, opens: &[ShardId]) -> Result<()> {
        for &shard in opens {
            assert_eq!(shard as usize, self.shards.len(), "shards are opened in order");
            let info = &plan.shards()[shard as usize];
            let Some(seat) = self.seat_on(info.host) else {
                return Err(self.fail(node_left(&info.node)));
            };
            self.shards.push(Shard { seat, ..Default::default() });
            let (network, dt_ms, seed) = (self.id, plan.dt_ms(), plan.seed());
            self.seats[seat].host.send(Instruction::Open { network, shard, dt_ms, seed });
        }
        for seat in &mut self.seats {
            let here = plan.shards().iter().filter(|shard| shard.host == seat.host.id);
            seat.set(here.map(|shard| u64::from(shard.neurons)).sum(), seat.synapses);
            if seat.gone && seat.neurons > 0 {
                self.failure.get_or_insert_with(|| node_left(&seat.host.hello.name));
            }
        }
        self.health()
    }

    fn seat_on(&mut self, host: HostId) -> Option<usize> {
        self.seats.iter().position(|seat| seat.host.id == host).or_else(|| {
            let host = self.members.host(host)?;
            let (neurons, synapses, bytes, exports, gone) = Default::default();
            self.seats.push(Seat { host, neurons, synapses, bytes, exports, gone });
            Some(self.seats.len() - 1)
        })
    }

    /// Notes the estimated memory of new neurons or synapses.
    pub fn count_bytes(&mut self, growth: &[(HostId, u64)]) {
        for seat in &mut self.seats {
            let here = growth.iter().filter(|(host, _)| *host == seat.host.id);
            seat.bytes = here.fold(seat.bytes, |sum, (_, bytes)| sum.saturating_add(*bytes));
        }
    }

    pub fn count_synapses(&mut self, shard: ShardId, made: u64, removed: u64) {
        let seat = &mut self.seats[self.shards[shard as usize].seat];
        seat.set(seat.neurons, (seat.synapses + made).saturating_sub(removed));
    }

    /// Sends an order whose replies must then be taken with [`Self::replies`].
    pub fn ask(&mut self, shards: &[ShardId], order: Order) {
        self.send(shards, order, true);
    }

    pub async fn call(
        &mut self,
        shards: &[ShardId],
        order: Order,
    ) -> Result<Vec<(ShardId, Reply)>> {
        self.ask(shards, order);
        self.replies(shards).await
    }

    /// Sends an order with nothing to report. It waits only when much work is unconfirmed, which
    /// bounds the nodes' queues. No replies may be outstanding.
    pub async fn tell(&mut self, shards: &[ShardId], order: Order, work: u64) -> Result<()> {
        let mut most = 0;
        for &id in shards {
            let unconfirmed = &mut self.shards[id as usize].unconfirmed;
            *unconfirmed = unconfirmed.saturating_add(work);
            most = most.max(*unconfirmed);
        }
        if most < UNCONFIRMED_WORK {
            self.send(shards, order, false);
        } else {
            self.call(shards, order).await?;
        }
        Ok(())
    }

    fn send(&mut self, shards: &[ShardId], order: Order, answer: bool) {
        let reads = order.only_reads();
        for &id in shards {
            let shard = &mut self.shards[id as usize];
            shard.quiet &= reads;
            match &order {
                Order::Export(export) => {
                    let seat = &mut self.seats[shard.seat];
                    seat.exports |= export.listeners.iter().any(|&(host, _)| host != seat.host.id);
                }
                Order::Reset => shard.lingering = false,
                _ => {}
            }
        }
        let order = Arc::new(order);
        for (index, seat) in self.seats.iter().enumerate() {
            let is_here = |&id: &ShardId| self.shards[id as usize].seat == index;
            let shards: Vec<_> = shards.iter().copied().filter(is_here).collect();
            if !shards.is_empty() {
                let (network, order) = (self.id, order.clone());
                seat.host.send(Instruction::Order { network, shards, order, answer });
            }
        }
    }

    /// The next reply of each shard. An empty shard whose node has left gives none.
    pub async fn replies(&mut self, shards: &[ShardId]) -> Result<Vec<(ShardId, Reply)>> {
        let mut replies = Vec::with_capacity(shards.len());
        for &id in shards {
            loop {
                let shard = &mut self.shards[id as usize];
                if let Some(reply) = shard.replies.pop_front() {
                    shard.unconfirmed = 0;
                    if let Reply::Advanced(advanced) = &reply {
                        (shard.quiet, shard.lingering) = (advanced.quiet, advanced.lingering);
                    }
                    replies.push((id, reply));
                    break;
                }
                if self.seats[shard.seat].gone {
                    break;
                }
                self.listen().await?;
            }
        }
        Ok(replies)
    }

    /// What each of these nodes can still take, in order of id. One that has left is left out.
    pub async fn memory(&mut self, hosts: &[HostId]) -> Result<Vec<(HostId, Memory)>> {
        for host in hosts.iter().filter_map(|&id| self.members.host(id)) {
            host.send(Instruction::Memory { network: self.id });
            self.memory_awaited.push(host.id);
        }
        while !self.memory_awaited.is_empty() {
            self.listen().await?;
        }
        self.memory.sort_by_key(|(host, _)| *host);
        Ok(std::mem::take(&mut self.memory))
    }

    /// Copies every shard, on its own node, into a new network.
    pub async fn fork(&mut self) -> Result<Self> {
        // The copy hears of each node that leaves from here on, and the original of those before.
        let mut copy = Self::new(&self.members);
        for seat in &self.seats {
            let mut twin = Seat { neurons: 0, synapses: 0, ..seat.clone() };
            twin.set(seat.neurons, seat.synapses);
            copy.seats.push(twin);
            seat.host.send(Instruction::Fork { network: self.id, copy: copy.id });
        }
        self.replies(&self.all()).await?;
        copy.shards.clone_from(&self.shards);
        for (twin, seat) in copy.seats.iter_mut().zip(&self.seats) {
            twin.gone = seat.gone;
        }
        Ok(copy)
    }

    /// Waits for one event. Loses nothing if it is dropped before it returns.
    pub async fn listen(&mut self) -> Result<()> {
        self.health()?;
        let event = self.inbox.recv().await.expect("the inbox stays open until it is dropped");
        self.hear(event);
        self.health()
    }

    /// Takes the events that have arrived.
    pub fn check(&mut self) -> Result<()> {
        while let Ok(event) = self.inbox.try_recv() {
            self.hear(event);
        }
        self.health()
    }

    fn health(&self) -> Result<()> {
        self.failure.clone().map_or(Ok(()), Err)
    }

    /// Loses the shards. The first cause stands, and is returned.
    pub fn fail(&mut self, error: Error) -> Error {
        self.failure.get_or_insert(error).clone()
    }

    fn hear(&mut self, event: Event) {
        match event {
            Event::Reply(shard, reply) => self.shards[shard as usize].replies.push_back(reply),
            Event::Memory(host, memory) => {
                self.memory_awaited.retain(|&awaited| awaited != host);
                self.memory.push((host, memory));
            }
            Event::Left(host) => {
                self.memory_awaited.retain(|&awaited| awaited != host);
                if let Some(seat) = self.seats.iter_mut().find(|seat| seat.host.id == host) {
                    seat.gone = true;
                    if seat.neurons > 0 || seat.exports {
                        self.failure.get_or_insert_with(|| node_left(&seat.host.hello.name));
                    } else {
                        seat.set(0, 0);
                    }
                }
            }
            Event::Failed { node, reason } => {
                let message = format!("a shard on node {node:?} failed ({reason:?})");
                self.fail(Error::new(Kind::Internal, "", message));
            }
        }
    }
}

impl Drop for Shards {
    fn drop(&mut self) {
        self.members.close_inbox(self.id);
        self.release_memory();
        for seat in &mut self.seats {
            seat.set(0, 0);
            seat.host.send(Instruction::Close { network: self.id });
        }
    }
}

fn node_left(node: &str) -> Error {
    Error::new(Kind::Unavailable, "", format!("node {node:?} left the cluster"))
}
