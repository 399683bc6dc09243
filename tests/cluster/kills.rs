//! Real processes die, freeze, join and leave, and no answer or spike changes.
//!
//! `KILLS` sets the number of random kills, and `KILLS_SEED` what is chosen. Their timing is real,
//! so a seed does not repeat a run.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use neurond::proto::v1 as pb;
use serde_json::{Value, json};
use tonic::Code;

use crate::harness::{Api, Cluster, Dice, DurableCluster, Records, from_json, setting, wait_until};

type Call = (&'static str, Value);

/// A recurrent network with random drive, in which any lost or doubled signal changes later spikes.
fn opening(node: &str) -> Vec<Call> {
    let drive = json!({"poisson_rate": 8000, "poisson_weight": 30});
    let delays = json!({"uniform": {"min": 1, "max": 4}});
    vec![
        ("CreateNetwork", json!({"placement": "PLACEMENT_SPREAD"})),
        ("Spawn", json!({"name": "n", "model": "iaf_psc_exp", "count": 200, "params": drive})),
        ("Spawn", json!({"name": "rate", "model": "leaky", "count": 10, "node": node})),
        (
            "Connect",
            json!({"source": "n", "target": "n", "in_degree": 20, "delay_ms_from": delays,
                           "weight_from": {"uniform": {"min": -120, "max": 100}}}),
        ),
        ("Connect", json!({"source": "n", "target": "rate", "probability": 0.3, "delay_ms": 1})),
        ("Connect", json!({"source": "rate", "target": "n", "weight": 5, "delay_ms": 2})),
    ]
}

fn build(api: &Api, node: &str) -> Api {
    let net = api.on("net");
    opening(node).into_iter().for_each(|(method, request)| drop(net.call(method, request)));
    net
}

fn records(replies: &[Value]) -> Records {
    let mut records = Records::default();
    for reply in replies {
        let parts = json!({"spikes": reply["spikes"], "samples": reply["samples"]});
        let parts: pb::RunResponse = from_json("RunResponse", &parts);
        records.add(&parts.spikes, &parts.samples);
    }
    records
}

fn run(duration_ms: f64) -> Value {
    json!({"duration_ms": duration_ms, "record": ["n"]})
}

/// Asserts that these are all the spikes of the opening network up to the last reply's time.
#[track_caller]
fn assert_undisturbed(replies: &[Value]) {
    let (calm, end_ms) = (Cluster::serve(), replies.last().unwrap()["time_ms"].as_f64().unwrap());
    let expected = records(&build(&calm, "").collect("Run", run(end_ms)));
    assert!(!expected.is_empty());
    expected.assert_told_by(&[records(replies)], "the spikes");
}

fn describe(net: &Api) -> Value {
    net.call("GetNetwork", json!({}))
}

#[track_caller]
fn wait_until_running_on(net: &Api, nodes: &[&str]) {
    wait_until(&format!("the network is on {nodes:?}"), || {
        let network = describe(net);
        network["nodes"] == json!(nodes) && network["recovering"] == false
    });
    let then_ms = net.time_ms();
    wait_until("the clock moves", || net.time_ms() > then_ms + 20.0);
}

/// Lets the network run under a Watch while `events` happen, and checks every spike.
#[track_caller]
fn watch_through(net: &Api, events: impl FnOnce()) {
    let mut watch = net.stream("Watch", json!({"record": ["n"]})).unwrap().map(Result::unwrap);
    let mut replies = vec![watch.next().unwrap()];
    net.call("Start", json!({"speed": 0.2}));
    events();
    let end_ms = net.call("Stop", json!({}))["time_ms"].take();
    while replies.last().unwrap()["time_ms"] != end_ms {
        replies.push(watch.next().unwrap());
    }
    assert_undisturbed(&replies);
}

fn round(number: usize, dice: &mut Dice) -> Vec<Call> {
    let (new, old) = (format!("g{}", number + 2), format!("g{number}"));
    let weights = Value::from_iter((0..2000).map(|_| dice.between(-3.0, 6.0)));
    let some = format!("n[{}:200]", dice.within(150..=199));
    let mut calls = vec![
        ("Spawn", json!({"name": new, "model": "izhikevich", "count": 10})),
        (
            "Connect",
            json!({"source": "n", "target": new, "delay_ms": 1,
                           "weight_from": {"list": {"values": weights}}}),
        ),
        (
            "Connect",
            json!({"source": new, "target": "n", "out_degree": 30, "weight": -40,
                           "delay_ms": 3}),
        ),
        ("Run", run(dice.pick(&[5.0, 50.0, 300.0]))),
        (
            "Update",
            json!({"source": some, "target": "n",
                          "weight_from": {"uniform": {"min": -120, "max": 100}}}),
        ),
        (
            "Stimulate",
            json!({"neurons": [some], "values": [dice.between(0.0, 100.0)], "ticks": 30,
                             "read": ["rate"]}),
        ),
        ("Checkpoint", json!({"name": dice.pick(&["a", "b"]), "overwrite": true})),
        ("Disconnect", json!({"source": new, "target": some})),
        ("Terminate", json!({"neurons": [old]})),
        ("Run", run(10.0)),
    ];
    calls.extend(dice.chance(0.15).then(|| ("Restore", json!({"name": "a"}))));
    calls
}

/// A call's last reply, or its refusal. A Run's records have a part for each attempt.
type Outcome = (Result<Value, Code>, Vec<Records>);

/// Repeats a call until it is answered. `era` is odd while the coordinator is being replaced.
fn insist(net: &Api, (method, request): &Call, era: &AtomicU64) -> Outcome {
    let (mut parts, mut answer) = (Vec::new(), None);
    wait_until(&format!("{method} is answered"), || {
        let (began, mut replies) = (era.load(SeqCst), Vec::new());
        let stream = net.stream(method, request.clone());
        let end = stream.and_then(|mut it| it.try_for_each(|reply| reply.map(|r| replies.push(r))));
        parts.extend((*method == "Run").then(|| records(&replies)));
        match end {
            Ok(()) => answer = replies.pop().map(Ok),
            Err(status) if status.code() == Code::NotFound => answer = Some(Err(status.code())),
            Err(status) => {
                let was_down = began % 2 == 1 || began != era.load(SeqCst);
                assert!(was_down || replies.is_empty(), "a {method} was cut short: {status}");
            }
        }
        answer.is_some()
    });
    let mut answer = answer.unwrap();
    if let Ok(Value::Object(fields)) = &mut answer {
        fields.retain(|field, _| !["group", "nodes", "spikes", "recovering"].contains(&&**field));
    }
    (answer, parts)
}

#[test]
fn random_kills_lose_no_command_and_change_no_spike() {
    let (kills, seed) = (setting("KILLS", 8), setting("KILLS_SEED", 0));
    let mut cluster = DurableCluster::start(3, &[]);
    let net = cluster.api().on("net");
    let (era, answered, is_over) = (AtomicU64::new(0), AtomicU64::new(0), AtomicBool::new(false));
    let client = || {
        let (mut dice, mut history) = (Dice::new(seed), Vec::new());
        let rounds = (0..).take_while(|_| !is_over.load(SeqCst));
        for mut call in opening("").into_iter().chain(rounds.flat_map(|n| round(n, &mut dice))) {
            call.1["request_id"] = json!(history.len().to_string());
            history.push((insist(&net, &call, &era), call));
            answered.fetch_add(1, SeqCst);
        }
        history
    };
    let killer = || {
        let mut dice = Dice::new(!seed);
        for kill in 0..kills {
            // The other kills land in the recovery from the one before.
            if kill % 4 != 3 {
                let awaited = answered.load(SeqCst) + dice.within(1..=12) as u64;
                wait_until("calls are answered", || answered.load(SeqCst) >= awaited);
            }
            thread::sleep(Duration::from_micros(dice.below(30_000) as u64));
            if kill == 1 || dice.chance(0.4) {
                era.fetch_add(1, SeqCst);
                cluster.restart_coordinator();
                era.fetch_add(1, SeqCst);
            } else {
                cluster.restart_node(&format!("node-{}", dice.within(1..=3)));
            }
        }
    };
    let history = thread::scope(|scope| {
        let (client, killed) = (scope.spawn(client), scope.spawn(killer).join());
        is_over.store(true, SeqCst);
        killed.and(client.join()).expect("see above")
    });

    let calm = Cluster::serve();
    let (reference, mut spikes) = (calm.on("net"), 0);
    for ((answer, parts), call) in &history {
        let (expected, whole) = insist(&reference, call, &era);
        assert_eq!(*answer, expected, "{} {}", call.0, call.1["request_id"]);
        whole.iter().for_each(|whole| whole.assert_told_by(parts, &call.1.to_string()));
        spikes += parts.iter().map(Records::len).sum::<usize>();
    }
    assert!(net.synapses() == reference.synapses());
    assert_eq!(net.read("n", "V_m"), reference.read("n", "V_m"));
    assert!(spikes > 0);
    let restarts = era.into_inner() / 2;
    println!("{kills} kills ({restarts} of the coordinator), {answered:?} calls, {spikes} spikes");
}

#[test]
fn a_run_goes_on_without_a_frozen_node_which_then_comes_back_empty() {
    let cluster = DurableCluster::start(3, &["--node-timeout=4"]);
    let net = build(&cluster.api(), "");
    let mut replies = net.collect("Run", run(50.0));
    cluster.nodes["node-2"].freeze();
    replies.extend(net.collect("Run", run(200.0)));
    assert!(!net.node_names().contains(&"node-2".to_owned()));

    cluster.nodes["node-2"].signal("CONT");
    wait_until("it has its share again", || {
        replies.extend(net.collect("Run", run(5.0)));
        describe(&net)["nodes"] == json!(["node-1", "node-2", "node-3"])
    });
    replies.extend(net.collect("Run", run(50.0)));
    assert_undisturbed(&replies);
}

#[test]
fn a_watch_misses_nothing_while_nodes_join_leave_and_die() {
    let mut cluster = DurableCluster::start(2, &[]);
    let net = build(&cluster.api(), "");
    watch_through(&net, || {
        ["node-3", "node-4"].into_iter().for_each(|name| cluster.restart_node(name));
        wait_until_running_on(&net, &["node-1", "node-2", "node-3", "node-4"]);
        let listed = net.call("ListNodes", json!({}));
        for node in listed["nodes"].as_array().unwrap() {
            assert!((40..=70).contains(&node["neurons"].as_u64().unwrap()), "{listed}");
        }

        net.call("DrainNode", json!({"node": "node-1"}));
        assert_eq!(describe(&net)["nodes"], json!(["node-2", "node-3", "node-4"]));

        let mut leaving = cluster.nodes.remove("node-2").unwrap();
        leaving.signal("TERM");
        assert!(leaving.wait().success());
        assert_eq!(describe(&net)["nodes"], json!(["node-3", "node-4"]));

        cluster.nodes.remove("node-3");
        wait_until_running_on(&net, &["node-4"]);
    });
}

fn home_of_pinned_group(net: &Api) -> Value {
    describe(net)["groups"][1]["nodes"].take()
}

#[test]
fn a_pinned_group_waits_for_its_node() {
    let mut cluster = DurableCluster::start(2, &["--pin-wait=1000"]);
    let net = build(&cluster.api(), "node-2");
    watch_through(&net, || {
        cluster.nodes.remove("node-2");
        wait_until("the network says what it waits for", || {
            let network = describe(&net);
            network["recovering"] == true && network["error"].as_str().unwrap().contains("node-2")
        });
        cluster.restart_node("node-2");
        wait_until_running_on(&net, &["node-1", "node-2"]);
        assert_eq!(home_of_pinned_group(&net), json!(["node-2"]));
    });
}

#[test]
fn a_pinned_group_moves_after_the_wait_and_returns_with_its_node() {
    let mut cluster = DurableCluster::start(2, &["--pin-wait=0.2"]);
    let net = build(&cluster.api(), "node-2");
    watch_through(&net, || {
        cluster.nodes.remove("node-2");
        wait_until_running_on(&net, &["node-1"]);
        cluster.restart_node("node-2");
        wait_until_running_on(&net, &["node-1", "node-2"]);
        assert_eq!(home_of_pinned_group(&net), json!(["node-2"]));
    });
}

#[test]
fn with_no_node_left_calls_are_refused_until_one_joins() {
    let mut cluster = DurableCluster::start(1, &[]);
    let net = build(&cluster.api(), "");
    watch_through(&net, || {
        wait_until_running_on(&net, &["node-1"]);
        cluster.nodes.clear();
        wait_until("the loss is noticed", || describe(&net)["recovering"] == true);
        net.refused("Read", json!({"neurons": ["n"]}), Code::Unavailable, &["node"]);
        net.refused("Terminate", json!({"neurons": ["n"]}), Code::Unavailable, &["node"]);
        cluster.restart_node("other");
        wait_until_running_on(&net, &["other"]);
    });
}

#[test]
fn a_started_network_runs_on_after_a_restart_and_a_retry_takes_effect_once() {
    let mut cluster = DurableCluster::start(2, &[]);
    let net = build(&cluster.api(), "");
    let spawn = json!({"network": "default", "request_id": "once", "count": 3});
    let spawned = net.call("Spawn", spawn.clone());
    net.call("Start", json!({"speed": 0.2}));
    wait_until_running_on(&net, &["node-1", "node-2"]);
    let told_ms = net.time_ms();

    cluster.restart_coordinator();
    let net = cluster.api().on("net");
    let found = describe(&net);
    assert_eq!((&found["running"], &found["speed"]), (&json!(true), &json!(0.2)));
    assert!(found["time_ms"].as_f64().unwrap() >= told_ms);
    wait_until_running_on(&net, &["node-1", "node-2"]);
    assert_eq!(net.call("Spawn", spawn), spawned);
    assert_eq!(describe(&net.on("default"))["neurons"], 3);

    let end_ms = net.call("Stop", json!({}))["time_ms"].as_f64().unwrap();
    let calm = Cluster::serve();
    let reference = build(&calm, "");
    reference.call("Run", run(end_ms));
    assert_eq!(net.read("n", "V_m"), reference.read("n", "V_m"));
}
