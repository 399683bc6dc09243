//! The network that `train` builds when it is given none: dense layers that take and give values
//! in the table's own units.

use std::collections::HashSet;

use pb::{
    command::Kind,
    connect_request::{OneToOne, Rule, Weights},
    distribution,
};

use super::split::Split;
use crate::{
    cli::{Result, console},
    formats::{
        Origin, Step,
        samples::{Samples, Task},
        text::excerpt,
    },
    proto::v1 as pb,
};

pub const INPUT: &str = "input";
pub const OUTPUT: &str = "output";
/// The inputs with a mean of 0 and a deviation of 1.
const STANDARD_INPUT: &str = "standard_input";
/// The same for predicted numbers, which `output` turns into the table's units.
const STANDARD_OUTPUT: &str = "standard_output";
const DEFAULT_HIDDEN: [u32; 1] = [64];
/// The most different whole numbers that are taken for classes unasked.
const MAX_NUMBERED_CLASSES: usize = 20;

/// The groups of a network built here that only change units, and so must not learn.
pub fn fixed_groups(network: &pb::Network) -> impl Iterator<Item = String> {
    network.groups.iter().filter_map(|group| match &*group.name {
        _ if group.terminated == group.count => None,
        STANDARD_INPUT => Some(STANDARD_INPUT.to_owned()),
        STANDARD_OUTPUT => Some(OUTPUT.to_owned()),
        _ => None,
    })
}

/// Takes a column of a few whole numbers, such as digits, for classes.
pub fn settle_task(samples: &mut Samples, task: Option<Task>) -> Result<()> {
    let name = excerpt(&samples.target_names[0]);
    if task.is_none() && samples.classes.is_empty() && samples.target_names.len() == 1 {
        let distinct = samples.distinct_targets();
        let recur = distinct.len() <= MAX_NUMBERED_CLASSES.min(samples.targets.len() / 2);
        if recur && distinct.iter().all(|value| value.fract() == 0.0) {
            samples.classify()?;
            let note = format!("took the numbers in {name} for classes; --task regress does not");
            console::remark("note", note);
        }
    }
    if let [only] = &samples.classes[..] {
        let only = excerpt(only);
        return Err(format!("{name} is always {only}; add samples of another class").into());
    }
    Ok(())
}

/// The steps that build it. They name no network.
pub fn steps(samples: &Samples, split: &Split, hidden: &[u32]) -> Vec<Step> {
    let (inputs, targets) = (&samples.input_names, &samples.target_names);
    let training = || split.training.iter().copied();
    let scales = Scale::of_columns(training().map(|row| samples.values_of(row)));
    let mut commands = vec![Kind::Spawn(labelled(INPUT, "linear", inputs))];
    let standardise = scales.iter().map(Scale::standardising);
    commands.extend(rescale(INPUT, layer(STANDARD_INPUT, "linear", inputs.len()), standardise));

    let mut last = STANDARD_INPUT.to_owned();
    let hidden = if hidden.is_empty() { &DEFAULT_HIDDEN } else { hidden };
    for (&size, number) in hidden.iter().filter(|&&size| size > 0).zip(1..) {
        let name = format!("hidden{number}");
        commands.extend(dense(&last, layer(&name, "relu", size as usize)));
        last = name;
    }

    if !samples.classes.is_empty() {
        commands.extend(dense(&last, labelled(OUTPUT, "softmax", &samples.classes)));
    } else if targets.len() > 1 && samples.distinct_targets() == [0.0, 1.0] {
        commands.extend(dense(&last, labelled(OUTPUT, "sigmoid", targets)));
    } else {
        commands.extend(dense(&last, layer(STANDARD_OUTPUT, "linear", targets.len())));
        let scales = Scale::of_columns(training().map(|row| samples.targets_of(row)));
        let restore = scales.iter().map(|scale| (scale.deviation, scale.mean));
        commands.extend(rescale(STANDARD_OUTPUT, labelled(OUTPUT, "linear", targets), restore));
    }
    commands
        .into_iter()
        .map(|command| Step { command, origin: Origin::Rows(Default::default()) })
        .collect()
}

fn layer(name: &str, model: &str, count: usize) -> pb::SpawnRequest {
    let (name, model) = (name.to_owned(), model.to_owned());
    pb::SpawnRequest { name, model, count: Some(count as u32), ..Default::default() }
}

/// A layer with a neuron for each name, which is its label if all of them can be.
fn labelled(name: &str, model: &str, names: &[String]) -> pb::SpawnRequest {
    let mut seen = HashSet::new();
    let can_label = names.iter().all(|name| seen.insert(name) && !name.contains(char::is_control));
    let labels = if can_label { names.to_vec() } else { Vec::new() };
    pb::SpawnRequest { labels, ..layer(name, model, names.len()) }
}

fn join(
    source: &str,
    layer: pb::SpawnRequest,
    rule: Option<Rule>,
    weights: pb::Distribution,
) -> [Kind; 2] {
    let connect = pb::ConnectRequest {
        source: source.to_owned(),
        target: layer.name.clone(),
        rule,
        weights: Some(Weights::WeightFrom(weights)),
        ..Default::default()
    };
    [Kind::Spawn(layer), Kind::Connect(connect)]
}

fn dense(source: &str, layer: pb::SpawnRequest) -> [Kind; 2] {
    let glorot = distribution::Kind::Glorot(distribution::Glorot {});
    join(source, layer, None, pb::Distribution { kind: Some(glorot) })
}

/// A layer in which each neuron applies a weight and a bias to its own source.
fn rescale(
    source: &str,
    mut layer: pb::SpawnRequest,
    weights_and_biases: impl Iterator<Item = (f64, f64)>,
) -> [Kind; 2] {
    let (weights, biases): (Vec<_>, Vec<_>) = weights_and_biases.unzip();
    layer.vary.insert("bias".to_owned(), biases.into());
    join(source, layer, Some(Rule::OneToOne(OneToOne {})), weights.into())
}

struct Scale {
    mean: f64,
    deviation: f64,
}

impl Scale {
    /// By Welford's method, which gives a constant column a deviation of exactly 0.
    fn of_columns<'a, T: Copy + Into<f64> + 'a>(rows: impl Iterator<Item = &'a [T]>) -> Vec<Self> {
        let (mut sums, mut count) = (Vec::new(), 0.0);
        for row in rows {
            count += 1.0;
            sums.resize(row.len(), (0.0, 0.0));
            for ((mean, squares), &value) in sums.iter_mut().zip(row) {
                let step: f64 = value.into() - *mean;
                *mean += step / count;
                *squares += step * (value.into() - *mean);
            }
        }
        let scale =
            |(mean, squares): (f64, f64)| Self { mean, deviation: (squares / count).sqrt() };
        sums.into_iter().map(scale).collect()
    }

    /// The weight and the bias that standardise the column. One that never varies is shut out.
    fn standardising(&self) -> (f64, f64) {
        let weight = Some(self.deviation.recip()).filter(|&it| (it as f32).is_finite());
        weight.map_or((0.0, 0.0), |weight| (weight, -self.mean * weight))
    }
}
