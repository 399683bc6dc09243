//! Finds the input axis that a recurrent network takes for time, which ONNX does not declare.

use super::graph::Translation;
use super::schema::Graph;
use super::{Outcome, inputs, ops};
use crate::formats::Model;

/// Lengths that stand in for a dynamic time axis: primes, so that no other size is taken for them.
const TRIAL_STEPS: [usize; 2] = [1_000_003, 1_000_033];

/// What a row of the input is.
#[derive(Clone, Copy, PartialEq)]
pub enum Timing {
    Samples,
    /// A step of a model that was exported for one step.
    SingleStep,
    Sequence {
        axis: usize,
        steps: usize,
    },
}

impl Timing {
    pub fn axis(self) -> Option<usize> {
        if let Self::Sequence { axis, .. } = self { Some(axis) } else { None }
    }

    pub fn steps(self) -> usize {
        if let Self::Sequence { steps, .. } = self { steps } else { 1 }
    }
}

pub fn translate(graph: &Graph, opset: i64) -> Outcome<Model> {
    let attempt = |timing| {
        let mut translation = Translation::new(graph, opset, timing);
        (translation.run(), translation.met_time)
    };
    if !graph.nodes.iter().any(|node| ops::is_recurrent(&node.operator)) {
        return attempt(Timing::Samples).0;
    }
    // An input without a usable shape is refused by any attempt.
    let first = inputs::given(graph).first().and_then(|it| inputs::declared_shape(it).ok());
    let shape = first.unwrap_or_default();
    let mut early_failure = None;
    for axis in (0..shape.len().saturating_sub(1).min(2)).filter(|&axis| shape[axis] != 1) {
        let is_dynamic = shape[axis] == 0;
        let steps = if is_dynamic { TRIAL_STEPS[0] } else { shape[axis] };
        match attempt(Timing::Sequence { axis, steps }) {
            (Ok(model), Some(true)) if is_dynamic => {
                let other = attempt(Timing::Sequence { axis, steps: TRIAL_STEPS[1] }).0?;
                if let Some((step, _)) = model.steps.iter().zip(&other.steps).find(|(a, b)| a != b)
                {
                    return Err(step.origin.blame(
                        "it computes with the length of the sequence; export with a fixed length",
                    ));
                }
                return Ok(model);
            }
            (outcome, Some(true)) => return outcome,
            (outcome, None) => early_failure = outcome.err(),
            (_, Some(false)) => {}
        }
    }
    early_failure.map_or_else(|| attempt(Timing::SingleStep).0, Err)
}
