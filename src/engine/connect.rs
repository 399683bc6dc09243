//! Makes this shard's share of a Connect, in the storage that suits it. Storage never changes a bit
//! of any result, so each shard may choose for itself.

use super::{
    Shard,
    attributes::{self, Attributes},
    directory::Family,
    level::Levels,
    pattern::{Pattern, Weights},
    port::Port,
    rules::{self, Targets},
    spikes::Origin,
};
use crate::{
    numeric::dense::Matrix,
    order::{Combine, Connect, Convolution, Delays, Export, Reply, Rule},
};

/// Fewer level synapses than this, or fewer targets, are not worth a matrix.
const MATRIX_SYNAPSES: u64 = 64;
const MATRIX_TARGETS: u32 = 3;

impl Shard {
    pub(super) fn export(&mut self, export: &Export) -> Reply {
        let stretches = self.neurons.directory.stretches(&export.sources);
        for &(host, shard) in export.listeners.iter().filter(|listener| listener.1 != self.id) {
            let sources = stretches.iter().flat_map(|stretch| stretch.neurons());
            self.exchange.export(host, shard, export.least_delay, sources);
        }
        match stretches.first() {
            Some(stretch) if stretch.family != Family::LEVEL => Reply::Done,
            _ => self.read(&export.sources, crate::order::Quantity::Output),
        }
    }

    /// Returns the number of synapses made.
    pub(super) fn connect(&mut self, connect: &Connect) -> u64 {
        self.before_restored_connect(connect.ordinal);
        let stretches = self.neurons.directory.stretches(&connect.targets);
        let family = stretches.first().map_or(Family::LEVEL, |stretch| stretch.family);
        let mut targets = Targets::new(&stretches);
        let cells = &self.neurons.levels.cells;
        let sums = family != Family::LEVEL
            || targets
                .slots
                .iter()
                .all(|&slot| cells.traits[slot as usize].combine == Combine::Sum);
        let (as_spikes, port) = (connect.spiking_sources && sums, self.neurons.port(family));

        let late = as_spikes && port.is_late();
        self.exchange.listen_to_self(connect.least_delay, late);
        for &exporter in connect.exporters.iter().filter(|&&exporter| exporter != self.id) {
            self.exchange.listen(exporter, connect.least_delay, late);
        }
        if as_spikes {
            let origin = Origin { connect: connect.ordinal, family, port, now: self.now };
            let made = self.connect_spikes(connect, origin, &targets);
            self.stored += made;
            return made;
        }
        for (slot, &neuron) in targets.slots.iter_mut().zip(&targets.neurons) {
            *slot = self.neurons.cell(family, *slot, neuron);
        }
        self.connect_levels(connect, &targets, sums)
    }

    fn connect_spikes(&mut self, connect: &Connect, origin: Origin, targets: &Targets) -> u64 {
        if let Rule::Convolution(geometry) = connect.rule {
            let (pattern, sources) =
                (self.convolution(connect, geometry, targets), living_sources(connect));
            return self.spikes.add_pattern(
                origin,
                connect.least_delay,
                pattern,
                sources,
                &mut self.neurons,
            );
        }
        let mut attributes = Attributes::new(connect, self.seed, targets);
        let (mut gained, mut stored) = (vec![0u32; targets.slots.len()], Vec::new());
        let mut enrolled = Vec::new();
        // A neuron sums its stores in order of creation.
        let has_stores = origin.port == Port::Store;
        rules::generate(connect, self.seed, targets, has_stores, &mut |fan| {
            attributes.fill(&fan);
            fan.members.iter().for_each(|&member| gained[member as usize] += 1);
            stored.clear();
            if let Some(stdp) = &connect.stdp {
                enrolled.resize(targets.slots.len(), None);
                stored.extend(fan.members.iter().map(|&member| {
                    let target = (targets.neurons[member as usize], targets.slots[member as usize]);
                    *enrolled[member as usize].get_or_insert_with(|| {
                        self.spikes.plastic.enrol(origin, stdp, self.neurons.dt_ms, target)
                    })
                }));
                return self.spikes.add_plastic(
                    origin,
                    fan.source,
                    &stored,
                    &attributes.weights,
                    &attributes.delays,
                );
            }
            stored.extend(fan.members.iter().map(|&member| targets.slots[member as usize]));
            if has_stores {
                let stores = &mut self.neurons.populations[usize::from(origin.family.0)].stores;
                stored
                    .iter_mut()
                    .for_each(|target| *target = stores.open(*target, connect.ordinal));
            }
            self.spikes.add(origin, fan.source, &stored, &attributes.weights, &attributes.delays);
        });
        for (&slot, &count) in targets.slots.iter().zip(&gained).filter(|(_, count)| **count > 0) {
            self.neurons.gain_spike_inputs(origin.family, slot, count);
        }
        gained.into_iter().map(u64::from).sum()
    }

