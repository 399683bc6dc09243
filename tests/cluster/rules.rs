//! Random rules and distributions: exact counts, statistics, and the same draws on any split.
//! Seeds are fixed; each bound is five standard deviations.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::harness::{Cluster, tick_of};

const SOURCES: usize = 150;
const TARGETS: usize = 200;

#[derive(Debug, PartialEq)]
struct Synapse {
    source: usize,
    target: usize,
    weight: f64,
    delay: u64,
}

/// A cluster of one node and a cluster of three, which must always agree.
struct Splits([Cluster; 2]);

impl Splits {
    fn start() -> Self {
        Self([Cluster::serve(), Cluster::start(3)])
    }

    /// What `connect` makes from `g[0:SOURCES]` to all of `g`, with level and spiking neurons alike.
    fn wire(&self, mut connect: Value) -> Vec<Synapse> {
        connect["source"] = json!(format!("g[0:{SOURCES}]"));
        connect["target"] = json!("g");
        if connect["delay_ms_from"].is_null() {
            connect["delay_ticks"] = json!(1);
        }
        let made = |cluster: &Cluster, model: &str| {
            let api = cluster.spread("wired");
            api.call("Spawn", json!({"name": "g", "model": model, "count": TARGETS}));
            let count = api.call("Connect", connect.clone())["synapses"].take();
            let synapses: Vec<_> = api.synapses().iter().map(parse).collect();
            assert_eq!(count, synapses.len(), "{connect}");
            api.call("DeleteNetwork", json!({}));
            synapses
        };
        let reference = made(&self.0[0], "iaf_psc_delta");
        for model in ["iaf_psc_delta", "linear"] {
            assert!(made(&self.0[1], model) == reference, "{connect} differs for {model}");
        }
        reference
    }
}

fn parse(synapse: &Value) -> Synapse {
    let index = |end: &str| synapse[end].as_str().unwrap().trim_matches(['g', '[', ']']).parse();
    Synapse {
        source: index("source").unwrap(),
        target: index("target").unwrap(),
        weight: synapse["weight"].as_f64().unwrap(),
        delay: tick_of(synapse["delay_ms"].as_f64().unwrap()),
    }
}

fn tally(bins: usize, hits: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut counts = vec![0; bins];
    hits.for_each(|bin| counts[bin] += 1);
    counts
}

fn out_degrees(synapses: &[Synapse]) -> Vec<usize> {
    tally(SOURCES, synapses.iter().map(|synapse| synapse.source))
}

fn in_degrees(synapses: &[Synapse]) -> Vec<usize> {
    tally(TARGETS, synapses.iter().map(|synapse| synapse.target))
}

fn repeats(synapses: &[Synapse]) -> usize {
    synapses.len() - synapses.iter().map(|s| (s.source, s.target)).collect::<BTreeSet<_>>().len()
}

fn loops(synapses: &[Synapse]) -> usize {
    synapses.iter().filter(|synapse| synapse.source == synapse.target).count()
}

/// Checks a sample's mean and variance. The latter's bound suits tails no heavier than a normal's.
#[track_caller]
fn assert_moments(sample: impl IntoIterator<Item = f64>, mean: f64, variance: f64) {
    let sample: Vec<f64> = sample.into_iter().collect();
    let n = sample.len() as f64;
    let found_mean = sample.iter().sum::<f64>() / n;
    let found_variance = sample.iter().map(|x| (x - found_mean).powi(2)).sum::<f64>() / (n - 1.0);
    assert!(
        (found_mean - mean).abs() < 5.0 * (variance / n).sqrt(),
        "mean {found_mean}, not {mean}"
    );
    assert!(
        (found_variance / variance - 1.0).abs() < 5.0 * (2.0 / n).sqrt(),
        "variance {found_variance}, not {variance}"
    );
}

#[track_caller]
fn assert_binomial(counts: &[usize], trials: usize, probability: f64) {
    let mean = trials as f64 * probability;
    assert_moments(counts.iter().map(|&count| count as f64), mean, mean * (1.0 - probability));
}

