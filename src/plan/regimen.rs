//! Train: its numbers, and the shape of its samples.

use super::check::{all_finite, at_most, show};
use super::limits::{MAX_EPOCHS, MAX_TRAINING_VALUES};
use super::selector::Selected;
use super::update::is_shared;
use super::values::Bounds;
use crate::error::{Error, Result};
use crate::order::training::{Classes, Loss, MOST_LANES, Method, Outline, Schedule};
use crate::proto::v1 as pb;

const LARGEST: f64 = 1e30;
const BELOW_ONE: f64 = 0.999_999_9;

fn number(field: &str, given: f64, min: f64, max: f64) -> Result<f64> {
    Bounds::between(min, max).number(given).map_err(|error| error.within(field))
}

fn count(field: &str, given: Option<u32>) -> Result<Option<usize>> {
    match given {
        Some(0) => Err(Error::invalid(field, "0 is too few; give 1 or more, or leave it out")),
        given => Ok(given.map(|count| count as usize)),
    }
}

pub(super) fn method(request: &pb::TrainRequest, outputs_are_thresholds: bool) -> Result<Method> {
    let refuse = |message: String| Err(Error::invalid("optimizer", message));
    let method = match pb::Optimizer::try_from(request.optimizer) {
        Ok(pb::Optimizer::Unspecified | pb::Optimizer::Perceptron) if outputs_are_thresholds => {
            Method::Perceptron
        }
        Ok(pb::Optimizer::Perceptron) => {
            return refuse(
                "the perceptron rule needs threshold outputs; use those, or another optimizer"
                    .into(),
            );
        }
        Ok(pb::Optimizer::Sgd) => {
            Method::Sgd { momentum: number("momentum", request.momentum, 0.0, BELOW_ONE)? as f32 }
        }
        Ok(pb::Optimizer::Unspecified | pb::Optimizer::Adam) => Method::Adam {
            beta1: number("beta1", request.beta1.unwrap_or(0.9), 0.0, BELOW_ONE)?,
            beta2: number("beta2", request.beta2.unwrap_or(0.999), 0.0, BELOW_ONE)?,
            epsilon: number("epsilon", request.epsilon.unwrap_or(1e-8), 1e-15, LARGEST)? as f32,
        },
        Err(_) => {
            return refuse(format!(
                "{} is not an optimizer; use OPTIMIZER_ADAM, OPTIMIZER_SGD or OPTIMIZER_PERCEPTRON",
                request.optimizer
            ));
        }
    };
    let (is_sgd, is_adam) =
        (matches!(method, Method::Sgd { .. }), matches!(method, Method::Adam { .. }));
    let strays = [
        ("momentum", request.momentum != 0.0 && !is_sgd, "SGD"),
        ("beta1", request.beta1.is_some() && !is_adam, "ADAM"),
        ("beta2", request.beta2.is_some() && !is_adam, "ADAM"),
        ("epsilon", request.epsilon.is_some() && !is_adam, "ADAM"),
    ];
    match strays.into_iter().find(|&(_, is_stray, _)| is_stray) {
        Some((field, _, owner)) => Err(Error::invalid(
            field,
            format!("only OPTIMIZER_{owner} takes it; choose that optimizer, or leave it out"),
        )),
        None => Ok(method),
    }
}

/// The values in a row, and whether they are one neuron's that serve all.
pub(super) fn row_len(request: &pb::TrainRequest, inputs: &[Selected]) -> Result<(usize, bool)> {
    let given = request.values.len();
    let each: usize = inputs.iter().map(|it| it.len as usize * it.group.inputs as usize).sum();
    let rows = match count("rows", request.rows)? {
        Some(rows) => rows,
        None if given > 0 && given.is_multiple_of(each) => given / each,
        None => {
            return Err(Error::invalid(
                "values",
                format!(
                    "{given} values are given; give whole rows of {each}, or say how many rows they are"
                ),
            ));
        }
    };
    let shared = is_shared("values", given as u64, rows as u32, inputs, |it| it.group.inputs)?;
    Ok((given / rows, shared))
}

