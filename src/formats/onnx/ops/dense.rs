//! Products with a constant matrix.

use super::arithmetic::Operation::{Add, Mul};
use crate::formats::circuit::tensor::{Tensor, misfit};
use crate::formats::circuit::{Circuit, Function, Wiring};
use crate::formats::onnx::Outcome;
use crate::formats::onnx::node::{Node, malformed};

/// Multiplies the last axis of `x` by a matrix that has a row for each result.
pub fn dense(x: &Tensor, matrix: &Tensor, circuit: &mut Circuit) -> Outcome<Tensor> {
    let (weights, last) = (matrix.numbers()?, x.axis(-1)?);
    x.within_step(last)?;
    let (results, width) = match matrix.shape[..] {
        [results, width @ (1..)] if width == x.shape[last] => (results, width),
        _ => return Err(misfit(&x.shape, &matrix.shape)),
    };
    let shape = [&x.shape[..last], &[results]].concat();
    circuit.budget.reserve(&[x.count(), results])?;
    // An unrolled layer starts from a constant state.
    if let Ok(values) = x.numbers() {
        circuit.budget.reserve(&shape)?;
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum();
        let rows = values.chunks(width);
        let products = rows.flat_map(|row| weights.chunks(width).map(move |it| dot(row, it)));
        return Ok(Tensor::constant(shape, products.collect(), x.is_integer()));
    }
    let (neurons, layer) = (x.neurons()?, circuit.layer(Function::SUM, &shape)?);
    for (row, sources) in neurons.chunks(width).enumerate() {
        // Reordering the weights instead of the neurons keeps a transposed source whole.
        let mut columns: Vec<_> = (0..width).collect();
        columns.sort_by_key(|&column| sources[column]);
        for of_layer in columns.chunk_by(|&a, &b| sources[a].layer == sources[b].layer) {
            let of_neuron: Vec<_> = of_layer.chunk_by(|&a, &b| sources[a] == sources[b]).collect();
            let mut sorted = Vec::with_capacity(results * of_neuron.len());
            for weights in weights.chunks(width) {
                let total = |same: &&[usize]| same.iter().map(|&at| weights[at]).sum::<f64>();
                sorted.extend(of_neuron.iter().map(total));
            }
            let wiring = Wiring::Dense {
                sources: of_neuron.iter().map(|same| sources[same[0]].index).collect(),
                targets: row * results..(row + 1) * results,
            };
            circuit.project(sources[of_layer[0]].layer as usize, layer, wiring, sorted)?;
        }
    }
    Ok(circuit.outputs(layer).shaped(shape, x.time))
}

fn check_matrix(matrix: &Tensor) -> Outcome<()> {
    if !matrix.is_constant() || matrix.shape.len() > 2 {
        return Err("the second operand is not a constant matrix; multiply the data, on the \
                    left, by stored weights"
            .into());
    }
    Ok(())
}

pub fn mat_mul(node: &Node, circuit: &mut Circuit) -> Outcome<Tensor> {
    let (x, matrix) = (node.input(0)?, node.input(1)?);
    check_matrix(matrix)?;
    if matrix.shape.len() == 2 {
        return dense(x, &matrix.transposed(&[1, 0]), circuit);
    }
    let mut y = dense(x, &matrix.shaped(vec![1, matrix.count()], None), circuit)?;
    y.shape.pop();
    Ok(y)
}

pub fn gemm(node: &Node, circuit: &mut Circuit) -> Outcome<Tensor> {
    let (a, b) = (node.input(0)?, node.input(1)?);
    check_matrix(b)?;
    if a.shape.len() != 2 || b.shape.len() != 2 {
        return Err(malformed("the number of axes"));
    }
    let a = if node.flag("transA") { a.transposed(&[1, 0]) } else { a.clone() };
    let b = if node.flag("transB") { b.clone() } else { b.transposed(&[1, 0]) };
    let product = dense(&a, &b, circuit)?;
    let [alpha, beta] = ["alpha", "beta"].map(|name| node.float(name).unwrap_or(1.0));
    let addend = node.optional(2).cloned().unwrap_or_else(|| Tensor::scalar(0.0));
    let addend = Mul.of(&addend, &Tensor::scalar(beta), circuit)?;
    if product.is_constant() || !addend.is_constant() {
        return Add.of(&Mul.of(&product, &Tensor::scalar(alpha), circuit)?, &addend, circuit);
    }
    let bias = addend.beside(&product, &mut circuit.budget)?;
    circuit.elementwise(Function::SUM, &[(&product, &Tensor::scalar(alpha))], &bias)
}
