//! `poisson`: fires at random, at a rate that follows its input.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16, mask32x16, u32x16};

use super::MAX_RANDOM_SPIKES;
use super::membrane::tainted;
use crate::model::pool::{self, Context, DriveInto, Dynamics, Moment, Parameters, Place};
use crate::model::{Inlet, Kind, Model, Spiking, Variable};
use crate::numeric::math::{at_least, at_most};
use crate::numeric::poisson::{MAX_INVERTED_MEAN, invert, reject};
use crate::numeric::random::{Draws, Purpose};
use crate::numeric::simd::level;

pub static MODEL: Model = Model {
    name: "poisson",
    description: "A Poisson source with the rate max(0, rate + gain * input)",
    weight_unit: WEIGHT_UNIT,
    variables: VARIABLES,
    below: &[],
    kind: Kind::Spiking(Spiking {
        inlet: Inlet::Early,
        scheduled: false,
        new_pool: pool::new::<Poisson, _, _>,
    }),
};

spiking_variables! {
    weight in "";
    RATE = Variable::new("rate", "Hz", 0.0, "The rate without input.").within(-1e7, 1e7),
    GAIN = Variable::new("gain", "Hz", 1.0, "What an input of 1 adds to the rate.")
        .within(-1e9, 1e9),
}

positions!(usize: INPUT, MEAN);

struct Poisson;

impl Dynamics<2, 2> for Poisson {
    const VARIABLES: &[Variable] = VARIABLES;
    const PLACES: &[(u8, Place)] = &[];
    const CHANNELS: [usize; 2] = [INPUT; 2];
    const DRIVE: DriveInto = DriveInto::EarlyInlet;

    fn coefficients(p: Parameters<'_>) -> [f32; 2] {
        [p.get(RATE) as f32, p.get(GAIN) as f32]
    }

    #[inline(always)]
    fn advance<S: Simd>(
        [input, mean]: &mut [f32x16<S>; 2],
        &[rate, gain]: &[f32x16<S>; 2],
        context: &Context<'_, S>,
    ) -> mask32x16<S> {
        let rate = rate + gain * (*input + context.current);
        let unbounded = rate * (context.dt_ms / 1000.0) as f32;
        *mean = tainted(at_most(at_least(unbounded, 0.0), MAX_RANDOM_SPIKES), rate);
        *input = f32x16::splat(rate.simd, 0.0);
        // The chance of any spike is below the mean, so only the words that near the top can give
        // one. The margin covers rounding.
        let [words, ..] = draws(context.seed).moment_words(context.ordinals(), context.tick, 0);
        let from_top = (!words).to_float::<f32x16<S>>();
        !from_top.simd_gt(*mean * (1.001 * (1u64 << 32) as f32) + 1.0)
    }

    fn fire(_: &mut [f32; 2], _: Parameters<'_>) {}

    fn settle(state: &mut [f32; 2], _: Parameters<'_>, moment: Moment) -> u32 {
        let (mean, draws) = (f64::from(state[MEAN]), draws(moment.seed));
        if mean > MAX_INVERTED_MEAN {
            return reject(mean, &draws, moment.neuron, moment.tick) as u32;
        }
        let word = dispatch!(level(), simd => {
            draws.moment_words(u32x16::splat(simd, moment.neuron), moment.tick, 0)[0][0]
        });
        invert(mean, word)
    }
}

#[inline(always)]
fn draws(seed: u64) -> Draws {
    Draws::new(seed, Purpose::Firing, 0)
}
