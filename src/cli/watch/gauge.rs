//! The activity of one selection, measured on a bounded number of its neurons.

use std::collections::VecDeque;

use crate::{order::Selection, proto::v1 as pb};

/// The updates that a sparkline shows.
const HISTORY: usize = 24;

#[derive(Default)]
pub struct Gauge {
    /// The selector, as the user would write it.
    pub name: String,
    /// The name that its spikes bear.
    group: String,
    /// The neurons that are measured, in order. Empty if none is living.
    pub indices: Vec<u32>,
    /// Whether the selection has more than those.
    pub is_sample: bool,
    pub is_spiking: bool,
    spikes: u64,
    /// The mean rate in Hz or the mean level, if the latest update gave one.
    pub mean: Option<f64>,
    pub levels: Vec<f32>,
    pub history: VecDeque<f64>,
}

impl Gauge {
    pub fn new(name: &str, page: &pb::ListNeuronsResponse, models: &[pb::Model]) -> Self {
        let first = page.neurons.first().cloned().unwrap_or_default();
        Self {
            name: name.to_owned(),
            group: first.group,
            indices: page.neurons.iter().map(|neuron| neuron.index).collect(),
            is_sample: !page.next_page_token.is_empty(),
            is_spiking: models.iter().any(|model| model.spiking && model.name == first.model),
            ..Default::default()
        }
    }

    /// A selector of the neurons that are measured.
    pub fn selector(&self) -> String {
        let selection: Selection = self.indices.iter().map(|&index| index..index + 1).collect();
        let ranges =
            selection.ranges().iter().map(|range| format!("{}:{}", range.start, range.end));
        format!("{}[{}]", self.group, ranges.collect::<Vec<_>>().join(","))
    }

    pub fn count(&mut self, spikes: &pb::Spikes) {
        if spikes.group == self.group {
            let own = spikes.indices.iter().filter(|it| self.indices.binary_search(it).is_ok());
            self.spikes += own.count() as u64;
        }
    }

    /// Turns what was gathered during `heard_ms` of simulated time into a mean.
    pub fn settle(&mut self, heard_ms: f64) {
        let neurons = self.indices.len() as f64;
        let spikes = std::mem::take(&mut self.spikes) as f64;
        self.mean = match self.is_spiking {
            true => (heard_ms > 0.0).then(|| spikes * 1000.0 / (neurons * heard_ms)),
            false => (!self.levels.is_empty())
                .then(|| self.levels.iter().copied().map(f64::from).sum::<f64>() / neurons),
        };
    }

    pub fn remember(&mut self) {
        self.history.extend(self.mean);
        if self.history.len() > HISTORY {
            self.history.pop_front();
        }
    }

    pub fn forget(&mut self) {
        self.spikes = 0;
        self.history.clear();
    }
}
