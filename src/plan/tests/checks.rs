//! Bad requests: each is refused with its field and its cure, and changes nothing.

use serde_json::{Value, json};

use super::Bench;
use crate::error::Kind::{self, AlreadyExists, Exhausted, Invalid, NotFound, Precondition};

fn populated() -> Bench {
    let mut bench = Bench::new();
    bench.spawn("exc", "iaf_psc_exp", 10);
    bench.spawn("x", "linear", 4);
    bench.spawn("y", "tanh", 2);
    bench.spawn("src", "spike_source", 2);
    bench.spawn("cap", "pulse", 2);
    bench.spawn("big", "linear", 1_000_000);
    bench.call("Spawn", json!({"name": "worm", "labels": ["AVAL", "AVAR", "a,b"], "inputs": 2}));
    bench.call("Terminate", json!({"neurons": ["exc[9]"]}));
    let convolution = json!({"input_shape": [4], "kernel_shape": [3]});
    bench.call("Connect", json!({"source": "x", "target": "y", "convolution": convolution}));
    bench
}

/// Each case is (request, field at fault, words in the message). Requests extend `base`.
#[track_caller]
fn refused(call: &str, base: Value, kind: Kind, cases: Value) {
    let mut bench = populated();
    let before = bench.appearance();
    for case in cases.as_array().unwrap() {
        let mut fields = base.as_object().unwrap().clone();
        fields.extend(case[0].as_object().unwrap().clone());
        let error = bench.attempt(call, fields.into()).expect_err(&case.to_string());
        assert_eq!((error.kind, &*error.field), (kind, case[1].as_str().unwrap()), "{error}");
        assert!(error.message.contains(case[2].as_str().unwrap()), "{error}");
        assert_eq!(bench.appearance(), before, "{case}");
    }
}

#[test]
fn networks() {
    let cases = json!([
        [{"dt_ms": 0}, "dt_ms", "out of range"],
        [{"dt_ms": "NaN"}, "dt_ms", "NaN"],
        [{"placement": 7}, "placement", "PLACEMENT_SPREAD"],
    ]);
    refused("CreateNetwork", json!({}), Invalid, cases);
}

#[test]
fn selectors() {
    let malformed = json!([
        [{"neurons": []}, "neurons", "no neurons"],
        [{"neurons": ["x", ""]}, "neurons[1]", "not a selector"],
        [{"neurons": ["x[1"]}, "neurons[0]", "not a selector"],
        [{"neurons": ["x,y"]}, "neurons[0]", "not a selector"],
        [{"neurons": ["x[]"]}, "neurons[0]", "not an index"],
        [{"neurons": ["x[-1]"]}, "neurons[0]", "not an index"],
        [{"neurons": ["x[0:4:2]"]}, "neurons[0]", "not an index"],
        [{"neurons": ["x[2:2]"]}, "neurons[0]", "empty"],
        [{"neurons": ["x[2,0:3]"]}, "neurons[0]", "\"x[2]\" twice"],
        [{"neurons": ["worm/AVAL,AVAL"]}, "neurons[0]", "twice"],
        [{"neurons": ["exc"], "variable": "Vm"}, "variable", "\"V_m\"?"],
    ]);
    refused("Read", json!({}), Invalid, malformed);
    let unknown = json!([
        [{"neurons": ["wurm"]}, "neurons[0]", "\"worm\"?"],
        [{"neurons": ["a\nb"]}, "neurons[0]", "a\\nb"],
        [{"neurons": ["worm/aval"]}, "neurons[0]", "\"AVAL\"?"],
        [{"neurons": ["x/a"]}, "neurons[0]", "no labels"],
        [{"neurons": ["x[4]"]}, "neurons[0]", "0 to 3"],
        [{"neurons": ["x[0:99999999999999999999999]"]}, "neurons[0]", "0 to 3"],
        [{"neurons": ["exc[9]"]}, "neurons[0]", "terminated"],
    ]);
    refused("Read", json!({}), NotFound, unknown);
}

