//! RNN, GRU and LSTM: their operands, and their steps, streamed or unrolled.

use super::cell::Cell;
use super::select::joined;
use super::state::State;
use crate::formats::circuit::Circuit;
use crate::formats::circuit::tensor::Tensor;
use crate::formats::onnx::Outcome;
use crate::formats::onnx::inputs::fixed_batch;
use crate::formats::onnx::node::{Node, malformed};
use crate::formats::text::excerpt;

/// The states after each step, in the order of the input, and after the last one taken.
struct Course {
    hidden: Vec<Tensor>,
    last: Vec<Tensor>,
}

/// The axes of time and of the batch in the node's input. In a state, the directions take the
/// place of time.
fn axes(node: &Node) -> (usize, usize) {
    if node.flag("layout") { (1, 0) } else { (0, 1) }
}

/// Whether the node's steps are those of the model's input.
pub fn follows_time(node: &Node) -> bool {
    let (time, _) = axes(node);
    node.optional(0).is_some_and(|x| x.shape.len() == 3 && node.timing.steps_along(x, time))
}

/// For each direction, whether it runs backward.
fn directions(node: &Node) -> Outcome<&'static [bool]> {
    match node.text("direction").as_deref() {
        None | Some("forward") => Ok(&[false]),
        Some(other) if node.timing.streams() => Err(format!(
            "the direction {} needs steps that are still to come; use a forward layer, or export \
             with a fixed length",
            excerpt(other)
        )),
        Some("reverse") => Ok(&[true]),
        Some("bidirectional") => Ok(&[false, true]),
        Some(other) => Err(malformed(&format!("the direction {}", excerpt(other)))),
    }
}

fn check_sequence(node: &Node, x: &Tensor) -> Outcome<()> {
    let (time, batch) = axes(node);
    if !node.timing.streams() {
        [time, 2].into_iter().try_for_each(|axis| x.within_step(axis))?;
    } else if !follows_time(node) {
        return Err("its steps are not the first or second axis of the model's input; export \
                    with an input of [batch, time, features] or [time, batch, features]"
            .into());
    }
    if x.shape.len() != 3 || x.count() == 0 {
        return Err(malformed("the shape of X"));
    }
    if x.shape[batch] != 1 {
        return Err(fixed_batch(x.shape[batch]));
    }
    node.check_whole_lengths(4, x.full_shape(node.steps)[time])
}

pub fn recurrent(node: &Node, circuit: &mut Circuit) -> Outcome<Vec<Tensor>> {
    let (x, directions, (time, _)) = (node.input(0)?, directions(node)?, axes(node));
    check_sequence(node, x)?;
    let count = directions.len();
    let cells = (0..count).map(|at| Cell::new(node, x.shape[2], (at, count), circuit));
    let cells = cells.collect::<Outcome<Vec<_>>>()?;
    let mut state_shape = vec![1, 1, cells[0].units];
    state_shape[time] = count;
    let mut courses = Vec::new();
    for (at, (cell, &is_backward)) in cells.iter().zip(directions).enumerate() {
        let operands = if node.operator() == "LSTM" { 5..7 } else { 5..6 };
        let starts = operands.map(|operand| start(node, operand, &state_shape, at, circuit));
        let starts = starts.collect::<Outcome<Vec<_>>>()?;
        courses.push(if node.timing.streams() {
            streamed(cell, x, &starts, circuit)?
        } else {
            unrolled(cell, x, time, is_backward, starts, circuit)?
        });
    }
    let length = x.shape[time];
    let mut shape = vec![1, 1, count, cells[0].units];
    shape[time] = length;
    let (mut rows_axis, state_rows_axis) = (x.time, x.time.filter(|_| !node.timing.streams()));
    if time == 0 {
        // In this layout the directions come before the batch.
        shape.swap(1, 2);
        rows_axis = rows_axis.map(|axis| 2 * axis);
    }
    let hidden = (0..length).flat_map(|step| courses.iter().map(move |it| &it.hidden[step]));
    let mut results =
        vec![joined(&hidden.collect::<Vec<_>>(), 0, circuit)?.shaped(shape, rows_axis)];
    for state in 0..courses[0].last.len() {
        let parts: Vec<_> = courses.iter().map(|it| &it.last[state]).collect();
        results.push(joined(&parts, 0, circuit)?.shaped(state_shape.clone(), state_rows_axis));
    }
    Ok(results)
}

/// One direction's part of an initial state, as a list.
fn start(
    node: &Node,
    operand: usize,
    shape: &[usize],
    direction: usize,
    circuit: &mut Circuit,
) -> Outcome<Tensor> {
    let ((directions, batch), budget) = (axes(node), &mut circuit.budget);
    let given = node.optional(operand).cloned().unwrap_or_else(|| Tensor::scalar(0.0));
    let all = given.without_repeats(batch, budget)?.broadcast(shape, budget)?;
    if !node.timing.streams() {
        [directions, 2].into_iter().try_for_each(|axis| all.within_step(axis))?;
    }
    Ok(all.take(directions, &[direction], budget)?.flat())
}

fn streamed(cell: &Cell, x: &Tensor, starts: &[Tensor], circuit: &mut Circuit) -> Outcome<Course> {
    cell.name("before", circuit);
    let states = starts.iter().map(|it| State::new(it, circuit)).collect::<Outcome<Vec<_>>>()?;
    let before: Vec<_> = states.iter().map(|state| state.before(circuit)).collect();
    let last = cell.step(&x.flat(), &before, circuit)?;
    for (state, next) in states.iter().zip(&last) {
        state.close(next, circuit)?;
    }
    Ok(Course { hidden: vec![last[0].clone()], last })
}

fn unrolled(
    cell: &Cell,
    x: &Tensor,
    time: usize,
    is_backward: bool,
    starts: Vec<Tensor>,
    circuit: &mut Circuit,
) -> Outcome<Course> {
    let (length, mut course) = (x.shape[time], Course { hidden: Vec::new(), last: starts });
    for taken in 0..length {
        let step = if is_backward { length - 1 - taken } else { taken };
        let present = x.take(time, &[step], &mut circuit.budget)?.flat();
        course.last = cell.step(&present, &course.last, circuit)?;
        course.hidden.push(course.last[0].clone());
    }
    if is_backward {
        course.hidden.reverse();
    }
    Ok(course)
}
