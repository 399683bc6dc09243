//! What a network did, on one axis of time.

use std::ops::Range;

use super::{
    axis::{Timeline, widened},
    spikes::Spikes,
    traces::{Source, Traces},
};
use crate::proto::v1 as pb;

/// More marks than these would hide the data.
const MAX_RESETS_MARKED: usize = 100;

#[derive(Default)]
pub struct Activity {
    pub spikes: Spikes,
    pub traces: Traces,
    /// The network's clock, as last told.
    clock_ms: f64,
    /// The time that resets have taken off that clock.
    undone_ms: f64,
    resets_ms: Vec<f64>,
    /// On the figure's axis.
    span_ms: Option<Range<f64>>,
}

impl Activity {
    /// To be called as a Run, Pass or Stimulate begins, so that trials are laid end to end.
    pub fn resume(&mut self, start_ms: f64) {
        if start_ms < self.clock_ms {
            if self.resets_ms.len() < MAX_RESETS_MARKED {
                self.resets_ms.push(self.clock_ms + self.undone_ms);
            }
            self.undone_ms += self.clock_ms - start_ms;
        }
        self.reach(start_ms);
    }

    /// One message of a Run, which records so many neurons of each spiking group.
    pub fn add_records(&mut self, message: &pb::RunResponse, recorded: &[(String, u32)]) {
        let span_ms = self.clock_ms + self.undone_ms..message.time_ms + self.undone_ms;
        self.spikes.declare(recorded, span_ms);
        for spikes in &message.spikes {
            for (time_ms, &index) in spikes.times_ms.iter().zip(&spikes.indices) {
                self.spikes.add(&spikes.group, index, time_ms + self.undone_ms);
            }
        }
        // The neurons that are drawn are all in the first part of a sample.
        for samples in message.samples.iter().filter(|samples| samples.offset == 0) {
            let source = Source::Sampled(samples.variable.clone());
            let Some(trace) = self.traces.find(&samples.neurons, source) else { continue };
            let rows = split(&samples.values, samples.times_ms.len());
            for (time_ms, values) in samples.times_ms.iter().zip(rows) {
                trace.add(time_ms + self.undone_ms, values);
            }
        }
        self.reach(message.time_ms);
    }

    /// What a Pass or Stimulate was given, and what it answered.
    pub fn add_rows(
        &mut self,
        span_ms: Range<f64>,
        rows: u32,
        given: &pb::Output,
        outputs: &[pb::Output],
    ) {
        if span_ms.is_empty() {
            return;
        }
        self.resume(span_ms.start);
        let row_ms = (span_ms.end - span_ms.start) / f64::from(rows);
        let start_ms = span_ms.start + self.undone_ms;
        let answered = outputs.iter().map(|output| (Source::Answered, output));
        for (source, output) in [(Source::Given, given)].into_iter().chain(answered) {
            let Some(trace) = self.traces.find(&output.neurons, source) else { continue };
            for (row, values) in split(&output.values, rows as usize).enumerate() {
                for edge in [row, row + 1] {
                    trace.add(start_ms + edge as f64 * row_ms, values);
                }
            }
        }
        self.reach(span_ms.end);
    }

    /// One row of a spike file, which tells neither when its run began nor how large its groups are.
    pub fn add_listed_spike(&mut self, group: &str, index: u32, time_ms: f64) {
        self.spikes.are_overlaid |= time_ms < self.clock_ms;
        self.spikes.note_gap(time_ms - self.clock_ms);
        self.spikes.add(group, index, time_ms);
        self.span_ms.get_or_insert(0.0..0.0);
        self.reach(time_ms);
    }

    pub fn is_empty(&self) -> bool {
        self.span_ms.is_none()
    }

    fn reach(&mut self, clock_ms: f64) {
        self.clock_ms = clock_ms;
        let time_ms = clock_ms + self.undone_ms;
        let span = self.span_ms.get_or_insert(time_ms..time_ms);
        span.end = span.end.max(time_ms);
    }

    pub(super) fn timeline(&self) -> Timeline<'_> {
        let span_ms = widened(self.span_ms.clone().unwrap_or_default());
        Timeline { span_ms, resets_ms: &self.resets_ms }
    }
}

fn split(values: &[f32], rows: usize) -> impl Iterator<Item = &[f32]> {
    values.chunks((values.len() / rows.max(1)).max(1))
}
