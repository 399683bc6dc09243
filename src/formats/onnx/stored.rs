//! The tensors stored in a file.

use super::Outcome;
use super::schema::{self, BOOL, DOUBLE, FLOAT, INT32, INT64};
use crate::formats::circuit::tensor::{Budget, Tensor, sizes};

pub fn decode(stored: &schema::Tensor, budget: &mut Budget) -> Outcome<Tensor> {
    let shape = sizes(&stored.dims)?;
    let raw = &stored.raw;
    let width = match stored.data_type {
        BOOL => 1,
        FLOAT | INT32 => 4,
        DOUBLE | INT64 => 8,
        other => {
            return Err(format!(
                "data type {other} is not supported; export in float32, without quantization"
            ));
        }
    };
    let listed = stored.floats.len() + stored.doubles.len();
    let held = raw.len() / width + listed + stored.int32s.len() + stored.int64s.len();
    let count = budget.reserve(&shape)?;
    let damaged = || format!("its values do not fill the shape {shape:?}; export the model again");
    if held != count {
        return Err(damaged());
    }
    let values: Vec<f64> = match (stored.data_type, raw.is_empty()) {
        (FLOAT, true) => stored.floats.iter().map(|&it| it.into()).collect(),
        (DOUBLE, true) => stored.doubles.clone(),
        (INT64, true) => stored.int64s.iter().map(|&it| it as f64).collect(),
        (_, true) => stored.int32s.iter().map(|&it| it.into()).collect(),
        (FLOAT, _) => unpack(raw, |it| f32::from_le_bytes(it).into()),
        (DOUBLE, _) => unpack(raw, f64::from_le_bytes),
        (INT64, _) => unpack(raw, |it| i64::from_le_bytes(it) as f64),
        (INT32, _) => unpack(raw, |it| i32::from_le_bytes(it).into()),
        _ => unpack(raw, |[byte]: [u8; 1]| byte.into()),
    };
    if values.len() != count {
        return Err(damaged());
    }
    Ok(Tensor::constant(shape, values, !matches!(stored.data_type, FLOAT | DOUBLE)))
}

fn unpack<const WIDTH: usize>(raw: &[u8], number: impl Fn([u8; WIDTH]) -> f64) -> Vec<f64> {
    raw.as_chunks().0.iter().map(|&bytes| number(bytes)).collect()
}
