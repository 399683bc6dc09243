//! A network of level neurons as plain lists, and its ticks in `f64`, with ticks of 1 ms.

use std::ops::Range;

use super::functions::Function;
use crate::harness::Api;

#[derive(Default)]
pub struct Graph {
    /// In an order in which every synapse without delay leads forward.
    pub groups: Vec<Group>,
    pub neurons: Vec<Neuron>,
    /// Every weight and bias. The other lists hold positions in this one.
    pub parameters: Vec<f64>,
    pub kernels: Vec<Range<usize>>,
}

pub struct Group {
    pub name: String,
    pub neurons: Range<usize>,
    /// Its neurons, in an order in which every synapse without delay leads forward.
    pub order: Vec<usize>,
    pub function: Function,
    pub combine: &'static str,
    pub is_softmax: bool,
}

pub struct Neuron {
    pub name: String,
    pub group: usize,
    pub role: Role,
    pub bias: usize,
    pub alpha: f64,
    /// The share of the way to its input that its state goes in a tick: 1 unless it is leaky.
    pub gain: f64,
    pub synapses: Vec<Synapse>,
}

#[derive(Clone, PartialEq)]
pub enum Role {
    Computed { stimulus: f64 },
    Stimulated { first_column: usize, weights: Range<usize> },
    Passed { column: usize },
    Constant(f64),
    Terminated,
}

#[derive(Clone, Copy)]
pub struct Synapse {
    pub source: usize,
    pub weight: usize,
    pub delay: usize,
}

/// One sequence so far.
#[derive(Clone)]
pub struct Past {
    /// Of every neuron, tick after tick.
    pub outputs: Vec<f64>,
    /// What each neuron's function was last given.
    pub states: Vec<f64>,
    /// A digest of the side taken at every kink.
    pub path: u64,
    pub steepest: f64,
}

impl Past {
    pub fn at_rest(graph: &Graph) -> Self {
        Self { outputs: Vec::new(), states: vec![0.0; graph.neurons.len()], path: 0, steepest: 0.0 }
    }

    pub fn latest(&self) -> &[f64] {
        &self.outputs[self.outputs.len() - self.states.len()..]
    }

    fn take(&mut self, side: u64) {
        self.path = self.path.wrapping_mul(0x0100_0000_01b3).wrapping_add(side);
    }
}

impl Graph {
    /// The neurons of `g` or `g[1:4]`.
    pub fn select(&self, selector: &str) -> Range<usize> {
        let (name, slice) =
            selector.trim_end_matches(']').split_once('[').unwrap_or((selector, ""));
        let all = &self.groups.iter().find(|group| group.name == name).unwrap().neurons;
        let neuron = |index: &str| all.start + index.parse::<usize>().unwrap();
        slice.split_once(':').map_or(all.clone(), |(start, end)| neuron(start)..neuron(end))
    }

    pub fn tick(&self, parameters: &[f64], row: &[f32], past: &mut Past) {
        let (count, now) = (self.neurons.len(), past.outputs.len());
        past.outputs.resize(now + count, 0.0);
        for group in &self.groups {
            for &at in &group.order {
                past.outputs[now + at] = self.output(at, parameters, row, past);
            }
            if group.is_softmax {
                let outputs = &mut past.outputs[now..][group.neurons.clone()];
                let sum: f64 = outputs.iter().sum();
                outputs.iter_mut().for_each(|output| *output /= sum);
            }
        }
    }

