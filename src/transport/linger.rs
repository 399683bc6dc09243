//! Keeps a server's thread awake for a moment after it has read something.
//!
//! A short call is handed from socket to shard to disk and back. Waking a sleeping core for each
//! hand-over costs more than the work, above all in a virtual machine.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{io, thread};

use tokio::runtime::{Builder, Runtime};
use tokio::sync::Notify;

/// Long enough for a short call to be answered, and for the next to come.
const LINGER: Duration = Duration::from_micros(300);

static IS_STIRRED: AtomicBool = AtomicBool::new(false);
static STIRRED: Notify = Notify::const_new();

/// Notes that something was read.
pub fn stir() {
    if !IS_STIRRED.swap(true, Relaxed) {
        STIRRED.notify_one();
    }
}

/// The runtime of a server. It takes half the cores, and leaves the rest to shards and the disk.
pub fn runtime() -> io::Result<Runtime> {
    let workers = thread::available_parallelism().map_or(1, |cores| (cores.get() / 2).max(1));
    let runtime = Builder::new_multi_thread().worker_threads(workers).enable_all().build()?;
    // Among several workers, events would still go to one that sleeps.
    if workers == 1 {
        runtime.spawn(linger());
    }
    Ok(runtime)
}

/// Polls for events in place of sleeping.
async fn linger() {
    loop {
        STIRRED.notified().await;
        let mut since = Instant::now();
        while since.elapsed() < LINGER {
            if IS_STIRRED.swap(false, Relaxed) {
                since = Instant::now();
            }
            tokio::task::yield_now().await;
            thread::yield_now();
        }
        IS_STIRRED.store(false, Relaxed);
    }
}
