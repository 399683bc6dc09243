//! One tick forward, with the engine's own arithmetic.

use super::graph::{Graph, Row};
use super::links::{Flow, Link, row, row_mut};
use super::part::Feed;
use super::tape::Tape;
use crate::model::{Form, leaky_step};
use crate::numeric::{lines::LANES, simd};

impl Tape {
    /// Computes a tick of the window, whose samples have rows of `row_len`.
    pub fn forward(&mut self, graph: &Graph, weights: &[f32], tick: usize, row_len: usize) {
        let (lanes, frame) = (self.lanes, self.frame(graph));
        let inputs = &self.inputs[tick * row_len * lanes..];
        let (before, sums) = self.states[tick * frame..][..2 * frame].split_at_mut(frame);
        for stage in &graph.stages {
            let mut flow = Flow { lanes, weights, outputs: &self.outputs[tick * frame..], sums };
            for link in &stage.links {
                match link {
                    Link::Dense(dense) => dense.forward(&mut flow, &mut self.bench),
                    Link::Sparse(sparse) => sparse.forward(&mut flow),
                }
            }
            simd::vectorize(
                #[inline(always)]
                || {
                    for gate in &stage.gates {
                        gate.forward(&mut flow);
                    }
                    for at in stage.rows.clone() {
                        add_own(&graph.rows[at], weights, inputs, row_mut(flow.sums, at, lanes));
                    }
                },
            );
            let outputs = &mut self.outputs[(graph.longest_delay + tick) * frame..][..frame];
            for run in stage.runs.iter().filter(|run| run.form == Form::Leaky) {
                for at in run.rows.clone() {
                    let states = row_mut(sums, at, lanes).iter_mut().zip(row(before, at, lanes));
                    states.for_each(|(x, state)| *x = leaky_step(*state, *x, graph.rows[at].gain));
                }
            }
            let span = stage.rows.start * lanes..stage.rows.end * lanes;
            outputs[span.clone()].copy_from_slice(&sums[span]);
            for run in &stage.runs {
                let values = &mut outputs[run.rows.start * lanes..run.rows.end * lanes];
                run.function.activate_lanes(values, lanes, run.shape);
            }
        }
    }
}

/// Completes a row's sum, or puts its given output there.
#[inline(always)]
fn add_own(of: &Row, weights: &[f32], inputs: &[f32], sums: &mut [f32]) {
    let lanes = sums.len();
    match of.feed {
        Feed::Passed(place) => sums.copy_from_slice(row(inputs, place, lanes)),
        Feed::Constant(output) => sums.fill(output),
        Feed::Computed => {
            let bias = weights[of.bias];
            sums.iter_mut().for_each(|sum| *sum = (*sum + of.stimulus) + bias);
        }
        Feed::Stimulated(first) => {
            for (line, sums) in sums.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
                let mut stimulus = [0.0; LANES];
                for (place, weight) in (first..).zip(&weights[of.external.clone()]) {
                    let values = row(inputs, place, lanes).as_chunks::<LANES>().0[line];
                    stimulus =
                        std::array::from_fn(|lane| weight.mul_add(values[lane], stimulus[lane]));
                }
                *sums =
                    std::array::from_fn(|lane| (sums[lane] + stimulus[lane]) + weights[of.bias]);
            }
        }
    }
}
