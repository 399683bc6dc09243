//! What a node computes, as layers that are still to be joined to others.

use super::Outcome;
use super::fields::{Array, Fields};
use crate::formats::circuit::tensor::extent;
use crate::formats::circuit::{Function, MAX_LIST, Variables, Wiring};

/// A node in its place in the graph.
pub struct Site {
    pub fields: Fields,
    /// The shape that comes in: from a node before it, or else as its first parameter tells.
    pub arriving: Option<Vec<usize>>,
    pub dt_ms: f64,
    pub notes: Vec<String>,
}

impl Site {
    /// A parameter's value for each element.
    pub fn each(&mut self, name: &str) -> Outcome<Vec<f64>> {
        let array = self.fields.array(name)?;
        self.spread(name, array)
    }

    /// The same, for a parameter that old files lack.
    pub fn each_or(&mut self, name: &str, default: f64) -> Outcome<Vec<f64>> {
        if self.fields.has(name) {
            return self.each(name);
        }
        self.spread(name, Array { shape: Vec::new(), values: vec![default] })
    }

    pub fn spread(&mut self, name: &str, Array { shape, values }: Array) -> Outcome<Vec<f64>> {
        within_limit("input", &shape)?;
        let arriving = self.arriving.get_or_insert_with(|| shape.clone());
        if let [value] = values[..] {
            return Ok(vec![value; arriving.iter().product()]);
        }
        if !fits(arriving, &shape) {
            return Err(format!(
                "`{name}` has the shape {shape:?}, but its input has {arriving:?}; make them equal"
            ));
        }
        if shape.len() > arriving.len() {
            *arriving = shape;
        }
        Ok(values)
    }

    /// An operator that keeps the shape.
    pub fn elementwise(&self, stages: Vec<Stage>) -> Operator {
        let shape = self.arriving.clone().unwrap_or_default();
        Operator { input: shape.clone(), output: shape, stages }
    }
}

/// The number of elements, checked before anything of that size is made.
pub fn within_limit(what: &str, shape: &[usize]) -> Outcome<usize> {
    let count = extent(shape).filter(|&count| count <= MAX_LIST);
    count.ok_or_else(|| format!("its {what} has the shape {shape:?}; keep to {MAX_LIST} elements"))
}

/// Whether two shapes can only mean the same elements in the same order. Old files differ in
/// axes of size 1, and in where they flatten.
pub fn fits(a: &[usize], b: &[usize]) -> bool {
    let axes = |shape: &[usize]| shape.iter().copied().filter(|&it| it != 1).collect::<Vec<_>>();
    let (a, b) = (axes(a), axes(b));
    a == b || (a.len().min(b.len()) == 1 && extent(&a) == extent(&b))
}

pub struct Operator {
    pub input: Vec<usize>,
    pub output: Vec<usize>,
    /// Each feeds the next. With none, the node passes its input on.
    pub stages: Vec<Stage>,
}

impl Operator {
    pub fn is_memoryless(&self) -> bool {
        self.stages.iter().all(|stage| stage.function == Function::SUM && !stage.accumulates)
    }
}

/// One layer, with a neuron for each element of the operator's output.
pub struct Stage {
    pub function: Function,
    /// The synapses from each layer that feeds it.
    pub inlets: Vec<Inlet>,
    /// One for each neuron, or none.
    pub biases: Vec<f64>,
    pub variables: Variables,
    /// Whether each neuron adds its own output of the step before.
    pub accumulates: bool,
}

impl Stage {
    pub fn summing(inlets: Vec<Inlet>, biases: Vec<f64>) -> Self {
        Self { function: Function::SUM, inlets, biases, variables: Vec::new(), accumulates: false }
    }
}

#[derive(Clone)]
pub struct Inlet {
    pub wiring: Wiring,
    pub weights: Vec<f64>,
    pub delay_ticks: u32,
}

impl Inlet {
    pub fn instant(wiring: Wiring, weights: Vec<f64>) -> Self {
        Self { wiring, weights, delay_ticks: 0 }
    }

    pub fn one_to_one(weights: Vec<f64>) -> Self {
        Self::instant(
            Wiring::Pairs((0..weights.len() as u32).map(|at| (at, at)).collect()),
            weights,
        )
    }

    pub fn copying(count: usize) -> Self {
        Self::one_to_one(vec![1.0; count])
    }
}