#[test]
fn probability_joins_each_pair_independently() {
    let splits = Splits::start();
    for probability in [0.05, 0.7] {
        let synapses = splits.wire(json!({"probability": probability}));
        assert_binomial(&in_degrees(&synapses), SOURCES, probability);
        assert_binomial(&out_degrees(&synapses), TARGETS, probability);
        assert!(repeats(&synapses) == 0 && loops(&synapses) > 0);
    }
    assert_eq!(splits.wire(json!({"probability": 0})), []);
    let all = splits.wire(json!({"probability": 1, "allow_self": false}));
    assert_eq!((all.len(), repeats(&all), loops(&all)), (SOURCES * (TARGETS - 1), 0, 0));
}

#[test]
fn in_degree_gives_each_target_its_count() {
    let splits = Splits::start();
    let synapses = splits.wire(json!({"in_degree": 30}));
    assert_eq!(in_degrees(&synapses), [30; TARGETS]);
    assert_binomial(&out_degrees(&synapses), 30 * TARGETS, 1.0 / SOURCES as f64);
    assert!(repeats(&synapses) > 0 && loops(&synapses) > 0);

    let synapses =
        splits.wire(json!({"in_degree": 30, "allow_repeats": false, "allow_self": false}));
    assert_eq!(in_degrees(&synapses), [30; TARGETS]);
    assert_binomial(&out_degrees(&synapses), TARGETS, 30.0 / SOURCES as f64);
    assert_eq!((repeats(&synapses), loops(&synapses)), (0, 0));
}

#[test]
fn out_degree_gives_each_source_its_count() {
    let splits = Splits::start();
    let synapses = splits.wire(json!({"out_degree": 40}));
    assert_eq!(out_degrees(&synapses), [40; SOURCES]);
    assert_binomial(&in_degrees(&synapses), 40 * SOURCES, 1.0 / TARGETS as f64);
    assert!(repeats(&synapses) > 0 && loops(&synapses) > 0);

    let synapses =
        splits.wire(json!({"out_degree": 40, "allow_repeats": false, "allow_self": false}));
    assert_eq!(out_degrees(&synapses), [40; SOURCES]);
    assert_binomial(&in_degrees(&synapses), SOURCES, 40.0 / TARGETS as f64);
    assert_eq!((repeats(&synapses), loops(&synapses)), (0, 0));
}

#[test]
fn total_scatters_its_count_over_all_pairs() {
    let splits = Splits::start();
    let synapses = splits.wire(json!({"total": 6000}));
    assert_eq!(synapses.len(), 6000);
    assert_binomial(&in_degrees(&synapses), 6000, 1.0 / TARGETS as f64);
    assert_binomial(&out_degrees(&synapses), 6000, 1.0 / SOURCES as f64);
    assert!(repeats(&synapses) > 0 && loops(&synapses) > 0);

    let strict =
        |total| splits.wire(json!({"total": total, "allow_repeats": false, "allow_self": false}));
    let synapses = strict(SOURCES * TARGETS / 2);
    assert_eq!(
        (synapses.len(), repeats(&synapses), loops(&synapses)),
        (SOURCES * TARGETS / 2, 0, 0)
    );
    assert_binomial(&in_degrees(&synapses), SOURCES, 0.5);
    assert_binomial(&out_degrees(&synapses), TARGETS, 0.5);
    let every_pair = strict(SOURCES * (TARGETS - 1));
    assert_eq!(out_degrees(&every_pair), [TARGETS - 1; SOURCES]);
    assert_eq!((repeats(&every_pair), loops(&every_pair)), (0, 0));
}

