//! A refused call has the right code, names the field and the cure, and changes nothing.

use serde_json::{Value, json};
use tonic::Code::{self, *};
use tonic_types::StatusExt;

use crate::harness::{Api, Cluster, outputs};

fn small_network() -> Cluster {
    let cluster = Cluster::serve();
    cluster.apply(json!([
        {"spawn": {"name": "input", "model": "linear", "count": 3, "labels": ["a", "b", "c"]}},
        {"spawn": {"name": "output", "weights": [1, 2], "count": 2}},
        {"spawn": {"name": "cells", "model": "iaf_psc_exp", "count": 4}},
        {"spawn": {"name": "clock", "model": "spike_source"}},
        {"connect": {"source": "input", "target": "output"}},
        {"pass": {"neurons": ["input"], "values": [1, 2, 3], "ticks": 10}},
    ]));
    cluster
}

fn snapshot(api: &Api) -> Value {
    let read = |neurons, variable| api.read(neurons, variable);
    json!([
        api.call("ListNetworks", json!({})),
        api.call("GetNetwork", json!({})),
        api.synapses(),
        [read("output", ""), read("output", "bias"), read("cells", "V_m"), read("cells", "tau_m")],
    ])
}

/// Each case is `[request, the field at fault, words of the message...]`, laid over `base`.
#[track_caller]
fn check(api: &Api, method: &str, code: Code, base: Value, cases: Value) {
    let before = snapshot(api);
    for case in cases.as_array().unwrap() {
        let mut request = base.clone();
        request.as_object_mut().unwrap().extend(case[0].as_object().unwrap().clone());
        let words: Vec<_> = case.as_array().unwrap()[1..].iter().flat_map(Value::as_str).collect();
        let status = api.refused(method, request, code, &words);
        assert!(status.message().starts_with(words[0]), "{case}: {}", status.message());
    }
    assert_eq!(snapshot(api), before);
}

#[test]
fn spawn_refuses_bad_requests() {
    let api = small_network();
    let base = json!({"model": "iaf_psc_exp", "count": 2});
    let cases = json!([
        [{"model": "iaf_psc_ex"}, "model", "iaf_psc_exp"],
        [{"params": {"tau_mem": 5}}, "params.tau_mem", "tau_m"],
        [{"params": {"tau_m": 0}}, "params.tau_m"],
        [{"params": {"tau_m": "NaN"}}, "params.tau_m"],
        [{"params": {"I_e": "Infinity"}}, "params.I_e"],
        [{"params": {"V_reset": -40}}, "params.V_reset", "V_th"],
        [{"vary": {"V_m": {"list": {"values": [1, 2, 3]}}}}, "vary.V_m", "3", "2"],
        [{"vary": {"V_m": {"uniform": {"min": 1, "max": 0}}}}, "vary.V_m"],
        [{"vary": {"V_m": {"normal": {"std": -1}}}}, "vary.V_m"],
        [{"vary": {"V_m": {"normal": {"std": 1, "min": 50}}}}, "vary.V_m"],
        [{"vary": {"V_m": {}}}, "vary.V_m"],
        [{"count": 0}, "count"],
        [{"name": "a[0]"}, "name"],
        [{"name": "two\nlines"}, "name"],
        [{"labels": ["x", "x"]}, "labels"],
        [{"labels": ["x"]}, "labels"],
        [{"weights": [1, "NaN"]}, "weights"],
        [{"weights": [1, 2, 3], "inputs": 2}, "weights"],
        [{"spike_times": [{"times_ms": [5]}]}, "spike_times", "spike_source"],
        [{"model": "spike_source", "spike_times": [{"index": 2, "times_ms": [5]}]}, "spike_times"],
        [{"model": "spike_source", "spike_times": [{"times_ms": [0.5]}]}, "spike_times"],
        [{"combine": "max"}, "combine"],
        [{"model": "linear", "combine": "maxx"}, "combine", "max"],
        [{"model": "leaky", "activation": "tanhh"}, "activation", "tanh"],
    ]);
    check(&api, "Spawn", InvalidArgument, base, cases);
    check(&api, "Spawn", AlreadyExists, json!({}), json!([[{"name": "cells"}, "name", "cells"]]));
    check(&api, "Spawn", NotFound, json!({}), json!([[{"network": "nowhere"}, "network"]]));
    check(&api, "Spawn", NotFound, json!({}), json!([[{"node": "node-9"}, "node", "node-1"]]));
}

