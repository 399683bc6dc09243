//! The connected nodes, and the routing of what they send.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, RwLock};
use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::{self, Instant};
use tokio_util::sync::CancellationToken;

use super::news::{Bulletin, News};
use super::reservations::Reservations;
use super::sync::{lock, read, write};
use crate::error::{self, Error, Kind, Result};
use crate::link::{Hello, Instruction, Memory, Message, NetworkId, Report};
use crate::metrics::Activity;
use crate::order::{HostId, Reply, ShardId};
use crate::plan;
use crate::proto::v1 as pb;

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// How often further joins may prolong the wait for joins to settle.
const SETTLING_ROUNDS: u32 = 8;

/// What a network's task hears even while it waits for its shards.
pub enum Event {
    Reply(ShardId, Reply),
    Memory(HostId, Memory),
    Left(HostId),
    Failed { node: String, reason: String },
}

/// A node, with what it hosts over all networks. The networks keep the counts.
pub struct Host {
    pub id: HostId,
    /// With the name that the node was given.
    pub hello: Hello,
    pub neurons: AtomicU64,
    pub synapses: AtomicU64,
    pub networks: AtomicU64,
    /// The signals routed from and to it.
    sent_bytes: AtomicU64,
    received_bytes: AtomicU64,
    /// Nothing new may go there.
    is_draining: AtomicBool,
    /// It waits for [`Instruction::Drained`], and nobody sees to that yet.
    pub asks_to_leave: AtomicBool,
    /// Only the roster keeps the channel open, so that it closes when the node leaves.
    channel: mpsc::WeakUnboundedSender<Message<Instruction>>,
}

impl Host {
    /// Sending to a node that has left does nothing; [`Event::Left`] tells of that.
    pub fn send(&self, instruction: Instruction) {
        if let Some(channel) = self.channel.upgrade() {
            let _ = channel.send(Message::Control(instruction));
        }
    }

    pub fn load(&self) -> u64 {
        load(self.neurons.load(Relaxed), self.synapses.load(Relaxed), self.networks.load(Relaxed))
    }

    pub fn is_draining(&self) -> bool {
        self.is_draining.load(Relaxed)
    }

    pub fn for_plan(&self) -> plan::Host {
        let (name, threads) = (self.hello.name.clone(), self.hello.threads);
        plan::Host { id: self.id, name, threads, load: self.load() }
    }

    pub fn describe(&self) -> pb::Node {
        let narrow = |count: &AtomicU64| count.load(Relaxed).try_into().unwrap_or(u32::MAX);
        pb::Node {
            name: self.hello.name.clone(),
            neurons: narrow(&self.neurons),
            synapses: self.synapses.load(Relaxed),
            networks: narrow(&self.networks),
            threads: self.hello.threads,
            address: self.hello.address.clone(),
            simd: self.hello.simd.clone(),
            draining: self.is_draining(),
            sent_bytes: self.sent_bytes.load(Relaxed),
            received_bytes: self.received_bytes.load(Relaxed),
            ..Default::default()
        }
    }
}

/// The work of hosting this much. Only comparisons matter.
pub fn load(neurons: u64, synapses: u64, networks: u64) -> u64 {
    neurons + synapses / 100 + networks * 100
}

#[derive(Default)]
struct Roster {
    hosts: BTreeMap<HostId, (Arc<Host>, mpsc::UnboundedSender<Message<Instruction>>)>,
    last_id: HostId,
    last_join: Option<Instant>,
}

#[derive(Default)]
pub struct Members {
    roster: RwLock<Roster>,
    /// Of joins, departures and drains.
    bulletin: Arc<Bulletin>,
    pub activity: Activity,
    pub reservations: Mutex<Reservations>,
    inboxes: RwLock<BTreeMap<NetworkId, mpsc::UnboundedSender<Event>>>,
    last_network: AtomicU64,
    closed: CancellationToken,
}

