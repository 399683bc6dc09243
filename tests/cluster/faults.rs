//! Kinds of fault that users have met in other simulators.

use neurond::order::MAX_DELAY_TICKS;
use neurond::proto::v1::{self as pb, neuron_service_client::NeuronServiceClient};
use serde_json::{Value, json};
use tonic::Code;

use crate::harness::{Api, Cluster, block_on, outputs, samples, spikes, tick_of, wait_until};
use crate::networks::{Records, build_lively, recorded_run, state};

/// A network with a source `a` that fires in tick 1, and two `sinks` on another node whose outputs
/// show what arrives.
fn source_and_sinks(cluster: &Cluster, network: &str) -> Api {
    let api = cluster.spread(network);
    api.apply(json!([
        {"spawn": {"name": "a", "model": "spike_source", "node": "node-1",
                   "spike_times": [{"times_ms": [0.1]}]}},
        {"spawn": {"name": "sinks", "model": "linear", "count": 2, "node": "node-2"}},
    ]));
    api
}

/// Runs, and gives (tick, sink, input) for each input that is not 0.
fn arrivals(api: &Api, ticks: u64) -> Vec<(u64, usize, f32)> {
    let replies = api.collect("Run", json!({"ticks": ticks, "record": ["sinks"]}));
    let rows = samples(&replies, "sinks", "output").into_iter();
    rows.flat_map(|(ms, row)| row.into_iter().enumerate().map(move |(i, x)| (tick_of(ms), i, x)))
        .filter(|arrival| arrival.2 != 0.0)
        .collect()
}

#[test]
fn delays_are_rounded_and_not_truncated() {
    let cluster = Cluster::start(2);
    let api = source_and_sinks(&cluster, "delays");
    let delays =
        [(0.05, 1), (0.15, 2), (0.3, 3), (0.35, 4), (0.6, 6), (0.7, 7), (1.0, 10), (2.3, 23)];
    for (delay_ms, _) in delays {
        api.call("Connect", json!({"source": "a", "target": "sinks[0]", "delay_ms": delay_ms}));
    }
    assert_eq!(arrivals(&api, 30), delays.map(|(_, ticks)| (1 + ticks, 0, 0.5)));
}

#[test]
fn every_delay_up_to_the_longest_arrives_once() {
    let cluster = Cluster::start(2);
    let longest = u64::from(MAX_DELAY_TICKS);
    let edges = [1, 16, 17, 255, 256, 257, 1023, 1024, 1025, 65_535, 65_536, 65_537, longest];
    // Nodes exchange signals once per least delay, so short and long delays are crossed apart.
    for (node, delays) in [("node-1", &edges[..]), ("node-2", &edges[..3]), ("node-2", &edges[3..])]
    {
        let api = cluster.spread("edges");
        api.apply(json!([
            {"spawn": {"name": "a", "model": "spike_source", "node": "node-1",
                       "spike_times": [{"times_ms": [0.1]}]}},
            {"spawn": {"name": "b", "model": "iaf_psc_delta", "node": node, "params": {"t_ref": 0}}},
        ]));
        let connect =
            |delay| json!({"source": "a", "target": "b", "weight": 30, "delay_ticks": delay});
        for &delay in delays {
            api.call("Connect", connect(delay));
        }
        api.refused("Connect", connect(longest + 1), Code::InvalidArgument, &["delay_ticks"]);
        let ticks = 2 * delays.last().unwrap() + 2;
        let fired = spikes(&api.collect("Run", json!({"ticks": ticks, "record": ["b"]})), "b");
        assert_eq!(fired.iter().map(|spike| tick_of(spike.0) - 1).collect::<Vec<_>>(), delays);
        api.call("DeleteNetwork", json!({}));
    }
}

#[test]
fn cutting_a_run_into_calls_changes_nothing() {
    let cluster = Cluster::start(2);
    let run = |name: &str, cuts: &[u64]| {
        let api = cluster.spread(name);
        build_lively(&api);
        let calls = cuts.iter().flat_map(|&ticks| api.collect("Run", recorded_run(ticks)));
        (Records::of(&calls.collect::<Vec<_>>()), state(&api))
    };
    let whole = run("whole", &[1000]);
    assert!(run("ticks", &[1; 1000]) == whole);
    assert!(run("uneven", &[7, 993]) == whole);
}

