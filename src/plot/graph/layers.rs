//! Puts a graph's nodes in layers, in an order that lets few edges cross (Sugiyama's method).

use super::Graph;

const SWEEPS: usize = 8;

/// Places are numbered with the nodes first, and then the points where an edge crosses a layer.
pub struct Layers {
    /// The places of each layer, from the top.
    pub columns: Vec<Vec<usize>>,
    /// The layer of each place.
    pub layer_of: Vec<usize>,
    /// For each edge, its places from source to target.
    pub routes: Vec<Vec<usize>>,
}

impl Layers {
    pub fn of(graph: &Graph) -> Self {
        let mut layer_of = assign(graph);
        let route = |&(source, target): &(usize, usize)| {
            let (from, to) = (layer_of[source], layer_of[target]);
            let first = layer_of.len();
            layer_of.extend(
                (1..from.abs_diff(to)).map(|n| if from < to { from + n } else { from - n }),
            );
            [source].into_iter().chain(first..layer_of.len()).chain([target]).collect()
        };
        let routes = graph.edges.keys().map(route).collect();
        let mut columns = vec![Vec::new(); layer_of.iter().max().map_or(0, |last| last + 1)];
        layer_of.iter().enumerate().for_each(|(place, &layer)| columns[layer].push(place));
        let mut layers = Self { columns, layer_of, routes };
        layers.untangle();
        layers
    }

    /// Sorts each layer by the mean height of its neighbours, in sweeps to the right and back.
    fn untangle(&mut self) {
        let mut neighbours = vec![Vec::new(); self.layer_of.len()];
        for hop in self.routes.iter().flat_map(|route| route.windows(2)) {
            neighbours[hop[0]].push(hop[1]);
            neighbours[hop[1]].push(hop[0]);
        }
        let mut heights = vec![0.0; self.layer_of.len()];
        let measure = |column: &[usize], heights: &mut [f64]| {
            for (rank, &place) in column.iter().enumerate() {
                heights[place] = (rank as f64 + 0.5) / column.len() as f64;
            }
        };
        self.columns.iter().for_each(|column| measure(column, &mut heights));
        let count = self.columns.len();
        for sweep in 0..=SWEEPS {
            for step in 1..count {
                let (layer, fixed) = match sweep % 2 {
                    0 => (step, step - 1),
                    _ => (count - 1 - step, count - step),
                };
                for &place in &self.columns[layer] {
                    let held = neighbours[place].iter().filter(|&&it| self.layer_of[it] == fixed);
                    let (sum, n) =
                        held.fold((0.0, 0.0), |(sum, n), &it| (sum + heights[it], n + 1.0));
                    if n > 0.0 {
                        heights[place] = sum / n;
                    }
                }
                self.columns[layer].sort_by(|&a, &b| heights[a].total_cmp(&heights[b]));
                measure(&self.columns[layer], &mut heights);
            }
        }
    }
}

/// Each node's layer: the longest path to it over the edges that are not feedback.
fn assign(graph: &Graph) -> Vec<usize> {
    let count = graph.nodes.len();
    let mut all = vec![Vec::new(); count];
    graph.edges.keys().for_each(|&(source, target)| all[source].push(target));
    // Of a cycle's edges, the feedback is a delayed one, or else one to an older node.
    let mut edges: Vec<_> = (graph.edges.iter())
        .map(|(&(source, target), edge)| {
            (edge.least_delay_ms > 0.0, source >= target, source, target)
        })
        .collect();
    edges.sort_unstable();
    let mut forward = vec![Vec::new(); count];
    for (is_delayed, goes_back, source, target) in edges {
        if !reaches(if is_delayed && goes_back { &all } else { &forward }, target, source) {
            forward[source].push(target);
        }
    }
    let mut layers = vec![0; count];
    for _ in 0..count {
        for (source, targets) in forward.iter().enumerate() {
            targets.iter().for_each(|&it| layers[it] = layers[it].max(layers[source] + 1));
        }
    }
    layers
}

fn reaches(targets: &[Vec<usize>], from: usize, to: usize) -> bool {
    let (mut seen, mut waiting) = (vec![false; targets.len()], vec![from]);
    while let Some(node) = waiting.pop() {
        if !std::mem::replace(&mut seen[node], true) {
            waiting.extend(&targets[node]);
        }
    }
    seen[to]
}
