//! Turns random words into values by the inverse distribution function, one word for each value.

use std::f64::consts::SQRT_2;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16, u32x16};

use crate::numeric::lines::{LANES, padded, store};
use crate::numeric::math::{at_least, at_most, ln, polynomial};
use crate::numeric::simd::level;
use crate::order::Distribution;

/// The least probability that the bounds of a normal distribution must leave.
const MIN_MASS: f64 = 1e-9;
const WORDS: f32 = (1u64 << 32) as f32;

/// Draws `f32` values of one distribution.
#[derive(Clone, Copy, Debug)]
pub struct Sampler {
    /// `None` is uniform in [-1, 1].
    normal: Option<StandardNormal>,
    centre: f32,
    scale: f32,
    min: f32,
    max: f32,
}

impl Sampler {
    pub fn new(distribution: &Distribution) -> Self {
        let (normal, centre, scale, min, max) = match *distribution {
            Distribution::Uniform { min, max } => {
                let (low, high) = (min / 2.0, max / 2.0);
                (None, high + low, high - low, min, max.next_down().max(min))
            }
            Distribution::Normal { mean, std, min, max } => {
                (Some(StandardNormal::new(mean, std, min, max)), mean, std, min, max)
            }
        };
        let (min, max) = inner_bounds(min, max);
        Self { normal, centre: nearest(centre), scale: nearest(scale), min, max }
    }

    /// False if the bounds leave practically no probability.
    pub fn is_drawable(distribution: &Distribution) -> bool {
        match *distribution {
            Distribution::Uniform { min, max } => min.is_finite() && max.is_finite(),
            Distribution::Normal { mean, std: 0.0, min, max } => (min..=max).contains(&mean),
            Distribution::Normal { mean, std, min, max } => {
                f64::from(StandardNormal::new(mean, std, min, max).mass) >= MIN_MASS
            }
        }
    }

    /// Writes a value within the bounds for each word.
    pub fn fill(&self, words: &[u32], out: &mut [f32]) {
        let out = &mut out[..words.len()];
        dispatch!(level(), simd => {
            for first in (0..words.len()).step_by(LANES) {
                let words = u32x16::simd_from(simd, padded::<_, LANES>(&words[first..]));
                let standard = match &self.normal {
                    Some(normal) => normal.quantiles(words),
                    None => fraction(words) * 2.0 - 1.0,
                };
                let values = standard * self.scale + self.centre;
                store(*at_most(at_least(values, self.min), self.max), &mut out[first..]);
            }
        });
    }
}

fn nearest(value: f64) -> f32 {
    (value as f32).clamp(f32::MIN, f32::MAX)
}

/// The least and the greatest `f32` in `[min, max]`, or the nearest if there is none.
fn inner_bounds(min: f64, max: f64) -> (f32, f32) {
    let (low, high) = (nearest(min), nearest(max));
    let above = if f64::from(low) < min { low.next_up() } else { low };
    let below = if f64::from(high) > max { high.next_down() } else { high };
    if above <= below { (above, below) } else { (low, low) }
}

/// The middle of the word's share of (0, 1).
#[inline(always)]
fn fraction<S: Simd>(words: u32x16<S>) -> f32x16<S> {
    (words.to_float::<f32x16<S>>() + 0.5) * (1.0 / WORDS)
}

/// The standard normal distribution between two bounds.
#[derive(Clone, Copy, Debug)]
pub(super) struct StandardNormal {
    /// The probabilities below, between and above the bounds.
    below: f32,
    mass: f32,
    above: f32,
    /// `2 * below - 1`, without cancellation.
    centred_below: f32,
}

impl StandardNormal {
    pub(super) fn new(mean: f64, std: f64, min: f64, max: f64) -> Self {
        let [low, high] = if std > 0.0 {
            [min, max].map(|bound| (bound - mean) / std / SQRT_2)
        } else {
            [f64::NEG_INFINITY, f64::INFINITY]
        };
        let (below, above) = (libm::erfc(-low) / 2.0, libm::erfc(high) / 2.0);
        Self {
            below: below as f32,
            mass: (1.0 - below - above).max(0.0) as f32,
            above: above as f32,
            centred_below: libm::erf(low) as f32,
        }
    }

    /// With `p` the probability below a value, the value is `(2p - 1) * f(-ln(4p(1 - p)))` for a
    /// smooth `f` (Giles 2010). The three terms are formed apart, so that both tails stay precise.
    #[inline(always)]
    pub(super) fn quantiles<S: Simd>(&self, words: u32x16<S>) -> f32x16<S> {
        // Chebyshev fits of f: in w - 2.5 up to w = 5, and in sqrt(w) - 4.5 up to w = 49.
        const CENTRE: [f32; 9] = [
            2.1233134,
            0.34880272,
            -0.00590766,
            -0.0017730828,
            0.00030874118,
            -6.1947458e-6,
            -4.885796e-6,
            4.8397885e-7,
            3.196968e-8,
        ];
        const TAIL: [f32; 14] = [
            6.1444097,
            1.4286838,
            0.0004674029,
            -0.0006026566,
            0.00019612817,
            -6.6240114e-5,
            3.0728537e-5,
            -6.4764856e-7,
            -5.973433e-6,
            -2.0032296e-6,
            3.0115639e-6,
            -4.8530023e-7,
            -1.7786574e-7,
            4.392878e-8,
        ];
        let inside = fraction(words) * self.mass;
        let (p, q) = (inside + self.below, fraction(!words) * self.mass + self.above);
        let w = -ln(at_least(p * q * 4.0, 1e-21));
        let mut slope = polynomial(w - 2.5, CENTRE);
        let in_tail = w.simd_gt(5.0);
        if in_tail.any_true() {
            slope = in_tail.select(polynomial(w.sqrt() - 4.5, TAIL), slope);
        }
        (inside * 2.0 + self.centred_below) * slope
    }
}
