//! SaveNetwork and LoadNetwork: a network as one file.

use std::pin::pin;
use std::sync::Arc;

use prost::Message;
use tokio_stream::{Stream, StreamExt};

use super::BoxStream;
use super::jobs::{Job, Lane, Replacement};
use super::ledger::Pledge;
use super::limits::{MAX_FILE_BYTES, MAX_LOADS};
use super::registry::{IfExists, Registry};
use super::request::{self, Answer, DEFAULT_NETWORK};
use super::retries::Claim;
use super::snapshot::{pack, unpack};
use crate::error::{Error, Kind, Result};
use crate::proto::v1 as pb;
use crate::store::{Checkpoint, archive};

impl Registry {
    pub async fn save(
        &self,
        request: &pb::SaveNetworkRequest,
    ) -> Result<BoxStream<Result<pb::SaveNetworkResponse>>> {
        let snapshot = match request.checkpoint.as_str() {
            "" => self.find(&request.network)?.call(Lane::Commands, Job::Save).await?,
            name => {
                self.read_checkpoint(("network", &request.network), ("checkpoint", name)).await?
            }
        };
        let replies = pack(snapshot)?
            .into_iter()
            .map(|chunk| Ok(pb::SaveNetworkResponse { chunk: chunk.into() }));
        Ok(Box::pin(tokio_stream::iter(replies)))
    }

    pub async fn load(
        self: &Arc<Self>,
        messages: impl Stream<Item = Result<pb::LoadNetworkRequest>>,
    ) -> Result<pb::Network> {
        let _turn = self.cluster.loads.try_acquire().map_err(|_| {
            let message = format!("{MAX_LOADS} files are being loaded already; try again soon");
            Error::new(Kind::Exhausted, "", message)
        })?;
        let mut messages = pin!(messages);
        let mut request = messages.next().await.transpose()?.unwrap_or_default();
        // Spares a doomed upload. A retry must be read to its end, to be known as one.
        let name = request::or_default(&request.network);
        if name != DEFAULT_NETWORK && !request.replace && request.request_id.is_empty() {
            self.check_vacancy("network", name)?;
        }
        let mut reader = archive::Reader::new(MAX_FILE_BYTES);
        reader.push(&std::mem::take(&mut request.chunk)).map_err(in_chunk)?;
        while let Some(message) = messages.next().await {
            reader.push(&message?.chunk).map_err(in_chunk)?;
        }
        let file = reader.finish().map_err(in_chunk)?;
        // The body names the image by a random id, so it stands for the whole file.
        let content = || [&request.encode_to_vec()[..], &file.body].concat().into();
        let claim = Claim::new(&request.request_id, content)?;
        let install = async move |registry: Arc<Self>, pledge| {
            registry.install_file(request, file, pledge).await
        };
        match self.once(claim, install).await? {
            Answer::CreateNetwork(description) => Ok(description),
            _ => unreachable!("a fingerprint tells a load from other calls"),
        }
    }

    async fn install_file(
        &self,
        request: pb::LoadNetworkRequest,
        file: Checkpoint,
        pledge: Pledge,
    ) -> Result<Answer> {
        let (image, snapshot) = unpack(file).await.map_err(in_chunk)?;
        let given =
            [&request.network, &snapshot.cover.network].into_iter().find(|it| !it.is_empty());
        let name = given.map_or(DEFAULT_NETWORK, String::as_str).to_owned();
        let if_exists = if request.replace { IfExists::Replace } else { IfExists::Refuse };
        let replacement =
            Replacement { image, snapshot, pledge, answer: Answer::CreateNetwork, anew: None };
        let answer = self.install(&name, request.ephemeral, if_exists, replacement).await?;
        tracing::info!(network = ?name, "network loaded");
        Ok(answer)
    }
}

/// What is wrong with a file is the caller's to mend.
fn in_chunk(error: Error) -> Error {
    let kind = if error.kind == Kind::Internal { Kind::Invalid } else { error.kind };
    Error::new(kind, "chunk", error.message)
}
