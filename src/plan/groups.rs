//! Groups: their records, ids and labels, and which of their neurons live.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::Plan;
use super::check::{check_text, quote};
use super::limits::MAX_LABEL_BYTES;
use super::ranges::overlaps;
use crate::error::{Error, Result};
use crate::model::{self, Form, Inlet, Model};
use crate::order::{Combine, ModelId, NeuronSet, Selection};
use crate::proto::v1 as pb;

/// The neurons of one Spawn. The record is small, since a network may have millions.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Group {
    pub first: u32,
    pub count: u32,
    pub terminated: u32,
    /// The external inputs of each neuron.
    pub inputs: u32,
    /// Whether a Spawn or Update has given it external weights.
    pub is_weighted: bool,
    pub model: ModelId,
    /// The model whose function gives the output.
    pub activation: ModelId,
    pub combine: Combine,
    pub name: Option<Arc<str>>,
    pub labels: Option<Arc<Labels>>,
}

impl Group {
    pub fn neurons(&self) -> Range<u32> {
        self.first..self.first + self.count
    }

    pub fn model(&self) -> &'static Model {
        model::get(self.model)
    }

    pub fn label_of(&self, neuron: u32) -> Option<&str> {
        Some(&self.labels.as_ref()?.texts[(neuron - self.first) as usize])
    }

    /// Whether the group computes as a whole, and so has one shard and one stage.
    pub fn is_indivisible(&self) -> bool {
        self.model().level().is_some_and(|level| matches!(level.form, Form::Softmax))
    }

    pub fn is_leaky(&self) -> bool {
        self.model().level().is_some_and(|level| matches!(level.form, Form::Leaky))
    }

    pub fn is_stateful(&self) -> bool {
        self.model().is_spiking() || self.is_leaky()
    }

    pub fn has_stores(&self) -> bool {
        self.model().spiking().is_some_and(|spiking| matches!(spiking.inlet, Inlet::Stores))
    }

    /// Refuses a field that would give input to a model that takes none.
    pub fn check_takes_input(&self, field: &str) -> Result<()> {
        if self.model().spiking().is_some_and(|spiking| matches!(spiking.inlet, Inlet::None)) {
            let name = self.model().name;
            let message =
                format!("{name} neurons take no input; drive them by spike_times or Pass");
            return Err(Error::invalid(field, message));
        }
        Ok(())
    }
}

/// A group's distinct labels.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Labels {
    texts: Vec<String>,
    /// Indices in order of their text.
    sorted: Vec<u32>,
}

impl Labels {
    pub fn new(texts: &[String]) -> Result<Self> {
        for (index, text) in texts.iter().enumerate() {
            let field = || format!("labels[{index}]");
            if text.is_empty() {
                return Err(Error::invalid(field(), "a label is empty; give every neuron one"));
            }
            check_text(text, MAX_LABEL_BYTES).map_err(|error| error.within(&field()))?;
        }
        let text = |index: u32| &texts[index as usize];
        let mut sorted: Vec<u32> = (0..texts.len() as u32).collect();
        sorted.sort_by_key(|&index| text(index));
        if let Some(&[one, other]) = sorted.windows(2).find(|two| text(two[0]) == text(two[1])) {
            let message =
                format!("{} is also labels[{one}]; make labels distinct", quote(text(one)));
            return Err(Error::invalid(format!("labels[{other}]"), message));
        }
        Ok(Self { texts: texts.to_vec(), sorted })
    }

    pub fn find(&self, label: &str) -> Option<u32> {
        let found = self.sorted.binary_search_by_key(&label, |&index| &self.texts[index as usize]);
        found.ok().map(|at| self.sorted[at])
    }

    pub fn iter(&self) -> impl Iterator<Item = &str> {
        self.texts.iter().map(String::as_str)
    }
}

/// Group UUIDs: the network's random one with the group's key mixed into its leading 32 bits.
/// They need neither storage nor an index, and a replay with the same base gives the same ones.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Ids(u128);

impl Ids {
    const KEY_SHIFT: u32 = 96;

    pub fn random() -> Self {
        Self(Uuid::new_v4().as_u128())
    }

    pub fn text(self, group: u32) -> String {
        let id = Uuid::from_u128(self.0 ^ (u128::from(group) << Self::KEY_SHIFT));
        id.hyphenated().encode_lower(&mut Uuid::encode_buffer()).to_owned()
    }

    /// The key of the group that has, had or will have this id.
    pub fn key(self, text: &str) -> Option<u32> {
        let mixed = Uuid::try_parse(text).ok()?.as_u128() ^ self.0;
        (mixed.trailing_zeros() >= Self::KEY_SHIFT).then_some((mixed >> Self::KEY_SHIFT) as u32)
    }
}

impl Plan {
    /// The first groups, in order of creation.
    pub fn groups(&self, limit: usize) -> Vec<pb::Group> {
        let described = |group: &Group| {
            self.describe(group, self.nodes_of(&self.shards_of(&group.neurons().into())))
        };
        self.groups.values().take(limit).map(described).collect()
    }

    /// A selector of one neuron.
    pub fn name_of(&self, neuron: u32) -> String {
        let Some(group) = self.group_of(neuron) else {
            return format!("terminated neuron {neuron}");
        };
        let title = self.title(group);
        match group.label_of(neuron) {
            Some(label) => format!("{title}/{label}"),
            None if group.count == 1 => title,
            None => format!("{title}[{}]", neuron - group.first),
        }
    }

    pub(super) fn describe(&self, group: &Group, nodes: Vec<String>) -> pb::Group {
        pb::Group {
            id: self.ids.text(group.first),
            name: group.name.as_deref().unwrap_or_default().to_owned(),
            model: group.model().name.to_owned(),
            count: group.count,
            nodes,
            inputs: group.inputs,
            terminated: group.terminated,
            ..pb::Group::default()
        }
    }

    /// A group's name, or its UUID if it has none.
    pub(super) fn title(&self, group: &Group) -> String {
        group.name.as_deref().map_or_else(|| self.ids.text(group.first), str::to_owned)
    }

    pub(super) fn group_of(&self, neuron: u32) -> Option<&Group> {
        let (_, group) = self.groups.range(..=neuron).next_back()?;
        group.neurons().contains(&neuron).then_some(group)
    }

    pub(super) fn add_group(&mut self, group: Group) {
        if let Some(name) = group.name.clone() {
            self.names.insert(name.clone(), group.first);
            self.on_undo(move |plan| _ = plan.names.remove(&name));
        }
        self.put(|plan| &mut plan.groups, group.first, Some(group));
    }

    pub(super) fn remove_group(&mut self, group: &Group) {
        let first = group.first;
        if let Some(name) = group.name.clone() {
            self.names.remove(&name);
            self.on_undo(move |plan| _ = plan.names.insert(name, first));
        }
        self.put(|plan| &mut plan.groups, first, None);
    }

    pub(super) fn any_living(&self, neurons: &Range<u32>) -> bool {
        let dead = self.terminated.get_key_value(&neurons.start);
        !neurons.is_empty() && dead.is_none_or(|(dead, ())| dead.end < neurons.end)
    }

    /// The living among `neurons`, in the same order.
    pub(super) fn living(&self, neurons: &Selection) -> Selection {
        neurons.ranges().iter().flat_map(|range| self.terminated.gaps(range)).collect()
    }

    pub(super) fn dead(&self, neurons: &Selection) -> NeuronSet {
        let ranges = neurons.ranges().iter();
        ranges
            .flat_map(|range| overlaps(&self.terminated, range.clone()))
            .map(|(r, ())| r)
            .collect()
    }
}
