//! Random Spawn, Update and Terminate commands.

use neurond::model::{self, Form, Model, Variable};
use serde_json::{Value, json};

use super::author::Author;
use crate::interpreter::Network;

/// The size of a standing input, and of a spike's weight, that drives a model hard.
pub fn strength(model: &Model, of_spikes: bool) -> f64 {
    let (standing, spike) = match model.name {
        "iaf_psc_delta" => (4000.0, 12.0),
        "iaf_psc_exp" | "iaf_psc_alpha" => (4000.0, 3000.0),
        "iaf_cond_exp" | "aeif_cond_exp" => (5000.0, 150.0),
        "izhikevich" => (60.0, 25.0),
        "fly_lif" => (400.0, 300.0),
        "nir_if" => (4.0, 8.0),
        "nir_lif" | "nir_cuba_lif" => (40.0, 120.0),
        "poisson" => (3000.0, 3000.0),
        _ => (1.5, 1.5),
    };
    if of_spikes { spike } else { standing }
}

fn range_of(model: &Model, variable: &Variable) -> (f64, f64) {
    let default = variable.default;
    let (low, high) = match variable.name {
        "I_e" | "rate" => (0.0, strength(model, false)),
        "poisson_rate" => (0.0, 3000.0),
        "poisson_weight" => (-0.2 * strength(model, true), 0.5 * strength(model, true)),
        "t_ref" => (0.0, 2.0),
        "tau" => (0.2, 6.0),
        _ if default == 0.0 => (-1.0, 1.0),
        _ => (default - default.abs() / 25.0, default + default.abs() / 25.0),
    };
    (low.max(variable.min), high.min(variable.max))
}

fn has_form(model: &Model, form: Form) -> bool {
    model.level().is_some_and(|level| level.form == form)
}

impl Author {
    /// The `params`, `vary` and `spike_times` of a request about `count` neurons.
    fn settings(
        &mut self,
        network: &Network,
        model: &Model,
        count: usize,
        living: &[usize],
    ) -> Value {
        let mut request = json!({});
        for variable in model.variables {
            let (name, (low, high)) = (variable.name, range_of(model, variable));
            match self.dice.below(if ["I_e", "rate", "bias"].contains(&name) { 3 } else { 7 }) {
                0 | 1 if variable.whole => request["params"][name] = json!(self.dice.below(2)),
                0 => request["params"][name] = json!(self.dice.between(low, high).clamp(low, high)),
                1 => request["vary"][name] = self.distribution(Some(count), (low, high)),
                _ => {}
            }
        }
        if model.spiking().is_some_and(|spiking| spiking.scheduled) {
            let trains = living.iter().map(|index| {
                let ticks = (0..self.dice.below(12)).map(|_| network.now + self.dice.within(1..=40) as u64);
                json!({"index": index, "times_ms": Value::from_iter(ticks.map(|t| network.time_ms(t)))})
            });
            request["spike_times"] = Value::from_iter(trains);
        }
        request
    }

    pub fn spawn(&mut self, network: &Network) -> Option<Value> {
        let (model, count) =
            (self.dice.pick(&self.models), self.dice.within(1..=self.largest_group));
        let mut request = self.settings(network, model, count, &Vec::from_iter(0..count));
        request["name"] = json!(self.new_name());
        (request["model"], request["count"]) = (json!(model.name), json!(count));
        if self.nodes > 0 && self.dice.chance(0.6) {
            request["node"] = json!(format!("node-{}", self.dice.within(1..=self.nodes)));
        }
        let inputs = self.dice.within(1..=3);
        match self.dice.below(8) {
            _ if model.name == "spike_source" => {}
            0 => request["inputs"] = json!(inputs),
            1 => request["weights"] = json!(self.numbers(inputs, (-1.0, 2.0))),
            2 => {
                request["inputs"] = json!(inputs);
                request["weights"] = json!(self.numbers(inputs * count, (-1.0, 2.0)));
            }
            _ => {}
        }
        if !model.is_spiking() && self.dice.chance(0.3) {
            request["combine"] = json!(self.dice.pick(&["sum", "product", "max", "min", "mean"]));
        }
        if has_form(model, Form::Leaky) && self.dice.chance(0.7) {
            let plain = model::all()
                .iter()
                .filter(|m| has_form(m, Form::Plain) && m.variable("bias").is_some());
            request["activation"] = json!(self.dice.pick(&Vec::from_iter(plain)).name);
        }
        Some(json!({"spawn": request}))
    }

    pub fn update(&mut self, network: &Network) -> Option<Value> {
        let choice = self.any(network)?;
        let (group, count) = (choice.group, choice.neurons.len());
        let mut request = json!({});
        if self.dice.chance(0.6) {
            let is_alive =
                |position: &usize| !network.living([choice.neurons[*position]]).is_empty();
            let living: Vec<_> =
                (0..count).filter(is_alive).filter(|_| self.dice.chance(0.7)).collect();
            request = self.settings(network, group.model, count, &living);
        }
        if group.model.name != "spike_source" && self.dice.chance(0.2) {
            let len = group.inputs * self.dice.pick(&[1, count]);
            request["weights"] = json!(self.numbers(len, (-1.0, 2.0)));
        }
        if request["params"].is_null() || self.dice.chance(0.2) {
            request["silenced"] = json!(self.dice.chance(0.4));
        }
        request["neurons"] = json!([choice.selector]);
        Some(json!({"update": request}))
    }

    pub fn terminate(&mut self, network: &Network) -> Option<Value> {
        let count = self.dice.pick(&[None, Some(1), Some(1), Some(2), Some(3)]);
        let choices =
            (0..self.dice.pick(&[1, 1, 1, 2])).map(|_| self.choose(network, count, |_| true));
        let selectors: Option<Vec<_>> = choices.map(|choice| Some(choice?.selector)).collect();
        Some(json!({"terminate": {"neurons": selectors?}}))
    }
}
