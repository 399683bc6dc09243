//! One value for each slot of a block, stored once while they are all equal.

use std::ops::Range;

use bytemuck::{Pod, bytes_of};

use crate::numeric::lines::LANES;

#[derive(Clone, Default)]
pub struct Column<T> {
    /// The values of the first slots, in whole lines.
    each: Vec<T>,
    /// The value of all further slots.
    rest: T,
}

/// By bits, since 0 and -0 can give different results.
fn identical<T: Pod>(a: T, b: T) -> bool {
    bytes_of(&a) == bytes_of(&b)
}

impl<T: Pod> Column<T> {
    pub fn uniform(value: T) -> Self {
        Self { each: Vec::new(), rest: value }
    }

    #[inline(always)]
    pub fn is_uniform(&self) -> bool {
        self.each.is_empty()
    }

    #[inline(always)]
    pub fn get(&self, offset: usize) -> T {
        self.each.get(offset).copied().unwrap_or(self.rest)
    }

    #[inline(always)]
    pub fn line(&self, line: usize) -> [T; LANES] {
        match self.each.as_chunks().0.get(line) {
            Some(values) => *values,
            None => [self.rest; LANES],
        }
    }

    #[inline]
    pub fn fill(&mut self, offsets: Range<usize>, value: T) {
        if offsets.start < self.each.len() || !identical(value, self.rest) {
            self.slice_mut(offsets).fill(value);
        }
    }

    pub fn slice_mut(&mut self, offsets: Range<usize>) -> &mut [T] {
        if offsets.end > self.each.len() {
            // Powers of two keep growth amortised without outgrowing the block.
            let len = offsets.end.next_power_of_two().max(LANES);
            self.each.reserve_exact(len - self.each.len());
            self.each.resize(len, self.rest);
        }
        &mut self.each[offsets]
    }

    /// A bit for each line of the first `len` slots that holds anything but `usual`.
    pub fn lines_unlike(&self, usual: T, len: usize) -> u32 {
        if self.is_uniform() && identical(self.rest, usual) {
            return 0;
        }
        let differs = |&line: &usize| self.line(line).iter().any(|&it| !identical(it, usual));
        (0..len.div_ceil(LANES)).filter(differs).fold(0, |lines, line| lines | 1 << line)
    }

    /// Goes back to one value if the first `len` slots are equal.
    pub fn compact(&mut self, len: usize) {
        let first = self.get(0);
        if !self.is_uniform() && (1..len).all(|offset| identical(self.get(offset), first)) {
            *self = Self::uniform(first);
        }
    }
}
