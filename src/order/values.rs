//! Numbers for many neurons or synapses.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

/// A source of random values. Bounds are finite or infinite, never NaN, and `min <= max`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Distribution {
    Uniform { min: f64, max: f64 },
    Normal { mean: f64, std: f64, min: f64, max: f64 },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Values {
    Same(f64),
    Drawn(Distribution),
    Listed(Vec<f64>),
}

/// New values for one variable of a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Setting {
    /// A position in the model's table of variables.
    pub variable: u8,
    pub values: Values,
}

/// Many `f32`s as little-endian bytes, which are stored and sent without looking at each.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Floats(Bytes);

impl Floats {
    pub fn iter(&self) -> impl ExactSizeIterator<Item = f32> {
        self.0.as_chunks().0.iter().map(|bytes| f32::from_le_bytes(*bytes))
    }
}

impl FromIterator<f32> for Floats {
    fn from_iter<I: IntoIterator<Item = f32>>(values: I) -> Self {
        let words: Vec<_> = values.into_iter().map(f32::to_le_bytes).collect();
        Self(words.into_flattened().into())
    }
}
