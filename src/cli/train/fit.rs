//! Matches the samples' columns and classes to a network's neurons.

use std::collections::HashMap;

use crate::{
    cli::{
        Result,
        console::{self, counted},
        remote::Remote,
    },
    formats::{
        samples::{Samples, Task},
        text::{excerpt, excerpts, fold},
    },
    proto::v1 as pb,
};

/// The neurons at one end of a network.
pub struct End {
    pub selectors: Vec<String>,
    /// Selector by selector, and within each in order of creation.
    neurons: Vec<pb::Neuron>,
    /// Selectors that have exactly that order.
    in_order: Vec<String>,
}

impl End {
    /// `flag` gave `selectors`, or else they are the group `usual`.
    pub async fn find(
        remote: &Remote,
        network: &str,
        flag: &str,
        selectors: &[String],
        usual: &str,
    ) -> Result<Self> {
        let selectors =
            if selectors.is_empty() { vec![usual.to_owned()] } else { selectors.into() };
        let (mut neurons, mut in_order) = (Vec::new(), Vec::new());
        for selector in &selectors {
            let first = neurons.len();
            let keep = |neuron| neurons.push(neuron);
            remote.for_each_neuron(network, std::slice::from_ref(selector), keep).await.map_err(
                |error| {
                    let error = error.to_string();
                    let cause = error.strip_prefix("neurons[0]: ").unwrap_or(&error);
                    format!("{cause}; give {flag} a selector of neurons in network `{network}`")
                },
            )?;
            let Some(pb::Neuron { group, .. }) = neurons.get(first) else {
                return Err(
                    format!("{flag}: `{selector}` has no living neuron; name others").into()
                );
            };
            in_order.push(if selector.contains(['[', '/']) {
                let indices: Vec<_> =
                    neurons[first..].iter().map(|n| n.index.to_string()).collect();
                format!("{group}[{}]", indices.join(","))
            } else {
                selector.clone()
            });
        }
        Ok(Self { selectors, neurons, in_order })
    }

    fn labels(&self) -> impl Iterator<Item = &str> {
        self.neurons.iter().map(|neuron| &*neuron.label)
    }

    fn is_labelled(&self) -> bool {
        self.labels().all(|label| !label.is_empty())
    }

    fn all_are(&self, models: &[&str]) -> bool {
        self.neurons.iter().all(|neuron| models.contains(&&*neuron.model))
    }

    /// Each name's own neuron, by label: exactly, or else whatever the letter case.
    fn match_labels(&mut self, names: &[String]) -> Option<Vec<usize>> {
        let spellings: [fn(&str) -> String; 2] = [str::to_owned, fold];
        let places = spellings.into_iter().filter(|_| self.is_labelled()).find_map(|spell| {
            let mut free: HashMap<_, _> = self.labels().map(spell).zip(0..).collect();
            let are_distinct = free.len() == self.neurons.len();
            names.iter().map(|name| free.remove(&spell(name)).filter(|_| are_distinct)).collect()
        })?;
        self.selectors.clone_from(&self.in_order);
        Some(places)
    }

    /// The place of each of as many columns as there are neurons: by label, or else in order.
    fn place_columns(&mut self, names: &[String]) -> Vec<usize> {
        self.match_labels(names).unwrap_or_else(|| {
            if self.is_labelled() {
                let (names, labels) = (listed(names), excerpts(self.labels()));
                console::remark("note", format!("the columns {names} go in order to {labels}"));
            }
            (0..names.len()).collect()
        })
    }

    fn describe(&self) -> String {
        format!("{} has {}", listed(&self.selectors), counted(self.neurons.len(), "neuron"))
    }
}

pub fn listed(names: &[String]) -> String {
    excerpts(names.iter().map(String::as_str))
}

/// How a row's targets become one value for each output.
enum Coding {
    /// The output of each column.
    Numbers(Vec<usize>),
    /// The output of each class, which should be 1 while the others are 0.
    OneHot(Vec<usize>),
    /// One output should be this for the first of two classes, and 1 for the second.
    Binary(f32),
}

/// Samples, laid out as a network takes them.
pub struct Fit {
    pub samples: Samples,
    pub inputs: End,
    pub outputs: End,
    /// The place of each input column in a row of values.
    input_places: Vec<usize>,
    coding: Coding,
}

impl Fit {
    pub fn new(
        mut samples: Samples,
        task: Option<Task>,
        network: &pb::Network,
        mut inputs: End,
        mut outputs: End,
    ) -> Result<Self> {
        let input_places = place_inputs(&samples.input_names, network, &mut inputs)?;
        if task.is_none() && samples.target_names.len() == 1 && wants_classes(&samples, &outputs) {
            samples.classify()?;
        }
        let coding = if !samples.classes.is_empty() {
            code_classes(&samples.classes, &mut outputs)?
        } else if samples.target_names.len() == outputs.neurons.len() {
            Coding::Numbers(outputs.place_columns(&samples.target_names))
        } else {
            return Err(format!(
                "{}, but the targets are {}; give --target a column for each, or choose other --outputs",
                outputs.describe(),
                listed(&samples.target_names)
            )
            .into());
        };
        Ok(Self { samples, inputs, outputs, input_places, coding })
    }

