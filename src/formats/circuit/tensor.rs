//! Tensors of numbers or of neurons, and the budget that bounds them.

use std::rc::Rc;

use crate::formats::Outcome;

const MAX_RANK: usize = 16;
const MAX_VALUES: usize = 250_000_000;

/// The values that an import may still read or make, which bounds its memory and its time.
pub struct Budget(usize);

impl Default for Budget {
    fn default() -> Self {
        Self(MAX_VALUES)
    }
}

impl Budget {
    /// Pays for a tensor, and gives its number of elements.
    pub fn reserve(&mut self, shape: &[usize]) -> Outcome<usize> {
        let left = extent(shape).and_then(|extent| self.0.checked_sub(extent));
        self.0 = left.ok_or_else(|| {
            format!("the import would handle over {MAX_VALUES} values; use a smaller model")
        })?;
        check_rank(shape.len())?;
        Ok(shape.iter().product())
    }
}

/// The product of the axes that are not empty. While it fits, so does that of any of them.
pub fn extent(shape: &[usize]) -> Option<usize> {
    shape.iter().try_fold(1_usize, |product, &size| product.checked_mul(size.max(1)))
}

pub fn check_rank(rank: usize) -> Outcome<()> {
    if rank > MAX_RANK {
        return Err(format!("a tensor has {rank} axes; keep to {MAX_RANK}"));
    }
    Ok(())
}

