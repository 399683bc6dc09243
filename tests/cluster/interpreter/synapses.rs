//! Connect, Disconnect, new weights, and the check for cycles.

use std::collections::{BTreeMap, BTreeSet};

use neurond::model::{Form, Inlet};
use neurond::numeric::random::{Draws, Purpose, Sampler};
use neurond::order::Distribution;
use neurond::proto::v1 as pb;
use pb::connect_request::{Delays, Rule, Weights};
use pb::update_request::SynapseWeights;
use serde_json::{Value, json};
use tonic::Code;

use super::{Kernel, Network, Numbers, Result, Signal, Synapse, Witness, convolution, refuse};

/// (source, target, place): the place is in a list of values, in a kernel or among repeats.
type Pair = (usize, usize, usize);

fn matrix(sources: &[usize], targets: &[usize]) -> Vec<Pair> {
    let pairs = targets.iter().flat_map(|&target| sources.iter().map(move |&s| (s, target)));
    pairs.enumerate().map(|(place, (source, target))| (source, target, place)).collect()
}

fn listed(pairs: &pb::Pairs, sources: &[usize], targets: &[usize]) -> Vec<Pair> {
    let positions = pairs.sources.iter().zip(&pairs.targets).enumerate();
    positions.map(|(place, (&s, &t))| (sources[s as usize], targets[t as usize], place)).collect()
}

impl Network {
    pub(super) fn connect(
        &mut self,
        request: &pb::ConnectRequest,
        witness: Witness,
    ) -> Result<Value> {
        self.edits += 1;
        let (sources, targets) = (self.select(&request.source)?, self.select(&request.target)?);
        let spiking = self.group_of(sources[0]).model.is_spiking();
        let inlet = self.group_of(targets[0]).model.spiking().map(|spiking| &spiking.inlet);
        let (mut is_random, mut kernel_len) = (false, None);
        let mut pairs = match &request.rule {
            _ if matches!(inlet, Some(Inlet::None)) => return refuse(Code::InvalidArgument),
            None | Some(Rule::AllToAll(_)) => matrix(&sources, &targets),
            Some(Rule::OneToOne(_)) => {
                (0..sources.len()).map(|i| (sources[i], targets[i], i)).collect()
            }
            Some(Rule::Pairs(pairs)) => listed(pairs, &sources, &targets),
            Some(Rule::Convolution(_)) if matches!(inlet, Some(Inlet::Stores)) => {
                return refuse(Code::InvalidArgument);
            }
            Some(Rule::Convolution(shape)) => {
                let (len, mut synapses) = convolution::synapses(shape);
                kernel_len = Some(len);
                synapses.sort_unstable();
                synapses
                    .into_iter()
                    .map(|(s, t, element)| (sources[s], targets[t], element))
                    .collect()
            }
            Some(_) => {
                is_random = true;
                matrix(&sources, &targets)
            }
        };
        pairs.retain(|&(source, target, _)| {
            let allowed = source != target || request.allow_self.unwrap_or(true);
            allowed && self.neurons[source].alive && self.neurons[target].alive
        });

        // Drawn delays are never 0, so the key does not matter yet.
        let is_instant = |pair: &&Pair| self.delay(request, spiking, **pair, pair.2) == 0;
        let instant: Vec<_> =
            pairs.iter().filter(is_instant).map(|pair| (pair.0, pair.1)).collect();
        self.instant.extend(instant);
        if self.has_cycle() {
            return refuse(Code::FailedPrecondition);
        }
        if is_random {
            pairs = self.drawn_from(&pairs, witness);
        }
        let weights = match &request.weights {
            None => Numbers::Same(0.5),
            Some(Weights::Weight(weight)) => Numbers::Same(*weight),
            Some(Weights::WeightFrom(distribution)) => distribution.into(),
        };
        for (rank, &(source, target, place)) in pairs.iter().enumerate() {
            // Draws tell listed pairs apart by their rank among those that get a synapse.
            let is_listed = matches!(request.rule, Some(Rule::Pairs(_)));
            let key = (source, target, if is_listed { rank } else { place });
            let shared = kernel_len.map(|_| (self.edits, place));
            let level = self.neurons[source].activity.outputs[self.now as usize];
            let first_level = if spiking { 0.0 } else { level };
            let synapse = Synapse {
                source,
                weight: self.weight(&weights, key, place, shared.is_some()),
                delay: self.delay(request, spiking, key, place),
                shared,
                signal: Signal { born: self.now, first_level, ..Signal::default() },
            };
            self.neurons[target].synapses.push(synapse);
            self.neurons[target].activity.kept = None;
        }
        if let Some(len) = kernel_len {
            let (source, target) = (request.source.clone(), request.target.clone());
            self.kernels.push(Kernel { source, target, len, edit: self.edits });
        }
        Ok(json!({"synapses": pairs.len()}))
    }

