//! Divides the rows of a batch among idle cores.
//!
//! No row depends on another, and only the last leaves a trace. So copies of the shard, which share
//! its synapses, take the earlier rows while it takes the later ones.

use super::{Job, MAX_ROWS, Phase, Shard};
use crate::{
    numeric::{crew, lines::LANES},
    order::Advance,
};

/// Roughly the nanoseconds of work that repay a copy, and more for each cell that it has.
const WORK_PER_COPY: u64 = 200_000;
const WORK_PER_CELL: u64 = 200;
const FEWEST_ROWS: u64 = 2 * LANES as u64;

impl Shard {
    /// Makes several steps at once, if that pays. Returns whether it did.
    #[inline]
    pub(super) fn share_rows(&mut self, advance: &Advance, job: &mut Job) -> bool {
        if !advance.batched || !self.exchange.is_alone() {
            return false;
        }
        let left = advance.start + advance.ticks - self.now;
        let hands = (1 + crew::idle() as u64).min(left / FEWEST_ROWS).max(1);
        let rows = (left / hands).next_multiple_of(LANES as u64).min(MAX_ROWS);
        let copies = hands.min(left.div_ceil(rows)) - 1;
        let cells = u64::from(self.neurons.levels.cells.roster.len());
        let pays = copies > 0 && rows * self.row_cost >= WORK_PER_COPY + cells * WORK_PER_CELL;
        if pays {
            self.step_with_copies(advance, job, copies, rows);
        }
        pays
    }

    fn step_with_copies(&mut self, advance: &Advance, job: &mut Job, copies: u64, rows: u64) {
        // Leaves the last step's lanes out of the copies, and what has been sampled so far.
        self.neurons.levels.begin_step(1);
        let samples = job.result.samples.iter_mut();
        let mut sampled: Vec<_> = samples.map(|share| std::mem::take(&mut share.values)).collect();
        let mut understudies = Vec::new();
        let mut rooms = std::mem::take(&mut self.understudies_rooms.0);
        rooms.resize_with(rooms.len().max(copies as usize), Default::default);
        for room in &mut rooms[..copies as usize] {
            let mut copy = self.clone();
            copy.neurons.levels.swap_room(room);
            understudies.push((copy, job.clone()));
            self.resume(self.now + rows);
        }
        // The shard itself comes first, so that its own thread, which has it in cache, takes it.
        let others = understudies.iter_mut().map(|(shard, job)| (shard, job));
        let work = (rows * (copies + 1) * self.row_cost) as usize;
        crew::share(
            work,
            std::iter::once((&mut *self, &mut *job)).chain(others),
            |(shard, job)| {
                shard.step_alone(advance, job, rows);
            },
        );
        for done in understudies.iter().map(|(_, job)| job).chain([&*job]) {
            sampled
                .iter_mut()
                .zip(&done.result.samples)
                .for_each(|(all, share)| all.extend(&share.values));
        }
        job.result.samples.iter_mut().zip(sampled).for_each(|(share, all)| share.values = all);
        for ((copy, other), room) in understudies.iter_mut().zip(&mut rooms) {
            job.note(other.result.fault);
            copy.neurons.levels.swap_room(room);
        }
        self.understudies_rooms.0 = rooms;
    }

    fn step_alone(&mut self, advance: &Advance, job: &mut Job, rows: u64) {
        let mut outcome = self.begin_step(advance, job, rows);
        while let (Ok(()), Phase::Stages(shift)) = (outcome, job.phase) {
            outcome = self.next_stage(advance, job, shift, &mut |_, _, _| {});
        }
        outcome.and_then(|()| self.end_step(advance, job)).expect("a shard alone waits for nobody");
    }
}
