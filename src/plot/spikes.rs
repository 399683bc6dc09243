//! Any number of spikes in bounded memory: all are counted in bins, and some kept for the raster.

use std::{
    collections::BTreeMap,
    mem,
    ops::{Range, RangeInclusive},
};

const MAX_GROUPS: usize = 32;
/// About 15 bytes of SVG each.
const MAX_MARKS: usize = 30_000;
/// Thinning leaves a group at least about this many neurons.
const FEWEST_ROWS: u32 = 32;
/// The bins from time 0 to the latest spike.
const MAX_BINS: f64 = 100_000.0;
/// The shortest tick.
const FINEST_BIN_MS: f64 = 1e-6;

#[derive(Default)]
pub struct Spikes {
    populations: Vec<Population>,
    /// The population of the last spike, which the next one usually shares.
    latest: usize,
    marks: usize,
    thinning: Thinning,
    /// How often the bins have been made ten times as wide.
    coarsenings: i32,
    /// The network's tick, or 0 if that is not known. A shorter bin would be empty by turns.
    pub tick_ms: f64,
    /// The least time between two spikes of a file, which hints at its tick.
    pub(super) least_gap_ms: Option<f64>,
    /// The spikes of the groups that are kept.
    pub(super) total: u64,
    /// Whether there are more groups than are kept.
    has_more_groups: bool,
    /// Whether the times went back, so that several trials may lie on top of each other.
    pub(super) are_overlaid: bool,
}

#[derive(Default)]
pub(super) struct Population {
    pub name: String,
    /// The most neurons that were recorded at once, if that was told.
    pub neurons: Option<u32>,
    /// When how many were.
    recorded: Vec<(Range<f64>, u32)>,
    /// The least and the greatest index that fired.
    fired: Option<(u32, u32)>,
    /// The first neuron to fire, which thinning always keeps.
    anchor: u32,
    marks: Vec<Mark>,
    /// Spikes by the end of their bin, counted in bins.
    pub bins: BTreeMap<u64, u64>,
}

#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub time_ms: f64,
    pub index: u32,
    /// Evenly spread, and unrelated to time and neuron.
    lot: u32,
}

/// The raster keeps one neuron in `2^neurons`, and of their spikes one in `2^spikes`.
#[derive(Clone, Copy, Default)]
pub(super) struct Thinning {
    pub neurons: u32,
    pub spikes: u32,
}

impl Population {
    fn breadth(&self) -> u32 {
        self.fired.map_or(0, |(least, greatest)| greatest - least)
    }

    fn keeps(&self, thinning: Thinning) -> impl Fn(&Mark) -> bool + use<> {
        let (is_small, anchor) = (self.breadth() < FEWEST_ROWS, self.anchor);
        move |mark| {
            (is_small || (mark.index ^ anchor).trailing_zeros() >= thinning.neurons)
                && mark.lot.leading_zeros() >= thinning.spikes
        }
    }

    pub fn marks(&self, thinning: Thinning) -> impl Iterator<Item = &Mark> {
        let keeps = self.keeps(thinning);
        self.marks.iter().filter(move |mark| keeps(mark))
    }

    /// The recorded neurons times their time within a span. If they were not told, it takes the
    /// fewest that the indices allow.
    pub fn neuron_ms(&self, span_ms: &Range<f64>) -> f64 {
        if self.neurons.is_none() {
            return (f64::from(*self.indices().end()) + 1.0) * (span_ms.end - span_ms.start);
        }
        let within = |(times, neurons): &(Range<f64>, u32)| {
            let overlap_ms = times.end.min(span_ms.end) - times.start.max(span_ms.start);
            if overlap_ms < FINEST_BIN_MS / 2.0 { 0.0 } else { f64::from(*neurons) * overlap_ms }
        };
        self.recorded.iter().map(within).sum()
    }

    /// The indices to make room for. A recording may be of any part of a group.
    pub fn indices(&self) -> RangeInclusive<u32> {
        let (least, greatest) = self.fired.unwrap_or_default();
        match self.neurons {
            Some(neurons) if greatest < neurons => 0..=neurons - 1,
            Some(_) => least..=greatest,
            None => 0..=greatest,
        }
    }
}

