//! NIR's IF: integrate-and-fire without a leak.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, mask32x16};

use super::nir;
use crate::model::pool::{self, Context, DriveInto, Dynamics, Parameters, Place};
use crate::model::{Inlet, Kind, Model, Spiking, Variable};

pub static MODEL: Model = Model {
    name: "nir_if",
    description: "NIR's integrate-and-fire, without a leak",
    weight_unit: WEIGHT_UNIT,
    variables: VARIABLES,
    below: &[],
    kind: Kind::Spiking(Spiking {
        inlet: Inlet::Early,
        scheduled: false,
        new_pool: pool::new::<NirIf, _, _>,
    }),
};

spiking_variables! {
    weight in "";
    V_M = nir::V_M,
    R = Variable::new("r", "1/s", 1000.0, "What an input of 1 adds to the potential in a second."),
    V_THRESHOLD = nir::V_THRESHOLD,
    V_RESET = nir::V_RESET,
    BIAS = nir::BIAS,
    SUBTRACT = nir::SUBTRACT,
}

positions!(usize: POTENTIAL, INPUT);

struct NirIf;

impl Dynamics<2, 3> for NirIf {
    const VARIABLES: &[Variable] = VARIABLES;
    const PLACES: &[(u8, Place)] = &[(V_M, Place::Plain(POTENTIAL))];
    const CHANNELS: [usize; 2] = [INPUT; 2];
    const DRIVE: DriveInto = DriveInto::EarlyInlet;

    fn coefficients(p: Parameters<'_>) -> [f32; 3] {
        [p.get(R) * p.dt_ms / 1000.0, p.get(BIAS), p.get(V_THRESHOLD)].map(|value| value as f32)
    }

    #[inline(always)]
    fn advance<S: Simd>(
        [v, spikes]: &mut [f32x16<S>; 2],
        &[gain, bias, threshold]: &[f32x16<S>; 3],
        context: &Context<'_, S>,
    ) -> mask32x16<S> {
        let input = nir::take_input(spikes, context.current, bias);
        nir::charge(v, f32x16::splat(gain.simd, 0.0), input * gain, threshold)
    }

    fn fire(state: &mut [f32; 2], p: Parameters<'_>) {
        state[POTENTIAL] = nir::reset(state[POTENTIAL], p, [V_THRESHOLD, V_RESET, SUBTRACT]);
    }
}
