//! Chooses the edges that carry the step before, so that every cycle takes time.

use std::collections::{BTreeMap, VecDeque};

use super::graph::Graph;

/// The ticks of each edge that has any, by source and target.
pub type Lags = BTreeMap<(usize, usize), u32>;

/// A depth-first search from the inputs.
pub struct Walk {
    /// Every node as it was reached, with the node from which it was.
    pub reached: Vec<(usize, Option<usize>)>,
    finished: Vec<usize>,
    back_edges: Lags,
    /// Whether a node takes time by itself. The edges into it then close no cycle.
    waits: Vec<bool>,
}

impl Walk {
    pub fn new(graph: &Graph, waits: Vec<bool>) -> Self {
        let count = graph.nodes.len();
        let mut walk =
            Self { reached: Vec::new(), finished: Vec::new(), back_edges: Lags::new(), waits };
        let (mut is_reached, mut is_open) = (vec![false; count], vec![false; count]);
        let mut roots: VecDeque<_> = graph.inputs().into_iter().map(|node| (node, None)).collect();
        let mut others = (0..count).map(|node| (node, None));
        while let Some(root) = roots.pop_front().or_else(|| others.next()) {
            let mut path = Vec::new();
            let mut next = Some(root);
            loop {
                if let Some((node, from)) = next.take().filter(|&(node, _)| !is_reached[node]) {
                    (is_reached[node], is_open[node]) = (true, true);
                    walk.reached.push((node, from));
                    path.push((node, graph.successors[node].iter()));
                }
                let Some((node, successors)) = path.last_mut() else { break };
                let node = *node;
                match successors.next().copied() {
                    Some(target) if walk.waits[target] => roots.push_back((target, Some(node))),
                    Some(target) if is_open[target] => {
                        walk.back_edges.insert((node, target), 1);
                    }
                    Some(target) => next = Some((target, Some(node))),
                    None => {
                        is_open[node] = false;
                        walk.finished.push(node);
                        path.pop();
                    }
                }
            }
        }
        walk
    }

    /// Delays the back edges, and then moves each delay up through the nodes without memory that
    /// only serve it. A recurrent bias thus acts from the first step, and an input that joins
    /// the cycle at such a node is not held up.
    pub fn lags(&self, graph: &Graph, can_pass_delay_up: impl Fn(usize) -> bool) -> Lags {
        // Kosaraju's second pass: nodes get one mark if they lie on common cycles.
        let marks = mark_upstream(graph, self.finished.iter().rev(), |node| !self.waits[node]);
        let mut lags = self.back_edges.clone();
        for &node in self.finished.iter().filter(|&&node| can_pass_delay_up(node)) {
            let outgoing = || graph.successors[node].iter().map(|&target| (node, target));
            let ticks = outgoing().map(|edge| lags.get(&edge).copied().unwrap_or(0)).min();
            let ticks = ticks.unwrap_or(0);
            for edge in outgoing() {
                *lags.entry(edge).or_default() -= ticks;
            }
            for &source in graph.predecessors[node].iter().filter(|&&it| marks[it] == marks[node]) {
                *lags.entry((source, node)).or_default() += ticks;
            }
        }
        lags.retain(|_, ticks| *ticks > 0);
        lags
    }
}

/// For each node, the first of `starts` that it leads to, entering only nodes that are `passable`.
pub fn mark_upstream<'a>(
    graph: &Graph,
    starts: impl Iterator<Item = &'a usize>,
    passable: impl Fn(usize) -> bool,
) -> Vec<Option<usize>> {
    let mut marks = vec![None; graph.nodes.len()];
    for &start in starts {
        let mut pending = vec![start];
        while let Some(node) = pending.pop() {
            if marks[node].is_none() {
                marks[node] = Some(start);
                pending.extend(graph.predecessors[node].iter().filter(|_| passable(node)));
            }
        }
    }
    marks
}
