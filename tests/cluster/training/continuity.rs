//! Training gives the same bits wherever it runs, however it is cut, and whatever dies meanwhile.

use neurond::numeric::simd;
use serde_json::{Value, json};
use tonic::Code;

use super::specimen::{build, request, trained_epochs, weights};
use super::with;
use crate::harness::{Api, Cluster, Dice, DurableCluster, Upheaval, outputs, wait_until};

/// Enough that a call is still under way when its first epochs have been told.
const MANY_EPOCHS: u64 = 800;

fn losses(epochs: &[Value]) -> Vec<f64> {
    epochs.iter().map(|epoch| epoch["loss"].as_f64().unwrap()).collect()
}

/// The messages and the weights of one call on a new server.
fn undisturbed(request: &Value) -> (Vec<Value>, Value) {
    let calm = Cluster::serve();
    let net = build(&calm, "net");
    (net.collect("Train", request.clone()), weights(&net))
}

#[test]
fn calls_add_up_to_one_whatever_happens_between_them() {
    let mut cluster = DurableCluster::start(2, &[]);
    let mut net = build(&cluster.api(), "net");
    let calm = Cluster::serve();
    let mut told = losses(&net.collect("Train", request(30, 5)));
    for upheaval in [None].into_iter().chain(Upheaval::ALL.map(Some)) {
        net = upheaval.map_or(net, |upheaval| upheaval.strike(&mut cluster, "net"));
        told.extend(losses(&net.collect("Train", request(30, 5))));
        let whole = build(&calm, &format!("{upheaval:?}"));
        let expected = losses(&whole.collect("Train", request(30, told.len() as u64)));
        assert_eq!(told, expected, "after {upheaval:?}");
        assert!(weights(&net) == weights(&whole), "after {upheaval:?}");
        assert_eq!(trained_epochs(&net), told.len() as u64);
    }
    assert!(told[told.len() - 1] < told[0] / 2.0, "nothing was learnt: {told:?}");
}

#[test]
fn parts_trained_in_turn_each_keep_a_large_optimiser_state() {
    let (mut cluster, calm) = (DurableCluster::start(2, &[]), Cluster::serve());
    // Weights and moments of this size are stored apart from a checkpoint's body.
    let [mut net, twin] = [&cluster.api(), &*calm].map(|api| {
        let net = api.spread("net");
        net.call("Spawn", json!({"name": "x", "model": "linear", "count": 70}));
        for part in 0..4 {
            net.apply(json!([
                {"spawn": {"name": format!("y{part}"), "count": 70}},
                {"connect": {"source": "x", "target": format!("y{part}"), "weight_from": {"he": {}}}},
            ]));
        }
        net
    });
    let mut dice = Dice::new(4);
    let values = Vec::from_iter((0..3 * 70).map(|_| dice.between(0.0, 1.0)));
    let train = |net: &Api, part: usize, epochs: usize| {
        let request = json!({"inputs": ["x"], "outputs": [format!("y{part}")], "values": values,
                             "targets": values, "shuffle": false, "epochs": epochs});
        net.call("Train", request)["loss"].take()
    };
    for upheaval in Upheaval::ALL {
        (0..4).for_each(|part| drop(train(&net, part, 1)));
        net = upheaval.strike(&mut cluster, "net");
    }
    for part in 0..4 {
        assert_eq!(
            train(&net, part, 2),
            train(&twin, part, Upheaval::ALL.len() + 2),
            "part {part}"
        );
    }
}

#[test]
fn momentum_carries_on_unless_the_optimiser_is_restarted() {
    let cluster = Cluster::serve();
    let sgd = |epochs, restart| {
        let fields =
            json!({"optimizer": "OPTIMIZER_SGD", "momentum": 0.9, "restart_optimizer": restart});
        with(&request(30, epochs), fields)
    };
    let [whole, halves, restarted] = ["whole", "halves", "restarted"].map(|it| build(&cluster, it));
    whole.call("Train", sgd(10, false));
    for _ in 0..2 {
        halves.call("Train", sgd(5, false));
        restarted.call("Train", sgd(5, true));
    }
    assert!(weights(&halves) == weights(&whole));
    assert!(weights(&restarted) != weights(&whole));
}

