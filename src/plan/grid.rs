//! Milliseconds to ticks and back.

use serde::{Deserialize, Serialize};

use super::check::{at_most, refuse, show};
use super::limits::{MAX_CALL_TICKS, MAX_DT_MS, MIN_DT_MS};
use crate::error::{Error, Result};

/// More than the relative error of dividing two decimal numbers in binary.
const DIVISION_ERROR: f64 = 4.0 * f64::EPSILON;
/// How far from a whole number of ticks a duration may lie, as after a client's own arithmetic.
const GRID_TOLERANCE_TICKS: f64 = 1e-6;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Grid {
    pub dt_ms: f64,
    /// A tick as a whole number over a power of ten, where it is one, so that times round once.
    fraction: (f64, f64),
}

impl Grid {
    pub fn new(dt_ms: f64) -> Result<Self> {
        if !(MIN_DT_MS..=MAX_DT_MS).contains(&dt_ms) {
            let (given, min, max) = (show(dt_ms), show(MIN_DT_MS), show(MAX_DT_MS));
            let message = format!("{given} is out of range; give from {min} to {max} ms");
            return Err(Error::invalid("dt_ms", message));
        }
        let fraction = (0..=9)
            .map(|digits| f64::from(10_u32.pow(digits)))
            .map(|power| ((dt_ms * power).round(), power))
            .find(|(whole, power)| whole / power == dt_ms)
            .unwrap_or((dt_ms, 1.0));
        Ok(Self { dt_ms, fraction })
    }

    pub fn time_ms(self, tick: u64) -> f64 {
        tick as f64 * self.fraction.0 / self.fraction.1
    }

    /// The nearest tick, halves up. 0.15 is half-way at a tick of 0.1, though not in binary.
    pub fn nearest_tick(self, ms: f64) -> Result<u64> {
        if !(ms.is_finite() && ms >= 0.0) {
            return refuse(format!("{} is not a time; give a finite 0 or more ms", show(ms)));
        }
        Ok((ms / self.dt_ms * (1.0 + DIVISION_ERROR) + 0.5) as u64)
    }

    /// The ticks of a duration that must lie on the grid.
    pub fn whole_ticks(self, field: &str, ms: f64) -> Result<u64> {
        let ticks = self.nearest_tick(ms).map_err(|error| error.within(field))?;
        call_ticks(field, ticks)?;
        let exact = ms / self.dt_ms;
        let on_grid = (exact - ticks as f64).abs() <= GRID_TOLERANCE_TICKS + exact * DIVISION_ERROR;
        if on_grid && (ticks > 0 || ms == 0.0) {
            return Ok(ticks);
        }
        let message = format!(
            "{} ms is not a whole number of ticks of {} ms; the nearest is {} ms",
            show(ms),
            show(self.dt_ms),
            show(self.time_ms(ticks.max(1)))
        );
        Err(Error::invalid(field, message))
    }
}

/// Checks the ticks of one call.
pub(super) fn call_ticks(field: &str, ticks: u64) -> Result<u64> {
    at_most(field, ticks, MAX_CALL_TICKS, "ticks", "ask for a shorter time").map(|()| ticks)
}
