//! Sizes horizons: long enough to hide the round trip, short enough that calls do not wait.

use std::time::Duration;

/// The wall time that one horizon should take.
const TARGET: Duration = Duration::from_millis(4);
/// Over a slow link the target is this many round trips, up to `SLOW_TARGET`.
const ROUND_TRIPS: u32 = 4;
const SLOW_TARGET: Duration = Duration::from_millis(50);
/// The size while the cost of a tick is unknown.
const FIRST_TICKS: u64 = 16;
/// Fewer rows than this would waste the dense kernels.
const LEAST_BATCH: u64 = 256;
/// The outputs that a batch may keep on the shards: one for each neuron and row.
const BATCH_OUTPUTS: u64 = 1 << 25;
/// The most that one measurement multiplies the size by.
const GROWTH: u64 = 4;

/// The ticks that fit in the target even if every neuron fires once in each. Measurements include
/// the time spent queueing behind other networks, and shortening a cheap horizon only adds to that.
pub fn surely_cheap_ticks(neurons: u32, synapses: u64, shards: usize) -> u64 {
    let exchange_ns = if shards > 1 { 100_000 } else { 0 };
    let tick_ns = 200 + 20 * u64::from(neurons) + 2 * synapses + exchange_ns;
    TARGET.as_nanos() as u64 / tick_ns
}

pub struct Horizons {
    ticks: u64,
    batched_ticks: u64,
    /// The quickest horizon since one that had a single tick: about the cost of asking at all.
    round_trip: Option<Duration>,
}

impl Default for Horizons {
    fn default() -> Self {
        Self { ticks: FIRST_TICKS, batched_ticks: LEAST_BATCH, round_trip: None }
    }
}

impl Horizons {
    pub fn size(&self) -> u64 {
        self.ticks
    }

    pub fn batch_size(&self, neurons: u32) -> u64 {
        let fitting = (BATCH_OUTPUTS / u64::from(neurons.max(1))).max(FIRST_TICKS);
        // A shard holds only part of a long batch at a time, so only short ones need the bound.
        if fitting < LEAST_BATCH { fitting } else { self.batched_ticks.max(LEAST_BATCH) }
    }

    /// Starts small again, after an edit that may have made ticks much dearer.
    pub fn forget_cost(&mut self) {
        self.ticks = self.ticks.min(FIRST_TICKS);
        self.batched_ticks = LEAST_BATCH;
    }

    pub fn measure(&mut self, batched: bool, ticks: u64, elapsed: Duration) {
        self.round_trip = match self.round_trip {
            // At the smallest size, the link or the nodes may have become slower than they were.
            Some(least) if self.ticks > 1 => Some(least.min(elapsed)),
            _ => (ticks == 1).then_some(elapsed),
        };
        let target = (self.round_trip.unwrap_or_default() * ROUND_TRIPS).clamp(TARGET, SLOW_TARGET);
        let fitting = (ticks as f64 * target.div_duration_f64(elapsed)) as u64;
        let size = if batched { &mut self.batched_ticks } else { &mut self.ticks };
        *size = if elapsed <= target {
            fitting.min(ticks * GROWTH).max(*size)
        } else if ticks < *size {
            // One hiccup in a short step should not split the next into several round trips.
            fitting.max(*size / 2)
        } else {
            fitting.max(1)
        };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn settled_size(round_trip_us: u64, tick_us: u64) -> u64 {
        let mut horizons = Horizons::default();
        horizons.measure(false, 1, Duration::from_micros(tick_us));
        for _ in 0..50 {
            let ticks = horizons.size();
            horizons.measure(false, ticks, Duration::from_micros(round_trip_us + ticks * tick_us));
        }
        horizons.size()
    }

    #[test]
    fn the_size_follows_the_cost_of_a_tick() {
        assert_eq!(settled_size(0, 10), 400);
        assert_eq!(settled_size(0, 500), 8);
        assert_eq!(settled_size(0, 100_000), 1);
    }

    #[test]
    fn a_link_that_turns_slow_does_not_shrink_horizons_to_one_tick() {
        assert!(settled_size(6_000, 50) > 300);
    }
}
