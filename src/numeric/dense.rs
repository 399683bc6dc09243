//! Dense weight matrices.
//!
//! Every sum is `acc = fma(weight, x, acc)` over the inputs in order. Vectors run across columns or
//! across a batch, never along a sum, so the bits do not depend on tiling, batch size or width.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16};

use super::crew;
use super::lines::{LANES, Lines};
use super::math::fma;
use super::simd::level;
use super::transpose::transpose;

/// The columns that are stored and computed together.
pub const TILE: usize = LANES;

/// One sum alone waits for each multiply-add in turn, so a single lane takes several tiles at once.
const TILES_AT_ONCE: usize = 4;

pub type Line = [f32; LANES];

/// The values that a matrix multiplies: for each input, one or a batch of them.
#[derive(Clone, Default)]
pub struct Panel {
    inputs: usize,
    lanes: usize,
    /// A batch is stored by sixteen lanes and then by input, so that a sum reads straight on.
    values: Lines<f32>,
}

impl Panel {
    /// `lanes` is 1 or a multiple of 16. The values are left as they happen to be.
    pub fn shape(&mut self, inputs: usize, lanes: usize) {
        assert!(lanes == 1 || lanes.is_multiple_of(LANES));
        (self.inputs, self.lanes) = (inputs, lanes);
        if self.values.len() * LANES < inputs * lanes {
            self.values.resize(inputs * lanes);
        }
    }

    /// Takes `values[lane][input]`, for a multiple of 16 lanes.
    pub fn load_by_lane(&mut self, inputs: usize, values: &[f32]) {
        self.shape(inputs, values.len() / inputs);
        transpose_by_sixteen(values, inputs, &mut self.values);
    }

    /// An input's value in one lane.
    #[inline(always)]
    pub fn value_mut(&mut self, input: usize, lane: usize) -> &mut f32 {
        match self.lanes {
            1 => &mut self.values.as_flattened_mut()[input],
            _ => &mut self.line_mut(input, lane / LANES)[lane % LANES],
        }
    }

    /// An input's values in the lanes from `16 * line` on.
    #[inline(always)]
    pub fn line_mut(&mut self, input: usize, line: usize) -> &mut Line {
        &mut self.values[line * self.inputs + input]
    }

    #[inline(always)]
    fn lines(&self, line: usize) -> &[Line] {
        &self.values[line * self.inputs..][..self.inputs]
    }
}

#[derive(Clone, Default)]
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

    /// Takes `weights[input][column]`, for whole tiles of columns.
    pub fn load_by_input(&mut self, inputs: usize, weights: &[f32]) {
        self.inputs = inputs;
        self.weights.resize(weights.len());
        let (lines, tiles) = (weights.as_chunks().0, weights.len() / inputs / TILE);
        crew::share(
            weights.len() / 4,
            self.weights.chunks_mut(inputs).enumerate(),
            |(tile, stored)| {
                stored
                    .iter_mut()
                    .zip(lines[tile..].iter().step_by(tiles))
                    .for_each(|(to, line)| *to = *line);
            },
        );
    }

    /// Takes `weights[column][input]`, for whole tiles of columns.
    pub fn load_by_column(&mut self, inputs: usize, weights: &[f32]) {
        self.inputs = inputs;
        self.weights.resize(weights.len());
        transpose_by_sixteen(weights, inputs, &mut self.weights);
    }

    pub fn get(&self, input: usize, column: usize) -> f32 {
        self.tile(column / TILE)[input][column % TILE]
    }

    pub fn set(&mut self, input: usize, column: usize, weight: f32) {
        self.tile_mut(column / TILE)[input][column % TILE] = weight;
    }

    /// Adds the weighted inputs to `acc[column][lane]`, for the columns of some consecutive tiles,
    /// from `first_tile` on. `acc` holds just those, whole.
    pub fn accumulate(&self, x: &Panel, first_tile: usize, acc: &mut [f32]) {
        assert_eq!(x.inputs, self.inputs);
        let (products, acc) = (self.inputs * acc.len(), acc.as_chunks_mut().0);
        if x.lanes == 1 {
            let x = &x.values.as_flattened()[..self.inputs];
            crew::share(products / 16, acc.chunks_mut(TILES_AT_ONCE).enumerate(), |(nth, acc)| {
                let first = first_tile + nth * TILES_AT_ONCE;
                dispatch!(level(), simd => self.accumulate_one(simd, x, first, acc));
            });
        } else {
            crew::share(products / 100, acc.chunks_mut(x.lanes).enumerate(), |(nth, acc)| {
                dispatch!(level(), simd => add_tile(simd, x, self.tile(first_tile + nth), acc));
            });
        }
    }

    #[inline(always)]
    fn tile(&self, tile: usize) -> &[Line] {
        &self.weights[tile * self.inputs..][..self.inputs]
    }

    fn tile_mut(&mut self, tile: usize) -> &mut [Line] {
        &mut self.weights[tile * self.inputs..][..self.inputs]
    }

    #[inline(always)]
    fn accumulate_one<S: Simd>(&self, simd: S, x: &[f32], first: usize, acc: &mut [Line]) {
        if let Some(acc) = acc.first_chunk_mut::<TILES_AT_ONCE>() {
            return self.add_tiles(simd, x, first, acc);
        }
        let (twos, rest) = acc.as_chunks_mut::<2>();
        if let [acc] = twos {
            self.add_tiles(simd, x, first, acc);
        }
        if let [acc] = rest {
            self.add_tiles(simd, x, first + 2 * twos.len(), std::array::from_mut(acc));
        }
    }

    #[inline(always)]
    fn add_tiles<S: Simd, const N: usize>(
        &self,
        simd: S,
        x: &[f32],
        first: usize,
        acc: &mut [Line; N],
    ) {
        let mut sums = [f32x16::splat(simd, 0.0); N];
        let mut weights: [&[Line]; N] = [&[]; N];
        for nth in 0..N {
            sums[nth] = f32x16::simd_from(simd, acc[nth]);
            weights[nth] = &self.tile(first + nth)[..x.len()];
        }
        for (input, &value) in x.iter().enumerate() {
            for nth in 0..N {
                let weights = f32x16::simd_from(simd, weights[nth][input]);
                sums[nth] = fma(weights, value, sums[nth]);
            }
        }
        for nth in 0..N {
            acc[nth] = *sums[nth];
        }
    }
}

