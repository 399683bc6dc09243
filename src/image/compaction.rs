//! Replaces a history that has outgrown its synapses by a list of them as they stand.
//!
//! Each synapse keeps the date of the Connect that made it, and so its place in its target's sum.

use std::collections::BTreeMap;

use super::encode;
use super::wiring::{Bundle, Change, Kind, WORK_PER_CHANGE, Wiring};
use crate::order::{
    Connect, Delays, Dumped, List, Listed, NeuronSet, Order, Rule, Scope, Selection, Spike, Values,
};
use crate::plan::Plan;

/// About what a listed synapse takes when stored.
const LISTED_BYTES: u64 = 20;
/// A history is compacted once it takes this many times the space, or the work, of its result.
const OUTGROWN: u64 = 3;
/// Histories of less than this are left alone.
const SLACK_BYTES: u64 = 16 << 10;
const SLACK_WORK: u64 = 100_000;
/// The synapses asked for, and stored, at a time.
const PAGE: u32 = 1 << 20;

/// A request for all the synapses between two groups.
pub struct Compaction {
    groups: (u32, u32),
    /// The first page; each shard's later ones begin after its last source so far.
    pub list: List,
}

impl Bundle {
    fn cost(&self) -> (u64, u64) {
        self.changes.iter().fold((0, 0), |(bytes, work), c| (bytes + c.bytes, work + c.work))
    }

    fn is_outgrown(&self) -> bool {
        // A convolution has no synapses to list, and keeps only its latest kernel anyway.
        let convolves = self.changes.iter().any(|c| matches!(c.kind, Kind::Convolution { .. }));
        let (bytes, work) = self.cost();
        let least_bytes = self.compacted.0.max(self.synapses * LISTED_BYTES);
        let least_work = self.compacted.1.max(self.synapses);
        !convolves
            && (bytes > OUTGROWN * least_bytes + SLACK_BYTES
                || work > OUTGROWN * least_work + SLACK_WORK)
    }
}

impl Wiring {
    /// The histories worth compacting.
    pub fn compactions(&self, plan: &Plan) -> Vec<Compaction> {
        let outgrown = self.bundles.iter().filter(|(_, bundle)| bundle.is_outgrown());
        outgrown
            .filter_map(|(&groups, _)| {
                let sources = plan.group_around(groups.0)?.into();
                let targets = plan.group_around(groups.1)?.into();
                Some(Compaction {
                    groups,
                    list: List { sources, targets, from: (0, 0), limit: PAGE, by_target: false },
                })
            })
            .collect()
    }

    /// A shard forgets a synapse's birth once it holds no earlier spike of the source. Other shards
    /// may still hold one, and a rebuild would give it to the synapse, which it has `missed`. So
    /// such a synapse is dated after the spike.
    pub fn date_after(
        &self,
        compaction: &Compaction,
        dumped: &mut [Dumped],
        missed: impl Iterator<Item = Spike>,
        now: u64,
    ) {
        let mut latest = BTreeMap::<u32, u64>::new();
        for Spike { tick, neuron } in missed {
            latest.entry(neuron).and_modify(|it| *it = tick.max(*it)).or_insert(tick);
        }
        let changes = self.bundles[&compaction.groups].changes.iter();
        let connects: Vec<(u64, u32)> = changes
            .filter_map(|change| match change.kind {
                Kind::Connect { ordinal, stdp: None, .. } => Some((self.tick_of(change), ordinal)),
                _ => None,
            })
            .collect();
        for found in dumped.iter_mut().filter(|found| found.connect == 0) {
            if let Some(&sent) = latest.get(&found.synapse.source)
                && sent + u64::from(found.synapse.delay) > now
                && let Some(later) = connects.get(connects.partition_point(|it| it.0 < sent))
            {
                found.connect = later.1;
            }
        }
    }

