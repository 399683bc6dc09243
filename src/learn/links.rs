//! The synapses of the trained part, and their sums in both directions.
//!
//! Every array holds a row of lanes, one for each sequence of a batch, for each neuron. A *tap* is a
//! row of the outputs that counts from the oldest tick that is kept, and so includes a delay.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16};

use crate::numeric::dense::{Line, Matrix, Panel};
use crate::numeric::lines::LANES;
use crate::numeric::math::fma;
use crate::numeric::simd::level;
use crate::order::Combine;

#[derive(Clone, Copy)]
pub struct Synapse {
    pub tap: u32,
    /// Its target.
    pub row: u32,
    /// A place among the parameters.
    pub weight: u32,
}

#[derive(Clone)]
pub enum Link {
    Dense(Dense),
    Sparse(Sparse),
}

/// One tick on its way forward.
pub struct Flow<'a> {
    pub lanes: usize,
    pub weights: &'a [f32],
    pub outputs: &'a [f32],
    pub sums: &'a mut [f32],
}

/// One tick on its way back.
pub struct Backflow<'a> {
    pub lanes: usize,
    pub weights: &'a [f32],
    pub outputs: &'a [f32],
    /// The loss's slope by each row's sum.
    pub deltas: &'a [f32],
    /// And by each output, and each parameter; both are added to.
    pub errors: &'a mut [f32],
    pub gradient: &'a mut [f32],
}

#[inline(always)]
pub fn row(values: &[f32], row: usize, lanes: usize) -> &[f32] {
    &values[row * lanes..][..lanes]
}

#[inline(always)]
pub fn row_mut(values: &mut [f32], row: usize, lanes: usize) -> &mut [f32] {
    &mut values[row * lanes..][..lanes]
}

/// Adds sixteen lanes in an order that no vector width changes.
#[inline(always)]
pub fn total(mut line: Line) -> f32 {
    for half in [8, 4, 2, 1] {
        for lane in 0..half {
            line[lane] += line[lane + half];
        }
    }
    line[0]
}

/// The sum of `term(a, b)` over whole lines, in an order that no vector width changes.
#[inline(always)]
pub fn sum_of(a: &[f32], b: &[f32], term: impl Fn(f32, f32) -> f32) -> f32 {
    let mut sums = [0.0; LANES];
    for (a, b) in a.as_chunks::<LANES>().0.iter().zip(b.as_chunks::<LANES>().0) {
        for lane in 0..LANES {
            sums[lane] += term(a[lane], b[lane]);
        }
    }
    total(sums)
}

#[derive(Clone)]
pub struct Sparse {
    by_row: Vec<Synapse>,
    /// The same by weight, unless they are in that order already.
    by_weight: Option<Vec<Synapse>>,
}

impl Sparse {
    pub fn new(by_row: Vec<Synapse>) -> Self {
        let weight = |synapse: &Synapse| synapse.weight;
        let mut by_weight = (!by_row.is_sorted_by_key(weight)).then(|| by_row.clone());
        by_weight.iter_mut().for_each(|synapses| synapses.sort_by_key(weight));
        Self { by_row, by_weight }
    }

    pub fn forward(&self, flow: &mut Flow<'_>) {
        let lines = flow.lanes / LANES;
        let (outputs, sums) = (flow.outputs.as_chunks().0, flow.sums.as_chunks_mut().0);
        let (weights, synapses) = (flow.weights, &self.by_row);
        dispatch!(level(), simd => {
            for of_row in synapses.chunk_by(|a, b| a.row == b.row) {
                for line in 0..lines {
                    let stored: &mut Line = &mut sums[of_row[0].row as usize * lines + line];
                    let mut sum = f32x16::simd_from(simd, *stored);
                    for synapse in of_row {
                        let output: Line = outputs[synapse.tap as usize * lines + line];
                        sum = fma(f32x16::simd_from(simd, output), weights[synapse.weight as usize], sum);
                    }
                    *stored = *sum;
                }
            }
        });
    }

