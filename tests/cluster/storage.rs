//! What reaches the data folder, and what happens when the disk is full or its files are harmed.

use std::fs;
use std::path::{Path, PathBuf};

use neurond::proto::v1::{self as pb, neuron_service_client::NeuronServiceClient};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::cli::fails;
use crate::harness::{Api, DurableCluster, Process, block_on, bytes_in, files_in, neurond, spikes};

pub fn serve_command(folder: &Path) -> std::process::Command {
    let mut command = neurond(&["serve", "--listen=127.0.0.1:0", "--threads=1", "--data-dir"]);
    command.arg(folder);
    command
}

pub fn serve(folder: &Path) -> Process {
    Process::start(&mut serve_command(folder))
}

fn neurons(api: &Api) -> u64 {
    api.call("GetNetwork", json!({}))["neurons"].as_u64().unwrap()
}

fn files_ending(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = files_in(folder).into_keys();
    paths.filter(|path| path.extension().is_some_and(|it| it == extension)).collect()
}

/// Lists a synapse, each with a weight of its own, for every pair of `x` and `y`.
fn listed_connect(side: u32) -> pb::ConnectRequest {
    let (sources, targets) = (0..side * side).map(|i| (i / side, i % side)).unzip();
    let weights = pb::distribution::List { values: (0..side * side).map(f64::from).collect() };
    let weights = pb::Distribution { kind: Some(pb::distribution::Kind::List(weights)) };
    pb::ConnectRequest {
        source: "x".into(),
        target: "y".into(),
        rule: Some(pb::connect_request::Rule::Pairs(pb::Pairs { sources, targets })),
        weights: Some(pb::connect_request::Weights::WeightFrom(weights)),
        ..Default::default()
    }
}

fn connect(api: &Api, request: pb::ConnectRequest) -> Result<u32, tonic::Status> {
    let mut client = NeuronServiceClient::new(api.channel.clone());
    Ok(block_on(client.connect(request))?.get_ref().synapses)
}

fn spawn_x_and_y(api: &Api, side: u32) {
    for name in ["x", "y"] {
        api.call("Spawn", json!({"name": name, "model": "linear", "count": side}));
    }
}

/// What `y` gives when one neuron of `x` is 1: that neuron's weights.
fn weights_of(api: &Api, source: u32) -> Vec<f32> {
    api.call("Pass", json!({"neurons": ["x"], "values": [0]}));
    api.call("Pass", json!({"neurons": [format!("x[{source}]")], "values": [1]}));
    api.read("y", "output")
}

#[test]
fn a_spike_in_flight_at_a_checkpoint_arrives_on_time() {
    let mut cluster = DurableCluster::start(2, &[]);
    let api = cluster.api();
    let times = json!([{"index": 0, "times_ms": [0.1]}]);
    let source =
        json!({"name": "a", "model": "spike_source", "spike_times": times, "node": "node-1"});
    api.call("Spawn", source);
    api.call("Spawn", json!({"name": "b", "model": "iaf_psc_delta", "node": "node-2"}));
    api.call("Connect", json!({"source": "a", "target": "b", "weight": 50, "delay_ticks": 5}));
    api.call("Run", json!({"ticks": 3}));
    api.call("Checkpoint", json!({"name": "under way"}));
    let arrivals =
        |api: &Api| spikes(&api.collect("Run", json!({"ticks": 50, "record": ["b"]})), "b");
    assert_eq!(arrivals(&api), [(0.6, 0)]);
    api.call("Restore", json!({"name": "under way"}));
    assert_eq!(arrivals(&api), [(0.6, 0)]);

    cluster.restart_coordinator();
    cluster.wait_for_nodes();
    let copy = cluster.api().on("copy");
    copy.call("Restore", json!({"from_network": "default", "name": "under way"}));
    assert_eq!(arrivals(&copy), [(0.6, 0)]);
}

