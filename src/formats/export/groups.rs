//! The neurons and synapses that exported commands describe.

use std::collections::{BTreeMap, HashMap};
use std::io::Result;
use std::ops::Range;

use super::unexpected;
use crate::order::Selection;
use crate::proto::v1::connect_request::{Delays, Rule, Weights};
use crate::proto::v1::{self as pb, command::Kind, distribution};

pub struct Group {
    /// Less its parameters. Its external weights are one neuron's, or each neuron's in turn.
    pub spawn: pb::SpawnRequest,
    /// Each with one value for all neurons, or one for each.
    pub parameters: BTreeMap<String, Vec<f64>>,
    pub living: Vec<bool>,
    pub silenced: Vec<bool>,
}

/// Some neurons, by the number of their group and their indices in it.
#[derive(Clone)]
pub struct Selected {
    pub group: usize,
    pub indices: Selection,
}

#[derive(Default)]
pub struct Groups {
    pub all: Vec<Group>,
    numbers: HashMap<String, usize>,
}

/// One synapse, between indices in its two groups.
pub struct Synapse {
    pub source: u32,
    pub target: u32,
    pub weight: f64,
    pub delay_ms: f64,
}

/// An entry of a list that has one value for all, or one for each.
pub fn one_or_each<T: Copy>(values: &[T], at: usize) -> T {
    values[if values.len() == 1 { 0 } else { at }]
}

fn listed(distribution: &pb::Distribution) -> Result<&[f64]> {
    match &distribution.kind {
        Some(distribution::Kind::List(list)) => Ok(&list.values),
        _ => Err(unexpected()),
    }
}

/// One for all synapses, or one for each.
pub fn weights(connect: &pb::ConnectRequest) -> Result<&[f64]> {
    match connect.weights.as_ref().ok_or_else(unexpected)? {
        Weights::Weight(weight) => Ok(std::slice::from_ref(weight)),
        Weights::WeightFrom(given) => listed(given),
    }
}

/// Likewise.
pub fn delays_ms(connect: &pb::ConnectRequest) -> Result<&[f64]> {
    match &connect.delays {
        Some(Delays::DelayMs(ms)) => Ok(std::slice::from_ref(ms)),
        Some(Delays::DelayMsFrom(given)) => listed(given),
        _ => Err(unexpected()),
    }
}

/// Visits the synapses of a Connect between two selections, unless it is a convolution.
pub fn each_synapse(
    connect: &pb::ConnectRequest,
    [sources, targets]: &[Selected; 2],
    mut visit: impl FnMut(Synapse),
) -> Result<()> {
    let (weights, delays_ms) = (weights(connect)?, delays_ms(connect)?);
    let (sources, targets, mut at) = (&sources.indices, &targets.indices, 0);
    let mut join = |(source, target)| {
        let (weight, delay_ms) = (one_or_each(weights, at), one_or_each(delays_ms, at));
        visit(Synapse { source, target, weight, delay_ms });
        at += 1;
    };
    match &connect.rule {
        Some(Rule::Pairs(pairs)) => {
            let (source_at, target_at) = (sources.neuron_at(), targets.neuron_at());
            for (&source, &target) in pairs.sources.iter().zip(&pairs.targets) {
                join(source_at(source).zip(target_at(target)).ok_or_else(unexpected)?);
            }
        }
        Some(Rule::OneToOne(_)) => sources.iter().zip(targets.iter()).for_each(join),
        Some(Rule::AllToAll(_)) => {
            targets.iter().flat_map(|to| sources.iter().map(move |from| (from, to))).for_each(join);
        }
        _ => return Err(unexpected()),
    }
    Ok(())
}

impl Group {
    pub fn count(&self) -> usize {
        self.living.len()
    }

    pub fn living_indices(&self) -> impl Iterator<Item = usize> {
        (0..self.count()).filter(|&index| self.living[index])
    }

    pub fn is_whole(&self, indices: &Selection) -> bool {
        matches!(indices.ranges(), [all] if all.len() == self.count())
    }

    fn update(&mut self, indices: &Selection, update: &pb::UpdateRequest) -> Result<()> {
        let (count, indices) = (self.count(), || indices.iter().map(|index| index as usize));
        for (name, given) in &update.vary {
            let values = self.parameters.get_mut(name).ok_or_else(unexpected)?;
            values.resize(count, values[0]);
            indices().zip(listed(given)?).for_each(|(index, &value)| values[index] = value);
        }
        if let Some(inputs) = self.spawn.inputs.filter(|_| !update.weights.is_empty()) {
            let (weights, inputs) = (&mut self.spawn.weights, inputs as usize);
            if weights.len() == inputs {
                *weights = weights.repeat(count);
            }
            for (index, own) in indices().zip(update.weights.chunks_exact(inputs)) {
                weights[index * inputs..][..inputs].copy_from_slice(own);
            }
        }
        if let Some(silenced) = update.silenced {
            indices().for_each(|index| self.silenced[index] = silenced);
        }
        Ok(())
    }
}

impl Groups {
    /// Follows a command about neurons, and ignores any other.
    pub fn apply(&mut self, command: Kind) -> Result<()> {
        match command {
            Kind::Spawn(mut spawn) => {
                let mut parameters = BTreeMap::new();
                for (name, value) in std::mem::take(&mut spawn.params) {
                    parameters.insert(name, vec![value]);
                }
                for (name, given) in std::mem::take(&mut spawn.vary) {
                    parameters.insert(name, listed(&given)?.to_vec());
                }
                let count = spawn.count.ok_or_else(unexpected)? as usize;
                self.numbers.insert(spawn.name.clone(), self.all.len());
                let (living, silenced) = (vec![true; count], vec![false; count]);
                self.all.push(Group { spawn, parameters, living, silenced });
            }
            Kind::Update(update) => {
                for selector in &update.neurons {
                    let Selected { group, indices } = self.select(selector)?;
                    self.all[group].update(&indices, &update)?;
                }
            }
            Kind::Terminate(terminate) => {
                for selector in &terminate.neurons {
                    let Selected { group, indices } = self.select(selector)?;
                    indices.iter().for_each(|index| self.all[group].living[index as usize] = false);
                }
            }
            _ => {}
        }
        Ok(())
    }

    pub fn neurons(&self) -> u64 {
        self.all.iter().map(|group| group.living_indices().count() as u64).sum()
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.numbers.get(name).copied()
    }

    pub fn whole(&self, group: usize) -> Selected {
        Selected { group, indices: (0..self.all[group].count() as u32).into() }
    }

    /// Reads a name, with or without indices and slices.
    pub fn select(&self, selector: &str) -> Result<Selected> {
        let (name, items) = selector.split_once('[').unzip();
        let group = self.find(name.unwrap_or(selector)).ok_or_else(unexpected)?;
        let Some(items) = items else { return Ok(self.whole(group)) };
        let range = |item: &str| -> Option<Range<u32>> {
            let range = match item.split_once(':') {
                Some((start, end)) => start.parse().ok()?..end.parse().ok()?,
                None => item.parse().ok().map(|index: u32| index..index.saturating_add(1))?,
            };
            (range.end as usize <= self.all[group].count()).then_some(range)
        };
        let indices = items.trim_end_matches(']').split(',').map(range).collect::<Option<_>>();
        Ok(Selected { group, indices: indices.ok_or_else(unexpected)? })
    }

    pub fn ends(&self, source: &str, target: &str) -> Result<[Selected; 2]> {
        Ok([self.select(source)?, self.select(target)?])
    }
}
