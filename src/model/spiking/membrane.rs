//! What integrate-and-fire models share: exact propagators, and the refractory hold.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, mask32x16};

use crate::model::pool::Parameters;
use crate::numeric::math::fma;

/// How many time constants a tick lasts, kept finite.
pub fn rate(parameters: Parameters<'_>, tau: u8) -> f64 {
    (parameters.dt_ms / parameters.get(tau)).min(1e30)
}

/// The relative change in a tick of something that decays at this rate. Unlike the factor that
/// remains, it is precise in `f32` however slow the decay is.
pub fn loss(rate: f64) -> f32 {
    libm::expm1(-rate) as f32
}

/// The integral of `exp(-rate * s)` over `s` in [0, 1].
pub fn mean_decay(rate: f64) -> f64 {
    if rate == 0.0 { 1.0 } else { -libm::expm1(-rate) / rate }
}

/// The integral of `s * exp(-rate * s)` over `s` in [0, 1].
pub fn decay_moment(rate: f64) -> f64 {
    if rate < 1e-4 {
        0.5 - rate / 3.0 + rate * rate / 8.0
    } else {
        (mean_decay(rate) - libm::exp(-rate)) / rate
    }
}

/// The integral of `exp(-membrane * (1 - s) - synapse * s)` over `s` in [0, 1]: what a leaky
/// membrane keeps of a decaying current. This form has no pole at equal rates.
pub fn overlap(membrane: f64, synapse: f64) -> f64 {
    libm::exp(-membrane.min(synapse)) * mean_decay((membrane - synapse).abs())
}

/// The refractory time in ticks, up to the greatest number that `f32` can count down from.
pub fn refractory_ticks(parameters: Parameters<'_>, t_ref: u8) -> f32 {
    // The margin keeps a quotient such as 0.07 / 0.01 from rounding up to a further tick.
    let ticks = (parameters.get(t_ref) / parameters.dt_ms - 1e-6).ceil();
    ticks.clamp(0.0, f64::from(1 << f32::MANTISSA_DIGITS)).abs() as f32
}

/// Counts a tick off the refractory time, and returns the neurons that had none left.
#[inline(always)]
pub fn count_down<S: Simd>(ticks_left: &mut f32x16<S>) -> mask32x16<S> {
    let free = ticks_left.simd_eq(0.0);
    *ticks_left = (*ticks_left - 1.0).max(0.0);
    free
}

/// `value`, or NaN where `witness` is not finite: so that a fault survives a clamp or a hold, and
/// the threshold test finds it at no further cost.
#[inline(always)]
pub fn tainted<S: Simd>(value: f32x16<S>, witness: f32x16<S>) -> f32x16<S> {
    fma(witness, 0.0, value)
}

/// The potentials that have reached the threshold or are NaN.
#[inline(always)]
pub fn crossed<S: Simd>(potential: f32x16<S>, threshold: f32x16<S>) -> mask32x16<S> {
    !potential.simd_lt(threshold)
}
