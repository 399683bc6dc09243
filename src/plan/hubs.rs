//! The graph of zero-delay synapses, held in the size of the rules that made them.
//!
//! A *hub* stands for synapses from all its sources to all its targets, which are living neurons
//! of one group each. A hub with a [`Detail`] has only some of those synapses. Taking it for
//! complete is safe, since that only orders more neurons than needed, so it is broken up only when
//! it seems to lie on a cycle.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Plan;
use super::detail::Detail;
use super::limits::MAX_CYCLE_RECORDS;
use super::ranges::clip;
use crate::error::{Error, Kind, Result};
use crate::order::NeuronSet;

/// Hubs are numbered in order of creation.
pub(super) type Hub = u64;

/// The makings of a hub.
pub(super) struct Bundle {
    pub sources: NeuronSet,
    pub targets: NeuronSet,
    pub detail: Option<Arc<Detail>>,
}

#[derive(Clone, Copy)]
enum End {
    Sources,
    Targets,
}

/// The neurons at one end of every hub, as *spans*: ranges that no other span of that hub overlaps.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Members {
    /// (hub, end) to start.
    by_hub: BTreeMap<(Hub, u32), u32>,
    /// (log2 of the length, start, end, hub). Within a class of length, the spans that overlap a
    /// window start at most a known distance before it.
    #[serde(skip)]
    by_span: BTreeSet<(u32, u32, u32, Hub)>,
}

impl Members {
    /// A hub's spans, ascending.
    pub fn of(&self, hub: Hub) -> impl DoubleEndedIterator<Item = Range<u32>> {
        self.by_hub.range((hub, 0)..(hub + 1, 0)).map(|(&(_, end), &start)| start..end)
    }

    /// A hub's spans that overlap `window`.
    fn near(&self, hub: Hub, window: Range<u32>) -> impl Iterator<Item = Range<u32>> {
        let later = self.by_hub.range((hub, window.start + 1)..(hub + 1, 0));
        later.map(|(&(_, end), &start)| start..end).take_while(move |span| span.start < window.end)
    }

    /// A hub's members among `neurons`.
    fn among(&self, hub: Hub, neurons: &NeuronSet) -> impl Iterator<Item = Range<u32>> {
        let start = self.of(hub).next().map_or(0, |span| span.start);
        let end = self.of(hub).next_back().map_or(0, |span| span.end);
        let inside = move |window: Range<u32>| {
            self.near(hub, window.clone()).map(move |span| clip(&span, &window))
        };
        neurons.within(start..end).flat_map(inside)
    }

    /// The distinct spans, of any hub, that overlap `window`.
    pub fn spans(&self, window: Range<u32>) -> impl Iterator<Item = Range<u32>> {
        let mut from = (0, 0, 0, 0);
        std::iter::from_fn(move || {
            loop {
                let &(class, start, end, _) = self.by_span.range(from..).next()?;
                let longest = u32::MAX >> (31 - class);
                let earliest = window.start.saturating_sub(longest - 1);
                if start < earliest {
                    from = (class, earliest, 0, 0);
                } else if start >= window.end {
                    from = (class + 1, 0, 0, 0);
                } else {
                    from = (class, start, end + 1, 0);
                    if end > window.start {
                        return Some(start..end);
                    }
                }
            }
        })
    }

    /// The hubs that have exactly this span.
    pub fn hubs(&self, span: Range<u32>) -> impl Iterator<Item = Hub> {
        self.by_span.range(span_key(&span, 0)..span_key(&span, Hub::MAX)).map(|key| key.3)
    }

    /// The hubs with a member among `neurons`, perhaps several times each.
    fn touching(&self, neurons: &NeuronSet) -> impl Iterator<Item = Hub> {
        let spans = neurons.ranges().iter().flat_map(|range| self.spans(range.clone()));
        spans.flat_map(|span| self.hubs(span))
    }

    /// Adds a span that is absent, or removes one that is present.
    fn toggle(&mut self, hub: Hub, span: &Range<u32>) {
        if self.by_span.insert(span_key(span, hub)) {
            self.by_hub.insert((hub, span.end), span.start);
        } else {
            self.by_span.remove(&span_key(span, hub));
            self.by_hub.remove(&(hub, span.end));
        }
    }
}

