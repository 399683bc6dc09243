//! Evaluates a graph's nodes in order.

use std::collections::{HashMap, HashSet};
use std::mem;

use super::circuit::{Circuit, Function, Title};
use super::node::Node;
use super::tensor::Tensor;
use super::time::Timing;
use super::{Outcome, emit, fuse, inputs, ops, schema, stored};
use crate::formats::text::excerpt;
use crate::formats::{INPUT, Model, OUTPUT};

const MAX_NAME_CHARS: usize = 100;
const MAX_PARTS_SHOWN: usize = 20;

pub struct Translation<'a> {
    graph: &'a schema::Graph,
    opset: i64,
    timing: Timing,
    circuit: Circuit,
    initializers: HashMap<&'a str, &'a schema::Tensor>,
    values: HashMap<&'a str, Tensor>,
    /// The values that are a classifier's choice of class, which no neuron computes.
    labels: HashSet<&'a str>,
    /// Whether the first recurrent node ran along the axis that `timing` takes for time.
    pub met_time: Option<bool>,
}

impl<'a> Translation<'a> {
    pub fn new(graph: &'a schema::Graph, opset: i64, timing: Timing) -> Self {
        Self {
            graph,
            opset,
            timing,
            circuit: Circuit::default(),
            initializers: graph.initializers.iter().map(|it| (it.name.as_str(), it)).collect(),
            values: HashMap::new(),
            labels: HashSet::new(),
            met_time: None,
        }
    }

    pub fn run(&mut self) -> Outcome<Model> {
        let graph = self.graph;
        let inputs = inputs::spawn(graph, self.timing, &mut self.circuit)?;
        let mut notes = vec![layout(INPUT, &inputs)];
        self.values.extend(inputs);
        for node in &graph.nodes {
            self.circuit.title = title(node);
            self.evaluate(node).map_err(|cause| format!("{}: {cause}", self.circuit.title.part))?;
        }
        self.spawn_output(&mut notes)?;
        if self.timing != Timing::Samples {
            notes.push("each row of a Pass is one time step; Reset starts a new sequence".into());
        }
        let mut layers = mem::take(&mut self.circuit.layers);
        let kept = fuse::fuse(&mut layers);
        Ok(Model { steps: emit::steps(layers, &kept)?, notes })
    }

    fn evaluate(&mut self, stored: &'a schema::Node) -> Outcome<()> {
        let outputs = stored.outputs.iter().map(String::as_str);
        let reads_label = stored.inputs.iter().any(|it| self.labels.contains(it.as_str()));
        if ops::gives_label(stored, reads_label) {
            self.labels.extend(outputs);
            return Ok(());
        }
        let operator = ops::find(stored)?;
        let inputs =
            stored.inputs.iter().map(|it| (!it.is_empty()).then(|| self.value(it)).transpose());
        let inputs = inputs.collect::<Outcome<_>>()?;
        let node = Node::new(stored, self.opset, self.timing.steps(), inputs);
        if ops::is_recurrent(&stored.operator) {
            self.met_time.get_or_insert_with(|| ops::follows_time(&node));
        }
        let results = operator.apply(&node, &mut self.circuit)?;
        node.check_understood()?;
        self.values.extend(outputs.zip(results));
        Ok(())
    }

    fn value(&mut self, name: &str) -> Outcome<Tensor> {
        let budget = &mut self.circuit.budget;
        if let Some(value) = self.values.get(name) {
            // Most operators work in proportion to what they read.
            budget.reserve(&value.shape)?;
            return Ok(value.clone());
        }
        let value = match self.initializers.get(name) {
            Some(initializer) => stored::decode(initializer, budget),
            None if self.labels.contains(name) => {
                Err("neurons cannot use the result of ArgMax; end the model before it".into())
            }
            None => Err("no earlier node gives it, or it is an unsupported output such as \
                         MaxPool's indices; export without it"
                .into()),
        };
        value.map_err(|cause| format!("tensor {}: {cause}", excerpt(name)))
    }

    fn spawn_output(&mut self, notes: &mut Vec<String>) -> Outcome<()> {
        let graph = self.graph;
        let (mut parts, mut neurons) = (Vec::new(), Vec::new());
        for name in graph.outputs.iter().map(|it| it.name.as_str()) {
            if self.labels.contains(name) {
                notes.push(format!(
                    "the label {} is left out; take the class with the largest output",
                    excerpt(name)
                ));
                continue;
            }
            let place = |cause| format!("output {}: {cause}", excerpt(name));
            let tensor = self.value(name).map_err(place)?;
            neurons.extend_from_slice(tensor.neurons().map_err(place)?);
            parts.push((name, tensor));
        }
        if parts.is_empty() {
            return Err("the model has no output but labels; export its scores too".into());
        }
        self.circuit.title = Title { part: "the outputs".into(), ..Title::default() };
        self.circuit.relay(&neurons, Function::SUM).map_err(|it| format!("the outputs: {it}"))?;
        notes.push(layout(OUTPUT, &parts));
        Ok(())
    }
}

/// A node without a name goes by its first output.
fn title(node: &schema::Node) -> Title {
    let name = [&node.name].into_iter().chain(&node.outputs).find(|it| !it.is_empty());
    let name = name.unwrap_or(&node.operator);
    let operator: String = node.operator.escape_debug().take(MAX_NAME_CHARS).collect();
    Title {
        name: name.chars().take(MAX_NAME_CHARS).collect::<String>().into(),
        part: format!("node {} ({operator})", excerpt(name)).into(),
    }
}

/// Says where each tensor lies in a group.
fn layout(group: &str, parts: &[(&str, Tensor)]) -> String {
    let mut end = 0;
    let describe = |(name, tensor): &(&str, Tensor)| {
        let start = end;
        end += tensor.count();
        format!("{group}[{start}:{end}] is {}, shaped {:?}", excerpt(name), tensor.shape)
    };
    let shown: Vec<_> = parts.iter().take(MAX_PARTS_SHOWN).map(describe).collect();
    shown.join("; ") + if parts.len() > shown.len() { "; and so on" } else { "" }
}
