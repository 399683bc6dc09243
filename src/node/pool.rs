//! A fixed set of threads that serve one queue, first come first served.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::{Duration, Instant};
use std::{hint, io, thread};

use crate::numeric::crew::Crew;

/// A wait spins without a system call for this long, then offers its core to other threads.
const HARD_SPIN: Duration = Duration::from_micros(4);
/// How long a thread with nothing to do looks for work before it sleeps: enough for the
/// next horizon, or a client's next call.
const IDLE_SPIN: Duration = Duration::from_micros(200);

/// Dropping it ends the threads, once they have emptied the queue.
pub struct Pool<T> {
    queue: Arc<Queue<T>>,
}

impl<T: Send + 'static> Pool<T> {
    /// `take_turn` must not panic.
    pub fn start(threads: usize, take_turn: fn(T)) -> io::Result<Self> {
        let cores = thread::available_parallelism().map_or(1, usize::from);
        // With too few cores, the thread that a wait depends on may need this very core.
        let hard_spin = if cores > 1 && threads <= cores { HARD_SPIN } else { Duration::ZERO };
        let pool = Self { queue: Arc::new(Queue::new(hard_spin)) };
        let crew = Crew::new(threads)?;
        for index in 0..threads {
            let (queue, crew) = (pool.queue.clone(), crew.clone());
            thread::Builder::new().name(format!("shards-{index}")).spawn(move || {
                while let Some(item) = queue.pop() {
                    match &crew {
                        Some(crew) => crew.lead(|| take_turn(item)),
                        None => take_turn(item),
                    }
                }
            })?;
        }
        Ok(pool)
    }

    pub fn queue(&self) -> &Arc<Queue<T>> {
        &self.queue
    }
}

impl<T> Drop for Pool<T> {
    fn drop(&mut self) {
        self.queue.lock().stopped = true;
        self.queue.wake.notify_all();
    }
}

pub struct Queue<T> {
    state: Mutex<State<T>>,
    wake: Condvar,
    /// Whether an item waits, for threads that poll without the lock.
    occupied: AtomicBool,
    hard_spin: Duration,
}

struct State<T> {
    items: VecDeque<T>,
    /// Threads that will look at the queue soon: those spinning, and those told to wake.
    searching: usize,
    /// Threads asleep and not yet told to wake.
    sleeping: usize,
    /// Calls to wake that no sleeper has answered yet.
    wake_ups: usize,
    stopped: bool,
}

impl<T> Queue<T> {
    fn new(hard_spin: Duration) -> Self {
        let items = VecDeque::new();
        let state = State { items, searching: 0, sleeping: 0, wake_ups: 0, stopped: false };
        Self { state: state.into(), wake: Condvar::new(), occupied: false.into(), hard_spin }
    }

    /// Makes a system call only if no waking or spinning thread is left to take the item.
    pub fn push(&self, item: T) {
        let mut state = self.lock();
        state.items.push_back(item);
        self.occupied.store(true, Relaxed);
        if state.items.len() > state.searching && state.sleeping > 0 {
            state.sleeping -= 1;
            state.searching += 1;
            state.wake_ups += 1;
            drop(state);
            self.wake.notify_one();
        }
    }

    pub fn is_occupied(&self) -> bool {
        self.occupied.load(Relaxed)
    }

    /// Polls `done` until it holds, an item waits for a thread, or `limit` has passed.
    /// Returns whether it held.
    pub fn spin_until(&self, limit: Duration, mut done: impl FnMut() -> bool) -> bool {
        let mut began = None;
        while !done() {
            if self.is_occupied() {
                return false;
            }
            match began.get_or_insert_with(Instant::now).elapsed() {
                waited if waited < self.hard_spin => hint::spin_loop(),
                waited if waited < limit => thread::yield_now(),
                _ => return false,
            }
        }
        true
    }

    fn pop(&self) -> Option<T> {
        let mut state = self.lock();
        // Losing an item to another thread does not prolong this, so only those that are needed spin.
        let mut sleeps_at = None;
        loop {
            if let Some(item) = state.items.pop_front() {
                self.occupied.store(!state.items.is_empty(), Relaxed);
                return Some(item);
            }
            if state.stopped {
                return None;
            }
            state.searching += 1;
            drop(state);
            let now = Instant::now();
            let left = sleeps_at.get_or_insert(now + IDLE_SPIN).saturating_duration_since(now);
            let glimpsed = self.spin_until(left, || self.is_occupied());
            state = self.lock();
            state.searching -= 1;
            if !glimpsed && state.items.is_empty() {
                state = self.sleep(state);
            }
        }
    }

    fn sleep<'a>(&self, mut state: MutexGuard<'a, State<T>>) -> MutexGuard<'a, State<T>> {
        state.sleeping += 1;
        let asleep = |state: &mut State<T>| state.wake_ups == 0 && !state.stopped;
        let mut state = self.wake.wait_while(state, asleep).expect("no holder panics");
        if state.wake_ups > 0 {
            state.wake_ups -= 1;
            state.searching -= 1;
        } else {
            state.sleeping -= 1;
        }
        state
    }

    fn lock(&self) -> MutexGuard<'_, State<T>> {
        self.state.lock().expect("no holder panics")
    }
}
