//! The command line: `run`, `ps`, `health` and the flags that all commands share.

use std::{
    fs,
    io::{BufRead, BufReader, Read},
    process::{Child, Command, Stdio},
};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{Cluster, Process, neurond, wait_until};

/// A folder for the files of one test.
pub struct Folder(TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        fs::write(self.path(name), content).unwrap();
        self.path(name)
    }
}

/// Runs a command that must succeed, and gives its standard output and standard error.
#[track_caller]
pub fn succeeds(command: &mut Command) -> (String, String) {
    let output = command.output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success(), "{command:?}: {}\n{err}", output.status);
    (out, err)
}

/// Runs a command that must fail with all the `words`, and gives its standard output.
#[track_caller]
pub fn fails(command: &mut Command, words: &[&str]) -> String {
    let output = command.output().unwrap();
    let err = String::from_utf8(output.stderr).unwrap();
    assert_eq!(output.status.code(), Some(1), "{command:?}: {err}");
    for word in words {
        assert!(err.contains(word), "{command:?}: no {word:?} in {err:?}");
    }
    String::from_utf8(output.stdout).unwrap()
}

/// Runs `neurond run --json`, and gives the lines of the steps and the summary.
#[track_caller]
pub fn run_json(arguments: &[&str]) -> (Vec<Value>, Value) {
    let (out, _) = succeeds(neurond(&["run", "--json"]).args(arguments));
    let mut lines: Vec<Value> = out.lines().map(|line| line.parse().unwrap()).collect();
    let summary = lines.pop().unwrap();
    (lines, summary)
}

pub fn network_names(cluster: &Cluster) -> Vec<Value> {
    let networks = cluster.list("ListNetworks", "networks", json!({}));
    networks.iter().map(|network| network["network"].clone()).collect()
}

const SOURCES: &str = r#"
commands:
  - spawn:
      name: 'z "1"'
      model: spike_source
      count: 4
      spike_times: [{index: 1, times_ms: [0.3, 2, 12]}, {index: 0, times_ms: [2]}]
  - spawn: {name: level}
  - spawn: {name: gone, model: iaf_psc_exp}
  - spawn: {name: a, model: spike_source, spike_times: [{times_ms: [1, 2]}]}
  - terminate: {neurons: gone}
"#;

const ENDLESS: &str = "
commands:
  - spawn: {name: n, model: iaf_psc_delta, count: 10, params: {I_e: 1000}}
  - read: {neurons: n}
  - run: {duration_ms: 1e9}
";

#[test]
fn spikes_are_written_by_time_then_creation_and_summed_by_group() {
    let folder = Folder::new();
    let file = folder.file(
        "two.yaml",
        format!("{SOURCES}  - run: {{duration_ms: 10}}\n  - run: {{ticks: 100}}"),
    );
    let spikes = folder.path("spikes.csv");
    for nodes in [&[][..], &["--nodes", "2"]] {
        let (_, summary) = run_json(&[&[&*file, "--spikes", &spikes], nodes].concat());
        let z = r#""z ""1""""#;
        let expected =
            format!("time_ms,group,index\n0.3,{z},1\n1,a,0\n2,{z},0\n2,{z},1\n2,a,0\n12,{z},1\n");
        assert_eq!(fs::read_to_string(&spikes).unwrap(), expected);
        assert_eq!(summary["nodes"], nodes.len().max(1));
        let totals = ["network", "neurons", "synapses", "sim_ms", "spikes", "rate_hz"]
            .map(|key| &summary[key]);
        assert_eq!(json!(totals), json!(["two", 6, 0, 20.0, 6, 60.0]));
        assert_eq!(
            summary["groups"][1],
            json!({"group": "a", "neurons": 1, "spikes": 2, "rate_hz": 100.0})
        );
        assert!(summary["build_s"].is_f64() && summary["run_s"].is_f64());
    }
    fails(&mut neurond(&["run", &file, "--spikes", &file]), &["overwrite"]);
}

#[test]
fn rates_count_only_the_recorded_neurons_and_samples_are_printed() {
    let step =
        r#"  - run: {duration_ms: 10, interval_ms: 5, record: ['z "1"[0:2]', 'z "1"[1]', level]}"#;
    let folder = Folder::new();
    let (out, _) =
        succeeds(&mut neurond(&["run", &folder.file("part.yaml", format!("{SOURCES}{step}"))]));
    assert!(out.starts_with("5 ms  level output: 0.5\n10 ms  level output: 0.5\n"), "{out}");
    assert!(out.contains("3 spikes, mean rate 150.00 Hz"), "{out}");
}

