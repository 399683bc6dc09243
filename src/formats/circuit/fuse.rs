//! Removes the layers that the output does not need, and merges those that only pass values on.

use std::mem;

use super::{Function, Layer, Projection, Wiring};

/// Each merge visits all the weights again, so a chain without a bound would take quadratic time.
const MAX_MERGES_IN_A_CHAIN: usize = 100;

/// Gives the numbers of the layers that remain. The first layer is the input, the last the output.
pub fn fuse(layers: &mut [Layer]) -> Vec<usize> {
    let mut readers = count_readers(layers);
    let mut merges = vec![0; layers.len()];
    for target in 1..layers.len() {
        if readers[target] == 0 || layers[target].function.combine != "sum" {
            continue;
        }
        let projections = mem::take(&mut layers[target].projections);
        let is_only = projections.len() == 1;
        let mut titled = false;
        for projection in projections {
            let from = projection.source;
            let Ok([source, layer]) = layers.get_disjoint_mut([from, target]) else {
                layers[target].projections.push(projection);
                continue;
            };
            let is_private = from != 0 && readers[from] == 1;
            let has_room = merges[from] < MAX_MERGES_IN_A_CHAIN;
            if is_private && has_room && absorb(layer, source, &projection, is_only) {
                merges[target] = merges[target].max(merges[from] + 1);
                readers[from] = 0;
                if !mem::replace(&mut titled, true) {
                    layer.title = source.title.clone();
                }
            } else {
                layer.projections.push(projection);
            }
        }
    }
    (0..layers.len()).filter(|&layer| layer == 0 || readers[layer] > 0).collect()
}

/// For each layer, the projections from it that lead to the output. The user reads the output.
fn count_readers(layers: &[Layer]) -> Vec<usize> {
    let mut readers = vec![0; layers.len()];
    let mut read = vec![layers.len() - 1];
    while let Some(layer) = read.pop() {
        readers[layer] += 1;
        if readers[layer] == 1 {
            read.extend(layers[layer].projections.iter().map(|it| it.source));
        }
    }
    readers
}

/// Moves the work of `source` into `layer`, if that computes the same as `link` between them.
fn absorb(layer: &mut Layer, source: &mut Layer, link: &Projection, is_only: bool) -> bool {
    let (count, scales) = (layer.biases.len(), &link.weights);
    let Wiring::Pairs(pairs) = &link.wiring else { return false };
    let straight = pairs.iter().copied().eq((0..count as u32).map(|at| (at, at)));
    if link.delay_ticks > 0 || !straight || source.biases.len() != count {
        return false;
    }
    let only_copies = is_only
        && layer.function == Function::SUM
        && layer.biases.iter().all(|&bias| bias == 0.0)
        && scales.iter().all(|&scale| scale == 1.0);
    if only_copies {
        layer.function = source.function;
        layer.variables = mem::take(&mut source.variables);
    } else if source.function == Function::SUM
        && source.projections.iter().all(|it| can_scale(it, scales))
    {
        if scales.iter().any(|&it| it != 1.0) {
            source.projections.iter_mut().for_each(|it| scale(it, scales));
        }
    } else {
        return false;
    }
    for ((bias, inner), scale) in layer.biases.iter_mut().zip(&source.biases).zip(scales) {
        *bias += inner * scale;
    }
    layer.projections.append(&mut source.projections);
    true
}

/// All the positions of a convolution's channel share their weights.
fn can_scale(projection: &Projection, scales: &[f64]) -> bool {
    let Wiring::Convolution { channels, .. } = projection.wiring else { return true };
    scales.chunks(scales.len() / channels).all(|channel| channel.iter().all(|&it| it == channel[0]))
}

/// Multiplies the weights into each target by its entry of `scales`.
fn scale(projection: &mut Projection, scales: &[f64]) {
    let row_scales: Vec<f64> = match &projection.wiring {
        Wiring::Dense { targets, .. } => scales[targets.clone()].to_vec(),
        Wiring::Pairs(pairs) => pairs.iter().map(|&(_, target)| scales[target as usize]).collect(),
        Wiring::Convolution { channels, .. } => {
            scales.iter().step_by(scales.len() / channels).copied().collect()
        }
    };
    let width = projection.weights.len() / row_scales.len();
    for (row, scale) in projection.weights.chunks_mut(width).zip(row_scales) {
        row.iter_mut().for_each(|weight| *weight *= scale);
    }
}