#[test]
fn nodes_threads_and_vector_widths_change_no_bit() {
    const ROWS: usize = 300;
    let mut dice = Dice::new(2);
    let mut numbers = |count| Vec::from_iter((0..count).map(|_| dice.between(-1.0, 1.0)));
    // Large enough to be worth dividing among threads.
    let wide = json!({"inputs": ["x"], "outputs": ["y"], "values": numbers(ROWS * 100), "epochs": 2,
                      "targets": numbers(ROWS * 5), "batch": 200, "clip_norm": 0.1});
    let probe = json!({"neurons": ["x"], "values": numbers(100)});
    let train_on = |cluster: &Cluster| {
        let (small, large) = (build(cluster, "small"), cluster.spread("large"));
        large.apply(json!([
            {"spawn": {"name": "x", "model": "linear", "count": 100}},
            {"spawn": {"name": "a", "model": "silu", "count": 333}},
            {"spawn": {"name": "b", "model": "tanh", "count": 270}},
            {"spawn": {"name": "y", "model": "linear", "count": 5}},
            {"connect": {"source": "x", "target": "a", "weight_from": {"he": {}}}},
            {"connect": {"source": "a", "target": "b", "weight_from": {"glorot": {}}}},
            {"connect": {"source": "b", "target": "y", "weight_from": {"glorot": {}}}},
        ]));
        let told = [small.collect("Train", request(30, 4)), large.collect("Train", wide.clone())];
        json!([
            told,
            weights(&small),
            large.read("a", "bias"),
            outputs(&large.call("Pass", probe.clone()))
        ])
    };
    let expected = train_on(&Cluster::serve());
    assert!(train_on(&Cluster::start(3)) == expected, "3 nodes");
    for width in simd::available() {
        let mut cluster = Cluster::start(0);
        cluster.add_node_with("node-1", 2, &[("NEUROND_SIMD", width)]);
        assert!(train_on(&cluster) == expected, "2 threads with {width}");
    }
}

#[test]
fn streamed_samples_train_as_those_of_one_message() {
    let cluster = Cluster::serve();
    let (net, whole) = (build(&cluster, "net"), request(30, 3));
    let part = |from: usize, to: usize| {
        let cut = |field: &str| {
            let all = whole[field].as_array().unwrap();
            all[all.len() / 30 * from..all.len() / 30 * to].to_vec()
        };
        json!({"values": cut("values"), "targets": cut("targets"), "rows": (to - from) * 3})
    };
    let first = with(&with(&whole, part(0, 7)), json!({"network": "net"}));
    let told = net.upload("TrainStreamed", &[first, part(7, 8), part(8, 30)]).unwrap();
    assert!((told, weights(&net)) == undisturbed(&whole));
}

#[test]
fn the_death_of_a_node_changes_nothing() {
    let (mut cluster, long) = (DurableCluster::start(2, &[]), request(200, MANY_EPOCHS));
    let net = build(&cluster.api(), "net");
    let mut epochs = net.stream("Train", long.clone()).unwrap().map(Result::unwrap);
    let mut told = vec![epochs.next().unwrap()];
    // One of the two trains, and the other only holds neurons.
    for node in ["node-1", "node-2"] {
        cluster.restart_node(node);
        cluster.wait_for_nodes();
    }
    told.extend(epochs);
    assert!((told, weights(&net)) == undisturbed(&long));
}

#[test]
fn a_retry_after_the_death_of_the_coordinator_trains_what_is_left() {
    let mut cluster = DurableCluster::start(2, &[]);
    let long = with(&request(200, MANY_EPOCHS), json!({"request_id": "once"}));
    let net = build(&cluster.api(), "net");
    // The clock that runs on after the restart must not end the call.
    net.call("Start", json!({"speed": 0.01}));
    let mut epochs = net.stream("Train", long.clone()).unwrap();
    epochs.next().unwrap().unwrap();
    let net = Upheaval::KillCoordinator.strike(&mut cluster, "net");
    let (stored, then_ms) = (trained_epochs(&net), net.time_ms());
    wait_until("the clock moves", || net.time_ms() > then_ms);
    assert!((1..MANY_EPOCHS).contains(&stored), "{stored} epochs were stored");

    let (told, expected) = undisturbed(&long);
    let rest = net.collect("Train", long.clone());
    assert_eq!(losses(&rest), losses(&told[stored as usize..]));
    assert_eq!(rest[0]["epoch"], stored + 1);
    assert!(weights(&net) == expected);
    assert_eq!(net.collect("Train", long), rest[rest.len() - 1..]);
    assert_eq!(trained_epochs(&net), MANY_EPOCHS);
}

#[test]
fn a_retry_that_comes_after_another_change_tells_what_was_kept() {
    let mut cluster = DurableCluster::start(1, &[]);
    let endless = with(&request(200, 1_000_000), json!({"request_id": "once"}));
    let mut epochs = build(&cluster.api(), "net").stream("Train", endless.clone()).unwrap();
    epochs.next().unwrap().unwrap();
    let net = Upheaval::KillCoordinator.strike(&mut cluster, "net");
    net.call("Spawn", json!({}));
    let kept = format!("weights of epoch {}", trained_epochs(&net));
    net.refused("Train", endless, Code::Aborted, &[&kept]);
}

