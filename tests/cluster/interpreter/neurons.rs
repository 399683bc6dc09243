//! Spawn, Update, Terminate, Read and Reset.

use std::collections::{BTreeMap, BTreeSet};

use neurond::model::{Fill, Model, Role};
use neurond::numeric::random::{Draws, Purpose};
use neurond::order::Distribution;
use neurond::proto::v1 as pb;
use serde_json::{Value, json};
use tonic::Code;

use super::{Activity, Body, Group, Network, Neuron, Numbers, Result, Signal, model_named, refuse};

type Settings<'a> = BTreeMap<&'a str, Numbers<'a>>;

fn settings<'a>(
    params: &'a BTreeMap<String, f64>,
    vary: &'a BTreeMap<String, pb::Distribution>,
) -> Settings<'a> {
    let same = params.iter().map(|(name, value)| (name.as_str(), Numbers::Same(*value)));
    same.chain(vary.iter().map(|(name, values)| (name.as_str(), values.into()))).collect()
}

fn defaults(model: &Model) -> Vec<f32> {
    model.variables.iter().map(|variable| variable.default as f32).collect()
}

/// The weights of the neuron at `position`, from one neuron's or every neuron's.
fn share_of(weights: &[f32], position: usize, inputs: usize) -> Vec<f32> {
    weights[position * inputs % weights.len()..][..inputs].to_vec()
}

impl Network {
    pub(super) fn spawn(&mut self, request: &pb::SpawnRequest) -> Result<Value> {
        self.edits += 1;
        let model = model_named(&request.model);
        let first = self.neurons.len();
        let neurons = first..first + request.count.unwrap_or(1) as usize;
        let inputs = request.inputs.map_or(request.weights.len().max(1), |inputs| inputs as usize);
        let draws_weights = request.inputs.is_some() && request.weights.is_empty();
        let mut settings = settings(&request.params, &request.vary);
        if draws_weights && model.variable("bias").is_some() {
            let drawn = Numbers::Drawn(Distribution::Uniform { min: -1.0, max: 1.0 });
            settings.entry("bias").or_insert(drawn);
        }
        if !request.activation.is_empty() {
            let activation = model_named(&request.activation);
            if let Some(alpha) = activation.variables.iter().find(|v| v.name == "alpha") {
                settings.entry("alpha").or_insert(Numbers::Same(alpha.default));
            }
        }
        let (name, edit) = (request.name.clone(), self.edits);
        let group = self.groups.len();
        let spawned = neurons.clone();
        self.groups.push(Group { name, model, neurons, inputs, request: request.clone(), edit });

        let draws = Draws::new(self.seed, Purpose::External, edit);
        for neuron in spawned.clone() {
            let body = model.spiking().map_or(Body::Level(defaults(model)), |spiking| {
                let mut pool = (spiking.new_pool)(self.dt_ms);
                pool.init(0..1, neuron as u32);
                Body::Spiking(pool)
            });
            let external = if draws_weights {
                (0..inputs as u32)
                    .map(|input| draws.external_weight(neuron as u32, input))
                    .collect()
            } else if request.weights.is_empty() {
                vec![1.0]
            } else {
                share_of(&request.weights, neuron - first, inputs)
            };
            let outputs = vec![0.0; self.now as usize + 1];
            self.neurons.push(Neuron {
                group,
                alive: true,
                silenced: false,
                body,
                external,
                synapses: Vec::new(),
                activity: Activity { outputs, ..Activity::default() },
            });
            self.set(neuron, neuron - first, &settings, edit);
        }
        self.schedule(&spawned.clone().collect::<Vec<_>>(), &request.spike_times)?;
        Ok(json!({"group": {"count": spawned.len(), "inputs": inputs}}))
    }

    fn set(&mut self, neuron: usize, position: usize, settings: &Settings, edit: u32) {
        let model = self.group_of(neuron).model;
        let values = settings.iter().map(|(name, numbers)| {
            let variable = model.variable(name).expect(name);
            let draws = Draws::new(self.seed, Purpose::Variable(variable), edit);
            match numbers {
                Numbers::Same(value) => (variable, *value),
                Numbers::Listed(values) => (variable, values[position]),
                Numbers::Drawn(from) => (variable, draws.value(from, neuron as u32)),
            }
        });
        match &mut self.neurons[neuron].body {
            Body::Level(variables) => {
                values.for_each(|(variable, value)| variables[variable as usize] = value as f32);
            }
            Body::Spiking(_) if settings.is_empty() => {}
            Body::Spiking(pool) => {
                pool.set(
                    0..1,
                    &values.map(|(v, value)| (v, Fill::Same(value))).collect::<Vec<_>>(),
                );
            }
        }
    }

