//! Smooth activations with two horizontal asymptotes.

use fearless_simd::prelude::*;

use super::{Model, plain};
use crate::numeric::math::{sigmoid, tanh};

pub static SIGMOID: Model = plain("sigmoid", "1 / (1 + exp(-x))", activation!(|x| sigmoid(x)));

pub static TANH: Model = plain("tanh", "tanh(x)", activation!(|x| tanh(x)));

pub static SOFTSIGN: Model =
    plain("softsign", "x / (1 + abs(x))", activation!(|x| x / (x.abs() + 1.0)));
