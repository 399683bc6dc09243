//! One group as operators.

use super::activation;
use super::combine::{self, SUM};
use super::feed::Feed;
use super::graph::{Graph, Value};
use super::inflows::Inflows;
use crate::formats::INPUT;
use crate::formats::export::groups::{Group, one_or_each};

/// A group whose model has an [`activation`].
pub struct Layer<'a> {
    pub number: usize,
    pub groups: &'a [Group],
    pub feed: &'a Feed,
    /// The outputs of the groups before it.
    pub values: &'a [Value],
}

impl Layer<'_> {
    /// What the group emits.
    pub fn output(&self, graph: &mut Graph, inflows: Inflows) -> Result<Value, String> {
        let group = &self.groups[self.number];
        let y = match self.feed.passed.get(&self.number) {
            None => self.computed(graph, inflows)?,
            Some(columns) => {
                let all = Vec::from_iter(columns.iter().map(|column| column.unwrap_or(0)));
                let passed = graph.gather(INPUT, self.feed.width, &[all.len()], &all);
                if self.feed.covers(self.number, group) {
                    passed
                } else if group.spawn.model == "softmax" {
                    return Err(
                        "only part of this softmax is an input; give --input all of it".into()
                    );
                } else {
                    let computed = self.computed(graph, inflows)?;
                    let is_passed = graph.flags(columns.iter().map(Option::is_some));
                    graph.apply("Where", &[&is_passed, &passed, &computed])
                }
            }
        };
        let emits = group
            .living
            .iter()
            .zip(&group.silenced)
            .map(|(&living, &silenced)| living && !silenced);
        if emits.clone().all(|emits| emits) {
            return Ok(y);
        }
        // A product with 0 would keep what is not finite.
        let (emits, zero) = (graph.flags(emits), graph.scalar(0.0));
        Ok(graph.apply("Where", &[&emits, &y, &zero]))
    }

    fn computed(&self, graph: &mut Graph, inflows: Inflows) -> Result<Value, String> {
        let group = &self.groups[self.number];
        let synapses = combine::synapses(graph, (group, self.groups), inflows, self.values)?;
        let stimulus = |graph: &mut Graph, terms| {
            combine::weigh(graph, (INPUT, self.feed.width), terms, SUM, &vec![0.0; group.count()])
        };
        let x = match (synapses, self.feed.stimulated.get(&self.number)) {
            (Some(synapses), None) => synapses,
            (Some(synapses), Some(terms)) => {
                let stimulus = stimulus(graph, terms)?;
                graph.apply("Add", &[&synapses, &stimulus])
            }
            (None, Some(terms)) => stimulus(graph, terms)?,
            // Zeros, with the input's number of rows.
            (None, None) => stimulus(graph, &[])?,
        };
        let parameter = |name: &str| {
            let values = group.parameters.get(name).map_or(&[0.0][..], |values| values);
            Vec::from_iter(values.iter().map(|&value| value as f32))
        };
        let (biases, thresholds) = (parameter("bias"), parameter("threshold"));
        let bias = |index: usize| match group.living[index] {
            // A softmax is over the living.
            false if group.spawn.model == "softmax" => f32::MIN,
            _ => one_or_each(&biases, index) - one_or_each(&thresholds, index),
        };
        let x = graph.with_unless("Add", x, &Vec::from_iter((0..group.count()).map(bias)), 0.0);
        let activate = activation::of(&group.spawn.model).expect("the model was checked");
        Ok(activate(graph, &x, &parameter("alpha")))
    }
}
