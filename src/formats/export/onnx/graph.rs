//! Builds a graph node by node. A value is the name of a tensor, with a row for each sample.

use super::schema::{self, Attribute, BOOL, FLOAT, INT64, Node, Tensor};

pub type Value = String;

#[derive(Default)]
pub struct Graph {
    pub parts: schema::Graph,
    /// Begins the names of new nodes and constants.
    pub group: String,
}

impl Graph {
    fn name(&self, what: &str) -> String {
        format!("{}/{what}_{}", self.group, self.parts.nodes.len() + self.parts.initializers.len())
    }

    pub fn node(&mut self, operator: &str, inputs: &[&str], attributes: Vec<Attribute>) -> Value {
        let name = self.name(operator);
        self.parts.nodes.push(Node {
            inputs: inputs.iter().map(|&input| input.into()).collect(),
            output: name.clone(),
            name: name.clone(),
            operator: operator.into(),
            attributes,
        });
        name
    }

    pub fn apply(&mut self, operator: &str, inputs: &[&str]) -> Value {
        self.node(operator, inputs, Vec::new())
    }

    /// The second operand is one number for all columns, or one for each.
    pub fn with(&mut self, operator: &str, x: &str, operand: &[f32]) -> Value {
        let operand = match operand {
            [first, rest @ ..] if rest.iter().all(|it| it == first) => self.scalar(*first),
            _ => self.floats(&[operand.len()], operand),
        };
        self.apply(operator, &[x, &operand])
    }

    /// [`Self::with`], unless every number is the one that changes nothing.
    pub fn with_unless(&mut self, operator: &str, x: Value, operand: &[f32], idle: f32) -> Value {
        if operand.iter().all(|&it| it == idle) { x } else { self.with(operator, &x, operand) }
    }

    /// Picks from the `width` columns of `x`, into rows of this shape.
    pub fn gather(&mut self, x: &str, width: usize, shape: &[usize], columns: &[u32]) -> Value {
        if shape == [width] && columns.iter().copied().eq(0..width as u32) {
            return x.into();
        }
        let columns = self.integers(shape, columns);
        self.node("Gather", &[x, &columns], vec![Attribute::of_int("axis", 1)])
    }

    fn constant(&mut self, data_type: i32, shape: &[usize], raw: Vec<u8>) -> Value {
        let (name, dims) = (self.name("constant"), shape.iter().map(|&it| it as i64).collect());
        let tensor = Tensor { dims, data_type, name: name.clone(), raw, ..Tensor::default() };
        self.parts.initializers.push(tensor);
        name
    }

    pub fn scalar(&mut self, value: f32) -> Value {
        self.floats(&[], &[value])
    }

    pub fn floats(&mut self, shape: &[usize], values: &[f32]) -> Value {
        self.constant(FLOAT, shape, values.iter().flat_map(|it| it.to_le_bytes()).collect())
    }

    pub fn integers(&mut self, shape: &[usize], values: &[u32]) -> Value {
        let raw = values.iter().flat_map(|&it| i64::from(it).to_le_bytes());
        self.constant(INT64, shape, raw.collect())
    }

    pub fn flags(&mut self, flags: impl Iterator<Item = bool>) -> Value {
        let raw: Vec<_> = flags.map(u8::from).collect();
        self.constant(BOOL, &[raw.len()], raw)
    }
}
