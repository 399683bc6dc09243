//! Saves and restores what plastic synapses have learnt. Their Connects bring back the synapses.

use super::{HELD, Plastic, Projection, Strand};
use crate::{
    engine::neurons::Neurons,
    order::{Learned, LearnedStrand},
};

/// About the most synapses in one piece, which bounds the size of the orders that restore them.
const PIECE_SYNAPSES: usize = 1 << 20;

impl Plastic {
    pub fn save(&self, neurons: &Neurons) -> Vec<Learned> {
        let mut pieces = Vec::new();
        for (&connect, projection) in &self.projections {
            let living: Vec<_> = projection.living(neurons).collect();
            let posts = living
                .iter()
                .enumerate()
                .filter_map(|(member, &neuron)| {
                    let posts = projection.members.posts(member);
                    Some((neuron.filter(|_| !posts.is_empty())?, posts.to_vec()))
                })
                .collect();
            let (mut piece, mut synapses) = (Learned { connect, posts, strands: Vec::new() }, 0);
            for strand in &projection.strands {
                if synapses >= PIECE_SYNAPSES {
                    pieces.push(std::mem::replace(
                        &mut piece,
                        Learned { connect, ..Learned::default() },
                    ));
                    synapses = 0;
                }
                let is_living = |&at: &usize| living[strand.member(at)].is_some();
                let kept: Vec<_> = (0..strand.members.len()).filter(is_living).collect();
                synapses += kept.len();
                piece.strands.extend((!kept.is_empty()).then(|| projection.saved(strand, &kept)));
            }
            pieces.push(piece);
        }
        pieces
    }

    /// Takes this shard's part of a piece. `find` gives the strand of a source and delay.
    pub fn restore(&mut self, piece: &Learned, find: impl Fn(u32, u32) -> Option<u32>) {
        let Some(mut projection) = self.projections.remove(&piece.connect) else { return };
        if !std::mem::replace(&mut projection.is_restored, true) {
            projection.strands.iter_mut().for_each(|strand| strand.retain(|_, _| false));
        }
        let member_of = |neuron| self.member_of(piece.connect, neuron);
        for (neuron, posts) in &piece.posts {
            if let Some(member) = member_of(*neuron) {
                projection.members.change_posts(member as usize, |known| known.clone_from(posts));
            }
        }
        for saved in &piece.strands {
            let Some(strand) = find(saved.source, saved.delay) else { continue };
            let (strand, mut eligibility) =
                (&mut projection.strands[strand as usize], saved.eligibility.iter());
            strand.pre = saved.pre;
            for ((place, &target), weight) in (0..).zip(&saved.targets).zip(saved.weights.iter()) {
                let (member, eligibility) = (member_of(target), eligibility.next());
                let Some(member) = member else { continue };
                strand.members.push(if saved.held.binary_search(&place).is_ok() {
                    member | HELD
                } else {
                    member
                });
                strand.weights.push(weight);
                strand.eligibility.extend(eligibility);
            }
        }
        self.projections.insert(piece.connect, projection);
    }
}

impl Projection {
    fn saved(&self, strand: &Strand, kept: &[usize]) -> LearnedStrand {
        LearnedStrand {
            source: strand.source,
            delay: strand.delay,
            pre: strand.pre,
            targets: kept.iter().map(|&at| self.members.neurons[strand.member(at)]).collect(),
            held: (0..)
                .zip(kept)
                .filter(|&(_, &at)| strand.is_held(at))
                .map(|(place, _)| place)
                .collect(),
            weights: kept.iter().map(|&at| strand.weights[at]).collect(),
            eligibility: kept
                .iter()
                .filter_map(|&at| strand.eligibility.get(at).copied())
                .collect(),
        }
    }
}
