//! Operators that keep a tensor's elements and change its shape.

use crate::formats::circuit::Circuit;
use crate::formats::circuit::tensor::{
    ACROSS_TIME, Tensor, check_rank, common_shape, extent, misfit, position, sizes,
};
use crate::formats::onnx::Outcome;
use crate::formats::onnx::node::{Node, malformed, missing};

pub fn identity(node: &Node, _: &mut Circuit) -> Outcome<Tensor> {
    node.input(0).cloned()
}

/// The scores stay in the order of the classes.
pub fn zip_map(node: &Node, circuit: &mut Circuit) -> Outcome<Tensor> {
    node.ignore(&["classlabels_int64s", "classlabels_strings"]);
    identity(node, circuit)
}

pub fn dropout(node: &Node, circuit: &mut Circuit) -> Outcome<Tensor> {
    node.ignore(&["ratio", "seed"]);
    if node.scalar_input(2)?.is_some_and(|training| training != 0.0) {
        return Err(IN_TRAINING.into());
    }
    identity(node, circuit)
}

pub const IN_TRAINING: &str = "it is in training mode; export the model in evaluation mode";

/// Gives `x` a new full shape, in which time must still be an axis, or the start of one.
fn reshaped(x: &Tensor, mut shape: Vec<usize>, steps: usize) -> Outcome<Tensor> {
    check_rank(shape.len())?;
    let old = x.full_shape(steps);
    let count = |shape: &[usize]| shape.iter().product::<usize>();
    if extent(&shape).is_none() || count(&shape) != count(&old) {
        return Err(misfit(&old, &shape));
    }
    let Some(time) = x.time else { return Ok(x.shaped(shape, None)) };
    let is_time = |&axis: &usize| {
        shape[axis] >= steps
            && shape[axis].is_multiple_of(steps)
            && count(&shape[..axis]) == count(&old[..time])
    };
    let time = (0..shape.len()).find(is_time).ok_or(ACROSS_TIME)?;
    shape[time] /= steps;
    Ok(x.shaped(shape, Some(time)))
}

pub fn reshape(node: &Node, _: &mut Circuit) -> Outcome<Tensor> {
    let x = node.input(0)?;
    let old = x.full_shape(node.steps);
    let mut given = node.int_input(1)?.ok_or_else(|| missing("the shape"))?;
    if !node.flag("allowzero") {
        for (size, &old) in given.iter_mut().zip(&old).filter(|(size, _)| **size == 0) {
            *size = old as i64;
        }
    }
    let free = given.iter().position(|&size| size == -1);
    if let Some(free) = free {
        given[free] = 1;
    }
    let mut shape = sizes(&given)?;
    if let (Some(free), Some(rest)) = (free, extent(&shape)) {
        shape[free] = old.iter().product::<usize>() / rest;
    }
    reshaped(x, shape, node.steps)
}

pub fn flatten(node: &Node, _: &mut Circuit) -> Outcome<Tensor> {
    let x = node.input(0)?;
    let (old, axis) = (x.full_shape(node.steps), node.int("axis").unwrap_or(1));
    let (front, back) =
        old.split_at(if axis == old.len() as i64 { old.len() } else { x.axis(axis)? });
    reshaped(x, vec![front.iter().product(), back.iter().product()], node.steps)
}

/// Distinct axes of a tensor of this rank, in the order given.
pub fn distinct_axes(given: &[i64], rank: usize) -> Outcome<Vec<usize>> {
    check_rank(rank)?;
    let mut axes = Vec::new();
    for &axis in given {
        let axis = position(axis, rank)?;
        if axes.contains(&axis) {
            return Err(malformed("the list of axes"));
        }
        axes.push(axis);
    }
    Ok(axes)
}

/// Removes axes of size 1.
pub fn without_axes(x: &Tensor, axes: &[usize], steps: usize) -> Outcome<Tensor> {
    let old = x.full_shape(steps);
    let shape = (0..old.len()).filter(|axis| !axes.contains(axis)).map(|axis| old[axis]);
    reshaped(x, shape.collect(), steps)
}

pub fn squeeze(node: &Node, _: &mut Circuit) -> Outcome<Tensor> {
    let x = node.input(0)?;
    let old = x.full_shape(node.steps);
    let axes = match node.int_list("axes", 1)?.filter(|axes| !axes.is_empty()) {
        Some(given) => distinct_axes(&given, old.len())?,
        None => (0..old.len()).filter(|&axis| old[axis] == 1).collect(),
    };
    without_axes(x, &axes, node.steps)
}

pub fn unsqueeze(node: &Node, _: &mut Circuit) -> Outcome<Tensor> {
    let x = node.input(0)?;
    let given = node.int_list("axes", 1)?.ok_or_else(|| missing("`axes`"))?;
    let mut shape = x.full_shape(node.steps);
    let mut axes = distinct_axes(&given, shape.len() + given.len())?;
    axes.sort_unstable();
    for axis in axes {
        shape.insert(axis, 1);
    }
    reshaped(x, shape, node.steps)
}

pub fn transpose(node: &Node, _: &mut Circuit) -> Outcome<Tensor> {
    let x = node.input(0)?;
    let rank = x.shape.len();
    let order = match node.ints("perm") {
        Some(given) if given.len() != rank => return Err(malformed("`perm`")),
        Some(given) => distinct_axes(&given, rank)?,
        None => (0..rank).rev().collect(),
    };
    Ok(x.transposed(&order))
}

pub fn expand(node: &Node, circuit: &mut Circuit) -> Outcome<Tensor> {
    let x = node.input(0)?;
    let given = sizes(&node.int_input(1)?.ok_or_else(|| missing("the shape"))?)?;
    let mut shape = common_shape(&x.full_shape(node.steps), &given)?;
    if let Some(time) = x.time {
        let added = shape.len() - x.shape.len();
        shape[time + added] = x.shape[time];
    }
    x.broadcast(&shape, &mut circuit.budget)
}
