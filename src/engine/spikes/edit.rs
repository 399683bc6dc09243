//! Adds, changes and removes spike synapses. Each edit rewrites only its sources' rows.

use std::{collections::BTreeSet, ops::Range};

use super::{
    SharedPattern, SpikeSynapses,
    row::{Contents, Key, RunTargets, RunWeights, each_stored},
};
use crate::engine::{
    directory::Family,
    neurons::Neurons,
    pattern::{NONE, Pattern, Verdict},
    port::Port,
    prefetch::prefetch_words,
};

/// What all the synapses of one Connect share.
#[derive(Clone, Copy)]
pub struct Origin {
    pub connect: u32,
    pub family: Family,
    pub port: Port,
    /// The network's clock.
    pub now: u64,
}

/// Groups one source's new synapses by delay and sign, keeping their order within each group.
#[derive(Clone, Default)]
pub struct Sorter {
    classes: Vec<u32>,
    cursors: Vec<u32>,
    targets: Vec<u32>,
    weights: Vec<f32>,
    /// Each group's class, and its place in `targets` and `weights`.
    groups: Vec<(u32, Range<usize>)>,
}

impl Sorter {
    fn sort(&mut self, by_sign: bool, targets: &[u32], weights: &[f32], delays: &[u32]) {
        let class =
            |(&delay, &weight): (&u32, &f32)| 2 * delay + u32::from(by_sign && weight < 0.0);
        self.classes.clear();
        self.classes.extend(delays.iter().zip(weights).map(class));
        let bounds = |(least, most): (u32, u32), &class: &u32| (least.min(class), most.max(class));
        let (least, most) = self.classes.iter().fold((u32::MAX, 0), bounds);
        self.groups.clear();
        targets.clone_into(&mut self.targets);
        weights.clone_into(&mut self.weights);
        if least == most {
            self.groups.push((least, 0..targets.len()));
        } else if (most - least) as usize > 8 * targets.len() + 64 {
            let mut order: Vec<_> = self.classes.iter().copied().zip(0..).collect();
            order.sort_unstable();
            for (to, &(class, from)) in order.iter().enumerate() {
                (self.targets[to], self.weights[to]) = (targets[from], weights[from]);
                self.groups.push((class, to..to + 1));
            }
        } else {
            self.cursors.clear();
            self.cursors.resize((most - least + 1) as usize, 0);
            self.classes.iter().for_each(|&class| self.cursors[(class - least) as usize] += 1);
            let mut start = 0;
            for (class, cursor) in (least..).zip(&mut self.cursors).filter(|(_, n)| **n > 0) {
                self.groups.push((class, start as usize..(start + *cursor) as usize));
                start += std::mem::replace(cursor, start);
            }
            for ((&class, &target), &weight) in self.classes.iter().zip(targets).zip(weights) {
                let cursor = &mut self.cursors[(class - least) as usize];
                (self.targets[*cursor as usize], self.weights[*cursor as usize]) = (target, weight);
                *cursor += 1;
            }
        }
    }

    fn runs(&self, origin: Origin) -> impl Iterator<Item = (Key, Contents<'_>)> {
        self.groups.iter().map(move |(class, places)| {
            let weights = &self.weights[places.clone()];
            let targets = RunTargets::Wide(&self.targets[places.clone()]);
            let key = origin.key(class / 2, origin.port.for_weight(weights[0]));
            (key, Contents::Stored(targets, RunWeights::Each(weights)))
        })
    }
}

impl Origin {
    fn key(self, delay: u32, port: Port) -> Key {
        Key { delay, born: self.connect, family: self.family, port }
    }
}

impl SpikeSynapses {
    /// Adds synapses out of one source. Targets are slots, or store ids for [`Port::Store`].
    pub fn add(
        &mut self,
        origin: Origin,
        source: u32,
        targets: &[u32],
        weights: &[f32],
        delays: &[u32],
    ) {
        // Merging reads the old row in an order that the hardware does not foresee.
        prefetch_words(self.rows.get(source).words(), usize::MAX);
        let mut sorter = std::mem::take(&mut self.sorter);
        sorter.sort(origin.port.is_by_sign(), targets, weights, delays);
        self.merge(origin, source, sorter.runs(origin));
        self.sorter = sorter;
    }