    /// Each candidate as many times as the product has gained synapses on it.
    fn drawn_from(&self, candidates: &[Pair], witness: Witness) -> Vec<Pair> {
        let mut counts = BTreeMap::<_, usize>::new();
        witness().into_iter().for_each(|pair| *counts.entry(pair).or_default() += 1);
        let repeats = |&(source, target, _): &Pair| {
            let old = self.neurons[target].synapses.iter().filter(|s| s.source == source).count();
            let all = counts.get(&(self.name_of(source), self.name_of(target))).unwrap_or(&0);
            (0..all.saturating_sub(old)).map(move |repeat| (source, target, repeat))
        };
        candidates.iter().flat_map(repeats).collect()
    }

    /// The present edit's draw for a synapse: `word` is 0 for its weight and 1 for its delay.
    fn draw(&self, from: &Distribution, (source, target, repeat): Pair, word: usize) -> f32 {
        let (mut words, mut value) = ([[0], [0]], [0.0]);
        let [weight, delay] = &mut words;
        let draws = Draws::new(self.seed, Purpose::Weight, self.edits);
        draws.synapse_words(source as u32, &[target as u32], &[repeat as u32], weight, delay);
        Sampler::new(from).fill(&words[word], &mut value);
        value[0]
    }

    fn weight(&self, weights: &Numbers, key: Pair, place: usize, in_kernel: bool) -> f32 {
        match weights {
            Numbers::Same(weight) => *weight as f32,
            Numbers::Listed(list) => list[place] as f32,
            Numbers::Drawn(from) if in_kernel => {
                Draws::new(self.seed, Purpose::Kernel, self.edits).value(from, place as u32) as f32
            }
            Numbers::Drawn(from) => self.draw(from, key, 0),
        }
    }

    fn delay(&self, request: &pb::ConnectRequest, spiking: bool, key: Pair, place: usize) -> u64 {
        let rounded = |ms: f64| (ms / self.dt_ms + 0.5) as u64;
        match &request.delays {
            None => u64::from(spiking),
            Some(Delays::DelayTicks(ticks)) => u64::from(*ticks),
            Some(Delays::DelayMs(ms)) => rounded(*ms),
            Some(Delays::DelayMsFrom(distribution)) => match distribution.into() {
                Numbers::Listed(list) => rounded(list[place]),
                Numbers::Drawn(Distribution::Uniform { min, max }) => {
                    let ticks =
                        Distribution::Uniform { min: min / self.dt_ms, max: max / self.dt_ms };
                    (self.draw(&ticks, key, 1) + 0.5) as u64
                }
                _ => panic!("delays are listed or uniform"),
            },
        }
    }

