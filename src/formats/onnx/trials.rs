//! Decides what a row of the input is. ONNX does not declare which axis is time.

use super::graph::Translation;
use super::schema::Graph;
use super::timing::Timing;
use super::{Outcome, inputs, ops};
use crate::formats::Model;

/// Lengths that stand in for a dynamic time axis: primes, so that no other size is taken for them.
const TRIAL_STEPS: [usize; 2] = [1_000_003, 1_000_033];
/// Short, because the axis on trial may be the batch, by which initial states are sized.
const PROBE_STEPS: usize = 101;

/// The first input's shape, with 0 for a dynamic axis, and the graph that it feeds.
struct Subject<'a> {
    graph: &'a Graph,
    opset: i64,
    shape: Vec<usize>,
}

pub fn translate(graph: &Graph, opset: i64) -> Outcome<Model> {
    // An input without a usable shape is refused by any attempt.
    let first = inputs::given(graph).first().and_then(|it| inputs::declared_shape(it).ok());
    let subject = Subject { graph, opset, shape: first.unwrap_or_default() };
    if !graph.nodes.iter().any(|node| ops::is_recurrent(&node.operator)) {
        // An export that unrolled itself may have time as its first axis.
        return subject.samples(0).or_else(|error| match subject.shape[..] {
            [steps, 0 | 1, _, ..] if steps > 1 => subject.samples(1).map_err(|_| error),
            _ => Err(error),
        });
    }
    let first_axis = subject.is_time(0);
    let batch_axis = usize::from(first_axis != Ok(false));
    let streamed = if first_axis == Ok(true) {
        subject.streamed(0)
    } else {
        match subject.is_time(1) {
            Ok(true) => subject.streamed(1),
            other => other.and(first_axis).and_then(|_| subject.without_time()),
        }
    };
    streamed.or_else(|obstacle| subject.unrolled(batch_axis, obstacle))
}

impl Subject<'_> {
    fn translation(&self, timing: Timing) -> Translation<'_> {
        Translation::new(self.graph, self.opset, timing)
    }

    /// The size of an axis that is not the last, which holds the features.
    fn leading(&self, axis: usize) -> Option<usize> {
        (axis + 1 < self.shape.len()).then(|| self.shape[axis])
    }

    fn samples(&self, axis: usize) -> Outcome<Model> {
        let batch = self.leading(axis).unwrap_or(1).max(1);
        self.translation(Timing::Samples { axis, batch }).run()
    }

    fn is_time(&self, axis: usize) -> Outcome<bool> {
        let steps = match self.leading(axis) {
            // Features are never dynamic, so even the last axis may be time.
            _ if self.shape.get(axis) == Some(&0) => PROBE_STEPS,
            None | Some(1) => return Ok(false),
            Some(steps) => steps,
        };
        self.translation(Timing::Sequence { axis, steps }).probe()
    }

    /// A model that was exported for one step, unless its input has no room for steps at all.
    fn without_time(&self) -> Outcome<Model> {
        let has_one_step = self.shape.len() < 2 || (0..2).any(|it| self.leading(it) == Some(1));
        if has_one_step || inputs::has_state(self.graph) {
            self.translation(Timing::SingleStep).run()
        } else {
            self.samples(0)
        }
    }

    fn streamed(&self, axis: usize) -> Outcome<Model> {
        let run = |steps| self.translation(Timing::Sequence { axis, steps }).run();
        if self.shape[axis] > 0 {
            return run(self.shape[axis]);
        }
        let (model, other) = (run(TRIAL_STEPS[0])?, run(TRIAL_STEPS[1])?);
        match model.steps.iter().zip(&other.steps).find(|(a, b)| a != b) {
            Some((step, _)) => Err(step
                .origin
                .blame("it computes with the length of the sequence; export with a fixed length")),
            None => Ok(model),
        }
    }

    /// A whole sequence to a row, for a model that `obstacle` keeps from streaming.
    fn unrolled(&self, batch_axis: usize, obstacle: String) -> Outcome<Model> {
        if self.shape.iter().enumerate().any(|(axis, &size)| size == 0 && axis != batch_axis) {
            return Err(obstacle);
        }
        let cause = obstacle.rsplit_once("; ").map_or(&*obstacle, |(cause, _cure)| cause);
        let why = format!("the steps are unrolled because of {cause}");
        match self.samples(batch_axis) {
            Ok(mut model) => {
                model.notes.push(format!("each row of a Pass is a whole sequence; {why}"));
                Ok(model)
            }
            Err(error) if error == obstacle => Err(error),
            Err(error) => Err(format!("{error} ({why})")),
        }
    }
}
