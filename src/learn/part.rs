//! Finds the neurons that lead to the outputs, and an order in which to compute them.

use rustc_hash::FxHashMap;

use crate::order::training::{Blueprint, Refusal, Unit};

/// Where a neuron's output comes from.
#[derive(Clone, Copy, PartialEq)]
pub enum Feed {
    Computed,
    /// Computed, with the stimulus that begins at this place in a sample's row.
    Stimulated(usize),
    /// This place in a sample's row.
    Passed(usize),
    Constant(f32),
}

impl Feed {
    pub fn is_computed(self) -> bool {
        matches!(self, Self::Computed | Self::Stimulated(_))
    }
}

#[derive(Clone, Copy)]
pub struct Member<'a> {
    pub unit: &'a Unit,
    pub feed: Feed,
    /// Its longest path without delay.
    pub stage: u32,
}

const UNSTAGED: u32 = u32::MAX;

/// By ascending stage, then neuron. A softmax group has one stage.
pub fn members(blueprint: &Blueprint) -> Result<Vec<Member<'_>>, Refusal> {
    let mut part = Part::new(blueprint);
    let needed = part.leading_to(&blueprint.outputs)?;
    let is_input = |&at: &usize| matches!(part.all[at].feed, Feed::Passed(_) | Feed::Stimulated(_));
    if !needed.iter().any(is_input) {
        return Err(Refusal::NoInputReached);
    }
    part.assign_stages(needed.clone());
    let mut members: Vec<_> = needed.into_iter().map(|at| part.all[at]).collect();
    members.sort_unstable_by_key(|member| (member.stage, member.unit.neuron));
    Ok(members)
}

struct Part<'a> {
    /// By ascending neuron, so that a softmax group stands together.
    all: Vec<Member<'a>>,
    index: FxHashMap<u32, usize>,
}

impl<'a> Part<'a> {
    fn new(blueprint: &'a Blueprint) -> Self {
        let member = |unit| Member { unit, feed: Feed::Computed, stage: UNSTAGED };
        let mut all: Vec<_> = blueprint.anatomy.units.iter().map(member).collect();
        all.sort_unstable_by_key(|member| member.unit.neuron);
        let index: FxHashMap<_, _> = all.iter().map(|member| member.unit.neuron).zip(0..).collect();
        for input in &blueprint.inputs {
            for (position, neuron) in input.neurons.iter().enumerate() {
                let place = input.offset as usize + position * input.stride as usize;
                let is_passed = blueprint.passed.contains(neuron);
                if let Some(&at) = index.get(&neuron) {
                    let member: &mut Member = &mut all[at];
                    member.feed =
                        if is_passed { Feed::Passed(place) } else { Feed::Stimulated(place) };
                }
            }
        }
        for member in &mut all {
            member.feed = member.unit.constant.map_or(member.feed, Feed::Constant);
        }
        Self { all, index }
    }

    /// The neurons that are computed together with this one, itself included.
    fn circle(&self, at: usize) -> std::ops::Range<usize> {
        let Member { unit, feed, .. } = self.all[at];
        let Some(group) = unit.softmax.filter(|_| feed.is_computed()) else { return at..at + 1 };
        let first = self.all.partition_point(|member| member.unit.neuron < group);
        first
            ..first + self.all[first..].partition_point(|member| member.unit.softmax == Some(group))
    }

    /// (source, delay) for each synapse that matters to a neuron.
    fn sources(&self, at: usize) -> impl Iterator<Item = (usize, u32)> {
        let Member { unit, feed, .. } = self.all[at];
        let inflows = unit.inflows.iter().filter(move |_| feed.is_computed());
        let synapses = inflows.flat_map(|inflow| inflow.sources.iter().zip(&inflow.delays));
        synapses.map(|(source, &delay)| (self.index[source], delay))
    }

    fn leading_to(&self, outputs: &[u32]) -> Result<Vec<usize>, Refusal> {
        let (mut is_needed, mut needed) = (vec![false; self.all.len()], Vec::new());
        let mut need = |at: usize, needed: &mut Vec<usize>| {
            if !is_needed[at] {
                for at in self.circle(at) {
                    needed.extend((!std::mem::replace(&mut is_needed[at], true)).then_some(at));
                }
            }
        };
        outputs.iter().for_each(|output| need(self.index[output], &mut needed));
        let (mut next, mut checked_group) = (0, None);
        while let Some(&at) = needed.get(next) {
            let Member { unit, feed, .. } = self.all[at];
            if unit.hears_spikes && feed.is_computed() {
                return Err(Refusal::HearsSpikes(unit.neuron));
            }
            if feed.is_computed()
                && std::mem::replace(&mut checked_group, unit.softmax) != unit.softmax
                && let Some(given) =
                    self.all[self.circle(at)].iter().find(|it| !it.feed.is_computed())
            {
                return Err(Refusal::SplitSoftmax(given.unit.neuron));
            }
            self.sources(at).for_each(|(source, _)| need(source, &mut needed));
            next += 1;
        }
        Ok(needed)
    }

    fn assign_stages(&mut self, mut pending: Vec<usize>) {
        while let Some(&at) = pending.last() {
            if self.all[at].stage != UNSTAGED {
                pending.pop();
                continue;
            }
            let (circle, mut stage) = (self.circle(at), Some(0));
            let sources = circle.clone().flat_map(|at| self.sources(at));
            for (source, _) in sources.filter(|&(_, delay)| delay == 0) {
                match self.all[source].stage {
                    UNSTAGED => {
                        pending.push(source);
                        stage = None;
                    }
                    before => stage = stage.map(|stage: u32| stage.max(before + 1)),
                }
            }
            if let Some(stage) = stage {
                self.all[circle].iter_mut().for_each(|member| member.stage = stage);
            }
        }
    }
}