#[test]
fn every_spiking_group_is_recorded_however_many() {
    let spawn = "- spawn: {model: spike_source, spike_times: [{times_ms: [1]}]}\n";
    let folder = Folder::new();
    let file =
        folder.file("many.yaml", format!("commands:\n{}- run: {{ticks: 10}}", spawn.repeat(1500)));
    let (_, summary) = run_json(&[&file]);
    assert_eq!((&summary["spikes"], &summary["rate_hz"]), (&json!(1500), &json!(1000.0)));
}

#[test]
fn a_long_file_stops_at_its_first_error_and_leaves_nothing() {
    let passes = "- pass: {neurons: x, values: 2, read: x}\n".repeat(600);
    let steps = format!(
        "commands:\n- spawn: {{name: x}}\n{passes}- read: {{neurons: missing}}\n{passes}\
         - spawn: {{network: default, name: late}}\n"
    );
    let (cluster, folder) = (Cluster::serve(), Folder::new());
    let file = folder.file("long.yaml", steps);
    let mut command = neurond(&["run", &file, "--server", &cluster.coordinator.url()]);
    let out = fails(&mut command, &["long.yaml: line 603: step 602: ", "missing"]);
    assert_eq!((out.lines().count(), out.lines().last()), (600, Some("60 ms  x: 2")));
    assert_eq!(network_names(&cluster), ["default"]);
    assert_eq!(cluster.call("GetNetwork", json!({}))["neurons"], 0);
}

#[test]
fn a_network_on_a_server_is_replaced_only_on_request() {
    let cluster = Cluster::serve();
    let run = |flags: &[&str]| {
        let mut command = neurond(&["run", "examples/xor.yaml"]);
        command.args(flags).env("NEUROND_SERVER", &cluster.coordinator.address);
        command
    };
    let neurons = |network| cluster.on(network).call("GetNetwork", json!({}))["neurons"].clone();
    succeeds(&mut run(&[]));
    cluster.on("xor").call("Spawn", json!({}));
    fails(&mut run(&[]), &["`xor`", "--replace", "--network"]);
    succeeds(&mut run(&["--network", "default"]));
    fails(&mut run(&["--network", "default"]), &["--replace"]);
    let folder = Folder::new();
    let typo = folder.file("xor.yaml", "commands: [{spawn: {model: tanhh}}]");
    fails(
        &mut neurond(&["run", &typo, "--replace", "--server", &cluster.coordinator.url()]),
        &["tanhh"],
    );
    assert_eq!([neurons("xor"), neurons("default")], [6, 5]);
    succeeds(run(&[]).env("NEUROND_REPLACE", "1"));
    assert_eq!(neurons("xor"), 5);

    let (out, _) = succeeds(&mut neurond(&["ps", "--server", &cluster.coordinator.url()]));
    let rows: Vec<_> =
        out.lines().map(|line| line.split_whitespace().collect::<Vec<_>>()).collect();
    assert_eq!(rows[1][..5], ["node-1", "10", "12", "2", "1"]);
    assert_eq!(rows[5], ["xor", "5", "6", "0.4", "node-1", "stopped"]);
}

