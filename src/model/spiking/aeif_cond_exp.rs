//! Brette and Gerstner's (2005) adaptive exponential integrate-and-fire, with conductances.
//!
//! The conductances decay exactly. The potential and the adaptation current take Runge-Kutta steps
//! in `f64`: usually one for the tick, and ever shorter ones up the side of a spike. Each lane
//! chooses its own steps, so its neighbours change only how long the loop runs.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, f64x8, mask32x16, mask64x8};

use super::membrane::{count_down, loss, rate, refractory_ticks, tainted};
use super::table::{self, current, potential};
use crate::model::pool::{self, Context, DriveInto, Dynamics, Moment, Parameters, Place, wide};
use crate::model::{Inlet, Kind, Model, Spiking, Variable};
use crate::numeric::math::{at_least, at_most, exp, widen};

pub static MODEL: Model = Model {
    name: "aeif_cond_exp",
    description: "Adaptive exponential integrate-and-fire; a spike opens a decaying conductance",
    weight_unit: WEIGHT_UNIT,
    variables: VARIABLES,
    below: &[(V_RESET, V_PEAK), (V_TH, V_PEAK)],
    kind: Kind::Spiking(Spiking {
        inlet: Inlet::Late,
        scheduled: false,
        new_pool: pool::new::<AeifCondExp, _, _>,
    }),
};

spiking_variables! {
    weight in "nS";
    V_M = table::V_M.with_default(-70.6),
    W = current("w", 0.0, "The adaptation current.").into_state(),
    G_EX = table::G_EX,
    G_IN = table::G_IN,
    E_L = table::E_L.with_default(-70.6),
    E_EX = table::E_EX,
    E_IN = table::E_IN,
    V_TH = potential("V_th", -50.4, "Where the upswing starts; with Delta_T 0, where it fires."),
    DELTA_T = potential("Delta_T", 2.0, "The width of the upswing's onset.").within(0.0, 1e9),
    V_PEAK = potential("V_peak", 0.0, "The potential at which it fires."),
    V_RESET = table::V_RESET.with_default(-60.0),
    C_M = table::C_M.with_default(281.0),
    G_L = table::G_L.with_default(30.0),
    A = Variable::new("a", "nS", 4.0, "Adaptation to the potential.").within(-1e9, 1e9),
    B = current("b", 80.5, "What a spike adds to the adaptation current."),
    TAU_W = Variable::time_constant("tau_w", 144.0, "The time constant of adaptation."),
    TAU_SYN_EX = table::TAU_SYN_EX.with_default(0.2),
    TAU_SYN_IN = table::TAU_SYN_IN,
    T_REF = table::T_REF.with_default(0.0),
    I_E = table::I_E,
}

positions!(usize: POTENTIAL, _FINE_V, ADAPTATION, _FINE_W, EXCITATION, INHIBITION, REFRACTORY, SPIKES);

/// A narrower onset than this, in mV, counts as none.
const MIN_DELTA_T: f64 = 1e-6;
/// An upswing that grows this fast, per tick, has all but no time left to go, and is a spike.
const RUNAWAY_RATE: f64 = 1e6;
/// A neuron that needs more steps for one tick is reported as not finite.
const MAX_STEPS: usize = 10_000;

struct AeifCondExp;

impl Dynamics<8, 20> for AeifCondExp {
    const VARIABLES: &[Variable] = VARIABLES;
    const PLACES: &[(u8, Place)] = &[
        (V_M, Place::Wide(POTENTIAL)),
        (W, Place::Wide(ADAPTATION)),
        (G_EX, Place::Plain(EXCITATION)),
        (G_IN, Place::Negated(INHIBITION)),
    ];
    const CHANNELS: [usize; 2] = [EXCITATION, INHIBITION];
    const DRIVE: DriveInto = DriveInto::LateInlet;

    fn coefficients(p: Parameters<'_>) -> [f32; 20] {
        let relative = |level| p.get(level) - p.get(E_L);
        let (sharpness, width, peak) = match p.get(DELTA_T) {
            width if width < MIN_DELTA_T => (0.0, 0.0, V_TH),
            width => (1.0 / width, width, V_PEAK),
        };
        let [ex_rate, in_rate] = [TAU_SYN_EX, TAU_SYN_IN].map(|tau| rate(p, tau));
        let mut all = [
            0.0,
            0.0,
            loss(ex_rate).into(),
            loss(in_rate).into(),
            refractory_ticks(p, T_REF).into(),
            p.get(I_E),
            p.dt_ms / p.get(C_M),
            p.get(G_L),
            relative(E_EX),
            relative(E_IN),
            ex_rate,
            in_rate,
            relative(V_TH),
            sharpness,
            width,
            relative(peak),
            relative(V_RESET),
            p.get(A),
            p.get(B),
            rate(p, TAU_W),
        ]
        .map(|value| value as f32);
        wide::set(&mut all, 0, p.get(E_L));
        all
    }

