//! The connected nodes, and the routing of what they send.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, RwLock};

use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::sync::{read, write};
use crate::error::{Error, Kind, Result};
use crate::link::{Hello, Instruction, Memory, Message, NetworkId, Report};
use crate::order::{HostId, Reply, ShardId};
use crate::plan;
use crate::proto::v1 as pb;

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// What a network's task hears even while it waits for its shards.
pub enum Event {
    Reply(ShardId, Reply),
    Memory(HostId, Memory),
    Left(HostId),
    Failed {
        node: String,
        reason: String,
    },
    /// The network must end now, and its callers get this error.
    End(Error),
}

/// A node, with what it hosts over all networks. The networks keep the counts.
pub struct Host {
    pub id: HostId,
    /// With the name that the node was given.
    pub hello: Hello,
    pub neurons: AtomicU64,
    pub synapses: AtomicU64,
    pub networks: AtomicU64,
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

    fn load(&self) -> u64 {
        self.neurons.load(Relaxed)
            + self.synapses.load(Relaxed) / 100
            + self.networks.load(Relaxed) * 100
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
            draining: false,
        }
    }
}

#[derive(Default)]
struct Roster {
    hosts: BTreeMap<HostId, (Arc<Host>, mpsc::UnboundedSender<Message<Instruction>>)>,
    last_id: HostId,
}

#[derive(Default)]
pub struct Members {
    roster: RwLock<Roster>,
    /// Counts joins and departures.
    changes: AtomicU64,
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
        let [neurons, synapses, networks] = Default::default();
        let host = Host { id, hello, neurons, synapses, networks, channel: channel.downgrade() };
        host.send(Instruction::Welcome { host: id, name: name.clone() });
        roster.hosts.insert(id, (Arc::new(host), channel));
        self.changes.fetch_add(1, Relaxed);
        Ok((Member { id, name, members: self.clone() }, instructions))
    }

    pub fn host(&self, id: HostId) -> Option<Arc<Host>> {
        read(&self.roster).hosts.get(&id).map(|(host, _)| host.clone())
    }

    pub fn by_name(&self) -> Vec<Arc<Host>> {
        let mut hosts: Vec<_> = read(&self.roster).hosts.values().map(|it| it.0.clone()).collect();
        hosts.sort_by(|a, b| a.hello.name.cmp(&b.hello.name));
        hosts
    }

    /// Gives a new network its id and its events.
    pub fn open_inbox(&self) -> (NetworkId, mpsc::UnboundedReceiver<Event>) {
        let id = self.last_network.fetch_add(1, Relaxed) + 1;
        let (sender, inbox) = mpsc::unbounded_channel();
        write(&self.inboxes).insert(id, sender);
        if let Err(error) = self.check_open() {
            self.notify(id, Event::End(error));
        }
        (id, inbox)
    }

    pub fn close_inbox(&self, network: NetworkId) {
        write(&self.inboxes).remove(&network);
    }

    /// An event for a network that has ended is dropped.
    pub fn notify(&self, network: NetworkId, event: Event) {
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
        self.notify_all(|| Event::End(shutting_down()));
        write(&self.roster).hosts.clear();
    }

    pub fn check_open(&self) -> Result<()> {
        if self.closed.is_cancelled() { Err(shutting_down()) } else { Ok(()) }
    }

    pub async fn closed(&self) -> Error {
        self.closed.cancelled().await;
        shutting_down()
    }
}

fn shutting_down() -> Error {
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
    id: HostId,
    name: String,
    members: Arc<Members>,
}

impl Member {
    /// Takes one message from the node, on any thread and without blocking.
    pub fn deliver(&self, message: Message<Report>) {
        let (network, event) = match message {
            Message::Frame(frame) => {
                if let Some((_, channel)) = read(&self.members.roster).hosts.get(&frame.host) {
                    let _ = channel.send(Message::Frame(frame));
                }
                return;
            }
            Message::Control(Report::Reply { network, shard, reply }) => {
                (network, Event::Reply(shard, reply))
            }
            Message::Control(Report::Memory { network, memory }) => {
                (network, Event::Memory(self.id, memory))
            }
            Message::Control(Report::Failed { network, reason }) => {
                (network, Event::Failed { node: self.name.clone(), reason })
            }
            Message::Control(Report::Leaving) => {
                self.members.host(self.id).inspect(|host| host.send(Instruction::Drained));
                return;
            }
        };
        self.members.notify(network, event);
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        // In this order, a network that still finds the host is sure to hear that it left.
        write(&self.members.roster).hosts.remove(&self.id);
        self.members.changes.fetch_add(1, Relaxed);
        tracing::info!(node = ?self.name, "node left");
        self.members.notify_all(|| Event::Left(self.id));
    }
}

/// The nodes as a plan takes them, kept so that a Spawn neither locks nor allocates to see them.
#[derive(Default)]
pub struct HostView {
    changes: u64,
    sources: Vec<Arc<Host>>,
    pub hosts: Vec<plan::Host>,
}

impl HostView {
    pub fn refresh(&mut self, members: &Members) {
        let changes = members.changes.load(Relaxed);
        if changes != self.changes {
            self.changes = changes;
            self.sources = members.by_name();
            self.hosts = (self.sources.iter())
                .map(|host| plan::Host {
                    id: host.id,
                    name: host.hello.name.clone(),
                    threads: host.hello.threads,
                    load: 0,
                })
                .collect();
        }
        for (host, source) in self.hosts.iter_mut().zip(&self.sources) {
            host.load = source.load();
        }
    }
}
