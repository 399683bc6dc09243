//! The vector loops over one block.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16, mask32x16};

use super::NEGLIGIBLE;
use super::block::{BLOCK, Block};
use super::dynamics::{Context, Dynamics, Tick};
use crate::numeric::lines::{LANES, Lines, cut, ones};
use crate::numeric::simd::{level, vectorize};

/// A bit for each slot of a block, by line.
pub type Marks = [u16; BLOCK / LANES];

// A `u32` holds a bit for each line.
const _: () = assert!(BLOCK / LANES <= u32::BITS as usize);

/// One block's share of the pool.
pub struct Pass<'a, const STATES: usize, const COEFFICIENTS: usize> {
    pub block: &'a Block<COEFFICIENTS>,
    pub state: &'a mut [Lines<f32>; STATES],
    pub neurons: &'a Lines<u32>,
    /// Where the block starts in `state` and `neurons`.
    pub first_line: usize,
    /// The block's [`stirred_lines`](Block::stirred_lines), which the pass brings up to date.
    pub stirred_lines: u32,
    pub now: Tick,
}

impl<const STATES: usize, const COEFFICIENTS: usize> Pass<'_, STATES, COEFFICIENTS> {
    /// Runs the model's tick, marks the neurons that it returns, and gives a bit for each line
    /// that has any.
    #[inline(always)]
    pub fn advance<D: Dynamics<STATES, COEFFICIENTS>>(
        &mut self,
        offsets: &Range<usize>,
        marks: &mut Marks,
    ) -> u32 {
        let (whole, ends) = cut(offsets);
        let whole = ((1u64 << whole.end) - (1 << whole.start)) as u32;
        let unusual = match self.block.currents.is_uniform() {
            true => whole & (self.block.odd_lines | self.stirred_lines),
            false => whole,
        };
        let (plain, mut marked_lines) = (whole & !unusual, 0);
        if plain != 0 {
            marked_lines =
                dispatch!(level(), simd => self.run::<_, D, true>(simd, plain, u16::MAX, marks));
        }
        if unusual != 0 {
            marked_lines |= self.run_any::<D>(unusual, u16::MAX, marks);
        }
        for (line, active) in ends {
            if active != 0 {
                marked_lines |= self.run_any::<D>(1 << line, active, marks);
            }
        }
        marked_lines
    }

    fn run_any<D: Dynamics<STATES, COEFFICIENTS>>(
        &mut self,
        lines: u32,
        active: u16,
        marks: &mut Marks,
    ) -> u32 {
        dispatch!(level(), simd => self.run::<_, D, false>(simd, lines, active, marks))
    }

    /// `PLAIN` promises whole lines with uniform coefficients and currents, which then stay in
    /// registers, and with fleeting columns of 0, which are then neither read nor written.
    #[inline(always)]
    fn run<S: Simd, D: Dynamics<STATES, COEFFICIENTS>, const PLAIN: bool>(
        &mut self,
        simd: S,
        lines: u32,
        active: u16,
        marks: &mut Marks,
    ) -> u32 {
        let (block, Tick { tick, seed, dt_ms }) = (self.block, self.now);
        let (end, skipped) = (lines.ilog2() as usize + 1, if PLAIN { D::FLEETING } else { 0 });
        // Equal lengths let the compiler drop the bounds checks from the loop.
        let mut columns: [&mut [[f32; LANES]]; STATES] = std::array::from_fn(|_| &mut [][..]);
        for (column, whole) in columns.iter_mut().zip(self.state.iter_mut()) {
            *column = &mut whole[self.first_line..][..end];
        }
        let (neurons, marks) = (&self.neurons[self.first_line..][..end], &mut marks[..end]);
        let mut current = f32x16::splat(simd, block.currents.get(0));
        let mut usual = [current; COEFFICIENTS];
        for (vector, column) in usual.iter_mut().zip(&block.coefficients) {
            *vector = f32x16::splat(simd, column.get(0));
        }
        let (odd_lines, has_currents) = (block.odd_lines, !block.currents.is_uniform());
        let (mut marked_lines, mut stirred_lines) = (0, self.stirred_lines & !lines);
        for line in ones(lines) {
            if !PLAIN && has_currents {
                current = f32x16::simd_from(simd, block.currents.line(line));
            }
            let mut coefficients = usual;
            if !PLAIN && odd_lines >> line & 1 == 1 {
                for (vector, column) in coefficients.iter_mut().zip(&block.coefficients) {
                    *vector = f32x16::simd_from(simd, column.line(line));
                }
            }
            let mut state = [f32x16::splat(simd, 0.0); STATES];
            for at in 0..STATES {
                if skipped >> at & 1 == 0 {
                    state[at] = f32x16::simd_from(simd, columns[at][line]);
                }
            }
            let context = Context { current, neurons: &neurons[line], active, dt_ms, tick, seed };
            let marked = D::advance(&mut state, &coefficients, &context);
            if !PLAIN && active != u16::MAX {
                let active = mask32x16::from_bitmask(simd, active.into());
                for (vector, column) in state.iter_mut().zip(&columns) {
                    *vector = active.select(*vector, f32x16::simd_from(simd, column[line]));
                }
            }
            let mut is_stirred = false;
            for at in 0..STATES {
                if skipped >> at & 1 == 0 {
                    columns[at][line] = *state[at];
                    is_stirred |= D::FLEETING >> at & 1 == 1 && state[at].simd_eq(0.0).any_false();
                }
            }
            stirred_lines |= u32::from(is_stirred) << line;
            if marked.any_true() {
                marks[line] = marked.to_bitmask() as u16 & active;
                marked_lines |= 1 << line;
            }
        }
        self.stirred_lines = stirred_lines;
        marked_lines
    }
}

pub fn flush_negligible(values: &mut [f32]) {
    let negligible = |value: f32| (value != 0.0) & (value.abs() < NEGLIGIBLE);
    // Looking first spares nearly every call the masked stores, which are slow on AMD processors.
    let any = vectorize(
        #[inline(always)]
        || values.iter().fold(false, |any, &value| any | negligible(value)),
    );
    if any {
        values.iter_mut().filter(|value| negligible(**value)).for_each(|value| *value = 0.0);
    }
}