    fn schedule(&mut self, neurons: &[usize], times: &[pb::SpikeTimes]) -> Result<()> {
        for pb::SpikeTimes { index, times_ms } in times {
            let mut ticks: Vec<_> =
                times_ms.iter().map(|ms| (ms / self.dt_ms).round() as u64).collect();
            ticks.sort_unstable();
            if ticks.first().is_some_and(|&tick| tick <= self.now) {
                return refuse(Code::InvalidArgument);
            }
            if let Body::Spiking(pool) = &mut self.neurons[neurons[*index as usize]].body {
                pool.set_spike_ticks(0, &ticks);
            }
        }
        Ok(())
    }

    pub(super) fn update(&mut self, request: &pb::UpdateRequest) -> Result<Value> {
        self.edits += 1;
        let neurons = self.select_all(&request.neurons)?;
        let settings = settings(&request.params, &request.vary);
        for (position, &neuron) in neurons.iter().enumerate() {
            self.set(neuron, position, &settings, self.edits);
            let neuron = &mut self.neurons[neuron];
            neuron.silenced = request.silenced.unwrap_or(neuron.silenced);
            if !request.weights.is_empty() {
                neuron.external = share_of(&request.weights, position, neuron.external.len());
            }
        }
        self.schedule(&neurons, &request.spike_times)?;
        let synapses = if request.source.is_empty() { 0 } else { self.reweigh(request)? };
        let changed = BTreeSet::from_iter(self.living(neurons));
        Ok(json!({"neurons": changed.len(), "synapses": synapses}))
    }

    pub(super) fn terminate(&mut self, request: &pb::TerminateRequest) -> Result<Value> {
        let doomed = BTreeSet::from_iter(self.living(self.select_all(&request.neurons)?));
        doomed.iter().for_each(|&neuron| self.neurons[neuron].alive = false);
        let synapses =
            self.cut(|source, target| doomed.contains(&source) || doomed.contains(&target));
        Ok(json!({"neurons": doomed.len(), "synapses": synapses}))
    }

    pub(super) fn read(&self, request: &pb::ReadRequest) -> Result<Value> {
        let outputs = request.neurons.iter().map(|selector| {
            let values = self.values(&self.select(selector)?, &request.variable);
            Ok(json!({"neurons": selector, "values": values}))
        });
        Ok(json!({"outputs": outputs.collect::<Result<Vec<_>>>()?}))
    }

    pub(super) fn values(&self, neurons: &[usize], variable: &str) -> Vec<f32> {
        let of_one = |&index: &usize| {
            let neuron = &self.neurons[index];
            let values =
                match (variable, self.group_of(index).model.variable(variable), &neuron.body) {
                    ("weights", ..) => neuron.external.clone(),
                    (_, None, _) => vec![neuron.activity.outputs[self.now as usize]],
                    (_, Some(variable), Body::Level(variables)) => {
                        vec![variables[variable as usize]]
                    }
                    (_, Some(variable), Body::Spiking(pool)) => vec![pool.get(variable, 0)],
                };
            values.into_iter().map(|value| if neuron.alive { value } else { 0.0 })
        };
        neurons.iter().flat_map(of_one).collect()
    }

    pub(super) fn reset(&mut self, request: &pb::ResetRequest) {
        self.now = 0;
        self.seed = request.seed.unwrap_or(self.seed);
        for Group { model, neurons, request, edit, .. } in self.groups.clone() {
            let mut initial = settings(&request.params, &request.vary);
            initial.retain(|name, _| model.variables.iter().any(|v| v.name == *name && v.state));
            for (position, index) in neurons.enumerate() {
                let neuron = &mut self.neurons[index];
                neuron.activity = Activity { outputs: vec![0.0], ..Activity::default() };
                neuron.synapses.iter_mut().for_each(|synapse| synapse.signal = Signal::default());
                match &mut neuron.body {
                    Body::Spiking(pool) => pool.reset(),
                    Body::Level(variables) => {
                        let state = super::tick::variable_in(model, Role::State);
                        state
                            .into_iter()
                            .for_each(|state| variables[state] = defaults(model)[state]);
                    }
                }
                self.set(index, position, &initial, edit);
            }
        }
    }
}
