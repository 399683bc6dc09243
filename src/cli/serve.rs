//! The life of a server process: start, wait for a signal, stop.

use std::{io, net::SocketAddr, num::NonZero, pin::pin, process, thread};

use super::{
    Interrupted, Result,
    args::{self, Common},
};
use crate::{
    bucket::Location,
    server::{self, Identity, NodeOptions, Options, Server},
};

pub async fn until_stopped(start: impl Future<Output = Result<Server>>) -> Result<()> {
    // Signals are caught from here on, before anyone is told that the server listens.
    let mut termination = pin!(server::termination());
    let server = tokio::select! {
        () = &mut termination => return Ok(()),
        server = start => server?,
    };
    termination.await;
    tokio::select! {
        () = server::termination() => Err(Interrupted(" by a second signal".to_owned()).into()),
        () = server.shut_down() => Ok(()),
    }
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

impl args::Serving {
    fn options(&self, listen: SocketAddr, common: &Common) -> Options {
        let mut options = Options::new(listen);
        options.token.clone_from(&common.token);
        options.read_token.clone_from(&self.read_token);
        let files = self.tls_cert.clone().zip(self.tls_key.clone());
        options.tls = files.map(|(certificate, key)| Identity { certificate, key });
        options.trust = common.trust();
        options.node_timeout = self.node_timeout.unwrap_or(options.node_timeout);
        options.max_connections = self.max_connections as usize;
        options.limits.calls = self.max_calls as usize;
        options
    }
}

impl args::Leading {
    pub fn options(&self, common: &Common) -> Result<Options> {
        let mut options = self.serving.options(self.listen, common);
        options.data_dir = match (&self.data_dir, self.in_memory) {
            (Some(_), true) => {
                return Err(
                    "--in-memory and --data-dir (NEUROND_DATA_DIR) are both set; drop one".into()
                );
            }
            (None, true) => None,
            (Some(folder), false) => Some(folder.clone()),
            (None, false) => {
                let homeless = "this user has no data folder; give --data-dir, or --in-memory";
                Some(dirs::data_local_dir().ok_or(homeless)?.join("neurond"))
            }
        };
        let store = self.checkpoint_store.as_deref().map(Location::open).transpose();
        options.settings.checkpoint_store = store.map_err(|it| it.within("--checkpoint-store"))?;
        options.settings.pin_wait = self.pin_wait.unwrap_or(options.settings.pin_wait);
        options.limits.request_bytes = self.request_memory.map(|mebibytes| mebibytes << 20);
        Ok(options)
    }
}

impl args::Following {
    pub fn options(&self, common: &Common) -> Options {
        let mut options = self.serving.options(self.listen, common);
        options.drain_timeout = self.drain_timeout.unwrap_or(options.drain_timeout);
        options
    }
}

impl From<args::Hosting> for NodeOptions {
    fn from(node: args::Hosting) -> Self {
        Self { name: node.name, threads: node.threads.map_or_else(available_cores, usize::from) }
    }
}
