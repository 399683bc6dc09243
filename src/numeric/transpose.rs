//! Turns rows of values into columns.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16};

use super::lines::{LANES, padded, store};
use super::simd::level;

/// Writes `from[row * width + column]` to `to[column * height + row]`, for all the rows of `from`,
/// of which there are at most `height`.
pub fn transpose(from: &[f32], width: usize, to: &mut [f32], height: usize) {
    dispatch!(level(), simd => {
        for (strip, to) in to[..width * height].chunks_mut(LANES * height).enumerate() {
            let columns = to.len() / height;
            for (band, rows) in from.chunks(LANES * width).enumerate() {
                let count = rows.len() / width;
                let mut square = [f32x16::splat(simd, 0.0); LANES];
                for (row, vector) in square.iter_mut().enumerate() {
                    if row < count {
                        let values = &rows[row * width + strip * LANES..][..columns];
                        *vector = f32x16::simd_from(simd, padded::<_, LANES>(values));
                    }
                }
                let square = shuffle(shuffle(shuffle(shuffle(square))));
                for (column, vector) in square.iter().enumerate() {
                    if column < columns {
                        store(**vector, &mut to[column * height + band * LANES..][..count]);
                    }
                }
            }
        }
    });
}

/// Interleaves the two halves of the square. Four of these transpose it.
#[inline(always)]
fn shuffle<S: Simd>(square: [f32x16<S>; LANES]) -> [f32x16<S>; LANES] {
    let mut next = square;
    for row in 0..LANES / 2 {
        (next[2 * row], next[2 * row + 1]) = square[row].interleave(square[row + LANES / 2]);
    }
    next
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::simd::testing::{bits, same_at_every_width};

    #[test]
    fn any_shape_is_transposed_and_spare_rows_are_left_alone() {
        for (rows, width, height) in [(1, 1, 1), (16, 16, 16), (35, 17, 48), (2, 40, 3)] {
            let from: Vec<_> = (0..rows * width).map(|at| at as f32).collect();
            let expected =
                |at: usize| from.get(at % height * width + at / height).map_or(-1.0, |x| *x);
            let expected: Vec<_> = (0..width * height).map(expected).collect();
            let got = same_at_every_width(|| {
                let mut to = vec![-1.0; width * height];
                transpose(&from, width, &mut to, height);
                bits(&to)
            });
            assert_eq!(got, bits(&expected));
        }
    }
}
