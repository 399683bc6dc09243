//! The everyday calls give the documented values.

use serde_json::{Value, json};
use tonic::Code;

use crate::harness::{Api, Cluster, assert_close, floats, outputs, spikes};

fn names<'a>(entries: &'a Value, field: &str) -> Vec<&'a str> {
    entries.as_array().unwrap().iter().map(|entry| entry[field].as_str().unwrap()).collect()
}

fn three_perceptrons(api: &Api) {
    for number in 1..=3 {
        let (name, node) = (format!("n{number}"), format!("node-{number}"));
        let group = &api.call("Spawn", json!({"name": name, "node": node}))["group"];
        assert_eq!(group["name"], name);
        assert_eq!((&group["model"], &group["count"]), (&json!("sigmoid"), &json!(1)));
        assert_eq!(group["nodes"], json!([node]));
    }
    assert_eq!(api.call("Connect", json!({"source": "n1", "target": "n2"}))["synapses"], 1);
    api.call("Connect", json!({"source": "n1", "target": "n3"}));

    let reply = api.call("Pass", json!({"neurons": ["n1"], "values": [0.5]}));
    assert_eq!(reply["time_ms"], 0.1);
    assert_eq!(names(&reply["outputs"], "neurons"), ["n2", "n3"]);
    assert_close(&outputs(&reply), &[0.562177; 2], 1e-6);
    let reply = api.call("Pass", json!({"neurons": ["n1"], "values": [1]}));
    assert_close(&outputs(&reply), &[0.622459; 2], 1e-6);
    let reply = api.call("Stimulate", json!({"neurons": ["n2"], "source": "n1", "values": [0]}));
    assert_eq!((outputs(&reply), &reply["time_ms"]), (vec![0.5], &json!(0.3)));

    let reply = api.call("Terminate", json!({"neurons": ["n2"]}));
    assert_eq!((&reply["neurons"], &reply["synapses"]), (&json!(1), &json!(1)));
    api.refused("Read", json!({"neurons": ["n2"]}), Code::NotFound, &["n2"]);
    assert_close(&api.read("n3", ""), &[0.622459], 1e-6);
}

#[test]
fn three_perceptrons_on_three_nodes() {
    let cluster = Cluster::start(3);
    three_perceptrons(&cluster);
    let nodes = cluster.call("ListNodes", json!({}))["nodes"].take();
    let loads = nodes.as_array().unwrap().iter().map(|n| json!([n["neurons"], n["synapses"]]));
    assert_eq!(Value::from_iter(loads), json!([[1, 0], [0, 0], [1, 1]]));
}

#[test]
fn neurons_that_take_the_place_of_terminated_ones_after_a_reset_step_once() {
    let cluster = Cluster::start(1);
    for name in ["gone", "kept"] {
        cluster.call("Spawn", json!({"name": name, "model": "linear", "count": 4}));
    }
    cluster.call("Run", json!({"ticks": 1}));
    cluster.call("Terminate", json!({"neurons": ["gone"]}));
    cluster.call("Reset", json!({}));
    cluster.call("Spawn", json!({"name": "new", "model": "softmax", "count": 4}));
    cluster.call("Run", json!({"ticks": 1}));
    assert_eq!(cluster.read("new", ""), [0.25; 4]);
}

#[test]
fn spoken_spikes_add_by_ascending_delay() {
    let cluster = Cluster::start(1);
    cluster.call("Spawn", json!({"name": "s", "model": "spike_source"}));
    cluster.call("Spawn", json!({"name": "t", "model": "linear"}));
    for (weight, delay) in [(1.0, 3), (1e8, 2), (-1e8, 1)] {
        let connect = json!({"source": "s", "target": "t", "weight": weight, "delay_ticks": delay});
        cluster.call("Connect", connect);
    }
    let speak = json!({"neurons": ["t"], "source": "s", "values": [1], "read": ["t"]});
    assert_eq!(outputs(&cluster.call("Stimulate", speak)), [1.0]);
}

#[test]
fn spikes_of_both_signs_add_into_a_fly_neuron_in_order_of_creation() {
    let cluster = Cluster::start(1);
    cluster.call("Spawn", json!({"name": "s", "model": "spike_source"}));
    cluster.call("Spawn", json!({"name": "t", "model": "fly_lif"}));
    let pairs = json!({"sources": [0, 0, 0], "targets": [0, 0, 0]});
    let weights = json!({"list": {"values": [-1e8, 1e8, 1]}});
    let connect = json!({"source": "s", "target": "t", "pairs": pairs, "weight_from": weights});
    cluster.call("Connect", connect);
    cluster.call("Stimulate", json!({"neurons": ["t"], "source": "s", "values": [1]}));
    assert_eq!(cluster.read("t", "g"), [1.0]);
}