pub fn sizes(given: &[i64]) -> Outcome<Vec<usize>> {
    let size = |&size: &i64| {
        let fitting = i32::try_from(size).ok().and_then(|it| usize::try_from(it).ok());
        fitting.ok_or_else(|| format!("{size} is not a possible size; export the model again"))
    };
    given.iter().map(size).collect()
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Neuron {
    pub layer: u32,
    pub index: u32,
}

#[derive(Clone)]
pub enum Elements {
    Numbers { values: Rc<Vec<f64>>, integer: bool },
    Neurons(Rc<Vec<Neuron>>),
}

#[derive(Clone)]
pub struct Tensor {
    pub shape: Vec<usize>,
    /// The axis along which the rows of a Pass run: time, or a fixed batch. `shape` and `elements`
    /// hold only the present row's part of it, which is one index unless a Reshape merged axes.
    pub time: Option<usize>,
    pub elements: Elements,
}

impl Tensor {
    pub fn constant(shape: Vec<usize>, values: Vec<f64>, integer: bool) -> Self {
        Self { shape, time: None, elements: Elements::Numbers { values: values.into(), integer } }
    }

    pub fn scalar(value: f64) -> Self {
        Self::list(vec![value]).shaped(Vec::new(), None)
    }

    pub fn list(values: Vec<f64>) -> Self {
        Self::constant(vec![values.len()], values, false)
    }

    pub fn signal(neurons: Vec<Neuron>) -> Self {
        Self { shape: vec![neurons.len()], time: None, elements: Elements::Neurons(neurons.into()) }
    }

    pub fn shaped(&self, shape: Vec<usize>, time: Option<usize>) -> Self {
        Self { shape, time, elements: self.elements.clone() }
    }

    /// The elements as a list.
    pub fn flat(&self) -> Self {
        self.shaped(vec![self.count()], None)
    }

    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn is_constant(&self) -> bool {
        matches!(self.elements, Elements::Numbers { .. })
    }

    pub fn is_integer(&self) -> bool {
        matches!(self.elements, Elements::Numbers { integer: true, .. })
    }

    pub fn numbers(&self) -> Outcome<&[f64]> {
        match &self.elements {
            Elements::Numbers { values, .. } => Ok(values),
            Elements::Neurons(_) => Err("an operand that must be constant depends on the model's \
                                         input; store it in the model"
                .into()),
        }
    }

    pub fn neurons(&self) -> Outcome<&[Neuron]> {
        match &self.elements {
            Elements::Neurons(neurons) => Ok(neurons),
            Elements::Numbers { .. } => Err("its data is constant, where it must depend on the \
                                             model's input; export with constant folding"
                .into()),
        }
    }

    /// The shape that ONNX sees, in a sequence of `steps`.
    pub fn full_shape(&self, steps: usize) -> Vec<usize> {
        let mut shape = self.shape.clone();
        if let Some(time) = self.time {
            shape[time] *= steps;
        }
        shape
    }

    /// An axis that may be counted from the end.
    pub fn axis(&self, axis: i64) -> Outcome<usize> {
        position(axis, self.shape.len())
    }

    /// Refuses to combine elements along the time axis.
    pub fn within_step(&self, axis: usize) -> Outcome<()> {
        if self.time == Some(axis) { Err(ACROSS_TIME.into()) } else { Ok(()) }
    }

    /// The elements at these flat positions.
    pub fn pick(&self, shape: Vec<usize>, time: Option<usize>, positions: &[usize]) -> Self {
        fn pick<T: Copy>(from: &[T], positions: &[usize]) -> Rc<Vec<T>> {
            Rc::new(positions.iter().map(|&at| from[at]).collect())
        }
        let elements = match &self.elements {
            Elements::Neurons(neurons) => Elements::Neurons(pick(neurons, positions)),
            Elements::Numbers { values, integer } => {
                Elements::Numbers { values: pick(values, positions), integer: *integer }
            }
        };
        Self { shape, time, elements }
    }

    /// `order` holds each axis once.
    pub fn transposed(&self, order: &[usize]) -> Self {
        let own = strides(&self.shape);
        let shape: Vec<_> = order.iter().map(|&axis| self.shape[axis]).collect();
        let positions = walk(&shape, order.iter().map(|&axis| own[axis]));
        self.pick(shape, order.iter().position(|&axis| Some(axis) == self.time), &positions)
    }

    /// Moves `axes`, which are distinct, behind the others. Also gives the order that undoes it.
    pub fn with_last(&self, axes: &[usize]) -> (Self, Vec<usize>) {
        let mut undo: Vec<_> = (0..self.shape.len()).collect();
        let others = undo.iter().filter(|axis| !axes.contains(axis));
        let order: Vec<_> = others.chain(axes).copied().collect();
        undo.sort_by_key(|&at| order[at]);
        (self.transposed(&order), undo)
    }

    /// The slices at these indices of one axis.
    pub fn take(&self, axis: usize, indices: &[usize], budget: &mut Budget) -> Outcome<Self> {
        let mut shape = self.shape.clone();
        shape[axis] = indices.len();
        let mut positions = Vec::with_capacity(budget.reserve(&shape)?);
        let inner = strides(&self.shape)[axis];
        for outer in 0..shape[..axis].iter().product() {
            for index in indices {
                let start = (outer * self.shape[axis] + index) * inner;
                positions.extend(start..start + inner);
            }
        }
        Ok(self.pick(shape, self.time, &positions))
    }

    /// One slice of a constant whose slices along `axis` are all alike. Any other tensor stays.
    pub fn without_repeats(&self, axis: usize, budget: &mut Budget) -> Outcome<Self> {
        if let (Ok(values @ [_, ..]), Some(size @ 2..)) = (self.numbers(), self.shape.get(axis)) {
            let inner = strides(&self.shape)[axis];
            let repeats = |block: &[f64]| block[inner..] == block[..block.len() - inner];
            if values.chunks(inner * size).all(repeats) {
                return self.take(axis, &[0], budget);
            }
        }
        Ok(self.clone())
    }

    /// As an operand beside `other`, without a constant's copies for the other rows.
    pub fn beside(&self, other: &Self, budget: &mut Budget) -> Outcome<Self> {
        let axis = other.time.and_then(|it| (it + self.shape.len()).checked_sub(other.shape.len()));
        axis.map_or_else(|| Ok(self.clone()), |axis| self.without_repeats(axis, budget))
    }

    pub fn broadcast(&self, shape: &[usize], budget: &mut Budget) -> Outcome<Self> {
        if common_shape(&self.shape, shape)? != shape {
            return Err(misfit(&self.shape, shape));
        }
        budget.reserve(shape)?;
        let added = shape.len() - self.shape.len();
        let time = self.time.map(|time| time + added);
        if time.is_some_and(|time| shape[time] != self.shape[time - added]) {
            return Err(ACROSS_TIME.into());
        }
        let own = strides(&self.shape).into_iter().zip(&self.shape);
        let own = own.map(|(stride, &size)| if size == 1 { 0 } else { stride });
        let positions = walk(shape, std::iter::repeat_n(0, added).chain(own));
        Ok(self.pick(shape.to_vec(), time, &positions))
    }
}

pub const ACROSS_TIME: &str = "it works across time steps, but the network sees one step at a \
                               time; use each step by itself or only the last, or export with a \
                               fixed length";
pub const ACROSS_BATCH: &str = "it works across the samples of a batch, but the network sees one \
                                at a time; export with a batch of 1, or a dynamic one";

pub fn misfit(one: &[usize], other: &[usize]) -> String {
    format!("the shapes {one:?} and {other:?} do not fit, with a batch of 1; check the export")
}

/// An index that may be counted from the end.
pub fn position(index: i64, count: usize) -> Outcome<usize> {
    let from_start = if index < 0 { index + count as i64 } else { index };
    let inside = usize::try_from(from_start).ok().filter(|&at| at < count);
    inside.ok_or_else(|| format!("axis or index {index} is not among {count}; check the export"))
}

/// The shape to which two others broadcast.
pub fn common_shape(one: &[usize], other: &[usize]) -> Outcome<Vec<usize>> {
    let (long, short) = if one.len() < other.len() { (other, one) } else { (one, other) };
    let mut shape = long.to_vec();
    for (size, &given) in shape.iter_mut().rev().zip(short.iter().rev()) {
        if *size == 1 {
            *size = given;
        } else if given != 1 && given != *size {
            return Err(misfit(one, other));
        }
    }
    Ok(shape)
}

fn strides(shape: &[usize]) -> Vec<usize> {
    (1..=shape.len()).map(|after| shape[after..].iter().product()).collect()
}

/// The flat positions that a row-major walk of `shape` visits.
fn walk(shape: &[usize], strides: impl Iterator<Item = usize>) -> Vec<usize> {
    shape.iter().zip(strides).fold(vec![0], |starts, (&size, stride)| {
        starts.iter().flat_map(|start| (0..size).map(move |at| start + at * stride)).collect()
    })
}
