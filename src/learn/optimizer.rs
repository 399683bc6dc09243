//! Turns a gradient into a step.

use super::parameters::{Class, Parameters, within};
use crate::numeric::math::all_finite;
use crate::numeric::{crew, simd};
use crate::order::training::{Method, Moments, Schedule};

const STEPPED_AT_ONCE: usize = 1 << 14;
/// Smaller moments become 0, before they turn subnormal and slow.
const NEGLIGIBLE: f32 = 1e-35;

/// Everything that a step changes.
#[derive(Clone)]
pub struct State {
    pub weights: Vec<f32>,
    /// Each is as long as the weights.
    first: Vec<f32>,
    second: Vec<f32>,
    steps: u64,
}

#[inline(always)]
fn flushed(moment: f32) -> f32 {
    if moment.abs() < NEGLIGIBLE { 0.0 } else { moment }
}

impl State {
    pub fn new(weights: Vec<f32>, moments: Option<Moments>) -> Self {
        let (mut first, mut second, steps): (Vec<_>, Vec<_>, _) = match moments {
            Some(it) => (it.first.iter().collect(), it.second.iter().collect(), it.steps),
            None => Default::default(),
        };
        first.resize(weights.len(), 0.0);
        second.resize(weights.len(), 0.0);
        Self { weights, first, second, steps }
    }

    pub fn copy_from(&mut self, other: &Self) {
        self.weights.copy_from_slice(&other.weights);
        self.first.copy_from_slice(&other.first);
        self.second.copy_from_slice(&other.second);
        self.steps = other.steps;
    }

    pub fn is_finite(&self) -> bool {
        [&self.weights, &self.first, &self.second].iter().all(|values| all_finite(values))
    }

    /// Leaves out the moments that the method does not use.
    pub fn moments(&self, method: Method, fingerprint: u64) -> Moments {
        let used = match method {
            Method::Adam { .. } => 2,
            Method::Sgd { momentum } => usize::from(momentum > 0.0),
            Method::Perceptron => 0,
        };
        let kept = |nth, values: &[f32]| {
            values[..if nth < used { values.len() } else { 0 }].iter().copied().collect()
        };
        Moments {
            fingerprint,
            steps: self.steps,
            first: kept(0, &self.first),
            second: kept(1, &self.second),
        }
    }

    /// Leaves the gradient at 0.
    pub fn step(
        &mut self,
        gradient: &mut [f32],
        parameters: &Parameters,
        method: Method,
        schedule: &Schedule,
    ) {
        self.steps += 1;
        let (scale, steps, cost) =
            (clipping(gradient, parameters, schedule.clip_norm), self.steps as f64, gradient.len());
        let corrections = match method {
            Method::Adam { beta1, beta2, .. } => {
                [beta1, beta2].map(|beta| (1.0 / (1.0 - libm::pow(beta, steps))) as f32)
            }
            _ => [1.0; 2],
        };
        let [weights, first, second, gradient] =
            [&mut self.weights[..], &mut self.first, &mut self.second, gradient]
                .map(|all| all.chunks_mut(STEPPED_AT_ONCE));
        let chunks = weights.zip(first).zip(second).zip(gradient).enumerate();
        crew::share(cost / 2, chunks, |(nth, (((weights, first), second), gradient))| {
            let start = nth * STEPPED_AT_ONCE;
            for (places, class) in within(&parameters.trained, start..start + weights.len()) {
                let places = places.start - start..places.end - start;
                let decay = if class == Class::Weight { schedule.weight_decay } else { 0.0 };
                let step = Step { method, scale, corrections, rate: schedule.learning_rate, decay };
                let moments = [&mut first[places.clone()], &mut second[places.clone()]];
                step.take(&mut weights[places.clone()], moments, &gradient[places]);
            }
            gradient.fill(0.0);
        });
    }
}

/// The factor that brings the gradient within a length.
fn clipping(gradient: &[f32], parameters: &Parameters, limit: f32) -> f32 {
    if limit == 0.0 {
        return 1.0;
    }
    let mut squares = [0.0; 8];
    for (places, _) in &parameters.trained {
        for slopes in gradient[places.clone()].chunks(squares.len()) {
            squares
                .iter_mut()
                .zip(slopes)
                .for_each(|(sum, &slope)| *sum += f64::from(slope) * f64::from(slope));
        }
    }
    (f64::from(limit) / squares.iter().sum::<f64>().sqrt()).min(1.0) as f32
}

#[derive(Clone, Copy)]
struct Step {
    method: Method,
    scale: f32,
    /// For the moments' start at 0.
    corrections: [f32; 2],
    rate: f32,
    decay: f32,
}

impl Step {
    fn take(self, weights: &mut [f32], [first, second]: [&mut [f32]; 2], gradient: &[f32]) {
        let Self { method, scale, corrections, rate, decay } = self;
        let all = weights.iter_mut().zip(first).zip(second).zip(gradient);
        simd::vectorize(
            #[inline(always)]
            move || {
                if let Method::Adam { beta1, beta2, epsilon } = method {
                    let [fresh1, fresh2] = [(1.0 - beta1) as f32, (1.0 - beta2) as f32];
                    for (((w, m), v), g) in all {
                        let g = g * scale;
                        *m = flushed(*m + fresh1 * (g - *m));
                        *v = flushed(*v + fresh2 * (g * g - *v));
                        let direction =
                            *m * corrections[0] / ((*v * corrections[1]).sqrt() + epsilon);
                        *w -= rate * (direction + decay * *w);
                    }
                } else {
                    let momentum =
                        if let Method::Sgd { momentum } = method { momentum } else { 0.0 };
                    for (((w, velocity), _), g) in all {
                        *velocity = flushed(momentum * *velocity + (g * scale + decay * *w));
                        *w -= rate * *velocity;
                    }
                }
            },
        );
    }
}