fn span_key(span: &Range<u32>, hub: Hub) -> (u32, u32, u32, Hub) {
    ((span.end - span.start).ilog2(), span.start, span.end, hub)
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Hubs {
    pub sources: Members,
    pub targets: Members,
    details: BTreeMap<Hub, Arc<Detail>>,
    /// The number of the next hub.
    pub next: Hub,
    /// What the edit under way has changed.
    #[serde(skip)]
    journal: Journal,
}

#[derive(Clone, Default)]
struct Journal {
    toggled: Vec<(End, Hub, Range<u32>)>,
    dropped_details: Vec<(Hub, Arc<Detail>)>,
}

impl Plan {
    /// Runs an edit of the hubs so that it can be undone.
    pub(super) fn edit_hubs<T>(&mut self, edit: impl FnOnce(&mut Self) -> T) -> T {
        let next = self.hubs.next;
        let outcome = edit(self);
        let journal = std::mem::take(&mut self.hubs.journal);
        self.on_undo(move |plan| {
            let hubs = &mut plan.hubs;
            for (end, hub, span) in journal.toggled.iter().rev() {
                hubs.members(*end).toggle(*hub, span);
            }
            hubs.details.extend(journal.dropped_details);
            hubs.details.split_off(&next);
            hubs.next = next;
        });
        outcome
    }
}

impl Hubs {
    pub fn reindex(&mut self) {
        for members in [&mut self.sources, &mut self.targets] {
            let spans = members.by_hub.iter();
            members.by_span =
                spans.map(|(&(hub, end), &start)| span_key(&(start..end), hub)).collect();
        }
    }

    /// Gives each hub just its own part of a list that several share, so that storing repeats none.
    pub fn narrow_details(&mut self) {
        for (&hub, detail) in &mut self.details {
            if let Some(narrowed) = detail.narrowed(&self.sources.of(hub).collect()) {
                *detail = Arc::new(narrowed);
            }
        }
    }

    pub fn add(&mut self, bundle: Bundle) {
        if bundle.sources.is_empty() || bundle.targets.is_empty() {
            return;
        }
        let hub = self.next;
        self.next += 1;
        for (end, neurons) in [(End::Sources, bundle.sources), (End::Targets, bundle.targets)] {
            neurons.ranges().iter().for_each(|span| self.toggle(end, hub, span.clone()));
        }
        self.details.extend(bundle.detail.map(|detail| (hub, detail)));
    }

    /// Replaces a hub that has a detail by exact ones. Tells whether it had one.
    pub fn refine(&mut self, hub: Hub) -> Result<bool> {
        let Some(detail) = self.details.get(&hub).cloned() else { return Ok(false) };
        let joined = detail.targets_of();
        for source in self.sources.of(hub).collect::<Vec<_>>().into_iter().flatten() {
            let targets = self.targets_among(hub, joined(source));
            self.add(Bundle { sources: NeuronSet::from_iter([source]), targets, detail: None });
            self.check_work()?;
        }
        self.remove(hub);
        Ok(true)
    }

    /// Removes every synapse from `sources` to `targets`.
    pub fn cut(&mut self, sources: &NeuronSet, targets: &NeuronSet) -> Result<()> {
        let mut hubs = shorter(self.sources.touching(sources), self.targets.touching(targets));
        hubs.sort_unstable();
        hubs.dedup();
        for hub in hubs {
            let losers: NeuronSet = self.sources.among(hub, sources).collect();
            if losers.is_empty() || self.targets.among(hub, targets).next().is_none() {
                continue;
            }
            if self.sources.of(hub).eq(losers.ranges().iter().cloned()) {
                self.expel(End::Targets, hub, targets);
                continue;
            }
            // The sources that lose synapses move to a hub of their own.
            let (all, detail) = match self.details.get(&hub) {
                Some(detail) if losers.len() == 1 => {
                    (self.targets_among(hub, detail.targets_of()(losers.ranges()[0].start)), None)
                }
                detail => (self.targets.of(hub).collect(), detail.cloned()),
            };
            self.expel(End::Sources, hub, &losers);
            self.add(Bundle { sources: losers, targets: all.without(targets), detail });
            self.check_work()?;
        }
        Ok(())
    }

    /// Removes every synapse to or from `neurons`.
    pub fn forget(&mut self, neurons: &NeuronSet) {
        for end in [End::Sources, End::Targets] {
            for hub in self.members(end).touching(neurons).collect::<BTreeSet<_>>() {
                self.expel(end, hub, neurons);
            }
        }
    }

    fn targets_among(&self, hub: Hub, joined: Vec<u32>) -> NeuronSet {
        self.targets.among(hub, &NeuronSet::from_iter(joined)).collect()
    }

    /// Takes `neurons` out of one end of a hub, and removes the hub if that leaves the end empty.
    fn expel(&mut self, end: End, hub: Hub, neurons: &NeuronSet) {
        for part in self.members(end).among(hub, neurons).collect::<Vec<_>>() {
            let span = self.members(end).near(hub, part.clone()).next();
            let span = span.expect("a hub's member lies in one of its spans");
            for changed in [span.clone(), span.start..part.start, part.end..span.end] {
                if !changed.is_empty() {
                    self.toggle(end, hub, changed);
                }
            }
        }
        if self.members(end).of(hub).next().is_none() {
            self.remove(hub);
        }
    }

    fn remove(&mut self, hub: Hub) {
        for end in [End::Sources, End::Targets] {
            for span in self.members(end).of(hub).collect::<Vec<_>>() {
                self.toggle(end, hub, span);
            }
        }
        self.journal.dropped_details.extend(self.details.remove_entry(&hub));
    }

    fn toggle(&mut self, end: End, hub: Hub, span: Range<u32>) {
        self.members(end).toggle(hub, &span);
        self.journal.toggled.push((end, hub, span));
    }

    fn members(&mut self, end: End) -> &mut Members {
        match end {
            End::Sources => &mut self.sources,
            End::Targets => &mut self.targets,
        }
    }

    fn check_work(&self) -> Result<()> {
        if self.journal.toggled.len() > MAX_CYCLE_RECORDS {
            let message = format!(
                "this call would rewrite more than {MAX_CYCLE_RECORDS} records of zero-delay \
                 synapses; divide it into several calls, or give the synapses a delay"
            );
            return Err(Error::new(Kind::Exhausted, "", message));
        }
        Ok(())
    }
}

/// The items of whichever iterator ends first, in time that follows their number.
fn shorter<T>(mut one: impl Iterator<Item = T>, mut other: impl Iterator<Item = T>) -> Vec<T> {
    let (mut ones, mut others) = (Vec::new(), Vec::new());
    loop {
        match (one.next(), other.next()) {
            (None, _) => return ones,
            (_, None) => return others,
            (Some(a), Some(b)) => {
                ones.push(a);
                others.push(b);
            }
        }
    }
}
