//! Keeps long computations from holding up the thread that other tasks share.

use tokio::runtime::{Handle, RuntimeFlavor};

use super::handle::task_panicked;
use crate::error::Result;

/// Work on more than this many bytes is long.
const LARGE_BYTES: usize = 1 << 20;

/// Does work on that many bytes, on a thread of its own if they are many.
pub async fn aside_if_large<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    if bytes <= LARGE_BYTES {
        return work();
    }
    tokio::task::spawn_blocking(work).await.unwrap_or_else(|_| Err(task_panicked()))
}

/// The same for work that borrows: here the other tasks move to a new thread.
pub fn apart_if_large<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    if bytes > LARGE_BYTES && Handle::current().runtime_flavor() == RuntimeFlavor::MultiThread {
        return tokio::task::block_in_place(work);
    }
    work()
}
