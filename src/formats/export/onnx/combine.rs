//! The operators that weigh a group's synapses and combine them.

use super::graph::{Graph, Value};
use super::inflows::{Inflows, Kernel, Term};
use super::schema::Attribute;
use crate::formats::export::groups::Group;

/// As many weights as fit the 2 GiB of a model.
const MAX_WEIGHTS: usize = 1 << 29;
/// Sums take a matrix once a target has more than one in so many of the sources.
const DENSE_FROM_ONE_IN: usize = 8;
/// Targets are taken in tiers once padding them alike would take so many places for each term.
const MAX_PADDING: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub struct Fold {
    /// Joins two tensors.
    join: &'static str,
    reduce: &'static str,
    /// The term that changes no result.
    neutral: f32,
}

pub const SUM: Fold = Fold { join: "Add", reduce: "ReduceSum", neutral: 0.0 };
const PRODUCT: Fold = Fold { join: "Mul", reduce: "ReduceProd", neutral: 1.0 };
const MAX: Fold = Fold { join: "Max", reduce: "ReduceMax", neutral: f32::MIN };
const MIN: Fold = Fold { join: "Min", reduce: "ReduceMin", neutral: f32::MAX };

/// What a group's synapses give it, if it has any. `values` holds the outputs of its sources.
pub fn synapses(
    graph: &mut Graph,
    (group, groups): (&Group, &[Group]),
    Inflows { mut listed, kernels, .. }: Inflows,
    values: &[Value],
) -> Result<Option<Value>, String> {
    let fold = match &*group.spawn.combine {
        "" | "mean" => SUM,
        "product" => PRODUCT,
        "max" => MAX,
        "min" => MIN,
        other => return Err(format!("it combines by {other}, which has no equivalent in ONNX")),
    };
    let mut counts = vec![0_u32; group.count()];
    listed.values().flatten().for_each(|term| counts[term.target as usize] += 1);
    let mut parts = Vec::new();
    for kernel in &kernels {
        let (source, mut own) = (kernel.ends[0].group, vec![0; group.count()]);
        if !group.spawn.combine.is_empty() {
            kernel.each_term(groups, |term| own[term.target as usize] += 1);
        }
        let is_regular = !kernel.is_cut() && group.is_whole(&kernel.ends[1].indices);
        let pools = || fold == MAX && is_pool(kernel, &groups[source]) && !own.contains(&0);
        if is_regular && (fold == SUM || pools()) {
            parts.push(slide(graph, kernel, (&values[source], groups[source].count()), fold));
        } else {
            let terms = listed.entry(source).or_default();
            kernel.each_term(groups, |term| terms.push(term));
        }
        counts.iter_mut().zip(own).for_each(|(count, own)| *count += own);
    }
    // A neuron with no synapse at all gets 0, whatever its way of combining.
    let neutral: Vec<_> =
        counts.iter().map(|&it| if it > 0 { fold.neutral } else { 0.0 }).collect();
    for (source, terms) in listed {
        parts.push(weigh(
            graph,
            (&values[source], groups[source].count()),
            &terms,
            fold,
            &neutral,
        )?);
    }
    let joined = parts.into_iter().reduce(|all, part| graph.apply(fold.join, &[&all, &part]));
    Ok(joined.map(|joined| match &*group.spawn.combine {
        "mean" => {
            graph.with("Div", &joined, &Vec::from_iter(counts.iter().map(|&it| it.max(1) as f32)))
        }
        _ => joined,
    }))
}

