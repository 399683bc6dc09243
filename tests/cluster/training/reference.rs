//! Train as `docs/learning.md` states it, in `f64`, without shuffling. It has no backpropagation:
//! its gradients are central differences of the loss.

use std::collections::BTreeSet;
use std::ops::Range;

use neurond::proto::v1::{Loss, Optimizer, TrainRequest};

use super::graph::{Graph, Past, Role, Synapse};

/// Wider than the error of `f32`, so a kink that neurond might see from the other side is noticed.
const NUDGE: f64 = 1e-5;
/// Beyond this, `f32` has too few decimals left for an absolute tolerance.
const TAME: f64 = 30.0;
/// Outputs beyond this may have a loss at which Train gives up.
const DIVERGING: f64 = 99.0;

pub struct Trained {
    pub parameters: Vec<f64>,
    /// For each epoch.
    pub losses: Vec<f64>,
    pub steps: i32,
}

struct Samples<'a> {
    graph: &'a Graph,
    request: &'a TrainRequest,
    outputs: Vec<usize>,
    rows: usize,
    length: usize,
}

/// What the sequences of a batch give in one window.
struct Measure {
    loss: f64,
    /// The rows that have targets.
    rows: usize,
    pasts: Vec<Past>,
}

impl Measure {
    fn stays_below(&self, bound: f64) -> bool {
        self.pasts.iter().flat_map(|past| &past.outputs).all(|output| output.abs() < bound)
            && self.pasts.iter().all(|past| past.steepest < bound)
    }
}

impl Samples<'_> {
    fn targets(&self, sequence: usize, tick: usize) -> Option<&[f32]> {
        let (all, width) = (&self.request.targets, self.outputs.len());
        let row = if all.len() == self.rows * width {
            sequence * self.length + tick
        } else {
            (tick + 1 == self.length).then_some(sequence)?
        };
        Some(&all[row * width..][..width])
    }

    fn loss(&self, past: &Past, targets: &[f32]) -> f64 {
        let each = self.outputs.iter().zip(targets).map(|(&at, &target)| {
            let (output, target) = (past.latest()[at], f64::from(target));
            if self.request.loss() != Loss::CrossEntropy {
                (output - target).powi(2) / targets.len() as f64
            } else if self.graph.groups[self.graph.neurons[at].group].is_softmax {
                -target * output.ln()
            } else {
                // `1 - output` has no digits left where the sigmoid is saturated.
                let rest = match self.graph.neurons[at].role {
                    Role::Computed { .. } | Role::Stimulated { .. } => {
                        output * (-past.states[at]).exp()
                    }
                    _ => 1.0 - output,
                };
                -target * output.ln() - (1.0 - target) * rest.ln()
            }
        });
        each.sum()
    }

    fn measure(&self, at: &[f64], first: usize, pasts: &[Past], window: &Range<usize>) -> Measure {
        let (mut sum, mut rows, mut pasts) = (0.0, 0, pasts.to_vec());
        let width = self.request.values.len() / self.rows;
        for (past, sequence) in pasts.iter_mut().zip(first..) {
            for tick in window.clone() {
                let row = &self.request.values[(sequence * self.length + tick) * width..];
                self.graph.tick(at, row, past);
                if let Some(targets) = self.targets(sequence, tick) {
                    sum += self.loss(past, targets);
                    rows += 1;
                }
            }
        }
        Measure { loss: sum / rows.max(1) as f64, rows, pasts }
    }

    fn windows(&self) -> Vec<Range<usize>> {
        let most = self.request.truncate.unwrap_or(100) as usize;
        let ends = (1..=self.length).filter(|end| (self.length - end).is_multiple_of(most));
        ends.map(|end| end.saturating_sub(most)..end).collect()
    }

    fn depends_on_inputs(&self) -> bool {
        let graph = self.graph;
        let hears =
            |at: usize| graph.neurons[at].synapses.iter().any(|it| graph.is_input(it.source));
        graph.trained(&self.outputs).into_iter().any(|at| graph.is_input(at) || hears(at))
    }

    /// The parameters that may change.
    fn free(&self) -> Vec<usize> {
        let graph = self.graph;
        let trained = graph.trained(&self.outputs);
        let (mut free, mut frozen) = (BTreeSet::new(), BTreeSet::new());
        let shared = |it: &Synapse| {
            let kernel = graph.kernels.iter().find(|kernel| kernel.contains(&it.weight));
            kernel.cloned().unwrap_or(it.weight..it.weight + 1)
        };
        for (at, neuron) in graph.neurons.iter().enumerate() {
            let mut own = vec![neuron.bias];
            if let Role::Stimulated { weights, .. } = &neuron.role {
                own.extend(weights.clone());
            }
            if trained.contains(&at) {
                free.extend(neuron.synapses.iter().flat_map(shared).chain(own.clone()));
            }
            for rule in
                self.request.frozen.iter().filter(|it| graph.select(&it.target).contains(&at))
            {
                let is_whole = rule.source.is_empty();
                let is_named = |source| is_whole || graph.select(&rule.source).contains(&source);
                frozen.extend(
                    neuron.synapses.iter().filter(|it| is_named(it.source)).flat_map(shared),
                );
                frozen.extend(own.iter().copied().filter(|_| is_whole));
            }
        }
        free.difference(&frozen).copied().collect()
    }
}

