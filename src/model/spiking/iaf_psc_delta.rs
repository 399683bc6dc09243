//! Leaky integrate-and-fire whose potential jumps at each arriving spike, integrated exactly.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, mask32x16};

use super::membrane::{count_down, crossed, loss, mean_decay, rate, refractory_ticks, tainted};
use super::table;
use crate::model::pool::{self, Context, DriveInto, Dynamics, Parameters, Place};
use crate::model::{Inlet, Kind, Model, Spiking, Variable};
use crate::numeric::math::{at_least, fma};

pub static MODEL: Model = Model {
    name: "iaf_psc_delta",
    description: "Leaky integrate-and-fire; a spike makes the potential jump",
    weight_unit: WEIGHT_UNIT,
    variables: VARIABLES,
    below: &[(V_RESET, V_TH)],
    kind: Kind::Spiking(Spiking {
        inlet: Inlet::Early,
        scheduled: false,
        new_pool: pool::new::<IafPscDelta, _, _>,
    }),
};

spiking_variables! {
    weight in "mV";
    V_M = table::V_M,
    E_L = table::E_L,
    V_TH = table::V_TH,
    V_RESET = table::V_RESET,
    V_MIN = table::V_MIN,
    C_M = table::C_M,
    TAU_M = table::TAU_M,
    T_REF = table::T_REF,
    I_E = table::I_E,
    REFRACTORY_INPUT = Variable::flag(
        "refractory_input",
        false,
        "1 keeps spikes that arrive in the refractory time, decaying, until it ends; 0 drops them.",
    ),
}

positions!(usize: POTENTIAL, INPUT, REFRACTORY);

struct IafPscDelta;

impl Dynamics<3, 6> for IafPscDelta {
    const VARIABLES: &[Variable] = VARIABLES;
    const PLACES: &[(u8, Place)] = &[(V_M, Place::Relative { column: POTENTIAL, rest: E_L })];
    const CHANNELS: [usize; 2] = [INPUT; 2];
    const DRIVE: DriveInto = DriveInto::EarlyInlet;

    fn coefficients(p: Parameters<'_>) -> [f32; 6] {
        let membrane = rate(p, TAU_M);
        let gain = (p.dt_ms / p.get(C_M) * mean_decay(membrane)) as f32;
        let kept = (p.get(REFRACTORY_INPUT) * libm::exp(-membrane)) as f32;
        let [floor, threshold] = [V_MIN, V_TH].map(|level| (p.get(level) - p.get(E_L)) as f32);
        [loss(membrane), gain, kept, p.get(I_E) as f32, floor, threshold]
    }

    #[inline(always)]
    fn advance<S: Simd>(
        [v, input, refractory]: &mut [f32x16<S>; 3],
        &[leak, gain, kept, i_e, floor, threshold]: &[f32x16<S>; 6],
        context: &Context<'_, S>,
    ) -> mask32x16<S> {
        let next = (*v + *input) + fma(*v, leak, (i_e + context.current) * gain);
        let free = count_down(refractory);
        *v = tainted(free.select(at_least(next, floor), *v), next);
        // Input that is kept through the refractory time waits in the inlet itself.
        *input = free.select(f32x16::splat(v.simd, 0.0), *input * kept);
        crossed(*v, threshold)
    }

    fn fire(state: &mut [f32; 3], p: Parameters<'_>) {
        state[POTENTIAL] = (p.get(V_RESET) - p.get(E_L)) as f32;
        state[REFRACTORY] = refractory_ticks(p, T_REF);
    }
}
