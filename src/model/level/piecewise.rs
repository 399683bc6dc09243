//! Activations made of straight lines and parabolas. Those that need no rounding of their own are
//! plain loops, which the compiler vectorises.

use fearless_simd::prelude::*;

use super::{BIAS, Form, Level, Model, Role, Slope, Variable, alpha, map, model, plain, shaped};
use crate::model::variable::LIMIT;
use crate::numeric::math::{at_least, at_most};

pub static LINEAR: Model = plain("linear", "x", |_, _| {}, Slope::OfOutput(|ys, _| ys.fill(1.0)));

pub static RELU: Model = plain(
    "relu",
    "max(0, x)",
    |xs, _| map(xs, |x| if x <= 0.0 { 0.0 } else { x }),
    Slope::OfInput(|xs, _| map(xs, |x| f32::from(x > 0.0))),
);

pub static THRESHOLD: Model = model(
    "threshold",
    "1 if the input is at least the threshold, else 0",
    &[Variable::new("threshold", "", 0.0, "The least input that gives 1.")],
    Level {
        roles: &[Role::Threshold],
        form: Form::Plain,
        activate: |xs, _| map(xs, |x| f32::from(x >= 0.0)),
        slope: None,
    },
);

pub static LEAKY_RELU: Model = shaped(
    "leaky_relu",
    "x if x > 0, else alpha * x",
    &[BIAS, alpha(0.01, "The slope below 0.")],
    |xs, alpha| map(xs, |x| if x < 0.0 { alpha * x } else { x }),
    Slope::OfInput(|xs, alpha| map(xs, |x| if x > 0.0 { 1.0 } else { alpha })),
);

pub static RELU6: Model = plain(
    "relu6",
    "x limited to [0, 6]",
    |xs, _| map(xs, |x| x.clamp(0.0, 6.0)),
    Slope::OfInput(|xs, _| map(xs, |x| f32::from(x > 0.0 && x < 6.0))),
);

pub static CLAMP: Model = shaped(
    "clamp",
    "x limited to [-alpha, alpha]",
    &[BIAS, alpha(1.0, "The greatest size of the output.").within(0.0, LIMIT)],
    |xs, alpha| map(xs, |x| if x.abs() > alpha { alpha.copysign(x) } else { x }),
    Slope::OfInput(|xs, alpha| map(xs, |x| f32::from(x.abs() < alpha))),
);

pub static ABS: Model = plain(
    "abs",
    "abs(x)",
    |xs, _| map(xs, f32::abs),
    Slope::OfInput(|xs, _| map(xs, |x| f32::from(x > 0.0) - f32::from(x < 0.0))),
);

pub static HARD_SIGMOID: Model = shaped(
    "hard_sigmoid",
    "alpha * x + 1/2, limited to [0, 1]",
    &[BIAS, alpha(1.0 / 6.0, "The slope at 0.")],
    activation!(|x, alpha| ramp(x * alpha)),
    Slope::OfOutput(|ys, alpha| map(ys, |y| if y > 0.0 && y < 1.0 { alpha } else { 0.0 })),
);

pub static HARD_SWISH: Model = plain(
    "hard_swish",
    "x * (x / 6 + 1/2, limited to [0, 1])",
    activation!(|x| x * ramp(x * (1.0 / 6.0))),
    Slope::OfInput(|xs, _| {
        map(xs, |x| if x.abs() < 3.0 { x / 3.0 + 0.5 } else { f32::from(x > 0.0) })
    }),
);

#[inline(always)]
fn ramp<S: Simd>(x: fearless_simd::f64x8<S>) -> fearless_simd::f64x8<S> {
    at_most(at_least(x + 0.5, 0.0), 1.0)
}
