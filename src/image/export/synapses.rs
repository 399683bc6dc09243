//! The order in which synapses are exported, which keeps each one's place in its target's sum.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use super::convolutions::{self, Cuts};
use crate::error::Result;
use crate::image::Wiring;
use crate::image::wiring::{Bundle, Kind as Changed};
use crate::order::{Dumped, List, NeuronSet, Saved, Stdp};
use crate::plan::Plan;
use crate::proto::v1::command::Kind;

/// The synapses in one window. Shards find spike synapses only by source, so each window of
/// `pulse` targets costs a visit to all of those, and windows of targets are larger.
const SOURCE_WINDOW: u32 = 1 << 18;
const TARGET_WINDOW: u32 = 1 << 21;

pub struct Synapses {
    bundles: BTreeMap<(u32, u32), Bundle>,
    convolution_orders: BTreeMap<u64, Bytes>,
    /// By the ordinal of the Connect.
    pub(super) plastic: BTreeMap<u32, Stdp>,
    /// Ascending (Connect, source, target).
    pub(super) held: Vec<(u32, u32, u32)>,
    pub(super) graph_only: bool,
}

pub enum Part {
    Commands(Vec<Kind>),
    Sweep(Sweep),
}

/// Synapses to fetch from the shards, a window of sources or of targets at a time.
pub struct Sweep {
    sources: NeuronSet,
    targets: Range<u32>,
    /// Whether the windows are of targets, each of which gets its synapses in order of creation.
    pub(super) by_target: bool,
    /// The ordinals of the Connects that are wanted, which lie between two convolutions.
    connects: Range<u32>,
    /// Of each convolution into the targets, by its ordinal.
    cuts: Arc<BTreeMap<u32, Cuts>>,
    left: Range<u32>,
    window: u32,
}

impl Synapses {
    /// `convolution_orders` holds what [`Wiring::convolution_orders`] names, of a pruned history.
    pub fn new(
        wiring: &Wiring,
        convolution_orders: BTreeMap<u64, Bytes>,
        saved: &[Saved],
        graph_only: bool,
    ) -> Self {
        let changes = wiring.bundles.values().flat_map(|bundle| &bundle.changes);
        let plastic = changes.filter_map(|change| match &change.kind {
            Changed::Connect { ordinal, stdp: Some(stdp), .. } => Some((*ordinal, **stdp)),
            _ => None,
        });
        let mut held = Vec::new();
        for piece in saved.iter().flat_map(|it| &it.learned).filter(|_| !graph_only) {
            for strand in &piece.strands {
                let targets = strand.held.iter().map(|&place| strand.targets[place as usize]);
                held.extend(targets.map(|target| (piece.connect, strand.source, target)));
            }
        }
        held.sort_unstable();
        let (bundles, plastic) = (wiring.bundles.clone(), plastic.collect());
        Self { bundles, convolution_orders, plastic, held, graph_only }
    }

    pub fn parts(&self, plan: &Plan) -> Result<Vec<Part>> {
        if self.graph_only {
            let sources: BTreeSet<_> = self.bundles.keys().map(|groups| groups.0).collect();
            let sources = sources.into_iter().filter_map(|first| plan.group_around(first));
            // Shards count a convolution's synapses too, so this is the whole number.
            let synapses = self.bundles.values().map(|bundle| bundle.synapses).sum();
            let all = Sweep::new(sources.collect(), 0..u32::MAX, false, synapses);
            return Ok(vec![Part::Sweep(all)]);
        }
        // By target group: the source groups whose synapses share one order, and each other alone.
        let mut orders = BTreeMap::<_, Vec<_>>::new();
        for &groups in self.bundles.keys() {
            let alone = (!plan.sums_by_creation(groups)).then_some(groups.0);
            orders.entry((groups.1, alone)).or_default().push(groups.0);
        }
        let of_order = |((target, alone), sources): ((u32, Option<u32>), Vec<u32>)| {
            self.parts_into(plan, &sources, target, alone.is_none())
        };
        let mut orders = orders.into_iter().map(of_order).collect::<Result<Vec<_>>>()?;
        // A convolution is whole until it is cut, and could close a cycle with synapses made since.
        let is_cut = |part: &Part| matches!(part, Part::Commands(commands) if commands.len() > 1);
        orders.sort_by_key(|parts| !parts.iter().any(is_cut));
        Ok(orders.into_iter().flatten().collect())
    }

