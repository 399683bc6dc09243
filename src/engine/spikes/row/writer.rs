//! Packs synapses into a row.

use smallvec::SmallVec;

use super::{Contents, Extent, Key, Layout, Row, Run, RunTargets, RunWeights};

/// Runs this long keep a weight of their own rather than merge into one with a weight a synapse.
const WORTH_ITS_HEADER: usize = 16;

type Part<'a> = (RunTargets<'a>, RunWeights<'a>);

#[derive(Clone, Default)]
pub struct RowWriter {
    runs: Vec<Run>,
    words: Vec<u32>,
}

/// The parts that will make one run.
struct Open<'a> {
    key: Key,
    parts: SmallVec<[Part<'a>; 4]>,
    len: usize,
    shared: Option<f32>,
}

impl RowWriter {
    /// Takes synapses in order of key, and merges neighbours of one key into one run.
    pub fn write(&mut self, sorted: &[(Key, Contents<'_>)]) {
        let mut open: Option<Open<'_>> = None;
        for &(key, contents) in sorted {
            let (targets, weights) = match contents {
                Contents::Stored(targets, weights) => (targets, weights),
                Contents::Pattern { id, row: len } | Contents::Plastic { id, strand: len } => {
                    self.close(open.take());
                    let is_pattern = matches!(contents, Contents::Pattern { .. });
                    let layout = if is_pattern { Layout::Pattern } else { Layout::Plastic };
                    self.runs.push(Run::new(
                        key,
                        layout,
                        Extent { start: id, len, weight: 0.0, highest: 0 },
                    ));
                    continue;
                }
            };
            let (len, shared) = (targets.len(), weights.shared());
            let is_same = |open: &Open| open.shared.map(f32::to_bits) == shared.map(f32::to_bits);
            self.close(open.take_if(|open| {
                open.key != key || (len.min(open.len) >= WORTH_ITS_HEADER && !is_same(open))
            }));
            let run =
                open.get_or_insert_with(|| Open { key, parts: SmallVec::new(), len: 0, shared });
            run.shared = shared.filter(|_| is_same(run));
            run.len += len;
            run.parts.push((targets, weights));
        }
        self.close(open);
    }

    #[inline]
    fn close(&mut self, open: Option<Open<'_>>) {
        let Some(Open { key, parts, len, shared }) = open.filter(|open| open.len > 0) else {
            return;
        };
        let highest = parts.iter().map(|part| part.0.highest()).max().unwrap_or(0);
        let wide = highest > u32::from(u16::MAX);
        let start = u32::try_from(self.words.len()).expect("one source's synapses fit 16 GiB");
        let extent = Extent { start, len: len as u32, weight: shared.unwrap_or(0.0), highest };
        self.runs.push(Run::new(
            key,
            Layout::Stored { wide, one_weight: shared.is_some() },
            extent,
        ));

        let words = &mut self.words;
        for &(targets, weights) in parts.iter().filter(|_| shared.is_none()) {
            match weights {
                RunWeights::Same(weight) => {
                    words.resize(words.len() + targets.len(), weight.to_bits())
                }
                RunWeights::Each(weights) => words.extend_from_slice(bytemuck::cast_slice(weights)),
            }
        }
        if wide {
            return parts.iter().for_each(|part| match part.0 {
                RunTargets::Narrow(targets) => words.extend(targets.iter().map(|&t| u32::from(t))),
                RunTargets::Wide(targets) => words.extend_from_slice(targets),
            });
        }
        let from = words.len();
        words.resize(from + len.div_ceil(2), 0);
        let mut narrow: &mut [u16] = bytemuck::cast_slice_mut(&mut words[from..]);
        for &(targets, _) in &parts {
            let places = narrow.split_off_mut(..targets.len()).expect("the parts were counted");
            match targets {
                RunTargets::Narrow(targets) => places.copy_from_slice(targets),
                RunTargets::Wide(targets) => {
                    places.iter_mut().zip(targets).for_each(|(to, &target)| *to = target as u16);
                }
            }
        }
    }

    /// Replaces the synapses of `row` with those written.
    pub(super) fn finish(&mut self, row: &mut Row) {
        // Freed first, so that the allocator can reuse the space at once.
        row.words = Box::default();
        row.words = self.words.as_slice().into();
        row.runs = SmallVec::from_slice(&self.runs);
        self.runs.clear();
        self.words.clear();
    }
}

impl RunTargets<'_> {
    fn len(self) -> usize {
        match self {
            Self::Narrow(targets) => targets.len(),
            Self::Wide(targets) => targets.len(),
        }
    }

    fn highest(self) -> u32 {
        match self {
            Self::Narrow(targets) => targets.iter().fold(0, |most, &t| t.max(most)).into(),
            Self::Wide(targets) => targets.iter().fold(0, |most, &t| t.max(most)),
        }
    }
}

impl RunWeights<'_> {
    fn shared(self) -> Option<f32> {
        match self {
            Self::Same(weight) => Some(weight),
            Self::Each(weights) => {
                let first = *weights.first()?;
                weights.iter().all(|weight| weight.to_bits() == first.to_bits()).then_some(first)
            }
        }
    }
}
