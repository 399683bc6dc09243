//! Elementary functions as activations, as evolved networks use them.

use super::{Model, Slope, map, plain};
use crate::numeric::math::{exp, sin};

pub static SIN: Model =
    plain("sin", "sin(x)", activation!(|x| sin(x)), Slope::OfInput(|xs, _| map(xs, libm::cosf)));

pub static GAUSSIAN: Model = plain(
    "gaussian",
    "exp(-x^2)",
    activation!(|x| exp(-x * x)),
    Slope::OfInput(activation!(|x| x * exp(-x * x) * -2.0)),
);

pub static EXP: Model = plain("exp", "exp(x)", activation!(|x| exp(x)), Slope::OfOutput(|_, _| {}));

pub static SQUARE: Model =
    plain("square", "x^2", activation!(|x| x * x), Slope::OfInput(|xs, _| map(xs, |x| 2.0 * x)));

pub static CUBE: Model = plain(
    "cube",
    "x^3",
    activation!(|x| x * x * x),
    Slope::OfInput(|xs, _| map(xs, |x| 3.0 * x * x)),
);

/// The floor keeps the logarithm finite for any input, as evolution needs.
const LEAST_LOGGED: f32 = 1e-7;

pub static LOG: Model = plain(
    "log",
    "ln(max(x, 1e-7))",
    |xs, _| map(xs, |x| libm::log(if x < LEAST_LOGGED { LEAST_LOGGED } else { x }.into()) as f32),
    Slope::OfInput(|xs, _| map(xs, |x| if x < LEAST_LOGGED { 0.0 } else { 1.0 / x })),
);

pub static INVERSE: Model = plain(
    "inverse",
    "1 / x, and 0 at 0",
    |xs, _| map(xs, |x| if x == 0.0 { 0.0 } else { 1.0 / x }),
    Slope::OfOutput(|ys, _| map(ys, |y| -y * y)),
);
