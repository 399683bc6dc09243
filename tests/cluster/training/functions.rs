//! The table of level models in `docs/model-reference.md`, in `f64`.

use std::f64::consts::{FRAC_2_PI, SQRT_2};

#[derive(Clone, Copy)]
pub struct Function {
    /// Of the input and `alpha`.
    pub value: fn(f64, f64) -> f64,
    /// Numbers the pieces on which it is smooth.
    pub piece: fn(f64, f64) -> u64,
    /// The slope of a function with a pole, where it magnifies the input's rounding without bound.
    pub steepness: fn(f64) -> f64,
}

fn sigmoid(x: f64) -> f64 {
    1.0 / (1.0 + (-x).exp())
}

fn elu(x: f64, alpha: f64) -> f64 {
    if x > 0.0 { x } else { alpha * x.exp_m1() }
}

fn hard_sigmoid(x: f64, alpha: f64) -> f64 {
    (alpha * x + 0.5).clamp(0.0, 1.0)
}

fn side(x: f64, low: f64, high: f64) -> u64 {
    u64::from(x > low) + u64::from(x > high)
}

impl Function {
    /// That of `softmax` is what its group then divides by the sum.
    pub fn named(name: &str) -> Self {
        let value: fn(f64, f64) -> f64 = match name {
            "linear" => |x, _| x,
            "sigmoid" => |x, _| sigmoid(x),
            "tanh" => |x, _| x.tanh(),
            "softsign" => |x, _| x / (1.0 + x.abs()),
            "hard_sigmoid" => hard_sigmoid,
            "clamp" => |x, alpha| x.clamp(-alpha, alpha),
            "relu" => |x, _| x.max(0.0),
            "relu6" => |x, _| x.clamp(0.0, 6.0),
            "leaky_relu" => |x, alpha| if x > 0.0 { x } else { alpha * x },
            "elu" => elu,
            "selu" => |x, _| 1.050_700_987_355_480_5 * elu(x, 1.673_263_242_354_377_2),
            "softplus" => |x, _| x.exp().ln_1p(),
            "gelu" => |x, _| x * (1.0 + libm::erf(x / SQRT_2)) / 2.0,
            "gelu_tanh" => {
                |x, _| x * (1.0 + (FRAC_2_PI.sqrt() * (x + 0.044715 * x * x * x)).tanh()) / 2.0
            }
            "silu" => |x, _| x * sigmoid(x),
            "mish" => |x, _| x * x.exp().ln_1p().tanh(),
            "hard_swish" => |x, _| x * hard_sigmoid(x, 1.0 / 6.0),
            "abs" => |x, _| x.abs(),
            "sin" => |x, _| x.sin(),
            "exp" | "softmax" => |x, _| x.exp(),
            "square" => |x, _| x * x,
            "cube" => |x, _| x * x * x,
            "log" => |x, _| x.max(1e-7).ln(),
            "inverse" => |x, _| if x == 0.0 { 0.0 } else { 1.0 / x },
            "gaussian" => |x, _| (-x * x).exp(),
            _ => panic!("the reference lacks the model {name}"),
        };
        let piece: fn(f64, f64) -> u64 = match name {
            "relu" | "leaky_relu" | "elu" | "selu" | "abs" | "softsign" => {
                |x, _| u64::from(x > 0.0)
            }
            "log" | "inverse" => |x, _| u64::from(x > 1e-7),
            "relu6" => |x, _| side(x, 0.0, 6.0),
            "clamp" => |x, alpha| side(x, -alpha, alpha),
            "hard_sigmoid" => |x, alpha| side(alpha * x, -0.5, 0.5),
            "hard_swish" => |x, _| side(x, -3.0, 3.0),
            _ => |_, _| 0,
        };
        let steepness: fn(f64) -> f64 = match name {
            "log" => |x| if x > 1e-7 { 1.0 / x } else { 0.0 },
            "inverse" => |x| if x == 0.0 { 0.0 } else { x.powi(-2) },
            _ => |_| 0.0,
        };
        Self { value, piece, steepness }
    }
}
