//! The rule of plastic synapses, and their saved state.

use serde::{Deserialize, Serialize};

use super::Floats;

/// `docs/learning.md` gives the rule.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stdp {
    pub tau_plus_ms: f64,
    pub tau_minus_ms: f64,
    pub learning_rate: f64,
    pub alpha: f64,
    pub mu_plus: f64,
    pub mu_minus: f64,
    /// Not 0.
    pub w_max: f64,
    pub tau_eligibility_ms: Option<f64>,
}

/// A spike of a target, with the trace of its spikes up to and including that one.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Post(pub u64, pub f32);

/// What all the synapses of one Connect, source and delay know of that source.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Pre {
    /// When its last spike that has arrived left, and the trace of its spikes then.
    pub last: u64,
    pub trace: f32,
    /// The targets' spikes that count at or before this tick have been counted.
    pub settled: u64,
}

/// Some of the plastic synapses of one Connect, with their state.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Learned {
    pub connect: u32,
    /// By target.
    pub posts: Vec<(u32, Vec<Post>)>,
    pub strands: Vec<LearnedStrand>,
}

impl Learned {
    /// About its size when stored.
    pub fn bytes(&self) -> usize {
        self.strands.iter().map(|strand| 100 + 8 * strand.targets.len()).sum()
    }
}

/// Synapses of one source and delay, in order of creation.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LearnedStrand {
    pub source: u32,
    pub delay: u32,
    pub pre: Pre,
    pub targets: Vec<u32>,
    /// The ascending places of those that are held.
    pub held: Vec<u32>,
    pub weights: Floats,
    /// Empty unless the rule is reward-modulated.
    pub eligibility: Floats,
}
