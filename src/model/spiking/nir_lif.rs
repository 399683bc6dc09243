//! NIR's LIF: leaky integrate-and-fire, by forward Euler.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, mask32x16};

use super::nir;
use crate::model::pool::{self, Context, DriveInto, Dynamics, Parameters, Place};
use crate::model::{Inlet, Kind, Model, Spiking, Variable};
use crate::numeric::math::fma;

pub static MODEL: Model = Model {
    name: "nir_lif",
    description: "NIR's leaky integrate-and-fire, by forward Euler",
    weight_unit: WEIGHT_UNIT,
    variables: VARIABLES,
    below: &[],
    kind: Kind::Spiking(Spiking {
        inlet: Inlet::Early,
        scheduled: false,
        new_pool: pool::new::<NirLif, _, _>,
    }),
};

spiking_variables! {
    weight in "";
    V_M = nir::V_M,
    TAU = Variable::time_constant("tau", 10.0, "The membrane time constant."),
    R = nir::R,
    V_LEAK = nir::V_LEAK,
    V_THRESHOLD = nir::V_THRESHOLD,
    V_RESET = nir::V_RESET,
    BIAS = nir::BIAS,
    SUBTRACT = nir::SUBTRACT,
}

positions!(usize: POTENTIAL, INPUT);

struct NirLif;

impl Dynamics<2, 5> for NirLif {
    const VARIABLES: &[Variable] = VARIABLES;
    const PLACES: &[(u8, Place)] = &[(V_M, Place::Plain(POTENTIAL))];
    const CHANNELS: [usize; 2] = [INPUT; 2];
    const DRIVE: DriveInto = DriveInto::EarlyInlet;

    fn coefficients(p: Parameters<'_>) -> [f32; 5] {
        let rate = nir::euler_rate(p, TAU);
        [-rate, rate * p.get(R), rate * p.get(V_LEAK), p.get(BIAS), p.get(V_THRESHOLD)]
            .map(|value| value as f32)
    }

    #[inline(always)]
    fn advance<S: Simd>(
        [v, spikes]: &mut [f32x16<S>; 2],
        &[loss, gain, pull, bias, threshold]: &[f32x16<S>; 5],
        context: &Context<'_, S>,
    ) -> mask32x16<S> {
        let input = nir::take_input(spikes, context.current, bias);
        nir::charge(v, loss, fma(input, gain, pull), threshold)
    }

    fn fire(state: &mut [f32; 2], p: Parameters<'_>) {
        state[POTENTIAL] = nir::reset(state[POTENTIAL], p, [V_THRESHOLD, V_RESET, SUBTRACT]);
    }

    fn rest(p: Parameters<'_>) -> [f32; 2] {
        [p.get(V_LEAK) as f32, 0.0]
    }
}