    pub fn backward(&self, flow: &mut Backflow<'_>) {
        let (lines, weights, gradient) = (flow.lanes / LANES, flow.weights, &mut *flow.gradient);
        let (outputs, deltas) =
            (flow.outputs.as_chunks::<LANES>().0, flow.deltas.as_chunks::<LANES>().0);
        let errors = flow.errors.as_chunks_mut::<LANES>().0;
        let synapses = self.by_weight.as_ref().unwrap_or(&self.by_row);
        dispatch!(level(), simd => {
            for sharing in synapses.chunk_by(|a, b| a.weight == b.weight) {
                let (place, mut slope) = (sharing[0].weight as usize, f32x16::splat(simd, 0.0));
                for synapse in sharing {
                    for line in 0..lines {
                        let tap = synapse.tap as usize * lines + line;
                        let delta = f32x16::simd_from(simd, deltas[synapse.row as usize * lines + line]);
                        slope = fma(delta, f32x16::simd_from(simd, outputs[tap]), slope);
                        errors[tap] = *fma(delta, weights[place], f32x16::simd_from(simd, errors[tap]));
                    }
                }
                gradient[place] += total(*slope);
            }
        });
    }
}

/// Every tap into every row.
#[derive(Clone)]
pub struct Dense {
    /// Its place among the graph's dense links.
    pub number: usize,
    pub taps: Vec<u32>,
    pub rows: Vec<u32>,
    /// By tap and then by row, each padded to a multiple of 16.
    pub weights: Range<usize>,
    pub is_trained: bool,
    /// Whether any source has use for its error.
    pub passes_back: bool,
}

/// What the products of dense links are formed in.
#[derive(Clone, Default)]
pub struct Workbench {
    /// Each link's weights, laid out for the way forward and for the way back.
    matrices: Vec<[Matrix; 2]>,
    outputs: Matrix,
    panel: Panel,
    by_row: Vec<f32>,
    by_tap: Vec<f32>,
}

/// Copies rows of `from`, followed by rows of zeros up to a multiple of 16.
fn gather(from: &[f32], rows: &[u32], lanes: usize, into: &mut Vec<f32>) {
    into.clear();
    for run in rows.chunk_by(|a, b| a + 1 == *b) {
        into.extend_from_slice(&from[run[0] as usize * lanes..][..run.len() * lanes]);
    }
    into.resize(rows.len().next_multiple_of(LANES) * lanes, 0.0);
}

fn load_panel(
    panel: &mut Panel,
    from: &[f32],
    rows: impl ExactSizeIterator<Item = usize>,
    lanes: usize,
) {
    panel.shape(rows.len(), lanes);
    for (input, at) in rows.enumerate() {
        for (line, values) in row(from, at, lanes).as_chunks().0.iter().enumerate() {
            *panel.line_mut(input, line) = *values;
        }
    }
}

impl Dense {
    fn width(&self) -> usize {
        self.rows.len().next_multiple_of(LANES)
    }

    /// Follows a change of the weights.
    pub fn refresh(&self, weights: &[f32], bench: &mut Workbench) {
        let is_new = bench.matrices.len() == self.number;
        bench.matrices.extend(is_new.then(Default::default));
        let ([forward, back], weights) =
            (&mut bench.matrices[self.number], &weights[self.weights.clone()]);
        if is_new || self.is_trained {
            forward.load_by_input(self.taps.len(), &weights[..self.taps.len() * self.width()]);
            if self.passes_back {
                back.load_by_column(self.width(), weights);
            }
        }
    }

    pub fn forward(&self, flow: &mut Flow<'_>, bench: &mut Workbench) {
        let lanes = flow.lanes;
        load_panel(
            &mut bench.panel,
            flow.outputs,
            self.taps.iter().map(|&tap| tap as usize),
            lanes,
        );
        gather(flow.sums, &self.rows, lanes, &mut bench.by_row);
        bench.matrices[self.number][0].accumulate(&bench.panel, 0, &mut bench.by_row);
        for (&at, sums) in self.rows.iter().zip(bench.by_row.chunks_exact(lanes)) {
            row_mut(flow.sums, at as usize, lanes).copy_from_slice(sums);
        }
    }

    pub fn backward(&self, flow: &mut Backflow<'_>, bench: &mut Workbench) {
        let lanes = flow.lanes;
        gather(flow.deltas, &self.rows, lanes, &mut bench.by_row);
        if self.is_trained {
            // Here the sum runs over the lanes, and the vectors across the rows.
            gather(flow.outputs, &self.taps, lanes, &mut bench.by_tap);
            bench.outputs.load_by_column(lanes, &bench.by_tap);
            bench.panel.load_by_lane(lanes, &bench.by_row);
            bench.outputs.accumulate(&bench.panel, 0, &mut flow.gradient[self.weights.clone()]);
        }
        if self.passes_back {
            load_panel(&mut bench.panel, &bench.by_row, 0..self.width(), lanes);
            bench.by_tap.clear();
            bench.by_tap.resize(self.taps.len().next_multiple_of(LANES) * lanes, 0.0);
            bench.matrices[self.number][1].accumulate(&bench.panel, 0, &mut bench.by_tap);
            for (&tap, more) in self.taps.iter().zip(bench.by_tap.chunks_exact(lanes)) {
                let errors = row_mut(flow.errors, tap as usize, lanes);
                errors.iter_mut().zip(more).for_each(|(error, more)| *error += more);
            }
        }
    }
}