    fn output(&self, at: usize, parameters: &[f64], row: &[f32], past: &mut Past) -> f64 {
        let neuron = &self.neurons[at];
        let stimulus = match &neuron.role {
            Role::Computed { stimulus } => *stimulus,
            Role::Stimulated { first_column, weights } => {
                let pairs = parameters[weights.clone()].iter().zip(&row[*first_column..]);
                pairs.map(|(weight, &value)| weight * f64::from(value)).sum()
            }
            Role::Passed { column } => return row[*column].into(),
            Role::Constant(value) => return *value,
            Role::Terminated => return 0.0,
        };
        let (group, count) = (&self.groups[neuron.group], self.neurons.len());
        let now = past.outputs.len() - count;
        let terms = neuron.synapses.iter().map(|synapse| {
            let then = now.checked_sub(synapse.delay * count);
            parameters[synapse.weight] * then.map_or(0.0, |it| past.outputs[it + synapse.source])
        });
        let first_extreme = |sign: f64| {
            let numbered = terms.clone().enumerate();
            numbered.reduce(|best, next| if sign * next.1 > sign * best.1 { next } else { best })
        };
        let (winner, combined) = match group.combine {
            _ if neuron.synapses.is_empty() => (0, 0.0),
            "sum" => (0, terms.sum()),
            "mean" => (0, terms.sum::<f64>() / neuron.synapses.len() as f64),
            "product" => (0, terms.product()),
            "max" => first_extreme(1.0).unwrap(),
            "min" => first_extreme(-1.0).unwrap(),
            other => panic!("the reference cannot combine by {other}"),
        };
        let input = combined + stimulus + parameters[neuron.bias];
        let state = input * neuron.gain + past.states[at] * (1.0 - neuron.gain);
        past.states[at] = state;
        past.take(winner as u64);
        past.steepest = past.steepest.max((group.function.steepness)(state));
        past.take((group.function.piece)(state, neuron.alpha));
        (group.function.value)(state, neuron.alpha)
    }

    /// The neurons that compute and lead to the outputs.
    pub fn trained(&self, outputs: &[usize]) -> Vec<usize> {
        let (mut found, mut waiting) = (Vec::new(), outputs.to_vec());
        while let Some(at) = waiting.pop() {
            let (neuron, is_new) = (&self.neurons[at], !found.contains(&at));
            if is_new && matches!(neuron.role, Role::Computed { .. } | Role::Stimulated { .. }) {
                found.push(at);
                waiting.extend(neuron.synapses.iter().map(|synapse| synapse.source));
                let group = &self.groups[neuron.group];
                waiting.extend(group.neurons.clone().filter(|_| group.is_softmax));
            }
        }
        found
    }

    /// How far each weight and bias of the network is from what these parameters hold.
    pub fn errors(&self, api: &Api, parameters: &[f64]) -> Vec<f64> {
        let (mut errors, mut synapses) = (Vec::new(), Vec::new());
        for group in &self.groups {
            let neurons = &self.neurons[group.neurons.clone()];
            for (neuron, bias) in neurons.iter().zip(api.read(&group.name, "bias")) {
                if neuron.role != Role::Terminated {
                    errors.push(f64::from(bias) - parameters[neuron.bias]);
                }
                if let Role::Stimulated { weights, .. } = &neuron.role {
                    let pairs = api.read(&neuron.name, "weights").into_iter().zip(weights.clone());
                    errors.extend(pairs.map(|(weight, at)| f64::from(weight) - parameters[at]));
                }
                synapses.extend(neuron.synapses.iter().map(|it| {
                    (
                        (&*self.neurons[it.source].name, &*neuron.name, it.delay),
                        parameters[it.weight],
                    )
                }));
            }
        }
        let listing = api.synapses();
        let mut listed = Vec::from_iter(listing.iter().map(|synapse| {
            let [source, target] = ["source", "target"].map(|end| synapse[end].as_str().unwrap());
            let [delay, weight] = ["delay_ms", "weight"].map(|it| synapse[it].as_f64().unwrap());
            ((source, target, delay as usize), weight)
        }));
        // A listing tells parallel synapses apart only by their weights.
        synapses.sort_by(|a, b| a.partial_cmp(b).unwrap());
        listed.sort_by(|a, b| a.partial_cmp(b).unwrap());
        assert!(listed.iter().map(|it| it.0).eq(synapses.iter().map(|it| it.0)));
        errors.extend(listed.iter().zip(&synapses).map(|(a, b)| a.1 - b.1));
        errors
    }

    pub fn is_input(&self, neuron: usize) -> bool {
        matches!(self.neurons[neuron].role, Role::Passed { .. } | Role::Stimulated { .. })
    }
}
