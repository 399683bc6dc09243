//! Gradients and steps against the reference. `TRAINING_CASES` sets the number of random networks,
//! and `TRAINING_SEED` the first seed.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::author::{COMBINES, Case};
use super::builder::Builder;
use super::reference::{self, Trained};
use super::with;
use crate::harness::{Api, Cluster, from_json, setting};

const TOLERANCE: f64 = 1e-5;
/// A feature is covered only by a step that is far above the tolerance.
const TELLING_STEP: f64 = 1e-3;
const DEFAULT_CASES: u64 = 400;

/// The level models that have a gradient.
fn differentiable(api: &Api) -> Vec<String> {
    let reply = api.call("ListModels", json!({}));
    let levels = reply["models"].as_array().unwrap().iter().filter(|it| it["spiking"] == false);
    let names = levels.map(|model| model["name"].as_str().unwrap().to_owned());
    names.filter(|name| name != "threshold").collect()
}

fn functions(api: &Api) -> Vec<String> {
    differentiable(api).into_iter().filter(|name| name != "leaky").collect()
}

/// Trains both. Gives the reference's result and the largest difference, unless it has none.
fn compare(api: &Api, builder: &Builder, request: &Value) -> Option<(Trained, f64)> {
    let expected = reference::train(&builder.graph, &from_json("TrainRequest", request))?;
    let net = builder.build(api, "case");
    let epochs = net.collect("Train", request.clone());
    assert_eq!(epochs.len(), expected.losses.len());
    let losses = epochs.iter().zip(&expected.losses);
    let losses =
        losses.map(|(epoch, loss)| (epoch["loss"].as_f64().unwrap() - loss) / loss.max(1.0));
    let steps = expected.parameters.iter().zip(&builder.graph.parameters).map(|(a, b)| a - b);
    // Rounding grows with the greatest gradient, which the others share their terms with.
    let scale = steps.map(f64::abs).fold(1.0, f64::max);
    let errors = builder.graph.errors(&net, &expected.parameters).into_iter().map(|it| it / scale);
    let worst = errors.chain(losses).map(f64::abs).max_by(f64::total_cmp).unwrap();
    if worst > TOLERANCE {
        eprintln!(
            "off by {worst}, with the losses {:?} and {}:",
            expected.losses, epochs[0]["loss"]
        );
        eprintln!("{}\n{request}", builder.commands());
    }
    net.call("DeleteNetwork", json!({}));
    Some((expected, worst))
}

#[track_caller]
fn assert_within_tolerance(what: &str, errors: &[(u64, f64)]) {
    let worst = errors.iter().map(|(_, error)| *error).fold(0.0, f64::max);
    println!("{what}: {} networks, largest error {worst:.1e}", errors.len());
    let failed = Vec::from_iter(errors.iter().filter(|(_, it)| it.is_nan() || *it > TOLERANCE));
    assert!(failed.is_empty(), "{what}: these seeds are off by these errors: {failed:?}");
}

#[test]
fn gradients_match_finite_differences_on_random_graphs() {
    let (first, cases) = (setting("TRAINING_SEED", 0), setting("TRAINING_CASES", DEFAULT_CASES));
    let cluster = Cluster::start(2);
    let (functions, mut covered, mut errors) = (functions(&cluster), BTreeSet::new(), Vec::new());
    for seed in first..first + cases {
        let Case { builder, request } = Case::random(seed, &functions, 1);
        // At a rate of 1 the step is the gradient. Windows make several, which must stay tame.
        let rate = if request["truncate"].is_null() { 1.0 } else { 0.25 };
        let request = with(&request, json!({"optimizer": "OPTIMIZER_SGD", "learning_rate": rate}));
        let Some((trained, error)) = compare(&cluster, &builder, &request) else { continue };
        errors.push((seed, error));
        let step = |which: usize| trained.parameters[which] - builder.graph.parameters[which];
        let is_telling = |which: &usize| step(*which).abs() > TELLING_STEP;
        let telling = builder.features.iter().filter(|(_, its)| its.iter().any(is_telling));
        covered.extend(telling.map(|(feature, _)| feature.clone()));
    }
    assert_within_tolerance("gradients", &errors);
    if cases >= DEFAULT_CASES {
        assert!(errors.len() as u64 > cases * 3 / 4, "too many cases lay on a kink or ran wild");
        let models = differentiable(&cluster);
        let wanted = models.iter().map(String::as_str).chain(COMBINES).chain(FEATURES);
        let missing = Vec::from_iter(wanted.filter(|&feature| !covered.contains(feature)));
        assert!(missing.is_empty(), "no case covered {missing:?}");
    }
}

