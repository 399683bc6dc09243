//! Cycles and stages, against a plain set of synapses.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Bench;
use crate::error::Kind;
use crate::numeric::random::{Draws, Purpose, Stream};
use crate::order::Order;
use crate::plan::Edit;

const SIZE: u32 = 6;
const MODELS: [&str; 4] = ["linear", "linear", "linear", "softmax"];
const SOFTMAX: u32 = 3 * SIZE;

/// What the shards would hold.
#[derive(Clone, Default)]
struct Mirror {
    /// The zero-delay synapses.
    synapses: BTreeSet<(u32, u32)>,
    dead: BTreeSet<u32>,
    stages: [u32; MODELS.len() * SIZE as usize],
}

impl Mirror {
    /// Strips synapses whose source has none coming in, until none or only cycles are left.
    fn has_cycle(&self) -> bool {
        let merged = |&(source, target): &(u32, u32)| (source.min(SOFTMAX), target.min(SOFTMAX));
        let mut left: Vec<_> = self.synapses.iter().map(merged).collect();
        loop {
            let (count, fed) = (left.len(), left.iter().map(|pair| pair.1).collect::<Vec<_>>());
            left.retain(|(source, _)| fed.contains(source));
            if left.len() == count {
                return count > 0;
            }
        }
    }

    fn follow(&mut self, edit: &Edit) {
        for step in &edit.steps {
            let Order::SetStages(moves) = &step.order else { continue };
            for (neurons, stage) in moves {
                self.stages[neurons.start as usize..neurons.end as usize].fill(*stage);
            }
        }
        let stage = |neuron: u32| self.stages[neuron as usize];
        assert!(self.synapses.iter().all(|&(source, target)| stage(source) < stage(target)));
        assert!((SOFTMAX..SOFTMAX + SIZE).all(|neuron| stage(neuron) == stage(SOFTMAX)));
    }
}

/// A selector of `count` neurons, and their ordinals.
fn select(dice: &mut Stream, count: u32) -> (String, Vec<u32>) {
    let group = dice.below(MODELS.len() as u32);
    let mut indices: Vec<_> = (0..SIZE).collect();
    while indices.len() > count as usize {
        indices.remove(dice.below(indices.len() as u32) as usize);
    }
    indices.rotate_left(dice.below(count) as usize);
    (format!("g{group}{indices:?}"), indices.iter().map(|index| group * SIZE + index).collect())
}

/// A random call, and the synapses as they would be after it.
fn random_call(dice: &mut Stream, mirror: &Mirror) -> (&'static str, Value, Mirror) {
    let count = 1 + dice.below(4);
    let ((source, sources), (target, targets)) = (select(dice, count), select(dice, count));
    let mut fields = json!({"source": source, "target": target});
    let mut pairs: Vec<_> =
        targets.iter().flat_map(|&t| sources.iter().map(move |&s| (s, t))).collect();
    if dice.below(2) == 0 {
        let [from, to] = [(); 2].map(|()| [(); 4].map(|()| dice.below(count) as usize));
        fields["pairs"] = json!({"sources": from, "targets": to});
        pairs = (0..4).map(|at| (sources[from[at]], targets[to[at]])).collect();
    }
    let mut after = mirror.clone();
    match dice.below(30) {
        0 => {
            let neuron = sources[0];
            after.dead.insert(neuron);
            after.synapses.retain(|&(source, target)| source != neuron && target != neuron);
            let selector = format!("g{}[{}]", neuron / SIZE, neuron % SIZE);
            return ("Terminate", json!({"neurons": [selector]}), after);
        }
        1..12 => {
            after.synapses.retain(|pair| !pairs.contains(pair));
            return ("Disconnect", fields, after);
        }
        _ if !fields["pairs"].is_null() => {}
        12..18 => {
            fields["one_to_one"] = json!({});
            pairs = sources.into_iter().zip(targets).collect();
        }
        18..22 => {
            fields["convolution"] =
                json!({"input_shape": [count], "kernel_shape": [2], "padding": [1, 0]});
            let reads = |at: usize| sources[at.saturating_sub(1)..=at].iter().zip([targets[at]; 2]);
            pairs = (0..count as usize).flat_map(reads).map(|(&s, t)| (s, t)).collect();
        }
        _ => {}
    }
    if fields["convolution"].is_null() && dice.below(3) == 0 {
        let delays: Vec<_> = pairs.iter().map(|_| dice.below(2)).collect();
        fields["delay_ms_from"] = json!({"list": {"values": delays}});
        pairs = pairs.into_iter().zip(delays).filter(|(_, ms)| *ms == 0).map(|(p, _)| p).collect();
    }
    let allow_self = dice.below(2) == 0;
    fields["allow_self"] = json!(allow_self);
    pairs.retain(|(s, t)| {
        (allow_self || s != t) && !after.dead.contains(s) && !after.dead.contains(t)
    });
    after.synapses.extend(pairs);
    ("Connect", fields, after)
}

