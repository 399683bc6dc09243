//! Smooth relatives of `relu`.

use std::f64::consts::{FRAC_2_SQRT_PI, SQRT_2};

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::{BIAS, Model, alpha, plain, shaped};
use crate::numeric::math::{exp, exp_m1, normal_cdf, sigmoid, softplus};

const SELU_ALPHA: f64 = 1.673_263_242_354_377_2;
const SELU_SCALE: f64 = 1.050_700_987_355_480_5;

pub static ELU: Model = shaped(
    "elu",
    "x if x > 0, else alpha * (exp(x) - 1)",
    &[BIAS, alpha(1.0, "How far below 0 the output can go.")],
    activation!(|x, alpha| elu(x, alpha)),
);

pub static SELU: Model = plain(
    "selu",
    "1.0507 * (x if x > 0, else 1.6733 * (exp(x) - 1))",
    activation!(|x| elu(x, SELU_ALPHA) * SELU_SCALE),
);

pub static SOFTPLUS: Model = plain("softplus", "ln(1 + exp(x))", activation!(|x| softplus(x)));

pub static GELU: Model =
    plain("gelu", "x * (1 + erf(x / sqrt(2))) / 2", activation!(|x| x * normal_cdf(x)));

pub static GELU_TANH: Model = plain(
    "gelu_tanh",
    "x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) / 2",
    // (1 + tanh(y)) / 2 is sigmoid(2y), which does not cancel below 0.
    activation!(|x| x * sigmoid((x + x * x * x * 0.044715) * (SQRT_2 * FRAC_2_SQRT_PI))),
);

pub static SILU: Model = plain("silu", "x / (1 + exp(-x))", activation!(|x| x * sigmoid(x)));

pub static MISH: Model = plain("mish", "x * tanh(ln(1 + exp(x)))", activation!(|x| mish(x)));

#[inline(always)]
fn elu<S: Simd>(x: f64x8<S>, alpha: f64) -> f64x8<S> {
    x.simd_gt(0.0).select(x, exp_m1(x) * alpha)
}

/// With `y = exp(x)`, `tanh(ln(1 + y))` is `1 / (1 + 2 / (y * (y + 2)))`.
#[inline(always)]
fn mish<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let y = exp(x);
    x / (2.0 / (y * (y + 2.0)) + 1.0)
}
