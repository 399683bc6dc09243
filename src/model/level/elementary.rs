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
