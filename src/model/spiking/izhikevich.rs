//! Izhikevich's (2003) quadratic model, by Euler steps.
//!
//! The upswing of a spike magnifies errors a thousandfold, so it computes in `f64`.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, f64x8, mask32x16};

use super::membrane::tainted;
use super::table::{self, potential};
use crate::model::pool::{self, Context, DriveInto, Dynamics, Parameters, Place, wide};
use crate::model::{Inlet, Kind, Model, Spiking, Variable};
use crate::numeric::math::{at_least, widen};

pub static MODEL: Model = Model {
    name: "izhikevich",
    description: "Izhikevich's quadratic model with recovery; a spike makes the potential jump",
    weight_unit: WEIGHT_UNIT,
    variables: VARIABLES,
    below: &[],
    kind: Kind::Spiking(Spiking {
        inlet: Inlet::Early,
        scheduled: false,
        new_pool: pool::new::<Izhikevich, _, _>,
    }),
};

const fn scaled(
    name: &'static str,
    unit: &'static str,
    default: f64,
    text: &'static str,
) -> Variable {
    Variable::new(name, unit, default, text).within(-1e9, 1e9)
}

spiking_variables! {
    weight in "mV";
    V_M = table::V_M.with_default(-65.0),
    U_M = scaled("U_m", "mV/ms", -13.0, "The recovery variable.").into_state(),
    A = scaled("a", "1/ms", 0.02, "The rate of recovery."),
    B = scaled("b", "1/ms", 0.2, "The sensitivity of recovery to the potential."),
    C = potential("c", -65.0, "The potential after a spike."),
    D = scaled("d", "mV/ms", 8.0, "What a spike adds to the recovery variable."),
    V_TH = table::V_TH.with_default(30.0),
    V_MIN = table::V_MIN,
    I_E = scaled("I_e", "mV/ms", 0.0, "A constant input."),
    CONSISTENT_INTEGRATION = Variable::flag(
        "consistent_integration",
        true,
        "1 takes one Euler step; 0 takes the paper's two half steps, with spikes as a current.",
    ),
}

positions!(usize: POTENTIAL, _FINE_V, RECOVERY, _FINE_U, INPUT);

/// The first coefficients, which take two columns each.
const WIDE_PARAMETERS: [u8; 5] = [A, B, I_E, V_TH, V_MIN];
const CONSISTENT: usize = 2 * WIDE_PARAMETERS.len();

struct Izhikevich;

impl Dynamics<5, 11> for Izhikevich {
    const VARIABLES: &[Variable] = VARIABLES;
    const PLACES: &[(u8, Place)] = &[(V_M, Place::Wide(POTENTIAL)), (U_M, Place::Wide(RECOVERY))];
    const CHANNELS: [usize; 2] = [INPUT; 2];
    const DRIVE: DriveInto = DriveInto::EarlyInlet;

    fn coefficients(p: Parameters<'_>) -> [f32; 11] {
        let mut all = [0.0; 11];
        for (nth, variable) in WIDE_PARAMETERS.into_iter().enumerate() {
            wide::set(&mut all, 2 * nth, p.get(variable));
        }
        all[CONSISTENT] = p.get(CONSISTENT_INTEGRATION) as f32;
        all
    }

    #[inline(always)]
    fn advance<S: Simd>(
        state: &mut [f32x16<S>; 5],
        coefficients: &[f32x16<S>; 11],
        context: &Context<'_, S>,
    ) -> mask32x16<S> {
        let (mut v, mut u) = (wide::load(state, POTENTIAL), wide::load(state, RECOVERY));
        let mut parameters = [v; WIDE_PARAMETERS.len()];
        for (nth, parameter) in parameters.iter_mut().enumerate() {
            *parameter = wide::load(coefficients, 2 * nth);
        }
        let [a, b, i_e, threshold, floor] = parameters;
        let (input, current) = (widen(state[INPUT]), widen(context.current));
        let (consistent, dt) = (widen(coefficients[CONSISTENT]), context.dt_ms);
        for half in 0..2 {
            let drive = i_e[half] + current[half] - u[half];
            let mut next = v[half] + (slope(v[half], drive) * dt + input[half]);
            let mut seen_by_recovery = v[half];
            let halved = consistent[half].simd_eq(0.0);
            if halved.any_true() {
                let middle = v[half] + slope(v[half], drive + input[half]) * (dt / 2.0);
                let end = middle + slope(middle, drive + input[half]) * (dt / 2.0);
                next = halved.select(end, next);
                seen_by_recovery = halved.select(end, seen_by_recovery);
            }
            u[half] += a[half] * dt * (b[half] * seen_by_recovery - u[half]);
            v[half] = at_least(next + next * 0.0, floor[half]);
        }
        wide::store(state, POTENTIAL, v);
        wide::store(state, RECOVERY, u);
        state[INPUT] = f32x16::splat(context.current.simd, 0.0);
        let crossed = v[0].simd_ge(threshold[0]).narrow(v[1].simd_ge(threshold[1]));
        crossed | !tainted(state[POTENTIAL], state[RECOVERY]).is_finite()
    }

    fn fire(state: &mut [f32; 5], p: Parameters<'_>) {
        let recovery = wide::get(state, RECOVERY) + p.get(D);
        wide::set(state, POTENTIAL, p.get(C));
        wide::set(state, RECOVERY, recovery);
    }

    fn rest(_: Parameters<'_>) -> [f32; 5] {
        let mut state = [0.0; 5];
        wide::set(&mut state, POTENTIAL, VARIABLES[usize::from(V_M)].default);
        wide::set(&mut state, RECOVERY, VARIABLES[usize::from(U_M)].default);
        state
    }
}

#[inline(always)]
fn slope<S: Simd>(v: f64x8<S>, drive: f64x8<S>) -> f64x8<S> {
    (v * 0.04 + 5.0) * v + 140.0 + drive
}
