//! The calls that the commands share, with errors as sentences.

use std::path::Path;

use pb::command_result::Kind as Reply;
use tokio::sync::mpsc;
use tokio_stream::wrappers::UnboundedReceiverStream;
use tonic::{Code, Status, Streaming};

use super::{
    Result,
    args::{Common, Subject},
    console, in_file,
};
use crate::{
    client::{self, Client},
    formats::{Origin, Step},
    proto::v1 as pb,
};

/// The page size to ask for. A server may give less.
const PAGE_SIZE: u32 = 10_000;

/// A server, through its public API.
pub struct Remote {
    pub client: Client,
}

/// The server's own words, or what went wrong on the way there.
pub fn explain(status: Status) -> String {
    let message = status.message();
    match status.code() {
        Code::Unauthenticated if !message.contains("NEUROND_TOKEN") => {
            format!("{message}; set NEUROND_TOKEN to the server's token")
        }
        code if message.is_empty() => code.description().to_owned(),
        _ => client::explain(&status),
    }
}

/// Names the file and the place of a step that failed.
pub fn failed(file: &Path, origin: &Origin, cause: impl std::fmt::Display) -> String {
    in_file(file)(origin.blame(&cause.to_string()))
}

/// Whether making a network of this name would destroy something. `default` always exists.
pub fn is_taken(network: &pb::Network) -> bool {
    network.network != "default" || !network.groups.is_empty()
}

pub fn absent(network: &str) -> String {
    format!("the server has no network `{network}`; `neurond ps` lists its networks")
}

/// The living neurons and synapses of a network.
pub fn size_of_network(network: &pb::Network) -> String {
    let neurons = console::counted(network.neurons, "neuron");
    format!("{neurons}, {}", console::counted(network.synapses, "synapse"))
}

/// The same, and where they are.
pub fn describe(network: &pb::Network) -> String {
    format!("{} on {}", size_of_network(network), console::counted(network.nodes.len(), "node"))
}

/// The name that a group's neurons and spikes bear.
pub fn title(group: &pb::Group) -> &str {
    if group.name.is_empty() { &group.id } else { &group.name }
}

pub fn living(group: &pb::Group) -> u32 {
    group.count - group.terminated
}

impl Remote {
    pub async fn connect(url: &str, common: &Common) -> Result<Self> {
        let server = client::Remote::new(url, common.token.as_deref(), &common.trust())?;
        Ok(Self { client: server.connect().await? })
    }

    pub async fn nodes(&self) -> Result<Vec<pb::Node>> {
        let reply = self.client.cluster().list_nodes(pb::ListNodesRequest {}).await;
        Ok(reply.map_err(explain)?.into_inner().nodes)
    }

    pub async fn models(&self) -> Result<Vec<pb::Model>> {
        let reply = self.client.neurons().list_models(pb::ListModelsRequest {}).await;
        Ok(reply.map_err(explain)?.into_inner().models)
    }

    pub async fn networks(&self) -> Result<Vec<pb::Network>> {
        let (mut networks, mut page_token) = (Vec::new(), String::new());
        loop {
            let request = pb::ListNetworksRequest { page_size: 0, page_token };
            let page =
                self.client.networks().list_networks(request).await.map_err(explain)?.into_inner();
            networks.extend(page.networks);
            page_token = page.next_page_token;
            if page_token.is_empty() {
                return Ok(networks);
            }
        }
    }

    /// Visits the living neurons that `selectors` name; with none, all of them.
    pub async fn for_each_neuron(
        &self,
        network: &str,
        selectors: &[String],
        mut visit: impl FnMut(pb::Neuron),
    ) -> Result<()> {
        let mut request = pb::ListNeuronsRequest {
            network: network.to_owned(),
            neurons: selectors.to_vec(),
            page_size: PAGE_SIZE,
            page_token: String::new(),
        };
        loop {
            let reply = self.client.neurons().list_neurons(request.clone()).await;
            let page = reply.map_err(explain)?.into_inner();
            page.neurons.into_iter().for_each(&mut visit);
            request.page_token = page.next_page_token;
            if request.page_token.is_empty() {
                return Ok(());
            }
        }
    }

    /// The network of this name, if there is one.
    pub async fn network(&self, name: &str) -> Result<Option<pb::Network>> {
        self.get(name, false).await
    }

