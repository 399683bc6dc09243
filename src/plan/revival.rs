//! Storing a plan, and placing a stored one afresh.
//!
//! A plan is stored by the names of its fields, less its placement and whatever can be derived, so
//! renaming one of those fields needs a migration.

use std::collections::BTreeSet;

use super::groups::Group;
use super::ranges::overlaps;
use super::{Edit, Host, Plan, Step, memory};
use crate::error::Result;
use crate::order::{Connect, NeuronSet, Order, Selection, ShardId, Spawn};

impl Plan {
    /// A copy without shards, for storing.
    pub fn snapshot(&self) -> Self {
        let mut copy = self.clone();
        (copy.layout, copy.tally.home) = Default::default();
        copy.hubs.narrow_details();
        copy.narrow_constraints();
        copy
    }

    /// Derives what a stored plan leaves out.
    pub fn reindex(&mut self) {
        let named = |group: &Group| Some((group.name.clone()?, group.first));
        self.names = self.groups.values().filter_map(named).collect();
        self.hubs.reindex();
        self.links.reindex();
    }

    /// The nodes that groups are pinned to, once each and in order.
    pub fn pins(&self) -> Vec<String> {
        let nodes: BTreeSet<&str> = self.pins.values().map(|node| &**node).collect();
        nodes.into_iter().map(str::to_owned).collect()
    }

    /// Lets Spawn pin a group to a node that is not connected, as a replay must.
    pub fn ignoring_absent_pins(&mut self, on: bool) {
        self.layout.ignores_absent_pins = on;
    }

    /// False if placing afresh would use more of `hosts`, or bring a pinned group to its node.
    pub fn is_well_placed(&self, hosts: &[Host]) -> bool {
        let is_away = |(first, node): (&u32, &std::sync::Arc<str>)| {
            let shards = self.shards_of(&self.groups[first].neurons().into());
            hosts.iter().any(|host| *host.name == **node) && self.nodes_of(&shards) != [&**node]
        };
        if self.pins.iter().any(is_away) {
            return false;
        }
        let nodes_used = |plan: &Self| {
            let used = plan.shards().iter().filter(|shard| shard.neurons > 0);
            used.map(|shard| shard.host).collect::<BTreeSet<_>>().len()
        };
        if !self.spreads(0) || nodes_used(self) >= hosts.len() {
            return true;
        }
        let mut trial = self.snapshot();
        trial.revive(hosts).is_err() || nodes_used(&trial) <= nodes_used(self)
    }

    /// Places a [`Plan::snapshot`] on `hosts`. The edit makes its living neurons, at their defaults.
    pub fn revive(&mut self, hosts: &[Host]) -> Result<Edit> {
        let mut edit = Edit::default();
        self.tally.living = 0;
        self.ignoring_absent_pins(true);
        for group in self.groups.values().cloned().collect::<Vec<_>>() {
            self.revive_group(&group, hosts, &mut edit)?;
            self.commit();
        }
        self.ignoring_absent_pins(false);
        edit.opens = self.all_shards();
        let stages: Vec<_> =
            self.stages.iter().map(|(range, &stage)| (range.clone(), stage)).collect();
        let neurons: NeuronSet =
            overlaps(&self.silenced, 0..u32::MAX).map(|(range, ())| range).collect();
        edit.steps.extend(self.on_every_shard(Order::SetStages(stages)));
        edit.steps.extend(self.on_every_shard(Order::Silence { neurons, silenced: true }));
        Ok(edit)
    }

    fn revive_group(&mut self, group: &Group, hosts: &[Host], edit: &mut Edit) -> Result<()> {
        let pin = self.pins.get(&group.first).cloned();
        let mut parts = self.place(group, pin.as_deref().unwrap_or_default(), hosts)?;
        let dead = self.dead(&group.neurons().into());
        self.vacate(&dead);
        self.tally.living += group.count - group.terminated;
        // A group that computes as a whole must be made in one piece, and loses its dead afterwards.
        if !group.is_indivisible() {
            let living = |(shard, part): &(ShardId, _)| {
                let shard = *shard;
                self.terminated.gaps(part).map(move |range| (shard, range)).collect::<Vec<_>>()
            };
            parts = parts.iter().flat_map(living).collect();
        }
        for (shard, part) in &parts {
            let external = memory::WEIGHT_BYTES * u64::from(group.inputs - 1);
            let bytes = memory::neurons(part.len() as u64, None) + external * part.len() as u64;
            self.charge(edit, *shard, bytes);
        }
        let shards = self.shards_of(&group.neurons().into());
        let spawn = Spawn {
            model: group.model,
            neurons: group.neurons(),
            parts,
            activation: group.activation,
            combine: group.combine,
            ordinal: 0,
            settings: Vec::new(),
            external: None,
        };
        edit.steps.push(Step { shards: shards.clone(), order: Order::Spawn(spawn) });
        if group.is_indivisible() && !dead.is_empty() {
            edit.steps.push(Step { shards, order: Order::Terminate(dead) });
        }
        Ok(())
    }

    /// Shares `bytes` for the synapses into a group among the group's hosts.
    pub fn charge_group(&self, edit: &mut Edit, group: u32, bytes: u64) {
        let group = &self.groups[&group];
        for (part, shard) in self.parts(&group.neurons().into()) {
            let share = part.len() as f64 / f64::from(group.count);
            self.charge(edit, shard, (bytes as f64 * share) as u64);
        }
    }

    /// The steps that repeat an earlier Connect among the neurons that still live.
    pub fn reconnect(&mut self, mut connect: Connect) -> Vec<Step> {
        connect.dead_sources = self.dead(&connect.sources);
        let steps = self.route(connect);
        self.commit();
        steps
    }

    /// The neurons, terminated ones included, of the group that has `neuron`, unless it is gone.
    pub fn group_around(&self, neuron: u32) -> Option<std::ops::Range<u32>> {
        self.group_of(neuron).map(Group::neurons)
    }

    /// Whether any of these neurons still lives.
    pub fn has_living(&self, neurons: &Selection) -> bool {
        neurons.ranges().iter().any(|range| self.any_living(range))
    }
}