/// Folds the terms from `x`, which has `width` columns. `neutral` has what stands in for a missing
/// term of each target.
pub fn weigh(
    graph: &mut Graph,
    (x, width): (&str, usize),
    terms: &[Term],
    fold: Fold,
    neutral: &[f32],
) -> Result<Value, String> {
    let (targets, mut filled) = (neutral.len(), vec![0; neutral.len()]);
    terms.iter().for_each(|term| filled[term.target as usize] += 1);
    let most = filled.iter().copied().fold(1, usize::max);
    if targets.saturating_mul(most) > MAX_PADDING * (terms.len() + targets) {
        let tiers: Vec<_> = filled.iter().map(|&count| usize::from(2 * count > most)).collect();
        return weigh_in_tiers(graph, (x, width), terms, fold, neutral, &tiers);
    }
    let is_dense = fold == SUM && most > 1 && width <= DENSE_FROM_ONE_IN * most;
    let len = targets.saturating_mul(if is_dense { width } else { most });
    if len > MAX_WEIGHTS {
        return Err(format!(
            "it needs {len} weights, and a model holds 2 GiB; export a smaller part"
        ));
    }
    let mut weights = vec![0.0; len];
    if is_dense {
        for term in terms {
            weights[term.source as usize * targets + term.target as usize] += term.weight;
        }
        let matrix = graph.floats(&[width, targets], &weights);
        return Ok(graph.apply("MatMul", &[x, &matrix]));
    }
    // Each target gets `most` places, and those left over hold 0 * x + neutral.
    let mut columns = vec![0; len];
    let mut offsets: Vec<_> = (0..len).map(|at| neutral[at / most]).collect();
    for term in terms.iter().rev() {
        let target = term.target as usize;
        filled[target] -= 1;
        let at = target * most + filled[target];
        (columns[at], weights[at], offsets[at]) = (term.source, term.weight, 0.0);
    }
    let shape = if most == 1 { &[targets][..] } else { &[targets, most] };
    let mut y = graph.gather(x, width, shape, &columns);
    for (operator, operand, idle) in [("Mul", weights, 1.0), ("Add", offsets, 0.0)] {
        if operand.iter().any(|&it| it != idle) {
            let operand = graph.floats(shape, &operand);
            y = graph.apply(operator, &[&y, &operand]);
        }
    }
    if most == 1 {
        return Ok(y);
    }
    let axes = graph.integers(&[1], &[2]);
    Ok(graph.node(fold.reduce, &[&y, &axes], vec![Attribute::of_int("keepdims", 0)]))
}

/// [`weigh`], for the targets of tier 0 and of tier 1 apart.
fn weigh_in_tiers(
    graph: &mut Graph,
    source: (&str, usize),
    terms: &[Term],
    fold: Fold,
    neutral: &[f32],
    tiers: &[usize],
) -> Result<Value, String> {
    let (mut places, mut parts, mut before) = (vec![0; tiers.len()], Vec::new(), 0);
    for tier in 0..2 {
        let mut own_neutral = Vec::new();
        for target in (0..tiers.len()).filter(|&target| tiers[target] == tier) {
            places[target] = before + own_neutral.len() as u32;
            own_neutral.push(neutral[target]);
        }
        let own = terms.iter().filter(|term| tiers[term.target as usize] == tier);
        let renumber =
            |term: &Term| Term { target: places[term.target as usize] - before, ..*term };
        parts.push(weigh(graph, source, &Vec::from_iter(own.map(renumber)), fold, &own_neutral)?);
        before += own_neutral.len() as u32;
    }
    let both = graph.node("Concat", &[&parts[0], &parts[1]], vec![Attribute::of_int("axis", 1)]);
    Ok(graph.gather(&both, tiers.len(), &[tiers.len()], &places))
}

/// Whether it is a MaxPool that ONNX Runtime takes.
fn is_pool(Kernel { given, geometry, weights, .. }: &Kernel, source: &Group) -> bool {
    [geometry.input_channels, geometry.output_channels] == [geometry.groups; 2]
        && weights.iter().all(|&weight| weight == 1.0)
        && given.padding.iter().zip(given.kernel_shape.iter().cycle()).all(|(pad, size)| pad < size)
        && !source.living.contains(&false)
}

/// A Conv, or for a maximum a MaxPool.
fn slide(graph: &mut Graph, kernel: &Kernel, (x, width): (&str, usize), fold: Fold) -> Value {
    let Kernel { given, geometry: it, ends: [sources, _], weights, .. } = kernel;
    let columns = Vec::from_iter(sources.indices.iter());
    let x = graph.gather(x, width, &[columns.len()], &columns);
    // 0 keeps the size of the batch.
    let shape = graph.integers(&[4], &[0, it.input_channels, it.rows.input, it.columns.input]);
    let image = graph.apply("Reshape", &[&x, &shape]);
    let mut attributes = vec![
        Attribute::of_ints("kernel_shape", &given.kernel_shape),
        Attribute::of_ints("strides", &given.stride),
        Attribute::of_ints("pads", &given.padding),
        Attribute::of_ints("dilations", &given.dilation),
    ];
    let y = if fold == MAX {
        graph.node("MaxPool", &[&image], attributes)
    } else {
        let shape =
            [it.output_channels, it.input_channels / it.groups, it.rows.kernel, it.columns.kernel];
        let weights = graph.floats(&shape.map(|size| size as usize), weights);
        attributes.push(Attribute::of_int("group", it.groups.into()));
        graph.node("Conv", &[&image, &weights], attributes)
    };
    graph.apply("Flatten", &[&y])
}
