//! neat-python's activations and aggregations, built from neurons.
//!
//! A node is `activation(bias + response * aggregation(weighted inputs))`. Most are one neuron, with
//! the response and the activation's own gain folded into the weights.

use super::circuit::{Circuit, Input, Neuron, Term};
use super::{Function, Node};
use crate::formats::text::excerpt;

/// Where neat-python cuts off the argument of several activations.
const CUT_OFF: f64 = 60.0;
const GAUSS_CUT_OFF: f64 = 3.4;
/// The neurons of a median grow with the square of its inputs.
const MAX_MEDIAN_INPUTS: usize = 100;
/// Keeps every command within a message.
const MAX_NEURONS_AND_SYNAPSES: usize = 2_000_000;

fn unsupported(what: &str, function: &Function) -> String {
    let name = excerpt(&function.name);
    format!(
        "the {what} {name} is not one of neat-python's own, so its definition is unknown; evolve with the built-in ones"
    )
}

/// `has_inverse` tells whether any node of the network is an `inv`.
pub fn add_node(
    circuit: &mut Circuit,
    node: &Node,
    terms: Vec<Term>,
    has_inverse: bool,
) -> Result<(), String> {
    let mut input = aggregate(circuit, &node.aggregation, terms)?.scaled(node.response);
    input.bias += node.bias;
    activate(circuit, &node.activation, input, has_inverse)
        .ok_or_else(|| unsupported("activation", &node.activation))?;
    circuit.finish_node(node.id);
    if circuit.neurons_and_synapses() > MAX_NEURONS_AND_SYNAPSES {
        return Err(format!(
            "the network takes over {MAX_NEURONS_AND_SYNAPSES} neurons and synapses; import a smaller one"
        ));
    }
    Ok(())
}

fn aggregate(
    circuit: &mut Circuit,
    function: &Function,
    terms: Vec<Term>,
) -> Result<Input, String> {
    let simple =
        ["sum", "product", "max", "min", "mean"].into_iter().find(|name| *name == function.name);
    Ok(match (function.name.as_str(), simple) {
        _ if function.custom => return Err(unsupported("aggregation", function)),
        ("product", _) if terms.is_empty() => Input { bias: 1.0, ..Input::sum([]) },
        (_, Some(combine)) => Input::combining(combine, terms),
        ("maxabs" | "median", _) if terms.len() < 2 => Input::sum(terms),
        ("maxabs", _) => farthest_from_zero(circuit, &terms),
        ("median", _) if terms.len() <= MAX_MEDIAN_INPUTS => median(circuit, terms),
        ("median", _) => {
            return Err(format!(
                "a median takes at most {MAX_MEDIAN_INPUTS} inputs, not {}; use mean",
                terms.len()
            ));
        }
        _ => return Err(unsupported("aggregation", function)),
    })
}

fn extremes(circuit: &mut Circuit, terms: &[Term]) -> [Neuron; 2] {
    ["min", "max"].map(|combine| circuit.add("linear", None, Input::combining(combine, terms)))
}

/// The least, plus the gap to the greatest if that is no nearer to 0.
fn farthest_from_zero(circuit: &mut Circuit, terms: &[Term]) -> Input {
    let [least, greatest] = extremes(circuit, terms);
    let is_greatest =
        circuit.add("threshold", None, Input::sum([least.times(1.0), greatest.times(1.0)]));
    let gap = circuit.add("linear", None, Input::sum([least.times(-1.0), greatest.times(1.0)]));
    let added = circuit.add(
        "linear",
        None,
        Input::combining("product", [is_greatest.times(1.0), gap.times(1.0)]),
    );
    Input::sum([least.times(1.0), added.times(1.0)])
}

/// Sorts by exchanging neighbours, odd and even pairs in turn.
fn median(circuit: &mut Circuit, mut terms: Vec<Term>) -> Input {
    let count = terms.len();
    for round in 0..count {
        for pair in terms[round % 2..].chunks_exact_mut(2) {
            let sorted = extremes(circuit, pair).map(|neuron| neuron.times(1.0));
            pair.copy_from_slice(&sorted);
        }
    }
    Input::combining("mean", &terms[(count - 1) / 2..=count / 2])
}

fn activate(
    circuit: &mut Circuit,
    function: &Function,
    input: Input,
    has_inverse: bool,
) -> Option<Neuron> {
    let mut cut_at =
        |bound, input| Input::sum([circuit.add("clamp", Some(bound), input).times(1.0)]);
    // Past the cut-off, sigmoid, tanh and gauss are within 1e-25 of their limits. Only an inverse
    // can tell that from 0.
    let (model, alpha, input) = match function.name.as_str() {
        _ if function.custom => return None,
        "sigmoid" if has_inverse => ("sigmoid", None, cut_at(CUT_OFF, input.scaled(5.0))),
        "gauss" if has_inverse => {
            ("gaussian", None, cut_at(GAUSS_CUT_OFF, input).scaled(5f64.sqrt()))
        }
        "sigmoid" => ("sigmoid", None, input.scaled(5.0)),
        "tanh" => ("tanh", None, input.scaled(2.5)),
        "gauss" => ("gaussian", None, input.scaled(5f64.sqrt())),
        "sin" => ("sin", None, cut_at(CUT_OFF, input.scaled(5.0))),
        "exp" => ("exp", None, cut_at(CUT_OFF, input)),
        "softplus" => {
            let input = cut_at(CUT_OFF, input.scaled(5.0));
            ("linear", None, Input::sum([circuit.add("softplus", None, input).times(0.2)]))
        }
        "hat" => (
            "relu",
            None,
            Input { bias: 1.0, ..Input::sum([circuit.add("abs", None, input).times(-1.0)]) },
        ),
        "lelu" => ("leaky_relu", Some(0.005), input),
        "clamped" => ("clamp", Some(1.0), input),
        "identity" => ("linear", None, input),
        "inv" => ("inverse", None, input),
        name => (
            ["relu", "elu", "selu", "log", "abs", "square", "cube"]
                .into_iter()
                .find(|it| *it == name)?,
            None,
            input,
        ),
    };
    Some(circuit.add(model, alpha, input))
}