    #[inline(always)]
    fn advance<S: Simd>(
        state: &mut [f32x16<S>; 8],
        coefficients: &[f32x16<S>; 20],
        context: &Context<'_, S>,
    ) -> mask32x16<S> {
        let &[_, _, ex_loss, in_loss, refractory_ticks, i_e, ref rest @ ..] = coefficients;
        let (simd, e_l) = (i_e.simd, wide::load(coefficients, 0));
        let (mut v, mut w) = (wide::load(state, POTENTIAL), wide::load(state, ADAPTATION));
        let held = widen(state[REFRACTORY]);
        let mut spikes = held;
        for half in 0..2 {
            let mut wide_rest = [v[0]; 14];
            for (wide, &narrow) in wide_rest.iter_mut().zip(rest) {
                *wide = widen(narrow)[half];
            }
            let cell = Cell::new(wide_rest, widen(i_e + context.current)[half]);
            let mut lanes = Lanes {
                v: v[half] - e_l[half],
                w: w[half],
                g_ex: widen(state[EXCITATION])[half],
                g_in: -widen(state[INHIBITION])[half],
                held: held[half].simd_gt(0.0),
            };
            let active = mask64x8::from_bitmask(simd, (context.active >> (8 * half)).into());
            spikes[half] =
                cell.tick(&mut lanes, active, widen(refractory_ticks)[half].simd_gt(0.0));
            (v[half], w[half]) = (lanes.v + e_l[half], lanes.w);
        }
        wide::store(state, POTENTIAL, v);
        wide::store(state, ADAPTATION, w);
        state[EXCITATION] += state[EXCITATION] * ex_loss;
        state[INHIBITION] += state[INHIBITION] * in_loss;
        count_down(&mut state[REFRACTORY]);
        state[SPIKES] = spikes[0].narrow(spikes[1]);
        let witness = state[POTENTIAL] + state[ADAPTATION] + state[EXCITATION] + state[INHIBITION];
        tainted(state[SPIKES], witness).simd_ne(0.0)
    }

    fn fire(state: &mut [f32; 8], p: Parameters<'_>) {
        let adaptation = wide::get(state, ADAPTATION) + p.get(B);
        wide::set(state, POTENTIAL, p.get(V_RESET));
        wide::set(state, ADAPTATION, adaptation);
        state[REFRACTORY] = refractory_ticks(p, T_REF);
    }

    fn settle(state: &mut [f32; 8], p: Parameters<'_>, _: Moment) -> u32 {
        if state[SPIKES] > 0.0 {
            state[REFRACTORY] = refractory_ticks(p, T_REF);
        }
        state[SPIKES] as u32
    }

    fn rest(p: Parameters<'_>) -> [f32; 8] {
        let mut state = [0.0; 8];
        wide::set(&mut state, POTENTIAL, p.get(E_L));
        state
    }
}

/// The state of eight neurons inside a tick.
#[derive(Clone, Copy)]
struct Lanes<S: Simd> {
    v: f64x8<S>,
    w: f64x8<S>,
    g_ex: f64x8<S>,
    g_in: f64x8<S>,
    held: mask64x8<S>,
}

/// The parameters of eight neurons, with time in ticks and potentials relative to rest.
struct Cell<S: Simd> {
    current: f64x8<S>,
    /// What 1 pA adds to the potential in a tick.
    charge: f64x8<S>,
    g_l: f64x8<S>,
    e_ex: f64x8<S>,
    e_in: f64x8<S>,
    ex_rate: f64x8<S>,
    in_rate: f64x8<S>,
    onset: f64x8<S>,
    /// `1 / Delta_T`, or 0 without an upswing.
    sharpness: f64x8<S>,
    width: f64x8<S>,
    peak: f64x8<S>,
    reset: f64x8<S>,
    a: f64x8<S>,
    b: f64x8<S>,
    w_rate: f64x8<S>,
}

impl<S: Simd> Cell<S> {
    #[inline(always)]
    fn new(values: [f64x8<S>; 14], current: f64x8<S>) -> Self {
        let [charge, g_l, e_ex, e_in, ex_rate, in_rate, rest @ ..] = values;
        let [onset, sharpness, width, peak, reset, a, b, w_rate] = rest;
        Self {
            current,
            charge,
            g_l,
            e_ex,
            e_in,
            ex_rate,
            in_rate,
            onset,
            sharpness,
            width,
            peak,
            reset,
            a,
            b,
            w_rate,
        }
    }