/// Gives nothing where no gradient can be checked: at a kink, where the values run wild, or where
/// the inputs have been cut off.
pub fn train(graph: &Graph, request: &TrainRequest) -> Option<Trained> {
    let outputs = request.outputs.iter().flat_map(|selector| graph.select(selector)).collect();
    let (rows, length) = (request.rows() as usize, request.sequence_length.unwrap_or(1) as usize);
    let samples = Samples { graph, request, outputs, rows, length };
    let (free, batch) = (samples.free(), request.batch.unwrap_or(32) as usize);
    if !samples.depends_on_inputs() {
        return None;
    }
    let mut moments = vec![[0.0; 2]; free.len()];
    let mut trained =
        Trained { parameters: graph.parameters.clone(), losses: Vec::new(), steps: 0 };
    for _ in 0..request.epochs.unwrap_or(1) {
        let (mut sum, mut measured) = (0.0, 0);
        for first in (0..rows / length).step_by(batch) {
            let mut pasts = vec![Past::at_rest(graph); batch.min(rows / length - first)];
            for window in samples.windows() {
                let measure = |at: &[f64]| samples.measure(at, first, &pasts, &window);
                let here = measure(&trained.parameters);
                if !here.stays_below(TAME) {
                    return None;
                }
                if here.rows > 0 {
                    let slope = |&which| slope(&trained.parameters, which, &here, measure);
                    let gradient = free.iter().map(slope).collect::<Option<Vec<_>>>()?;
                    trained.steps += 1;
                    step(graph, request, &free, &gradient, &mut moments, &mut trained);
                }
                sum += here.loss * here.rows as f64;
                measured += here.rows;
                pasts = here.pasts;
            }
        }
        trained.losses.push(sum / measured as f64);
    }
    let after =
        samples.measure(&trained.parameters, 0, &vec![Past::at_rest(graph); batch], &(0..length));
    after.stays_below(DIVERGING).then_some(trained)
}

fn slope(
    parameters: &[f64],
    which: usize,
    here: &Measure,
    measure: impl Fn(&[f64]) -> Measure,
) -> Option<f64> {
    let [above, below] = [NUDGE, -NUDGE].map(|nudge| {
        let mut nudged = parameters.to_vec();
        nudged[which] += nudge;
        let there = measure(&nudged);
        there.pasts.iter().zip(&here.pasts).all(|(a, b)| a.path == b.path).then_some(there.loss)
    });
    Some((above? - below?) / (2.0 * NUDGE)).filter(|slope| slope.abs() < TAME)
}

fn step(
    graph: &Graph,
    request: &TrainRequest,
    free: &[usize],
    gradient: &[f64],
    moments: &mut [[f64; 2]],
    Trained { parameters, steps, .. }: &mut Trained,
) {
    let (norm, most) = (gradient.iter().map(|g| g * g).sum::<f64>().sqrt(), request.clip_norm);
    let scale = if most > 0.0 && norm > most { most / norm } else { 1.0 };
    let (beta1, beta2) = (request.beta1.unwrap_or(0.9), request.beta2.unwrap_or(0.999));
    for ((&which, g), [m, v]) in free.iter().zip(gradient).zip(moments) {
        let is_bias = graph.neurons.iter().any(|neuron| neuron.bias == which);
        let (g, w) = (g * scale, &mut parameters[which]);
        let decay = if is_bias { 0.0 } else { request.weight_decay * *w };
        if request.optimizer() == Optimizer::Sgd {
            *v = request.momentum * *v + g + decay;
            *w -= request.learning_rate.unwrap_or(0.01) * *v;
        } else {
            *m = beta1 * *m + (1.0 - beta1) * g;
            *v = beta2 * *v + (1.0 - beta2) * g * g;
            let (m, v) = (*m / (1.0 - beta1.powi(*steps)), *v / (1.0 - beta2.powi(*steps)));
            let direction = m / (v.sqrt() + request.epsilon.unwrap_or(1e-8));
            *w -= request.learning_rate.unwrap_or(0.001) * (direction + decay);
        }
    }
}
