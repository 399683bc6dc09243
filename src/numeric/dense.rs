//! Dense weight matrices.
//!
//! Every sum is `acc = fma(weight, x, acc)` over the inputs in order. Vectors run across columns or
//! across a batch, never along a sum, so the bits do not depend on tiling, batch size or width.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16};

use super::lines::{LANES, Lines};
use super::math::fma;
use super::simd::level;

/// The columns that are stored and computed together.
pub const TILE: usize = LANES;

/// The inputs of one pass over a batch: their values and one tile's weights fit the first cache.
const PANEL_INPUTS: usize = 256;

type Line = [f32; LANES];

#[derive(Clone)]
pub struct Matrix {
    inputs: usize,
    /// By tile, then by input.
    weights: Lines<f32>,
}

impl Matrix {
    /// Calls `weight(input, column)` for every entry.
    pub fn from_fn(
        inputs: usize,
        columns: usize,
        mut weight: impl FnMut(usize, usize) -> f32,
    ) -> Self {
        let mut matrix = Self { inputs, weights: Lines::default() };
        matrix.weights.resize(inputs * columns.next_multiple_of(TILE));
        for column in 0..columns {
            for (input, line) in matrix.tile_mut(column / TILE).iter_mut().enumerate() {
                line[column % TILE] = weight(input, column);
            }
        }
        matrix
    }

    pub fn get(&self, input: usize, column: usize) -> f32 {
        self.tile(column / TILE)[input][column % TILE]
    }

    pub fn set(&mut self, input: usize, column: usize, weight: f32) {
        self.tile_mut(column / TILE)[input][column % TILE] = weight;
    }

    /// Adds the weighted inputs `x[input][lane]` to `acc[column][lane]`, for the columns of the
    /// given ascending tiles. `acc` holds whole tiles; `lanes` is 1 or a multiple of 16.
    pub fn accumulate(&self, x: &[f32], lanes: usize, tiles: &[u32], acc: &mut [f32]) {
        assert!(lanes == 1 || lanes.is_multiple_of(LANES));
        let (x, acc) = (&x[..self.inputs * lanes], acc.as_chunks_mut().0);
        if lanes == 1 {
            dispatch!(level(), simd => self.accumulate_one(simd, x, tiles, acc));
        } else {
            let (x, stride) = (x.as_chunks().0, lanes / LANES);
            dispatch!(level(), simd => self.accumulate_batch(simd, x, stride, tiles, acc));
        }
    }

    #[inline(always)]
    fn tile(&self, tile: usize) -> &[Line] {
        &self.weights[tile * self.inputs..][..self.inputs]
    }

    fn tile_mut(&mut self, tile: usize) -> &mut [Line] {
        &mut self.weights[tile * self.inputs..][..self.inputs]
    }

    /// Takes several tiles at once, since one sum alone waits for each multiply-add in turn.
    #[inline(always)]
    fn accumulate_one<S: Simd>(&self, simd: S, x: &[f32], tiles: &[u32], acc: &mut [Line]) {
        let (fours, rest) = tiles.as_chunks::<4>();
        for tiles in fours {
            self.add_tiles(simd, x, tiles, acc);
        }
        let (twos, rest) = rest.as_chunks::<2>();
        for tiles in twos {
            self.add_tiles(simd, x, tiles, acc);
        }
        for &tile in rest {
            self.add_tiles(simd, x, &[tile], acc);
        }
    }

    #[inline(always)]
    fn add_tiles<S: Simd, const N: usize>(
        &self,
        simd: S,
        x: &[f32],
        tiles: &[u32; N],
        acc: &mut [Line],
    ) {
        let mut sums = [f32x16::splat(simd, 0.0); N];
        let mut weights: [&[Line]; N] = [&[]; N];
        for nth in 0..N {
            sums[nth] = f32x16::simd_from(simd, acc[tiles[nth] as usize]);
            weights[nth] = &self.tile(tiles[nth] as usize)[..x.len()];
        }
        for (input, &value) in x.iter().enumerate() {
            for nth in 0..N {
                let weights = f32x16::simd_from(simd, weights[nth][input]);
                sums[nth] = fma(weights, value, sums[nth]);
            }
        }
        for nth in 0..N {
            acc[tiles[nth] as usize] = *sums[nth];
        }
    }

