//! The life cycle of the three kinds of process: check the options, bind, serve, drain.

mod options;
mod port;

use std::net::SocketAddr;

use tokio::sync::watch;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio::time::timeout;
use tokio_util::sync::{CancellationToken, DropGuard};

pub use options::{
    DEFAULT_DRAIN_TIMEOUT, DEFAULT_MAX_CONNECTIONS, DEFAULT_NODE_TIMEOUT, MAX_THREADS, NodeOptions,
    Options,
};
use port::Port;

use crate::api::{self, Health, Intake};
pub use crate::client::BoxError;
use crate::client::Remote;
use crate::coordinator::Coordinator;
use crate::node::Node;
use crate::plan;
use crate::store::Store;
pub use crate::transport::tls::Identity;

/// A running server. Dropping it shuts it down in the background.
pub struct Server {
    address: SocketAddr,
    stop: DropGuard,
    life: JoinHandle<()>,
}

impl Server {
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    /// A node first has its neurons moved, and a coordinator closes its folder. Open calls and
    /// streams then end as UNAVAILABLE, within a few seconds whatever clients do.
    pub async fn shut_down(self) {
        drop(self.stop);
        if let Err(error) = self.life.await {
            tracing::error!(%error, "the server did not stop cleanly");
        }
    }
}

/// Starts a coordinator with one node joined in memory. Further nodes may join over the network.
pub async fn serve(options: Options, node: NodeOptions) -> Result<Server, BoxError> {
    let port = Port::bind(&options).await?;
    let node = start_node(node, port.address)?;
    let coordinator = open_coordinator(&options).await?;
    let (member, instructions) = coordinator.join(node.hello())?;
    // It follows until the coordinator, which needs it for the last checkpoints, dismisses it.
    tokio::spawn(node.follow(instructions, move |report| member.deliver(report)));
    Ok(lead(port, coordinator, &options).await)
}

/// Starts a coordinator, which hosts no neurons itself.
pub async fn coordinator(options: Options) -> Result<Server, BoxError> {
    let port = Port::bind(&options).await?;
    Ok(lead(port, open_coordinator(&options).await?, &options).await)
}

/// Starts a node, which joins its coordinator as soon as that is up.
pub async fn node(
    options: Options,
    coordinator_url: &str,
    node: NodeOptions,
) -> Result<Server, BoxError> {
    let coordinator = Remote::new(coordinator_url, options.token.as_deref(), &options.trust)?
        .with_patience(options.patience());
    let port = Port::bind(&options).await?;
    let node = start_node(node, port.address)?;
    let health = Health::new(false).await;
    let routes = api::node_routes(&coordinator, &health);
    let (joined, membership) = watch::channel(false);
    let leave = CancellationToken::new();
    tokio::spawn(health.clone().follow(membership));
    let mut dialling = tokio::spawn(node.dial(coordinator, joined, leave.clone()));
    let drain_timeout = options.drain_timeout;
    let wind_up = async move {
        leave.cancel();
        if timeout(drain_timeout, &mut dialling).await.is_err() {
            tracing::warn!("not drained within --drain-timeout; the neurons will be rebuilt");
            dialling.abort();
        }
    };
    Ok(port.serve(&options, routes, (Intake::relaying(&options.limits), None), health, wind_up))
}

/// Completes on SIGTERM or Ctrl-C. On Unix it listens from the call on, not from the first poll.
pub fn termination() -> impl Future<Output = ()> + Send {
    #[cfg(unix)]
    {
        use tokio::signal::unix::{SignalKind, signal};
        let [mut terminate, mut interrupt] = [SignalKind::terminate(), SignalKind::interrupt()]
            .map(|kind| signal(kind).expect("these signals can be handled"));
        async move {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
        }
    }
    #[cfg(not(unix))]
    async {
        tokio::signal::ctrl_c().await.expect("Ctrl-C can be handled");
    }
}

async fn open_coordinator(options: &Options) -> Result<Coordinator, BoxError> {
    let store = match options.data_dir.clone() {
        Some(folder) => {
            tracing::info!(?folder, "opening the data folder");
            let opened = spawn_blocking(move || Store::open(&folder)).await?;
            opened.map_err(|error| error.within("--data-dir"))?
        }
        None => {
            tracing::info!("storing nothing: the networks end with this process");
            Store::volatile()
        }
    };
    Ok(Coordinator::open(store, options.settings.clone()).await?)
}

async fn lead(port: Port, coordinator: Coordinator, options: &Options) -> Server {
    let health = Health::new(true).await;
    let routes = api::coordinator_routes(&coordinator, &health, options.node_timeout);
    let intake = (Intake::decoding(&options.limits), Some(coordinator.call_times()));
    port.serve(options, routes, intake, health, async move { coordinator.close().await })
}

fn start_node(options: NodeOptions, address: SocketAddr) -> Result<Node, BoxError> {
    let NodeOptions { name, threads } = options;
    if !(1..=MAX_THREADS).contains(&threads) {
        return Err(format!("--threads is {threads}; give 1 to {MAX_THREADS}").into());
    }
    let name = name.filter(|name| !name.is_empty());
    if let Some(name) = &name {
        plan::check_name("--name", name)?;
    }
    Node::start(name, threads as u32, address)
        .map_err(|error| format!("cannot start {threads} threads: {error}; lower --threads").into())
}