#[test]
fn connect_refuses_bad_requests() {
    let api = small_network();
    let base = json!({"source": "input", "target": "cells"});
    let cases = json!([
        [{"source": ""}, "source"],
        [{"one_to_one": {}}, "one_to_one", "3", "4"],
        [{"probability": 1.5}, "probability"],
        [{"probability": "NaN"}, "probability"],
        [{"in_degree": 4, "allow_repeats": false}, "in_degree"],
        [{"out_degree": 5, "allow_repeats": false}, "out_degree"],
        [{"total": 13, "allow_repeats": false}, "total"],
        [{"pairs": {"sources": [0, 1], "targets": [0]}}, "pairs"],
        [{"pairs": {"sources": [3], "targets": [0]}}, "pairs.sources"],
        [{"convolution": {"input_shape": [3], "kernel_shape": [4]}}, "convolution"],
        [{"convolution": {"input_shape": [3], "kernel_shape": [2], "stride": [0]}}, "convolution"],
        [{"weight": "NaN"}, "weight"],
        [{"weight": 1e39}, "weight"],
        [{"weight_from": {"list": {"values": [1, 2]}}}, "weight_from", "2", "12"],
        [{"in_degree": 1, "weight_from": {"list": {"values": [1, 2, 3, 4]}}}, "weight_from"],
        [{"delay_ms": -1}, "delay_ms"],
        [{"delay_ms": 0.04}, "delay_ms"],
        [{"target": "clock"}, "target", "spike_source"],
    ]);
    check(&api, "Connect", InvalidArgument, base.clone(), cases);
    check(&api, "Connect", NotFound, base, json!([[{"target": "cels"}, "target", "cells"]]));
}

#[test]
fn selectors_are_checked() {
    let api = small_network();
    let cases = json!([
        [{"neurons": ["inptu"]}, "neurons", "input"],
        [{"neurons": ["input[3]"]}, "neurons", "3"],
        [{"neurons": ["input[0:4]"]}, "neurons"],
        [{"neurons": ["input", "input/d"]}, "neurons[1]", "d"],
    ]);
    check(&api, "Read", NotFound, json!({}), cases.clone());
    check(&api, "Terminate", NotFound, json!({}), cases);
    let cases = json!([
        [{"neurons": []}, "neurons"],
        [{"neurons": [""]}, "neurons"],
        [{"neurons": ["input["]}, "neurons"],
        [{"neurons": ["input[-1]"]}, "neurons"],
        [{"neurons": ["input[2:1]"]}, "neurons"],
        [{"neurons": ["input[1,1]"]}, "neurons"],
        [{"neurons": ["input[0]x"]}, "neurons"],
    ]);
    check(&api, "Terminate", InvalidArgument, json!({}), cases);
    let cases = json!([[{"neurons": ["cells"], "variable": "Vm"}, "variable", "V_m"]]);
    check(&api, "Read", InvalidArgument, json!({}), cases);
}

#[test]
fn inputs_are_checked() {
    let api = small_network();
    let base = json!({"neurons": ["input"], "values": [1]});
    let cases = json!([
        [{"values": [1, 2]}, "values", "2", "3"],
        [{"values": []}, "values"],
        [{"values": [1, "NaN", 3]}, "values"],
        [{"values": [1, 2, 3], "rows": 2}, "values"],
        [{"rows": 0}, "rows"],
        [{"duration_ms": 0.15}, "duration_ms"],
        [{"duration_ms": -1}, "duration_ms"],
    ]);
    check(&api, "Pass", InvalidArgument, base.clone(), cases.clone());
    check(&api, "Stimulate", InvalidArgument, base.clone(), cases);
    let cases = json!([
        [{"neurons": ["output"]}, "values", "2"],
        [{"neurons": ["output"], "source": "input"}, "source"],
        [{"neurons": ["clock"]}, "neurons", "spike_source"],
    ]);
    check(&api, "Stimulate", InvalidArgument, base.clone(), cases);
    check(&api, "Pass", NotFound, base, json!([[{"read": ["nobody"]}, "read"]]));
}

#[test]
fn updates_runs_and_networks_are_checked() {
    let api = small_network();
    let cases = json!([
        [{"neurons": ["cells"], "params": {"tau_m": 5, "C_m": -1}}, "params.C_m"],
        [{"neurons": ["output", "cells"], "params": {"bias": 1}}, "params.bias"],
        [{"neurons": ["output"], "weights": [1, 2, 3]}, "weights"],
        [{"neurons": ["output"], "params": {"bias": 1}, "source": "input", "target": "output",
          "weight": "NaN"}, "weight"],
    ]);
    check(&api, "Update", InvalidArgument, json!({}), cases);
    let cases = json!([
        [{}, "duration_ms"],
        [{"duration_ms": "NaN"}, "duration_ms"],
        [{"ticks": 5, "record": ["input"], "interval_ms": 0}, "interval_ms"],
        [{"ticks": 5, "probes": [{"neurons": "cells", "variable": "v_m"}]}, "probes", "V_m"],
    ]);
    check(&api, "Run", InvalidArgument, json!({}), cases);
    check(&api, "Start", InvalidArgument, json!({}), json!([[{"speed": -1}, "speed"]]));
    check(&api, "Watch", NotFound, json!({}), json!([[{"record": ["nobody"]}, "record"]]));

    let cases = json!([[{"dt_ms": 0}, "dt_ms"], [{"dt_ms": "Infinity"}, "dt_ms"]]);
    check(&api, "CreateNetwork", InvalidArgument, json!({"network": "new"}), cases);
    check(&api, "CreateNetwork", AlreadyExists, json!({}), json!([[{}, "network"]]));
    check(&api, "DeleteNetwork", InvalidArgument, json!({}), json!([[{}, "network"]]));
    check(&api, "ForkNetwork", AlreadyExists, json!({}), json!([[{"name": "default"}, "name"]]));
    let cases = json!([[{"page_token": "rubbish"}, "page_token"]]);
    check(&api, "ListSynapses", InvalidArgument, json!({}), cases.clone());
    check(&api, "ListNeurons", InvalidArgument, json!({}), cases);
}

