//! Apply, retries, sessions, and networks that are edited and watched while they run.

use std::time::Duration;

use serde_json::{Value, json};
use tonic::Code;

use crate::harness::{Api, Cluster, Dice, outputs, samples, tick_of, wait_until};
use crate::networks::{Records, build_lively, recorded_run, state, watch};

const ENDLESS: u64 = 1_000_000_000_000;

fn lively(cluster: &Cluster, network: &str) -> Api {
    let api = cluster.spread(network);
    build_lively(&api);
    api
}

fn is_running(api: &Api) -> bool {
    api.call("GetNetwork", json!({}))["running"] == true
}

fn time_of(reply: &Value) -> f64 {
    reply["time_ms"].as_f64().unwrap()
}

/// The replies of a stream up to the one that reaches `time_ms`, with nothing missed.
fn replies_until(
    stream: &mut impl Iterator<Item = Result<Value, tonic::Status>>,
    time_ms: f64,
) -> Vec<Value> {
    let mut replies: Vec<Value> = Vec::new();
    while replies.last().is_none_or(|reply| time_of(reply) < time_ms) {
        replies.push(stream.next().unwrap().unwrap());
    }
    assert!(replies.iter().all(|reply| reply["missed"].is_null()));
    replies
}

#[test]
fn a_refused_apply_leaves_no_trace() {
    let cluster = Cluster::start(2);
    let (api, untouched) = (lively(&cluster, "refused"), lively(&cluster, "untouched"));
    let spawn = json!({"spawn": {"name": "new", "count": 5, "inputs": 2}});
    let commands = json!([
        spawn,
        {"connect": {"source": "new", "target": "exc", "weight": 100}},
        {"update": {"neurons": ["inh"], "silenced": true}},
        {"stimulate": {"neurons": ["exc"], "values": [500], "ticks": 20}},
        {"disconnect": {"source": "exc", "target": "inh"}},
        {"terminate": {"neurons": ["rate"]}},
        {"reset": {"seed": 9}},
        {"read": {"neurons": ["rate[0]"]}},
    ]);
    api.refused("Apply", json!({"commands": commands}), Code::NotFound, &["commands[7]"]);
    let nested = json!({"commands": [spawn, {"start": {}}]});
    api.refused("Apply", nested, Code::InvalidArgument, &["commands[1]"]);
    let elsewhere = json!({"commands": [spawn, {"spawn": {"network": "untouched"}}]});
    api.refused("Apply", elsewhere, Code::InvalidArgument, &["commands[1]", "network"]);

    let [after, expected] = [&api, &untouched].map(|api| {
        let drawn = api.apply(json!([spawn]))[0]["spawn"]["group"]["weights"].take();
        (drawn, api.synapses(), Records::of(&api.collect("Run", recorded_run(500))), state(api))
    });
    assert!(after == expected);
}

#[test]
fn nothing_comes_between_the_commands_of_an_apply() {
    let cluster = Cluster::start(2);
    let api = lively(&cluster, "atomic");
    api.call("Spawn", json!({"name": "flag", "model": "linear"}));
    api.call("Start", json!({}));
    let set = |bias| json!({"update": {"neurons": ["flag"], "params": {"bias": bias}}});
    let commands =
        json!([set(1), {"stimulate": {"neurons": ["rate"], "values": [0], "ticks": 30}}, set(0)]);
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            for _ in 0..20 {
                let results = api.apply(commands.clone());
                let times = [&results[0]["update"], &results[2]["update"]].map(time_of);
                assert_eq!(tick_of(times[1]) - tick_of(times[0]), 30);
            }
        });
        while !writer.is_finished() {
            assert_eq!(api.read("flag", "bias"), [0.0]);
        }
    });
}

