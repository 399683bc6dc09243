//! Spikes at given ticks. They are looked up and never consumed, so a reset replays them.

use std::collections::BTreeMap;
use std::ops::Range;

#[derive(Clone, Default)]
pub struct Schedule {
    /// The number of spikes by tick and slot.
    spikes: BTreeMap<(u64, u32), u32>,
    /// The ticks of each slot, as far as the last that has any.
    ticks: Vec<Box<[u64]>>,
}

impl Schedule {
    pub fn replace(&mut self, slot: u32, ticks: &[u64]) {
        self.clear(slot..slot + 1);
        if ticks.is_empty() {
            return;
        }
        for &tick in ticks {
            *self.spikes.entry((tick, slot)).or_default() += 1;
        }
        self.ticks.resize(self.ticks.len().max(slot as usize + 1), Box::default());
        self.ticks[slot as usize] = ticks.into();
    }

    pub fn of(&self, slot: u32) -> &[u64] {
        self.ticks.get(slot as usize).map_or(&[], |ticks| ticks)
    }

    pub fn clear(&mut self, slots: Range<u32>) {
        for slot in slots.start..slots.end.min(self.ticks.len() as u32) {
            for tick in std::mem::take(&mut self.ticks[slot as usize]) {
                self.spikes.remove(&(tick, slot));
            }
        }
    }

    pub fn truncate(&mut self, len: u32) {
        self.clear(len..u32::MAX);
        self.ticks.truncate(len as usize);
        self.ticks.shrink_to(2 * self.ticks.len());
    }

    /// The slots of a range that fire in a tick, each with its number of spikes.
    pub fn due(&self, tick: u64, slots: Range<u32>) -> impl Iterator<Item = (u32, u32)> {
        let due = self.spikes.range((tick, slots.start)..(tick, slots.end));
        due.map(|(&(_, slot), &count)| (slot, count))
    }
}
