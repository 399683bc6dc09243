//! Evaluates a graph's nodes in order.

use std::collections::HashMap;

use super::node::Node;
use super::ops::Operator;
use super::timing::Timing;
use super::{Outcome, inputs, loops, ops, schema, stored};
use crate::formats::circuit::tensor::{ACROSS_BATCH, ACROSS_TIME, Tensor};
use crate::formats::circuit::{Circuit, Function, Title};
use crate::formats::circuit::{emit, fuse};
use crate::formats::text::excerpt;
use crate::formats::{INPUT, Model, OUTPUT};

const MAX_NAME_CHARS: usize = 100;
const MAX_PARTS_SHOWN: usize = 20;

/// The names of the model's graph, or of a Loop's body.
struct Scope<'a> {
    initializers: HashMap<&'a str, &'a schema::Tensor>,
    values: HashMap<&'a str, Tensor>,
}

pub struct Translation<'a> {
    graph: &'a schema::Graph,
    pub opset: i64,
    pub timing: Timing,
    pub circuit: Circuit,
    /// The innermost is last.
    scopes: Vec<Scope<'a>>,
    /// The values that are a classifier's choice of class, which no neuron computes, each with
    /// the scores that it chooses by.
    labels: HashMap<&'a str, &'a str>,
    /// Whether the first recurrent node ran along the axis that `timing` takes for time.
    pub met_time: Option<bool>,
}

impl<'a> Translation<'a> {
    pub fn new(graph: &'a schema::Graph, opset: i64, timing: Timing) -> Self {
        let (circuit, scopes, labels, met_time) = Default::default();
        Self { graph, opset, timing, circuit, scopes, labels, met_time }
    }

    /// Whether `timing` has the right axis for time. Goes only as far as it takes to tell.
    pub fn probe(mut self) -> Outcome<bool> {
        self.spawn_input()?;
        for node in &self.graph.nodes {
            let outcome = self.evaluate(node);
            if let Some(met_time) = self.met_time {
                return Ok(met_time);
            }
            outcome?;
        }
        Ok(false)
    }

    pub fn run(mut self) -> Outcome<Model> {
        let mut notes = vec![self.spawn_input()?];
        self.graph.nodes.iter().try_for_each(|node| self.evaluate(node))?;
        self.spawn_output(&mut notes)?;
        if self.timing.streams() {
            notes.push("each row of a Pass is one time step; Reset starts a new sequence".into());
            if self.circuit.gives_state.contains(&true) {
                notes.push("an initial state is read only from a sequence's first row".into());
            }
        }
        let mut layers = self.circuit.layers;
        let kept = fuse::fuse(&mut layers);
        Ok(Model { steps: emit::steps(layers, &kept)?, notes })
    }

    pub fn enter(&mut self, graph: &'a schema::Graph) {
        let initializers = graph.initializers.iter().map(|it| (it.name.as_str(), it)).collect();
        self.scopes.push(Scope { initializers, values: HashMap::new() });
    }

    pub fn leave(&mut self) {
        self.scopes.pop();
    }

    pub fn bind(&mut self, name: &'a str, value: Tensor) {
        self.scopes.last_mut().expect("a graph is entered first").values.insert(name, value);
    }

    /// A failure names the node.
    pub fn evaluate(&mut self, node: &'a schema::Node) -> Outcome<()> {
        self.circuit.title = title(node);
        let part = self.circuit.title.part.clone();
        self.apply(node).map_err(|cause| {
            let is_across_batch = cause == ACROSS_TIME && !self.timing.streams();
            format!("{part}: {}", if is_across_batch { ACROSS_BATCH } else { &cause })
        })
    }

    fn apply(&mut self, stored: &'a schema::Node) -> Outcome<()> {
        let outputs = stored.outputs.iter().map(String::as_str);
        let scores = stored.inputs.iter().find_map(|it| self.labels.get(it.as_str()).copied());
        if ops::gives_label(stored, scores.is_some()) {
            let scores = scores.or(stored.inputs.first().map(String::as_str)).unwrap_or_default();
            self.labels.extend(outputs.map(|label| (label, scores)));
            return Ok(());
        }
        let operator = ops::find(stored)?;
        let inputs =
            stored.inputs.iter().map(|it| (!it.is_empty()).then(|| self.value(it)).transpose());
        let inputs = inputs.collect::<Outcome<_>>()?;
        let node = Node::new(stored, self.opset, self.timing, inputs);
        let results = match operator {
            Operator::Single(operator) => vec![operator(&node, &mut self.circuit)?],
            Operator::Several(operator) => {
                if ops::is_recurrent(&stored.operator) {
                    self.met_time.get_or_insert_with(|| ops::follows_time(&node));
                }
                operator(&node, &mut self.circuit)?
            }
            Operator::Loop => loops::evaluate(&node, self)?,
        };
        node.check_understood()?;
        outputs.zip(results).for_each(|(name, result)| self.bind(name, result));
        Ok(())
    }

    fn scope_of<'s>(scopes: &'s [Scope<'a>], name: &str) -> Option<&'s Scope<'a>> {
        let has = |it: &&Scope| it.values.contains_key(name) || it.initializers.contains_key(name);
        scopes.iter().rfind(has)
    }

    /// Whether the name stands for neurons.
    pub fn is_signal(&self, name: &str) -> bool {
        let value = Self::scope_of(&self.scopes, name).and_then(|it| it.values.get(name));
        value.is_some_and(|it| !it.is_constant())
    }

    pub fn value(&mut self, name: &str) -> Outcome<Tensor> {
        let (scope, budget) = (Self::scope_of(&self.scopes, name), &mut self.circuit.budget);
        if let Some(value) = scope.and_then(|it| it.values.get(name)) {
            // Most operators work in proportion to what they read.
            budget.reserve(&value.shape)?;
            return Ok(value.clone());
        }
        let value = match scope.and_then(|it| it.initializers.get(name)) {
            Some(initializer) => stored::decode(initializer, budget),
            None if self.labels.contains_key(name) => {
                Err("neurons cannot use the result of ArgMax; end the model before it".into())
            }
            None => Err("no earlier node gives it, or it is an unsupported output such as \
                         MaxPool's indices; export without it"
                .into()),
        };
        value.map_err(|cause| format!("tensor {}: {cause}", excerpt(name)))
    }

    /// Gives the note on the input's layout.
    fn spawn_input(&mut self) -> Outcome<String> {
        self.enter(self.graph);
        let inputs = inputs::spawn(self.graph, self.timing, &mut self.circuit)?;
        let note = layout(INPUT, &inputs);
        inputs.into_iter().for_each(|(name, part)| self.bind(name, part));
        Ok(note)
    }

    fn spawn_output(&mut self, notes: &mut Vec<String>) -> Outcome<()> {
        let graph = self.graph;
        let (mut parts, mut neurons) = (Vec::new(), Vec::new());
        for name in graph.outputs.iter().map(|it| it.name.as_str()) {
            if let Some(scores) = self.labels.get(name) {
                notes.push(format!(
                    "the label {} is left out; it tells which of {} is largest",
                    excerpt(name),
                    excerpt(scores)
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
