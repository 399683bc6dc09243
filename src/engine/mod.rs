//! One shard of a network: its neurons, their incoming synapses, and the tick.
//!
//! A shard is a state machine with no thread, clock or I/O of its own. Its results depend only on
//! the orders that it takes, never on when its peers' frames arrive.

mod attributes;
mod calendar;
mod connect;
mod directory;
mod exchange;
mod input;
mod level;
mod listing;
mod neurons;
mod paged;
mod pattern;
mod population;
mod port;
mod prefetch;
mod regroup;
mod restore;
mod rewire;
mod roster;
mod rules;
mod save;
mod sharing;
mod spikes;
mod stores;
mod tick;
mod training;

use std::sync::Arc;

use bytes::Bytes;

use crate::{
    learn::Classroom,
    numeric::random::{Draws, Purpose},
    order::{Order, Quantity, Reply, Selection, ShardId, Share},
};
use directory::Stretch;
use exchange::Exchange;
use neurons::{Neurons, Shift};
use sharing::Spare;
use spikes::SpikeSynapses;

/// How far [`Shard::run`] came.
#[derive(Debug)]
pub enum Progress {
    Done(Reply),
    /// It needs a frame from this shard.
    Blocked {
        on: ShardId,
    },
    /// It has had its turn, and can go on at once.
    Yielded,
}

#[derive(Clone)]
pub struct Shard {
    id: ShardId,
    seed: u64,
    /// The ticks finished. It lags while the shard is left out of Advances for being quiet.
    now: u64,
    neurons: Neurons,
    spikes: SpikeSynapses,
    exchange: Exchange,
    shifts: Vec<Shift>,
    shifts_are_stale: bool,
    /// The living neurons and spike synapses, and the terminated ones still stored.
    stored: u64,
    garbage: u64,
    /// Scratch for a step's rows: for a Stimulate one neuron's values, and for a Pass each place's.
    fed: Spare<Vec<f32>>,
    /// Kept for the copies that take part of a batch, since fresh memory is slow.
    understudies_rooms: Spare<Vec<level::Room>>,
    /// Roughly the nanoseconds that a row of the last batch took.
    row_cost: u64,
    job: Option<Box<tick::Job>>,
    restoring: Option<Box<restore::Restoring>>,
    classroom: Classroom,
}

impl Shard {
    pub fn new(id: ShardId, dt_ms: f64, seed: u64) -> Self {
        Self {
            id,
            seed,
            now: 0,
            neurons: Neurons::new(dt_ms),
            spikes: SpikeSynapses::default(),
            exchange: Exchange::default(),
            shifts: Vec::new(),
            shifts_are_stale: false,
            stored: 0,
            garbage: 0,
            fed: Spare::default(),
            understudies_rooms: Spare::default(),
            row_cost: 0,
            job: None,
            restoring: None,
            classroom: Classroom::Empty,
        }
    }

    /// Takes a frame at any time, in order for each sender.
    pub fn receive(&mut self, sender: ShardId, body: Bytes) {
        self.exchange.receive(sender, body);
    }

