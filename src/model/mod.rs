//! What one neuron computes. `docs/models.md` gives the equations.
//!
//! A model is a table of variables with either an activation function (`level/`) or the dynamics
//! that a [`Pool`] runs (`spiking/`). A new one is a file there and a line in the registry.

#[macro_use]
mod variable;
mod level;
mod pool;
mod spiking;

pub use level::leaky::{leaky_gain, leaky_step};
pub use pool::{Fill, Pool};
pub use variable::Variable;

use crate::numeric::{crew, transpose::transpose};
use crate::order::ModelId;

/// A model's position is its [`ModelId`], so new ones go at the end.
static REGISTRY: &[&Model] = &[
    &level::saturating::SIGMOID,
    &level::saturating::TANH,
    &level::piecewise::RELU,
    &level::piecewise::LINEAR,
    &level::piecewise::THRESHOLD,
    &spiking::iaf_psc_exp::MODEL,
    &spiking::iaf_psc_delta::MODEL,
    &spiking::spike_source::MODEL,
    &spiking::iaf_psc_alpha::MODEL,
    &spiking::iaf_cond_exp::MODEL,
    &spiking::izhikevich::MODEL,
    &spiking::aeif_cond_exp::MODEL,
    &spiking::pulse::MODEL,
    &spiking::poisson::MODEL,
    &level::leaky::MODEL,
    &level::softmax::MODEL,
    &level::piecewise::LEAKY_RELU,
    &level::piecewise::RELU6,
    &level::piecewise::CLAMP,
    &level::piecewise::ABS,
    &level::piecewise::HARD_SIGMOID,
    &level::piecewise::HARD_SWISH,
    &level::rectifying::ELU,
    &level::rectifying::SELU,
    &level::rectifying::SOFTPLUS,
    &level::rectifying::GELU,
    &level::rectifying::GELU_TANH,
    &level::rectifying::SILU,
    &level::rectifying::MISH,
    &level::saturating::SOFTSIGN,
    &level::elementary::SIN,
    &level::elementary::GAUSSIAN,
    &level::elementary::EXP,
    &level::elementary::SQUARE,
    &level::elementary::CUBE,
    &level::elementary::LOG,
    &level::elementary::INVERSE,
    &spiking::fly_lif::MODEL,
    &spiking::nir_if::MODEL,
    &spiking::nir_lif::MODEL,
    &spiking::nir_cuba_lif::MODEL,
];

pub fn all() -> &'static [&'static Model] {
    REGISTRY
}

pub fn get(id: ModelId) -> &'static Model {
    REGISTRY[usize::from(id)]
}

pub fn find(name: &str) -> Option<ModelId> {
    REGISTRY.iter().position(|model| model.name == name).map(|id| id as ModelId)
}

#[derive(Debug)]
pub struct Model {
    pub name: &'static str,
    pub description: &'static str,
    /// The unit of the weight of a spike that reaches it.
    pub weight_unit: &'static str,
    pub variables: &'static [Variable],
    /// Pairs of variables whose first must stay below their second.
    pub below: &'static [(u8, u8)],
    pub kind: Kind,
}

impl Model {
    /// The position of a variable in the table.
    pub fn variable(&self, name: &str) -> Option<u8> {
        self.variables.iter().position(|variable| variable.name == name).map(|index| index as u8)
    }

    pub fn is_spiking(&self) -> bool {
        self.spiking().is_some()
    }

    pub fn level(&self) -> Option<&Level> {
        match &self.kind {
            Kind::Level(level) => Some(level),
            Kind::Spiking(_) => None,
        }
    }

    pub fn spiking(&self) -> Option<&Spiking> {
        match &self.kind {
            Kind::Level(_) => None,
            Kind::Spiking(spiking) => Some(spiking),
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Kind {
    Level(Level),
    Spiking(Spiking),
}

impl Level {
    /// Activates `values[neuron][lane]`. For a softmax, the neurons are one whole group.
    pub fn activate_lanes(&self, values: &mut [f32], lanes: usize, shape: f32) {
        const AT_ONCE: usize = 4096;
        if self.form != Form::Softmax || lanes == 1 {
            let at_once = if self.form == Form::Softmax { usize::MAX } else { AT_ONCE };
            return crew::share(values.len(), values.chunks_mut(at_once), |xs| {
                (self.activate)(xs, shape)
            });
        }
        let (neurons, mut groups) = (values.len() / lanes, vec![0.0; values.len()]);
        transpose(values, lanes, &mut groups, neurons);
        groups.chunks_mut(neurons).for_each(|group| (self.activate)(group, shape));
        transpose(&groups, neurons, values, lanes);
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Level {
    /// One for each variable.
    pub roles: &'static [Role],
    pub form: Form,
    /// Turns inputs into outputs in place, given the value of the [`Role::Shape`] variable.
    pub activate: fn(xs: &mut [f32], shape: f32),
    /// The derivative of a plain model's `activate`, if it has one that can train it.
    pub slope: Option<Slope>,
}

/// Turns inputs, or else outputs, into slopes in place.
#[derive(Clone, Copy, Debug)]
pub enum Slope {
    OfInput(fn(xs: &mut [f32], shape: f32)),
    OfOutput(fn(ys: &mut [f32], shape: f32)),
}

/// What a variable of a level model does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Is added to the input.
    Bias,
    /// Is subtracted from the input.
    Threshold,
    /// The activation's one parameter. On a leaky neuron it serves the chosen activation.
    Shape,
    /// A leaky neuron's time constant.
    Tau,
    /// A leaky neuron's state.
    State,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// The output is a function of the neuron's present input.
    Plain,
    /// The input moves a state by [`leaky_step`], and the output is a function of that.
    Leaky,
    /// `activate` takes the inputs of the whole group.
    Softmax,
}

#[derive(Clone, Copy, Debug)]
pub struct Spiking {
    pub inlet: Inlet,
    /// Whether it takes spike times.
    pub scheduled: bool,
    pub new_pool: fn(dt_ms: f64) -> Box<dyn Pool>,
}

/// How arriving spikes enter a [`Pool`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Inlet {
    /// Weights are added to channel 0 before the step, which consumes and clears it.
    Early,
    /// Signed weights are added after the step: negative ones to channel 1, others to channel 0.
    /// The channels are the synaptic state itself, in the unit of a weight.
    Late,
    /// As `Late`, but all go to channel 0, so that both signs add in one order.
    Joint,
    /// The caller keeps a store on each synapse, decays it by [`Pool::store_decay`], and writes the
    /// stores' sum to channel 0 before the step, which clears it.
    Stores,
    /// Arrivals have no effect.
    None,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_table_is_consistent() {
        for (id, model) in all().iter().enumerate() {
            assert_eq!(find(model.name), Some(id as ModelId));
            for (position, variable) in model.variables.iter().enumerate() {
                assert_eq!(model.variable(variable.name), Some(position as u8));
                assert!((variable.min..=variable.max).contains(&variable.default), "{variable:?}");
            }
            for &(low, high) in model.below {
                let default = |variable: u8| model.variables[usize::from(variable)].default;
                assert!(default(low) < default(high), "{}", model.name);
            }
            if let Some(level) = model.level() {
                assert_eq!(level.roles.len(), model.variables.len(), "{}", model.name);
            }
        }
    }
}
