//! The variables that several models have, with NEST's usual defaults.

use crate::model::Variable;
use crate::model::variable::LIMIT;

type Text = &'static str;

pub const fn potential(name: Text, default: f64, description: Text) -> Variable {
    Variable::new(name, "mV", default, description).within(-1e9, 1e9)
}

pub const fn current(name: Text, default: f64, description: Text) -> Variable {
    Variable::new(name, "pA", default, description).within(-1e15, 1e15)
}

pub const fn conductance(name: Text, default: f64, description: Text) -> Variable {
    Variable::new(name, "nS", default, description).within(0.0, 1e9)
}

pub const V_M: Variable = potential("V_m", -70.0, "The membrane potential.").into_state();
pub const E_L: Variable = potential("E_L", -70.0, "The resting potential.");
pub const V_TH: Variable = potential("V_th", -55.0, "The potential at which it fires.");
pub const V_RESET: Variable = potential("V_reset", -70.0, "The potential after a spike.");
pub const V_MIN: Variable = Variable::new("V_min", "mV", -LIMIT, "The floor of the potential.");
pub const C_M: Variable =
    Variable::new("C_m", "pF", 250.0, "The membrane capacitance.").within(1e-9, 1e15);
pub const TAU_M: Variable = Variable::time_constant("tau_m", 10.0, "The membrane time constant.");
pub const T_REF: Variable =
    Variable::new("t_ref", "ms", 2.0, "The refractory time, rounded up to whole ticks.")
        .within(0.0, 1e6);
pub const I_E: Variable = current("I_e", 0.0, "A constant input current.");

pub const TAU_SYN_EX: Variable =
    Variable::time_constant("tau_syn_ex", 2.0, "The time constant of excitatory synapses.");
pub const TAU_SYN_IN: Variable =
    Variable::time_constant("tau_syn_in", 2.0, "The time constant of inhibitory synapses.");
pub const I_SYN_EX: Variable =
    current("I_syn_ex", 0.0, "The current of excitatory synapses.").into_state();
pub const I_SYN_IN: Variable =
    current("I_syn_in", 0.0, "The current of inhibitory synapses, which is negative.").into_state();

pub const G_L: Variable = conductance("g_L", 16.6667, "The leak conductance.");
pub const E_EX: Variable = potential("E_ex", 0.0, "The excitatory reversal potential.");
pub const E_IN: Variable = potential("E_in", -85.0, "The inhibitory reversal potential.");
pub const G_EX: Variable = conductance("g_ex", 0.0, "The excitatory conductance.").into_state();
pub const G_IN: Variable = conductance("g_in", 0.0, "The inhibitory conductance.").into_state();
