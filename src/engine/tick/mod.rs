//! Carries out an Advance, one step at a time, stopping wherever a peer's signals are missing.
//!
//! A step is one tick, or a batch of rows taken as one:
//!
//! 1. *Begin.* Needs each peer's signals up to its least delay ago. Input and delayed levels land,
//!    and spikes arrive at the ports that are read before the neurons step.
//! 2. *Stages*, ascending. Each needs the lower stages of the peers without delay. Level cells are
//!    recomputed, then spiking neurons step. The tick's signals are then sent.
//! 3. *End.* Spikes arrive at the ports that change state after the step. They are needed only
//!    now, so their frames have a whole step in which to travel. Probes then sample.
//!
//! After the last step every signal in flight is filed, so edits find the shard consistent.

mod understudies;

use std::sync::Arc;

use super::{
    Progress, Shard,
    directory::Stretch,
    exchange::{MAX_TICKS, Mark, Moment, Post},
    input::Feeder,
    level::{Duty, MAX_ROWS},
    share_of,
};
use crate::order::{Advance, Advanced, Fault, Order, Reply, ShardId, Spike};

/// Roughly the nanoseconds after which other shards get a turn.
const WORK_PER_TURN: u64 = 1_000_000;
const WORK_PER_TICK: u64 = 50;

#[derive(Clone, Copy)]
enum Phase {
    Begin,
    /// The first shift that has not stepped.
    Stages(usize),
    End,
    Horizon,
}

/// An Advance in progress.
#[derive(Clone)]
pub struct Job {
    order: Arc<Order>,
    phase: Phase,
    /// The ticks in the present step.
    rows: u64,
    feeder: Option<Feeder>,
    probed: Vec<Vec<Stretch>>,
    arrivals: Vec<Spike>,
    /// Since the last turn, and of level cells in the present step.
    work: u64,
    step_work: u64,
    result: Advanced,
}

impl Job {
    fn note(&mut self, fault: Option<Fault>) {
        self.result.fault = self.result.fault.into_iter().chain(fault).min();
    }
}

impl Shard {
    pub(super) fn begin(&mut self, order: &Arc<Order>, advance: &Advance) {
        assert!(advance.ticks <= MAX_TICKS, "an Advance is too long for its frames");
        self.resume(advance.start);
        self.exchange.begin(self.now);
        if self.shifts_are_stale {
            (self.shifts, self.shifts_are_stale) = (self.neurons.shifts(), false);
        }
        let directory = &self.neurons.directory;
        let probed: Vec<_> =
            advance.probes.iter().map(|p| directory.stretches(&p.neurons)).collect();

        let feeder = advance.input.as_ref().map(|input| Feeder::new(input, directory));
        if let (Some(input), Some(feeder), 0) = (&advance.input, &feeder, advance.ticks) {
            self.neurons.levels.begin_step(1);
            self.feed(input, feeder, 1);
        }
        let mut samples = Vec::new();
        for (probe, stretches) in advance.probes.iter().zip(&probed) {
            let mut share = share_of(stretches);
            for stretch in stretches.iter().filter(|_| advance.ticks == 0) {
                self.neurons.read(stretch, probe.quantity, None, &mut share.values);
            }
            samples.push(share);
        }
        self.job = Some(Box::new(Job {
            order: Arc::clone(order),
            phase: if advance.ticks == 0 { Phase::Horizon } else { Phase::Begin },
            rows: 1,
            feeder,
            probed,
            arrivals: Vec::new(),
            work: 0,
            step_work: 0,
            result: Advanced { samples, ..Advanced::default() },
        }));
    }

    /// Works on the present Advance, sending frames through `post`.
    pub fn run(&mut self, post: Post<'_>) -> Progress {
        let mut job = self.job.take().expect("run follows an Advance");
        let order = Arc::clone(&job.order);
        let Order::Advance(advance) = &*order else { unreachable!("a job is an Advance") };
        self.exchange.open_frames();
        let progress = loop {
            let outcome = match job.phase {
                Phase::Begin => match self.share_rows(advance, &mut job) {
                    true => Ok(()),
                    false => self.begin_step(advance, &mut job, MAX_ROWS),
                },
                Phase::Stages(shift) => self.next_stage(advance, &mut job, shift, post),
                Phase::End => self.end_step(advance, &mut job),
                Phase::Horizon => match self.take_in(Moment::Horizon(self.now), &mut job) {
                    Ok(()) => return Progress::Done(self.finish(advance, job.result)),
                    waiting => waiting,
                },
            };
            if let Err(on) = outcome {
                break Progress::Blocked { on };
            }
            if job.work >= WORK_PER_TURN {
                job.work = 0;
                break Progress::Yielded;
            }
        };
        self.job = Some(job);
        progress
    }

    /// Files the signals that may matter at this moment, or names a peer that owes some.
    #[inline]
    fn take_in(&mut self, moment: Moment, job: &mut Job) -> Result<(), ShardId> {
        if let Some(peer) = self.exchange.awaited(moment) {
            return Err(peer);
        }
        self.exchange.take_in(moment, &mut self.neurons.levels, &mut job.arrivals);
        if !job.arrivals.is_empty() {
            self.spikes.file(&job.arrivals, &self.neurons);
        }
        Ok(())
    }

