//! The synapses into one group, gathered from the commands.

use std::collections::{BTreeMap, HashSet};
use std::io::{Error, Result};

use crate::formats::export::groups::{Group, Selected, each_synapse, one_or_each, weights};
use crate::order::{Convolution, NeuronSet};
use crate::plan;
use crate::proto::v1::{self as pb, connect_request::Rule};

/// A synapse, or the weight that a neuron gives to a column of the model's input.
#[derive(Clone, Copy)]
pub struct Term {
    pub source: u32,
    pub target: u32,
    pub weight: f32,
}

pub struct Kernel {
    pub given: pb::Convolution,
    pub geometry: Convolution,
    pub ends: [Selected; 2],
    pub weights: Vec<f32>,
    allow_self: bool,
    cut_blocks: Vec<[NeuronSet; 2]>,
    cut_pairs: HashSet<(u32, u32)>,
}

#[derive(Default)]
pub struct Inflows {
    /// Each source group, and whether any of its synapses has a delay.
    pub sources: BTreeMap<usize, bool>,
    /// By source group.
    pub listed: BTreeMap<usize, Vec<Term>>,
    pub kernels: Vec<Kernel>,
}

impl Inflows {
    pub fn connect(&mut self, connect: &pb::ConnectRequest, ends: [Selected; 2]) -> Result<()> {
        let Some(Rule::Convolution(given)) = &connect.rule else {
            let terms = self.listed.entry(ends[0].group).or_default();
            return each_synapse(connect, &ends, |it| {
                terms.push(Term { source: it.source, target: it.target, weight: it.weight as f32 });
            });
        };
        let geometry = plan::geometry(given, ends[0].indices.len(), ends[1].indices.len());
        let (geometry, weights) = (geometry.map_err(Error::other)?, weights(connect)?);
        self.kernels.push(Kernel {
            given: given.clone(),
            geometry,
            weights: (0..geometry.kernel_len()).map(|at| one_or_each(weights, at) as f32).collect(),
            allow_self: connect.allow_self != Some(false) || ends[0].group != ends[1].group,
            ends,
            cut_blocks: Vec::new(),
            cut_pairs: HashSet::new(),
        });
        Ok(())
    }

    /// Cuts the latest convolution. Pairs are of whole groups.
    pub fn disconnect(&mut self, ends: [Selected; 2], pairs: Option<pb::Pairs>) {
        match (self.kernels.last_mut(), pairs) {
            (Some(kernel), Some(it)) => {
                kernel.cut_pairs.extend(it.sources.into_iter().zip(it.targets))
            }
            (Some(kernel), None) => kernel.cut_blocks.push(ends.map(|end| end.indices.to_set())),
            (None, _) => {}
        }
    }
}

impl Kernel {
    pub fn is_cut(&self) -> bool {
        !(self.allow_self && self.cut_blocks.is_empty() && self.cut_pairs.is_empty())
    }

    /// Visits the synapses that are left, from living sources.
    pub fn each_term(&self, groups: &[Group], mut visit: impl FnMut(Term)) {
        let [sources, targets] = &self.ends;
        let (indices, living) =
            (Vec::from_iter(sources.indices.iter()), &groups[sources.group].living);
        for (position, target) in (0..).zip(targets.indices.iter()) {
            self.geometry.fan_in(position, |position, element| {
                let source = indices[position as usize];
                let cuts =
                    |[from, to]: &[NeuronSet; 2]| from.contains(source) && to.contains(target);
                if living[source as usize]
                    && (self.allow_self || source != target)
                    && !self.cut_pairs.contains(&(source, target))
                    && !self.cut_blocks.iter().any(cuts)
                {
                    visit(Term { source, target, weight: self.weights[element] });
                }
            });
        }
    }
}
