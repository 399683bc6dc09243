//! Single neurons, gathered into one group for each kind.

use std::collections::BTreeMap;

use crate::formats::{INPUT, OUTPUT, Origin, Step};
use crate::proto::v1::{
    self as pb,
    command::Kind,
    connect_request::{Delays, Rule, Weights},
};

/// A group's number, and a position in it.
#[derive(Clone, Copy)]
pub struct Neuron(usize, u32);

#[derive(Clone, Copy)]
pub enum Source {
    /// The neuron that gives a node's value, which may not be made yet.
    Node(i64),
    Neuron(Neuron),
}

#[derive(Clone, Copy)]
pub struct Term {
    pub source: Source,
    pub weight: f64,
    /// By one tick.
    pub is_delayed: bool,
}

impl Neuron {
    pub fn times(self, weight: f64) -> Term {
        Term { source: Source::Neuron(self), weight, is_delayed: false }
    }
}

/// What a neuron applies its function to.
#[derive(Clone)]
pub struct Input {
    pub combine: &'static str,
    pub terms: Vec<Term>,
    pub bias: f64,
}

impl Input {
    pub fn sum(terms: impl Into<Vec<Term>>) -> Self {
        Self::combining("sum", terms)
    }

    pub fn combining(combine: &'static str, terms: impl Into<Vec<Term>>) -> Self {
        Self { combine, terms: terms.into(), bias: 0.0 }
    }

    pub fn scaled(mut self, factor: f64) -> Self {
        let scaled_terms = if self.combine == "product" { 1 } else { usize::MAX };
        self.terms.iter_mut().take(scaled_terms).for_each(|term| term.weight *= factor);
        let combine = match self.combine {
            "max" if factor < 0.0 => "min",
            "min" if factor < 0.0 => "max",
            same => same,
        };
        Self { combine, bias: self.bias * factor, ..self }
    }
}

#[derive(Default)]
struct Group {
    name: String,
    model: &'static str,
    combine: &'static str,
    labels: Vec<String>,
    /// By name.
    parameters: BTreeMap<&'static str, Vec<f64>>,
}

pub struct Circuit {
    groups: Vec<Group>,
    synapses: Vec<(Term, Neuron)>,
    nodes: BTreeMap<i64, Neuron>,
    /// The neurons made for the node in the making.
    parts: Vec<Neuron>,
}

impl Circuit {
    pub fn new(inputs: &[i64]) -> Self {
        let (groups, synapses, nodes, parts) = Default::default();
        let mut circuit = Self { groups, synapses, nodes, parts };
        let group = circuit.add_port(INPUT, inputs);
        circuit.nodes.extend(inputs.iter().zip(0..).map(|(&key, at)| (key, Neuron(group, at))));
        circuit
    }

    fn add_port(&mut self, name: &str, keys: &[i64]) -> usize {
        let labels = keys.iter().map(i64::to_string).collect();
        self.groups.push(Group {
            name: name.into(),
            model: "linear",
            combine: "sum",
            labels,
            ..Group::default()
        });
        self.groups.len() - 1
    }

    /// Every neuron of a model with an `alpha` is given one, or none is.
    pub fn add(
        &mut self,
        model: &'static str,
        alpha: Option<f64>,
        Input { combine, terms, bias }: Input,
    ) -> Neuron {
        let name = if combine == "sum" { model.to_owned() } else { format!("{model}_{combine}") };
        let number = self.groups.iter().position(|group| group.name == name).unwrap_or_else(|| {
            self.groups.push(Group { name, model, combine, ..Group::default() });
            self.groups.len() - 1
        });
        let group = &mut self.groups[number];
        let neuron = Neuron(number, group.labels.len() as u32);
        group.labels.push(String::new());
        let offset = if model == "threshold" { ("threshold", -bias) } else { ("bias", bias) };
        for (name, value) in alpha.map(|alpha| ("alpha", alpha)).into_iter().chain([offset]) {
            group.parameters.entry(name).or_default().push(value);
        }
        self.synapses.extend(terms.into_iter().map(|term| (term, neuron)));
        self.parts.push(neuron);
        neuron
    }

    /// Labels the neurons added since the last node. The last of them gives the node's value.
    pub fn finish_node(&mut self, id: i64) {
        for (before, neuron) in self.parts.drain(..).rev().enumerate() {
            self.nodes.entry(id).or_insert(neuron);
            self.groups[neuron.0].labels[neuron.1 as usize] =
                if before == 0 { id.to_string() } else { format!("{id}.{before}") };
        }
    }

    pub fn neurons_and_synapses(&self) -> usize {
        self.synapses.len() + self.groups.iter().map(|group| group.labels.len()).sum::<usize>()
    }

    /// A node that the export does not compute is 0.
    fn neuron_of(&mut self, source: Source) -> Neuron {
        match source {
            Source::Neuron(neuron) => neuron,
            Source::Node(id) => {
                if !self.nodes.contains_key(&id) {
                    self.add("linear", None, Input::sum([]));
                    self.finish_node(id);
                }
                self.nodes[&id]
            }
        }
    }

    pub fn into_steps(mut self, outputs: &[i64]) -> Vec<Step> {
        let output = self.add_port(OUTPUT, outputs);
        for (&key, at) in outputs.iter().zip(0..) {
            self.synapses.push((
                Term { source: Source::Node(key), weight: 1.0, is_delayed: false },
                Neuron(output, at),
            ));
        }
        let mut bundles = BTreeMap::<_, (pb::Pairs, Vec<f64>)>::new();
        for (term, target) in std::mem::take(&mut self.synapses) {
            let source = self.neuron_of(term.source);
            let (pairs, weights) =
                bundles.entry((target.0, source.0, term.is_delayed)).or_default();
            pairs.sources.push(source.1);
            pairs.targets.push(target.1);
            weights.push(term.weight);
        }
        let connect = |((target, source, is_delayed), (pairs, weights)): (
            (usize, usize, bool),
            (_, Vec<f64>),
        )| {
            let [source, target] = [source, target].map(|group| self.groups[group].name.clone());
            let origin = Origin::Part(format!("the connections from `{source}` to `{target}`"));
            let request = pb::ConnectRequest {
                source,
                target,
                rule: Some(Rule::Pairs(pairs)),
                weights: Some(Weights::WeightFrom(weights.into())),
                delays: Some(Delays::DelayTicks(is_delayed.into())),
                ..Default::default()
            };
            Step { command: Kind::Connect(request), origin }
        };
        let connects: Vec<_> = bundles.into_iter().map(connect).collect();
        self.groups.into_iter().map(Group::into_step).chain(connects).collect()
    }
}

impl Group {
    fn into_step(self) -> Step {
        let origin = Origin::Part(format!("the group `{}`", self.name));
        let request = pb::SpawnRequest {
            name: self.name,
            model: self.model.into(),
            combine: self.combine.into(),
            labels: self.labels,
            vary: self
                .parameters
                .into_iter()
                .map(|(name, values)| (name.into(), values.into()))
                .collect(),
            ..Default::default()
        };
        Step { command: Kind::Spawn(request), origin }
    }
}
