//! The decaying store on each synapse into a `pulse` neuron.

use super::paged::Paged;

/// Smaller charges are dropped before they turn subnormal.
const EMPTY_BELOW: f32 = 1e-30;
const CLOSED: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Store {
    id: u32,
    /// The ordinal of the Connect that made it.
    connect: u32,
}

#[derive(Clone, Default)]
struct Bank {
    /// In order of creation, which is the order of the sum.
    stores: Vec<Store>,
    charges: Vec<f32>,
    /// Recharged in this tick, so not to decay in it.
    fresh: Vec<bool>,
    closed: usize,
    charged: bool,
}

#[derive(Clone, Default)]
pub struct Stores {
    banks: Paged<Bank>,
    /// For each id: the neuron's slot, and the place in its bank.
    places: Vec<(u32, u32)>,
    free: Vec<u32>,
}

impl Stores {
    /// Gives the neuron in `slot` an empty store, and returns its id.
    pub fn open(&mut self, slot: u32, connect: u32) -> u32 {
        let id = self.free.pop().unwrap_or_else(|| {
            self.places.push((0, 0));
            self.places.len() as u32 - 1
        });
        let bank = self.banks.get_mut(slot);
        self.places[id as usize] = (slot, bank.stores.len() as u32);
        bank.stores.push(Store { id, connect });
        bank.charges.push(0.0);
        bank.fresh.push(false);
        id
    }

    pub fn close(&mut self, id: u32) {
        let (slot, place) = self.places[id as usize];
        self.free.push(id);
        let bank = self.banks.get_mut(slot);
        bank.stores[place as usize] = Store { id: CLOSED, connect: 0 };
        bank.charges[place as usize] = 0.0;
        bank.closed += 1;
        if 2 * bank.closed > bank.stores.len() {
            bank.closed = 0;
            bank.charges = bank.open(&bank.charges).collect();
            bank.fresh = bank.open(&bank.fresh).collect();
            bank.stores.retain(|store| store.id != CLOSED);
            bank.stores.shrink_to_fit();
            for (place, store) in (0..).zip(&bank.stores) {
                self.places[store.id as usize].1 = place;
            }
        }
    }

    pub fn owner(&self, id: u32) -> u32 {
        self.places[id as usize].0
    }

    /// The Connect that made a store, and its place among its neuron's.
    pub fn serial(&self, id: u32) -> (u32, u32) {
        let (slot, place) = self.places[id as usize];
        (self.banks.get(slot).stores[place as usize].connect, place)
    }

    /// The charges of a neuron's stores, unless all are empty.
    pub fn charges(&self, slot: u32) -> Option<Vec<f32>> {
        let bank = self.banks.get(slot);
        bank.charged.then(|| bank.open(&bank.charges).collect())
    }

    pub fn set_charges(&mut self, slot: u32, charges: &[f32]) {
        let bank = self.banks.get_mut(slot);
        let open =
            bank.stores.iter().zip(&mut bank.charges).filter(|(store, _)| store.id != CLOSED);
        open.zip(charges).for_each(|((_, stored), &charge)| *stored = charge);
        bank.charged = true;
    }

    pub fn recharge(&mut self, id: u32, weight: f32) {
        let (slot, place) = self.places[id as usize];
        let bank = self.banks.get_mut(slot);
        (bank.charges[place as usize], bank.fresh[place as usize]) = (weight, true);
        bank.charged = true;
    }

    /// Takes a neuron's stores through one tick, and returns their sum unless all are empty.
    pub fn step(&mut self, slot: u32, decay: impl FnOnce() -> f32) -> Option<f32> {
        let bank = self.banks.written(slot).filter(|bank| bank.charged)?;
        let (decay, mut any_bits) = (decay(), 0);
        for (charge, &fresh) in bank.charges.iter_mut().zip(&bank.fresh) {
            let left = *charge * if fresh { 1.0 } else { decay };
            *charge = if left.abs() < EMPTY_BELOW { 0.0 } else { left };
            any_bits |= charge.to_bits();
        }
        bank.fresh.fill(false);
        bank.charged = any_bits != 0;
        Some(bank.charges.iter().fold(0.0, |sum, charge| sum + charge))
    }

    pub fn drain(&mut self, slot: u32) {
        self.banks.written(slot).into_iter().for_each(Bank::drain);
    }

    pub fn drain_all(&mut self) {
        self.banks.values_mut().for_each(Bank::drain);
    }
}

impl Bank {
    fn drain(&mut self) {
        self.charges.fill(0.0);
    }

    /// A column's entries for the stores that are not closed.
    fn open<'a, T: Copy>(&'a self, column: &'a [T]) -> impl Iterator<Item = T> {
        self.stores
            .iter()
            .zip(column)
            .filter(|(store, _)| store.id != CLOSED)
            .map(|(_, &entry)| entry)
    }
}