#[test]
fn a_retry_takes_effect_once_and_gets_the_first_reply() {
    let cluster = Cluster::serve();
    let api = cluster.on("retried");
    let calls = json!([
        ["CreateNetwork", {}],
        ["Spawn", {"name": "n", "model": "linear", "count": 3}],
        ["Connect", {"source": "n[0]", "target": "n[1:3]"}],
        ["Pass", {"neurons": ["n[0]"], "values": [1], "read": ["n"]}],
        ["Stimulate", {"neurons": ["n"], "values": [2]}],
        ["Update", {"neurons": ["n"], "vary": {"bias": {"uniform": {"max": 1}}}}],
        ["Run", {"ticks": 8}],
        ["Reset", {}],
        ["Apply", {"commands": [{"spawn": {}}, {"pass": {"neurons": ["n"], "values": [1]}}]}],
        ["Disconnect", {"source": "n", "target": "n[1]"}],
        ["Terminate", {"neurons": ["n[2]"]}],
        ["ForkNetwork", {"name": "copy"}],
        ["DeleteNetwork", {"network": "copy"}],
    ]);
    let send = |call: &Value| {
        let mut request = call[1].clone();
        request["request_id"] = call[0].clone();
        api.call(call[0].as_str().unwrap(), request)
    };
    let snapshot =
        || json!([api.call("ListNetworks", json!({})), api.call("GetNetwork", json!({}))]);
    let mut replies = Vec::new();
    for call in calls.as_array().unwrap() {
        let (first, after) = (send(call), snapshot());
        assert_eq!((send(call), snapshot()), (first.clone(), after), "{call}");
        replies.push(first);
    }
    let biases = api.read("n", "bias");
    assert_eq!(send(&calls[5]), replies[5]);
    assert_eq!(api.read("n", "bias"), biases);

    let racing = json!({"request_id": "race", "neurons": ["n[0]"], "values": [1], "ticks": 10});
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| assert_eq!(api.call("Pass", racing.clone())["time_ms"], 1.1));
        }
    });
}

#[test]
fn a_session_answers_in_order_and_outlives_errors() {
    let cluster = Cluster::start(2);
    let mut session = cluster.session();
    for (network, weight) in [("a", 2), ("b", 3)] {
        session.send(&json!({"create_network": {"network": network}}));
        let spawn =
            json!({"network": network, "name": "n", "model": "linear", "weights": [weight]});
        session.send(&json!({"spawn": spawn}));
    }
    let networks = ["a", "b", "missing"].into_iter().cycle().take(3000).enumerate();
    for (step, network) in networks.clone() {
        session
            .send(&json!({"stimulate": {"network": network, "neurons": ["n"], "values": [step]}}));
    }
    for kind in ["create_network", "spawn", "create_network", "spawn"] {
        assert!(session.receive()[kind].is_object());
    }
    for (step, network) in networks {
        let answer = session.receive();
        match network {
            "a" => assert_eq!(outputs(&answer["stimulate"]), [2.0 * step as f32]),
            "b" => assert_eq!(outputs(&answer["stimulate"]), [3.0 * step as f32]),
            _ => assert_eq!(answer["error"]["code"], Code::NotFound as i32),
        }
    }
    assert_eq!(session.ask(&json!({}))["error"]["code"], Code::InvalidArgument as i32);
    let run = session.ask(&json!({"run": {"network": "a", "ticks": 2, "record": ["n"]}}));
    let expected = [(100.1, vec![5994.0]), (100.2, vec![5994.0])];
    assert_eq!(samples(&[run["run"].clone()], "n", "output"), expected);
}

#[test]
fn watchers_of_a_started_network_see_what_a_run_records() {
    let cluster = Cluster::start(2);
    let api = lively(&cluster, "started");
    let watchers = [(); 2].map(|()| api.stream("Watch", watch()).unwrap());
    assert_eq!(api.call("Start", json!({"speed": 0.5}))["time_ms"], 0.0);
    let network = api.call("GetNetwork", json!({}));
    assert_eq!((&network["running"], &network["speed"]), (&json!(true), &json!(0.5)));
    wait_until("the clock has moved", || api.time_ms() > 100.0);
    let stopped = time_of(&api.call("Stop", json!({})));
    assert!(!is_running(&api));

    let reference = lively(&cluster, "run");
    let expected = Records::of(&reference.collect("Run", recorded_run(tick_of(stopped))));
    assert_eq!(state(&api), state(&reference));
    api.call("Reset", json!({}));
    api.call("Run", json!({"ticks": 5}));
    api.call("DeleteNetwork", json!({}));
    for mut watcher in watchers {
        assert!(Records::of(&replies_until(&mut watcher, stopped)) == expected);
        let rest: Vec<_> = watcher.map_while(Result::ok).collect();
        assert_eq!(rest[0]["was_reset"], true);
        assert_eq!(samples(&rest, "rate", "output")[0].0, 0.5);
    }
}

#[test]
fn a_network_that_cannot_keep_its_pace_says_so() {
    let cluster = Cluster::serve();
    let api = lively(&cluster, "late");
    api.call("Start", json!({"speed": 100_000}));
    wait_until("it is behind", || api.call("GetNetwork", json!({}))["lag_ms"].as_f64() > Some(0.0));
    assert!(api.call("Stop", json!({}))["max_lag_ms"].as_f64() > Some(0.0));
}

