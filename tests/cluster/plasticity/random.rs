//! Random networks under random edits learn what the reference learns from their recorded spikes.
//! `PLASTICITY_CASES` sets the number of networks, and `PLASTICITY_SEED` the first seed.

use std::collections::BTreeMap;

use neurond::proto::v1::{self as pb, command::Kind};
use serde_json::{Value, json};

use super::reference::Synapse;
use super::script::{Script, creation};
use crate::harness::{Api, Cluster, from_json, setting};
use crate::property::addressed;

const TOLERANCE: f64 = 1e-5;

/// A group's name and an index.
type Neuron = (String, usize);
/// A source, a target and a delay.
type Route = (Neuron, Neuron, u64);

#[derive(Default)]
struct Network {
    synapses: BTreeMap<Route, Vec<Synapse>>,
    now: u64,
    /// How far spikes and rewards have moved the weights, in all.
    moved_by_spikes: f64,
    moved_by_rewards: f64,
}

/// The group and the first and last index of `g[3]` or `g[1:4]`.
fn parse(selector: &str) -> (&str, usize, usize) {
    let (group, indices) = selector.trim_end_matches(']').split_once('[').unwrap();
    let number = |text: &str| text.parse::<usize>().unwrap();
    match indices.split_once(':') {
        Some((start, end)) => (group, number(start), number(end) - 1),
        None => (group, number(indices), number(indices)),
    }
}

fn names(selector: &str, neuron: &Neuron) -> bool {
    let (group, first, last) = parse(selector);
    group == neuron.0 && (first..=last).contains(&neuron.1)
}

fn listed(net: &Api) -> BTreeMap<Route, Vec<f64>> {
    let mut weights = BTreeMap::<_, Vec<_>>::new();
    for synapse in net.synapses() {
        let [source, target] = ["source", "target"].map(|end| {
            let (group, index, _) = parse(synapse[end].as_str().unwrap());
            (group.to_owned(), index)
        });
        let route = (source, target, synapse["delay_ms"].as_f64().unwrap() as u64);
        weights.entry(route).or_default().push(synapse["weight"].as_f64().unwrap());
    }
    weights
}

impl Network {
    fn those(&mut self, suits: impl Fn(&Route) -> bool) -> impl Iterator<Item = &mut Synapse> {
        self.synapses.iter_mut().filter(move |(route, _)| suits(route)).flat_map(|(_, them)| them)
    }

    /// Takes from neurond only the spikes, and the synapses that a Connect drew.
    fn follow(&mut self, command: &Value, reply: &Value, listed: &BTreeMap<Route, Vec<f64>>) {
        let (command, now): (pb::Command, _) = (from_json("Command", command), self.now);
        match command.kind.unwrap() {
            Kind::Connect(request) => {
                for (route, weights) in listed {
                    let known = self.synapses.entry(route.clone()).or_default();
                    let mut new = weights.clone();
                    for old in known.iter() {
                        let gap = |&at: &usize| (new[at] - old.weight).abs();
                        let nearest =
                            (0..new.len()).min_by(|a, b| gap(a).total_cmp(&gap(b))).unwrap();
                        assert!(gap(&nearest) <= TOLERANCE, "a Connect changed {route:?}");
                        new.remove(nearest);
                    }
                    for weight in new {
                        let mut synapse = Synapse::new(weight, route.2, request.stdp, now);
                        synapse.set_weight(weight);
                        known.push(synapse);
                    }
                }
            }
            Kind::Disconnect(it) => self.synapses.retain(|(source, target, _), _| {
                !(names(&it.source, source) && names(&it.target, target))
            }),
            Kind::Terminate(it) => self.synapses.retain(|(source, target, _), _| {
                !names(&it.neurons[0], source) && !names(&it.neurons[0], target)
            }),
            Kind::Update(it) if it.neurons.is_empty() => {
                for synapse in
                    self.those(|route| names(&it.source, &route.0) && names(&it.target, &route.1))
                {
                    synapse.is_held = it.plastic.map_or(synapse.is_held, |plastic| !plastic);
                    if let Some(pb::update_request::SynapseWeights::Weight(weight)) =
                        it.synapse_weights
                    {
                        synapse.set_weight(weight);
                    }
                }
            }
            Kind::Reset(_) => {
                self.those(|_| true).for_each(Synapse::reset);
                self.now = 0;
            }
            Kind::Reward(it) => {
                let (mut reached, mut moved) = (0, 0.0);
                for ((_, target, _), synapses) in &mut self.synapses {
                    let is_named = it.neurons.iter().all(|selector| names(selector, target));
                    for synapse in synapses {
                        let before = synapse.weight;
                        reached += u64::from(synapse.reward(now, it.reward, is_named));
                        moved += (synapse.weight - before).abs();
                    }
                }
                assert_eq!(reply["reward"]["synapses"], reached);
                self.moved_by_rewards += moved;
            }
            Kind::Run(_) => self.run(&from_json("RunResponse", &reply["run"])),
            _ => {}
        }
    }

