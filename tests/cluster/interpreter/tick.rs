//! One tick: every neuron is computed, after those that reach it without delay.

use neurond::model::{self, Form, Inlet, Model, Role};

use super::{Body, Network, Neuron, Synapse, model_named};

const SMALLEST_STORE: f32 = 1e-30;

/// The position of the level model's variable that has this role.
pub fn variable_in(model: &Model, role: Role) -> Option<usize> {
    model.level().unwrap().roles.iter().position(|other| *other == role)
}

fn weighted_sum(terms: &[(f32, f32)]) -> f32 {
    terms.iter().fold(0.0, |sum, (weight, value)| weight.mul_add(*value, sum))
}

impl Neuron {
    /// Ends a Pass.
    pub(super) fn release(&mut self) {
        if let Some((value, _)) = self.activity.passed.take() {
            self.activity.kept = self.synapses.is_empty().then_some(value);
        }
    }
}

impl Network {
    pub(super) fn tick(&mut self) {
        self.now += 1;
        (0..self.neurons.len()).for_each(|neuron| self.settle(neuron));
        for neuron in &mut self.neurons {
            neuron.synapses.iter_mut().for_each(|synapse| synapse.signal.spoken_spikes.clear());
            if neuron.activity.passed.is_some_and(|pass| pass.1 == self.now) {
                neuron.release();
            }
        }
    }

    /// Computes a neuron's output for this tick, unless that is done.
    fn settle(&mut self, neuron: usize) {
        if self.neurons[neuron].activity.outputs.len() > self.now as usize {
            return;
        }
        let output = match self.neurons[neuron].body {
            _ if !self.neurons[neuron].alive => 0.0,
            Body::Level(_) => self.level_output(neuron),
            Body::Spiking(_) => self.spike_count(neuron),
        };
        let neuron = &mut self.neurons[neuron];
        let output = if neuron.silenced { 0.0 } else { output };
        let is_passed = neuron.activity.passed.is_some() && !neuron.silenced;
        if is_passed || neuron.activity.outputs.last() != Some(&output) {
            neuron.activity.emissions.insert(self.now);
        }
        neuron.activity.outputs.push(output);
    }

    fn settle_sources(&mut self, neuron: usize) {
        let instant = self.neurons[neuron].synapses.iter().filter(|synapse| synapse.delay == 0);
        for source in instant.map(|synapse| synapse.source).collect::<Vec<_>>() {
            self.settle(source);
        }
    }

    fn note_fault(&mut self, neuron: usize) {
        self.fault = self.fault.into_iter().chain([(self.now, neuron)]).min();
    }

    fn is_spiking(&self, synapse: &Synapse) -> bool {
        self.group_of(synapse.source).model.is_spiking()
    }

    /// The source's output that arrives over a synapse in this tick.
    fn arriving(&self, synapse: &Synapse) -> f32 {
        let source = &self.neurons[synapse.source].activity;
        let sent = self.now.saturating_sub(synapse.delay);
        match synapse.signal.spoken {
            Some((value, since)) if source.emissions.range(since..).all(|&tick| tick > sent) => {
                value
            }
            _ if sent <= synapse.signal.born => synapse.signal.first_level,
            _ => source.outputs[sent as usize],
        }
    }

    /// (weight, value) for each synapse from a level neuron, or from any neuron.
    fn terms(&self, neuron: usize, with_spikes: bool) -> Vec<(f32, f32)> {
        let synapses = self.neurons[neuron].synapses.iter();
        synapses
            .filter(|synapse| with_spikes || !self.is_spiking(synapse))
            .map(|s| (s.weight, self.arriving(s) + s.signal.spoken_spikes.len() as f32))
            .collect()
    }

    /// The synapse of each spike that arrives in this tick, in the order of the sum.
    fn spikes(&self, neuron: usize) -> Vec<usize> {
        let (mut spoken, mut sent) = (Vec::new(), Vec::new());
        for (serial, synapse) in self.neurons[neuron].synapses.iter().enumerate() {
            if self.is_spiking(synapse) {
                let calls = synapse.signal.spoken_spikes.iter();
                spoken.extend(calls.map(|&call| (call, synapse.delay, serial)));
                let age = std::cmp::Reverse(synapse.delay);
                let repeats = 0..self.arriving(synapse) as u32;
                sent.extend(repeats.map(|repeat| (age, synapse.source, repeat, serial)));
            }
        }
        spoken.sort_unstable();
        sent.sort_unstable();
        spoken.iter().map(|spike| spike.2).chain(sent.iter().map(|spike| spike.3)).collect()
    }

    fn level_variable(&self, neuron: usize, role: Role) -> Option<f32> {
        let Body::Level(variables) = &self.neurons[neuron].body else { return None };
        variable_in(self.group_of(neuron).model, role).map(|variable| variables[variable])
    }

