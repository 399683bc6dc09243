//! Memory, descriptors and disk stay flat under many clients with mixed calls.
//!
//! `SOAK_SECONDS` sets the length. The default shows only fast leaks; 900 shows slow ones.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;
use std::{fs, thread};

use serde_json::{Value, json};
use tonic::Code;

use crate::harness::{Api, Dice, DurableCluster, Process, bytes_in, setting};

const CLIENTS: u64 = 64;
const SAMPLES: u32 = 30;
const LONGEST_PAUSE_MS: usize = 600;
/// The networks that all clients use, and that last. The first runs by itself.
const SHARED: [&str; 2] = ["started", "stepped"];

/// What is measured, and how far it may rise between the last two thirds besides a tenth. The log
/// is tidied only once some MiB of it are dead.
const GAUGES: [(&str, u64); 4] = [
    ("coordinator KiB", 16 << 10),
    ("nodes KiB", 8 << 10),
    ("descriptors", 48),
    ("disk KiB", 8 << 10),
];

fn measure(cluster: &DurableCluster) -> [u64; 4] {
    let descriptors = |process: &Process| {
        fs::read_dir(format!("/proc/{}/fd", process.id())).unwrap().count() as u64
    };
    let (coordinator, nodes) = (cluster.coordinator(), cluster.nodes.values());
    [
        coordinator.resident_bytes() >> 10,
        nodes.clone().map(Process::resident_bytes).sum::<u64>() >> 10,
        nodes.chain([coordinator]).map(descriptors).sum(),
        bytes_in(cluster.folder()) >> 10,
    ]
}

fn build(api: &Api, network: &str) -> Api {
    let net = api.spread(network);
    net.apply(json!([
        {"spawn": {"name": "n", "model": "iaf_psc_exp", "count": 40, "params": {"I_e": 450}}},
        {"spawn": {"name": "x", "model": "linear", "count": 16}},
        {"spawn": {"name": "y", "model": "tanh", "count": 4}},
        {"connect": {"source": "n", "target": "n", "in_degree": 5, "delay_ms": 2}},
        {"connect": {"source": "x", "target": "y"}},
    ]));
    net
}

struct Client<'a> {
    cluster: &'a DurableCluster,
    name: String,
    own: Api,
    dice: Dice,
    turns: u64,
}

impl Client<'_> {
    fn take_turn(&mut self) {
        self.turns += 1;
        let (dice, own, id) = (&mut self.dice, &self.own, format!("{} {}", self.name, self.turns));
        let net = &own.on(dice.pick(&[&self.name, SHARED[0], SHARED[1]]));
        let values = Value::from_iter((0..16).map(|_| dice.between(-1.0, 1.0)));
        let pass = json!({"neurons": ["x"], "values": values, "request_id": id});
        match dice.below(24) {
            0..=5 => drop(net.call("Pass", pass)),
            6 | 7 => drop(net.call("Stimulate", json!({"neurons": ["n[0:16]"], "values": values}))),
            8 | 9 => assert_eq!(net.read("n", "V_m").len(), 40),
            10 | 11 => drop(own.call("Run", json!({"ticks": 100, "record": ["n"]}))),
            12 => {
                let weights = json!({"uniform": {"min": -1, "max": 1}});
                net.call("Update", json!({"source": "x", "target": "y", "weight_from": weights}));
            }
            13 | 14 => {
                net.apply(json!([
                    {"spawn": {"name": id, "model": "izhikevich", "count": 5}},
                    {"connect": {"source": "n", "target": id, "delay_ms": 2}},
                ]));
                net.call("Terminate", json!({"neurons": [id]}));
            }
            15 => drop(net.apply(json!([
                {"disconnect": {"source": "n[0:5]", "target": "n"}},
                {"connect": {"source": "n[0:5]", "target": "n", "out_degree": 5, "delay_ms": 2}},
            ]))),
            16 => {
                let mut session = own.session();
                (0..5).for_each(|_| session.send(&json!({"get_network": {"network": self.name}})));
                (0..5).for_each(|_| assert!(session.receive()["get_network"].is_object()));
            }
            17 => {
                // Both streams are abandoned, and their connection with them.
                let passing = self.cluster.api().on(&self.name);
                let mut watch = passing.stream("Watch", json!({"record": ["n"]})).unwrap();
                watch.next().unwrap().unwrap();
                passing.session().ask(&json!({"get_network": {}}));
            }
            18 => drop(net.refused("Terminate", json!({"neurons": [id]}), Code::NotFound, &[])),
            19 => assert!(net.synapses().len() >= 64),
            20 => drop(own.call("Checkpoint", json!({"name": "kept", "overwrite": true}))),
            21 => drop(own.call("Restore", json!({"name": "kept", "request_id": id}))),
            22 => {
                own.call("DeleteNetwork", json!({"request_id": id}));
                let original = dice.pick(&SHARED);
                own.call("ForkNetwork", json!({"network": original, "name": self.name}));
            }
            _ => assert!(own.list("ListNetworks", "networks", json!({})).len() >= SHARED.len()),
        }
    }
}

#[test]
fn memory_descriptors_and_disk_stay_flat() {
    let length = Duration::from_secs(setting("SOAK_SECONDS", 6));
    let cluster = &DurableCluster::start(2, &["--node-timeout=60"]);
    let [started, _] = SHARED.map(|network| build(&cluster.api(), network));
    started.call("Start", json!({"speed": 0.1}));
    let (turns, is_over) = (&AtomicU64::new(0), &AtomicBool::new(false));
    let samples: Vec<[u64; 4]> = thread::scope(|scope| {
        for number in 0..CLIENTS {
            let name = format!("client-{number}");
            let own = build(&cluster.api(), &name);
            own.call("Checkpoint", json!({"name": "kept"}));
            let mut client = Client { cluster, name, own, dice: Dice::new(number), turns: 0 };
            scope.spawn(move || {
                while !is_over.load(Relaxed) {
                    client.take_turn();
                    turns.fetch_add(1, Relaxed);
                    thread::sleep(
                        Duration::from_millis(client.dice.below(LONGEST_PAUSE_MS) as u64),
                    );
                }
            });
        }
        println!("seconds, turns, {:?}", GAUGES.map(|(name, _)| name));
        let sample = |number| {
            thread::sleep(length / SAMPLES);
            let (seconds, sample) = ((length * number / SAMPLES).as_secs(), measure(cluster));
            println!("{seconds}, {turns:?}, {sample:?}");
            sample
        };
        let samples = (1..=SAMPLES).map(sample).collect();
        is_over.store(true, Relaxed);
        samples
    });

    let thirds: Vec<_> = samples.chunks(SAMPLES as usize / 3).collect();
    for (gauge, (name, slack)) in GAUGES.into_iter().enumerate() {
        let peak = |third: usize| thirds[third].iter().map(|it| it[gauge]).max().unwrap();
        let (middle, last) = (peak(1), peak(2));
        assert!(last <= middle + middle / 10 + slack, "{name} rose from {middle} to {last}");
    }
    assert_eq!(started.call("GetNetwork", json!({}))["running"], true);
}
