//! The neuron of the whole-brain fly model of Shiu et al. (2024), with Brian2's timing.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, mask32x16};

use super::membrane::{count_down, crossed, loss, overlap, rate, refractory_ticks, tainted};
use super::table::{self, potential};
use crate::model::pool::{self, Context, DriveInto, Dynamics, Parameters, Place};
use crate::model::{Inlet, Kind, Model, Spiking, Variable};
use crate::numeric::math::fma;

pub static MODEL: Model = Model {
    name: "fly_lif",
    description: "Leaky integrate-and-fire of the fly brain model; a spike also resets and freezes its input",
    weight_unit: WEIGHT_UNIT,
    variables: VARIABLES,
    below: &[(V_RESET, V_TH)],
    kind: Kind::Spiking(Spiking {
        inlet: Inlet::Joint,
        scheduled: false,
        new_pool: pool::new::<FlyLif, _, _>,
    }),
};

spiking_variables! {
    weight in "mV";
    V_M = Variable { default: -52.0, ..table::V_M },
    G = potential("g", 0.0, "The synaptic input.").into_state(),
    E_L = Variable { default: -52.0, ..table::E_L },
    V_TH = potential("V_th", -45.0, "The potential above which it fires."),
    V_RESET = Variable { default: -52.0, ..table::V_RESET },
    TAU_M = Variable { default: 20.0, ..table::TAU_M },
    TAU_SYN = Variable::time_constant("tau_syn", 5.0, "The time constant of the synaptic input."),
    T_REF = Variable { default: 2.2, ..table::T_REF },
    I_E = potential("I_e", 0.0, "A constant input, which acts as `g` does."),
}

// `DEAF` counts the coming ticks that begin by dropping what has arrived.
positions!(usize: POTENTIAL, INPUT, EVENTS, DEAF);

struct FlyLif;

impl Dynamics<4, 6> for FlyLif {
    const VARIABLES: &[Variable] = VARIABLES;
    const PLACES: &[(u8, Place)] = &[
        (V_M, Place::Relative { column: POTENTIAL, rest: E_L }),
        (G, Place::Gated { column: INPUT, void_while: DEAF }),
    ];
    const CHANNELS: [usize; 2] = [INPUT; 2];
    const DRIVE: DriveInto = DriveInto::Count(EVENTS);
    const FLEETING: u32 = 1 << EVENTS | 1 << DEAF;

    fn coefficients(p: Parameters<'_>) -> [f32; 6] {
        let [membrane, synapse] = [TAU_M, TAU_SYN].map(|tau| rate(p, tau));
        let gain = (membrane * overlap(membrane, synapse)) as f32;
        let threshold = ((p.get(V_TH) - p.get(E_L)) as f32).next_up();
        [
            loss(membrane),
            loss(synapse),
            gain,
            p.get(I_E) as f32,
            p.poisson_weight() as f32,
            threshold,
        ]
    }

    #[inline(always)]
    fn advance<S: Simd>(
        [v, g, events, deaf]: &mut [f32x16<S>; 4],
        &[leak, g_loss, gain, i_e, event_weight, threshold]: &[f32x16<S>; 6],
        context: &Context<'_, S>,
    ) -> mask32x16<S> {
        let (zero, hears) = (f32x16::splat(v.simd, 0.0), count_down(deaf));
        let (start, input) =
            (hears.select(fma(*events, event_weight, *v), *v), hears.select(*g, zero));
        let next = start + fma(start - (i_e + context.current), leak, input * gain);
        *v = tainted(deaf.simd_eq(0.0).select(next, *v), tainted(next, *g));
        (*g, *events) = (fma(input, g_loss, input), zero);
        crossed(*v, threshold)
    }

    fn fire(state: &mut [f32; 4], p: Parameters<'_>) {
        state[POTENTIAL] = (p.get(V_RESET) - p.get(E_L)) as f32;
        state[INPUT] = 0.0;
        // The reset also wipes what arrives in the spike's own tick.
        state[DEAF] = refractory_ticks(p, T_REF).max(1.0);
    }
}
