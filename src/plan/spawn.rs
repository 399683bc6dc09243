//! Spawn.

use std::sync::Arc;

use super::check::{all_finite, at_most, check_name, quote, suggest};
use super::groups::{Group, Labels};
use super::limits::{
    MAX_EXTERNAL_WEIGHTS, MAX_GROUP_NEURONS, MAX_SHOWN_WEIGHTS, MAX_SPAWNED_NEURONS,
};
use super::selector::{RESERVED, Selected};
use super::settings::settings;
use super::values::ListShape;
use super::{Edit, Host, Plan, Step, memory};
use crate::error::{Error, Kind, Result};
use crate::model::{self, Form, Model, Role};
use crate::numeric::random::{Draws, Purpose};
use crate::order::{
    Combine, Distribution, External, ModelId, Order, Setting, ShardId, Spawn, Values,
};
use crate::proto::v1 as pb;

const DRAWN_BIAS: Distribution = Distribution::Uniform { min: -1.0, max: 1.0 };

pub(super) const COMBINES: [(&str, Combine); 5] = [
    ("sum", Combine::Sum),
    ("product", Combine::Product),
    ("max", Combine::Max),
    ("min", Combine::Min),
    ("mean", Combine::Mean),
];

impl Plan {
    /// Makes a group with the clock at `now`, on some of `hosts`.
    pub fn spawn(
        &mut self,
        request: &pb::SpawnRequest,
        now: u64,
        hosts: &[Host],
    ) -> Result<(Edit, pb::Group)> {
        let mut group = self.new_group(request)?;
        let model = group.model();
        let activation = activation(&group, &request.activation)?;
        group.activation = activation;
        let external = external(&group, request)?;
        group.inputs = external.as_ref().map_or(1, |external| external.inputs);
        group.is_weighted = external.is_some();
        let shape = ListShape::whole(group.count.into(), "neuron");
        let mut settings = settings(model, &request.params, &request.vary, &shape)?;
        let drawn_bias = bias_to_draw(model, external.as_ref(), &settings);
        let drawn = |variable| Setting { variable, values: Values::Drawn(DRAWN_BIAS) };
        settings.extend(drawn_bias.map(drawn));
        settings.extend(inherited_shape(model, model::get(activation), &settings));

        self.edit(|plan| {
            let ordinal = plan.next_ordinal()?;
            let open_shards = plan.shards().len() as ShardId;
            let parts = plan.place(&group, &request.node, hosts)?;
            plan.tally.spawned += group.count;
            plan.tally.living += group.count;
            plan.tally.stateful += if group.is_stateful() { group.count } else { 0 };
            plan.add_group(group.clone());
            if !request.node.is_empty() {
                plan.put(|plan| &mut plan.pins, group.first, Some(request.node.as_str().into()));
            }
            if !settings.is_empty() {
                plan.constrain(model, &group.neurons().into(), &settings)?;
                plan.remember_initial_state(&group, &settings);
            }

            let mut shards: Vec<_> = parts.iter().map(|&(shard, _)| shard).collect();
            shards.sort_unstable();
            let mut reply = plan.describe(&group, plan.nodes_of(&shards));
            if let Some(external) = &external {
                plan.show_weights(&group, external, drawn_bias, &mut reply);
            }
            let mut edit = Edit {
                opens: (open_shards..plan.shards().len() as ShardId).collect(),
                neurons: group.count,
                ..Edit::default()
            };
            for (shard, part) in &parts {
                let bytes = memory::neurons(part.len() as u64, external.as_ref());
                plan.charge(&mut edit, *shard, bytes);
            }
            let order = Order::Spawn(Spawn {
                model: group.model,
                neurons: group.neurons(),
                parts,
                activation,
                combine: group.combine,
                ordinal,
                settings,
                external,
            });
            edit.steps = vec![Step { shards, order }];
            if !request.spike_times.is_empty() {
                plan.schedule(&request.spike_times, &[Selected::whole(&group)], now, &mut edit)?;
            }
            Ok((edit, reply))
        })
    }

    fn new_group(&self, request: &pb::SpawnRequest) -> Result<Group> {
        let name = if request.model.is_empty() { "sigmoid" } else { &request.model };
        let model = find_model("model", name, "model", |_| true)?;
        Ok(Group {
            first: self.tally.spawned,
            count: self.count(request)?,
            terminated: 0,
            inputs: 1,
            is_weighted: false,
            model,
            activation: model,
            combine: combine(model::get(model), &request.combine)?,
            name: self.free_name(&request.name)?,
            labels: match &request.labels[..] {
                [] => None,
                labels => Some(Arc::new(Labels::new(labels)?)),
            },
        })
    }

    fn count(&self, request: &pb::SpawnRequest) -> Result<u32> {
        let labels = request.labels.len() as u64;
        let count = request.count.map_or(labels.max(1), u64::from);
        if count == 0 {
            return Err(Error::invalid("count", "a group cannot be empty; give 1 or more"));
        }
        at_most("count", count, MAX_GROUP_NEURONS.into(), "neurons", "spawn several groups")?;
        let (spawned, limit) = (u64::from(self.tally.spawned) + count, MAX_SPAWNED_NEURONS.into());
        at_most("count", spawned, limit, "neurons over the network's life", "build it anew")?;
        if labels != 0 && labels != count {
            let message = format!("{labels} labels for {count} neurons; give one for each neuron");
            return Err(Error::invalid("labels", message));
        }
        Ok(count as u32)
    }

