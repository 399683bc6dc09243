//! NIR's CubaLIF: leaky integrate-and-fire behind a synaptic current, by forward Euler.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, mask32x16};

use super::nir;
use crate::model::pool::{self, Context, DriveInto, Dynamics, Parameters, Place};
use crate::model::{Inlet, Kind, Model, Spiking, Variable};
use crate::numeric::math::fma;

pub static MODEL: Model = Model {
    name: "nir_cuba_lif",
    description: "NIR's leaky integrate-and-fire with a synaptic current, by forward Euler",
    weight_unit: WEIGHT_UNIT,
    variables: VARIABLES,
    below: &[],
    kind: Kind::Spiking(Spiking {
        inlet: Inlet::Early,
        scheduled: false,
        new_pool: pool::new::<NirCubaLif, _, _>,
    }),
};

spiking_variables! {
    weight in "";
    V_M = nir::V_M,
    I_SYN = Variable::new("I_syn", "", 0.0, "The synaptic current.").into_state(),
    TAU_MEM = Variable::time_constant("tau_mem", 10.0, "The membrane time constant."),
    TAU_SYN = Variable::time_constant("tau_syn", 2.0, "The time constant of the current."),
    W_IN = Variable::new("w_in", "", 1.0, "Multiplies the input."),
    R = nir::R,
    V_LEAK = nir::V_LEAK,
    V_THRESHOLD = nir::V_THRESHOLD,
    V_RESET = nir::V_RESET,
    BIAS = nir::BIAS,
    SUBTRACT = nir::SUBTRACT,
}

positions!(usize: POTENTIAL, CURRENT, INPUT);

struct NirCubaLif;

impl Dynamics<3, 7> for NirCubaLif {
    const VARIABLES: &[Variable] = VARIABLES;
    const PLACES: &[(u8, Place)] =
        &[(V_M, Place::Plain(POTENTIAL)), (I_SYN, Place::Plain(CURRENT))];
    const CHANNELS: [usize; 2] = [INPUT; 2];
    const DRIVE: DriveInto = DriveInto::EarlyInlet;

    fn coefficients(p: Parameters<'_>) -> [f32; 7] {
        let [membrane, synapse] = [TAU_MEM, TAU_SYN].map(|tau| nir::euler_rate(p, tau));
        [
            -synapse,
            synapse * p.get(W_IN),
            -membrane,
            membrane * p.get(R),
            membrane * p.get(V_LEAK),
            p.get(BIAS),
            p.get(V_THRESHOLD),
        ]
        .map(|value| value as f32)
    }

    #[inline(always)]
    fn advance<S: Simd>(
        [v, current, spikes]: &mut [f32x16<S>; 3],
        &[current_loss, input_gain, loss, gain, pull, bias, threshold]: &[f32x16<S>; 7],
        context: &Context<'_, S>,
    ) -> mask32x16<S> {
        let input = nir::take_input(spikes, context.current, bias);
        // The potential takes the new current, as in Norse and snnTorch, so a layer adds no latency.
        *current = fma(input, input_gain, fma(*current, current_loss, *current));
        nir::charge(v, loss, fma(*current, gain, pull), threshold)
    }

    fn fire(state: &mut [f32; 3], p: Parameters<'_>) {
        state[POTENTIAL] = nir::reset(state[POTENTIAL], p, [V_THRESHOLD, V_RESET, SUBTRACT]);
    }

    fn rest(p: Parameters<'_>) -> [f32; 3] {
        [p.get(V_LEAK) as f32, 0.0, 0.0]
    }
}
