//! One source's spike synapses on this shard, packed in runs of equal delay.

mod table;
mod writer;

use smallvec::SmallVec;

use crate::engine::{directory::Family, port::Port};

pub use table::{Rows, Shortcut};
pub use writer::RowWriter;

/// What the synapses of a run share. Runs are sorted by it, and synapses of one key stay in order
/// of creation, so that each target's port takes a spike's synapses oldest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub delay: u32,
    /// The ordinal of the Connect that made them, or 0 if no spike in flight is older than they.
    pub born: u32,
    pub family: Family,
    pub port: Port,
}

#[derive(Clone, Copy)]
enum Layout {
    /// `len` weights unless they are all `weight`, then `len` targets of 16 or 32 bits.
    Stored { wide: bool, one_weight: bool },
    /// Row `len` of the convolution `start`.
    Pattern,
    /// Strand `len` of the plastic Connect `start`.
    Plastic,
}

/// Where a run's synapses lie among its row's words.
#[derive(Clone, Copy)]
struct Extent {
    start: u32,
    len: u32,
    weight: f32,
    /// No stored target is greater.
    highest: u32,
}

/// Aligned, so that it is copied as one word.
#[derive(Clone, Copy)]
#[repr(align(4))]
pub struct Form {
    pub family: Family,
    pub port: Port,
    layout: Layout,
}

#[derive(Clone, Copy)]
pub struct Run {
    pub delay: u32,
    pub born: u32,
    pub form: Form,
    extent: Extent,
}

impl Run {
    fn new(Key { delay, born, family, port }: Key, layout: Layout, extent: Extent) -> Self {
        Self { delay, born, form: Form { family, port, layout }, extent }
    }

    pub fn key(&self) -> Key {
        Key { delay: self.delay, born: self.born, family: self.form.family, port: self.form.port }
    }
}

#[derive(Clone, Copy)]
pub enum RunTargets<'a> {
    Narrow(&'a [u16]),
    Wide(&'a [u32]),
}

#[derive(Clone, Copy)]
pub enum RunWeights<'a> {
    Same(f32),
    Each(&'a [f32]),
}

#[derive(Clone, Copy)]
pub enum Contents<'a> {
    Stored(RunTargets<'a>, RunWeights<'a>),
    Pattern { id: u32, row: u32 },
    Plastic { id: u32, strand: u32 },
}

/// Visits (target, weight) in order, with one tight loop for each layout.
#[inline(always)]
pub fn each_stored(targets: RunTargets<'_>, weights: RunWeights<'_>, visit: impl FnMut(u32, f32)) {
    #[inline(always)]
    fn pair<T: Copy + Into<u32>>(
        targets: &[T],
        weights: RunWeights<'_>,
        mut visit: impl FnMut(u32, f32),
    ) {
        match weights {
            RunWeights::Same(weight) => targets.iter().for_each(|&t| visit(t.into(), weight)),
            RunWeights::Each(weights) => {
                targets.iter().zip(weights).for_each(|(&t, &weight)| visit(t.into(), weight));
            }
        }
    }
    match targets {
        RunTargets::Narrow(targets) => pair(targets, weights, visit),
        RunTargets::Wide(targets) => pair(targets, weights, visit),
    }
}

impl Extent {
    #[inline(always)]
    fn words(self, layout: Layout) -> usize {
        let Layout::Stored { wide, one_weight } = layout else { return 0 };
        let len = self.len as usize;
        (if one_weight { 0 } else { len }) + if wide { len } else { len.div_ceil(2) }
    }

    #[inline(always)]
    fn payload(self, layout: Layout, words: &[u32]) -> &[u32] {
        match layout {
            Layout::Stored { .. } => &words[self.start as usize..][..self.words(layout)],
            Layout::Pattern | Layout::Plastic => &[],
        }
    }

    #[inline(always)]
    fn contents(self, layout: Layout, words: &[u32]) -> Contents<'_> {
        let (wide, one_weight) = match layout {
            Layout::Stored { wide, one_weight } => (wide, one_weight),
            Layout::Pattern => return Contents::Pattern { id: self.start, row: self.len },
            Layout::Plastic => return Contents::Plastic { id: self.start, strand: self.len },
        };
        let len = self.len as usize;
        let (weights, targets) =
            self.payload(layout, words).split_at(if one_weight { 0 } else { len });
        Contents::Stored(
            match wide {
                true => RunTargets::Wide(targets),
                false => RunTargets::Narrow(&bytemuck::cast_slice(targets)[..len]),
            },
            match one_weight {
                true => RunWeights::Same(self.weight),
                false => RunWeights::Each(bytemuck::cast_slice(weights)),
            },
        )
    }
}

/// A run together with the words that it was written with. Only this module pairs the two.
#[derive(Clone, Copy)]
pub struct Synapses<'a> {
    layout: Layout,
    extent: Extent,
    words: &'a [u32],
}

impl<'a> Synapses<'a> {
    /// The words that hold them.
    #[inline(always)]
    pub fn payload(self) -> &'a [u32] {
        self.extent.payload(self.layout, self.words)
    }

    /// Adds the weights to their targets' entries, if they are stored here.
    #[inline(always)]
    pub fn add_to(self, inlet: &mut [f32]) -> bool {
        let contents = self.extent.contents(self.layout, self.words);
        let Contents::Stored(targets, weights) = contents else { return false };
        assert!(
            (self.extent.highest as usize) < inlet.len(),
            "a synapse outlived its target's slot"
        );
        // SAFETY: only `RowWriter` makes runs and words, and a row gets both together. It sets
        // `highest` to the greatest of the run's targets, and that is in bounds.
        each_stored(targets, weights, |target, weight| unsafe {
            *inlet.get_unchecked_mut(target as usize) += weight;
        });
        true
    }
}

#[derive(Clone, Default)]
pub struct Row {
    runs: SmallVec<[Run; 1]>,
    words: Box<[u32]>,
    /// The last tick in which a spike that has left the source arrives.
    pub busy_until: u64,
}

impl Row {
    #[inline(always)]
    pub fn words(&self) -> &[u32] {
        &self.words
    }

    /// Those of the run at this index.
    #[inline(always)]
    pub fn synapses(&self, index: usize) -> Synapses<'_> {
        let Run { form: Form { layout, .. }, extent, .. } = self.runs[index];
        Synapses { layout, extent, words: self.words() }
    }

    #[inline(always)]
    pub fn contents(&self, run: &Run) -> Contents<'_> {
        run.extent.contents(run.form.layout, self.words())
    }

    pub fn runs(&self) -> &[Run] {
        &self.runs
    }

    /// The runs of one delay, with their indices. `hint` is where they began when the spike left; an edit may have
    /// moved them since.
    #[inline(always)]
    pub fn runs_of(&self, delay: u32, hint: u32) -> impl Iterator<Item = (usize, &Run)> {
        let (runs, hint) = (self.runs.as_slice(), hint as usize);
        let begins_there = runs.get(hint).is_some_and(|run| run.delay == delay)
            && (hint == 0 || runs[hint - 1].delay != delay);
        let first = if begins_there { hint } else { runs.partition_point(|run| run.delay < delay) };
        (first..).zip(&runs[first..]).take_while(move |(_, run)| run.delay == delay)
    }
}
