//! Random numbers and class labels for generated data.

use neurond::numeric::random::{Draws, Purpose, Stream};

pub fn random(seed: u64) -> Stream {
    // No edit has the ordinal 0, so these draws are unrelated to the network's.
    Draws::new(seed, Purpose::Wiring, 0).stream(0)
}

pub fn one_hot(class: u32, classes: u32) -> impl Iterator<Item = f32> {
    (0..classes).map(move |other| f32::from(other == class))
}

/// The position of the greatest value, unless several share it.
pub fn winner(values: &[f32]) -> Option<u32> {
    let greatest = values.iter().copied().reduce(f32::max)?;
    let mut winners = (0..).zip(values).filter(|(_, value)| **value == greatest);
    winners.next().filter(|_| winners.next().is_none()).map(|(position, _)| position)
}

/// The share of the outcomes that are true.
pub fn share(outcomes: impl IntoIterator<Item = bool>) -> f64 {
    let outcomes: Vec<_> = outcomes.into_iter().collect();
    outcomes.iter().filter(|&&outcome| outcome).count() as f64 / outcomes.len() as f64
}
