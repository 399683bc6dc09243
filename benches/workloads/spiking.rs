//! Spiking networks, built and run from start to end.

use serde_json::{Value, json};

use crate::Options;
use crate::harness::Api;
use crate::measure::seconds;
use crate::rig::Rig;

/// One of the example files, through `neurond run`, which records every spike.
pub fn example(name: &str, options: &Options) -> Value {
    let (rig, file) = (Rig::start(options), format!("examples/{name}.yaml"));
    let output = rig.cli(&["run", &file, "--json", "--placement", "spread"]);
    let mut row: Value = serde_json::from_str(output.lines().last().unwrap()).unwrap();
    row["peak_rss_mb"] = json!(rig.peak_mib());
    row
}

/// The commands of an example file that build its network.
fn example_commands(name: &str) -> Vec<Value> {
    let text =
        std::fs::read_to_string(format!("{}/examples/{name}.yaml", env!("CARGO_MANIFEST_DIR")));
    let mut file: Value = serde_saphyr::from_str(&text.unwrap()).unwrap();
    let commands = file["commands"].as_array_mut().unwrap();
    commands.retain(|command| command.get("run").is_none());
    std::mem::take(commands)
}

pub fn build_example(name: &str, api: &Api) {
    api.call("Apply", json!({"commands": example_commands(name)}));
}

/// `brunel` with every excitatory synapse plastic.
pub fn brunel_stdp(options: &Options) -> Value {
    let mut commands = example_commands("brunel");
    let connects = commands.iter_mut().filter_map(|command| command.get_mut("connect"));
    for connect in connects.filter(|connect| connect["source"] == "exc") {
        connect["stdp"] = json!({"w_max": 0.2, "learning_rate": 0.01, "alpha": 1, "mu_plus": 1,
                                 "mu_minus": 1, "tau_plus_ms": 20, "tau_minus_ms": 20});
    }
    let rig = Rig::start(options);
    let brunel = rig.spread("brunel");
    let build_s = seconds(|| drop(brunel.call("Apply", json!({"commands": commands}))));
    let (run_s, spikes) = rig.caller().run("brunel", 1000.0, &["exc", "inh"]);
    let network = brunel.call("GetNetwork", json!({}));
    json!({
        "neurons": network["neurons"],
        "synapses": network["synapses"],
        "build_s": build_s,
        "peak_rss_mb": rig.peak_mib(),
        "run_s": run_s,
        "sim_ms": network["time_ms"],
        "spikes": spikes,
        "weight_spread_percent": weight_spread_percent(&brunel, "exc[0:50]"),
    })
}

/// The deviation of some neurons' outgoing weights over their mean, which shows how much they learnt.
fn weight_spread_percent(api: &Api, source: &str) -> f64 {
    let request = json!({"source": source, "page_size": 100_000});
    let synapses = api.list("ListSynapses", "synapses", request);
    let weights = synapses.iter().map(|synapse| synapse["weight"].as_f64().unwrap());
    let count = synapses.len() as f64;
    let mean = weights.clone().sum::<f64>() / count;
    let variance = weights.map(|weight| (weight - mean).powi(2)).sum::<f64>() / count;
    100.0 * variance.sqrt() / mean
}

/// Brunel's network at any size. The weights shrink as the inputs grow, so the rate stays.
pub fn build_balanced(api: &Api, neurons: u32, in_degree: u32) {
    let params = json!({"tau_m": 20, "E_L": 0, "V_m": 0, "V_th": 20, "V_reset": 10, "t_ref": 2,
                        "poisson_rate": 20_000, "poisson_weight": 0.1});
    api.call(
        "Spawn",
        json!({"name": "all", "model": "iaf_psc_delta", "count": neurons, "params": params}),
    );
    let (excitatory, weight) = (neurons / 5 * 4, 125.0 / f64::from(in_degree));
    let connect = |source: String, in_degree: u32, weight: f64| {
        let request = json!({"source": source, "target": "all", "in_degree": in_degree, "weight": weight, "delay_ms": 1.5});
        api.call("Connect", request);
    };
    connect(format!("all[0:{excitatory}]"), in_degree / 5 * 4, weight);
    connect(format!("all[{excitatory}:{neurons}]"), in_degree / 5, -5.0 * weight);
}

fn balanced(options: &Options, neurons: u32, in_degree: u32) -> Value {
    let rig = Rig::start(options);
    let build_s = seconds(|| build_balanced(&rig.spread("net"), neurons, in_degree));
    let (run_s, spikes) = rig.caller().run("net", 200.0, &["all"]);
    json!({
        "neurons": neurons,
        "synapses": rig.on("net").call("GetNetwork", json!({}))["synapses"],
        "build_s": build_s,
        "peak_rss_mb": rig.peak_mib(),
        "run_s": run_s,
        "sim_ms": 200,
        "spikes": spikes,
        "ns_per_event": 1e9 * run_s / (spikes as f64 * f64::from(in_degree)),
    })
}

pub fn growth(options: &Options) -> Value {
    json!({
        "base": balanced(options, 20_000, 500),
        "ten_times_the_neurons": balanced(options, 200_000, 500),
        "ten_times_the_synapses": balanced(options, 20_000, 5_000),
    })
}

pub fn billion(options: &Options) -> Value {
    balanced(options, 200_000, 5_000)
}
