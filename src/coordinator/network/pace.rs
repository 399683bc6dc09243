//! Ties a started network's clock to the wall clock.

use std::time::Duration;

use tokio::time::Instant;

use super::clock::{Due, Mover};

/// The wall time between grants to a network that keeps up.
const GRANT_SECONDS: f64 = 0.001;
/// Ticks fall due between grants, and timers are this coarse, so this much is not lag.
const SLACK_SECONDS: f64 = 0.003;
/// The most wall time whose ticks are left for the next Pass or Stimulate.
const RESERVE_SECONDS: f64 = 0.002;
/// The lag, in wall time, that is worth a warning, and the least time between two.
const WARNING_SECONDS: f64 = 0.1;
const WARNING_INTERVAL: Duration = Duration::from_secs(10);

pub struct Pace {
    pub speed: f64,
    ticks_per_second: f64,
    /// A moment, and the tick at which the clock stood then.
    origin: (Instant, u64),
    /// The owed ticks that the free clock leaves alone. A client that steps in a loop finds its
    /// ticks owed already, where it would otherwise wait for a timer at every step.
    reserve: u64,
    pub max_lag_ticks: u64,
    last_warning: Option<Instant>,
}

impl Pace {
    pub fn new(speed: f64, dt_ms: f64, now: u64) -> Self {
        let (ticks_per_second, origin) = (speed * 1000.0 / dt_ms, (Instant::now(), now));
        Self { speed, ticks_per_second, origin, reserve: 0, max_lag_ticks: 0, last_warning: None }
    }

    /// Carries on from this tick, owing nothing.
    pub fn restart(&mut self, now: u64) {
        self.origin = (Instant::now(), now);
    }

    fn ticks_in(&self, seconds: f64) -> u64 {
        (seconds * self.ticks_per_second) as u64
    }

    /// The ticks whose time has come.
    fn owed(&self, now: u64) -> u64 {
        let (moment, tick) = self.origin;
        self.ticks_in(moment.elapsed().as_secs_f64()).saturating_sub(now - tick)
    }

    pub fn lag_ticks(&self, now: u64) -> u64 {
        self.owed(now).saturating_sub(self.ticks_in(SLACK_SECONDS) + 1 + self.reserve)
    }

    /// How many of the `wanted` ticks may run, or when to ask again.
    pub fn allow(&mut self, now: u64, wanted: u64, mover: Mover) -> Due {
        let left_alone = match mover {
            Mover::Free => self.reserve,
            Mover::Feed | Mover::Apply => {
                self.reserve = self.ticks_in(RESERVE_SECONDS).min(2 * wanted);
                0
            }
        };
        let least = self.ticks_in(GRANT_SECONDS).clamp(1, wanted);
        let owed = self.owed(now).saturating_sub(left_alone);
        if owed >= least {
            return Due::Now(owed.min(wanted));
        }
        let (moment, tick) = self.origin;
        let seconds = (now + least + left_alone - tick) as f64 / self.ticks_per_second;
        // The microsecond outweighs rounding, so the ticks are owed on waking.
        Due::Later(Some(moment + Duration::from_secs_f64(seconds + 1e-6)))
    }

    /// Takes note of the present lag, and returns it if a warning is due.
    pub fn note_lag(&mut self, now: u64) -> Option<u64> {
        let lag = self.lag_ticks(now);
        self.max_lag_ticks = self.max_lag_ticks.max(lag);
        let warns = lag > self.ticks_in(WARNING_SECONDS)
            && self.last_warning.is_none_or(|last| last.elapsed() >= WARNING_INTERVAL);
        warns.then(|| {
            self.last_warning = Some(Instant::now());
            lag
        })
    }
}
