//! The operators.

mod activation;
mod arithmetic;
mod cell;
mod constant;
mod dense;
mod pad;
mod recurrent;
mod reduce;
mod reshape;
mod select;
mod state;
mod window;

pub use recurrent::follows_time;
pub use select::joined;
pub use state::State;

use super::node::Node;
use super::{Outcome, schema};
use crate::formats::circuit::Circuit;
use crate::formats::circuit::tensor::Tensor;
use crate::formats::text::excerpt;

const ML_DOMAIN: &str = "ai.onnx.ml";

pub enum Operator {
    Single(fn(&Node, &mut Circuit) -> Outcome<Tensor>),
    Several(fn(&Node, &mut Circuit) -> Outcome<Vec<Tensor>>),
    /// It evaluates a graph of its own.
    Loop,
}

pub fn is_recurrent(operator: &str) -> bool {
    matches!(operator, "RNN" | "GRU" | "LSTM" | "Loop")
}

/// Whether the node belongs to the tail with which a classifier names the winning class.
pub fn gives_label(node: &schema::Node, reads_label: bool) -> bool {
    match node.operator.as_str() {
        "ArgMax" => true,
        "ArrayFeatureExtractor" | "Reshape" | "Cast" | "Identity" | "Squeeze" => reads_label,
        _ => false,
    }
}

pub fn find(node: &schema::Node) -> Outcome<Operator> {
    use Operator::{Several, Single};
    let name = node.operator.as_str();
    if !schema::is_standard(&node.domain) {
        return match (node.domain.as_str(), name) {
            (ML_DOMAIN, "Scaler") => Ok(Single(arithmetic::scaler)),
            (ML_DOMAIN, "ZipMap") => Ok(Single(reshape::zip_map)),
            (domain, _) => Err(format!(
                "this operator of the domain {} is not supported; {GENERAL_CURE}",
                excerpt(domain)
            )),
        };
    }
    Ok(match name {
        "Add" | "Sub" | "Mul" | "Div" | "Max" | "Min" | "Sum" => Single(arithmetic::arithmetic),
        "BatchNormalization" => Single(arithmetic::batch_normalization),
        "Gemm" => Single(dense::gemm),
        "MatMul" => Single(dense::mat_mul),
        "Conv" => Single(window::conv),
        "MaxPool" | "AveragePool" => Single(window::pool),
        "GlobalMaxPool" | "GlobalAveragePool" => Single(reduce::global_pool),
        "ReduceMax" | "ReduceMean" | "ReduceSum" => Single(reduce::reduce),
        "Softmax" | "LogSoftmax" => Single(reduce::softmax),
        "Abs" | "Celu" | "Elu" | "Exp" | "Expm1" | "Gelu" | "HardSigmoid" | "HardSwish"
        | "LeakyRelu" | "Mish" | "Neg" | "Relu" | "Selu" | "Sigmoid" | "Sin" | "Softplus"
        | "Softsign" | "Swish" | "Tanh" | "ThresholdedRelu" => Single(activation::activation),
        "PRelu" => Single(activation::p_relu),
        "Erf" | "Erfc" => Single(activation::erf),
        "Clip" => Single(activation::clip),
        "Pow" => Single(activation::pow),
        "Identity" => Single(reshape::identity),
        "Dropout" => Single(reshape::dropout),
        "Reshape" => Single(reshape::reshape),
        "Flatten" => Single(reshape::flatten),
        "Squeeze" => Single(reshape::squeeze),
        "Unsqueeze" => Single(reshape::unsqueeze),
        "Transpose" => Single(reshape::transpose),
        "Expand" => Single(reshape::expand),
        "Concat" => Single(select::concat),
        "Gather" => Single(select::gather),
        "Slice" => Single(select::slice),
        "Tile" => Single(select::tile),
        "ReverseSequence" => Single(select::reverse_sequence),
        "Pad" => Single(pad::pad),
        "Split" => Several(select::split),
        "Constant" => Single(constant::constant),
        "ConstantOfShape" => Single(constant::constant_of_shape),
        "Shape" => Single(constant::shape),
        "Cast" => Single(constant::cast),
        "Less" | "And" => Single(constant::logic),
        "Loop" => Operator::Loop,
        _ if is_recurrent(name) => Several(recurrent::recurrent),
        _ => return Err(format!("this operator is not supported; {}", cure(name))),
    })
}

const GENERAL_CURE: &str = "export the model with only the operators in docs/onnx.md";

fn cure(operator: &str) -> &'static str {
    match operator {
        "Scan" => "use a layer that exports as RNN, GRU, LSTM or Loop",
        "Equal" | "Not" | "Where" => "export without masking or other choices",
        _ => GENERAL_CURE,
    }
}