    /// Adds plastic synapses out of one source. Targets are places that [`Plastic::enrol`] gave.
    ///
    /// [`Plastic::enrol`]: super::plastic::Plastic::enrol
    pub fn add_plastic(
        &mut self,
        origin: Origin,
        source: u32,
        members: &[u32],
        weights: &[f32],
        delays: &[u32],
    ) {
        let mut sorter = std::mem::take(&mut self.sorter);
        sorter.sort(false, members, weights, delays);
        let mut runs = Vec::new();
        for alike in sorter.groups.chunk_by(|a, b| a.0 == b.0) {
            let (delay, places) = (alike[0].0 / 2, alike[0].1.start..alike[alike.len() - 1].1.end);
            let synapses = places.map(|at| (sorter.targets[at], sorter.weights[at]));
            let (strand, port) = self.plastic.add(origin, source, delay, synapses);
            runs.push((origin.key(delay, port), Contents::Plastic { id: origin.connect, strand }));
        }
        self.merge(origin, source, runs.into_iter());
        self.sorter = sorter;
    }

    /// Adds a convolution, and returns its number of synapses.
    pub fn add_pattern(
        &mut self,
        origin: Origin,
        delay: u32,
        pattern: Pattern,
        sources: impl Iterator<Item = Option<u32>>,
        neurons: &mut Neurons,
    ) -> u64 {
        let (mut synapses, mut rows) = (0, BTreeSet::new());
        for (row, source) in (0..).zip(sources) {
            let Some(source) = source else { continue };
            let before = synapses;
            pattern.fan_out(row, |_, slot, _| {
                neurons.gain_spike_inputs(origin.family, slot, 1);
                synapses += 1;
            });
            if synapses > before {
                let contents = Contents::Pattern { id: origin.connect, row };
                self.merge(
                    origin,
                    source,
                    [(origin.key(delay, origin.port), contents)].into_iter(),
                );
                rows.insert(row);
            }
        }
        if !rows.is_empty() {
            self.patterns
                .insert(origin.connect, SharedPattern { pattern, family: origin.family, rows });
        }
        synapses
    }

    fn merge<'a>(
        &mut self,
        origin: Origin,
        source: u32,
        new: impl Iterator<Item = (Key, Contents<'a>)>,
    ) {
        self.newest_connect = origin.connect;
        let row = self.rows.get(source);
        let mut runs = Vec::with_capacity(row.runs().len() + new.size_hint().0);
        runs.extend(row.runs().iter().map(|run| (run.key(), row.contents(run))));
        new.for_each(|(key, contents)| runs.push((key, contents)));
        // Births matter only to spikes in flight, and to keep stored runs in order with others.
        let all_stored = runs.iter().all(|run| matches!(run.1, Contents::Stored(..)));
        if row.busy_until <= origin.now && all_stored {
            runs.iter_mut().for_each(|run| run.0.born = 0);
        }
        runs.sort_by_key(|run| run.0);
        self.writer.write(&runs);
        self.rows.rewrite(source, &mut self.writer);
    }

