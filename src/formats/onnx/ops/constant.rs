//! Operators that make or convert constants.

use crate::formats::circuit::Circuit;
use crate::formats::circuit::tensor::{Tensor, common_shape, sizes};
use crate::formats::onnx::node::{Node, malformed, missing};
use crate::formats::onnx::schema::{DOUBLE, FLOAT, INT32, INT64};
use crate::formats::onnx::{Outcome, stored};

pub fn constant(node: &Node, circuit: &mut Circuit) -> Outcome<Tensor> {
    if let Some(value) = node.tensor("value") {
        return stored::decode(value, &mut circuit.budget);
    }
    let int = node.int("value_int").map(|it| Tensor::constant(Vec::new(), vec![it as f64], true));
    int.or_else(|| node.ints("value_ints").map(|it| integers(it.into_iter())))
        .or_else(|| node.float("value_float").map(Tensor::scalar))
        .or_else(|| node.floats("value_floats").map(Tensor::list))
        .ok_or_else(|| "only dense numbers are supported; store it as a tensor".into())
}

fn integers(values: impl Iterator<Item = i64>) -> Tensor {
    let values: Vec<_> = values.map(|it| it as f64).collect();
    Tensor::constant(vec![values.len()], values, true)
}

pub fn constant_of_shape(node: &Node, circuit: &mut Circuit) -> Outcome<Tensor> {
    let shape = sizes(&node.int_input(0)?.ok_or_else(|| missing("the shape"))?)?;
    let value = match node.tensor("value") {
        Some(value) => stored::decode(value, &mut circuit.budget)?,
        None => Tensor::scalar(0.0),
    };
    if value.count() != 1 {
        return Err(malformed("`value`"));
    }
    value.shaped(Vec::new(), None).broadcast(&shape, &mut circuit.budget)
}

pub fn shape(node: &Node, _: &mut Circuit) -> Outcome<Tensor> {
    let shape = node.input(0)?.full_shape(node.steps);
    let rank = shape.len() as i64;
    let bound = |at: i64| (if at < 0 { at + rank } else { at }).clamp(0, rank) as usize;
    let (start, end) = (node.int("start").map_or(0, bound), bound(node.int("end").unwrap_or(rank)));
    Ok(integers(shape.into_iter().take(end).skip(start).map(|size| size as i64)))
}

/// Less and And, with which a Loop decides to go on.
pub fn logic(node: &Node, circuit: &mut Circuit) -> Outcome<Tensor> {
    let (a, b) = (node.input(0)?, node.input(1)?);
    let (shape, budget) = (common_shape(&a.shape, &b.shape)?, &mut circuit.budget);
    let (a, b) = (a.broadcast(&shape, budget)?, b.broadcast(&shape, budget)?);
    let is_less = node.operator() == "Less";
    let holds = |(&x, &y): (&f64, &f64)| if is_less { x < y } else { x != 0.0 && y != 0.0 };
    let values = a.numbers()?.iter().zip(b.numbers()?).map(holds).map(f64::from).collect();
    Ok(Tensor::constant(shape, values, true))
}

pub fn cast(node: &Node, _: &mut Circuit) -> Outcome<Tensor> {
    // These two concern only 8-bit floats.
    node.ignore(&["saturate", "round_mode"]);
    let (x, to) = (node.input(0)?, node.int("to").ok_or_else(|| missing("`to`"))?);
    let integer = match i32::try_from(to) {
        Ok(FLOAT | DOUBLE) if !x.is_constant() => return Ok(x.clone()),
        Ok(FLOAT | DOUBLE) => false,
        Ok(INT32 | INT64) if x.is_constant() => true,
        _ => return Err(format!("a cast to data type {to} is not supported; keep to float32")),
    };
    let values = x.numbers()?.iter().map(|&it| if integer { it.trunc() } else { it });
    Ok(Tensor::constant(x.shape.clone(), values.collect(), integer))
}
