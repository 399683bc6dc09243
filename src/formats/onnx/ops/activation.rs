//! Functions of one element.

use std::f64::consts::SQRT_2;

use super::arithmetic::Operation::{Add, Max, Min, Mul, Sub};
use crate::formats::circuit::tensor::{Tensor, common_shape};
use crate::formats::circuit::{Circuit, Function};
use crate::formats::onnx::Outcome;
use crate::formats::onnx::node::Node;
use crate::formats::text::excerpt;

/// Keeps a divisor that is not 0 away from the numbers whose inverse overflows `f32`.
const NUDGE: f64 = 1e-20;
const MAX_PARAMETER: f64 = 1e30;
const SELU_ALPHA: f64 = 1.673_263_192_176_818_8;
const SELU_GAMMA: f64 = 1.050_701_022_148_132_3;

/// `gain * function(scale * x + offset) + shift`, times `x` if it `is_gate`.
#[derive(Clone, Copy)]
pub struct Activation {
    function: Function,
    scale: f64,
    offset: f64,
    gain: f64,
    shift: f64,
    is_gate: bool,
}

impl Activation {
    fn plain(function: Function) -> Self {
        Self { function, scale: 1.0, offset: 0.0, gain: 1.0, shift: 0.0, is_gate: false }
    }

    /// The activation that ONNX calls `name`, in any letter case. It asks for each parameter that
    /// it takes.
    pub fn named(
        name: &str,
        mut parameter: impl FnMut(&'static str) -> Option<f64>,
    ) -> Outcome<Self> {
        let model = |model| Self::plain(Function::model(model));
        let with_alpha = |model, alpha| Self::plain(Function::with_alpha(model, alpha));
        let mut given = |name, default| parameter(name).unwrap_or(default);
        Ok(match name.to_ascii_lowercase().as_str() {
            "abs" => model("abs"),
            "exp" => model("exp"),
            "expm1" => Self { shift: -1.0, ..model("exp") },
            "gelu" => model("gelu"),
            "hardswish" => model("hard_swish"),
            "mish" => model("mish"),
            "relu" => model("relu"),
            "sigmoid" => model("sigmoid"),
            "sin" => model("sin"),
            "softplus" => model("softplus"),
            "softsign" => model("softsign"),
            "tanh" => model("tanh"),
            "neg" => Self { scale: -1.0, ..model("linear") },
            "elu" => with_alpha("elu", given("alpha", 1.0)),
            "celu" => match given("alpha", 1.0) {
                gain if gain > 0.0 => Self { scale: gain.recip(), gain, ..with_alpha("elu", 1.0) },
                other => return Err(format!("`alpha` is {other}; use one above 0")),
            },
            // `x > alpha` is the opposite of `alpha - x >= 0`.
            "thresholdedrelu" => Self {
                scale: -1.0,
                offset: given("alpha", 1.0),
                gain: -1.0,
                shift: 1.0,
                is_gate: true,
                ..model("threshold")
            },
            "leakyrelu" => with_alpha("leaky_relu", given("alpha", 0.01)),
            "hardsigmoid" => Self {
                scale: given("alpha", 0.2),
                offset: given("beta", 0.5) - 0.5,
                ..with_alpha("hard_sigmoid", 1.0)
            },
            "selu" => match (given("alpha", SELU_ALPHA), given("gamma", SELU_GAMMA)) {
                usual if usual == (SELU_ALPHA, SELU_GAMMA) => model("selu"),
                (alpha, gain) => Self { gain, ..with_alpha("elu", alpha) },
            },
            "swish" => match given("alpha", 1.0) {
                0.0 => Self { scale: 0.5, ..model("linear") },
                scale => Self { scale, gain: scale.recip(), ..model("silu") },
            },
            "affine" => {
                Self { scale: given("alpha", 1.0), offset: given("beta", 0.0), ..model("linear") }
            }
            "scaledtanh" => {
                Self { gain: given("alpha", 1.0), scale: given("beta", 1.0), ..model("tanh") }
            }
            _ => {
                return Err(format!(
                    "the activation {} is not supported; use one in docs/onnx.md",
                    excerpt(name)
                ));
            }
        })
    }

    pub fn of(self, x: &Tensor, circuit: &mut Circuit) -> Outcome<Tensor> {
        let mut y = circuit.map(self.function, x, self.scale, self.offset)?;
        if (self.gain, self.shift) != (1.0, 0.0) {
            y = circuit.map(Function::SUM, &y, self.gain, self.shift)?;
        }
        if self.is_gate { Mul.of(x, &y, circuit) } else { Ok(y) }
    }
}

pub fn activation(node: &Node, circuit: &mut Circuit) -> Outcome<Tensor> {
    let approximation = if node.operator() == "Gelu" { node.text("approximate") } else { None };
    let activation = match approximation.as_deref() {
        None | Some("none") => Activation::named(node.operator(), |name| node.float(name))?,
        Some("tanh") => Activation::plain(Function::model("gelu_tanh")),
        Some(other) => {
            return Err(format!("`approximate` is {}; use none or tanh", excerpt(other)));
        }
    };
    activation.of(node.input(0)?, circuit)
}

pub fn p_relu(node: &Node, circuit: &mut Circuit) -> Outcome<Tensor> {
    let (x, slopes) = (node.input(0)?, node.input(1)?);
    if let [slope] = slopes.numbers()? {
        return circuit.map(Function::with_alpha("leaky_relu", *slope), x, 1.0, 0.0);
    }
    let above = circuit.map(Function::model("relu"), x, 1.0, 0.0)?;
    let below = circuit.map(Function::model("relu"), x, -1.0, 0.0)?;
    Sub.of(&above, &Mul.of(&below, slopes, circuit)?, circuit)
}

/// With `u = sqrt(2) x`, `erf(x)` is exactly `(gelu(u) + gelu(-u)) / u`, and `inverse` gives the
/// right 0 at 0.
pub fn erf(node: &Node, circuit: &mut Circuit) -> Outcome<Tensor> {
    let (x, gelu) = (node.input(0)?, Function::model("gelu"));
    let (one, other) = (circuit.map(gelu, x, SQRT_2, 0.0)?, circuit.map(gelu, x, -SQRT_2, 0.0)?);
    let inverse = circuit.map(Function::model("inverse"), x, SQRT_2, NUDGE)?;
    let erf = Mul.of(&Add.of(&one, &other, circuit)?, &inverse, circuit)?;
    if node.operator() == "Erfc" { circuit.map(Function::SUM, &erf, -1.0, 1.0) } else { Ok(erf) }
}

pub fn clip(node: &Node, circuit: &mut Circuit) -> Outcome<Tensor> {
    let low = node.scalar_input(1)?.or_else(|| node.float("min")).unwrap_or(f64::MIN);
    let high = node.scalar_input(2)?.or_else(|| node.float("max")).unwrap_or(f64::MAX);
    clipped(node.input(0)?, low, high, circuit)
}

pub fn clipped(x: &Tensor, low: f64, high: f64, circuit: &mut Circuit) -> Outcome<Tensor> {
    let (open_below, open_above) = (low <= f32::MIN.into(), high >= f32::MAX.into());
    if low == 0.0 && high == 6.0 {
        return circuit.map(Function::model("relu6"), x, 1.0, 0.0);
    }
    if low == -high && high > 0.0 && high <= MAX_PARAMETER {
        return circuit.map(Function::with_alpha("clamp", high), x, 1.0, 0.0);
    }
    // Shifting a clamp to other bounds would round away values that are small beside them.
    let raised = if open_below {
        x.clone()
    } else if low == 0.0 {
        circuit.map(Function::model("relu"), x, 1.0, 0.0)?
    } else {
        Max.of(x, &Tensor::scalar(low), circuit)?
    };
    if open_above { Ok(raised) } else { Min.of(&raised, &Tensor::scalar(high), circuit) }
}

pub fn pow(node: &Node, circuit: &mut Circuit) -> Outcome<Tensor> {
    let model = match node.scalar_input(1)? {
        Some(2.0) => "square",
        Some(3.0) => "cube",
        _ => return Err("this exponent is not supported; use 2 or 3".into()),
    };
    let (x, exponent) = (node.input(0)?, node.input(1)?);
    let shape = common_shape(&x.shape, &exponent.shape)?;
    let x = x.broadcast(&shape, &mut circuit.budget)?;
    circuit.map(Function::model(model), &x, 1.0, 0.0)
}
