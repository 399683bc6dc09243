//! A bound socket, and the serving of routes on it until the server stops.

use std::net::SocketAddr;
use std::time::Duration;

use prometheus::HistogramVec;
use tokio::net::TcpListener;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tonic::service::Routes;

use super::{BoxError, Options, Server};
use crate::api::{self, Health, Intake};
use crate::token::Tokens;
use crate::transport;

/// At shutdown, open calls get this long to end by themselves, and are then ended.
const GRACE: Duration = Duration::from_millis(250);
/// How much longer a shutdown waits for clients that do not read.
const DEADLINE: Duration = Duration::from_secs(3);

pub struct Port {
    pub address: SocketAddr,
    listener: TcpListener,
    builder: tonic::transport::Server,
    tokens: Option<Tokens>,
}

impl Port {
    pub async fn bind(options: &Options) -> Result<Self, BoxError> {
        let listen = options.listen;
        let tokens = Tokens::parse(options.token.as_deref(), options.read_token.as_deref())?;
        if tokens.is_none() && !listen.ip().to_canonical().is_loopback() {
            return Err(format!(
                "other machines can reach {listen}, so it needs a token; set NEUROND_TOKEN to a \
                 long secret, or listen on 127.0.0.1"
            )
            .into());
        }
        let mut builder = transport::server(options.patience());
        if let Some(identity) = &options.tls {
            builder = identity.secure(builder)?;
        }
        let listener = TcpListener::bind(listen).await.map_err(|error| {
            format!("cannot listen on {listen}: {error}; choose another address with --listen")
        })?;
        Ok(Self { address: listener.local_addr()?, listener, builder, tokens })
    }

    /// Serves `routes`. A shutdown first awaits `wind_up`, during which calls are still served,
    /// and then drains the connections.
    pub fn serve(
        self,
        options: &Options,
        routes: Routes,
        (intake, call_times): (Intake, Option<HistogramVec>),
        health: Health,
        wind_up: impl Future<Output = ()> + Send + 'static,
    ) -> Server {
        let Self { address, listener, builder, tokens } = self;
        let [stop, closing, cut_off] = [(); 3].map(|()| CancellationToken::new());
        let tls = options.tls.is_some();
        let page = format!("{}://{address}/", if tls { "https" } else { "http" });
        tracing::info!(%address, tls, %page, "listening");
        let mut serving = tokio::spawn(builder.serve_with_incoming_shutdown(
            api::layered(routes, tokens, intake, call_times, cut_off.clone()),
            transport::accept(listener, options.max_connections, options.patience()),
            closing.clone().cancelled_owned(),
        ));
        let stopped = stop.clone().cancelled_owned();
        let life = tokio::spawn(async move {
            stopped.await;
            health.set(false).await;
            wind_up.await;
            closing.cancel();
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
