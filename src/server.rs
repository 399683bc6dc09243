//! The life cycle of the three kinds of process: check the options, bind, serve, drain.

use std::net::SocketAddr;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tokio_stream::StreamExt;
use tokio_util::sync::{CancellationToken, DropGuard};
use tonic::service::Routes;
use tonic::transport::server::TcpIncoming;

use crate::api::{self, Health};
pub use crate::client::BoxError;
use crate::client::Remote;
use crate::coordinator::Coordinator;
use crate::node::Node;
use crate::token::Token;
use crate::{plan, transport};

/// The most simulation threads of one node.
pub const MAX_THREADS: usize = 1024;

/// At shutdown, open calls get this long to end by themselves, and are then ended.
const GRACE: Duration = Duration::from_millis(250);
/// How much longer a shutdown waits for clients that do not read.
const DEADLINE: Duration = Duration::from_secs(3);
/// The pause after a failure to accept, as when descriptors have run out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

#[derive(Clone)]
pub struct Options {
    pub listen: SocketAddr,
    /// Needed unless `listen` is a loopback address. A node also presents it to its coordinator.
    pub token: Option<String>,
}

#[derive(Clone, Debug)]
pub struct NodeOptions {
    /// With none, the coordinator picks the first free `node-N`.
    pub name: Option<String>,
    pub threads: usize,
}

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

    /// Ends open calls and streams as UNAVAILABLE, and returns within a few seconds whatever
    /// clients do.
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
    let coordinator = Coordinator::new();
    let (member, instructions) = coordinator.join(node.hello())?;
    let following = node.follow(instructions, move |report| member.deliver(report));
    Ok(lead(port, coordinator, following).await)
}

/// Starts a coordinator, which hosts no neurons itself.
pub async fn coordinator(options: Options) -> Result<Server, BoxError> {
    Ok(lead(Port::bind(&options).await?, Coordinator::new(), async {}).await)
}

/// Starts a node, which joins its coordinator as soon as that is up.
pub async fn node(
    options: Options,
    coordinator_url: &str,
    node: NodeOptions,
) -> Result<Server, BoxError> {
    let coordinator = Remote::new(coordinator_url, options.token.as_deref())?;
    let port = Port::bind(&options).await?;
    let node = start_node(node, port.address)?;
    let health = Health::new(false).await;
    let routes = api::node_routes(&coordinator, &health);
    let (joined, mut membership) = watch::channel(false);
    let reported = health.clone();
    let report_health = async move {
        while membership.changed().await.is_ok() {
            let joined = *membership.borrow_and_update();
            reported.set(joined).await;
        }
    };
    let work = async move {
        tokio::join!(node.dial(coordinator, joined), report_health);
    };
    Ok(port.serve(routes, health, work, || {}))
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

async fn lead(
    port: Port,
    coordinator: Coordinator,
    work: impl Future<Output = ()> + Send + 'static,
) -> Server {
    let health = Health::new(true).await;
    let routes = api::coordinator_routes(&coordinator, &health);
    port.serve(routes, health, work, move || coordinator.shut_down())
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

/// A bound socket, and the token that guards it.
struct Port {
    listener: TcpListener,
    address: SocketAddr,
    token: Option<Token>,
}

impl Port {
    async fn bind(options: &Options) -> Result<Self, BoxError> {
        let (listen, token) = (options.listen, Token::parse(options.token.as_deref())?);
        if token.is_none() && !listen.ip().to_canonical().is_loopback() {
            return Err(format!(
                "other machines can reach {listen}, so it needs a token; set NEUROND_TOKEN to a \
                 long secret, or listen on 127.0.0.1"
            )
            .into());
        }
        let listener = TcpListener::bind(listen).await.map_err(|error| {
            format!("cannot listen on {listen}: {error}; choose another address with --listen")
        })?;
        Ok(Self { address: listener.local_addr()?, listener, token })
    }

    /// Serves `routes` with `work` going on beside them. A shutdown calls `on_stop`, drops `work`
    /// and then drains the connections.
    fn serve(
        self,
        routes: Routes,
        health: Health,
        work: impl Future<Output = ()> + Send + 'static,
        on_stop: impl FnOnce() + Send + 'static,
    ) -> Server {
        let Self { listener, address, token } = self;
        let (stop, cut_off) = (CancellationToken::new(), CancellationToken::new());
        let incoming =
            TcpIncoming::from(listener).with_nodelay(Some(true)).then(async |accepted| {
                if let Err(error) = &accepted {
                    tracing::warn!(%error, "cannot accept a connection");
                    sleep(ACCEPT_PAUSE).await;
                }
                accepted
            });
        tracing::info!(%address, "listening");
        let work = tokio::spawn(work);
        let mut serving = tokio::spawn(transport::server().serve_with_incoming_shutdown(
            api::layered(routes, token, cut_off.clone()),
            incoming,
            stop.clone().cancelled_owned(),
        ));
        let stopped = stop.clone().cancelled_owned();
        let life = tokio::spawn(async move {
            stopped.await;
            on_stop();
            work.abort();
            let _ = work.await;
            health.set(false).await;
            if timeout(GRACE, &mut serving).await.is_err() {
                cut_off.cancel();
                if timeout(DEADLINE, serving).await.is_err() {
                    tracing::warn!("gave up on connections that did not close");
                }
            }
            tracing::info!("stopped");
        });
        Server { address, stop: stop.drop_guard(), life }
    }
}
