//! A refused request about plasticity names the field, and changes nothing.

use serde_json::{Value, json};

use crate::harness::Cluster;
use crate::training::with;
use tonic::Code::{InvalidArgument, NotFound};

#[test]
fn bad_requests_are_refused() {
    let api = Cluster::serve();
    api.apply(json!([
        {"spawn": {"name": "cells", "model": "iaf_psc_exp", "count": 3}},
        {"spawn": {"name": "more", "model": "iaf_psc_exp", "count": 3}},
        {"spawn": {"name": "level", "model": "tanh"}},
        {"spawn": {"name": "store", "model": "pulse"}},
        {"connect": {"source": "cells", "target": "more", "stdp": {"tau_eligibility_ms": 50}}},
    ]));
    let snapshot = || json!([api.call("GetNetwork", json!({})), api.synapses()]);
    let (before, mut faults) = (snapshot(), Vec::new());
    let connect = json!({"source": "cells", "target": "more", "stdp": {}});
    let connects = json!([
        [{"stdp": {"tau_plus_ms": 0}}, "stdp.tau_plus_ms"],
        [{"stdp": {"tau_minus_ms": -1}}, "stdp.tau_minus_ms"],
        [{"stdp": {"learning_rate": "NaN"}}, "stdp.learning_rate"],
        [{"stdp": {"alpha": "Infinity"}}, "stdp.alpha"],
        [{"stdp": {"mu_plus": -1}}, "stdp.mu_plus"],
        [{"stdp": {"mu_minus": -1}}, "stdp.mu_minus"],
        [{"stdp": {"w_max": 0}}, "stdp.w_max"],
        [{"stdp": {"w_max": 1e300}}, "stdp.w_max"],
        [{"stdp": {"tau_eligibility_ms": 0}}, "stdp.tau_eligibility_ms"],
        [{"weight": -1}, "w_max"],
        [{"weight": 101}, "w_max"],
        [{"source": "level"}, "stdp", "spik"],
        [{"target": "level"}, "stdp", "spik"],
        [{"target": "store"}, "stdp", "pulse"],
        [{"delay_ticks": 0}, "delay"],
        [{"convolution": {"input_shape": [3], "kernel_shape": [1]}}, "stdp", "convolution"],
    ]);
    let updates = json!([[{"neurons": ["cells"]}, "source"], [{"source": "cells"}, "target"]]);
    let rewards = json!([[{"reward": "NaN"}, "reward"], [{"reward": 1e300}, "reward"]]);
    for (method, base, code, cases) in [
        ("Connect", connect, InvalidArgument, connects),
        ("Update", json!({"plastic": false}), InvalidArgument, updates),
        ("Reward", json!({}), InvalidArgument, rewards),
        ("Reward", json!({"reward": 1}), NotFound, json!([[{"neurons": ["nobody"]}, "neurons"]])),
    ] {
        for case in cases.as_array().unwrap() {
            let mut words = case.as_array().unwrap().iter().filter_map(Value::as_str);
            match api.try_call(method, with(&base, case[0].clone())) {
                Err(it) if it.code() == code && words.all(|word| it.message().contains(word)) => {}
                Err(it) => faults.push(format!("{case}: {:?} {}", it.code(), it.message())),
                Ok(_) => faults.push(format!("{case} was accepted")),
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert_eq!(snapshot(), before);
}
