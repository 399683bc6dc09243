//! ExportNetwork: streams a copy of a network as commands, at its reader's pace.

use std::time::Duration;

use prost::Message;
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;

use super::BoxStream;
use super::aside::apart_if_large;
use super::handle::task_panicked;
use super::shards::Shards;
use crate::error::{Error, Kind, Result};
use crate::image::export::{Neurons, Part, Sweep, Synapses};
use crate::order::{Order, Reply};
use crate::plan::Plan;
use crate::proto::v1::{self as pb, command};

/// Commands share a message up to this size.
const MESSAGE_BYTES: usize = 1 << 20;
/// How long a reader that takes nothing may keep the copy, and so keep its nodes from draining.
const PATIENCE: Duration = Duration::from_secs(60);

type Sender = mpsc::Sender<Result<pb::ExportNetworkResponse>>;

/// A network at one horizon.
pub struct Export {
    pub opening: pb::ExportNetworkResponse,
    pub plan: Plan,
    pub neurons: Neurons,
    pub synapses: Synapses,
    /// A copy, which is never advanced.
    pub shards: Shards,
}

impl Export {
    pub fn stream(self: Box<Self>) -> BoxStream<Result<pb::ExportNetworkResponse>> {
        let (sender, messages) = mpsc::channel(2);
        let work = tokio::spawn(self.send(sender.clone()));
        // A stream that merely ended would pass for a whole network.
        tokio::spawn(async move {
            if let Err(error) = work.await.unwrap_or_else(|_| Err(task_panicked())) {
                sender.send(Err(error)).await.ok();
            }
        });
        Box::pin(ReceiverStream::new(messages))
    }

    async fn send(self: Box<Self>, sender: Sender) -> Result<()> {
        let Self { opening, plan, neurons, synapses, mut shards } = *self;
        let mut outlet = Outlet { sender, message: opening, bytes: 0 };
        let mut end = 0;
        for group in plan.outlines() {
            let before = std::mem::replace(&mut end, group.neurons.end);
            let bytes = group.neurons.len() * group.model.variables.len() * size_of::<f64>();
            outlet.add(apart_if_large(bytes, || neurons.commands(&plan, group, before))).await?;
        }
        drop(neurons);
        for part in synapses.parts(&plan)? {
            match part {
                Part::Commands(commands) => outlet.add(commands).await?,
                Part::Sweep(mut sweep) => {
                    while let Some(commands) =
                        next(&mut sweep, &synapses, &plan, &mut shards).await?
                    {
                        outlet.add(commands).await?;
                    }
                }
            }
        }
        drop(shards);
        outlet.flush().await
    }
}

/// The commands of a sweep's next window.
async fn next(
    sweep: &mut Sweep,
    synapses: &Synapses,
    plan: &Plan,
    shards: &mut Shards,
) -> Result<Option<Vec<command::Kind>>> {
    while let Some(list) = sweep.next_list() {
        let replies = shards.call(&plan.shards_of(&list.targets), Order::Dump(list)).await;
        let cure = |error: Error| Error::new(error.kind, "", error.message + "; export again");
        let mut dumped = Vec::new();
        for (_, reply) in replies.map_err(cure)? {
            let Reply::Dumped(mut found) = reply else { unreachable!("a Dump's reply") };
            dumped.append(&mut found);
        }
        if sweep.advance(dumped.len()) {
            let bytes = size_of_val(&dumped[..]);
            return Ok(Some(apart_if_large(bytes, || synapses.commands(plan, sweep, dumped))));
        }
    }
    Ok(None)
}

/// Gathers commands into messages.
struct Outlet {
    sender: Sender,
    message: pb::ExportNetworkResponse,
    bytes: usize,
}

impl Outlet {
    async fn add(&mut self, commands: Vec<command::Kind>) -> Result<()> {
        for kind in commands {
            let command = pb::Command { kind: Some(kind) };
            let bytes = command.encoded_len();
            if self.bytes + bytes > MESSAGE_BYTES {
                self.flush().await?;
            }
            self.bytes += bytes;
            self.message.commands.push(command);
        }
        Ok(())
    }

    async fn flush(&mut self) -> Result<()> {
        self.bytes = 0;
        let sent = self.sender.send_timeout(Ok(std::mem::take(&mut self.message)), PATIENCE).await;
        sent.map_err(|_| {
            let message = "the export was not read for a minute; export again, and read on";
            Error::new(Kind::Aborted, "", message)
        })
    }
}
