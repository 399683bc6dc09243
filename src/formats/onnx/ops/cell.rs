//! One step of an RNN, a GRU or an LSTM.

use std::rc::Rc;

use super::activation::{Activation, clipped};
use super::arithmetic::Operation::{Add, Mul};
use super::dense::dense;
use crate::formats::circuit::tensor::Tensor;
use crate::formats::circuit::{Circuit, Function};
use crate::formats::onnx::Outcome;
use crate::formats::onnx::node::{Node, malformed, missing};

/// The places of the operands W, R, B and P.
const INPUT_WEIGHTS: usize = 1;
const STATE_WEIGHTS: usize = 2;
const BIASES: usize = 3;
const PEEPHOLES: usize = 7;

pub struct Cell {
    name: Rc<str>,
    /// This direction's part of W, R, B and P, by their places.
    operands: [Option<Tensor>; PEEPHOLES + 1],
    pub units: usize,
    gates: usize,
    activations: Vec<Activation>,
    clip: f64,
    input_forget: bool,
    linear_before_reset: bool,
}

impl Cell {
    pub fn new(
        node: &Node,
        features: usize,
        (direction, directions): (usize, usize),
        circuit: &mut Circuit,
    ) -> Outcome<Self> {
        let (gates, usual): (usize, &[&str]) = match node.operator() {
            "LSTM" => (4, &["Sigmoid", "Tanh", "Tanh"]),
            "GRU" => (3, &["Sigmoid", "Tanh"]),
            _ => (1, &["Tanh"]),
        };
        let units = node.input(STATE_WEIGHTS)?.shape.last().copied().unwrap_or(0);
        if units == 0 || node.int("hidden_size").is_some_and(|it| it != units as i64) {
            return Err(malformed("`hidden_size`"));
        }
        let mut operands: [_; PEEPHOLES + 1] = Default::default();
        for (at, name, shape) in [
            (INPUT_WEIGHTS, "W", &[directions, gates * units, features][..]),
            (STATE_WEIGHTS, "R", &[directions, gates * units, units]),
            (BIASES, "B", &[directions, 2 * gates * units]),
            (PEEPHOLES, "P", &[directions, 3 * units]),
        ] {
            let Some(given) = node.optional(at) else { continue };
            given.numbers()?;
            if given.shape != shape {
                return Err(malformed(&format!("the shape of {name}")));
            }
            operands[at] = Some(match directions {
                1 => given.clone(),
                _ => given.take(0, &[direction], &mut circuit.budget)?,
            });
        }
        let suffix = if direction == 0 { "" } else { ".reverse" };
        let activations = activations(node, &usual.repeat(directions))?;
        Ok(Self {
            name: format!("{}{suffix}", circuit.title.name).into(),
            operands,
            units,
            gates,
            activations: activations[direction * usual.len()..][..usual.len()].to_vec(),
            clip: node.float("clip").unwrap_or(f64::MAX),
            input_forget: node.operator() == "LSTM" && node.flag("input_forget"),
            linear_before_reset: node.operator() == "GRU" && node.flag("linear_before_reset"),
        })
    }

    /// Names the next layers after their role.
    pub fn name(&self, role: &str, circuit: &mut Circuit) {
        circuit.title.name = format!("{}.{role}", self.name).into();
    }

    /// The states after this step: h, and for an LSTM c.
    pub fn step(
        &self,
        x: &Tensor,
        before: &[Tensor],
        circuit: &mut Circuit,
    ) -> Outcome<Vec<Tensor>> {
        match before {
            [h, c] => self.lstm(x, h, c, circuit),
            _ if self.gates > 1 => Ok(vec![self.gru(x, &before[0], circuit)?]),
            _ => {
                let sum = self.sum("h", 0, x, &before[0], circuit)?;
                Ok(vec![self.activate(0, &sum, circuit)?])
            }
        }
    }

    fn lstm(
        &self,
        x: &Tensor,
        h: &Tensor,
        c: &Tensor,
        circuit: &mut Circuit,
    ) -> Outcome<Vec<Tensor>> {
        let gate = |role: &str, gate: usize, peeped: &Tensor, circuit: &mut Circuit| {
            let mut sum = self.sum(role, gate, x, h, circuit)?;
            if self.operands[PEEPHOLES].is_some() {
                let peep = Mul.of(peeped, &self.block(PEEPHOLES, gate, circuit)?, circuit)?;
                sum = Add.of(&sum, &peep, circuit)?;
            }
            self.activate(0, &sum, circuit)
        };
        let input = gate("i", 0, c, circuit)?;
        let forget = if self.input_forget {
            self.complement("f", &input, circuit)?
        } else {
            gate("f", 2, c, circuit)?
        };
        let candidate = self.activate(1, &self.sum("g", 3, x, h, circuit)?, circuit)?;
        let c = self.blend("c", [&forget, c], [&input, &candidate], circuit)?;
        let output = gate("o", 1, &c, circuit)?;
        self.name("squashed", circuit);
        let squashed = self.activations[2].of(&c, circuit)?;
        self.name("h", circuit);
        Ok(vec![Mul.of(&output, &squashed, circuit)?, c])
    }

    fn gru(&self, x: &Tensor, h: &Tensor, circuit: &mut Circuit) -> Outcome<Tensor> {
        let update = self.activate(0, &self.sum("z", 0, x, h, circuit)?, circuit)?;
        let reset = self.activate(0, &self.sum("r", 1, x, h, circuit)?, circuit)?;
        let sum = if self.linear_before_reset {
            self.name("recalled", circuit);
            let recalled = self.weighted(h, STATE_WEIGHTS, 2, circuit)?;
            self.name("reset", circuit);
            let gated = Mul.of(&reset, &recalled, circuit)?;
            self.name("n", circuit);
            Add.of(&self.weighted(x, INPUT_WEIGHTS, 2, circuit)?, &gated, circuit)?
        } else {
            self.name("reset", circuit);
            self.sum("n", 2, x, &Mul.of(&reset, h, circuit)?, circuit)?
        };
        let candidate = self.activate(1, &sum, circuit)?;
        let renewal = self.complement("not_z", &update, circuit)?;
        self.blend("h", [&update, h], [&renewal, &candidate], circuit)
    }

    /// One gate's rows of an operand.
    fn block(&self, operand: usize, gate: usize, circuit: &mut Circuit) -> Outcome<Tensor> {
        let rows: Vec<_> = (gate * self.units..(gate + 1) * self.units).collect();
        let all = self.operands[operand].as_ref().ok_or_else(|| missing("W"))?;
        let block = all.take(1, &rows, &mut circuit.budget)?;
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
        if self.operands[BIASES].is_none() {
            return Ok(product);
        }
        let bias = if operand == STATE_WEIGHTS { self.gates + gate } else { gate };
        Add.of(&product, &self.block(BIASES, bias, circuit)?, circuit)
    }

    fn sum(
        &self,
        role: &str,
        gate: usize,
        x: &Tensor,
        h: &Tensor,
        circuit: &mut Circuit,
    ) -> Outcome<Tensor> {
        self.name(role, circuit);
        let present = self.weighted(x, INPUT_WEIGHTS, gate, circuit)?;
        Add.of(&present, &self.weighted(h, STATE_WEIGHTS, gate, circuit)?, circuit)
    }

    fn activate(&self, which: usize, sum: &Tensor, circuit: &mut Circuit) -> Outcome<Tensor> {
        self.activations[which].of(&clipped(sum, -self.clip, self.clip, circuit)?, circuit)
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
