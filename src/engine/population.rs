//! The shard's neurons of one spiking model.

use std::ops::Range;

use rangemap::RangeMap;

use super::{
    paged::Paged,
    roster::{Roster, Status},
    stores::Stores,
};
use crate::{
    model::{Inlet, Pool, Spiking},
    order::ModelId,
};

/// The two parts of a neuron's standing current.
#[derive(Clone, Copy, Default)]
pub struct Current {
    pub levels: f32,
    pub stimulus: f32,
}

#[derive(Clone)]
pub struct Population {
    pub model: ModelId,
    pub inlet: Inlet,
    pub roster: Roster,
    pub stores: Stores,
    /// The stage of each living slot.
    pub stages: RangeMap<u32, u32>,
    /// The level cell that sums a neuron's level synapses, if it has any.
    pub dendrites: Paged<Option<u32>>,
    pool: Box<dyn Pool>,
    currents: Paged<Current>,
    /// Slots that a Pass makes fire in the next tick, ascending.
    forced: Vec<u32>,
    fired: Vec<u32>,
    broken: Vec<u32>,
}

impl Population {
    pub fn new(model: ModelId, spiking: &Spiking, dt_ms: f64) -> Self {
        Self {
            model,
            inlet: spiking.inlet,
            roster: Roster::default(),
            stores: Stores::default(),
            stages: RangeMap::new(),
            dendrites: Paged::default(),
            pool: (spiking.new_pool)(dt_ms),
            currents: Paged::default(),
            forced: Vec::new(),
            fired: Vec::new(),
            broken: Vec::new(),
        }
    }

    #[inline]
    pub fn pool(&self) -> &dyn Pool {
        &*self.pool
    }

    #[inline]
    pub fn pool_mut(&mut self) -> &mut dyn Pool {
        &mut *self.pool
    }

    pub fn spawn(&mut self, neurons: Range<u32>) -> Range<u32> {
        let slots = self.roster.enrol(neurons.end - neurons.start);
        self.pool.init(slots.clone(), neurons.start);
        self.stages.insert(slots.clone(), 0);
        slots
    }

    /// Takes slots out of the tick, and returns the number of spike synapses that led to them.
    pub fn retire(&mut self, slots: Range<u32>) -> u64 {
        self.stages.remove(slots.clone());
        self.forced.retain(|slot| !slots.contains(slot));
        for slot in slots.clone() {
            self.currents.take(slot, |current| current.levels == 0.0 && current.stimulus == 0.0);
        }
        self.roster.retire(slots)
    }

    pub fn reclaim(&mut self) {
        self.roster.reclaim();
        self.pool.truncate(self.roster.len());
    }

    pub fn change_current(&mut self, slot: u32, change: impl FnOnce(&mut Current)) {
        let current = self.currents.get_mut(slot);
        change(current);
        self.pool.set_current(slot, current.levels + current.stimulus);
    }

    pub fn stimulus(&self, slot: u32) -> f32 {
        self.currents.get(slot).stimulus
    }

    pub fn is_forced(&self, slot: u32) -> bool {
        self.forced.binary_search(&slot).is_ok()
    }

    pub fn force(&mut self, slots: impl Iterator<Item = u32>) {
        self.forced.extend(slots);
        self.forced.sort();
        self.forced.dedup();
    }

    /// Runs one tick for some slots. Appends the ordinals of the neurons that emit a spike, and
    /// returns the least whose state turned non-finite.
    #[inline]
    pub fn step(
        &mut self,
        slots: Range<u32>,
        tick: u64,
        seed: u64,
        spikes: &mut Vec<u32>,
    ) -> Option<u32> {
        let pool = &mut *self.pool;
        if matches!(self.inlet, Inlet::Stores) {
            for slot in slots.clone() {
                if let Some(sum) = self.stores.step(slot, || pool.store_decay(slot)) {
                    pool.inlet(0)[slot as usize] = sum;
                }
            }
        }
        let forced = self.forced.partition_point(|&slot| slot < slots.start)
            ..self.forced.partition_point(|&slot| slot < slots.end);
        pool.step(slots, tick, seed, &self.forced[forced], &mut self.fired, &mut self.broken);

        let neurons = pool.neurons();
        let heard = |slot: &u32| self.roster.status[*slot as usize] == Status::Active;
        spikes.extend(self.fired.drain(..).filter(heard).map(|slot| neurons[slot as usize]));
        let broken = self.broken.drain(..).inspect(|&slot| self.stores.drain(slot));
        broken.map(|slot| neurons[slot as usize]).min()
    }

    pub fn finish_tick(&mut self) {
        self.forced.clear();
    }

    pub fn reset(&mut self) {
        self.pool.reset();
        self.stores.drain_all();
        self.currents = Paged::default();
        self.forced.clear();
    }
}
