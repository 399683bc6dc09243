//! Plastic synapses: their rule, holding them, and Reward.

use super::check::show;
use super::selector::{Selected, union};
use super::values::Bounds;
use super::{Edit, Plan, Step};
use crate::error::{Error, Result};
use crate::order::{Connect, Order, Rule, Stdp, Values};
use crate::proto::v1 as pb;

/// Keeps every product in the rule within an `f32`.
const LARGEST: f64 = 1e9;

fn number(field: &str, given: Option<f64>, default: f64, min: f64) -> Result<f64> {
    Bounds::between(min, LARGEST)
        .number(given.unwrap_or(default))
        .map_err(|error| error.within(field))
}

fn rule(given: &pb::Stdp) -> Result<Stdp> {
    let time_constant = |field, tau_ms| number(field, tau_ms, 20.0, 1.0 / LARGEST);
    let eligibility =
        given.tau_eligibility_ms.map(|it| time_constant("tau_eligibility_ms", Some(it)));
    let w_max = number("w_max", given.w_max, 100.0, -LARGEST)?;
    if w_max.abs() < 1.0 / LARGEST {
        let message =
            "it leaves the weights no room; give the greatest, or for inhibition the least";
        return Err(Error::invalid("w_max", message));
    }
    Ok(Stdp {
        tau_plus_ms: time_constant("tau_plus_ms", given.tau_plus_ms)?,
        tau_minus_ms: time_constant("tau_minus_ms", given.tau_minus_ms)?,
        learning_rate: number("learning_rate", given.learning_rate, 0.01, 0.0)?,
        alpha: number("alpha", given.alpha, 1.0, 0.0)?,
        mu_plus: number("mu_plus", given.mu_plus, 1.0, 0.0)?,
        mu_minus: number("mu_minus", given.mu_minus, 1.0, 0.0)?,
        w_max,
        tau_eligibility_ms: eligibility.transpose()?,
    })
}

/// Checks a rule, and that the rest of a Connect suits it.
pub(super) fn stdp(given: &pb::Stdp, connect: &Connect, target: &Selected) -> Result<Stdp> {
    let stdp = rule(given).map_err(|error| error.within("stdp"))?;
    let unfit = if !connect.spiking_sources || !target.group.model().is_spiking() {
        "plastic synapses join spiking neurons; level neurons learn by Train"
    } else if target.group.has_stores() {
        "plastic synapses cannot lead into pulse neurons; use another model"
    } else if matches!(connect.rule, Rule::Convolution(_)) {
        "a convolution's shared kernel cannot be plastic; use another rule"
    } else if connect.least_delay == 0 {
        "plastic synapses need a delay; give a tick or more"
    } else {
        return check_weights(&connect.weights, stdp.w_max).map(|()| stdp);
    };
    Err(Error::invalid("stdp", unfit))
}

fn check_weights(weights: &Values, w_max: f64) -> Result<()> {
    let (field, given) = match weights {
        Values::Same(weight) => ("weight", std::slice::from_ref(weight)),
        Values::Listed(list) => ("weight_from", &list[..]),
        Values::Drawn(_) => return Ok(()),
    };
    // As shards hold them, so that weights which were read back fit again.
    let allowed = w_max.min(0.0) as f32..=w_max.max(0.0) as f32;
    let Some(&stray) = given.iter().find(|&&it| !allowed.contains(&(it as f32))) else {
        return Ok(());
    };
    let message =
        format!("{} is not from 0 to stdp.w_max, {}; change one of them", show(stray), show(w_max));
    Err(Error::invalid(field, message))
}

impl Plan {
    pub(super) fn hold(
        &self,
        source: &Selected,
        target: &Selected,
        pairs: Option<&pb::Pairs>,
        held: bool,
    ) -> Result<Option<Step>> {
        let kept = pairs.map(|pairs| self.living_pairs(pairs, source, target)).transpose()?;
        let (scope, shards) = self.scope(source, target, kept.as_deref());
        Ok((!shards.is_empty()).then_some(Step { shards, order: Order::Hold { scope, held } }))
    }

    pub fn reward(&self, request: &pb::RewardRequest) -> Result<Edit> {
        let reward = number("reward", Some(request.reward), 0.0, -LARGEST)? as f32;
        let targets = match &request.neurons[..] {
            [] => (0..u32::MAX).into(),
            selectors => union(&self.select_neurons(selectors)?),
        };
        let steps = Vec::from_iter(self.on_every_shard(Order::Reward { reward, targets }));
        Ok(Edit { steps, ..Edit::default() })
    }
}
