//! An image in the form that stores and files take.

use std::collections::{BTreeMap, BTreeSet};

use bytes::Bytes;
use uuid::Uuid;

use super::aside::aside_if_large;
use super::limits::MAX_FILE_BYTES;
use super::shards::Shards;
use super::stored::{self, Cover, Role, Tally};
use crate::error::{Error, Kind, Result};
use crate::image::Image;
use crate::plan::Plan;
use crate::proto::v1 as pb;
use crate::store::{Checkpoint, PieceId, Store, archive};

/// A guess at an image's bytes for each neuron.
const NEURON_BYTES: usize = 64;

pub struct Snapshot {
    pub cover: Cover,
    /// All that it needs, the image's included.
    pub pieces: Vec<PieceId>,
    /// Those that are in memory. The others are in the store that it came from.
    pub loose: Vec<(PieceId, Bytes)>,
}

impl Snapshot {
    /// Encodes an image of `plan`, whose unstored pieces are `loose`. The cover is a file's.
    pub async fn new(
        network: &str,
        plan: &Plan,
        tally: Tally,
        image: Image,
        mut loose: Vec<(PieceId, Bytes)>,
    ) -> Result<Self> {
        let (id, mut pieces) = (new_piece_id(), image.pieces());
        let bytes = tally.neurons as usize * NEURON_BYTES
            + image.learned().iter().map(|it| it.bytes()).sum::<usize>();
        loose.push((id, aside_if_large(bytes, move || Ok(image.encode())).await?));
        pieces.push(id);
        let cover = Cover {
            network: network.into(),
            dt_ms: plan.dt_ms(),
            is_spread: plan.placement() == pb::Placement::Spread,
            tally,
            image: id,
            role: Role::File,
            deed: None,
        };
        Ok(Self { cover, pieces, loose })
    }

    /// Of a network that has no neurons yet.
    pub async fn blank(network: &str, plan: &Plan) -> Result<Self> {
        let image = Image::new(0, plan, &Default::default(), Vec::new());
        Self::new(network, plan, Tally::blank(plan), image, Vec::new()).await
    }

    /// Brings every piece into memory, so that it can go anywhere.
    pub async fn gather(&mut self, store: &Store) -> Result<()> {
        let mut present: BTreeSet<_> = self.loose.iter().map(|&(id, _)| id).collect();
        for &id in &self.pieces {
            if present.insert(id) {
                self.loose.push((id, store.piece(id).await?));
            }
        }
        Ok(())
    }

    /// The encoded image, if it is in memory.
    pub fn encoded_image(&self) -> Option<Bytes> {
        self.loose.iter().find(|(id, _)| *id == self.cover.image).map(|(_, bytes)| bytes.clone())
    }

    pub fn into_checkpoint(self) -> Checkpoint {
        let Self { cover, pieces, loose } = self;
        Checkpoint { body: stored::encode(&cover), pieces, new_pieces: loose }
    }
}

impl Tally {
    pub fn blank(plan: &Plan) -> Self {
        Self { now: 0, seed: plan.seed(), neurons: 0, synapses: 0, epochs: 0 }
    }

    pub fn of(plan: &Plan, shards: &Shards, now: u64) -> Self {
        Self {
            now,
            neurons: plan.neurons(),
            synapses: shards.synapses(),
            epochs: plan.epochs(),
            ..Self::blank(plan)
        }
    }
}

impl Cover {
    pub fn info(&self, name: &str) -> Result<pb::CheckpointInfo> {
        Ok(pb::CheckpointInfo {
            network: self.network.clone(),
            name: name.into(),
            time_ms: self.blank_plan()?.time_ms(self.tally.now),
            neurons: self.tally.neurons,
            synapses: self.tally.synapses,
        })
    }

    /// An empty plan with the same tick, seed and placement.
    pub fn blank_plan(&self) -> Result<Plan> {
        let placement = if self.is_spread { pb::Placement::Spread } else { pb::Placement::Auto };
        Plan::new(&pb::CreateNetworkRequest {
            dt_ms: Some(self.dt_ms),
            seed: Some(self.tally.seed),
            placement: placement.into(),
            ..Default::default()
        })
    }
}

/// The saved file of a snapshot with all its pieces, unless it could not be read back.
pub fn pack(snapshot: Snapshot) -> Result<Vec<Bytes>> {
    let chunks: Vec<_> = archive::write(stored::encode(&snapshot.cover), snapshot.loose).collect();
    let bytes: u64 = chunks.iter().map(|chunk| chunk.len() as u64).sum();
    if bytes <= MAX_FILE_BYTES {
        return Ok(chunks);
    }
    let message = format!(
        "its saved file would have {bytes} bytes, and a server reads {MAX_FILE_BYTES}; keep it by \
         Checkpoint on a server without --checkpoint-store, and back up the data folder"
    );
    Err(Error::new(Kind::Exhausted, "network", message))
}

pub async fn unpack(file: Checkpoint) -> Result<(Image, Snapshot)> {
    let bytes = file.new_pieces.iter().map(|(_, piece)| piece.len()).sum();
    aside_if_large(bytes, move || with_new_ids(file)).await
}

/// Gives every piece a new id, so that no file can stand in for a stored piece, or read one.
fn with_new_ids(file: Checkpoint) -> Result<(Image, Snapshot)> {
    let cover: Cover = stored::decode(&file.body)?;
    let mut contents: BTreeMap<_, Bytes> = file.new_pieces.into_iter().collect();
    let lacking = || Error::invalid("", "the saved file lacks a part; save the network again");
    let mut image = Image::decode(&contents.remove(&cover.image).ok_or_else(lacking)?)?;
    let (mut loose, mut renamed) = (Vec::new(), BTreeMap::new());
    for old in image.pieces() {
        let new = new_piece_id();
        loose.push((new, contents.remove(&old).ok_or_else(lacking)?));
        renamed.insert(old, new);
    }
    image.rename_pieces(|old| renamed[&old]);
    let cover = Cover { image: new_piece_id(), role: Role::File, deed: None, ..cover };
    loose.push((cover.image, image.encode()));
    let pieces = loose.iter().map(|&(id, _)| id).collect();
    Ok((image, Snapshot { cover, pieces, loose }))
}

pub fn new_piece_id() -> PieceId {
    Uuid::new_v4().as_u128()
}

pub async fn decode_image(encoded: Bytes) -> Result<Image> {
    aside_if_large(encoded.len(), move || Image::decode(&encoded)).await
}
