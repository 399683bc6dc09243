//! The connections between processes: size limits, relaying through a node, and silent peers.

use neurond::client::Client;
use neurond::plan::limits::MAX_MESSAGE_BYTES;
use neurond::proto::v1 as pb;
use serde_json::json;
use tonic::{Code, Status};

use crate::harness::{Cluster, Process, runtime, wait_until};

fn client(process: &Process) -> Client {
    runtime().block_on(Client::connect(&process.address, None)).unwrap()
}

/// Spawns a neuron whose weights make a request of about this many bytes.
fn spawn_request(name: &str, bytes: usize) -> pb::SpawnRequest {
    pb::SpawnRequest { name: name.into(), weights: vec![0.5; bytes / 4], ..Default::default() }
}

#[test]
fn large_messages_cross_a_node_and_its_link_and_oversized_ones_are_refused() {
    const BYTES: usize = 12 << 20;
    let cluster = Cluster::start(1);
    let mut neurons = client(&cluster.nodes[0]).neurons();
    runtime().block_on(async {
        let request = pb::SpawnRequest {
            count: Some(BYTES as u32 / 4096),
            inputs: Some(1024),
            ..spawn_request("large", BYTES)
        };
        neurons.spawn(request).await.unwrap();
        let refusal = neurons.spawn(spawn_request("huge", MAX_MESSAGE_BYTES)).await.unwrap_err();
        assert!(refusal.message().contains(&MAX_MESSAGE_BYTES.to_string()), "{refusal}");

        let (neurons_read, variable) = (vec!["large".into()], "weights".into());
        let read = pb::ReadRequest { neurons: neurons_read, variable, ..Default::default() };
        let reply = neurons.read(read).await.unwrap().into_inner();
        assert!(reply.outputs[0].values == vec![0.5; BYTES / 4]);
    });
}

#[test]
fn an_oversized_command_ends_a_session_after_the_earlier_answers() {
    let cluster = Cluster::serve();
    let commands = [spawn_request("small", 4), spawn_request("huge", MAX_MESSAGE_BYTES)]
        .map(|spawn| pb::Command { kind: Some(pb::command::Kind::Spawn(spawn)) });
    let mut networks = client(&cluster.coordinator).networks();
    let (first, second): (_, Status) = runtime().block_on(async {
        let mut answers =
            networks.session(tokio_stream::iter(commands)).await.unwrap().into_inner();
        (answers.message().await.unwrap().unwrap(), answers.message().await.unwrap_err())
    });
    assert!(matches!(first.kind, Some(pb::command_result::Kind::Spawn(_))), "{first:?}");
    assert!(second.message().contains(&MAX_MESSAGE_BYTES.to_string()), "{second}");
}

#[test]
fn a_run_through_a_node_is_cancelled_by_its_client_and_ends_with_its_coordinator() {
    let cluster = Cluster::start(1);
    cluster.call("Spawn", json!({"model": "iaf_psc_exp", "params": {"I_e": 400}}));
    let endless_run = || {
        let mut run = cluster.nodes[0].api().stream("Run", json!({"duration_ms": 1e9})).unwrap();
        run.next().unwrap().unwrap();
        run
    };
    drop(endless_run());
    wait_until("the run has stopped", || cluster.call("GetNetwork", json!({}))["running"] == false);

    let run = endless_run();
    cluster.coordinator.signal("KILL");
    let status = run.last().unwrap().unwrap_err();
    assert!(status.code() == Code::Unavailable && status.message().contains("coordinator"));
}

#[test]
fn a_node_that_points_at_a_node_says_so() {
    let cluster = Cluster::start(1);
    let astray = Process::node(&cluster.nodes[0].address, "astray", 1);
    astray.api().refused("ListNodes", json!({}), Code::Unavailable, &["--coordinator"]);
    wait_until("it logs the cause", || astray.log().concat().contains("no coordinator"));
    assert_eq!(cluster.node_names(), ["node-1"]);
}

#[test]
fn a_frozen_node_is_given_up_and_rejoins_when_it_thaws() {
    let cluster = Cluster::start(1);
    cluster.nodes[0].freeze();
    wait_until("the node is given up", || cluster.node_names().is_empty());
    cluster.nodes[0].signal("CONT");
    wait_until("the node is back", || cluster.node_names() == ["node-1"]);
}

#[test]
fn a_frozen_coordinator_is_given_up_and_rejoined_when_it_thaws() {
    let cluster = Cluster::start(1);
    let node = client(&cluster.nodes[0]);
    let is_healthy = || runtime().block_on(node.is_healthy());
    wait_until("the node is healthy", is_healthy);
    cluster.coordinator.freeze();
    wait_until("a relayed call fails rather than hangs", || {
        let reply = cluster.nodes[0].api().try_call("ListNodes", json!({}));
        reply.is_err_and(|status| status.code() == Code::Unavailable)
    });
    wait_until("the node has left", || !is_healthy());
    cluster.coordinator.signal("CONT");
    wait_until("the node is back", is_healthy);
    assert_eq!(cluster.node_names(), ["node-1"]);
}
