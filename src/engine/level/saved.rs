//! Saves and restores level cells, and the values on their way to them.

use std::collections::BTreeMap;

use super::{
    Levels,
    cells::{ANNOUNCE, Cells, KEPT, PASSED},
    taps::{Arrival, Spoken},
};
use crate::{
    engine::{
        directory::Stretch,
        save::{STIMULUS, column},
    },
    model,
    order::{Column, Echo, OUTPUT_COLUMN, SpokenLevel},
};

/// How a cell is passed, as a sum of these.
const PASS: &str = "pass";
const PASS_KEPT: u8 = 1;
const PASS_FOR_CALL: u8 = 2;
const PASS_FOR_TICK: u8 = 4;
const PASS_UNANNOUNCED: u8 = 8;

type Get = fn(&Cells, u32) -> f32;
type Place = fn(&mut Cells, u32) -> &mut f32;

const FIELDS: [(&str, Get, Place); 7] = [
    (OUTPUT_COLUMN, |c, s| c.output[s as usize], |c, s| &mut c.output[s as usize]),
    (STIMULUS, |c, s| c.stimulus[s as usize], |c, s| &mut c.stimulus[s as usize]),
    ("bias", |c, s| c.bias[s as usize], |c, s| &mut c.bias[s as usize]),
    ("shape", |c, s| c.shape[s as usize], |c, s| &mut c.shape[s as usize]),
    ("held", |c, s| c.extra.get(s).held, |c, s| &mut c.extra.get_mut(s).held),
    ("state", |c, s| c.extra.get(s).state, |c, s| &mut c.extra.get_mut(s).state),
    ("tau", |c, s| c.extra.get(s).tau_ms, |c, s| &mut c.extra.get_mut(s).tau_ms),
];

impl Levels {
    pub fn save(&self, slots: &[u32]) -> BTreeMap<String, Column> {
        let mut passes = BTreeMap::new();
        for (list, how) in [(&self.passed, PASS_FOR_CALL), (&self.passed_once, PASS_FOR_TICK)] {
            list.iter().for_each(|&slot| *passes.entry(slot).or_insert(0) |= how);
        }
        let pass = |&slot: &u32| {
            let flag =
                |flag, how| if self.cells.flags[slot as usize] & flag == 0 { 0 } else { how };
            let listed = passes.get(&slot).copied().unwrap_or(0);
            f32::from(listed | flag(KEPT, PASS_KEPT) | flag(ANNOUNCE, PASS_UNANNOUNCED))
        };
        let fields = FIELDS.iter().map(|(name, get, _)| {
            (name.to_string(), column(slots.iter().map(|&slot| get(&self.cells, slot))))
        });
        fields.chain([(PASS.into(), column(slots.iter().map(pass)))]).collect()
    }

    /// Appends to `passes` what [`Self::restore_pass`] must be given once the synapses are back.
    pub fn restore(
        &mut self,
        stretch: &Stretch,
        columns: &BTreeMap<String, Column>,
        dt_ms: f64,
        passes: &mut Vec<(u32, u8)>,
    ) {
        let values = |name: &str| {
            let column = &columns[name];
            stretch.slots.clone().zip(stretch.positions().map(|at| column.get(at) as f32))
        };
        for (name, get, place) in FIELDS {
            for (slot, value) in values(name) {
                // Writing only what differs leaves the rarely used columns unallocated.
                if get(&self.cells, slot).to_bits() != value.to_bits() {
                    *place(&mut self.cells, slot) = value;
                }
            }
        }
        for (slot, tau_ms) in values("tau").filter(|(_, tau_ms)| *tau_ms > 0.0) {
            self.cells.extra.get_mut(slot).gain = model::leaky_gain(tau_ms, dt_ms);
        }
        passes.extend(values(PASS).map(|(slot, how)| (slot, how as u8)).filter(|pass| pass.1 != 0));
    }

    pub fn restore_pass(&mut self, slot: u32, how: u8) {
        let flag = |wanted: u8, flag: u8| if how & wanted == 0 { 0 } else { flag };
        self.cells.flags[slot as usize] |= flag(PASS_KEPT, KEPT)
            | flag(PASS_FOR_CALL | PASS_FOR_TICK, PASSED)
            | flag(PASS_UNANNOUNCED, ANNOUNCE);
        self.passed.extend((how & PASS_FOR_CALL != 0).then_some(slot));
        self.passed_once.extend((how & PASS_FOR_TICK != 0).then_some(slot));
    }

    pub fn in_flight(&self) -> (Vec<Echo>, Vec<SpokenLevel>) {
        let mut echoes = BTreeMap::new();
        for (due, &Arrival { tap: id, value }) in self.taps.calendar.events() {
            let tap = &self.taps.taps[id as usize];
            if tap.is_read() {
                let (source, delay, before) = (tap.source, tap.delay, self.taps.value[id as usize]);
                let echo =
                    echoes.entry(id).or_insert(Echo { source, delay, before, changes: Vec::new() });
                echo.changes.push((due - u64::from(delay), value));
            }
        }
        let mut sources: Vec<_> =
            self.taps.spoken.keys().map(|&tap| self.taps.taps[tap as usize].source).collect();
        sources.sort_unstable();
        sources.dedup();
        let mut spoken = BTreeMap::new();
        for source in sources {
            for synapse in self.outgoing(source) {
                let cells = self.taps.spoken.get(&synapse.tap);
                if let Some(&Spoken { value, since }) =
                    cells.and_then(|cells| cells.get(&synapse.cell))
                {
                    let (target, delay) = (self.cells.neuron[synapse.cell as usize], synapse.delay);
                    let first = SpokenLevel { newest: 0, source, target, delay, value, since };
                    let level = spoken.entry((synapse.tap, synapse.cell)).or_insert(first);
                    level.newest = level.newest.max(synapse.connect);
                }
            }
        }
        (echoes.into_values().collect(), spoken.into_values().collect())
    }

    /// Speaks again on one source's synapses that are not spoken to yet. Targets are ascending.
    pub fn restore_spoken(&mut self, levels: &[SpokenLevel]) {
        for synapse in self.outgoing(levels[0].source) {
            let target = self.cells.neuron[synapse.cell as usize];
            let from = &levels[levels.partition_point(|level| level.target < target)..];
            let mut to_target = from.iter().take_while(|level| level.target == target);
            if let Some(&SpokenLevel { value, since, .. }) =
                to_target.find(|l| l.delay == synapse.delay)
            {
                let cells = self.taps.spoken.entry(synapse.tap).or_default();
                cells.entry(synapse.cell).or_insert(Spoken { value, since });
                if self.taps.taps[synapse.tap as usize].spiking {
                    self.taps.pulsed.push(synapse.tap);
                }
            }
        }
    }
}
