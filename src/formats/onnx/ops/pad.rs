//! Pad, which extends or crops axes.

use super::reshape::distinct_axes;
use super::select::joined;
use crate::formats::circuit::Circuit;
use crate::formats::circuit::tensor::{Tensor, sizes};
use crate::formats::onnx::Outcome;
use crate::formats::onnx::node::{Node, malformed, missing};
use crate::formats::text::excerpt;

/// Gives the index that stands at a position outside an axis of some size.
type Extension = fn(i64, i64) -> i64;

fn reflected(at: i64, size: i64) -> i64 {
    let period = (2 * (size - 1)).max(1);
    at.rem_euclid(period).min((-at).rem_euclid(period))
}

pub fn pad(node: &Node, circuit: &mut Circuit) -> Outcome<Tensor> {
    let mut x = node.input(0)?.clone();
    let pads = node.int_list("pads", 1)?.ok_or_else(|| missing("`pads`"))?;
    let rank = x.shape.len();
    let axes = node.int_input(3)?.unwrap_or_else(|| (0..rank as i64).collect());
    if pads.len() != 2 * axes.len() {
        return Err(malformed("`pads`"));
    }
    sizes(&pads.iter().map(|pad| pad.saturating_abs()).collect::<Vec<_>>())?;
    let extension: Option<Extension> = match node.text("mode").as_deref() {
        None | Some("constant") => None,
        Some("edge") => Some(|at, size| at.clamp(0, size - 1)),
        Some("wrap") => Some(i64::rem_euclid),
        Some("reflect") => Some(reflected),
        Some(other) => return Err(malformed(&format!("the `mode` {}", excerpt(other)))),
    };
    let value = node.scalar_input(2)?.or_else(|| node.float("value")).unwrap_or(0.0);
    let mut filler = Tensor::scalar(value);
    if extension.is_none() && !x.is_constant() {
        filler = circuit.embodied(&filler)?;
    }
    for (at, axis) in distinct_axes(&axes, rank)?.into_iter().enumerate() {
        let (before, after) = (pads[at], pads[axes.len() + at]);
        if (before, after) == (0, 0) {
            continue;
        }
        x.within_step(axis)?;
        // Negative pads crop first.
        let (size, first) = (x.shape[axis] as i64, -before.min(0));
        let kept = size - first + after.min(0);
        if kept < 1 {
            return Err(malformed("`pads`"));
        }
        if extension.is_none() {
            x = with_filler(&x, axis, &filler, circuit)?;
        }
        let index = |at: i64| match extension {
            _ if (0..kept).contains(&at) => first + at,
            Some(extension) => first + extension(at, kept),
            None => size,
        };
        circuit.budget.reserve(&[(size + before + after) as usize])?;
        let indices = (-before.max(0)..kept + after.max(0)).map(|at| index(at) as usize);
        x = x.take(axis, &indices.collect::<Vec<_>>(), &mut circuit.budget)?;
    }
    Ok(x)
}

/// `x` with one more slice along `axis`, full of `filler`.
fn with_filler(x: &Tensor, axis: usize, filler: &Tensor, circuit: &mut Circuit) -> Outcome<Tensor> {
    let mut shape = x.shape.clone();
    shape[axis] = 1;
    let slice = filler.broadcast(&shape, &mut circuit.budget)?.shaped(shape, x.time);
    joined(&[x, &slice], axis, circuit)
}
