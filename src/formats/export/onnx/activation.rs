//! The level models' functions as operators.

use super::graph::{Graph, Value};
use super::schema::{Attribute, FLOAT};

/// Takes the input, and `alpha` for all neurons or for each.
type Activation = fn(&mut Graph, &str, &[f32]) -> Value;

/// None for a model that spikes or keeps a state.
pub fn of(model: &str) -> Option<Activation> {
    Some(match model {
        "linear" => |_, x, _| x.into(),
        "sigmoid" => |graph, x, _| graph.apply("Sigmoid", &[x]),
        "tanh" => |graph, x, _| graph.apply("Tanh", &[x]),
        "relu" => |graph, x, _| graph.apply("Relu", &[x]),
        "softmax" => |graph, x, _| graph.apply("Softmax", &[x]),
        "abs" => |graph, x, _| graph.apply("Abs", &[x]),
        "hard_swish" => |graph, x, _| graph.apply("HardSwish", &[x]),
        "selu" => |graph, x, _| graph.apply("Selu", &[x]),
        "softplus" => |graph, x, _| graph.apply("Softplus", &[x]),
        "softsign" => |graph, x, _| graph.apply("Softsign", &[x]),
        "gelu" => |graph, x, _| graph.apply("Gelu", &[x]),
        "gelu_tanh" => {
            |graph, x, _| graph.node("Gelu", &[x], vec![Attribute::of_text("approximate", "tanh")])
        }
        "mish" => |graph, x, _| graph.apply("Mish", &[x]),
        "sin" => |graph, x, _| graph.apply("Sin", &[x]),
        "exp" => |graph, x, _| graph.apply("Exp", &[x]),
        "square" => |graph, x, _| graph.with("Pow", x, &[2.0]),
        "cube" => |graph, x, _| graph.with("Pow", x, &[3.0]),
        "relu6" => |graph, x, _| clip(graph, x, 6.0),
        "threshold" => |graph, x, _| {
            let reached = graph.with("GreaterOrEqual", x, &[0.0]);
            graph.node("Cast", &[&reached], vec![Attribute::of_int("to", FLOAT.into())])
        },
        "leaky_relu" => |graph, x, alpha| match alpha {
            &[all] => graph.node("LeakyRelu", &[x], vec![Attribute::of_float("alpha", all)]),
            each => graph.with("PRelu", x, each),
        },
        "clamp" => |graph, x, alpha| {
            let floored = graph.with("Max", x, &alpha.iter().map(|it| -it).collect::<Vec<_>>());
            graph.with("Min", &floored, alpha)
        },
        "hard_sigmoid" => |graph, x, alpha| {
            let scaled = graph.with("Mul", x, alpha);
            let raised = graph.with("Add", &scaled, &[0.5]);
            clip(graph, &raised, 1.0)
        },
        "elu" => |graph, x, alpha| match alpha {
            &[all] => graph.node("Elu", &[x], vec![Attribute::of_float("alpha", all)]),
            each => {
                // Elu keeps the sign, so this scales just what was below 0.
                let unscaled = graph.apply("Elu", &[x]);
                graph.with("PRelu", &unscaled, each)
            }
        },
        "silu" => |graph, x, _| {
            let gate = graph.apply("Sigmoid", &[x]);
            graph.apply("Mul", &[x, &gate])
        },
        "gaussian" => |graph, x, _| {
            let square = graph.with("Pow", x, &[2.0]);
            let negated = graph.apply("Neg", &[&square]);
            graph.apply("Exp", &[&negated])
        },
        "log" => |graph, x, _| {
            let floored = graph.with("Max", x, &[1e-7]);
            graph.apply("Log", &[&floored])
        },
        "inverse" => |graph, x, _| {
            let (is_zero, inverse) =
                (graph.with("Equal", x, &[0.0]), graph.apply("Reciprocal", &[x]));
            graph.apply("Where", &[&is_zero, x, &inverse])
        },
        _ => return None,
    })
}

fn clip(graph: &mut Graph, x: &str, most: f32) -> Value {
    let (least, most) = (graph.scalar(0.0), graph.scalar(most));
    graph.apply("Clip", &[x, &least, &most])
}
