//! Lists synapses of both kinds.

use super::{Shard, level::Found};
use crate::order::{Dumped, List, Listed};

impl Shard {
    pub(super) fn list(&self, list: &List) -> Vec<Listed> {
        let mut listed: Vec<_> = self.dump(list).into_iter().map(|found| found.synapse).collect();
        // Storage differs with placement, so parallel synapses are ordered by what they show.
        let order = |a: &Listed, b: &Listed| {
            let key = |synapse: &Listed| (synapse.source, synapse.target, synapse.delay);
            key(a).cmp(&key(b)).then(a.weight.total_cmp(&b.weight))
        };
        if listed.len() > list.limit as usize {
            listed.select_nth_unstable_by(list.limit as usize, order);
            listed.truncate(list.limit as usize);
        }
        listed.sort_unstable_by(order);
        listed
    }

    /// The synapses in the list's range, a neuron's at a time, until there are at least `list.limit`.
    pub(super) fn dump(&self, list: &List) -> Vec<Dumped> {
        let (mut dumped, neurons, levels) = (Vec::new(), &self.neurons, &self.neurons.levels);
        let describe = |source, Found { cell, delay, weight, connect, place, .. }| {
            let target = levels.cells.neuron[cell as usize];
            Dumped { connect, place, synapse: Listed { source, target, delay, weight } }
        };
        if list.by_target {
            let stretches = neurons.directory.stretches(&list.targets);
            for cell in stretches.iter().flat_map(|stretch| neurons.cells(stretch)) {
                if dumped.len() >= list.limit as usize {
                    break;
                }
                levels.incoming(cell, |source, found| {
                    if list.sources.contains(source) {
                        dumped.push(describe(source, found));
                    }
                });
            }
        }
        for source in list.sources.within(list.from.0..u32::MAX).flatten() {
            if dumped.len() >= list.limit as usize {
                break;
            }
            let mut offer = |found: Dumped| {
                let target = found.synapse.target;
                if (source, target) >= list.from && list.targets.contains(target) {
                    dumped.push(found);
                }
            };
            if !list.by_target {
                levels.outgoing(source).into_iter().for_each(|it| offer(describe(source, it)));
            }
            self.spikes.outgoing(source, neurons, offer);
        }
        dumped
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::{Edit, Host, Plan};
    use crate::proto::v1::{self as pb, connect_request::Rule};

    /// `a` feeds `b` by a matrix with a hole and by single synapses, and `c` through dendrites.
    fn shard() -> Shard {
        let mut plan = Plan::new(&Default::default()).unwrap();
        let mut shard = Shard::new(0, plan.dt_ms(), plan.seed());
        let mut apply = |edit: Edit| {
            edit.steps.into_iter().for_each(|step| drop(shard.apply(&step.order.into())));
        };
        let hosts = [Host { id: 1, name: "node".into(), threads: 1, load: 0 }];
        for (name, model) in [("a", "linear"), ("b", "linear"), ("c", "iaf_psc_delta")] {
            let (name, model) = (name.into(), model.into());
            let spawn = pb::SpawnRequest { name, model, count: Some(9), ..Default::default() };
            apply(plan.spawn(&spawn, 0, &hosts).unwrap().0);
        }
        for (target, rule) in
            [("b", None), ("b", Some(Rule::OneToOne(Default::default()))), ("c", None)]
        {
            let (source, target) = ("a".into(), target.into());
            let connect = pb::ConnectRequest { source, target, rule, ..Default::default() };
            apply(plan.connect(&connect).unwrap());
        }
        let (source, target) = ("a[0]".into(), "b[1]".into());
        let cut = pb::DisconnectRequest { source, target, ..Default::default() };
        apply(plan.disconnect(&cut).unwrap());
        let end = pb::TerminateRequest { neurons: vec!["a[2]".into()], ..Default::default() };
        apply(plan.terminate(&end).unwrap());
        shard
    }

    #[test]
    fn a_dump_by_target_finds_the_same_synapses_a_target_at_a_time() {
        let shard = shard();
        let dump = |by_target, limit| {
            let (sources, targets) = ((0..9).into(), (9..27).into());
            let dumped = shard.dump(&List { sources, targets, from: (0, 0), limit, by_target });
            let key = |Dumped { connect, place, synapse }| {
                (synapse.target, connect, place, synapse.source)
            };
            let mut keys: Vec<_> = dumped.into_iter().map(key).collect();
            keys.sort_unstable();
            keys
        };
        let all = dump(false, u32::MAX);
        assert_eq!(all.len(), 8 * 19 - 1);
        assert_eq!(dump(true, u32::MAX), all);
        assert_eq!(dump(true, 1), all[..9]);
    }
}