/// A neuron that combines its terms by other means than their sum.
#[derive(Clone)]
pub struct Gate {
    pub row: usize,
    pub combine: Combine,
    /// At least one.
    pub terms: Vec<Synapse>,
}

impl Gate {
    #[inline(always)]
    pub fn forward(&self, flow: &mut Flow<'_>) {
        let into = row_mut(flow.sums, self.row, flow.lanes);
        for (nth, term) in self.terms.iter().enumerate() {
            let w = flow.weights[term.weight as usize];
            let lanes = into.iter_mut().zip(row(flow.outputs, term.tap as usize, flow.lanes));
            match self.combine {
                Combine::Sum | Combine::Mean => lanes.for_each(|(y, x)| *y = w.mul_add(*x, *y)),
                _ if nth == 0 => lanes.for_each(|(y, x)| *y = w * x),
                Combine::Product => lanes.for_each(|(y, x)| *y *= w * x),
                Combine::Max => lanes.for_each(|(y, x)| *y = y.max(w * x)),
                Combine::Min => lanes.for_each(|(y, x)| *y = y.min(w * x)),
            }
        }
        if self.combine == Combine::Mean {
            into.iter_mut().for_each(|sum| *sum /= self.terms.len() as f32);
        }
    }

    /// `shares` is scratch, for the loss's slope by each term.
    #[inline(always)]
    pub fn backward(&self, flow: &mut Backflow<'_>, shares: &mut Vec<f32>) {
        let lanes = flow.lanes;
        shares.resize(self.terms.len() * lanes, 0.0);
        for first in (0..lanes).step_by(LANES) {
            self.share_out(flow, first, shares);
        }
        for (term, shares) in self.terms.iter().zip(shares.chunks_exact(lanes)) {
            let (place, tap) = (term.weight as usize, term.tap as usize);
            flow.gradient[place] += sum_of(shares, row(flow.outputs, tap, lanes), |a, b| a * b);
            let (weight, errors) = (flow.weights[place], row_mut(flow.errors, tap, lanes));
            errors.iter_mut().zip(shares).for_each(|(error, share)| *error += weight * share);
        }
    }

    /// Divides the delta among the terms, for sixteen lanes.
    #[inline(always)]
    fn share_out(&self, flow: &Backflow<'_>, first: usize, shares: &mut [f32]) {
        let line = |values: &[f32], at: usize| -> Line {
            row(values, at, flow.lanes).as_chunks().0[first / LANES]
        };
        let value = |term: &Synapse| {
            line(flow.outputs, term.tap as usize).map(|x| flow.weights[term.weight as usize] * x)
        };
        let mut delta = line(flow.deltas, self.row);
        let terms = self.terms.iter().zip(shares.chunks_exact_mut(flow.lanes));
        let mut terms = terms.map(|(term, shares)| {
            (value(term), &mut shares.as_chunks_mut::<LANES>().0[first / LANES])
        });
        match self.combine {
            Combine::Sum | Combine::Mean => {
                terms.for_each(|(_, share)| *share = delta.map(|it| it / self.terms.len() as f32));
            }
            // The product of the others, without dividing by a term that may be 0.
            Combine::Product => {
                for (value, share) in &mut terms {
                    *share = delta;
                    delta = std::array::from_fn(|lane| delta[lane] * value[lane]);
                }
                let mut later = [1.0; LANES];
                for (term, shares) in
                    self.terms.iter().zip(shares.chunks_exact_mut(flow.lanes)).rev()
                {
                    let value = value(term);
                    for lane in 0..LANES {
                        shares[first + lane] *= later[lane];
                        later[lane] *= value[lane];
                    }
                }
            }
            Combine::Max | Combine::Min => {
                let pick =
                    |a: f32, b: f32| if self.combine == Combine::Max { a.max(b) } else { a.min(b) };
                let mut best = value(&self.terms[0]);
                for other in self.terms.iter().map(value) {
                    best = std::array::from_fn(|lane| pick(best[lane], other[lane]));
                }
                for (value, share) in terms {
                    for lane in 0..LANES {
                        share[lane] = if value[lane] == best[lane] { delta[lane] } else { 0.0 };
                        delta[lane] -= share[lane];
                    }
                }
            }
        }
    }
}
