//! Ranges of neurons, cut to a window.

use std::ops::Range;

use rangemap::RangeMap;

/// The parts of `window` that have a value.
pub(super) fn overlaps<V>(
    map: &RangeMap<u32, V>,
    window: Range<u32>,
) -> impl Iterator<Item = (Range<u32>, &V)> {
    map.overlapping(window.clone()).map(move |(range, value)| (clip(range, &window), value))
}

pub(super) fn clip(range: &Range<u32>, window: &Range<u32>) -> Range<u32> {
    range.start.max(window.start)..range.end.min(window.end)
}
