//! The parameters of a run of slots, and what is derived from them.

use std::ops::Range;

use super::Fill;
use super::column::Column;
use super::drive::Drive;
use crate::model::Variable;

/// The slots in a block. A parameter is stored once for each block in which it is uniform, so this
/// bounds the cost of an edit.
pub const BLOCK: usize = 512;

/// One neuron's parameters.
#[derive(Clone, Copy)]
pub struct Parameters<'a> {
    columns: &'a [Column<f64>],
    offset: usize,
    pub dt_ms: f64,
}

impl Parameters<'_> {
    pub fn get(&self, variable: u8) -> f64 {
        self.columns[usize::from(variable)].get(self.offset)
    }

    pub fn poisson_weight(&self) -> f64 {
        self.get(self.columns.len() as u8 - 1)
    }
}

#[derive(Clone)]
pub struct Block<const COEFFICIENTS: usize> {
    len: usize,
    dt_ms: f64,
    /// By variable. The entries of state variables are not used.
    parameters: Box<[Column<f64>]>,
    /// The slots edited since the last refresh. Deriving waits for that, so that a neuron can be
    /// made and then set without the block ever counting as varied.
    stale: Option<Range<usize>>,
    pub coefficients: [Column<f32>; COEFFICIENTS],
    /// A bit for each line with a coefficient that is not the first neuron's.
    pub odd_lines: u32,
    /// A bit for each line in which a [fleeting](super::Dynamics::FLEETING) column may not be 0.
    pub stirred_lines: u32,
    pub currents: Column<f32>,
    pub drive: Option<Box<Drive>>,
}

impl<const COEFFICIENTS: usize> Block<COEFFICIENTS> {
    pub fn new(variables: &[Variable], dt_ms: f64) -> Self {
        Self {
            len: 0,
            dt_ms,
            parameters: variables.iter().map(|entry| Column::uniform(entry.default)).collect(),
            stale: None,
            coefficients: std::array::from_fn(|_| Column::default()),
            odd_lines: 0,
            stirred_lines: 0,
            currents: Column::default(),
            drive: None,
        }
    }

    /// New slots must then be set.
    pub fn set_len(&mut self, len: usize) {
        // What was derived covers the slots that go.
        if len < std::mem::replace(&mut self.len, len) {
            self.stale.get_or_insert(len..len);
        }
    }

    pub fn parameters(&self, offset: usize) -> Parameters<'_> {
        Parameters { columns: &self.parameters, offset, dt_ms: self.dt_ms }
    }

    pub fn is_stale(&self) -> bool {
        self.stale.is_some()
    }

    pub fn set(&mut self, variable: u8, offsets: Range<usize>, values: Fill<'_>) {
        let column = &mut self.parameters[usize::from(variable)];
        match values {
            Fill::Same(value) if offsets.len() == self.len => *column = Column::uniform(value),
            Fill::Same(value) => column.fill(offsets.clone(), value),
            Fill::Each(values) => column.slice_mut(offsets.clone()).copy_from_slice(values),
        }
        self.stale = Some(match &self.stale {
            Some(stale) => stale.start.min(offsets.start)..stale.end.max(offsets.end),
            None => offsets,
        });
    }

    /// Brings everything derived up to date, and stores once whatever is uniform.
    pub fn refresh(&mut self, derive: fn(Parameters<'_>) -> [f32; COEFFICIENTS]) {
        let Some(stale) = self.stale.take() else { return };
        for column in &mut self.parameters {
            column.compact(self.len);
        }
        if self.parameters.iter().all(Column::is_uniform) {
            self.coefficients = derive(self.parameters(0)).map(Column::uniform);
        } else {
            self.derive_each(stale.start..stale.end.min(self.len), derive);
        }
        let odd =
            self.coefficients.iter().map(|column| column.lines_unlike(column.get(0), self.len));
        self.odd_lines = odd.fold(0, |all, lines| all | lines);
        self.currents.compact(self.len);
        let [.., rates, weights] = &self.parameters[..] else { unreachable!("all have a drive") };
        self.drive = Drive::new(rates, weights, self.len, self.dt_ms).map(Box::new);
    }

    /// Derives once for each run of neurons with equal parameters.
    fn derive_each(
        &mut self,
        offsets: Range<usize>,
        derive: fn(Parameters<'_>) -> [f32; COEFFICIENTS],
    ) {
        let mut start = offsets.start;
        for end in offsets.start + 1..=offsets.end {
            let differs =
                |column: &Column<f64>| column.get(start).to_bits() != column.get(end).to_bits();
            if end == offsets.end || self.parameters.iter().any(differs) {
                let values = derive(self.parameters(start));
                for (column, value) in self.coefficients.iter_mut().zip(values) {
                    column.fill(start..end, value);
                }
                start = end;
            }
        }
        for column in &mut self.coefficients {
            column.compact(self.len);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::pool::{POISSON_RATE, poisson_weight};

    #[test]
    fn a_block_is_uniform_whenever_its_neurons_are_equal() {
        let derive = |parameters: Parameters<'_>| [parameters.poisson_weight() as f32];
        let mut block = Block::new(&[POISSON_RATE, poisson_weight("")], 0.1);
        for offset in 0..40 {
            block.len += 1;
            block.set(1, offset..offset + 1, Fill::Same(1.0));
            block.set(1, offset..offset + 1, Fill::Same(5.0));
        }
        for (value, uniform) in [(5.0, true), (6.0, false), (5.0, true)] {
            block.set(1, 7..8, Fill::Same(value));
            block.refresh(derive);
            assert_eq!(
                (block.odd_lines == 0, block.parameters[1].is_uniform()),
                (uniform, uniform)
            );
            assert_eq!([7, 8].map(|offset| block.coefficients[0].get(offset)), [value as f32, 5.0]);
        }
    }
}
