//! Operators that join tensors or take parts of them.

use super::reshape::distinct_axes;
use crate::formats::circuit::Circuit;
use crate::formats::circuit::tensor::{ACROSS_TIME, Tensor, check_rank, misfit, position, sizes};
use crate::formats::onnx::Outcome;
use crate::formats::onnx::node::{Node, malformed, missing};

pub fn concat(node: &Node, circuit: &mut Circuit) -> Outcome<Tensor> {
    let axis = node.input(0)?.axis(node.int("axis").ok_or_else(|| missing("`axis`"))?)?;
    joined(&node.inputs.iter().flatten().collect::<Vec<_>>(), axis, circuit)
}

/// The parts one after another, along an axis that the first one has.
pub fn joined(parts: &[&Tensor], axis: usize, circuit: &mut Circuit) -> Outcome<Tensor> {
    let first = parts.first().ok_or_else(|| malformed("a sequence of no steps"))?;
    first.within_step(axis)?;
    let mut shape = first.shape.clone();
    shape[axis] = 0;
    for part in parts {
        let fits = |at: usize| at == axis || part.shape[at] == shape[at];
        if part.time != first.time {
            return Err(ACROSS_TIME.into());
        }
        if part.shape.len() != shape.len() || !(0..shape.len()).all(fits) {
            return Err(misfit(&first.shape, &part.shape));
        }
        shape[axis] += part.shape[axis];
    }
    circuit.budget.reserve(&shape)?;
    let rows = shape[..axis].iter().product();
    let parts: Vec<_> = parts.iter().filter(|part| part.count() > 0).collect();
    if parts.iter().all(|part| part.is_constant()) {
        let lists = parts.iter().map(|part| part.numbers()).collect::<Outcome<Vec<_>>>()?;
        return Ok(Tensor::constant(shape, interleave(&lists, rows), first.is_integer()));
    }
    let parts = parts.iter().map(|part| circuit.embodied(part)).collect::<Outcome<Vec<_>>>()?;
    let lists = parts.iter().map(Tensor::neurons).collect::<Outcome<Vec<_>>>()?;
    Ok(Tensor::signal(interleave(&lists, rows)).shaped(shape, first.time))
}

/// The first row of every list, then the second, and so on.
fn interleave<T: Copy>(lists: &[&[T]], rows: usize) -> Vec<T> {
    let mut joined = Vec::new();
    for row in 0..rows {
        for list in lists {
            let width = list.len() / rows;
            joined.extend_from_slice(&list[row * width..][..width]);
        }
    }
    joined
}

/// Like [`Tensor::take`], but of a sequence only the last step can be had: it is the present one.
fn take(
    x: &Tensor,
    axis: usize,
    indices: &[usize],
    node: &Node,
    circuit: &mut Circuit,
) -> Outcome<Tensor> {
    if x.time == Some(axis) && node.timing.steps_along(x, axis) && indices == [node.steps - 1] {
        return Ok(x.shaped(x.shape.clone(), None));
    }
    x.within_step(axis)?;
    x.take(axis, indices, &mut circuit.budget)
}

pub fn gather(node: &Node, circuit: &mut Circuit) -> Outcome<Tensor> {
    let (x, given) = (node.input(0)?, node.input(1)?);
    let axis = x.axis(node.int("axis").unwrap_or(0))?;
    let size = x.full_shape(node.steps)[axis];
    let indices = given.numbers()?.iter().map(|&index| position(index as i64, size));
    let taken = take(x, axis, &indices.collect::<Outcome<Vec<_>>>()?, node, circuit)?;
    let shape = [&x.shape[..axis], &given.shape, &x.shape[axis + 1..]].concat();
    circuit.budget.reserve(&shape)?;
    let time = taken.time.map(|time| if time > axis { time + given.shape.len() - 1 } else { time });
    Ok(taken.shaped(shape, time))
}