#[test]
fn a_node_serves_the_api_on_its_own_port() {
    let cluster = Cluster::start(3);
    let api = cluster.nodes[1].api();
    three_perceptrons(&api);
    assert_eq!(api.call("ListNodes", json!({}))["nodes"][1]["address"], cluster.nodes[1].address);
    assert_eq!(api.call("Run", json!({"ticks": 7}))["time_ms"], 1.0);
    let answer = api.session().ask(&json!({"get_network": {}}));
    assert_eq!(answer["get_network"], cluster.call("GetNetwork", json!({})));
    let mut watch = api.stream("Watch", json!({"record": ["n3"]})).unwrap();
    assert_eq!(watch.next().unwrap().unwrap()["time_ms"], 1.0);
}

#[test]
fn a_neuron_has_weights_of_its_own() {
    let api = Cluster::serve();
    let stimulate = |neuron: &str, values: Value| {
        outputs(&api.call("Stimulate", json!({"neurons": [neuron], "values": values})))
    };
    api.apply(json!([
        {"spawn": {"name": "n", "model": "tanh", "weights": [0.8, 0.5], "params": {"bias": 0.3}}},
        {"spawn": {"name": "d", "model": "linear", "weights": [8, 7, 9, 7, 0]}},
    ]));
    assert_close(&stimulate("n", json!([0.6, -0.5])), &[0.485381], 1e-6);
    assert_eq!(stimulate("d", json!([3, 6, 9, 10, 3])), [24.0 + 42.0 + 81.0 + 70.0]);

    let group = &api.call("Spawn", json!({"name": "r", "model": "tanh", "inputs": 3}))["group"];
    let (weights, bias) = (floats(&group["weights"]), floats(&group["biases"]));
    assert_eq!((&weights, &bias), (&api.read("r", "weights"), &api.read("r", "bias")));
    assert!(weights.iter().chain(&bias).all(|w| w.abs() <= 1.0 && *w != 0.0));
    let expected = (weights[0] + 0.5 * weights[1] - weights[2] + bias[0]).tanh();
    assert_close(&stimulate("r", json!([1, 0.5, -1])), &[expected], 1e-6);
}

#[test]
fn dot_products_from_two_nodes_add_up_on_a_third() {
    let api = Cluster::start(3);
    let results = api.apply(json!([
        {"spawn": {"name": "a", "model": "linear", "weights": [2, 1, 10, 1, 7], "node": "node-1"}},
        {"spawn": {"name": "b", "model": "linear", "weights": [2, 8, 8, 0, 3], "node": "node-2"}},
        {"spawn": {"name": "sum", "model": "linear", "node": "node-3"}},
        {"connect": {"source": "a", "target": "sum", "weight": 1}},
        {"connect": {"source": "b", "target": "sum", "weight": 1}},
        {"stimulate": {"neurons": ["a", "b"], "values": [10, 10, 6, 1, 8, 0, 9, 3, 5, 3]}},
    ]));
    assert_eq!(outputs(&results[5]["stimulate"]), [147.0, 105.0, 252.0]);
}

#[test]
fn threshold_neurons_compute_xor_for_four_rows() {
    let cluster = Cluster::start(2);
    let results = cluster.spread("xor").apply(json!([
        {"spawn": {"name": "x", "model": "linear", "count": 2}},
        {"spawn": {"name": "hidden", "model": "threshold", "count": 2,
                   "vary": {"threshold": {"list": {"values": [1, 2]}}}}},
        {"spawn": {"name": "y", "model": "threshold", "params": {"threshold": 1}}},
        {"connect": {"source": "x", "target": "hidden", "weight": 1}},
        {"connect": {"source": "hidden", "target": "y", "weight_from": {"list": {"values": [1, -1]}}}},
        {"pass": {"neurons": ["x"], "rows": 4, "values": [0, 0, 0, 1, 1, 0, 1, 1]}},
    ]));
    assert_eq!(outputs(&results[5]["pass_values"]), [0.0, 1.0, 1.0, 0.0]);
}

