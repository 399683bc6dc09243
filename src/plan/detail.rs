//! Which of the pairs between two selections a rule really joined.

use serde::{Deserialize, Serialize};

use crate::order::{Convolution, NeuronSet, Selection};

#[derive(Serialize, Deserialize)]
pub(super) enum Detail {
    /// (source, target), ascending.
    Pairs(Vec<(u32, u32)>),
    /// A convolution, or without one each source to the target at its own position.
    Regular {
        sources: Selection,
        targets: Selection,
        convolution: Option<Convolution>,
        allow_self: bool,
    },
}

impl Detail {
    /// Prepares to list the neurons to which the rule joined each of many sources.
    pub fn targets_of(&self) -> Box<dyn Fn(u32) -> Vec<u32> + '_> {
        match self {
            Self::Pairs(pairs) => Box::new(|source| {
                of_sources(pairs, source..source + 1).iter().map(|pair| pair.1).collect()
            }),
            Self::Regular { sources, targets, convolution, allow_self } => {
                let (position_of, target_at) = (sources.positions(), targets.neuron_at());
                Box::new(move |source| {
                    let mut positions = Vec::new();
                    match (position_of(source), convolution) {
                        (Some(at), Some(geometry)) => {
                            geometry.fan_out(at, |to, _| positions.push(to))
                        }
                        (at, _) => positions.extend(at),
                    }
                    let targets = positions.into_iter().filter_map(&target_at);
                    targets.filter(|&target| *allow_self || target != source).collect()
                })
            }
        }
    }

    /// The part of a list that concerns `sources`. Rules are small as they are.
    pub fn narrowed(&self, sources: &NeuronSet) -> Option<Self> {
        let Self::Pairs(pairs) = self else { return None };
        let kept = sources.ranges().iter().flat_map(|range| of_sources(pairs, range.clone()));
        Some(Self::Pairs(kept.copied().collect()))
    }
}

fn of_sources(pairs: &[(u32, u32)], sources: std::ops::Range<u32>) -> &[(u32, u32)] {
    let before = |source: u32| pairs.partition_point(|pair| pair.0 < source);
    &pairs[before(sources.start)..before(sources.end)]
}
