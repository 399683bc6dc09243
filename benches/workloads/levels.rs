//! Level neurons: spawning, and passes through layered and irregular networks.

use std::sync::Arc;
use std::thread;

use neurond::engine::{Progress, Shard};
use neurond::numeric::crew::Crew;
use neurond::order::{Advance, Input, Order, Probe};
use neurond::plan::{Host, Plan};
use neurond::proto::v1::{self as pb, command::Kind, command_result};
use serde_json::{Value, json};

use crate::Options;
use crate::harness::from_json;
use crate::measure::{Times, random, seconds, uniform_values};
use crate::rig::{Rig, Session, command};

const MILLION: usize = 1_000_000;

pub fn spawn(options: &Options) -> Value {
    let measure = |spawn: &dyn Fn(&mut Session)| {
        let rig = Rig::start(options);
        let mut session = rig.session();
        session.ask(command(&json!({"spawn": {"name": "first"}})));
        let before = rig.resident_bytes();
        let build_s = seconds(|| {
            spawn(&mut session);
            // A reply from the shards shows that they have caught up.
            session.ask(command(&json!({"read": {"neurons": ["first"]}})));
        });
        assert_eq!(rig.call("GetNetwork", json!({}))["neurons"], MILLION + 1);
        json!({"build_s": build_s, "bytes_per_neuron": (rig.resident_bytes() - before) / MILLION as f64})
    };
    let in_one_call = |model: &'static str| {
        measure(&move |session| {
            drop(session.ask(command(&json!({"spawn": {"model": model, "count": MILLION}}))))
        })
    };
    let one = command(&json!({"spawn": {}}));
    json!({
        "neurons": MILLION,
        "one_call": in_one_call("sigmoid"),
        "one_call_spiking": in_one_call("iaf_psc_exp"),
        "separate": measure(&|session| session.pipeline(std::iter::repeat_n(one.clone(), MILLION), drop)),
    })
}

/// Fully connected layers `l0`, `l1`, ..., with weights uniform in ±1/sqrt(fan-in).
fn layers(
    sizes: &[u32],
    model: &str,
    biased: bool,
    node_of: impl Fn(usize) -> String,
) -> Vec<Value> {
    let mut commands = vec![
        json!({"spawn": {"name": "l0", "model": "linear", "count": sizes[0], "node": node_of(0)}}),
    ];
    for layer in 1..sizes.len() {
        let bound = f64::from(sizes[layer - 1]).sqrt().recip();
        let (name, drawn) =
            (format!("l{layer}"), json!({"uniform": {"min": -bound, "max": bound}}));
        let vary = if biased { json!({"bias": drawn}) } else { json!({}) };
        commands.push(json!({"spawn": {"name": name, "model": model, "count": sizes[layer], "vary": vary, "node": node_of(layer)}}));
        commands.push(json!({"connect": {"source": format!("l{}", layer - 1), "target": name, "weight_from": drawn}}));
    }
    commands
}

/// Makes passes whose values differ from call to call, so that nothing can be skipped.
struct Passes {
    request: pb::PassRequest,
    values: Vec<f32>,
    len: usize,
    made: usize,
}

impl Passes {
    const SHIFTS: usize = 1009;

    fn new(inputs: &str, width: usize, outputs: &str, rows: usize) -> Self {
        let request = from_json(
            "PassRequest",
            &json!({"neurons": [inputs], "read": [outputs], "rows": rows}),
        );
        Self {
            request,
            values: uniform_values(width * rows + Self::SHIFTS),
            len: width * rows,
            made: 0,
        }
    }

    fn next(&mut self) -> pb::PassRequest {
        self.made += 1;
        let values = self.values[self.made % Self::SHIFTS..][..self.len].to_vec();
        pb::PassRequest { values, ..self.request.clone() }
    }

    fn ask(&mut self, session: &mut Session) -> Vec<f32> {
        match session.ask(pb::Command { kind: Some(Kind::PassValues(self.next())) }) {
            command_result::Kind::PassValues(mut reply) => reply.outputs.swap_remove(0).values,
            _ => unreachable!("a Pass's answer"),
        }
    }
}

fn built(options: &Options, commands: &[Value]) -> (Rig, Value) {
    let rig = Rig::start(options);
    let build_s = seconds(|| drop(rig.call("Apply", json!({"commands": commands}))));
    let network = rig.call("GetNetwork", json!({}));
    (
        rig,
        json!({"neurons": network["neurons"], "synapses": network["synapses"], "build_s": build_s}),
    )
}

pub fn actors_pass(options: &Options) -> Value {
    let node_of = |layer| format!("node-{}", 1 + layer / 2 % options.nodes.unwrap_or(1));
    let (rig, mut row) = built(options, &layers(&[64, 128, 128, 10], "sigmoid", false, node_of));
    let (mut session, mut passes) = (rig.session(), Passes::new("l0", 64, "l3", 1));
    let times = Times::of(10, 2000, |_| assert_eq!(passes.ask(&mut session).len(), 10));
    row["passes_per_s"] = json!(times.per_second());
    row["p50_ms"] = json!(times.percentile_ms(50));
    row
}

