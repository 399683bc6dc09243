//! What an export must know of the groups.

use std::ops::Range;

use super::Plan;
use super::groups::Group;
use super::ranges::overlaps;
use super::spawn::COMBINES;
use crate::error::Result;
use crate::model::{self, Model};
use crate::numeric::random::{Draws, Purpose};
use crate::order::{Combine, Selection, Values};
use crate::proto::v1 as pb;

/// A group, less all that only the shards know.
pub struct Outline {
    /// Has `inputs` if the group was given external weights, but not the weights.
    pub spawn: pb::SpawnRequest,
    pub model: &'static Model,
    pub neurons: Range<u32>,
    pub terminated: Selection,
    pub silenced: Selection,
}

impl Plan {
    /// The groups in order of creation.
    pub fn outlines(&self) -> impl Iterator<Item = Outline> {
        self.groups.values().map(|group| {
            let neurons = group.neurons();
            let silenced = overlaps(&self.silenced, neurons.clone()).map(|(range, ())| range);
            Outline {
                spawn: self.bare_spawn(group),
                model: group.model(),
                terminated: Selection::clone(&self.dead(&neurons.clone().into())),
                silenced: self.living(&silenced.collect()),
                neurons,
            }
        })
    }

    fn bare_spawn(&self, group: &Group) -> pb::SpawnRequest {
        let is_used = |it: &&(&str, Combine)| it.1 == group.combine && it.1 != Combine::Sum;
        let labels = group.labels.iter().flat_map(|labels| labels.iter());
        pb::SpawnRequest {
            name: self.title(group),
            model: group.model().name.into(),
            count: Some(group.count),
            inputs: group.is_weighted.then_some(group.inputs),
            labels: labels.map(str::to_owned).collect(),
            combine: COMBINES.iter().find(is_used).map_or("", |it| it.0).into(),
            activation: if group.is_leaky() { model::get(group.activation).name } else { "" }
                .into(),
            ..Default::default()
        }
    }

    /// The state variables that a Reset would set in a group, with one value for all or for each.
    pub fn initial_state(&self, first: u32) -> Vec<(&'static str, Vec<f64>)> {
        let Some(state) = self.initial_states.get(&first) else { return Vec::new() };
        let (group, mut variables) = (&self.groups[&first], Vec::new());
        for setting in &state.settings {
            let mut values = Vec::new();
            match &setting.values {
                Values::Same(value) => values.push(*value),
                Values::Listed(list) => values.clone_from(list),
                Values::Drawn(distribution) => {
                    let purpose = Purpose::Variable(setting.variable);
                    let draws = Draws::new(self.seed(), purpose, state.ordinal);
                    draws.values(distribution, group.neurons(), &mut values);
                }
            }
            variables.push((group.model().variables[usize::from(setting.variable)].name, values));
        }
        variables
    }

    /// A selector, by index, of some neurons of one group.
    pub fn selector(&self, neurons: &[Range<u32>]) -> String {
        let group = self.group_of(neurons[0].start).expect("the neurons have a group");
        let item = |range: &Range<u32>| match range.len() {
            1 => (range.start - group.first).to_string(),
            _ => format!("{}:{}", range.start - group.first, range.end - group.first),
        };
        match neurons {
            [all] if *all == group.neurons() => self.title(group),
            _ => {
                let items: Vec<_> = neurons.iter().map(item).collect();
                format!("{}[{}]", self.title(group), items.join(","))
            }
        }
    }

    /// Rewrites a request's selectors as [`Self::selector`] would write them.
    pub fn by_index(&self, field: &str, selectors: &[String]) -> Result<Vec<String>> {
        let selections = self.select_each(field, selectors)?;
        Ok(selections.iter().map(|selected| self.selector(selected.neurons.ranges())).collect())
    }

    /// A name that begins with `stem`, and that no group has.
    pub fn unused_name(&self, mut stem: String) -> String {
        while self.names.contains_key(stem.as_str()) {
            stem.push('_');
        }
        stem
    }

    /// The end of the last group that spikes, or 0.
    pub fn end_of_spiking(&self) -> u32 {
        let last = self.groups.values().rfind(|group| group.model().is_spiking());
        last.map_or(0, |group| group.neurons().end)
    }

    /// Whether a target sums the synapses between these groups in order of their creation, rather
    /// than in order of their sources.
    pub fn sums_by_creation(&self, (source, target): (u32, u32)) -> bool {
        let (source, target) = (&self.groups[&source], &self.groups[&target]);
        !source.model().is_spiking() || target.combine != Combine::Sum || target.has_stores()
    }

    /// False once one Disconnect has cut the whole of the convolution that `connect` made.
    pub fn has_kernel(&self, groups: (u32, u32), connect: u32) -> bool {
        self.kernels(groups).any(|(ordinal, _)| ordinal == connect)
    }
}
