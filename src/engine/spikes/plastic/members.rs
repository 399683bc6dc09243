//! The targets of one plastic Connect, and the spikes that they have fired.

use fearless_simd::prelude::*;
use fearless_simd::{f32x8, f32x16, i32x16};

use super::rule::Decay;
use crate::{numeric::lines::LANES, order::Post};

/// The spikes in a page.
pub const PAGE: usize = 4;
/// Older spikes are forgotten, so that the low 32 bits of a tick tell any age.
const OLDEST_TICKS: u64 = 1 << 30;

/// The bits of some successive spikes' ticks, and then their traces. A trace of 0 is no spike.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Page([f32; 2 * PAGE]);

impl Page {
    /// The one that ends that many pages before the last spike.
    fn of(posts: &[Post], depth: usize) -> Self {
        let mut page = Self::default();
        for (place, post) in (0..PAGE).rev().zip(posts.iter().rev().skip(depth * PAGE)) {
            (page.0[place], page.0[PAGE + place]) = (f32::from_bits(post.0 as u32), post.1);
        }
        page
    }
}

/// One page each of sixteen members, oldest spike first.
#[derive(Clone, Copy)]
pub struct Pages<S: Simd> {
    pub ticks: [i32x16<S>; PAGE],
    pub traces: [f32x16<S>; PAGE],
}

/// By member.
#[derive(Clone, Default)]
pub struct Members {
    pub neurons: Vec<u32>,
    pub slots: Vec<u32>,
    /// Oldest first.
    posts: Vec<Vec<Post>>,
    /// The last page of those, which is all that most arriving spikes need.
    latest: Vec<Page>,
}

impl Members {
    pub fn add(&mut self, neuron: u32, slot: u32) -> u32 {
        self.neurons.push(neuron);
        self.slots.push(slot);
        self.posts.push(Vec::new());
        self.latest.push(Page::default());
        self.slots.len() as u32 - 1
    }

    pub fn posts(&self, member: usize) -> &[Post] {
        &self.posts[member]
    }

    pub fn change_posts(&mut self, member: usize, change: impl FnOnce(&mut Vec<Post>)) {
        change(&mut self.posts[member]);
        self.latest[member] = Page::of(&self.posts[member], 0);
    }

    pub fn note_spike(&mut self, member: usize, tick: u64, decay: Decay) {
        self.change_posts(member, |posts| {
            let earlier = posts.last().map_or(0.0, |post| post.1 * decay.over(tick - post.0));
            posts.push(Post(tick, earlier + 1.0));
        });
    }

    /// Forgets the spikes before `counted`, except for the last of them, which carries their trace.
    pub fn forget(&mut self, counted: u64, now: u64) {
        for member in 0..self.slots.len() {
            self.change_posts(member, |posts| {
                posts.drain(..posts.partition_point(|post| post.0 < counted).saturating_sub(1));
                posts.retain(|post| now - post.0 < OLDEST_TICKS);
            });
        }
    }

    /// The pages before the last one that hold a spike from `tick` on, or the one before those.
    pub fn depth(&self, member: u32, tick: u64) -> usize {
        let posts = &self.posts[member as usize];
        (posts.len() - posts.partition_point(|post| post.0 < tick)) / PAGE
    }

    #[inline(always)]
    pub fn pages<S: Simd>(&self, simd: S, members: &[u32; LANES], depth: usize) -> Pages<S> {
        let older = (depth > 0).then(|| self.older_pages(members, depth));
        let mut words = [f32x16::splat(simd, 0.0); 2 * PAGE];
        for (pair, words) in words.iter_mut().enumerate() {
            let (first, second) = match &older {
                None => (
                    self.latest[members[2 * pair] as usize],
                    self.latest[members[2 * pair + 1] as usize],
                ),
                Some(older) => (older[2 * pair], older[2 * pair + 1]),
            };
            *words = f32x8::simd_from(simd, first.0).combine(f32x8::simd_from(simd, second.0));
        }
        let [a, b, c, d, traces @ ..] = unshuffle(unshuffle(unshuffle(words)));
        Pages { ticks: [a.bitcast(), b.bitcast(), c.bitcast(), d.bitcast()], traces }
    }

    #[inline(never)]
    fn older_pages(&self, members: &[u32; LANES], depth: usize) -> [Page; LANES] {
        members.map(|member| Page::of(&self.posts[member as usize], depth))
    }
}

/// Puts the even words before the odd ones. Three of these turn pages into columns.
#[inline(always)]
fn unshuffle<S: Simd>(words: [f32x16<S>; 2 * PAGE]) -> [f32x16<S>; 2 * PAGE] {
    let mut next = words;
    for pair in 0..PAGE {
        (next[pair], next[PAGE + pair]) = words[2 * pair].deinterleave(words[2 * pair + 1]);
    }
    next
}