#[test]
fn a_file_saved_as_utf16_runs_and_a_broken_one_is_named() {
    let text = fs::read_to_string("examples/xor.yaml").unwrap().replace('\n', "\r\n");
    let units = "\u{feff}".encode_utf16().chain(text.encode_utf16());
    let folder = Folder::new();
    let file = folder.file("wide.yaml", units.flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_eq!(run_json(&[&file]).0, run_json(&["examples/xor.yaml"]).0);

    let file = folder.file("typo.yaml", "commands:\n- spawn: {\"cont\\e\": 2}\n");
    fails(&mut neurond(&["run", &file]), &["typo.yaml: line 2", "`cont\\u{1b}`", "`count`"]);
    fails(&mut neurond(&["run", &folder.path("absent.yaml")]), &["absent.yaml"]);
}

#[test]
fn a_closed_standard_output_does_not_stop_the_work() {
    let folder = Folder::new();
    let file =
        folder.file("n.yaml", format!("{SOURCES}  - read: {{neurons: a}}\n  - run: {{ticks: 10}}"));
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let spikes = folder.path("spikes.csv");
    let (_, err) = succeeds(neurond(&["run", &file, "--spikes", &spikes]).stdout(writer));
    assert_eq!((&*err, fs::read_to_string(spikes).unwrap().lines().count()), ("", 3));
}

/// A run of `ENDLESS` that has got past its `read` step. It is killed when dropped.
struct Endless(Child);

impl Endless {
    fn start(folder: &Folder, flags: &[&str]) -> Self {
        let mut command = neurond(&["run", &folder.file("endless.yaml", ENDLESS)]);
        command.args(flags).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut run = Self(command.spawn().unwrap());
        let first = BufReader::new(run.0.stdout.take().unwrap()).lines().next();
        assert!(first.unwrap().unwrap().starts_with("0 ms"));
        run
    }

    /// Sends a signal, and gives the exit code and standard error. Node processes share that pipe,
    /// so it closes only when all of them have ended too.
    fn end(mut self, signal: &str) -> (Option<i32>, String) {
        succeeds(Command::new("sh").args(["-c", &format!("kill -{signal} {}", self.0.id())]));
        let mut pipe = self.0.stderr.take().unwrap();
        let reader = std::thread::spawn(move || {
            let mut err = String::new();
            pipe.read_to_string(&mut err).unwrap();
            err
        });
        wait_until("every process has ended", || reader.is_finished());
        (self.0.wait().unwrap().code(), reader.join().unwrap())
    }
}

impl Drop for Endless {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

#[test]
fn ctrl_c_cancels_the_run_and_keeps_whole_spikes() {
    let (cluster, folder) = (Cluster::serve(), Folder::new());
    let spikes = folder.path("spikes.csv");
    let run =
        Endless::start(&folder, &["--server", &cluster.coordinator.url(), "--spikes", &spikes]);
    wait_until("spikes are on disk", || fs::metadata(&spikes).unwrap().len() > 0);
    let (code, err) = run.end("INT");
    assert!(code == Some(130) && err.contains("interrupted after"), "{code:?} {err}");
    assert!(fs::read_to_string(spikes).unwrap().ends_with(",n,9\n"));
    let endless = cluster.on("endless");
    wait_until("the run has stopped", || endless.call("GetNetwork", json!({}))["running"] == false);
}

#[test]
fn node_processes_never_outlive_the_run() {
    for (signal, expected) in [("KILL", None), ("TERM", Some(130))] {
        let (code, err) =
            Endless::start(&Folder::new(), &["--nodes", "2", "--log-level", "info"]).end(signal);
        assert_eq!((code, err.matches("listening").count()), (expected, 3), "{err}");
    }
}

#[test]
fn a_server_takes_its_settings_from_variables_and_stops_on_sigterm() {
    let variables = [
        ("NEUROND_LISTEN", "127.0.0.1:0"),
        ("NEUROND_NAME", "solo"),
        ("NEUROND_THREADS", "3"),
        ("NEUROND_LOG_FORMAT", "json"),
        ("NEUROND_TOKEN", "a-secret-for-this-test"),
    ];
    let mut server = Process::start(neurond(&["serve"]).envs(variables));
    let url = server.url();
    assert_eq!(succeeds(&mut neurond(&["health", "--server", &url])).0, "SERVING\n");
    fails(&mut neurond(&["ps", "--server", &url]), &["NEUROND_TOKEN"]);
    let (out, _) = succeeds(neurond(&["ps", "--server", &url]).envs(variables));
    assert_eq!(
        out.lines().nth(1).unwrap().split_whitespace().take(5).collect::<Vec<_>>(),
        ["solo", "0", "0", "0", "3"]
    );
    let (help, _) = succeeds(neurond(&["serve", "--help"]).envs(variables));
    assert!(help.contains("NEUROND_TOKEN") && !help.contains("a-secret"), "{help}");

    server.signal("TERM");
    assert!(server.wait().success());
    for line in server.log() {
        assert!(line.parse::<Value>().is_ok() && !line.contains("a-secret"), "{line}");
    }
}

#[test]
fn health_fails_where_nothing_serves() {
    // The port stays ours, so that no other test's server can answer on it.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = silent.local_addr().unwrap().to_string();
    std::thread::spawn(move || silent.incoming().for_each(drop));
    fails(&mut neurond(&["health", "--server", &address]), &[&address]);
}
