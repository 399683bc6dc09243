//! Every other feature on a small input and on one a hundred times as large, as time for each unit
//! of work. A figure that rises with size, or stands out from its neighbours, is the next to mend.

use std::fmt::Write;

use neurond::proto::v1 as pb;
use serde_json::{Map, Value, json};

use crate::Options;
use crate::cluster::seconds_to_recover;
use crate::harness::{Api, from_json, neurond};
use crate::measure::{Times, random, seconds};
use crate::rig::{Rig, command};
use crate::spiking::build_balanced;

const SIZES: [u32; 2] = [1_000, 100_000];
const IN_DEGREE: u32 = 100;

/// Takes a cluster with the empty network `net`, and a size in neurons. Returns seconds and units.
type Case<'a> = &'a dyn Fn(&mut Rig, &Api, u32) -> (f64, f64);

struct Table<'a> {
    options: &'a Options,
    rows: Map<String, Value>,
}

impl Table<'_> {
    fn add(&mut self, name: &str, unit: &str, case: Case<'_>) {
        self.add_on(self.options.nodes, name, unit, case);
    }

    fn add_on(&mut self, nodes: Option<usize>, name: &str, unit: &str, case: Case<'_>) {
        if !name.contains(&self.options.only) {
            return;
        }
        let [small, large] = SIZES.map(|size| {
            let mut rig = Rig::start(&Options { nodes, ..self.options.clone() });
            let net = rig.spread("net");
            let (seconds, units) = case(&mut rig, &net, size);
            1e9 * seconds / units
        });
        eprintln!("{name:<32} {small:>14.2} {large:>14.2}  ns per {unit}");
        self.rows.insert(name.into(), json!({"unit": unit, "small_ns": small, "large_ns": large}));
    }
}

pub fn all(options: &Options) -> Value {
    let mut table = Table { options, rows: Map::new() };
    models(&mut table);
    rules(&mut table);
    networks(&mut table);
    calls(&mut table);
    storage(&mut table);
    Value::Object(table.rows)
}

fn timed(net: &Api, method: &str, request: Value) -> (f64, Value) {
    let mut reply = Value::Null;
    (seconds(|| reply = net.call(method, request)), reply)
}

/// Runs long enough to time, and returns the seconds and the neuron-ticks.
fn run(net: &Api, size: u32, neuron_ticks: u32) -> (f64, f64) {
    net.call("Run", json!({"ticks": 10}));
    (timed(net, "Run", json!({"ticks": neuron_ticks / size})).0, neuron_ticks.into())
}

fn models(table: &mut Table<'_>) {
    let spiking = [
        ("iaf_psc_delta", json!({"I_e": 400})),
        ("iaf_psc_exp", json!({"I_e": 400})),
        ("iaf_psc_alpha", json!({"I_e": 400})),
        ("iaf_cond_exp", json!({"I_e": 400})),
        ("aeif_cond_exp", json!({"I_e": 700})),
        ("izhikevich", json!({"I_e": 10})),
        ("poisson", json!({"rate": 20})),
        ("pulse", json!({"poisson_rate": 20})),
        ("spike_source", json!({})),
    ];
    for (model, params) in spiking {
        table.add(&format!("model {model}"), "neuron and tick", &|_, net, size| {
            net.call("Spawn", json!({"model": model, "count": size, "params": params}));
            run(net, size, 100_000_000)
        });
    }
    table.add("model with varied parameters", "neuron and tick", &|_, net, size| {
        let vary = json!({"tau_m": {"uniform": {"min": 5, "max": 20}}, "poisson_rate": {"uniform": {"min": 0, "max": 9000}}});
        net.call("Spawn", json!({"model": "iaf_psc_exp", "count": size, "vary": vary}));
        run(net, size, 100_000_000)
    });
    for model in ["sigmoid", "relu", "gelu", "leaky", "softmax"] {
        table.add(&format!("model {model}"), "neuron and tick", &|_, net, size| {
            // A neuron that negates itself changes in every tick, and so keeps the others busy.
            net.call("Spawn", json!({"name": "beat", "model": "linear", "params": {"bias": 1}}));
            net.call(
                "Connect",
                json!({"source": "beat", "target": "beat", "weight": -1, "delay_ticks": 1}),
            );
            net.call("Spawn", json!({"name": "n", "model": model, "count": size}));
            net.call("Connect", json!({"source": "beat", "target": "n"}));
            run(net, size, 10_000_000)
        });
    }
}

