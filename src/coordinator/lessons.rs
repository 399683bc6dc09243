//! The streams of a Train: samples that come in parts, and a message for each epoch.

use std::vec;

use tokio::sync::mpsc;
use tokio_stream::{Stream, StreamExt};

use super::Coordinator;
use super::handle::Pending;
use super::jobs::{Epochs, Job, Lane};
use super::request::{Answer, Request};
use super::stream::{BoxStream, Pulled, Source};
use crate::error::{Error, Kind, Result};
use crate::plan::regimen;
use crate::proto::v1 as pb;

impl Coordinator {
    /// Begins a Train. Dropping the stream ends it.
    pub async fn train(
        &self,
        request: pb::TrainRequest,
    ) -> Result<BoxStream<Result<pb::TrainResponse>>> {
        let (network, (audience, epochs)) =
            (self.registry.find(&request.network)?, mpsc::unbounded_channel());
        let job = |caller| Job::Train(Box::new(Request::Train(request)), audience, caller);
        let reply = Some(network.queue(Lane::Commands, job).await);
        Ok(Box::pin(Pulled::new(Messages {
            epochs,
            reply,
            ready: Vec::new().into_iter(),
            last: None,
        })))
    }
}

/// Joins the messages of a TrainStreamed into one request.
pub async fn join_samples(
    messages: impl Stream<Item = Result<pb::TrainRequest>>,
) -> Result<pb::TrainRequest> {
    let mut messages = std::pin::pin!(messages);
    let empty = || Err(Error::invalid("", "the stream is empty; send a request"));
    let mut whole = messages.next().await.unwrap_or_else(empty)?;
    while let Some(mut part) = messages.next().await.transpose()? {
        whole.rows = match (whole.rows, part.rows.take()) {
            (Some(rows), Some(more)) => Some(rows.saturating_add(more)),
            (rows, None) if rows.is_none() || part.values.is_empty() => rows,
            (None, more) if whole.values.is_empty() => more,
            _ => {
                return Err(Error::invalid(
                    "rows",
                    "only some messages give it; give it in all, or in none",
                ));
            }
        };
        whole.values.append(&mut part.values);
        whole.targets.append(&mut part.targets);
        if let Some(mut more) = part.validation.take() {
            let validation = whole.validation.get_or_insert_default();
            validation.values.append(&mut more.values);
            validation.targets.append(&mut more.targets);
        }
        if part != pb::TrainRequest::default() {
            let message = "a later message gives a setting; give only rows, values, targets and validation there";
            return Err(Error::invalid("", message));
        }
        regimen::check_size(&whole)?;
    }
    Ok(whole)
}

struct Messages {
    epochs: mpsc::UnboundedReceiver<Epochs>,
    reply: Option<Pending<Answer>>,
    /// These go first, and then the last.
    ready: vec::IntoIter<pb::TrainResponse>,
    last: Option<Result<pb::TrainResponse>>,
}

impl Source for Messages {
    type Item = Result<pb::TrainResponse>;

    async fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(message) = self.ready.next() {
                return Some(Ok(message));
            }
            let Some(reply) = &mut self.reply else { return self.last.take() };
            let mut messages = match self.epochs.recv().await {
                Some((messages, Some(synced))) => {
                    // A write that fails also ends the call, and its reply says why.
                    self.ready = synced.await.map_or(Vec::new(), |()| messages).into_iter();
                    continue;
                }
                lot => lot.unwrap_or_default().0,
            };
            self.last = Some(reply.await.map(|answer| match answer {
                Answer::Train(last) => last,
                _ => unreachable!("a Train's own answer"),
            }));
            // Of the errors that the last epochs may come with, only divergence is sure to be stored.
            if matches!(&self.last, Some(Err(error)) if error.kind != Kind::NonFinite) {
                messages.clear();
            }
            (self.ready, self.reply) = (messages.into_iter(), None);
        }
    }
}
