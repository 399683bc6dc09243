//! One step of an RNN, a GRU or an LSTM.

use std::rc::Rc;

use super::activation::{Activation, clipped};
use super::arithmetic::Operation::{Add, Mul};
use super::dense::dense;
use crate::formats::onnx::Outcome;
use crate::formats::onnx::circuit::{Circuit, Function};
use crate::formats::onnx::node::{Node, malformed};
use crate::formats::onnx::tensor::Tensor;

/// The places of the operands W, R, B and P.
const INPUT_WEIGHTS: usize = 1;
const STATE_WEIGHTS: usize = 2;
const BIASES: usize = 3;
const PEEPHOLES: usize = 7;

pub struct Cell<'a> {
    node: &'a Node<'a>,
    name: Rc<str>,
    x: Tensor,
    pub units: usize,
    gates: usize,
    activations: Vec<Activation>,
}

impl<'a> Cell<'a> {
    pub fn new(node: &'a Node<'a>, x: Tensor, circuit: &Circuit) -> Outcome<Self> {
        let (gates, usual): (usize, &[&str]) = match node.operator() {
            "LSTM" => (4, &["Sigmoid", "Tanh", "Tanh"]),
            "GRU" => (3, &["Sigmoid", "Tanh"]),
            _ => (1, &["Tanh"]),
        };
        let units = node.input(STATE_WEIGHTS)?.shape.last().copied().unwrap_or(0);
        if units == 0 || node.int("hidden_size").is_some_and(|it| it != units as i64) {
            return Err(malformed("`hidden_size`"));
        }
        for (at, name, shape) in [
            (INPUT_WEIGHTS, "W", &[1, gates * units, x.count()][..]),
            (STATE_WEIGHTS, "R", &[1, gates * units, units]),
            (BIASES, "B", &[1, 2 * gates * units]),
            (PEEPHOLES, "P", &[1, 3 * units]),
        ] {
            if let Some(given) = node.optional(at) {
                given.numbers()?;
                if given.shape != shape {
                    return Err(malformed(&format!("the shape of {name}")));
                }
            }
        }
        let activations = activations(node, usual)?;
        Ok(Self { node, name: circuit.title.name.clone(), x, units, gates, activations })
    }

    /// Names the next layers after their role.
    pub fn name(&self, role: &str, circuit: &mut Circuit) {
        circuit.title.name = format!("{}.{role}", self.name).into();
    }

    /// The states after this step: h, and for an LSTM c.
    pub fn step(&self, before: &[Tensor], circuit: &mut Circuit) -> Outcome<Vec<Tensor>> {
        match (self.node.operator(), before) {
            (_, [h, c]) => self.lstm(h, c, circuit),
            ("GRU", _) => Ok(vec![self.gru(&before[0], circuit)?]),
            _ => {
                let sum = self.sum("h", 0, &before[0], circuit)?;
                Ok(vec![self.activate(0, &sum, circuit)?])
            }
        }
    }

    fn lstm(&self, h: &Tensor, c: &Tensor, circuit: &mut Circuit) -> Outcome<Vec<Tensor>> {
        let gate = |role: &str, gate: usize, peeped: &Tensor, circuit: &mut Circuit| {
            let mut sum = self.sum(role, gate, h, circuit)?;
            if self.node.optional(PEEPHOLES).is_some() {
                let peep = Mul.of(peeped, &self.block(PEEPHOLES, gate, circuit)?, circuit)?;
                sum = Add.of(&sum, &peep, circuit)?;
            }
            self.activate(0, &sum, circuit)
        };
        let input = gate("i", 0, c, circuit)?;
        let forget = if self.node.flag("input_forget") {
            self.complement("f", &input, circuit)?
        } else {
            gate("f", 2, c, circuit)?
        };
        let candidate = self.activate(1, &self.sum("g", 3, h, circuit)?, circuit)?;
        let c = self.blend("c", [&forget, c], [&input, &candidate], circuit)?;
        let output = gate("o", 1, &c, circuit)?;
        self.name("squashed", circuit);
        let squashed = self.activations[2].of(&c, circuit)?;
        self.name("h", circuit);
        Ok(vec![Mul.of(&output, &squashed, circuit)?, c])
    }

