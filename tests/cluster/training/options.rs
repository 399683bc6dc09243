//! The perceptron rule, frozen kernels, validation, accuracy, shuffling and initial weights.

use serde_json::{Value, json};

use super::{specimen, with};
use crate::harness::{Api, Cluster, Dice, assert_close, floats, outputs};

fn synapse_weights(net: &Api) -> Vec<f32> {
    floats(&net.synapses().iter().map(|synapse| synapse["weight"].clone()).collect())
}

#[test]
fn the_perceptron_rule_learns_and_as_the_textbook_does() {
    let (rows, targets) = ([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]], [0.0, 0.0, 0.0, 1.0]);
    let cluster = Cluster::serve();
    for (batch, is_external) in [(1, false), (2, false), (1, true)] {
        // Sixteenths are exact in binary, so that no rounding decides a tie.
        let (mut weights, mut threshold, rate) = ([-0.5f32, 0.75], 0.25, 0.125);
        let net = cluster.spread(&format!("{batch}-{is_external}"));
        let mut y = json!({"name": "y", "model": "threshold", "params": {"threshold": threshold}});
        if is_external {
            y["weights"] = json!(weights);
            net.call("Spawn", y);
        } else {
            net.apply(json!([
                {"spawn": {"name": "x", "model": "linear", "count": 2}},
                {"spawn": y},
                {"connect": {"source": "x", "target": "y", "weight_from": {"list": {"values": weights}}}},
            ]));
        }
        let request = json!({"inputs": [if is_external { "y" } else { "x" }], "outputs": ["y"], "rows": 4,
                             "values": rows.as_flattened(), "targets": targets, "shuffle": false,
                             "batch": (batch > 1).then_some(batch), "learning_rate": rate, "epochs": 40});
        let epochs = net.collect("Train", request);
        for epoch in &epochs {
            let mut right = 0.0;
            for (rows, targets) in rows.chunks(batch).zip(targets.chunks(batch)) {
                let (before, bar) = (weights, threshold);
                for (row, target) in rows.iter().zip(targets) {
                    let error = target - f32::from(before[0] * row[0] + before[1] * row[1] >= bar);
                    let step = rate * error / batch as f32;
                    weights = [weights[0] + step * row[0], weights[1] + step * row[1]];
                    threshold -= step;
                    right += f64::from(error == 0.0);
                }
            }
            assert_eq!(epoch["accuracy"], right / 4.0, "{epoch}");
        }
        assert_eq!(epochs[39]["accuracy"], 1.0);
        assert_eq!(
            if is_external { net.read("y", "weights") } else { synapse_weights(&net) },
            weights
        );
        assert_eq!(net.read("y", "threshold"), [threshold]);
    }
}

#[test]
fn a_kernel_is_frozen_by_a_synapse_that_does_not_lead_to_the_outputs() {
    let api = Cluster::serve();
    api.apply(json!([
        {"spawn": {"name": "x", "model": "linear", "count": 3}},
        {"spawn": {"name": "y", "model": "linear", "count": 2}},
        {"connect": {"source": "x", "target": "y",
                     "convolution": {"input_shape": [3], "kernel_shape": [2]}}},
    ]));
    let before = api.synapses();
    let request =
        json!({"inputs": ["x"], "outputs": ["y[0]"], "values": [1, 2, 3], "targets": [9]});
    api.call("Train", with(&request, json!({"frozen": [{"source": "x[2]", "target": "y[1]"}]})));
    assert_eq!(api.synapses(), before);
    api.call("Train", request);
    assert!(api.synapses().iter().zip(&before).all(|(after, before)| after != before));
}

