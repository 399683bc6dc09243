//! Feeds, default reads, recordings and pages.

use prost::Message;
use serde_json::{Value, json};

use super::{Bench, request};
use crate::order::{InputKind, Listed, Order};
use crate::plan::Feed;
use crate::proto::v1 as pb;

fn feed(bench: &Bench, call: &str, fields: Value) -> Feed {
    match call {
        "Pass" => bench.plan.pass(&request(call, fields)).unwrap(),
        _ => bench.plan.stimulate(&request(call, fields)).unwrap(),
    }
}

/// The default reads, with every doubt settled as `joined`, and the number of doubts.
fn defaults(bench: &mut Bench, call: &str, neurons: &[&str], joined: bool) -> (String, usize) {
    let feed = feed(bench, call, json!({"neurons": neurons, "values": [1]}));
    let doubts = bench.plan.default_reads(&feed).err().unwrap_or_default();
    doubts.iter().for_each(|doubt| bench.plan.settle(doubt, joined));
    let readings = bench.plan.default_reads(&feed).unwrap();
    (readings.into_iter().map(|read| read.label).collect::<Vec<_>>().join(" "), doubts.len())
}

#[test]
fn default_reads_follow_the_wiring() {
    let mut bench = Bench::new();
    for name in ["a", "b", "c", "d", "lone"] {
        bench.spawn(name, "linear", 2);
    }
    for (source, target) in [("a", "d"), ("a", "b"), ("b", "c")] {
        bench.connect(source, target);
    }
    assert_eq!(defaults(&mut bench, "Pass", &["a"], true), ("c d".into(), 0));
    assert_eq!(defaults(&mut bench, "Pass", &["lone"], true), ("".into(), 0));
    assert_eq!(
        defaults(&mut bench, "Stimulate", &["d", "a[1]", "d"], true),
        ("d a[1] c".into(), 0)
    );

    bench.call("Terminate", json!({"neurons": ["b[0]"]}));
    assert_eq!(defaults(&mut bench, "Pass", &["a"], true), ("c d".into(), 2));
    bench.call("Disconnect", json!({"source": "b[1]", "target": "c"}));
    assert_eq!(defaults(&mut bench, "Pass", &["a"], false), ("b d".into(), 1));
    bench.call("Connect", json!({"source": "d", "target": "lone", "probability": 0.1}));
    assert_eq!(defaults(&mut bench, "Pass", &["a"], false), ("b d".into(), 1));

    bench.plan.commit();
    bench.call("Disconnect", json!({"source": "a", "target": "d"}));
    bench.call("Terminate", json!({"neurons": ["b"]}));
    assert_eq!(defaults(&mut bench, "Pass", &["a"], true), ("".into(), 0));
    bench.plan.rollback();
    assert_eq!(defaults(&mut bench, "Pass", &["a"], true), ("b d".into(), 0));
}

#[test]
fn rows_hold_each_neurons_values_or_one_neurons() {
    let mut bench = Bench::new();
    bench.call("Spawn", json!({"name": "a", "count": 2, "inputs": 3}));
    bench.spawn("s", "iaf_psc_exp", 2);
    let layout = |call, fields| {
        let feed = feed(&bench, call, fields);
        (feed.row_len, feed.targets.iter().map(|target| (target.offset, target.stride)).collect())
    };
    let each = json!({"neurons": ["a", "s"], "values": vec![0; 16], "rows": 2});
    assert_eq!(layout("Stimulate", each), (8, vec![(0, 3), (6, 1)]));
    let shared = json!({"neurons": ["a[0]", "a[1]"], "values": [1, 2, 3]});
    assert_eq!(layout("Stimulate", shared), (3, vec![(0, 0), (0, 0)]));
    let passed = json!({"neurons": ["a", "s"], "values": [1, 2, 3, 4]});
    assert_eq!(layout("Pass", passed), (4, vec![(0, 1), (2, 1)]));

    let spoken = feed(&bench, "Stimulate", json!({"neurons": ["a"], "source": "s[1]", "rows": 2}));
    assert_eq!(spoken.kind, InputKind::Speak { source: 3, spiking: true });
    assert_eq!((spoken.row_len, spoken.values.to_vec()), (1, vec![1.0, 1.0]));
}

#[test]
fn spikes_are_recorded_by_group_and_levels_sampled() {
    let mut bench = Bench::new();
    bench.spawn("a", "iaf_psc_exp", 4);
    bench.spawn("b", "iaf_psc_exp", 4);
    bench.spawn("level", "linear", 1);
    let record = ["b[2:]", "level", "a", "b[1:3]"].map(String::from);
    let probe = pb::Probe { neurons: "a".into(), variable: "V_m".into(), interval_ms: Some(0.2) };
    let recording = bench.plan.recording(&record, &[probe], Some(1.0)).unwrap();
    let spikes =
        recording.spikes.iter().map(|group| (&*group.label, group.first, group.neurons.len()));
    assert_eq!(spikes.collect::<Vec<_>>(), [("a", 0, 4), ("b", 4, 3)]);
    let samples = recording.samples.iter().map(|(reading, ticks)| (&*reading.variable, *ticks));
    assert_eq!(samples.collect::<Vec<_>>(), [("output", 10), ("V_m", 2)]);
}

#[test]
fn pages_of_neurons_are_small_and_complete() {
    let mut bench = Bench::new();
    let labels: Vec<_> = (0..150).map(|at| format!("{at:060000}")).collect();
    bench.call("Spawn", json!({"name": "g", "labels": labels}));
    bench.call("Terminate", json!({"neurons": ["g[60:80]"]}));
    let (mut request, mut indices) = (pb::ListNeuronsRequest::default(), Vec::new());
    loop {
        let page = bench.plan.list_neurons(&request).unwrap();
        assert!(page.encoded_len() < 4 << 20);
        indices.extend(page.neurons.iter().map(|neuron| neuron.index));
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            break;
        }
    }
    assert_eq!(indices, (0..60).chain(80..150).collect::<Vec<_>>());
}

#[test]
fn pages_of_synapses_resume_among_parallel_ones() {
    let mut bench = Bench::new();
    bench.spawn("g", "linear", 2);
    let pairs = [(0, 0), (0, 1), (0, 1), (0, 1), (0, 1), (0, 1), (1, 0), (1, 0), (1, 1)];
    let synapse = |(&(source, target), at)| Listed { source, target, delay: 3, weight: at as f32 };
    let all: Vec<_> = pairs.iter().zip(0..).map(synapse).collect();
    for page_size in 1..=10 {
        let mut request = pb::ListSynapsesRequest { page_size, ..Default::default() };
        let mut listed = Vec::new();
        loop {
            let query = bench.plan.list_synapses(&request).unwrap();
            let Order::List(list) = &query.step.order else { panic!("{query:?}") };
            let reply = |target| {
                let own =
                    all.iter().filter(|s| s.target == target && (s.source, target) >= list.from);
                own.take(list.limit as usize).copied().collect()
            };
            let page = bench.plan.synapse_page(&query, vec![reply(1), reply(0)]);
            listed.extend(page.synapses);
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() {
                break;
            }
        }
        assert!(listed.iter().map(|synapse| synapse.weight).eq(all.iter().map(|s| s.weight)));
        assert_eq!(
            (&*listed[1].source, &*listed[1].target, listed[1].delay_ms),
            ("g[0]", "g[1]", 0.3)
        );
    }
}