    fn gru(&self, h: &Tensor, circuit: &mut Circuit) -> Outcome<Tensor> {
        let update = self.activate(0, &self.sum("z", 0, h, circuit)?, circuit)?;
        let reset = self.activate(0, &self.sum("r", 1, h, circuit)?, circuit)?;
        let sum = if self.node.flag("linear_before_reset") {
            self.name("recalled", circuit);
            let recalled = self.weighted(h, STATE_WEIGHTS, 2, circuit)?;
            self.name("reset", circuit);
            let gated = Mul.of(&reset, &recalled, circuit)?;
            self.name("n", circuit);
            Add.of(&self.weighted(&self.x, INPUT_WEIGHTS, 2, circuit)?, &gated, circuit)?
        } else {
            self.name("reset", circuit);
            self.sum("n", 2, &Mul.of(&reset, h, circuit)?, circuit)?
        };
        let candidate = self.activate(1, &sum, circuit)?;
        let renewal = self.complement("not_z", &update, circuit)?;
        self.blend("h", [&update, h], [&renewal, &candidate], circuit)
    }

    /// One gate's rows of an operand.
    fn block(&self, operand: usize, gate: usize, circuit: &mut Circuit) -> Outcome<Tensor> {
        let rows: Vec<_> = (gate * self.units..(gate + 1) * self.units).collect();
        let block = self.node.input(operand)?.take(1, &rows, &mut circuit.budget)?;
        Ok(block.shaped(block.shape[1..].to_vec(), None))
    }

    /// A gate's part of W or R times `source`, plus the bias that goes with it.
    fn weighted(
        &self,
        source: &Tensor,
        operand: usize,
        gate: usize,
        circuit: &mut Circuit,
    ) -> Outcome<Tensor> {
        let product = dense(source, &self.block(operand, gate, circuit)?, circuit)?;
        if self.node.optional(BIASES).is_none() {
            return Ok(product);
        }
        let bias = if operand == STATE_WEIGHTS { self.gates + gate } else { gate };
        Add.of(&product, &self.block(BIASES, bias, circuit)?, circuit)
    }

    fn sum(&self, role: &str, gate: usize, h: &Tensor, circuit: &mut Circuit) -> Outcome<Tensor> {
        self.name(role, circuit);
        let present = self.weighted(&self.x, INPUT_WEIGHTS, gate, circuit)?;
        Add.of(&present, &self.weighted(h, STATE_WEIGHTS, gate, circuit)?, circuit)
    }

    fn activate(&self, which: usize, sum: &Tensor, circuit: &mut Circuit) -> Outcome<Tensor> {
        let limit = self.node.float("clip").unwrap_or(f64::MAX);
        self.activations[which].of(&clipped(sum, -limit, limit, circuit)?, circuit)
    }

    fn complement(&self, role: &str, gate: &Tensor, circuit: &mut Circuit) -> Outcome<Tensor> {
        self.name(role, circuit);
        circuit.map(Function::SUM, gate, -1.0, 1.0)
    }

    /// The sum of two products.
    fn blend(
        &self,
        role: &str,
        kept: [&Tensor; 2],
        added: [&Tensor; 2],
        circuit: &mut Circuit,
    ) -> Outcome<Tensor> {
        self.name("kept", circuit);
        let kept = Mul.of(kept[0], kept[1], circuit)?;
        self.name("added", circuit);
        let added = Mul.of(added[0], added[1], circuit)?;
        self.name(role, circuit);
        Add.of(&kept, &added, circuit)
    }
}

/// Each activation that takes an alpha or a beta takes the next of its list.
fn activations(node: &Node, usual: &[&str]) -> Outcome<Vec<Activation>> {
    let usual_names = || usual.iter().map(|&name| name.to_owned()).collect();
    let names = node.texts("activations").unwrap_or_else(usual_names);
    let names = names.get(..usual.len()).ok_or_else(|| malformed("`activations`"))?;
    let [mut alphas, mut betas] = ["activation_alpha", "activation_beta"]
        .map(|name| node.floats(name).unwrap_or_default().into_iter());
    let mut next = |name| if name == "alpha" { alphas.next() } else { betas.next() };
    names.iter().map(|name| Activation::named(name, &mut next)).collect()
}
