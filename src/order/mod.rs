//! The orders that a shard takes and its replies: the whole contract between plan and engine.
//!
//! Orders are already checked, so none can fail. They name neurons by creation ordinal across the
//! whole network, and each shard acts on the living neurons that it hosts. Nothing in an order but
//! the shard and host ids depends on placement.
//!
//! Checkpoints and the log store the orders that shape synapses and move time, by the names of
//! their fields and variants, so renaming one needs a migration.

mod advance;
mod convolution;
mod plasticity;
mod saved;
mod selection;
pub mod training;
mod values;
mod wiring;

use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use advance::{Advance, Advanced, Fault, Input, InputKind, InputTarget, Probe, Spike};
pub use convolution::{Axis, Convolution};
pub use plasticity::{Learned, LearnedStrand, Post, Pre, Stdp};
pub use saved::{
    Cohort, Column, Dumped, Echo, OUTPUT_COLUMN, Restore, Saved, Signals, SpokenLevel, SpokenSpike,
    repeat_each_by_its_greatest_count,
};
pub use selection::{NeuronSet, Selection};
pub use values::{Distribution, Floats, Setting, Values};
pub use wiring::{Connect, Delays, Export, List, Listed, Reweigh, Rule, Scope};

/// A shard's number within its network.
pub type ShardId = u32;
/// A node's id for as long as it stays connected; never reused by one coordinator.
pub type HostId = u32;
/// A position in the model registry.
pub type ModelId = u8;

/// The longest synaptic delay.
pub const MAX_DELAY_TICKS: u32 = 1_000_000;

/// How a level neuron combines its weighted synaptic inputs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Combine {
    #[default]
    Sum,
    Product,
    Max,
    Min,
    Mean,
}

/// Something to read from each neuron.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Quantity {
    /// A level, or the number of spikes in the last tick.
    Output,
    /// A position in the model's table of variables.
    Variable(u8),
    /// The external weights: as many values as the neuron has inputs. Not for probes.
    Weights,
}

/// Makes a group, at stage 0.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spawn {
    pub model: ModelId,
    pub neurons: Range<u32>,
    /// Who hosts what. A group that computes as a whole (softmax) is one part.
    pub parts: Vec<(ShardId, Range<u32>)>,
    /// The model whose function gives the output: `model` itself, except for a leaky neuron.
    pub activation: ModelId,
    pub combine: Combine,
    /// The edit's ordinal, which keys its draws.
    pub ordinal: u32,
    /// Lists have one value for each of `neurons`.
    pub settings: Vec<Setting>,
    /// `None` is one input of weight 1.
    pub external: Option<External>,
}

/// The weights of neurons' external inputs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct External {
    pub inputs: u32,
    /// One neuron's for all, or each neuron's in turn; empty to draw them.
    pub weights: Vec<f32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Order {
    Spawn(Spawn),
    /// Sets variables of neurons whose models have them at the same places. Lists have one value for each of `neurons`.
    Set {
        neurons: Selection,
        ordinal: u32,
        settings: Vec<Setting>,
    },
    /// Replaces the external weights of neurons that have equally many, keeping that number.
    SetExternal {
        neurons: Selection,
        external: External,
    },
    /// Replaces the ascending ticks at which each listed `spike_source` neuron fires.
    SetSpikeTimes(Vec<(u32, Vec<u64>)>),
    Silence {
        neurons: NeuronSet,
        silenced: bool,
    },
    /// Moves neurons to stages below `u32::MAX`. Every zero-delay synapse must lead to a higher one.
    SetStages(Vec<(Range<u32>, u32)>),
    /// Replies [`Reply::Values`] with the present outputs of level sources, else [`Reply::Done`].
    Export(Export),
    /// Replies [`Reply::Count`] of the synapses made.
    Connect(Connect),
    /// Replies [`Reply::Count`] of the synapses removed.
    Disconnect(Scope),
    /// Replies [`Reply::Count`] of the synapses changed. Convolutions are left alone.
    Reweigh(Reweigh),
    /// Gives the convolution made by the edit `connect` a new kernel, drawn as the edit `ordinal`.
    /// Replies [`Reply::Count`] of its synapses.
    SetKernel {
        connect: u32,
        ordinal: u32,
        kernel: Values,
    },
    /// For every shard. Replies [`Reply::Count`] of the synapses removed.
    Terminate(NeuronSet),
    /// Replies [`Reply::Values`].
    Read {
        neurons: Selection,
        quantity: Quantity,
    },
    /// Replies [`Reply::Synapses`].
    List(List),
    /// Replies [`Reply::Advanced`].
    Advance(Advance),
    /// Returns the clock to 0 and every state variable to its model's default, and drops stimuli
    /// and signals in flight. Spawn's own initial state follows as [`Order::Set`].
    Reset,
    /// Changes the seed of all later draws.
    Seed(u64),
    /// Replies [`Reply::Saved`].
    Save,
    Restore(Restore),
    /// Replies [`Reply::Dumped`] with all the synapses of each source from `from.0` on, until there
    /// are at least `limit`, unless it is [`List::by_target`].
    Dump(List),
    /// Holds plastic synapses, or lets them learn. Replies [`Reply::Count`] of them.
    Hold {
        scope: Scope,
        held: bool,
    },
    /// For every shard. Replies [`Reply::Count`] of the synapses reached.
    Reward {
        reward: f32,
        targets: NeuronSet,
    },
    /// Replies [`Reply::Anatomy`].
    Survey(training::Survey),
    /// Works on a copy of some neurons, and changes none. Replies [`Reply::Learnt`].
    Learn(training::Learn),
    /// Replies [`Reply::Count`] of the synapses changed.
    Retune(training::Retune),
}

impl Order {
    /// Whether it leaves the network as it is.
    pub fn only_reads(&self) -> bool {
        matches!(
            self,
            Self::Read { .. }
                | Self::List(_)
                | Self::Dump(_)
                | Self::Save
                | Self::Survey(_)
                | Self::Learn(_)
        )
    }
    /// The synapses (made, removed) for each that the reply counts.
    pub fn effect_on_synapses(&self) -> (u64, u64) {
        match self {
            Self::Connect(_) => (1, 0),
            Self::Disconnect(_) | Self::Terminate(_) => (0, 1),
            _ => (0, 0),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Reply {
    Done,
    Count(u64),
    Values(Share),
    Synapses(Vec<Listed>),
    Advanced(Advanced),
    Saved(Box<Saved>),
    Dumped(Vec<Dumped>),
    Anatomy(training::Anatomy),
    Learnt(Box<training::Learnt>),
}

/// One shard's part of the values of a selection.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Share {
    /// The ascending positions, in the selection, of the living neurons that the shard hosts.
    pub positions: Vec<Range<u32>>,
    /// Their values in that order; for a probe, sample after sample.
    pub values: Vec<f32>,
}
