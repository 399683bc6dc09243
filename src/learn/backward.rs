//! One tick back: from the loss's slope by the outputs to its slope by everything before them.

use super::graph::{Graph, Run};
use super::links::{Backflow, Link, row, row_mut, sum_of};
use super::part::Feed;
use super::tape::Tape;
use crate::model::{Form, Slope};
use crate::numeric::simd;

impl Tape {
    /// Comes before the last tick of a window is taken back.
    pub fn turn_back(&mut self, graph: &Graph) {
        let leaks = if graph.is_leaky { self.frame(graph) } else { 0 };
        for (slopes, len) in [(&mut self.errors, self.outputs.len()), (&mut self.leaks, leaks)] {
            slopes.clear();
            slopes.resize(len, 0.0);
        }
    }

    /// Adds a tick's part of the gradient. The loss has put its own slopes in `errors` and `deltas`.
    pub fn backward(
        &mut self,
        graph: &Graph,
        weights: &[f32],
        gradient: &mut [f32],
        tick: usize,
        row_len: usize,
    ) {
        let (lanes, frame) = (self.lanes, self.frame(graph));
        for stage in graph.stages.iter().rev() {
            stage.runs.iter().for_each(|run| self.through_activation(graph, run, tick));
            let inputs = &self.inputs[tick * row_len * lanes..];
            let (outputs, errors) =
                (&self.outputs[tick * frame..], &mut self.errors[tick * frame..]);
            let mut flow =
                Backflow { lanes, weights, outputs, deltas: &self.deltas, errors, gradient };
            simd::vectorize(
                #[inline(always)]
                || {
                    for at in stage.rows.clone() {
                        let (of, deltas) = (&graph.rows[at], row(flow.deltas, at, lanes));
                        if of.feed.is_computed() {
                            flow.gradient[of.bias] += sum_of(deltas, deltas, |delta, _| delta);
                        }
                        if let Feed::Stimulated(first) = of.feed {
                            for (place, slope) in
                                (first..).zip(&mut flow.gradient[of.external.clone()])
                            {
                                *slope += sum_of(deltas, row(inputs, place, lanes), |a, b| a * b);
                            }
                        }
                    }
                    for gate in &stage.gates {
                        gate.backward(&mut flow, &mut self.scratch);
                    }
                },
            );
            for link in &stage.links {
                match link {
                    Link::Dense(dense) => dense.backward(&mut flow, &mut self.bench),
                    Link::Sparse(sparse) => sparse.backward(&mut flow),
                }
            }
        }
    }

    /// Adds to a run's deltas what its errors make of them.
    fn through_activation(&mut self, graph: &Graph, run: &Run, tick: usize) {
        let (lanes, frame) = (self.lanes, self.frame(graph));
        let span = run.rows.start * lanes..run.rows.end * lanes;
        let now = (graph.longest_delay + tick) * frame;
        let (outputs, errors) =
            (&self.outputs[now..][span.clone()], &self.errors[now..][span.clone()]);
        let (deltas, slopes) = (&mut self.deltas[span.clone()], &mut self.scratch);
        if run.form == Form::Softmax {
            return through_softmax(outputs, errors, deltas, lanes, slopes);
        }
        let (of, into_slopes) = match run.function.slope {
            Some(Slope::OfInput(function)) => (&self.states[(tick + 1) * frame..][span], function),
            Some(Slope::OfOutput(function)) => (outputs, function),
            None => return,
        };
        of.clone_into(slopes);
        into_slopes(slopes, run.shape);
        for ((delta, slope), error) in deltas.iter_mut().zip(&*slopes).zip(errors) {
            *delta += slope * error;
        }
        for at in run.rows.clone().filter(|_| run.form == Form::Leaky) {
            let (gain, leaks) = (graph.rows[at].gain, row_mut(&mut self.leaks, at, lanes));
            for (delta, leak) in row_mut(&mut self.deltas, at, lanes).iter_mut().zip(leaks) {
                let by_state = *delta + *leak;
                (*delta, *leak) = (gain * by_state, (1.0 - gain) * by_state);
            }
        }
    }
}

fn through_softmax(
    outputs: &[f32],
    errors: &[f32],
    deltas: &mut [f32],
    lanes: usize,
    means: &mut Vec<f32>,
) {
    let rows = || outputs.chunks_exact(lanes).zip(errors.chunks_exact(lanes));
    means.clear();
    means.resize(lanes, 0.0);
    for (outputs, errors) in rows() {
        (0..lanes).for_each(|lane| means[lane] += outputs[lane] * errors[lane]);
    }
    for (deltas, (outputs, errors)) in deltas.chunks_exact_mut(lanes).zip(rows()) {
        (0..lanes).for_each(|lane| deltas[lane] += outputs[lane] * (errors[lane] - means[lane]));
    }
}
