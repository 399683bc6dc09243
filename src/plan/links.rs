//! Which groups are joined, which gives Pass and Stimulate their default reads.
//!
//! Only shards hold synapses, so after a removal the plan may not know whether two groups are still
//! joined. It asks when, and only if, a default read depends on the answer.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::groups::Group;
use super::selector::Selected;
use super::{Feed, Plan, Reading, Step};
use crate::order::{List, Order, Selection};
use crate::proto::v1 as pb;

/// The most answers that are kept between edits.
const CACHED_ANSWERS: usize = 256;

/// (source group, target group).
type Pair = (u32, u32);

/// Whether two groups are joined: the step lists one synapse if they are.
#[derive(Debug)]
pub struct Doubt {
    pub step: Step,
    pair: Pair,
}

/// What Update must know of a convolution.
#[derive(Serialize, Deserialize)]
pub(super) struct Kernel {
    pub sources: Selection,
    pub targets: Selection,
    pub len: u64,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Links {
    /// For pairs that may be joined: how many of their neurons were terminated when they were last
    /// known to be. A Terminate thus casts doubt on all of a group's links without visiting them.
    outgoing: BTreeMap<Pair, Option<u32>>,
    /// The same pairs, as (target, source).
    #[serde(skip)]
    incoming: BTreeMap<Pair, ()>,
    /// By pair and the ordinal of the Connect.
    kernels: BTreeMap<(Pair, u32), Arc<Kernel>>,
    /// For sets of groups, those that they reach and that have no synapse out.
    #[serde(skip)]
    sinks: BTreeMap<Vec<u32>, Vec<u32>>,
}

impl Links {
    pub fn reindex(&mut self) {
        self.incoming =
            self.outgoing.keys().map(|&(source, target)| ((target, source), ())).collect();
    }
}

fn pairs_of(group: u32) -> RangeInclusive<Pair> {
    (group, 0)..=(group, u32::MAX)
}

impl Plan {
    /// What to read for a feed that names nothing. On doubts, run each one's step, [`Plan::settle`]
    /// it and ask again.
    pub fn default_reads(&mut self, feed: &Feed) -> Result<Vec<Reading>, Vec<Doubt>> {
        if !self.links.sinks.contains_key(&feed.groups) {
            let sinks = self.find_sinks(&feed.groups)?;
            if self.links.sinks.len() == CACHED_ANSWERS {
                self.links.sinks.clear();
            }
            self.links.sinks.insert(feed.groups.clone(), sinks);
        }
        let mut readings = Vec::new();
        let mut given = BTreeSet::new();
        for (selector, selected) in &feed.given {
            let bounds = selected.neurons.ranges().iter().map(|range| (range.start, range.end));
            if given.insert(bounds.collect::<Vec<_>>()) {
                readings.push(self.output(selector.clone(), selected.clone()));
            }
        }
        for sink in &self.links.sinks[&feed.groups] {
            let group = &self.groups[sink];
            if !given.contains(&[(group.first, group.neurons().end)][..]) {
                readings.push(self.output(self.title(group), Selected::whole(group)));
            }
        }
        Ok(readings)
    }

    /// The first pairs that are joined, by position among the first `groups` groups. Doubts are
    /// settled as for [`Plan::default_reads`].
    pub fn links(&self, groups: usize, limit: usize) -> Result<Vec<pb::Link>, Vec<Doubt>> {
        let keys: Vec<_> = self.groups.keys().take(groups).copied().collect();
        let last = keys.last().copied().unwrap_or_default();
        let among = keys.iter().flat_map(|&key| self.links.outgoing.range((key, 0)..=(key, last)));
        let position = |key| keys.partition_point(|&other| other < key) as u32;
        let (mut links, mut doubts) = (Vec::new(), Vec::new());
        for (&pair, &known) in among.take(limit) {
            links.push(pb::Link { source: position(pair.0), target: position(pair.1) });
            doubts.extend((known != Some(self.terminated_in(pair))).then(|| self.doubt(pair)));
        }
        if doubts.is_empty() { Ok(links) } else { Err(doubts) }
    }

    /// The groups that may have synapses into this one.
    pub(super) fn groups_into(&self, group: u32) -> impl Iterator<Item = &Group> {
        self.links.incoming.range(pairs_of(group)).map(|((_, source), ())| &self.groups[source])
    }

    /// Records whether a doubt's step listed a synapse.
    pub fn settle(&mut self, doubt: &Doubt, exists: bool) {
        if self.links.outgoing.contains_key(&doubt.pair) {
            let known = exists.then(|| Some(self.terminated_in(doubt.pair)));
            self.set_link(doubt.pair, known);
        }
    }

