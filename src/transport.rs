//! The HTTP/2 settings of every connection, the same on both ends.

use std::time::Duration;

use tonic::transport::{Endpoint, Server};

/// What one stream may have in flight or unread.
const STREAM_WINDOW_BYTES: u32 = 4 << 20;
/// Far above a stream's, so that stalled streams do not block their neighbours. `h2` also scales
/// by it the number of tiny unread frames that it tolerates, which then exceeds what fits in a
/// stream's window.
const CONNECTION_WINDOW_BYTES: u32 = 1 << 30;
const FRAME_BYTES: u32 = 256 << 10;
/// Further calls on one connection wait for their turn.
const STREAMS_PER_CONNECTION: u32 = 10_000;

/// A silent peer is pinged, and given up if it does not answer: ten seconds in all.
const PING_AFTER: Duration = Duration::from_secs(3);
const PING_TIMEOUT: Duration = Duration::from_secs(7);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// TCP_NODELAY is left to the listener, which this builder does not make.
pub fn server() -> Server {
    Server::builder()
        .initial_stream_window_size(STREAM_WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        .max_frame_size(FRAME_BYTES)
        .max_concurrent_streams(STREAMS_PER_CONNECTION)
        .http2_keepalive_interval(Some(PING_AFTER))
        .http2_keepalive_timeout(Some(PING_TIMEOUT))
}

pub fn endpoint(uri: http::Uri) -> Endpoint {
    Endpoint::from(uri)
        .tcp_nodelay(true)
        .connect_timeout(CONNECT_TIMEOUT)
        .initial_stream_window_size(STREAM_WINDOW_BYTES)
        .initial_connection_window_size(CONNECTION_WINDOW_BYTES)
        .max_frame_size(FRAME_BYTES)
        .http2_keep_alive_interval(PING_AFTER)
        .keep_alive_timeout(PING_TIMEOUT)
}

/// The innermost cause of an error. The outer ones say little more than "transport error".
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
