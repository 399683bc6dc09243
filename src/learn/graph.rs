//! Lays the trained part out for computing: neurons as rows, stage by stage.

use std::collections::BTreeMap;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::lesson::Origins;
use super::links::{Dense, Gate, Link, Sparse, Synapse};
use super::parameters::{Class, Parameters};
use super::part::{self, Feed, Member};
use crate::model::{self, Form, Level};
use crate::numeric::lines::LANES;
use crate::order::Combine;
use crate::order::training::{Blueprint, Inflow, Method, Outline, Refusal};

/// Smaller complete bundles are not worth a matrix.
const DENSE_SIDE: usize = 4;
const DENSE_SYNAPSES: usize = 64;
/// In place of a Connect's ordinal, in the names of a neuron's own parameters.
const OWN: u32 = 0;

#[derive(Clone)]
pub struct Row {
    pub feed: Feed,
    pub stimulus: f32,
    pub gain: f32,
    /// The places of its bias and its external weights, if it is computed.
    pub bias: usize,
    pub external: Range<usize>,
}

/// Neighbouring rows that are computed alike.
#[derive(Clone)]
pub struct Run {
    pub rows: Range<usize>,
    pub form: Form,
    pub function: &'static Level,
    pub shape: f32,
}

#[derive(Clone)]
pub struct Stage {
    pub rows: Range<usize>,
    /// Into the rows that sum, in order of creation.
    pub links: Vec<Link>,
    pub gates: Vec<Gate>,
    pub runs: Vec<Run>,
}

#[derive(Clone)]
pub struct Graph {
    pub rows: Vec<Row>,
    pub stages: Vec<Stage>,
    /// The row of each output.
    pub outputs: Vec<usize>,
    pub longest_delay: usize,
    pub is_leaky: bool,
    pub method: Method,
    pub synapses: usize,
    /// The number of [`Dense`] links.
    matrices: usize,
    pub origins: Origins,
}

impl Graph {
    pub fn build(blueprint: &Blueprint) -> Result<(Self, Parameters), Refusal> {
        let members = part::members(blueprint)?;
        let row_of: FxHashMap<_, _> = members.iter().map(|it| it.unit.neuron).zip(0..).collect();
        let delays = members.iter().flat_map(inflows).flat_map(|inflow| &inflow.delays);
        let longest_delay = delays.copied().max().unwrap_or(0) as usize;
        if (longest_delay + 1) * members.len() > u32::MAX as usize {
            return Err(Refusal::DelaysTooLong);
        }
        let graph = Self {
            rows: Vec::new(),
            stages: Vec::new(),
            outputs: blueprint.outputs.iter().map(|output| row_of[output]).collect(),
            longest_delay,
            is_leaky: false,
            method: blueprint.method,
            synapses: 0,
            matrices: 0,
            origins: Origins::default(),
        };
        let mut is_output = vec![false; members.len()];
        graph.outputs.iter().for_each(|&row| is_output[row] = true);
        let (parameters, kernels) = Default::default();
        let learns = vec![false; members.len()];
        let mut builder = Builder {
            blueprint,
            members: &members,
            row_of,
            is_output,
            learns,
            graph,
            parameters,
            kernels,
        };
        builder.add_kernels();
        for stage in members.chunk_by(|a, b| a.stage == b.stage) {
            builder.add_stage(stage);
        }
        builder.finish()
    }

    pub fn outline(&self, parameters: &Parameters) -> Outline {
        Outline {
            fingerprint: parameters.fingerprint,
            neurons: self.rows.len() as u64,
            longest_delay: self.longest_delay as u64,
            is_recurrent: self.longest_delay > 0 || self.is_leaky,
        }
    }
}

fn inflows<'a>(member: &Member<'a>) -> &'a [Inflow] {
    if member.feed.is_computed() { &member.unit.inflows } else { &[] }
}

fn level(id: u8) -> &'static Level {
    model::get(id).level().expect("a unit has a level model")
}

struct Builder<'a> {
    blueprint: &'a Blueprint,
    members: &'a [Member<'a>],
    row_of: FxHashMap<u32, usize>,
    is_output: Vec<bool>,
    /// Whether a row has a parameter that is trained.
    learns: Vec<bool>,
    graph: Graph,
    parameters: Parameters,
    /// By the ordinal of its Connect: a kernel's first place, and whether it is frozen.
    kernels: BTreeMap<u32, (usize, bool)>,
}

