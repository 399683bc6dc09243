//! What NIR's neurons share: a forward Euler step, a strict threshold and the reset.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, mask32x16};

use super::membrane::{rate, tainted};
use crate::model::Variable;
use crate::model::pool::Parameters;
use crate::numeric::math::fma;

pub const V_M: Variable = Variable::new("V_m", "", 0.0, "The potential.").into_state();
pub const R: Variable = Variable::new("r", "", 1.0, "The resistance.");
pub const V_LEAK: Variable = Variable::new("v_leak", "", 0.0, "The resting potential.");
pub const V_THRESHOLD: Variable =
    Variable::new("v_threshold", "", 1.0, "The potential above which it fires.");
pub const V_RESET: Variable = Variable::new("v_reset", "", 0.0, "The potential after a spike.");
pub const BIAS: Variable = Variable::new("bias", "", 0.0, "Added to the input.");
pub const SUBTRACT: Variable = Variable::flag(
    "subtract",
    false,
    "1 keeps the excess over `v_threshold` through a reset; 0 drops it, as NIR does.",
);

/// The share of the way to its goal that a state covers in a tick. More than all would oscillate.
pub fn euler_rate(parameters: Parameters<'_>, tau: u8) -> f64 {
    rate(parameters, tau).min(1.0)
}

/// The tick's whole input. Empties the inlet.
#[inline(always)]
pub fn take_input<S: Simd>(
    spikes: &mut f32x16<S>,
    current: f32x16<S>,
    bias: f32x16<S>,
) -> f32x16<S> {
    let input = (current + *spikes) + bias;
    *spikes = f32x16::splat(current.simd, 0.0);
    input
}

/// Takes one step, and returns the potentials that are above the threshold or not finite.
#[inline(always)]
pub fn charge<S: Simd>(
    potential: &mut f32x16<S>,
    loss: f32x16<S>,
    inflow: f32x16<S>,
    threshold: f32x16<S>,
) -> mask32x16<S> {
    let next = fma(*potential, loss, *potential) + inflow;
    *potential = tainted(next, next);
    !potential.simd_le(threshold)
}

/// The potential after a spike, given the positions of `v_threshold`, `v_reset` and `subtract`.
pub fn reset(potential: f32, p: Parameters<'_>, [threshold, reset, subtract]: [u8; 3]) -> f32 {
    // A spike that a Pass forces has no excess.
    let excess = (potential - p.get(threshold) as f32).max(0.0);
    p.get(reset) as f32 + if p.get(subtract) == 0.0 { 0.0 } else { excess }
}