fn rules(table: &mut Table<'_>) {
    let varied = json!({"weight_from": {"normal": {"mean": 1, "std": 0.1}}, "delay_ms_from": {"uniform": {"min": 0.1, "max": 3}}});
    for (model, kind) in [("iaf_psc_exp", "spiking"), ("tanh", "level")] {
        for rule in [
            "all_to_all",
            "one_to_one",
            "probability",
            "in_degree",
            "out_degree",
            "total",
            "pairs",
            "varied",
        ] {
            table.add(&format!("{kind} rule {rule}"), "synapse", &|rig, net, size| {
                net.call("Spawn", json!({"name": "a", "model": model, "count": size}));
                net.call("Spawn", json!({"name": "b", "model": model, "count": size}));
                let mut request = if rule == "varied" { varied.clone() } else { json!({}) };
                (request["network"], request["source"], request["target"]) =
                    (json!("net"), json!("a"), json!("b"));
                let mut stream = random();
                let mut ends = || (0..10 * size).map(|_| stream.below(size)).collect::<Vec<_>>();
                match rule {
                    "all_to_all" => request["source"] = json!(format!("a[0:{IN_DEGREE}]")),
                    "one_to_one" => request[rule] = json!({}),
                    "probability" => request[rule] = json!(f64::from(IN_DEGREE) / f64::from(size)),
                    "total" => request[rule] = json!(IN_DEGREE * size),
                    "pairs" => request[rule] = json!({"sources": ends(), "targets": ends()}),
                    "varied" => request["in_degree"] = json!(IN_DEGREE),
                    _ => request[rule] = json!(IN_DEGREE),
                }
                let (connect, mut session) = (command(&json!({"connect": request})), rig.session());
                let seconds = seconds(|| drop(session.ask(connect)));
                (seconds, net.call("GetNetwork", json!({}))["synapses"].as_f64().unwrap())
            });
        }
    }
}

fn spawn_poisson_sources(net: &Api, size: u32) {
    net.call(
        "Spawn",
        json!({"name": "in", "model": "poisson", "count": size, "params": {"rate": 100}}),
    );
}

fn networks(table: &mut Table<'_>) {
    let fixed = json!({"weight": 0.001, "delay_ms": 1});
    let varied = json!({"weight_from": {"uniform": {"min": -1, "max": 1}}, "delay_ms_from": {"uniform": {"min": 0.1, "max": 3}}});
    let deliveries = [
        ("spikes, one delay", "iaf_psc_exp", &fixed),
        ("spikes, distributed delays", "iaf_psc_exp", &varied),
        ("spikes, no delay", "iaf_psc_delta", &json!({"weight": 0.001, "delay_ticks": 0})),
        ("spikes into pulse", "pulse", &fixed),
        ("spikes into leaky", "leaky", &fixed),
    ];
    for (name, model, attributes) in deliveries {
        table.add(name, "synaptic event", &|_, net, size| {
            spawn_poisson_sources(net, size);
            net.call("Spawn", json!({"name": "n", "model": model, "count": size}));
            let mut request = attributes.clone();
            (request["source"], request["target"], request["in_degree"]) =
                (json!("in"), json!("n"), json!(IN_DEGREE));
            net.call("Connect", request);
            // At 100 Hz, one source in a hundred fires in a tick.
            let (seconds, neuron_ticks) = run(net, size, 10_000_000);
            (seconds, neuron_ticks * 0.01 * f64::from(IN_DEGREE))
        });
    }
    table.add("levels into spiking neurons", "synapse and tick", &|_, net, size| {
        spawn_poisson_sources(net, 100);
        net.call("Spawn", json!({"name": "rate", "model": "leaky", "count": 100}));
        net.call("Connect", json!({"source": "in", "target": "rate"}));
        net.call("Spawn", json!({"name": "n", "model": "iaf_psc_exp", "count": size}));
        net.call("Connect", json!({"source": "rate", "target": "n", "in_degree": 10}));
        let (seconds, neuron_ticks) = run(net, size, 5_000_000);
        (seconds, 10.0 * neuron_ticks)
    });
    table.add("recurrent levels", "synapse and tick", &|_, net, size| {
        net.call("Spawn", json!({"name": "n", "model": "tanh", "count": size, "params": {"bias": 0.1}}));
        let weights = json!({"normal": {"std": 1}});
        net.call("Connect", json!({"source": "n", "target": "n", "in_degree": 10, "delay_ticks": 1, "weight_from": weights}));
        let (seconds, neuron_ticks) = run(net, size, 5_000_000);
        (seconds, 10.0 * neuron_ticks)
    });
    table.add("silent spiking network", "neuron and tick", &|_, net, size| {
        net.call("Spawn", json!({"name": "n", "model": "iaf_psc_exp", "count": size}));
        net.call("Connect", json!({"source": "n", "target": "n", "in_degree": IN_DEGREE}));
        run(net, size, 500_000_000)
    });
    for rows in [1, 64] {
        table.add(&format!("convolution, {rows} rows a call"), "synapse and row", &|rig, net, size| {
            let side = (size / 8).isqrt();
            net.call("Spawn", json!({"name": "image", "model": "linear", "count": 4 * side * side}));
            net.call("Spawn", json!({"name": "n", "model": "relu", "count": 8 * side * side}));
            let convolution = json!({"input_shape": [side, side], "kernel_shape": [3], "padding": [1]});
            let made = net.call("Connect", json!({"source": "image", "target": "n", "convolution": convolution}));
            let pass = |call: usize| {
                let values: Vec<_> = (0..rows).map(|row| row + call).collect();
                command(&json!({"pass": {"network": "net", "neurons": ["image"], "values": values, "rows": rows, "read": ["n[0]"]}}))
            };
            let mut session = rig.session();
            let times = Times::of(1, 10, |call| drop(session.ask(pass(call))));
            (times.total(), 10.0 * rows as f64 * made["synapses"].as_f64().unwrap())
        });
    }
}

