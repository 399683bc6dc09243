//! Elementary functions on vectors.
//!
//! The `f64` ones have a relative error below 1e-10, so a formula built from them and rounded once
//! to `f32` is nearly always rounded correctly. NaN gives NaN.

use std::f64::consts::{FRAC_1_PI, LN_2, LOG2_E, PI};

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, f64x8, i32x16, u64x8};

/// Adding this rounds to a whole number, and leaves that number in the low bits.
const ROUNDER: f64 = (3u64 << 51) as f64;

/// `a * b + c`, rounded once on every machine, by emulation if need be.
#[inline(always)]
pub fn fma<S: Simd, V: SimdFloat<S>>(a: V, b: impl SimdInto<V, S>, c: impl SimdInto<V, S>) -> V {
    let (b, c) = (b.simd_into(a.token()), c.simd_into(a.token()));
    if const { cfg!(target_arch = "x86_64") && S::f32s::LEN == 4 } {
        emulated_fma(a, b, c)
    } else {
        a.mul_add_precise(b, c)
    }
}

/// The emulation is long, and a copy at every use would multiply the time to compile.
#[inline(never)]
fn emulated_fma<S: Simd, V: SimdFloat<S>>(a: V, b: V, c: V) -> V {
    a.token().vectorize(
        #[inline(always)]
        || a.mul_add_precise(b, c),
    )
}

/// The greater of `x` and `floor`. Unlike the `max` instructions, it keeps a NaN `x` everywhere.
#[inline(always)]
pub fn at_least<S: Simd, V: SimdFloat<S>>(x: V, floor: impl SimdInto<V, S>) -> V {
    let floor = floor.simd_into(x.token());
    x.simd_lt(floor).select(floor, x)
}

/// The lesser of `x` and `ceiling`, keeping a NaN `x`.
#[inline(always)]
pub fn at_most<S: Simd, V: SimdFloat<S>>(x: V, ceiling: impl SimdInto<V, S>) -> V {
    let ceiling = ceiling.simd_into(x.token());
    x.simd_gt(ceiling).select(ceiling, x)
}

/// The polynomial with these coefficients, the constant first. Even and odd terms are summed
/// apart, which halves the latency.
#[inline(always)]
pub fn polynomial<S: Simd, V: SimdFloat<S>, const N: usize>(x: V, terms: [V::Element; N]) -> V {
    let square = x * x;
    let mut sums = [V::splat(x.token(), terms[N - 1]); 2];
    sums[N % 2] = V::splat(x.token(), terms[N - 2]);
    for power in (0..N - 2).rev() {
        sums[power % 2] = fma(sums[power % 2], square, terms[power]);
    }
    fma(sums[1], x, sums[0])
}

/// The Taylor coefficients `sign^k / (first + step * k)!`.
const fn inverse_factorials<const N: usize>(first: usize, step: usize, sign: f64) -> [f64; N] {
    let mut terms = [0.0; N];
    let (mut k, mut factor, mut term) = (0, 1, 1.0);
    while k < N {
        while factor < first + step * k {
            factor += 1;
            term /= factor as f64;
        }
        terms[k] = term;
        term *= sign;
        k += 1;
    }
    terms
}

/// Splits `exp(x)` into `scale * (1 + fraction)`, where the scale is a power of two.
#[inline(always)]
fn exp_parts<S: Simd>(x: f64x8<S>) -> (f64x8<S>, f64x8<S>) {
    let x = at_most(at_least(x, -400.0), 400.0);
    let rounded = fma(x, LOG2_E, ROUNDER);
    let rest = fma(rounded - ROUNDER, -LN_2, x);
    let exponent: u64x8<S> = rounded.bitcast();
    let scale = ((exponent + 1023) << 52).bitcast();
    (scale, rest * polynomial(rest, const { inverse_factorials::<9>(1, 1, 1.0) }))
}

/// `e^x`, saturating at `|x| = 400`: far outside `f32`, and far from subnormal in `f64`.
#[inline(always)]
pub fn exp<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let (scale, fraction) = exp_parts(x);
    fma(scale, fraction, scale)
}

/// `e^x - 1`, accurate near 0 too.
#[inline(always)]
pub fn exp_m1<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let (scale, fraction) = exp_parts(x);
    fma(scale, fraction, scale - 1.0)
}

#[inline(always)]
pub fn sigmoid<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    1.0 / (exp(-x) + 1.0)
}

#[inline(always)]
pub fn tanh<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    let growth = exp_m1(x.abs() * 2.0);
    (growth / (growth + 2.0)).copysign(x)
}

/// `ln(1 + e^x)`.
#[inline(always)]
pub fn softplus<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    // ln(1 + y) = 2 atanh(y / (2 + y)), whose series converges quickly for y up to 1.
    let small = exp(-x.abs());
    let ratio = small / (small + 2.0);
    let mut terms = [0.0; 10];
    for (k, term) in terms.iter_mut().enumerate() {
        *term = 2.0 / (2 * k + 1) as f64;
    }
    at_least(x, 0.0) + ratio * polynomial(ratio * ratio, terms)
}

