//! Gives generated pairs their weights and delays.

use super::rules::{Fan, Targets};
use crate::{
    numeric::random::{Draws, Purpose, Sampler},
    order::{Connect, Delays, Distribution, MAX_DELAY_TICKS, Values},
};

/// The weights and delays of one [`Fan`] at a time.
pub struct Attributes<'a> {
    pub weights: Vec<f32>,
    pub delays: Vec<u32>,
    connect: &'a Connect,
    targets: &'a Targets,
    draws: Draws,
    weight_sampler: Option<Sampler>,
    delay_sampler: Option<Sampler>,
    neurons: Vec<u32>,
    repeats: Vec<u32>,
    weight_words: Vec<u32>,
    delay_words: Vec<u32>,
    unrounded: Vec<f32>,
}

impl<'a> Attributes<'a> {
    pub fn new(connect: &'a Connect, seed: u64, targets: &'a Targets) -> Self {
        Self {
            weights: Vec::new(),
            delays: Vec::new(),
            connect,
            targets,
            draws: Draws::new(seed, Purpose::Weight, connect.ordinal),
            weight_sampler: sampler(&connect.weights),
            delay_sampler: match &connect.delays {
                Delays::Drawn(distribution) => Some(Sampler::new(distribution)),
                _ => None,
            },
            neurons: Vec::new(),
            repeats: Vec::new(),
            weight_words: Vec::new(),
            delay_words: Vec::new(),
            unrounded: Vec::new(),
        }
    }

    pub fn fill(&mut self, fan: &Fan<'_>) {
        let count = fan.members.len();
        if self.weight_sampler.is_some() || self.delay_sampler.is_some() {
            self.draw_words(fan);
        }
        self.weights.clear();
        match &self.connect.weights {
            Values::Same(weight) => self.weights.resize(count, *weight as f32),
            Values::Listed(list) => {
                self.weights.extend(fan.places.iter().map(|&place| list[place as usize] as f32));
            }
            Values::Drawn(_) => self.weights.resize(count, 0.0),
        }
        if let Some(sampler) = &self.weight_sampler {
            sampler.fill(&self.weight_words, &mut self.weights);
        }
        self.delays.clear();
        match &self.connect.delays {
            Delays::Same(delay) => self.delays.resize(count, *delay),
            Delays::Listed(list) => {
                self.delays.extend(fan.places.iter().map(|&place| list[place as usize]));
            }
            Delays::Drawn(_) => self.unrounded.resize(count, 0.0),
        }
        if let Some(sampler) = &self.delay_sampler {
            sampler.fill(&self.delay_words, &mut self.unrounded);
            let least = self.connect.least_delay;
            let round = |ticks: &f32| ((ticks + 0.5) as u32).max(least).min(MAX_DELAY_TICKS);
            self.delays.extend(self.unrounded.iter().map(round));
        }
    }

    /// Keys each synapse by its two neurons and by what tells it from parallel ones.
    fn draw_words(&mut self, fan: &Fan<'_>) {
        self.neurons.clear();
        self.neurons.extend(fan.members.iter().map(|&m| self.targets.neurons[m as usize]));
        self.repeats.clear();
        if fan.places.is_empty() {
            let (mut previous, mut repeat) = (None, 0);
            self.repeats.extend(fan.members.iter().map(|&member| {
                repeat = if previous.replace(member) == Some(member) { repeat + 1 } else { 0 };
                repeat
            }));
        } else {
            self.repeats.extend(fan.places);
        }
        self.weight_words.resize(fan.members.len(), 0);
        self.delay_words.resize(fan.members.len(), 0);
        let (weights, delays) = (&mut self.weight_words, &mut self.delay_words);
        self.draws.synapse_words(fan.source, &self.neurons, &self.repeats, weights, delays);
    }
}

fn sampler(values: &Values) -> Option<Sampler> {
    match values {
        Values::Drawn(distribution) => Some(Sampler::new(distribution)),
        _ => None,
    }
}

/// The new weight of the pair (source, target) that has the given place in an Update's list.
pub fn new_weights(values: &Values, seed: u64, ordinal: u32) -> impl Fn(u32, u32, usize) -> f32 {
    let (draws, sampler) = (Draws::new(seed, Purpose::Weight, ordinal), sampler(values));
    move |source, target, place| match (values, &sampler) {
        (Values::Same(weight), _) => *weight as f32,
        (Values::Listed(list), _) => list[place] as f32,
        (Values::Drawn(_), sampler) => {
            let (mut word, mut weight) = ([0], [0.0]);
            draws.synapse_words(source, &[target], &[0], &mut word, &mut [0]);
            sampler.iter().for_each(|sampler| sampler.fill(&word, &mut weight));
            weight[0]
        }
    }
}

/// A convolution's kernel of `len` weights.
pub fn kernel(values: &Values, seed: u64, ordinal: u32, len: usize) -> Vec<f32> {
    let drawn = |distribution: &Distribution| {
        let mut drawn = Vec::new();
        Draws::new(seed, Purpose::Kernel, ordinal).values(distribution, 0..len as u32, &mut drawn);
        drawn
    };
    let narrow = |list: &[f64]| list.iter().map(|&weight| weight as f32).collect();
    match values {
        Values::Same(weight) => vec![*weight as f32; len],
        Values::Listed(list) => narrow(list),
        Values::Drawn(distribution) => narrow(&drawn(distribution)),
    }
}
