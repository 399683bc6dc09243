//! Spike-timing plasticity, against NEST, against a plain reference and against itself.

mod continuity;
mod delivery;
mod random;
mod reference;
mod refusals;
pub mod script;