impl Members {
    pub fn join(
        self: &Arc<Self>,
        mut hello: Hello,
    ) -> Result<(Member, mpsc::UnboundedReceiver<Message<Instruction>>)> {
        check(&hello)?;
        let mut roster = write(&self.roster);
        self.check_open()?;
        let in_use = |name: &str| roster.hosts.values().any(|(host, _)| host.hello.name == name);
        if hello.name.is_empty() {
            let mut names = (1..=roster.hosts.len() + 1).map(|n| format!("node-{n}"));
            hello.name = names.find(|name| !in_use(name)).expect("more names than nodes");
        } else if in_use(&hello.name) {
            let message =
                format!("a node named {:?} is already connected; choose another name", hello.name);
            return Err(Error::new(Kind::AlreadyExists, "name", message));
        }
        roster.last_id += 1;
        let (id, name) = (roster.last_id, hello.name.clone());
        tracing::info!(
            node = ?name, threads = hello.threads, simd = ?hello.simd, at = ?hello.address,
            "node joined"
        );
        let (channel, instructions) = mpsc::unbounded_channel();
        let [neurons, synapses, networks, sent_bytes, received_bytes] = Default::default();
        let host = Arc::new(Host {
            id,
            hello,
            neurons,
            synapses,
            networks,
            sent_bytes,
            received_bytes,
            is_draining: AtomicBool::new(false),
            asks_to_leave: AtomicBool::new(false),
            channel: channel.downgrade(),
        });
        host.send(Instruction::Welcome { host: id, name });
        roster.hosts.insert(id, (host.clone(), channel));
        roster.last_join = Some(Instant::now());
        self.announce();
        Ok((Member { host, members: self.clone() }, instructions))
    }

    pub fn host(&self, id: HostId) -> Option<Arc<Host>> {
        read(&self.roster).hosts.get(&id).map(|(host, _)| host.clone())
    }

    pub fn by_name(&self) -> Vec<Arc<Host>> {
        let mut hosts: Vec<_> = read(&self.roster).hosts.values().map(|it| it.0.clone()).collect();
        hosts.sort_by(|a, b| a.hello.name.cmp(&b.hello.name));
        hosts
    }

    /// The nodes that take neurons, by name.
    pub fn in_service(&self) -> Vec<Arc<Host>> {
        self.by_name().into_iter().filter(|host| !host.is_draining()).collect()
    }

    pub fn named(&self, node: &str) -> Option<Arc<Host>> {
        self.by_name().into_iter().find(|host| host.hello.name == node)
    }

    /// How many nodes have ever joined.
    pub fn joins(&self) -> u32 {
        read(&self.roster).last_id
    }

    /// Tells of each change from now on.
    pub fn news(&self) -> News {
        self.bulletin.subscribe()
    }

    fn announce(&self) {
        self.bulletin.announce();
    }

    /// Waits until no node has joined for that long, since nodes tend to come together.
    pub async fn settled(&self, pause: Duration) {
        for _ in 0..SETTLING_ROUNDS {
            let until = read(&self.roster).last_join.map(|joined| joined + pause);
            let Some(until) = until.filter(|&until| until > Instant::now()) else { return };
            time::sleep_until(until).await;
        }
    }

    /// Takes a node out of service, unless it is the last.
    pub fn begin_draining(&self, node: &str) -> Result<Arc<Host>> {
        plan::check_name("node", node)?;
        // Held for writing, so that two drains cannot each count on the other's node.
        let roster = write(&self.roster);
        self.check_open()?;
        let hosts = || roster.hosts.values().map(|(host, _)| host);
        let Some(host) = hosts().find(|host| host.hello.name == node) else {
            let cure = match error::nearest(node, hosts().map(|host| host.hello.name.as_str())) {
                Some(nearest) => format!("did you mean {nearest:?}?"),
                None => "see ListNodes".into(),
            };
            let message = format!("no node named {node:?} is connected; {cure}");
            return Err(Error::new(Kind::NotFound, "node", message));
        };
        if !host.is_draining() && hosts().all(|other| other.id == host.id || other.is_draining()) {
            return Err(last_node(node));
        }
        host.is_draining.store(true, Relaxed);
        self.announce();
        Ok(host.clone())
    }

    pub fn end_draining(&self, host: &Host) {
        host.is_draining.store(false, Relaxed);
        self.announce();
    }

    /// Gives new shards an id that none had before, and their events.
    pub fn open_inbox(&self) -> (NetworkId, mpsc::UnboundedReceiver<Event>) {
        let id = self.last_network.fetch_add(1, Relaxed) + 1;
        let (sender, inbox) = mpsc::unbounded_channel();
        write(&self.inboxes).insert(id, sender);
        (id, inbox)
    }

