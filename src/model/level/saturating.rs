//! Smooth activations with two horizontal asymptotes.

use fearless_simd::prelude::*;

use super::{Model, Slope, map, plain};
use crate::numeric::math::{sigmoid, tanh};

pub static SIGMOID: Model = plain(
    "sigmoid",
    "1 / (1 + exp(-x))",
    activation!(|x| sigmoid(x)),
    Slope::OfOutput(|ys, _| map(ys, |y| y * (1.0 - y))),
);

pub static TANH: Model = plain(
    "tanh",
    "tanh(x)",
    activation!(|x| tanh(x)),
    Slope::OfOutput(|ys, _| map(ys, |y| 1.0 - y * y)),
);

pub static SOFTSIGN: Model = plain(
    "softsign",
    "x / (1 + abs(x))",
    activation!(|x| x / (x.abs() + 1.0)),
    Slope::OfOutput(|ys, _| map(ys, |y| (1.0 - y.abs()) * (1.0 - y.abs()))),
);
