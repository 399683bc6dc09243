//! The settings of every connection: HTTP, TLS, and when a silent peer is given up.

pub mod linger;
mod socket;
pub mod tls;

use std::net::IpAddr;
use std::time::Duration;

use tonic::transport::{Endpoint, Server};

pub use socket::{Peer, accept};

/// What a server holds of one call's requests before it has asked for them.
const REQUEST_WINDOW_BYTES: u32 = 1 << 20;
/// What a client holds of one call's replies.
const REPLY_WINDOW_BYTES: u32 = 4 << 20;
/// Far above a stream's, so that stalled streams do not block their neighbours. `h2` also scales
/// by it the number of tiny unread frames that it tolerates, which then exceeds what fits in a
/// stream's window.
const CONNECTION_WINDOW_BYTES: u32 = 1 << 30;
const FRAME_BYTES: u32 = 256 << 10;
/// Further calls on one connection wait for their turn.
const STREAMS_PER_CONNECTION: u32 = 10_000;

/// A server pings a peer that has been silent for this long, so a living peer never stays silent.
const SERVER_PING_AFTER: Duration = Duration::from_secs(1);
/// Longer, so that an idle connection carries the pings of one side only.
const CLIENT_PING_AFTER: Duration = Duration::from_secs(3);
/// The least silence after which a connection is closed.
pub const PATIENCE: Duration = Duration::from_secs(10);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// `patience` is at least [`PATIENCE`]. TCP_NODELAY is left to [`accept`].
pub fn server(patience: Duration) -> Server {
    Server::builder()
        .accept_http1(true)
        .initial_stream_window_size(REQUEST_WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        .max_frame_size(FRAME_BYTES)
        .max_concurrent_streams(STREAMS_PER_CONNECTION)
        .http2_keepalive_interval(Some(SERVER_PING_AFTER))
        .http2_keepalive_timeout(Some(patience - SERVER_PING_AFTER))
}

pub fn endpoint(uri: http::Uri) -> Endpoint {
    let endpoint = Endpoint::from(uri)
        .tcp_nodelay(true)
        .connect_timeout(CONNECT_TIMEOUT)
        .initial_stream_window_size(REPLY_WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        .max_frame_size(FRAME_BYTES)
        .http2_keep_alive_interval(CLIENT_PING_AFTER);
    with_patience(endpoint, PATIENCE)
}

/// `patience` is at least [`PATIENCE`].
pub fn with_patience(endpoint: Endpoint, patience: Duration) -> Endpoint {
    endpoint.keep_alive_timeout(patience - CLIENT_PING_AFTER)
}

/// Whether a URL's host is this machine, whatever any name server says.
pub fn is_loopback(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    host.eq_ignore_ascii_case("localhost")
        || address.is_ok_and(|it| it.to_canonical().is_loopback())
}

/// The innermost cause of an error. The outer ones say little more than "transport error".
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