    pub fn close_inbox(&self, network: NetworkId) {
        write(&self.inboxes).remove(&network);
    }

    /// An event for shards that were closed is dropped.
    fn notify(&self, network: NetworkId, event: Event) {
        if let Some(inbox) = read(&self.inboxes).get(&network) {
            let _ = inbox.send(event);
        }
    }

    fn notify_all(&self, event: impl Fn() -> Event) {
        for inbox in read(&self.inboxes).values() {
            let _ = inbox.send(event());
        }
    }

    /// Ends every network and dismisses every node.
    pub fn close(&self) {
        self.closed.cancel();
        write(&self.roster).hosts.clear();
    }

    /// A token that is cancelled at the shutdown, if not before.
    pub fn lifetime(&self) -> CancellationToken {
        self.closed.child_token()
    }

    pub fn check_open(&self) -> Result<()> {
        if self.closed.is_cancelled() { Err(shutting_down()) } else { Ok(()) }
    }

    pub async fn closed(&self) -> Error {
        self.closed.cancelled().await;
        shutting_down()
    }
}

pub fn last_node(node: &str) -> Error {
    let message = format!("{node:?} is the last node that takes neurons; start another first");
    Error::new(Kind::Precondition, "node", message)
}

pub fn shutting_down() -> Error {
    Error::new(Kind::Unavailable, "", "the coordinator is shutting down")
}

fn check(hello: &Hello) -> Result<()> {
    if hello.version != VERSION {
        let message = format!(
            "the node is neurond {:.40} and the coordinator is {VERSION}; run one version on both",
            hello.version.escape_debug().to_string()
        );
        return Err(Error::new(Kind::Precondition, "version", message));
    }
    if hello.threads == 0 {
        return Err(Error::invalid("threads", "a node needs at least one thread"));
    }
    plan::check_name("name", &hello.name)
}

/// A node's membership. Dropping it means that the node has left.
pub struct Member {
    host: Arc<Host>,
    members: Arc<Members>,
}

impl Member {
    /// Takes one message from the node, on any thread and without blocking.
    pub fn deliver(&self, message: Message<Report>) {
        let (network, event) = match message {
            Message::Frame(frame) => {
                if let Some((host, channel)) = read(&self.members.roster).hosts.get(&frame.host) {
                    let bytes = frame.body.len() as u64;
                    self.host.sent_bytes.fetch_add(bytes, Relaxed);
                    host.received_bytes.fetch_add(bytes, Relaxed);
                    self.members.activity.routed_bytes.inc_by(bytes);
                    let _ = channel.send(Message::Frame(frame));
                }
                return;
            }
            Message::Control(Report::Reply { network, shard, reply }) => {
                (network, Event::Reply(shard, reply))
            }
            Message::Control(Report::Memory { network, memory }) => {
                (network, Event::Memory(self.host.id, memory))
            }
            Message::Control(Report::Failed { network, reason }) => {
                (network, Event::Failed { node: self.host.hello.name.clone(), reason })
            }
            Message::Control(Report::Leaving) => {
                self.host.is_draining.store(true, Relaxed);
                self.host.asks_to_leave.store(true, Relaxed);
                return self.members.announce();
            }
        };
        self.members.notify(network, event);
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        // In this order, a network that still finds the host is sure to hear that it left.
        write(&self.members.roster).hosts.remove(&self.host.id);
        lock(&self.members.reservations).forget(self.host.id);
        self.members.announce();
        tracing::info!(node = ?self.host.hello.name, "node left");
        self.members.notify_all(|| Event::Left(self.host.id));
    }
}

/// The nodes in service as a plan takes them, kept so that a Spawn neither locks nor allocates.
#[derive(Default)]
pub struct HostView {
    changes: u64,
    sources: Vec<Arc<Host>>,
    pub hosts: Vec<plan::Host>,
}

impl HostView {
    pub fn refresh(&mut self, members: &Members) {
        let changes = members.bulletin.changes();
        if changes != self.changes {
            self.changes = changes;
            self.sources = members.in_service();
            self.hosts = self.sources.iter().map(|host| host.for_plan()).collect();
        }
        for (host, source) in self.hosts.iter_mut().zip(&self.sources) {
            host.load = source.load();
        }
    }
}
