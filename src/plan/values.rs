//! Checks of numbers, lists and distributions against a range.

use std::ops::Range;

use super::check::{refuse, show};
use super::limits::MAX_DISTRIBUTION_VALUE;
use crate::error::{Error, Result};
use crate::model::Variable;
use crate::numeric::random::Sampler;
use crate::order::{Distribution, Values};
use crate::proto::v1::{self as pb, distribution};

/// The values that a quantity may take.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub min: f64,
    pub max: f64,
    pub min_exclusive: bool,
    pub whole: bool,
    pub unit: &'static str,
    /// The bounds of a normal distribution that gives none.
    pub tails: (f64, f64),
}

/// The list that a distribution may be.
pub(super) enum ListShape {
    /// None, for the reason given.
    Refused(&'static str),
    /// `len` values, one for `each`, of which `part` is wanted.
    Expected { len: u64, each: &'static str, part: Range<u64> },
}

impl ListShape {
    pub fn whole(len: u64, each: &'static str) -> Self {
        Self::Expected { len, each, part: 0..len }
    }
}

impl Bounds {
    /// Any number that an `f32` holds.
    pub const WEIGHT: Self = Self {
        min: f32::MIN as f64,
        max: f32::MAX as f64,
        min_exclusive: false,
        whole: false,
        unit: "",
        tails: (f64::NEG_INFINITY, f64::INFINITY),
    };

    pub const fn between(min: f64, max: f64) -> Self {
        Self { min, max, ..Self::WEIGHT }
    }

    pub fn of(variable: &Variable) -> Self {
        let Variable { min, max, min_exclusive, whole, unit, .. } = *variable;
        // Shards hold values as `f32`, in which an excluded bound must stay excluded.
        let least = match (min_exclusive, min == 0.0) {
            (false, _) => min,
            (true, true) => f32::MIN_POSITIVE.into(),
            (true, false) => (min as f32).next_up().into(),
        };
        Self { min, max, min_exclusive, whole, unit, tails: (least, max) }
    }

    pub fn number(&self, value: f64) -> Result<f64> {
        let least = if self.min_exclusive { self.tails.0 } else { self.min };
        if (least..=self.max).contains(&value) && !(self.whole && value.fract() != 0.0) {
            return Ok(value);
        }
        let kind = if self.whole { "a whole number" } else { "a finite number" };
        let (from, to) = if self.min_exclusive { ("above", "and up to") } else { ("from", "to") };
        let (value, min, max) = (show(value), show(self.min), show(self.max));
        let range = format!("{from} {min} {to} {max} {}", self.unit);
        refuse(format!("{value} is out of range; give {kind} {}", range.trim_end()))
    }

    pub fn values(&self, given: &pb::Distribution, shape: &ListShape) -> Result<Values> {
        let (field, values) = match &given.kind {
            None => return refuse("the distribution is empty; give uniform, normal or list"),
            Some(distribution::Kind::Glorot(_) | distribution::Kind::He(_)) => {
                return refuse(
                    "glorot and he are for Connect's weights; give uniform, normal or list",
                );
            }
            Some(distribution::Kind::List(list)) => ("list", self.list(&list.values, shape)),
            Some(_) if self.whole => return refuse("whole numbers cannot be drawn; give a list"),
            Some(distribution::Kind::Uniform(uniform)) => ("uniform", self.uniform(uniform)),
            Some(distribution::Kind::Normal(normal)) => ("normal", self.normal(normal)),
        };
        values.map_err(|error| error.within(field))
    }

    fn list(&self, values: &[f64], shape: &ListShape) -> Result<Values> {
        let part = match shape {
            ListShape::Refused(reason) => return refuse(*reason),
            ListShape::Expected { len, each, .. } if values.len() as u64 != *len => {
                let given = values.len();
                let message = format!("{given} values are given; give {len}, one for each {each}");
                return Err(Error::invalid("values", message));
            }
            ListShape::Expected { part, .. } => part.start as usize..part.end as usize,
        };
        for at in part.clone() {
            self.number(values[at]).map_err(|error| error.within(&format!("values[{at}]")))?;
        }
        Ok(Values::Listed(values[part].to_vec()))
    }

    fn uniform(&self, uniform: &distribution::Uniform) -> Result<Values> {
        let (min, max) = (self.bound("min", uniform.min)?, self.bound("max", uniform.max)?);
        check_order(min, max)?;
        if min == max {
            return Ok(Values::Same(min));
        }
        Ok(Values::Drawn(Distribution::Uniform { min, max }))
    }

    fn normal(&self, normal: &distribution::Normal) -> Result<Values> {
        let mean = moderate("mean", normal.mean)?;
        let std = moderate("std", normal.std)?;
        if std < 0.0 {
            return Err(Error::invalid(
                "std",
                format!("{} is negative; give 0 or more", show(std)),
            ));
        }
        let min = normal.min.map_or(Ok(self.tails.0), |min| self.bound("min", min))?;
        let max = normal.max.map_or(Ok(self.tails.1), |max| self.bound("max", max))?;
        check_order(min, max)?;
        let drawn = Distribution::Normal { mean, std, min, max };
        if std == 0.0 && (min..=max).contains(&mean) {
            Ok(Values::Same(mean))
        } else if std > 0.0 && min < max && Sampler::is_drawable(&drawn) {
            Ok(Values::Drawn(drawn))
        } else {
            let (min, max) = (show(min), show(max));
            refuse(format!(
                "practically no draw lies from {min} to {max}; move the mean there, or widen std \
                 or the bounds"
            ))
        }
    }

    fn bound(&self, field: &str, value: f64) -> Result<f64> {
        moderate(field, self.number(value).map_err(|error| error.within(field))?)
    }
}

fn moderate(field: &str, value: f64) -> Result<f64> {
    let max = MAX_DISTRIBUTION_VALUE;
    let bounds = Bounds::between(-max, max);
    bounds.number(value).map_err(|error| error.within(field))
}

fn check_order(min: f64, max: f64) -> Result<()> {
    if min > max {
        let message = format!("{} is above max, {}; give min <= max", show(min), show(max));
        return Err(Error::invalid("min", message));
    }
    Ok(())
}

/// A request's `weight`.
pub(super) fn weight(value: f64) -> Result<Values> {
    Bounds::WEIGHT.number(value).map(Values::Same).map_err(|error| error.within("weight"))
}

/// A request's `weight_from`.
pub(super) fn weight_from(given: &pb::Distribution, shape: &ListShape) -> Result<Values> {
    Bounds::WEIGHT.values(given, shape).map_err(|error| error.within("weight_from"))
}

/// What `glorot` or `he` stands for, given the synapses into a target and out of a source.
pub(super) fn initial_weights(
    given: &pb::Distribution,
    (fan_in, fan_out): (f64, f64),
) -> Option<Values> {
    let (fan_in, fan_out) = (fan_in.max(1.0), fan_out.max(1.0));
    let (bound, std) = ((6.0 / (fan_in + fan_out)).sqrt(), (2.0 / fan_in).sqrt());
    Some(Values::Drawn(match given.kind.as_ref()? {
        distribution::Kind::Glorot(_) => Distribution::Uniform { min: -bound, max: bound },
        distribution::Kind::He(_) => {
            Distribution::Normal { mean: 0.0, std, min: f64::NEG_INFINITY, max: f64::INFINITY }
        }
        _ => return None,
    }))
}

/// Cuts a list that follows a request's pairs down to those that are `kept`.
pub(super) fn keep<T: Copy>(list: &mut Vec<T>, kept: &[(usize, u32, u32)]) {
    if kept.len() < list.len() {
        *list = kept.iter().map(|&(at, ..)| list[at]).collect();
    }
}
