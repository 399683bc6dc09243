//! Keeping networks from the command line: the data folder, saved files, checkpoints and draining.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use crate::cli::{Folder, fails, succeeds};
use crate::harness::{Api, Cluster, Process, neurond, spikes, wait_until};

const SERVE: [&str; 3] = ["serve", "--listen=127.0.0.1:0", "--threads=1"];

/// Makes a recurrent network `net`, and runs it until spikes are in flight.
fn build(api: &Api) -> Api {
    let net = api.spread("net");
    let vary = json!({"I_e": {"uniform": {"min": 380, "max": 600}}});
    net.call("Spawn", json!({"name": "n", "model": "iaf_psc_exp", "count": 200, "vary": vary}));
    net.call("Connect", json!({"source": "n", "target": "n", "in_degree": 20, "delay_ms": 2}));
    next_spikes(&net);
    net
}

fn next_spikes(net: &Api) -> Vec<(f64, u32)> {
    let fired = spikes(&net.collect("Run", json!({"duration_ms": 50, "record": ["n"]})), "n");
    assert!(!fired.is_empty());
    fired
}

fn on(cluster: &Cluster, arguments: &[&str]) -> Command {
    let mut command = neurond(arguments);
    command.env("NEUROND_SERVER", cluster.coordinator.url());
    command
}

fn describe(api: &Api) -> Value {
    api.call("GetNetwork", json!({}))
}

