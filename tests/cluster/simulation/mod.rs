//! Random scripts give the same answers on a cluster that keeps failing as on one that never does.
//!
//! The coordinator, its store and the shards are the real ones. Links, the disk and the clock are
//! simulated on one thread, so a seed always gives the same schedule.
//!
//! `SIMULATION_SCHEDULES` sets the number of schedules, and `SIMULATION_SEED` the first seed. A
//! failure prints its seed; a single schedule also prints its commands, orders and faults as they happen.

mod client;
mod faults;
mod learning;
mod node;
mod script;
mod world;

use std::collections::BTreeMap;
use std::panic::catch_unwind;
use std::time::Duration;

use crate::harness::setting;
use client::Client;
use faults::Schedule;
use script::{Script, Topic};
use world::World;

/// Simulated time after which a schedule counts as hung.
const HUNG: Duration = Duration::from_secs(600);
const MOST_FAILURES: usize = 10;

/// What the schedules must have met between them to mean something.
const WANTED: [&str; 20] = [
    "DropLink",
    "KillNode",
    "Terminate",
    "Drain",
    "Join",
    "KillCoordinator",
    "CutPower",
    "CutPowerInWrite",
    "StopCoordinator",
    "FillDisk",
    "a fault during a rebuild",
    "a fault during a checkpoint",
    "a compaction",
    "restored spikes",
    "restored levels",
    "restored spoken spikes",
    "restored spoken levels",
    "a pipeline",
    "a resumed Run",
    "a started network",
];

const WANTED_IN_LEARNING: [&str; 7] = [
    "a resumed Train",
    "KillNode",
    "KillCoordinator",
    "CutPowerInWrite",
    "a fault during training",
    "a compaction",
    "restored spikes",
];

/// Runs a future on a thread's own simulated clock.
fn simulate<T>(future: impl Future<Output = T>) -> T {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_time().start_paused(true).build().unwrap();
    let limited = async { tokio::time::timeout(HUNG, future).await.expect("the cluster hung") };
    tokio::task::LocalSet::new().block_on(&runtime, limited)
}

/// Gives what the schedule met.
fn run_schedule(topic: Topic, seed: u64, is_traced: bool) -> Vec<String> {
    let script = simulate(Script::write(topic, seed));
    simulate(async {
        let world = World::start(Schedule::random(seed, &script), is_traced);
        world.host(Client::new(&world).follow(&script)).await;
        world.notes()
    })
}

fn run_schedules(topic: Topic, by_default: u64, wanted: &[&str]) {
    let first = setting("SIMULATION_SEED", 0);
    let schedules = setting("SIMULATION_SCHEDULES", by_default);
    let (mut met, mut failed) = (BTreeMap::<_, u64>::new(), Vec::new());
    for seed in first..first + schedules {
        match catch_unwind(|| run_schedule(topic, seed, schedules == 1)) {
            Ok(notes) => notes.into_iter().for_each(|note| *met.entry(note).or_default() += 1),
            Err(_) => {
                eprintln!("repeat that with SIMULATION_SEED={seed} SIMULATION_SCHEDULES=1");
                failed.push(seed);
            }
        }
        if failed.len() == MOST_FAILURES {
            break;
        }
    }
    eprintln!("{met:#?}");
    assert!(failed.is_empty(), "these seeds failed: {failed:?}");
    for wanted in wanted.iter().filter(|_| schedules >= by_default) {
        assert!(met.contains_key(*wanted), "no schedule met {wanted}");
    }
}

#[test]
fn every_schedule_of_faults_gives_the_undisturbed_answers() {
    run_schedules(Topic::Editing, 200, &WANTED);
}

#[test]
fn every_schedule_of_faults_learns_the_undisturbed_weights() {
    run_schedules(Topic::Learning, 40, &WANTED_IN_LEARNING);
}

#[test]
fn a_seed_repeats_its_schedule() {
    for seed in 0..5 {
        for topic in [Topic::Editing, Topic::Learning] {
            let [once, again] = [0; 2].map(|_| run_schedule(topic, seed, false));
            assert_eq!(once, again, "seed {seed}");
        }
    }
}

/// A source's spike is in flight on one shard while another's new synapses from it are compacted.
#[test]
fn compaction_gives_no_synapse_a_spike_from_before_its_birth() {
    assert!(!run_schedule(Topic::Editing, 1495, false).is_empty());
}

#[test]
fn a_network_on_an_unreadable_disk_is_not_described_as_having_no_groups() {
    assert!(!run_schedule(Topic::Editing, 9236, false).is_empty());
}
