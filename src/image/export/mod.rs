//! A network as the commands that build it again. No I/O.
//!
//! A rule's draws are keyed by the number of edits before it, which commands cannot set, so synapses
//! are listed as they stand. Only convolutions are taken from the history.

mod convolutions;
mod listing;
mod neurons;
mod synapses;

use std::fmt::Write;

pub use neurons::Neurons;
pub use synapses::{Part, Sweep, Synapses};

use crate::proto::v1::{self as pb, connect_request::Weights};

/// The number with the fewest digits that shards read as `value`.
fn shortest(value: f32, scratch: &mut String) -> f64 {
    if value.fract() == 0.0 && value.abs() < 1e7 {
        return value.into();
    }
    scratch.clear();
    write!(scratch, "{value:e}").expect("writing to memory cannot fail");
    // Rounding twice may give another `f32`, and the digits of the greatest lie beyond it.
    let is_exact = |short: &f64| *short as f32 == value && short.abs() <= f32::MAX.into();
    scratch.parse().ok().filter(is_exact).unwrap_or(value.into())
}

fn shortened(values: impl Iterator<Item = f32>) -> Vec<f64> {
    let mut scratch = String::new();
    values.map(|value| shortest(value, &mut scratch)).collect()
}

/// The value that all have, if there is one.
fn shared<T: PartialEq>(mut values: impl Iterator<Item = T>) -> Option<T> {
    values.next().filter(|first| values.all(|value| value == *first))
}

fn weights(values: impl Iterator<Item = f32> + Clone) -> Weights {
    match shared(values.clone().map(f32::to_bits)) {
        Some(bits) => Weights::Weight(shortest(f32::from_bits(bits), &mut String::new())),
        None => Weights::WeightFrom(shortened(values).into()),
    }
}

/// (source, target) as positions in the groups that begin at these neurons.
fn pairs(ends: impl Iterator<Item = (u32, u32)>, groups: (u32, u32)) -> pb::Pairs {
    let (sources, targets) = ends.map(|it| (it.0 - groups.0, it.1 - groups.1)).unzip();
    pb::Pairs { sources, targets }
}

/// The selectors of the whole groups that begin at these neurons.
fn whole(plan: &crate::plan::Plan, groups: (u32, u32)) -> [String; 2] {
    [groups.0, groups.1].map(|first| plan.selector(plan.group_around(first).as_slice()))
}
