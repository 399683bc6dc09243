//! Which samples are learnt from, and which are held out to test on.

use crate::{
    cli::{Result, console},
    formats::samples::Samples,
    numeric::random::{Draws, Purpose},
};

const DEFAULT_SHARE: f64 = 0.2;
/// With fewer samples, as in a truth table, each is needed and a test would tell little.
const FEWEST_TO_SPLIT: usize = 25;

/// Positions of samples, in the file's order.
pub struct Split {
    pub training: Vec<usize>,
    pub test: Vec<usize>,
}

impl Split {
    pub fn at(first_test: usize, samples: &Samples) -> Self {
        Self { training: (0..first_test).collect(), test: (first_test..samples.count()).collect() }
    }

    /// Holds out the same share of each class, or of each range of the first target.
    pub fn drawn(samples: &Samples, share: Option<f64>, seed: u64) -> Result<Self> {
        let count = samples.count();
        if share.is_none() && count < FEWEST_TO_SPLIT {
            console::remark("note", "the samples are few, so none is held out; --test-share does");
            return Ok(Self::at(count, samples));
        }
        let share = share.unwrap_or(DEFAULT_SHARE);
        let mut dice = Draws::new(seed, Purpose::Split, u32::MAX).stream(0);
        let target = |sample| samples.targets_of((sample + 1) * samples.sequence_length - 1)[0];
        let mut order: Vec<_> = (0..count).map(|it| (target(it), dice.word(), it)).collect();
        order.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        // Where all targets differ, only this offset lets the seed change the choice.
        let offset = dice.unit();
        let due = |place: usize| (place as f64 * share + offset) as usize;
        let mut is_test = vec![false; count];
        for (place, (.., sample)) in order.into_iter().enumerate() {
            is_test[sample] = due(place + 1) > due(place);
        }
        let (test, training): (Vec<_>, Vec<_>) = (0..count).partition(|&sample| is_test[sample]);
        if training.is_empty() || (test.is_empty() && share > 0.0) {
            return Err(format!(
                "--test-share: {share} of {} leaves none to {} on; change it, or pass 0 for no test",
                console::counted(count, "sample"),
                if test.is_empty() { "test" } else { "train" }
            )
            .into());
        }
        Ok(Self { training, test })
    }
}
