//! What every earlier release stored still opens, and runs on as it would have.
//!
//! Each folder of `tests/fixtures` is from one version of the format, and is never changed.
//! `tests/fixtures/README.md` tells how to add one.

use std::fs;
use std::path::{Path, PathBuf};

use neurond::model;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::cli::succeeds;
use crate::harness::{Api, Cluster, files_in, neurond, wait_until};
use crate::property::{addressed, difference, records, strength};
use crate::storage::{copy_of, serve};

const FOLDER: &str = "folder";
const SAVED: &str = "all.neurond";
/// Commands and their answers, for any copy of the network `all`.
const SEQUEL: &str = "sequel.jsonl";
/// The same, for the rest of the folder.
const REST: &str = "rest.jsonl";
const ADAM: &str = "OPTIMIZER_ADAM";
const SGD: &str = "OPTIMIZER_SGD";

fn versions() -> Vec<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures");
    let versions = Vec::from_iter(files_in(&root).into_keys().filter(|path| path.is_dir()));
    assert!(!versions.is_empty());
    versions
}

/// An answer, free of placement and of how a Run's records were cut.
fn answer(api: &Api, command: &Value) -> Value {
    let mut answer = api.session().ask(command);
    if let Some(run) = answer.get_mut("run") {
        *run = json!({"time_ms": run["time_ms"], "records": records(run)});
    }
    if let Some(Value::Object(network)) = answer.get_mut("get_network") {
        network.retain(|field, _| !["network", "nodes", "groups", "lag_ms"].contains(&&**field));
        network.remove("recovering");
    }
    if let Some(Value::Object(error)) = answer.get_mut("error") {
        error.remove("message");
    }
    answer
}

fn assert_answers(api: &Api, file: &Path, network: Option<&str>) {
    for line in fs::read_to_string(file).unwrap().lines() {
        let [command, expected]: [Value; 2] = serde_json::from_str(line).unwrap();
        let command = network.into_iter().fold(command, |command, it| addressed(it, command));
        // Reading a number may change its last bit, so both sides are read alike.
        let actual = serde_json::from_str(&answer(api, &command).to_string()).unwrap();
        if let Some(difference) = difference(&expected, &actual) {
            panic!("{file:?}: {:.300}: {difference}", command.to_string());
        }
    }
}

#[test]
fn every_stored_folder_opens_and_runs_on() {
    for version in versions() {
        let copy = copy_of(&version.join(FOLDER));
        let server = serve(copy.path());
        let api = server.api();
        assert_answers(&api, &version.join(REST), None);
        api.call("Restore", json!({"network": "restored", "from_network": "all", "name": "named"}));
        for network in ["all", "forked", "restored"] {
            assert_answers(&api, &version.join(SEQUEL), Some(network));
        }
    }
}

#[test]
fn every_saved_file_loads_and_runs_on() {
    for version in versions() {
        let cluster = Cluster::start(3);
        let mut load = neurond(&["load", "--server", &cluster.coordinator.url()]);
        succeeds(load.arg(version.join(SAVED)));
        assert_answers(&cluster, &version.join(SEQUEL), Some("all"));
    }
}

fn uniform(min: f64, max: f64) -> Value {
    json!({"uniform": {"min": min, "max": max}})
}

/// Trains dense, listed and shared weights, external ones and biases.
fn train(optimizer: &str) -> Value {
    json!({"train": {"inputs": ["seen"], "outputs": ["answer"], "rows": 3, "epochs": 2, "batch": 2,
                     "values": [0.5, -1, 1, 0.25, -0.5, 0], "targets": [0, 1, 1, 0, 0, 1],
                     "optimizer": optimizer, "learning_rate": 0.05,
                     "momentum": if optimizer == SGD { 0.5 } else { 0.0 }}})
}

/// Leaves trained weights, the state of an optimiser, and plastic synapses of each kind.
fn learners() -> Vec<Value> {
    let plastic = |target: &str, stdp: Value| {
        json!({"connect": {"source": "drive", "target": target, "stdp": stdp,
                           "delay_ms_from": uniform(0.1, 2.0)}})
    };
    vec![
        json!({"spawn": {"name": "seen", "model": "tanh", "count": 5, "inputs": 2}}),
        json!({"spawn": {"name": "map", "model": "gelu", "count": 3}}),
        json!({"spawn": {"name": "answer", "model": "softmax", "count": 2}}),
        json!({"connect": {"source": "seen", "target": "map", "weight_from": {"he": {}},
                           "convolution": {"input_shape": [5], "kernel_shape": [3]}}}),
        json!({"connect": {"source": "map", "target": "answer", "weight_from": {"glorot": {}}}}),
        json!({"connect": {"source": "seen", "target": "answer", "in_degree": 2}}),
        train(SGD),
        train(ADAM),
        json!({"spawn": {"name": "pupil", "model": "iaf_psc_delta", "count": 3,
                         "params": {"I_e": 3000, "t_ref": 0.5}}}),
        plastic("pupil", json!({"w_max": 1, "mu_plus": 0.4})),
        plastic("pupil[1:3]", json!({"w_max": 2, "tau_eligibility_ms": 30})),
        json!({"update": {"source": "drive[0]", "target": "pupil", "plastic": false}}),
    ]
}