#[test]
fn a_shared_kernel_is_updated_whole_or_not_at_all() {
    let api = small_network();
    let ends = json!({"source": "cells", "target": "input", "weight": 2});
    let mut connect = ends.clone();
    connect["convolution"] = json!({"input_shape": [4], "kernel_shape": [2]});
    assert_eq!(api.call("Connect", connect)["synapses"], 6);
    let cases = json!([
        [{"target": "input[0]"}, "target", "convolution"],
        [{"pairs": {"sources": [0], "targets": [0]}}, "", "convolution"],
    ]);
    check(&api, "Update", InvalidArgument, ends, cases);
}

#[test]
fn absurd_requests_are_refused() {
    let api = small_network();
    api.call("Spawn", json!({"name": "million", "model": "iaf_psc_delta", "count": 1_000_000}));
    let memory = api.coordinator.resident_bytes();
    let cases = json!([
        [{"count": 4_000_000_000u32}, "count"],
        [{"count": 1_000_000, "inputs": 1_000_000}, "inputs"],
    ]);
    check(&api, "Spawn", ResourceExhausted, json!({}), cases);
    let base = json!({"source": "million", "target": "million"});
    let cases = json!([
        [{}, ""],
        [{"probability": 0.5}, ""],
        [{"in_degree": u32::MAX}, ""],
        [{"out_degree": u32::MAX}, ""],
        [{"total": u64::MAX}, ""],
    ]);
    check(&api, "Connect", ResourceExhausted, base.clone(), cases);
    let year = json!([[{"one_to_one": {}, "delay_ms": 3.2e10}, "delay_ms"]]);
    check(&api, "Connect", InvalidArgument, base, year);
    let many_rows = json!({"neurons": ["input"], "values": vec![1; 10_000], "rows": 10_000});
    check(&api, "Pass", ResourceExhausted, many_rows, json!([[{"read": ["million"]}, "read"]]));
    let cases = json!([[{"neurons": vec!["million"; 1000]}, "neurons"]]);
    check(&api, "Read", ResourceExhausted, json!({}), cases);
    let cases = json!([[{"ticks": u64::MAX}, "ticks"], [{"duration_ms": 1e300}, "duration_ms"]]);
    check(&api, "Run", ResourceExhausted, json!({}), cases);
    check(
        &api,
        "Spawn",
        InvalidArgument,
        json!({}),
        json!([[{"name": "n".repeat(100_000)}, "name"]]),
    );
    check(
        &api,
        "Read",
        NotFound,
        json!({}),
        json!([[{"neurons": ["n".repeat(100_000)]}, "neurons"]]),
    );
    assert!(api.coordinator.resident_bytes() < memory + (32 << 20));
}

#[test]
fn programs_find_the_field_in_the_status_details() {
    let api = Cluster::serve();
    let status = api.refused("Spawn", json!({"params": {"bais": 1}}), InvalidArgument, &["bias"]);
    let violations = status.get_details_bad_request().unwrap().field_violations;
    assert_eq!(violations[0].field, "params.bais");
}

#[test]
fn without_a_node_nothing_can_be_spawned() {
    Cluster::start(0).refused("Spawn", json!({}), Unavailable, &["node"]);
}

#[test]
fn an_overflow_names_its_tick_and_neuron_and_leaves_the_network_usable() {
    for nodes in [1, 2] {
        let cluster = Cluster::start(nodes);
        let api = cluster.spread("overflow");
        api.apply(json!([
            {"spawn": {"name": "n", "model": "linear", "count": 2, "params": {"bias": 1}}},
            {"connect": {"source": "n[1]", "target": "n[1]", "weight": 1e10, "delay_ticks": 1}},
        ]));
        // The outputs are 1, 1e10, 1e20 and 1e30; the fifth is beyond an f32.
        api.refused("Run", json!({"ticks": 5000}), OutOfRange, &["n[1]", "0.5"]);
        assert_eq!(api.time_ms(), 100.0);
        api.call("Disconnect", json!({"source": "n", "target": "n"}));
        let reply = api.call("Stimulate", json!({"neurons": ["n"], "values": [2]}));
        assert_eq!(outputs(&reply), [3.0, 3.0]);
    }
}

#[test]
fn a_current_that_overflows_puts_its_neuron_back_to_rest() {
    let api = small_network();
    api.call("Update", json!({"neurons": ["cells"], "params": {"V_m": -60}}));
    api.call("Connect", json!({"source": "input[0]", "target": "cells[2]", "weight": 1e30}));
    api.refused("Pass", json!({"neurons": ["input"], "values": [1e30]}), OutOfRange, &["cells[2]"]);
    let potentials = api.read("cells[1:3]", "V_m");
    assert!(potentials[0] > -61.0 && potentials[1] == -70.0, "{potentials:?}");
}
