//! Everything under examples/ does what its README says.

#[path = "../../examples/motor/control.rs"]
mod control;

use std::fs;

use control::{Cut, Layers};
use neurond::{
    client::Client,
    formats::network_file,
    proto::v1::{
        self as pb,
        command::Kind,
        connect_request::{Rule, Weights},
    },
};
use serde_json::{Value, json};

use crate::{
    cli::{Folder, run_json, succeeds},
    harness::{Cluster, assert_close, floats, neurond, outputs, runtime},
};

fn commands(file: &str) -> Vec<Kind> {
    let file = network_file::parse(&fs::read_to_string(file).unwrap()).unwrap();
    file.steps.into_iter().map(|step| step.command).collect()
}

fn rate_hz(summary: &Value) -> f64 {
    summary["rate_hz"].as_f64().unwrap()
}

#[test]
fn xor_prints_its_truth_table() {
    let (out, _) = succeeds(&mut neurond(&["run", "examples/xor.yaml"]));
    let expected = "0.1 ms  y: 0\n0.2 ms  y: 1\n0.3 ms  y: 1\n0.4 ms  y: 0\n\
                    xor: 5 neurons, 6 synapses on 1 node\n";
    assert!(out.starts_with(expected), "{out}");
}

#[test]
fn brunel_fires_at_its_known_rate_on_three_nodes() {
    let (_, summary) = run_json(&["examples/brunel.yaml", "--nodes", "3"]);
    assert_eq!(
        json!(["neurons", "synapses", "nodes"].map(|key| &summary[key])),
        json!([12_500, 15_625_000, 3])
    );
    assert!((36.0..39.0).contains(&rate_hz(&summary)), "{summary}");
}

#[test]
fn cuba_fires_at_its_known_rate() {
    let (_, summary) = run_json(&["examples/cuba.yaml"]);
    assert_eq!((&summary["neurons"], &summary["sim_ms"]), (&json!(4000), &json!(10_000.0)));
    // Five standard deviations of the binomial count.
    assert!(summary["synapses"].as_u64().unwrap().abs_diff(320_000) < 2800, "{summary}");
    assert!((5.0..6.0).contains(&rate_hz(&summary)), "{summary}");
}

#[test]
fn the_large_examples_describe_their_published_sizes() {
    for (file, expected) in [
        ("examples/microcircuit.yaml", (77_169, 298_880_970)),
        ("examples/sparse1m.yaml", (1_000_000, 80_000_000)),
    ] {
        let (mut sizes, mut synapses) = (std::collections::HashMap::new(), 0);
        for command in commands(file) {
            match command {
                Kind::Spawn(spawn) => {
                    sizes.insert(spawn.name.clone(), u64::from(spawn.count()));
                }
                Kind::Connect(connect) => match connect.rule {
                    Some(Rule::Total(total)) => synapses += total,
                    Some(Rule::InDegree(degree)) => {
                        synapses += u64::from(degree) * sizes[&connect.target]
                    }
                    rule => panic!("{file}: {rule:?}"),
                },
                _ => {}
            }
        }
        assert_eq!((sizes.values().sum::<u64>(), synapses), expected, "{file}");
    }
}

#[test]
#[ignore = "takes minutes without --release, and 3 GB"]
fn the_microcircuit_fires_as_in_nest() {
    let (_, summary) = run_json(&["examples/microcircuit.yaml"]);
    assert_eq!(summary["synapses"], 298_880_970);
    for (group, nest_hz) in [0.90, 2.93, 4.36, 5.85, 7.35, 8.57, 1.11, 7.79].into_iter().enumerate()
    {
        assert!((rate_hz(&summary["groups"][group]) / nest_hz - 1.0).abs() < 0.1, "{summary}");
    }
}

#[test]
#[ignore = "takes a minute without --release"]
fn a_million_sparse_neurons_fire() {
    let (_, summary) = run_json(&["examples/sparse1m.yaml"]);
    assert_eq!(summary["synapses"], 80_000_000);
    assert!((4.0..8.0).contains(&rate_hz(&summary)), "{summary}");
}

#[test]
fn brief_cold_feels_hot_to_the_mcculloch_pitts_network() {
    let [steps, links, nodes] = ["steps.yaml", "links.csv", "nodes.csv"]
        .map(|file| format!("examples/mcculloch_pitts/{file}"));
    let (lines, _) = run_json(&[
        &steps,
        "--import",
        &links,
        "--node-table",
        &nodes,
        "--model",
        "threshold",
        "--group",
        "skin",
    ]);
    let [heat, cold, feels_hot, feels_cold] =
        [0, 1, 2, 3].map(|output| floats(&lines[0]["outputs"][output]["values"]));
    assert_eq!(heat.len(), 12);
    for t in 0..heat.len() {
        let was = |input: &[f32], ago: usize| t >= ago && input[t - ago] == 1.0;
        assert_eq!(
            feels_hot[t] == 1.0,
            was(&heat, 1) || (was(&cold, 3) && !was(&cold, 2)),
            "tick {t}"
        );
        assert_eq!(feels_cold[t] == 1.0, was(&cold, 1) && was(&cold, 2), "tick {t}");
    }
    assert_eq!((feels_hot[3], feels_hot[6], feels_cold[10]), (1.0, 1.0, 1.0));
}

