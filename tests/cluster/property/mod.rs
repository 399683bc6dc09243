//! Random networks under random edits give exactly what the interpreter gives, on 1 to 4 nodes.
//!
//! `PROPERTY_CASES` sets the number of cases, and `PROPERTY_SEED` the first seed. A failure prints
//! its seed, and its commands cut down to those that matter, as input for a Session.

mod author;
mod inputs;
mod neurons;
mod trial;
mod wiring;

use std::collections::BTreeSet;

use neurond::numeric::simd;
use serde_json::Value;

use crate::harness::{Cluster, setting};
pub use author::{Author, addressed, inspect};
pub use neurons::strength;
use trial::Trial;
pub use trial::{difference, records};

const MOST_NODES: u64 = 4;
const DEFAULT_CASES: u64 = 100;

/// Nodes that differ in vector width, as far as this machine can.
fn mixed_cluster(nodes: u64) -> Cluster {
    let mut cluster = Cluster::start(0);
    for (number, width) in (1..=nodes).zip(simd::available().into_iter().cycle()) {
        cluster.add_node_with(&format!("node-{number}"), 1, &[("NEUROND_SIMD", width)]);
    }
    cluster
}

/// Runs one case. Gives the kinds of outcome that it saw, or a report of its failure.
fn run_case(cluster: &Cluster, seed: u64) -> Result<BTreeSet<String>, String> {
    let mut author = Author::new(seed, cluster.nodes.len());
    let mut trial = Trial::new(cluster);
    while let Some(commands) = author.next(&trial.networks) {
        if let Some(difference) = commands.iter().find_map(|command| trial.step(command).err()) {
            let script = std::mem::take(&mut trial.script);
            drop(trial);
            let (script, difference) = shrink(cluster, script, difference);
            let lines: Vec<_> = script.iter().map(Value::to_string).collect();
            return Err(format!("PROPERTY_SEED={seed}\n{}\n{difference}", lines.join("\n")));
        }
    }
    Ok(std::mem::take(&mut trial.outcomes))
}

/// Drops each command without which the last one still differs.
fn shrink(
    cluster: &Cluster,
    mut script: Vec<Value>,
    mut difference: String,
) -> (Vec<Value>, String) {
    for dropped in (1..script.len() - 1).rev() {
        let mut shorter = script.clone();
        shorter.remove(dropped);
        let mut trial = Trial::new(cluster);
        let found = shorter.iter().find_map(|command| trial.step(command).err());
        if let Some(found) = found.filter(|_| trial.script.len() == shorter.len()) {
            (script, difference) = (shorter, found);
        }
    }
    (script, difference)
}

#[test]
fn random_networks_and_edits_agree_with_the_interpreter() {
    let (first, cases) = (setting("PROPERTY_SEED", 0), setting("PROPERTY_CASES", DEFAULT_CASES));
    let on_cluster = |nodes: u64| {
        let cluster = if nodes == 1 { Cluster::serve() } else { mixed_cluster(nodes) };
        let seeds = (first..first + cases).filter(|seed| seed % MOST_NODES + 1 == nodes);
        let each = seeds.map(|seed| run_case(&cluster, seed));
        each.flat_map(|case| case.unwrap_or_else(|report| panic!("{report}")))
            .collect::<BTreeSet<_>>()
    };
    let outcomes: BTreeSet<_> = std::thread::scope(|scope| {
        let threads: Vec<_> =
            (1..=MOST_NODES).map(|n| scope.spawn(move || on_cluster(n))).collect();
        threads.into_iter().flat_map(|thread| thread.join().expect("a case failed")).collect()
    });

    // The cases must be lively enough to mean something.
    let spiking = neurond::model::all().iter().filter(|model| model.is_spiking());
    let refusals = ["NotFound", "FailedPrecondition", "InvalidArgument", "OutOfRange"];
    for outcome in
        spiking.map(|model| model.name).chain(refusals).filter(|_| cases >= DEFAULT_CASES)
    {
        assert!(outcomes.contains(outcome), "no case saw {outcome}");
    }
}
