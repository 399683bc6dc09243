//! Numbers for many neurons or synapses.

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
