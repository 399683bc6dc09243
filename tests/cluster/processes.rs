//! Processes come and go, guard their ports, and log.

use std::net::TcpListener;

use serde_json::{Value, json};
use tonic::Code;

use crate::harness::{Api, Cluster, Process, neurond, outputs, wait_until};
use crate::networks::{Records, build_lively, recorded_run};

fn wait_for_nodes(api: &Api, expected: &[&str]) {
    wait_until("the nodes are as expected", || api.node_names() == expected);
}

fn assert_computes(api: &Api) {
    let results = api.apply(json!([
        {"spawn": {"name": "n", "model": "linear", "count": 2, "weights": [3]}},
        {"connect": {"source": "n[0]", "target": "n[1]"}},
        {"stimulate": {"neurons": ["n[0]"], "values": [2], "read": ["n"]}},
    ]));
    assert_eq!(outputs(&results[2]["stimulate"]), [6.0, 3.0]);
}

fn is_healthy(process: &Process) -> bool {
    neurond(&["health", "--server", &process.url()]).output().unwrap().status.success()
}

#[test]
fn nodes_wait_for_a_coordinator_and_rejoin_its_successor() {
    // The address is on a loopback interface of its own, so no other test can be given its port.
    let loopback = if cfg!(target_os = "linux") { "127.0.0.2:0" } else { "127.0.0.1:0" };
    let address = TcpListener::bind(loopback).unwrap().local_addr().unwrap().to_string();
    let nodes = ["early", "eager"].map(|name| Process::node(&address, name, 1));
    nodes[0].api().refused("ListNodes", json!({}), Code::Unavailable, &["coordinator"]);
    assert!(!is_healthy(&nodes[0]));
    for _ in 0..2 {
        let coordinator = Process::coordinator(&address);
        wait_for_nodes(&coordinator.api(), &["eager", "early"]);
        wait_until("the node is healthy", || is_healthy(&nodes[0]));
        assert_computes(&nodes[0].api().spread("again"));
    }
}

#[test]
fn unnamed_nodes_take_the_first_free_name() {
    let cluster = Cluster::start(0);
    let unnamed =
        || Process::start(&mut neurond(&["node", "--coordinator", &cluster.coordinator.url()]));
    let first = unnamed();
    wait_for_nodes(&cluster, &["node-1"]);
    let _second = unnamed();
    wait_for_nodes(&cluster, &["node-1", "node-2"]);
    drop(first);
    wait_for_nodes(&cluster, &["node-2"]);
    let _third = unnamed();
    wait_for_nodes(&cluster, &["node-1", "node-2"]);
}

#[test]
fn a_killed_node_changes_no_result_and_ends_no_stream() {
    let mut cluster = Cluster::start(2);
    let (running, idle) = (cluster.spread("running"), cluster.spread("idle"));
    build_lively(&running);
    build_lively(&idle);
    // The node stands still from before the run, so that its death comes in the middle.
    cluster.nodes[1].freeze();
    let mut run = running.stream("Run", recorded_run(500)).unwrap();
    let mut messages = vec![run.next().unwrap().unwrap()];

    cluster.nodes.pop();
    messages.extend(run.map(Result::unwrap));
    assert_eq!(cluster.node_names(), ["node-1"]);
    let reference = cluster.spread("reference");
    build_lively(&reference);
    let expected = Records::of(&reference.collect("Run", recorded_run(500)));
    assert!(Records::of(&messages) == expected);
    assert!(Records::of(&idle.collect("Run", recorded_run(500))) == expected);

    cluster.add_node("node-2", 1);
    wait_until("the network is spread again", || {
        running.call("GetNetwork", json!({}))["nodes"] == json!(["node-1", "node-2"])
    });
}

#[test]
fn a_paused_node_delays_only_its_own_networks() {
    let cluster = Cluster::start(2);
    let (api, reference) = (cluster.spread("paused"), cluster.spread("reference"));
    build_lively(&api);
    build_lively(&reference);
    cluster.nodes[1].freeze();
    std::thread::scope(|scope| {
        let run = scope.spawn(|| api.collect("Run", recorded_run(500)));
        cluster.call("Spawn", json!({"name": "n", "node": "node-1"}));
        assert_eq!(
            outputs(&cluster.call("Stimulate", json!({"neurons": ["n"], "values": [0]}))),
            [0.5]
        );
        assert_eq!(cluster.node_names().len(), 2);
        assert!(is_healthy(&cluster.coordinator) && !run.is_finished());
        cluster.nodes[1].signal("CONT");
        let expected = Records::of(&reference.collect("Run", recorded_run(500)));
        assert!(Records::of(&run.join().unwrap()) == expected);
    });
}

