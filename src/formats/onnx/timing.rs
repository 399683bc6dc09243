//! How the rows of a Pass map onto the axes of a model.

use crate::formats::circuit::tensor::Tensor;

/// What a row of the input is.
#[derive(Clone, Copy, PartialEq)]
pub enum Timing {
    /// One sample of a batch that lies along `axis`. Recurrent nodes are unrolled.
    Samples {
        axis: usize,
        batch: usize,
    },
    /// A step of a model that was exported for one step.
    SingleStep,
    Sequence {
        axis: usize,
        steps: usize,
    },
}

impl Timing {
    /// The input axis along which the rows run, if there are several.
    pub fn axis(self) -> Option<usize> {
        match self {
            Self::Samples { axis, batch: 2.. } | Self::Sequence { axis, .. } => Some(axis),
            _ => None,
        }
    }

    /// The length of that axis.
    pub fn steps(self) -> usize {
        match self {
            Self::Samples { batch: steps, .. } | Self::Sequence { steps, .. } => steps,
            Self::SingleStep => 1,
        }
    }

    /// Whether state carries over from one row to the next.
    pub fn streams(self) -> bool {
        !matches!(self, Self::Samples { .. })
    }

    /// Whether each index of this axis of `x` is one step of the stream.
    pub fn steps_along(self, x: &Tensor, axis: usize) -> bool {
        let is_time = self == Self::SingleStep || (self.streams() && x.time == Some(axis));
        is_time && x.shape.get(axis) == Some(&1)
    }
}
