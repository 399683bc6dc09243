//! The layers and projections that ONNX and NIR graphs become, and from them groups and Connects.

pub mod emit;
pub mod fuse;
pub mod tensor;

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use tensor::{Budget, Neuron, Tensor};

use super::Outcome;
use crate::proto::v1 as pb;

/// So many doubles fill half a message, which leaves room for a selector that lists as many.
pub const MAX_LIST: usize = 4_000_000;
const MAX_LAYERS: usize = 100_000;
/// What a neuron and a projection cost, in values of the budget.
const NEURON_COST: usize = 4;
const PROJECTION_COST: usize = 256;

/// What a layer's neurons compute.
#[derive(Clone, Copy, PartialEq)]
pub struct Function {
    pub model: &'static str,
    pub alpha: Option<f64>,
    pub combine: &'static str,
}

impl Function {
    pub const SUM: Self = Self::model("linear");

    pub const fn model(model: &'static str) -> Self {
        Self { model, alpha: None, combine: "sum" }
    }

    pub const fn with_alpha(model: &'static str, alpha: f64) -> Self {
        Self { alpha: Some(alpha), ..Self::model(model) }
    }

    pub const fn combining(combine: &'static str) -> Self {
        Self { combine, ..Self::SUM }
    }
}

/// What a layer is called, and the part of the model that it comes from.
#[derive(Clone, Default)]
pub struct Title {
    pub name: Rc<str>,
    pub part: Rc<str>,
}

