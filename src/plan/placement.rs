//! Which shard hosts which neuron. A shard is one thread's worth of a network on one host.

use std::ops::Range;

use rangemap::RangeMap;
use smallvec::{SmallVec, smallvec};

use super::Plan;
use super::check::{quote, suggest};
use super::groups::Group;
use super::ranges::overlaps;
use crate::error::{Error, Kind, Result};
use crate::order::{HostId, Selection, ShardId};

/// The size up to which `auto` keeps a network on one host.
const AUTO_NEURONS: u32 = 250_000;
/// The least work that repays a further thread for its exchange of signals.
const SPIKING_PER_THREAD: u32 = 3_000;
/// Smaller layers use further threads without being cut: see `numeric::crew`. A cut would also stop
/// a batch from being shared out by rows, which needs no exchange.
const LEVEL_PER_THREAD: u32 = 8_192;
/// Spiking parts of this size are cut over the shards that a host already has, to keep them even.
const EVENING_NEURONS: u32 = 64;

/// A connected node.
#[derive(Clone, Debug)]
pub struct Host {
    pub id: HostId,
    pub name: String,
    pub threads: u32,
    /// Its work for all networks; only comparisons matter.
    pub load: u64,
}

#[derive(Clone, Debug)]
pub struct ShardInfo {
    pub host: HostId,
    /// The host's name.
    pub node: String,
    /// Its living neurons.
    pub neurons: u32,
    /// Equal for shards that have ever exchanged signals, directly or through others.
    circle: ShardId,
}

#[derive(Clone, Default)]
pub(super) struct Layout {
    shards: Vec<ShardInfo>,
    /// Covers whole groups, terminated neurons included.
    shard_of: RangeMap<u32, ShardId>,
    pub ignores_absent_pins: bool,
}

impl Plan {
    /// Every shard, by id.
    pub fn shards(&self) -> &[ShardInfo] {
        &self.layout.shards
    }

    /// The shards that host the living among `neurons`, ascending.
    pub fn shards_of(&self, neurons: &Selection) -> Vec<ShardId> {
        let mut shards = Vec::new();
        for (part, shard) in self.parts(neurons) {
            if let Err(at) = shards.binary_search(&shard)
                && self.any_living(&part)
            {
                shards.insert(at, shard);
            }
        }
        shards
    }

    /// Adds every shard that has ever exchanged signals with these, and sorts them.
    pub fn with_partners(&self, shards: &mut Vec<ShardId>) {
        let all = self.shards();
        let mut wanted: SmallVec<[bool; 64]> = smallvec![false; all.len()];
        for shard in shards.drain(..) {
            wanted[all[shard as usize].circle as usize] = true;
        }
        let partners = (0..).zip(all).filter(|(_, shard)| wanted[shard.circle as usize]);
        shards.extend(partners.map(|(id, _)| id));
    }

    pub fn all_shards(&self) -> Vec<ShardId> {
        (0..self.shards().len() as ShardId).collect()
    }

    /// Cuts `neurons` where their shard changes.
    pub(super) fn parts(&self, neurons: &Selection) -> impl Iterator<Item = (Range<u32>, ShardId)> {
        let ranges = neurons.ranges().iter();
        let parts = ranges.flat_map(|range| overlaps(&self.layout.shard_of, range.clone()));
        parts.map(|(part, &shard)| (part, shard))
    }

    /// The names of the shards' nodes, once each and in order.
    pub(super) fn nodes_of(&self, shards: &[ShardId]) -> Vec<String> {
        let node = |&shard: &ShardId| self.shards()[shard as usize].node.clone();
        let mut nodes: Vec<_> = shards.iter().map(node).collect();
        nodes.sort_unstable();
        nodes.dedup();
        nodes
    }

    /// Records that these shards exchange signals from now on.
    pub(super) fn make_partners(&mut self, mut shards: Vec<ShardId>) {
        self.with_partners(&mut shards);
        for &shard in &shards {
            let circle = &mut self.layout.shards[shard as usize].circle;
            let old = std::mem::replace(circle, shards[0]);
            if old != shards[0] {
                self.on_undo(move |plan| plan.layout.shards[shard as usize].circle = old);
            }
        }
    }

    /// Places a new group, on the node named `pin` unless that is empty. New shards are appended.
    pub(super) fn place(
        &mut self,
        group: &Group,
        pin: &str,
        hosts: &[Host],
    ) -> Result<Vec<(ShardId, Range<u32>)>> {
        let mut parts = Vec::new();
        let mut start = group.first;
        for (host, count) in self.choose_hosts(group, pin, hosts)? {
            let mut shards: SmallVec<[ShardId; 8]> = self.shards_on(host).collect();
            let cuts = cuts(group, count, host.threads, shards.len() as u32);
            while shards.len() < cuts as usize {
                shards.push(self.open_shard(host));
            }
            for (cut, shard) in (0..cuts).zip(shards) {
                let end = start + count / cuts + u32::from(cut < count % cuts);
                self.paint(|plan| &mut plan.layout.shard_of, start..end, Some(shard));
                self.count_neurons(shard, |neurons| neurons + (end - start));
                parts.push((shard, start..end));
                start = end;
            }
        }
        Ok(parts)
    }

