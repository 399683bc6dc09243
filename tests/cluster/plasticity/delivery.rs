//! What a plastic synapse hands to its target.

use neurond::model;
use serde_json::{Value, json};

use crate::harness::Cluster;
use crate::property::{records, strength};

#[test]
fn a_synapse_that_learns_nothing_acts_as_a_static_one_on_every_model() {
    let cluster = Cluster::start(2);
    let takes_plastic = |name| !["pulse", "spike_source"].contains(&name);
    for model in model::all().iter().filter(|it| it.is_spiking() && takes_plastic(it.name)) {
        let run = |network: &str, is_plastic: bool| {
            let net = cluster.spread(&format!("{network}-{}", model.name));
            let connect = |source: &str, weight: f64| {
                let stdp = is_plastic.then(|| json!({"learning_rate": 0, "w_max": 2.0 * weight}));
                json!({"connect": {"source": source, "target": "cells", "in_degree": 4, "stdp": stdp,
                                   "weight": weight, "delay_ms_from": {"uniform": {"min": 0.1, "max": 2}}}})
            };
            net.apply(json!([
                {"spawn": {"name": "noise", "model": "poisson", "count": 9, "params": {"rate": 2000}}},
                {"spawn": {"name": "cells", "model": model.name, "count": 5}},
                connect("noise[0:6]", strength(model, true)),
                connect("noise[4:9]", -strength(model, true) / 4.0),
                {"stimulate": {"neurons": ["cells"], "source": "noise[5]", "values": [1]}},
            ]));
            let probe =
                model.variable("V_m").map(|_| json!({"neurons": "cells", "variable": "V_m"}));
            let run = json!({"network": format!("{network}-{}", model.name), "ticks": 300,
                             "record": ["cells"], "probes": Value::from_iter(probe)});
            let run = net.session().ask(&json!({"run": run}))["run"].take();
            assert!(run["spikes"][0].is_object(), "{} never fired", model.name);
            records(&run)
        };
        assert!(run("plastic", true) == run("static", false), "{}", model.name);
    }
}

#[test]
fn a_spoken_spike_carries_the_weight_and_teaches_nothing() {
    let api = Cluster::serve();
    api.apply(json!([
        {"spawn": {"name": "pre", "model": "iaf_psc_delta"}},
        {"spawn": {"name": "post", "model": "iaf_psc_delta", "params": {"V_reset": -70}}},
        {"connect": {"source": "pre", "target": "post", "weight": 2, "stdp": {"learning_rate": 0.5}}},
        {"pass": {"neurons": ["post"], "values": [1], "duration_ms": 5}},
        {"stimulate": {"neurons": ["post"], "source": "pre", "values": [1]}},
    ]));
    assert_eq!(api.read("post", "V_m"), [-68.0]);
    assert_eq!(api.synapses()[0]["weight"], 2.0);
    api.call("Pass", json!({"neurons": ["pre"], "values": [1], "ticks": 2}));
    assert!(api.synapses()[0]["weight"].as_f64().unwrap() < 1.5);
}
