//! Arrays of whole, aligned cache lines, so that a vector load never straddles two.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range};

use bytemuck::{Pod, Zeroable};

/// The 32-bit values in a cache line, and in one vector of a kernel.
pub const LANES: usize = 16;

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Line([u32; LANES]);

// SAFETY: a `Line` is 64 bytes of integers at an alignment of 64, so it has no padding and every
// bit pattern is valid.
unsafe impl Zeroable for Line {}
// SAFETY: as above.
unsafe impl Pod for Line {}

/// A growable array of 32-bit values, which dereferences to its lines, padding included.
#[derive(Clone, Default)]
pub struct Lines<T> {
    lines: Vec<Line>,
    element: PhantomData<T>,
}

impl<T: Pod> Lines<T> {
    /// Keeps just enough lines for `values` values. New lines are zero.
    pub fn resize(&mut self, values: usize) {
        let lines = values.div_ceil(LANES);
        if self.lines.is_empty() {
            self.lines.reserve_exact(lines);
        }
        self.lines.resize(lines, Line::zeroed());
        if lines < self.lines.capacity() / 4 {
            self.lines.shrink_to_fit();
        }
    }
}

impl<T: Pod> Deref for Lines<T> {
    type Target = [[T; LANES]];

    #[inline(always)]
    fn deref(&self) -> &Self::Target {
        bytemuck::cast_slice(&self.lines)
    }
}

impl<T: Pod> DerefMut for Lines<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut Self::Target {
        bytemuck::cast_slice_mut(&mut self.lines)
    }
}

/// Up to `N` values, followed by zeros.
#[inline(always)]
pub fn padded<T: Pod, const N: usize>(values: &[T]) -> [T; N] {
    if let Some(whole) = values.first_chunk() {
        return *whole;
    }
    let mut padded = [T::zeroed(); N];
    padded[..values.len()].copy_from_slice(values);
    padded
}

/// Stores as many of `values` as `out` has room for.
#[inline(always)]
pub fn store<T: Pod, const N: usize>(values: [T; N], out: &mut [T]) {
    match out.first_chunk_mut() {
        Some(whole) => *whole = values,
        None => out.copy_from_slice(&values[..out.len()]),
    }
}

/// Cuts a range of offsets into its whole lines, and the lines at its ends that it covers in part,
/// each with a bit for every lane that it covers.
#[inline(always)]
pub fn cut(offsets: &Range<usize>) -> (Range<usize>, [(usize, u16); 2]) {
    let (first, last) = (offsets.start / LANES, offsets.end / LANES);
    let from = u16::MAX << (offsets.start % LANES);
    let until = !(u16::MAX << (offsets.end % LANES));
    if first == last {
        (0..0, [(first, from & until), (last, 0)])
    } else if from == u16::MAX {
        (first..last, [(first, 0), (last, until)])
    } else {
        (first + 1..last, [(first, from), (last, until)])
    }
}

/// The positions of the set bits, ascending.
#[inline(always)]
pub fn ones(mut bits: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (bits != 0).then_some(bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        position
    })
}
