//! Carries the sums of many cells through a convolution, by runs of neighbours in a row.

use super::{lanes::Signal, wiring::Waiting};
use crate::{
    numeric::{
        correlate::{Channel, OVERREAD, correlate},
        lines::Lines,
    },
    order::{Axis, Convolution},
};

/// The inputs of one group of channels, with their padding, as channel, row, phase, column, lane.
/// A column's phase is its remainder by the stride, so that neighbouring cells read neighbours.
#[derive(Clone, Default)]
pub struct Planes {
    values: Lines<f32>,
    /// Rows are copied in when a cell first needs them.
    has_row: Vec<bool>,
}

/// Waiting cells that lie side by side in a row, and in the sums.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Run {
    group: u32,
    row: u32,
    column: u32,
    len: u32,
    channel: u32,
    first_index: u32,
}

/// The padded inputs that some output reads, from the first to the last.
fn reach(axis: Axis) -> u64 {
    let span = |count: u32, step: u32| u64::from(count - 1) * u64::from(step);
    span(axis.output, axis.stride) + span(axis.kernel, axis.dilation) + 1
}

/// Whether copying rows costs no more than taking the cells one by one, and little memory.
pub fn pays(&Convolution { rows, columns, .. }: &Convolution, waiting: usize) -> bool {
    let is_compact = |axis: Axis| {
        reach(axis) + u64::from(axis.stride) <= 4 * u64::from(axis.input.max(axis.output))
    };
    is_compact(rows)
        && is_compact(columns)
        && waiting as u64 * u64::from(columns.kernel) >= reach(columns)
}

fn runs(geometry: &Convolution, waiting: &[Waiting]) -> Vec<Run> {
    let (height, width) = (geometry.rows.output, geometry.columns.output);
    let (mut runs, mut rest) = (Vec::new(), waiting);
    while let Some(first) = rest.first() {
        let (line, column) = (first.column / width, first.column % width);
        let follows = |&(nth, cell): &(u32, &Waiting)| {
            (cell.column, cell.index) == (first.column + nth, first.index + nth)
        };
        let len = (0..width - column).zip(rest).take_while(follows).count();
        let (channel, row) = (line / height, line % height);
        let group = channel / (geometry.output_channels / geometry.groups);
        runs.push(Run { group, row, column, len: len as u32, channel, first_index: first.index });
        rest = &rest[len..];
    }
    runs.sort_unstable();
    runs
}

impl Planes {
    /// Adds the synapses to the sums, which have `lanes` values each. `source` is by position.
    #[inline(always)]
    pub fn convolve<'a>(
        &mut self,
        (geometry, kernel): (&Convolution, &[f32]),
        source: impl Fn(usize) -> Signal<'a>,
        waiting: &[Waiting],
        (sums, lanes): (&mut [f32], usize),
    ) {
        let Convolution { rows, columns, .. } = *geometry;
        let members = (geometry.input_channels / geometry.groups) as usize;
        let (height, phases) = (reach(rows) as usize, columns.stride as usize);
        let phase_len = (reach(columns) as usize).div_ceil(phases) * lanes;
        let row_len = phases * phase_len;
        if self.values.as_flattened().len() < members * height * row_len + OVERREAD {
            self.values.resize(members * height * row_len + OVERREAD);
        }
        let steps =
            |axis: Axis| (0..axis.kernel as usize).map(move |at| at * axis.dilation as usize);
        let mut offsets = Vec::new();
        for y in (0..members).flat_map(|member| steps(rows).map(move |y| member * height + y)) {
            let offset = |x| y * row_len + x % phases * phase_len + x / phases * lanes;
            offsets.extend(steps(columns).map(offset));
        }
        let unpadded = |axis: Axis, at: usize| {
            at.checked_sub(axis.padding as usize).filter(|&at| at < axis.input as usize)
        };

        let (runs, mut channels) = (runs(geometry, waiting), Vec::new());
        for of_group in runs.chunk_by(|a, b| a.group == b.group) {
            self.has_row.clear();
            self.has_row.resize(height, false);
            for alike in
                of_group.chunk_by(|a, b| (a.row, a.column, a.len) == (b.row, b.column, b.len))
            {
                let Run { group, row, column, len, .. } = alike[0];
                let (top, values) =
                    (row as usize * rows.stride as usize, self.values.as_flattened_mut());
                for y in steps(rows).map(|step| top + step) {
                    if std::mem::replace(&mut self.has_row[y], true) {
                        continue;
                    }
                    for member in 0..members {
                        let above = (group as usize * members + member) * rows.input as usize;
                        let first = unpadded(rows, y).map(|y| (above + y) * columns.input as usize);
                        let row = &mut values[(member * height + y) * row_len..][..row_len];
                        for (phase, places) in row.chunks_exact_mut(phase_len).enumerate() {
                            for (nth, place) in places.chunks_exact_mut(lanes).enumerate() {
                                let signal = match (first, unpadded(columns, nth * phases + phase))
                                {
                                    (Some(first), Some(x)) => source(first + x),
                                    _ => Signal::Steady(0.0),
                                };
                                signal.fold(place, |_, value| value);
                            }
                        }
                    }
                }
                channels.clear();
                channels.extend(alike.iter().map(|run| Channel {
                    kernel: &kernel[run.channel as usize * offsets.len()..],
                    first_sum: run.first_index as usize * lanes,
                }));
                let x = &values[top * row_len + column as usize * lanes..];
                correlate(x, &offsets, &channels, len as usize * lanes, sums);
            }
        }
    }
}
