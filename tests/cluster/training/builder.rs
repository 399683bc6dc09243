//! Writes one network twice: as commands, and as the reference's graph.

use std::ops::Range;

use neurond::model;
use serde_json::{Value, json};

use super::functions::Function;
use super::graph::{Graph, Group, Neuron, Role, Synapse};
use crate::harness::{Api, Dice, from_json};
use crate::interpreter::convolution;

pub struct Builder {
    pub dice: Dice,
    pub graph: Graph,
    /// The selectors of the inputs, and the values in a row.
    pub inputs: Vec<String>,
    pub columns: usize,
    /// What the network has, each with the parameters whose gradients put it to the test.
    pub features: Vec<(String, Vec<usize>)>,
    spawns: Vec<Value>,
    edits: Vec<Value>,
}

/// Some neurons of one group.
pub struct Selection {
    pub selector: String,
    pub neurons: Vec<usize>,
}

fn list(values: &[f64]) -> Value {
    json!({"list": {"values": values}})
}

impl Builder {
    pub fn new(seed: u64) -> Self {
        Self {
            dice: Dice::new(seed),
            graph: Graph::default(),
            inputs: Vec::new(),
            columns: 0,
            features: Vec::new(),
            spawns: Vec::new(),
            edits: Vec::new(),
        }
    }

    /// Makes the network under this name.
    pub fn build(&self, api: &Api, network: &str) -> Api {
        let net = api.on(network);
        let settings = json!({"dt_ms": 1, "placement": "PLACEMENT_SPREAD", "ephemeral": true});
        net.call("CreateNetwork", settings);
        net.apply(self.commands());
        net
    }

    pub fn commands(&self) -> Value {
        json!([&self.spawns[..], &self.edits].concat())
    }

    pub fn numbers(&mut self, count: usize, low: f64, high: f64) -> Vec<f64> {
        (0..count).map(|_| f64::from(self.dice.between(low, high) as f32)).collect()
    }

    fn parameters(&mut self, count: usize, size: f64) -> Range<usize> {
        let (first, drawn) = (self.graph.parameters.len(), self.numbers(count, -size, size));
        self.graph.parameters.extend(drawn);
        first..first + count
    }

    pub fn note(&mut self, feature: &str, parameters: impl IntoIterator<Item = usize>) {
        self.features.push((feature.to_owned(), parameters.into_iter().collect()));
    }

    pub fn biases(&self, group: usize) -> Vec<usize> {
        let neurons = &self.graph.neurons[self.graph.groups[group].neurons.clone()];
        neurons.iter().map(|neuron| neuron.bias).collect()
    }

    /// Adds a group, which is leaky with `function` as its activation if `is_leaky`.
    pub fn spawn(
        &mut self,
        function: &str,
        is_leaky: bool,
        combine: &'static str,
        count: usize,
    ) -> usize {
        let (group, first) = (self.graph.groups.len(), self.graph.neurons.len());
        let name = format!("g{group}");
        // These bend far from 0, and every piece should be met.
        let reach = match function {
            "relu6" => 7.0,
            "hard_swish" => 4.0,
            _ => 0.7,
        };
        let biases = self.parameters(count, reach);
        let (alphas, taus) = (self.numbers(count, 0.2, 1.2), self.numbers(count, 0.5, 4.0));
        let mut spawn = json!({"name": name, "model": function, "count": count, "combine": combine,
                               "vary": {"bias": list(&self.graph.parameters[biases.clone()])}});
        if model::get(model::find(function).unwrap()).variable("alpha").is_some() {
            spawn["vary"]["alpha"] = list(&alphas);
        }
        if is_leaky {
            (spawn["model"], spawn["activation"]) = (json!("leaky"), json!(function));
            spawn["vary"]["tau"] = list(&taus);
        }
        self.note(spawn["model"].as_str().unwrap(), biases.clone());
        // The order of creation must not matter.
        self.spawns.insert(self.dice.within(0..=group), json!({"spawn": spawn}));
        self.graph.neurons.extend((0..count).map(|index| Neuron {
            name: if count == 1 { name.clone() } else { format!("{name}[{index}]") },
            group,
            role: Role::Computed { stimulus: 0.0 },
            bias: biases.start + index,
            alpha: alphas[index],
            gain: if is_leaky { -(-1.0 / taus[index]).exp_m1() } else { 1.0 },
            synapses: Vec::new(),
        }));
        self.graph.groups.push(Group {
            name,
            neurons: first..first + count,
            order: self.dice.distinct(count, count).iter().map(|index| first + index).collect(),
            function: Function::named(function),
            combine,
            is_softmax: function == "softmax",
        });
        group
    }

