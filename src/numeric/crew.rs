//! Lends a node's idle cores to one large computation, such as a batch through a dense layer.
//!
//! Tasks write to separate places, so who runs which never changes a result.

use std::cell::RefCell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{io, thread};

use rayon_core::{ThreadPool, ThreadPoolBuilder, Yield};

/// The work that repays one more thread for being woken.
const NANOSECONDS_PER_THREAD: usize = 20_000;
/// How long a helper stays awake for the next layer.
const LINGER: Duration = Duration::from_micros(100);

thread_local! {
    static CREW: RefCell<Option<Arc<Crew>>> = const { RefCell::new(None) };
}

pub struct Crew {
    helpers: ThreadPool,
    /// The threads at work, helpers included. Helpers never take this past `threads`.
    working: AtomicUsize,
    threads: usize,
    lingering: AtomicUsize,
}

impl Crew {
    /// For that many cores. One core needs none.
    pub fn new(threads: usize) -> io::Result<Option<Arc<Self>>> {
        if threads < 2 {
            return Ok(None);
        }
        let builder = ThreadPoolBuilder::new().num_threads(threads - 1);
        let helpers = builder.thread_name(|index| format!("crew-{index}")).build();
        let (working, lingering) = Default::default();
        Ok(Some(Arc::new(Self {
            helpers: helpers.map_err(io::Error::other)?,
            working,
            threads,
            lingering,
        })))
    }

    /// Counts this thread as busy for the length of `work`, in which it may [`share`] tasks.
    pub fn lead<R>(self: &Arc<Self>, work: impl FnOnce() -> R) -> R {
        let _shift = Shift { crew: self, threads: 1 };
        self.working.fetch_add(1, Relaxed);
        let outer = CREW.replace(Some(self.clone()));
        let result = work();
        CREW.set(outer);
        result
    }

    fn hire(&self, wanted: usize) -> Shift<'_> {
        let mut threads = 0;
        let _ = self.working.fetch_update(Relaxed, Relaxed, |working| {
            threads = wanted.min(self.threads.saturating_sub(working));
            Some(working + threads)
        });
        Shift { crew: self, threads }
    }

    fn keep_awake(self: &Arc<Self>, helpers: usize) {
        while self.lingering.load(Relaxed) < helpers {
            self.lingering.fetch_add(1, Relaxed);
            let crew = self.clone();
            self.helpers.spawn(move || {
                let mut since = Instant::now();
                while since.elapsed() < LINGER {
                    match rayon_core::yield_now() {
                        Some(Yield::Executed) => since = Instant::now(),
                        _ => thread::yield_now(),
                    }
                }
                crew.lingering.fetch_sub(1, Relaxed);
            });
        }
    }
}

/// Threads that count as working until this is dropped.
struct Shift<'a> {
    crew: &'a Crew,
    threads: usize,
}

impl Drop for Shift<'_> {
    fn drop(&mut self) {
        self.crew.working.fetch_sub(self.threads, Relaxed);
    }
}

/// The threads that [`share`] would find idle now.
pub fn idle() -> usize {
    CREW.with_borrow(|crew| {
        crew.as_ref().map_or(0, |it| it.threads.saturating_sub(it.working.load(Relaxed)))
    })
}

/// Runs every task, on several threads if they take about that long in all and cores are idle.
#[inline]
pub fn share<T>(nanoseconds: usize, tasks: impl Iterator<Item = T> + Send, run: impl Fn(T) + Sync) {
    if nanoseconds < 2 * NANOSECONDS_PER_THREAD {
        return tasks.for_each(run);
    }
    let tasks = Mutex::new(tasks);
    let next = || tasks.lock().expect("no task runs under the lock").next();
    together(nanoseconds / NANOSECONDS_PER_THREAD - 1, &|| std::iter::from_fn(next).for_each(&run));
}

/// Runs `work` on this thread, and on up to that many others.
fn together(helpers: usize, work: &(dyn Fn() + Sync)) {
    let Some(crew) = CREW.with_borrow(Clone::clone) else { return work() };
    let shift = crew.hire(helpers);
    crew.keep_awake(shift.threads);
    let finished = AtomicUsize::new(0);
    crew.helpers.in_place_scope(|scope| {
        for _ in 0..shift.threads {
            scope.spawn(|_| {
                work();
                finished.fetch_add(1, Relaxed);
            });
        }
        work();
        // The scope would sleep, and waking takes longer than the helpers' last tasks.
        let since = Instant::now();
        while finished.load(Relaxed) < shift.threads && since.elapsed() < LINGER {
            thread::yield_now();
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_task_runs_once_and_the_helpers_are_given_back() {
        let crew = Crew::new(3).unwrap().unwrap();
        let mut counts = vec![0; 1000];
        crew.lead(|| {
            for _ in 0..50 {
                share(usize::MAX, counts.iter_mut(), |count| *count += 1);
            }
        });
        assert_eq!(counts, [50; 1000]);
        assert_eq!(crew.working.load(Relaxed), 0);
    }
}
