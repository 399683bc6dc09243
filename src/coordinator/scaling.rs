//! Moves networks onto nodes that join, and off nodes that are drained.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::Duration;

use tokio::task::JoinSet;

use super::handle::Handle;
use super::jobs::{Caller, Job, Lane, Placed};
use super::members::{self, Host, Members};
use super::registry::Registry;
use crate::error::{Error, Kind, Result};
use crate::link::Instruction;
use crate::order::HostId;

/// The networks that stand still for a move at once.
const MOVES_AT_ONCE: usize = 4;
/// The pause before a drain looks again for networks that were busy arriving.
const DRAIN_PAUSE: Duration = Duration::from_millis(20);
/// Two loads are about even if they differ by no more than one part in this many.
const EVEN_PARTS: u64 = 8;

/// Starts the tasks that answer joins and leave-takings, until the coordinator shuts down.
pub fn start(registry: &Arc<Registry>) {
    let (members, registry) = (registry.cluster.members.clone(), Arc::downgrade(registry));
    tokio::spawn(async move {
        tokio::select! {
            biased;
            _ = members.closed() => {}
            _ = see_off(&members, &registry) => {}
            _ = welcome(&members, &registry) => {}
        }
    });
}

async fn see_off(members: &Members, registry: &Weak<Registry>) -> Option<()> {
    let mut news = members.news();
    loop {
        for host in members.by_name() {
            if host.asks_to_leave.swap(false, Relaxed) {
                let registry = registry.upgrade()?;
                tokio::spawn(async move {
                    if let Err(error) = empty(&registry, &host).await {
                        let (node, reason) = (&host.hello.name, error.message);
                        tracing::warn!(?node, ?reason, "node leaves with its neurons");
                    }
                    host.send(Instruction::Drained);
                });
            }
        }
        news.changed().await;
    }
}

/// Each join leads to one round, in which a network moves towards balance at most once.
async fn welcome(members: &Members, registry: &Weak<Registry>) -> Option<()> {
    let (mut news, mut seen) = (members.news(), 0);
    loop {
        while members.joins() == seen {
            news.changed().await;
        }
        let settle = registry.upgrade()?.cluster.settings.settle;
        members.settled(settle).await;
        seen = members.joins();
        let mut networks = registry.upgrade()?.all();
        networks.retain(|network| network.glance().neurons > 0);
        let placed = move_each(networks.into_iter().map(|network| (network, None))).await;
        let movable = placed.into_iter().filter(|(_, placed)| *placed == Placed::Movable);
        move_each(even_out(members, movable.map(|(network, _)| network).collect())).await;
    }
}

/// Marks a node as draining, and moves everything off it. If that fails, it is in use again.
pub async fn drain(registry: Arc<Registry>, node: String) -> Result<()> {
    let members = &registry.cluster.members;
    let host = members.begin_draining(&node)?;
    empty(&registry, &host).await.inspect_err(|_| members.end_draining(&host))
}

async fn empty(registry: &Registry, host: &Host) -> Result<()> {
    let (members, node) = (&registry.cluster.members, &host.hello.name);
    tracing::info!(?node, "node draining");
    let moves = async {
        while host.networks.load(Relaxed) > 0 {
            let mut networks = registry.all();
            networks.retain(|network| network.glance().nodes.contains(node));
            let placed = move_each(networks.into_iter().map(|network| (network, None))).await;
            if let Some((network, _)) = placed.iter().find(|(_, placed)| *placed == Placed::Stuck) {
                let message = format!(
                    "the other nodes have too little memory for network {:?}; add a node, or \
                     delete networks",
                    network.glance().network
                );
                return Err(Error::new(Kind::Exhausted, "node", message));
            }
            if host.networks.load(Relaxed) > 0 {
                tokio::time::sleep(DRAIN_PAUSE).await;
            }
        }
        Ok(())
    };
    let nowhere_to_go = async {
        let mut news = members.news();
        while !members.in_service().is_empty() {
            news.changed().await;
        }
    };
    tokio::select! {
        biased;
        error = members.closed() => Err(error),
        () = nowhere_to_go, if host.networks.load(Relaxed) > 0 => Err(members::last_node(node)),
        moved = moves => moved,
    }
}

