//! One network with every kind of weight that Train changes, and a task for it.

use serde_json::{Value, json};

use crate::harness::{Api, Dice};

const GROUPS: [&str; 6] = ["image", "sensor", "maps", "hidden", "memory", "classes"];
const COLUMNS: usize = 16 + 2 * 3;
const LENGTH: usize = 3;

pub fn commands() -> Value {
    let (glorot, he) = (json!({"glorot": {}}), json!({"he": {}}));
    json!([
        {"spawn": {"name": "image", "model": "linear", "count": 16}},
        {"spawn": {"name": "sensor", "model": "tanh", "count": 2, "inputs": 3}},
        {"spawn": {"name": "maps", "model": "relu", "count": 18}},
        {"spawn": {"name": "hidden", "model": "gelu", "count": 20}},
        {"spawn": {"name": "memory", "model": "leaky", "activation": "tanh", "count": 5,
                   "params": {"tau": 0.3}}},
        {"spawn": {"name": "classes", "model": "softmax", "count": 3}},
        {"connect": {"source": "image", "target": "maps", "weight_from": he,
                     "convolution": {"input_shape": [4, 4], "kernel_shape": [2]}}},
        {"connect": {"source": "maps", "target": "hidden", "weight_from": glorot}},
        {"connect": {"source": "sensor", "target": "hidden", "probability": 0.6, "weight_from": he}},
        {"connect": {"source": "hidden", "target": "memory", "in_degree": 8, "weight_from": glorot}},
        {"connect": {"source": "memory", "target": "memory", "delay_ticks": 1, "weight": 0.1}},
        {"connect": {"source": "memory", "target": "classes", "weight_from": glorot}},
        {"connect": {"source": "hidden[0:6]", "target": "classes", "total": 20, "weight_from": glorot}},
    ])
}

pub fn build(api: &Api, network: &str) -> Api {
    let net = api.spread(network);
    net.apply(commands());
    net
}

/// Shuffled Adam, learning which of the first three pixels of a sequence is the brightest.
pub fn request(sequences: usize, epochs: u64) -> Value {
    let mut dice = Dice::new(5);
    let values = Vec::from_iter((0..sequences * LENGTH * COLUMNS).map(|_| dice.between(-1.0, 1.0)));
    let one_hot = |sequence: &[f64]| {
        let brightest = (0..3).max_by(|&a, &b| sequence[a].total_cmp(&sequence[b]));
        [0, 1, 2].map(|class| u8::from(Some(class) == brightest))
    };
    let targets = Vec::from_iter(values.chunks(LENGTH * COLUMNS).flat_map(one_hot));
    json!({"inputs": ["image", "sensor"], "outputs": ["classes"], "rows": sequences * LENGTH,
           "values": values, "targets": targets, "sequence_length": LENGTH, "batch": 8,
           "epochs": epochs, "learning_rate": 0.01, "loss": "LOSS_CROSS_ENTROPY"})
}

/// Reads of all that Train changes apart from synapses.
pub fn reads() -> Value {
    json!([{"read": {"neurons": GROUPS, "variable": "bias"}},
           {"read": {"neurons": ["sensor"], "variable": "weights"}}])
}

/// All that Train changes.
pub fn weights(net: &Api) -> Value {
    let mut reads = net.apply(reads());
    let reads = Vec::from_iter((0..2).map(|at| reads[at]["read"]["outputs"].take()));
    json!([net.synapses(), reads])
}

pub fn trained_epochs(net: &Api) -> u64 {
    net.call("GetNetwork", json!({}))["trained_epochs"].as_u64().unwrap()
}
