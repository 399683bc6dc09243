//! Disconnect and Terminate.

use super::groups::Group;
use super::selector::{Selected, union};
use super::{Edit, Plan, Step};
use crate::error::Result;
use crate::order::{NeuronSet, Order, Scope, Selection};
use crate::proto::v1 as pb;

impl Plan {
    pub fn disconnect(&mut self, request: &pb::DisconnectRequest) -> Result<Edit> {
        let source = self.select("source", &request.source)?;
        let target = self.select("target", &request.target)?;
        let pairs = request.pairs.as_ref().map(|pairs| self.living_pairs(pairs, &source, &target));
        let (scope, shards) = self.scope(&source, &target, pairs.transpose()?.as_deref());
        self.edit(|plan| {
            if shards.is_empty() {
                return Ok(Edit::default());
            }
            plan.edit_hubs(|plan| plan.cut_hubs(&scope))?;
            plan.unlink(&source, &target, request.pairs.is_none());
            let step = Step { shards, order: Order::Disconnect(scope) };
            Ok(Edit { steps: vec![step], ..Edit::default() })
        })
    }

    pub fn terminate(&mut self, request: &pb::TerminateRequest) -> Result<Edit> {
        let mut selections = self.select_neurons(&request.neurons)?;
        selections.sort_by_key(|selected| selected.group.first);
        self.edit(|plan| {
            let mut removed = Vec::new();
            for of_group in selections.chunk_by(|one, next| one.group.first == next.group.first) {
                let neurons = plan.living(&union(of_group));
                plan.bury(&of_group[0].group, &neurons);
                removed.extend_from_slice(neurons.ranges());
            }
            let removed: NeuronSet = removed.into_iter().collect();
            plan.edit_hubs(|plan| plan.hubs.forget(&removed));
            plan.forget_sinks();
            let neurons = removed.len();
            let steps = Vec::from_iter(plan.on_every_shard(Order::Terminate(removed)));
            Ok(Edit { steps, neurons, ..Edit::default() })
        })
    }

    /// The synapses between two selections, or some of their living pairs, with their shards.
    pub(super) fn scope(
        &self,
        source: &Selected,
        target: &Selected,
        pairs: Option<&[(usize, u32, u32)]>,
    ) -> (Scope, Vec<u32>) {
        let Some(pairs) = pairs else {
            let (sources, targets) = (source.neurons.clone(), target.neurons.clone());
            return (Scope::Between { sources, targets }, self.shards_of(&target.neurons));
        };
        let shards =
            self.shards_of(&NeuronSet::from_iter(pairs.iter().map(|&(.., target)| target)));
        (Scope::Pairs(pairs.iter().map(|&(_, source, target)| (source, target)).collect()), shards)
    }

    fn cut_hubs(&mut self, scope: &Scope) -> Result<()> {
        match scope {
            Scope::Between { sources, targets } => {
                self.hubs.cut(&sources.to_set(), &targets.to_set())
            }
            Scope::Pairs(pairs) => {
                let mut pairs = pairs.clone();
                pairs.sort_unstable();
                pairs.chunk_by(|one, next| one.0 == next.0).try_for_each(|of_source| {
                    let targets = NeuronSet::from_iter(of_source.iter().map(|pair| pair.1));
                    self.hubs.cut(&NeuronSet::from_iter([of_source[0].0]), &targets)
                })
            }
        }
    }

    /// Marks living neurons of one group as terminated, and drops the group with its last.
    fn bury(&mut self, group: &Group, neurons: &Selection) {
        let count = neurons.len();
        self.tally.living -= count;
        self.tally.stateful -= if group.is_stateful() { count } else { 0 };
        self.vacate(neurons);
        for range in neurons.ranges() {
            self.paint(|plan| &mut plan.terminated, range.clone(), Some(()));
        }
        let terminated = group.terminated + count;
        if terminated < group.count {
            let group = Group { terminated, ..group.clone() };
            return self.put(|plan| &mut plan.groups, group.first, Some(group));
        }
        self.remove_group(group);
        self.forget_placement(group);
        self.forget_constraints(group);
        self.forget_links(group.first);
        self.put(|plan| &mut plan.initial_states, group.first, None);
        self.paint(|plan| &mut plan.silenced, group.neurons(), None);
        self.paint(|plan| &mut plan.stages, group.neurons(), None);
    }
}
