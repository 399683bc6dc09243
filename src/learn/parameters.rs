//! Every weight and bias of the trained part, as one vector.

use std::ops::Range;

/// What the optimiser does with a parameter.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Frozen,
    Weight,
    /// Does not decay.
    Bias,
}

impl Class {
    pub fn unless_frozen(self, is_frozen: bool) -> Self {
        if is_frozen { Self::Frozen } else { self }
    }
}

#[derive(Clone, Default)]
pub struct Parameters {
    pub values: Vec<f32>,
    /// The places that are not frozen, ascending.
    pub trained: Vec<(Range<usize>, Class)>,
    /// Of what each place means. It is stored, so the function must not change.
    pub fingerprint: u64,
}

impl Parameters {
    /// Appends one, which `name` tells from all others, and returns its place.
    #[inline]
    pub fn push(&mut self, value: f32, class: Class, name: [u32; 3]) -> usize {
        let place = self.values.len();
        self.values.push(value);
        match self.trained.last_mut() {
            _ if class == Class::Frozen => {}
            Some((places, last)) if places.end == place && *last == class => places.end += 1,
            _ => self.trained.push((place..place + 1, class)),
        }
        let pair = |high: u32, low: u32| u64::from(high) << 32 | u64::from(low);
        self.mix(pair(name[0], name[1]));
        self.mix(pair(name[2], class as u32));
        place
    }

    /// Appends zeros up to that length. Their gradient is 0, so they may join a trained stretch.
    pub fn pad(&mut self, len: usize) {
        if let Some((places, _)) =
            self.trained.last_mut().filter(|it| it.0.end == self.values.len())
        {
            places.end = len;
        }
        self.values.resize(len, 0.0);
        self.mix(len as u64);
    }

    pub fn mix(&mut self, word: u64) {
        self.fingerprint =
            (self.fingerprint.rotate_left(23) ^ word).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    }

    /// The trained parts of some places.
    pub fn trained_within(
        &self,
        places: Range<usize>,
    ) -> impl Iterator<Item = (Range<usize>, Class)> {
        within(&self.trained, places)
    }
}

pub fn within(
    trained: &[(Range<usize>, Class)],
    places: Range<usize>,
) -> impl Iterator<Item = (Range<usize>, Class)> {
    let later = &trained[trained.partition_point(|(part, _)| part.end <= places.start)..];
    let clip = move |(part, class): &(Range<usize>, Class)| {
        (part.start.max(places.start)..part.end.min(places.end), *class)
    };
    later.iter().map(clip).take_while(|(part, _)| !part.is_empty())
}