#[test]
fn a_cancelled_run_stops_at_a_tick_from_which_it_can_go_on() {
    let cluster = Cluster::start(2);
    let api = lively(&cluster, "cancelled");
    replies_until(&mut api.stream("Run", json!({"ticks": ENDLESS})).unwrap(), 10.0);
    wait_until("the run has stopped", || !is_running(&api));
    let reference = lively(&cluster, "reference");
    reference.call("Run", json!({"duration_ms": api.time_ms()}));
    let [resumed, expected] =
        [&api, &reference].map(|api| Records::of(&api.collect("Run", recorded_run(500))));
    assert!(resumed == expected);
}

#[test]
fn an_endless_run_holds_up_no_other_call_and_ends_on_stop() {
    let cluster = Cluster::serve();
    let api = lively(&cluster, "endless");
    let mut run = api.stream("Run", json!({"ticks": ENDLESS})).unwrap();
    replies_until(&mut run, 10.0);
    assert_eq!(api.read("exc", "V_m").len(), 160);
    assert_eq!(lively(&cluster, "other").call("Run", json!({"ticks": 100}))["time_ms"], 10.0);
    assert!(is_running(&api));
    let stopped = api.call("Stop", json!({}));
    let last = run.last().unwrap().unwrap();
    assert_eq!((&last["done"], &last["time_ms"]), (&json!(true), &stopped["time_ms"]));
}

fn random_edit(dice: &mut Dice, step: usize) -> (&'static str, Value) {
    let first = dice.below(140);
    let some = format!("exc[{first}:{}]", first + dice.within(2..=20));
    let weight = dice.between(-60.0, 60.0);
    match step % 9 {
        0 => (
            "Spawn",
            json!({"name": format!("new{}", step / 9), "model": "izhikevich", "count": 7,
                              "vary": {"I_e": {"uniform": {"min": 10, "max": 40}}}}),
        ),
        1 => (
            "Connect",
            json!({"source": format!("new{}", step / 9), "target": some,
                                "weight": weight, "delay_ticks": dice.within(1..=40)}),
        ),
        2 => (
            "Connect",
            json!({"source": some, "target": "exc", "in_degree": 1, "weight": weight,
                                "delay_ms_from": {"uniform": {"min": 0.2, "max": 5}}}),
        ),
        3 => ("Disconnect", json!({"source": some, "target": "inh"})),
        4 => ("Update", json!({"source": "inh", "target": some, "weight": weight - 90.0})),
        5 => (
            "Update",
            json!({"neurons": [some], "params": {"I_e": weight}, "silenced": dice.chance(0.3)}),
        ),
        6 => ("Stimulate", json!({"neurons": ["inh"], "values": [weight], "ticks": dice.below(4)})),
        7 => (
            "Pass",
            json!({"neurons": [some, "rate[2]"], "values": [1, 0], "rows": 2, "read": ["rate"]}),
        ),
        _ => ("Terminate", json!({"neurons": [format!("exc[{}]", 10 + step)]})),
    }
}

#[test]
fn edits_at_random_moments_equal_the_same_edits_at_the_reported_times() {
    let cluster = Cluster::start(3);
    let live = lively(&cluster, "live");
    let mut watcher = live.stream("Watch", watch()).unwrap();
    live.call("Start", json!({"speed": 1}));
    let mut dice = Dice::new(1);
    let mut log = Vec::new();
    for step in 0..90 {
        let before = live.time_ms();
        std::thread::sleep(Duration::from_micros(dice.below(5000) as u64));
        wait_until("the clock has moved", || step % 2 == 0 || live.time_ms() > before);
        let (method, request) = random_edit(&mut dice, step);
        log.push((method, request.clone(), live.call(method, request)));
    }
    let stopped = time_of(&live.call("Stop", json!({})));
    let watched = Records::of(&replies_until(&mut watcher, stopped));

    let single = Cluster::serve();
    let replay = lively(&single, "replay");
    let mut watcher = replay.stream("Watch", watch()).unwrap();
    let run_until = |time_ms: f64| {
        replay.call("Run", json!({"ticks": tick_of(time_ms) - tick_of(replay.time_ms())}));
    };
    for (method, request, mut reply) in log {
        run_until(reply["start_ms"].as_f64().unwrap_or(time_of(&reply)));
        let mut replayed = replay.call(method, request.clone());
        // A group's id and nodes are its own.
        (reply["group"], replayed["group"]) = (Value::Null, Value::Null);
        assert_eq!(reply, replayed, "{method} {request}");
    }
    run_until(stopped);
    assert!(Records::of(&replies_until(&mut watcher, stopped)) == watched);
    assert_eq!(state(&live), state(&replay));
    assert!(live.synapses() == replay.synapses());
}