    fn run(&mut self, run: &pb::RunResponse) {
        let (first, last) = (self.now + 1, run.time_ms as u64);
        let silence = vec![0; (last - self.now) as usize];
        let mut counts = BTreeMap::new();
        for spikes in &run.spikes {
            for (&index, &time_ms) in spikes.indices.iter().zip(&spikes.times_ms) {
                let train = counts.entry((spikes.group.clone(), index as usize));
                train.or_insert_with(|| silence.clone())[(time_ms as u64 - first) as usize] += 1;
            }
        }
        for ((source, target, _), synapses) in &mut self.synapses {
            let [sent, fired] = [source, target].map(|end| counts.get(end).unwrap_or(&silence));
            for synapse in synapses {
                let before = synapse.weight;
                (first..=last)
                    .zip(sent.iter().zip(fired))
                    .for_each(|(now, (&a, &b))| synapse.tick(now, a, b));
                self.moved_by_spikes += (synapse.weight - before).abs();
            }
        }
        self.now = last;
    }
}

/// Gives the largest error, or tells of the first that is too large.
fn check(cluster: &Cluster, seed: u64, reference: &mut Network) -> Result<f64, String> {
    let (net, mut worst) = (cluster.on(&seed.to_string()), 0.0f64);
    net.call("CreateNetwork", creation());
    let mut session = net.session();
    for (step, command) in
        Script::new(seed, &[1, 3, 40, 40, 170, 333, 2400]).commands(16).iter().enumerate()
    {
        let reply = session.ask(&addressed(&seed.to_string(), command.clone()));
        // A neuron may be terminated twice.
        assert!(reply["error"].is_null() || command["terminate"].is_object(), "{command}: {reply}");
        let listed = listed(&net);
        reference.follow(command, &reply, &listed);
        assert!(listed.keys().eq(reference.synapses.keys()), "seed {seed}: {command}");
        for ((route, weights), synapses) in listed.iter().zip(reference.synapses.values_mut()) {
            // As they are listed.
            synapses.sort_by(|a, b| a.weight.total_cmp(&b.weight));
            assert_eq!(weights.len(), synapses.len());
            for (weight, Synapse { weight: expected, rule, is_held, .. }) in
                weights.iter().zip(&*synapses)
            {
                worst = worst.max((weight - expected).abs());
                if worst > TOLERANCE {
                    return Err(format!(
                        "seed {seed}, step {step}, {} ms, after {command}: {route:?} has {weight} \
                         and not {expected}; held: {is_held}, {rule:?}",
                        reference.now
                    ));
                }
            }
        }
    }
    net.call("DeleteNetwork", json!({}));
    Ok(worst)
}

#[test]
fn random_networks_learn_what_the_reference_learns() {
    let (first, cases) = (setting("PLASTICITY_SEED", 0), setting("PLASTICITY_CASES", 15));
    let clusters = [Cluster::serve(), Cluster::serve(), Cluster::start(2)];
    let (mut worst, mut faults, mut moved) = (0.0f64, Vec::new(), [0.0; 2]);
    for seed in first..first + cases {
        let mut reference = Network::default();
        match check(&clusters[seed as usize % 3], seed, &mut reference) {
            Ok(error) => worst = worst.max(error),
            Err(fault) => faults.push(fault),
        }
        moved = [moved[0] + reference.moved_by_spikes, moved[1] + reference.moved_by_rewards];
    }
    println!("largest error {worst:.1e}; spikes and rewards moved the weights by {moved:?}");
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(moved.iter().all(|&moved| moved > cases as f64 / 10.0), "too little was learnt");
}
