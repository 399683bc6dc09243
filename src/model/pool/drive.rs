//! Poisson drive: independent events for each neuron, keyed by seed, ordinal and tick.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16, mask32x16, u32x16};

use super::column::Column;
use super::dynamics::Tick;
use crate::model::Variable;
use crate::numeric::lines::{LANES, Lines, cut, ones};
use crate::numeric::poisson::{self, MAX_INVERTED_MEAN, Table};
use crate::numeric::random::{Draws, Purpose};
use crate::numeric::simd::level;

pub const POISSON_RATE: Variable =
    Variable::new("poisson_rate", "Hz", 0.0, "The rate of the neuron's own Poisson input.")
        .within(0.0, 1e9);

pub const fn poisson_weight(unit: &'static str) -> Variable {
    Variable::new("poisson_weight", unit, 1.0, "The weight of each event of the Poisson input.")
}

/// One block of the generator has four words, so it serves a neuron for four ticks.
const TICKS_PER_DRAW: u64 = 4;

/// The drive of one block.
#[derive(Clone)]
pub struct Drive {
    means: Means,
    /// The offsets and means of the neurons whose means are too great to invert.
    heavy: Vec<(usize, f64)>,
    weights: Column<f32>,
    /// Whether any weight is not negative, and whether any is.
    signs: [bool; 2],
    /// For each neuron, a byte for each of four ticks.
    counts: Lines<u32>,
    /// The seed and the group of ticks that `counts` is for.
    drawn: Option<(u64, u64)>,
    /// A bit for each line of `counts` that may hold an event.
    eventful: u32,
}

#[derive(Clone)]
enum Means {
    Uniform(Table),
    /// Only the `driven` lines are drawn for, since an experiment often drives a scattered few.
    Varied {
        means: Column<f64>,
        zeros: Column<f64>,
        driven: u32,
    },
}

/// Which events to add to a column, and as what.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Share {
    Counts,
    Weights,
    Excitatory,
    Inhibitory,
}

impl Drive {
    /// `None` if none of the `len` neurons is driven.
    pub fn new(rates: &Column<f64>, weights: &Column<f64>, len: usize, dt_ms: f64) -> Option<Self> {
        if rates.is_uniform() && rates.get(0) == 0.0 {
            return None;
        }
        let mean = |offset| rates.get(offset) * dt_ms / 1000.0;
        let light = |offset| if mean(offset) <= MAX_INVERTED_MEAN { mean(offset) } else { 0.0 };
        let means = if rates.is_uniform() {
            Means::Uniform(Table::new(light(0)))
        } else {
            let zeros = collect(len, |offset| poisson::words_for_zero(light(offset)));
            let means = collect(len, light);
            Means::Varied { driven: means.lines_unlike(0.0, len), means, zeros }
        };
        let heavy = (0..len).map(|offset| (offset, mean(offset)));
        let heavy = heavy.filter(|&(_, mean)| mean > MAX_INVERTED_MEAN).collect();
        let weights = collect(len, |offset| weights.get(offset) as f32);
        let signs = [false, true].map(|sign| (0..len).any(|at| (weights.get(at) < 0.0) == sign));
        let mut counts = Lines::default();
        counts.resize(len);
        Some(Self { means, heavy, weights, signs, counts, drawn: None, eventful: u32::MAX })
    }

    #[inline(always)]
    pub fn has(&self, share: Share) -> bool {
        match share {
            Share::Counts | Share::Weights => true,
            Share::Excitatory => self.signs[0],
            Share::Inhibitory => self.signs[1],
        }
    }

    /// Adds the events of a tick to `column`. It and `neurons` start at the block's first slot.
    /// Returns a bit for each line that may have got some.
    pub fn add(
        &mut self,
        share: Share,
        column: &mut [[f32; LANES]],
        neurons: &[[u32; LANES]],
        offsets: Range<usize>,
        now: Tick,
    ) -> u32 {
        let draws = Draws::new(now.seed, Purpose::Poisson, 0);
        let group = now.tick / TICKS_PER_DRAW;
        if self.drawn.replace((now.seed, group)) != Some((now.seed, group)) {
            dispatch!(level(), simd => self.draw(simd, &draws, neurons, group));
        }
        let mut lines = self.eventful;
        if lines == 0 && self.heavy.is_empty() {
            return 0;
        }
        let (byte, (whole, ends)) = ((now.tick % TICKS_PER_DRAW) as u32, cut(&offsets));
        dispatch!(level(), simd => {
            if lines == u32::MAX {
                self.add_drawn(simd, share, column, whole, u16::MAX, byte);
            } else {
                for line in ones(lines).filter(|line| whole.contains(line)) {
                    self.add_drawn(simd, share, column, line..line + 1, u16::MAX, byte);
                }
            }
            for (line, active) in ends {
                if active != 0 {
                    self.add_drawn(simd, share, column, line..line + 1, active, byte);
                }
            }
        });

        let first = self.heavy.partition_point(|&(offset, _)| offset < offsets.start);
        for &(offset, mean) in self.heavy[first..].iter().take_while(|(at, _)| *at < offsets.end) {
            let count = poisson::reject(mean, &draws, neurons.as_flattened()[offset], now.tick);
            let amount = count as f32 * share.of(self.weights.get(offset));
            column.as_flattened_mut()[offset] -= 0.0 - amount;
            lines |= 1 << (offset / LANES);
        }
        lines
    }

