//! Carries the sums of many cells through one block at once.

use super::{Levels, lanes::Signal, wiring::Block};
use crate::{
    engine::pattern::{NONE, Weights},
    numeric::{
        dense::{Matrix, Panel, TILE},
        lines::LANES,
    },
    order::Convolution,
};

/// A convolution is done as a matrix product once this many cells wait for each output channel.
const CELLS_PER_CHANNEL: usize = 4;
/// About how many lanes, over places and rows, go through a convolution's matrix at once.
const PATCH_LANES: usize = 256;

/// A cell whose sum has reached a block.
#[derive(Clone, Copy)]
pub struct Waiting {
    /// Its place among the stage's due cells.
    pub index: u32,
    /// The input after the block.
    pub resume: u32,
    pub column: u32,
}

/// The operands of a matrix product.
#[derive(Clone, Default)]
pub struct Operands {
    inputs: Panel,
    sums: Vec<f32>,
    tiles: Vec<u32>,
}

impl Operands {
    /// Sets an input in the lanes from `first` on: one of them, or whole lines.
    #[inline(always)]
    fn set(&mut self, input: usize, first: usize, lanes: usize, signal: Signal<'_>) {
        if lanes == 1 {
            return *self.inputs.value_mut(input, first) = signal.at(0);
        }
        for line in 0..lanes / LANES {
            *self.inputs.line_mut(input, first / LANES + line) = match signal {
                Signal::Steady(value) => [value; LANES],
                Signal::Varying(values) => values.as_chunks().0[line],
            };
        }
    }

    /// Adds the product to the sums of the waiting cells. `at` gives a cell's column and first lane.
    #[inline(always)]
    fn multiply(
        &mut self,
        matrix: &Matrix,
        (width, lanes): (usize, usize),
        cells: impl Iterator<Item = (Waiting, (usize, usize))> + Clone,
        values: &mut [f32],
    ) {
        self.tiles.clear();
        let columns = cells.clone().map(|(_, (column, _))| column + 1).max().unwrap_or(0);
        // Columns that no cell waits in are computed from what was left there, and not read.
        if self.sums.len() < columns.next_multiple_of(TILE) * width {
            self.sums.resize(columns.next_multiple_of(TILE) * width, 0.0);
        }
        for (cell, (column, lane)) in cells.clone() {
            let sums = &values[cell.index as usize * lanes..][..lanes];
            self.sums[column * width + lane..][..lanes].copy_from_slice(sums);
            let tile = (column / TILE) as u32;
            self.tiles.extend((self.tiles.last() != Some(&tile)).then_some(tile));
        }
        self.tiles.sort_unstable();
        self.tiles.dedup();
        for tiles in self.tiles.chunk_by(|a, b| a + 1 == *b) {
            let first = tiles[0] as usize;
            let sums = &mut self.sums[first * TILE * width..][..tiles.len() * TILE * width];
            matrix.accumulate(&self.inputs, first, sums);
        }
        for (cell, (column, lane)) in cells {
            let sums = &mut values[cell.index as usize * lanes..][..lanes];
            sums.copy_from_slice(&self.sums[column * width + lane..][..lanes]);
        }
    }
}

