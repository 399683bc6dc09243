//! The JSON that neat-python's `export_network_json` writes.

mod circuit;
mod functions;

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::{Error, Model, Result, text::excerpt};
use circuit::{Circuit, Source, Term};

pub const MAX_BYTES: u64 = 64 << 20;

#[derive(Deserialize)]
struct Export {
    format_version: String,
    network_type: String,
    topology: Topology,
    nodes: Vec<Node>,
    connections: Vec<Connection>,
}

#[derive(Deserialize)]
struct Topology {
    input_keys: Vec<i64>,
    output_keys: Vec<i64>,
}

#[derive(Deserialize)]
struct Node {
    id: i64,
    activation: Function,
    aggregation: Function,
    bias: f64,
    response: f64,
}

#[derive(Deserialize)]
struct Function {
    name: String,
    #[serde(default)]
    custom: bool,
}

#[derive(Deserialize)]
struct Connection {
    from: i64,
    to: i64,
    weight: f64,
    enabled: bool,
}

/// What tells an export from a network file, and its kind before its nodes are read.
#[derive(Deserialize)]
struct Kind {
    network_type: String,
}

pub fn parse(text: &str) -> Result<Model> {
    let unreadable = |error: serde_json::Error| {
        Error::whole(format!(
            "this is not an export of neat-python ({error}); write one with \
             `neat.export.export_network_json`, or load a network file with `neurond run`"
        ))
    };
    let Kind { network_type } = serde_json::from_str(text).map_err(unreadable)?;
    if !["feedforward", "recurrent"].contains(&network_type.as_str()) {
        let kind = excerpt(&network_type);
        return Err(Error::whole(format!(
            "the network_type {kind} is not supported; export a FeedForwardNetwork or a RecurrentNetwork"
        )));
    }
    let export: Export = serde_json::from_str(text).map_err(unreadable)?;
    if export.format_version.split('.').next() != Some("1") {
        let version = excerpt(&export.format_version);
        return Err(Error::whole(format!(
            "the format_version {version} is not supported; export version 1"
        )));
    }
    build(&export)
}

fn distinct(what: &str, ids: impl Iterator<Item = i64>) -> Result<BTreeSet<i64>> {
    let mut seen = BTreeSet::new();
    match { ids }.find(|&id| !seen.insert(id)) {
        Some(id) => Err(Error::whole(format!("{what} lists {id} twice; list it once"))),
        None if seen.is_empty() => {
            Err(Error::whole(format!("{what} is empty; export a whole network")))
        }
        None => Ok(seen),
    }
}

fn build(export: &Export) -> Result<Model> {
    let Topology { input_keys, output_keys } = &export.topology;
    let inputs = distinct("input_keys", input_keys.iter().copied())?;
    distinct("output_keys", output_keys.iter().copied())?;
    let known = distinct("nodes", export.nodes.iter().map(|node| node.id))?;
    let is_recurrent = export.network_type == "recurrent";

    let mut incoming = BTreeMap::<i64, Vec<Term>>::new();
    for &Connection { from, to, weight, .. } in export.connections.iter().filter(|it| it.enabled) {
        if !known.contains(&to) || inputs.contains(&to) {
            return Err(Error::whole(format!(
                "a connection leads to {to}, which is no hidden or output node; add the node, or remove the connection"
            )));
        }
        // A recurrent network reads its inputs of this step, and its nodes of the step before.
        let is_delayed = is_recurrent && !inputs.contains(&from);
        incoming.entry(to).or_default().push(Term {
            source: Source::Node(from),
            weight,
            is_delayed,
        });
    }
    let mut circuit = Circuit::new(input_keys);
    let has_inverse = export.nodes.iter().any(|node| node.activation.name == "inv");
    for node in export.nodes.iter().filter(|node| !inputs.contains(&node.id)) {
        let terms = incoming.remove(&node.id).unwrap_or_default();
        functions::add_node(&mut circuit, node, terms, has_inverse)
            .map_err(|cause| Error::whole(format!("node {}: {cause}", node.id)))?;
    }
    let note = "each row of a Pass is one call of `activate`, and Reset is its `reset`";
    Ok(Model {
        steps: circuit.into_steps(output_keys),
        notes: Vec::from_iter(is_recurrent.then(|| note.to_owned())),
    })
}