#[test]
fn the_number_of_nodes_changes_nothing() {
    let mut cluster = Cluster::start(0);
    let mut results = Vec::new();
    for nodes in 1..=7 {
        cluster.add_node(&format!("node-{nodes}"), 1);
        if [1, 2, 3, 7].contains(&nodes) {
            let api = cluster.spread(&format!("on-{nodes}"));
            build_lively(&api);
            assert_eq!(api.call("GetNetwork", json!({}))["nodes"], json!(cluster.node_names()));
            results.push((Records::of(&api.collect("Run", recorded_run(1000))), state(&api)));
        }
    }
    assert!(results.iter().all(|result| *result == results[0]));
}

#[test]
fn a_shard_with_more_neurons_than_16_bits_count_changes_nothing() {
    let [whole, split] = [Cluster::serve(), Cluster::start(3)].map(|cluster| {
        let api = cluster.spread("wide");
        let random = json!({"uniform": {"min": -4, "max": 8}});
        api.apply(json!([
            {"spawn": {"name": "g", "model": "iaf_psc_delta", "count": 150_000,
                       "params": {"I_e": 450}, "vary": {"V_m": {"uniform": {"min": -70, "max": -55}}}}},
            {"connect": {"source": "g[0:500]", "target": "g", "out_degree": 300, "weight": 2}},
            {"connect": {"source": "g[65000:66000]", "target": "g", "in_degree": 1,
                         "weight_from": random, "delay_ms_from": {"uniform": {"min": 0.1, "max": 1}}}},
        ]));
        let run = json!({"ticks": 30, "record": ["g"]});
        let mut replies = api.collect("Run", run.clone());
        let edits = api.apply(json!([
            {"update": {"source": "g[0:250]", "target": "g[60000:140000]", "weight_from": random}},
            {"disconnect": {"source": "g[65500:65600]", "target": "g[65536:150000]"}},
            {"terminate": {"neurons": ["g[1000:64000]"]}},
            {"spawn": {"name": "h", "model": "iaf_psc_delta", "count": 70_000}},
            {"connect": {"source": "g[0:1000]", "target": "h", "total": 50_000, "weight_from": random}},
        ]));
        replies.extend(api.collect("Run", run));
        let counts = [&edits[0]["update"], &edits[1]["disconnect"], &edits[2]["terminate"]];
        let counts = counts.map(|reply| reply["synapses"].as_u64().unwrap());
        (counts, spikes(&replies, "g"), api.read("g", "V_m"), api.read("h", "V_m"))
    });
    assert!(whole.1.len() > 10_000 && whole.3.iter().any(|&potential| potential != -70.0));
    assert!(whole == split);
}

#[test]
fn spikes_in_flight_survive_edits_and_forks() {
    let cluster = Cluster::start(2);
    let api = source_and_sinks(&cluster, "flight");
    api.call("Connect", json!({"source": "a", "target": "sinks[0]", "delay_ticks": 5}));
    assert_eq!(arrivals(&api, 3), []);
    api.apply(json!([
        {"spawn": {"name": "other", "model": "iaf_psc_exp", "count": 50}},
        {"connect": {"source": "other", "target": "other", "delay_ticks": 40}},
        {"connect": {"source": "other", "target": "sinks"}},
        {"terminate": {"neurons": ["other[0:10]"]}},
    ]));
    api.call("ForkNetwork", json!({"name": "copy"}));
    assert_eq!(arrivals(&api, 20), [(6, 0, 0.5)]);
    assert_eq!(arrivals(&api.on("copy"), 20), [(6, 0, 0.5)]);
}

#[test]
fn a_new_synapse_carries_no_old_spike() {
    let cluster = Cluster::start(2);
    let api = source_and_sinks(&cluster, "new");
    api.call("Connect", json!({"source": "a", "target": "sinks[0]", "delay_ticks": 5}));
    assert_eq!(arrivals(&api, 1), []);
    for delay in [1, 5] {
        api.call("Connect", json!({"source": "a", "target": "sinks[1]", "delay_ticks": delay}));
    }
    assert_eq!(arrivals(&api, 20), [(6, 0, 0.5)]);
}

#[test]
fn a_replaced_synapse_carries_no_old_spike_after_a_neighbours_end() {
    let cluster = Cluster::start(2);
    let api = source_and_sinks(&cluster, "again");
    let synapse = json!({"source": "a", "target": "sinks[0]", "delay_ticks": 5});
    api.call("Connect", synapse.clone());
    assert_eq!(arrivals(&api, 1), []);
    api.call("Disconnect", json!({"source": "a", "target": "sinks[0]"}));
    api.call("Terminate", json!({"neurons": ["sinks[1]"]}));
    api.call("Connect", synapse);
    assert_eq!(arrivals(&api, 20), []);
}

