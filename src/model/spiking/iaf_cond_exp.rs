//! Leaky integrate-and-fire with exponentially decaying synaptic conductances.
//!
//! The conductances decay exactly. The potential relaxes under their exact means over the tick,
//! with a correction for their being greater at its start. That is accurate to fourth order and,
//! unlike a Runge-Kutta step, stable however great the conductances are.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, mask32x16};

use super::membrane::{
    count_down, crossed, decay_moment, loss, mean_decay, rate, refractory_ticks, tainted,
};
use super::table;
use crate::model::pool::{self, Context, DriveInto, Dynamics, Parameters, Place};
use crate::model::{Inlet, Kind, Model, Spiking, Variable};
use crate::numeric::math::{at_most, polynomial};

pub static MODEL: Model = Model {
    name: "iaf_cond_exp",
    description: "Leaky integrate-and-fire; a spike opens an exponentially decaying conductance",
    weight_unit: WEIGHT_UNIT,
    variables: VARIABLES,
    below: &[(V_RESET, V_TH)],
    kind: Kind::Spiking(Spiking {
        inlet: Inlet::Late,
        scheduled: false,
        new_pool: pool::new::<IafCondExp, _, _>,
    }),
};

spiking_variables! {
    weight in "nS";
    V_M = table::V_M,
    G_EX = table::G_EX,
    G_IN = table::G_IN,
    E_L = table::E_L,
    E_EX = table::E_EX,
    E_IN = table::E_IN,
    V_TH = table::V_TH,
    V_RESET = table::V_RESET.with_default(-60.0),
    C_M = table::C_M,
    G_L = table::G_L,
    TAU_SYN_EX = table::TAU_SYN_EX.with_default(0.2),
    TAU_SYN_IN = table::TAU_SYN_IN,
    T_REF = table::T_REF,
    I_E = table::I_E,
}

positions!(usize: POTENTIAL, EXCITATION, INHIBITION, REFRACTORY);

struct IafCondExp;

impl Dynamics<4, 12> for IafCondExp {
    const VARIABLES: &[Variable] = VARIABLES;
    const PLACES: &[(u8, Place)] = &[
        (V_M, Place::Relative { column: POTENTIAL, rest: E_L }),
        (G_EX, Place::Plain(EXCITATION)),
        (G_IN, Place::Negated(INHIBITION)),
    ];
    const CHANNELS: [usize; 2] = [EXCITATION, INHIBITION];
    const DRIVE: DriveInto = DriveInto::LateInlet;

    fn coefficients(p: Parameters<'_>) -> [f32; 12] {
        let charge = p.dt_ms / p.get(C_M);
        let relative = |level| (p.get(level) - p.get(E_L)) as f32;
        let channel = |tau, reversal, sign: f64| {
            let rate = rate(p, tau);
            let mean = sign * charge * mean_decay(rate);
            // How far the conductance's centroid lies from the middle of the tick.
            let skew = decay_moment(rate) / mean_decay(rate) - 0.5;
            [loss(rate), mean as f32, skew as f32, relative(reversal)]
        };
        let membrane =
            [(charge * p.get(G_L)) as f32, charge as f32, p.get(I_E) as f32, relative(V_TH)];
        bytemuck::cast([membrane, channel(TAU_SYN_EX, E_EX, 1.0), channel(TAU_SYN_IN, E_IN, -1.0)])
    }

    #[inline(always)]
    fn advance<S: Simd>(
        [v, ex, inh, refractory]: &mut [f32x16<S>; 4],
        &[leak, charge, i_e, threshold, ref channels @ ..]: &[f32x16<S>; 12],
        context: &Context<'_, S>,
    ) -> mask32x16<S> {
        let &[ex_loss, ex_mean, ex_skew, e_ex, in_loss, in_mean, in_skew, e_in] = channels;
        // With time in ticks and mean conductances, dv/dt = pull - rate * v.
        let (ex_rate, in_rate) = (*ex * ex_mean, *inh * in_mean);
        let rate = leak + ex_rate + in_rate;
        let pull = (i_e + context.current) * charge + (ex_rate * e_ex + in_rate * e_in);
        let skew =
            ex_rate * ex_skew * (rate * e_ex - pull) + in_rate * in_skew * (rate * e_in - pull);
        // Rational forms of (1 - exp(-rate)) / rate and of 6 coth(rate / 2) / rate - 12 / rate^2,
        // each right for small rates and in the limit of great ones.
        let capped = at_most(rate, 20.0);
        let series =
            polynomial(capped, [1.0, 1.0 / 2.0, 1.0 / 6.0, 1.0 / 24.0, 1.0 / 120.0, 1.0 / 720.0]);
        let relaxation = series / (series * rate + 1.0);
        let knee = rate * 6.0 + 60.0;
        let damping = knee / (knee + rate * rate);
        let next = *v + relaxation * (pull - rate * *v + skew * damping);
        *v = tainted(count_down(refractory).select(next, *v), next);
        *ex += *ex * ex_loss;
        *inh += *inh * in_loss;
        crossed(*v, threshold)
    }

    fn fire(state: &mut [f32; 4], p: Parameters<'_>) {
        state[POTENTIAL] = (p.get(V_RESET) - p.get(E_L)) as f32;
        state[REFRACTORY] = refractory_ticks(p, T_REF);
    }
}