#[test]
fn a_million_listed_synapses_are_written_by_the_first_checkpoint_only() {
    let mut cluster = DurableCluster::start(2, &[]);
    let api = cluster.api().spread("default");
    spawn_x_and_y(&api, 1000);
    assert_eq!(connect(&api, listed_connect(1000)).unwrap(), 1_000_000);
    api.call("Checkpoint", json!({"name": "first"}));
    assert!(bytes_in(cluster.folder()) > 10_000_000);

    let before = files_ending(cluster.folder(), "blob");
    let expected = Vec::from_iter((7000..8000).map(|weight| weight as f32));
    assert_eq!(weights_of(&api, 7), expected);
    let log_bytes = |folder: &Path| {
        files_ending(folder, "log").iter().map(|it| it.metadata().unwrap().len()).sum::<u64>()
    };
    let logged = log_bytes(cluster.folder());
    api.call("Checkpoint", json!({"name": "second"}));
    api.call("ForkNetwork", json!({"name": "fork"}));
    assert!(files_ending(cluster.folder(), "blob").iter().all(|blob| before.contains(blob)));
    assert!(log_bytes(cluster.folder()) <= logged + (1 << 20));

    api.call("DeleteCheckpoint", json!({"name": "first"}));
    api.call("DeleteNetwork", json!({"network": "fork"}));
    api.call("DeleteNetwork", json!({}));
    cluster.nodes.remove("node-2");
    cluster.restart_coordinator();
    cluster.wait_for_nodes();
    let api = cluster.api();
    api.call("Restore", json!({"name": "second"}));
    assert_eq!(api.call("GetNetwork", json!({}))["synapses"], 1_000_000);
    assert_eq!(weights_of(&api, 7), expected);
}

#[test]
fn a_large_batch_through_a_stateless_network_is_not_copied_to_disk() {
    const WIDTH: usize = 500;
    const ROWS: usize = 8000;
    let folder = TempDir::new().unwrap();
    let server = serve(folder.path());
    let api = server.api();
    api.call("Spawn", json!({"name": "x", "model": "linear", "count": WIDTH}));
    api.call("Spawn", json!({"name": "y", "model": "linear"}));
    api.call("Connect", json!({"source": "x", "target": "y", "weight": 1}));
    let before = bytes_in(folder.path());
    let request = pb::PassRequest {
        neurons: vec!["x".into()],
        values: (0..ROWS * WIDTH).map(|at| (at / WIDTH) as f32).collect(),
        rows: Some(ROWS as u32),
        ..Default::default()
    };
    let reply = block_on(NeuronServiceClient::new(api.channel.clone()).pass(request)).unwrap();
    let sums = Vec::from_iter((0..ROWS).map(|row| (row * WIDTH) as f32));
    assert!(reply.get_ref().outputs[0].values == sums);
    let grown = bytes_in(folder.path()).saturating_sub(before);
    assert!(grown < (4 * ROWS * WIDTH / 10) as u64, "the folder grew by {grown} bytes");

    drop(server);
    let server = serve(folder.path());
    assert_eq!(server.api().read("y", "output"), sums[ROWS - 1..]);
    assert_eq!(server.api().time_ms(), ROWS as f64 / 10.0);
}

/// The server gets a mount namespace of its own, so its file system goes away with it.
#[cfg(target_os = "linux")]
#[test]
fn a_full_disk_refuses_writes_and_serves_reads() {
    use std::io::Write;
    use std::process::Command;

    let folder = TempDir::new().unwrap();
    let script = r#"mount -t tmpfs -o size=16m neurond "$0" && exec "$@""#;
    let plain = serve_command(folder.path());
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--mount", "sh", "-c", script]).arg(folder.path());
    for (removed, _) in plain.get_envs() {
        command.env_remove(removed);
    }
    let server = Process::start(command.arg(plain.get_program()).args(plain.get_args()));
    let mounted = PathBuf::from(format!("/proc/{}/root{}", server.id(), folder.path().display()));
    let api = server.api();
    spawn_x_and_y(&api, 300);
    api.call("Stimulate", json!({"neurons": ["y"], "values": [2]}));
    api.call("ForkNetwork", json!({"name": "spare"}));

    let filler = mounted.join("filler");
    let full = fs::File::create(&filler).unwrap().write_all(&vec![1; 16 << 20]).unwrap_err();
    assert_eq!(full.kind(), std::io::ErrorKind::StorageFull);
    let assert_is_full = |status: tonic::Status| {
        assert_eq!(status.code(), tonic::Code::ResourceExhausted, "{status}");
        assert!(status.message().contains("disk"), "{status}");
    };
    assert_is_full(connect(&api, listed_connect(300)).unwrap_err());
    // Small writes may still fit into room that the log has claimed ahead.
    let mut accepted = 600;
    let spawn = json!({"inputs": 2000, "weights": vec![0.5; 2000]});
    assert_is_full(loop {
        match api.try_call("Spawn", spawn.clone()) {
            Ok(_) => accepted += 1,
            Err(status) => break status,
        }
    });
    assert_eq!((neurons(&api), api.synapses().len()), (accepted, 0));
    assert_eq!(api.read("y", "output"), [2.0; 300]);
    assert!(!api.collect("SaveNetwork", json!({})).is_empty());
    api.call("DeleteNetwork", json!({"network": "spare"}));

    fs::remove_file(filler).unwrap();
    crate::harness::wait_until("writes are taken", || api.try_call("Spawn", json!({})).is_ok());
    assert_eq!(connect(&api, listed_connect(300)).unwrap(), 90_000);
    server.freeze();
    let copy = copy_of(&mounted);
    let server = serve(copy.path());
    assert_eq!(neurons(&server.api()), accepted + 1);
    assert_eq!(weights_of(&server.api(), 1)[..2], [302.0, 303.0]);
    assert_eq!(server.api().list("ListNetworks", "networks", json!({})).len(), 1);
}

