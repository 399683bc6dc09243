//! `softmax`: a group whose outputs sum to 1.

use super::{Activate, BIAS, Form, Level, Model, Role, model};
use crate::numeric::math::exp;

pub static MODEL: Model = model(
    "softmax",
    "exp(x) divided by the sum of exp(x) over the group",
    &[BIAS],
    Level { roles: &[Role::Bias], form: Form::Softmax, activate, slope: None },
);

fn activate(xs: &mut [f32], _: f32) {
    const EXP_BELOW: Activate = activation!(|x, greatest| exp(x - greatest));
    let greatest = xs.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    EXP_BELOW(xs, greatest);
    let scale = 1.0 / xs.iter().copied().map(f64::from).sum::<f64>();
    for x in xs {
        *x = (f64::from(*x) * scale) as f32;
    }
}
