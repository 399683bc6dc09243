//! The life of a server process: start, wait for a signal, stop.

use std::{io, num::NonZero, pin::pin, process, thread};

use super::{Result, args};
use crate::server::{self, NodeOptions, Server};

pub async fn until_stopped(start: impl Future<Output = Result<Server>>) -> Result<()> {
    // Signals are caught from here on, before anyone is told that the server listens.
    let mut termination = pin!(server::termination());
    let server = tokio::select! {
        () = &mut termination => return Ok(()),
        server = start => server?,
    };
    termination.await;
    server.shut_down().await;
    Ok(())
}

/// The system closes a pipe however its writer ends, which no signal handler can promise.
pub fn exit_with_stdin() {
    thread::spawn(|| {
        // A failed read means the same as the end of the input.
        io::copy(&mut io::stdin(), &mut io::sink()).ok();
        process::exit(0);
    });
}

pub fn available_cores() -> usize {
    thread::available_parallelism().map_or(1, NonZero::get)
}

impl From<args::Hosting> for NodeOptions {
    fn from(node: args::Hosting) -> Self {
        Self { name: node.name, threads: node.threads.map_or_else(available_cores, usize::from) }
    }
}
