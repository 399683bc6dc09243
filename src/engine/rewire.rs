//! Orders about existing synapses, of both kinds: reweighing and removing them.

use super::{Shard, attributes, pattern::Verdict};
use crate::order::{NeuronSet, Reweigh, Scope, Values};

/// Terminated neurons and their synapses are swept once they are this fraction of all that is
/// stored, so that a sweep's cost is spread over the edits that made it necessary.
const SWEEP_AT_ONE_IN: u64 = 4;

impl Shard {
    pub(super) fn disconnect(&mut self, scope: &Scope) -> u64 {
        let (levels, spikes) = self.edit(scope, |_, _, _| Verdict::Cut);
        self.stored -= spikes;
        levels + spikes
    }

    pub(super) fn reweigh(&mut self, reweigh: &Reweigh) -> u64 {
        let weight = attributes::new_weights(&reweigh.weights, self.seed, reweigh.ordinal);
        let (levels, spikes) = self.edit(&reweigh.scope, |source, target, place| {
            Verdict::Weigh(weight(source, target, place))
        });
        levels + spikes
    }

    pub(super) fn hold(&mut self, scope: &Scope, held: bool) -> u64 {
        self.edit(scope, |_, _, _| Verdict::Hold(held)).1
    }

    pub(super) fn set_kernel(&mut self, connect: u32, ordinal: u32, values: &Values) -> u64 {
        let seed = self.seed;
        let kernel = |len| attributes::kernel(values, seed, ordinal, len);
        self.neurons.levels.replace_kernel(connect, &kernel)
            + self.spikes.replace_kernel(connect, &kernel, &self.neurons)
    }

    /// Judges the synapses in scope by (source, target, the pair's place in a list of values).
    /// Counts the level synapses and the spike synapses changed.
    fn edit(&mut self, scope: &Scope, judge: impl Fn(u32, u32, usize) -> Verdict) -> (u64, u64) {
        let mut changed = (0, 0);
        let mut edit_source = |source: u32, place_of: &dyn Fn(u32) -> Option<usize>| {
            let mut verdict =
                |target| place_of(target).map_or(Verdict::Keep, |at| judge(source, target, at));
            changed.0 += self.neurons.levels.edit_outgoing(source, &mut verdict);
            changed.1 += self.spikes.edit(source, &mut self.neurons, &mut verdict);
        };
        match scope {
            Scope::Between { sources, targets } => {
                let (position_of, columns) = (targets.positions(), sources.len() as usize);
                for (column, source) in sources.iter().enumerate() {
                    edit_source(source, &|target| {
                        Some(position_of(target)? as usize * columns + column)
                    });
                }
            }
            Scope::Pairs(pairs) => {
                let mut sorted: Vec<_> = pairs.iter().copied().zip(0..).collect();
                sorted.sort_unstable();
                for fan in sorted.chunk_by(|a, b| a.0.0 == b.0.0) {
                    edit_source(fan[0].0.0, &|target| {
                        let (pair, place) =
                            fan[..fan.partition_point(|p| p.0.1 <= target)].last()?;
                        (pair.1 == target).then_some(*place)
                    });
                }
            }
        }
        changed
    }

    /// Returns the number of synapses removed.
    pub(super) fn terminate(&mut self, doomed: &NeuronSet) -> u64 {
        let mut removed = 0;
        for source in doomed.iter() {
            let spikes = self.spikes.remove_source(source, self.now, &mut self.neurons);
            self.stored -= spikes;
            removed += spikes + self.neurons.levels.edit_outgoing(source, &mut |_| Verdict::Cut);
        }
        for stretch in self.neurons.directory.stretches(doomed) {
            let (levels, spikes) = self.neurons.retire(&stretch);
            removed += levels + spikes;
            self.stored -= spikes + u64::from(stretch.len());
            self.garbage += spikes + u64::from(stretch.len());
            self.shifts_are_stale = true;
        }
        if self.garbage * SWEEP_AT_ONE_IN > self.garbage + self.stored {
            self.spikes.sweep(&mut self.neurons);
            self.neurons.reclaim();
            self.garbage = 0;
        }
        removed
    }
}
