//! Loop, in which Keras exports GRU and SimpleRNN layers.

use std::collections::{HashMap, HashSet};

use prost::Message;

use super::clock::{self, Reading};
use super::graph::Translation;
use super::inputs::fixed_batch;
use super::node::{Node, malformed, missing};
use super::ops::{self, State};
use super::{Outcome, schema};
use crate::formats::circuit::Function;
use crate::formats::circuit::tensor::Tensor;

/// What one more evaluation of a node costs beside its tensors, in values of the budget.
const NODE_COST: usize = 256;
const NO_RECURRENCE: &str = "it does not simply read each step of the input in turn; export with \
                             a fixed length, and without masking";

/// A Loop's operands.
struct Loop<'a> {
    body: &'a schema::Graph,
    most_trips: f64,
    /// Without a first condition, the body's is ignored too.
    condition: Option<bool>,
    /// The first values of what each trip hands to the next.
    starts: Vec<Tensor>,
}

impl<'a> Loop<'a> {
    /// The names of each carried value before and after a trip, and its first value.
    fn carried(&self) -> impl Iterator<Item = (&'a str, &'a str, &Tensor)> {
        let names = self.body.inputs[2..].iter().zip(&self.body.outputs[1..]);
        names.zip(&self.starts).map(|((old, new), start)| (&*old.name, &*new.name, start))
    }

    /// The names of the values that are collected from every trip.
    fn scanned(&self) -> impl Iterator<Item = &'a str> {
        self.body.outputs[1 + self.starts.len()..].iter().map(|it| &*it.name)
    }
}

pub fn evaluate<'a>(node: &Node<'a>, graph: &mut Translation<'a>) -> Outcome<Vec<Tensor>> {
    let body = node.graph("body").ok_or_else(|| missing("`body`"))?;
    let starts = (2..node.inputs.len()).map(|at| node.input(at).cloned());
    let starts = starts.collect::<Outcome<Vec<_>>>()?;
    if body.inputs.len() != starts.len() + 2 || body.outputs.len() <= starts.len() {
        return Err(malformed("`body`"));
    }
    let most_trips = node.scalar_input(0)?.unwrap_or(f64::INFINITY);
    let condition = node.scalar_input(1)?.map(|it| it != 0.0);
    let it = Loop { body, most_trips, condition, starts };
    if node.timing.streams() { streamed(&it, graph) } else { unrolled(&it, graph) }
}

/// `x` as the one entry of a new first axis.
fn as_entry(x: &Tensor, time: Option<usize>) -> Tensor {
    x.shaped([&[1], &x.shape[..]].concat(), time)
}

fn unrolled<'a>(it: &Loop<'a>, graph: &mut Translation<'a>) -> Outcome<Vec<Tensor>> {
    let cost = it.body.encoded_len() + NODE_COST * (it.body.nodes.len() + 1);
    let mut carried = it.starts.clone();
    let mut scans = vec![Vec::new(); it.scanned().count()];
    let (mut trip, mut goes_on) = (0.0, it.condition.unwrap_or(true));
    while goes_on && trip < it.most_trips {
        graph.circuit.budget.reserve(&[cost])?;
        graph.enter(it.body);
        let counters = [trip, 1.0].map(|it| Tensor::constant(Vec::new(), vec![it], true));
        for (input, value) in it.body.inputs.iter().zip(counters.into_iter().chain(carried)) {
            graph.bind(&input.name, value);
        }
        it.body.nodes.iter().try_for_each(|node| graph.evaluate(node))?;
        if it.condition.is_some() {
            goes_on = graph.value(&it.body.outputs[0].name)?.numbers()? != [0.0];
        }
        carried = it.carried().map(|(_, new, _)| graph.value(new)).collect::<Outcome<_>>()?;
        for (scan, name) in scans.iter_mut().zip(it.scanned()) {
            let value = graph.value(name)?;
            scan.push(as_entry(&value, value.time.map(|axis| axis + 1)));
        }
        graph.leave();
        trip += 1.0;
    }
    for scan in &scans {
        carried.push(ops::joined(&scan.iter().collect::<Vec<_>>(), 0, &mut graph.circuit)?);
    }
    Ok(carried)
}

/// One trip, whose carried values come from the tick before.
fn streamed<'a>(it: &Loop<'a>, graph: &mut Translation<'a>) -> Outcome<Vec<Tensor>> {
    let (body, steps) = (it.body, graph.timing.steps() as f64);
    graph.enter(body);
    let counters = [(&*body.inputs[0].name, Reading::Step(0.0))];
    let mut trip = Trip { graph, readings: counters.into(), own: HashSet::new() };
    trip.readings.insert(&body.inputs[1].name, Reading::Running);

    let (mut finals, mut changing) = (it.starts.clone(), Vec::new());
    let copies = copies(body);
    for (at, (old, new, start)) in it.carried().enumerate() {
        if new == old || copies.get(new) == Some(&old) {
            trip.graph.bind(old, start.clone());
        } else if let Some(first) = clock::scalar(start).filter(|_| start.is_integer()) {
            trip.readings.insert(old, Reading::Step(first));
            finals[at] = Tensor::constant(Vec::new(), vec![first + steps], true);
        } else {
            changing.push((at, old, new, start));
        }
    }
    // Before any layer is made, since the axis that is on trial for time may be the batch.
    let reader = body.nodes.iter().find(|node| trip.reads_step(node));
    let read = reader.map(|gather| trip.step_of_sequence(gather));
    trip.graph.met_time.get_or_insert(it.most_trips == steps);
    read.ok_or(NO_RECURRENCE)??;
    if it.most_trips != steps || it.condition == Some(false) {
        return Err(NO_RECURRENCE.into());
    }

    let mut states = Vec::new();
    for &(_, old, _, start) in &changing {
        let state = State::new(start, &mut trip.graph.circuit)?;
        trip.graph.bind(old, state.before(&trip.graph.circuit));
        trip.own.insert(old);
        states.push(state);
    }
    body.nodes.iter().try_for_each(|node| trip.evaluate(node))?;
    trip.check_counting(it)?;
    for &(at, _, new, start) in &changing {
        finals[at] = trip.result(new)?;
        if finals[at].shape != start.shape {
            return Err(NO_RECURRENCE.into());
        }
    }
    for name in it.scanned() {
        finals.push(as_entry(&trip.result(name)?, trip.graph.timing.axis().map(|_| 0)));
    }
    for (state, &(at, ..)) in states.iter().zip(&changing) {
        state.close(&finals[at], &mut graph.circuit)?;
    }
    graph.leave();
    Ok(finals)
}

