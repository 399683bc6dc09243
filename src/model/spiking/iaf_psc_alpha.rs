//! Leaky integrate-and-fire with alpha-shaped synaptic currents, integrated exactly.
//!
//! Each channel is a chain: weights enter a decaying `rise`, which feeds the current.

use std::f64::consts::E;

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, mask32x16};

use super::membrane::{
    count_down, crossed, decay_moment, loss, mean_decay, overlap, rate, refractory_ticks, tainted,
};
use super::table;
use crate::model::pool::{self, Context, DriveInto, Dynamics, Parameters, Place};
use crate::model::{Inlet, Kind, Model, Spiking, Variable};
use crate::numeric::math::{at_least, fma};

pub static MODEL: Model = Model {
    name: "iaf_psc_alpha",
    description: "Leaky integrate-and-fire; a spike starts a current that peaks at its weight",
    weight_unit: WEIGHT_UNIT,
    variables: VARIABLES,
    below: &[(V_RESET, V_TH)],
    kind: Kind::Spiking(Spiking {
        inlet: Inlet::Late,
        scheduled: false,
        new_pool: pool::new::<IafPscAlpha, _, _>,
    }),
};

spiking_variables! {
    weight in "pA";
    V_M = table::V_M,
    I_SYN_EX = table::I_SYN_EX,
    I_SYN_IN = table::I_SYN_IN,
    E_L = table::E_L,
    V_TH = table::V_TH,
    V_RESET = table::V_RESET,
    V_MIN = table::V_MIN,
    C_M = table::C_M,
    TAU_M = table::TAU_M,
    TAU_SYN_EX = table::TAU_SYN_EX,
    TAU_SYN_IN = table::TAU_SYN_IN,
    T_REF = table::T_REF,
    I_E = table::I_E,
}

positions!(usize: POTENTIAL, EX_RISE, EX_CURRENT, IN_RISE, IN_CURRENT, REFRACTORY);

struct IafPscAlpha;

impl Dynamics<6, 13> for IafPscAlpha {
    const VARIABLES: &[Variable] = VARIABLES;
    const PLACES: &[(u8, Place)] = &[
        (V_M, Place::Relative { column: POTENTIAL, rest: E_L }),
        (I_SYN_EX, Place::Plain(EX_CURRENT)),
        (I_SYN_IN, Place::Plain(IN_CURRENT)),
    ];
    const CHANNELS: [usize; 2] = [EX_RISE, IN_RISE];
    const DRIVE: DriveInto = DriveInto::LateInlet;

    fn coefficients(p: Parameters<'_>) -> [f32; 13] {
        let (membrane, charge) = (rate(p, TAU_M), p.dt_ms / p.get(C_M));
        let gain = (charge * mean_decay(membrane)) as f32;
        let [floor, threshold] = [V_MIN, V_TH].map(|level| (p.get(level) - p.get(E_L)) as f32);
        let mut all = [0.0; 13];
        all[..5].copy_from_slice(&[loss(membrane), gain, p.get(I_E) as f32, floor, threshold]);
        all[5..9].copy_from_slice(&channel(membrane, rate(p, TAU_SYN_EX), charge));
        all[9..].copy_from_slice(&channel(membrane, rate(p, TAU_SYN_IN), charge));
        all
    }

    #[inline(always)]
    fn advance<S: Simd>(
        [v, ex_rise, ex_current, in_rise, in_current, refractory]: &mut [f32x16<S>; 6],
        &[leak, gain, i_e, floor, threshold, ref channels @ ..]: &[f32x16<S>; 13],
        context: &Context<'_, S>,
    ) -> mask32x16<S> {
        let synaptic = advance_channel(ex_rise, ex_current, &channels[..4])
            + advance_channel(in_rise, in_current, &channels[4..]);
        let next = *v + (fma(*v, leak, (i_e + context.current) * gain) + synaptic);
        *v = tainted(count_down(refractory).select(at_least(next, floor), *v), next);
        crossed(*v, threshold)
    }

    fn fire(state: &mut [f32; 6], p: Parameters<'_>) {
        state[POTENTIAL] = (p.get(V_RESET) - p.get(E_L)) as f32;
        state[REFRACTORY] = refractory_ticks(p, T_REF);
    }
}

/// The coefficients of one channel. A `rise` of 1 gives the current `e * x * exp(-x)` after `x`
/// time constants.
fn channel(membrane: f64, synapse: f64, charge: f64) -> [f32; 4] {
    // The integral of s * exp(-membrane * (1 - s) - synapse * s), with the slower decay outside.
    let gap = (membrane - synapse).abs();
    let moment =
        if synapse >= membrane { decay_moment(gap) } else { mean_decay(gap) - decay_moment(gap) };
    let rise_gain = charge * E * synapse * libm::exp(-membrane.min(synapse)) * moment;
    let feed = E * synapse * libm::exp(-synapse);
    [loss(synapse), feed as f32, rise_gain as f32, (charge * overlap(membrane, synapse)) as f32]
}

/// Returns what the channel adds to the potential in this tick.
#[inline(always)]
fn advance_channel<S: Simd>(
    rise: &mut f32x16<S>,
    current: &mut f32x16<S>,
    coefficients: &[f32x16<S>],
) -> f32x16<S> {
    let &[loss, feed, rise_gain, current_gain] = coefficients else { unreachable!() };
    let change = fma(*rise, rise_gain, *current * current_gain);
    *current += fma(*current, loss, *rise * feed);
    *rise = fma(*rise, loss, *rise);
    change
}
