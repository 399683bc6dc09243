//! Leaky integrate-and-fire with exponentially decaying synaptic currents, integrated exactly.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, mask32x16};

use super::membrane::{count_down, crossed, loss, overlap, rate, refractory_ticks, tainted};
use super::table;
use crate::model::pool::{self, Context, DriveInto, Dynamics, Parameters, Place};
use crate::model::{Inlet, Kind, Model, Spiking, Variable};
use crate::numeric::math::fma;

pub static MODEL: Model = Model {
    name: "iaf_psc_exp",
    description: "Leaky integrate-and-fire; a spike starts an exponentially decaying current",
    weight_unit: WEIGHT_UNIT,
    variables: VARIABLES,
    below: &[(V_RESET, V_TH)],
    kind: Kind::Spiking(Spiking {
        inlet: Inlet::Late,
        scheduled: false,
        new_pool: pool::new::<IafPscExp, _, _>,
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
    C_M = table::C_M,
    TAU_M = table::TAU_M,
    TAU_SYN_EX = table::TAU_SYN_EX,
    TAU_SYN_IN = table::TAU_SYN_IN,
    T_REF = table::T_REF,
    I_E = table::I_E,
}

positions!(usize: POTENTIAL, EXCITATION, INHIBITION, REFRACTORY);

struct IafPscExp;

impl Dynamics<4, 8> for IafPscExp {
    const VARIABLES: &[Variable] = VARIABLES;
    const PLACES: &[(u8, Place)] = &[
        (V_M, Place::Relative { column: POTENTIAL, rest: E_L }),
        (I_SYN_EX, Place::Plain(EXCITATION)),
        (I_SYN_IN, Place::Plain(INHIBITION)),
    ];
    const CHANNELS: [usize; 2] = [EXCITATION, INHIBITION];
    const DRIVE: DriveInto = DriveInto::LateInlet;

    fn coefficients(p: Parameters<'_>) -> [f32; 8] {
        let [membrane, ex, inh] = [TAU_M, TAU_SYN_EX, TAU_SYN_IN].map(|tau| rate(p, tau));
        let gain = |synapse| (p.dt_ms / p.get(C_M) * overlap(membrane, synapse)) as f32;
        let threshold = (p.get(V_TH) - p.get(E_L)) as f32;
        let i_e = p.get(I_E) as f32;
        [loss(membrane), loss(ex), loss(inh), gain(0.0), gain(ex), gain(inh), i_e, threshold]
    }

    #[inline(always)]
    fn advance<S: Simd>(
        [v, ex, inh, refractory]: &mut [f32x16<S>; 4],
        &[leak, ex_loss, in_loss, gain, ex_gain, in_gain, i_e, threshold]: &[f32x16<S>; 8],
        context: &Context<'_, S>,
    ) -> mask32x16<S> {
        let inflow = fma(*ex, ex_gain, fma(*inh, in_gain, (i_e + context.current) * gain));
        let next = *v + fma(*v, leak, inflow);
        *v = tainted(count_down(refractory).select(next, *v), next);
        *ex = fma(*ex, ex_loss, *ex);
        *inh = fma(*inh, in_loss, *inh);
        crossed(*v, threshold)
    }

    fn fire(state: &mut [f32; 4], p: Parameters<'_>) {
        state[POTENTIAL] = (p.get(V_RESET) - p.get(E_L)) as f32;
        state[REFRACTORY] = refractory_ticks(p, T_REF);
    }
}
