//! What a network tells of itself.

use super::Network;
use crate::coordinator::limits::{MAX_DESCRIBED_GROUPS, MAX_DESCRIBED_LINKS};
use crate::coordinator::shards::Shards;
use crate::coordinator::stored::Tally;
use crate::coordinator::sync::lock;
use crate::error::Result;
use crate::plan::Plan;
use crate::proto::v1 as pb;

impl Network {
    /// Brings the summary up to the journal, which must be sealed; usually without allocating.
    pub(super) fn publish(&self) {
        if self.journal.failure().is_some() {
            return;
        }
        let (summary, synced) = &mut *lock(&self.status.summary);
        synced.clone_from(self.journal.last_write());
        summary.network.clone_from(&self.name);
        summary.ephemeral = self.is_ephemeral;
        set_content(summary, &self.plan, &self.journal.tally);
        summary.time_ms = self.now_ms;
        let is_moving = self.started.is_some() && self.cramp.is_none();
        summary.running = is_moving || self.observers.next_end().is_some();
        summary.speed = self.speed();
        summary.lag_ms = if is_moving && !self.recovery.is_under_way { self.lag_ms() } else { 0.0 };
        self.set_whereabouts(summary);
    }

    /// Publishes only what no record holds, and so may be told at any time.
    pub(super) fn publish_whereabouts(&self) {
        self.set_whereabouts(&mut lock(&self.status.summary).0);
    }

    fn set_whereabouts(&self, summary: &mut pb::Network) {
        summary.recovering = self.recovery.is_under_way;
        match &self.cramp {
            _ if !self.recovery.obstacle.is_empty() => {
                summary.error.clone_from(&self.recovery.obstacle);
            }
            Some(cramp) if self.started.is_some() => {
                summary.error = format!("paused until it can write again: {}", cramp.error.message);
            }
            _ => summary.error.clone_from(&self.stopped_by),
        }
        set_nodes(summary, &self.shards);
    }

    pub(super) fn describe(&mut self) -> pb::Network {
        self.commit();
        let groups = self.plan.groups(MAX_DESCRIBED_GROUPS);
        pb::Network { groups, ..lock(&self.status.summary).0.clone() }
    }

    pub(super) async fn describe_in_detail(&mut self) -> Result<pb::Network> {
        let ask = |plan: &mut Plan| plan.links(MAX_DESCRIBED_GROUPS, MAX_DESCRIBED_LINKS);
        let links = persist!(self, self.without_doubts(ask).await)?;
        let latest = self.last_loss.filter(|&(epochs, _)| epochs == self.plan.epochs());
        Ok(pb::Network { links, training_loss: latest.map(|(_, loss)| loss), ..self.describe() })
    }
}

pub fn set_content(summary: &mut pb::Network, plan: &Plan, tally: &Tally) {
    summary.dt_ms = plan.dt_ms();
    summary.set_placement(plan.placement());
    summary.trained_epochs = tally.epochs;
    (summary.seed, summary.neurons, summary.synapses) = (tally.seed, tally.neurons, tally.synapses);
}

pub fn set_nodes(summary: &mut pb::Network, shards: &Shards) {
    let nodes = || shards.occupied().map(|(host, _)| &host.hello.name);
    if nodes().count() != summary.nodes.len()
        || nodes().any(|node| summary.nodes.binary_search(node).is_err())
    {
        summary.nodes = nodes().cloned().collect();
        summary.nodes.sort();
    }
}