    fn connect_levels(&mut self, connect: &Connect, targets: &Targets, sums: bool) -> u64 {
        let synapses = u64::from(connect.sources.len()) * u64::from(targets.len());
        let is_large = synapses >= MATRIX_SYNAPSES && targets.len() >= MATRIX_TARGETS;
        let pattern = match (&connect.rule, &connect.delays) {
            (Rule::Convolution(geometry), _) => Some(self.convolution(connect, *geometry, targets)),
            (Rule::AllToAll, Delays::Same(_)) if sums && is_large => {
                Some(self.matrix(connect, targets))
            }
            _ => None,
        };
        let (directory, levels) = (&self.neurons.directory, &mut self.neurons.levels);
        let restoring = self.restoring.as_deref();
        let outputs = restoring.map_or(&connect.outputs, |restoring| &restoring.outputs);
        let present_output = |levels: &Levels, source: u32| match directory.locate(source) {
            _ if connect.spiking_sources => 0.0,
            Some((_, slot)) => levels.cells.output[slot as usize],
            None => {
                let found = outputs.binary_search_by_key(&source, |output| output.0);
                found.map_or(0.0, |index| outputs[index].1)
            }
        };
        let open_tap = |levels: &mut Levels, source: u32, delay: u32, mut value: f32| {
            let mut pending = &[][..];
            if let Some(restoring) = restoring
                && let Some(echo) = restoring.echo(source, delay)
            {
                let (past, later) = echo
                    .changes
                    .split_at(echo.changes.partition_point(|change| change.0 <= restoring.tick));
                pending = later;
                if !connect.spiking_sources {
                    value = past.last().map_or(echo.before, |change| change.1);
                }
            }
            levels.taps.open(source, delay, connect.spiking_sources, value, pending)
        };
        if let Some(pattern) = pattern {
            return levels.add_block(pattern, living_sources(connect), |levels, source| {
                let output = present_output(levels, source);
                open_tap(levels, source, connect.least_delay, output)
            });
        }
        let (mut attributes, mut made) = (Attributes::new(connect, self.seed, targets), 0);
        rules::generate(connect, self.seed, targets, true, &mut |fan| {
            attributes.fill(&fan);
            let output = present_output(levels, fan.source);
            for ((&member, &weight), &delay) in
                fan.members.iter().zip(&attributes.weights).zip(&attributes.delays)
            {
                let tap = open_tap(levels, fan.source, delay, output);
                levels.add_synapse(tap, targets.slots[member as usize], weight, connect.ordinal);
            }
            made += fan.members.len() as u64;
        });
        made
    }

    fn matrix(&self, connect: &Connect, targets: &Targets) -> Pattern {
        let rows = connect.sources.len();
        let mut matrix = Matrix::from_fn(rows as usize, targets.slots.len(), |_, _| 0.0);
        let mut attributes = Attributes::new(connect, self.seed, targets);
        rules::generate(connect, self.seed, targets, false, &mut |fan| {
            attributes.fill(&fan);
            for (&column, &weight) in fan.members.iter().zip(&attributes.weights) {
                matrix.set(fan.row as usize, column as usize, weight);
            }
        });
        let weights = Weights::Matrix { matrix, rows };
        let mut pattern = Pattern::new(connect.ordinal, weights, targets.slots.clone());
        cut_self_connections(&mut pattern, connect, targets, 0..);
        pattern
    }

    fn convolution(&self, connect: &Connect, geometry: Convolution, targets: &Targets) -> Pattern {
        let kernel =
            attributes::kernel(&connect.weights, self.seed, connect.ordinal, geometry.kernel_len());
        let slots = targets.by_position(connect.targets.len(), |member| targets.slots[member]);
        let mut pattern =
            Pattern::new(connect.ordinal, Weights::Kernel { geometry, kernel }, slots);
        cut_self_connections(&mut pattern, connect, targets, targets.positions.iter().copied());
        pattern
    }
}

/// Each source in order of position, or `None` for a terminated one.
fn living_sources(connect: &Connect) -> impl Iterator<Item = Option<u32>> {
    connect.sources.iter().map(|source| (!connect.dead_sources.contains(source)).then_some(source))
}

fn cut_self_connections(
    pattern: &mut Pattern,
    connect: &Connect,
    targets: &Targets,
    columns: impl Iterator<Item = u32>,
) {
    if !connect.allow_self {
        let row_of = connect.sources.positions();
        for (&neuron, column) in targets.neurons.iter().zip(columns) {
            row_of(neuron).into_iter().for_each(|row| pattern.cut(row, column));
        }
    }
}