/// The operand of each Identity, by the name of its result.
fn copies(body: &schema::Graph) -> HashMap<&str, &str> {
    let copies = body.nodes.iter().filter(|node| node.operator == "Identity");
    copies.filter_map(|it| Some((&**it.outputs.first()?, &**it.inputs.first()?))).collect()
}

/// The body of a streamed Loop, part of the way through.
struct Trip<'a, 'b> {
    graph: &'b mut Translation<'a>,
    readings: HashMap<&'a str, Reading>,
    /// The values of this trip. Any other neurons hold only the sequence so far, not all of it.
    own: HashSet<&'a str>,
}

impl<'a> Trip<'a, '_> {
    fn node(&self, stored: &'a schema::Node) -> Node<'a> {
        Node::new(stored, self.graph.opset, self.graph.timing, Vec::new())
    }

    fn reading(&mut self, name: &str) -> Option<Reading> {
        let known = self.readings.get(name).copied();
        known.or_else(|| clock::scalar(&self.graph.value(name).ok()?).map(Reading::Constant))
    }

    fn reads_step(&self, node: &schema::Node) -> bool {
        let index = node.inputs.get(1).and_then(|name| self.readings.get(name.as_str()));
        node.operator == "Gather" && index == Some(&Reading::Step(0.0))
    }

    fn step_of_sequence(&mut self, gather: &'a schema::Node) -> Outcome<Tensor> {
        let x = self.graph.value(&gather.inputs[0]).map_err(|_| NO_RECURRENCE)?;
        let axis = x.axis(self.node(gather).int("axis").unwrap_or(0))?;
        let is_time = self.graph.timing.steps_along(&x, axis);
        self.graph.met_time.get_or_insert(is_time);
        let shape = [&x.shape[..axis], &x.shape[axis + 1..]].concat();
        match shape[..] {
            _ if !is_time => Err(NO_RECURRENCE.into()),
            [batch @ (2..), _] => Err(fixed_batch(batch)),
            _ => Ok(x.shaped(shape, None)),
        }
    }

    fn is_foreign(&self, name: &str) -> bool {
        !self.own.contains(name) && self.graph.is_signal(name)
    }

    fn evaluate(&mut self, node: &'a schema::Node) -> Outcome<()> {
        let result = node.outputs.first().map_or("", String::as_str);
        if self.reads_step(node) {
            let step = self.step_of_sequence(node)?;
            self.graph.bind(result, step);
        } else if node.inputs.iter().any(|name| self.readings.contains_key(name.as_str())) {
            let operands: Option<Vec<_>> = node.inputs.iter().map(|it| self.reading(it)).collect();
            let reading = operands.and_then(|it| clock::follow(&self.node(node), &it));
            self.readings.insert(result, reading.ok_or(NO_RECURRENCE)?);
        } else if ops::is_recurrent(&node.operator)
            || node.inputs.iter().any(|name| self.is_foreign(name))
        {
            return Err(NO_RECURRENCE.into());
        } else {
            self.graph.evaluate(node)?;
        }
        self.own.extend(node.outputs.iter().map(String::as_str));
        Ok(())
    }

    /// Each counter must advance by one, and the loop must not end early.
    fn check_counting(&mut self, it: &Loop<'a>) -> Outcome<()> {
        let condition = self.reading(&it.body.outputs[0].name);
        let lasts = matches!(condition, Some(Reading::Running | Reading::Constant(1.0)));
        let advance = it.carried().all(|(old, new, _)| match self.readings.get(old) {
            Some(Reading::Step(at)) => self.readings.get(new) == Some(&Reading::Step(at + 1.0)),
            _ => true,
        });
        let is_regular = advance && (lasts || it.condition.is_none());
        if is_regular { Ok(()) } else { Err(NO_RECURRENCE.into()) }
    }

    /// A copy, since the value may be a state's own layer, which closing the state can remove.
    fn result(&mut self, name: &str) -> Outcome<Tensor> {
        if !self.own.contains(name) || !self.graph.is_signal(name) {
            return Err(NO_RECURRENCE.into());
        }
        let value = self.graph.value(name)?;
        self.graph.circuit.map(Function::SUM, &value, 1.0, 0.0)
    }
}