    #[inline(always)]
    fn draw<S: Simd>(&mut self, simd: S, draws: &Draws, neurons: &[[u32; LANES]], group: u64) {
        // A copy of the key can stay in registers.
        let draws = *draws;
        match &self.means {
            Means::Uniform(table) => {
                // Four lines at once, where there are registers for them.
                let together = if S::f32s::LEN == LANES { self.counts.len() / 4 * 4 } else { 0 };
                let (fours, rest) = self.counts.split_at_mut(together);
                for (counts, neurons) in
                    fours.as_chunks_mut::<4>().0.iter_mut().zip(neurons.as_chunks::<4>().0)
                {
                    let mut ordinals = [u32x16::splat(simd, 0); 4];
                    for nth in 0..4 {
                        ordinals[nth] = u32x16::simd_from(simd, neurons[nth]);
                    }
                    let words = draws.moment_words_each(ordinals, group, 0);
                    for nth in 0..4 {
                        counts[nth] = *table.invert(words[nth]);
                    }
                }
                for (counts, neurons) in rest.iter_mut().zip(&neurons[together..]) {
                    let words = draws.moment_words(u32x16::simd_from(simd, *neurons), group, 0);
                    *counts = *table.invert(words);
                }
            }
            Means::Varied { means, zeros, driven } => {
                self.eventful = 0;
                for line in ones(*driven) {
                    let words =
                        draws.moment_words(u32x16::simd_from(simd, neurons[line]), group, 0);
                    let counts =
                        poisson::invert_varied(&means.line(line), &zeros.line(line), words);
                    self.counts[line] = *counts;
                    self.eventful |= u32::from(counts.simd_eq(0).any_false()) << line;
                }
            }
        }
    }

    #[inline(always)]
    fn add_drawn<S: Simd>(
        &self,
        simd: S,
        share: Share,
        column: &mut [[f32; LANES]],
        lines: Range<usize>,
        active: u16,
        byte: u32,
    ) {
        let zero = f32x16::splat(simd, 0.0);
        let byte_mask =
            mask32x16::from_bitmask(simd, active.into()).to_vector().cast_unsigned() & 0xFF;
        let mut weights = f32x16::splat(simd, share.of(self.weights.get(0)));
        let varied = !self.weights.is_uniform() && share != Share::Counts;
        let (column, counts) = (&mut column[..lines.end], &self.counts[..lines.end]);
        for line in lines {
            if varied {
                weights = f32x16::simd_from(simd, self.weights.line(line));
                match share {
                    Share::Excitatory => weights = weights.max(zero),
                    Share::Inhibitory => weights = weights.min(zero),
                    Share::Counts | Share::Weights => {}
                }
            }
            let counts = (u32x16::simd_from(simd, counts[line]) >> (8 * byte)) & byte_mask;
            let amounts = counts.cast_signed().to_float::<f32x16<S>>() * weights;
            // Adding 0 would change -0, in neurons that only share a block with a driven one.
            column[line] = *(f32x16::simd_from(simd, column[line]) - (zero - amounts));
        }
    }
}

impl Share {
    /// What one event of this weight adds.
    #[inline(always)]
    fn of(self, weight: f32) -> f32 {
        match self {
            Self::Counts => 1.0,
            Self::Excitatory if weight < 0.0 => 0.0,
            Self::Inhibitory if weight >= 0.0 => 0.0,
            _ => weight,
        }
    }
}

fn collect<T: bytemuck::Pod>(len: usize, value: impl Fn(usize) -> T) -> Column<T> {
    let mut column = Column::uniform(value(0));
    for offset in 1..len {
        column.fill(offset..offset + 1, value(offset));
    }
    column
}
