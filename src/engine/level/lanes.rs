//! Values that differ from row to row while several rows are taken as one batch.

use crate::engine::paged::Paged;

/// The most rows in one step: few enough for a layer's values to stay in cache.
pub const MAX_ROWS: u64 = 128;
const ALIGNMENT: usize = 16;

/// A tap's or cell's value in each lane.
#[derive(Clone, Copy)]
pub enum Signal<'a> {
    Steady(f32),
    Varying(&'a [f32]),
}

impl Signal<'_> {
    #[inline(always)]
    pub fn at(self, lane: usize) -> f32 {
        match self {
            Self::Steady(value) => value,
            Self::Varying(values) => values[lane],
        }
    }

    /// Folds the signal into `into`, lane by lane.
    #[inline(always)]
    pub fn fold(self, into: &mut [f32], step: impl Fn(f32, f32) -> f32) {
        match self {
            Self::Steady(value) => into.iter_mut().for_each(|x| *x = step(*x, value)),
            Self::Varying(values) => {
                into.iter_mut().zip(values).for_each(|(x, v)| *x = step(*x, *v))
            }
        }
    }
}

/// A stored series of lanes, valid for one step; the default is none.
#[derive(Clone, Copy, Default)]
pub struct Series(u64);

#[derive(Clone, Copy, Default)]
pub struct CellSeries {
    pub stimulus: Series,
    pub held: Series,
    pub output: Series,
}

#[derive(Clone)]
pub struct Lanes {
    /// 1, or the rows of the batch rounded up; lanes past the last row repeat it.
    pub count: usize,
    pub cells: Paged<CellSeries>,
    values: Vec<f32>,
    /// The number of this step's first series. Numbers only grow, so old ones need no clearing.
    first: u64,
}

impl Default for Lanes {
    fn default() -> Self {
        Self { count: 1, cells: Paged::default(), values: Vec::new(), first: 1 }
    }
}

impl Lanes {
    #[inline]
    pub fn begin(&mut self, rows: usize) {
        self.first += self.values.len() as u64;
        self.values.clear();
        self.count = if rows == 1 { 1 } else { rows.next_multiple_of(ALIGNMENT) };
    }

    /// Swaps its memory for other, between steps.
    pub fn swap_room(&mut self, room: &mut Vec<f32>) {
        self.begin(1);
        room.clear();
        std::mem::swap(&mut self.values, room);
    }

    /// Keeps a value for each lane until the step ends. Outside a batch there is nothing to keep.
    #[inline]
    pub fn keep(&mut self, values: &[f32]) -> Series {
        if self.count == 1 {
            return Series::default();
        }
        let start = self.values.len();
        self.values.extend_from_slice(values);
        let last = self.values[self.values.len() - 1];
        self.values.resize(start + self.count, last);
        Series(self.first + start as u64)
    }

    /// The series if it belongs to this step, otherwise the standing value.
    #[inline(always)]
    pub fn signal(&self, series: Series, standing: f32) -> Signal<'_> {
        match series.0.checked_sub(self.first) {
            Some(start) => Signal::Varying(&self.values[start as usize..][..self.count]),
            None => Signal::Steady(standing),
        }
    }
}
