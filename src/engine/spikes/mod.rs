//! Synapses that carry spikes: stored by source, and delivered when the spike arrives.
//!
//! A terminated target's synapses stay in their rows, unseen, until a sweep; its slot is not reused
//! before that.

mod delivery;
mod edit;

mod plastic;
mod row;
mod saved;

use std::collections::{BTreeMap, BTreeSet};

use super::{
    calendar::Calendar, directory::Family, neurons::Neurons, pattern::Pattern, port::Port,
};
use crate::order::{Dumped, Listed, SpokenSpike};
pub use edit::Origin;
use row::{Contents, Key, Row, RowWriter, Rows, Run, Shortcut, each_stored};

/// The part of a spike that arrives in one tick.
#[derive(Clone, Copy)]
struct Flight {
    source: u32,
    delay: u32,
    /// The newest Connect when the spike left; later synapses do not carry it.
    newest: u32,
    /// Where the runs of this delay began in the row.
    hint: u32,
    /// Leads somewhere if they are one run.
    shortcut: Shortcut,
}

/// One synapse's share of a spike without delay.
#[derive(Clone, Copy)]
struct Instant {
    source: u32,
    family: Family,
    port: Port,
    target: u32,
    weight: f32,
}

/// A convolution.
#[derive(Clone)]
struct SharedPattern {
    pattern: Pattern,
    family: Family,
    /// The rows that have a run in the table.
    rows: BTreeSet<u32>,
}

#[derive(Clone, Default)]
pub struct SpikeSynapses {
    rows: Rows,
    /// By the ordinal of their Connect.
    patterns: BTreeMap<u32, SharedPattern>,
    pub plastic: plastic::Plastic,
    /// Arrivals before the neurons step, and after.
    calendars: [Calendar<Flight>; 2],

    /// By the stage of their targets.
    instants: BTreeMap<u32, Vec<Instant>>,
    spoken: Vec<SpokenSpike>,
    newest_connect: u32,
    writer: RowWriter,
    sorter: edit::Sorter,
}

impl SpikeSynapses {
    pub fn is_quiet(&self) -> bool {
        self.calendars.iter().all(Calendar::is_empty) && self.spoken.is_empty()
    }

    pub fn reset(&mut self) {
        self.calendars = Default::default();

        self.spoken.clear();
        self.rows.forget_flights();
        self.plastic.reset();
    }

    /// Visits (port, target, weight) for each synapse of a run, those to dead targets included.
    #[inline]
    fn each_synapse(&self, row: &Row, run: &Run, mut visit: impl FnMut(Port, u32, f32)) {
        let port = run.form.port;
        match row.contents(run) {
            Contents::Stored(targets, weights) => {
                each_stored(targets, weights, |target, weight| visit(port, target, weight));
            }
            Contents::Plastic { id, strand } => {
                self.plastic.each_synapse(id, strand, |slot, weight| visit(port, slot, weight))
            }
            Contents::Pattern { id, row } => self.patterns[&id]
                .pattern
                .fan_out(row, |_, slot, weight| visit(port.for_weight(weight), slot, weight)),
        }
    }

    /// Visits each synapse out of `source`.
    pub fn outgoing(&self, source: u32, neurons: &Neurons, mut visit: impl FnMut(Dumped)) {
        let (row, mut count) = (self.rows.get(source), 0);
        for run in row.runs() {
            let Key { family, delay, born, .. } = run.key();
            self.each_synapse(row, run, |port, stored, weight| {
                count += 1;
                let (connect, place) = match port {
                    Port::Store => neurons.populations[usize::from(family.0)].stores.serial(stored),
                    _ => (born, count),
                };
                if let Some(target) =
                    neurons.living(family, neurons.slot_behind(family, port, stored))
                {
                    visit(Dumped {
                        connect,
                        place,
                        synapse: Listed { source, target, delay, weight },
                    });
                }
            });
        }
    }
}
