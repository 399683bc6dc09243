//! The values with which a Loop counts its steps. They are followed as symbols, since a stream has
//! no step number.

use super::node::Node;
use super::schema::{DOUBLE, FLOAT, INT32, INT64};
use crate::formats::circuit::tensor::Tensor;

#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    Constant(f64),
    /// The number of the present step, plus this.
    Step(f64),
    /// True in every step before the last.
    Running,
}

use Reading::{Constant, Running, Step};

/// The number in a constant without axes.
pub fn scalar(tensor: &Tensor) -> Option<f64> {
    tensor.numbers().ok().filter(|_| tensor.shape.is_empty()).map(|values| values[0])
}

/// What a node makes of its operands, if that is one of the readings.
pub fn follow(node: &Node, operands: &[Reading]) -> Option<Reading> {
    let is_number = |to| [FLOAT, DOUBLE, INT32, INT64].map(i64::from).contains(&to);
    match (node.operator(), operands) {
        ("Identity", &[same]) => Some(same),
        ("Cast", &[Step(ahead)]) if node.int("to").is_some_and(is_number) => Some(Step(ahead)),
        ("Add", &[Step(ahead), Constant(more)] | &[Constant(more), Step(ahead)]) => {
            (more.fract() == 0.0).then_some(Step(ahead + more))
        }
        ("Less", &[Step(ahead), Constant(bound)]) => {
            (node.steps as f64 - 2.0 + ahead < bound).then_some(Running)
        }
        ("And", [Running, Running]) => Some(Running),
        _ => None,
    }
}