    fn begin_step(
        &mut self,
        advance: &Advance,
        job: &mut Job,
        most_rows: u64,
    ) -> Result<(), ShardId> {
        let (tick, left) = (self.now + 1, advance.start + advance.ticks - self.now);
        job.rows = if advance.batched { left.min(most_rows) } else { 1 };
        self.neurons.levels.begin_step(job.rows as usize);
        if let Some(peer) = self.exchange.awaited(Moment::Early(tick)) {
            return Err(peer);
        }
        // Input comes first: a Pass must undo spoken values before its own signal can arrive.
        if let (Some(input), Some(feeder)) = (&advance.input, &job.feeder) {
            self.feed(input, feeder, job.rows as usize);
        }
        self.take_in(Moment::Early(tick), job)?;
        self.neurons.fired.clear();
        self.neurons.levels.begin_tick(tick);
        job.work += WORK_PER_TICK + self.spikes.deliver(tick, false, &mut self.neurons);
        job.phase = Phase::Stages(0);
        Ok(())
    }

    fn next_stage(
        &mut self,
        advance: &Advance,
        job: &mut Job,
        shift: usize,
        post: Post<'_>,
    ) -> Result<(), ShardId> {
        let tick = self.now + 1;
        self.take_in(Moment::Early(tick), job)?;
        let cells = &self.neurons.levels.cells;
        let next_shift = self.shifts.get(shift).map(|shift| shift.stage);
        let due = [cells.first_due_stage(), self.spikes.first_due_stage(), next_shift];
        let due = due.into_iter().flatten().min();
        if let Some((reached, peer)) = self.exchange.slowest_instant_peer(tick)
            && due.is_none_or(|due| due > reached)
        {
            // The peer may yet wake any cell above the stage that it has reached.
            if let Some(stage) = due.into_iter().chain(cells.first_stage_after(reached)).min() {
                self.exchange.publish_stage(Mark { tick, stage }, true, post);
                return Err(peer);
            }
        }
        match due {
            Some(stage) => {
                self.exchange.publish_stage(Mark { tick, stage }, false, post);
                job.phase = Phase::Stages(self.run_stage(stage, shift, job));
            }
            None => {
                let next_tick = tick + job.rows;
                self.exchange.publish_tick(
                    next_tick,
                    next_tick > advance.start + advance.ticks,
                    post,
                );
                self.neurons.levels.cells.close_stages();
                job.phase = Phase::End;
            }
        }
        Ok(())
    }

    /// Returns the first shift of a later stage.
    fn run_stage(&mut self, stage: u32, first_shift: usize, job: &mut Job) -> usize {
        let (tick, neurons) = (self.now + 1, &mut self.neurons);
        self.spikes.deliver_instants(stage, neurons);
        let outcome = neurons.levels.run_stage(stage, tick);
        job.work += outcome.work;
        job.step_work += outcome.work;
        job.note(outcome.fault);
        let levels = &mut neurons.levels;
        for &slot in &levels.emitted {
            let cells = &levels.cells;
            if let Duty::Dendrite(family) = cells.traits[slot as usize].duty {
                let (soma, sum) = (cells.extra.get(slot).soma, cells.output[slot as usize]);
                let population = &mut neurons.populations[usize::from(family.0)];
                population.change_current(soma, |current| current.levels = sum);
            } else {
                self.exchange.emit_level(cells.neuron[slot as usize], tick, levels.output(slot));
            }
        }
        levels.emitted.clear();

        let (fired_before, mut next) = (neurons.fired.len(), first_shift);
        while let Some(shift) = self.shifts.get(next).filter(|shift| shift.stage == stage) {
            let population = &mut neurons.populations[shift.population];
            let broken = population.step(shift.slots.clone(), tick, self.seed, &mut neurons.fired);
            job.note(broken.map(|neuron| Fault { tick, neuron }));
            job.work += 20 + shift.slots.len() as u64;
            next += 1;
        }
        for &neuron in &neurons.fired[fired_before..] {
            self.exchange.emit_spike(Spike { tick, neuron });
        }
        next
    }

    fn end_step(&mut self, advance: &Advance, job: &mut Job) -> Result<(), ShardId> {
        let tick = self.now + 1;
        self.take_in(Moment::Late(tick), job)?;
        let neurons = &mut self.neurons;
        job.work += self.spikes.deliver(tick, true, neurons);
        neurons.levels.finish_tick();
        neurons.populations.iter_mut().for_each(|population| population.finish_tick());

        neurons.fired.sort_unstable();
        if !self.spikes.plastic.is_empty() {
            self.spikes.plastic.finish_tick(tick, neurons);
        }
        job.result.fired += neurons.fired.len() as u64;
        let recorded = neurons.fired.iter().filter(|&&neuron| advance.spikes.contains(neuron));
        job.result.spikes.extend(recorded.map(|&neuron| Spike { tick, neuron }));
        for ((probe, stretches), share) in
            advance.probes.iter().zip(&job.probed).zip(&mut job.result.samples)
        {
            for row in (0..job.rows).filter(|row| (tick + row) % probe.interval == probe.phase) {
                let lane = (job.rows > 1).then_some(row as usize);
                for stretch in stretches {
                    neurons.read(stretch, probe.quantity, lane, &mut share.values);
                    job.work += u64::from(stretch.len());
                }
            }
        }
        let step_work = std::mem::take(&mut job.step_work);
        if job.rows > 1 {
            self.row_cost = step_work / job.rows;
        }
        self.now += job.rows;
        let is_last = self.now == advance.start + advance.ticks;
        job.phase = if is_last { Phase::Horizon } else { Phase::Begin };
        Ok(())
    }

    fn finish(&mut self, advance: &Advance, result: Advanced) -> Reply {
        let levels = &mut self.neurons.levels;
        if advance.release {
            levels.release();
        }
        let quiet = self.shifts.is_empty() && levels.is_quiet() && self.spikes.is_quiet();
        Reply::Advanced(Advanced { quiet, lingering: levels.is_lingering(), ..result })
    }
}