    /// Removes edges whose source waits for nothing until none is left, or only cycles are.
    fn has_cycle(&self) -> bool {
        // The members of a softmax group compute together, so they count as one.
        let unit = |neuron: usize| {
            let group = self.group_of(neuron);
            let is_softmax = group.model.level().is_some_and(|l| matches!(l.form, Form::Softmax));
            if is_softmax { group.neurons.start } else { neuron }
        };
        let mut edges: Vec<_> = self.instant.iter().map(|&(s, t)| (unit(s), unit(t))).collect();
        loop {
            let (count, waiting) = (edges.len(), BTreeSet::from_iter(edges.iter().map(|e| e.1)));
            edges.retain(|edge| waiting.contains(&edge.0));
            if edges.len() == count {
                return count > 0;
            }
        }
    }

    /// The pairs that a Disconnect or Update means, each with its last place in a list of values.
    fn scope(
        &self,
        source: &str,
        target: &str,
        pairs: Option<&pb::Pairs>,
    ) -> Result<BTreeMap<(usize, usize), usize>> {
        let (sources, targets) = (self.select(source)?, self.select(target)?);
        let pairs =
            pairs.map_or(matrix(&sources, &targets), |pairs| listed(pairs, &sources, &targets));
        Ok(pairs.into_iter().map(|(source, target, place)| ((source, target), place)).collect())
    }

    pub(super) fn disconnect(&mut self, request: &pb::DisconnectRequest) -> Result<Value> {
        let scope = self.scope(&request.source, &request.target, request.pairs.as_ref())?;
        Ok(json!({"synapses": self.cut(|source, target| scope.contains_key(&(source, target)))}))
    }

    /// Removes the synapses whose (source, target) is doomed, and counts them.
    pub(super) fn cut(&mut self, doomed: impl Fn(usize, usize) -> bool) -> usize {
        self.instant.retain(|&(source, target)| !doomed(source, target));
        let each = self.neurons.iter_mut().enumerate();
        each.map(|(target, n)| n.synapses.extract_if(.., |s| doomed(s.source, target)).count())
            .sum()
    }

    /// Sets the weights that an Update gives, and counts the synapses changed.
    pub(super) fn reweigh(&mut self, request: &pb::UpdateRequest) -> Result<usize> {
        let scope = self.scope(&request.source, &request.target, request.pairs.as_ref())?;
        let weights = match request.synapse_weights.as_ref().unwrap() {
            SynapseWeights::Weight(weight) => Numbers::Same(*weight),
            SynapseWeights::WeightFrom(distribution) => distribution.into(),
        };
        let named =
            |kernel: &&Kernel| kernel.source == request.source && kernel.target == request.target;
        let kernel = self.kernels.iter().rfind(named).map(|kernel| kernel.edit);
        let mut changed = 0;
        for (&(source, target), &place) in &scope {
            for index in 0..self.neurons[target].synapses.len() {
                let synapse = &self.neurons[target].synapses[index];
                if synapse.source == source && synapse.shared.map(|shared| shared.0) == kernel {
                    let place = synapse.shared.map_or(place, |shared| shared.1);
                    let weight =
                        self.weight(&weights, (source, target, 0), place, kernel.is_some());
                    self.neurons[target].synapses[index].weight = weight;
                    changed += 1;
                }
            }
        }
        Ok(changed)
    }

    pub fn has_synapses(&self, kernel: &Kernel) -> bool {
        let synapses = self.neurons.iter().flat_map(|neuron| &neuron.synapses);
        synapses.flat_map(|synapse| synapse.shared).any(|shared| shared.0 == kernel.edit)
    }

    /// What ListSynapses must give.
    pub fn synapses(&self) -> Value {
        let each = self.neurons.iter().enumerate();
        let mut all: Vec<_> = each
            .flat_map(|(target, n)| {
                n.synapses.iter().map(move |s| (s.source, target, s.delay, s.weight))
            })
            .collect();
        all.sort_by(|a, b| a.partial_cmp(b).unwrap());
        Value::from_iter(all.into_iter().map(|(source, target, delay, weight)| {
            json!({"source": self.name_of(source), "target": self.name_of(target),
                   "weight": weight, "delay_ms": self.time_ms(delay)})
        }))
    }
}