    fn free_name(&self, name: &str) -> Result<Option<Arc<str>>> {
        if name.is_empty() {
            return Ok(None);
        }
        check_name("name", name)?;
        if name.contains(RESERVED) {
            let message =
                format!("{} holds one of []/,: which selectors use; remove it", quote(name));
            return Err(Error::invalid("name", message));
        }
        if self.names.contains_key(name) || self.ids.key(name).is_some() {
            let message = format!("{} already names a group; choose another name", quote(name));
            return Err(Error::new(Kind::AlreadyExists, "name", message));
        }
        Ok(Some(name.into()))
    }

    /// Puts the external weights in the reply, drawn as the shards will draw them.
    fn show_weights(
        &self,
        group: &Group,
        external: &External,
        drawn_bias: Option<u8>,
        reply: &mut pb::Group,
    ) {
        let len = u64::from(group.count) * u64::from(external.inputs);
        if len > MAX_SHOWN_WEIGHTS {
            return;
        }
        let draws = |purpose| Draws::new(self.tally.seed, purpose, self.tally.ordinal);
        reply.weights = if external.weights.is_empty() {
            let draws = draws(Purpose::External);
            group
                .neurons()
                .flat_map(|neuron| draws.external_weights(neuron, external.inputs))
                .collect()
        } else {
            external.weights.iter().copied().cycle().take(len as usize).collect()
        };
        if let Some(bias) = drawn_bias {
            let draws = draws(Purpose::Variable(bias));
            let of = |neuron| draws.value(&DRAWN_BIAS, neuron) as f32;
            reply.biases = group.neurons().map(of).collect();
        }
    }
}

fn find_model(field: &str, name: &str, what: &str, fits: fn(&Model) -> bool) -> Result<ModelId> {
    model::find(name).filter(|&id| fits(model::get(id))).ok_or_else(|| {
        let names = model::all().iter().filter(|model| fits(model)).map(|model| model.name);
        let cure = suggest(name, names, "see ListModels");
        Error::invalid(field, format!("there is no {what} {}; {cure}", quote(name)))
    })
}

fn activation(group: &Group, name: &str) -> Result<ModelId> {
    let is_plain = |model: &Model| model.level().is_some_and(|l| matches!(l.form, Form::Plain));
    match (group.is_leaky(), name) {
        (true, "") => find_model("activation", "linear", "activation", is_plain),
        (true, name) => find_model("activation", name, "activation", is_plain),
        (false, "") => Ok(group.model),
        (false, _) => {
            let name = group.model().name;
            let message = format!("{name} takes no activation; leave it out, or use model leaky");
            Err(Error::invalid("activation", message))
        }
    }
}

fn combine(model: &Model, name: &str) -> Result<Combine> {
    let name = if name.is_empty() { "sum" } else { name };
    let message = match COMBINES.iter().find(|(known, _)| *known == name) {
        Some(&(_, combine)) if combine == Combine::Sum || !model.is_spiking() => {
            return Ok(combine);
        }
        Some(_) => {
            format!("{} always sums its inputs; leave it out, or use a level model", model.name)
        }
        None => {
            let cure = suggest(name, COMBINES.map(|(known, _)| known), "");
            format!("{} is not a way to combine inputs; {cure}", quote(name))
        }
    };
    Err(Error::invalid("combine", message))
}

fn external(group: &Group, request: &pb::SpawnRequest) -> Result<Option<External>> {
    let given = request.weights.len() as u64;
    let (field, inputs) = match request.inputs {
        Some(inputs) => ("inputs", u64::from(inputs)),
        None if given > 0 => ("weights", given),
        None => return Ok(None),
    };
    group.check_takes_input(field)?;
    if inputs == 0 {
        return Err(Error::invalid(field, "a neuron has at least 1 input; leave it out for 1"));
    }
    let all = inputs * u64::from(group.count);
    at_most(field, all, MAX_EXTERNAL_WEIGHTS, "external weights", "spawn several groups")?;
    if ![0, inputs, all].contains(&given) {
        let message = format!(
            "{given} weights are given; give {inputs} for all neurons to share, or {all} for each \
             in turn"
        );
        return Err(Error::invalid("weights", message));
    }
    all_finite("weights", &request.weights)?;
    Ok(Some(External { inputs: inputs as u32, weights: request.weights.clone() }))
}

/// The model's variable in a role, if it has one and `settings` leave it open.
fn open_variable(model: &Model, role: Role, settings: &[Setting]) -> Option<u8> {
    let variable = model.level()?.roles.iter().position(|&other| other == role)? as u8;
    is_open(variable, settings).then_some(variable)
}

fn is_open(variable: u8, settings: &[Setting]) -> bool {
    settings.iter().all(|setting| setting.variable != variable)
}

/// The bias variable, if it is to be drawn along with the weights.
fn bias_to_draw(model: &Model, external: Option<&External>, settings: &[Setting]) -> Option<u8> {
    external.filter(|external| external.weights.is_empty())?;
    model.variable("bias").filter(|&bias| is_open(bias, settings))
}

/// Gives a leaky neuron the default shape of its activation in place of its own.
fn inherited_shape(model: &Model, activation: &Model, settings: &[Setting]) -> Option<Setting> {
    let variable = open_variable(model, Role::Shape, settings)?;
    let default = |model: &Model, variable| model.variables[usize::from(variable)].default;
    let shape = default(activation, open_variable(activation, Role::Shape, &[])?);
    (shape != default(model, variable)).then_some(Setting { variable, values: Values::Same(shape) })
}
