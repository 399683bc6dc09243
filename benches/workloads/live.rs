//! Closed loops, real time, and edits to living networks.

use std::thread;
use std::time::{Duration, Instant};

use neurond::proto::v1::{self as pb, command_result::Kind};
use serde_json::{Value, json};

use crate::Options;
use crate::measure::{Times, seconds};
use crate::rig::{Rig, command};
use crate::spiking::{build_balanced, build_example};

/// `cuba` has a leak of 10 nS, so this is a drive of 10 mV.
const DRIVE_PA: usize = 100;

pub fn closed_loop(options: &Options) -> Value {
    let rig = Rig::start(options);
    let build_s = seconds(|| build_example("cuba", &rig.spread("cuba")));
    let drive = |level| {
        let values = [DRIVE_PA * level];
        command(
            &json!({"stimulate": {"network": "cuba", "neurons": ["exc[0:100]"], "values": values, "duration_ms": 1, "read": ["exc", "inh"]}}),
        )
    };
    let (steps, mut session, mut spikes) = ([0, 1, 2, 3].map(drive), rig.session(), 0);
    let times = Times::of(0, 1000, |step| {
        let Kind::Stimulate(reply) = session.ask(steps[step % 4].clone()) else { unreachable!() };
        let counts = reply.outputs.iter().flat_map(|output| &output.values);
        let fired: Vec<usize> =
            counts.enumerate().filter(|(_, count)| **count > 0.0).map(|(n, _)| n).collect();
        spikes += fired.len();
    });
    json!({
        "neurons": 4000,
        "synapses": rig.on("cuba").call("GetNetwork", json!({}))["synapses"],
        "build_s": build_s,
        "run_s": times.total(),
        "sim_ms": 1000,
        "spikes": spikes,
        "p50_ms": times.percentile_ms(50),
        "p99_ms": times.percentile_ms(99),
    })
}

/// Calls `step` at a fixed rate, catching up after a late one.
fn at_rate(hertz: u32, count: u64, mut step: impl FnMut(usize)) -> Times {
    let start = Instant::now();
    let timed = (0..count as u32).map(|number| {
        let due = start + Duration::from_secs(1) * number / hertz;
        thread::sleep(due.saturating_duration_since(Instant::now()));
        seconds(|| step(number as usize))
    });
    timed.collect()
}

pub fn paced(options: &Options) -> Value {
    let rig = Rig::start(&Options {
        nodes: options.nodes.or(Some(2)),
        threads: options.threads.or(Some(1)),
        ..options.clone()
    });
    let cuba = rig.spread("cuba");
    build_example("cuba", &cuba);
    let (mut control, mut editor) = (rig.session(), rig.session());
    let drive = |level| {
        let values = [DRIVE_PA * level];
        command(
            &json!({"stimulate": {"network": "cuba", "neurons": ["exc[0:100]"], "values": values, "ticks": 0, "read": ["exc[100:110]"]}}),
        )
    };
    let steps = [0, 1, 2, 3].map(drive);
    let edit = |number: usize| {
        let pair = json!({"network": "cuba", "source": format!("exc[{}]", number / 2), "target": "inh[0]"});
        command(&json!({if number.is_multiple_of(2) { "connect" } else { "disconnect" }: pair}))
    };
    cuba.call("Start", json!({"speed": 1}));
    let start = Instant::now();
    let (calls, edits) = thread::scope(|scope| {
        let edits = scope
            .spawn(|| at_rate(10, 10 * options.seconds, |number| drop(editor.ask(edit(number)))));
        let calls = at_rate(1000, 1000 * options.seconds, |number| {
            drop(control.ask(steps[number % 4].clone()))
        });
        (calls, edits.join().unwrap())
    });
    let (wall_ms, stopped) = (start.elapsed().as_secs_f64() * 1e3, cuba.call("Stop", json!({})));
    json!({
        "wall_ms": wall_ms,
        "sim_ms": stopped["time_ms"],
        "lag_ms": stopped["lag_ms"],
        "max_lag_ms": stopped["max_lag_ms"],
        "calls_per_s": 1e6 * options.seconds as f64 / wall_ms,
        "call_p50_ms": calls.percentile_ms(50),
        "call_p99_ms": calls.percentile_ms(99),
        "edit_p50_ms": edits.percentile_ms(50),
    })
}

