//! Walks through epochs, batches and windows, a few milliseconds at a time.

use std::ops::Range;

use super::graph::Graph;
use super::loss::Marks;
use super::optimizer::State;
use super::parameters::Parameters;
use super::samples::Samples;
use super::tape::{Carry, Tape};
use crate::numeric::lines::LANES;
use crate::numeric::random::{Draws, Purpose};
use crate::order::training::{Epoch, Learnt, Lesson, MOST_LANES, Schedule, Score};

/// Roughly the nanoseconds of one [`Trainer::work`].
const WORK_AT_ONCE: usize = 8_000_000;
/// How many times its scale at the start a loss may become.
const DIVERGED_AT: f64 = 1e4;

/// A place in a pass over some samples.
#[derive(Clone, Default)]
struct Pass {
    validates: bool,
    order: Vec<u32>,
    /// The first of the batch's sequences in `order`, and the first of them that is still to do.
    batch: usize,
    next: usize,
    /// The window's first tick.
    tick: usize,
    /// For each [`MOST_LANES`] sequences of the batch.
    carries: Vec<Carry>,
    marks: Marks,
}

#[derive(Clone)]
pub struct Trainer {
    graph: Graph,
    parameters: Parameters,
    samples: [Samples; 2],
    schedule: Schedule,
    tape: Tape,
    gradient: Vec<f32>,
    state: State,
    /// As the last finished epoch left it, and the network's count of epochs then.
    good: State,
    epochs: u64,
    pass: Pass,
    /// Of the epoch whose validation is under way.
    score: Score,
    pub ceiling: f32,
    work: usize,
}

impl Trainer {
    pub fn new(
        graph: Graph,
        mut parameters: Parameters,
        samples: [Samples; 2],
        mut schedule: Schedule,
    ) -> Self {
        let state = State::new(std::mem::take(&mut parameters.values), schedule.moments.take());
        let mut tape = Tape::default();
        tape.refresh(&graph, &state.weights);
        let (gradient, good, epochs) =
            (vec![0.0; state.weights.len()], state.clone(), schedule.epochs.start);
        let (pass, score, ceiling, work) = Default::default();
        let mut trainer = Self {
            graph,
            parameters,
            samples,
            schedule,
            tape,
            gradient,
            state,
            good,
            epochs,
            pass,
            score,
            ceiling,
            work,
        };
        trainer.ceiling = trainer.schedule.ceiling.unwrap_or_else(|| {
            let targets = &trainer.samples[0].targets;
            let squares: f64 = targets.iter().map(|&it| f64::from(it) * f64::from(it)).sum();
            let scale = (squares / targets.len() as f64).max(1.0).max(trainer.first_loss());
            ((DIVERGED_AT * scale) as f32).min(f32::MAX)
        });
        trainer.begin_pass(false);
        trainer
    }

    pub fn lesson(&self) -> Lesson {
        let moments = self.good.moments(self.graph.method, self.parameters.fingerprint);
        Lesson {
            orders: self.graph.origins.orders(&self.good.weights),
            moments,
            epochs: self.epochs,
        }
    }

    pub fn work(&mut self) -> Learnt {
        let mut epochs = Vec::new();
        self.work = 0;
        while self.work < WORK_AT_ONCE && self.epochs < self.schedule.epochs.end {
            let has_ended = self.go_on();
            let (score, validates) = (self.pass.marks.score(&self.schedule), self.pass.validates);
            if !validates && (!self.pass.marks.is_finite() || has_ended && !self.is_sound(score)) {
                return Learnt::Worked(epochs, true);
            }
            if !has_ended {
                continue;
            }
            if !validates {
                self.score = score;
            }
            let goes_on_to_validate = !validates && !self.samples[1].targets.is_empty();
            if !goes_on_to_validate {
                epochs.push(Epoch { training: self.score, validation: validates.then_some(score) });
                self.good.copy_from(&self.state);
                self.epochs += 1;
            }
            self.begin_pass(goes_on_to_validate);
        }
        Learnt::Worked(epochs, false)
    }

    /// An epoch's loss says nothing of its last step, so that is tried too.
    fn is_sound(&mut self, score: Score) -> bool {
        let ceiling = f64::from(self.ceiling);
        score.loss <= ceiling && self.state.is_finite() && self.first_loss() <= ceiling
    }

