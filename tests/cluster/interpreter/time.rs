//! Pass, Stimulate and Run: the calls that move the clock.

use std::collections::{BTreeMap, BTreeSet};

use neurond::proto::v1 as pb;
use serde_json::{Value, json};
use tonic::Code;

use super::{Body, Network, Refusal, Result};

/// A call that met a value that is not finite ends at a multiple of this.
const FAULT_TICKS: u64 = 1000;

/// The fields that Pass and Stimulate share.
struct Feed<'a> {
    neurons: Vec<usize>,
    /// The number of values that each neuron takes.
    widths: Vec<usize>,
    values: &'a [f32],
    rows: usize,
    ticks: u64,
    read: Vec<String>,
}

impl Network {
    pub(super) fn pass(&mut self, request: &pb::PassRequest) -> Result<Value> {
        let neurons = self.select_all(&request.neurons)?;
        let ticks = match request.length {
            Some(pb::pass_request::Length::Ticks(ticks)) => ticks,
            _ => 1,
        };
        let read = self.reads(&request.read, &[], &neurons);
        let (widths, rows) = (vec![1; neurons.len()], request.rows.unwrap_or(1) as usize);
        let feed = Feed { neurons, widths, values: &request.values, rows, ticks, read };
        self.feed(&feed, |network, index, values| {
            let next = network.now + 1;
            // What was spoken for this neuron yields to a Pass even in the same tick.
            let synapses = network.neurons.iter_mut().flat_map(|neuron| &mut neuron.synapses);
            for synapse in synapses.filter(|synapse| synapse.source == index) {
                synapse.signal.spoken.iter_mut().for_each(|spoken| spoken.1 = spoken.1.min(next));
            }
            let neuron = &mut network.neurons[index];
            if values[0] > 0.0 || matches!(neuron.body, Body::Level(_)) {
                neuron.activity.passed = Some((values[0], network.now + ticks.max(1)));
            }
        })
    }

    pub(super) fn stimulate(&mut self, request: &pb::StimulateRequest) -> Result<Value> {
        let neurons = self.select_all(&request.neurons)?;
        let ticks = match request.length {
            Some(pb::stimulate_request::Length::Ticks(ticks)) => ticks,
            _ => 1,
        };
        let source = Some(&request.source).filter(|source| !source.is_empty());
        let source = source.map(|source| self.select(source)).transpose()?.map(|source| source[0]);
        let read = self.reads(&request.read, &request.neurons, &neurons);
        let width =
            |&neuron: &usize| if source.is_some() { 1 } else { self.group_of(neuron).inputs };
        let (widths, rows) =
            (neurons.iter().map(width).collect(), request.rows.unwrap_or(1) as usize);
        let feed = Feed { neurons, widths, values: &request.values, rows, ticks, read };
        self.speeches += 1;
        self.feed(&feed, |network, index, values| match source {
            Some(source) => network.speak(source, index, values[0]),
            None => {
                let neuron = &mut network.neurons[index];
                let terms = neuron.external.iter().zip(values);
                neuron.activity.stimulus = terms.fold(0.0, |sum, (w, x)| w.mul_add(*x, sum));
                neuron.activity.kept = None;
            }
        })
    }

    fn speak(&mut self, source: usize, target: usize, value: f32) {
        let spiking = self.group_of(source).model.is_spiking();
        for synapse in self.neurons[target].synapses.iter_mut().filter(|s| s.source == source) {
            if !spiking {
                synapse.signal.spoken = Some((value, self.now + 2));
            } else if value > 0.0 {
                synapse.signal.spoken_spikes.push(self.speeches);
            }
        }
    }

    /// The (source, target) groups that a synapse joins.
    pub fn links(&self) -> BTreeSet<(usize, usize)> {
        let synapses =
            self.neurons.iter().flat_map(|n| n.synapses.iter().map(|s| (s.source, n.group)));
        synapses.map(|(source, target)| (self.neurons[source].group, target)).collect()
    }

    /// The selectors asked for; by default `first`, then the groups without outgoing synapses that
    /// the groups of `fed` reach.
    fn reads(&self, asked: &[String], first: &[String], fed: &[usize]) -> Vec<String> {
        if !asked.is_empty() {
            return asked.to_vec();
        }
        let links = self.links();
        let mut reached = BTreeSet::new();
        let mut frontier: Vec<_> = fed.iter().map(|&neuron| self.neurons[neuron].group).collect();
        while let Some(group) = frontier.pop() {
            let next = links.iter().filter(|link| link.0 == group).map(|link| link.1);
            frontier.extend(next.filter(|&next| reached.insert(next)));
        }
        let ends = reached.into_iter().filter(|&group| links.iter().all(|link| link.0 != group));
        let mut reads: Vec<String> = Vec::new();
        for selector in first.iter().chain(ends.map(|group| &self.groups[group].name)) {
            if reads.iter().all(|read| self.slots(read).ok() != self.slots(selector).ok()) {
                reads.push(selector.clone());
            }
        }
        reads
    }