/// Parameters and first states by name, with a value for each neuron.
pub type Variables = Vec<(&'static str, Vec<f64>)>;

pub struct Layer {
    pub title: Title,
    pub function: Function,
    /// One for each neuron.
    pub biases: Vec<f64>,
    pub variables: Variables,
    pub projections: Vec<Projection>,
}

pub struct Projection {
    pub source: usize,
    pub delay_ticks: u32,
    pub wiring: Wiring,
    pub weights: Vec<f64>,
}

#[derive(Clone)]
pub enum Wiring {
    /// The sources ascend, and the weights run target by target.
    Dense { sources: Vec<u32>, targets: Range<usize> },
    /// A source and a target for each weight, in order of target.
    Pairs(Vec<(u32, u32)>),
    /// From the whole of one layer to the whole of another.
    Convolution { geometry: Box<pb::Convolution>, channels: usize },
}

#[derive(Default)]
pub struct Circuit {
    /// The first is the input.
    pub layers: Vec<Layer>,
    pub budget: Budget,
    /// The title of new layers.
    pub title: Title,
    /// For each neuron of the input, whether it is part of an initial state.
    pub gives_state: Vec<bool>,
}

impl Circuit {
    /// Pays for a layer of this shape, and gives its number of neurons.
    pub fn reserve(&mut self, shape: &[usize]) -> Outcome<usize> {
        let count = self.budget.reserve(shape)?;
        if !(1..=MAX_LIST).contains(&count) {
            return Err(format!("it needs a group of {count} neurons; keep to 1 to {MAX_LIST}"));
        }
        self.budget.reserve(&[count, NEURON_COST])?;
        Ok(count)
    }

    /// Adds a layer without biases, and gives its number.
    pub fn layer(&mut self, function: Function, shape: &[usize]) -> Outcome<usize> {
        if self.layers.len() == MAX_LAYERS {
            return Err(format!("the model needs over {MAX_LAYERS} groups; use a smaller one"));
        }
        let (title, biases) = (self.title.clone(), vec![0.0; self.reserve(shape)?]);
        let (variables, projections) = (Vec::new(), Vec::new());
        self.layers.push(Layer { title, function, biases, variables, projections });
        Ok(self.layers.len() - 1)
    }

    /// A layer's neurons, as a list.
    pub fn outputs(&self, layer: usize) -> Tensor {
        let indices = 0..self.layers[layer].biases.len() as u32;
        Tensor::signal(indices.map(|index| Neuron { layer: layer as u32, index }).collect())
    }

    pub fn project(
        &mut self,
        source: usize,
        target: usize,
        wiring: Wiring,
        weights: Vec<f64>,
    ) -> Outcome<()> {
        self.budget.reserve(&[PROJECTION_COST])?;
        self.layers[target].projections.push(Projection {
            source,
            delay_ticks: 0,
            wiring,
            weights,
        });
        Ok(())
    }

    /// Adds synapses, each a source, a target's index and a weight.
    pub fn join(
        &mut self,
        target: usize,
        synapses: impl Iterator<Item = (Neuron, usize, f64)>,
    ) -> Outcome<()> {
        let mut by_layer = BTreeMap::<_, Vec<_>>::new();
        for (source, index, weight) in synapses {
            by_layer.entry(source.layer).or_default().push(((source.index, index as u32), weight));
        }
        for (source, mut synapses) in by_layer {
            self.budget.reserve(&[synapses.len(), 2])?;
            synapses.sort_by_key(|&((_, index), _)| index);
            let (pairs, weights) = synapses.into_iter().unzip();
            self.project(source as usize, target, Wiring::Pairs(pairs), weights)?;
        }
        Ok(())
    }

    /// A new layer with one neuron for each of `sources`, in their order.
    pub fn relay(&mut self, sources: &[Neuron], function: Function) -> Outcome<usize> {
        let layer = self.layer(function, &[sources.len()])?;
        self.join(layer, sources.iter().enumerate().map(|(at, &source)| (source, at, 1.0)))?;
        Ok(layer)
    }

    /// The layer that holds exactly these neurons in this order, made if there is none.
    pub fn gathered(&mut self, neurons: &[Neuron]) -> Outcome<usize> {
        let in_order = neurons.iter().enumerate().all(|(at, it)| it.index as usize == at);
        match self.filled_by(neurons) {
            Some(layer) if in_order => Ok(layer),
            _ => self.relay(neurons, Function::SUM),
        }
    }

    /// The layer of which these are all the neurons, each once.
    fn filled_by(&self, neurons: &[Neuron]) -> Option<usize> {
        let layer = neurons.first()?.layer;
        let mut seen = vec![false; neurons.len()];
        let is_new = |it: &Neuron| {
            it.layer == layer && !std::mem::replace(&mut seen[it.index as usize], true)
        };
        let same_size = self.layers[layer as usize].biases.len() == neurons.len();
        (same_size && neurons.iter().all(is_new)).then_some(layer as usize)
    }

    /// The tensor as neurons: a constant becomes a layer of biases.
    pub fn embodied(&mut self, tensor: &Tensor) -> Outcome<Tensor> {
        let Ok(values) = tensor.numbers() else { return Ok(tensor.clone()) };
        let layer = self.layer(Function::SUM, &tensor.shape)?;
        self.layers[layer].biases.copy_from_slice(values);
        Ok(self.outputs(layer).shaped(tensor.shape.clone(), None))
    }

    /// `function` of weighted terms and a bias, element by element. The terms have one shape,
    /// to which the weights and the bias are broadcast.
    pub fn elementwise(
        &mut self,
        function: Function,
        terms: &[(&Tensor, &Tensor)],
        bias: &Tensor,
    ) -> Outcome<Tensor> {
        let like = terms[0].0;
        let layer = self.layer(function, &like.shape)?;
        // Keeping the order of a transposed layer lets the two be fused.
        let places: Vec<usize> = match self.filled_by(like.neurons()?) {
            Some(_) => like.neurons()?.iter().map(|it| it.index as usize).collect(),
            None => (0..like.count()).collect(),
        };
        let bias = bias.broadcast(&like.shape, &mut self.budget)?;
        for (&place, &bias) in places.iter().zip(bias.numbers()?) {
            self.layers[layer].biases[place] = bias;
        }
        for (term, weights) in terms {
            let weights = weights.broadcast(&like.shape, &mut self.budget)?;
            let synapses = term.neurons()?.iter().zip(&places).zip(weights.numbers()?);
            self.join(layer, synapses.map(|((&source, &place), &weight)| (source, place, weight)))?;
        }
        Ok(self.outputs(layer).pick(like.shape.clone(), like.time, &places))
    }

    /// `function` of `scale * x + offset`.
    pub fn map(
        &mut self,
        function: Function,
        x: &Tensor,
        scale: f64,
        offset: f64,
    ) -> Outcome<Tensor> {
        self.elementwise(function, &[(x, &Tensor::scalar(scale))], &Tensor::scalar(offset))
    }
}