pub fn edits(options: &Options) -> Value {
    let on = |neurons: u32, in_degree| {
        let rig = Rig::start(options);
        build_balanced(&rig, neurons, in_degree);
        rig.call("Run", json!({"duration_ms": 50}));
        let mut session = rig.session();
        let mut median_ms = |edit: &dyn Fn(usize) -> Value| {
            let commands: Vec<_> = (0..60).map(|number| command(&edit(number))).collect();
            Times::of(10, 50, |number| drop(session.ask(commands[number].clone())))
                .percentile_ms(50)
        };
        let pair = |number| json!({"source": format!("all[{number}]"), "target": format!("all[{}]", number + 60)});
        json!({
            "connect_ms": median_ms(&|number| json!({"connect": pair(number)})),
            "disconnect_ms": median_ms(&|number| json!({"disconnect": pair(number)})),
            "terminate_ms": median_ms(&|number| json!({"terminate": {"neurons": [format!("all[{number}]")]}})),
        })
    };
    json!({"hundredth": on(125, 1250), "ten_thousandth_of_the_synapses": on(125, 15), "brunel": on(12_500, 1250)})
}

fn three_neurons(network: &str) -> Vec<pb::Command> {
    let spawn = |name| json!({"spawn": {"network": network, "name": name}});
    let connect = |source, target| json!({"connect": {"network": network, "source": source, "target": target}});
    [spawn("a"), spawn("b"), spawn("c"), connect("a", "b"), connect("b", "c")]
        .iter()
        .map(command)
        .collect()
}

pub fn idle(options: &Options) -> Value {
    let rig = Rig::start(options);
    let mut session = rig.session();
    for network in ["alone", "beside"] {
        rig.on(network).call("CreateNetwork", json!({}));
        session.pipeline(three_neurons(network), drop);
    }
    rig.on("beside").call("Spawn", json!({"name": "idle", "count": 1_000_000}));
    let mut times = [Vec::new(), Vec::new()];
    // In alternation, so that the machine's moods touch both alike.
    for number in 0..4000 {
        for (network, times) in ["alone", "beside"].iter().zip(&mut times) {
            let pass = command(
                &json!({"pass": {"network": network, "neurons": ["a"], "values": [number % 2]}}),
            );
            times.push(seconds(|| drop(session.ask(pass))));
        }
    }
    let [alone, beside] = times.map(|times| Times::from_iter(times).percentile_ms(50));
    json!({"alone_ms": alone, "beside_a_million_ms": beside})
}

pub fn many(options: &Options) -> Value {
    let (rig, names) = (Rig::start(options), (0..1000).map(|number| format!("net-{number}")));
    let (mut session, threads_before) = (rig.session(), rig.status("Threads"));
    let mut for_each = |commands: &dyn Fn(String) -> Vec<Value>| {
        let commands: Vec<_> =
            names.clone().flat_map(commands).map(|json| command(&json)).collect();
        let mut answers = Vec::new();
        (seconds(|| session.pipeline(commands, |answer| answers.push(answer))), answers)
    };
    let (build_s, _) = for_each(&|network| {
        vec![
            json!({"create_network": {"network": network}}),
            json!({"spawn": {"network": network, "name": "n", "model": "iaf_psc_exp", "count": 100, "params": {"I_e": 400}}}),
            json!({"connect": {"network": network, "source": "n", "target": "n", "in_degree": 10, "weight": -20}}),
        ]
    });
    for_each(&|network| vec![json!({"start": {"network": network}})]);
    thread::sleep(Duration::from_secs(3));
    let threads = rig.status("Threads");
    let time_s = |answer| match answer {
        Kind::Stop(stopped) => stopped.time_ms / 1e3,
        _ => unreachable!("a Stop's answer"),
    };
    let (_, answers) = for_each(&|network| vec![json!({"stop": {"network": network}})]);
    let clocks: Times = answers.into_iter().map(time_s).collect();
    json!({
        "build_s": build_s,
        "threads_before": threads_before,
        "threads_running": threads,
        "least_sim_ms": clocks.percentile_ms(0),
        "median_sim_ms": clocks.percentile_ms(50),
        "most_sim_ms": clocks.percentile_ms(100),
        "peak_rss_mb": rig.peak_mib(),
    })
}
