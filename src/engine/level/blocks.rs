//! Carries the sums of many cells through one block at once.

use super::{
    Levels,
    convolve::{self, Planes},
    lanes::Signal,
    wiring::{Block, Waiting},
};
use crate::{
    engine::pattern::{NONE, Weights},
    numeric::{
        dense::{Matrix, Panel, TILE},
        lines::LANES,
    },
};

/// The operands of a matrix product or a convolution.
#[derive(Clone, Default)]
pub struct Operands {
    inputs: Panel,
    sums: Vec<f32>,
    tiles: Vec<u32>,
    planes: Planes,
}

impl Operands {
    /// Sets an input in one lane, or in whole lines of them.
    #[inline(always)]
    fn set(&mut self, input: usize, lanes: usize, signal: Signal<'_>) {
        if lanes == 1 {
            return *self.inputs.value_mut(input, 0) = signal.at(0);
        }
        for line in 0..lanes / LANES {
            *self.inputs.line_mut(input, line) = match signal {
                Signal::Steady(value) => [value; LANES],
                Signal::Varying(values) => values.as_chunks().0[line],
            };
        }
    }

    /// Adds the product to the sums of the waiting cells.
    #[inline(always)]
    fn multiply(&mut self, matrix: &Matrix, lanes: usize, cells: &[Waiting], values: &mut [f32]) {
        self.tiles.clear();
        let columns = cells.iter().map(|cell| cell.column as usize + 1).max().unwrap_or(0);
        // Columns that no cell waits in are computed from what was left there, and not read.
        if self.sums.len() < columns.next_multiple_of(TILE) * lanes {
            self.sums.resize(columns.next_multiple_of(TILE) * lanes, 0.0);
        }
        for cell in cells {
            let sums = &values[cell.index as usize * lanes..][..lanes];
            self.sums[cell.column as usize * lanes..][..lanes].copy_from_slice(sums);
            let tile = cell.column / TILE as u32;
            self.tiles.extend((self.tiles.last() != Some(&tile)).then_some(tile));
        }
        self.tiles.sort_unstable();
        self.tiles.dedup();
        for tiles in self.tiles.chunk_by(|a, b| a + 1 == *b) {
            let first = tiles[0] as usize;
            let sums = &mut self.sums[first * TILE * lanes..][..tiles.len() * TILE * lanes];
            matrix.accumulate(&self.inputs, first, sums);
        }
        for cell in cells {
            let sums = &mut values[cell.index as usize * lanes..][..lanes];
            sums.copy_from_slice(&self.sums[cell.column as usize * lanes..][..lanes]);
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
                    operands.set(input, lanes, self.tap_or_zero::<SINGLE>(tap));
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
                operands.multiply(matrix, lanes, &waiting[whole..], values);
            }
            Weights::Kernel { geometry, kernel }
                if block.pattern.is_whole() && convolve::pays(geometry, waiting.len()) =>
            {
                operands.planes.convolve(
                    (geometry, kernel),
                    #[inline(always)]
                    |row| self.tap_or_zero::<SINGLE>(block.taps[row]),
                    waiting,
                    (values, lanes),
                );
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
}
