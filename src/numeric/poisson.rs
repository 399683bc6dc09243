//! Poisson counts.
//!
//! Up to a mean of [`MAX_INVERTED_MEAN`], a count is the number of values of the distribution
//! function that one random word reaches, so every probability is right to 2^-32. [`Table`],
//! [`invert_varied`] and [`invert`] are three speeds of that one function, and give equal counts.
//! Greater means take [`reject`], whose cost does not grow with the mean.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f64x8, i32x16, u32x16};

use super::lines::LANES;
use super::random::{Draws, unit};
use super::simd::level;

/// The greatest mean for inversion. Its counts fit in a byte.
pub const MAX_INVERTED_MEAN: f64 = 64.0;

const WORDS: f64 = (1u64 << 32) as f64;
const SIGN: u32 = 1 << 31;
/// From here on, the low bits of an `f64` count in units, so conversion is a change of type.
const UNITS: f64 = (1u64 << 52) as f64;

/// 1, 1/2, 1/3 and so on, for as many counts as a byte holds.
static RECIPROCALS: [f64; 255] = {
    let mut all = [0.0; 255];
    let mut index = 0;
    while index < all.len() {
        all[index] = 1.0 / (index + 1) as f64;
        index += 1;
    }
    all
};

/// How many of the 2^32 words give a count of 0.
pub fn words_for_zero(mean: f64) -> f64 {
    libm::exp(-mean) * WORDS
}

/// For each count in turn, the least word that gives a greater one.
fn limits(mean: f64) -> impl Iterator<Item = u32> {
    let mut share = words_for_zero(mean);
    let mut total = share;
    RECIPROCALS.iter().map_while(move |reciprocal| {
        let limit = (total - 0.5).ceil();
        share *= mean * reciprocal;
        total += share;
        (limit < WORDS).then_some(limit as u32)
    })
}

/// The count that a word gives.
pub fn invert(mean: f64, word: u32) -> u32 {
    limits(mean).take_while(|&limit| limit <= word).count() as u32
}

/// Inverts one mean for many words.
#[derive(Clone, Debug)]
pub struct Table {
    /// With their top bits flipped, since only signed comparisons are fast everywhere.
    limits: Vec<i32>,
    /// How many limits it takes to settle nearly every word.
    usual: usize,
}

impl Table {
    pub fn new(mean: f64) -> Self {
        const NEARLY_ALL: u32 = u32::MAX - (u32::MAX >> 10);
        let limits: Vec<_> = limits(mean).map(|limit| (limit ^ SIGN).cast_signed()).collect();
        Self { usual: limits.len().min(invert(mean, NEARLY_ALL) as usize), limits }
    }

    /// The counts of four words in each lane, as the lane's four bytes.
    #[inline(always)]
    pub fn invert<S: Simd>(&self, words: [u32x16<S>; 4]) -> u32x16<S> {
        let simd = words[0].token();
        let mut signed = [i32x16::splat(simd, 0); 4];
        for nth in 0..4 {
            signed[nth] = (words[nth] ^ SIGN).cast_signed();
        }
        let greatest = signed[0].max(signed[1]).max(signed[2].max(signed[3]));
        let mut needed = self.usual;
        while needed < self.limits.len() && greatest.simd_lt(self.limits[needed]).any_false() {
            needed += 1;
        }
        let mut counts = [i32x16::splat(simd, needed as i32); 4];
        for &limit in &self.limits[..needed] {
            for nth in 0..4 {
                // A true lane is -1.
                counts[nth] += signed[nth].simd_lt(limit).to_vector();
            }
        }
        (counts[0] | counts[1] << 8 | counts[2] << 16 | counts[3] << 24).cast_unsigned()
    }
}

/// As [`Table::invert`], with a mean and its [`words_for_zero`] for each lane.
#[inline(always)]
pub fn invert_varied<S: Simd>(
    means: &[f64; LANES],
    zeros: &[f64; LANES],
    words: [u32x16<S>; 4],
) -> u32x16<S> {
    let simd = words[0].token();
    let mut targets = [[f64x8::splat(simd, 0.0); 4]; 2];
    for (nth, words) in words.into_iter().enumerate() {
        let (low, high) = words.widen();
        for (targets, words) in targets.iter_mut().zip([low, high]) {
            targets[nth] = f64x8::from_bits(words | UNITS.to_bits()) - (UNITS - 0.5);
        }
    }
    let mut packed = [f64x8::splat(simd, UNITS); 2];
    for (half, (packed, targets)) in packed.iter_mut().zip(targets).enumerate() {
        let mean = f64x8::from_slice(simd, &means[8 * half..][..8]);
        let mut share = f64x8::from_slice(simd, &zeros[8 * half..][..8]);
        let mut total = share;
        let greatest = targets[0].max(targets[1]).max(targets[2].max(targets[3]));
        for reciprocal in &RECIPROCALS {
            if !total.simd_le(greatest).any_true() {
                break;
            }
            let mut reached = [total; 4];
            for nth in 0..4 {
                let byte = f64x8::splat(simd, f64::from(1u32 << (8 * nth)));
                reached[nth] = total.simd_le(targets[nth]).select(byte, f64x8::splat(simd, 0.0));
            }
            *packed += (reached[0] + reached[1]) + (reached[2] + reached[3]);
            share *= mean * *reciprocal;
            total += share;
        }
    }
    packed[0].to_bits().narrow(packed[1].to_bits())
}

