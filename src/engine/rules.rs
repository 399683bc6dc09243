//! Turns a Connect's rule into the pairs whose targets are on this shard.
//!
//! Every draw is keyed by a position in the Connect's selections, never by what the shard holds,
//! so the shards together make the same synapses however the targets are divided.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{directory::Stretch, pattern::NONE, regroup::Regrouper};
use crate::{
    numeric::random::{Draws, Purpose, Stream},
    order::{Connect, Rule},
};

/// The shard's living targets of a Connect, by ascending position. A *member* indexes these.
#[derive(Default)]
pub struct Targets {
    pub positions: Vec<u32>,
    pub neurons: Vec<u32>,
    pub slots: Vec<u32>,
}

impl Targets {
    pub fn new(stretches: &[Stretch]) -> Self {
        let mut targets = Self::default();
        for stretch in stretches {
            targets.positions.extend(stretch.positions());
            targets.neurons.extend(stretch.neurons());
            targets.slots.extend(stretch.slots.clone());
        }
        targets
    }

    pub fn len(&self) -> u32 {
        self.slots.len() as u32
    }

    /// `of_member(m)` at the position of each member `m`, and [`NONE`] at all other positions.
    pub fn by_position(&self, positions: u32, of_member: impl Fn(usize) -> u32) -> Vec<u32> {
        let mut spread = vec![NONE; positions as usize];
        for (member, &position) in self.positions.iter().enumerate() {
            spread[position as usize] = of_member(member);
        }
        spread
    }
}

/// Synapses out of one source.
pub struct Fan<'a> {
    pub source: u32,
    /// The source's position; not set for listed pairs.
    pub row: u32,
    /// Ascending, except for listed pairs.
    pub members: &'a [u32],
    /// For rules that take lists of values: each synapse's place in them. Otherwise empty.
    pub places: &'a [u32],
}

/// Visits the pairs source by source. Listed pairs keep their order within a source, and with
/// `in_listed_order` also between sources.
pub fn generate(
    connect: &Connect,
    seed: u64,
    targets: &Targets,
    in_listed_order: bool,
    visit: &mut dyn FnMut(Fan<'_>),
) {
    let draws = Draws::new(seed, Purpose::Wiring, connect.ordinal);
    let mut generator = Generator { connect, targets, draws, visit };
    let sources = connect.sources.len();
    match connect.rule {
        Rule::AllToAll => generator.regular(|_| 0..targets.len(), |row, at| at * sources + row),
        Rule::OneToOne => {
            let before = |row| targets.positions.partition_point(|&at| at < row) as u32;
            generator.regular(|row| before(row)..before(row + 1), |row, _| row);
        }
        Rule::Pairs(ref pairs) => generator.listed(pairs, in_listed_order),
        Rule::Probability(probability) => generator.bernoulli(probability),
        Rule::InDegree(degree) => generator.counted(|_| degree),
        Rule::OutDegree(degree) => generator.by_source(degree),
        Rule::Total(total) => {
            let counts = split_total(connect, seed, targets, total);
            generator.counted(|member| counts[member]);
        }
        Rule::Convolution(_) => unreachable!("a convolution is a pattern, not pairs"),
    }
}

struct Generator<'a> {
    connect: &'a Connect,
    targets: &'a Targets,
    draws: Draws,
    visit: &'a mut dyn FnMut(Fan<'_>),
}

