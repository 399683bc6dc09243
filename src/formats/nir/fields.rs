//! The datasets of one node, read within a budget.

use std::collections::BTreeMap;

use hdf5_pure::{DType, Dataset, Group, VlenStringReadOptions};

use crate::formats::circuit::tensor::{Budget, extent};
use crate::formats::{Outcome, text::excerpt};

const MAX_TEXTS: usize = 200_000;
const MAX_TEXT_BYTES: usize = 16 << 20;
const VALUE_BYTES: usize = size_of::<f64>();

pub struct Array {
    pub shape: Vec<usize>,
    pub values: Vec<f64>,
}

enum Field {
    Numbers(Array),
    Texts(Vec<String>),
}

/// Reading a field removes it, so that those which nothing understood are left.
#[derive(Default)]
pub struct Fields(BTreeMap<String, Field>);

pub fn damaged(error: hdf5_pure::Error) -> String {
    format!(
        "it cannot be read ({}); write the file again with nir.write and gzip, lzf or no compression",
        excerpt(&error.to_string())
    )
}

pub fn malformed(name: &str, expected: &str) -> String {
    format!("`{name}` must be {expected}; correct the graph and write it again")
}

fn missing(name: &str) -> String {
    format!("`{name}` is missing; write the graph again with nir.write")
}

/// The node's `type`, which is read first so that every other error can name it.
pub fn kind(group: &Group, budget: &mut Budget) -> Outcome<String> {
    match read(&group.dataset("type").map_err(|_| missing("type"))?, budget)? {
        Field::Texts(mut texts) if texts.len() == 1 => Ok(texts.remove(0)),
        _ => Err(malformed("type", "one string")),
    }
}

fn read(dataset: &Dataset, budget: &mut Budget) -> Outcome<Field> {
    let size = |size: u64| usize::try_from(size).unwrap_or(usize::MAX);
    let sizes = |sizes: Vec<u64>| sizes.into_iter().map(size).collect::<Vec<_>>();
    let shape = sizes(dataset.shape().map_err(damaged)?);
    let element_bytes = size(dataset.element_size().map_err(damaged)?);
    // A small file can declare any size, and a chunk is unpacked whole even if the array is smaller.
    let chunk = sizes(dataset.chunk_shape().map_err(damaged)?.unwrap_or_default());
    let width = element_bytes.div_ceil(VALUE_BYTES);
    budget.reserve(&[extent(&chunk).unwrap_or(usize::MAX), width])?;
    let count = budget.reserve(&shape)?;
    budget.reserve(&[count, width])?;
    let texts = match dataset.dtype().map_err(damaged)? {
        DType::String | DType::VariableLengthString if count > MAX_TEXTS => {
            return Err(format!("it holds {count} strings; keep to {MAX_TEXTS}"));
        }
        DType::String => dataset.read_string(),
        DType::VariableLengthString => dataset
            .read_vlen_strings(VlenStringReadOptions::new().with_max_payload_bytes(MAX_TEXT_BYTES)),
        _ => {
            let values = dataset.read_f64().map_err(damaged)?;
            if values.len() != count {
                return Err("it holds no numbers of its shape; write the graph again".into());
            }
            return Ok(Field::Numbers(Array { shape, values }));
        }
    };
    let texts = texts.map_err(damaged)?;
    budget.reserve(&[texts.iter().map(|text| text.len() / VALUE_BYTES + 4).sum()])?;
    Ok(Field::Texts(texts))
}

impl Fields {
    pub fn read(group: &Group, budget: &mut Budget) -> Outcome<Self> {
        let mut fields = BTreeMap::new();
        for (name, dataset) in group.iter_datasets().map_err(damaged)? {
            if name != "type" {
                let field = read(&dataset, budget);
                let field = field.map_err(|cause| format!("{}: {cause}", excerpt(&name)))?;
                fields.insert(name, field);
            }
        }
        Ok(Self(fields))
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains_key(name)
    }

    pub fn ignore(&mut self, name: &str) {
        self.0.remove(name);
    }

    /// A field's numbers, which stay to be read.
    pub fn peek(&self, name: &str) -> Option<&[f64]> {
        match self.0.get(name)? {
            Field::Numbers(array) => Some(&array.values),
            Field::Texts(_) => None,
        }
    }

    /// An array that may hold infinities.
    pub fn unbounded(&mut self, name: &str) -> Outcome<Array> {
        match self.0.remove(name).ok_or_else(|| missing(name))? {
            Field::Numbers(array)
                if !array.values.is_empty() && !array.values.iter().any(|it| it.is_nan()) =>
            {
                Ok(array)
            }
            _ => Err(malformed(name, "one or more numbers, without NaN")),
        }
    }

    pub fn array(&mut self, name: &str) -> Outcome<Array> {
        let array = self.unbounded(name)?;
        let is_finite = array.values.iter().all(|&it| (it as f32).is_finite());
        is_finite.then_some(array).ok_or_else(|| malformed(name, "finite"))
    }

    /// Whole numbers from `least` up. The shape of a scalar has none.
    pub fn integers(&mut self, name: &str, least: i32) -> Outcome<Vec<i32>> {
        let fits = |&it: &f64| f64::from(it as i32) == it && it as i32 >= least;
        match self.0.remove(name).ok_or_else(|| missing(name))? {
            Field::Numbers(Array { values, .. }) if values.iter().all(fits) => {
                Ok(values.into_iter().map(|it| it as i32).collect())
            }
            _ => Err(malformed(name, &format!("whole numbers from {least} to {}", i32::MAX))),
        }
    }

    pub fn shape(&mut self, name: &str) -> Outcome<Vec<usize>> {
        Ok(self.integers(name, 1)?.into_iter().map(|it| it as usize).collect())
    }

    /// A size for each of `axes`, given singly or once for all.
    pub fn sizes(&mut self, name: &str, axes: usize, least: u8) -> Outcome<Vec<usize>> {
        let given = self.integers(name, least.into())?;
        if given.len() != 1 && given.len() != axes {
            return Err(malformed(name, "one number, or one for each spatial axis"));
        }
        Ok(given.into_iter().cycle().take(axes).map(|it| it as usize).collect())
    }

    /// A field's strings. h5py stores an empty list as numbers.
    pub fn texts(&mut self, name: &str) -> Outcome<Vec<String>> {
        match self.0.remove(name).ok_or_else(|| missing(name))? {
            Field::Texts(texts) => Ok(texts),
            Field::Numbers(array) if array.values.is_empty() => Ok(Vec::new()),
            Field::Numbers(_) => Err(malformed(name, "text")),
        }
    }

    /// Refuses a field that was not read, since it might change what the node computes.
    pub fn finish(mut self) -> Outcome<()> {
        self.ignore("input_type");
        self.ignore("output_type");
        self.0.keys().next().map_or(Ok(()), |name| {
            Err(format!("the field {} is not supported; write the graph without it", excerpt(name)))
        })
    }
}