impl Levels {
    /// Adds a block's synapses to the sums in `values`.
    #[inline(always)]
    pub(super) fn run_block<const SINGLE: bool>(
        &self,
        block: &Block,
        waiting: &[Waiting],
        values: &mut [f32],
        operands: &mut Operands,
    ) {
        let lanes = if SINGLE { 1 } else { self.lanes.count };
        match &block.pattern.weights {
            Weights::Matrix { matrix, .. } => {
                operands.inputs.shape(block.taps.len(), lanes);
                for (input, &tap) in block.taps.iter().enumerate() {
                    operands.set(input, 0, lanes, self.tap_or_zero::<SINGLE>(tap));
                }
                // The tiles whose cells are in the order of their columns are summed in place.
                let first = waiting[0].index;
                let in_order =
                    |&(at, cell): &(u32, &Waiting)| (cell.column, cell.index) == (at, first + at);
                let whole = (0..).zip(waiting).take_while(in_order).count() / TILE * TILE;
                matrix.accumulate(
                    &operands.inputs,
                    0,
                    &mut values[first as usize * lanes..][..whole * lanes],
                );
                let cells = waiting[whole..].iter().map(|&cell| (cell, (cell.column as usize, 0)));
                operands.multiply(matrix, (lanes, lanes), cells, values);
            }
            Weights::Kernel { geometry, kernel }
                if block.pattern.is_whole()
                    && waiting.len() >= CELLS_PER_CHANNEL * geometry.output_channels as usize =>
            {
                self.convolve::<SINGLE>(&block.taps, geometry, kernel, waiting, values, operands);
            }
            Weights::Kernel { .. } => {
                for cell in waiting {
                    let sums = &mut values[cell.index as usize * lanes..][..lanes];
                    block.pattern.fan_in(
                        cell.column,
                        #[inline(always)]
                        |row, weight| {
                            let signal = self.tap_or_zero::<SINGLE>(block.taps[row as usize]);
                            signal.fold(sums, |sum, x| weight.mul_add(x, sum));
                        },
                    );
                }
            }
        }
    }

    /// A missing synapse may read 0, since adding that changes no sum.
    #[inline(always)]
    fn tap_or_zero<const SINGLE: bool>(&self, tap: u32) -> Signal<'_> {
        if tap == NONE { Signal::Steady(0.0) } else { self.tap::<SINGLE>(tap) }
    }

    /// Gathers the patch of inputs at each place once for all channels, and lets places be lanes.
    fn convolve<const SINGLE: bool>(
        &self,
        taps: &[u32],
        geometry: &Convolution,
        kernel: &[f32],
        waiting: &[Waiting],
        values: &mut [f32],
        operands: &mut Operands,
    ) {
        let lanes = if SINGLE { 1 } else { self.lanes.count };
        let places = geometry.rows.output * geometry.columns.output;
        let channels = geometry.output_channels / geometry.groups;
        let patch = kernel.len() / geometry.output_channels as usize;
        let places_at_once = (PATCH_LANES / lanes).max(1) as u32;
        let width = (places_at_once.min(places) as usize * lanes).next_multiple_of(LANES);

        // ((group, batch of places), channel in the group, place in the batch)
        let locate = |&cell: &Waiting| {
            let (channel, place) = (cell.column / places, cell.column % places);
            let batch = (channel / channels, place / places_at_once);
            (batch, channel % channels, place % places_at_once, cell)
        };
        let mut cells: Vec<_> = waiting.iter().map(locate).collect();
        cells.sort_by_key(|cell| cell.0);
        for of_group in cells.chunk_by(|a, b| a.0.0 == b.0.0) {
            let first_channel = of_group[0].0.0 * channels;
            let first_weight = first_channel as usize * patch;
            let weight = |input, channel| kernel[first_weight + channel * patch + input];
            let matrix = Matrix::from_fn(patch, channels as usize, weight);
            for batch in of_group.chunk_by(|a, b| a.0 == b.0) {
                operands.inputs.shape(patch, width);
                operands.inputs.clear();
                let mut wanted = [false; PATCH_LANES];
                batch.iter().for_each(|cell| wanted[cell.2 as usize] = true);
                let first_target = first_channel * places + batch[0].0.1 * places_at_once;
                for place in (0..PATCH_LANES).filter(|&place| wanted[place]) {
                    geometry.fan_in(first_target + place as u32, |row, element| {
                        let signal = self.tap_or_zero::<SINGLE>(taps[row as usize]);
                        operands.set(element - first_weight, place * lanes, lanes, signal);
                    });
                }
                let at = |&(_, channel, place, cell): &(_, u32, u32, Waiting)| {
                    (cell, (channel as usize, place as usize * lanes))
                };
                operands.multiply(&matrix, (width, lanes), batch.iter().map(at), values);
            }
        }
    }
}
