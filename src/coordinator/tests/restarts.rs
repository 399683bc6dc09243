//! Coordinators that lose their power, and disks that are full.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::time::{sleep, timeout};
use tokio_stream::StreamExt;

use super::rig::{Rig, message};
use super::story::{self, SETTLED, calm, checkpointing_every, comparable, ramp, tell, with};
use super::{outputs, pass};
use crate::coordinator::Settings;
use crate::coordinator::request::Answer;
use crate::error::Kind;

async fn names(rig: &Rig) -> Vec<String> {
    let page = rig.coordinator.list_networks(Default::default()).await.unwrap();
    page.networks.into_iter().map(|network| network.network).collect()
}

/// A retried Run has the records of what was left.
fn without_records(mut answer: Answer) -> Answer {
    if let Answer::Run(run) = &mut answer {
        (run.spikes, run.samples) = Default::default();
    }
    answer
}

#[tokio::test(start_paused = true)]
async fn every_acknowledged_command_outlives_a_restart() {
    let expected = <[_; 2]>::from(calm().await).concat();
    for records in [2, u64::MAX] {
        let mut rig = Rig::on_disk(2, checkpointing_every(records)).await;
        for (step, command) in story::whole().into_iter().enumerate() {
            assert_eq!(comparable(rig.call(command).await), expected[step], "step {step}");
            rig.restart(1 + step % 3).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn the_power_may_fail_at_any_write_and_a_retry_takes_effect_once() {
    let expected: Vec<_> = <[_; 2]>::from(calm().await).concat();
    for disk_steps in 1.. {
        let mut rig = Rig::on_disk(2, checkpointing_every(4)).await;
        rig.disk.crash_after(disk_steps);
        let mut has_crashed = false;
        for (step, mut command) in story::whole().into_iter().enumerate() {
            if command.get("read").is_none() {
                command = with(command, "request_id", &step.to_string());
            }
            // The watch makes a long Pass write its progress.
            let _watch = rig.coordinator.watch(Default::default()).await;
            let answer = match rig.attempt(command.clone()).await {
                Ok(answer) => answer,
                Err(error) => {
                    assert!(!std::mem::replace(&mut has_crashed, true), "{error}");
                    rig.restart(3).await;
                    rig.call(command).await
                }
            };
            let pair = [comparable(answer), expected[step].clone()].map(without_records);
            assert_eq!(pair[0], pair[1], "step {step}, after {disk_steps} steps of the disk");
        }
        if !has_crashed {
            assert!(disk_steps > 20);
            break;
        }
    }
}

/// Cuts the power while a paced network is in the middle of `command`.
async fn interrupted(command: &Value) -> Rig {
    let mut rig = Rig::on_disk(1, Settings::default()).await;
    rig.call(json!({"spawn": {"name": "a", "model": "linear"}})).await;
    rig.call(json!({"connect": {"source": "a", "target": "a", "delay_ticks": 1}})).await;
    rig.call(json!({"start": {"speed": 1}})).await;
    let mut call = Box::pin(rig.attempt(command.clone()));
    assert!(timeout(Duration::from_millis(100), &mut call).await.is_err());
    if command.get("pass").is_some() {
        rig.nodes[0].die_after(1);
    }
    rig.call(json!({"stop": {}})).await;
    rig.disk.crash();
    rig.coordinator.shut_down();
    drop(call);
    rig.restart(1).await;
    rig
}

#[tokio::test(start_paused = true)]
async fn an_interrupted_pass_is_finished_by_its_retry_or_ended_by_anything_else() {
    let long = pass(json!({"ticks": 50_000, "read": ["a"], "request_id": "long"}));
    let rig = interrupted(&long).await;
    let Answer::PassValues(reply) = rig.call(long.clone()).await else { panic!() };
    assert_eq!(((reply.time_ms - reply.start_ms).round(), reply.outputs[0].values[0]), (5e3, 2.0));

    let rig = interrupted(&long).await;
    rig.call(json!({"run": {"ticks": 1}})).await;
    assert_eq!(outputs(rig.call(json!({"read": {"neurons": ["a"]}})).await), [1.0]);
    assert_eq!(rig.refused(long).await.kind, Kind::Aborted);
}

#[tokio::test(start_paused = true)]
async fn networks_are_there_before_any_node_and_started_ones_run_on() {
    let mut rig = Rig::on_disk(1, Settings::default()).await;
    tell(&rig, story::opening()).await;
    let brief = json!({"create_network": {"network": "brief", "ephemeral": true}});
    rig.call(with(brief.clone(), "request_id", "brief")).await;
    rig.call(json!({"start": {"speed": 0.01}})).await;
    let before = rig.network("").await;

    rig.restart(0).await;
    assert_eq!(names(&rig).await, ["default"]);
    let after = rig.network("").await;
    assert!(after.recovering && after.running && after.time_ms >= before.time_ms);
    assert_eq!((after.neurons, after.synapses), (before.neurons, before.synapses));
    assert!(after.groups.iter().map(|it| &it.id).eq(before.groups.iter().map(|it| &it.id)));
    rig.call(with(brief, "request_id", "brief")).await;
    assert_eq!(names(&rig).await, ["brief", "default"]);

    rig.join(u64::MAX);
    rig.until(|network| network.time_ms > after.time_ms + 1.0).await;
}

#[tokio::test(start_paused = true)]
async fn calls_on_whole_networks_take_effect_once_across_restarts() {
    let calls = [
        json!({"create_network": {"network": "a"}}),
        json!({"spawn": {"network": "a"}}),
        json!({"fork_network": {"network": "a", "name": "b"}}),
        json!({"checkpoint": {"network": "a", "name": "c"}}),
        json!({"delete_network": {"network": "a"}}),
        json!({"restore": {"network": "d", "from_network": "a", "name": "c"}}),
        json!({"delete_checkpoint": {"network": "a", "name": "c"}}),
    ];
    let calls =
        (0..).zip(calls).map(|(id, call): (u32, _)| with(call, "request_id", &id.to_string()));
    for disk_steps in 1..40 {
        let mut rig = Rig::on_disk(1, Settings::default()).await;
        rig.disk.crash_after(disk_steps);
        let mut answers = Vec::new();
        for call in calls.clone() {
            let mut answer = rig.attempt(call.clone()).await;
            if answer.is_err() {
                rig.restart(1).await;
                answer = rig.attempt(call).await;
            }
            answers.push(answer.unwrap());
        }
        rig.disk.cancel_faults();
        rig.restart(1).await;
        for (call, first) in calls.clone().zip(answers).filter(|it| it.0.get("spawn").is_none()) {
            assert_eq!(rig.call(call).await, first, "after {disk_steps} steps of the disk");
        }
        assert_eq!(names(&rig).await, ["b", "d", "default"]);
        assert_eq!(rig.network("d").await.neurons, 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_large_batch_and_its_reply_stay_off_the_disk() {
    let mut rig = Rig::on_disk(1, Settings::default()).await;
    rig.call(json!({"spawn": {"name": "a", "model": "linear", "count": 100}})).await;
    let values = ramp(200_000);
    let batch = pass(json!({"rows": 2_000, "values": values, "read": ["a"], "request_id": "big"}));
    let used = rig.disk.used_bytes();
    assert_eq!(outputs(rig.call(batch.clone()).await), values);
    assert!(rig.disk.used_bytes() < used + 20_000);
    rig.restart(1).await;
    assert_eq!(outputs(rig.call(json!({"read": {"neurons": ["a"]}})).await), values[199_900..]);
    let error = rig.refused(batch).await;
    assert!(error.kind == Kind::AlreadyExists && error.message.contains("has taken effect"));
    assert_eq!(rig.network("").await.time_ms, 200.0);
}

#[tokio::test(start_paused = true)]
async fn a_full_disk_refuses_writes_and_serves_reads() {
    let (_, expected) = calm().await;
    let mut rig = Rig::on_disk(2, Settings::default()).await;
    tell(&rig, story::opening()).await;
    rig.call(json!({"create_network": {"network": "spare"}})).await;
    let read = json!({"read": {"neurons": ["cells"], "variable": "V_m"}});
    let before = rig.call(read.clone()).await;
    rig.disk.set_full(true);
    let large = json!({"spawn": {"weights": ramp(5_000), "request_id": "large"}});
    let reads_before_the_sync = async {
        tokio::task::yield_now().await;
        rig.call(read.clone()).await
    };
    let (error, during) = tokio::join!(rig.refused(large), reads_before_the_sync);
    rig.until(|network| network.neurons == 19).await;
    assert_eq!((error.kind, &during), (Kind::Exhausted, &before));

    rig.nodes[0].orders();
    for command in story::sequel().into_iter().filter(|it| it.get("read").is_none()) {
        assert_eq!(rig.refused(command).await.kind, Kind::Exhausted);
    }
    assert!(rig.nodes[0].orders().is_empty(), "no further refusal costs a rebuild");
    assert_eq!(rig.call(read).await, before);
    rig.call(json!({"delete_network": {"network": "spare", "request_id": "room"}})).await;

    rig.disk.set_full(false);
    let (first, rest) =
        story::sequel().split_first().map(|it| (it.0.clone(), it.1.to_vec())).unwrap();
    assert_eq!(rig.call(first).await, expected[0]);
    rig.restart(1).await;
    assert_eq!(tell(&rig, rest).await, expected[1..]);
    assert_eq!(names(&rig).await, ["default"]);
}

#[tokio::test(start_paused = true)]
async fn a_started_network_pauses_on_a_full_disk_and_no_watch_sees_what_is_undone() {
    let rig = Rig::on_disk(1, Settings::default()).await;
    rig.call(json!({"spawn": {"name": "a"}})).await;
    let watch = rig.coordinator.watch(message("WatchRequest", json!({"record": ["a"]})));
    let watch = tokio::spawn(watch.await.unwrap().collect::<Vec<_>>());
    rig.call(json!({"start": {"speed": 0.1}})).await;
    sleep(Duration::from_millis(200)).await;
    rig.disk.set_full(true);
    sleep(SETTLED).await;
    let paused = rig.network("").await;
    assert!(!paused.running && paused.error.starts_with("paused"), "{paused:?}");
    let mut messages = watch.await.unwrap();
    assert_eq!(messages.pop().unwrap().unwrap_err().kind, Kind::Exhausted);
    assert!(messages.pop().unwrap().unwrap().time_ms <= paused.time_ms);

    rig.disk.set_full(false);
    assert!(rig.until(|network| network.time_ms > paused.time_ms).await.error.is_empty());
}

#[tokio::test(start_paused = true)]
async fn checkpoints_bound_the_disk_and_the_replay() {
    let mut rig = Rig::on_disk(1, Settings { replay_bytes: 20_000, ..Default::default() }).await;
    rig.call(json!({"spawn": {"name": "a", "model": "leaky", "count": 50}})).await;
    let step = pass(json!({"values": ramp(50)}));
    for _ in 0..1_500 {
        rig.call(step.clone()).await;
    }
    assert!(rig.disk.used_bytes() < 200_000, "{}", rig.disk.used_bytes());
    rig.restart(1).await;
    rig.call(step).await;
    assert!(rig.nodes[0].advances().len() < 100);

    let end = rig.network("").await.time_ms;
    rig.coordinator.close().await;
    rig.restart(1).await;
    rig.call(json!({"read": {"neurons": ["a"]}})).await;
    assert_eq!(rig.network("").await.time_ms, end);
}
