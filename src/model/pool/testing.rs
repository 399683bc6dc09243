//! A pool driven by variable names.

use std::ops::Range;

use super::{Fill, Pool};
use crate::model::{self, Model};

#[derive(Clone)]
pub struct Bench {
    pub model: &'static Model,
    pub pool: Box<dyn Pool>,
    pub tick: u64,
    pub seed: u64,
    pub broken: Vec<u32>,
}

impl Bench {
    /// `count` neurons whose ordinals are their slots, with ticks of 0.1 ms.
    pub fn new(name: &str, count: u32, values: &[(&str, f64)]) -> Self {
        let model = model::get(model::find(name).unwrap());
        let pool = (model.spiking().unwrap().new_pool)(0.1);
        let mut bench = Self { model, pool, tick: 0, seed: 1, broken: Vec::new() };
        bench.pool.init(0..count, 0);
        bench.set(0..count, values);
        bench
    }

    pub fn set(&mut self, slots: Range<u32>, values: &[(&str, f64)]) {
        let setting = |&(name, value)| (self.model.variable(name).unwrap(), Fill::Same(value));
        let settings: Vec<_> = values.iter().map(setting).collect();
        self.pool.set(slots, &settings);
    }

    pub fn get(&self, name: &str, slot: u32) -> f32 {
        self.pool.get(self.model.variable(name).unwrap(), slot)
    }

    /// One tick, in ranges of at most `stride` slots. Returns the slots that fired.
    pub fn step_in_ranges(&mut self, stride: u32, forced: &[u32]) -> Vec<u32> {
        self.tick += 1;
        let (len, mut fired) = (self.pool.neurons().len() as u32, Vec::new());
        for start in (0..len).step_by(stride as usize) {
            let slots = start..len.min(start.saturating_add(stride));
            let forced: Vec<_> = forced.iter().copied().filter(|s| slots.contains(s)).collect();
            self.pool.step(slots, self.tick, self.seed, &forced, &mut fired, &mut self.broken);
        }
        fired
    }

    pub fn step(&mut self, forced: &[u32]) -> Vec<u32> {
        self.step_in_ranges(u32::MAX, forced)
    }

    /// Returns the tick of every spike.
    pub fn run(&mut self, ticks: u64) -> Vec<u64> {
        let mut spikes = Vec::new();
        for _ in 0..ticks {
            let fired = self.step(&[]);
            spikes.extend(fired.iter().map(|_| self.tick));
        }
        spikes
    }
}
