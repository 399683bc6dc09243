//! ONNX models of layered networks: a tensor for each group that leads to the outputs.

mod activation;
mod combine;
mod feed;
mod graph;
mod inflows;
mod layer;
mod schema;

use std::collections::BTreeSet;
use std::io::{Error, Result, Write};
use std::mem;

use prost::Message;

use super::groups::{Groups, Selected, delays_ms};
use super::{Ends, Writer, Written};
use crate::formats::text::{excerpt, excerpts};
use crate::formats::{INPUT, OUTPUT};
use crate::proto::v1::command::Kind;
use feed::Feed;
use graph::{Graph, Value};
use inflows::Inflows;
use layer::Layer;
use schema::{Attribute, Entry, Model, Opset, ValueInfo};

/// The first with Gelu, and the version of the file format that goes with it.
const OPSET: i64 = 20;
const IR_VERSION: i64 = 9;
/// Protobuf's limit.
const MAX_BYTES: usize = i32::MAX as usize;

pub struct Onnx {
    network: String,
    ends: Ends,
    groups: Groups,
    /// By target group.
    inflows: Vec<Inflows>,
}

impl Writer for Onnx {
    fn take(&mut self, command: Kind, _: &mut dyn Write) -> Result<()> {
        self.inflows.resize_with(self.groups.all.len(), Inflows::default);
        match command {
            Kind::Connect(connect) => {
                let ends = self.groups.ends(&connect.source, &connect.target)?;
                let has_layers = ends.iter().all(|end| self.is_layer(end.group));
                let inflows = &mut self.inflows[ends[1].group];
                let is_delayed = inflows.sources.entry(ends[0].group).or_default();
                *is_delayed |= delays_ms(&connect)?.iter().any(|&ms| ms > 0.0);
                // Synapses that can only be refused are not worth their memory.
                if has_layers && !*is_delayed {
                    inflows.connect(&connect, ends)?;
                }
            }
            Kind::Disconnect(cut) => {
                let ends = self.groups.ends(&cut.source, &cut.target)?;
                self.inflows[ends[1].group].disconnect(ends, cut.pairs);
            }
            _ => self.groups.apply(command)?,
        }
        Ok(())
    }

    fn finish(&mut self, out: &mut dyn Write) -> Result<Written> {
        self.inflows.resize_with(self.groups.all.len(), Inflows::default);
        let (inputs, outputs) = self.ends()?;
        let feed = Feed::new(&inputs, &self.groups.all);
        let layers = self.layers(&feed, &outputs)?;
        if !layers.iter().any(|&number| feed.reaches(number)) {
            let message = "no input leads to the outputs; name both with --input and --output";
            return Err(Error::other(message));
        }
        let (mut graph, groups) = (Graph::default(), &self.groups.all);
        let mut values = vec![Value::new(); groups.len()];
        for &number in &layers {
            graph.group.clone_from(&groups[number].spawn.name);
            let layer = Layer { number, groups, feed: &feed, values: &values };
            let output = layer.output(&mut graph, mem::take(&mut self.inflows[number]));
            values[number] = output.map_err(|cause| self.refuse(number, &cause))?;
        }
        let width = self.add_output(&mut graph, &values, &outputs);
        graph.parts.name.clone_from(&self.network);
        graph.parts.inputs.push(ValueInfo::rows(INPUT, feed.width));
        let input_labels =
            self.labels("input_labels", &inputs).filter(|_| feed.stimulated.is_empty());
        let model = Model {
            ir_version: IR_VERSION,
            producer: env!("CARGO_PKG_NAME").into(),
            producer_version: env!("CARGO_PKG_VERSION").into(),
            graph: graph.parts,
            opset: Opset { version: OPSET, ..Opset::default() },
            metadata: input_labels
                .into_iter()
                .chain(self.labels("output_labels", &outputs))
                .collect(),
        };
        if model.encoded_len() > MAX_BYTES {
            let message = "the model needs more than ONNX's 2 GiB; choose a part of the network \
                           with --input and --output";
            return Err(Error::other(message));
        }
        out.write_all(&model.encode_to_vec())?;
        let names =
            |ends: &[Selected]| excerpts(ends.iter().map(|it| &*groups[it.group].spawn.name));
        let note = format!(
            "the model takes [batch, {}] for {} and gives [batch, {width}] from {}",
            feed.width,
            names(&inputs),
            names(&outputs)
        );
        let neurons = layers.iter().map(|&it| groups[it].living_indices().count() as u64).sum();
        Ok(Written { neurons, synapses: None, notes: vec![note] })
    }
}

impl Onnx {
    pub fn new(network: String, ends: Ends) -> Self {
        Self { network, ends, groups: Groups::default(), inflows: Vec::new() }
    }

    fn is_layer(&self, number: usize) -> bool {
        activation::of(&self.groups.all[number].spawn.model).is_some()
    }

