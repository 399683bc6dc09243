//! What to read, record and sample.

use std::collections::BTreeMap;
use std::ops::Range;

use super::Plan;
use super::check::at_most;
use super::grid::call_ticks;
use super::limits::MAX_REPLY_VALUES;
use super::selector::Selected;
use super::settings::variable;
use crate::error::{Error, Result};
use crate::order::{NeuronSet, Quantity, Selection, ShardId};
use crate::proto::v1::{self as pb, run_request};

const OUTPUT: &str = "output";
const WEIGHTS: &str = "weights";

/// One quantity of some neurons of one group.
#[derive(Clone, Debug)]
pub struct Reading {
    /// The selector, for the reply.
    pub label: String,
    pub variable: String,
    pub neurons: Selection,
    pub quantity: Quantity,
    /// The values of each neuron.
    pub width: u32,
    pub spiking: bool,
    pub shards: Vec<ShardId>,
}

/// What a Run or a Watch reports.
#[derive(Clone, Debug, Default)]
pub struct Recording {
    /// One for each group, in order of creation.
    pub spikes: Vec<SpikeGroup>,
    /// Each with its interval in ticks.
    pub samples: Vec<(Reading, u64)>,
}

/// The neurons of one group whose spikes are recorded.
#[derive(Clone, Debug)]
pub struct SpikeGroup {
    pub label: String,
    /// The ordinal of the group's index 0.
    pub first: u32,
    pub neurons: NeuronSet,
}

impl Plan {
    pub fn read(&self, request: &pb::ReadRequest) -> Result<Vec<Reading>> {
        let selections = self.select_neurons(&request.neurons)?;
        let reading = |(selector, selected): (&String, _)| {
            self.reading(selector.clone(), selected, &request.variable)
        };
        let readings = request.neurons.iter().zip(selections).map(reading);
        let readings = readings.collect::<Result<Vec<_>>>()?;
        check_size("neurons", &readings, 1, "read them in several calls")?;
        Ok(readings)
    }

    pub fn run_ticks(&self, request: &pb::RunRequest) -> Result<u64> {
        match request.length {
            Some(run_request::Length::Ticks(ticks)) => call_ticks("ticks", ticks),
            Some(run_request::Length::DurationMs(ms)) => self.grid.whole_ticks("duration_ms", ms),
            None => Err(Error::invalid("duration_ms", "a run needs a length; give it, or ticks")),
        }
    }

    pub fn recording(
        &self,
        record: &[String],
        probes: &[pb::Probe],
        interval_ms: Option<f64>,
    ) -> Result<Recording> {
        let interval = self.interval(interval_ms, 1)?;
        let mut samples = Vec::new();
        let mut spiking: BTreeMap<u32, Vec<Range<u32>>> = BTreeMap::new();
        for (selector, selected) in record.iter().zip(self.select_each("record", record)?) {
            if selected.group.model().is_spiking() {
                let ranges = spiking.entry(selected.group.first).or_default();
                ranges.extend_from_slice(selected.neurons.ranges());
            } else {
                samples.push((self.output(selector.clone(), selected), interval));
            }
        }
        for (at, probe) in probes.iter().enumerate() {
            let sampled = self.probe(probe, interval);
            samples.push(sampled.map_err(|error| error.within(&format!("probes[{at}]")))?);
        }
        let field = if probes.is_empty() { "record" } else { "probes" };
        check_size(field, samples.iter().map(|(reading, _)| reading), 1, "sample fewer neurons")?;
        let group = |(first, ranges): (u32, Vec<_>)| {
            let label = self.title(&self.groups[&first]);
            SpikeGroup { label, first, neurons: ranges.into_iter().collect() }
        };
        Ok(Recording { spikes: spiking.into_iter().map(group).collect(), samples })
    }

    fn probe(&self, probe: &pb::Probe, default_interval: u64) -> Result<(Reading, u64)> {
        if probe.variable == WEIGHTS {
            return Err(Error::invalid("variable", "weights cannot be sampled; get them by Read"));
        }
        let selected = self.select("neurons", &probe.neurons)?;
        let reading = self.reading(probe.neurons.clone(), selected, &probe.variable)?;
        Ok((reading, self.interval(probe.interval_ms, default_interval)?))
    }

    fn interval(&self, ms: Option<f64>, default: u64) -> Result<u64> {
        match ms.map_or(Ok(default), |ms| self.grid.whole_ticks("interval_ms", ms))? {
            0 => Err(Error::invalid("interval_ms", "0 is no interval; give a tick or more")),
            ticks => Ok(ticks),
        }
    }

    pub(super) fn outputs(&self, field: &str, selectors: &[String]) -> Result<Vec<Reading>> {
        let selected = selectors.iter().zip(self.select_each(field, selectors)?);
        Ok(selected.map(|(selector, selected)| self.output(selector.clone(), selected)).collect())
    }

    pub(super) fn output(&self, label: String, selected: Selected) -> Reading {
        Reading {
            label,
            variable: OUTPUT.to_owned(),
            quantity: Quantity::Output,
            width: 1,
            spiking: selected.group.model().is_spiking(),
            shards: self.shards_of(&selected.neurons),
            neurons: selected.neurons,
        }
    }

    fn reading(&self, label: String, selected: Selected, name: &str) -> Result<Reading> {
        let group = &selected.group;
        let (quantity, width) = match name {
            "" | OUTPUT => return Ok(self.output(label, selected)),
            WEIGHTS => {
                group.check_takes_input("variable")?;
                (Quantity::Weights, group.inputs)
            }
            _ => {
                let found = variable(group.model(), name, &[OUTPUT, WEIGHTS]);
                (Quantity::Variable(found.map_err(|error| error.within("variable"))?), 1)
            }
        };
        Ok(Reading { variable: name.to_owned(), quantity, width, ..self.output(label, selected) })
    }
}

/// Refuses readings of which `rows` would not fit a reply.
pub(super) fn check_size<'a>(
    field: &str,
    readings: impl IntoIterator<Item = &'a Reading>,
    rows: u32,
    cure: &str,
) -> Result<()> {
    let size = |reading: &Reading| u64::from(reading.neurons.len()) * u64::from(reading.width);
    let values = readings.into_iter().map(size).sum::<u64>().saturating_mul(rows.into());
    at_most(field, values, MAX_REPLY_VALUES, "values in one reply", cure)
}
