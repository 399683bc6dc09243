//! The fields that Spawn and Update share: `params`, `vary` and `spike_times`.

use std::collections::BTreeMap;

use super::Plan;
use super::check::{quote, refuse, show, suggest};
use super::limits::MAX_SPIKE_TICK;
use super::selector::{Selected, past_the_end};
use super::values::{Bounds, ListShape};
use crate::error::{Error, Result};
use crate::model::Model;
use crate::order::{Order, Selection, Setting, Values};
use crate::plan::{Edit, Step};
use crate::proto::v1 as pb;

/// Finds a variable. `others` are further names that the field takes.
pub(super) fn variable(model: &Model, name: &str, others: &[&'static str]) -> Result<u8> {
    model.variable(name).ok_or_else(|| {
        let names = model.variables.iter().map(|variable| variable.name);
        let cure = suggest(name, names.chain(others.iter().copied()), "see ListModels");
        let message = format!("{} has no parameter or state {}; {cure}", model.name, quote(name));
        Error::invalid("", message)
    })
}

/// The field of one entry of a map. A name too odd to be a variable's is left to the message.
fn entry(map: &str, name: &str) -> String {
    let plain = (1..=64).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_graphic());
    if plain { format!("{map}.{name}") } else { map.to_owned() }
}

/// Checks `params` and `vary` against a model.
pub(super) fn settings(
    model: &Model,
    params: &BTreeMap<String, f64>,
    vary: &BTreeMap<String, pb::Distribution>,
    shape: &ListShape,
) -> Result<Vec<Setting>> {
    let setting = |map, name: &str, values: &dyn Fn(Bounds) -> Result<Values>| {
        let setting = variable(model, name, &[]).and_then(|variable| {
            let values = values(Bounds::of(&model.variables[usize::from(variable)]))?;
            Ok(Setting { variable, values })
        });
        setting.map_err(|error| error.within(&entry(map, name)))
    };
    let shared = params.iter().map(|(name, &value)| {
        setting("params", name, &|bounds| bounds.number(value).map(Values::Same))
    });
    let varied = vary.iter().map(|(name, given)| {
        setting("vary", name, &|bounds| {
            if params.contains_key(name) {
                return refuse("it is also in params; give it in only one of the two");
            }
            bounds.values(given, shape)
        })
    });
    shared.chain(varied).collect()
}

impl Plan {
    /// Adds a step for `spike_times`, whose positions run over the selections in turn.
    pub(super) fn schedule(
        &self,
        given: &[pb::SpikeTimes],
        selections: &[Selected],
        now: u64,
        edit: &mut Edit,
    ) -> Result<()> {
        let mut total = 0;
        let placed: Vec<_> = (selections.iter())
            .map(|selected| {
                total += u64::from(selected.len);
                (
                    total - u64::from(selected.len),
                    selected.group.model(),
                    selected.neurons.neuron_at(),
                )
            })
            .collect();
        let mut trains = BTreeMap::new();
        for (at, train) in given.iter().enumerate() {
            let field = |name: &str| format!("spike_times[{at}].{name}");
            let index = u64::from(train.index);
            let (first, model, neuron_at) = &placed[placed.partition_point(|p| p.0 <= index) - 1];
            if !model.spiking().is_some_and(|spiking| spiking.scheduled) {
                let message = format!("{} takes no spike times; use spike_source", model.name);
                return Err(Error::invalid("spike_times", message));
            }
            let neuron = neuron_at((index - first) as u32)
                .ok_or_else(|| past_the_end(train.index, total).within(&field("index")))?;
            let tick = |(place, &ms): (usize, &f64)| {
                let field = || field(&format!("times_ms[{place}]"));
                self.spike_tick(ms, now).map_err(|error| error.within(&field()))
            };
            let mut ticks =
                train.times_ms.iter().enumerate().map(tick).collect::<Result<Vec<_>>>()?;
            ticks.sort_unstable();
            if trains.insert(neuron, ticks).is_some() {
                let message = "this neuron is listed twice; give all its times in one entry";
                return Err(Error::invalid(field("index"), message));
            }
        }
        trains.retain(|neuron, _| !self.terminated.contains_key(neuron));
        if !trains.is_empty() {
            let neurons: Selection = trains.keys().copied().collect();
            let order = Order::SetSpikeTimes(trains.into_iter().collect());
            edit.steps.push(Step { shards: self.shards_of(&neurons), order });
        }
        Ok(())
    }

    fn spike_tick(&self, ms: f64, now: u64) -> Result<u64> {
        let tick = self.grid.nearest_tick(ms)?;
        if !(now + 1..=MAX_SPIKE_TICK).contains(&tick) {
            let [ms, now, first, last] =
                [ms, self.time_ms(now), self.time_ms(now + 1), self.time_ms(MAX_SPIKE_TICK)]
                    .map(show);
            return refuse(format!(
                "no spike can be at {ms} ms with the clock at {now} ms; give a later time, from \
                 {first} to {last} ms"
            ));
        }
        Ok(tick)
    }
}
