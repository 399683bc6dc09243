//! Estimates of the memory that an edit takes on each host, at its peak.

use std::collections::BTreeMap;

use super::groups::Group;
use super::{Edit, Plan};
use crate::order::{Combine, Connect, Delays, Distribution, External, Rule, ShardId, Values};

const NEURON_BYTES: u64 = 64;
pub(super) const WEIGHT_BYTES: u64 = 4;
/// For each source, on each shard that it reaches.
const SOURCE_BYTES: f64 = 100.0;
/// For each distinct delay of each spiking source, on each shard that it reaches.
const DELAY_BYTES: f64 = 32.0;
/// For each spiking synapse, until the Connect ends.
const BUILDING_BYTES: f64 = 4.0;
/// For each neuron of either selection, on each shard, until the Connect ends.
const POSITION_BYTES: f64 = 16.0;
/// For a synapse's own decaying store.
const STORE_BYTES: f64 = 8.0;
/// For a plastic synapse, with its copy in a checkpoint, and for each source and delay of them.
const PLASTIC_BYTES: f64 = 24.0;
const STRAND_BYTES: f64 = 300.0;
/// For a level synapse outside a dense matrix.
const SPARSE_LEVEL_BYTES: f64 = 24.0;
/// Up to this many neurons, a shard holds a spiking synapse's target in 16 bits.
const SHORT_TARGETS: u32 = 1 << 16;

pub(super) fn neurons(count: u64, external: Option<&External>) -> u64 {
    count * (NEURON_BYTES + external.map_or(0, |given| WEIGHT_BYTES * u64::from(given.inputs)))
}

impl Plan {
    /// Adds to the estimate for a shard's host.
    pub(super) fn charge(&self, edit: &mut Edit, shard: ShardId, bytes: u64) {
        let host = self.shards()[shard as usize].host;
        match edit.bytes.iter_mut().find(|(charged, _)| *charged == host) {
            Some((_, total)) => *total = total.saturating_add(bytes),
            None => edit.bytes.push((host, bytes)),
        }
    }

    /// Charges each shard for its share of a Connect that makes about `synapses`.
    pub(super) fn charge_synapses(
        &self,
        edit: &mut Edit,
        connect: &Connect,
        target: &Group,
        synapses: f64,
    ) {
        let mut targets_on = BTreeMap::new();
        for (part, shard) in self.parts(&connect.targets) {
            *targets_on.entry(shard).or_insert(0.0) += part.len() as f64;
        }
        let (all_sources, all_targets) = (connect.sources.len(), connect.targets.len());
        let (weight, delays) = (WEIGHT_BYTES as f64, distinct_delays(&connect.delays));
        let positions = f64::from(all_sources) + f64::from(all_targets);
        for (shard, targets) in targets_on {
            let synapses = synapses * targets / f64::from(all_targets);
            let sources = synapses.min(all_sources.into());
            let stored = match &connect.rule {
                Rule::Convolution(geometry) => geometry.kernel_len() as f64 * weight,
                _ if connect.stdp.is_some() => {
                    synapses * PLASTIC_BYTES + synapses.min(sources * delays) * STRAND_BYTES
                }
                _ if connect.spiking_sources && target.combine == Combine::Sum => {
                    let wide = self.shards()[shard as usize].neurons > SHORT_TARGETS;
                    let each = if wide { 4.0 } else { 2.0 }
                        + if matches!(connect.weights, Values::Same(_)) { 0.0 } else { weight }
                        + if target.has_stores() { STORE_BYTES } else { 0.0 }
                        + BUILDING_BYTES;
                    synapses * each + synapses.min(sources * delays) * DELAY_BYTES
                }
                Rule::AllToAll if matches!(connect.delays, Delays::Same(_)) => synapses * weight,
                _ => synapses * SPARSE_LEVEL_BYTES,
            };
            let bytes = stored + sources * SOURCE_BYTES + positions * POSITION_BYTES;
            self.charge(edit, shard, bytes.ceil() as u64);
        }
    }
}

/// About how many different delays occur.
fn distinct_delays(delays: &Delays) -> f64 {
    let (shortest, longest) = match delays {
        Delays::Same(_) => (0.0, 0.0),
        Delays::Drawn(Distribution::Uniform { min, max }) => (*min, *max),
        Delays::Drawn(Distribution::Normal { mean, std, min, max }) => {
            let likeliest = mean.clamp(*min, *max);
            (min.max(likeliest - 4.0 * std), max.min(likeliest + 4.0 * std))
        }
        Delays::Listed(ticks) => {
            let ticks = ticks.iter().map(|&ticks| f64::from(ticks));
            (ticks.clone().fold(f64::INFINITY, f64::min), ticks.fold(0.0, f64::max))
        }
    };
    longest - shortest + 1.0
}
