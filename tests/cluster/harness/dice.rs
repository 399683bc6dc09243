//! Seeded choices for randomised tests.

use std::ops::RangeInclusive;

use neurond::numeric::random::{Draws, Purpose, Stream};

pub struct Dice(Stream);

impl Dice {
    pub fn new(seed: u64) -> Self {
        // No edit has the ordinal 0, so these draws are unrelated to any network's.
        Self(Draws::new(seed, Purpose::Wiring, 0).stream(0))
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.0.below(bound as u32) as usize
    }

    pub fn within(&mut self, range: RangeInclusive<usize>) -> usize {
        range.start() + self.below(range.end() - range.start() + 1)
    }

    pub fn chance(&mut self, probability: f64) -> bool {
        self.0.unit() < probability
    }

    /// A number of three decimals, which prints short but still rounds in binary arithmetic.
    pub fn between(&mut self, low: f64, high: f64) -> f64 {
        ((low + (high - low) * self.0.unit()) * 1000.0).round() / 1000.0
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    /// `count` different numbers below `bound`, in random order.
    pub fn distinct(&mut self, count: usize, bound: usize) -> Vec<usize> {
        let mut rest: Vec<_> = (0..bound).collect();
        (0..count).map(|_| rest.swap_remove(self.below(rest.len()))).collect()
    }
}
