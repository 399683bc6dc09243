//! Layers as Spawn and Connect commands, each of which fits in a message.

use std::collections::{HashMap, HashSet};
use std::mem;

use super::{Layer, MAX_LIST, Projection, Wiring};
use crate::formats::{INPUT, OUTPUT, Origin, Outcome, Step};
use crate::proto::v1 as pb;
use crate::proto::v1::command::Kind;
use crate::proto::v1::connect_request::{AllToAll, Delays, OneToOne, Rule, Weights};

/// Leaves room for a suffix within the limit on names.
const MAX_STEM_BYTES: usize = 112;
const PAIRS_PER_CONNECT: usize = MAX_LIST / 2;

struct Group {
    name: String,
    count: usize,
}

impl Group {
    /// The selector of these ascending indices.
    fn select(&self, indices: &[u32]) -> String {
        let (first, end) = (indices[0], indices[indices.len() - 1] + 1);
        if indices.len() == self.count {
            self.name.clone()
        } else if indices.len() == (end - first) as usize {
            format!("{}[{first}:{end}]", self.name)
        } else {
            let listed: Vec<_> = indices.iter().map(u32::to_string).collect();
            format!("{}[{}]", self.name, listed.join(","))
        }
    }
}

/// The steps that make the layers numbered in `kept`, from the input to the output.
pub fn steps(mut layers: Vec<Layer>, kept: &[usize]) -> Outcome<Vec<Step>> {
    let groups = groups(&layers, kept);
    let (mut spawns, mut connects) = (Vec::new(), Vec::new());
    for number in kept {
        let (layer, group) = (&mut layers[*number], &groups[number]);
        let part = layer.title.part.to_string();
        let weights = layer.projections.iter().flat_map(|it| &it.weights);
        if !weights.chain(&layer.biases).all(|&it| (it as f32).is_finite()) {
            return Err(format!("{part}: a weight or bias is not finite; check the training"));
        }
        let step = |command| Step { command, origin: Origin::Part(part.clone()) };
        spawns.push(step(Kind::Spawn(spawn(layer, group))));
        for projection in mem::take(&mut layer.projections) {
            let requests = connect(&projection, &groups[&projection.source], group);
            connects.extend(requests.into_iter().map(|it| step(Kind::Connect(it))));
        }
    }
    spawns.append(&mut connects);
    Ok(spawns)
}

fn groups(layers: &[Layer], kept: &[usize]) -> HashMap<usize, Group> {
    let mut taken = HashSet::from([INPUT.to_owned(), OUTPUT.to_owned()]);
    let mut repeats = HashMap::new();
    let mut unique = |stem: String| {
        let mut name = stem.clone();
        let repeat = repeats.entry(stem.clone()).or_insert(1);
        while !taken.insert(name.clone()) {
            *repeat += 1;
            name = format!("{stem}_{repeat}");
        }
        name
    };
    let group = |&number: &usize| {
        let name = match number {
            0 => INPUT.to_owned(),
            _ if number == layers.len() - 1 => OUTPUT.to_owned(),
            _ => unique(stem(&layers[number].title.name)),
        };
        (number, Group { name, count: layers[number].biases.len() })
    };
    kept.iter().map(group).collect()
}

/// A node's name as a group's: `/fc1/Gemm` becomes `fc1_Gemm`.
fn stem(name: &str) -> String {
    let is_gap = |c: char| c.is_control() || c.is_whitespace() || "[]/,:".contains(c);
    let words: Vec<_> = name.split(is_gap).filter(|word| !word.is_empty()).collect();
    let mut stem = if words.is_empty() { "node".to_owned() } else { words.join("_") };
    while stem.len() > MAX_STEM_BYTES {
        stem.pop();
    }
    stem
}

fn spawn(layer: &Layer, group: &Group) -> pb::SpawnRequest {
    let mut request = pb::SpawnRequest {
        name: group.name.clone(),
        model: layer.function.model.into(),
        count: Some(group.count as u32),
        combine: layer.function.combine.into(),
        ..Default::default()
    };
    request.params.extend(layer.function.alpha.map(|alpha| ("alpha".into(), alpha)));
    let own = match layer.function.model {
        // It has no bias.
        "threshold" => ("threshold", layer.biases.iter().map(|bias| -bias).collect()),
        _ => ("bias", layer.biases.clone()),
    };
    for &(name, ref values) in layer.variables.iter().chain([&own]) {
        match shared(values) {
            Some(value) => request.params.extend([(name.into(), value)]),
            None => request.vary.extend([(name.into(), values.clone().into())]),
        }
    }
    request
}

fn connect(projection: &Projection, from: &Group, to: &Group) -> Vec<pb::ConnectRequest> {
    let request = |source, target, rule, weights: &[f64]| pb::ConnectRequest {
        source,
        target,
        rule: Some(rule),
        weights: Some(
            shared(weights)
                .map_or_else(|| Weights::WeightFrom(weights.to_vec().into()), Weights::Weight),
        ),
        delays: Some(Delays::DelayTicks(projection.delay_ticks)),
        ..Default::default()
    };
    let whole = |rule, weights: &[f64]| request(from.name.clone(), to.name.clone(), rule, weights);
    let weights = &projection.weights;
    match &projection.wiring {
        Wiring::Convolution { geometry, .. } => {
            vec![whole(Rule::Convolution((**geometry).clone()), weights)]
        }
        Wiring::Dense { sources, targets } => {
            let rows = MAX_LIST / sources.len();
            let targets: Vec<_> = targets.clone().map(|it| it as u32).collect();
            let block = |(targets, weights): (&[u32], &[f64])| {
                let rule = Rule::AllToAll(AllToAll {});
                request(from.select(sources), to.select(targets), rule, weights)
            };
            targets.chunks(rows).zip(weights.chunks(rows * sources.len())).map(block).collect()
        }
        Wiring::Pairs(pairs) => {
            let block = |(pairs, weights): (&[(u32, u32)], &[f64])| {
                let (sources, targets): (Vec<_>, Vec<_>) = pairs.iter().copied().unzip();
                if is_run(&sources) && is_run(&targets) {
                    let rule = Rule::OneToOne(OneToOne {});
                    request(from.select(&sources), to.select(&targets), rule, weights)
                } else {
                    whole(Rule::Pairs(pb::Pairs { sources, targets }), weights)
                }
            };
            let blocks = pairs.chunks(PAIRS_PER_CONNECT).zip(weights.chunks(PAIRS_PER_CONNECT));
            blocks.map(block).collect()
        }
    }
}

fn is_run(indices: &[u32]) -> bool {
    indices.windows(2).all(|pair| pair[0] + 1 == pair[1])
}

fn shared(values: &[f64]) -> Option<f64> {
    values.first().copied().filter(|first| values.iter().all(|it| it == first))
}