    fn refuse(&self, number: usize, cause: &str) -> Error {
        Error::other(format!("group {}: {cause}", excerpt(&self.groups.all[number].spawn.name)))
    }

    /// The inputs and the outputs.
    fn ends(&self) -> Result<(Vec<Selected>, Vec<Selected>)> {
        let groups = &self.groups;
        let choose = |given: &[String], usual: &str, is_end: &dyn Fn(usize) -> bool| {
            let lives = |&number: &usize| groups.all[number].living.contains(&true);
            match (given, groups.find(usual)) {
                ([], Some(usual)) => Ok(vec![groups.whole(usual)]),
                ([], None) => {
                    let ends = (0..groups.all.len()).filter(lives).filter(|&number| is_end(number));
                    Ok(ends.map(|number| groups.whole(number)).collect())
                }
                _ => {
                    given.iter().map(|selector| groups.select(selector)).collect::<Result<Vec<_>>>()
                }
            }
        };
        let sources: BTreeSet<_> = self.inflows.iter().flat_map(|it| it.sources.keys()).collect();
        // Beside groups that are joined, one that is not is no end of anything.
        let ends =
            |number: usize| (sources.contains(&number), !self.inflows[number].sources.is_empty());
        let is_end =
            |number, sends_and_receives| sources.is_empty() || ends(number) == sends_and_receives;
        let inputs = choose(&self.ends.inputs, INPUT, &|number| is_end(number, (true, false)))?;
        let mut outputs =
            choose(&self.ends.outputs, OUTPUT, &|number| is_end(number, (false, true)))?;
        if outputs.is_empty() {
            // Every group leads on, so there is a loop, which this finds and names.
            outputs.extend(sources.into_iter().map(|&number| groups.whole(number)));
            self.layers(&Feed::default(), &outputs)?;
        }
        Ok((inputs, outputs))
    }

    /// The groups that lead to the outputs, each after its sources.
    fn layers(&self, feed: &Feed, outputs: &[Selected]) -> Result<Vec<usize>> {
        const PART: &str = "leave it out with --input and --output, or export as .yaml";
        let (mut order, mut open, mut done) = (Vec::new(), BTreeSet::new(), BTreeSet::new());
        // (group, whether its sources are done)
        let mut pending: Vec<_> = outputs.iter().rev().map(|it| (it.group, false)).collect();
        while let Some((number, is_ready)) = pending.pop() {
            if is_ready {
                open.remove(&number);
                done.insert(number);
                order.push(number);
            }
            if done.contains(&number) {
                continue;
            }
            let group = &self.groups.all[number];
            if !self.is_layer(number) {
                let model = &group.spawn.model;
                let cause =
                    format!("{model} neurons spike or keep a state, as no layer does; {PART}");
                return Err(self.refuse(number, &cause));
            }
            open.insert(number);
            pending.push((number, true));
            if feed.covers(number, group) {
                continue;
            }
            for (&source, &is_delayed) in self.inflows[number].sources.iter().rev() {
                // A source that is no layer is refused in its turn, and that says more.
                let fault = match () {
                    () if open.contains(&source) => "close a loop of groups",
                    () if is_delayed && self.is_layer(source) => "have a delay",
                    () => {
                        pending.push((source, false));
                        continue;
                    }
                };
                let source = excerpt(&self.groups.all[source].spawn.name);
                let cause =
                    format!("its synapses from {source} {fault}, so it is no layer; {PART}");
                return Err(self.refuse(number, &cause));
            }
        }
        Ok(order)
    }

    /// Gives the number of its columns.
    fn add_output(&self, graph: &mut Graph, values: &[Value], outputs: &[Selected]) -> usize {
        let (mut parts, mut width) = (Vec::new(), 0);
        for Selected { group, indices } in outputs {
            let (columns, count) =
                (Vec::from_iter(indices.iter()), self.groups.all[*group].count());
            parts.push(graph.gather(&values[*group], count, &[columns.len()], &columns));
            width += columns.len();
        }
        match &Vec::from_iter(parts.iter().map(String::as_str))[..] {
            [only] => graph.apply("Identity", &[only]),
            several => graph.node("Concat", several, vec![Attribute::of_int("axis", 1)]),
        };
        graph.parts.nodes.last_mut().expect("one was just added").output = OUTPUT.into();
        graph.parts.outputs.push(ValueInfo::rows(OUTPUT, width));
        width
    }

    /// The neurons' labels as a JSON list, if all have one.
    fn labels(&self, key: &str, ends: &[Selected]) -> Option<Entry> {
        let labels = ends.iter().flat_map(|end| {
            let labels = &self.groups.all[end.group].spawn.labels;
            end.indices.iter().map(|index| labels.get(index as usize))
        });
        let value = serde_json::to_string(&labels.collect::<Option<Vec<_>>>()?).ok()?;
        Some(Entry { key: key.into(), value })
    }
}
