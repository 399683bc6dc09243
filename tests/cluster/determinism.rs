//! Large networks give the same bits on any cluster and with any vector width.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::harness::{Cluster, Dice, neurond, outputs};

/// The example with every Run cut to `duration_ms`.
fn shortened(example: &str, duration_ms: u32) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples").join(example);
    let text = fs::read_to_string(path).unwrap();
    let mut parts = text.split("duration_ms: ");
    let head = parts.next().unwrap().to_owned();
    let tails = parts.map(|part| part.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.'));
    tails.fold(head, |text, tail| format!("{text}duration_ms: {duration_ms}{tail}"))
}

fn assert_one_answer(example: &str, duration_ms: u32) {
    let folder = tempfile::tempdir().unwrap();
    let (file, spikes) = (folder.path().join(example), folder.path().join("spikes.csv"));
    fs::write(&file, shortened(example, duration_ms)).unwrap();
    let spike_file = |nodes: &str, threads: &str, width: &str| {
        let mut command = neurond(&["run", "--nodes", nodes, "--threads", threads]);
        command.arg(&file).arg("--spikes").arg(&spikes).env("NEUROND_SIMD", width);
        let output = command.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let written = fs::read_to_string(&spikes).unwrap();
        fs::remove_file(&spikes).unwrap();
        written
    };
    let best = neurond::numeric::simd::name();
    let reference = spike_file("1", "1", best);
    assert!(reference.lines().count() > 1000, "too few spikes to compare");
    for (nodes, threads) in [("2", "1"), ("3", "1"), ("1", "2"), ("3", "2")] {
        assert!(
            spike_file(nodes, threads, best) == reference,
            "{nodes} nodes of {threads} threads"
        );
    }
    for width in neurond::numeric::simd::available().into_iter().filter(|&width| width != best) {
        assert!(spike_file("1", "2", width) == reference, "{width}");
    }
}

#[test]
fn cuba_has_one_answer() {
    assert_one_answer("cuba.yaml", 200);
}

#[test]
fn brunel_has_one_answer() {
    assert_one_answer("brunel.yaml", 50);
}

#[test]
fn wide_layers_give_the_same_bits_on_several_threads_in_a_batch_or_row_by_row() {
    const ROWS: usize = 40;
    let mut threaded = Cluster::start(0);
    threaded.add_node("node-1", 2);
    threaded.add_node("node-2", 3);
    let mut dice = Dice::new(1);
    let images: Vec<_> = (0..ROWS * 400).map(|_| dice.between(-1.0, 1.0)).collect();
    let classify = |cluster: &Cluster, rows: usize| {
        let api = cluster.spread(&format!("by-{rows}"));
        let weights = json!({"normal": {"std": 0.1}});
        api.apply(json!([
            {"spawn": {"name": "image", "model": "linear", "count": 400}},
            {"spawn": {"name": "maps", "model": "gelu", "count": 324 * 40}},
            {"spawn": {"name": "hidden", "model": "tanh", "count": 1100}},
            {"spawn": {"name": "classes", "model": "softmax", "count": 10}},
            {"connect": {"source": "image", "target": "maps", "weight_from": weights,
                         "convolution": {"input_shape": [20, 20], "kernel_shape": [3]}}},
            {"connect": {"source": "maps", "target": "hidden", "in_degree": 20, "weight_from": weights}},
            {"connect": {"source": "image", "target": "hidden", "weight_from": weights}},
            {"connect": {"source": "hidden", "target": "classes", "weight_from": weights}},
        ]));
        let pass = |values| json!({"neurons": ["image"], "rows": rows, "values": values});
        let replies = images.chunks(rows * 400).map(|values| api.call("Pass", pass(values)));
        replies.flat_map(|reply| outputs(&reply)).collect::<Vec<_>>()
    };
    let reference = classify(&Cluster::serve(), 1);
    assert!(reference.len() == ROWS * 10 && reference[..10] != reference[10..20]);
    for rows in [1, ROWS] {
        assert_eq!(classify(&threaded, rows), reference, "{rows} rows at a time");
    }
}

/// From the second batch on, a lone shard knows that it pays to divide the rows among cores.
#[test]
fn rows_divided_among_cores_give_the_same_bits_and_leave_the_last_row_standing() {
    const WIDTH: usize = 100;
    let mut dice = Dice::new(2);
    let values: Vec<_> = (0..500 * WIDTH).map(|_| dice.between(-1.0, 1.0)).collect();
    let answers = |threads| {
        let mut cluster = Cluster::start(0);
        cluster.add_node("node-1", threads);
        let (api, weights) = (cluster.spread("net"), json!({"glorot": {}}));
        api.apply(json!([
            {"spawn": {"name": "x", "model": "linear", "count": WIDTH}},
            {"spawn": {"name": "hidden", "model": "tanh", "count": 600}},
            {"spawn": {"name": "y", "model": "softmax", "count": 5}},
            {"connect": {"source": "x", "target": "hidden", "weight_from": weights}},
            {"connect": {"source": "hidden", "target": "y", "in_degree": 50, "weight_from": weights}},
        ]));
        let mut answers = Vec::new();
        for (call, rows) in [("Pass", 64), ("Pass", 500), ("Stimulate", 301), ("Pass", 97)] {
            let values = &values[..rows * WIDTH];
            let request = json!({"neurons": ["x"], "rows": rows, "values": values, "read": ["y"]});
            answers.push(outputs(&api.call(call, request)));
            let weight = rows as f64 / 1000.0;
            api.call("Update", json!({"source": "x[0]", "target": "hidden", "weight": weight}));
            api.call("Run", json!({"ticks": 1}));
            answers.push(outputs(&api.call("Read", json!({"neurons": ["hidden"]}))));
        }
        answers
    };
    let reference = answers(1);
    assert_ne!(reference[2][..5], reference[2][5..10]);
    for threads in [2, 5] {
        assert!(answers(threads) == reference, "{threads} threads");
    }
}
