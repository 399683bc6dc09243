//! Counter-based random numbers: each is a pure function of the seed and of what it is for.

mod sampler;
mod stream;
#[cfg(test)]
mod tests;
mod threefry;

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u32x16};

pub use sampler::Sampler;
pub use stream::Stream;

use self::sampler::StandardNormal;
use self::threefry::Key;
use super::lines::{LANES, padded, store};
use super::simd::level;
use crate::order::Distribution;

/// What numbers are drawn for. Different purposes give independent numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// A neuron variable, by its position in the model's table.
    Variable(u8),
    External,
    Wiring,
    Split,
    Weight,
    Delay,
    Kernel,
    /// Poisson drive.
    Poisson,
    /// The spikes of a model that fires at random.
    Firing,
    /// The order of an epoch's samples.
    Shuffle,
}

impl Purpose {
    fn code(self) -> u32 {
        match self {
            Self::Variable(variable) => variable.into(),
            Self::External => 256,
            Self::Wiring => 257,
            Self::Split => 258,
            Self::Weight => 259,
            Self::Delay => 260,
            Self::Kernel => 261,
            Self::Poisson => 262,
            Self::Firing => 263,
            Self::Shuffle => 264,
        }
    }
}

/// The last word of a counter, which keeps the ways of drawing from one key apart.
#[derive(Clone, Copy)]
enum Domain {
    Stream,
    Value,
    External,
    Synapse,
    Moment,
}

/// The random numbers of one edit for one purpose.
#[derive(Clone, Copy, Debug)]
pub struct Draws {
    key: Key,
}

impl Draws {
    pub fn new(seed: u64, purpose: Purpose, ordinal: u32) -> Self {
        Self { key: Key::new([seed as u32, (seed >> 32) as u32, purpose.code(), ordinal]) }
    }

    pub fn stream(&self, id: u64) -> Stream {
        Stream::new(*self, id)
    }

    pub fn value(&self, distribution: &Distribution, id: u32) -> f64 {
        self.sixteen_values(&Quantiles::new(distribution), id)[0]
    }

    /// Appends the [`value`](Self::value) of each id.
    pub fn values(&self, distribution: &Distribution, ids: Range<u32>, out: &mut Vec<f64>) {
        let quantiles = Quantiles::new(distribution);
        out.reserve(ids.len());
        for first in ids.clone().step_by(LANES) {
            let count = LANES.min((ids.end - first) as usize);
            out.extend_from_slice(&self.sixteen_values(&quantiles, first)[..count]);
        }
    }

    /// Uniform in [-1, 1].
    pub fn external_weight(&self, neuron: u32, input: u32) -> f32 {
        signed_unit(self.sixteen_blocks(input, [neuron, 0], Domain::External)[0][0])
    }

    /// The [`external_weight`](Self::external_weight) of each input of a neuron.
    pub fn external_weights(&self, neuron: u32, inputs: u32) -> impl Iterator<Item = f32> {
        let mut words = [0; LANES];
        (0..inputs).map(move |input| {
            let lane = input as usize % LANES;
            if lane == 0 {
                [words, ..] = self.sixteen_blocks(input, [neuron, 0], Domain::External);
            }
            signed_unit(words[lane])
        })
    }

    /// Two independent words for each synapse, set by its source, target and repeat alone.
    pub fn synapse_words(
        &self,
        source: u32,
        targets: &[u32],
        repeats: &[u32],
        out: &mut [u32],
        extra: &mut [u32],
    ) {
        let (out, extra) = (&mut out[..targets.len()], &mut extra[..targets.len()]);
        dispatch!(level(), simd => {
            for first in (0..targets.len()).step_by(LANES) {
                let [one, other, ..] = self.key.encrypt([
                    u32x16::splat(simd, source),
                    u32x16::simd_from(simd, padded::<_, LANES>(&targets[first..])),
                    u32x16::simd_from(simd, padded::<_, LANES>(&repeats[first..])),
                    u32x16::splat(simd, Domain::Synapse as u32),
                ]);
                store(*one, &mut out[first..]);
                store(*other, &mut extra[first..]);
            }
        });
    }

    /// Four words for each neuron at one moment. Other `attempt`s give further words.
    #[inline(always)]
    pub fn moment_words<S: Simd>(
        &self,
        neurons: u32x16<S>,
        moment: u64,
        attempt: u32,
    ) -> [u32x16<S>; 4] {
        self.moment_words_each([neurons], moment, attempt)[0]
    }

    /// [`Self::moment_words`] for several vectors of neurons at once.
    #[inline(always)]
    pub fn moment_words_each<S: Simd, const N: usize>(
        &self,
        neurons: [u32x16<S>; N],
        moment: u64,
        attempt: u32,
    ) -> [[u32x16<S>; 4]; N] {
        let simd = neurons[0].token();
        let mut counters = [[
            neurons[0],
            u32x16::splat(simd, moment as u32),
            u32x16::splat(simd, (moment >> 32) as u32),
            u32x16::splat(simd, Domain::Moment as u32 + attempt),
        ]; N];
        for nth in 1..N {
            counters[nth][0] = neurons[nth];
        }
        self.key.encrypt_each(counters)
    }

    /// The words of the counters `[first + lane, rest.., domain]`, by word and then by lane.
    fn sixteen_blocks(&self, first: u32, rest: [u32; 2], domain: Domain) -> [[u32; LANES]; 4] {
        const OFFSETS: [u32; LANES] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
        dispatch!(level(), simd => {
            let [a, b, c, d] = self.key.encrypt([
                u32x16::simd_from(simd, OFFSETS) + first,
                u32x16::splat(simd, rest[0]),
                u32x16::splat(simd, rest[1]),
                u32x16::splat(simd, domain as u32),
            ]);
            [*a, *b, *c, *d]
        })
    }

    fn sixteen_values(&self, quantiles: &Quantiles, first: u32) -> [f64; LANES] {
        let [high, low, ..] = self.sixteen_blocks(first, [0, 0], Domain::Value);
        match *quantiles {
            Quantiles::Uniform { min, max } => std::array::from_fn(|lane| {
                let share = unit(high[lane], low[lane]);
                (min * (1.0 - share) + max * share).min(max.next_down()).max(min)
            }),
            Quantiles::Normal { mean, std, min, max, ref standard } => {
                let deviations = dispatch!(level(), simd => {
                    *standard.quantiles(u32x16::simd_from(simd, high))
                });
                deviations.map(|z| (mean + std * f64::from(z)).min(max).max(min))
            }
        }
    }
}

/// A distribution made ready for drawing `f64` values.
enum Quantiles {
    Uniform { min: f64, max: f64 },
    Normal { mean: f64, std: f64, min: f64, max: f64, standard: StandardNormal },
}

impl Quantiles {
    fn new(distribution: &Distribution) -> Self {
        match *distribution {
            Distribution::Uniform { min, max } => Self::Uniform { min, max },
            Distribution::Normal { mean, std, min, max } => {
                let standard = StandardNormal::new(mean, std, min, max);
                Self::Normal { mean, std, min, max, standard }
            }
        }
    }
}

/// Uniform in (0, 1), with 53 bits.
#[inline]
pub(super) fn unit(high: u32, low: u32) -> f64 {
    let bits = (u64::from(high) << 32 | u64::from(low)) >> 11;
    bits.max(1) as f64 / (1u64 << 53) as f64
}

fn signed_unit(word: u32) -> f32 {
    word.cast_signed() as f32 / (1u32 << 31) as f32
}
