//! One node's operands and attributes.

use std::cell::RefCell;

use super::timing::Timing;
use super::{Outcome, schema};
use crate::formats::circuit::tensor::Tensor;
use crate::formats::text::excerpt;

/// The values of `AttributeProto.type`.
#[derive(Clone, Copy)]
enum Kind {
    Float = 1,
    Int = 2,
    Text = 3,
    Tensor = 4,
    Graph = 5,
    Floats = 6,
    Ints = 7,
    Texts = 8,
}

pub struct Node<'a> {
    pub stored: &'a schema::Node,
    pub opset: i64,
    pub timing: Timing,
    /// The length of the axis along which the rows run.
    pub steps: usize,
    pub inputs: Vec<Option<Tensor>>,
    understood: RefCell<Vec<&'static str>>,
}

impl<'a> Node<'a> {
    pub fn new(
        stored: &'a schema::Node,
        opset: i64,
        timing: Timing,
        inputs: Vec<Option<Tensor>>,
    ) -> Self {
        Self {
            stored,
            opset,
            timing,
            steps: timing.steps(),
            inputs,
            understood: RefCell::default(),
        }
    }

    pub fn operator(&self) -> &str {
        &self.stored.operator
    }

    pub fn optional(&self, at: usize) -> Option<&Tensor> {
        self.inputs.get(at)?.as_ref()
    }

    pub fn input(&self, at: usize) -> Outcome<&Tensor> {
        self.optional(at).ok_or_else(|| missing(&format!("input {}", at + 1)))
    }

    /// Accepts attributes that do not change the result.
    pub fn ignore(&self, names: &[&'static str]) {
        self.understood.borrow_mut().extend(names);
    }

    /// An attribute that nothing has read might change the result, so it is refused.
    pub fn check_understood(&self) -> Outcome<()> {
        let understood = self.understood.borrow();
        match self.stored.attributes.iter().find(|it| !understood.contains(&it.name.as_str())) {
            Some(it) => Err(format!(
                "the attribute {} is not supported as given; export without it",
                excerpt(&it.name)
            )),
            None => Ok(()),
        }
    }

    fn attribute(&self, name: &'static str, kind: Kind) -> Option<&'a schema::Attribute> {
        let mut attributes = self.stored.attributes.iter();
        let found = attributes.find(|it| it.name == name && it.kind == kind as i32)?;
        self.ignore(&[name]);
        Some(found)
    }

    pub fn int(&self, name: &'static str) -> Option<i64> {
        self.attribute(name, Kind::Int).map(|it| it.int)
    }

    pub fn flag(&self, name: &'static str) -> bool {
        self.int(name).is_some_and(|it| it != 0)
    }

    pub fn float(&self, name: &'static str) -> Option<f64> {
        self.attribute(name, Kind::Float).map(|it| it.float.into())
    }

    pub fn ints(&self, name: &'static str) -> Option<Vec<i64>> {
        self.attribute(name, Kind::Ints).map(|it| it.ints.clone())
    }

    pub fn floats(&self, name: &'static str) -> Option<Vec<f64>> {
        self.attribute(name, Kind::Floats).map(|it| it.floats.iter().map(|&x| x.into()).collect())
    }

    pub fn text(&self, name: &'static str) -> Option<String> {
        self.attribute(name, Kind::Text).map(|it| String::from_utf8_lossy(&it.text).into())
    }

    pub fn texts(&self, name: &'static str) -> Option<Vec<String>> {
        let texts = &self.attribute(name, Kind::Texts)?.texts;
        Some(texts.iter().map(|it| String::from_utf8_lossy(it).into()).collect())
    }

    pub fn tensor(&self, name: &'static str) -> Option<&'a schema::Tensor> {
        self.attribute(name, Kind::Tensor)?.tensor.as_deref()
    }

    pub fn graph(&self, name: &'static str) -> Option<&'a schema::Graph> {
        self.attribute(name, Kind::Graph)?.graph.as_deref()
    }

    /// Refuses an operand `sequence_lens` that leaves out any of `length` steps.
    pub fn check_whole_lengths(&self, at: usize, length: usize) -> Outcome<()> {
        let is_whole = |lengths: &[f64]| lengths.iter().all(|&it| it == length as f64);
        if self.optional(at).is_none_or(|lengths| lengths.numbers().is_ok_and(is_whole)) {
            return Ok(());
        }
        Err("`sequence_lens` is not supported; export without packing or masking".into())
    }

    pub fn int_input(&self, at: usize) -> Outcome<Option<Vec<i64>>> {
        let ints = |tensor: &Tensor| Ok(tensor.numbers()?.iter().map(|&it| it as i64).collect());
        self.optional(at).map(ints).transpose()
    }

    /// A list that older opsets give as an attribute, and newer ones as an input.
    pub fn int_list(&self, name: &'static str, at: usize) -> Outcome<Option<Vec<i64>>> {
        Ok(self.int_input(at)?.or_else(|| self.ints(name)))
    }

    pub fn scalar_input(&self, at: usize) -> Outcome<Option<f64>> {
        let scalar = |tensor: &Tensor| match tensor.numbers()? {
            [value] => Ok(*value),
            _ => Err(format!("input {} must be one number; use the same for all", at + 1)),
        };
        self.optional(at).map(scalar).transpose()
    }
}

pub fn missing(what: &str) -> String {
    format!("{what} is missing; export the model again")
}

pub fn malformed(what: &str) -> String {
    format!("{what} does not fit the operator's data; export the model again")
}
