//! A Connect's delays, from milliseconds to ticks.

use super::check::{refuse, show};
use super::grid::Grid;
use super::limits::MAX_DELAY_TICKS;
use super::values::{Bounds, ListShape};
use crate::error::Result;
use crate::order::{Delays, Distribution, Values};
use crate::proto::v1::connect_request::Delays as Given;

impl Grid {
    pub fn delays(self, given: Option<&Given>, spiking: bool, shape: &ListShape) -> Result<Delays> {
        let (field, delays) = match given {
            None => return Ok(Delays::Same(spiking.into())),
            Some(Given::DelayMs(ms)) => ("delay_ms", self.delay(*ms).map(Delays::Same)),
            Some(Given::DelayTicks(ticks)) => {
                ("delay_ticks", self.short_enough((*ticks).into()).map(Delays::Same))
            }
            Some(Given::DelayMsFrom(distribution)) => {
                let tails = (self.dt_ms / 2.0, self.time_ms(MAX_DELAY_TICKS.into()));
                let max = tails.1 + self.dt_ms / 2.0;
                let bounds = Bounds { min: 0.0, max, unit: "ms", tails, ..Bounds::WEIGHT };
                ("delay_ms_from", bounds.values(distribution, shape).and_then(|ms| self.ticks(ms)))
            }
        };
        delays.map_err(|error| error.within(field))
    }

    fn ticks(self, ms: Values) -> Result<Delays> {
        // Half a tick may divide to a hair less, which would round to none.
        let in_ticks = |min: f64, max: f64| {
            if self.nearest_tick(min)? == 0 {
                return refuse(format!(
                    "a draw of {} ms would round to no tick; give a min of at least {} ms",
                    show(min),
                    show(self.dt_ms / 2.0)
                ));
            }
            self.delay(max)?;
            Ok(((min / self.dt_ms).max(0.5), (max / self.dt_ms).max(0.5)))
        };
        Ok(match ms {
            Values::Same(ms) => Delays::Same(self.delay(ms)?),
            Values::Drawn(Distribution::Uniform { min, max }) => {
                let (min, max) = in_ticks(min, max)?;
                Delays::Drawn(Distribution::Uniform { min, max })
            }
            Values::Drawn(Distribution::Normal { mean, std, min, max }) => {
                let (min, max) = in_ticks(min, max)?;
                let (mean, std) = (mean / self.dt_ms, std / self.dt_ms);
                Delays::Drawn(Distribution::Normal { mean, std, min, max })
            }
            Values::Listed(list) => {
                let delay = |(at, ms)| {
                    self.delay(ms).map_err(|error| error.within(&format!("list.values[{at}]")))
                };
                Delays::Listed(list.into_iter().enumerate().map(delay).collect::<Result<_>>()?)
            }
        })
    }

    fn delay(self, ms: f64) -> Result<u32> {
        let ticks = self.nearest_tick(ms)?;
        if ticks == 0 && ms > 0.0 {
            return refuse(format!(
                "{} ms rounds to no tick; give 0, at least {} ms, or use a shorter dt_ms",
                show(ms),
                show(self.dt_ms / 2.0)
            ));
        }
        self.short_enough(ticks)
    }

    fn short_enough(self, ticks: u64) -> Result<u32> {
        if ticks > MAX_DELAY_TICKS.into() {
            let longest = show(self.time_ms(MAX_DELAY_TICKS.into()));
            return refuse(format!(
                "a delay of {ticks} ticks is too long; give at most {MAX_DELAY_TICKS} ticks \
                 ({longest} ms)"
            ));
        }
        Ok(ticks as u32)
    }
}

/// Turns a list of equal delays into one, which shards store more compactly.
pub(super) fn simplify(delays: Delays) -> Delays {
    match &delays {
        Delays::Listed(ticks) if ticks.windows(2).all(|two| two[0] == two[1]) => {
            Delays::Same(ticks.first().copied().unwrap_or_default())
        }
        _ => delays,
    }
}

/// No synapse gets a shorter delay.
pub(super) fn least(delays: &Delays) -> u32 {
    match delays {
        Delays::Same(ticks) => *ticks,
        Delays::Drawn(Distribution::Uniform { min, .. } | Distribution::Normal { min, .. }) => {
            ((min + 0.5) as u32).min(MAX_DELAY_TICKS)
        }
        Delays::Listed(ticks) => ticks.iter().copied().min().unwrap_or_default(),
    }
}
