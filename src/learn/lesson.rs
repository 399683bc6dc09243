//! Turns trained parameters back into orders for the shards.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::model::{self, Role};
use crate::order::training::{Inflow, Retune, Sheet, Unit};
use crate::order::{External, NeuronSet, Order, Selection, Setting, Values};

/// Every level model has its bias, or its threshold, first.
const BIAS: u8 = 0;

#[derive(Clone)]
struct Neuron {
    neuron: u32,
    /// -1 for a threshold.
    sign: f32,
    /// The place of its bias, which its external weights follow.
    place: usize,
    inputs: usize,
}

/// Targets with the same sources. Each has its first weight's place, and the step to the next.
type Layout = (Vec<u32>, Vec<(u32, usize, usize)>);

/// Where in the network each trained parameter belongs.
#[derive(Clone, Default)]
pub struct Origins {
    neurons: Vec<Neuron>,
    /// By the ordinal of their Connect.
    synapses: BTreeMap<u32, Vec<Layout>>,
    kernels: BTreeMap<u32, (Range<usize>, Selection)>,
}

impl Origins {
    pub fn add_neuron(&mut self, unit: &Unit, place: usize) {
        let level = model::get(unit.model).level();
        let sign = if level.is_some_and(|it| it.roles[usize::from(BIAS)] == Role::Threshold) {
            -1.0
        } else {
            1.0
        };
        self.neurons.push(Neuron { neuron: unit.neuron, sign, place, inputs: unit.external.len() });
    }

    /// Comes before its inflows.
    pub fn add_kernel(&mut self, connect: u32, places: Range<usize>) {
        self.kernels.insert(connect, (places, Selection::default()));
    }

    pub fn add_inflow(&mut self, target: u32, inflow: &Inflow, first: usize, step: usize) {
        if let Some((_, targets)) = self.kernels.get_mut(&inflow.connect) {
            return targets.push(target..target + 1);
        }
        let layouts = self.synapses.entry(inflow.connect).or_default();
        match layouts.last_mut().filter(|(sources, _)| *sources == inflow.sources) {
            Some((_, targets)) => targets.push((target, first, step)),
            None => layouts.push((inflow.sources.clone(), vec![(target, first, step)])),
        }
    }

    /// Each order with some of the neurons that it is for.
    pub fn orders(&self, values: &[f32]) -> Vec<(NeuronSet, Order)> {
        let selection =
            |these: &[&Neuron]| -> Selection { these.iter().map(|it| it.neuron).collect() };
        let mut neurons: Vec<_> = self.neurons.iter().collect();
        let biases = neurons.iter().map(|it| f64::from(it.sign * values[it.place])).collect();
        let settings = vec![Setting { variable: BIAS, values: Values::Listed(biases) }];
        let all = selection(&neurons);
        let mut orders = vec![(all.to_set(), Order::Set { neurons: all, ordinal: 0, settings })];

        neurons.retain(|it| it.inputs > 0);
        for alike in neurons.chunk_by(|a, b| a.inputs == b.inputs) {
            let weights = alike.iter().flat_map(|it| &values[it.place + 1..][..it.inputs]);
            let external =
                External { inputs: alike[0].inputs as u32, weights: weights.copied().collect() };
            let neurons = selection(alike);
            orders.push((neurons.to_set(), Order::SetExternal { neurons, external }));
        }
        for (&connect, (places, targets)) in &self.kernels {
            let kernel =
                Values::Listed(values[places.clone()].iter().map(|&it| it.into()).collect());
            orders.push((targets.to_set(), Order::SetKernel { connect, ordinal: 0, kernel }));
        }
        for (&connect, layouts) in &self.synapses {
            let sheets: Vec<_> = layouts.iter().map(|layout| sheet(layout, values)).collect();
            let targets = sheets.iter().flat_map(|sheet| &sheet.targets).copied().collect();
            orders.push((targets, Order::Retune(Retune { connect, sheets })));
        }
        orders
    }
}

fn sheet((sources, targets): &Layout, values: &[f32]) -> Sheet {
    let weights = |&(_, first, step): &(u32, usize, usize)| {
        values[first..].iter().step_by(step).take(sources.len())
    };
    Sheet {
        sources: sources.clone(),
        targets: targets.iter().map(|target| target.0).collect(),
        weights: targets.iter().flat_map(weights).copied().collect(),
    }
}