/// All that does not depend on the sequences.
pub(super) fn schedule(
    request: &pb::TrainRequest,
    method: Method,
    loss: Loss,
    row_len: usize,
    seed: u64,
) -> Result<Schedule> {
    let (rate, batch) = match method {
        Method::Adam { .. } => (0.001, 32),
        Method::Sgd { .. } => (0.01, 32),
        Method::Perceptron => (0.1, 1),
    };
    let epochs = count("epochs", request.epochs)?.unwrap_or(1) as u64;
    at_most("epochs", epochs, MAX_EPOCHS.into(), "epochs", "use several calls")?;
    check_size(request)?;
    for (prefix, values, targets) in sets(request) {
        all_finite(&format!("{prefix}values"), values)?;
        all_finite(&format!("{prefix}targets"), targets)?;
        if loss != Loss::Squared
            && let Some(at) = targets.iter().position(|it| !(0.0..=1.0).contains(it))
        {
            let message = format!(
                "{} is no probability; for cross-entropy give 1 for the right class and 0 for others",
                show(targets[at].into())
            );
            return Err(Error::invalid(format!("{prefix}targets[{at}]"), message));
        }
    }
    Ok(Schedule {
        loss,
        classes: None,
        row_len,
        sequence: 1,
        window: count("truncate", request.truncate)?.unwrap_or(100),
        last_only: false,
        batch: count("batch", request.batch)?.unwrap_or(batch),
        learning_rate: number("learning_rate", request.learning_rate.unwrap_or(rate), 0.0, LARGEST)?
            as f32,
        weight_decay: number("weight_decay", request.weight_decay, 0.0, LARGEST)? as f32,
        clip_norm: number("clip_norm", request.clip_norm, 0.0, LARGEST)? as f32,
        seed: request.shuffle.unwrap_or(true).then(|| request.seed.unwrap_or(seed)),
        epochs: 0..epochs,
        ceiling: None,
        moments: None,
    })
}

/// The samples to learn from and any to validate on, as (their fields' prefix, values, targets).
pub fn sets(request: &pb::TrainRequest) -> impl Iterator<Item = (&str, &[f32], &[f32])> + Clone {
    let validation =
        request.validation.iter().map(|it| ("validation.", &it.values[..], &it.targets[..]));
    std::iter::once(("", &request.values[..], &request.targets[..])).chain(validation)
}

fn values_in(request: &pb::TrainRequest) -> u64 {
    sets(request).map(|(_, values, targets)| (values.len() + targets.len()) as u64).sum()
}

pub fn check_size(request: &pb::TrainRequest) -> Result<()> {
    at_most(
        "values",
        values_in(request),
        MAX_TRAINING_VALUES,
        "values and targets",
        "train on parts in turn",
    )
}

/// Completes the schedule, and returns the memory that the samples and a window will take.
pub fn cut_into_sequences(
    schedule: &mut Schedule,
    request: &pb::TrainRequest,
    outline: &Outline,
    outputs: usize,
) -> Result<u64> {
    let (row_len, rows) = (schedule.row_len, request.values.len() / schedule.row_len);
    let sequence = count("sequence_length", request.sequence_length)?
        .unwrap_or(if outline.is_recurrent { rows } else { 1 });
    (schedule.sequence, schedule.window) = (sequence, schedule.window.min(sequence));
    schedule.last_only = request.targets.len() != rows * outputs;
    for (prefix, values, targets) in sets(request) {
        if values.is_empty() || !values.len().is_multiple_of(row_len * sequence) {
            let message = format!(
                "{} values are given; give whole sequences of {sequence} rows of {row_len}, or another sequence_length",
                values.len()
            );
            return Err(Error::invalid(format!("{prefix}values"), message));
        }
        let (every_row, last_rows) =
            (values.len() / row_len * outputs, values.len() / row_len / sequence * outputs);
        if targets.len() != if schedule.last_only { last_rows } else { every_row } {
            let mut message = format!(
                "{} targets are given; give {every_row}, which is {outputs} for each row",
                targets.len()
            );
            if sequence > 1 {
                message += &format!(
                    ", or {last_rows} for the last row of each sequence, alike in all samples"
                );
            }
            return Err(Error::invalid(format!("{prefix}targets"), message));
        }
    }
    schedule.classes = classes(sets(request).flat_map(|set| set.2.chunks(outputs)), outputs);

    let batch = schedule
        .batch
        .min(rows / sequence)
        .max(MOST_LANES * usize::from(request.validation.is_some()));
    let (window, lanes) =
        (schedule.window as u64, batch.min(MOST_LANES).next_multiple_of(16) as u64);
    let tape = (3 * (window + 1) + 2 * outline.longest_delay).saturating_mul(outline.neurons)
        + 2 * window * row_len as u64;
    let carried =
        if schedule.window < sequence { (outline.longest_delay + 1) * outline.neurons } else { 0 };
    let values =
        tape.saturating_mul(lanes).saturating_add(carried.saturating_mul(batch as u64 + 16));
    Ok(values.saturating_add(2 * values_in(request)).saturating_mul(4))
}

fn classes<'a>(rows: impl Iterator<Item = &'a [f32]> + Clone, outputs: usize) -> Option<Classes> {
    let all_are = |low: f32| rows.clone().flatten().all(|&target| target == low || target == 1.0);
    let edge = [(0.0, 0.5), (-1.0, 0.0)].into_iter().find(|&(low, _)| all_are(low))?.1;
    let is_one_hot =
        outputs > 1 && rows.clone().all(|row| row.iter().filter(|&&it| it == 1.0).count() == 1);
    Some(if is_one_hot { Classes::Greatest } else { Classes::Sides(edge) })
}