#[test]
fn sigterm_ends_every_kind_of_process_cleanly_with_streams_open() {
    for mut cluster in [Cluster::serve(), Cluster::start(2)] {
        let api = cluster.spread("busy");
        build_lively(&api);
        let front = cluster.nodes.last().map_or(api.clone(), |node| node.api().on("busy"));
        let mut session = api.session();
        assert!(session.ask(&json!({"get_network": {}}))["get_network"].is_object());
        let _unread = front.on("default").stream("Watch", json!({})).unwrap();
        let mut run = api.stream("Run", json!({"duration_ms": 1e9})).unwrap();
        run.next().unwrap().unwrap();

        // One node ends before its coordinator, and one after.
        let (first, rest) = cluster.nodes.split_last_mut().unzip();
        for process in
            first.into_iter().chain([&mut cluster.coordinator]).chain(rest.into_iter().flatten())
        {
            process.signal("TERM");
            assert!(process.wait().success());
        }
        assert_eq!(run.last().unwrap().unwrap_err().code(), Code::Unavailable);
        assert_eq!(session.replies.next().unwrap().unwrap_err().code(), Code::Unavailable);
    }
}

#[test]
fn the_token_guards_clients_and_nodes_alike() {
    const TOKEN: &str = "correct-horse-battery";
    let start = |arguments: &[&str], token: &str| {
        Process::start(
            neurond(arguments).env("NEUROND_TOKEN", token).args(["--log-level", "trace"]),
        )
    };
    let coordinator = start(&["coordinator", "--listen", "127.0.0.1:0"], TOKEN);
    let url = coordinator.url();
    let stranger = start(&["node", "--coordinator", &url, "--name", "stranger"], "incorrect-horse");
    let member = start(&["node", "--coordinator", &url, "--name", "member"], TOKEN);
    wait_until("the stranger is turned away", || {
        stranger.log().iter().any(|line| line.contains("token"))
    });
    wait_for_nodes(&coordinator.api().with_token(TOKEN), &["member"]);
    wait_until("the member is healthy", || is_healthy(&member));

    for (network, process) in [("direct", &coordinator), ("forwarded", &member)] {
        let api = process.api();
        for outsider in [api.with_token("correct-horse"), api.with_token(""), api.clone()] {
            for method in ["Spawn", "ListNodes", "Watch", "ListModels"] {
                outsider.refused(method, json!({}), Code::Unauthenticated, &["token"]);
            }
        }
        assert_computes(&api.with_token(TOKEN).spread(network));
        assert!(is_healthy(process));
        assert!(!process.log().concat().contains(TOKEN));
    }
    // A node's own token must not open the coordinator, nor the node lend its token to a caller.
    let through_stranger = stranger.api().with_token("incorrect-horse");
    assert!(through_stranger.try_call("ListNodes", json!({})).is_err());
}

#[test]
fn a_server_does_not_start_unguarded_or_on_a_busy_port() {
    let busy = TcpListener::bind("127.0.0.1:0").unwrap();
    let busy = busy.local_addr().unwrap().to_string();
    let node = ["node", "--coordinator", &busy];
    for command in [&["serve"][..], &["coordinator"], &node] {
        for (address, cause) in [("192.0.2.1:0", "NEUROND_TOKEN"), (&busy, "in use")] {
            let output = neurond(command).args(["--listen", address]).output().unwrap();
            let message = String::from_utf8_lossy(&output.stderr);
            assert!(!output.status.success() && message.contains(cause), "{command:?}: {message}");
        }
    }
}

#[test]
fn json_logs_are_one_object_a_line() {
    let mut command = neurond(&["serve", "--listen", "127.0.0.1:0", "--log-format", "json"]);
    let mut server = Process::start(command.args(["--log-level", "debug"]));
    assert_computes(&server.api().spread("say \"hi\""));
    server.api().refused(
        "Spawn",
        json!({"model": "two\nlines"}),
        Code::InvalidArgument,
        &["model"],
    );
    server.signal("TERM");
    assert!(server.wait().success());
    let log = server.log();
    for line in &log {
        let entry: Value = serde_json::from_str(line).expect(line);
        assert!(entry["level"].is_string() && entry["timestamp"].is_string(), "{line}");
    }
    assert_eq!(log.iter().filter(|line| line.contains("\"listening\"")).count(), 1);
}
