//! Taps: what a source looks like through a delay. Level synapses read taps, never sources, so a
//! remote source and a local one are alike, and a delayed value costs only when it changes.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::lanes::Series;
use crate::engine::{calendar::Calendar, paged::Paged, sharing::Shared};

/// Existing taps tried for sharing, which bounds the cost of a new synapse.
const SHARES_TRIED: usize = 64;

/// A stored synapse that reads a tap: its cell, and its place among the cell's inputs.
#[derive(Clone, Copy)]
pub struct Reader {
    pub cell: u32,
    pub place: u32,
    /// The ordinal of the Connect that made it.
    pub connect: u32,
}

#[derive(Clone, Default)]
pub struct Tap {
    pub source: u32,
    pub delay: u32,
    /// The value is the number of spikes that arrive in this tick.
    pub spiking: bool,

    pub readers: Vec<Reader>,
    /// (block, row) for each block that reads it.
    pub blocks: SmallVec<[(u32, u32); 2]>,
}

impl Tap {
    pub fn is_read(&self) -> bool {
        !self.readers.is_empty() || !self.blocks.is_empty()
    }
}

#[derive(Clone, Copy)]
pub struct Arrival {
    pub tap: u32,
    pub value: f32,
}

/// A value spoken for a source, on its synapses to one cell.
#[derive(Clone, Copy)]
pub struct Spoken {
    pub value: f32,
    /// It yields to what the source emits after this tick.
    pub since: u64,
}

#[derive(Clone, Default)]
pub struct Taps {
    pub taps: Shared<Vec<Tap>>,
    /// The values on their way through each tap's delay.
    pub in_flight: Vec<u32>,
    pub value: Vec<f32>,
    pub series: Vec<Series>,
    pub calendar: Calendar<Arrival>,
    /// By tap, then by cell. No inner map is empty.
    pub spoken: FxHashMap<u32, FxHashMap<u32, Spoken>>,
    /// The spiking taps to clear when the tick ends.
    pub pulsed: Vec<u32>,
    by_source: Shared<Paged<SmallVec<[u32; 2]>>>,
    free: Vec<u32>,
}

impl Taps {
    #[inline]
    pub fn of(&self, source: u32) -> &[u32] {
        self.by_source.get(source)
    }

    /// A tap for a new synapse, which reads `output` now. Only a restored synapse has changes
    /// `pending`, as (tick sent, value). An existing tap serves if just those are on their way to it
    /// and nothing is spoken over it.
    pub fn open(
        &mut self,
        source: u32,
        delay: u32,
        spiking: bool,
        output: f32,
        pending: &[(u64, f32)],
    ) -> u32 {
        let serves = |&&id: &&u32| {
            let tap = &self.taps[id as usize];
            tap.delay == delay
                && self.in_flight[id as usize] == pending.len() as u32
                && !self.spoken.contains_key(&id)
        };
        if let Some(&id) = self.of(source).iter().rev().take(SHARES_TRIED).find(serves) {
            return id;
        }
        let id = self.free.pop().unwrap_or_else(|| {
            self.taps.push(Tap::default());
            self.in_flight.push(0);
            self.value.push(0.0);
            self.series.push(Series::default());
            self.taps.len() as u32 - 1
        });
        self.taps[id as usize] = Tap { source, delay, spiking, ..Tap::default() };
        pending.iter().for_each(|&(sent, value)| self.send(id, sent, value));
        (self.value[id as usize], self.series[id as usize]) = (output, Series::default());
        self.by_source.get_mut(source).push(id);
        id
    }

    /// Puts a value on its way through a tap's delay.
    #[inline]
    pub fn send(&mut self, id: u32, sent: u64, value: f32) {
        let tap = &self.taps[id as usize];
        self.in_flight[id as usize] += 1;
        self.calendar.file(sent + u64::from(tap.delay), Arrival { tap: id, value });
    }

    /// Called when a tap loses a reader; the last one closes it.
    pub fn release(&mut self, id: u32) {
        let tap = &mut self.taps[id as usize];
        if tap.is_read() {
            return;
        }
        tap.readers = Vec::new();
        let siblings = self.by_source.get_mut(tap.source);
        siblings.retain(|sibling| *sibling != id);
        if siblings.is_empty() {
            self.by_source.take(tap.source, SmallVec::is_empty);
        }
        self.spoken.remove(&id);
        self.recycle_if_idle(id);
    }

    /// A closed tap's id is reused only when no arrival names it any more.
    pub fn recycle_if_idle(&mut self, id: u32) {
        if self.in_flight[id as usize] == 0 && !self.taps[id as usize].is_read() {
            self.free.push(id);
        }
    }

    pub fn unspeak(&mut self, id: u32, cell: u32) {
        if let Some(cells) = self.spoken.get_mut(&id) {
            cells.remove(&cell);
            if cells.is_empty() {
                self.spoken.remove(&id);
            }
        }
    }

    pub fn reset(&mut self) {
        for id in 0..self.taps.len() {
            if std::mem::take(&mut self.in_flight[id]) > 0 {
                self.recycle_if_idle(id as u32);
            }
        }
        self.value.fill(0.0);
        self.calendar = Calendar::default();
        self.spoken.clear();
        self.pulsed.clear();
    }
}
