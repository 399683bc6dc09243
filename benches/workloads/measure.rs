//! Clocks and statistics.

use std::time::Instant;

use neurond::numeric::random::{Draws, Purpose, Stream};

pub fn seconds(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64()
}

/// The seconds that each of several calls took, ascending.
pub struct Times(Vec<f64>);

impl Times {
    /// Makes `warm_up` calls, then `count` that are timed. Each gets its number, from 0.
    pub fn of(warm_up: usize, count: usize, mut call: impl FnMut(usize)) -> Self {
        (0..warm_up).for_each(&mut call);
        (warm_up..warm_up + count).map(|number| seconds(|| call(number))).collect()
    }

    /// Makes 20 calls to warm up, then calls for one second.
    pub fn for_a_second(mut call: impl FnMut()) -> Self {
        (0..20).for_each(|_| call());
        let start = Instant::now();
        std::iter::from_fn(|| (start.elapsed().as_secs() == 0).then(|| seconds(&mut call)))
            .collect()
    }

    pub fn per_second(&self) -> f64 {
        self.0.len() as f64 / self.total()
    }

    pub fn total(&self) -> f64 {
        self.0.iter().sum()
    }

    pub fn percentile_ms(&self, percent: usize) -> f64 {
        1e3 * self.0[(self.0.len() * percent / 100).min(self.0.len() - 1)]
    }
}

impl FromIterator<f64> for Times {
    fn from_iter<I: IntoIterator<Item = f64>>(times: I) -> Self {
        let mut times: Vec<_> = times.into_iter().collect();
        times.sort_by(f64::total_cmp);
        Self(times)
    }
}

/// The benchmarks' own random numbers.
pub fn random() -> Stream {
    Draws::new(1, Purpose::Wiring, 0).stream(0)
}

pub fn uniform_values(count: usize) -> Vec<f32> {
    let mut stream = random();
    (0..count).map(|_| stream.unit() as f32).collect()
}
