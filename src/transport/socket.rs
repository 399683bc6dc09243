//! A server's connections: a bounded number, each of which tells whether its peer is alive.

use std::convert::Infallible;
use std::io::{self, IoSlice};
use std::net::SocketAddr;
use std::pin::Pin;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Once};
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, Sleep, sleep};
use tokio_stream::{Stream, StreamExt};
use tonic::transport::server::Connected;

/// The pause after a failure to accept, as when descriptors have run out.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);
/// How often [`Peer::silent_for`] looks.
const LOOK: Duration = Duration::from_millis(500);
/// How many times the usual patience an excused peer may stay silent. It may have vanished.
const EXCUSED_LOOKS: u64 = 60;

/// The connections to `listener`. While `limit` are open, further ones wait in the system's queue.
pub fn accept(
    listener: TcpListener,
    limit: usize,
    patience: Duration,
) -> impl Stream<Item = Result<Socket, Infallible>> + Send {
    let places = Arc::new(Semaphore::new(limit));
    let door = Arc::new(Door { listener, places, warning: Once::new(), patience });
    tokio_stream::iter(std::iter::repeat(door)).then(Door::admit)
}

struct Door {
    listener: TcpListener,
    places: Arc<Semaphore>,
    warning: Once,
    patience: Duration,
}

impl Door {
    async fn admit(self: Arc<Self>) -> Result<Socket, Infallible> {
        if self.places.available_permits() == 0 {
            self.warning.call_once(|| {
                tracing::warn!("--max-connections are open; further clients and nodes wait");
            });
        }
        let place = self.places.clone().acquire_owned().await.expect("it is never closed");
        let (stream, address) = loop {
            match self.listener.accept().await {
                Ok(accepted) => break accepted,
                Err(error) => tracing::warn!(%error, "cannot accept a connection"),
            }
            sleep(ACCEPT_PAUSE).await;
        };
        // This fails only if the peer has gone already, which the first read tells too.
        stream.set_nodelay(true).ok();
        Ok(Socket {
            stream,
            peer: Peer { address, reads: Arc::default(), excused_looks: Arc::default() },
            patience: self.patience,
            next_look: Box::pin(sleep(self.patience)),
            reads_at_last_look: 0,
            _place: place,
        })
    }
}

/// The other end of a connection. Every request carries it as an extension.
#[derive(Clone)]
pub struct Peer {
    pub address: SocketAddr,
    reads: Arc<AtomicU64>,
    excused_looks: Arc<AtomicU64>,
}

/// Lasts until it is dropped.
pub struct Excuse(Peer);

impl Drop for Excuse {
    fn drop(&mut self) {
        self.0.excused_looks.store(0, Relaxed);
    }
}

impl Peer {
    /// For HTTP/1, which has no pings: a client that waits for replies has nothing to say.
    pub fn excuse_silence(self) -> Excuse {
        self.excused_looks.store(EXCUSED_LOOKS, Relaxed);
        Excuse(self)
    }

    /// Completes once no byte has arrived for `silence`, not even the answer to a ping. So neither
    /// a large message nor long work counts as silence. It counts its own looks instead of reading
    /// the clock, so that a stall of this process is not blamed on the peer.
    pub async fn silent_for(&self, silence: Duration) {
        let (mut reads, mut quiet) = (self.reads.load(Relaxed), Duration::ZERO);
        while quiet < silence {
            sleep(LOOK).await;
            let earlier = std::mem::replace(&mut reads, self.reads.load(Relaxed));
            quiet = if reads == earlier { quiet + LOOK } else { Duration::ZERO };
        }
    }
}

pub struct Socket {
    stream: TcpStream,
    peer: Peer,
    patience: Duration,
    next_look: Pin<Box<Sleep>>,
    reads_at_last_look: u64,
    _place: OwnedSemaphorePermit,
}

impl Socket {
    /// Turns a wait for a silent peer into an error. HTTP/2's own pings miss a peer that never
    /// finishes the handshake, and one that will not take even the goodbye.
    fn unless_silent<T>(
        &mut self,
        cx: &mut Context<'_>,
        poll: Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        while poll.is_pending() && self.next_look.as_mut().poll(cx).is_ready() {
            let reads = self.peer.reads.load(Relaxed);
            let use_one = |looks: u64| looks.checked_sub(1);
            if std::mem::replace(&mut self.reads_at_last_look, reads) == reads
                && self.peer.excused_looks.fetch_update(Relaxed, Relaxed, use_one).is_err()
            {
                return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
            }
            self.next_look.as_mut().reset(Instant::now() + self.patience);
        }
        poll
    }
}

impl Connected for Socket {
    type ConnectInfo = Peer;

    fn connect_info(&self) -> Peer {
        self.peer.clone()
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let filled = buffer.filled().len();
        let poll = Pin::new(&mut self.stream).poll_read(cx, buffer);
        if buffer.filled().len() > filled {
            self.peer.reads.fetch_add(1, Relaxed);
            super::linger::stir(buffer.filled().len() - filled);
        }
        self.unless_silent(cx, poll)
    }
}

impl AsyncWrite for Socket {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let poll = Pin::new(&mut self.stream).poll_write_vectored(cx, slices);
        self.unless_silent(cx, poll)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
