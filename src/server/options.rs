//! What can be set of a server.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use crate::api::Limits;
use crate::coordinator::Settings;
use crate::transport;
use crate::transport::tls::{Identity, Trust};

/// The most simulation threads of one node.
pub const MAX_THREADS: usize = 1024;
/// Leaves room for the data folder's files under the common limit of 1,024 descriptors.
pub const DEFAULT_MAX_CONNECTIONS: usize = 900;
/// A living node is heard every second.
pub const DEFAULT_NODE_TIMEOUT: Duration = Duration::from_secs(5);
/// With the shutdown that follows, it fits the 30 s that Kubernetes gives by default.
pub const DEFAULT_DRAIN_TIMEOUT: Duration = Duration::from_secs(25);

#[derive(Clone)]
pub struct Options {
    pub listen: SocketAddr,
    /// Needed unless `listen` is a loopback address. A node also presents it to its coordinator.
    pub token: Option<String>,
    /// Admits only the calls that change nothing.
    pub read_token: Option<String>,
    /// With none, the server speaks plain HTTP.
    pub tls: Option<Identity>,
    /// How a node checks its coordinator.
    pub trust: Trust,
    /// A coordinator's folder. With none, it stores nothing.
    pub data_dir: Option<PathBuf>,
    pub settings: Settings,
    /// The silence after which a coordinator gives up a node.
    pub node_timeout: Duration,
    /// How long a stopping node waits for its neurons to move.
    pub drain_timeout: Duration,
    pub max_connections: usize,
    pub limits: Limits,
}

impl Options {
    /// No token, no TLS and nothing stored.
    pub fn new(listen: SocketAddr) -> Self {
        Self {
            listen,
            token: None,
            read_token: None,
            tls: None,
            trust: Trust::default(),
            data_dir: None,
            settings: Settings::default(),
            node_timeout: DEFAULT_NODE_TIMEOUT,
            drain_timeout: DEFAULT_DRAIN_TIMEOUT,
            max_connections: DEFAULT_MAX_CONNECTIONS,
            limits: Limits::default(),
        }
    }

    /// The silence after which any connection is closed. No network waits on it, so it errs on
    /// the side of patience.
    pub(super) fn patience(&self) -> Duration {
        transport::PATIENCE.max(self.node_timeout.saturating_mul(2))
    }
}

#[derive(Clone, Debug)]
pub struct NodeOptions {
    /// With none, the coordinator picks the first free `node-N`.
    pub name: Option<String>,
    pub threads: usize,
}
