//! Stages: numbers under which every zero-delay synapse leads upward.
//!
//! Results never depend on the numbers, so a Connect moves only the neurons that it must. They
//! start in the middle of their range, so that a chain can grow at either end without moving.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::check::quote;
use super::hubs::{Bundle, Hub};
use super::ranges::overlaps;
use super::{Plan, Step};
use crate::error::{Error, Kind, Result};
use crate::order::{NeuronSet, Order};

const MIDDLE: u32 = 1 << 31;
/// Stages are renumbered after one leaves this range. No Connect can cross the margin around it.
const SAFE: Range<u32> = 1 << 30..3 << 30;
/// The most neurons of a cycle that an error names.
const NAMED_NEURONS: usize = 8;

/// A hub leads to the spans of sources that its targets overlap, and a span to its hubs.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Vertex {
    Hub(Hub),
    Span(Range<u32>),
}

/// A closed path, as each hub with the span of sources that it reaches.
type Cycle = Vec<(Hub, Range<u32>)>;

impl Plan {
    /// Admits zero-delay synapses, unless they close a cycle. The step moves the neurons.
    pub(super) fn order_stages(
        &mut self,
        bundle: Bundle,
        allow_self: bool,
    ) -> Result<Option<Step>> {
        let mut moved = Vec::new();
        if self.tally.stages_drifted {
            self.renumber(&mut moved);
        }
        self.edit_hubs(|plan| {
            let (first, sources, targets) =
                (plan.hubs.next, bundle.sources.clone(), bundle.targets.clone());
            plan.add_hubs(bundle, allow_self)?;
            plan.lower_sources(&sources, &targets, &mut moved);
            let top = plan.stages_of(sources.ranges().iter().cloned()).max();
            let leads_upward =
                plan.stages_of(targets.ranges().iter().cloned()).all(|s| Some(s) > top);
            // A target without a stage has no synapse out, so raising it disturbs nothing.
            let hubs =
                if leads_upward { (first..plan.hubs.next).collect() } else { plan.sort(first)? };
            hubs.into_iter().for_each(|hub| plan.raise_targets(hub, &mut moved));
            Ok(())
        })?;
        let moved: NeuronSet = moved.into_iter().collect();
        let stages = moved.ranges().iter().flat_map(|range| overlaps(&self.stages, range.clone()));
        let order = Order::SetStages(stages.map(|(range, &stage)| (range, stage)).collect());
        Ok((!moved.is_empty()).then(|| Step { shards: self.shards_of(&moved), order }))
    }

    /// Adds a bundle, less the synapses from a neuron to itself where there are to be none.
    fn add_hubs(&mut self, bundle: Bundle, allow_self: bool) -> Result<()> {
        if allow_self || bundle.detail.is_some() {
            self.hubs.add(bundle);
            return Ok(());
        }
        let Bundle { sources, targets, .. } = bundle;
        let both = sources.among(&targets);
        if both.len() > 1 {
            return Err(self.cycle_error(&both.iter().take(2).collect::<Vec<_>>()));
        }
        let (other_sources, other_targets) = (sources.without(&both), targets.without(&both));
        self.hubs.add(Bundle { sources: other_sources, targets, detail: None });
        self.hubs.add(Bundle { sources: both, targets: other_targets, detail: None });
        Ok(())
    }

    /// Puts below the targets the sources that have no stage yet, or no zero-delay synapse in.
    fn lower_sources(
        &mut self,
        sources: &NeuronSet,
        targets: &NeuronSet,
        moved: &mut Vec<Range<u32>>,
    ) {
        let bottom = self.stages_of(targets.ranges().iter().cloned()).min().unwrap_or(MIDDLE);
        for range in sources.ranges() {
            let range = self.widen(range.clone());
            let is_free = self.hubs.targets.spans(range.clone()).next().is_none();
            self.move_where(range, |stage| is_free && stage >= bottom, bottom - 1, moved);
        }
    }

    fn raise_targets(&mut self, hub: Hub, moved: &mut Vec<Range<u32>>) {
        let Some(top) = self.stages_of(self.hubs.sources.of(hub)).max() else { return };
        for span in self.hubs.targets.of(hub).collect::<Vec<_>>() {
            self.move_where(self.widen(span), |stage| stage <= top, top + 1, moved);
        }
    }

    /// Moves to `stage` those of `neurons` that have no stage, or one that is `wrong`.
    fn move_where(
        &mut self,
        neurons: Range<u32>,
        wrong: impl Fn(u32) -> bool,
        stage: u32,
        moved: &mut Vec<Range<u32>>,
    ) {
        let done = moved.len();
        let placed = overlaps(&self.stages, neurons.clone());
        moved.extend(placed.filter(|&(_, &stage)| wrong(stage)).map(|(range, _)| range));
        moved.extend(self.stages.gaps(&neurons));
        for range in &moved[done..] {
            self.paint(|plan| &mut plan.stages, range.clone(), Some(stage));
            self.tally.stages_drifted |= !SAFE.contains(&stage);
        }
    }

