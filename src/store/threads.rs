//! Runs the writer and its lane on threads of their own, since a real disk blocks them.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, JoinHandle, Thread};
use std::time::{Duration, Instant};

use crate::error::{Error, Kind, Result};

/// How long a thread looks for more work before it sleeps. A closed loop writes again within this.
const LINGER: Duration = Duration::from_micros(100);

pub fn spawn(
    name: &str,
    work: impl Future<Output = ()> + Send + 'static,
) -> Result<JoinHandle<()>> {
    thread::Builder::new().name(name.into()).spawn(move || block_on(work)).map_err(|cause| {
        Error::new(Kind::Unavailable, "", format!("cannot start the thread {name}: {cause}"))
    })
}

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    let alarm = Arc::new(Alarm { thread: thread::current(), has_rung: AtomicBool::new(false) });
    let (waker, mut work) = (Waker::from(alarm.clone()), pin!(work));
    loop {
        if let Poll::Ready(output) = work.as_mut().poll(&mut Context::from_waker(&waker)) {
            return output;
        }
        let since = Instant::now();
        while !alarm.has_rung.swap(false, Ordering::Acquire) {
            if since.elapsed() < LINGER { thread::yield_now() } else { thread::park() }
        }
    }
}

struct Alarm {
    thread: Thread,
    has_rung: AtomicBool,
}

impl Wake for Alarm {
    fn wake(self: Arc<Self>) {
        self.has_rung.store(true, Ordering::Release);
        self.thread.unpark();
    }
}
