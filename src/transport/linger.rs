//! Keeps a server's thread awake for a moment after it has read something.
//!
//! A short call is handed from socket to shard to disk and back. Waking a sleeping core for each
//! hand-over costs more than the work, above all in a virtual machine.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{io, thread};

use tokio::runtime::{Builder, Runtime};
use tokio::sync::Notify;

/// Long enough for a short call to be answered, and for the next to come.
const LINGER: Duration = Duration::from_micros(300);

/// More than this at once is a large call, whose work has better use for the core.
const BURST_BYTES: usize = 64 << 10;
const FORGOTTEN_BYTES_PER_MICROSECOND: usize = 256;

/// Read, and not yet noticed.
static BYTES: AtomicUsize = AtomicUsize::new(0);
static STIRRED: Notify = Notify::const_new();

/// Notes that about this much was read.
pub fn stir(bytes: usize) {
    if BYTES.fetch_add(bytes, Relaxed) == 0 {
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
    let (mut burst, mut last_read) = (0usize, Instant::now());
    loop {
        if let bytes @ 1.. = BYTES.swap(0, Relaxed) {
            let pause =
                std::mem::replace(&mut last_read, Instant::now()).elapsed().as_micros() as usize;
            burst =
                burst.saturating_sub(pause.saturating_mul(FORGOTTEN_BYTES_PER_MICROSECOND)) + bytes;
        }
        if burst < BURST_BYTES && last_read.elapsed() < LINGER {
            tokio::task::yield_now().await;
            thread::yield_now();
        } else {
            STIRRED.notified().await;
        }
    }
}