impl Generator<'_> {
    fn allows(&self, source: u32, member: u32) -> bool {
        self.connect.allow_self || self.targets.neurons[member as usize] != source
    }

    fn emit(&mut self, source: u32, row: u32, members: &[u32], places: &[u32]) {
        if !members.is_empty() && !self.connect.dead_sources.contains(source) {
            (self.visit)(Fan { source, row, members, places });
        }
    }

    fn regular(&mut self, reach: impl Fn(u32) -> Range<u32>, place: impl Fn(u32, u32) -> u32) {
        let (connect, positions) = (self.connect, &self.targets.positions);
        let (mut members, mut places) = (Vec::new(), Vec::new());
        for (row, source) in (0..).zip(connect.sources.iter()) {
            members.clear();
            members.extend(reach(row).filter(|&member| self.allows(source, member)));
            places.clear();
            places.extend(members.iter().map(|&member| place(row, positions[member as usize])));
            self.emit(source, row, &members, &places);
        }
    }

    fn listed(&mut self, pairs: &[(u32, u32)], in_listed_order: bool) {
        let member_of: FxHashMap<u32, u32> =
            self.targets.neurons.iter().copied().zip(0..).collect();
        let mut local: Vec<(u32, u32, u32)> = (0..)
            .zip(pairs)
            .filter_map(|(place, &(source, target))| {
                let member = *member_of.get(&target)?;
                self.allows(source, member).then_some((source, place, member))
            })
            .collect();
        if !in_listed_order {
            local.sort_unstable();
        }
        let (mut places, mut members) = (Vec::new(), Vec::new());
        for fan in local.chunk_by(|a, b| a.0 == b.0) {
            places.clear();
            places.extend(fan.iter().map(|pair| pair.1));
            members.clear();
            members.extend(fan.iter().map(|pair| pair.2));
            self.emit(fan[0].0, 0, &members, &places);
        }
    }

    /// For each member: the source position that it must not draw, if any.
    fn own_rows(&self) -> impl Fn(usize) -> Option<u32> + use<> {
        let (row_of, allow_self) = (self.connect.sources.positions(), self.connect.allow_self);
        let neurons = if allow_self { Vec::new() } else { self.targets.neurons.clone() };
        move |member| row_of(*neurons.get(member)?)
    }

    /// Skips over the sources in geometric steps, so the cost follows the synapses made.
    fn bernoulli(&mut self, probability: f64) {
        let (sources, own_row) = (f64::from(self.connect.sources.len()), self.own_rows());
        let log_miss = libm::log1p(-probability);
        if log_miss == 0.0 {
            return;
        }
        let expected = probability * sources * f64::from(self.targets.len());
        self.by_target(expected as u64, |member, stream, rows| {
            let (own, mut row) = (own_row(member), -1.0);
            loop {
                row += 1.0 + (libm::log(stream.unit()) / log_miss).floor();
                if row >= sources {
                    break;
                }
                rows.extend(Some(row as u32).filter(|&row| Some(row) != own));
            }
        });
    }

    fn counted(&mut self, count: impl Fn(usize) -> u32) {
        let own_row = self.own_rows();
        let mut urn = Urn::new(self.connect.sources.len(), self.connect.allow_repeats);
        let total = (0..self.targets.slots.len()).map(|member| u64::from(count(member))).sum();
        self.by_target(total, |member, stream, rows| {
            urn.draw(count(member), own_row(member), stream, rows)
        });
    }

    /// Lets each target draw its sources, about `expected` in all, and regroups them by source.
    fn by_target(
        &mut self,
        expected: u64,
        mut draw: impl FnMut(usize, &mut Stream, &mut Vec<u32>),
    ) {
        let (connect, mut rows) = (self.connect, Vec::new());
        let mut pairs = Regrouper::new(connect.sources.len(), self.targets.len(), expected);
        for (member, &position) in self.targets.positions.iter().enumerate() {
            rows.clear();
            draw(member, &mut self.draws.stream(u64::from(position)), &mut rows);
            pairs.add(member as u32, &rows);
        }
        let source_at = connect.sources.neuron_at();
        pairs.drain(|row, members| {
            self.emit(source_at(row).expect("a drawn row is a position"), row, members, &[]);
        });
    }

    /// Replays every source's draws, and keeps those that land here.
    fn by_source(&mut self, degree: u32) {
        let connect = self.connect;
        let position_of = connect.targets.positions();
        let member_at = self.targets.by_position(connect.targets.len(), |member| member as u32);
        let mut urn = Urn::new(connect.targets.len(), connect.allow_repeats);
        let mut members = Vec::new();
        for (row, source) in (0..).zip(connect.sources.iter()) {
            let own = position_of(source).filter(|_| !connect.allow_self);
            members.clear();
            urn.draw(degree, own, &mut self.draws.stream(u64::from(row)), &mut members);
            members.iter_mut().for_each(|drawn| *drawn = member_at[*drawn as usize]);
            members.retain(|&member| member != NONE);
            members.sort_unstable();
            self.emit(source, row, &members, &[]);
        }
    }
}

/// Draws positions uniformly, with or without replacement.
struct Urn {
    size: u32,
    /// Without replacement: which positions the draw in progress has taken.
    taken: Option<Vec<bool>>,
}

impl Urn {
    fn new(size: u32, allow_repeats: bool) -> Self {
        Self { size, taken: (!allow_repeats).then(|| vec![false; size as usize]) }
    }

    /// Fills the empty `drawn` with `count` positions other than `barred`.
    fn draw(&mut self, count: u32, barred: Option<u32>, stream: &mut Stream, drawn: &mut Vec<u32>) {
        let size = self.size - u32::from(barred.is_some());
        if let Some(taken) = &mut self.taken {
            // Floyd's algorithm: one draw for each position, however full the sample.
            for newest in size - count..size {
                let position = stream.below(newest + 1);
                let position = if taken[position as usize] { newest } else { position };
                taken[position as usize] = true;
                drawn.push(position);
            }
            drawn.iter().for_each(|&position| taken[position as usize] = false);
        } else {
            drawn.extend((0..count).map(|_| stream.below(size)));
        }
        if let Some(barred) = barred {
            drawn.iter_mut().for_each(|position| *position += u32::from(*position >= barred));
        }
    }
}

/// Divides `total` synapses over a fixed binary tree of all the targets, descending only where
/// this shard has some. Returns each member's count.
fn split_total(connect: &Connect, seed: u64, targets: &Targets, total: u64) -> Vec<u32> {
    let (sources, row_of) = (u64::from(connect.sources.len()), connect.sources.positions());
    // The number of possible pairs before each target.
    let mut pairs_before = vec![0];
    pairs_before.extend(connect.targets.iter().scan(0, |pairs, target| {
        *pairs += sources - u64::from(!connect.allow_self && row_of(target).is_some());
        Some(*pairs)
    }));
    let draws = Draws::new(seed, Purpose::Split, connect.ordinal);
    let mut counts = vec![0; targets.slots.len()];
    let mut branches = vec![(0..connect.targets.len(), total)];
    while let Some((Range { start, end }, count)) = branches.pop() {
        let member = targets.positions.partition_point(|&position| position < start);
        if count == 0 || targets.positions.get(member).is_none_or(|&position| position >= end) {
            continue;
        }
        if end - start == 1 {
            counts[member] = count as u32;
            continue;
        }
        let middle = start.midpoint(end);
        let pairs_until = |until: u32| pairs_before[until as usize] - pairs_before[start as usize];
        let (left, all) = (pairs_until(middle), pairs_until(end));
        let mut stream = draws.stream(u64::from(middle));
        let to_left = if connect.allow_repeats {
            stream.binomial(count, left, all)
        } else {
            (0..count).fold(0, |got, i| got + u64::from(stream.below_u64(all - i) < left - got))
        };
        branches.extend([(start..middle, to_left), (middle..end, count - to_left)]);
    }
    counts
}