    /// `stride` is the number of lines in a row of `x` or `acc`.
    #[inline(always)]
    fn accumulate_batch<S: Simd>(
        &self,
        simd: S,
        x: &[Line],
        stride: usize,
        tiles: &[u32],
        acc: &mut [Line],
    ) {
        // Rows of `x` lie a power of two apart, where they would evict each other from the cache.
        let mut panel = Lines::<f32>::default();
        panel.resize(self.inputs.min(PANEL_INPUTS) * LANES);
        for first in (0..self.inputs).step_by(PANEL_INPUTS) {
            let panel = &mut panel[..PANEL_INPUTS.min(self.inputs - first)];
            for group in 0..stride {
                for (input, line) in panel.iter_mut().enumerate() {
                    *line = x[(first + input) * stride + group];
                }
                for &tile in tiles {
                    let weights = &self.tile(tile as usize)[first..];
                    let acc = &mut acc[tile as usize * TILE * stride + group..];
                    // As many sums at once as there are registers for.
                    if S::f32s::LEN == LANES {
                        add_columns::<S, 0, TILE>(simd, panel, weights, acc, stride);
                    } else {
                        add_columns::<S, 0, 6>(simd, panel, weights, acc, stride);
                        add_columns::<S, 6, 5>(simd, panel, weights, acc, stride);
                        add_columns::<S, 11, 5>(simd, panel, weights, acc, stride);
                    }
                }
            }
        }
    }
}

/// Sums `N` columns of a tile, from its column `FIRST`, for sixteen lanes.
#[inline(always)]
fn add_columns<S: Simd, const FIRST: usize, const N: usize>(
    simd: S,
    panel: &[Line],
    weights: &[Line],
    acc: &mut [Line],
    stride: usize,
) {
    let mut sums = [f32x16::splat(simd, 0.0); N];
    for column in 0..N {
        sums[column] = f32x16::simd_from(simd, acc[(FIRST + column) * stride]);
    }
    for (values, weights) in panel.iter().zip(weights) {
        let values = f32x16::simd_from(simd, *values);
        for column in 0..N {
            sums[column] = fma(values, weights[FIRST + column], sums[column]);
        }
    }
    for column in 0..N {
        acc[(FIRST + column) * stride] = *sums[column];
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::random::{Draws, Purpose};
    use crate::numeric::simd::testing::{bits, same_at_every_width};

    #[test]
    fn sums_are_fused_and_in_input_order() {
        let mut stream = Draws::new(1, Purpose::Weight, 0).stream(0);
        let mut draw = || stream.unit() as f32 - 0.5;
        let (inputs, columns, tiles) = (PANEL_INPUTS + 9, 8 * TILE - 3, [0, 1, 2, 4, 5, 6, 7]);
        let mut matrix = Matrix::from_fn(inputs, columns, |_, _| draw());
        matrix.set(3, 20, 7.0);
        assert_eq!(matrix.get(3, 20), 7.0);
        for lanes in [1, 16, 48] {
            let x: Vec<_> = (0..inputs * lanes).map(|_| draw()).collect();
            let start: Vec<_> = (0..8 * TILE * lanes).map(|_| draw()).collect();
            let mut expected = start.clone();
            for (index, sum) in expected.iter_mut().enumerate() {
                let (column, lane) = (index / lanes, index % lanes);
                if tiles.contains(&((column / TILE) as u32)) {
                    for input in 0..inputs {
                        *sum = matrix.get(input, column).mul_add(x[input * lanes + lane], *sum);
                    }
                }
            }
            let got = same_at_every_width(|| {
                let mut acc = start.clone();
                matrix.accumulate(&x, lanes, &tiles, &mut acc);
                bits(&acc)
            });
            assert!(got == bits(&expected), "{lanes} lanes");
        }
    }
}
