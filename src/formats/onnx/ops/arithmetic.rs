//! Arithmetic on pairs of elements.

use super::reshape::IN_TRAINING;
use crate::formats::circuit::tensor::{ACROSS_TIME, Tensor, common_shape};
use crate::formats::circuit::{Circuit, Function};
use crate::formats::onnx::Outcome;
use crate::formats::onnx::node::{Node, malformed, missing};

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Add,
    Sub,
    Mul,
    Div,
    Max,
    Min,
}

use Operation::{Add, Div, Max, Min, Mul, Sub};

impl Operation {
    /// Broadcasts the two, and folds them if both are constant.
    pub fn of(self, a: &Tensor, b: &Tensor, circuit: &mut Circuit) -> Outcome<Tensor> {
        let (a, b) = (&a.beside(b, &mut circuit.budget)?, &b.beside(a, &mut circuit.budget)?);
        let shape = common_shape(&a.shape, &b.shape)?;
        let wide_a = a.broadcast(&shape, &mut circuit.budget)?;
        let wide_b = b.broadcast(&shape, &mut circuit.budget)?;
        let [zero, one, minus_one] = [0.0, 1.0, -1.0].map(Tensor::scalar);
        let sum = Function::SUM;
        match (self, a.is_constant(), b.is_constant()) {
            (_, true, true) => self.fold(&wide_a, &wide_b),
            (Div, _, false) => Err("the divisor depends on the model's input, and neurons cannot \
                                    divide; divide only by constants"
                .into()),
            (Sub, true, _) => circuit.elementwise(sum, &[(&wide_b, &minus_one)], a),
            (_, true, _) => self.of(b, a, circuit),
            (Add, _, true) => circuit.elementwise(sum, &[(&wide_a, &one)], b),
            (Sub, _, true) => circuit.elementwise(sum, &[(&wide_a, &one)], &mapped(b, |it| -it)?),
            (Mul, _, true) => circuit.elementwise(sum, &[(&wide_a, b)], &zero),
            (Div, _, true) => {
                circuit.elementwise(sum, &[(&wide_a, &mapped(b, f64::recip)?)], &zero)
            }
            (_, _, false) if wide_a.time != wide_b.time => Err(ACROSS_TIME.into()),
            _ => {
                let (wide_b, weight) = if b.is_constant() {
                    // As a weight on a neuron that emits 1, a constant has the whole range of f32.
                    (circuit.embodied(&one)?.broadcast(&shape, &mut circuit.budget)?, b)
                } else {
                    (wide_b, if self == Sub { &minus_one } else { &one })
                };
                let function = Function::combining(match self {
                    Mul => "product",
                    Max => "max",
                    Min => "min",
                    _ => "sum",
                });
                circuit.elementwise(function, &[(&wide_a, &one), (&wide_b, weight)], &zero)
            }
        }
    }

    fn fold(self, a: &Tensor, b: &Tensor) -> Outcome<Tensor> {
        let values = a.numbers()?.iter().zip(b.numbers()?).map(|(&x, &y)| match self {
            Add => x + y,
            Sub => x - y,
            Mul => x * y,
            Div if a.is_integer() => (x / y).trunc(),
            Div => x / y,
            Max => x.max(y),
            Min => x.min(y),
        });
        Ok(Tensor::constant(a.shape.clone(), values.collect(), a.is_integer()))
    }
}

fn mapped(constant: &Tensor, function: impl Fn(f64) -> f64) -> Outcome<Tensor> {
    let values = constant.numbers()?.iter().map(|&it| function(it)).collect();
    Ok(Tensor::constant(constant.shape.clone(), values, false))
}

pub fn arithmetic(node: &Node, circuit: &mut Circuit) -> Outcome<Tensor> {
    let operation = match node.operator() {
        "Sub" => Sub,
        "Mul" => Mul,
        "Div" => Div,
        "Max" => Max,
        "Min" => Min,
        _ => Add,
    };
    let operands =
        if matches!(node.operator(), "Sum" | "Max" | "Min") { node.inputs.len() } else { 2 };
    (1..operands).try_fold(node.input(0)?.clone(), |result, at| {
        operation.of(&result, node.input(at)?, circuit)
    })
}

/// A list of one number for each channel, shaped to broadcast over `x`.
pub fn per_channel(list: &Tensor, x: &Tensor) -> Outcome<Tensor> {
    x.within_step(1)?;
    list.numbers()?;
    if x.shape.get(1) != Some(&list.count()) {
        return Err(malformed("the number of channels"));
    }
    let mut shape = vec![1; x.shape.len() - 1];
    shape[0] = list.count();
    Ok(list.shaped(shape, None))
}

pub fn batch_normalization(node: &Node, circuit: &mut Circuit) -> Outcome<Tensor> {
    node.ignore(&["momentum"]);
    if node.flag("training_mode") || node.stored.outputs.iter().skip(1).any(|it| !it.is_empty()) {
        return Err(IN_TRAINING.into());
    }
    if node.int("spatial") == Some(0) {
        return Err("`spatial` 0 is not supported; export with opset 9 or later".into());
    }
    let x = node.input(0)?;
    let list = |at| per_channel(node.input(at)?, x);
    let epsilon = node.float("epsilon").unwrap_or(1e-5);
    let deviation = mapped(&list(4)?, |variance| (variance + epsilon).sqrt())?;
    let scale = Div.of(&list(1)?, &deviation, circuit)?;
    let offset = Sub.of(&list(2)?, &Mul.of(&list(3)?, &scale, circuit)?, circuit)?;
    circuit.elementwise(Function::SUM, &[(x, &scale)], &offset)
}

pub fn scaler(node: &Node, circuit: &mut Circuit) -> Outcome<Tensor> {
    let list = |name| node.floats(name).map(Tensor::list).ok_or_else(|| missing(name));
    let centred = Sub.of(node.input(0)?, &list("offset")?, circuit)?;
    Mul.of(&centred, &list("scale")?, circuit)
}
