//! Slides kernels along their input, for convolutions.
//!
//! As in [`dense`](super::dense), a sum takes its terms in order and vectors run across sums, so
//! the bits do not depend on the width or on which sums are taken together.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16};

use super::lines::{LANES, padded, store};
use super::math::fma;
use super::simd::level;

/// How far past the last input that counts [`correlate`] may read.
pub const OVERREAD: usize = 2 * LANES;

/// One kernel, and where its sums begin.
#[derive(Clone, Copy)]
pub struct Channel<'a> {
    pub kernel: &'a [f32],
    pub first_sum: usize,
}

/// For each channel and each `i` below `len`, adds `kernel[e] * x[offsets[e] + i]` to its sum `i`,
/// for all `e` in order.
pub fn correlate(
    x: &[f32],
    offsets: &[usize],
    channels: &[Channel<'_>],
    len: usize,
    sums: &mut [f32],
) {
    dispatch!(level(), simd => by_registers(simd, x, offsets, channels, len, sums));
}

/// Takes as many sums at once as there are registers for.
#[inline(always)]
fn by_registers<S: Simd>(
    simd: S,
    x: &[f32],
    offsets: &[usize],
    channels: &[Channel<'_>],
    len: usize,
    sums: &mut [f32],
) {
    let mut at = 0;
    while at < len {
        let two_lines = S::f32s::LEN == LANES && len - at > LANES;
        let (x, end) = (&x[at..], len.min(at + if two_lines { 2 * LANES } else { LANES }));
        let mut rest = channels;
        while !rest.is_empty() {
            rest = match (two_lines, rest.len()) {
                (true, 8..) => add::<S, 8, 2>(simd, x, offsets, rest, at..end, sums),
                (true, 4..) => add::<S, 4, 2>(simd, x, offsets, rest, at..end, sums),
                (true, _) => add::<S, 1, 2>(simd, x, offsets, rest, at..end, sums),
                (_, 8..) if S::f32s::LEN == LANES => {
                    add::<S, 8, 1>(simd, x, offsets, rest, at..end, sums)
                }
                (_, 4..) => add::<S, 4, 1>(simd, x, offsets, rest, at..end, sums),
                _ => add::<S, 1, 1>(simd, x, offsets, rest, at..end, sums),
            };
        }
        at = end;
    }
}

/// Does `part` of the first `N` channels, and returns the other channels.
#[inline(always)]
fn add<'a, S: Simd, const N: usize, const LINES: usize>(
    simd: S,
    x: &[f32],
    offsets: &[usize],
    channels: &'a [Channel<'a>],
    part: std::ops::Range<usize>,
    sums: &mut [f32],
) -> &'a [Channel<'a>] {
    let mut totals = [[f32x16::splat(simd, 0.0); LINES]; N];
    let mut kernels: [&[f32]; N] = [&[]; N];
    for nth in 0..N {
        // Equal lengths let the compiler drop the bounds checks from the loop.
        kernels[nth] = &channels[nth].kernel[..offsets.len()];
        let sums = &sums[channels[nth].first_sum..][part.clone()];
        for line in 0..LINES {
            totals[nth][line] = f32x16::simd_from(simd, padded::<_, LANES>(&sums[line * LANES..]));
        }
    }
    for (element, &offset) in offsets.iter().enumerate() {
        let lines = x[offset..][..LINES * LANES].as_chunks::<LANES>().0;
        for line in 0..LINES {
            let values = f32x16::simd_from(simd, lines[line]);
            for nth in 0..N {
                totals[nth][line] = fma(values, kernels[nth][element], totals[nth][line]);
            }
        }
    }
    for nth in 0..N {
        let sums = &mut sums[channels[nth].first_sum..][part.clone()];
        for line in 0..LINES {
            store(*totals[nth][line], &mut sums[line * LANES..]);
        }
    }
    &channels[N..]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::random::{Draws, Purpose};
    use crate::numeric::simd::testing::{bits, same_at_every_width};

    #[test]
    fn sums_are_fused_and_in_kernel_order() {
        let mut stream = Draws::new(1, Purpose::Weight, 0).stream(0);
        let mut draw = |len| (0..len).map(|_| stream.unit() as f32 - 0.5).collect::<Vec<_>>();
        let offsets = [7, 0, 3, 40, 3];
        for len in [1, 16, 17, 32, 45] {
            let (x, kernels, start) = (draw(40 + len + OVERREAD), draw(13 * 5), draw(13 * 50));
            let channel = |(nth, kernel)| Channel { kernel, first_sum: (12 - nth) * 50 };
            let channels: Vec<_> = kernels.chunks(5).enumerate().map(channel).collect();
            let mut expected = start.clone();
            for Channel { kernel, first_sum } in &channels {
                for (at, sum) in expected[*first_sum..][..len].iter_mut().enumerate() {
                    let terms = kernel.iter().zip(offsets);
                    *sum = terms.fold(*sum, |sum, (w, offset)| w.mul_add(x[offset + at], sum));
                }
            }
            let got = same_at_every_width(|| {
                let mut sums = start.clone();
                correlate(&x, &offsets, &channels, len, &mut sums);
                bits(&sums)
            });
            assert!(got == bits(&expected), "{len} sums");
        }
    }
}
