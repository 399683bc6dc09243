//! The plastic synapses of one Connect, source and delay.
//!
//! Times here are those at which the source's spikes left. A target's spike counts one delay after
//! it was fired, so all that matter to an arriving spike are long known.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, f32x16, i32x16, mask32x16, u32x16};

use super::{
    members::{Members, PAGE},
    rule::{Rule, flushed},
};
use crate::{
    numeric::{
        lines::{LANES, padded, store},
        simd::level,
    },
    order::Pre,
};

/// Set in a synapse's member while it is held.
pub const HELD: u32 = 1 << 31;

#[derive(Clone, Default)]
pub struct Strand {
    pub source: u32,
    pub delay: u32,
    pub pre: Pre,
    /// Each synapse's place among the Connect's members, in order of creation.
    pub members: Vec<u32>,
    pub weights: Vec<f32>,
    /// As of `pre.settled`; empty unless the rule is reward-modulated.
    pub eligibility: Vec<f32>,
}

impl Strand {
    pub fn member(&self, synapse: usize) -> usize {
        (self.members[synapse] & !HELD) as usize
    }

    pub fn is_held(&self, synapse: usize) -> bool {
        self.members[synapse] & HELD != 0
    }

    /// Counts the targets' spikes up to `now`, without a spike of the source.
    pub fn settle(&mut self, now: u64, rule: &Rule, members: &Members) {
        let is_idle = self.pre.trace == 0.0 && self.eligibility.is_empty();
        if now > self.pre.settled && !is_idle {
            self.learn(now, false, rule, members);
        }
        self.pre.settled = self.pre.settled.max(now);
    }

    /// Takes a spike that left at `sent`, and adds the new weights to their targets' entries.
    pub fn carry(&mut self, sent: u64, rule: &Rule, members: &Members, inlet: &mut [f32]) {
        // A restore may leave a strand empty, and dated after the spikes in flight.
        if self.members.is_empty() {
            return;
        }
        self.learn(sent, true, rule, members);
        for (member, weight) in self.members.iter().zip(&self.weights) {
            inlet[members.slots[(member & !HELD) as usize] as usize] += weight;
        }
        let trace = self.pre.trace * rule.plus.over(sent - self.pre.last) + 1.0;
        self.pre = Pre { last: sent, trace, settled: sent };
    }

    fn learn(&mut self, now: u64, is_spike: bool, rule: &Rule, members: &Members) {
        if let Some(decay) = rule.eligibility {
            let left = decay.over(now - self.pre.settled);
            self.eligibility.iter_mut().for_each(|it| *it = flushed(*it * left));
        }
        dispatch!(level(), simd => {
            for first in (0..self.members.len()).step_by(LANES) {
                self.learn_sixteen(simd, first, (now, is_spike), rule, members);
            }
        });
    }

    /// A synapse's result does not depend on its neighbours: a spike that it need not count changes nothing.
    #[inline(always)]
    fn learn_sixteen<S: Simd>(
        &mut self,
        simd: S,
        first: usize,
        (now, is_spike): (u64, bool),
        rule: &Rule,
        members: &Members,
    ) {
        let (Pre { last, trace, settled }, delay) = (self.pre, u64::from(self.delay));
        let flagged = u32x16::simd_from(simd, padded::<_, LANES>(&self.members[first..]));
        let (targets, learns) = (*(flagged & !HELD), flagged.cast_signed().simd_ge(0));
        let (zero, modulation) = (f32x16::splat(simd, 0.0), rule.eligibility);
        let mut synapses = Sixteen {
            weights: f32x16::simd_from(simd, padded::<_, LANES>(&self.weights[first..])),
            eligibility: zero,
        };
        if modulation.is_some() {
            synapses.eligibility =
                f32x16::simd_from(simd, padded::<_, LANES>(&self.eligibility[first..]));
        }

        // A spike's age is the time since it counts, and those younger than `span` are still to count.
        let (origin, span) =
            (i32x16::splat(simd, now.wrapping_sub(delay) as i32), (now - settled) as i32);
        let latest = members.pages(simd, &targets, 0);
        let mut depth = 0;
        if (latest.traces[0].simd_gt(0.0) & (origin - latest.ticks[0]).simd_le(span)).any_true() {
            let since = settled.saturating_sub(delay);
            depth = targets.iter().map(|&member| members.depth(member, since)).max().unwrap_or(0);
        }
        let (mut last_trace, mut last_age) = (zero, zero);
        for depth in (0..depth + 1).rev() {
            let pages = if depth == 0 { latest } else { members.pages(simd, &targets, depth) };
            for place in 0..PAGE {
                let (age, is_real) =
                    (origin - pages.ticks[place], pages.traces[place].simd_gt(0.0) & learns);
                let (is_due, is_earlier) =
                    (is_real & age.simd_ge(0) & age.simd_lt(span), is_real & age.simd_gt(0));
                let age = age.to_float::<f32x16<S>>();
                (last_trace, last_age) = (
                    is_earlier.select(pages.traces[place], last_trace),
                    is_earlier.select(age, last_age),
                );
                if is_due.any_true() {
                    let traces = rule.plus.over_each((now - last) as f32 - age) * trace;
                    synapses.change(
                        rule,
                        is_due,
                        rule.potentiation(synapses.weights, traces, is_due),
                        age,
                    );
                }
            }
        }
        if is_spike {
            let (traces, is_due) =
                (rule.minus.over_each(last_age) * last_trace, last_trace.simd_gt(0.0));
            synapses.change(rule, is_due, rule.depression(synapses.weights, traces, is_due), zero);
        }
        match modulation {
            None => store(*synapses.weights, &mut self.weights[first..]),
            Some(_) => store(*synapses.eligibility, &mut self.eligibility[first..]),
        }
    }

    /// Keeps the synapses for which `keeps` holds, which may change (member, weight) on the way.
    pub fn retain(&mut self, mut keeps: impl FnMut(&mut u32, &mut f32) -> bool) {
        let mut kept = 0;
        for synapse in 0..self.members.len() {
            if keeps(&mut self.members[synapse], &mut self.weights[synapse]) {
                self.members.swap(kept, synapse);
                self.weights.swap(kept, synapse);
                if !self.eligibility.is_empty() {
                    self.eligibility.swap(kept, synapse);
                }
                kept += 1;
            }
        }
        self.members.truncate(kept);
        self.weights.truncate(kept);
        self.eligibility.truncate(kept);
    }
}

struct Sixteen<S: Simd> {
    weights: f32x16<S>,
    eligibility: f32x16<S>,
}

impl<S: Simd> Sixteen<S> {
    /// Makes the changes that fell due `age` ticks ago.
    #[inline(always)]
    fn change(&mut self, rule: &Rule, is_due: mask32x16<S>, by: f32x16<S>, age: f32x16<S>) {
        match rule.eligibility {
            None => {
                self.weights = is_due.select(rule.each_bounded(self.weights + by), self.weights)
            }
            Some(decay) => {
                self.eligibility =
                    is_due.select(self.eligibility + by * decay.over_each(age), self.eligibility)
            }
        }
    }
}