    /// Makes a group an input: stimulated through `external` weights each, or with none passed.
    pub fn feed(&mut self, group: usize, external: usize) {
        let Selection { selector, neurons } = self.whole(group);
        let all = self.parameters(neurons.len() * external, 1.0);
        for (at, first) in neurons.into_iter().zip(all.clone().step_by(external.max(1)).chain(0..))
        {
            self.graph.neurons[at].role = match external {
                0 => Role::Passed { column: self.columns },
                _ => Role::Stimulated {
                    first_column: self.columns,
                    weights: first..first + external,
                },
            };
            self.columns += external.max(1);
        }
        if external > 0 {
            let mut spawns = self.spawns.iter_mut().map(|command| &mut command["spawn"]);
            let spawn = spawns.find(|spawn| spawn["name"] == selector).unwrap();
            spawn["weights"] = json!(self.graph.parameters[all.clone()]);
            spawn["inputs"] = json!(external);
            self.note("external weights", all);
        }
        self.inputs.push(selector);
    }

    pub fn whole(&self, group: usize) -> Selection {
        let Group { name, neurons, .. } = &self.graph.groups[group];
        Selection { selector: name.clone(), neurons: neurons.clone().collect() }
    }

    /// Some of a group, in any order.
    pub fn part(&mut self, group: usize) -> Selection {
        let Selection { selector, neurons } = self.whole(group);
        let count = self.dice.within(neurons.len().div_ceil(2)..=neurons.len());
        let indices = self.dice.distinct(count, neurons.len());
        Selection {
            selector: format!("{selector}{indices:?}").replace(' ', ""),
            neurons: indices.iter().map(|&index| neurons[index]).collect(),
        }
    }

    /// `synapses` are (source position, target position, position among the weights).
    fn connect(
        &mut self,
        [source, target]: [&Selection; 2],
        mut request: Value,
        (weights, synapses): (usize, Vec<(usize, usize, usize)>),
        delay: usize,
    ) -> Range<usize> {
        let fan_in = (synapses.len() as f64 / target.neurons.len() as f64).max(1.0);
        let sums = self.graph.groups[self.graph.neurons[target.neurons[0]].group].combine == "sum";
        let weights = self.parameters(weights, if sums { 1.6 / fan_in.sqrt() } else { 1.6 });
        for (from, to, element) in synapses {
            let (source, weight) = (source.neurons[from], weights.start + element);
            self.graph.neurons[target.neurons[to]].synapses.push(Synapse { source, weight, delay });
        }
        (request["source"], request["target"]) = (json!(source.selector), json!(target.selector));
        request["weight_from"] = list(&self.graph.parameters[weights.clone()]);
        request["delay_ticks"] = json!(delay);
        self.edits.push(json!({"connect": request}));
        weights
    }

    pub fn all_to_all(&mut self, ends: [&Selection; 2], delay: usize) -> Range<usize> {
        let [sources, targets] = ends.map(|end| end.neurons.len());
        let synapses = (0..sources * targets).map(|at| (at % sources, at / sources, at));
        self.connect(ends, json!({}), (sources * targets, synapses.collect()), delay)
    }

    pub fn pairs(
        &mut self,
        ends: [&Selection; 2],
        pairs: &[(usize, usize)],
        delay: usize,
    ) -> Range<usize> {
        let (sources, targets): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
        let request = json!({"pairs": {"sources": sources, "targets": targets}});
        let synapses = pairs.iter().zip(0..).map(|(&(from, to), at)| (from, to, at));
        self.connect(ends, request, (pairs.len(), synapses.collect()), delay)
    }

    /// `shape` has every field in full.
    pub fn convolve(&mut self, ends: [&Selection; 2], shape: &Value, delay: usize) -> Range<usize> {
        let synapses = convolution::synapses(&from_json("Convolution", shape));
        let kernel = self.connect(ends, json!({"convolution": shape}), synapses, delay);
        self.graph.kernels.push(kernel.clone());
        kernel
    }

    pub fn disconnect(&mut self, source: usize, target: usize) {
        let [from, to] = [source, target].map(|at| &self.graph.neurons[at].name);
        self.edits.push(json!({"disconnect": {"source": from, "target": to}}));
        self.graph.neurons[target].synapses.retain(|synapse| synapse.source != source);
    }

    /// Brings a neuron into a role that is not an input's.
    pub fn cast(&mut self, at: usize, role: Role) {
        let neurons = [&self.graph.neurons[at].name];
        let given = |value: f64| json!({"neurons": neurons, "values": [value]});
        self.edits.push(match role {
            Role::Computed { stimulus } => json!({"stimulate": given(stimulus)}),
            Role::Constant(0.0) => json!({"update": {"neurons": neurons, "silenced": true}}),
            Role::Constant(value) => json!({"pass": given(value)}),
            Role::Terminated => json!({"terminate": {"neurons": neurons}}),
            _ => panic!("inputs are fed"),
        });
        if role == Role::Terminated {
            self.graph.neurons[at].synapses.clear();
            for neuron in &mut self.graph.neurons {
                neuron.synapses.retain(|synapse| synapse.source != at);
            }
        }
        self.graph.neurons[at].role = role;
    }
}
