//! The nodes that weigh, pass on or delay a signal.

use std::collections::BTreeMap;

use super::fields::{Array, malformed};
use super::operator::{Inlet, Operator, Site, Stage, fits, within_limit};
use super::{MS_PER_SECOND, Outcome};
use crate::formats::circuit::Wiring;
use crate::formats::circuit::tensor::extent;
use crate::order::MAX_DELAY_TICKS;

/// A delay this near to a whole number of ticks is one, but for its rounding in the file.
const WHOLE_TICK_TOLERANCE: f64 = 1e-6;
const MAX_MATRICES: usize = 10_000;

pub fn port(site: &mut Site) -> Outcome<Operator> {
    let declared = site.fields.shape("shape")?;
    // The `nir` package declares a wrong shape after a kernel that is not square.
    if site.arriving.as_ref().is_none_or(|arriving| fits(arriving, &declared)) {
        site.arriving = Some(declared);
    }
    Ok(site.elementwise(Vec::new()))
}

pub fn flatten(site: &mut Site) -> Outcome<Operator> {
    // Old exporters wrote zeros here, or a batch axis that the axes below then count.
    let declared = site.fields.shape("input_type").ok();
    let input = match (declared, site.arriving.take()) {
        (Some(declared), Some(arriving)) if !fits(&declared, &arriving) => arriving,
        (declared, arriving) => {
            declared.or(arriving).ok_or_else(|| malformed("input_type", "a shape"))?
        }
    };
    let rank = input.len().max(1) as i32;
    let mut axis = |name| match site.fields.integers(name, -rank)?[..] {
        [axis] => Ok(if axis < 0 { axis + rank } else { axis } as usize),
        _ => Err(malformed(name, "one number")),
    };
    let (start, end) = (axis("start_dim")?, (axis("end_dim")? + 1).min(input.len()));
    let mut output = input.clone();
    if start < end {
        output.drain(start + 1..end);
        output[start] = extent(&input[start..end]).unwrap_or(usize::MAX);
    }
    Ok(Operator { input, output, stages: Vec::new() })
}

pub fn scale(site: &mut Site) -> Outcome<Operator> {
    let inlet = Inlet::one_to_one(site.each("scale")?);
    Ok(site.elementwise(vec![Stage::summing(vec![inlet], Vec::new())]))
}

/// Axes of the weight before the last two hold independent matrices.
pub fn linear(site: &mut Site) -> Outcome<Operator> {
    let Array { shape, values } = site.fields.array("weight")?;
    let [ref batch @ .., rows, columns] = shape[..] else {
        return Err(malformed("weight", "a matrix"));
    };
    within_limit("input", &[batch, &[columns]].concat())?;
    within_limit("output", &[batch, &[rows]].concat())?;
    let block = |(at, weights): (usize, &[f64])| {
        let sources = (at * columns..(at + 1) * columns).map(|it| it as u32).collect();
        let targets = at * rows..(at + 1) * rows;
        Inlet::instant(Wiring::Dense { sources, targets }, weights.to_vec())
    };
    if values.len() / (rows * columns) > MAX_MATRICES {
        return Err(malformed("weight", &format!("at most {MAX_MATRICES} matrices")));
    }
    let inlets = values.chunks(rows * columns).enumerate().map(block).collect();
    Ok(Operator {
        input: [batch, &[columns]].concat(),
        output: [batch, &[rows]].concat(),
        stages: vec![Stage::summing(inlets, Vec::new())],
    })
}

pub fn affine(site: &mut Site) -> Outcome<Operator> {
    let mut operator = linear(site)?;
    let biases = site.fields.array("bias")?.values;
    let (count, rows) =
        (operator.output.iter().product(), operator.output[operator.output.len() - 1]);
    if ![1, rows, count].contains(&biases.len()) {
        return Err(malformed("bias", "one number for each row of `weight`"));
    }
    operator.stages[0].biases = biases.into_iter().cycle().take(count).collect();
    Ok(operator)
}

pub fn delay(site: &mut Site) -> Outcome<Operator> {
    let dt_ms = site.dt_ms;
    let (mut by_ticks, mut is_rounded) = (BTreeMap::<_, Vec<_>>::new(), false);
    for (at, seconds) in (0..).zip(site.each("delay")?) {
        let exact = seconds * MS_PER_SECOND / dt_ms;
        let ticks = exact.round();
        if seconds < 0.0 {
            return Err(malformed("delay", "0 or more"));
        }
        if seconds > 0.0 && !(1.0..=f64::from(MAX_DELAY_TICKS)).contains(&ticks) {
            return Err(format!(
                "a delay of {} s is {} ticks of {dt_ms} ms; choose a --dt-ms that makes it 1 to \
                 {MAX_DELAY_TICKS} ticks",
                seconds as f32, exact as f32
            ));
        }
        is_rounded |= (ticks - exact).abs() > WHOLE_TICK_TOLERANCE * exact;
        by_ticks.entry(ticks as u32).or_default().push((at, at));
    }
    if is_rounded {
        site.notes.push(format!("delays are rounded to whole ticks of {dt_ms} ms"));
    }
    let inlet = |(delay_ticks, pairs): (u32, Vec<_>)| Inlet {
        weights: vec![1.0; pairs.len()],
        wiring: Wiring::Pairs(pairs),
        delay_ticks,
    };
    let inlets = by_ticks.into_iter().map(inlet).collect();
    Ok(site.elementwise(vec![Stage::summing(inlets, Vec::new())]))
}
