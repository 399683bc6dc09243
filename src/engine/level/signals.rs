//! Carries a source's new output to its taps, and wakes the cells that read them.

use super::{
    Levels,
    lanes::Series,
    taps::{Arrival, Spoken},
};
use crate::engine::pattern::{NONE, Weights};

impl Levels {
    /// Lets the delayed values that are due arrive.
    #[inline]
    pub fn begin_tick(&mut self, tick: u64) {
        self.wave += 1;
        self.cells.begin_tick();
        let Some(due) = self.taps.calendar.take(tick) else { return };
        for &Arrival { tap, value } in &due {
            self.taps.in_flight[tap as usize] -= 1;
            let sent = tick - u64::from(self.taps.taps[tap as usize].delay);
            self.arrive(tap, value, Series::default(), sent);
            self.taps.recycle_if_idle(tap);
        }
        self.taps.calendar.recycle(due);
    }

    /// Takes what a source emitted in the tick `sent`: a level for each row, or 1 for a spike.
    #[inline]
    pub fn hear(&mut self, source: u32, sent: u64, rows: &[f32]) {
        if !self.taps.of(source).is_empty() {
            let series = self.lanes.keep(rows);
            self.spread(source, sent, rows[rows.len() - 1], series);
        }
    }

    pub(super) fn spread(&mut self, source: u32, sent: u64, value: f32, series: Series) {
        for index in 0..self.taps.of(source).len() {
            let tap = self.taps.of(source)[index];
            if self.taps.taps[tap as usize].delay == 0 {
                self.arrive(tap, value, series, sent);
            } else {
                self.taps.send(tap, sent, value);
            }
        }
    }

    fn arrive(&mut self, tap: u32, value: f32, series: Series, sent: u64) {
        if self.taps.taps[tap as usize].spiking {
            self.taps.value[tap as usize] += value;
            self.taps.pulsed.push(tap);
        } else {
            (self.taps.value[tap as usize], self.taps.series[tap as usize]) = (value, series);
            if !self.taps.spoken.is_empty()
                && let Some(cells) = self.taps.spoken.get_mut(&tap)
            {
                cells.retain(|_, spoken| sent <= spoken.since);
                if cells.is_empty() {
                    self.taps.spoken.remove(&tap);
                }
            }
        }
        self.wake_readers(tap);
    }

    fn wake_readers(&mut self, tap: u32) {
        let (tap, cells) = (&self.taps.taps[tap as usize], &mut self.cells);
        tap.readers.iter().for_each(|reader| cells.mark(reader.cell));
        for &(block, row) in &tap.blocks {
            let (wave, woken) = &mut self.woken[block as usize];
            let pattern =
                &self.blocks[block as usize].as_ref().expect("a tap's blocks are open").pattern;
            if std::mem::replace(wave, self.wave) != self.wave {
                *woken = 0;
            }
            if *woken == usize::MAX {
                continue;
            }
            // A convolution wakes just the cells in reach, until they are a good part of all.
            let is_few = *woken < pattern.targets.len() / 4;
            if matches!(pattern.weights, Weights::Kernel { .. }) && is_few {
                pattern.fan_out(row, |_, cell, _| {
                    cells.mark(cell);
                    *woken += 1;
                });
            } else {
                let targets = pattern.targets.iter().filter(|&&cell| cell != NONE);
                targets.for_each(|&cell| cells.mark(cell));
                *woken = usize::MAX;
            }
        }
    }

    /// A spike is a level for one tick only.
    #[inline]
    pub(super) fn clear_pulses(&mut self) {
        if self.taps.pulsed.is_empty() {
            return;
        }
        self.wave += 1;
        for tap in std::mem::take(&mut self.taps.pulsed) {
            // The tap may have been closed, and its id reused, since a spike was spoken on it.
            if self.taps.taps[tap as usize].spiking {
                self.taps.value[tap as usize] = 0.0;
                self.taps.spoken.remove(&tap);
                self.wake_readers(tap);
            }
        }
    }

    /// Speaks for `source`, from `tick` on, to each target neuron that `value_for` has a value for.
    pub fn speak(&mut self, source: u32, tick: u64, value_for: impl Fn(u32) -> Option<f32>) {
        let mut reached: Vec<_> = self.outgoing(source).iter().map(|s| (s.tap, s.cell)).collect();
        reached.sort_unstable();
        reached.dedup();
        for (tap, cell) in reached {
            let Some(value) = value_for(self.cells.neuron[cell as usize]) else { continue };
            let cells = self.taps.spoken.entry(tap).or_default();
            let spoken = cells.entry(cell).or_insert(Spoken { value: 0.0, since: tick });
            if self.taps.taps[tap as usize].spiking {
                spoken.value += 1.0;
                self.taps.pulsed.push(tap);
            } else {
                *spoken = Spoken { value, since: tick };
            }
            self.cells.mark(cell);
        }
    }

    /// Makes what was spoken for the passed sources yield to whatever they emit after `now`.
    pub fn note_passed(&mut self, is_passed: impl Fn(u32) -> bool, now: u64) {
        for (&tap, cells) in &mut self.taps.spoken {
            if is_passed(self.taps.taps[tap as usize].source) {
                cells.values_mut().for_each(|spoken| spoken.since = spoken.since.min(now));
            }
        }
    }
}
