//! Real `neurond` processes on loopback ports, killed when dropped.

use std::io::{BufRead, BufReader};
use std::ops::Deref;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use sysinfo::{Pid, ProcessStatus, ProcessesToUpdate, System};
use tempfile::TempDir;

use super::{Api, wait_until};

/// The binary under test with these arguments, free of the caller's `NEUROND_*` variables.
pub fn neurond(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_neurond"));
    for (name, _) in std::env::vars_os() {
        if name.to_string_lossy().starts_with("NEUROND_") {
            command.env_remove(name);
        }
    }
    command.args(arguments).current_dir(env!("CARGO_MANIFEST_DIR")).stdin(Stdio::null());
    command
}

fn node_command(coordinator: &str, name: &str, threads: usize) -> Command {
    let (url, threads) = (format!("http://{coordinator}"), threads.to_string());
    neurond(&["node", "--coordinator", &url, "--name", name, "--threads", &threads])
}

/// A server process.
pub struct Process {
    child: Child,
    log: Arc<Mutex<Vec<String>>>,
    log_reader: Option<JoinHandle<()>>,
    home: TempDir,
    /// Where it listens, as `host:port`.
    pub address: String,
}

impl Process {
    /// Runs a server command, and returns once it logs that it listens. It gets a temporary home,
    /// so that its default data folder is its own.
    pub fn start(command: &mut Command) -> Self {
        let home = TempDir::new().unwrap();
        command.env("HOME", home.path()).env("XDG_DATA_HOME", home.path());
        let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let lines = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
        let log = Arc::<Mutex<Vec<String>>>::default();
        let sink = Arc::clone(&log);
        let reader = thread::spawn(move || lines.for_each(|line| sink.lock().unwrap().push(line)));
        let mut process =
            Self { child, log, log_reader: Some(reader), home, address: String::new() };
        wait_until("the process listens", || {
            assert!(process.child.try_wait().unwrap().is_none(), "{command:?} ended");
            let address = process.log().iter().find_map(|line| listening_address(line));
            address.map(|address| process.address = address).is_some()
        });
        process
    }

    pub fn coordinator(listen: &str) -> Self {
        Self::start(&mut neurond(&["coordinator", "--listen", listen]))
    }

    /// Starts a node, which may not have joined yet on return.
    pub fn node(coordinator: &str, name: &str, threads: usize) -> Self {
        Self::start(&mut node_command(coordinator, name, threads))
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn api(&self) -> Api {
        Api::new(&self.address)
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    /// The lines of its standard error so far.
    pub fn log(&self) -> Vec<String> {
        self.log.lock().unwrap().clone()
    }

    /// Sends a signal by its name, such as `TERM`.
    pub fn signal(&self, name: &str) {
        let line = format!("kill -{name} {}", self.id());
        assert!(Command::new("sh").args(["-c", &line]).status().unwrap().success());
    }

    /// Returns once it stands still, which on a busy machine is well after the signal was sent.
    pub fn freeze(&self) {
        self.signal("STOP");
        let (mut system, pid) = (System::new(), Pid::from_u32(self.id()));
        wait_until("the process has stopped", || {
            system.refresh_processes(ProcessesToUpdate::Some(&[pid]), false);
            system.process(pid).is_some_and(|it| it.status() == ProcessStatus::Stop)
        });
    }

    /// Waits for the process to end, and for the rest of its log.
    pub fn wait(&mut self) -> ExitStatus {
        wait_until("the process ends", || self.child.try_wait().unwrap().is_some());
        if let Some(reader) = self.log_reader.take() {
            reader.join().unwrap();
        }
        self.child.wait().unwrap()
    }

    /// The most resident memory that it has had, in bytes.
    #[cfg(target_os = "linux")]
    pub fn peak_resident_bytes(&self) -> u64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.child.id())).unwrap();
        let kibibytes = status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1);
        kibibytes.unwrap().parse::<u64>().unwrap() << 10
    }

    /// Its resident memory in bytes.
    pub fn resident_bytes(&self) -> u64 {
        let pid = sysinfo::Pid::from_u32(self.child.id());
        let mut system = sysinfo::System::new();
        system.refresh_processes(sysinfo::ProcessesToUpdate::Some(&[pid]), false);
        system.process(pid).expect("the process runs").memory()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Killing fails only if the process has already ended.
        self.child.kill().ok();
        self.wait();
        if thread::panicking() {
            eprintln!("log of {}:\n{}", self.address, self.log().join("\n"));
        }
    }
}

/// The `address` field of a `listening` line, in either log format.
fn listening_address(line: &str) -> Option<String> {
    let (_, rest) = line.split_once("address").filter(|_| line.contains("listening"))?;
    let rest = rest.trim_start_matches(['=', ':', '"']);
    rest.split([' ', '"']).next().map(str::to_owned)
}

/// A coordinator and its nodes. It derefs to a client of the coordinator.
pub struct Cluster {
    api: Api,
    /// Named `node-1`, `node-2` and so on; empty under `neurond serve`.
    pub nodes: Vec<Process>,
    pub coordinator: Process,
}

impl Cluster {
    /// One `neurond serve` process with one thread.
    pub fn serve() -> Self {
        let mut command = neurond(&["serve", "--listen", "127.0.0.1:0", "--threads", "1"]);
        let coordinator = Process::start(&mut command);
        Self { api: coordinator.api(), nodes: Vec::new(), coordinator }
    }

    /// A coordinator and `nodes` node processes with one thread each.
    pub fn start(nodes: usize) -> Self {
        let coordinator = Process::coordinator("127.0.0.1:0");
        let mut cluster = Self { api: coordinator.api(), nodes: Vec::new(), coordinator };
        (1..=nodes).for_each(|number| cluster.add_node(&format!("node-{number}"), 1));
        cluster
    }

    /// Starts a node and waits until it has joined.
    pub fn add_node(&mut self, name: &str, threads: usize) {
        self.add_node_with(name, threads, &[]);
    }

    /// The same, with environment variables.
    pub fn add_node_with(&mut self, name: &str, threads: usize, variables: &[(&str, &str)]) {
        let mut command = node_command(&self.coordinator.address, name, threads);
        self.nodes.push(Process::start(command.envs(variables.iter().copied())));
        wait_until("the node has joined", || self.node_names().iter().any(|node| node == name));
    }
}

impl Deref for Cluster {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}