    fn feed(&mut self, feed: &Feed, give: impl Fn(&mut Self, usize, &[f32])) -> Result<Value> {
        let selections = feed.read.iter().map(|selector| self.select(selector));
        let selections = selections.collect::<Result<Vec<_>>>()?;
        let (start_ms, mut outputs) = (self.time_ms(self.now), vec![Vec::new(); selections.len()]);
        for row in feed.values.chunks(feed.values.len() / feed.rows) {
            // A short row serves every neuron. Of a neuron named twice, the last mention counts.
            let mut values = row.iter().copied().cycle();
            let shares =
                feed.widths.iter().map(|&width| Vec::from_iter(values.by_ref().take(width)));
            for (&neuron, share) in feed.neurons.iter().zip(shares).collect::<BTreeMap<_, _>>() {
                give(self, neuron, &share);
            }
            let first = self.now as usize + 1;
            self.advance(feed.ticks, |_| {})?;
            for (neurons, outputs) in selections.iter().zip(&mut outputs) {
                outputs.extend(neurons.iter().map(|&neuron| match self.neurons[neuron].body {
                    Body::Level(_) => self.values(&[neuron], "output")[0],
                    Body::Spiking(_) => self.neurons[neuron].activity.outputs[first..].iter().sum(),
                }));
            }
        }
        self.report_fault()?;
        let outputs = feed.read.iter().zip(outputs);
        let outputs =
            outputs.map(|(neurons, values)| json!({"neurons": neurons, "values": values}));
        Ok(json!({"start_ms": start_ms, "outputs": Value::from_iter(outputs)}))
    }

    fn advance(&mut self, ticks: u64, mut observe: impl FnMut(&Self)) -> Result<()> {
        for _ in 0..ticks {
            self.tick();
            observe(self);
            if self.now.is_multiple_of(FAULT_TICKS) && self.fault.is_some() {
                for neuron in &mut self.neurons {
                    neuron.release();
                }
                return self.report_fault();
            }
        }
        Ok(())
    }

    fn report_fault(&mut self) -> Result<()> {
        let Some((tick, neuron)) = self.fault.take() else { return Ok(()) };
        Err(Refusal(
            Code::OutOfRange,
            vec![self.name_of(neuron), format!("{} ms", self.time_ms(tick))],
        ))
    }

    /// Gives spikes by group as (time, index), and samples by probe as (time, values).
    pub(super) fn run(&mut self, request: &pb::RunRequest) -> Result<Value> {
        let Some(pb::run_request::Length::Ticks(ticks)) = request.length else {
            panic!("no ticks")
        };
        let period =
            |ms: Option<f64>| ms.or(request.interval_ms).map_or(1.0, |ms| ms / self.dt_ms).round();
        let (mut recorded, mut probes) = (BTreeSet::new(), Vec::new());
        for selector in &request.record {
            let neurons = self.select(selector)?;
            if self.group_of(neurons[0]).model.is_spiking() {
                recorded.extend(neurons);
            } else {
                probes.push((selector, "output", neurons, period(None) as u64));
            }
        }
        for pb::Probe { neurons, variable, interval_ms } in &request.probes {
            probes.push((neurons, variable, self.select(neurons)?, period(*interval_ms) as u64));
        }
        let mut records = BTreeMap::<String, Vec<Value>>::new();
        self.advance(ticks, |network| {
            let time_ms = network.time_ms(network.now);
            for &neuron in &recorded {
                let group = network.group_of(neuron);
                for _ in 0..network.values(&[neuron], "output")[0] as u32 {
                    let spike = json!([time_ms, neuron - group.neurons.start]);
                    records.entry(group.name.clone()).or_default().push(spike);
                }
            }
            for (selector, variable, neurons, period) in &probes {
                if network.now.is_multiple_of(*period) {
                    let sample = json!([time_ms, network.values(neurons, variable)]);
                    records.entry(format!("{selector} {variable}")).or_default().push(sample);
                }
            }
        })?;
        self.report_fault()?;
        Ok(json!({"records": Vec::from_iter(records)}))
    }
}