#[test]
fn exactly_the_cycles_are_refused_and_every_synapse_leads_upward() {
    let (mut accepted, mut refused) = (0, 0);
    for seed in 0..150 {
        let mut dice = Draws::new(seed, Purpose::Wiring, 0).stream(0);
        let mut bench = Bench::new();
        for (group, model) in MODELS.iter().enumerate() {
            bench.spawn(&format!("g{group}"), model, SIZE);
        }
        bench.plan.commit();
        let (mut mirror, mut committed) = (Mirror::default(), Mirror::default());
        for _ in 0..80 {
            let (call, fields, after) = random_call(&mut dice, &mirror);
            bench.plan.tally.stages_drifted = dice.below(20) == 0;
            match bench.attempt(call, fields.clone()) {
                Ok(edit) => {
                    assert!(!after.has_cycle(), "seed {seed}: {fields} is accepted");
                    mirror = after;
                    mirror.follow(&edit);
                    accepted += 1;
                }
                Err(error) if error.kind == Kind::NotFound => {}
                Err(error) => {
                    assert!(after.has_cycle(), "seed {seed}: {fields}: {error}");
                    refused += 1;
                }
            }
            match dice.below(10) {
                0 => {
                    bench.plan.rollback();
                    mirror = committed.clone();
                }
                1..6 => {
                    bench.plan.commit();
                    committed = mirror.clone();
                }
                _ => {}
            }
        }
    }
    assert!(accepted > 5000 && refused > 1000, "{accepted} accepted and {refused} refused");
}

#[test]
fn a_chain_grows_at_either_end_without_moving() {
    let mut bench = Bench::new();
    bench.spawn("g", "linear", 1001);
    bench.connect("g[500]", "g[501]");
    for at in (501..1000).chain((0..500).rev()) {
        let edit = bench.connect(&format!("g[{at}]"), &format!("g[{}]", at + 1));
        let Order::SetStages(moves) = &edit.steps[0].order else { panic!("{edit:?}") };
        assert_eq!(moves.iter().map(|(neurons, _)| neurons.len()).sum::<usize>(), 1);
    }
}

#[test]
fn a_long_cycle_is_found_and_shortened() {
    let mut bench = Bench::new();
    bench.spawn("g", "linear", 50_000);
    bench.call("Connect", json!({"source": "g[:49999]", "target": "g[1:]", "one_to_one": {}}));
    let error =
        bench.attempt("Connect", json!({"source": "g[49999]", "target": "g[0]"})).unwrap_err();
    assert!(error.message.contains("g[49999] -> g[0] -> g[1] ->"), "{error}");
    assert!(error.message.contains("g[6] -> (49992 more) -> g[49999];"), "{error}");
}

#[test]
fn a_random_rule_counts_as_all_to_all() {
    let mut bench = Bench::new();
    bench.spawn("a", "linear", 1_000_000);
    bench.spawn("b", "linear", 1_000_000);
    bench.call("Connect", json!({"source": "a", "target": "b", "total": 1}));
    let back = json!({"source": "b[7]", "target": "a[9]"});
    assert_eq!(bench.attempt("Connect", back.clone()).unwrap_err().kind, Kind::Precondition);
    bench.call("Disconnect", json!({"source": "a[9]", "target": "b[7]"}));
    bench.call("Connect", back);
}
