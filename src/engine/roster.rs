//! Which slots of a family's arrays are in use.

use std::ops::Range;

use rangemap::RangeSet;

use super::paged::Paged;

/// Free ranges tried before the arrays grow, which bounds the cost of a Spawn.
const FITS_TRIED: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Active,
    Silenced,
    Dead,
}

#[derive(Clone, Default)]
pub struct Roster {
    pub status: Vec<Status>,
    /// The synapses that deliver spikes to each slot.
    pub spike_inputs: Paged<u32>,
    /// Dead, but perhaps still the target of stored synapses.
    retired: RangeSet<u32>,
    free: RangeSet<u32>,
}

impl Roster {
    pub fn len(&self) -> u32 {
        self.status.len() as u32
    }

    #[inline]
    pub fn is_alive(&self, slot: u32) -> bool {
        self.status.get(slot as usize).is_some_and(|&status| status != Status::Dead)
    }

    /// Finds room for `count` neurons side by side.
    pub fn enrol(&mut self, count: u32) -> Range<u32> {
        let fit = self.free.iter().take(FITS_TRIED).find(|gap| gap.end - gap.start >= count);
        let Some(start) = fit.map(|gap| gap.start) else {
            let start = self.len();
            self.status.resize((start + count) as usize, Status::Active);
            return start..start + count;
        };
        self.free.remove(start..start + count);
        self.status[start as usize..][..count as usize].fill(Status::Active);
        start..start + count
    }

    /// Marks slots dead, and returns the number of spike synapses that led to them.
    pub fn retire(&mut self, slots: Range<u32>) -> u64 {
        self.status[slots.start as usize..slots.end as usize].fill(Status::Dead);
        self.retired.insert(slots.clone());
        slots.map(|slot| u64::from(self.spike_inputs.take(slot, |&count| count == 0))).sum()
    }

    /// Frees the retired slots, once no synapse leads to them. The arrays may then be shorter.
    pub fn reclaim(&mut self) {
        self.free.extend(std::mem::take(&mut self.retired));
        if let Some(tail) = self.free.last().filter(|gap| gap.end == self.len()).cloned() {
            shorten(&mut self.status, tail.start);
            self.free.remove(tail);
        }
    }
}

/// Truncates a column, and returns its memory if most of it is unused.
pub fn shorten<T>(column: &mut Vec<T>, len: u32) {
    column.truncate(len as usize);
    column.shrink_to(2 * len as usize);
}