    /// The stages that occur among some neurons.
    fn stages_of(&self, neurons: impl Iterator<Item = Range<u32>>) -> impl Iterator<Item = u32> {
        neurons.flat_map(|range| self.stages.overlapping(range)).map(|(_, &stage)| stage)
    }

    /// Neurons of one group, or the whole group if it computes as one.
    fn widen(&self, neurons: Range<u32>) -> Range<u32> {
        match self.group_of(neurons.start) {
            Some(group) if group.is_indivisible() => group.neurons(),
            _ => neurons,
        }
    }

    /// Packs the stages around the middle again, in the same order.
    fn renumber(&mut self, moved: &mut Vec<Range<u32>>) {
        let old: Vec<_> =
            self.stages.iter().map(|(range, &stage)| (range.clone(), stage)).collect();
        let distinct: Vec<_> =
            NeuronSet::from_iter(old.iter().map(|&(_, stage)| stage)).iter().collect();
        let lowest = MIDDLE - distinct.len() as u32 / 2;
        for (range, stage) in old {
            let rank = distinct.partition_point(|&other| other < stage) as u32;
            self.move_where(range, |_| true, lowest + rank, moved);
        }
        self.tally.stages_drifted = false;
    }

    /// The hubs from `first` on and all that they lead to, each before those that it leads to.
    fn sort(&mut self, first: Hub) -> Result<Vec<Hub>> {
        loop {
            let cycle = match self.search(first..self.hubs.next) {
                Ok(hubs) => return Ok(hubs),
                Err(cycle) => cycle,
            };
            let mut refined = false;
            for (hub, _) in &cycle {
                refined |= self.hubs.refine(*hub)?;
            }
            if !refined {
                let reached = |(hub, span): (Hub, Range<u32>)| {
                    let mut targets = self.hubs.targets.of(hub);
                    let shared = targets.find(|t| t.start < span.end && span.start < t.end);
                    shared.map_or(span.start, |targets| targets.start.max(span.start))
                };
                let mut neurons: Vec<_> = cycle.into_iter().map(reached).collect();
                neurons.rotate_right(1);
                return Err(self.cycle_error(&neurons));
            }
        }
    }

    /// A depth-first search with a stack of its own, since a chain may be millions long.
    fn search(&self, roots: Range<Hub>) -> std::result::Result<Vec<Hub>, Cycle> {
        let mut pending: Vec<_> = roots.rev().map(Vertex::Hub).collect();
        // Each vertex on the path, with the number of pending vertices that are not its concern.
        let mut path: Vec<(Vertex, usize)> = Vec::new();
        let mut is_on_path = FxHashMap::default();
        let mut finished = Vec::new();
        loop {
            while let Some((vertex, _)) = path.pop_if(|(_, others)| *others == pending.len()) {
                if let Vertex::Hub(hub) = vertex {
                    finished.push(hub);
                }
                is_on_path.insert(vertex, false);
            }
            let Some(vertex) = pending.pop() else { break };
            match is_on_path.get(&vertex) {
                Some(true) => return Err(cycle_from(&vertex, &path)),
                Some(false) => continue,
                None => is_on_path.insert(vertex.clone(), true),
            };
            path.push((vertex.clone(), pending.len()));
            match vertex {
                Vertex::Span(span) => pending.extend(self.hubs.sources.hubs(span).map(Vertex::Hub)),
                Vertex::Hub(hub) => {
                    let reached = |targets| self.hubs.sources.spans(self.widen(targets));
                    pending.extend(self.hubs.targets.of(hub).flat_map(reached).map(Vertex::Span));
                }
            }
        }
        finished.reverse();
        Ok(finished)
    }

    fn cycle_error(&self, neurons: &[u32]) -> Error {
        let name = |&neuron: &u32| quote(&self.name_of(neuron)).trim_matches('"').to_owned();
        let mut names: Vec<_> = neurons.iter().take(NAMED_NEURONS).map(name).collect();
        if neurons.len() > NAMED_NEURONS {
            names.push(format!("({} more)", neurons.len() - NAMED_NEURONS));
        }
        names.push(names[0].clone());
        let message = format!(
            "synapses without delay would form the cycle {}; give this Connect a delay, such as \
             delay_ticks: 1",
            names.join(" -> ")
        );
        Error::new(Kind::Precondition, "delay_ms", message)
    }
}

/// The cycle that a path closes by coming back to `start`.
fn cycle_from(start: &Vertex, path: &[(Vertex, usize)]) -> Cycle {
    let ring = path.iter().map(|(vertex, _)| vertex).skip_while(|&vertex| vertex != start);
    let steps = ring.clone().zip(ring.skip(1).chain([start]));
    let from_hub = |step: (&Vertex, &Vertex)| match step {
        (&Vertex::Hub(hub), Vertex::Span(span)) => Some((hub, span.clone())),
        _ => None,
    };
    steps.filter_map(from_hub).collect()
}