#[test]
fn validation_and_accuracy_are_what_pass_gives() {
    const ROWS: usize = 150;
    let (cluster, mut dice) = (Cluster::serve(), Dice::new(3));
    let values = Vec::from_iter((0..2 * ROWS * 3).map(|_| dice.between(-1.0, 1.0)));
    let greatest = |row: &[f64]| (0..3).max_by(|&a, &b| row[a].total_cmp(&row[b])).unwrap();
    for (model, low, border) in [("softmax", 0.0, 0.5), ("sigmoid", 0.0, 0.5), ("tanh", -1.0, 0.0)]
    {
        let is_on = |row: &[f64], at: usize, border: f64| match model {
            "softmax" => greatest(row) == at,
            _ => row[at] > border,
        };
        let label = |row: &[f64]| [0, 1, 2].map(|at| if is_on(row, at, 0.0) { 1.0 } else { low });
        let targets = Vec::from_iter(values.chunks(3).flat_map(label));
        let net = cluster.spread(model);
        net.apply(json!([
            {"spawn": {"name": "x", "model": "linear", "count": 3}},
            {"spawn": {"name": "y", "model": model, "count": 3}},
            {"connect": {"source": "x", "target": "y", "weight_from": {"glorot": {}}}},
        ]));
        let ((seen, unseen), (taught, untaught)) =
            (values.split_at(ROWS * 3), targets.split_at(ROWS * 3));
        let request = json!({"inputs": ["x"], "outputs": ["y"], "values": seen, "targets": taught,
                             "learning_rate": 0.05, "epochs": 6});
        net.call("ForkNetwork", json!({"name": format!("{model}-unvalidated")}));
        let validation = json!({"validation": {"values": unseen, "targets": untaught}});
        let last = net.call("Train", with(&request, validation));
        let unvalidated = net.on(&format!("{model}-unvalidated"));
        assert!(unvalidated.call("Train", request.clone())["validation_loss"].is_null());
        assert_eq!(net.synapses(), unvalidated.synapses());

        // One batch measures every sample before any step.
        let whole = unvalidated.call("Train", with(&request, json!({"batch": ROWS, "epochs": 1})));
        for (values, targets, loss, accuracy) in [
            (unseen, untaught, &last["validation_loss"], &last["validation_accuracy"]),
            (seen, taught, &whole["loss"], &whole["accuracy"]),
        ] {
            let reply = net.call("Pass", json!({"neurons": ["x"], "values": values, "rows": ROWS}));
            let given = Vec::from_iter(outputs(&reply).into_iter().map(f64::from));
            let squares: f64 = given.iter().zip(targets).map(|(a, b)| (a - b).powi(2)).sum();
            let right = given.chunks(3).zip(targets.chunks(3)).filter(|(row, targets)| {
                (0..3).all(|at| is_on(row, at, border) == (targets[at] == 1.0))
            });
            let expected = [squares / given.len() as f64, right.count() as f64 / ROWS as f64];
            assert!(0.0 < expected[1] && expected[1] < 1.0, "{model}: {expected:?}");
            assert_close(&floats(&json!([loss, accuracy])), &floats(&json!(expected)), 1e-6);
        }
        let graded = with(&request, json!({"targets": seen}));
        assert!(net.call("Train", graded)["accuracy"].is_null());
    }
}

#[test]
fn the_cross_entropy_of_a_saturated_sigmoid_keeps_its_digits() {
    let api = Cluster::serve();
    api.call("Spawn", json!({"name": "y", "weights": [1]}));
    for (input, target) in [(12.0f32, 0), (30.0, 0), (-30.0, 1)] {
        let request = json!({"inputs": ["y"], "outputs": ["y"], "values": [input], "targets": [target],
                             "loss": "LOSS_CROSS_ENTROPY", "learning_rate": 0});
        let loss = api.call("Train", request)["loss"].as_f64().unwrap();
        assert_close(&[loss as f32], &[input.abs().exp().ln_1p()], 1e-5);
    }
}

