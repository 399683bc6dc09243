//! The rows to learn from, as sequences.

use std::ops::Range;

use crate::numeric::transpose::transpose;
use crate::order::training::Schedule;

#[derive(Clone, Default)]
pub struct Samples {
    values: Vec<f32>,
    pub targets: Vec<f32>,
}

impl Samples {
    pub fn append(&mut self, values: &[f32], targets: &[f32]) {
        self.values.extend_from_slice(values);
        self.targets.extend_from_slice(targets);
    }

    pub fn sequences(&self, schedule: &Schedule) -> usize {
        self.values.len() / (schedule.row_len * schedule.sequence)
    }

    /// Lays some ticks of some sequences out as `inputs[tick][place][lane]`. Spare lanes repeat the
    /// last sequence, so that they stay as finite as it does.
    pub fn lay_out(
        &self,
        schedule: &Schedule,
        sequences: &[u32],
        ticks: Range<usize>,
        lanes: usize,
        (inputs, scratch): (&mut Vec<f32>, &mut Vec<f32>),
    ) {
        let width = ticks.len() * schedule.row_len;
        scratch.clear();
        for lane in 0..lanes {
            let first =
                sequences[lane.min(sequences.len() - 1)] as usize * schedule.sequence + ticks.start;
            scratch.extend_from_slice(&self.values[first * schedule.row_len..][..width]);
        }
        inputs.resize(width * lanes, 0.0);
        transpose(scratch, width, inputs, lanes);
    }

    /// The targets of each sequence in one of its ticks, if that has any.
    pub fn targets_at(
        &self,
        schedule: &Schedule,
        sequences: &[u32],
        tick: usize,
        outputs: usize,
    ) -> impl Iterator<Item = &[f32]> {
        let (rows, first) =
            if schedule.last_only { (1, schedule.sequence - 1) } else { (schedule.sequence, 0) };
        let row = move |&sequence: &u32| Some(sequence as usize * rows + tick.checked_sub(first)?);
        sequences.iter().map_while(row).map(move |row| &self.targets[row * outputs..][..outputs])
    }
}
