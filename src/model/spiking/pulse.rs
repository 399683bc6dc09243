//! `pulse`: fires when the decaying stores on its synapses sum to more than a threshold.
//!
//! The engine keeps the stores with the synapses. Only that of the Poisson drive is here.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, mask32x16};

use super::membrane::{count_down, rate, refractory_ticks};
use super::table;
use crate::model::pool::{self, Context, DriveInto, Dynamics, Parameters, Place};
use crate::model::{Inlet, Kind, Model, Spiking, Variable};

pub static MODEL: Model = Model {
    name: "pulse",
    description: "A coincidence detector; a spike recharges its synapse's store to the weight",
    weight_unit: WEIGHT_UNIT,
    variables: VARIABLES,
    below: &[],
    kind: Kind::Spiking(Spiking {
        inlet: Inlet::Stores,
        scheduled: false,
        new_pool: pool::new::<Pulse, _, _>,
    }),
};

spiking_variables! {
    weight in "";
    CHARGE = Variable::new("charge", "", 0.0, "The last tick's sum, which each tick forms anew.")
        .into_state(),
    THRESHOLD = Variable::new("threshold", "", 0.75, "The sum above which it fires."),
    TAU = Variable::time_constant("tau", 10.0, "The time constant of the stores."),
    T_REF = table::T_REF,
    I_E = Variable::new("I_e", "", 0.0, "A constant added to the sum."),
}

positions!(usize: SUM, STORES, DRIVE_EVENTS, DRIVE_STORE, REFRACTORY);

struct Pulse;

impl Dynamics<5, 4> for Pulse {
    const VARIABLES: &[Variable] = VARIABLES;
    const PLACES: &[(u8, Place)] = &[(CHARGE, Place::Plain(SUM))];
    const CHANNELS: [usize; 2] = [STORES; 2];
    const DRIVE: DriveInto = DriveInto::Count(DRIVE_EVENTS);

    fn coefficients(p: Parameters<'_>) -> [f32; 4] {
        [libm::exp(-rate(p, TAU)), p.poisson_weight(), p.get(I_E), p.get(THRESHOLD)]
            .map(|value| value as f32)
    }

    #[inline(always)]
    fn advance<S: Simd>(
        state: &mut [f32x16<S>; 5],
        &[decay, drive_weight, i_e, threshold]: &[f32x16<S>; 4],
        context: &Context<'_, S>,
    ) -> mask32x16<S> {
        let recharged = state[DRIVE_EVENTS].simd_gt(0.0);
        state[DRIVE_STORE] = recharged.select(drive_weight, state[DRIVE_STORE] * decay);
        state[SUM] = (state[STORES] + state[DRIVE_STORE]) + (i_e + context.current);
        state[STORES] = f32x16::splat(decay.simd, 0.0);
        state[DRIVE_EVENTS] = state[STORES];
        (count_down(&mut state[REFRACTORY]) & state[SUM].simd_gt(threshold))
            | !state[SUM].is_finite()
    }

    fn fire(state: &mut [f32; 5], p: Parameters<'_>) {
        state[REFRACTORY] = refractory_ticks(p, T_REF);
    }

    fn store_decay(&[decay, ..]: &[f32; 4]) -> f32 {
        decay
    }
}