#[test]
fn a_spiking_network_runs_and_takes_updates() {
    let cluster = Cluster::start(2);
    let api = cluster.spread("cuba");
    let group = api.call(
        "Spawn",
        json!({"name": "exc", "model": "iaf_psc_exp", "count": 3200,
               "params": {"tau_m": 20, "E_L": -49},
               "vary": {"V_m": {"uniform": {"min": -60, "max": -50}}}}),
    );
    assert_eq!(group["group"]["nodes"], json!(["node-1", "node-2"]));
    let made = api.call(
        "Connect",
        json!({"source": "exc", "target": "exc", "probability": 0.02, "weight": 20.25,
               "delay_ms": 0.1}),
    );
    let replies = api.collect("Run", json!({"duration_ms": 100, "record": ["exc"]}));
    let fired = spikes(&replies, "exc");
    assert!(fired.len() > 3200 && fired.is_sorted(), "{} spikes", fired.len());
    assert_eq!(replies.iter().position(|reply| reply["done"] == true), Some(replies.len() - 1));

    let potentials = api.read("exc[0:3]", "V_m");
    assert!(potentials.len() == 3 && potentials.iter().all(|v| (-70.0..-55.0).contains(v)));
    api.call("Update", json!({"neurons": ["exc[0]"], "params": {"I_e": 200}}));
    assert_eq!(api.read("exc[0:2]", "I_e"), [200.0, 0.0]);
    let network = api.call("GetNetwork", json!({}));
    assert_eq!((&network["time_ms"], &network["neurons"]), (&json!(100.0), &json!(3200)));
    assert_eq!(network["synapses"], made["synapses"]);
}

#[test]
fn a_spike_is_counted_in_one_reply_only() {
    let api = Cluster::serve();
    api.call("Spawn", json!({"name": "n", "model": "iaf_psc_exp"}));
    let counts = [(1, 1), (1, 0), (0, 3), (0, 1)].map(|(value, ticks)| {
        let pass = json!({"neurons": ["n"], "values": [value], "ticks": ticks, "read": ["n"]});
        outputs(&api.call("Pass", pass))[0]
    });
    assert_eq!(counts, [1.0, 0.0, 1.0, 0.0]);
}

#[test]
fn selectors_name_neurons_by_index_label_and_id() {
    let cluster = Cluster::start(2);
    let api = cluster.spread("worm");
    let spawned = api.call(
        "Spawn",
        json!({"name": "worm", "model": "linear", "labels": ["AVAL", "AVAR", "ALML", "AVM"],
               "vary": {"bias": {"list": {"values": [10, 11, 12, 13]}}}}),
    );
    let id = spawned["group"]["id"].as_str().unwrap();
    for (part, biases) in [
        ("", &[10.0, 11.0, 12.0, 13.0][..]),
        ("[2]", &[12.0]),
        ("[1:3]", &[11.0, 12.0]),
        ("[3,0,2]", &[13.0, 10.0, 12.0]),
        ("/AVAR", &[11.0]),
        ("/AVM,AVAL", &[13.0, 10.0]),
    ] {
        assert_eq!(api.read(&format!("worm{part}"), "bias"), biases);
        assert_eq!(api.read(&format!("{id}{part}"), "bias"), biases);
    }
    api.call("Connect", json!({"source": "worm/AVM", "target": "worm[0]", "delay_ms": 0.3}));
    let synapse =
        json!({"source": "worm/AVM", "target": "worm/AVAL", "weight": 0.5, "delay_ms": 0.3});
    assert_eq!(api.synapses(), [synapse]);

    api.call("Terminate", json!({"neurons": ["worm/AVAR"]}));
    assert_eq!(api.read("worm", "bias"), [10.0, 0.0, 12.0, 13.0]);
    let listed = json!(api.list("ListNeurons", "neurons", json!({"page_size": 2})));
    assert_eq!(names(&listed, "label"), ["AVAL", "ALML", "AVM"]);
    assert_eq!(names(&listed, "node"), ["node-1", "node-2", "node-2"]);
}

#[test]
fn networks_are_listed_and_deleted() {
    let api = Cluster::serve();
    let listed = || json!(api.list("ListNetworks", "networks", json!({"page_size": 2})));
    for network in ["z", "a", "m"] {
        api.spread(network).call("Spawn", json!({"count": 3}));
    }
    api.call("Spawn", json!({}));
    assert_eq!(names(&listed(), "network"), ["a", "default", "m", "z"]);
    api.call("DeleteNetwork", json!({"network": "m"}));
    api.call("DeleteNetwork", json!({"network": "default"}));
    assert_eq!(names(&listed(), "network"), ["a", "default", "z"]);
    assert_eq!(api.call("GetNetwork", json!({}))["neurons"], 0);
    assert_eq!(api.call("ListNodes", json!({}))["nodes"][0]["neurons"], 6);
}

#[test]
fn every_model_starts_with_its_listed_defaults() {
    let api = Cluster::serve();
    let models = api.call("ListModels", json!({}))["models"].take();
    assert!(names(&models, "name").contains(&"iaf_psc_exp"));
    for model in models.as_array().unwrap() {
        let name = model["name"].as_str().unwrap();
        api.call("Spawn", json!({"name": name, "model": name}));
        for parameter in model["parameters"].as_array().unwrap() {
            let default = parameter["default_value"].as_f64().unwrap() as f32;
            let read = api.read(name, parameter["name"].as_str().unwrap());
            assert_eq!(read, [default], "{name}: {parameter}");
        }
    }
}
