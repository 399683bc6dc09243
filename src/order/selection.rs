//! Lists and sets of neurons, held as ranges of ordinals.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Neurons in a chosen order, none twice. A neuron's place in that order is its *position*.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Selection {
    ranges: Vec<Range<u32>>,
}

impl Selection {
    pub fn push(&mut self, range: Range<u32>) {
        match self.ranges.last_mut() {
            _ if range.is_empty() => {}
            Some(last) if last.end == range.start => last.end = range.end,
            _ => self.ranges.push(range),
        }
    }

    pub fn ranges(&self) -> &[Range<u32>] {
        &self.ranges
    }

    /// Each range with the position of its first neuron.
    pub fn placed_ranges(&self) -> impl Iterator<Item = (u32, Range<u32>)> + '_ {
        self.ranges.iter().scan(0, |next, range| {
            let position = *next;
            *next += range.end - range.start;
            Some((position, range.clone()))
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> + '_ {
        self.ranges.iter().cloned().flatten()
    }

    /// Counts the neurons, in time that follows the number of ranges.
    pub fn len(&self) -> u32 {
        self.ranges.iter().map(|range| range.end - range.start).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.ranges.is_empty()
    }

    pub fn to_set(&self) -> NeuronSet {
        self.ranges.iter().cloned().collect()
    }

    /// Prepares to look up the neurons at many positions.
    pub fn neuron_at(&self) -> impl Fn(u32) -> Option<u32> + use<> {
        let ranges: Vec<_> = self.placed_ranges().collect();
        move |position| {
            let (first, range) =
                ranges[..ranges.partition_point(|(at, _)| *at <= position)].last()?;
            range.clone().nth((position - first) as usize)
        }
    }

    /// Prepares to look up the positions of many neurons.
    pub fn positions(&self) -> impl Fn(u32) -> Option<u32> + use<> {
        let mut sorted: Vec<_> = self.placed_ranges().collect();
        sorted.sort_unstable_by_key(|(_, range)| range.start);
        move |neuron| {
            let (first, range) = sorted.get(sorted.partition_point(|(_, r)| r.end <= neuron))?;
            range.contains(&neuron).then(|| first + (neuron - range.start))
        }
    }
}

impl FromIterator<Range<u32>> for Selection {
    fn from_iter<I: IntoIterator<Item = Range<u32>>>(ranges: I) -> Self {
        let mut selection = Self::default();
        ranges.into_iter().for_each(|range| selection.push(range));
        selection
    }
}

impl FromIterator<u32> for Selection {
    fn from_iter<I: IntoIterator<Item = u32>>(neurons: I) -> Self {
        neurons.into_iter().map(|neuron| neuron..neuron + 1).collect()
    }
}

impl From<Range<u32>> for Selection {
    fn from(range: Range<u32>) -> Self {
        std::iter::once(range).collect()
    }
}

/// Neurons in ascending order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct NeuronSet(Selection);

impl NeuronSet {
    pub fn contains(&self, neuron: u32) -> bool {
        let ranges = self.ranges();
        let next = ranges.get(ranges.partition_point(|range| range.end <= neuron));
        next.is_some_and(|range| range.start <= neuron)
    }

    /// The parts of the set that lie in `window`.
    pub fn within(&self, window: Range<u32>) -> impl Iterator<Item = Range<u32>> + '_ {
        let ranges = self.ranges();
        ranges[ranges.partition_point(|range| range.end <= window.start)..]
            .iter()
            .map(move |range| range.start.max(window.start)..range.end.min(window.end))
            .take_while(|part| !part.is_empty())
    }

    /// Those that are also in `other`.
    pub fn among(&self, other: &Self) -> Self {
        self.ranges().iter().flat_map(|range| other.within(range.clone())).collect()
    }

    /// Those that are not in `removed`.
    pub fn without(&self, removed: &Self) -> Self {
        let mut rest = Vec::new();
        for range in self.ranges() {
            let mut start = range.start;
            for hole in removed.within(range.clone()) {
                rest.push(start..hole.start);
                start = hole.end;
            }
            rest.push(start..range.end);
        }
        rest.into_iter().collect()
    }
}

impl std::ops::Deref for NeuronSet {
    type Target = Selection;

    fn deref(&self) -> &Selection {
        &self.0
    }
}

impl FromIterator<Range<u32>> for NeuronSet {
    /// Takes ranges in any order, overlapping or not.
    fn from_iter<I: IntoIterator<Item = Range<u32>>>(ranges: I) -> Self {
        let mut sorted: Vec<_> = ranges.into_iter().filter(|range| !range.is_empty()).collect();
        sorted.sort_unstable_by_key(|range| range.start);
        let mut covered = 0;
        let fresh_parts = sorted.into_iter().map(|range| {
            let fresh = range.start.max(covered)..range.end;
            covered = covered.max(range.end);
            fresh
        });
        Self(fresh_parts.collect())
    }
}

impl FromIterator<u32> for NeuronSet {
    fn from_iter<I: IntoIterator<Item = u32>>(neurons: I) -> Self {
        // Runs merge as they are collected, which leaves less to sort.
        Selection::from_iter(neurons).to_set()
    }
}

impl From<Range<u32>> for NeuronSet {
    fn from(range: Range<u32>) -> Self {
        Self(range.into())
    }
}