pub fn dag(options: &Options) -> Value {
    const INPUTS: u32 = 20;
    const TOTAL: u32 = INPUTS + 500;
    let (mut stream, mut sources, mut targets) = (random(), Vec::new(), Vec::new());
    for node in INPUTS..TOTAL {
        let first = sources.len();
        while sources.len() < first + 10 {
            let source = stream.below(node);
            sources.extend((!sources[first..].contains(&source)).then_some(source));
        }
        targets.resize(sources.len(), node);
    }
    // The factor 5 in the workload's sigmoid is in the weights.
    let weights: Vec<_> = sources.iter().map(|_| 10.0 * stream.unit() - 5.0).collect();
    let connect = json!({"source": "n", "target": "n", "pairs": {"sources": sources, "targets": targets},
                         "weight_from": {"list": {"values": weights}}});
    let commands = [json!({"spawn": {"name": "n", "count": TOTAL}}), json!({"connect": connect})];
    let (rig, mut row) = built(options, &commands);
    let passes = |rows| {
        Passes::new(
            &format!("n[0:{INPUTS}]"),
            INPUTS as usize,
            &format!("n[{}:{TOTAL}]", TOTAL - 10),
            rows,
        )
    };
    let (mut session, mut single, mut batch) = (rig.session(), passes(1), passes(2000));
    let outputs = single.ask(&mut session);
    let mut expected: Vec<f64> =
        single.values[1..][..INPUTS as usize].iter().map(|&x| x.into()).collect();
    for (sources, weights) in sources.chunks(10).zip(weights.chunks(10)) {
        let sum: f64 = sources.iter().zip(weights).map(|(&s, w)| w * expected[s as usize]).sum();
        expected.push(1.0 / (1.0 + (-sum).exp()));
    }
    let errors = outputs
        .iter()
        .zip(&expected[TOTAL as usize - 10..])
        .map(|(&y, x)| (f64::from(y) - x).abs());
    assert!(errors.fold(0.0, f64::max) < 1e-3, "the outputs are not those of the definition");
    row["activations_per_s"] =
        json!(Times::of(10, 2000, |_| drop(single.ask(&mut session))).per_second());
    row["batched_per_s"] =
        json!(2000.0 * Times::of(2, 20, |_| drop(batch.ask(&mut session))).per_second());
    row
}

pub fn mlp(options: &Options) -> Value {
    let commands = layers(&[784, 512, 512, 10], "tanh", true, |_| String::new());
    let (rig, mut row) = built(options, &commands);
    let mut session = rig.session();
    let (mut batch, mut single) =
        (Passes::new("l0", 784, "l3", 256), Passes::new("l0", 784, "l3", 1));
    assert_eq!(batch.ask(&mut session)[..10], single.ask(&mut session), "a batch's first row");
    for rows in [1, 256] {
        let mut passes = Passes::new("l0", 784, "l3", rows);
        let times = Times::for_a_second(|| assert_eq!(passes.ask(&mut session).len(), 10 * rows));
        row[format!("batch_{rows}_per_s")] = json!(rows as f64 * times.per_second());
    }
    let threads = options.threads.unwrap_or_else(|| thread::available_parallelism().unwrap().get());
    row["engine_batch_256_per_s"] =
        json!(256.0 * engine_alone(&commands, threads as u32).per_second());
    row
}

/// Batches of 256 rows on a bare shard and its crew: no gRPC, coordinator or log.
fn engine_alone(commands: &[Value], threads: u32) -> Times {
    let mut plan = Plan::new(&pb::CreateNetworkRequest::default()).unwrap();
    let (hosts, mut shards) = ([Host { id: 1, name: "here".into(), threads, load: 0 }], Vec::new());
    for kind in commands.iter().filter_map(|json| command(json).kind) {
        let edit = match kind {
            Kind::Spawn(spawn) => plan.spawn(&spawn, 0, &hosts).unwrap().0,
            Kind::Connect(connect) => plan.connect(&connect).unwrap(),
            _ => unreachable!("layers are spawned and connected"),
        };
        shards.extend(edit.opens.iter().map(|&id| Shard::new(id, plan.dt_ms(), plan.seed())));
        for step in edit.steps {
            let order = Arc::new(step.order);
            step.shards.iter().for_each(|&id| drop(shards[id as usize].apply(&order)));
        }
    }
    let feed = plan.pass(&Passes::new("l0", 784, "l3", 256).next()).unwrap();
    let reading = &feed.reads.as_ref().unwrap()[0];
    let probe = Probe {
        neurons: reading.neurons.clone(),
        quantity: reading.quantity,
        interval: 1,
        phase: 0,
    };
    let (kind, targets, values, row_len) = (feed.kind, feed.targets, feed.values, feed.row_len);
    let input = Some(Input { kind, targets, values, row_len, at: 0, ticks_per_row: 1 });
    let advance = Advance {
        ticks: 256,
        batched: true,
        input,
        release: true,
        probes: vec![probe],
        ..Advance::default()
    };
    let order = Arc::new(Order::Advance(advance));
    let [shard] = &mut shards[..] else { panic!("a network of this size is one shard") };
    let mut measure = || {
        Times::for_a_second(|| {
            shard.apply(&order);
            while !matches!(shard.run(&mut |_, _, _| {}), Progress::Done(_)) {}
        })
    };
    match Crew::new(threads as usize).unwrap() {
        Some(crew) => crew.lead(measure),
        None => measure(),
    }
}
