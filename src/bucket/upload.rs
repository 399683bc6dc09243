//! Writes an object so that it appears whole or not at all.

use std::pin::pin;

use bytes::{Bytes, BytesMut};
use futures_util::{Stream, StreamExt};
use object_store::multipart::{MultipartStore, PartId};
use object_store::{
    Attribute, Attributes, MultipartId, ObjectStore, PutMode, PutMultipartOptions, PutOptions,
};

use super::failure::explain;
use super::{Labels, Location, promptly};
use crate::error::{Error, Result};

/// S3 takes parts from 5 MiB, and some stores want all but the last to be equal.
const PART_BYTES: usize = 8 << 20;

struct Upload<'a> {
    object: &'a Location,
    attributes: Attributes,
    /// Only an object of more than one part needs one.
    id: Option<MultipartId>,
    parts: Vec<PartId>,
}

impl Location {
    /// Returns the object's size. After an error, of the store or of `chunks`, it takes back the
    /// parts that it sent; a dropped future leaves them.
    pub async fn write<E: From<Error>>(
        &self,
        chunks: impl Stream<Item = std::result::Result<impl AsRef<[u8]>, E>>,
        labels: Labels,
        overwrite: bool,
    ) -> std::result::Result<usize, E> {
        let attributes =
            labels.into_iter().map(|(name, value)| (Attribute::Metadata(name.into()), value));
        let mut upload =
            Upload { object: self, attributes: attributes.collect(), id: None, parts: Vec::new() };
        let outcome = async {
            let (mut chunks, mut unsent, mut bytes) = (pin!(chunks), BytesMut::new(), 0);
            while let Some(chunk) = chunks.next().await {
                unsent.extend_from_slice(chunk?.as_ref());
                while unsent.len() > PART_BYTES {
                    upload.send_part(unsent.split_to(PART_BYTES).freeze()).await?;
                    bytes += PART_BYTES;
                }
            }
            bytes += unsent.len();
            upload.finish(unsent.freeze(), overwrite).await?;
            Ok(bytes)
        };
        let outcome: std::result::Result<usize, E> = outcome.await;
        if outcome.is_err() {
            upload.take_back().await;
        }
        outcome
    }
}

impl Upload<'_> {
    async fn send_part(&mut self, part: Bytes) -> Result<()> {
        let (store, key) = (&self.object.clients.plain, &self.object.key);
        let id = match &self.id {
            Some(id) => id,
            None => {
                let options = PutMultipartOptions::from(self.attributes.clone());
                let id = promptly(store.create_multipart_opts(key, options)).await?;
                self.id.insert(id.map_err(explain)?)
            }
        };
        let sent = store.put_part(key, id, self.parts.len(), part.into()).await;
        self.parts.push(sent.map_err(explain)?);
        Ok(())
    }

    async fn finish(&mut self, rest: Bytes, overwrite: bool) -> Result<()> {
        let Location { clients, key, .. } = self.object;
        let exclusive = clients.exclusive.as_ref().filter(|_| !overwrite);
        let written = if let Some(id) = self.id.clone() {
            self.send_part(rest).await?;
            let store = exclusive.unwrap_or(&clients.plain);
            store.complete_multipart(key, &id, std::mem::take(&mut self.parts)).await
        } else {
            let mode = if exclusive.is_some() { PutMode::Create } else { PutMode::Overwrite };
            let options = PutOptions { mode, ..self.attributes.clone().into() };
            clients.plain.put_opts(key, rest.into(), options).await
        };
        written.map(drop).map_err(explain)
    }

    async fn take_back(&self) {
        let (Some(id), object) = (&self.id, self.object) else { return };
        let aborted = promptly(object.clients.plain.abort_multipart(&object.key, id)).await;
        if let Err(error) = aborted.and_then(super::unless_absent) {
            tracing::error!(%object, %error, "the parts of a failed upload are still in the store");
        }
    }
}
