//! Convolutions and pools, with PyTorch's conventions.

use std::iter::repeat_n;

use super::Outcome;
use super::fields::{Array, malformed};
use super::operator::{Inlet, Operator, Site, Stage, within_limit};
use crate::formats::circuit::Wiring;
use crate::proto::v1 as pb;

/// Each list has an entry for each spatial axis.
struct Window {
    input: Vec<usize>,
    kernel: Vec<usize>,
    stride: Vec<usize>,
    dilation: Vec<usize>,
    input_channels: usize,
    output_channels: usize,
    groups: usize,
}

pub fn convolution(site: &mut Site, axes: usize) -> Outcome<Operator> {
    let Array { shape, values } = site.fields.array("weight")?;
    if shape.len() != 2 + axes {
        return Err(malformed("weight", &format!("an array with {} axes", 2 + axes)));
    }
    within_limit("kernel", &shape)?;
    let groups = site.fields.sizes("groups", 1, 1)?[0];
    if !shape[0].is_multiple_of(groups) {
        return Err(malformed("groups", "a divisor of the number of output channels"));
    }
    let biases = site.fields.array("bias")?.values;
    if biases.len() != shape[0] {
        return Err(malformed("bias", "one number for each output channel"));
    }
    let input = match site.fields.has("input_shape") {
        true => site.fields.sizes("input_shape", axes, 1)?,
        false => arriving(site, axes)?.1,
    };
    let window = Window {
        input,
        kernel: shape[2..].to_vec(),
        stride: site.fields.sizes("stride", axes, 1)?,
        dilation: site.fields.sizes("dilation", axes, 1)?,
        input_channels: shape[1] * groups,
        output_channels: shape[0],
        groups,
    };
    window.operator(site, values, &biases)
}

/// An average counts the padding.
pub fn pool(site: &mut Site, averages: bool) -> Outcome<Operator> {
    let (channels, input) = arriving(site, 2)?;
    let kernel = site.fields.sizes("kernel_size", 2, 1)?;
    let count = within_limit("kernel", &[channels, kernel[0], kernel[1]])?;
    let weight = if averages { 1.0 / (count / channels) as f64 } else { 1.0 };
    let window = Window {
        input,
        kernel,
        stride: site.fields.sizes("stride", 2, 1)?,
        dilation: vec![1; 2],
        input_channels: channels,
        output_channels: channels,
        groups: channels,
    };
    window.operator(site, vec![weight; count], &[])
}

/// The channels and the spatial axes of what arrives.
fn arriving(site: &Site, axes: usize) -> Outcome<(usize, Vec<usize>)> {
    let shape = site.arriving.as_deref().unwrap_or_default();
    let first = shape.len().checked_sub(axes).ok_or_else(|| {
        format!("its input has the shape {shape:?}; give it one with {axes} spatial axes")
    })?;
    Ok((shape[..first].iter().product(), shape[first..].to_vec()))
}

impl Window {
    fn reach(&self, axis: usize) -> usize {
        (self.kernel[axis] - 1) * self.dilation[axis] + 1
    }

    /// The padding before and after each axis.
    fn padding(&self, site: &mut Site) -> Outcome<Vec<(usize, usize)>> {
        let axes = self.input.len();
        if site.fields.peek("padding").is_some() {
            return Ok(site.fields.sizes("padding", axes, 0)?.iter().map(|&it| (it, it)).collect());
        }
        match site.fields.texts("padding")?.concat().as_str() {
            "valid" => Ok(vec![(0, 0); axes]),
            "same" if self.stride.iter().all(|&stride| stride == 1) => {
                let both = (0..axes).map(|axis| self.reach(axis) - 1);
                Ok(both.map(|both| (both / 2, both.div_ceil(2))).collect())
            }
            "same" => Err("the padding `same` needs a stride of 1; give it in numbers".into()),
            _ => Err(malformed("padding", "numbers, `same` or `valid`")),
        }
    }

    fn operator(self, site: &mut Site, weights: Vec<f64>, biases: &[f64]) -> Outcome<Operator> {
        let padding = self.padding(site)?;
        let mut output = vec![self.output_channels];
        for (axis, (before, after)) in padding.iter().enumerate() {
            let (padded, reach) = (before + self.input[axis] + after, self.reach(axis));
            if !(reach..=i32::MAX as usize).contains(&padded) {
                return Err(format!(
                    "the kernel spans {reach} and the padded input {padded}; change the kernel or \
                     the padding"
                ));
            }
            output.push((padded - reach) / self.stride[axis] + 1);
        }
        let area = within_limit("output", &output)? / self.output_channels;
        let narrow = |sizes: &[usize]| sizes.iter().map(|&size| size as u32).collect();
        let (before, after): (Vec<_>, Vec<_>) = padding.into_iter().unzip();
        let geometry = Box::new(pb::Convolution {
            input_shape: narrow(&self.input),
            kernel_shape: narrow(&self.kernel),
            input_channels: Some(self.input_channels as u32),
            output_channels: Some(self.output_channels as u32),
            stride: narrow(&self.stride),
            padding: narrow(&[before, after].concat()),
            dilation: narrow(&self.dilation),
            groups: Some(self.groups as u32),
        });
        let wiring = Wiring::Convolution { geometry, channels: self.output_channels };
        let biases = biases.iter().flat_map(|&bias| repeat_n(bias, area)).collect();
        Ok(Operator {
            input: [&[self.input_channels], &self.input[..]].concat(),
            output,
            stages: vec![Stage::summing(vec![Inlet::instant(wiring, weights)], biases)],
        })
    }
}