    /// Carries out an order. An Advance has no reply yet: call [`Self::run`] until it is done.
    pub fn apply(&mut self, order: &Arc<Order>) -> Option<Reply> {
        assert!(self.job.is_none(), "an order came in the middle of an Advance");
        Some(match &**order {
            Order::Advance(advance) => {
                self.begin(order, advance);
                return None;
            }
            Order::Export(export) => self.export(export),
            Order::Connect(connect) => Reply::Count(self.connect(connect)),
            Order::Disconnect(scope) => Reply::Count(self.disconnect(scope)),
            Order::Reweigh(reweigh) => Reply::Count(self.reweigh(reweigh)),
            Order::SetKernel { connect, ordinal, kernel } => {
                Reply::Count(self.set_kernel(*connect, *ordinal, kernel))
            }
            Order::Terminate(neurons) => Reply::Count(self.terminate(neurons)),
            Order::Read { neurons, quantity } => self.read(neurons, *quantity),
            Order::List(list) => Reply::Synapses(self.list(list)),
            Order::Save => Reply::Saved(Box::new(self.save())),
            Order::Dump(list) => Reply::Dumped(self.dump(list)),
            Order::Hold { scope, held } => Reply::Count(self.hold(scope, *held)),
            Order::Reward { reward, targets } => {
                Reply::Count(self.spikes.plastic.reward(*reward, targets, self.now, &self.neurons))
            }
            Order::Survey(survey) => Reply::Anatomy(self.survey(survey)),
            Order::Learn(step) => Reply::Learnt(Box::new(self.classroom.follow(step))),
            Order::Retune(retune) => Reply::Count(self.retune(retune)),
            other => {
                self.change_neurons(other);
                Reply::Done
            }
        })
    }

    fn change_neurons(&mut self, order: &Order) {
        let seed = self.seed;
        match order {
            Order::Spawn(spawn) => {
                for (_, part) in
                    spawn.parts.iter().filter(|(id, part)| *id == self.id && !part.is_empty())
                {
                    self.neurons.spawn(spawn, part.clone(), seed);
                    self.stored += part.len() as u64;
                }
                self.shifts_are_stale = true;
            }
            Order::Set { neurons, ordinal, settings } => {
                self.each_stretch(neurons, |all, stretch| {
                    all.set(stretch, settings, seed, *ordinal)
                });
            }
            Order::SetExternal { neurons, external } => {
                let draws = Draws::new(seed, Purpose::External, 0);
                self.each_stretch(neurons, |all, stretch| {
                    all.set_external(stretch, external, draws)
                });
            }
            Order::SetSpikeTimes(schedules) => self.set_spike_times(schedules),
            Order::Restore(step) => self.restore(step),
            Order::Silence { neurons, silenced } => {
                self.each_stretch(neurons, |all, stretch| all.silence(stretch, *silenced));
            }
            Order::SetStages(stages) => {
                for (neurons, stage) in stages {
                    self.each_stretch(&neurons.clone().into(), |all, stretch| {
                        all.set_stage(stretch, *stage)
                    });
                }
                self.shifts_are_stale = true;
            }
            Order::Reset => {
                self.now = 0;
                self.neurons.reset();
                self.spikes.reset();
            }
            Order::Seed(seed) => self.seed = *seed,
            _ => unreachable!("orders with a reply of their own are taken by apply"),
        }
    }

    fn set_spike_times(&mut self, schedules: &[(u32, Vec<u64>)]) {
        for (neuron, ticks) in schedules {
            if let Some((family, slot)) = self.neurons.directory.locate(*neuron) {
                let population = &mut self.neurons.populations[usize::from(family.0)];
                population.pool_mut().set_spike_ticks(slot, ticks);
            }
        }
    }

    /// Sets the clock, which may have moved on while the shard was quiet.
    fn resume(&mut self, now: u64) {
        self.now = now;
        self.spikes.resume(now + 1);
        self.neurons.levels.taps.calendar.resume(now + 1);
    }

    fn each_stretch(
        &mut self,
        selection: &Selection,
        mut change: impl FnMut(&mut Neurons, &Stretch),
    ) {
        for stretch in self.neurons.directory.stretches(selection) {
            change(&mut self.neurons, &stretch);
        }
    }

    fn read(&self, neurons: &Selection, quantity: Quantity) -> Reply {
        let stretches = self.neurons.directory.stretches(neurons);
        let mut share = share_of(&stretches);
        stretches.iter().for_each(|s| self.neurons.read(s, quantity, None, &mut share.values));
        Reply::Values(share)
    }
}

/// A share with no values yet.
fn share_of(stretches: &[Stretch]) -> Share {
    Share { positions: stretches.iter().map(Stretch::positions).collect(), values: Vec::new() }
}
