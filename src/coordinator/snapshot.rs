//! An image in the form that stores and files take.

use std::collections::BTreeSet;

use bytes::Bytes;
use uuid::Uuid;

use super::aside::aside_if_large;
use super::shards::Shards;
use super::stored::{self, Cover, Role, Tally};
use crate::error::Result;
use crate::image::Image;
use crate::plan::Plan;
use crate::proto::v1 as pb;
use crate::store::{Checkpoint, PieceId, Store};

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

pub fn new_piece_id() -> PieceId {
    Uuid::new_v4().as_u128()
}

pub async fn decode_image(encoded: Bytes) -> Result<Image> {
    aside_if_large(encoded.len(), move || Image::decode(&encoded)).await
}