#[test]
fn a_removal_spares_other_synapses() {
    let cluster = Cluster::start(2);
    let api = source_and_sinks(&cluster, "cut");
    api.call("Connect", json!({"source": "a", "target": "sinks"}));
    assert_eq!(api.call("Disconnect", json!({"source": "a", "target": "sinks[0]"}))["synapses"], 1);
    assert_eq!(arrivals(&api, 5), [(2, 1, 0.5)]);
}

#[test]
fn parallel_synapses_stay_two() {
    let cluster = Cluster::start(2);
    let api = source_and_sinks(&cluster, "parallel");
    for weight in [1, 2] {
        api.call("Connect", json!({"source": "a", "target": "sinks[1]", "weight": weight}));
    }
    assert_eq!(api.synapses().iter().map(|s| s["weight"].clone()).collect::<Vec<_>>(), [1.0, 2.0]);
    assert_eq!(arrivals(&api, 5), [(2, 1, 3.0)]);
}

#[test]
fn counted_rules_are_met_in_full_or_refused() {
    let cluster = Cluster::start(2);
    let api = cluster.spread("rules");
    api.call("Spawn", json!({"name": "five", "model": "iaf_psc_exp", "count": 5}));
    for (rule, most) in [("in_degree", 4), ("out_degree", 4), ("total", 20)] {
        let alone = json!({"source": "five[0]", "target": "five[0]", rule: 1, "allow_self": false});
        api.refused("Connect", alone, Code::InvalidArgument, &[rule]);
        let strict = |count: u32| {
            json!({"source": "five", "target": "five", rule: count,
                   "allow_self": false, "allow_repeats": false})
        };
        api.refused("Connect", strict(most + 1), Code::InvalidArgument, &[rule]);
        assert_eq!(api.call("Connect", strict(most))["synapses"], 20);
    }
}

#[test]
fn poisson_events_are_not_capped_at_one_a_tick() {
    let api = Cluster::serve();
    // Without a leak or a reachable threshold, the potential counts the events.
    let counter = json!({"poisson_rate": 20_000, "poisson_weight": 0.001, "tau_m": 1e9, "V_th": 0});
    api.apply(json!([
        {"spawn": {"name": "source", "model": "poisson", "params": {"rate": 20_000}}},
        {"spawn": {"name": "driven", "model": "iaf_psc_delta", "params": counter}},
    ]));
    let replies = api.collect("Run", json!({"duration_ms": 1000, "record": ["source"]}));
    let driven = (api.read("driven", "V_m")[0] + 70.0) / 0.001;
    for events in [spikes(&replies, "source").len() as f32, driven] {
        assert!((events - 20_000.0).abs() <= 570.0, "{events} events");
    }
}

#[test]
fn a_zero_delay_cycle_is_refused_by_name() {
    let api = Cluster::start(2);
    api.apply(json!([
        {"spawn": {"name": "alpha", "node": "node-1"}},
        {"spawn": {"name": "beta", "node": "node-2"}},
        {"connect": {"source": "alpha", "target": "beta"}},
    ]));
    let back = json!({"source": "beta", "target": "alpha"});
    api.refused("Connect", back, Code::FailedPrecondition, &["cycle", "alpha", "beta", "delay"]);
    api.call("Connect", json!({"source": "beta", "target": "alpha", "delay_ticks": 1}));
}

/// What a process may gain without counting as growing: buffers and the allocator's slack.
const SLACK_BYTES: u64 = 24 << 20;

/// A neuron that fires every few ticks, into a level neuron whose output reaches another.
fn build_busy(api: &Api) {
    api.apply(json!([
        {"spawn": {"name": "cell", "model": "iaf_psc_delta", "params": {"I_e": 20_000, "t_ref": 0.1}}},
        {"spawn": {"name": "levels", "model": "linear", "count": 2}},
        {"connect": {"source": "cell", "target": "levels[0]", "delay_ticks": 7}},
        {"connect": {"source": "levels[0]", "target": "levels[1]", "delay_ticks": 3}},
    ]));
}