/// Turns each sixteen rows of `width` values into `width` lines.
fn transpose_by_sixteen(rows: &[f32], width: usize, lines: &mut [Line]) {
    crew::share(
        rows.len() / 4,
        rows.chunks(LANES * width).zip(lines.chunks_mut(width)),
        |(rows, lines)| {
            transpose(rows, width, lines.as_flattened_mut(), LANES);
        },
    );
}

/// Takes a batch through one tile, with as many sums at once as there are registers for.
#[inline(always)]
fn add_tile<S: Simd>(simd: S, x: &Panel, weights: &[Line], acc: &mut [Line]) {
    let (stride, mut line) = (x.lanes / LANES, 0);
    while line < stride {
        let acc = &mut acc[line..];
        if S::f32s::LEN < LANES {
            let x = [x.lines(line)];
            add_columns::<S, 0, 6, 1>(simd, x, weights, acc, stride);
            add_columns::<S, 6, 5, 1>(simd, x, weights, acc, stride);
            add_columns::<S, 11, 5, 1>(simd, x, weights, acc, stride);
        } else if line + 1 < stride {
            let x = [x.lines(line), x.lines(line + 1)];
            add_columns::<S, 0, 8, 2>(simd, x, weights, acc, stride);
            add_columns::<S, 8, 8, 2>(simd, x, weights, acc, stride);
            line += 1;
        } else {
            add_columns::<S, 0, TILE, 1>(simd, [x.lines(line)], weights, acc, stride);
        }
        line += 1;
    }
}

/// Sums `N` columns of a tile, from its column `FIRST`, for `LINES` times sixteen lanes.
#[inline(always)]
fn add_columns<S: Simd, const FIRST: usize, const N: usize, const LINES: usize>(
    simd: S,
    mut x: [&[Line]; LINES],
    weights: &[Line],
    acc: &mut [Line],
    stride: usize,
) {
    let mut sums = [[f32x16::splat(simd, 0.0); LINES]; N];
    for line in 0..LINES {
        // Equal lengths let the compiler drop the bounds checks from the loop.
        x[line] = &x[line][..weights.len()];
        for column in 0..N {
            sums[column][line] = f32x16::simd_from(simd, acc[(FIRST + column) * stride + line]);
        }
    }
    for (input, weights) in weights.iter().enumerate() {
        for line in 0..LINES {
            let values = f32x16::simd_from(simd, x[line][input]);
            for column in 0..N {
                sums[column][line] = fma(values, weights[FIRST + column], sums[column][line]);
            }
        }
    }
    for line in 0..LINES {
        for column in 0..N {
            acc[(FIRST + column) * stride + line] = *sums[column][line];
        }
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
        let (inputs, columns, tiles) = (265, 8 * TILE - 3, 1..8);
        let mut matrix = Matrix::from_fn(inputs, columns, |_, _| draw());
        matrix.set(3, 20, 7.0);
        assert_eq!(matrix.get(3, 20), 7.0);
        for lanes in [1, 16, 48] {
            let x: Vec<_> = (0..inputs * lanes).map(|_| draw()).collect();
            let start: Vec<_> = (0..8 * TILE * lanes).map(|_| draw()).collect();
            let mut expected = start.clone();
            for (index, sum) in expected.iter_mut().enumerate() {
                let (column, lane) = (index / lanes, index % lanes);
                if tiles.contains(&(column / TILE)) {
                    for input in 0..inputs {
                        *sum = matrix.get(input, column).mul_add(x[input * lanes + lane], *sum);
                    }
                }
            }
            let mut panel = Panel::default();
            panel.shape(inputs, lanes);
            x.iter()
                .enumerate()
                .for_each(|(at, &value)| *panel.value_mut(at / lanes, at % lanes) = value);
            let got = same_at_every_width(|| {
                let mut acc = start.clone();
                matrix.accumulate(&panel, tiles.start, &mut acc[tiles.start * TILE * lanes..]);
                bits(&acc)
            });
            assert!(got == bits(&expected), "{lanes} lanes");
        }
    }
}