fn listed(count: usize) -> Value {
    json!({"list": {"values": Value::from_iter((0..count).map(|at| (at % 7) as f64 / 64.0))}})
}

/// Makes `all`, with every model and kind of synapse, and every kind of signal under way.
fn build_all(api: &Api) {
    let mut commands = vec![
        json!({"spawn": {"name": "drive", "model": "poisson", "count": 6, "params": {"rate": 2000}}}),
        json!({"spawn": {"name": "x", "model": "linear", "count": 48, "node": "node-1"}}),
        json!({"spawn": {"name": "y", "model": "tanh", "count": 48, "inputs": 2}}),
        json!({"spawn": {"name": "z", "combine": "max", "count": 2, "labels": ["left", "right"]}}),
        json!({"spawn": {"name": "gone", "count": 2}}),
    ];
    for model in model::all() {
        let (name, mut spawn) = (model.name, json!({"name": model.name, "model": model.name}));
        spawn["count"] = json!(3);
        if name == "spike_source" {
            spawn["spike_times"] = json!([{"index": 1, "times_ms": [1, 6.1, 9, 12]}]);
        }
        commands.push(json!({"spawn": spawn}));
        commands.extend((name != "spike_source").then(|| {
            json!({"apply": {"commands": [
                {"connect": {"source": "drive", "target": name, "in_degree": 3,
                             "weight_from": uniform(0.0, strength(model, true) / 2.0),
                             "delay_ms_from": uniform(0.1, 2.0)}},
                {"connect": {"source": "x[0:3]", "target": name, "one_to_one": {}, "delay_ms": 0.5,
                             "weight": strength(model, false) / 2.0}},
            ]}})
        }));
    }
    commands.extend(learners());
    let pairs = json!({"sources": [0, 1, 1], "targets": [0, 1, 0]});
    let kernel = json!({"input_shape": [5], "kernel_shape": [3]});
    let pass = |value: f64, ticks| json!({"pass": {"neurons": ["x"], "values": [value], "ticks": ticks, "read": ["z"]}});
    commands.extend([
        json!({"connect": {"source": "x", "target": "y", "weight_from": listed(48 * 48)}}),
        json!({"connect": {"source": "y", "target": "z", "pairs": pairs, "weight_from": listed(3)}}),
        json!({"connect": {"source": "y[0:5]", "target": "relu", "convolution": kernel}}),
        json!({"connect": {"source": "y", "target": "leaky", "probability": 0.2, "delay_ms": 1,
                           "weight_from": {"normal": {"mean": 0, "std": 0.1}}}}),
        json!({"connect": {"source": "spike_source", "target": "iaf_psc_delta", "weight": 9,
                           "delay_ms": 1}}),
        json!({"connect": {"source": "izhikevich", "target": "pulse", "out_degree": 2}}),
        json!({"connect": {"source": "iaf_psc_exp", "target": "gone", "total": 4}}),
        json!({"run": {"ticks": 5}}),
        json!({"reset": {"seed": 7}}),
        json!({"update": {"source": "y[0:5]", "target": "relu", "weight_from": listed(3)}}),
        json!({"update": {"source": "x[0:4]", "target": "y", "weight_from": uniform(-0.1, 0.1)}}),
        json!({"update": {"source": "y", "target": "z", "pairs": pairs, "weight": 0.5}}),
        json!({"update": {"neurons": ["iaf_psc_exp"], "vary": {"tau_m": uniform(8.0, 12.0)}}}),
        json!({"update": {"neurons": ["drive[5]"], "silenced": true}}),
        json!({"disconnect": {"source": "x", "target": "y", "pairs": pairs}}),
        json!({"disconnect": {"source": "drive[0]", "target": "iaf_cond_exp"}}),
        json!({"terminate": {"neurons": ["gone", "y[47]"]}}),
        json!({"stimulate": {"neurons": ["y[0:2]"], "values": [0.1, 0.2, 0.3, 0.4]}}),
        json!({"stimulate": {"neurons": ["iaf_psc_alpha"], "values": [500]}}),
        pass(0.25, 60),
        json!({"reward": {"reward": 0.5}}),
        pass(0.75, 2),
        json!({"stimulate": {"neurons": ["tanh[1]"], "source": "x[1]", "values": [-2], "ticks": 0}}),
        json!({"stimulate": {"neurons": ["iaf_psc_delta"], "source": "spike_source[0]", "ticks": 0}}),
        json!({"pass": {"neurons": ["x[2]", "izhikevich[0]"], "values": [1], "ticks": 0}}),
    ]);
    api.spread("all");
    for command in commands {
        let reply = api.session().ask(&addressed("all", command.clone()));
        assert!(reply["error"].is_null(), "{command}: {reply}");
    }
}

