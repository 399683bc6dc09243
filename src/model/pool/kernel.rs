//! The vector loops over one block.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16, mask32x16};

use super::NEGLIGIBLE;
use super::block::{BLOCK, Block};
use super::dynamics::{Context, Dynamics};
use crate::numeric::lines::LANES;
use crate::numeric::simd::{level, vectorize};

/// A bit for each slot of a block, by line.
pub type Marks = [u16; BLOCK / LANES];

#[derive(Clone, Copy)]
pub struct Tick {
    pub tick: u64,
    pub seed: u64,
    pub dt_ms: f64,
}

/// The lines that cover a non-empty range of offsets.
#[derive(Clone, Copy)]
pub struct Span {
    pub start: usize,
    pub end: usize,
    first_lanes: u16,
    last_lanes: u16,
}

impl Span {
    pub fn new(offsets: &Range<usize>) -> Self {
        Self {
            start: offsets.start / LANES,
            end: offsets.end.div_ceil(LANES),
            first_lanes: u16::MAX << (offsets.start % LANES),
            last_lanes: u16::MAX >> (offsets.end.wrapping_neg() % LANES),
        }
    }

    /// A bit for each lane of the line that is in the range.
    #[inline(always)]
    pub fn active(&self, line: usize) -> u16 {
        let first = if line == self.start { self.first_lanes } else { u16::MAX };
        if line + 1 == self.end { first & self.last_lanes } else { first }
    }
}

/// One block's share of the pool.
pub struct Pass<'a, const STATES: usize, const COEFFICIENTS: usize> {
    pub block: &'a Block<COEFFICIENTS>,
    pub state: [&'a mut [[f32; LANES]]; STATES],
    pub neurons: &'a [[u32; LANES]],
    pub span: Span,
    pub now: Tick,
}

impl<const STATES: usize, const COEFFICIENTS: usize> Pass<'_, STATES, COEFFICIENTS> {
    /// Runs the model's tick, marks the neurons that it returns, and says whether there are any.
    pub fn advance<D: Dynamics<STATES, COEFFICIENTS>>(self, marks: &mut Marks) -> bool {
        if self.block.uniform {
            dispatch!(level(), simd => self.run::<_, D, true>(simd, marks))
        } else {
            dispatch!(level(), simd => self.run::<_, D, false>(simd, marks))
        }
    }

    #[inline(always)]
    fn run<S: Simd, D: Dynamics<STATES, COEFFICIENTS>, const UNIFORM: bool>(
        self,
        simd: S,
        marks: &mut Marks,
    ) -> bool {
        let Self { block, state: mut columns, neurons, span, now } = self;
        // Equal lengths let the compiler drop the bounds checks from the loop.
        for column in &mut columns {
            *column = &mut std::mem::take(column)[..span.end];
        }
        let (neurons, marks) = (&neurons[..span.end], &mut marks[..span.end]);
        let mut coefficients = [f32x16::splat(simd, 0.0); COEFFICIENTS];
        for (vector, column) in coefficients.iter_mut().zip(&block.coefficients) {
            *vector = f32x16::splat(simd, column.get(0));
        }
        let mut any = 0;
        for line in span.start..span.end {
            if !UNIFORM {
                for (vector, column) in coefficients.iter_mut().zip(&block.coefficients) {
                    *vector = f32x16::simd_from(simd, column.line(line));
                }
            }
            let mut state = [f32x16::splat(simd, 0.0); STATES];
            for (vector, column) in state.iter_mut().zip(&columns) {
                *vector = f32x16::simd_from(simd, column[line]);
            }
            let active = span.active(line);
            let context = Context {
                current: f32x16::simd_from(simd, block.currents.line(line)),
                neurons: &neurons[line],
                active,
                dt_ms: now.dt_ms,
                tick: now.tick,
                seed: now.seed,
            };
            let marked = D::advance(&mut state, &coefficients, &context).to_bitmask() as u16;
            if active != u16::MAX {
                let active = mask32x16::from_bitmask(simd, active.into());
                for (vector, column) in state.iter_mut().zip(&columns) {
                    *vector = active.select(*vector, f32x16::simd_from(simd, column[line]));
                }
            }
            for (vector, column) in state.iter().zip(&mut columns) {
                column[line] = **vector;
            }
            marks[line] = marked & active;
            any |= marked & active;
        }
        any != 0
    }
}

pub fn flush_negligible(values: &mut [f32]) {
    vectorize(
        #[inline(always)]
        || {
            for value in values {
                *value = if value.abs() < NEGLIGIBLE { 0.0 } else { *value };
            }
        },
    );
}
