//! Synapses that a formula lays out, so that none is stored by itself: matrices and convolutions.

use rustc_hash::FxHashSet;

use crate::{numeric::dense::Matrix, order::Convolution};

/// No tap, cell or slot.
pub const NONE: u32 = u32::MAX;

#[derive(Clone)]
pub enum Weights {
    /// Columns count the shard's own targets. A cut synapse has weight 0.
    Matrix { matrix: Matrix, rows: u32 },
    /// Columns are positions among all the targets.
    Kernel { geometry: Convolution, kernel: Vec<f32> },
}

/// Rows are positions among the sources.
#[derive(Clone)]
pub struct Pattern {
    /// The ordinal of the Connect that made it.
    pub connect: u32,
    pub weights: Weights,
    /// The slot of each column's target, or [`NONE`] if it is elsewhere or gone.
    pub targets: Vec<u32>,
    /// The (row, column) of each synapse that was removed by itself.
    cuts: FxHashSet<(u32, u32)>,
}

impl Pattern {
    pub fn new(connect: u32, weights: Weights, targets: Vec<u32>) -> Self {
        Self { connect, weights, targets, cuts: FxHashSet::default() }
    }

    #[inline(always)]
    pub fn is_cut(&self, row: u32, column: u32) -> bool {
        !self.cuts.is_empty() && self.cuts.contains(&(row, column))
    }

    /// Whether no synapse was removed by itself.
    pub fn is_whole(&self) -> bool {
        self.cuts.is_empty()
    }

    pub fn cut(&mut self, row: u32, column: u32) {
        self.cuts.insert((row, column));
        self.reweigh(row, column, 0.0);
    }

    /// Sets one synapse's weight, and says whether it has one of its own.
    pub fn reweigh(&mut self, row: u32, column: u32, weight: f32) -> bool {
        let Weights::Matrix { matrix, .. } = &mut self.weights else { return false };
        matrix.set(row as usize, column as usize, weight);
        true
    }

    /// Replaces the kernel if this is the convolution made by `connect`.
    pub fn replace_kernel(&mut self, connect: u32, new: &impl Fn(usize) -> Vec<f32>) -> bool {
        match &mut self.weights {
            Weights::Kernel { kernel, .. } if self.connect == connect => {
                *kernel = new(kernel.len());
                true
            }
            _ => false,
        }
    }

    /// Visits (column, target slot, weight) for each synapse out of `row`.
    #[inline]
    pub fn fan_out(&self, row: u32, mut visit: impl FnMut(u32, u32, f32)) {
        let mut offer = |column: u32, weight: f32| {
            let slot = self.targets[column as usize];
            if slot != NONE && !self.is_cut(row, column) {
                visit(column, slot, weight);
            }
        };
        match &self.weights {
            Weights::Matrix { matrix, .. } => (0..self.targets.len())
                .for_each(|column| offer(column as u32, matrix.get(row as usize, column))),
            Weights::Kernel { geometry, kernel } => {
                geometry.fan_out(row, |column, element| offer(column, kernel[element]));
            }
        }
    }

    /// Visits (row, weight) for each synapse into `column`, by ascending row.
    #[inline(always)]
    pub fn fan_in(&self, column: u32, mut visit: impl FnMut(u32, f32)) {
        match &self.weights {
            Weights::Matrix { matrix, rows } => {
                for row in (0..*rows).filter(|&row| !self.is_cut(row, column)) {
                    visit(row, matrix.get(row as usize, column as usize));
                }
            }
            Weights::Kernel { geometry, kernel } => geometry.fan_in(
                column,
                #[inline(always)]
                |row, element| {
                    if !self.is_cut(row, column) {
                        visit(row, kernel[element]);
                    }
                },
            ),
        }
    }
}

/// What an edit does to one synapse.
#[derive(Clone, Copy, PartialEq)]
pub enum Verdict {
    Keep,
    Cut,
    Weigh(f32),
    /// Holds a plastic synapse, or lets it learn.
    Hold(bool),
}

impl Verdict {
    pub fn for_static(self) -> Self {
        if let Self::Hold(_) = self { Self::Keep } else { self }
    }
}
