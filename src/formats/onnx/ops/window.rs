//! Convolutions and pools.

use super::arithmetic::Operation::{Add, Div, Mul};
use super::arithmetic::per_channel;
use crate::formats::circuit::tensor::{Tensor, extent, misfit, sizes};
use crate::formats::circuit::{Circuit, Function, MAX_LIST, Wiring};
use crate::formats::onnx::Outcome;
use crate::formats::onnx::inputs::fixed_batch;
use crate::formats::onnx::node::{Node, malformed, missing};
use crate::formats::text::excerpt;
use crate::proto::v1 as pb;

/// How a window slides along one axis.
struct Slide {
    input: usize,
    kernel: usize,
    stride: usize,
    dilation: usize,
    before: usize,
    after: usize,
    output: usize,
}

impl Slide {
    fn reach(&self) -> usize {
        (self.kernel - 1) * self.dilation + 1
    }

    /// The padding, at both ends together, that `output` windows need.
    fn overhang(&self) -> usize {
        ((self.output - 1) * self.stride + self.reach()).saturating_sub(self.input)
    }

    /// The number of elements in each window.
    fn counts(&self, with_padding: bool) -> Vec<f64> {
        let end = self.before + self.input;
        let (start, end) = if with_padding { (0, end + self.after) } else { (self.before, end) };
        let count = |window: usize| {
            let below = |bound: usize| {
                bound.saturating_sub(window * self.stride).div_ceil(self.dilation).min(self.kernel)
            };
            (below(end) - below(start)) as f64
        };
        (0..self.output).map(count).collect()
    }
}

fn slides(node: &Node, x: &Tensor, kernel: &[usize], round_up: bool) -> Outcome<Vec<Slide>> {
    let rank = x.shape.len().saturating_sub(2);
    if !(1..=2).contains(&rank) {
        return Err(format!("it has {rank} spatial axes; use 1 or 2"));
    }
    (1..x.shape.len()).try_for_each(|axis| x.within_step(axis))?;
    if x.shape[0] != 1 {
        return Err(fixed_batch(x.shape[0]));
    }
    if kernel.len() != rank || kernel.contains(&0) || x.count() == 0 {
        return Err(malformed("the kernel"));
    }
    let list = |name: &'static str, length: usize, least: usize| {
        let list = node.ints(name).map_or(Ok(vec![least; length]), |given| sizes(&given))?;
        let fits = list.len() == length && list.iter().all(|&it| it >= least);
        if fits { Ok(list) } else { Err(malformed(&excerpt(name))) }
    };
    let (strides, dilations) = (list("strides", rank, 1)?, list("dilations", rank, 1)?);
    let pads = list("pads", 2 * rank, 0)?;
    let auto_pad = node.text("auto_pad").unwrap_or_default();
    let slide = |axis: usize| {
        let (input, stride) = (x.shape[2 + axis], strides[axis]);
        let (kernel, dilation, output) = (kernel[axis], dilations[axis], input.div_ceil(stride));
        let mut slide = Slide { input, kernel, stride, dilation, before: 0, after: 0, output };
        let both = slide.overhang();
        (slide.before, slide.after) = match auto_pad.as_str() {
            "" | "NOTSET" => (pads[axis], pads[rank + axis]),
            "VALID" => (0, 0),
            "SAME_UPPER" => (both / 2, both.div_ceil(2)),
            "SAME_LOWER" => (both.div_ceil(2), both / 2),
            other => return Err(malformed(&format!("the `auto_pad` {}", excerpt(other)))),
        };
        if round_up && auto_pad == "VALID" {
            return Err("runtimes disagree on `ceil_mode` with VALID; give `pads` instead".into());
        }
        let padded = slide.before + input + slide.after;
        let room = padded.checked_sub(slide.reach()).filter(|_| padded <= i32::MAX as usize);
        let room = room.ok_or_else(|| malformed("the kernel with its padding"))?;
        slide.output = room / stride + 1;
        // Rounding up adds a window, unless that would start past the input.
        if round_up && room % stride > 0 && slide.output * stride < slide.before + input {
            slide.output += 1;
        }
        Ok(slide)
    };
    (0..rank).map(slide).collect()
}

