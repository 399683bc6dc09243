//! Joins the operators of a graph into a circuit.

use std::collections::BTreeMap;
use std::mem;

use super::cycles::{Lags, Walk, mark_upstream};
use super::graph::{Graph, Node};
use super::operator::{Inlet, Operator, Site, Stage, fits};
use crate::formats::circuit::{Circuit, Function, Title, Wiring};
use crate::formats::circuit::{emit, fuse};
use crate::formats::{INPUT, Model, OUTPUT};
use crate::formats::{Outcome, text::excerpt};

/// Each note, with the nodes that it concerns.
type Notes = BTreeMap<String, Vec<usize>>;

/// A layer that feeds another, and the ticks between them.
type Feed = (usize, u32);

pub fn model(mut graph: Graph, mut circuit: Circuit, dt_ms: f64) -> Outcome<Model> {
    let (inputs, outputs) = (graph.inputs(), graph.outputs());
    for (ends, port) in [(&inputs, "Input"), (&outputs, "Output")] {
        if ends.is_empty() {
            return Err(format!("the graph has no {port} node; add one"));
        }
    }
    let walk = Walk::new(&graph, graph.nodes.iter().map(waits).collect());
    let mut notes = Notes::new();
    let operators = operators(&mut graph, &walk, &mut circuit, dt_ms, &mut notes)?;
    let can_pass_delay_up = |node| operators[&node].is_memoryless() && !outputs.contains(&node);
    let lags = walk.lags(&graph, can_pass_delay_up);
    for &(source, target) in lags.keys() {
        let note =
            format!("closes a cycle, so it reads {} a tick late", graph.nodes[source].part());
        notes.entry(note).or_default().push(target);
    }
    let needed = mark_upstream(&graph, outputs.iter(), |_| true);
    for node in (0..needed.len()).filter(|&node| needed[node].is_none()) {
        notes.entry("left out, since it leads to no output".into()).or_default().push(node);
    }

    let mut assembly = Assembly { graph: &graph, operators, lags, circuit, layout: Vec::new() };
    assembly.build(&walk, &inputs, &outputs)?;
    let Assembly { circuit: Circuit { mut layers, .. }, layout, .. } = assembly;
    // A group is named after the node whose output it holds, not after those merged into it.
    let titles: Vec<_> = layers.iter().map(|layer| layer.title.clone()).collect();
    let kept = fuse::fuse(&mut layers);
    layers.iter_mut().zip(titles).for_each(|(layer, title)| layer.title = title);

    let worded = notes.into_iter().map(|(note, nodes)| match nodes.len() - 1 {
        0 => format!("{}: {note}", graph.nodes[nodes[0]].part()),
        others => format!("{} and {others} more: {note}", graph.nodes[nodes[0]].part()),
    });
    Ok(Model {
        steps: emit::steps(layers, &kept)?,
        notes: layout.into_iter().chain(worded).collect(),
    })
}

fn waits(node: &Node) -> bool {
    node.fields.peek("delay").is_some_and(|delays| delays.iter().all(|&delay| delay > 0.0))
}

/// Translates each node after one that feeds it, which tells the shape of its input.
fn operators(
    graph: &mut Graph,
    walk: &Walk,
    circuit: &mut Circuit,
    dt_ms: f64,
    notes: &mut Notes,
) -> Outcome<BTreeMap<usize, Operator>> {
    let mut operators = BTreeMap::<usize, Operator>::new();
    for &(number, from) in &walk.reached {
        let node = &mut graph.nodes[number];
        let arriving = from.map(|from| operators[&from].output.clone());
        let mut site =
            Site { fields: mem::take(&mut node.fields), arriving, dt_ms, notes: Vec::new() };
        let operator = (node.translate)(&mut site).and_then(|operator| {
            site.fields.finish()?;
            circuit.reserve(&operator.input)?;
            circuit.reserve(&operator.output)?;
            for stage in &operator.stages {
                circuit.budget.reserve(&[stage.inlets.iter().map(|it| it.weights.len()).sum()])?;
            }
            Ok(operator)
        });
        operators.insert(number, operator.map_err(|cause| format!("{}: {cause}", node.part()))?);
        site.notes.into_iter().for_each(|note| notes.entry(note).or_default().push(number));
    }
    for (&target, Operator { input, .. }) in &operators {
        for &source in &graph.predecessors[target] {
            let output = &operators[&source].output;
            if !fits(output, input) {
                return Err(format!(
                    "{}: it takes the shape {input:?}, but {} gives {output:?}; make them equal",
                    graph.nodes[target].part(),
                    graph.nodes[source].part()
                ));
            }
        }
    }
    Ok(operators)
}

struct Assembly<'a> {
    graph: &'a Graph,
    operators: BTreeMap<usize, Operator>,
    lags: Lags,
    circuit: Circuit,
    /// Notes on where each port lies in its group.
    layout: Vec<String>,
}

