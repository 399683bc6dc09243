//! How a row of the model's input reaches the neurons: as Train gives it to them.

use std::collections::BTreeMap;

use super::inflows::Term;
use crate::formats::export::groups::{Group, Selected};

#[derive(Default)]
pub struct Feed {
    /// The columns of a row.
    pub width: usize,
    /// By group: the column that each neuron emits, if any.
    pub passed: BTreeMap<usize, Vec<Option<u32>>>,
    /// By group with external weights: those of its stimulated neurons.
    pub stimulated: BTreeMap<usize, Vec<Term>>,
}

impl Feed {
    pub fn new(inputs: &[Selected], groups: &[Group]) -> Self {
        let width_of = |input: &Selected| groups[input.group].spawn.inputs.unwrap_or(1) as usize;
        // A layer whose neurons each have the same several inputs takes one row of them.
        let shared = inputs.first().map(width_of);
        let shared =
            shared.filter(|&width| width > 1 && inputs.iter().all(|it| width_of(it) == width));
        let (mut width, mut firsts) = (0, BTreeMap::new());
        for input in inputs {
            let of_group = firsts.entry(input.group);
            let of_group = of_group.or_insert_with(|| vec![None; groups[input.group].count()]);
            for index in input.indices.iter() {
                of_group[index as usize] = Some(width as u32);
                width += if shared.is_some() { 0 } else { width_of(input) };
            }
        }
        let mut feed = Self { width: shared.unwrap_or(width), ..Self::default() };
        for (number, firsts) in firsts {
            let spawn = &groups[number].spawn;
            let Some(inputs) = spawn.inputs else {
                feed.passed.insert(number, firsts);
                continue;
            };
            let (rows, mut terms) = (spawn.weights.chunks(inputs as usize).cycle(), Vec::new());
            for ((target, first), weights) in (0..).zip(firsts).zip(rows) {
                let Some(first) = first else { continue };
                let weighted = (first..).zip(weights);
                terms.extend(weighted.map(|(source, &weight)| Term { source, target, weight }));
            }
            feed.stimulated.insert(number, terms);
        }
        feed
    }

    pub fn reaches(&self, number: usize) -> bool {
        self.passed.contains_key(&number) || self.stimulated.contains_key(&number)
    }

    /// Whether every living neuron of a group is passed, so that nothing behind it matters.
    pub fn covers(&self, number: usize, group: &Group) -> bool {
        let columns = self.passed.get(&number);
        columns.is_some_and(|columns| group.living_indices().all(|index| columns[index].is_some()))
    }
}