pub fn slice(node: &Node, circuit: &mut Circuit) -> Outcome<Tensor> {
    let mut x = node.input(0)?.clone();
    let starts = node.int_list("starts", 1)?.ok_or_else(|| missing("`starts`"))?;
    let ends = node.int_list("ends", 2)?.ok_or_else(|| missing("`ends`"))?;
    check_rank(starts.len())?;
    let axes = node.int_list("axes", 3)?.unwrap_or_else(|| (0..starts.len() as i64).collect());
    let strides = node.int_input(4)?.unwrap_or_else(|| vec![1; starts.len()]);
    if [ends.len(), axes.len(), strides.len()] != [starts.len(); 3] || strides.contains(&0) {
        return Err(malformed("the slice"));
    }
    for (at, axis) in distinct_axes(&axes, x.shape.len())?.into_iter().enumerate() {
        let size = x.full_shape(node.steps)[axis];
        circuit.budget.reserve(&[size])?;
        let indices = sliced(size as i64, starts[at], ends[at], strides[at]);
        if !indices.iter().copied().eq(0..size) {
            x = take(&x, axis, &indices, node, circuit)?;
        }
    }
    Ok(x)
}

fn sliced(size: i64, start: i64, end: i64, stride: i64) -> Vec<usize> {
    let [start, end] = [start, end].map(|at| if at < 0 { at + size } else { at });
    let step = stride.unsigned_abs() as usize;
    if stride > 0 || size == 0 {
        (start.clamp(0, size) as usize..end.clamp(0, size) as usize).step_by(step).collect()
    } else {
        let (low, high) = (end.clamp(-1, size - 1) + 1, start.clamp(0, size - 1));
        (low as usize..=high as usize).rev().step_by(step).collect()
    }
}

pub fn tile(node: &Node, circuit: &mut Circuit) -> Outcome<Tensor> {
    let mut x = node.input(0)?.clone();
    let repeats = sizes(&node.int_input(1)?.ok_or_else(|| missing("`repeats`"))?)?;
    if repeats.len() != x.shape.len() {
        return Err(malformed("`repeats`"));
    }
    for (axis, &repeats) in repeats.iter().enumerate().filter(|(_, repeats)| **repeats != 1) {
        x.within_step(axis)?;
        let size = x.shape[axis];
        let indices = (0..circuit.budget.reserve(&[size, repeats])?).map(|at| at % size);
        x = x.take(axis, &indices.collect::<Vec<_>>(), &mut circuit.budget)?;
    }
    Ok(x)
}

pub fn reverse_sequence(node: &Node, circuit: &mut Circuit) -> Outcome<Tensor> {
    // Every sequence of the batch is reversed whole.
    node.ignore(&["batch_axis"]);
    let x = node.input(0)?;
    let axis = x.axis(node.int("time_axis").unwrap_or(0))?;
    x.within_step(axis)?;
    node.check_whole_lengths(1, x.shape[axis])?;
    x.take(axis, &(0..x.shape[axis]).rev().collect::<Vec<_>>(), &mut circuit.budget)
}

pub fn split(node: &Node, circuit: &mut Circuit) -> Outcome<Vec<Tensor>> {
    let x = node.input(0)?;
    let axis = x.axis(node.int("axis").unwrap_or(0))?;
    x.within_step(axis)?;
    let (size, parts) = (x.shape[axis], node.stored.outputs.len());
    let lengths = match node.int_list("split", 1)? {
        Some(given) => sizes(&given)?,
        None => {
            let most = size.div_ceil(parts.max(1));
            (0..parts).map(|part| size.saturating_sub(part * most).min(most)).collect()
        }
    };
    let miscounted = node.int("num_outputs").is_some_and(|it| it != parts as i64);
    if miscounted || lengths.len() != parts || lengths.iter().sum::<usize>() != size {
        return Err(malformed("the split"));
    }
    let mut indices = 0..size;
    let part = |length| {
        x.take(axis, &indices.by_ref().take(length).collect::<Vec<_>>(), &mut circuit.budget)
    };
    lengths.into_iter().map(part).collect()
}
