//! What a spiking model tells the pool.

use fearless_simd::{Simd, f32x16, mask32x16, u32x16};

use super::Parameters;
use crate::model::Variable;

/// The tick under way.
#[derive(Clone, Copy)]
pub struct Tick {
    pub tick: u64,
    pub seed: u64,
    pub dt_ms: f64,
}

/// The equations of a model with `STATES` columns of state, whose tick needs `COEFFICIENTS` numbers
/// derived from its parameters.
///
/// [`advance`](Self::advance) is the hot path, and treats all neurons alike. What is rare, such as
/// firing, is left to the scalar methods.
pub trait Dynamics<const STATES: usize, const COEFFICIENTS: usize>: 'static {
    /// The last two are those of the Poisson drive.
    const VARIABLES: &[Variable];
    /// Where each state variable lives.
    const PLACES: &[(u8, Place)];
    /// The columns that are the inlet's two channels.
    const CHANNELS: [usize; 2];
    const DRIVE: DriveInto;
    /// A column to which the number of scheduled spikes is added before the tick.
    const SCHEDULE: Option<usize> = None;
    /// A bit for each column that is 0 in nearly all neurons, and that `advance` then leaves at 0.
    /// No variable, channel or schedule may live in one.
    const FLEETING: u32 = 0;

    fn coefficients(parameters: Parameters<'_>) -> [f32; COEFFICIENTS];

    /// One tick for sixteen neurons. Returns those that may have fired or may not be finite.
    /// Must be `#[inline(always)]`.
    fn advance<S: Simd>(
        state: &mut [f32x16<S>; STATES],
        coefficients: &[f32x16<S>; COEFFICIENTS],
        context: &Context<'_, S>,
    ) -> mask32x16<S>;

    /// What a spike does to the neuron that fires it.
    fn fire(state: &mut [f32; STATES], parameters: Parameters<'_>);

    /// Ends the tick of a finite neuron that `advance` returned, and counts its spikes.
    fn settle(state: &mut [f32; STATES], parameters: Parameters<'_>, _moment: Moment) -> u32 {
        Self::fire(state, parameters);
        1
    }

    /// The state of a neuron that has had no input.
    fn rest(_parameters: Parameters<'_>) -> [f32; STATES] {
        [0.0; STATES]
    }

    fn store_decay(_coefficients: &[f32; COEFFICIENTS]) -> f32 {
        0.0
    }
}

/// How a state variable is kept in the columns.
#[derive(Clone, Copy)]
pub enum Place {
    Plain(usize),
    /// With the sign of the inhibitory weights that are added to it.
    Negated(usize),
    /// As its distance from the parameter `rest`, which keeps small deflections precise.
    Relative {
        column: usize,
        rest: u8,
    },
    /// Reads 0 while another column is positive, since the next tick will drop it.
    Gated {
        column: usize,
        void_while: usize,
    },
    /// In this column and the next: see [`wide`].
    Wide(usize),
}

/// Where and when the events of the Poisson drive enter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DriveInto {
    /// Their weights, into channel 0 before the tick.
    EarlyInlet,
    /// Their weights, into the channel of their sign after the tick.
    LateInlet,
    /// Their number, into this column before the tick.
    Count(usize),
}

/// What sixteen neurons get from outside in a tick.
pub struct Context<'a, S: Simd> {
    pub current: f32x16<S>,
    pub neurons: &'a [u32; 16],
    /// A bit for each lane that is being stepped. The results of the others are dropped.
    pub active: u16,
    pub dt_ms: f64,
    pub tick: u64,
    pub seed: u64,
}

impl<S: Simd> Context<'_, S> {
    #[inline(always)]
    pub fn ordinals(&self) -> u32x16<S> {
        fearless_simd::SimdFrom::simd_from(self.current.simd, *self.neurons)
    }
}

/// What keys one neuron's random numbers in a tick.
#[derive(Clone, Copy)]
pub struct Moment {
    pub neuron: u32,
    pub tick: u64,
    pub seed: u64,
}

/// Numbers that need more than `f32` are kept as the sum of two, which holds 48 bits.
pub mod wide {
    use fearless_simd::prelude::*;
    use fearless_simd::{f32x16, f64x8};

    use crate::numeric::math::widen;

    pub fn get(columns: &[f32], first: usize) -> f64 {
        f64::from(columns[first]) + f64::from(columns[first + 1])
    }

    pub fn set(columns: &mut [f32], first: usize, value: f64) {
        columns[first] = value as f32;
        columns[first + 1] = (value - f64::from(value as f32)) as f32;
    }

    #[inline(always)]
    pub fn load<S: Simd>(columns: &[f32x16<S>], first: usize) -> [f64x8<S>; 2] {
        let (coarse, fine) = (widen(columns[first]), widen(columns[first + 1]));
        [coarse[0] + fine[0], coarse[1] + fine[1]]
    }

    #[inline(always)]
    pub fn store<S: Simd>(columns: &mut [f32x16<S>], first: usize, values: [f64x8<S>; 2]) {
        columns[first] = values[0].narrow(values[1]);
        let coarse = widen(columns[first]);
        columns[first + 1] = (values[0] - coarse[0]).narrow(values[1] - coarse[1]);
    }
}
