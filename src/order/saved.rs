//! A shard's state in terms that hold on any placement.
//!
//! Checkpoints store these types by their field names, so a change here needs a migration.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Learned, NeuronSet, Selection, Spike};

/// One number for each neuron of a cohort.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Column {
    Same(f64),
    Singles(Vec<f32>),
    Doubles(Vec<f64>),
}

impl Column {
    /// The smallest form that keeps every bit.
    pub fn new(values: &[f64]) -> Self {
        let first = values.first().copied().unwrap_or_default();
        if values.iter().all(|value| value.to_bits() == first.to_bits()) {
            Self::Same(first)
        } else if values.iter().all(|&value| f64::from(value as f32).to_bits() == value.to_bits()) {
            Self::Singles(values.iter().map(|&value| value as f32).collect())
        } else {
            Self::Doubles(values.to_vec())
        }
    }

    pub fn get(&self, position: u32) -> f64 {
        match self {
            Self::Same(value) => *value,
            Self::Singles(values) => values[position as usize].into(),
            Self::Doubles(values) => values[position as usize],
        }
    }
}

/// The column of a cohort of level neurons that holds their outputs.
pub const OUTPUT_COLUMN: &str = "output";

/// Living neurons that are all level neurons, or all of one spiking model.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Cohort {
    pub neurons: Selection,
    /// Parameters and state, by name.
    pub columns: BTreeMap<String, Column>,
    /// External weights, each with the neurons that have them, unless they are the default.
    pub external: Vec<(Selection, Vec<f32>)>,
    pub spike_ticks: Vec<(u32, Vec<u64>)>,
    /// The charges of a neuron's stores in order of creation, unless all are empty.
    pub charges: Vec<(u32, Vec<f32>)>,
}

/// What a source has emitted that has not yet come through one delay.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Echo {
    pub source: u32,
    pub delay: u32,
    /// The value before the first change.
    pub before: f32,
    /// (tick sent, value), oldest first.
    pub changes: Vec<(u64, f32)>,
}

/// A value spoken for a source on level synapses of one delay, made by the Connect `newest` or before.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SpokenLevel {
    pub newest: u32,
    pub source: u32,
    pub target: u32,
    pub delay: u32,
    pub value: f32,
    pub since: u64,
}

/// A spike spoken for a source, to arrive in the next tick on the synapses made by the Connect
/// `newest` or before.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct SpokenSpike {
    pub source: u32,
    pub newest: u32,
    pub targets: NeuronSet,
}

/// Everything on its way between neurons.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Signals {
    /// The spikes that have yet to arrive somewhere, ascending.
    pub spikes: Vec<Spike>,
    /// By ascending source and delay, one for each.
    pub echoes: Vec<Echo>,
    /// By ascending `newest`, then source.
    pub spoken_levels: Vec<SpokenLevel>,
    pub spoken_spikes: Vec<SpokenSpike>,
}

impl Signals {
    /// Joins the views of several shards, each of which knows what is still to reach its own neurons.
    pub fn merge(views: impl IntoIterator<Item = Self>) -> Self {
        let (mut all, mut spikes) = (Self::default(), Vec::new());
        for view in views {
            spikes.extend(view.spikes.chunk_by(|a, b| a == b).map(|same| (same[0], same.len())));
            all.echoes.extend(view.echoes);
            all.spoken_levels.extend(view.spoken_levels);
            all.spoken_spikes.extend(view.spoken_spikes);
        }
        all.spikes = repeat_each_by_its_greatest_count(spikes);
        // A younger synapse waits for only the last of the changes that an older one waits for.
        all.echoes.sort_by_key(|echo| (echo.source, echo.delay, usize::MAX - echo.changes.len()));
        all.echoes.dedup_by_key(|echo| (echo.source, echo.delay));
        all.spoken_levels.sort_by_key(|spoken| (spoken.newest, spoken.source, spoken.target));
        all
    }
}

/// A neuron may fire several times in a tick, and each witness counts those same spikes.
pub fn repeat_each_by_its_greatest_count(mut counted: Vec<(Spike, usize)>) -> Vec<Spike> {
    counted.sort_unstable();
    let greatest = counted.chunk_by(|a, b| a.0 == b.0).filter_map(<[_]>::last);
    greatest.flat_map(|&(spike, count)| std::iter::repeat_n(spike, count)).collect()
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Saved {
    pub cohorts: Vec<Cohort>,
    pub signals: Signals,
    pub learned: Vec<Learned>,
}

/// The steps that bring empty shards to a saved state. In order: Spawn and Silence, `Begin`, every
/// `Neurons`, then each order that shaped the synapses after its own `Date`, every `Learned`,
/// and `Finish`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Restore {
    Begin {
        now: u64,
        signals: Signals,
        /// The outputs of level neurons that are not 0, by ascending neuron.
        outputs: Vec<(u32, f32)>,
    },
    Neurons(Cohort),
    /// When the next order first landed, and the seed at that time.
    Date {
        tick: u64,
        seed: u64,
    },
    Learned(Learned),
    Finish {
        seed: u64,
    },
}

/// A stored synapse, with what fixes its place in its target's sum.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Dumped {
    /// The ordinal of its Connect; 0 where that no longer matters.
    pub connect: u32,
    /// Ascending in order of creation, among the synapses of that Connect whose order matters.
    pub place: u32,
    pub synapse: super::Listed,
}