fn sequel() -> Vec<Value> {
    let names = |is_spiking| model::all().iter().filter(move |it| it.is_spiking() == is_spiking);
    let levels = Vec::from_iter(names(false).map(|it| it.name).chain(["z", "y[0:4]"]));
    let all = Vec::from_iter(names(true).map(|it| it.name).chain(["pupil"]).chain(levels.clone()));
    let potentials = names(true).filter(|model| model.variable("V_m").is_some());
    let probes =
        Value::from_iter(potentials.map(|it| json!({"neurons": it.name, "variable": "V_m"})));
    let run = |ticks, interval_ms| json!({"run": {"ticks": ticks, "record": all, "probes": probes, "interval_ms": interval_ms}});
    vec![
        json!({"get_network": {}}),
        run(6, 0.2),
        json!({"pass": {"neurons": ["x"], "values": [0.5], "ticks": 3, "read": levels}}),
        json!({"connect": {"source": "drive", "target": "pulse", "probability": 0.5}}),
        run(100, 5.0),
        json!({"read": {"neurons": ["z/left"]}}),
        json!({"reward": {"reward": -0.25}}),
        json!({"run": {"ticks": 20, "interval_ms": 1, "probes": [{"neurons": "pupil", "variable": "V_m"}]}}),
        train(ADAM),
        json!({"stimulate": {"neurons": ["seen"], "values": [1, 0.5], "read": ["map", "answer"]}}),
        json!({"reset": {}}),
        run(100, 10.0),
    ]
}

/// Leaves the other kinds of record in the folder, and gives the commands that show them.
fn build_rest(api: &Api) -> Vec<Value> {
    let mut retried = Vec::new();
    let mut remembered = |network: &str, mut command: Value| {
        let request = command.as_object_mut().unwrap().values_mut().next().unwrap();
        request["request_id"] = json!(retried.len().to_string());
        retried.push(addressed(network, command));
        answer(api, retried.last().unwrap())
    };
    remembered("all", json!({"fork_network": {"name": "forked"}}));
    remembered("all", json!({"checkpoint": {"name": "named"}}));
    remembered("deleted", json!({"create_network": {}}));
    remembered("deleted", json!({"delete_network": {}}));
    // The weights make a record that is a blob, and the reply is too large to be kept.
    api.call("Spawn", json!({"name": "wide", "model": "linear", "count": 70_000}));
    api.call("Update", json!({"neurons": ["wide"], "weights": vec![2; 70_000]}));
    remembered("", json!({"stimulate": {"neurons": ["wide"], "values": [3], "read": ["wide"]}}));
    let overflow = remembered("", json!({"stimulate": {"neurons": ["wide[0]"], "values": [3e38]}}));
    assert!(overflow["error"].is_object());
    retried.push(json!({"read": {"neurons": ["wide[69999]"]}}));

    let cell = json!({"name": "n", "model": "iaf_psc_exp", "params": {"I_e": 400}});
    let endless = json!({"neurons": ["n"], "values": [9], "ticks": 1u64 << 36, "request_id": "x"});
    for (network, command) in [
        ("started", json!({"start": {"speed": 1e-6}})),
        ("running", json!({"run": {"ticks": 1u64 << 36, "request_id": "x"}})),
        ("fed", json!({"stimulate": endless})),
    ] {
        let net = api.spread(network);
        net.call("Spawn", cell.clone());
        let session = api.session();
        session.send(&addressed(network, command));
        wait_until("it is under way", || {
            net.time_ms() > 0.0
                || network == "started" && net.call("GetNetwork", json!({}))["running"] == true
        });
        // Closing it would end the call, which must last until the server is killed.
        std::mem::forget(session);
        retried.push(json!({"get_network": {"network": network}}));
        retried.push(json!({"read": {"network": network, "neurons": ["n"], "variable": "V_m"}}));
    }
    retried.push(json!({"get_network": {"network": "deleted"}}));
    retried
}

fn record(api: &Api, commands: &[Value], network: Option<&str>, file: &Path) {
    let line = |command: &Value| {
        let sent = network.into_iter().fold(command.clone(), |command, it| addressed(it, command));
        format!("{}\n", json!([command, answer(api, &sent)]))
    };
    fs::write(file, String::from_iter(commands.iter().map(line))).unwrap();
}

#[test]
#[ignore = "makes a new fixture in the folder that NEW_FIXTURE names"]
fn make_a_fixture() {
    let version = PathBuf::from(std::env::var("NEW_FIXTURE").expect("NEW_FIXTURE"));
    fs::create_dir(&version).unwrap();
    let undisturbed = Cluster::serve();
    build_all(&undisturbed);
    record(&undisturbed, &sequel(), Some("all"), &version.join(SEQUEL));

    let scratch = TempDir::new().unwrap();
    let server = serve(scratch.path());
    build_all(&server.api());
    succeeds(neurond(&["save", "--server", &server.url(), "all"]).arg(version.join(SAVED)));
    let rest = build_rest(&server.api());
    // A clean stop could replace the records by checkpoints.
    drop(server);
    fs::remove_file(scratch.path().join("neurond.reserve")).unwrap();
    fs::create_dir(version.join(FOLDER)).unwrap();
    for file in files_in(scratch.path()).keys() {
        fs::copy(file, version.join(FOLDER).join(file.file_name().unwrap())).unwrap();
    }
    record(&serve(scratch.path()).api(), &rest, None, &version.join(REST));
}
