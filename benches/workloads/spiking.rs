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
pub fn build_example(name: &str, api: &Api) {
    let text =
        std::fs::read_to_string(format!("{}/examples/{name}.yaml", env!("CARGO_MANIFEST_DIR")));
    let mut file: Value = serde_saphyr::from_str(&text.unwrap()).unwrap();
    let commands = file["commands"].as_array_mut().unwrap();
    commands.retain(|command| command.get("run").is_none());
    api.call("Apply", json!({"commands": commands}));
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
