//! Orders about training: describing the neurons, working on a copy of them, and taking the result.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Combine, Floats, InputTarget, ModelId, NeuronSet, Order};

/// The most sequences of a batch that are computed together.
pub const MOST_LANES: usize = 128;

/// Asks for the level neurons among `neurons`, with the synapses into those that are not `passed`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Survey {
    pub neurons: NeuronSet,
    pub passed: NeuronSet,
    pub stimulated: NeuronSet,
    /// Past this many synapses the reply holds only their number.
    pub most_synapses: u64,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Anatomy {
    pub units: Vec<Unit>,
    /// Each with the ordinal of its Connect.
    pub kernels: Vec<(u32, Vec<f32>)>,
    pub synapses: u64,
}

/// One level neuron, in terms that do not depend on how a shard stores it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Unit {
    pub neuron: u32,
    pub model: ModelId,
    pub activation: ModelId,
    pub combine: Combine,
    pub bias: f32,
    pub shape: f32,
    pub stimulus: f32,
    /// A leaky neuron's share of the way to its input in a tick.
    pub gain: f32,
    /// The output of a neuron that is silenced or keeps a passed value.
    pub constant: Option<f32>,
    /// The first neuron of its softmax group.
    pub softmax: Option<u32>,
    pub hears_spikes: bool,
    /// Of a stimulated neuron only.
    pub external: Vec<f32>,
    /// In order of creation.
    pub inflows: Vec<Inflow>,
}

/// The synapses that one Connect gave one neuron, in order of creation.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Inflow {
    pub connect: u32,
    pub sources: Vec<u32>,
    pub delays: Vec<u32>,
    /// Empty for a convolution.
    pub weights: Vec<f32>,
    /// For a convolution: each synapse's place in the kernel.
    pub elements: Vec<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Method {
    Sgd { momentum: f32 },
    Adam { beta1: f64, beta2: f64, epsilon: f32 },
    Perceptron,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Loss {
    Squared,
    /// Over one whole softmax group.
    Categorical,
    /// Of each sigmoid output.
    Binary,
}

/// What to train.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Blueprint {
    pub anatomy: Anatomy,
    /// Where targets overlap, the last wins.
    pub inputs: Vec<InputTarget>,
    pub passed: NeuronSet,
    /// Living, and none twice.
    pub outputs: Vec<u32>,
    /// (sources, targets). Without sources, all of the targets' own parameters too.
    pub frozen: Vec<(Option<NeuronSet>, NeuronSet)>,
    pub method: Method,
}

/// Why a blueprint cannot be trained.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Refusal {
    HearsSpikes(u32),
    NoSlope(u32),
    /// It is passed or constant, and the rest of its softmax group is not.
    SplitSoftmax(u32),
    NoInputReached,
    AllFrozen,
    DelaysTooLong,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Outline {
    /// Equal for blueprints whose optimiser's state means the same.
    pub fingerprint: u64,
    pub neurons: u64,
    pub longest_delay: u64,
    pub is_recurrent: bool,
}

/// When a row counts as classed right.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Classes {
    /// The output with the target 1 is the greatest.
    Greatest,
    /// Each output is on its target's side of this.
    Sides(f32),
}

/// How to train.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Schedule {
    pub loss: Loss,
    pub classes: Option<Classes>,
    pub row_len: usize,
    pub sequence: usize,
    /// At most `sequence`.
    pub window: usize,
    /// Whether only a sequence's last row has targets.
    pub last_only: bool,
    pub batch: usize,
    pub learning_rate: f32,
    pub weight_decay: f32,
    pub clip_norm: f32,
    /// `None` keeps the order.
    pub seed: Option<u64>,
    /// The network's count of epochs before the first, and after the last.
    pub epochs: std::ops::Range<u64>,
    /// The loss above which training has diverged, if an earlier attempt has fixed it.
    pub ceiling: Option<f32>,
    pub moments: Option<Moments>,
}

/// An optimiser's state. Checkpoints store it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Moments {
    pub fingerprint: u64,
    pub steps: u64,
    pub first: Floats,
    pub second: Floats,
}

/// The steps of a training on one shard, in this order. `Work` and `Lesson` repeat.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Learn {
    /// Replies [`Learnt::Built`].
    Build(Box<Blueprint>),
    /// Appends to the samples.
    Samples {
        validation: bool,
        values: Arc<[f32]>,
        targets: Arc<[f32]>,
    },
    /// Replies [`Learnt::Ceiling`].
    Start(Box<Schedule>),
    /// Replies [`Learnt::Worked`] after some milliseconds.
    Work,
    /// Replies [`Learnt::Lesson`].
    Lesson,
    End,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Learnt {
    Done,
    Built(Result<Outline, Refusal>),
    Ceiling(f32),
    /// The epochs finished, and whether the one after them has diverged.
    Worked(Vec<Epoch>, bool),
    Lesson(Lesson),
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Score {
    pub loss: f64,
    pub accuracy: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Epoch {
    pub training: Score,
    pub validation: Option<Score>,
}

/// What the last finished epoch left. The log stores it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Lesson {
    /// Each with the neurons whose shards must take it.
    pub orders: Vec<(NeuronSet, Order)>,
    pub moments: Moments,
    /// The network's count of epochs.
    pub epochs: u64,
}

/// New weights for all the level synapses that one Connect gave some neurons.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Retune {
    pub connect: u32,
    pub sheets: Vec<Sheet>,
}

/// Targets that have the same sources, in order of creation. Some may since have been terminated.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Sheet {
    pub sources: Vec<u32>,
    pub targets: Vec<u32>,
    /// Target by target.
    pub weights: Floats,
}