impl Spikes {
    /// Tells how many neurons of each group are recorded for a time. Groups are drawn in the order
    /// in which they first are.
    pub(super) fn declare(&mut self, recorded: &[(String, u32)], span_ms: Range<f64>) {
        for (group, neurons) in recorded {
            let Some(place) = self.place_of(group) else { continue };
            let population = &mut self.populations[place];
            population.neurons = population.neurons.max(Some(*neurons));
            match population.recorded.last_mut() {
                Some((last, same)) if (last.end, *same) == (span_ms.start, *neurons) => {
                    last.end = span_ms.end;
                }
                _ => population.recorded.push((span_ms.clone(), *neurons)),
            }
        }
    }

    pub(super) fn note_gap(&mut self, gap_ms: f64) {
        let gap_ms = (gap_ms / FINEST_BIN_MS).round() * FINEST_BIN_MS;
        if gap_ms > 0.0 && self.least_gap_ms.is_none_or(|least| gap_ms < least) {
            self.least_gap_ms = Some(gap_ms);
        }
    }

    pub(super) fn add(&mut self, group: &str, index: u32, time_ms: f64) {
        let Some(place) = self.place_of(group) else { return };
        self.total += 1;
        while time_ms > MAX_BINS * self.bin_ms() {
            self.coarsen();
        }
        // A spike bears the time at which its tick ends, so a bin includes its end.
        let bin = (time_ms / self.bin_ms() - 1e-6).ceil().max(1.0) as u64;
        let population = &mut self.populations[place];
        *population.bins.entry(bin).or_default() += 1;
        if population.fired.is_none() {
            population.anchor = index;
        }
        let (least, greatest) = population.fired.unwrap_or((index, index));
        population.fired = Some((least.min(index), greatest.max(index)));
        let lot = (self.total.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as u32;
        let mark = Mark { time_ms, index, lot };
        if population.keeps(self.thinning)(&mark) {
            population.marks.push(mark);
            self.marks += 1;
        }
        while self.marks > MAX_MARKS {
            self.thin();
        }
    }

    fn place_of(&mut self, group: &str) -> Option<usize> {
        let is_it = |population: &Population| population.name == group;
        if !self.populations.get(self.latest).is_some_and(is_it) {
            self.latest = self.populations.iter().position(is_it).unwrap_or(self.populations.len());
        }
        if self.latest == MAX_GROUPS {
            self.has_more_groups = true;
            return None;
        }
        if self.latest == self.populations.len() {
            self.populations.push(Population { name: group.to_owned(), ..Default::default() });
        }
        Some(self.latest)
    }

    /// Drops whole neurons while there are many, since that leaves true spike trains.
    fn thin(&mut self) {
        let broadest = self.populations.iter().map(Population::breadth).max().unwrap_or(0);
        if broadest >> self.thinning.neurons >= 2 * FEWEST_ROWS {
            self.thinning.neurons += 1;
        } else {
            self.thinning.spikes += 1;
        }
        for population in &mut self.populations {
            let keeps = population.keeps(self.thinning);
            population.marks.retain(keeps);
        }
        self.marks = self.populations.iter().map(|population| population.marks.len()).sum();
    }

    fn coarsen(&mut self) {
        self.coarsenings += 1;
        for population in &mut self.populations {
            for (bin, count) in mem::take(&mut population.bins) {
                *population.bins.entry(bin.div_ceil(10)).or_default() += count;
            }
        }
    }

    pub(super) fn bin_ms(&self) -> f64 {
        FINEST_BIN_MS * 10_f64.powi(self.coarsenings)
    }

    pub(super) fn thinning(&self) -> Thinning {
        self.thinning
    }

    pub(super) fn populations(&self) -> &[Population] {
        &self.populations
    }

    /// What both the raster and the rates must admit.
    pub(super) fn caveats(&self) -> impl Iterator<Item = String> {
        let groups = self.has_more_groups.then(|| format!("Only the first {MAX_GROUPS} groups."));
        let overlaid =
            "The times are out of order. If that is from resets, the trials add up here.";
        groups.into_iter().chain(self.are_overlaid.then(|| overlaid.to_owned()))
    }
}