#[test]
fn memory_stays_flat_over_ten_million_ticks() {
    let api = Cluster::serve();
    build_busy(&api);
    api.call("Run", json!({"ticks": 100_000, "record": ["cell"]}));
    let before = api.coordinator.resident_bytes();
    for record in [json!([]), json!(["cell"])] {
        let (mut fired, mut peak) = (0, 0);
        for reply in api.stream("Run", json!({"ticks": 10_000_000, "record": record})).unwrap() {
            fired += spikes(&[reply.unwrap()], "cell").len();
            peak = peak.max(api.coordinator.resident_bytes());
        }
        assert_eq!(fired > 2_000_000, record != json!([]), "{fired} spikes");
        assert!(peak < before + SLACK_BYTES, "from {before} to {peak} bytes");
    }
}

#[test]
fn a_watch_that_never_reads_holds_nothing_up_and_learns_what_it_missed() {
    const NEURONS: u64 = 2000;
    let api = Cluster::serve();
    api.call("Spawn", json!({"name": "cells", "model": "iaf_psc_exp", "count": NEURONS}));
    let probes = json!({"probes": [{"neurons": "cells", "variable": "V_m"}]});
    let watch = api.coordinator.api().stream("Watch", probes).unwrap();
    api.call("Run", json!({"ticks": 10_000}));
    let before = api.coordinator.resident_bytes();
    // These samples would take 240 MB.
    api.call("Run", json!({"ticks": 30_000}));
    assert!(api.coordinator.resident_bytes() < before + SLACK_BYTES);

    let (mut received, mut missed) = (0, 0);
    let mut replies = watch.map(Result::unwrap);
    wait_until("the watch has caught up", || {
        let reply = replies.next().unwrap();
        let records = reply["samples"].as_array().unwrap().iter();
        received += records.map(|r| r["values"].as_array().unwrap().len() as u64).sum::<u64>();
        missed += reply["missed"]["values"].as_u64().unwrap_or(0);
        reply["time_ms"] == 4000.0
    });
    assert!(missed > 0);
    assert_eq!(received + missed, 40_000 * NEURONS);
}

#[test]
fn a_default_client_uploads_and_lists_a_million_synapses() {
    let cluster = Cluster::start(2);
    let api = cluster.spread("default");
    for name in ["x", "y"] {
        api.call("Spawn", json!({"name": name, "model": "linear", "count": 1000}));
    }
    let mut client = NeuronServiceClient::new(api.channel.clone());
    let (sources, targets) = (0..1_000_000).map(|i| (i / 1000, i % 1000)).unzip();
    let weights = pb::distribution::List { values: (0..1_000_000).map(f64::from).collect() };
    let weights = pb::Distribution { kind: Some(pb::distribution::Kind::List(weights)) };
    let request = pb::ConnectRequest {
        source: "x".into(),
        target: "y".into(),
        rule: Some(pb::connect_request::Rule::Pairs(pb::Pairs { sources, targets })),
        weights: Some(pb::connect_request::Weights::WeightFrom(weights)),
        ..Default::default()
    };
    assert_eq!(block_on(client.connect(request)).unwrap().get_ref().synapses, 1_000_000);

    let mut request = pb::ListSynapsesRequest { page_size: u32::MAX, ..Default::default() };
    let mut listed = Vec::new();
    while listed.is_empty() || !request.page_token.is_empty() {
        let page = block_on(client.list_synapses(request.clone())).unwrap().into_inner();
        listed.extend(page.synapses.iter().map(|synapse| synapse.weight));
        request.page_token = page.next_page_token;
    }
    assert!(listed.into_iter().eq((0..1_000_000).map(|weight| weight as f32)));
    let reply = api.call("Pass", json!({"neurons": ["x[0]"], "values": [1], "read": ["y[999]"]}));
    assert_eq!(outputs(&reply), [999.0]);
}

#[test]
fn records_larger_than_a_message_reach_a_default_client() {
    const NEURONS: usize = 1_100_000;
    let api = Cluster::serve();
    let spawn =
        json!({"name": "cells", "model": "iaf_psc_delta", "count": NEURONS, "params": {"V_m": 0}});
    api.call("Spawn", spawn);
    let run = json!({"ticks": 1, "record": ["cells"], "probes": [{"neurons": "cells", "variable": "V_m"}]});
    let replies = api.collect("Run", run);
    assert!(
        spikes(&replies, "cells").into_iter().eq((0..NEURONS as u32).map(|index| (0.1, index)))
    );
    let mut received = 0;
    for part in replies.iter().flat_map(|reply: &Value| reply["samples"].as_array().unwrap()) {
        assert_eq!(part["offset"], received);
        received += part["values"].as_array().unwrap().len();
    }
    assert_eq!(received, NEURONS);
}