#[test]
fn the_coincidence_detector_ignores_lone_bursts_and_distant_pairs() {
    let folder = Folder::new();
    let spikes = folder.path("spikes.csv");
    run_json(&["examples/coincidence.yaml", "--spikes", &spikes]);
    let spikes = fs::read_to_string(spikes).unwrap();
    let detected: Vec<_> =
        spikes.lines().filter_map(|line| line.strip_suffix(",detector,0")).collect();
    assert_eq!(detected, ["10.6", "71.1"]);
}

#[test]
fn the_edge_detector_finds_both_sides_of_the_corner() {
    let (lines, _) = run_json(&["examples/edges.yaml"]);
    let rows: Vec<_> = lines[1..].iter().map(outputs).collect();
    // The bright corner starts at row 2, column 3.
    let bright = |row: usize, column: usize| f32::from(u8::from(row >= 2 && column >= 3));
    let smooth = |line: &dyn Fn(usize) -> f32| line(0) + 2.0 * line(1) + line(2);
    for (y, row) in rows.iter().enumerate() {
        let across = (0..4).map(|x| smooth(&|k| bright(y + k, x + 2) - bright(y + k, x)));
        let down = (0..4).map(|x| smooth(&|k| bright(y + 2, x + k) - bright(y, x + k)));
        assert_eq!(*row, across.chain(down).collect::<Vec<_>>(), "row {y}");
    }
    assert_eq!(rows.len(), 4);
}

#[test]
fn the_lstm_cell_follows_the_textbook_equations() {
    let commands = commands("examples/lstm.yaml");
    let matrix = |source: &str, gate: &str| {
        let found = commands.iter().find_map(|command| match command {
            Kind::Connect(c) if c.source == source && c.target == gate => c.weights.clone(),
            _ => None,
        });
        match found {
            Some(Weights::WeightFrom(pb::Distribution {
                kind: Some(pb::distribution::Kind::List(list)),
            })) => list.values,
            _ => panic!("no matrix from {source} to {gate}"),
        }
    };
    let Some(Kind::PassValues(pass)) = commands.last() else { panic!("the last step is no pass") };
    let sigmoid = |x: f64| 1.0 / (1.0 + (-x).exp());
    let (mut h, mut c) = ([0.0; 2], [0.0; 2]);
    let (mut all_h, mut all_c) = (Vec::new(), Vec::new());
    for x in pass.values.chunks(2) {
        let previous = h;
        for unit in 0..2 {
            let [i, f, o, g] =
                [("i", 0.1), ("f", 1.0), ("o", -0.2), ("g", 0.05)].map(|(gate, bias)| {
                    let (w, u) = (matrix("x", gate), matrix("h", gate));
                    let term = |k: usize| {
                        w[2 * unit + k] * f64::from(x[k]) + u[2 * unit + k] * previous[k]
                    };
                    term(0) + term(1) + bias
                });
            c[unit] = sigmoid(f) * c[unit] + sigmoid(i) * g.tanh();
            h[unit] = sigmoid(o) * c[unit].tanh();
        }
        all_h.extend(h.map(|value| value as f32));
        all_c.extend(c.map(|value| value as f32));
    }
    let (lines, _) = run_json(&["examples/lstm.yaml"]);
    assert_close(&outputs(&lines[0]), &[all_h, all_c].concat(), 1e-6);
}

fn motor_trials<const N: usize>(layers: Layers, cuts: [Option<Cut>; N]) -> [control::Trial; N] {
    let cluster = Cluster::serve();
    let client = runtime().block_on(Client::connect(&cluster.coordinator.url(), None)).unwrap();
    cuts.map(|cut| runtime().block_on(control::trial(&client, layers, cut)).unwrap())
}

#[track_caller]
fn assert_errors(trial: &control::Trial, range: std::ops::Range<f64>) {
    let errors = trial.settled_errors;
    assert!(errors.iter().all(|error| range.contains(error)), "{errors:?}");
}

#[test]
fn one_layer_holds_the_motor_only_with_feedback() {
    let [whole, cut] = motor_trials(Layers::One, [None, Some(Cut::Speed)]);
    assert_errors(&whole, 0.0..0.04);
    assert_errors(&cut, 0.5..f64::INFINITY);
}

#[test]
fn two_layers_hold_the_motor_and_limit_its_current_only_with_feedback() {
    let [whole, no_speed, no_current] =
        motor_trials(Layers::Two, [None, Some(Cut::Speed), Some(Cut::Current)]);
    assert_errors(&whole, 0.0..0.04);
    assert_errors(&no_speed, 0.15..f64::INFINITY);
    assert_errors(&no_current, 0.5..f64::INFINITY);
    assert!(whole.peak_current_a < 7.0 && no_current.peak_current_a > 10.0);
}
