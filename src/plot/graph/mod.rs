//! A network's wiring, between its neurons or between its groups.

mod dot;
mod layered;
mod layers;
mod ring;

use std::collections::BTreeMap;

use super::{
    axis::brief,
    svg::{MUTED, Svg, colour},
};
use crate::proto::v1 as pb;

/// The most nodes and edges that stay readable in layers.
pub const MAX_LAYERED_NODES: usize = 80;
pub const MAX_LAYERED_EDGES: usize = 300;
const DASHED: &str = r#"stroke-dasharray="5 3""#;

#[derive(Default)]
pub struct Graph {
    /// In order of creation.
    pub nodes: Vec<Node>,
    /// By the places of their source and target among the nodes.
    edges: BTreeMap<(usize, usize), Edge>,
    /// What the reader must know, such as what was left out.
    pub notes: Vec<String>,
}

pub struct Node {
    pub name: String,
    /// A second line, such as the model.
    pub detail: String,
}

/// The synapses from one node to another.
struct Edge {
    synapses: usize,
    /// Whether there are more than were counted.
    is_sample: bool,
    weights: [f32; 2],
    least_delay_ms: f64,
}

#[derive(Clone, Copy, PartialEq)]
enum Sign {
    Excitatory,
    Inhibitory,
    Mixed,
}

impl Sign {
    const ALL: [Self; 3] = [Self::Excitatory, Self::Inhibitory, Self::Mixed];

    fn name(self) -> &'static str {
        ["excitatory", "inhibitory", "mixed"][self as usize]
    }

    fn colour(self) -> &'static str {
        [colour(1), colour(0), MUTED][self as usize]
    }

    /// The attribute that ends a path in this sign's head, which tells it apart without colour.
    fn head(self) -> String {
        format!(r#"marker-end="url(#{})""#, self.name())
    }

    fn define_head(self, svg: &mut Svg) {
        let shape = ["M0 1L10 5L0 9z", "M2 5a4 4 0 0 0 8 0a4 4 0 0 0-8 0z", "M0 5L5 1L10 5L5 9z"]
            [self as usize];
        svg.add(format_args!(
            r#"<defs><marker id="{}" viewBox="0 0 10 10" refX="9" refY="5" markerWidth="9" markerHeight="9" markerUnits="userSpaceOnUse" orient="auto"><path d="{shape}" fill="{}"/></marker></defs>"#,
            self.name(),
            self.colour()
        ));
    }
}

impl Edge {
    fn sign(&self) -> Sign {
        match self.weights {
            [least, greatest] if least >= 0.0 && greatest > 0.0 => Sign::Excitatory,
            [least, greatest] if least < 0.0 && greatest <= 0.0 => Sign::Inhibitory,
            _ => Sign::Mixed,
        }
    }

    fn strength(&self) -> f64 {
        self.weights[0].abs().max(self.weights[1].abs()).into()
    }

    /// The weight or the range of weights, and how many synapses there are if that is known.
    fn label(&self) -> String {
        let [least, greatest] = self.weights.map(|weight| brief(weight.into(), 3));
        let weights = if least == greatest { least } else { format!("{least} to {greatest}") };
        match self.synapses {
            count if count > 1 && !self.is_sample => format!("{weights} (×{count})"),
            _ => weights,
        }
    }
}

impl Graph {
    /// Adds a synapse between two of the nodes. `is_sample` says that some like it are left out.
    pub fn join(&mut self, ends: (usize, usize), synapse: &pb::Synapse, is_sample: bool) {
        let pb::Synapse { weight, delay_ms, .. } = *synapse;
        let first = Edge { synapses: 0, is_sample, weights: [weight; 2], least_delay_ms: delay_ms };
        let edge = self.edges.entry(ends).or_insert(first);
        edge.synapses += 1;
        edge.weights = [edge.weights[0].min(weight), edge.weights[1].max(weight)];
        edge.least_delay_ms = edge.least_delay_ms.min(delay_ms);
    }

    /// Delays are worth marking only beside synapses that have none.
    fn marks_delays(&self) -> bool {
        let any = |delayed: bool| self.edges.values().any(|e| (e.least_delay_ms > 0.0) == delayed);
        any(true) && any(false)
    }

    /// Heads would bury the nodes of a dense graph.
    fn head_of(&self, sign: Sign) -> String {
        if self.edges.len() <= MAX_LAYERED_EDGES { sign.head() } else { String::new() }
    }

    fn strongest(&self) -> f64 {
        self.edges.values().map(Edge::strength).fold(f64::MIN_POSITIVE, f64::max)
    }
}

/// A graph, laid out for a figure.
pub(super) struct Picture<'a> {
    graph: &'a Graph,
    /// Absent for a graph that is drawn as a ring.
    layout: Option<layered::Layout>,
}

impl<'a> Picture<'a> {
    pub fn of(graph: &'a Graph) -> Self {
        let fits = graph.nodes.len() <= MAX_LAYERED_NODES && graph.edges.len() <= MAX_LAYERED_EDGES;
        Self {
            graph,
            layout: fits.then(|| layered::Layout::of(graph)).filter(|it| !it.is_tangled()),
        }
    }

    pub fn width(&self) -> f64 {
        self.layout.as_ref().map_or(ring::SIZE, layered::Layout::width)
    }

    pub fn draw(&self, svg: &mut Svg) {
        let graph = self.graph;
        let mut notes = graph.notes.clone();
        notes.extend(self.layout.is_none().then(|| ring::NOTE.to_owned()));
        svg.open_panel("graph", "Graph", &notes);
        let mut legend = Vec::new();
        for sign in Sign::ALL.into_iter().filter(|&it| graph.edges.values().any(|e| e.sign() == it))
        {
            sign.define_head(svg);
            let name = if sign == Sign::Mixed { "mixed or zero" } else { sign.name() };
            legend.push((name, sign.colour(), graph.head_of(sign)));
        }
        if self.layout.is_some() && graph.marks_delays() {
            legend.push(("delayed", MUTED, DASHED.to_owned()));
        }
        svg.legend(legend.iter().map(|(name, colour, attributes)| (*name, *colour, &**attributes)));
        match &self.layout {
            Some(layout) => layout.draw(svg, graph),
            None => ring::draw(svg, graph),
        }
        svg.close();
    }
}