#[test]
fn the_seed_chooses_the_order_and_every_sample_is_taken_once() {
    let cluster = Cluster::serve();
    let train = |name: &str, fields: Value| {
        let net = specimen::build(&cluster, name);
        let last = net.call("Train", with(&specimen::request(30, 1), fields));
        (specimen::weights(&net), last["loss"].as_f64().unwrap() as f32)
    };
    let by_default = train("default-seed", json!({}));
    assert!(train("same-seed", json!({"seed": 1})) == by_default);
    assert!(train("other-seed", json!({"seed": 2})).0 != by_default.0);
    assert!(train("in-order", json!({"shuffle": false})).0 != by_default.0);
    let [shuffled, in_order] = [true, false].map(|shuffle| {
        train(&format!("still-{shuffle}"), json!({"shuffle": shuffle, "learning_rate": 1e-20})).1
    });
    assert_close(&[shuffled], &[in_order], 1e-6);
}

#[test]
fn training_leaves_the_clock_and_the_state_and_acts_from_the_next_tick() {
    let cluster = Cluster::start(2);
    let net = cluster.spread("net");
    net.apply(json!([
        {"spawn": {"name": "x", "model": "linear", "count": 2}},
        {"spawn": {"name": "y", "model": "linear"}},
        {"connect": {"source": "x", "target": "y"}},
        {"pass": {"neurons": ["x"], "values": [1, 2]}},
    ]));
    let request = json!({"inputs": ["x"], "outputs": ["y"], "values": [3, 1], "targets": [9], "learning_rate": 0.5});
    assert_eq!(net.call("Train", request)["time_ms"], 0.1);
    assert_eq!(
        (net.time_ms(), net.read("x", ""), net.read("y", "")),
        (0.1, vec![1.0, 2.0], vec![1.5])
    );
    let (weights, bias) = (synapse_weights(&net), net.read("y", "bias")[0]);
    assert!(weights[0] > 0.9 && bias > 0.4);
    net.call("Run", json!({"ticks": 1}));
    assert_close(&net.read("y", ""), &[weights[0] + 2.0 * weights[1] + bias], 1e-6);
}

#[test]
fn glorot_and_he_weights_have_their_spread() {
    let cluster = Cluster::serve();
    let kernel = json!({"input_shape": [3, 3], "kernel_shape": [3], "input_channels": 20});
    for (rule, sources, targets, fan_in, fan_out) in [
        (json!({"all_to_all": {}}), 120, 40, 120.0, 40.0),
        (json!({"in_degree": 30}), 300, 150, 30.0, 15.0),
        (json!({"out_degree": 30}), 150, 50, 90.0, 30.0),
        (json!({"probability": 0.25}), 200, 100, 50.0, 25.0),
        (json!({"convolution": kernel}), 180, 30, 180.0, 270.0),
    ] {
        for kind in ["glorot", "he"] {
            let net = cluster.spread("net");
            let connect = json!({"source": "x", "target": "y", "weight_from": {kind: {}}});
            net.apply(json!([
                {"spawn": {"name": "x", "count": sources}},
                {"spawn": {"name": "y", "count": targets}},
                {"connect": with(&connect, rule.clone())},
            ]));
            let weights = Vec::from_iter(synapse_weights(&net).into_iter().map(f64::from));
            let bound = f64::sqrt(6.0 / (fan_in + fan_out));
            let spread = if kind == "he" { f64::sqrt(2.0 / fan_in) } else { bound / 3f64.sqrt() };
            let moment = |power| {
                weights.iter().map(|it| (it / spread).powi(power)).sum::<f64>()
                    / weights.len() as f64
            };
            // Each bound is over three standard errors of 4,500 draws.
            let moments = [moment(1), moment(2), moment(4)];
            let kurtosis = if kind == "he" { 3.0 } else { 1.8 };
            let fits = moments[0].abs() < 0.05
                && (moments[1] - 1.0).abs() < 0.07
                && (moments[2] - kurtosis).abs() < 0.5;
            assert!(fits, "{kind} {rule}: {moments:?}");
            assert!(kind == "he" || weights.iter().all(|it| it.abs() <= bound * 1.000_001));
            net.call("DeleteNetwork", json!({}));
        }
    }
}
