//! One source's spike synapses on this shard, packed in runs of equal delay.

use smallvec::SmallVec;

use crate::engine::directory::Family;

/// Runs this long keep a weight of their own rather than merge into one with a weight a synapse.
const WORTH_ITS_HEADER: usize = 16;

/// What an arriving spike does.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Port {
    /// Adds to the target's input before its step.
    Input,
    /// Recharges a store; the run's targets are store ids.
    Store,
    /// Adds to the target's excitatory state after its step.
    Excitatory,
    /// Adds to the target's inhibitory state after its step.
    Inhibitory,
}

impl Port {
    #[inline]
    pub fn is_late(self) -> bool {
        self >= Self::Excitatory
    }

    /// The port of the same neuron that takes `weight`.
    #[inline]
    pub fn for_weight(self, weight: f32) -> Self {
        match self.is_late() {
            true if weight < 0.0 => Self::Inhibitory,
            true => Self::Excitatory,
            false => self,
        }
    }
}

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
}

#[derive(Clone, Copy)]
pub struct Run {
    pub key: Key,
    layout: Layout,
    start: u32,
    len: u32,
    weight: f32,
    /// No stored target is greater.
    highest: u32,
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

#[derive(Clone, Default)]
pub struct Row {
    runs: SmallVec<[Run; 1]>,
    words: Box<[u32]>,
    /// The last tick in which a spike that has left the source arrives.
    pub busy_until: u64,
}

impl Row {
    /// The words that hold a run.
    #[inline(always)]
    pub fn payload(&self, run: &Run) -> &[u32] {
        let Layout::Stored { wide, one_weight } = run.layout else { return &[] };
        let len = run.len as usize;
        let words = if one_weight { 0 } else { len } + if wide { len } else { len.div_ceil(2) };
        &self.words[run.start as usize..][..words]
    }

    #[inline(always)]
    pub fn contents(&self, run: &Run) -> Contents<'_> {
        let Layout::Stored { wide, one_weight } = run.layout else {
            return Contents::Pattern { id: run.start, row: run.len };
        };
        let len = run.len as usize;
        let (weights, targets) = self.payload(run).split_at(if one_weight { 0 } else { len });
        Contents::Stored(
            match wide {
                true => RunTargets::Wide(targets),
                false => RunTargets::Narrow(&bytemuck::cast_slice(targets)[..len]),
            },
            match one_weight {
                true => RunWeights::Same(run.weight),
                false => RunWeights::Each(bytemuck::cast_slice(weights)),
            },
        )
    }

    /// Adds the weights of the row's run `index` to its targets' entries, unless it is a pattern.
    #[inline(always)]
    pub fn add_to(&self, index: usize, inlet: &mut [f32]) -> bool {
        let run = &self.runs[index];
        let Contents::Stored(targets, weights) = self.contents(run) else { return false };
        assert!((run.highest as usize) < inlet.len(), "a synapse outlived its target's slot");
        // SAFETY: only `RowWriter` makes runs and words, and a row gets both together. It sets
        // `highest` to the greatest of the run's targets, and that is in bounds.
        each_stored(targets, weights, |target, weight| unsafe {
            *inlet.get_unchecked_mut(target as usize) += weight;
        });
        true
    }

    pub fn runs(&self) -> &[Run] {
        &self.runs
    }

    /// The runs of one delay, with their indices. `hint` is where they began when the spike left; an edit may have
    /// moved them since.
    #[inline(always)]
    pub fn runs_of(&self, delay: u32, hint: u32) -> impl Iterator<Item = (usize, &Run)> {
        let (runs, hint) = (self.runs.as_slice(), hint as usize);
        let begins_there = runs.get(hint).is_some_and(|run| run.key.delay == delay)
            && (hint == 0 || runs[hint - 1].key.delay != delay);
        let first =
            if begins_there { hint } else { runs.partition_point(|run| run.key.delay < delay) };
        (first..).zip(&runs[first..]).take_while(move |(_, run)| run.key.delay == delay)
    }
}

/// Writes a row from synapses given in order of key, merging neighbours of one key into one run.
#[derive(Clone, Default)]
pub struct RowWriter {
    runs: Vec<Run>,
    words: Vec<u32>,
    open: Option<Key>,
    targets: Vec<u32>,
    weights: Vec<f32>,
}

impl RowWriter {
    pub fn push(&mut self, key: Key, contents: Contents<'_>) {
        let (targets, weights) = match contents {
            Contents::Stored(targets, weights) => (targets, weights),
            Contents::Pattern { id, row } => {
                self.close_run();
                let layout = Layout::Pattern;
                return self.runs.push(Run {
                    key,
                    layout,
                    start: id,
                    len: row,
                    weight: 0.0,
                    highest: 0,
                });
            }
        };
        let len = match targets {
            RunTargets::Narrow(targets) => targets.len(),
            RunTargets::Wide(targets) => targets.len(),
        };
        let shared = match weights {
            RunWeights::Same(weight) => Some(weight),
            RunWeights::Each(weights) => shared_weight(weights),
        };
        let both_long = len.min(self.weights.len()) >= WORTH_ITS_HEADER;
        if self.open != Some(key) || (both_long && shared != shared_weight(&self.weights)) {
            self.close_run();
            self.open = Some(key);
        }
        match targets {
            RunTargets::Narrow(targets) => {
                self.targets.extend(targets.iter().map(|&t| u32::from(t)))
            }
            RunTargets::Wide(targets) => self.targets.extend_from_slice(targets),
        }
        match weights {
            RunWeights::Same(weight) => self.weights.resize(self.targets.len(), weight),
            RunWeights::Each(weights) => self.weights.extend_from_slice(weights),
        }
    }

    fn close_run(&mut self) {
        let Some(key) = self.open.take().filter(|_| !self.targets.is_empty()) else { return };
        let shared = shared_weight(&self.weights);
        let highest = self.targets.iter().fold(0, |highest: u32, &target| highest.max(target));
        let wide = highest > u32::from(u16::MAX);
        let start = u32::try_from(self.words.len()).expect("one source's synapses fit 16 GiB");
        self.runs.push(Run {
            key,
            layout: Layout::Stored { wide, one_weight: shared.is_some() },
            start,
            len: self.targets.len() as u32,
            weight: shared.unwrap_or(0.0),
            highest,
        });
        if shared.is_none() {
            self.words.extend_from_slice(bytemuck::cast_slice(&self.weights));
        }
        if wide {
            self.words.extend_from_slice(&self.targets);
        } else {
            let from = self.words.len();
            self.words.resize(from + self.targets.len().div_ceil(2), 0);
            let narrow: &mut [u16] = bytemuck::cast_slice_mut(&mut self.words[from..]);
            narrow.iter_mut().zip(&self.targets).for_each(|(to, &target)| *to = target as u16);
        }
        self.targets.clear();
        self.weights.clear();
    }

    /// Replaces the synapses of `row` with those pushed.
    pub fn finish(&mut self, row: &mut Row) {
        self.close_run();
        // Freed first, so that the allocator can reuse the space at once.
        row.words = Box::default();
        row.words = self.words.as_slice().into();
        row.runs = SmallVec::from_slice(&self.runs);
        self.runs.clear();
        self.words.clear();
    }
}

fn shared_weight(weights: &[f32]) -> Option<f32> {
    let first = *weights.first()?;
    weights.iter().all(|weight| weight.to_bits() == first.to_bits()).then_some(first)
}
