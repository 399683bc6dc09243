//! What one window of ticks leaves behind on its way forward, for the way back.

use super::graph::Graph;
use super::links::{Link, Workbench};

/// A *frame* is a row of lanes for each neuron.
#[derive(Clone, Default)]
pub struct Tape {
    pub lanes: usize,
    /// For each tick, a row of lanes for each place in a sample's row.
    pub inputs: Vec<f32>,
    /// A frame for each tick of the longest delay before the window, and for each of the window.
    pub outputs: Vec<f32>,
    /// The loss's slope by each of those.
    pub errors: Vec<f32>,
    /// What the activations took: a frame for the tick before the window, and for each of it.
    pub states: Vec<f32>,
    /// One frame: the loss's slope by each sum of the present tick.
    pub deltas: Vec<f32>,
    /// One frame: its slope by each leaky state, through later ticks.
    pub leaks: Vec<f32>,
    pub scratch: Vec<f32>,
    pub bench: Workbench,
}

/// What the next window needs of the last. The default is rest.
#[derive(Clone, Default)]
pub struct Carry {
    outputs: Vec<f32>,
    states: Vec<f32>,
}

impl Tape {
    pub fn frame(&self, graph: &Graph) -> usize {
        graph.rows.len() * self.lanes
    }

    /// Follows a change of the weights.
    pub fn refresh(&mut self, graph: &Graph, weights: &[f32]) {
        for link in graph.stages.iter().flat_map(|stage| &stage.links) {
            if let Link::Dense(dense) = link {
                dense.refresh(weights, &mut self.bench);
            }
        }
    }

    pub fn begin(&mut self, graph: &Graph, lanes: usize, ticks: usize, carry: &Carry) {
        self.lanes = lanes;
        let frame = self.frame(graph);
        let past = [
            (&mut self.outputs, &carry.outputs, graph.longest_delay),
            (&mut self.states, &carry.states, 1),
        ];
        for (frames, carried, before) in past {
            frames.clone_from(carried);
            frames.resize((before + ticks) * frame, 0.0);
        }
    }

    pub fn carry(&self, graph: &Graph) -> Carry {
        let last = |frames: &[f32], count: usize| {
            frames[frames.len() - count * self.frame(graph)..].to_vec()
        };
        Carry {
            outputs: last(&self.outputs, graph.longest_delay),
            states: last(&self.states, usize::from(graph.is_leaky)),
        }
    }

    /// The outputs of a tick of the window.
    pub fn outputs_at(&self, graph: &Graph, tick: usize) -> &[f32] {
        &self.outputs[(graph.longest_delay + tick) * self.frame(graph)..][..self.frame(graph)]
    }
}
