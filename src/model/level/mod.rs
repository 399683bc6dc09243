//! Models that emit a level.

use super::{Form, Kind, Level, Model, Role, Slope, Variable};

/// An activation from a formula on vectors of `f64`, whose result is rounded once to `f32`.
macro_rules! activation {
    (|$x:ident| $formula:expr) => {
        activation!(|$x, _shape| $formula)
    };
    (|$x:ident, $shape:ident| $formula:expr) => {
        |xs: &mut [f32], shape: f32| {
            let $shape = f64::from(shape);
            fearless_simd::dispatch!($crate::numeric::simd::level(), simd => {
                for chunk in xs.chunks_mut(8) {
                    let $x = $crate::model::level::load(simd, chunk);
                    $crate::model::level::store($formula, chunk);
                }
            })
        }
    };
}

pub mod elementary;
pub mod leaky;
pub mod piecewise;
pub mod rectifying;
pub mod saturating;
pub mod softmax;
#[cfg(test)]
mod tests;

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, f64x8};

use crate::numeric::lines;

type Activate = fn(&mut [f32], f32);

const BIAS: Variable = Variable::new("bias", "", 0.0, "Added to the input.");

/// Every activation calls its parameter `alpha`, so that `leaky` can serve them all.
const fn alpha(default: f64, description: &'static str) -> Variable {
    Variable::new("alpha", "", default, description)
}

const fn model(
    name: &'static str,
    description: &'static str,
    variables: &'static [Variable],
    level: Level,
) -> Model {
    Model { name, description, weight_unit: "", variables, below: &[], kind: Kind::Level(level) }
}

/// A model with a bias alone.
const fn plain(
    name: &'static str,
    description: &'static str,
    activate: Activate,
    slope: Slope,
) -> Model {
    model(
        name,
        description,
        &[BIAS],
        Level { roles: &[Role::Bias], form: Form::Plain, activate, slope: Some(slope) },
    )
}

/// A model with a bias and an [`alpha`].
const fn shaped(
    name: &'static str,
    description: &'static str,
    variables: &'static [Variable; 2],
    activate: Activate,
    slope: Slope,
) -> Model {
    let roles = &[Role::Bias, Role::Shape];
    model(
        name,
        description,
        variables,
        Level { roles, form: Form::Plain, activate, slope: Some(slope) },
    )
}

fn map(xs: &mut [f32], f: impl Fn(f32) -> f32) {
    for x in xs {
        *x = f(*x);
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, chunk: &[f32]) -> f64x8<S> {
    // A lone value is common, and would stall on its way through a padded copy.
    if let &[x] = chunk {
        return f64x8::splat(simd, x.into());
    }
    let (low, high) = f32x8::simd_from(simd, lines::padded::<_, 8>(chunk)).widen();
    low.combine(high)
}

#[inline(always)]
fn store<S: Simd>(values: f64x8<S>, chunk: &mut [f32]) {
    let (low, high) = values.split();
    let values: f32x8<S> = low.narrow(high);
    match chunk {
        [x] => *x = values[0],
        _ => lines::store(*values, chunk),
    }
}
