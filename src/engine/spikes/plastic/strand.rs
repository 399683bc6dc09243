//! The plastic synapses of one Connect, source and delay.
//!
//! Times here are those at which the source's spikes left. A target's spike counts one delay after
//! it was fired, so all that matter to an arriving spike are long known.

use super::rule::{Rule, flushed};
use crate::order::{Post, Pre};

/// Set in a synapse's member while it is held.
pub const HELD: u32 = 1 << 31;

/// A target of the Connect.
#[derive(Clone)]
pub struct Member {
    pub neuron: u32,
    pub slot: u32,
    /// Its recent spikes, oldest first.
    pub posts: Vec<Post>,
}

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
    pub fn member<'a>(&self, synapse: usize, members: &'a [Member]) -> &'a Member {
        &members[(self.members[synapse] & !HELD) as usize]
    }

    pub fn is_held(&self, synapse: usize) -> bool {
        self.members[synapse] & HELD != 0
    }

    /// Counts the targets' spikes up to `now`, without a spike of the source.
    pub fn settle(&mut self, now: u64, rule: &Rule, members: &[Member]) {
        let is_idle = self.pre.trace == 0.0 && self.eligibility.is_empty();
        if now > self.pre.settled && !is_idle {
            self.learn::<false>(now, rule, members, |_, _| {});
        }
        self.pre.settled = self.pre.settled.max(now);
    }

    /// Takes a spike that left at `sent`, and hands (slot, new weight) to `deliver`.
    #[inline(always)]
    pub fn carry(
        &mut self,
        sent: u64,
        rule: &Rule,
        members: &[Member],
        deliver: impl FnMut(u32, f32),
    ) {
        self.learn::<true>(sent, rule, members, deliver);
        let trace = flushed(self.pre.trace * rule.plus.over(sent - self.pre.last)) + 1.0;
        self.pre = Pre { last: sent, trace, settled: sent };
    }

    #[inline(always)]
    fn learn<const SPIKE: bool>(
        &mut self,
        now: u64,
        rule: &Rule,
        members: &[Member],
        mut deliver: impl FnMut(u32, f32),
    ) {
        let (Pre { last, trace, settled }, delay) = (self.pre, u64::from(self.delay));
        if let Some(decay) = &rule.eligibility {
            let left = decay.over(now - settled);
            self.eligibility.iter_mut().for_each(|it| *it = flushed(*it * left));
        }
        for (synapse, (&member, weight)) in self.members.iter().zip(&mut self.weights).enumerate() {
            let Member { slot, posts, .. } = &members[(member & !HELD) as usize];
            let mut change = |weight: &mut f32, by: f32, at: u64| match &rule.eligibility {
                None => *weight = rule.bounded(*weight + by),
                Some(decay) => self.eligibility[synapse] += by * decay.over(now - at),
            };
            if member & HELD == 0 {
                let counting_by = |posts: &[Post], tick: u64| {
                    posts.iter().rposition(|post| post.0 + delay <= tick).map_or(0, |at| at + 1)
                };
                let posts = &posts[..counting_by(posts, now)];
                for post in &posts[counting_by(posts, settled)..] {
                    let at = post.0 + delay;
                    let by = rule.potentiation(*weight, trace * rule.plus.over(at - last));
                    change(weight, by, at);
                }
                if SPIKE
                    && let Some(Post(fired, trace)) =
                        posts.iter().rfind(|post| post.0 + delay < now)
                {
                    let by = rule.depression(*weight, trace * rule.minus.over(now - delay - fired));
                    change(weight, by, now);
                }
            }
            deliver(*slot, *weight);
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