struct Kernel {
    slides: Vec<Slide>,
    channels: usize,
    groups: usize,
    weights: Vec<f64>,
}

fn check_kernel(shape: &[usize]) -> Outcome<usize> {
    let count = extent(shape).filter(|&count| count <= MAX_LIST);
    count.ok_or_else(|| format!("the kernel has over {MAX_LIST} weights; use a smaller one"))
}

fn convolve(
    x: &Tensor,
    kernel: Kernel,
    function: Function,
    circuit: &mut Circuit,
) -> Outcome<Tensor> {
    let Kernel { slides, channels, groups, weights } = kernel;
    let each = |size: fn(&Slide) -> usize| -> Vec<u32> {
        slides.iter().map(|slide| size(slide) as u32).collect()
    };
    let geometry = Box::new(pb::Convolution {
        input_shape: each(|it| it.input),
        kernel_shape: each(|it| it.kernel),
        input_channels: Some(x.shape[1] as u32),
        output_channels: Some(channels as u32),
        stride: each(|it| it.stride),
        padding: [
            each(|it| it.before),
            each(|it| it.overhang().saturating_sub(it.before).max(it.after)),
        ]
        .concat(),
        dilation: each(|it| it.dilation),
        groups: Some(groups as u32),
    });
    let shape: Vec<_> =
        [1, channels].into_iter().chain(slides.iter().map(|it| it.output)).collect();
    circuit.budget.reserve(&[weights.len()])?;
    let name = circuit.title.name.clone();
    circuit.title.name = format!("{name}.source").into();
    let source = circuit.gathered(x.neurons()?)?;
    circuit.title.name = name;
    let layer = circuit.layer(function, &shape)?;
    circuit.project(source, layer, Wiring::Convolution { geometry, channels }, weights)?;
    Ok(circuit.outputs(layer).shaped(shape, x.time))
}

pub fn conv(node: &Node, circuit: &mut Circuit) -> Outcome<Tensor> {
    let (x, weights) = (node.input(0)?, node.input(1)?);
    check_kernel(&weights.shape)?;
    let [channels, per_group, ref window @ ..] = weights.shape[..] else {
        return Err(malformed("the kernel"));
    };
    if node.ints("kernel_shape").is_some_and(|given| sizes(&given).as_deref() != Ok(window)) {
        return Err(malformed("`kernel_shape`"));
    }
    let slides = slides(node, x, window, false)?;
    let groups = sizes(&[node.int("group").unwrap_or(1)])?[0];
    if per_group * groups != x.shape[1] || channels % groups != 0 {
        return Err(misfit(&x.shape, &weights.shape));
    }
    let kernel = Kernel { slides, channels, groups, weights: weights.numbers()?.to_vec() };
    let y = convolve(x, kernel, Function::SUM, circuit)?;
    match node.optional(2) {
        Some(bias) => Add.of(&y, &per_channel(bias, &y)?, circuit),
        None => Ok(y),
    }
}

pub fn pool(node: &Node, circuit: &mut Circuit) -> Outcome<Tensor> {
    // It concerns only MaxPool's indices.
    node.ignore(&["storage_order"]);
    let x = node.input(0)?;
    let window = sizes(&node.ints("kernel_shape").ok_or_else(|| missing("`kernel_shape`"))?)?;
    let slides = slides(node, x, &window, node.flag("ceil_mode"))?;
    let channels = x.shape[1];
    let weights = vec![1.0; check_kernel(&[&[channels], &window[..]].concat())?];
    circuit.reserve(&slides.iter().map(|it| it.output).collect::<Vec<_>>())?;
    let with_padding = node.flag("count_include_pad");
    let mut counts = Tensor::scalar(1.0);
    for slide in &slides {
        counts.shape.push(1);
        counts = Mul.of(&counts, &Tensor::list(slide.counts(with_padding)), circuit)?;
    }
    if counts.numbers()?.contains(&0.0) {
        return Err("a window holds only padding; use less padding".into());
    }
    let kernel = Kernel { slides, channels, groups: channels, weights };
    if node.operator() == "MaxPool" {
        return convolve(x, kernel, Function::combining("max"), circuit);
    }
    Div.of(&convolve(x, kernel, Function::SUM, circuit)?, &counts, circuit)
}
