//! Nodes that die, and shards that fail.

use std::time::Duration;

use serde_json::json;
use tokio::time::{sleep, timeout};
use tokio_stream::StreamExt;

use super::rig::{Mishap, Rig, command, message};
use super::story::{self, SETTLED, calm, checkpointing_every, tell};
use super::{chain, outputs, pass};
use crate::coordinator::Settings;
use crate::error::Kind;
use crate::order::Order;

#[tokio::test(start_paused = true)]
async fn a_node_may_die_at_any_order_and_another_during_the_rebuild() {
    let expected = <[_; 2]>::from(calm().await).concat();
    for orders in 0.. {
        let rig = Rig::on_disk(3, checkpointing_every(3 + u64::from(orders % 2) * 100)).await;
        rig.nodes[0].die_after(orders);
        rig.nodes[1].die_after(orders + 3 + orders % 7);
        assert_eq!(tell(&rig, story::whole()).await, expected, "after {orders} orders");
        if !rig.nodes[0].is_dead() {
            assert!(orders > 30);
            break;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_run_and_a_watch_have_no_gap_and_no_repeat() {
    let mut samples = Vec::new();
    for dies in [false, true] {
        let rig = Rig::on_disk(2, Settings::default()).await;
        tell(&rig, story::opening()).await;
        let record = json!({"record": ["y"], "probes": [{"neurons": "cells", "variable": "V_m"}]});
        let watch = rig.coordinator.watch(message("WatchRequest", record.clone())).await.unwrap();
        if dies {
            rig.nodes[0].die_after(3);
        }
        let run = json!({"ticks": 3_000, "record": record["record"], "probes": record["probes"]});
        let run = rig.coordinator.run(message("RunRequest", run)).await.unwrap();
        let run: Vec<_> = run.map(|it| it.unwrap().samples).collect().await;
        assert_eq!(rig.nodes[0].is_dead(), dies);
        rig.call(json!({"delete_network": {"network": "default"}})).await;
        let watch: Vec<_> = watch.map_while(|it| Some(it.ok()?.samples)).collect().await;
        for stream in [run, watch] {
            let of = |neurons| stream.iter().flatten().filter(move |it| it.neurons == neurons);
            let values = of("y").chain(of("cells")).flat_map(|it| it.values.clone());
            samples.push(values.collect::<Vec<_>>());
        }
    }
    assert_eq!(samples[0].len(), 3_000 * 16);
    assert!(samples.iter().all(|values| *values == samples[0]));
}

#[tokio::test(start_paused = true)]
async fn a_pinned_group_waits_then_moves_and_goes_home() {
    let mut rig = chain(2).await;
    rig.nodes.pop().unwrap().leave().await;
    let waiting = rig.network("").await;
    assert!(waiting.recovering && waiting.error.contains("node-2"), "{waiting:?}");
    assert_eq!((waiting.neurons, waiting.synapses, waiting.groups.len()), (2, 1, 2));
    let mut answer = Box::pin(rig.call(pass(json!({}))));
    assert!(timeout(Duration::from_secs(29), &mut answer).await.is_err());
    assert_eq!(outputs(answer.await), [1.0]);
    assert_eq!(rig.loads(), [2]);

    rig.join(u64::MAX);
    sleep(SETTLED).await;
    assert_eq!(rig.loads(), [1, 1]);
    assert_eq!(outputs(rig.call(json!({"read": {"neurons": ["b"]}})).await), [1.0]);
}

#[tokio::test(start_paused = true)]
async fn without_a_node_calls_fail_fast_and_streams_wait() {
    let mut rig = Rig::roomy(1);
    rig.call(json!({"spawn": {"name": "a", "model": "linear"}})).await;
    rig.nodes[0].die_after(1);
    let passes = std::iter::repeat_n(command(pass(json!({"read": ["a"]}))), 3);
    let session = rig.coordinator.session(tokio_stream::iter(passes));
    let session = tokio::spawn(session.map(|it| outputs(it.unwrap())).collect::<Vec<_>>());
    sleep(SETTLED).await;
    assert_eq!(rig.refused(json!({"read": {"neurons": ["a"]}})).await.kind, Kind::Unavailable);
    assert_eq!(rig.refused(json!({"reset": {}})).await.kind, Kind::Unavailable);
    assert!(rig.network("").await.recovering && !session.is_finished());

    rig.join(u64::MAX);
    assert_eq!(session.await.unwrap(), [[2.0]; 3]);
    let network = rig.network("").await;
    assert_eq!((network.time_ms, network.recovering, &*network.error), (0.3, false, ""));
}

#[tokio::test(start_paused = true)]
async fn a_network_waits_for_a_node_with_enough_memory() {
    let mut rig = Rig::roomy(1);
    rig.call(json!({"spawn": {"name": "a", "count": 300_000}})).await;
    rig.join(20 << 20);
    rig.nodes.remove(0).leave().await;
    let read = json!({"read": {"neurons": ["a[0]"]}});
    let error = rig.refused(read.clone()).await;
    assert!(error.kind == Kind::Unavailable && error.message.contains("20 MiB free"), "{error}");
    rig.join(u64::MAX);
    rig.call(read).await;
    assert_eq!(rig.loads(), [300_000, 0]);
}

#[tokio::test(start_paused = true)]
async fn two_requests_are_not_granted_the_same_memory() {
    let rig = Rig::new(1, 45 << 20);
    for name in ["one", "two"] {
        rig.call(json!({"create_network": {"network": name}})).await;
    }
    let spawn = |network| rig.attempt(json!({"spawn": {"network": network, "count": 300_000}}));
    let (one, two) = tokio::join!(spawn("one"), spawn("two"));
    assert_eq!((one.is_ok(), two.unwrap_err().kind), (true, Kind::Exhausted));
    // The rig's nodes never run short, so only the reservation stood in the way.
    spawn("two").await.unwrap();
}

#[tokio::test(start_paused = true)]
async fn a_step_that_keeps_failing_is_given_up_and_changes_nothing() {
    let mut rig = Rig::on_disk(1, Settings::default()).await;
    rig.call(json!({"spawn": {"name": "a", "model": "linear"}})).await;
    rig.nodes[0].set_trap(|order| match order {
        Order::Connect(_) => Some(Mishap::ShardFails),
        Order::Advance(advance) if advance.ticks > 0 => Some(Mishap::ShardFails),
        _ => None,
    });
    let connect = json!({"connect": {"source": "a", "target": "a", "delay_ticks": 1}});
    let apply = json!({"apply": {"commands": [{"spawn": {}}, connect]}});
    for poison in [connect, apply, pass(json!({})), json!({"run": {"ticks": 5}})] {
        let error = rig.refused(poison).await;
        assert!(error.kind == Kind::Internal && error.message.contains("a trap"), "{error}");
    }
    for _ in 0..2 {
        assert_eq!(outputs(rig.call(json!({"read": {"neurons": ["a"]}})).await), [0.0]);
        let network = rig.network("").await;
        assert_eq!((network.time_ms, network.neurons, network.synapses), (0.0, 1, 0));
        rig.restart(1).await;
    }
}

/// One neuron, the checkpoint `good`, and a shard that fails whenever it makes a second neuron.
async fn fatal_to_spawn_into() -> Rig {
    let rig = Rig::roomy(1);
    rig.call(json!({"spawn": {"name": "a"}})).await;
    rig.call(json!({"checkpoint": {"name": "good"}})).await;
    rig.nodes[0].set_trap(|order| {
        matches!(order, Order::Spawn(spawn) if spawn.neurons.start == 1)
            .then_some(Mishap::ShardFails)
    });
    rig
}

#[tokio::test(start_paused = true)]
async fn a_network_that_fails_during_an_apply_takes_a_restore_at_once() {
    let rig = fatal_to_spawn_into().await;
    let apply = json!({"apply": {"commands": [{"spawn": {"name": "poison"}}, pass(json!({}))]}});
    assert!(rig.refused(apply).await.message.contains("Restore or delete it"));
    rig.call(json!({"restore": {"name": "good"}})).await;
    rig.call(pass(json!({}))).await;
    assert_eq!(rig.network("").await.neurons, 1);
}

#[tokio::test(start_paused = true)]
async fn a_history_that_keeps_failing_fails_its_network_until_a_restore() {
    let rig = fatal_to_spawn_into().await;
    rig.call(json!({"spawn": {"name": "poison"}})).await;
    let error = rig.refused(pass(json!({}))).await;
    assert!(error.kind == Kind::Internal && error.message.contains("a trap"), "{error}");
    assert_eq!(rig.network("").await.error, error.message);
    rig.nodes[0].orders();
    sleep(Duration::from_secs(30)).await;
    assert!(rig.nodes[0].orders().is_empty());

    rig.call(json!({"restore": {"name": "good"}})).await;
    rig.call(pass(json!({}))).await;
    assert_eq!(rig.network("").await.neurons, 1);
}