fn file_names(folder: &Folder) -> Vec<String> {
    let entries = fs::read_dir(folder.path("")).unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

#[test]
fn a_data_folder_has_one_owner_and_outlives_it() {
    let folder = Folder::new();
    let data = folder.path("new/data");
    let serve = ["serve", "--listen=127.0.0.1:0", "--threads=1", "--data-dir", &data];
    let mut first = Process::start(&mut neurond(&serve));
    build(&first.api());
    fails(&mut neurond(&serve), &["--data-dir", &data, "in use"]);
    fails(neurond(&serve).arg("--in-memory"), &["--in-memory", "--data-dir"]);
    first.signal("TERM");
    assert!(first.wait().success());

    let second = Process::start(&mut neurond(&serve));
    let undisturbed = Cluster::serve();
    assert_eq!(next_spikes(&second.api().on("net")), next_spikes(&build(&undisturbed)));
}

#[test]
fn a_server_stores_by_default_and_a_temporary_cluster_never() {
    let stores = |server: &Process| {
        server.api().call("Spawn", json!({}));
        fs::read_dir(server.home()).unwrap().next().is_some()
    };
    assert!(stores(&Process::start(&mut neurond(&SERVE))));
    assert!(!stores(&Process::start(neurond(&SERVE).arg("--in-memory"))));

    let folder = Folder::new();
    let places = ["HOME", "XDG_DATA_HOME", "NEUROND_DATA_DIR"].map(|name| (name, folder.path("")));
    succeeds(neurond(&["run", "examples/xor.yaml"]).envs(places));
    assert_eq!(file_names(&folder), [""; 0]);
}

#[test]
fn a_saved_file_carries_a_network_to_another_cluster() {
    let (here, there, folder) = (Cluster::start(2), Cluster::serve(), Folder::new());
    let net = build(&here);
    // State enough for several chunks.
    net.call("Spawn", json!({"count": 1000, "inputs": 1000}));
    let file = folder.path("net.neurond");
    succeeds(&mut on(&here, &["save", "net", &file]));
    assert!(fs::metadata(&file).unwrap().len() > 2 << 20);
    let expected = next_spikes(&net);

    let (out, _) = succeeds(&mut on(&there, &["load", &file]));
    assert_eq!(out, "loaded network `net` at 50 ms: 1200 neurons, 4000 synapses on 1 node\n");
    assert_eq!(next_spikes(&there.on("net")), expected);
    fails(&mut on(&there, &["load", &file]), &["--replace"]);
    succeeds(&mut on(&there, &["load", &file, "--replace"]));
    succeeds(&mut on(&there, &["load", &file, "--network=copy", "--ephemeral"]));
    for name in ["net", "copy"] {
        assert_eq!(next_spikes(&there.on(name)), expected);
    }
    assert!(succeeds(&mut on(&there, &["ps"])).0.contains("stopped (ephemeral)"));
}

#[test]
fn a_failed_save_or_load_leaves_everything_as_it_was() {
    let (cluster, folder) = (Cluster::serve(), Folder::new());
    let net = build(&cluster);
    let file = folder.file("kept", "earlier");
    fails(&mut on(&cluster, &["save", "net", &file]), &["--overwrite"]);
    fails(&mut on(&cluster, &["save", "absent", &file, "--overwrite"]), &["absent"]);
    fails(&mut on(&cluster, &["save", "net", &folder.path(""), "--overwrite"]), &["plain file"]);
    assert_eq!(fs::read(&file).unwrap(), b"earlier");
    succeeds(&mut on(&cluster, &["save", "net", &file, "--overwrite"]));
    assert_eq!(file_names(&folder), ["kept"]);

    next_spikes(&net);
    let (before, whole) = (describe(&net), fs::read(&file).unwrap());
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    for damaged in [&whole[..whole.len() - 1], &flipped, b"commands: []", b""] {
        let file = folder.file("damaged", damaged);
        fails(&mut on(&cluster, &["load", &file, "--replace"]), &[&file]);
    }
    fails(&mut on(&cluster, &["load", &folder.path("")]), &["directory"]);
    assert_eq!(describe(&net), before);
}

#[test]
fn checkpoints_are_taken_listed_restored_saved_and_deleted() {
    let (cluster, folder) = (Cluster::serve(), Folder::new());
    let net = build(&cluster);
    let say = |arguments: &[&str]| succeeds(&mut on(&cluster, arguments)).0;
    assert_eq!(
        say(&["checkpoint", "net", "../a"]),
        "took checkpoint `../a` of network `net` at 50 ms\n"
    );
    let expected = next_spikes(&net);
    fails(&mut on(&cluster, &["checkpoint", "net", "../a"]), &["--overwrite"]);
    let listing = say(&["checkpoints"]);
    let row: Vec<_> = listing.lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!(row, ["net", "../a", "200", "4000", "50"]);

    say(&["save", "net", &folder.path("a"), "--checkpoint=../a"]);
    say(&["load", &folder.path("a"), "--network=loaded"]);
    say(&["restore", "branch", "../a", "--from=net"]);
    say(&["restore", "net", "../a"]);
    for name in ["loaded", "branch", "net"] {
        assert_eq!(next_spikes(&cluster.on(name)), expected, "{name}");
    }
    say(&["checkpoints", "net", "--delete=../a"]);
    fails(&mut on(&cluster, &["restore", "net", "../a"]), &["../a"]);
}

#[test]
fn a_network_file_may_be_ephemeral_and_go_back_to_a_checkpoint() {
    let (cluster, folder) = (Cluster::serve(), Folder::new());
    let text = "network: file\nephemeral: true\ncommands:
      - spawn: {name: n, model: iaf_psc_exp, params: {I_e: 300}}
      - run: {duration_ms: 1}
      - checkpoint: {name: early}
      - run: {duration_ms: 1}
      - read: {neurons: n, variable: V_m}
      - restore: {name: early, from_network: file}
      - run: {duration_ms: 1}
      - read: {neurons: n, variable: V_m}";
    let file = folder.file("steps.yaml", text);
    for mut command in [neurond(&["run"]), on(&cluster, &["run", "--network=renamed"])] {
        let (out, _) = succeeds(command.arg(&file));
        let lines: Vec<_> = out.lines().collect();
        assert!(lines[0].starts_with("2 ms") && lines[0] == lines[1], "{out}");
    }
    assert_eq!(describe(&cluster.on("renamed"))["ephemeral"], true);
}

#[test]
fn nodes_are_drained_by_command_and_by_sigterm() {
    let (mut cluster, undisturbed) = (Cluster::start(3), Cluster::serve());
    let (net, reference) = (build(&cluster), build(&undisturbed));
    succeeds(&mut on(&cluster, &["drain", "node-1"]));
    let (ps, _) = succeeds(&mut on(&cluster, &["ps"]));
    assert!(ps.lines().nth(1).unwrap().ends_with("draining"), "{ps}");
    assert_eq!(describe(&net)["nodes"], json!(["node-2", "node-3"]));

    cluster.nodes[1].signal("TERM");
    assert!(cluster.nodes[1].wait().success());
    assert!(cluster.nodes[1].log().iter().any(|line| line.ends_with("drained")));
    assert_eq!(describe(&net)["nodes"], json!(["node-3"]));
    assert_eq!(next_spikes(&net), next_spikes(&reference));

    fails(&mut on(&cluster, &["drain", "node-3"]), &["node-3"]);
    cluster.nodes[2].signal("TERM");
    assert!(cluster.nodes[2].wait().success());
    wait_until("ps shows it", || succeeds(&mut on(&cluster, &["ps"])).0.contains("recovering"));
    cluster.add_node("node-4", 1);
    assert_eq!(next_spikes(&net), next_spikes(&reference));
}

#[test]
fn a_node_that_cannot_be_drained_still_stops() {
    let coordinator = Process::coordinator("127.0.0.1:0");
    let node = |drain_timeout| {
        let join = ["node", "--coordinator", &coordinator.address, "--node-timeout=1000"];
        Process::start(neurond(&join).args(["--threads=1", "--drain-timeout", drain_timeout]))
    };
    let logs = |node: &Process, text| wait_until(text, || node.log().concat().contains(text));
    let (mut hasty, mut patient) = (node("0.1"), node("1000"));
    logs(&hasty, "joined");
    logs(&patient, "joined");
    coordinator.freeze();

    hasty.signal("TERM");
    assert!(hasty.wait().success());
    logs(&hasty, "--drain-timeout");

    patient.signal("TERM");
    logs(&patient, "leaving");
    patient.signal("TERM");
    assert_eq!(patient.wait().code(), Some(130));

    let mut unlinked = node("1000");
    unlinked.signal("TERM");
    assert!(unlinked.wait().success());
}

#[test]
fn a_new_node_gets_the_name_that_a_silent_one_holds() {
    let cluster = Cluster::start(1);
    cluster.nodes[0].freeze();
    let successor = Process::node(&cluster.coordinator.address, "node-1", 1);
    wait_until("the name has passed on", || {
        cluster.call("ListNodes", json!({}))["nodes"][0]["address"] == successor.address
    });
    assert!(cluster.coordinator.log().concat().contains("--node-timeout"));
}