pub fn copy_of(folder: &Path) -> TempDir {
    let copy = TempDir::new().unwrap();
    for path in files_in(folder).keys() {
        fs::write(copy.path().join(path.file_name().unwrap()), fs::read(path).unwrap()).unwrap();
    }
    copy
}

/// Flips a bit in the last place where a file has `text`, and gives that place.
fn flip_within(file: &Path, text: &str) -> usize {
    let mut bytes = fs::read(file).unwrap();
    let at = bytes.windows(text.len()).rposition(|it| it == text.as_bytes()).expect(text);
    bytes[at] ^= 1;
    fs::write(file, bytes).unwrap();
    at
}

#[test]
fn a_torn_last_record_is_dropped() {
    let folder = TempDir::new().unwrap();
    let (server, head) = (serve(folder.path()), folder.path().join("neurond.head"));
    server.api().call("Spawn", json!({"name": "whole"}));
    // The head tells what was synced, so a power cut in the next write leaves it like this.
    let earlier_head = fs::read(&head).unwrap();
    server.api().call("Spawn", json!({"name": "torn", "count": 5}));
    drop(server);
    fs::write(head, earlier_head).unwrap();

    for is_cut_short in [false, true] {
        let copy = copy_of(folder.path());
        let log = files_ending(copy.path(), "log").pop().unwrap();
        let at = flip_within(&log, "torn");
        if is_cut_short {
            fs::File::options().write(true).open(log).unwrap().set_len(at as u64).unwrap();
        }
        for expected in [1, 2] {
            let server = serve(copy.path());
            assert_eq!(neurons(&server.api()), expected);
            server.api().call("Spawn", json!({}));
        }
    }
}

#[test]
fn damage_elsewhere_is_reported_by_file_and_a_backup_of_that_file_mends_it() {
    let folder = TempDir::new().unwrap();
    let server = serve(folder.path());
    let api = server.api();
    api.call("Spawn", json!({"name": "early"}));
    let labels = Value::from_iter((0..30_000).map(|n| format!("label {n}")));
    api.call("Spawn", json!({"count": 30_000, "labels": labels}));
    api.call("Spawn", json!({"name": "late"}));
    drop(server);

    type Harm = fn(&Path);
    let harms: [(&str, Harm); 7] = [
        ("log", |file| _ = flip_within(file, "early")),
        ("log", |file| fs::write(file, &fs::read(file).unwrap()[..60]).unwrap()),
        ("log", |file| fs::remove_file(file).unwrap()),
        ("blob", |file| _ = flip_within(file, "label 20000")),
        ("blob", |file| fs::remove_file(file).unwrap()),
        ("head", |file| _ = flip_within(file, "HEAD")),
        ("head", |file| fs::remove_file(file).unwrap()),
    ];
    for (extension, harm) in harms {
        let copy = copy_of(folder.path());
        let file = files_ending(copy.path(), extension).pop().expect(extension);
        let sound = fs::read(&file).unwrap();
        harm(&file);
        let harmed = fs::read(&file).ok();
        fails(&mut serve_command(copy.path()), &[file.file_name().unwrap().to_str().unwrap()]);
        assert!(harmed.is_none_or(|harmed| harmed == fs::read(&file).unwrap()), "{file:?}");
        fs::write(&file, sound).unwrap();
        assert_eq!(neurons(&serve(copy.path()).api()), 30_002, "{file:?}");
    }
}
