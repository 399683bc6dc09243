//! `leaky`: a level neuron whose state follows its input with a time constant.

use super::{BIAS, Form, Level, Model, Role, Variable, alpha, model};
use crate::model::pool::NEGLIGIBLE;

pub static MODEL: Model = model(
    "leaky",
    "A state that follows the input with a time constant, through the chosen activation",
    &[
        BIAS,
        Variable::time_constant("tau", 10.0, "How slowly the state follows the input."),
        alpha(1.0, "The `alpha` of the chosen activation, whose own default then applies."),
        Variable::new("state", "", 0.0, "The smoothed input.").into_state(),
    ],
    Level {
        roles: &[Role::Bias, Role::Tau, Role::Shape, Role::State],
        form: Form::Leaky,
        activate: |_, _| {},
        slope: None,
    },
);

/// The share of the way to its input that the state covers in a tick.
pub fn leaky_gain(tau_ms: f32, dt_ms: f64) -> f32 {
    -libm::expm1(-dt_ms / f64::from(tau_ms)) as f32
}

/// One tick towards `x`. A steady `x` is reached exactly, after which the neuron costs nothing.
#[inline]
pub fn leaky_step(state: f32, x: f32, gain: f32) -> f32 {
    let gap = x - state;
    let next = state + gain * gap;
    if gap.abs() < NEGLIGIBLE {
        x
    } else if next != state {
        next
    } else if gap > 0.0 {
        // Rounding would stop it short, by more the longer the time constant is.
        state.next_up()
    } else {
        state.next_down()
    }
}
