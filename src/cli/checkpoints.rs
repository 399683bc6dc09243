//! `neurond checkpoint`, `checkpoints` and `restore`.

use tonic::{Code, Status};

use super::{
    Result,
    args::{self, Common},
    console,
    remote::{Remote, explain},
};
use crate::proto::v1 as pb;

pub async fn take(args: args::Checkpoint, common: &Common) -> Result<()> {
    let args::Checkpoint { network, name, overwrite, server } = args;
    let remote = Remote::connect(&server.server, common).await?;
    let subject = format!("checkpoint `{name}` of network `{network}`");
    let request = pb::CheckpointRequest { network, name, overwrite, ..Default::default() };
    let refusal = |status: Status| match status.code() {
        Code::AlreadyExists => format!("{subject} exists; pass --overwrite, or use another name"),
        _ => explain(status),
    };
    let reply = remote.client.networks().checkpoint(request).await.map_err(refusal)?.into_inner();
    console::say(&format!("took {subject} at {} ms", reply.time_ms))
}

pub async fn restore(args: args::Restore, common: &Common) -> Result<()> {
    let args::Restore { network, name, from, server } = args;
    let remote = Remote::connect(&server.server, common).await?;
    let subject = format!("network `{network}` to checkpoint `{name}`");
    let from_network = from.unwrap_or_default();
    let request = pb::RestoreRequest { network, name, from_network, ..Default::default() };
    let reply = remote.client.networks().restore(request).await.map_err(explain)?.into_inner();
    console::say(&format!("restored {subject} at {} ms", reply.time_ms))
}

pub async fn list_or_delete(args: args::Checkpoints, common: &Common) -> Result<()> {
    let remote = Remote::connect(&args.server.server, common).await?;
    let network = args.network.unwrap_or_default();
    let Some(name) = args.delete else { return list(&remote, network).await };
    let done = format!("deleted checkpoint `{name}` of network `{network}`");
    let request = pb::DeleteCheckpointRequest { network, name, ..Default::default() };
    remote.client.networks().delete_checkpoint(request).await.map_err(explain)?;
    console::say(&done)
}

async fn list(remote: &Remote, network: String) -> Result<()> {
    let mut request = pb::ListCheckpointsRequest { network, ..Default::default() };
    let mut checkpoints = Vec::new();
    loop {
        let reply = remote.client.networks().list_checkpoints(request.clone()).await;
        let page = reply.map_err(explain)?.into_inner();
        checkpoints.extend(page.checkpoints);
        request.page_token = page.next_page_token;
        if request.page_token.is_empty() {
            break;
        }
    }
    let rows = checkpoints.into_iter().map(|checkpoint| {
        let pb::CheckpointInfo { network, name, time_ms, neurons, synapses } = checkpoint;
        [network, name, neurons.to_string(), synapses.to_string(), time_ms.to_string()]
    });
    let headings = ["NETWORK", "CHECKPOINT", "NEURONS", "SYNAPSES", "TIME_MS"];
    console::print(&console::table(headings, rows))
}