    /// The loss of the first sequences, up to their first targets.
    fn first_loss(&mut self) -> f64 {
        let count =
            self.samples[0].sequences(&self.schedule).min(self.schedule.batch).min(MOST_LANES);
        let sequences: Vec<u32> = (0..count as u32).collect();
        let (mut carry, mut marks, mut window) =
            (Carry::default(), Marks::default(), self.window_from(0));
        loop {
            self.forward(false, &sequences, window.clone(), &carry, &mut marks);
            if self.target_ticks(&window) > 0 {
                return marks.score(&self.schedule).loss;
            }
            (carry, window) = (self.tape.carry(&self.graph), self.window_from(window.end));
        }
    }

    fn begin_pass(&mut self, validates: bool) {
        let count = self.samples[usize::from(validates)].sequences(&self.schedule) as u32;
        let mut order: Vec<u32> = (0..count).collect();
        if let Some(seed) = self.schedule.seed.filter(|_| !validates) {
            let mut stream = Draws::new(seed, Purpose::Shuffle, 0).stream(self.epochs);
            (1..count).for_each(|last| order.swap(last as usize, stream.below(last + 1) as usize));
        }
        self.pass = Pass { validates, order, ..Pass::default() };
    }

    /// Windows are counted from the end of a sequence, so only the first may be short.
    fn window_from(&self, tick: usize) -> Range<usize> {
        tick..tick + (self.schedule.sequence - tick - 1) % self.schedule.window + 1
    }

    fn target_ticks(&self, window: &Range<usize>) -> usize {
        if self.schedule.last_only {
            usize::from(window.end == self.schedule.sequence)
        } else {
            window.len()
        }
    }

    /// Takes some sequences of the batch through one window. Returns whether the pass has ended.
    fn go_on(&mut self) -> bool {
        let mut pass = std::mem::take(&mut self.pass);
        let size = if pass.validates { MOST_LANES } else { self.schedule.batch };
        let (batch, window) =
            (pass.batch..pass.order.len().min(pass.batch + size), self.window_from(pass.tick));
        let sequences = &pass.order[pass.next..batch.end.min(pass.next + MOST_LANES)];
        let part = (pass.next - batch.start) / MOST_LANES;
        if pass.carries.len() == part {
            pass.carries.push(Carry::default());
        }
        let carry = std::mem::take(&mut pass.carries[part]);
        self.forward(pass.validates, sequences, window.clone(), &carry, &mut pass.marks);
        if window.end < self.schedule.sequence {
            pass.carries[part] = self.tape.carry(&self.graph);
        }
        let rows = if pass.validates { 0 } else { batch.len() * self.target_ticks(&window) };
        if rows > 0 {
            self.backward(sequences, window.clone(), rows);
        }

        pass.next += sequences.len();
        if pass.next == batch.end {
            if rows > 0 {
                self.state.step(
                    &mut self.gradient,
                    &self.parameters,
                    self.graph.method,
                    &self.schedule,
                );
                self.tape.refresh(&self.graph, &self.state.weights);
                self.work += self.gradient.len();
            }
            pass.tick = window.end % self.schedule.sequence;
            pass.batch = if pass.tick == 0 { batch.end } else { batch.start };
            pass.next = pass.batch;
        }
        self.pass = pass;
        self.pass.batch == self.pass.order.len()
    }

    fn forward(
        &mut self,
        validates: bool,
        sequences: &[u32],
        window: Range<usize>,
        carry: &Carry,
        marks: &mut Marks,
    ) {
        let Self { graph, schedule, tape, .. } = self;
        let (samples, lanes) =
            (&self.samples[usize::from(validates)], sequences.len().next_multiple_of(LANES));
        tape.begin(graph, lanes, window.len(), carry);
        samples.lay_out(
            schedule,
            sequences,
            window.clone(),
            lanes,
            (&mut tape.inputs, &mut tape.scratch),
        );
        for (at, tick) in window.clone().enumerate() {
            tape.forward(graph, &self.state.weights, at, schedule.row_len);
            for (lane, targets) in
                samples.targets_at(schedule, sequences, tick, graph.outputs.len()).enumerate()
            {
                marks.add(schedule, tape.lane(graph, at, lane), targets);
            }
        }
        self.work += 1000 + window.len() * lanes * (2 * graph.rows.len() + graph.synapses / 16);
        // The tape is cleared for the longest delay too.
        self.work += graph.longest_delay * lanes * graph.rows.len();
    }

    fn backward(&mut self, sequences: &[u32], window: Range<usize>, rows: usize) {
        let Self { graph, schedule, tape, .. } = self;
        tape.turn_back(graph);
        for (at, tick) in window.enumerate().rev() {
            let targets =
                self.samples[0].targets_at(schedule, sequences, tick, graph.outputs.len());
            tape.blame(graph, schedule.loss, at, targets, rows);
            tape.backward(graph, &self.state.weights, &mut self.gradient, at, schedule.row_len);
        }
    }
}