    fn level_input(&mut self, neuron: usize) -> f32 {
        if let Some((_, input)) = self.neurons[neuron].activity.input.filter(|it| it.0 == self.now)
        {
            return input;
        }
        self.settle_sources(neuron);
        let terms = self.terms(neuron, true);
        let products = terms.iter().map(|(weight, value)| weight * value);
        let synaptic = match self.group_of(neuron).request.combine.as_str() {
            _ if terms.is_empty() => 0.0,
            "product" => products.product(),
            "max" => products.fold(f32::NEG_INFINITY, f32::max),
            "min" => products.fold(f32::INFINITY, f32::min),
            "mean" => weighted_sum(&terms) / terms.len() as f32,
            _ => {
                let weights = self.spikes(neuron).into_iter();
                let weights = weights.map(|serial| self.neurons[neuron].synapses[serial].weight);
                weighted_sum(&self.terms(neuron, false)) + weights.sum::<f32>()
            }
        };
        let threshold = self.level_variable(neuron, Role::Threshold).map(|threshold| -threshold);
        let bias = self.level_variable(neuron, Role::Bias).or(threshold).unwrap_or(0.0);
        let activity = &mut self.neurons[neuron].activity;
        activity.input.insert((self.now, synaptic + activity.stimulus + bias)).1
    }

    fn level_output(&mut self, neuron: usize) -> f32 {
        let activity = &self.neurons[neuron].activity;
        if let Some(value) = activity.passed.map(|pass| pass.0).or(activity.kept) {
            return value;
        }
        let (model, input) = (self.group_of(neuron).model, self.level_input(neuron));
        let mut level = model.level().unwrap();
        let (mut values, mut place) = (vec![input], 0);
        match level.form {
            Form::Plain => {}
            Form::Softmax => {
                let members = self.living(self.group_of(neuron).neurons.clone());
                let inputs = members.iter().map(|&member| self.level_input(member));
                values = inputs.map(|input| if input.is_finite() { input } else { 0.0 }).collect();
                place = members.iter().position(|&member| member == neuron).unwrap();
            }
            Form::Leaky => {
                let [tau, state] =
                    [Role::Tau, Role::State].map(|role| self.level_variable(neuron, role));
                let gain = model::leaky_gain(tau.unwrap(), self.dt_ms);
                values[0] = model::leaky_step(state.unwrap(), input, gain);
                level = match self.group_of(neuron).request.activation.as_str() {
                    "" => model_named("linear"),
                    activation => model_named(activation),
                }
                .level()
                .unwrap();
            }
        }
        let state = values[place];
        (level.activate)(&mut values, self.level_variable(neuron, Role::Shape).unwrap_or(0.0));
        let is_finite = [input, state, values[place]].iter().all(|value| value.is_finite());
        if !is_finite {
            self.note_fault(neuron);
        }
        if let (Some(variable), Body::Level(variables)) =
            (variable_in(model, Role::State), &mut self.neurons[neuron].body)
        {
            variables[variable] = if is_finite { state } else { 0.0 };
        }
        if is_finite { values[place] } else { 0.0 }
    }

    fn spike_count(&mut self, index: usize) -> f32 {
        self.settle_sources(index);
        let (spikes, levels) = (self.spikes(index), weighted_sum(&self.terms(index, false)));
        let inlet = &self.group_of(index).model.spiking().unwrap().inlet;
        let neuron = &mut self.neurons[index];
        let Body::Spiking(pool) = &mut neuron.body else { unreachable!() };
        pool.set_current(0, levels + neuron.activity.stimulus);
        let weights: Vec<_> = spikes.iter().map(|&serial| neuron.synapses[serial].weight).collect();
        match inlet {
            Inlet::Early => weights.iter().for_each(|weight| pool.inlet(0)[0] += weight),
            Inlet::Stores => {
                for (serial, Synapse { weight, signal, .. }) in
                    neuron.synapses.iter_mut().enumerate()
                {
                    let decayed = signal.store * pool.store_decay(0);
                    let charge = if spikes.contains(&serial) { *weight } else { decayed };
                    signal.store = if charge.abs() < SMALLEST_STORE { 0.0 } else { charge };
                    pool.inlet(0)[0] += signal.store;
                }
            }
            Inlet::Late | Inlet::Joint | Inlet::None => {}
        }
        let (mut fired, mut broken) = (Vec::new(), Vec::new());
        let forced: &[u32] = if neuron.activity.passed.take().is_some() { &[0] } else { &[] };
        pool.step(0..1, self.now, self.seed, forced, &mut fired, &mut broken);
        if matches!(inlet, Inlet::Late | Inlet::Joint) {
            weights.iter().for_each(|&weight| pool.inlet(u8::from(weight < 0.0))[0] += weight);
        }
        if !broken.is_empty() {
            neuron.synapses.iter_mut().for_each(|synapse| synapse.signal.store = 0.0);
            self.note_fault(index);
        }
        fired.len() as f32
    }
}