async fn move_each(
    moves: impl IntoIterator<Item = (Arc<Handle>, Option<HostId>)>,
) -> Vec<(Arc<Handle>, Placed)> {
    let jobs = moves.into_iter().map(|(network, to)| (network, move |it| Job::Move(to, it)));
    ask_each(jobs.collect()).await
}

/// Gives each network its job, a few at a time. Returns the replies of those that did it.
pub async fn ask_each<T: Send + Unpin + 'static>(
    jobs: Vec<(Arc<Handle>, impl FnOnce(Caller<T>) -> Job + Send + 'static)>,
) -> Vec<(Arc<Handle>, T)> {
    let (mut jobs, mut asked, mut replies) = (jobs.into_iter(), JoinSet::new(), Vec::new());
    loop {
        for (network, job) in jobs.by_ref().take(MOVES_AT_ONCE - asked.len()) {
            asked.spawn(async move {
                let reply = network.call(Lane::Queries, job).await.ok()?;
                Some((network, reply))
            });
        }
        match asked.join_next().await {
            Some(reply) => replies.extend(reply.ok().flatten()),
            None => return replies,
        }
    }
}

/// A node's load, and the load and number of each network that could leave it.
struct Scale {
    host: HostId,
    load: u64,
    movable: BTreeSet<(u64, usize)>,
}

fn even_out(members: &Members, networks: Vec<Arc<Handle>>) -> Vec<(Arc<Handle>, Option<HostId>)> {
    let summaries: Vec<_> = networks.iter().map(|network| network.glance()).collect();
    let scale = |host: Arc<Host>| {
        let here = summaries.iter().zip(0..).filter(|(it, _)| it.nodes == [&*host.hello.name]);
        let movable = here.map(|(it, at)| (members::load(it.neurons.into(), it.synapses, 1), at));
        Scale { host: host.id, load: host.load(), movable: movable.collect() }
    };
    let moves = balance(members.in_service().into_iter().map(scale).collect());
    moves.into_iter().map(|(at, to)| (networks[at].clone(), Some(to))).collect()
}

/// Moves from busy nodes to the idlest, each of which narrows their gap by a good part of the
/// network's own load, so that no later round would undo it.
fn balance(mut scales: Vec<Scale>) -> Vec<(usize, HostId)> {
    let mut moves = Vec::new();
    loop {
        scales.sort_by_key(|scale| (Reverse(scale.load), scale.host));
        let Some((idlest, others)) = scales.split_last_mut() else { return moves };
        let taken = others.iter_mut().find_map(|busy| {
            let gap = busy.load - idlest.load;
            let fitting = busy.movable.range(..=(gap / 3 * 2, usize::MAX)).next_back();
            let (load, network) = *fitting.filter(|_| gap > busy.load / EVEN_PARTS)?;
            busy.movable.remove(&(load, network));
            busy.load -= load;
            Some((load, network))
        });
        let Some((load, network)) = taken else { return moves };
        idlest.load += load;
        moves.push((network, idlest.host));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn moves(nodes: &[&[u64]]) -> Vec<(usize, HostId)> {
        let mut number = 0..;
        let scale = |(host, loads): (HostId, &&[u64])| {
            let movable = loads.iter().copied().zip(number.by_ref()).collect();
            Scale { host, load: loads.iter().sum(), movable }
        };
        balance((0..).zip(nodes).map(scale).collect())
    }

    #[test]
    fn networks_move_only_while_that_evens_the_loads() {
        assert_eq!(moves(&[&[500], &[]]), []);
        assert_eq!(moves(&[&[500, 500], &[500]]), []);
        assert_eq!(moves(&[&[1_000, 100], &[]]), [(1, 1)]);
        assert_eq!(moves(&[&[100; 6], &[], &[]]), [(5, 2), (4, 1), (3, 2), (2, 1)]);
    }
}
