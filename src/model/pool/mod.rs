//! The neurons of one spiking model on one shard, as a struct of arrays.
//!
//! A neuron's bits never depend on its slot, its neighbours, the ranges stepped, the vector width,
//! or whether a parameter is stored once or for each neuron.

mod block;
mod column;
mod drive;
mod dynamics;
mod kernel;
mod neurons;
mod schedule;
#[cfg(test)]
pub(super) mod testing;
#[cfg(test)]
mod tests;

use std::ops::Range;

pub(super) use block::Parameters;
pub(super) use drive::{POISSON_RATE, poisson_weight};
pub(super) use dynamics::{Context, DriveInto, Dynamics, Moment, Place, wide};
pub(super) use neurons::new;

/// Decaying state below this size becomes 0, long before it would be subnormal and slow.
pub(super) const NEGLIGIBLE: f32 = 1e-18;

/// Values for a range of slots.
#[derive(Clone, Copy, Debug)]
pub enum Fill<'a> {
    Same(f64),
    /// One for each slot of the range.
    Each(&'a [f64]),
}

pub trait Pool: Send {
    fn clone_box(&self) -> Box<dyn Pool>;

    /// Makes neurons with default values and consecutive ordinals, in new or freed slots.
    fn init(&mut self, slots: Range<u32>, first_neuron: u32);

    /// Drops the slots from `len` on.
    fn truncate(&mut self, len: u32);

    /// The ordinal of the neuron in each slot.
    fn neurons(&self) -> &[u32];

    /// Sets variables, all at once, to values within their ranges.
    fn set(&mut self, slots: Range<u32>, settings: &[(u8, Fill<'_>)]);

    fn get(&self, variable: u8, slot: u32) -> f32;

    /// A parameter of each slot, to the last bit.
    fn parameters(&self, variable: u8, slots: &[u32]) -> Vec<f64>;

    /// The model's own columns. With parameters, currents and spike ticks they are all that a neuron
    /// is. Checkpoints store them by position, so changing a model's columns needs a migration.
    fn state(&self) -> Vec<&[f32]>;

    fn state_mut(&mut self, slots: Range<u32>) -> Vec<&mut [f32]>;

    fn spike_ticks(&self, slot: u32) -> &[u64];

    /// Sets a standing current, which acts as `I_e` does.
    fn set_current(&mut self, slot: u32, current: f32);

    /// Replaces the ticks at which a scheduled neuron fires. A tick given twice is two spikes.
    fn set_spike_ticks(&mut self, slot: u32, ticks: &[u64]);

    /// Where arriving weights go, by slot: see [`Inlet`](super::Inlet).
    fn inlet(&mut self, channel: u8) -> &mut [f32];

    /// The factor by which the neuron's synaptic stores shrink in a tick.
    fn store_decay(&self, slot: u32) -> f32;

    /// Runs one tick for any range, pushing slots on `fired` in ascending order, once per spike.
    ///
    /// The `forced` slots, ascending and inside the range, fire even when refractory. A neuron
    /// whose state is no longer finite goes back to rest, and on `broken`.
    fn step(
        &mut self,
        slots: Range<u32>,
        tick: u64,
        seed: u64,
        forced: &[u32],
        fired: &mut Vec<u32>,
        broken: &mut Vec<u32>,
    );

    /// Returns state variables to their defaults, and clears refractoriness, inlets and currents.
    fn reset(&mut self);
}

impl Clone for Box<dyn Pool> {
    fn clone(&self) -> Self {
        self.clone_box()
    }
}