    /// Takes living neurons off their shards' counts.
    pub(super) fn vacate(&mut self, neurons: &Selection) {
        for (part, shard) in self.parts(neurons).collect::<Vec<_>>() {
            self.count_neurons(shard, |neurons| neurons - (part.end - part.start));
        }
    }

    pub(super) fn forget_placement(&mut self, group: &Group) {
        self.paint(|plan| &mut plan.layout.shard_of, group.neurons(), None);
        self.put(|plan| &mut plan.pins, group.first, None);
    }

    fn count_neurons(&mut self, shard: ShardId, change: impl FnOnce(u32) -> u32) {
        let neurons = &mut self.layout.shards[shard as usize].neurons;
        let old = std::mem::replace(neurons, change(*neurons));
        self.on_undo(move |plan| plan.layout.shards[shard as usize].neurons = old);
    }

    fn open_shard(&mut self, host: &Host) -> ShardId {
        let id = self.shards().len() as ShardId;
        let shard = ShardInfo { host: host.id, node: host.name.clone(), neurons: 0, circle: id };
        self.layout.shards.push(shard);
        self.on_undo(|plan| _ = plan.layout.shards.pop());
        id
    }

    fn shards_on(&self, host: &Host) -> impl Iterator<Item = ShardId> {
        (0..).zip(self.shards()).filter(|(_, shard)| shard.host == host.id).map(|(id, _)| id)
    }

    /// How many of the group's neurons each host gets.
    fn choose_hosts<'a>(
        &mut self,
        group: &Group,
        pin: &str,
        hosts: &'a [Host],
    ) -> Result<SmallVec<[(&'a Host, u32); 4]>> {
        let Some(idlest) = hosts.iter().min_by_key(|host| host.load) else {
            let message = "no node is available to host neurons; start one with \
                           `neurond node --coordinator URL`, then try again";
            return Err(Error::new(Kind::Unavailable, "", message));
        };
        let is_ignored =
            self.layout.ignores_absent_pins && hosts.iter().all(|host| host.name != pin);
        if !pin.is_empty() && !is_ignored {
            let host = hosts.iter().find(|host| host.name == pin).ok_or_else(|| {
                let cure = suggest(pin, hosts.iter().map(|host| &*host.name), "see ListNodes");
                let message = format!("no node named {} is connected; {cure}", quote(pin));
                Error::new(Kind::NotFound, "node", message)
            })?;
            return Ok(smallvec![(host, group.count)]);
        }
        if !self.spreads(group.count) {
            let home = hosts.iter().find(|host| Some(host.id) == self.tally.home).unwrap_or(idlest);
            self.tally.home = Some(home.id);
            return Ok(smallvec![(home, group.count)]);
        }
        Ok(self.spread(group, hosts))
    }

    /// Whether a new group of `count` neurons is divided over all hosts.
    pub(super) fn spreads(&self, count: u32) -> bool {
        self.is_spread || self.tally.living + count > AUTO_NEURONS
    }

    /// Shares a group out evenly; what is left over goes to the hosts with the fewest neurons.
    fn spread<'a>(&self, group: &Group, hosts: &'a [Host]) -> SmallVec<[(&'a Host, u32); 4]> {
        let hosted = |host| self.shards_on(host).map(|id| self.shards()[id as usize].neurons).sum();
        let mut emptiest: SmallVec<[(u32, usize); 8]> = hosts.iter().map(hosted).zip(0..).collect();
        emptiest.sort_unstable();
        let ways = if group.is_indivisible() { 1 } else { group.count.min(hosts.len() as u32) };
        let share = |rank| group.count / ways + u32::from(rank < group.count % ways);
        let mut shares: SmallVec<[_; 8]> =
            (0..ways).zip(emptiest).map(|(rank, (_, at))| (at, share(rank))).collect();
        shares.sort_unstable();
        shares.into_iter().map(|(at, count)| (&hosts[at], count)).collect()
    }
}

/// Over how many shards one host's `count` neurons of a group are cut.
fn cuts(group: &Group, count: u32, threads: u32, open_shards: u32) -> u32 {
    let cuts = match group.model().is_spiking() {
        _ if group.is_indivisible() => 1,
        true if count >= EVENING_NEURONS => (count / SPIKING_PER_THREAD).max(open_shards),
        true => 1,
        false => count / LEVEL_PER_THREAD,
    };
    cuts.min(threads).min(count).max(1)
}