/// The standard normal distribution function.
#[inline(always)]
pub fn normal_cdf<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    // A Chebyshev fit of cdf(-a) * exp(a^2 / 2) / t in t - 0.6, with t = 4 / (4 + a), up to a = 15.
    const FIT: [f64; 15] = [
        0.2234852334919,
        0.3935599222233,
        0.5140547811467,
        0.4744214623954,
        0.2616655999645,
        0.0167986449041,
        -0.08742176620978,
        -0.03533732234705,
        0.03214323019237,
        0.02013669818409,
        -0.01673288342023,
        -0.009515012215085,
        0.01080891504787,
        0.003124773116911,
        -0.00557847509724,
    ];
    let t = 4.0 / (x.abs() + 4.0);
    let tail = exp(x * x * -0.5) * t * polynomial(t - 0.6, FIT);
    x.simd_lt(0.0).select(tail, 1.0 - tail)
}

#[inline(always)]
pub fn sin<S: Simd>(x: f64x8<S>) -> f64x8<S> {
    // What `PI` lacks of pi.
    const PI_REST: f64 = 1.2246467991473532e-16;
    const REDUCTION_LIMIT: f64 = 1e6;
    let rounded = x * FRAC_1_PI + ROUNDER;
    let half_turns = rounded - ROUNDER;
    let rest = fma(half_turns, -PI_REST, fma(half_turns, -PI, x));
    let sine = rest * polynomial(rest * rest, const { inverse_factorials::<8>(1, 2, -1.0) });
    let mut sine = f64x8::from_bits(sine.to_bits() ^ (rounded.to_bits() << 63));
    if x.abs().simd_gt(REDUCTION_LIMIT).any_true() {
        for lane in (0..8).filter(|&lane| x[lane].abs() > REDUCTION_LIMIT) {
            sine[lane] = libm::sin(x[lane]);
        }
    }
    sine
}

/// The natural logarithm of a positive, normal `f32`, within 3 units in the last place.
#[inline(always)]
pub fn ln<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    // x = 2^exponent * m with m within a factor of sqrt(2) of 1, and ln m = 2 atanh((m-1) / (m+1)).
    let bits: i32x16<S> = x.bitcast();
    let exponent = (bits - std::f32::consts::FRAC_1_SQRT_2.to_bits().cast_signed()) >> 23;
    let mantissa: f32x16<S> = (bits - (exponent << 23)).bitcast();
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let series = polynomial(ratio * ratio, [2.0, 2.0 / 3.0, 2.0 / 5.0, 2.0 / 7.0, 2.0 / 9.0]);
    exponent.to_float::<f32x16<S>>() * std::f32::consts::LN_2 + ratio * series
}

/// `2^-halvings`, within 3 units in the last place. It is 0 from 50 halvings on, and 1 below none.
#[inline(always)]
pub fn decayed<S: Simd>(halvings: f32x16<S>) -> f32x16<S> {
    const ROUNDER: f32 = (3u32 << 22) as f32;
    const MOST: f32 = 50.0;
    let exponent = -at_most(at_least(halvings, 0.0), MOST);
    let rounded = exponent + ROUNDER;
    let rest = (exponent - (rounded - ROUNDER)) * std::f32::consts::LN_2;
    let whole: i32x16<S> = rounded.bitcast();
    let scale: f32x16<S> = ((whole + 127) << 23).bitcast();
    let terms =
        [1.0, 1.0, 1.0 / 2.0, 1.0 / 6.0, 1.0 / 24.0, 1.0 / 120.0, 1.0 / 720.0, 1.0 / 5040.0];
    halvings
        .simd_lt(MOST)
        .select(scale * polynomial(rest, terms), f32x16::splat(halvings.simd, 0.0))
}

/// On integers and without an early exit, so that it vectorises well.
#[inline(always)]
pub fn all_finite(values: &[f32]) -> bool {
    // Only an exponent of all ones carries into the sign.
    let carry =
        |value: &f32| (value.to_bits() & f32::INFINITY.to_bits()) + f32::MIN_POSITIVE.to_bits();
    values.iter().fold(0, |any, value| any | carry(value)) >> 31 == 0
}

/// Sixteen values as two vectors of `f64`.
#[inline(always)]
pub fn widen<S: Simd>(x: f32x16<S>) -> [f64x8<S>; 2] {
    let (low, high) = x.widen();
    [low, high]
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;

    use super::*;
    use crate::numeric::simd::level;

    #[test]
    fn functions_agree_with_libm() {
        for step in -1450..1450 {
            let x = f64::from(step) * 0.01 + 1e-7;
            let pairs = dispatch!(level(), simd => {
                let lanes = f64x8::splat(simd, x);
                [
                    ("exp", exp(lanes * 20.0)[0], libm::exp(x * 20.0)),
                    ("exp_m1", exp_m1(lanes)[0], libm::expm1(x)),
                    ("tanh", tanh(lanes)[0], libm::tanh(x)),
                    ("softplus", softplus(lanes)[0], libm::log1p(libm::exp(x))),
                    ("cdf", normal_cdf(lanes)[0], 0.5 * libm::erfc(-x / 2f64.sqrt())),
                    ("sin", sin(lanes * 1e5)[0], libm::sin(x * 1e5)),
                ]
            });
            for (name, got, expected) in pairs {
                assert!((got / expected - 1.0).abs() < 1e-10, "{name} at {x}: {got}, {expected}");
            }
        }
    }

    #[test]
    fn ln_agrees_with_libm() {
        for step in 1..5000 {
            let x = libm::expf(step as f32 * -0.01);
            let got = dispatch!(level(), simd => ln(f32x16::splat(simd, x))[0]);
            let error = f64::from(got) / libm::log(x.into()) - 1.0;
            assert!(error.abs() < 2.0 * f64::from(f32::EPSILON), "ln {x}: {got}");
        }
    }
}
