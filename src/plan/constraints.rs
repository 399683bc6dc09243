//! Variables that must stay below others, such as `V_reset` below `V_th`.
//!
//! An Update may set one of such a pair, so the plan remembers both. It keeps a distribution rather
//! than its draws, and repeats the shards' draws only where the bounds leave a doubt.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Plan;
use super::check::{quote, show};
use super::groups::Group;
use super::ranges::overlaps;
use crate::error::{Error, Result};
use crate::model::Model;
use crate::numeric::random::{Draws, Purpose};
use crate::order::{Distribution, Selection, Setting, Values};

/// The neurons compared at a time.
const CHUNK: u32 = 4096;

/// One variable's values over a range of neurons.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) enum Column {
    Same(f64),
    Drawn { distribution: Distribution, seed: u64, ordinal: u32 },
    Listed { first: u32, values: Arc<[f64]> },
}

impl Column {
    /// No value lies outside these.
    fn bounds(&self) -> (f64, f64) {
        match *self {
            Self::Same(value) => (value, value),
            Self::Drawn { distribution, .. } => match distribution {
                Distribution::Uniform { min, max } | Distribution::Normal { min, max, .. } => {
                    (min, max)
                }
            },
            Self::Listed { .. } => (f64::NEG_INFINITY, f64::INFINITY),
        }
    }

    fn values(&self, variable: u8, neurons: Range<u32>) -> Vec<f64> {
        match self {
            Self::Same(value) => vec![*value; neurons.len()],
            Self::Drawn { distribution, seed, ordinal } => {
                let mut values = Vec::new();
                let draws = Draws::new(*seed, Purpose::Variable(variable), *ordinal);
                draws.values(distribution, neurons, &mut values);
                values
            }
            Self::Listed { first, values } => {
                values[(neurons.start - first) as usize..][..neurons.len()].to_vec()
            }
        }
    }
}

/// Compares as the shards will, in `f32`.
fn is_below(lower: f64, upper: f64) -> bool {
    (lower as f32) < (upper as f32)
}

impl Plan {
    /// Records the present edit's settings, and refuses them if they break a constraint.
    pub(super) fn constrain(
        &mut self,
        model: &Model,
        neurons: &Selection,
        settings: &[Setting],
    ) -> Result<()> {
        for &(lower, upper) in model.below {
            let mut changed = None;
            for setting in settings.iter().filter(|s| s.variable == lower || s.variable == upper) {
                self.remember(neurons, setting);
                changed = Some(setting);
            }
            let Some(setting) = changed else { continue };
            let living = self.living(neurons);
            let breach = |range: &Range<u32>| self.find_breach(model, (lower, upper), range);
            if let Some((neuron, low, high)) = living.ranges().iter().find_map(breach) {
                let name = |variable: u8| model.variables[usize::from(variable)].name;
                let map = if matches!(setting.values, Values::Same(_)) { "params" } else { "vary" };
                let (lower, upper, neuron) = (name(lower), name(upper), self.name_of(neuron));
                let message = format!(
                    "{lower} must stay below {upper}, but {} would have {} and {}; change either, \
                     or both in one call",
                    quote(&neuron),
                    show(low),
                    show(high)
                );
                return Err(Error::invalid(format!("{map}.{}", name(setting.variable)), message));
            }
        }
        Ok(())
    }

    /// Gives each range just its own part of a list that was split, so that storing repeats none.
    pub(super) fn narrow_constraints(&mut self) {
        for (&variable, map) in &mut self.constrained {
            let narrow = |(range, column): (&Range<u32>, &Column)| {
                let narrowed = match column {
                    Column::Listed { values, .. } if values.len() > range.len() => {
                        let values = column.values(variable, range.clone()).into();
                        Column::Listed { first: range.start, values }
                    }
                    whole => whole.clone(),
                };
                (range.clone(), narrowed)
            };
            *map = map.iter().map(narrow).collect();
        }
    }

    pub(super) fn forget_constraints(&mut self, group: &Group) {
        for variable in group.model().below.iter().flat_map(|&(lower, upper)| [lower, upper]) {
            self.set_column(variable, group.neurons(), None);
        }
    }

    fn set_column(&mut self, variable: u8, neurons: Range<u32>, column: Option<Column>) {
        self.paint(move |plan| plan.constrained.entry(variable).or_default(), neurons, column);
    }

    fn remember(&mut self, neurons: &Selection, setting: &Setting) {
        let (seed, ordinal) = (self.tally.seed, self.tally.ordinal);
        for (position, range) in neurons.placed_ranges() {
            let column = match &setting.values {
                Values::Same(value) => Column::Same(*value),
                &Values::Drawn(distribution) => Column::Drawn { distribution, seed, ordinal },
                Values::Listed(values) => Column::Listed {
                    first: range.start,
                    values: values[position as usize..][..range.len()].into(),
                },
            };
            self.set_column(setting.variable, range, Some(column));
        }
    }

    /// The columns that together cover `neurons`.
    fn columns(
        &self,
        model: &Model,
        variable: u8,
        neurons: &Range<u32>,
    ) -> Vec<(Range<u32>, Column)> {
        let default = Column::Same(model.variables[usize::from(variable)].default);
        let Some(map) = self.constrained.get(&variable) else {
            return vec![(neurons.clone(), default)];
        };
        let set = overlaps(map, neurons.clone()).map(|(range, column)| (range, column.clone()));
        set.chain(map.gaps(neurons).map(|gap| (gap, default.clone()))).collect()
    }

    /// A neuron whose two variables are out of order, with their values.
    fn find_breach(
        &self,
        model: &Model,
        (lower, upper): (u8, u8),
        neurons: &Range<u32>,
    ) -> Option<(u32, f64, f64)> {
        for (range, low) in self.columns(model, lower, neurons) {
            for (range, high) in self.columns(model, upper, &range) {
                if is_below(low.bounds().1, high.bounds().0) {
                    continue;
                }
                for start in range.clone().step_by(CHUNK as usize) {
                    let chunk = start..range.end.min(start + CHUNK);
                    let (lows, highs) =
                        (low.values(lower, chunk.clone()), high.values(upper, chunk));
                    if let Some(at) = (0..lows.len()).find(|&at| !is_below(lows[at], highs[at])) {
                        return Some((start + at as u32, lows[at], highs[at]));
                    }
                }
            }
        }
        None
    }
}
