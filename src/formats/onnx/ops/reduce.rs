//! Operators over whole axes.

use super::arithmetic::Operation::Sub;
use super::reshape::{distinct_axes, without_axes};
use crate::formats::circuit::tensor::Tensor;
use crate::formats::circuit::{Circuit, Function};
use crate::formats::onnx::Outcome;
use crate::formats::onnx::node::{Node, malformed};

/// Moves `axes` to the end. Gives that tensor, the order that undoes it, and the length of a row.
fn rows(x: &Tensor, axes: &[usize]) -> Outcome<(Tensor, Vec<usize>, usize)> {
    axes.iter().try_for_each(|&axis| x.within_step(axis))?;
    if x.count() == 0 {
        return Err(malformed("an empty axis"));
    }
    let (moved, undo) = x.with_last(axes);
    Ok((moved, undo, axes.iter().map(|&axis| x.shape[axis]).product()))
}

/// Leaves `axes` with a size of 1.
fn reduced(operator: &str, x: &Tensor, axes: &[usize], circuit: &mut Circuit) -> Outcome<Tensor> {
    let (moved, _, width) = rows(x, axes)?;
    let (function, weight) = match operator {
        "ReduceMax" | "GlobalMaxPool" => (Function::combining("max"), 1.0),
        "ReduceSum" => (Function::SUM, 1.0),
        _ => (Function::SUM, 1.0 / width as f64),
    };
    let mut shape = x.shape.clone();
    axes.iter().for_each(|&axis| shape[axis] = 1);
    let layer = circuit.layer(function, &shape)?;
    let sources = moved.neurons()?.iter().enumerate();
    circuit.join(layer, sources.map(|(at, &source)| (source, at / width, weight)))?;
    Ok(circuit.outputs(layer).shaped(shape, x.time))
}

pub fn global_pool(node: &Node, circuit: &mut Circuit) -> Outcome<Tensor> {
    let x = node.input(0)?;
    reduced(node.operator(), x, &(2..x.shape.len()).collect::<Vec<_>>(), circuit)
}

pub fn reduce(node: &Node, circuit: &mut Circuit) -> Outcome<Tensor> {
    let rank = node.input(0)?.shape.len();
    let mut axes = distinct_axes(&node.int_list("axes", 1)?.unwrap_or_default(), rank)?;
    if !node.flag("noop_with_empty_axes") && axes.is_empty() {
        axes.extend(0..rank);
    }
    let y = reduced(node.operator(), node.input(0)?, &axes, circuit)?;
    if node.int("keepdims") == Some(0) { without_axes(&y, &axes, node.steps) } else { Ok(y) }
}

pub fn softmax(node: &Node, circuit: &mut Circuit) -> Outcome<Tensor> {
    let x = node.input(0)?;
    let axes: Vec<_> = if node.opset < 13 {
        (x.axis(node.int("axis").unwrap_or(1))?..x.shape.len()).collect()
    } else {
        vec![x.axis(node.int("axis").unwrap_or(-1))?]
    };
    if node.operator() == "LogSoftmax" {
        return log_softmax(x, &axes, circuit);
    }
    let (moved, undo, width) = rows(x, &axes)?;
    let mut results = Vec::new();
    // A softmax works over its whole group, so each row needs its own.
    for row in moved.neurons()?.chunks(width) {
        let layer = circuit.relay(row, Function::model("softmax"))?;
        results.extend_from_slice(circuit.outputs(layer).neurons()?);
    }
    Ok(Tensor::signal(results).shaped(moved.shape.clone(), moved.time).transposed(&undo))
}

/// The logarithm of a softmax's output would lose the classes whose share rounds to 0.
fn log_softmax(x: &Tensor, axes: &[usize], circuit: &mut Circuit) -> Outcome<Tensor> {
    let shifted = Sub.of(x, &reduced("ReduceMax", x, axes, circuit)?, circuit)?;
    let shares = circuit.map(Function::model("exp"), &shifted, 1.0, 0.0)?;
    let total = reduced("ReduceSum", &shares, axes, circuit)?;
    Sub.of(&shifted, &circuit.map(Function::model("log"), &total, 1.0, 0.0)?, circuit)
}