impl Assembly<'_> {
    fn build(&mut self, walk: &Walk, inputs: &[usize], outputs: &[usize]) -> Outcome<()> {
        let outside = self.input_layers(inputs)?;
        let (mut exits, mut entries) = (BTreeMap::new(), Vec::new());
        for &(node, _) in &walk.reached {
            let count = self.count(node, |it| &it.output);
            let operator = self.operators.get_mut(&node).expect("every node has an operator");
            let mut stages = mem::take(&mut operator.stages);
            if stages.is_empty() {
                if let Some([(layer, 0)]) = self.feeds(node, &outside, &exits).as_deref() {
                    exits.insert(node, *layer);
                    continue;
                }
                stages.push(Stage::summing(vec![Inlet::copying(count)], Vec::new()));
            }
            let last = stages.len() - 1;
            for (at, stage) in stages.into_iter().enumerate() {
                self.entitle(node, if at == last { "" } else { ".current" });
                let (layer, inlets) = self.add(stage, count).map_err(|it| self.blame(it))?;
                match exits.insert(node, layer) {
                    Some(before) => self.feed((before, 0), layer, &inlets)?,
                    None => entries.push((node, layer, inlets)),
                }
            }
        }
        for (node, layer, inlets) in entries {
            for feed in self.feeds(node, &outside, &exits).expect("every node has a layer") {
                self.feed(feed, layer, &inlets)?;
            }
        }
        self.output_layer(outputs, &exits)
    }

    /// What feeds a node, once all of it has layers.
    fn feeds(
        &self,
        node: usize,
        outside: &BTreeMap<usize, usize>,
        exits: &BTreeMap<usize, usize>,
    ) -> Option<Vec<Feed>> {
        let edge = |&source: &usize| {
            Some((*exits.get(&source)?, self.lags.get(&(source, node)).copied().unwrap_or(0)))
        };
        let given = outside.get(&node).map(|&layer| Some((layer, 0)));
        given.into_iter().chain(self.graph.predecessors[node].iter().map(edge)).collect()
    }

    /// Makes the group `input`, and gives a layer for each of these nodes' share of it.
    fn input_layers(&mut self, nodes: &[usize]) -> Outcome<BTreeMap<usize, usize>> {
        let (whole, starts) = self.port_layer(INPUT, nodes, |it| &it.input)?;
        if let [node] = *nodes {
            return Ok(BTreeMap::from([(node, whole)]));
        }
        let mut shares = BTreeMap::new();
        for (&node, start) in nodes.iter().zip(starts) {
            let count = self.count(node, |it| &it.input);
            self.entitle(node, if self.graph.nodes[node].kind == "Input" { "" } else { ".input" });
            let share = self.circuit.layer(Function::SUM, &[count]).map_err(|it| self.blame(it))?;
            self.feed((whole, 0), share, &[shifted(count, start, 0)])?;
            shares.insert(node, share);
        }
        Ok(shares)
    }

    fn output_layer(&mut self, nodes: &[usize], exits: &BTreeMap<usize, usize>) -> Outcome<()> {
        let (whole, starts) = self.port_layer(OUTPUT, nodes, |it| &it.output)?;
        for (&node, start) in nodes.iter().zip(starts) {
            let inlet = shifted(self.count(node, |it| &it.output), 0, start);
            self.feed((exits[&node], 0), whole, &[inlet])?;
        }
        Ok(())
    }

    /// A layer that holds one side of these nodes in turn, and where each starts in it.
    fn port_layer(
        &mut self,
        group: &str,
        nodes: &[usize],
        side: fn(&Operator) -> &[usize],
    ) -> Outcome<(usize, Vec<usize>)> {
        let (mut starts, mut end) = (Vec::new(), 0);
        for &node in nodes {
            let (name, shape) =
                (excerpt(&self.graph.nodes[node].name), side(&self.operators[&node]));
            let start = end;
            end += self.count(node, side);
            starts.push(start);
            self.layout.push(format!("{group}[{start}:{end}] is node {name}, of shape {shape:?}"));
        }
        self.circuit.title = Title { name: group.into(), part: format!("group `{group}`").into() };
        let layer = self.circuit.layer(Function::SUM, &[end]).map_err(|it| self.blame(it))?;
        Ok((layer, starts))
    }

    /// Makes a stage's layer, and hands back its inlets.
    fn add(&mut self, stage: Stage, count: usize) -> Outcome<(usize, Vec<Inlet>)> {
        let number = self.circuit.layer(stage.function, &[count])?;
        let layer = &mut self.circuit.layers[number];
        layer.biases[..stage.biases.len()].copy_from_slice(&stage.biases);
        layer.variables = stage.variables;
        if stage.accumulates {
            self.project((number, 1), number, &Inlet::copying(count))?;
        }
        Ok((number, stage.inlets))
    }

    fn feed(&mut self, feed: Feed, target: usize, inlets: &[Inlet]) -> Outcome<()> {
        self.circuit.title = self.circuit.layers[target].title.clone();
        let outcome = inlets.iter().try_for_each(|inlet| self.project(feed, target, inlet));
        outcome.map_err(|cause| self.blame(cause))
    }

    fn project(&mut self, (source, lag): Feed, target: usize, inlet: &Inlet) -> Outcome<()> {
        self.circuit.budget.reserve(&[inlet.weights.len(), 2])?;
        let Inlet { wiring, weights, delay_ticks } = inlet.clone();
        self.circuit.project(source, target, wiring, weights)?;
        if let Some(made) = self.circuit.layers[target].projections.last_mut() {
            made.delay_ticks = delay_ticks + lag;
        }
        Ok(())
    }

    fn count(&self, node: usize, side: fn(&Operator) -> &[usize]) -> usize {
        side(&self.operators[&node]).iter().product()
    }

    fn entitle(&mut self, node: usize, suffix: &str) {
        let node = &self.graph.nodes[node];
        let name = format!("{}{suffix}", node.name).into();
        self.circuit.title = Title { name, part: node.part().into() };
    }

    fn blame(&self, cause: String) -> String {
        format!("{}: {cause}", self.circuit.title.part)
    }
}

/// Copies `count` neurons from one place in a layer to one in another.
fn shifted(count: usize, from: usize, to: usize) -> Inlet {
    let pairs = (0..count).map(|at| ((from + at) as u32, (to + at) as u32)).collect();
    Inlet::instant(Wiring::Pairs(pairs), vec![1.0; count])
}