#[test]
fn a_cancelled_call_keeps_its_last_whole_epoch() {
    let cluster = Cluster::start(2);
    let net = build(&cluster, "net");
    let mut epochs = net.stream("Train", request(200, 1_000_000)).unwrap();
    epochs.next().unwrap().unwrap();
    // Reads are served meanwhile, and other commands wait for the end.
    assert!(trained_epochs(&net) > 0 && !net.synapses().is_empty());
    assert_eq!(net.read("classes", "bias").len(), 3);
    drop(epochs);
    net.call("Reset", json!({}));
    let kept = trained_epochs(&net);
    net.call("Train", request(200, 1));
    assert!(weights(&net) == undisturbed(&request(200, kept + 1)).1);
}

#[test]
fn divergence_keeps_the_weights_of_the_epoch_before() {
    let cluster = Cluster::serve();
    let [wild, stopped] = ["wild", "stopped"].map(|name| {
        let net = cluster.spread(name);
        net.apply(json!([
            {"spawn": {"name": "x", "model": "linear"}},
            {"spawn": {"name": "y", "model": "linear"}},
            {"connect": {"source": "x", "target": "y"}},
        ]));
        net
    });
    // Each step overshoots, and doubles the error.
    let request = json!({"inputs": ["x"], "outputs": ["y"], "values": [1], "targets": [1],
                         "optimizer": "OPTIMIZER_SGD", "learning_rate": 0.75, "epochs": 100});
    let mut told = Vec::from_iter(wild.stream("Train", request.clone()).unwrap());
    let error = told.pop().unwrap().unwrap_err();
    assert_eq!(error.code(), Code::OutOfRange, "{error}");
    assert!(error.message().contains("learning_rate"), "{error}");
    let good = (1..).take_while(|&steps| (0.5 * 2f64.powi(steps)).powi(2) <= 10_000.0).count();
    assert_eq!((told.len(), trained_epochs(&wild)), (good, good as u64));

    stopped.call("Train", with(&request, json!({"epochs": good})));
    let state = |net: &Api| (net.synapses(), net.read("y", "bias"));
    assert_eq!(state(&wild), state(&stopped));
    let overflow = with(&request, json!({"learning_rate": 1e30}));
    wild.refused("Train", overflow, Code::OutOfRange, &["learning_rate"]);
    assert_eq!(state(&wild), state(&stopped));
}

#[test]
fn trained_weights_outlast_later_edits_and_a_rebuild() {
    let (mut cluster, calm) = (DurableCluster::start(2, &[]), Cluster::serve());
    let (mut net, twin) = (build(&cluster.api(), "net"), build(&calm, "net"));
    let edits = [
        json!({"terminate": {"neurons": ["hidden[3]", "maps[7]"]}}),
        json!({"disconnect": {"source": "maps[0:4]", "target": "hidden[2:9]"}}),
        json!({"disconnect": {"source": "image[5]", "target": "maps"}}),
        json!({"update": {"source": "hidden[0:9]", "target": "memory", "weight": 0.25}}),
        json!({"connect": {"source": "maps", "target": "hidden[9:12]", "weight": 0.125}}),
        json!({"terminate": {"neurons": ["memory[0]", "hidden[10:20]"]}}),
    ];
    for (edit, upheaval) in edits.into_iter().zip(Upheaval::ALL.into_iter().rev()) {
        for net in [&net, &twin] {
            net.call("Train", request(30, 2));
            net.apply(json!([edit]));
        }
        net = upheaval.strike(&mut cluster, "net");
        assert!(weights(&net) == weights(&twin), "after {edit} and {upheaval:?}");
    }
}

#[test]
fn a_started_network_runs_on_while_it_is_trained() {
    let cluster = Cluster::start(2);
    let [net, twin] = ["net", "twin"].map(|name| build(&cluster, name));
    for net in [&net, &twin] {
        net.call("Spawn", json!({"name": "cell", "model": "iaf_psc_exp", "params": {"I_e": 400}}));
    }
    net.call("Start", json!({"speed": 0.1}));
    let mut epochs = net.stream("Train", request(200, 1_000_000)).unwrap().map(Result::unwrap);
    let first_ms = epochs.next().unwrap()["time_ms"].take();
    wait_until("the clock moves between epochs", || epochs.next().unwrap()["time_ms"] != first_ms);
    drop(epochs);
    let end_ms = net.call("Stop", json!({}))["time_ms"].take();

    twin.call("Train", request(200, trained_epochs(&net)));
    assert_eq!(twin.time_ms(), 0.0);
    assert!(weights(&net) == weights(&twin));
    twin.call("Run", json!({"duration_ms": end_ms}));
    assert_eq!(net.read("cell", "V_m"), twin.read("cell", "V_m"));
}
