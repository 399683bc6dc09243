//! Sends an import to a server, and takes back what a failure leaves.

use std::path::Path;

use pb::command_result::Kind as Reply;
use tokio_util::sync::CancellationToken;

use crate::{
    cli::{
        Interrupted, Result, console,
        new_network::NewNetwork,
        remote::{Remote, explain, failed},
    },
    formats::Step,
    proto::v1 as pb,
};

/// Sends an import's steps. Each way of doing so gives the size of what it added.
pub struct Upload<'a> {
    pub remote: &'a Remote,
    pub parts: &'a [(&'a Path, Vec<Step>)],
    pub stop: CancellationToken,
}

impl Upload<'_> {
    pub async fn as_new_network(&self, settings: &pb::CreateNetworkRequest) -> Result<pb::Network> {
        self.remote.create(settings).await?;
        let outcome = self.send(&settings.network, &mut Vec::new()).await;
        if outcome.is_err() {
            self.remote.abandon(&settings.network).await;
        }
        outcome
    }

    /// Imports into a scratch network, so that a fault that only the server can find, such as a
    /// cycle without delay, shows before a network that matters is touched.
    pub async fn rehearse(&self, settings: &pb::CreateNetworkRequest) -> Result<()> {
        let network = format!("import-{}", uuid::Uuid::new_v4());
        let scratch = pb::CreateNetworkRequest { network, ..settings.clone() };
        self.as_new_network(&scratch).await?;
        self.remote.delete(&scratch.network).await
    }

    /// Puts the old network back if this fails or is interrupted.
    pub async fn in_place_of_network(
        &self,
        settings: &pb::CreateNetworkRequest,
        file: &Path,
    ) -> Result<pb::Network> {
        self.check_stop()?;
        let mut network = NewNetwork::claim(self.remote, settings, true).await?;
        network.make(file).await?;
        let outcome = self.send(&settings.network, &mut Vec::new()).await;
        network.conclude(outcome.is_err()).await.and(outcome)
    }

    pub async fn as_new_groups(&self, network: &str) -> Result<pb::Network> {
        let mut group_ids = Vec::new();
        let outcome = self.send(network, &mut group_ids).await;
        if outcome.is_err() && !group_ids.is_empty() {
            let request = pb::TerminateRequest {
                network: network.to_owned(),
                neurons: group_ids,
                ..Default::default()
            };
            if let Err(status) = self.remote.client.neurons().terminate(request).await {
                console::remark(
                    "note",
                    format!("could not remove the unfinished groups: {}", explain(status)),
                );
            }
        }
        outcome
    }

    fn check_stop(&self) -> Result<()> {
        match self.stop.is_cancelled() {
            true => Err(Interrupted("; nothing was imported".to_owned()).into()),
            false => Ok(()),
        }
    }

    /// One step at a time: after a refused Spawn, a Connect would reach somebody else's group.
    async fn send(&self, network: &str, group_ids: &mut Vec<String>) -> Result<pb::Network> {
        let mut session = self.remote.session().await?;
        let mut made = pb::Network::default();
        let steps =
            self.parts.iter().flat_map(|(file, steps)| steps.iter().map(move |step| (file, step)));
        for (file, step) in steps {
            self.check_stop()?;
            let mut addressed = step.clone();
            addressed.address("", network);
            session.send(addressed);
            match session.receive().await.map_err(|cause| failed(file, &step.origin, cause))? {
                Reply::Spawn(pb::SpawnResponse { group: Some(group), .. }) => {
                    group_ids.push(group.id);
                    made.neurons += group.count;
                    made.nodes.extend(group.nodes);
                }
                Reply::Connect(reply) => made.synapses += u64::from(reply.synapses),
                _ => {}
            }
        }
        made.nodes.sort();
        made.nodes.dedup();
        Ok(made)
    }
}
