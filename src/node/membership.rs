//! Joins a coordinator and follows it for as long as the link lasts.

use std::io;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use prost::Message as _;
use tokio::sync::{mpsc, watch};
use tokio_stream::StreamExt;
use tokio_util::sync::CancellationToken;
use tonic::{Code, Status};

use super::host::Host;
use super::mailbox::Mailbox;
use super::pool::Pool;
use crate::client::{self, BoxError, Remote};
use crate::link::{Hello, Instruction, Message, Report, wire};
use crate::numeric::simd;
use crate::transport::linger;

/// The pause before dialling again doubles from the first to the longest.
const FIRST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// The threads that run shards, which outlive any one membership.
pub struct Node {
    hello: Hello,
    pool: Arc<Pool<Arc<Mailbox>>>,
}

impl Node {
    /// With no `name` the coordinator picks one. `address` is where the process serves the API.
    pub fn start(name: Option<String>, threads: u32, address: SocketAddr) -> io::Result<Self> {
        let hello = Hello {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            name: name.unwrap_or_default(),
            threads,
            address: address.to_string(),
            simd: simd::name().to_owned(),
        };
        Ok(Self { hello, pool: Arc::new(Pool::start(threads as usize, Mailbox::take_turn)?) })
    }

    pub fn hello(&self) -> Hello {
        self.hello.clone()
    }

    /// Follows a coordinator in this process. The shards' own threads call `uplink`.
    pub async fn follow(
        self,
        mut instructions: mpsc::UnboundedReceiver<Message<Instruction>>,
        uplink: impl Fn(Message<Report>) + Send + Sync + 'static,
    ) {
        let mut host = Host::new(self.pool, Arc::new(uplink));
        while let Some(message) = instructions.recv().await {
            host.deliver(message);
        }
    }

    /// Follows a coordinator in another process, dialling it as often as it takes. `joined` tells
    /// whether the node is a member. After `leave` it returns as soon as it is drained or unlinked.
    pub async fn dial(
        self,
        coordinator: Remote,
        joined: watch::Sender<bool>,
        leave: CancellationToken,
    ) {
        let mut pause = FIRST_PAUSE;
        let mut last_failure = String::new();
        // It keeps the name that it was given, since groups may be pinned to that.
        let mut hello = self.hello();
        loop {
            let Err(error) = self.stay_linked(&coordinator, &mut hello, &joined, &leave).await
            else {
                return;
            };
            if error.downcast_ref().is_some_and(|it: &Status| it.code() == Code::AlreadyExists) {
                hello = self.hello();
            }
            let reason = explain(error);
            if joined.send_replace(false) {
                tracing::warn!(%coordinator, reason, "lost the coordinator; dropped all shards");
                pause = FIRST_PAUSE;
            } else if reason != last_failure {
                tracing::warn!(%coordinator, reason, "cannot join yet; will keep trying");
            }
            last_failure = reason;
            if leave.run_until_cancelled(tokio::time::sleep(pause)).await.is_none() {
                return;
            }
            pause = (pause * 2).min(LONGEST_PAUSE);
        }
    }

    /// One membership. It ends well only if the node was to leave.
    async fn stay_linked(
        &self,
        coordinator: &Remote,
        hello: &mut Hello,
        joined: &watch::Sender<bool>,
        leave: &CancellationToken,
    ) -> Result<(), BoxError> {
        let (reports, unsent) = mpsc::unbounded_channel();
        let outgoing =
            tokio_stream::once(wire::greeting(hello.clone())).chain(wire::batches(unsent));
        let joining =
            async { Ok::<_, BoxError>(coordinator.connect().await?.link().join(outgoing).await?) };
        let Some(link) = leave.run_until_cancelled(joining).await else { return Ok(()) };
        let mut incoming = link?.into_inner();
        joined.send_replace(true);

        // Held weakly, so that a shard in the middle of a long order cannot keep the stream open.
        let weak_reports = reports.downgrade();
        let uplink = move |report| {
            if let Some(reports) = weak_reports.upgrade() {
                let _ = reports.send(report);
            }
        };
        let mut host = Host::new(self.pool.clone(), Arc::new(uplink));
        let following = async {
            while let Some(batch) = incoming.message().await? {
                linger::stir(batch.encoded_len());
                for message in wire::unpack(batch) {
                    let message = message?;
                    match &message {
                        Message::Control(Instruction::Welcome { name, .. }) => {
                            hello.name.clone_from(name);
                        }
                        Message::Control(Instruction::Drained) if leave.is_cancelled() => {
                            tracing::info!("drained");
                            return Ok(());
                        }
                        _ => {}
                    }
                    host.deliver(message);
                }
            }
            Err("the coordinator ended the link".into())
        };
        let mut following = pin!(following);
        if let Some(ending) = leave.run_until_cancelled(&mut following).await {
            return ending;
        }
        tracing::info!("leaving; waiting for the neurons to move");
        let _ = reports.send(Message::Control(Report::Leaving));
        following.await
    }
}

fn explain(error: BoxError) -> String {
    match error.downcast_ref::<Status>() {
        Some(status) if status.code() == Code::Unimplemented => {
            "that server is no coordinator; check --coordinator".to_owned()
        }
        Some(status) => client::explain(status),
        None => error.to_string(),
    }
}
