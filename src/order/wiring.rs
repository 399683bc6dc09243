//! Orders about synapses. A synapse lives on its target's shard.

use serde::{Deserialize, Serialize};

use super::{Convolution, Distribution, HostId, NeuronSet, Selection, ShardId, Stdp, Values};

/// Tells the shards that host a Connect's sources where their signals must go from now on.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Export {
    /// The sources in ascending order, none terminated.
    pub sources: Selection,
    /// Exactly the shards that get the Connect. A shard ignores itself in this list.
    pub listeners: Vec<(HostId, ShardId)>,
    pub least_delay: u32,
}

/// Adds synapses from neurons of one group to neurons of one group.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Connect {
    /// The edit's ordinal, above 0, which keys its draws and dates its synapses.
    pub ordinal: u32,
    /// For random rules, living neurons only; for [`Rule::Pairs`], the living neurons in use.
    pub sources: Selection,
    pub targets: Selection,
    /// The terminated neurons among `sources`; they get no synapse.
    pub dead_sources: NeuronSet,
    pub spiking_sources: bool,
    pub rule: Rule,
    pub allow_self: bool,
    pub allow_repeats: bool,
    /// A list follows the rule's own order, counting pairs that get no synapse.
    pub weights: Values,
    pub delays: Delays,
    /// Only between spiking neurons, with a delay, and not for a convolution or into stores.
    pub stdp: Option<Box<Stdp>>,
    /// No synapse gets a shorter delay.
    pub least_delay: u32,
    /// Exactly the shards that got the [`Export`]; empty if all sources and targets share a shard.
    pub exporters: Vec<ShardId>,
    /// The present outputs of level sources on the exporters, by ascending neuron; 0 if left out.
    pub outputs: Vec<(u32, f32)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Rule {
    AllToAll,
    OneToOne,
    Probability(f64),
    InDegree(u32),
    OutDegree(u32),
    Total(u64),
    /// (source, target) as neuron ordinals.
    Pairs(Vec<(u32, u32)>),
    /// Takes one fixed delay; `weights` is the kernel. Not into neurons with a store on each synapse.
    Convolution(Convolution),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Delays {
    Same(u32),
    /// In ticks, not yet rounded; draws round halves up and are kept from `least_delay` (at least 1)
    /// to the longest delay.
    Drawn(Distribution),
    Listed(Vec<u32>),
}

/// Some existing synapses.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Scope {
    /// All from `sources` to `targets`.
    Between { sources: Selection, targets: Selection },
    /// All between these (source, target) neuron ordinals.
    Pairs(Vec<(u32, u32)>),
}

/// Sets weights. Parallel synapses get the same one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Reweigh {
    pub ordinal: u32,
    pub scope: Scope,
    /// A list is a matrix, target by target, or follows the pairs, where the last of equal ones wins.
    pub weights: Values,
}

/// Asks for the first `limit` synapses, in order of source, target, delay and creation, whose
/// (source, target) is at least `from`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct List {
    pub sources: NeuronSet,
    pub targets: NeuronSet,
    pub from: (u32, u32),
    pub limit: u32,
    /// Only for a Dump: finds level synapses from their targets, so that the cost follows `targets`.
    /// A reply that reaches `limit` is then no page from which to go on.
    pub by_target: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Listed {
    pub source: u32,
    pub target: u32,
    pub delay: u32,
    pub weight: f32,
}
