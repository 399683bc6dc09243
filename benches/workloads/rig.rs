//! The servers under test, as users start them, and typed calls to them.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::ops::Deref;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, sync::mpsc as blocking, thread};

use neurond::client::Client;
use neurond::proto::v1 as pb;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Runtime;
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;

use crate::Options;
use crate::harness::{Api, Process, from_json, neurond, wait_until};

pub struct Rig {
    api: Api,
    pub nodes: Vec<Process>,
    pub server: Process,
    /// On the disk of the build, since a temporary folder may be in memory.
    pub folder: TempDir,
}

fn server(arguments: &[&str], threads: Option<usize>) -> Command {
    let mut command = neurond(arguments);
    command.args(threads.iter().flat_map(|threads| ["--threads".into(), threads.to_string()]));
    command.envs(std::env::var("NEUROND_SIMD").map(|width| ("NEUROND_SIMD", width)));
    command
}

impl Rig {
    pub fn start(options: &Options) -> Self {
        let folder = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        let mut command = match options.nodes {
            None => server(&["serve"], options.threads),
            Some(_) => server(&["coordinator"], None),
        };
        command
            .args(["--listen", "127.0.0.1:0"])
            .env("NEUROND_DATA_DIR", folder.path().join("data"));
        let process = Process::start(&mut command);
        let link = match options.link_delay_ms {
            0.0 => process.address.clone(),
            delay_ms => delay_line(&process.address, Duration::from_secs_f64(delay_ms / 1e3)),
        };
        let node =
            |_| Process::start(&mut server(&["node", "--coordinator", &link], options.threads));
        let nodes: Vec<_> = (0..options.nodes.unwrap_or(0)).map(node).collect();
        let api = process.api();
        let joined = || api.call("ListNodes", json!({}))["nodes"].as_array().unwrap().len();
        wait_until("the nodes have joined", || joined() >= nodes.len());
        Self { api, nodes, server: process, folder }
    }

    /// Runs a command of the binary against the cluster, and returns its standard output.
    pub fn cli(&self, arguments: &[&str]) -> String {
        let output = neurond(arguments).args(["--server", &self.server.url()]).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// The sum over all its processes of a field of `/proc/PID/status`.
    pub fn status(&self, field: &str) -> f64 {
        let of = |process: &Process| {
            let status = fs::read_to_string(format!("/proc/{}/status", process.id())).unwrap();
            let line = status.lines().find_map(|line| line.strip_prefix(field)).unwrap();
            line[1..].split_whitespace().next().unwrap().parse::<f64>().unwrap()
        };
        self.nodes.iter().chain([&self.server]).map(of).sum()
    }

    pub fn peak_mib(&self) -> f64 {
        self.status("VmHWM") / 1024.0
    }

    pub fn resident_bytes(&self) -> f64 {
        self.status("VmRSS") * 1024.0
    }

    /// A connection of its own, driven by the calling thread alone.
    pub fn caller(&self) -> Caller {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        let client = runtime.block_on(Client::connect(&self.server.address, None)).unwrap();
        Caller { runtime, client }
    }

    pub fn session(&self) -> Session {
        let Caller { runtime, client } = self.caller();
        let (commands, queue) = mpsc::unbounded_channel();
        let opened =
            runtime.block_on(client.networks().session(UnboundedReceiverStream::new(queue)));
        Session { runtime, commands, results: opened.unwrap().into_inner() }
    }
}

impl Deref for Rig {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

pub struct Caller {
    pub runtime: Runtime,
    pub client: Client,
}

impl Caller {
    /// Runs a network for some time, recording groups. Returns the seconds taken and the spikes.
    pub fn run(&self, network: &str, duration_ms: f64, record: &[&str]) -> (f64, usize) {
        let request = json!({"network": network, "duration_ms": duration_ms, "record": record});
        let request: pb::RunRequest = from_json("RunRequest", &request);
        self.runtime.block_on(async {
            let (start, mut spikes) = (Instant::now(), 0);
            let mut stream = self.client.networks().run(request).await.unwrap().into_inner();
            while let Some(message) = stream.message().await.unwrap() {
                spikes += message.spikes.iter().map(|group| group.indices.len()).sum::<usize>();
            }
            (start.elapsed().as_secs_f64(), spikes)
        })
    }
}

pub fn command(json: &Value) -> pb::Command {
    from_json("Command", json)
}

pub struct Session {
    runtime: Runtime,
    commands: mpsc::UnboundedSender<pb::Command>,
    results: tonic::Streaming<pb::CommandResult>,
}

impl Session {
    pub fn ask(&mut self, command: pb::Command) -> pb::command_result::Kind {
        let mut answer = None;
        self.pipeline([command], |result| answer = Some(result));
        answer.unwrap()
    }

    /// Sends commands without waiting for each answer, some thousands ahead.
    pub fn pipeline(
        &mut self,
        commands: impl IntoIterator<Item = pb::Command>,
        mut take: impl FnMut(pb::command_result::Kind),
    ) {
        const AHEAD: usize = 8192;
        let (mut commands, mut waiting) = (commands.into_iter().fuse(), 0);
        self.runtime.block_on(async {
            loop {
                if waiting <= AHEAD / 2 {
                    for command in commands.by_ref().take(AHEAD / 2) {
                        self.commands.send(command).unwrap();
                        waiting += 1;
                    }
                }
                if waiting == 0 {
                    break;
                }
                waiting -= 1;
                match self.results.message().await.unwrap().unwrap().kind.unwrap() {
                    pb::command_result::Kind::Error(error) => panic!("{}", error.message),
                    result => take(result),
                }
            }
        });
    }
}

/// A loopback port that relays to `address`, delaying each direction. Returns its own address.
fn delay_line(address: &str, delay: Duration) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let (own, address) = (listener.local_addr().unwrap().to_string(), address.to_owned());
    thread::spawn(move || {
        for near in listener.incoming().map_while(Result::ok) {
            let Ok(far) = TcpStream::connect(&address) else { return };
            relay(near.try_clone().unwrap(), far.try_clone().unwrap(), delay);
            relay(far, near, delay);
        }
    });
    own
}

fn relay(mut from: TcpStream, mut to: TcpStream, delay: Duration) {
    to.set_nodelay(true).unwrap();
    let (sender, receiver) = blocking::channel();
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        while let Ok(len @ 1..) = from.read(&mut buffer) {
            if sender.send((Instant::now() + delay, buffer[..len].to_vec())).is_err() {
                break;
            }
        }
    });
    thread::spawn(move || {
        for (due, bytes) in receiver {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            if to.write_all(&bytes).is_err() {
                break;
            }
        }
        // The other end may have closed first.
        to.shutdown(Shutdown::Both).ok();
    });
}