    /// Judges each synapse out of `source` by its target neuron, and counts those changed.
    /// Synapses to terminated targets are dropped on the way.
    pub fn edit(
        &mut self,
        source: u32,
        neurons: &mut Neurons,
        judge: &mut dyn FnMut(u32) -> Verdict,
    ) -> u64 {
        let row = self.rows.get(source);
        if row.runs().is_empty() {
            return 0;
        }
        let (mut changed, mut kept, mut others) = (0, Vec::new(), Vec::new());
        for run in row.runs() {
            let key @ Key { family, port, .. } = run.key();
            match row.contents(run) {
                Contents::Stored(targets, weights) => {
                    each_stored(targets, weights, |target, weight| {
                        let slot = neurons.slot_behind(family, port, target);
                        let verdict =
                            neurons.living(family, slot).map(&mut *judge).map(Verdict::for_static);
                        changed +=
                            u64::from(verdict.is_some_and(|verdict| verdict != Verdict::Keep));
                        match verdict {
                            Some(Verdict::Keep | Verdict::Hold(_)) => {
                                kept.push((key, target, weight))
                            }
                            Some(Verdict::Weigh(new)) => {
                                kept.push((Key { port: port.for_weight(new), ..key }, target, new));
                            }
                            Some(Verdict::Cut) | None => {
                                neurons.lose_spike_input(family, port, target)
                            }
                        }
                    })
                }
                contents @ Contents::Plastic { id, strand } => {
                    let (count, any_left) = self.plastic.edit(id, strand, neurons, judge);
                    changed += count;
                    others.extend(any_left.then_some((key, contents)));
                }
                contents @ Contents::Pattern { id, row } => {
                    let shared = self.patterns.get_mut(&id).expect("a run's pattern exists");
                    let (cut, any_left) = shared.edit_row(row, neurons, judge);
                    changed += cut;
                    if any_left {
                        others.push((key, contents));
                    } else if shared.rows.is_empty() {
                        self.patterns.remove(&id);
                    }
                }
            }
        }
        kept.sort_by_key(|synapse| synapse.0);
        let (targets, weights): (Vec<_>, Vec<_>) = kept.iter().map(|s| (s.1, s.2)).unzip();
        let (mut runs, mut start) = (others, 0);
        for run in kept.chunk_by(|a, b| a.0 == b.0) {
            let places = start..start + run.len();
            start = places.end;
            let targets = RunTargets::Wide(&targets[places.clone()]);
            runs.push((run[0].0, Contents::Stored(targets, RunWeights::Each(&weights[places]))));
        }
        runs.sort_by_key(|run| run.0);
        self.writer.write(&runs);
        self.rows.rewrite(source, &mut self.writer);
        changed
    }

    /// Removes every synapse out of a terminated source, and counts them.
    pub fn remove_source(&mut self, source: u32, now: u64, neurons: &mut Neurons) -> u64 {
        let removed = self.edit(source, neurons, &mut |_| Verdict::Cut);
        self.rows.drop_row(source, now);
        removed
    }

    /// Drops every synapse to a terminated target, so that its slot can be reused.
    pub fn sweep(&mut self, neurons: &mut Neurons) {
        for source in self.rows.sources().collect::<Vec<_>>() {
            self.edit(source, neurons, &mut |_| Verdict::Keep);
        }
        for SharedPattern { pattern, family, .. } in self.patterns.values_mut() {
            let dead =
                pattern.targets.iter_mut().filter(|slot| neurons.living(*family, **slot).is_none());
            dead.for_each(|slot| *slot = NONE);
        }
    }

    /// Returns the number of synapses of the convolution that `connect` made.
    pub fn replace_kernel(
        &mut self,
        connect: u32,
        kernel: &impl Fn(usize) -> Vec<f32>,
        neurons: &Neurons,
    ) -> u64 {
        let Some(shared) = self.patterns.get_mut(&connect) else { return 0 };
        shared.pattern.replace_kernel(connect, kernel);
        let mut synapses = 0;
        for &row in &shared.rows {
            let living = |slot| neurons.living(shared.family, slot).is_some();
            shared.pattern.fan_out(row, |_, slot, _| synapses += u64::from(living(slot)));
        }
        synapses
    }
}

impl SharedPattern {
    /// Cuts the synapses so judged. Returns their number, and whether the row has any left.
    fn edit_row(
        &mut self,
        row: u32,
        neurons: &mut Neurons,
        judge: &mut dyn FnMut(u32) -> Verdict,
    ) -> (u64, bool) {
        let (mut doomed, mut any_left) = (Vec::new(), false);
        self.pattern.fan_out(row, |column, slot, _| {
            match neurons.living(self.family, slot).map(&mut *judge) {
                Some(Verdict::Cut) => doomed.push((column, slot)),
                Some(_) => any_left = true,
                None => {}
            }
        });
        for &(column, slot) in &doomed {
            neurons.lose_spike_input(self.family, Port::Input, slot);
            if any_left {
                self.pattern.cut(row, column);
            }
        }
        if !any_left {
            self.rows.remove(&row);
        }
        (doomed.len() as u64, any_left)
    }
}
