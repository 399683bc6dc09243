//! How far outputs are from their targets, and the slope of that.

use super::graph::Graph;
use super::tape::Tape;
use crate::order::training::{Classes, Loss, Method, Schedule, Score};

/// The sums over some rows of targets.
#[derive(Clone, Copy, Default)]
pub struct Marks {
    loss: f64,
    right: u64,
    rows: u64,
}

/// An output, and what its activation took unless it was given.
#[derive(Clone, Copy)]
pub struct Answer {
    output: f32,
    input: Option<f32>,
}

impl Answer {
    /// 1 less a sigmoid's output. Near 1, the output itself has too few digits left for that.
    fn complement(self) -> f32 {
        match self.input {
            Some(input) if self.output > 0.99 => libm::expf(-input) * self.output,
            _ => 1.0 - self.output,
        }
    }
}

impl Marks {
    pub fn score(self, schedule: &Schedule) -> Score {
        let accuracy = schedule.classes.map(|_| self.right as f64 / self.rows as f64);
        Score { loss: self.loss / self.rows as f64, accuracy }
    }

    pub fn is_finite(self) -> bool {
        self.loss.is_finite()
    }

    /// Marks the outputs of one lane in one tick.
    pub fn add(
        &mut self,
        schedule: &Schedule,
        answers: impl Iterator<Item = Answer> + Clone,
        targets: &[f32],
    ) {
        let answers = answers.zip(targets.iter().copied());
        let pairs = answers.clone().map(|(answer, target)| (answer.output, target));
        // The bound keeps a certain mistake from counting as infinite, and lets NaN through.
        let surprise = |weight: f32, p: f32| match weight {
            0.0 => 0.0 * f64::from(p),
            _ => {
                -f64::from(weight)
                    * libm::log(if p < f32::MIN_POSITIVE { f32::MIN_POSITIVE } else { p }.into())
            }
        };
        let term = |(answer @ Answer { output: y, .. }, t): (Answer, f32)| match schedule.loss {
            Loss::Squared => {
                (f64::from(y) - f64::from(t)) * (f64::from(y) - f64::from(t)) / targets.len() as f64
            }
            Loss::Categorical => surprise(t, y),
            Loss::Binary => surprise(t, y) + surprise(1.0 - t, answer.complement()),
        };
        self.loss += answers.map(term).sum::<f64>();
        self.rows += 1;
        self.right += u64::from(match schedule.classes {
            None => false,
            Some(Classes::Greatest) => pairs
                .reduce(|best, next| if next.0 > best.0 { next } else { best })
                .is_some_and(|it| it.1 == 1.0),
            Some(Classes::Sides(edge)) => {
                pairs.into_iter().all(|(y, t)| (y >= edge) == (t >= edge))
            }
        });
    }
}

impl Tape {
    /// The outputs of one lane in one tick.
    pub fn lane<'a>(
        &'a self,
        graph: &'a Graph,
        tick: usize,
        lane: usize,
    ) -> impl Iterator<Item = Answer> + Clone {
        let outputs = self.outputs_at(graph, tick);
        let inputs = &self.states[(tick + 1) * self.frame(graph)..];
        graph.outputs.iter().map(move |&row| {
            let at = row * self.lanes + lane;
            Answer {
                output: outputs[at],
                input: graph.rows[row].feed.is_computed().then(|| inputs[at]),
            }
        })
    }

    /// Begins a tick's way back with the slopes of a loss that is the mean over `rows` of targets.
    pub fn blame<'a>(
        &mut self,
        graph: &Graph,
        loss: Loss,
        tick: usize,
        targets: impl Iterator<Item = &'a [f32]>,
        rows: usize,
    ) {
        let (frame, share) = (self.frame(graph), 1.0 / rows as f32);
        self.deltas.clear();
        self.deltas.resize(frame, 0.0);
        let now = (graph.longest_delay + tick) * frame;
        for (lane, targets) in targets.enumerate() {
            let mass = if loss == Loss::Categorical { targets.iter().sum() } else { 1.0 };
            for (row, target) in graph.outputs.iter().zip(targets) {
                let at = row * self.lanes + lane;
                let gap = (self.outputs[now + at] * mass - target) * share;
                // For the others, the activation's own slope cancels or is left out.
                if loss == Loss::Squared && graph.method != Method::Perceptron {
                    self.errors[now + at] += 2.0 * gap / targets.len() as f32;
                } else {
                    self.deltas[at] = gap;
                }
            }
        }
    }
}