#[test]
fn spawns() {
    let cases = json!([
        [{"model": "sigmod"}, "model", "\"sigmoid\"?"],
        [{"name": "a/b"}, "name", "selectors"],
        [{"name": "a\u{1b}"}, "name", "control"],
        [{"name": "n".repeat(129)}, "name", "128"],
        [{"count": 0}, "count", "1 or more"],
        [{"count": 3, "labels": ["a"]}, "labels", "one for each"],
        [{"labels": ["a", "b", "a"]}, "labels[2]", "labels[0]"],
        [{"labels": ["a", ""]}, "labels[1]", "empty"],
        [{"inputs": 0}, "inputs", "at least 1"],
        [{"count": 2, "inputs": 2, "weights": [1, 2, 3]}, "weights", "or 4"],
        [{"weights": [1, "Infinity"]}, "weights[1]", "finite"],
        [{"model": "spike_source", "inputs": 1}, "inputs", "no input"],
        [{"params": {"bias": 1e39}}, "params.bias", "out of range"],
        [{"combine": "maxx"}, "combine", "\"max\"?"],
        [{"model": "pulse", "combine": "max"}, "combine", "level model"],
        [{"activation": "tanh"}, "activation", "leaky"],
        [{"model": "leaky", "activation": "softmax"}, "activation", "no activation"],
        [{"spike_times": [{}]}, "spike_times", "spike_source"],
        [{"model": "spike_source", "spike_times": [{"index": 1}]}, "spike_times[0].index", "0 to 0"],
        [{"model": "spike_source", "spike_times": [{}, {}]}, "spike_times[1].index", "twice"],
    ]);
    refused("Spawn", json!({}), Invalid, cases);
    let too_large = json!([
        [{"count": 4_000_000_000_u32}, "count", "100000000"],
        [{"count": 100_000, "inputs": u32::MAX}, "inputs", "external weights"],
    ]);
    refused("Spawn", json!({}), Exhausted, too_large);
    refused("Spawn", json!({}), AlreadyExists, json!([[{"name": "x"}, "name", "another"]]));
    refused("Spawn", json!({}), NotFound, json!([[{"node": "node-2"}, "node", "node-1"]]));
}

#[test]
fn variables() {
    let normal = |normal: Value| json!({"vary": {"V_m": {"normal": normal}}});
    let cases = json!([
        [{"params": {"tau_n": 1}}, "params.tau_n", "\"tau_m\"?"],
        [{"params": {"tau_m": 0}}, "params.tau_m", "ms"],
        [{"params": {"tau_m": 1e-300}}, "params.tau_m", "out of range"],
        [{"params": {"I_e": "NaN"}}, "params.I_e", "finite"],
        [{"params": {"V_reset": -50}}, "params.V_reset", "below V_th"],
        [{"params": {"I_e": 1}, "vary": {"I_e": {}}}, "vary.I_e", "also in params"],
        [{"vary": {"I_e": {}}}, "vary.I_e", "empty"],
        [{"vary": {"I_e": {"list": {"values": [1]}}}}, "vary.I_e.list.values", "give 2"],
        [{"vary": {"C_m": {"list": {"values": [1, -1]}}}}, "vary.C_m.list.values[1]", "range"],
        [{"vary": {"V_th": {"list": {"values": [0, -80]}}}}, "vary.V_th", "[1]"],
        [{"vary": {"V_th": {"uniform": {"min": -90, "max": -80}}}}, "vary.V_th", "below"],
        [{"vary": {"C_m": {"uniform": {"min": -1, "max": 1}}}}, "vary.C_m.uniform.min", "range"],
        [{"vary": {"I_e": {"uniform": {"min": 2, "max": 1}}}}, "vary.I_e.uniform.min", "above max"],
        [normal(json!({"std": -1})), "vary.V_m.normal.std", "negative"],
        [normal(json!({"mean": "Infinity"})), "vary.V_m.normal.mean", "finite"],
        [normal(json!({"std": 0.1, "min": 50})), "vary.V_m.normal", "no draw"],
    ]);
    refused("Spawn", json!({"model": "iaf_psc_exp", "count": 2}), Invalid, cases.clone());
    refused("Update", json!({"neurons": ["exc[0]", "exc[1]"]}), Invalid, cases);
}

