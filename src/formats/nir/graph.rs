//! The file's nodes and edges, with nested graphs flattened.

use std::collections::{BTreeSet, HashMap};

use hdf5_pure::Group;

use super::catalog::{self, Translate};
use super::fields::{self, Fields, damaged, malformed};
use crate::formats::circuit::tensor::Budget;
use crate::formats::{Outcome, text::excerpt};

const MAX_NODES: usize = 10_000;
const MAX_DEPTH: usize = 16;
const MAX_NAME_BYTES: usize = 1024;
const GRAPH: &str = "NIRGraph";

pub struct Node {
    /// Within a nested graph, `graph.node`.
    pub name: String,
    pub kind: String,
    pub translate: Translate,
    pub fields: Fields,
    is_nested: bool,
}

impl Node {
    pub fn part(&self) -> String {
        part(&self.name, &self.kind)
    }
}

fn part(name: &str, kind: &str) -> String {
    if name.is_empty() {
        return "the graph".into();
    }
    format!("node {} ({})", excerpt(name), excerpt(kind).trim_matches('`'))
}

/// Nodes are numbered in order of name, so nothing depends on the order in the file.
pub struct Graph {
    pub nodes: Vec<Node>,
    pub successors: Vec<Vec<usize>>,
    pub predecessors: Vec<Vec<usize>>,
}

impl Graph {
    pub fn inputs(&self) -> Vec<usize> {
        self.ends("Input", &self.predecessors)
    }

    pub fn outputs(&self) -> Vec<usize> {
        self.ends("Output", &self.successors)
    }

    /// As in the `nir` package, a loose end counts as a port.
    fn ends(&self, port: &str, neighbours: &[Vec<usize>]) -> Vec<usize> {
        let is_end = |&at: &usize| {
            let node = &self.nodes[at];
            (node.kind == port && !node.is_nested) || neighbours[at].is_empty()
        };
        (0..self.nodes.len()).filter(is_end).collect()
    }
}

/// The nodes at which an edge can enter and leave what a name stands for.
#[derive(Clone, Default)]
struct Ports {
    entries: Vec<usize>,
    exits: Vec<usize>,
}

/// What the edges of a graph can name.
type Scope = HashMap<String, Ports>;

struct Reader<'a> {
    nodes: Vec<Node>,
    edges: BTreeSet<(usize, usize)>,
    /// Graphs count too: links in HDF5 can show one group any number of times.
    visited: usize,
    budget: &'a mut Budget,
}

pub fn read(root: &Group, budget: &mut Budget) -> Outcome<Graph> {
    let mut reader = Reader { nodes: Vec::new(), edges: BTreeSet::new(), visited: 0, budget };
    reader.member(root, "", 0)?;
    let Reader { nodes, edges, .. } = reader;
    let mut successors = vec![Vec::new(); nodes.len()];
    let mut predecessors = successors.clone();
    for (source, target) in edges {
        successors[source].push(target);
        predecessors[target].push(source);
    }
    Ok(Graph { nodes, successors, predecessors })
}

impl Reader<'_> {
    /// Adds a node or a graph, and gives its ports and the names within it.
    fn member(&mut self, group: &Group, name: &str, depth: usize) -> Outcome<(Ports, Scope)> {
        let kind = fields::kind(group, self.budget)
            .map_err(|cause| format!("{}: {cause}", part(name, "unknown type")))?;
        let blame = |cause: String| format!("{}: {cause}", part(name, &kind));
        self.visited += 1;
        if self.visited > MAX_NODES || depth > MAX_DEPTH || name.len() > MAX_NAME_BYTES {
            return Err(blame(format!(
                "the graph is too large; keep to {MAX_NODES} nodes, {MAX_DEPTH} levels of nesting \
                 and names of {MAX_NAME_BYTES} bytes"
            )));
        }
        if kind == GRAPH {
            let (ports, scope) = self.members(group, name, depth)?;
            self.connect(group, &scope).map_err(blame)?;
            return Ok((ports, scope));
        }
        let translate = catalog::find(&kind).map_err(blame)?;
        let fields = Fields::read(group, self.budget).map_err(blame)?;
        let name = if name.is_empty() { "node" } else { name }.to_owned();
        let number = self.nodes.len();
        self.nodes.push(Node { name, kind, translate, fields, is_nested: depth > 1 });
        Ok((Ports { entries: vec![number], exits: vec![number] }, Scope::new()))
    }

    fn members(&mut self, graph: &Group, name: &str, depth: usize) -> Outcome<(Ports, Scope)> {
        let members = graph.group("nodes").and_then(|nodes| nodes.iter_groups());
        let mut members: Vec<_> = members
            .map_err(|error| format!("{}: {}", part(name, GRAPH), damaged(error)))?
            .collect();
        members.sort_by(|a, b| a.0.cmp(&b.0));
        let (mut own, mut scope) = (Ports::default(), Scope::new());
        for (key, group) in members {
            let path = if name.is_empty() { key.clone() } else { format!("{name}.{key}") };
            let (ports, inner) = self.member(&group, &path, depth + 1)?;
            if let (true, &[number]) = (inner.is_empty(), &ports.entries[..]) {
                match self.nodes[number].kind.as_str() {
                    "Input" => own.entries.push(number),
                    "Output" => own.exits.push(number),
                    _ => {}
                }
            }
            for (inner_key, ports) in inner {
                scope.entry(format!("{key}.{inner_key}")).or_insert(ports);
            }
            scope.insert(key, ports);
        }
        Ok((own, scope))
    }

    fn connect(&mut self, graph: &Group, scope: &Scope) -> Outcome<()> {
        let mut fields = Fields::read(graph, self.budget)?;
        let names = fields.texts("edges")?;
        let (edges, []) = names.as_chunks::<2>() else {
            return Err(malformed("edges", "pairs of names"));
        };
        for [source, target] in edges {
            let source = resolve(scope, source, "Output", |ports| &ports.exits)?;
            self.edges.insert((source, resolve(scope, target, "Input", |ports| &ports.entries)?));
        }
        fields.finish()
    }
}

fn resolve(scope: &Scope, name: &str, port: &str, side: fn(&Ports) -> &[usize]) -> Outcome<usize> {
    match scope.get(name).map(side) {
        Some(&[node]) => Ok(node),
        Some(nodes) => Err(format!(
            "an edge names the graph {}, which has {} {port} nodes; name one of its nodes, as in {}",
            excerpt(name),
            nodes.len(),
            excerpt(&format!("{name}.NODE"))
        )),
        None => Err(format!(
            "an edge names {}, which is not among its nodes; add the node or drop the edge",
            excerpt(name)
        )),
    }
}
