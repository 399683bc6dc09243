//! Level neurons and the synapses that carry levels.
//!
//! Only cells whose inputs changed are recomputed, but each of those is recomputed whole, so
//! skipping never changes a bit.

mod anatomy;
mod blocks;
mod cells;
mod convolve;
mod evaluate;
mod lanes;
mod saved;
mod signals;
mod taps;
mod wiring;

pub use cells::{Duty, Traits};
pub use lanes::{MAX_ROWS, Signal};
pub use wiring::Found;

use super::{
    paged::Paged,
    sharing::{Shared, Spare},
};
use cells::{ANNOUNCE, Cells, KEPT, PASSED};
use lanes::Lanes;
use taps::Taps;
use wiring::{Block, Inputs};

#[derive(Clone, Default)]
pub struct Levels {
    pub cells: Cells,
    pub taps: Taps,
    /// The cells whose new outputs the tick has yet to hand on.
    pub emitted: Vec<u32>,
    inputs: Shared<Paged<Inputs>>,
    blocks: Shared<Vec<Option<Block>>>,
    /// For each block: the last wave in which a tap changed, and the synapses woken in that wave.
    woken: Vec<(u64, usize)>,
    free_blocks: Vec<u32>,
    lanes: Lanes,
    scratch: Spare<evaluate::Scratch>,
    /// Counts the stages run and ticks begun, to tell when a block must be woken again.
    wave: u64,
    /// Passed until the call ends.
    passed: Vec<u32>,
    /// Passed for the next tick only.
    passed_once: Vec<u32>,
}

/// The memory that a step works in.
#[derive(Default)]
pub struct Room {
    scratch: evaluate::Scratch,
    lanes: Vec<f32>,
}

impl Levels {
    /// Only between steps.
    pub fn swap_room(&mut self, room: &mut Room) {
        std::mem::swap(&mut self.scratch.0, &mut room.scratch);
        self.lanes.swap_room(&mut room.lanes);
    }

    /// Starts a step of one tick, or of several taken as a batch.
    #[inline]
    pub fn begin_step(&mut self, rows: usize) {
        self.lanes.begin(rows);
    }

    /// A cell's output in each row of the present step.
    pub fn output(&self, slot: u32) -> Signal<'_> {
        self.lanes.signal(self.lanes.cells.get(slot).output, self.cells.output[slot as usize])
    }

    /// Sets a cell's stimulus for each row of the step.
    pub fn stimulate(&mut self, slot: u32, rows: &[f32]) {
        self.cells.stimulus[slot as usize] = rows[rows.len() - 1];
        if rows.len() > 1 {
            self.lanes.cells.get_mut(slot).stimulus = self.lanes.keep(rows);
        }
        self.cells.flags[slot as usize] &= !KEPT;
        self.cells.mark(slot);
    }

    /// Sets a cell's output for each row of the step, and on until [`Self::release`].
    pub fn pass(&mut self, slot: u32, rows: &[f32], next_tick_only: bool) {
        self.cells.extra.get_mut(slot).held = rows[rows.len() - 1];
        if rows.len() > 1 {
            self.lanes.cells.get_mut(slot).held = self.lanes.keep(rows);
        }
        if self.cells.flags[slot as usize] & PASSED == 0 {
            if next_tick_only { &mut self.passed_once } else { &mut self.passed }.push(slot);
        } else if !next_tick_only && !self.passed_once.is_empty() {
            // It may be waiting in the other list, and this call outlasts that.
            self.passed.push(slot);
        }
        self.cells.flags[slot as usize] |= PASSED | ANNOUNCE;
        self.cells.mark(slot);
    }

    /// Ends a Pass.
    pub fn release(&mut self) {
        std::mem::take(&mut self.passed).into_iter().for_each(|slot| self.unpass(slot));
    }

    fn unpass(&mut self, slot: u32) {
        let isolated =
            self.inputs.get(slot).synapses == 0 && *self.cells.roster.spike_inputs.get(slot) == 0;
        let flags = &mut self.cells.flags[slot as usize];
        *flags &= !PASSED;
        if isolated {
            *flags |= KEPT;
        } else {
            self.cells.mark(slot);
        }
    }

    #[inline]
    pub fn finish_tick(&mut self) {
        self.cells.close_stages();
        self.clear_pulses();
        if !self.passed_once.is_empty() {
            self.passed.sort_unstable();
            for slot in std::mem::take(&mut self.passed_once) {
                if self.passed.binary_search(&slot).is_err() {
                    self.unpass(slot);
                }
            }
        }
    }

    /// Removes cells, and counts the level synapses and the spike synapses that led to them.
    pub fn retire(&mut self, slots: std::ops::Range<u32>) -> (u64, u64) {
        self.passed_once.retain(|slot| !slots.contains(slot));
        let level_inputs = slots.clone().map(|slot| self.cut_incoming(slot)).sum();
        (level_inputs, self.cells.retire(slots))
    }

    /// Whether further ticks would change nothing.
    pub fn is_quiet(&self) -> bool {
        self.cells.is_settled() && self.taps.calendar.is_empty()
    }

    /// Whether something stands that a batch could not take lane by lane.
    pub fn is_lingering(&self) -> bool {
        !self.passed_once.is_empty() || !self.taps.spoken.is_empty()
    }

    pub fn reset(&mut self) {
        self.cells.reset();
        self.taps.reset();
        self.passed.clear();
        self.passed_once.clear();
    }
}