/// A neuron's count in one tick, for a mean of at least 10, by Hörmann's (1993) transformed
/// rejection. It leaves attempt 0 of [`Draws::moment_words`] to inversion.
pub fn reject(mean: f64, draws: &Draws, neuron: u32, tick: u64) -> f64 {
    let b = 0.931 + 2.53 * mean.sqrt();
    let a = 0.02483 * b - 0.059;
    let squeeze = 0.9277 - 3.6224 / (b - 2.0);
    let mut attempt = 0;
    loop {
        attempt += 1;
        let (u, v) = dispatch!(level(), simd => {
            let [a, b, c, d] = draws.moment_words(u32x16::splat(simd, neuron), tick, attempt);
            (unit(a[0], b[0]) - 0.5, unit(c[0], d[0]))
        });
        let margin = 0.5 - u.abs();
        let count = ((2.0 * a / margin + b) * u + mean + 0.43).floor();
        if margin >= 0.07 && v <= squeeze {
            return count;
        }
        let hat = (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b);
        if count >= 0.0
            && libm::log(v * hat) <= count * libm::log(mean) - mean - libm::lgamma(count + 1.0)
        {
            return count;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numeric::random::Purpose;
    use crate::numeric::simd::testing::same_at_every_width;

    fn probability(mean: f64, count: f64) -> f64 {
        libm::exp(count * libm::log(mean) - mean - libm::lgamma(count + 1.0))
    }

    #[test]
    fn every_count_gets_its_share_of_the_words() {
        for mean in [1e-7, 0.01, 2.0, 17.3, MAX_INVERTED_MEAN] {
            let mut first = 0.0;
            for (count, end) in limits(mean).map(f64::from).chain([WORDS]).enumerate() {
                let expected = probability(mean, count as f64) * WORDS;
                assert!((end - first - expected).abs() <= 1.0, "count {count} of mean {mean}");
                first = end;
            }
        }
    }

    #[test]
    fn the_three_inversions_agree_at_every_limit() {
        for mean in [0.0, 1e-12, 1e-4, 0.3, 2.0, 40.0, MAX_INVERTED_MEAN] {
            let table = Table::new(mean);
            for limit in limits(mean).chain([0, u32::MAX]) {
                let words = [limit.saturating_sub(1), limit, limit.saturating_add(1), limit / 2];
                let expected = u32::from_le_bytes(words.map(|word| invert(mean, word) as u8));
                let got = same_at_every_width(|| {
                    dispatch!(level(), simd => {
                        let words = words.map(|word| u32x16::splat(simd, word));
                        let zeros = [words_for_zero(mean); LANES];
                        [*table.invert(words), *invert_varied(&[mean; LANES], &zeros, words)]
                    })
                });
                assert_eq!(got, [[expected; LANES]; 2], "mean {mean}, word {limit}");
            }
        }
    }

    #[test]
    fn rejection_passes_a_chi_squared_test() {
        const DRAWS: u64 = 100_000;
        let draws = Draws::new(1, Purpose::Poisson, 0);
        for mean in [64.5, 3000.0] {
            let mut seen = vec![0.0; 2 * mean as usize];
            for tick in 0..DRAWS {
                seen[reject(mean, &draws, 7, tick) as usize] += 1.0;
            }
            let (mut statistic, mut bins) = (0.0, 0f64);
            for (count, seen) in seen.into_iter().enumerate() {
                let expected = probability(mean, count as f64) * DRAWS as f64;
                if expected > 10.0 {
                    statistic += (seen - expected).powi(2) / expected;
                    bins += 1.0;
                }
            }
            assert!(statistic < bins + 4.0 * (2.0 * bins).sqrt(), "{statistic} in {bins} bins");
        }
    }
}