fn synapses(size: u32) -> f64 {
    f64::from(size * IN_DEGREE)
}

fn calls(table: &mut Table<'_>) {
    let whole = [
        (
            "Update of all weights",
            "Update",
            json!({"source": "all", "target": "all", "weight_from": {"uniform": {"max": 1}}}),
        ),
        ("Disconnect of all", "Disconnect", json!({"source": "all", "target": "all"})),
        ("Terminate of all", "Terminate", json!({"neurons": ["all"]})),
        ("Reset", "Reset", json!({})),
        ("ForkNetwork", "ForkNetwork", json!({"name": "copy"})),
    ];
    for (name, method, request) in whole {
        table.add(name, "synapse", &|_, net, size| {
            build_balanced(net, size, IN_DEGREE);
            (timed(net, method, request.clone()).0, synapses(size))
        });
    }
    table.add("ListSynapses", "synapse", &|rig, net, size| {
        build_balanced(net, size, 10);
        let (caller, mut listed) = (rig.caller(), 0);
        let mut request: pb::ListSynapsesRequest =
            from_json("ListSynapsesRequest", &json!({"network": "net", "page_size": 50_000}));
        let seconds = seconds(|| {
            loop {
                let page =
                    caller.runtime.block_on(caller.client.neurons().list_synapses(request.clone()));
                let page = page.unwrap().into_inner();
                (listed, request.page_token) = (listed + page.synapses.len(), page.next_page_token);
                if request.page_token.is_empty() {
                    break;
                }
            }
        });
        (seconds, listed as f64)
    });
    table.add("Watch of V_m", "sampled value", &|rig, net, size| {
        build_balanced(net, size, 10);
        let (caller, ticks) = (rig.caller(), 10_000_000 / size);
        let request = json!({"network": "net", "probes": [{"neurons": "all", "variable": "V_m"}]});
        let request: pb::WatchRequest = from_json("WatchRequest", &request);
        let mut stream =
            caller.runtime.block_on(caller.client.networks().watch(request)).unwrap().into_inner();
        let mut received = 0;
        let seconds = seconds(|| {
            let _run = net.stream("Run", json!({"ticks": ticks})).unwrap();
            let mut accounted = 0;
            while accounted < u64::from(ticks * size) {
                let message = caller.runtime.block_on(stream.message()).unwrap().unwrap();
                let values: u64 =
                    message.samples.iter().map(|samples| samples.values.len() as u64).sum();
                received += values;
                accounted += values + message.missed.map_or(0, |gap| gap.values);
            }
        });
        (seconds, received as f64)
    });
    table.add("import", "row", &|rig, _, size| {
        let (mut stream, mut text) = (random(), String::from("source,target,weight\n"));
        (0..10 * size).for_each(|_| {
            writeln!(text, "n{},n{},0.25", stream.below(size), stream.below(size)).unwrap()
        });
        let file = rig.folder.path().join("edges.csv");
        std::fs::write(&file, text).unwrap();
        let import = ["import", file.to_str().unwrap(), "--model", "iaf_psc_exp"];
        (seconds(|| drop(rig.cli(&import))), f64::from(10 * size))
    });
    table.add("start-up of `neurond run`", "command", &|_, _, _| {
        let run =
            |_| assert!(neurond(&["run", "examples/xor.yaml"]).output().unwrap().status.success());
        (Times::of(1, 10, run).total(), 10.0)
    });
}

fn storage(table: &mut Table<'_>) {
    let running = |net: &Api, size| {
        build_balanced(net, size, IN_DEGREE);
        net.call("Run", json!({"duration_ms": 30}));
        timed(net, "Checkpoint", json!({"name": "a"})).0
    };
    table.add("Checkpoint", "neuron", &|_, net, size| (running(net, size), size.into()));
    table.add("Restore", "synapse", &|_, net, size| {
        running(net, size);
        (timed(net, "Restore", json!({"name": "a"})).0, synapses(size))
    });
    table.add_on(Some(2), "recovery", "synapse", &|rig, net, size| {
        running(net, size);
        net.call("Start", json!({}));
        (seconds_to_recover(rig, net), synapses(size))
    });
}