    /// The convolutions into a group, with a sweep before, between and after them.
    fn parts_into(
        &self,
        plan: &Plan,
        sources: &[u32],
        target: u32,
        by_target: bool,
    ) -> Result<Vec<Part>> {
        let (mut kernels, mut listed, mut synapses) = (BTreeMap::new(), Vec::new(), 0);
        for &source in sources {
            let (groups, orders) = ((source, target), &self.convolution_orders);
            let bundle = &self.bundles[&groups];
            kernels.append(&mut convolutions::commands(plan, groups, bundle, orders)?);
            let mut kinds = bundle.changes.iter().map(|change| &change.kind);
            if kinds.any(|kind| matches!(kind, Changed::Connect { .. } | Changed::Matrix { .. })) {
                listed.extend(plan.group_around(source));
                synapses += bundle.synapses;
            }
        }
        let listed: NeuronSet = listed.into_iter().collect();
        let targets = plan.group_around(target).expect("the history was pruned");
        let apart = |(ordinal, (commands, cuts))| ((ordinal, commands), (ordinal, cuts));
        let (kernels, cuts): (Vec<_>, BTreeMap<_, _>) = kernels.into_iter().map(apart).unzip();
        let cuts = Arc::new(cuts);
        let sweep = |connects: Range<u32>| {
            let all = Sweep::new(listed.clone(), targets.clone(), by_target, synapses);
            (!listed.is_empty()).then(|| Part::Sweep(Sweep { connects, cuts: cuts.clone(), ..all }))
        };
        let (mut parts, mut from) = (Vec::new(), 0);
        for (ordinal, commands) in kernels {
            parts.extend(sweep(from..ordinal));
            parts.push(Part::Commands(commands));
            from = ordinal + 1;
        }
        parts.extend(sweep(from..u32::MAX));
        Ok(parts)
    }
}

impl Sweep {
    fn new(sources: NeuronSet, targets: Range<u32>, by_target: bool, synapses: u64) -> Self {
        let ends = sources.ranges().first().zip(sources.ranges().last());
        let span = ends.map_or(0..0, |(first, last)| first.start..last.end);
        let left = if by_target { targets.clone() } else { span };
        let (connects, window) = (0..u32::MAX, left.len() as u32);
        let mut sweep =
            Self { sources, targets, by_target, connects, cuts: Arc::default(), left, window };
        sweep.fit_window(synapses);
        sweep
    }

    fn most(&self) -> u32 {
        if self.by_target { TARGET_WINDOW } else { SOURCE_WINDOW }
    }

    /// Sizes the next window by the synapses in one of the present size.
    fn fit_window(&mut self, found: u64) {
        let (window, aim) = (u64::from(self.window), u64::from(self.most()) * 3 / 4);
        let fitting = (window * aim / found.max(1)).min(2 * window);
        self.window = fitting.clamp(1, u32::MAX.into()) as u32;
    }

    fn present(&self) -> Range<u32> {
        self.left.start..self.left.end.min(self.left.start.saturating_add(self.window))
    }

    /// What to dump next, from every shard that hosts the targets.
    pub fn next_list(&self) -> Option<List> {
        let window = Some(self.present()).filter(|window| !window.is_empty())?;
        // The synapses of one neuron cannot be divided.
        let limit = if window.len() == 1 { u32::MAX } else { self.most() };
        let (sources, targets) = match self.by_target {
            true => (self.sources.clone(), window.into()),
            false => (self.sources.within(window).collect(), self.targets.clone().into()),
        };
        Some(List { sources, targets, from: (0, 0), limit, by_target: self.by_target })
    }

    /// Takes the number of synapses dumped. False if they may not be all, so that a smaller window
    /// must be dumped in their place.
    pub fn advance(&mut self, found: usize) -> bool {
        let window = self.present();
        self.window = window.len() as u32;
        let is_whole = self.window == 1 || found < self.most() as usize;
        if is_whole {
            self.left.start = window.end;
            self.fit_window(found as u64);
        } else {
            self.window /= 2;
        }
        is_whole
    }

    pub(super) fn takes(&self, Dumped { connect, synapse, .. }: &Dumped) -> bool {
        // A synapse forgets its Connect only while its source has no convolution. So it is older
        // than any that joins its pair, and younger than any Disconnect that named the pair.
        let is_cut = |(_, cuts): &(_, &Cuts)| cuts.contains(synapse.source, synapse.target);
        let after = || self.cuts.iter().rfind(is_cut).map_or(0, |(ordinal, _)| ordinal + 1);
        if *connect == 0 { after() == self.connects.start } else { self.connects.contains(connect) }
    }
}
