//! Backpropagation on a copy of some level neurons. No thread, clock or I/O.
//!
//! The copy is laid out from the neurons and synapses alone, never from how shards store them, and
//! every sum has a fixed order. So its bits do not depend on placement, threads or vector width,
//! and a forward pass has the engine's own.

mod backward;
mod forward;
mod graph;
mod lesson;
mod links;
mod loss;
mod optimizer;
mod parameters;
mod part;
mod samples;
mod tape;
mod trainer;

use crate::order::training::{Learn, Learnt};
use graph::Graph;
use parameters::Parameters;
use samples::Samples;
use trainer::Trainer;

/// A shard's training in progress, if it has one.
#[derive(Clone, Default)]
pub enum Classroom {
    #[default]
    Empty,
    /// With the samples to learn from, and those to validate on.
    Filling(Box<(Graph, Parameters, [Samples; 2])>),
    Working(Box<Trainer>),
}

impl Classroom {
    pub fn follow(&mut self, order: &Learn) -> Learnt {
        match (order, &mut *self) {
            (Learn::Build(blueprint), _) => {
                Learnt::Built(Graph::build(blueprint).map(|(graph, parameters)| {
                    let outline = graph.outline(&parameters);
                    *self = Self::Filling(Box::new((graph, parameters, Default::default())));
                    outline
                }))
            }
            (Learn::Samples { validation, values, targets }, Self::Filling(filling)) => {
                filling.2[usize::from(*validation)].append(values, targets);
                Learnt::Done
            }
            (Learn::Start(schedule), _) => {
                let Self::Filling(filling) = std::mem::take(self) else {
                    unreachable!("Start follows Build")
                };
                let (graph, parameters, samples) = *filling;
                let trainer = Trainer::new(graph, parameters, samples, (**schedule).clone());
                let ceiling = trainer.ceiling;
                *self = Self::Working(Box::new(trainer));
                Learnt::Ceiling(ceiling)
            }
            (Learn::Work, Self::Working(trainer)) => trainer.work(),
            (Learn::Lesson, Self::Working(trainer)) => Learnt::Lesson(trainer.lesson()),
            (Learn::End, _) => {
                *self = Self::Empty;
                Learnt::Done
            }
            _ => unreachable!("the steps of a training come in order"),
        }
    }
}
