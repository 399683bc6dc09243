//! Smooth relatives of `relu`.

use std::f64::consts::{FRAC_2_SQRT_PI, SQRT_2};

use fearless_simd::f64x8;
use fearless_simd::prelude::*;

use super::{BIAS, Model, Slope, alpha, plain, shaped};
use crate::numeric::math::{exp, exp_m1, normal_cdf, sigmoid, softplus};

/// Twice the root of 2 / pi.
const GELU_GAIN: f64 = SQRT_2 * FRAC_2_SQRT_PI;
const GELU_CUBIC: f64 = 0.044715;
const SELU_ALPHA: f64 = 1.673_263_242_354_377_2;
const SELU_SCALE: f64 = 1.050_700_987_355_480_5;

pub static ELU: Model = shaped(
    "elu",
    "x if x > 0, else alpha * (exp(x) - 1)",
    &[BIAS, alpha(1.0, "How far below 0 the output can go.")],
    activation!(|x, alpha| elu(x, alpha)),
    Slope::OfInput(activation!(|x, alpha| elu_slope(x, alpha))),
);

pub static SELU: Model = plain(
    "selu",
    "1.0507 * (x if x > 0, else 1.6733 * (exp(x) - 1))",
    activation!(|x| elu(x, SELU_ALPHA) * SELU_SCALE),
    Slope::OfInput(activation!(|x| elu_slope(x, SELU_ALPHA) * SELU_SCALE)),
);

pub static SOFTPLUS: Model = plain(
    "softplus",
    "ln(1 + exp(x))",
    activation!(|x| softplus(x)),
    Slope::OfInput(activation!(|x| sigmoid(x))),
);

pub static GELU: Model = plain(
    "gelu",
    "x * (1 + erf(x / sqrt(2))) / 2",
    activation!(|x| x * normal_cdf(x)),
    Slope::OfInput(activation!(|x| normal_cdf(x) + x * exp(x * x * -0.5) * (GELU_GAIN / 4.0))),
);

pub static GELU_TANH: Model = plain(
    "gelu_tanh",
    "x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) / 2",
    // (1 + tanh(y)) / 2 is sigmoid(2y), which does not cancel below 0.
    activation!(|x| x * sigmoid((x + x * x * x * GELU_CUBIC) * GELU_GAIN)),
    Slope::OfInput(activation!(|x| gated_slope(
        x,
        sigmoid((x + x * x * x * GELU_CUBIC) * GELU_GAIN),
        (x * x * (3.0 * GELU_CUBIC) + 1.0) * GELU_GAIN
    ))),
);

pub static SILU: Model = plain(
    "silu",
    "x / (1 + exp(-x))",
    activation!(|x| x * sigmoid(x)),
    Slope::OfInput(activation!(|x| gated_slope(x, sigmoid(x), 1.0))),
);

pub static MISH: Model = plain(
    "mish",
    "x * tanh(ln(1 + exp(x)))",
    activation!(|x| mish(x)),
    Slope::OfInput(activation!(|x| mish_slope(x))),
);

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

#[inline(always)]
fn elu_slope<S: Simd>(x: f64x8<S>, alpha: f64) -> f64x8<S> {
    x.simd_gt(0.0).select(f64x8::splat(x.simd, 1.0), exp(x) * alpha)
}

/// The slope of `x * gate`, where the gate is the sigmoid of something with the slope `inner`.
#[inline(always)]
fn gated_slope<S: Simd>(
    x: f64x8<S>,
    gate: f64x8<S>,
    inner: impl SimdInto<f64x8<S>, S>,
) -> f64x8<S> {
    gate + x * gate * (1.0 - gate) * inner.simd_into(x.simd)
}

#[inline(always)]
fn mish_slope<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let y = exp(x);
    let gate = 1.0 / (2.0 / (y * (y + 2.0)) + 1.0);
    gate + x * (1.0 - gate * gate) / (1.0 / y + 1.0)
}