const FEATURES: [&str; 32] = [
    "softmax inside",
    "cross-entropy of softmax",
    "cross-entropy of sigmoids",
    "squared error of softmax",
    "squared error",
    "external weights",
    "a wide layer",
    "a delay",
    "recurrence",
    "a skip",
    "a second Connect",
    "parallel synapses",
    "an irregular group",
    "a kernel with a stride",
    "a kernel with padding",
    "a kernel with dilation",
    "a kernel with groups",
    "a kernel with a delay",
    "max pooling",
    "mean pooling",
    "a cut synapse",
    "a standing stimulus",
    "a silenced neuron",
    "a terminated neuron",
    "a kept value",
    "a batch of over 128",
    "a batch of over 128 sequences",
    "targets for the last row",
    "windows",
    "windows without targets",
    "a frozen group",
    "frozen synapses",
];

#[test]
fn ten_steps_of_each_optimiser_match_the_reference_on_random_graphs() {
    let cluster = Cluster::serve();
    let functions = functions(&cluster);
    let sgd = json!({"optimizer": "OPTIMIZER_SGD", "learning_rate": 0.05, "momentum": 0.8});
    // Where a gradient is 0 but for rounding, a tiny epsilon would turn that rounding into a step.
    let adam = json!({"learning_rate": 0.02, "beta1": 0.8, "beta2": 0.95, "epsilon": 1e-3});
    let extras =
        [json!({}), json!({"weight_decay": 0.1}), json!({"weight_decay": 0.02, "clip_norm": 0.1})];
    for (name, optimiser) in [("SGD", sgd), ("Adam", adam)] {
        let check = |seed: u64| {
            let Case { builder, request } = Case::random(seed, &functions, 5);
            let request =
                with(&with(&request, optimiser.clone()), extras[seed as usize % 3].clone());
            let (trained, error) =
                compare(&cluster, &builder, &with(&request, json!({"epochs": 2})))?;
            assert_eq!(trained.steps, 10);
            Some((seed, error))
        };
        let errors = Vec::from_iter((1000..1030).filter_map(check));
        assert_within_tolerance(name, &errors);
        assert!(errors.len() > 20, "too many cases lay on a kink or ran wild");
    }
}

#[test]
fn ten_steps_with_every_default_match_the_reference() {
    let (cluster, mut builder) = (Cluster::serve(), Builder::new(1));
    for (function, count) in [("linear", 4), ("tanh", 7), ("softmax", 3)] {
        builder.spawn(function, false, "sum", count);
    }
    builder.feed(0, 0);
    for layer in 0..2 {
        builder.all_to_all([&builder.whole(layer), &builder.whole(layer + 1)], 0);
    }
    let rows = 10 * 32;
    let request = json!({"inputs": ["g0"], "outputs": ["g2"], "rows": rows, "shuffle": false,
                         "values": builder.numbers(rows * 4, -1.0, 1.0),
                         "targets": builder.numbers(rows * 3, 0.0, 1.0)});
    for optimiser in ["OPTIMIZER_UNSPECIFIED", "OPTIMIZER_SGD"] {
        let request = with(&request, json!({"optimizer": optimiser}));
        let (trained, error) = compare(&cluster, &builder, &request).unwrap();
        assert_eq!(trained.steps, 10);
        assert_within_tolerance(optimiser, &[(1, error)]);
    }
}
