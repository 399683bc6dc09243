//! Reads from the shards, and puts their shares of values together.

use super::Network;
use crate::error::Result;
use crate::order::{Listed, Order, Reply, ShardId, Share};
use crate::plan::{Doubt, Plan, Reading};
use crate::proto::v1 as pb;

pub fn in_a_row(readings: &[Reading]) -> u64 {
    let values = |it: &Reading| u64::from(it.neurons.len()) * u64::from(it.width);
    readings.iter().map(values).fold(0, u64::saturating_add)
}

/// Copies a shard's share into its places in `rows`, where each neuron has `width` values.
pub fn scatter(share: &Share, width: usize, row_len: usize, rows: &mut [f32]) {
    if share.values.is_empty() {
        return;
    }
    let mut values = share.values.as_slice();
    for row in rows.chunks_exact_mut(row_len) {
        for positions in &share.positions {
            let places = &mut row[positions.start as usize * width..positions.end as usize * width];
            let (these, rest) = values.split_at(places.len());
            places.copy_from_slice(these);
            values = rest;
        }
    }
}

/// The synapses in replies to an [`Order::List`].
pub fn listed(replies: Vec<(ShardId, Reply)>) -> impl Iterator<Item = Vec<Listed>> {
    replies.into_iter().map(|(_, reply)| match reply {
        Reply::Synapses(synapses) => synapses,
        _ => unreachable!("a List is answered with synapses"),
    })
}

impl Network {
    /// Has the plan answer, after asking the shards about any wiring that it is not sure of.
    pub(super) async fn without_doubts<T>(
        &mut self,
        ask: impl Fn(&mut Plan) -> std::result::Result<T, Vec<Doubt>>,
    ) -> Result<T> {
        loop {
            let doubts = match ask(&mut self.plan) {
                Ok(answer) => return Ok(answer),
                Err(doubts) => doubts,
            };
            for doubt in &doubts {
                self.shards.ask(&doubt.step.shards, doubt.step.order.clone());
            }
            for doubt in &doubts {
                let replies = self.shards.replies(&doubt.step.shards).await?;
                self.plan.settle(doubt, listed(replies).any(|found| !found.is_empty()));
            }
            self.plan.commit();
        }
    }

    /// One round trip, however many readings there are.
    pub(super) async fn read(&mut self, readings: &[Reading]) -> Result<Vec<pb::Output>> {
        for Reading { neurons, quantity, shards, .. } in readings {
            self.shards.ask(shards, Order::Read { neurons: neurons.clone(), quantity: *quantity });
        }
        let mut outputs = Vec::with_capacity(readings.len());
        for reading in readings {
            let width = reading.width as usize;
            let len = reading.neurons.len() as usize * width;
            let mut values = vec![0.0; len];
            for (_, reply) in self.shards.replies(&reading.shards).await? {
                let Reply::Values(share) = reply else { unreachable!("a Read gives values") };
                scatter(&share, width, len, &mut values);
            }
            outputs.push(pb::Output { neurons: reading.label.clone(), values });
        }
        Ok(outputs)
    }

    pub(super) async fn list_synapses(
        &mut self,
        request: &pb::ListSynapsesRequest,
    ) -> Result<pb::ListSynapsesResponse> {
        let query = self.plan.list_synapses(request)?;
        let replies = self.shards.call(&query.step.shards, query.step.order.clone()).await?;
        Ok(self.plan.synapse_page(&query, listed(replies).collect()))
    }
}
