//! A sequence of random words, and exact draws made from it.

use super::{Domain, Draws, unit};
use crate::numeric::lines::LANES;

const BUFFERED: usize = 4 * LANES;

/// The words of one id, in order.
#[derive(Clone)]
pub struct Stream {
    draws: Draws,
    id: u64,
    next_block: u32,
    used: usize,
    words: [u32; BUFFERED],
}

impl Stream {
    pub(super) fn new(draws: Draws, id: u64) -> Self {
        Self { draws, id, next_block: 0, used: BUFFERED, words: [0; BUFFERED] }
    }

    #[inline]
    pub fn word(&mut self) -> u32 {
        if self.used >= BUFFERED {
            self.refill();
        }
        self.used += 1;
        self.words[(self.used - 1) % BUFFERED]
    }

    /// Exactly uniform in `0..n`, by Lemire's multiplication and rejection; 0 if `n` is 0.
    #[inline]
    pub fn below(&mut self, n: u32) -> u32 {
        loop {
            let product = u64::from(self.word()) * u64::from(n);
            if product as u32 >= n || product as u32 >= n.wrapping_neg() % n {
                return (product >> 32) as u32;
            }
        }
    }

    /// Exactly uniform in `0..n`; 0 if `n` is 0.
    #[inline]
    pub fn below_u64(&mut self, n: u64) -> u64 {
        loop {
            let product = u128::from(self.long_word()) * u128::from(n);
            if product as u64 >= n || product as u64 >= n.wrapping_neg() % n {
                return (product >> 64) as u64;
            }
        }
    }

    /// Uniform in (0, 1), with 53 bits.
    #[inline]
    pub fn unit(&mut self) -> f64 {
        unit(self.word(), self.word())
    }

    /// The successes in `n` trials of probability exactly `numerator / denominator`.
    pub fn binomial(&mut self, n: u64, numerator: u64, denominator: u64) -> u64 {
        if numerator >= denominator {
            return n;
        }
        // Each trial compares a random binary fraction with the probability, digit by digit. At
        // every digit, the trials that differ from it are decided.
        let (mut undecided, mut successes) = (n, 0);
        let mut remainder = u128::from(numerator);
        while undecided > 0 && remainder > 0 {
            let decided = self.heads(undecided);
            undecided -= decided;
            remainder *= 2;
            if remainder >= u128::from(denominator) {
                remainder -= u128::from(denominator);
                successes += decided;
            }
        }
        successes
    }

    fn heads(&mut self, flips: u64) -> u64 {
        let last = self.long_word() & ((1 << (flips % 64)) - 1);
        let whole: u64 = (0..flips / 64).map(|_| u64::from(self.long_word().count_ones())).sum();
        whole + u64::from(last.count_ones())
    }

    #[inline]
    fn long_word(&mut self) -> u64 {
        u64::from(self.word()) << 32 | u64::from(self.word())
    }

    fn refill(&mut self) {
        let id = [self.id as u32, (self.id >> 32) as u32];
        self.words = bytemuck::cast(self.draws.sixteen_blocks(self.next_block, id, Domain::Stream));
        self.next_block = self.next_block.wrapping_add(LANES as u32);
        self.used = 0;
    }
}
