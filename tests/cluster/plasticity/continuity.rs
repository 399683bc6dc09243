//! Plastic synapses learn the same bits on any cluster, and whatever is stored and built again.

use neurond::numeric::simd;
use serde_json::{Value, json};

use super::script::{Script, creation};
use crate::harness::{Api, Cluster, DurableCluster, Upheaval};
use crate::property::{addressed, records};

const RUNS: &[usize] = &[2, 30, 30, 90, 700];

fn create(api: &Api, network: &str) -> Api {
    let net = api.on(network);
    net.call("CreateNetwork", creation());
    net
}

/// All the spikes and counts that the commands give, and the weights after them.
fn play(net: &Api, network: &str, commands: &[Value]) -> Value {
    let mut session = net.session();
    let told = Vec::from_iter(commands.iter().map(|command| {
        let reply = session.ask(&addressed(network, command.clone()));
        // A neuron may be terminated twice.
        assert!(reply["error"].is_null() || command["terminate"].is_object(), "{command}: {reply}");
        match reply.get("run") {
            Some(run) => json!(records(run)),
            None if reply["spawn"].is_object() => Value::Null,
            None => reply,
        }
    }));
    json!([told, net.synapses()])
}

#[test]
fn nodes_threads_and_vector_widths_change_no_bit() {
    let (calm, mut mixed, mut threaded) = (Cluster::serve(), Cluster::start(0), Cluster::start(0));
    for (number, width) in (1..=3).zip(simd::available().into_iter().cycle()) {
        mixed.add_node_with(&format!("node-{number}"), 1, &[("NEUROND_SIMD", width)]);
    }
    threaded.add_node("node-1", 2);
    for seed in 100..104 {
        let (name, commands) = (seed.to_string(), Script::new(seed, RUNS).commands(12));
        let [expected, others @ ..] = [&calm, &mixed, &threaded]
            .map(|cluster| play(&create(cluster, &name), &name, &commands));
        assert!(others.iter().all(|other| *other == expected), "seed {seed}");
    }
}

#[test]
fn traces_and_eligibility_outlast_every_upheaval() {
    let (mut cluster, calm) = (DurableCluster::start(2, &[]), Cluster::serve());
    for seed in 200..202 {
        let (name, mut script) = (seed.to_string(), Script::new(seed, RUNS));
        let (mut net, twin) = (create(&cluster.api(), &name), create(&calm, &name));
        let mut commands = script.commands(3);
        commands.push(json!({"connect": {"source": "noise", "target": "cells", "delay_ms": 9,
                                         "stdp": {"w_max": 1, "tau_eligibility_ms": 200}}}));
        for upheaval in [None].into_iter().chain(Upheaval::ALL.map(Some)) {
            net = upheaval.map_or(net, |upheaval| upheaval.strike(&mut cluster, &name));
            commands.extend([
                script.run(),
                json!({"reward": {"reward": 0.5}}),
                script.edit(),
                script.run(),
            ]);
            let is_same = play(&net, &name, &commands) == play(&twin, &name, &commands);
            assert!(is_same, "seed {seed}, after {upheaval:?}");
            commands.clear();
        }
    }
}

#[test]
fn learning_outlasts_the_compaction_of_a_long_history() {
    let (mut cluster, calm) = (DurableCluster::start(2, &[]), Cluster::serve());
    let ends = |source: &str| json!({"source": source, "target": "cells"});
    for seed in 300..303 {
        let (name, mut script) = (seed.to_string(), Script::new(seed, &[1, 2, 30]));
        let (mut net, twin) = (create(&cluster.api(), &name), create(&calm, &name));
        let mut commands = script.opening();
        for upheaval in [Upheaval::Restore, Upheaval::SaveAndLoad] {
            for (source, tau) in [("noise", None), ("noise[2:7]", Some(300)), ("cells", None)] {
                commands.push(
                    json!({"connect": {"source": source, "target": "cells", "in_degree": 2,
                                                 "delay_ms_from": {"uniform": {"min": 1, "max": 9}},
                                                 "stdp": {"w_max": 1, "tau_eligibility_ms": tau}}}),
                );
                commands.push(script.run());
            }
            commands.push(
                json!({"update": {"source": "noise[4]", "target": "cells", "plastic": false}}),
            );
            let cycle = ["noise[0:2]", "cells[0:2]"].map(|source| {
                [
                    json!({"connect": {"source": source, "target": "cells", "stdp": {"w_max": 2}}}),
                    json!({"disconnect": ends(source)}),
                ]
            });
            let cycles = Vec::from_iter(cycle.as_flattened().iter().cycle().take(600));
            commands.extend([
                json!({"apply": {"commands": cycles}}),
                script.connect(),
                script.run(),
            ]);
            assert!(play(&net, &name, &commands) == play(&twin, &name, &commands), "seed {seed}");
            net = upheaval.strike(&mut cluster, &name);
            commands = vec![script.run(), json!({"reward": {"reward": 1}})];
        }
        commands.push(json!({"run": {"ticks": 1200}}));
        assert!(play(&net, &name, &commands) == play(&twin, &name, &commands), "seed {seed}");
    }
}

#[test]
fn new_neurons_inherit_nothing_from_the_terminated() {
    let cluster = Cluster::start(2);
    let cells = |name: &str| {
        let drive = json!({"poisson_rate": 400, "poisson_weight": 3.5});
        let connect = |source: &str, tau: Option<u32>| {
            json!({"connect": {"source": source, "target": name, "delay_ms": 5,
                               "stdp": {"w_max": 1, "tau_eligibility_ms": tau}}})
        };
        vec![
            json!({"spawn": {"name": name, "model": "iaf_psc_delta", "count": 40, "params": drive}}),
            connect("noise", Some(100)),
            connect(name, None),
            json!({"run": {"ticks": 100, "record": [name]}}),
            json!({"reward": {"reward": 1}}),
        ]
    };
    let net = create(&cluster, "net");
    net.call(
        "Spawn",
        json!({"name": "noise", "model": "poisson", "count": 9, "params": {"rate": 90}}),
    );
    play(&net, "net", &cells("old"));
    net.call("Terminate", json!({"neurons": ["old[3:37]", "noise[0]"]}));
    // A network that is built anew has no slots to reuse.
    net.call("Checkpoint", json!({"name": "kept"}));
    let rebuilt = net.on("rebuilt");
    rebuilt.call("Restore", json!({"name": "kept", "from_network": "net"}));
    assert!(play(&net, "net", &cells("new")) == play(&rebuilt, "rebuilt", &cells("new")));
}