#[test]
fn connects() {
    let base = json!({"source": "exc", "target": "exc"});
    let cases = json!([
        [{"source": ""}, "source", "not a selector"],
        [{"target": "src"}, "target", "no input"],
        [{"target": "x", "one_to_one": {}}, "one_to_one", "equal numbers"],
        [{"probability": 1.5}, "probability", "0 to 1"],
        [{"probability": "NaN"}, "probability", "0 to 1"],
        [{"source": "exc[0]", "in_degree": 1, "allow_self": false}, "in_degree", "allow_self"],
        [{"in_degree": 10, "allow_repeats": false}, "in_degree", "9 possible"],
        [{"out_degree": 9, "allow_repeats": false, "allow_self": false}, "out_degree", "8 possible"],
        [{"total": 73, "allow_repeats": false, "allow_self": false}, "total", "72 possible"],
        [{"pairs": {"sources": [0]}}, "pairs.targets", "one target for each"],
        [{"pairs": {"sources": [0], "targets": [10]}}, "pairs.targets[0]", "0 to 9"],
        [{"pairs": {"sources": [0, 0], "targets": [1, 1]}, "allow_repeats": false}, "pairs", "twice"],
        [{"weight": 1e39}, "weight", "out of range"],
        [{"weight_from": {"list": {"values": [1]}}}, "weight_from.list.values", "give 100"],
        [{"total": 1, "weight_from": {"list": {"values": [1]}}}, "weight_from.list", "no list"],
        [{"weight_from": {"normal": {"std": 1e38}}}, "weight_from.normal.std", "1e30"],
        [{"delay_ms": 0.04}, "delay_ms", "0.05"],
        [{"delay_ms": -1}, "delay_ms", "0 or more"],
        [{"delay_ms": 3e10}, "delay_ms", "too long"],
        [{"delay_ticks": 1_000_001}, "delay_ticks", "1000000"],
        [{"delay_ms_from": {"uniform": {"max": 1}}}, "delay_ms_from", "no tick"],
        [{"delay_ms_from": {"normal": {"std": 1, "min": 0.01}}}, "delay_ms_from", "no tick"],
    ]);
    refused("Connect", base.clone(), Invalid, cases);
    let too_many = json!([
        [{"source": "big", "target": "big"}, "all_to_all", "4294967295"],
        [{"source": "big", "target": "big", "probability": 0.5}, "probability", "4294967295"],
        [{"in_degree": u32::MAX}, "in_degree", "4294967295"],
        [{"total": u64::MAX}, "total", "4294967295"],
    ]);
    refused("Connect", base.clone(), Exhausted, too_many);
    let cycle = json!([[{"source": "y[1]", "target": "x[3]"}, "delay_ms", "y[1] -> x[3] -> y[1]"]]);
    refused("Connect", base, Precondition, cycle);
}

#[test]
fn convolutions() {
    let with = |name: &str, value: Value| {
        let mut convolution = json!({"input_shape": [4], "kernel_shape": [3]});
        convolution[name] = value;
        json!({"convolution": convolution})
    };
    let cases = json!([
        [with("input_shape", json!([])), "convolution.input_shape", "[length]"],
        [with("input_shape", json!([3])), "convolution.input_channels", "source has 4"],
        [with("input_shape", json!([u32::MAX, u32::MAX])), "convolution.input_shape", "span"],
        [with("kernel_shape", json!([5])), "convolution.kernel_shape", "padding"],
        [with("kernel_shape", json!([2])), "convolution.output_channels", "target has 2"],
        [with("dilation", json!([u32::MAX])), "convolution.kernel_shape", "spans"],
        [with("stride", json!([0])), "convolution.stride", "1 or more"],
        [with("padding", json!([1, 1, 1])), "convolution.padding", "give one"],
        [with("padding", json!([u32::MAX])), "convolution.padding", "span"],
        [with("groups", json!(0)), "convolution.groups", "divide"],
        [with("input_channels", json!(0)), "convolution.input_channels", "need 0"],
        [{"target": "cap"}, "convolution", "store"],
        [{"delay_ms_from": {}}, "delay_ms_from", "one delay"],
        [{"weight_from": {"list": {}}}, "weight_from.list.values", "give 3"],
    ]);
    let convolution = json!({"input_shape": [4], "kernel_shape": [3]});
    let base = json!({"source": "x", "target": "y", "convolution": convolution});
    refused("Connect", base, Invalid, cases);
}

