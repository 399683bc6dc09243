//! More connections, calls and bytes than a server takes, and requests that no server could serve.

use std::io::Read;
use std::net::TcpStream;

use bytes::BufMut;
use neurond::client::Client;
use neurond::proto::v1 as pb;
use prost::Message;
use serde_json::json;
use tokio::task::JoinSet;
use tokio_stream::StreamExt;
use tonic::codec::{Codec, EncodeBuf, Encoder};
use tonic::{Code, Request, Status};

use crate::cli::succeeds;
use crate::harness::{Cluster, PATIENCE, Process, neurond, runtime, wait_until};

const MIB: usize = 1 << 20;

fn serve(flags: &[&str]) -> Process {
    Process::start(neurond(&["serve", "--listen=127.0.0.1:0", "--threads=1"]).args(flags))
}

fn client(server: &Process) -> Client {
    runtime().block_on(Client::connect(&server.address, None)).unwrap()
}

/// Sends bytes as they are, which lets a test make requests that it could not hold decoded.
struct Raw;

impl Codec for Raw {
    type Encode = Vec<u8>;
    type Decode = ();
    type Encoder = Self;
    type Decoder = tonic_prost::ProstDecoder<()>;

    fn encoder(&mut self) -> Self {
        Self
    }

    fn decoder(&mut self) -> Self::Decoder {
        Default::default()
    }
}

impl Encoder for Raw {
    type Item = Vec<u8>;
    type Error = Status;

    fn encode(&mut self, bytes: Vec<u8>, buffer: &mut EncodeBuf<'_>) -> Result<(), Status> {
        buffer.put_slice(&bytes);
        Ok(())
    }
}

fn refusal_of(server: &Process, call: &str, request: Vec<u8>) -> Status {
    let mut grpc = tonic::client::Grpc::new(client(server));
    runtime().block_on(async {
        grpc.ready().await.unwrap();
        let path = format!("/neurond.v1.{call}").parse().unwrap();
        grpc.unary(Request::new(request), path, Raw).await.unwrap_err()
    })
}

#[test]
fn small_parts_cannot_make_a_request_larger_than_its_limit() {
    let server = serve(&[]);
    let empty_command =
        pb::ApplyRequest { commands: vec![Default::default()], ..Default::default() };
    let empty_label = pb::SpawnRequest { labels: vec![String::new()], ..Default::default() };
    for (call, part) in [
        ("NetworkService/Apply", empty_command.encode_to_vec()),
        ("NeuronService/Spawn", empty_label.encode_to_vec()),
    ] {
        let refusal = refusal_of(&server, call, part.repeat(64 * MIB / part.len()));
        assert_eq!(refusal.code(), Code::ResourceExhausted, "{refusal}");
        assert!(refusal.message().contains("once decoded"), "{refusal}");
    }
    #[cfg(target_os = "linux")]
    assert!(server.peak_resident_bytes() < 128 * MIB as u64, "{}", server.peak_resident_bytes());

    let nested = (0..40).fold(pb::ApplyRequest::default(), |inner, _| pb::ApplyRequest {
        commands: vec![pb::Command { kind: Some(pb::command::Kind::Apply(inner)) }],
        ..Default::default()
    });
    let refusal = refusal_of(&server, "NetworkService/Apply", nested.encode_to_vec());
    assert!(refusal.code() == Code::InvalidArgument && refusal.message().contains("levels deep"));
}

/// Rows for a group `x` of 1,024 neurons, of which the last is read back.
fn pass(bytes: usize) -> pb::PassRequest {
    pb::PassRequest {
        neurons: vec!["x".into()],
        values: vec![0.5; bytes / 4],
        rows: Some(bytes as u32 / 4096),
        read: vec!["x[1023]".into()],
        ..Default::default()
    }
}

#[test]
fn large_requests_take_turns_and_all_are_served() {
    let server = serve(&["--request-memory=8"]);
    server.api().call("Spawn", json!({"name": "x", "model": "linear", "count": 1024}));
    let client = client(&server);
    runtime().block_on(async {
        let mut calls = JoinSet::new();
        for _ in 0..64 {
            let mut neurons = client.neurons();
            calls.spawn(async move { neurons.pass(pass(6 * MIB)).await.unwrap().into_inner() });
        }
        for reply in calls.join_all().await {
            assert!(reply.outputs[0].values == vec![0.5; 6 * MIB / 4096]);
        }
        // A Session reads ahead, and must get back the memory of the commands that it answers.
        let command = |_| pb::Command { kind: Some(pb::command::Kind::PassValues(pass(3 * MIB))) };
        let answers = client.networks().session(tokio_stream::iter((0..8).map(command))).await;
        let answers: Vec<_> =
            answers.unwrap().into_inner().map(|it| it.unwrap().kind).collect().await;
        let passed = |kind| matches!(kind, &Some(pb::command_result::Kind::PassValues(_)));
        assert_eq!(answers.iter().filter(|kind| passed(*kind)).count(), 8);

        let refusal = client.neurons().pass(pass(9 * MIB)).await.unwrap_err();
        assert!(refusal.message().contains("--request-memory"), "{refusal}");
    });
    // The requests came to 384 MiB.
    #[cfg(target_os = "linux")]
    assert!(server.peak_resident_bytes() < 256 * MIB as u64, "{}", server.peak_resident_bytes());
}

#[test]
fn calls_past_the_limit_are_refused_but_health_and_nodes_are_not() {
    let server = serve(&["--max-calls=2"]);
    let api = server.api();
    let (first, _second) = (api.session(), server.api().session());
    api.refused("ListNodes", json!({}), Code::ResourceExhausted, &["--max-calls"]);
    succeeds(&mut neurond(&["health", "--server", &server.address]));
    let _node = Process::node(&server.address, "late", 1);
    drop(first);
    wait_until("there is room for a call, and the node has joined", || {
        api.try_call("ListNodes", json!({})).is_ok_and(|nodes| nodes.to_string().contains("late"))
    });
}

#[test]
fn a_connection_past_the_limit_waits_until_a_silent_one_is_closed() {
    let server = serve(&["--max-connections=1"]);
    let mut silent = TcpStream::connect(&server.address).unwrap();
    silent.set_read_timeout(Some(PATIENCE)).unwrap();
    wait_until("the server is full", || server.log().concat().contains("--max-connections"));
    server.api().call("ListNodes", json!({}));
    // The call was served only after the server had closed the other connection.
    silent.set_nonblocking(true).unwrap();
    silent.read_to_end(&mut Vec::new()).unwrap();
}

#[test]
fn absurd_requests_are_refused_and_change_nothing() {
    let cluster = Cluster::serve();
    cluster.call("Spawn", json!({"name": "x", "model": "iaf_psc_exp", "count": 1_000_000}));
    let before = cluster.call("GetNetwork", json!({}));
    cluster.refused(
        "Spawn",
        json!({"count": 4_000_000_000u32}),
        Code::ResourceExhausted,
        &["count"],
    );
    let all_to_all = json!({"source": "x", "target": "x"});
    cluster.refused("Connect", all_to_all, Code::ResourceExhausted, &["synapses"]);
    let a_year = json!({"source": "x[0]", "target": "x[1]", "delay_ms": 365.0 * 86_400e3});
    cluster.refused("Connect", a_year, Code::InvalidArgument, &["delay_ms"]);
    assert_eq!(cluster.call("GetNetwork", json!({})), before);
}