    fn find_sinks(&self, groups: &[u32]) -> Result<Vec<u32>, Vec<Doubt>> {
        let links = |group| self.links.outgoing.range(pairs_of(group));
        let (mut reached, mut doubtful) = (BTreeSet::new(), BTreeSet::new());
        let mut pending = groups.to_vec();
        while let Some(group) = pending.pop() {
            for (&pair, &known) in links(group) {
                if known != Some(self.terminated_in(pair)) {
                    doubtful.insert(pair);
                }
                if reached.insert(pair.1) {
                    pending.push(pair.1);
                }
            }
        }
        if !doubtful.is_empty() {
            return Err(doubtful.into_iter().map(|pair| self.doubt(pair)).collect());
        }
        Ok(reached.into_iter().filter(|&group| links(group).next().is_none()).collect())
    }

    fn doubt(&self, pair: Pair) -> Doubt {
        let [sources, targets] = [pair.0, pair.1].map(|group| self.groups[&group].neurons().into());
        let list = List { sources, targets, from: (0, 0), limit: 1, by_target: false };
        Doubt {
            step: Step { shards: self.shards_of(&list.targets), order: Order::List(list) },
            pair,
        }
    }

    fn terminated_in(&self, (source, target): Pair) -> u32 {
        self.groups[&source].terminated + self.groups[&target].terminated
    }

    /// Records a Connect, which is `certain` to make a synapse or may make none.
    pub(super) fn link(&mut self, source: &Group, target: &Group, certain: bool) {
        let pair = (source.first, target.first);
        if certain || !self.links.outgoing.contains_key(&pair) {
            self.set_link(pair, Some(certain.then_some(source.terminated + target.terminated)));
        }
    }

    /// Records a Disconnect of all synapses between two selections, or of some.
    pub(super) fn unlink(&mut self, source: &Selected, target: &Selected, all: bool) {
        let pair = (source.group.first, target.group.first);
        let covers = |selected: &Selected, neurons: &Selection| {
            let (set, living) = (selected.neurons.to_set(), self.living(neurons));
            living.ranges().iter().all(|range| set.within(range.clone()).eq([range.clone()]))
        };
        let cut =
            |kernel: &Kernel| covers(source, &kernel.sources) && covers(target, &kernel.targets);
        let gone = self.kernels(pair).filter(|(_, kernel)| all && cut(kernel));
        for ordinal in gone.map(|(ordinal, _)| ordinal).collect::<Vec<_>>() {
            self.put(|plan| &mut plan.links.kernels, (pair, ordinal), None);
        }
        if self.links.outgoing.contains_key(&pair) {
            let whole = all && source.len == source.group.count && target.len == target.group.count;
            self.set_link(pair, (!whole).then_some(None));
        }
    }

    /// Removes every link of a group that is gone.
    pub(super) fn forget_links(&mut self, group: u32) {
        let outgoing = self.links.outgoing.range(pairs_of(group)).map(|(&pair, _)| pair);
        let incoming = self.links.incoming.range(pairs_of(group)).map(|(&(to, of), ())| (of, to));
        for pair in outgoing.chain(incoming).collect::<Vec<_>>() {
            self.set_link(pair, None);
            for ordinal in self.kernels(pair).map(|(ordinal, _)| ordinal).collect::<Vec<_>>() {
                self.put(|plan| &mut plan.links.kernels, (pair, ordinal), None);
            }
        }
    }

    /// Drops the cached default reads, now and if this edit is undone.
    pub(super) fn forget_sinks(&mut self) {
        self.links.sinks.clear();
        self.on_undo(|plan| plan.links.sinks.clear());
    }

    fn set_link(&mut self, pair: Pair, link: Option<Option<u32>>) {
        if self.links.outgoing.get(&pair) != link.as_ref() {
            self.put(|plan| &mut plan.links.outgoing, pair, link);
            self.put(|plan| &mut plan.links.incoming, (pair.1, pair.0), link.map(drop));
            self.forget_sinks();
        }
    }

    /// Records the convolution of the present edit.
    pub(super) fn remember_kernel(&mut self, source: &Selected, target: &Selected, len: u64) {
        let key = ((source.group.first, target.group.first), self.tally.ordinal);
        let (sources, targets) = (source.neurons.clone(), target.neurons.clone());
        let kernel = Arc::new(Kernel { sources, targets, len });
        self.put(|plan| &mut plan.links.kernels, key, Some(kernel));
    }

    /// The convolutions between two groups, each with the ordinal of its Connect.
    pub(super) fn kernels(&self, pair: Pair) -> impl Iterator<Item = (u32, &Kernel)> {
        let between = self.links.kernels.range((pair, 0)..=(pair, u32::MAX));
        between.map(|(&(_, ordinal), kernel)| (ordinal, &**kernel))
    }
}