#[test]
fn updates() {
    let late = json!([{"times_ms": [2, 1]}]);
    let cases = json!([
        [{}, "neurons", "nothing is to change"],
        [{"neurons": ["x"]}, "neurons", "nothing is to change"],
        [{"silenced": true}, "neurons", "no neurons"],
        [{"neurons": ["x"], "silenced": true, "weight": 1}, "source", "not a selector"],
        [{"neurons": ["x", "exc"], "params": {"bias": 1}}, "params.bias", "iaf_psc_exp"],
        [{"neurons": ["worm"], "weights": [1, 2, 3]}, "weights", "give 6"],
        [{"neurons": ["src"], "spike_times": late}, "spike_times[0].times_ms[1]", "from 1.1"],
        [{"source": "exc", "target": "x"}, "weight", "weight_from"],
        [{"source": "x[0]", "target": "y", "weight": 1}, "source", "convolution"],
        [{"source": "x", "target": "y", "weight": 1, "pairs": {}}, "pairs", "convolution"],
    ]);
    refused("Update", json!({}), Invalid, cases);

    let mut bench = Bench::new();
    bench.call("Spawn", json!({"name": "wide", "inputs": 10_000}));
    let repeated = json!({"neurons": vec!["wide"; 10_000], "weights": vec![0; 10_000]});
    assert_eq!(bench.attempt("Update", repeated).unwrap_err().kind, Exhausted);
}

#[test]
fn feeds() {
    let base = json!({"neurons": ["x"], "values": [1]});
    for call in ["Pass", "Stimulate"] {
        let cases = json!([
            [{"values": []}, "values", "give 4"],
            [{"values": [1, 2, 3], "rows": 2}, "values", "2 rows"],
            [{"values": [1, 2, "NaN", 4]}, "values[2]", "finite"],
            [{"rows": 0}, "rows", "1 or more"],
            [{"values": [1, 2], "rows": 2, "ticks": 0}, "rows", "one row"],
            [{"duration_ms": 0.25}, "duration_ms", "whole number of ticks"],
            [{"duration_ms": 1e-12}, "duration_ms", "nearest is 0.1"],
        ]);
        refused(call, base.clone(), Invalid, cases);
        let too_large = json!([
            [{"ticks": u64::MAX}, "ticks", "limit"],
            [{"neurons": vec!["big"; 18]}, "neurons", "once"],
            [{"rows": u32::MAX}, "rows", "limit"],
            [{"rows": 17, "values": vec![0; 17], "read": ["big"]}, "read", "16000000"],
        ]);
        refused(call, base.clone(), Exhausted, too_large);
    }
    let cases = json!([
        [{"source": "y"}, "source", "select one"],
        [{"neurons": ["src"]}, "neurons", "no input"],
        [{"neurons": ["x", "worm"]}, "values", "give 10"],
    ]);
    refused("Stimulate", base, Invalid, cases);
}

#[test]
fn runs_and_pages() {
    let probe = |probe: Value| json!({"ticks": 1, "probes": [probe]});
    let cases = json!([
        [{}, "duration_ms", "length"],
        [{"duration_ms": "Infinity"}, "duration_ms", "finite"],
        [{"ticks": 1, "interval_ms": 0}, "interval_ms", "a tick or more"],
        [probe(json!({"neurons": "x", "interval_ms": 0.15})), "probes[0].interval_ms", "whole"],
        [probe(json!({"neurons": "x", "variable": "weights"})), "probes[0].variable", "Read"],
    ]);
    refused("Run", json!({}), Invalid, cases);
    for call in ["ListNeurons", "ListSynapses"] {
        let tokens = ["1".into(), "0".repeat(16), "0".repeat(32), "é".repeat(9) + "a"];
        let cases = tokens.map(|token| json!([{"page_token": token}, "page_token", "not a token"]));
        refused(call, json!({}), Invalid, json!(cases));
    }
}

#[test]
fn a_listed_threshold_is_stored_once_however_updates_split_it() {
    let mut bench = Bench::new();
    let values: Vec<_> = (0..2000).map(|at| -60.0 + f64::from(at) / 100.0).collect();
    let vary = json!({"V_th": {"list": {"values": values}}});
    let spawn = json!({"name": "g", "model": "iaf_psc_exp", "count": 2000, "vary": vary});
    bench.attempt("Spawn", spawn).unwrap();
    let scattered = Vec::from_iter((0..2000).step_by(20).map(|at| format!("g[{at}]")));
    bench.attempt("Update", json!({"neurons": scattered, "params": {"V_th": -50}})).unwrap();
    bench.plan.commit();
    bench.plan = bench.plan.snapshot();
    assert!(rmp_serde::to_vec(&bench.plan).unwrap().len() < 2 * 9 * 2000);

    bench.plan.revive(&bench.hosts).unwrap();
    let reset_at = |neuron| json!({"neurons": [neuron], "params": {"V_reset": -44.985}});
    assert!(bench.attempt("Update", reset_at("g[1501]")).is_err());
    bench.attempt("Update", reset_at("g[1502]")).unwrap();
}