impl<'a> Builder<'a> {
    /// Says of a source, or with `None` of the row's own parameters, whether they are frozen there.
    fn frozen(&self, row: usize) -> impl Fn(Option<u32>) -> bool + use<'a> {
        let named = self.named_frozen(self.members[row].unit.neuron);
        let wholly = self.graph.method == Method::Perceptron && !self.is_output[row];
        move |source| wholly || named(source)
    }

    /// The same for any neuron, by the request's `frozen` alone.
    fn named_frozen(&self, neuron: u32) -> impl Fn(Option<u32>) -> bool + use<'a> {
        let into_it = self.blueprint.frozen.iter().filter(|(_, targets)| targets.contains(neuron));
        let sets: Vec<_> = into_it.map(|(sources, _)| sources.as_ref()).collect();
        let wholly = sets.contains(&None);
        move |source| {
            wholly || source.is_some_and(|it| sets.iter().flatten().any(|set| set.contains(it)))
        }
    }

    fn add_kernels(&mut self) {
        for (row, member) in self.members.iter().enumerate() {
            let is_wholly_frozen = self.frozen(row)(None);
            for inflow in inflows(member).iter().filter(|inflow| !inflow.elements.is_empty()) {
                self.kernels.entry(inflow.connect).or_default().1 |= is_wholly_frozen;
            }
        }
        // A frozen synapse would change with its kernel even if it does not lead to the outputs.
        for unit in &self.blueprint.anatomy.units {
            let frozen = self.named_frozen(unit.neuron);
            for inflow in &unit.inflows {
                if let Some((_, is_frozen)) = self.kernels.get_mut(&inflow.connect) {
                    *is_frozen |= inflow.sources.iter().any(|&source| frozen(Some(source)));
                }
            }
        }
        let all: BTreeMap<_, _> =
            self.blueprint.anatomy.kernels.iter().map(|it| (it.0, &it.1)).collect();
        for (&connect, (first, is_frozen)) in &mut self.kernels {
            *first = self.parameters.values.len();
            for (element, &weight) in (0..).zip(all[&connect]) {
                self.parameters.push(
                    weight,
                    Class::Weight.unless_frozen(*is_frozen),
                    [connect, element, 0],
                );
            }
            if !*is_frozen {
                self.graph.origins.add_kernel(connect, *first..self.parameters.values.len());
            }
        }
    }

    fn add_stage(&mut self, members: &[Member<'a>]) {
        let rows = self.graph.rows.len()..self.graph.rows.len() + members.len();
        let mut stage =
            Stage { rows: rows.clone(), links: Vec::new(), gates: Vec::new(), runs: Vec::new() };
        rows.clone().for_each(|row| self.add_row(row, &mut stage.runs));
        let mut bundles = BTreeMap::<u32, Vec<(usize, &Inflow)>>::new();
        for (row, member) in rows.zip(members).filter(|(_, member)| !inflows(member).is_empty()) {
            let (combine, inflows) = (member.unit.combine, inflows(member));
            if combine == Combine::Sum {
                inflows
                    .iter()
                    .for_each(|it| bundles.entry(it.connect).or_default().push((row, it)));
            } else {
                let terms = inflows.iter().flat_map(|inflow| self.synapses(row, inflow)).collect();
                stage.gates.push(Gate { row, combine, terms });
            }
        }
        stage.links = bundles.values().map(|bundle| self.link(bundle)).collect();
        self.graph.stages.push(stage);
    }

    fn add_row(&mut self, row: usize, runs: &mut Vec<Run>) {
        let Member { unit, feed, .. } = self.members[row];
        let (bias, is_frozen) = (self.parameters.values.len(), self.frozen(row)(None));
        if feed.is_computed() {
            self.parameters.push(
                unit.bias,
                Class::Bias.unless_frozen(is_frozen),
                [OWN, unit.neuron, 0],
            );
            for (input, &weight) in (1..).zip(&unit.external) {
                self.parameters.push(
                    weight,
                    Class::Weight.unless_frozen(is_frozen),
                    [OWN, unit.neuron, input],
                );
            }
            if !is_frozen {
                self.learns[row] = true;
                self.graph.origins.add_neuron(unit, bias);
            }
            let (form, function) = (level(unit.model).form, level(unit.activation));
            self.graph.is_leaky |= form == Form::Leaky;
            let is_alike = |run: &&mut Run| {
                let last = self.members[run.rows.end - 1].unit;
                run.rows.end == row
                    && (last.model, last.activation, last.softmax, last.shape)
                        == (unit.model, unit.activation, unit.softmax, unit.shape)
            };
            match runs.last_mut().filter(is_alike) {
                Some(run) => run.rows.end += 1,
                None => runs.push(Run { rows: row..row + 1, form, function, shape: unit.shape }),
            }
        }
        let external = bias + 1..self.parameters.values.len().max(bias + 1);
        self.graph.rows.push(Row {
            feed,
            stimulus: unit.stimulus,
            gain: unit.gain,
            bias,
            external,
        });
    }

    /// Where a source's output through a delay lies, counted from the oldest tick that is kept.
    fn tap(&self, source: u32, delay: u32) -> u32 {
        ((self.graph.longest_delay - delay as usize) * self.members.len() + self.row_of[&source])
            as u32
    }

    /// Gives an inflow's weights their places, one after another unless they are a kernel's.
    fn synapses(&mut self, row: usize, inflow: &Inflow) -> Vec<Synapse> {
        let (target, frozen) = (self.members[row].unit.neuron, self.frozen(row));
        let (first, kernel) =
            (self.parameters.values.len(), self.kernels.get(&inflow.connect).copied());
        for (&source, &weight) in inflow.sources.iter().zip(&inflow.weights) {
            let class = Class::Weight.unless_frozen(frozen(Some(source)));
            self.parameters.push(weight, class, [inflow.connect, target, source]);
        }
        let learns = match kernel {
            Some((_, is_frozen)) => !is_frozen,
            None => inflow.sources.iter().any(|&source| !frozen(Some(source))),
        };
        if learns {
            self.learns[row] = true;
            self.graph.origins.add_inflow(target, inflow, first, 1);
        }
        self.graph.synapses += inflow.sources.len();
        let synapse = |nth: usize| Synapse {
            tap: self.tap(inflow.sources[nth], inflow.delays[nth]),
            row: row as u32,
            weight: kernel.map_or(first + nth, |(first, _)| first + inflow.elements[nth] as usize)
                as u32,
        };
        (0..inflow.sources.len()).map(synapse).collect()
    }

    /// Takes what one Connect gave some rows of one stage.
    fn link(&mut self, bundle: &[(usize, &Inflow)]) -> Link {
        let first = bundle[0].1;
        let (inputs, columns) = (first.sources.len(), bundle.len());
        let is_dense = first.elements.is_empty()
            && inputs.min(columns) >= DENSE_SIDE
            && inputs * columns >= DENSE_SYNAPSES
            && bundle
                .iter()
                .all(|(_, it)| (&it.sources, &it.delays) == (&first.sources, &first.delays));
        if is_dense {
            return Link::Dense(self.dense(bundle));
        }
        let synapses = bundle.iter().flat_map(|&(row, inflow)| self.synapses(row, inflow));
        Link::Sparse(Sparse::new(synapses.collect()))
    }

    fn dense(&mut self, bundle: &[(usize, &Inflow)]) -> Dense {
        let Inflow { connect, sources, delays, .. } = bundle[0].1;
        let (first, width) = (
            self.parameters.values.len().next_multiple_of(LANES),
            bundle.len().next_multiple_of(LANES),
        );
        self.parameters.pad(first);
        let frozen: Vec<_> = bundle.iter().map(|&(row, _)| self.frozen(row)).collect();
        for (input, &source) in sources.iter().enumerate() {
            for (&(row, inflow), frozen) in bundle.iter().zip(&frozen) {
                let class = Class::Weight.unless_frozen(frozen(Some(source)));
                self.parameters.push(
                    inflow.weights[input],
                    class,
                    [*connect, self.members[row].unit.neuron, source],
                );
            }
            self.parameters.pad(first + (input + 1) * width);
        }
        let weights = first..first + sources.len().next_multiple_of(LANES) * width;
        self.parameters.pad(weights.end);
        for (column, (&(row, inflow), frozen)) in bundle.iter().zip(&frozen).enumerate() {
            if sources.iter().any(|&source| !frozen(Some(source))) {
                self.learns[row] = true;
                self.graph.origins.add_inflow(
                    self.members[row].unit.neuron,
                    inflow,
                    first + column,
                    width,
                );
            }
        }
        self.graph.synapses += sources.len() * bundle.len();
        self.graph.matrices += 1;
        Dense {
            number: self.graph.matrices - 1,
            taps: sources
                .iter()
                .zip(delays)
                .map(|(&source, &delay)| self.tap(source, delay))
                .collect(),
            rows: bundle.iter().map(|&(row, _)| row as u32).collect(),
            is_trained: self.parameters.trained_within(weights.clone()).next().is_some(),
            weights,
            passes_back: sources
                .iter()
                .any(|source| self.members[self.row_of[source]].feed.is_computed()),
        }
    }

    fn finish(mut self) -> Result<(Graph, Parameters), Refusal> {
        if !self.learns.contains(&true) {
            return Err(Refusal::AllFrozen);
        }
        if self.graph.method != Method::Perceptron {
            self.check_slopes()?;
        }
        self.parameters.mix(match self.graph.method {
            Method::Sgd { .. } => 1,
            Method::Adam { .. } => 2,
            Method::Perceptron => 3,
        });
        Ok((self.graph, self.parameters))
    }

    /// Refuses a neuron without a slope if a gradient would have to pass through it.
    fn check_slopes(&self) -> Result<(), Refusal> {
        let mut is_seen = vec![false; self.members.len()];
        for (row, Member { unit, feed, .. }) in self.members.iter().enumerate() {
            let function = level(unit.activation);
            let is_flat =
                feed.is_computed() && function.form == Form::Plain && function.slope.is_none();
            let mut behind = Vec::from_iter(is_flat.then_some(row));
            while let Some(row) = behind.pop() {
                if self.learns[row] {
                    return Err(Refusal::NoSlope(unit.neuron));
                }
                let sources = inflows(&self.members[row]).iter().flat_map(|inflow| &inflow.sources);
                let rows = sources.map(|source| self.row_of[source]);
                behind.extend(rows.filter(|&row| !std::mem::replace(&mut is_seen[row], true)));
            }
        }
        Ok(())
    }
}
