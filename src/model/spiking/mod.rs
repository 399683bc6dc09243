//! Models that emit spikes. Those with NEST's names have its parameters, units and timing.

pub mod aeif_cond_exp;
pub mod fly_lif;
pub mod iaf_cond_exp;
pub mod iaf_psc_alpha;
pub mod iaf_psc_delta;
pub mod iaf_psc_exp;
pub mod izhikevich;
mod membrane;
mod nir;
pub mod nir_cuba_lif;
pub mod nir_if;
pub mod nir_lif;
pub mod poisson;
pub mod pulse;
pub mod spike_source;
mod table;
#[cfg(test)]
mod tests;

/// Bounds what a neuron that fires at random emits in a tick, and with it the cost of the tick.
const MAX_RANDOM_SPIKES: f32 = 1000.0;