/// Distributions with their bounds, mean and variance. The last is half a normal.
fn distributions() -> [(Value, [f64; 4]); 3] {
    let half_mean = (2.0 / std::f64::consts::PI).sqrt();
    [
        (json!({"uniform": {"min": -1, "max": 5}}), [-1.0, 5.0, 2.0, 3.0]),
        (json!({"normal": {"mean": -3, "std": 2}}), [-20.0, 14.0, -3.0, 4.0]),
        (
            json!({"normal": {"mean": 0, "std": 1, "min": 0}}),
            [0.0, 8.0, half_mean, 1.0 - half_mean * half_mean],
        ),
    ]
}

#[track_caller]
fn assert_drawn(sample: Vec<f64>, [min, max, mean, variance]: [f64; 4]) {
    // A value on a bound would show that the draw was clamped, not repeated.
    assert!(sample.iter().all(|&value| min < value && value < max));
    assert_moments(sample, mean, variance);
}

#[test]
fn weights_follow_their_distribution() {
    let splits = Splits::start();
    for (distribution, expected) in distributions() {
        let synapses = splits.wire(json!({"total": 6000, "weight_from": distribution}));
        assert_drawn(synapses.iter().map(|synapse| synapse.weight).collect(), expected);
    }
}

#[test]
fn parameters_follow_their_distribution() {
    let splits = Splits::start();
    for (distribution, expected) in distributions() {
        let [one, three] = splits.0.each_ref().map(|cluster| {
            let spawn =
                json!({"model": "iaf_psc_exp", "count": 6000, "vary": {"I_e": distribution}});
            let api = cluster.spread("drawn");
            let drawn = api.read(api.call("Spawn", spawn)["group"]["id"].as_str().unwrap(), "I_e");
            api.call("DeleteNetwork", json!({}));
            drawn
        });
        assert!(one == three, "{distribution}");
        assert_drawn(one.into_iter().map(f64::from).collect(), expected);
    }
}

#[test]
fn delays_are_drawn_apart_from_weights_and_rounded_to_the_nearest_tick() {
    let splits = Splits::start();
    let synapses = splits.wire(json!({"total": 6000,
        "weight_from": {"uniform": {"min": 0, "max": 1}},
        "delay_ms_from": {"uniform": {"min": 0.1, "max": 0.5}}}));
    let counts = tally(6, synapses.iter().map(|synapse| synapse.delay as usize));
    for (count, share) in counts.into_iter().zip([0.0, 0.125, 0.25, 0.25, 0.25, 0.125]) {
        let expected: f64 = 6000.0 * share;
        assert!(
            (count as f64 - expected).abs() <= 5.0 * expected.sqrt(),
            "{count}, not {expected}"
        );
    }
    let shortest = synapses.iter().filter(|synapse| synapse.delay == 1);
    assert_moments(shortest.map(|synapse| synapse.weight), 0.5, 1.0 / 12.0);

    let synapses =
        splits.wire(json!({"total": 6000, "delay_ms_from": {"normal": {"mean": 0.05, "std": 2}}}));
    assert_eq!(synapses.iter().map(|synapse| synapse.delay).min(), Some(1));
    let [_, _, half_mean, half_variance] = distributions()[2].1;
    let delays = synapses.iter().map(|synapse| synapse.delay as f64);
    assert_moments(delays, 0.5 + 20.0 * half_mean, 400.0 * half_variance);
}

#[test]
fn each_seed_and_each_connect_draws_anew() {
    let cluster = Cluster::serve();
    let connect = json!({"connect": {"source": "g", "target": "g", "total": 20, "delay_ticks": 1}});
    let wire = |network: &str, seed: u64| {
        let api = cluster.on(network);
        api.call("CreateNetwork", json!({"seed": seed}));
        api.apply(json!([{"spawn": {"name": "g", "count": TARGETS}}, connect, connect]));
        api.synapses().iter().map(parse).collect::<Vec<_>>()
    };
    let first = wire("first", 1);
    assert_eq!(repeats(&first), 0);
    assert_eq!(first, wire("same", 1));
    assert_ne!(first, wire("other", 2));
    assert_ne!(first, wire("high bits", 1 + (1 << 32)));
}