    /// Integrates the `running` lanes over one tick, and counts their spikes.
    #[inline(always)]
    fn tick(&self, y: &mut Lanes<S>, mut running: mask64x8<S>, rests: mask64x8<S>) -> f64x8<S> {
        let zero = f64x8::splat(y.v.simd, 0.0);
        let (mut left, mut spikes) = (zero + 1.0, zero);
        y.v = y.held.select(self.reset, y.v);
        for _ in 0..MAX_STEPS {
            if !running.any_true() {
                return spikes;
            }
            let (mut next, step, runaway) = self.step(y, left);
            let fires =
                running & !y.held & next.v.is_finite() & (runaway | next.v.simd_ge(self.peak));
            next.v = fires.select(self.reset, next.v);
            next.w = fires.select(next.w + self.b, next.w);
            spikes = fires.select(spikes + 1.0, spikes);
            *y = Lanes {
                v: running.select(next.v, y.v),
                w: running.select(next.w, y.w),
                held: y.held | (fires & rests),
                ..next
            };
            left -= step;
            running &= left.simd_gt(0.0);
        }
        y.v = running.select(zero + f64::NAN, y.v);
        spikes
    }

    /// One classical Runge-Kutta step of at most `left` ticks. Returns the new state, the length of
    /// the step, and the lanes whose upswing has run away.
    #[inline(always)]
    fn step(&self, y: &Lanes<S>, left: f64x8<S>) -> (Lanes<S>, f64x8<S>, mask64x8<S>) {
        let (dv, dw, upswing_rate) = self.slopes(y);
        let step = at_most(self.step_limit(y, dv, upswing_rate), left);
        let half = step * 0.5;
        let (ex_decay, in_decay) = (exp(-half * self.ex_rate), exp(-half * self.in_rate));
        let (mut probe, mut slope, mut sum) = (*y, (dv, dw), (dv, dw));
        for (stage, weight) in [2.0, 2.0, 1.0].into_iter().enumerate() {
            if stage != 1 {
                probe.g_ex *= ex_decay;
                probe.g_in *= in_decay;
            }
            let reach = if stage == 2 { step } else { half };
            (probe.v, probe.w) = (y.v + slope.0 * reach, y.w + slope.1 * reach);
            let (dv, dw, _) = self.slopes(&probe);
            slope = (dv, dw);
            sum = (sum.0 + dv * weight, sum.1 + dw * weight);
        }
        let sixth = step * (1.0 / 6.0);
        let next = Lanes { v: y.v + sum.0 * sixth, w: y.w + sum.1 * sixth, ..probe };
        (next, step, upswing_rate.simd_gt(RUNAWAY_RATE) & dv.simd_gt(0.0))
    }

    /// The derivatives of `v` and `w`, and the rate at which the upswing feeds itself.
    #[inline(always)]
    fn slopes(&self, y: &Lanes<S>) -> (f64x8<S>, f64x8<S>, f64x8<S>) {
        let v = y.held.select(self.reset, at_most(y.v, self.peak));
        let upswing = self.g_l * exp(at_most((v - self.onset) * self.sharpness, 50.0));
        let synaptic = y.g_ex * (self.e_ex - v) + y.g_in * (self.e_in - v);
        let total = upswing * self.width + (self.current - y.w - self.g_l * v + synaptic);
        // A held neuron's slope is 0, or NaN if its input is not finite.
        let charge = y.held.select(f64x8::splat(v.simd, 0.0), self.charge);
        (total * charge, (self.a * v - y.w) * self.w_rate, upswing * charge)
    }

    /// The longest step that resolves every process under way.
    #[inline(always)]
    fn step_limit(&self, y: &Lanes<S>, dv: f64x8<S>, upswing_rate: f64x8<S>) -> f64x8<S> {
        let coupling = (self.a.abs() * self.charge * self.w_rate).sqrt();
        let leak = (self.g_l + y.g_ex + y.g_in) * self.charge;
        let mut rate = leak + upswing_rate + self.w_rate + coupling;
        for (g, decay_rate) in [(y.g_ex, self.ex_rate), (y.g_in, self.in_rate)] {
            let matters = (g * self.charge).simd_gt(1e-8);
            rate = matters.select(at_least(rate, decay_rate * 0.19), rate);
        }
        // The share of a time scale to cover. What happens in a small part of a tick needs less
        // relative precision, since it cannot move a spike by much.
        let share = at_most(at_least(rate.sqrt().sqrt() * 0.18, 0.1), 0.6);
        // The potential may cross many widths while it is far below the onset, and few near it.
        let widths = share + at_least((self.onset - y.v) * self.sharpness + 2.0, 0.0) * 0.25;
        at_most(share / rate, widths / (dv.abs() * self.sharpness))
    }
}
