//! The order that moves time.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{NeuronSet, Quantity, Selection, Share};

/// Runs the ticks `start + 1 ..= start + ticks`: the grant of a horizon.
///
/// Shards that exchange signals all get the same Advance, and get no other order until all have
/// replied. A shard may be left out if its last reply was `quiet`, it has had no order but reads
/// since, it hosts no neuron named here and it exchanges signals with no shard that takes part.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Advance {
    pub start: u64,
    /// May be 0, to hand over an input that waits for the next tick, or just to `release`.
    pub ticks: u64,
    /// Takes many ticks at once. Only for an input of one row a tick, in a network with no spiking
    /// or leaky neuron, no delay and no shard that is `lingering`, and not for [`InputKind::Speak`].
    pub batched: bool,
    pub input: Option<Input>,
    /// Whether a Pass ends with the last tick, so that its neurons return to their models.
    pub release: bool,
    /// The neurons whose spikes to report.
    pub spikes: NeuronSet,
    pub probes: Vec<Probe>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum InputKind {
    Pass,
    Stimulate,
    /// Stimulate with a source.
    Speak {
        source: u32,
        spiking: bool,
    },
}

/// The rows of a Pass or Stimulate that begin within one Advance.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Input {
    pub kind: InputKind,
    /// Where targets overlap, the last wins.
    pub targets: Vec<InputTarget>,
    /// Whole rows, at least one.
    pub values: Arc<[f32]>,
    pub row_len: u32,
    /// Row `r` takes effect when the clock stands at `at + r * ticks_per_row`.
    pub at: u64,
    /// With 0 there is one row, and the Advance has no ticks.
    pub ticks_per_row: u64,
}

/// Neurons of one group. The values of the one at position `p` begin at `offset + p * stride`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct InputTarget {
    pub neurons: Selection,
    pub offset: u32,
    /// 0 where one neuron's values serve all.
    pub stride: u32,
}

/// Samples neurons of one group after each tick `t` with `t % interval == phase`, or once in an
/// Advance without ticks.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Probe {
    pub neurons: Selection,
    pub quantity: Quantity,
    pub interval: u64,
    pub phase: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Spike {
    pub tick: u64,
    pub neuron: u32,
}

/// A state became NaN or infinite. The neuron was put back to rest, and the shard went on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Fault {
    pub tick: u64,
    pub neuron: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Advanced {
    /// Ascending.
    pub spikes: Vec<Spike>,
    /// All the spikes, reported or not.
    pub fired: u64,
    /// One for each probe.
    pub samples: Vec<Share>,
    /// The least, if any.
    pub fault: Option<Fault>,
    /// Further ticks would change nothing here.
    pub quiet: bool,
    /// A value spoken for a source, or passed for the next tick, still stands here.
    pub lingering: bool,
}
