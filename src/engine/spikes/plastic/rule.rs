//! The arithmetic of spike-timing plasticity, for sixteen synapses at once.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, mask32x16};

use crate::{
    numeric::math::{at_least, at_most, decayed},
    order::Stdp,
};

/// Smaller traces become 0, before they turn subnormal and slow.
const NEGLIGIBLE: f32 = 1e-20;

#[inline(always)]
pub fn flushed(trace: f32) -> f32 {
    if trace.abs() < NEGLIGIBLE { 0.0 } else { trace }
}

/// A time constant, as the halvings in a tick.
#[derive(Clone, Copy)]
pub struct Decay(f32);

impl Decay {
    fn new(tau_ms: f64, dt_ms: f64) -> Self {
        Self((std::f64::consts::LOG2_E * dt_ms / tau_ms) as f32)
    }

    /// What is left after that long.
    pub fn over(self, ticks: u64) -> f32 {
        flushed(libm::exp2f(-self.0 * ticks as f32))
    }

    #[inline(always)]
    pub fn over_each<S: Simd>(self, ticks: f32x16<S>) -> f32x16<S> {
        decayed(ticks * self.0)
    }
}

#[derive(Clone, Copy)]
pub struct Rule {
    pub plus: Decay,
    pub minus: Decay,
    pub eligibility: Option<Decay>,
    w_max: f32,
    /// The least and the greatest weight.
    bounds: (f32, f32),
    /// The steps up and down at a trace of 1, before the dependence on the weight.
    steps: [f32; 2],
    powers: [f32; 2],
}

/// Right only in the `wanted` lanes.
#[inline(always)]
fn power<S: Simd>(mut base: f32x16<S>, exponent: f32, wanted: mask32x16<S>) -> f32x16<S> {
    if exponent == 0.0 {
        return f32x16::splat(base.simd, 1.0);
    }
    if exponent != 1.0 {
        base = f32x16::simd_from(base.simd, power_of_each(*base, exponent, wanted.to_bitmask()));
    }
    base
}

#[inline(never)]
fn power_of_each(bases: [f32; 16], exponent: f32, wanted: u64) -> [f32; 16] {
    std::array::from_fn(|lane| {
        if wanted >> lane & 1 == 1 { libm::powf(bases[lane], exponent) } else { 0.0 }
    })
}

impl Rule {
    pub fn new(stdp: &Stdp, dt_ms: f64) -> Self {
        let (w_max, step) = (stdp.w_max as f32, stdp.learning_rate * stdp.w_max);
        Self {
            plus: Decay::new(stdp.tau_plus_ms, dt_ms),
            minus: Decay::new(stdp.tau_minus_ms, dt_ms),
            eligibility: stdp.tau_eligibility_ms.map(|tau_ms| Decay::new(tau_ms, dt_ms)),
            w_max,
            bounds: (w_max.min(0.0), w_max.max(0.0)),
            steps: [step as f32, (-stdp.alpha * step) as f32],
            powers: [stdp.mu_plus as f32, stdp.mu_minus as f32],
        }
    }

    #[inline(always)]
    pub fn bounded(&self, weight: f32) -> f32 {
        weight.clamp(self.bounds.0, self.bounds.1)
    }

    #[inline(always)]
    pub fn each_bounded<S: Simd>(&self, weights: f32x16<S>) -> f32x16<S> {
        at_most(at_least(weights, self.bounds.0), self.bounds.1)
    }

    /// The changes for a spike of the target, given the source's trace.
    #[inline(always)]
    pub fn potentiation<S: Simd>(
        &self,
        weights: f32x16<S>,
        traces: f32x16<S>,
        wanted: mask32x16<S>,
    ) -> f32x16<S> {
        power(1.0 - weights / self.w_max, self.powers[0], wanted) * self.steps[0] * traces
    }

    /// The changes for a spike of the source, given the targets' traces.
    #[inline(always)]
    pub fn depression<S: Simd>(
        &self,
        weights: f32x16<S>,
        traces: f32x16<S>,
        wanted: mask32x16<S>,
    ) -> f32x16<S> {
        power(weights / self.w_max, self.powers[1], wanted) * self.steps[1] * traces
    }
}