    /// Takes every synapse that the shards hold between the two groups.
    pub fn compact(&mut self, compaction: &Compaction, mut dumped: Vec<Dumped>) {
        let old = self.bundles.remove(&compaction.groups).expect("a compaction has its bundle");
        let mut connects = BTreeMap::new();
        for change in &old.changes {
            if let Kind::Connect { ordinal, .. } | Kind::Matrix { ordinal, .. } = change.kind {
                connects.entry(ordinal).or_insert(change);
            }
        }
        // Only static synapses forget their birth.
        let is_static =
            |change: &Change| !matches!(change.kind, Kind::Connect { stdp: Some(_), .. });
        let oldest = connects
            .iter()
            .find(|(_, change)| is_static(change))
            .map_or(0, |(&ordinal, _)| ordinal);
        for found in &mut dumped {
            if connects.get(&found.connect).is_none_or(|change| is_static(change)) {
                found.connect = found.connect.max(oldest);
            }
        }
        dumped.sort_unstable_by_key(|found| (found.connect, found.synapse.target, found.place));

        let mut new = Bundle { synapses: dumped.len() as u64, ..Bundle::default() };
        for made in dumped.chunk_by(|a, b| a.connect == b.connect) {
            let original = connects[&made[0].connect];
            for (order, synapses) in relist(&original.kind, made) {
                let (kind, encoded) = (Kind::of(&order), encode(&order));
                let (bytes, work) = (encoded.len() as u64, WORK_PER_CHANGE + synapses as u64);
                new.changes.push(Change {
                    kind,
                    bytes,
                    work,
                    body: self.body(encoded),
                    ..*original
                });
            }
        }
        new.compacted = new.cost();
        if new.synapses > 0 {
            self.bundles.insert(compaction.groups, new);
        }
    }
}

/// Orders that make what is left of one Connect, each with its number of synapses.
fn relist(kind: &Kind, made: &[Dumped]) -> Vec<(Order, usize)> {
    let ordinal = made[0].connect;
    if let Kind::Matrix { sources, targets, allow_self, .. } = kind
        && 2 * made.len() >= sources.len() as usize * targets.len() as usize
    {
        return matrix(ordinal, sources, targets, *allow_self, made);
    }
    let (spiking, stdp) = match kind {
        Kind::Connect { spiking, stdp, .. } => (*spiking, stdp.clone()),
        _ => (false, None),
    };
    let pages = made.chunks(PAGE as usize);
    pages
        .map(|page| {
            (
                Order::Connect(Connect { stdp: stdp.clone(), ..pairs(ordinal, spiking, page) }),
                page.len(),
            )
        })
        .collect()
}

fn pairs(ordinal: u32, spiking_sources: bool, made: &[Dumped]) -> Connect {
    let synapses = || made.iter().map(|found| found.synapse);
    let set = |end: fn(Listed) -> u32| {
        let set: NeuronSet = synapses().map(end).collect();
        (*set).clone()
    };
    let least_delay = synapses().map(|synapse| synapse.delay).min().unwrap_or(0);
    Connect {
        ordinal,
        sources: set(|synapse| synapse.source),
        targets: set(|synapse| synapse.target),
        dead_sources: NeuronSet::default(),
        spiking_sources,
        rule: Rule::Pairs(synapses().map(|synapse| (synapse.source, synapse.target)).collect()),
        allow_self: true,
        allow_repeats: true,
        weights: Values::Listed(synapses().map(|synapse| synapse.weight.into()).collect()),
        delays: match synapses().all(|synapse| synapse.delay == least_delay) {
            true => Delays::Same(least_delay),
            false => Delays::Listed(synapses().map(|synapse| synapse.delay).collect()),
        },
        stdp: None,
        least_delay,
        exporters: Vec::new(),
        outputs: Vec::new(),
    }
}

/// The whole matrix, so that shards keep it as one again, and then the removal of its holes. That
/// cannot harm an older synapse of the same pair, which went when the hole was made.
fn matrix(
    ordinal: u32,
    sources: &Selection,
    targets: &Selection,
    allow_self: bool,
    made: &[Dumped],
) -> Vec<(Order, usize)> {
    let (column_of, row_of, width) =
        (sources.positions(), targets.positions(), sources.len() as usize);
    let mut weights = vec![None; width * targets.len() as usize];
    for Dumped { synapse, .. } in made {
        let (row, column) =
            row_of(synapse.target).zip(column_of(synapse.source)).expect("in the matrix");
        weights[row as usize * width + column as usize] = Some(f64::from(synapse.weight));
    }
    let all = targets.iter().flat_map(|target| sources.iter().map(move |source| (source, target)));
    let is_hole = |&((source, target), weight): &(_, &Option<f64>)| {
        weight.is_none() && (allow_self || source != target)
    };
    let holes: Vec<(u32, u32)> = all.zip(&weights).filter(is_hole).map(|(pair, _)| pair).collect();
    let connect = Connect {
        sources: sources.clone(),
        targets: targets.clone(),
        rule: Rule::AllToAll,
        allow_self,
        weights: Values::Listed(weights.iter().map(|weight| weight.unwrap_or(0.0)).collect()),
        ..pairs(ordinal, false, &made[..1])
    };
    let mut orders = vec![(Order::Connect(connect), weights.len())];
    if let cut @ 1.. = holes.len() {
        orders.push((Order::Disconnect(Scope::Pairs(holes)), cut));
    }
    orders
}