    pub fn suited_loss(&self) -> pb::Loss {
        let are_classes = !self.samples.classes.is_empty()
            || self.samples.targets.iter().all(|target| [0.0, 1.0].contains(target));
        if are_classes && (self.outputs.all_are(&["softmax"]) || self.outputs.all_are(&["sigmoid"]))
        {
            pb::Loss::CrossEntropy
        } else {
            pb::Loss::Unspecified
        }
    }

    /// The most values and targets in a row.
    pub fn row_width(&self) -> usize {
        self.input_places.len() + self.outputs.neurons.len()
    }

    pub fn lay_out(&self, rows: impl Iterator<Item = usize>) -> pb::Validation {
        let (mut values, mut targets) = (Vec::new(), Vec::new());
        for row in rows {
            let laid = extend(&mut values, self.input_places.len());
            for (&place, &value) in self.input_places.iter().zip(self.samples.values_of(row)) {
                laid[place] = value;
            }
            let given = self.samples.targets_of(row);
            let Some(class) = given.first().map(|&class| class as usize) else { continue };
            let laid = extend(&mut targets, self.outputs.neurons.len());
            match &self.coding {
                Coding::Numbers(places) => {
                    places.iter().zip(given).for_each(|(&place, &it)| laid[place] = it as f32);
                }
                Coding::OneHot(places) => laid[places[class]] = 1.0,
                Coding::Binary(first) => laid[0] = [*first, 1.0][class],
            }
        }
        pb::Validation { values, targets }
    }
}

/// Adds a row of zeros, and gives it.
fn extend(rows: &mut Vec<f32>, width: usize) -> &mut [f32] {
    let start = rows.len();
    rows.resize(start + width, 0.0);
    &mut rows[start..]
}

fn place_inputs(names: &[String], network: &pb::Network, inputs: &mut End) -> Result<Vec<usize>> {
    let width_of = |neuron: &pb::Neuron| {
        let group = network.groups.iter().rfind(|g| g.name == neuron.group || g.id == neuron.group);
        group.map_or(1, |group| group.inputs.max(1) as usize)
    };
    let widths: Vec<_> = inputs.neurons.iter().map(width_of).collect();
    let total: usize = widths.iter().sum();
    let serves_all = names.len() > 1 && widths.iter().all(|&width| width == names.len());
    if total == names.len() && widths.len() == total {
        Ok(inputs.place_columns(names))
    } else if total == names.len() || serves_all {
        Ok((0..names.len()).collect())
    } else {
        Err(format!(
            "{} takes {}, but the samples have {}: {}; choose the columns with --input, or the \
             neurons with --inputs",
            listed(&inputs.selectors),
            counted(total, "value"),
            counted(names.len(), "input column"),
            listed(names)
        )
        .into())
    }
}

/// Whether these outputs can give a column of numbers only as classes.
fn wants_classes(samples: &Samples, outputs: &End) -> bool {
    let is_out_of_reach = |pair: &[f64]| matches!(pair, [low, high] if *low < 0.0 || *high > 1.0);
    outputs.neurons.len() > 1
        || (outputs.all_are(&["sigmoid", "threshold"])
            && is_out_of_reach(&samples.distinct_targets()))
}

fn code_classes(classes: &[String], outputs: &mut End) -> Result<Coding> {
    let count = outputs.neurons.len();
    if let ([first, second], 1) = (classes, count) {
        let low = if outputs.all_are(&["tanh", "softsign"]) { -1.0 } else { 0.0 };
        let (first, second) = (excerpt(first), excerpt(second));
        console::remark("note", format!("the output is {low} for {first}, and 1 for {second}"));
        return Ok(Coding::Binary(low));
    }
    if let Some(places) = outputs.match_labels(classes) {
        return Ok(Coding::OneHot(places));
    }
    if outputs.is_labelled() {
        return Err(format!(
            "the outputs are labelled {}, but the classes are {}; rename the classes, or choose \
             other --outputs",
            excerpts(outputs.labels()),
            listed(classes)
        )
        .into());
    }
    // Numbered classes keep their neurons in a file that lacks some of them.
    let index = |class: &String| class.parse().ok().filter(|&index| index < count);
    let in_order = || (classes.len() == count).then(|| (0..count).collect());
    let places = classes.iter().map(index).collect::<Option<_>>().or_else(in_order);
    places.map(Coding::OneHot).ok_or_else(|| {
        format!(
            "{}, but the classes number {}: {}; give --outputs a neuron for each class",
            outputs.describe(),
            classes.len(),
            listed(classes)
        )
        .into()
    })
}