    /// The same, with its links.
    pub async fn network_in_detail(&self, name: &str) -> Result<Option<pb::Network>> {
        self.get(name, true).await
    }

    async fn get(&self, name: &str, details: bool) -> Result<Option<pb::Network>> {
        let request = pb::GetNetworkRequest { network: name.to_owned(), details };
        match self.client.networks().get_network(request).await {
            Ok(reply) => Ok(Some(reply.into_inner())),
            // Only a deletion that is under way aborts this call.
            Err(status) if matches!(status.code(), Code::NotFound | Code::Aborted) => Ok(None),
            Err(status) => Err(explain(status).into()),
        }
    }

    pub async fn existing_network(&self, name: &str) -> Result<pb::Network> {
        Ok(self.network(name).await?.ok_or_else(|| absent(name))?)
    }

    pub async fn create(&self, settings: &pb::CreateNetworkRequest) -> Result<()> {
        self.client.networks().create_network(settings.clone()).await.map_err(explain)?;
        Ok(())
    }

    pub async fn delete(&self, name: &str) -> Result<()> {
        let request = pb::DeleteNetworkRequest { network: name.to_owned(), ..Default::default() };
        match self.client.networks().delete_network(request).await {
            Err(status) if status.code() != Code::NotFound => Err(explain(status).into()),
            _ => Ok(()),
        }
    }

    /// Deletes a network, but keeps it as a checkpoint, whose name it returns.
    pub async fn set_aside(&self, network: &str) -> Result<String> {
        let name = format!("replaced-{}", uuid::Uuid::new_v4());
        let request = pb::CheckpointRequest {
            network: network.to_owned(),
            name: name.clone(),
            ..Default::default()
        };
        match self.client.networks().checkpoint(request).await {
            Ok(_) => self.delete(network).await.map(|()| name),
            Err(status) => {
                let cause = explain(status);
                Err(format!(
                    "cannot keep `{network}` until it is replaced ({cause}); delete it first"
                )
                .into())
            }
        }
    }

    /// Drops the checkpoint that [`Self::set_aside`] made, after restoring it if asked to.
    pub async fn settle(&self, network: &str, name: String, restore: bool) -> Result<()> {
        let (network, mut networks) = (network.to_owned(), self.client.networks());
        if restore {
            let request = pb::RestoreRequest {
                network: network.clone(),
                name: name.clone(),
                ..Default::default()
            };
            networks.restore(request).await.map_err(|status| {
                format!(
                    "cannot put the former `{network}` back ({}); it is kept as a checkpoint, so \
                     run `neurond restore {network} {name}`",
                    explain(status)
                )
            })?;
        }
        let request = pb::DeleteCheckpointRequest { network, name, ..Default::default() };
        networks.delete_checkpoint(request).await.map(drop).map_err(|status| explain(status).into())
    }

    /// Deletes a network that a failed command made. The first failure stays the one reported.
    pub async fn abandon(&self, name: &str) {
        if let Err(error) = self.delete(name).await {
            console::remark(
                "note",
                format!("could not delete the unfinished network `{name}`: {error}"),
            );
        }
    }

    pub async fn session(&self) -> Result<Session> {
        let (commands, queue) = mpsc::unbounded_channel();
        let replies = self.client.networks().session(UnboundedReceiverStream::new(queue)).await;
        Ok(Session { commands, replies: replies.map_err(explain)?.into_inner() })
    }
}

impl Subject {
    pub async fn connect(&self, common: &Common) -> Result<Remote> {
        Remote::connect(&self.server.server, common).await
    }
}

/// An open Session. Its caller bounds the commands in flight.
pub struct Session {
    commands: mpsc::UnboundedSender<pb::Command>,
    replies: Streaming<pb::CommandResult>,
}

impl Session {
    pub fn send(&self, step: Step) {
        // If the stream has ended, `receive` tells why.
        self.commands.send(pb::Command { kind: Some(step.command) }).ok();
    }

    /// The answer to the oldest command that has none yet.
    pub async fn receive(&mut self) -> Result<Reply> {
        match self.replies.message().await.map_err(explain)?.and_then(|result| result.kind) {
            Some(Reply::Error(error)) => Err(error.message.into()),
            Some(reply) => Ok(reply),
            None => Err("the server ended the session".into()),
        }
    }
}
