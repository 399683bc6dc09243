//! A network's whole content going out, to a fork, checkpoint or file, and coming in.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::journal::Journal;
use super::{Network, summary};
use crate::coordinator::export::Export;
use crate::coordinator::handle::{Handle, task_panicked};
use crate::coordinator::jobs::Replacement;
use crate::coordinator::ledger::Pledge;
use crate::coordinator::limits::MAX_DESCRIBED_GROUPS;
use crate::coordinator::request::Answer;
use crate::coordinator::shards::Shards;
use crate::coordinator::snapshot::Snapshot;
use crate::coordinator::stored::{Clock, Role, Standing, Tally};
use crate::coordinator::{checkpoints, image, memory};
use crate::error::{Error, Kind, Result};
use crate::image::export::{Neurons, Synapses};
use crate::image::{Image, Wiring};
use crate::plan::{Host, Plan};
use crate::proto::v1 as pb;
use crate::store::{Checkpoint, Key, Store, Synced};

/// How long closed shards are given to return their memory.
const FREEING: Duration = Duration::from_millis(200);

/// New shards that are not the network's yet.
struct Built {
    plan: Plan,
    wiring: Wiring,
    shards: Shards,
    tally: Tally,
}

impl Network {
    /// A snapshot of what is durable, which another key may then depend on.
    async fn settled_snapshot(&mut self, seed: Option<u64>) -> Result<Snapshot> {
        self.close_interrupted_call().await;
        self.commit();
        let snapshot = self.capture(seed).await?;
        self.journal.flush().await?;
        Ok(snapshot)
    }

    pub(super) async fn save(&mut self) -> Result<Snapshot> {
        let mut snapshot = self.settled_snapshot(None).await?;
        snapshot.gather(&self.journal.store).await?;
        Ok(snapshot)
    }

    /// Copies the shards, so that no reader holds the network up or sees a later edit.
    pub(super) async fn export(
        &mut self,
        request: &pb::ExportNetworkRequest,
    ) -> Result<Box<Export>> {
        let selectors = self.plan.by_index("selectors", &request.selectors)?;
        self.check_memory(&memory::of_a_copy(&self.shards)).await?;
        self.wiring.prune(&self.plan);
        let mut orders = BTreeMap::new();
        for (key, body) in self.wiring.convolution_orders() {
            orders.insert(key, image::read(body, &self.wiring, &self.journal.store).await?);
        }
        let saved: Vec<_> =
            image::save(&self.plan, &mut self.shards).await?.into_values().collect();
        let settings = pb::CreateNetworkRequest {
            network: self.name.clone(),
            dt_ms: Some(self.plan.dt_ms()),
            seed: Some(self.plan.seed()),
            placement: self.plan.placement().into(),
            ephemeral: self.is_ephemeral,
            ..Default::default()
        };
        let opening =
            pb::ExportNetworkResponse { settings: Some(settings), selectors, commands: Vec::new() };
        Ok(Box::new(Export {
            opening,
            plan: self.plan.clone(),
            synapses: Synapses::new(&self.wiring, orders, &saved, request.graph_only),
            neurons: Neurons::new(&self.plan, saved, request.graph_only),
            shards: self.shards.fork().await?,
        }))
    }

    /// Stores a named checkpoint, which counts once its write is done.
    pub(super) async fn keep(
        &mut self,
        (name, key, pledge): (String, Key, Pledge),
    ) -> Result<(pb::CheckpointInfo, Synced)> {
        let mut snapshot = self.settled_snapshot(None).await?;
        if self.is_ephemeral {
            snapshot.gather(&self.journal.store).await?;
        }
        let info = snapshot.cover.info(&name)?;
        snapshot.cover.deed = pledge.deed(|| checkpoints::taken(&info));
        snapshot.cover.role = Role::Checkpoint { name, pieces: snapshot.pieces.clone() };
        Ok((info, self.cluster.durable.checkpoint(key, snapshot.into_checkpoint())))
    }

    /// Copies the shards where they are. The copy counts once its first write is done.
    pub(super) async fn fork(
        &mut self,
        (request, pledge): (pb::ForkNetworkRequest, Pledge),
    ) -> Result<((Handle, pb::Network), Synced)> {
        let is_ephemeral = request.ephemeral.unwrap_or(self.is_ephemeral);
        let (snapshot, shards) = persist!(self, self.copy(request.seed, is_ephemeral).await)?;
        let store = self.cluster.store(is_ephemeral).clone();
        let journal = Journal::new(store, self.cluster.new_key(), snapshot.cover.tally);
        let (mut copy, handle) =
            Self::new(&self.cluster, &request.name, self.plan.clone(), journal, is_ephemeral);
        (copy.shards, copy.wiring) = (shards, self.wiring.clone());
        if let Some(seed) = request.seed {
            let edit = copy.plan.reseed(seed);
            // If this loses the shards, the copy is rebuilt from the snapshot, which has the seed.
            let _ = copy.carry_out(edit).await;
        }
        let description = copy.describe();
        copy.deed = pledge.deed(|| Answer::ForkNetwork(description.clone()));
        let synced = copy.store_checkpoint(snapshot, Standing::default());
        copy.journal.begin_with(synced.clone());
        copy.launch();
        Ok(((handle, description), synced))
    }

    /// A snapshot and a copy of the very same shards, so that both name the same pieces.
    async fn copy(&mut self, seed: Option<u64>, is_ephemeral: bool) -> Result<(Snapshot, Shards)> {
        self.check_memory(&memory::of_a_copy(&self.shards)).await?;
        let mut snapshot = self.settled_snapshot(seed).await?;
        if is_ephemeral != self.is_ephemeral {
            snapshot.gather(&self.journal.store).await?;
        }
        Ok((snapshot, self.shards.fork().await?))
    }

    /// Builds the new content, stores it, and only then lets go of the old.
    pub(super) async fn replace(&mut self, replacement: Replacement) -> Result<pb::Network> {
        let Replacement { image, mut snapshot, pledge, answer, anew } = replacement;
        if anew.is_some() && self.journal.tally.neurons > 0 {
            let message =
                format!("network {:?} has neurons; empty it with DeleteNetwork first", self.name);
            return Err(Error::new(Kind::AlreadyExists, "network", message));
        }
        if self.cramp.is_some() {
            self.look_for_room(0).await?;
        }
        self.close_interrupted_call().await;
        self.commit();
        let built = self.build(Arc::new(image), &snapshot).await?;
        let is_ephemeral = anew.unwrap_or(self.is_ephemeral);
        let ending = match anew {
            Some(_) => format!("network {:?} was made anew", self.name),
            None => format!("the network was replaced at {} ms, which ended the run", self.now_ms),
        };
        let ending = Error::new(Kind::Aborted, "", ending);
        let standing = if anew.is_some() { Standing::default() } else { self.survivors(&ending) };
        let description = self.describe_built(&built, &standing.clock, is_ephemeral);
        let deed = pledge.deed(|| answer(description.clone()));
        (snapshot.cover.tally, snapshot.cover.deed) = (built.tally, deed.clone());
        self.store_replacement(snapshot, standing.clone(), is_ephemeral, built.tally).await?;

        (self.deed, self.is_ephemeral, self.is_stored) = (deed, is_ephemeral, true);
        (self.plan, self.wiring, self.shards) = (built.plan, built.wiring, built.shards);
        self.adopt(standing);
        let receipt = self.journal.receipt();
        match anew {
            Some(_) => self.observers.end_all(&receipt, &ending),
            None => self.observers.note_replacement(&receipt, &self.plan, self.now_ms, &ending),
        }
        self.take_up_shards();
        Ok(description)
    }

    /// What outlasts a Restore: the pace and the request ids, but no Run.
    fn survivors(&self, ending: &Error) -> Standing {
        let mut retries = self.retries.clone();
        for (claim, _) in retries.unfinished_runs() {
            retries.remember(claim.answered(Err(ending)));
        }
        let clock = Clock { speed: self.clock().speed, ..Clock::default() };
        Standing { clock, remembered: retries.storable(), progress: None }
    }

    fn describe_built(&self, built: &Built, clock: &Clock, ephemeral: bool) -> pb::Network {
        let mut description = pb::Network {
            network: self.name.clone(),
            groups: built.plan.groups(MAX_DESCRIBED_GROUPS),
            running: clock.speed.is_some(),
            speed: clock.speed.unwrap_or_default(),
            time_ms: built.plan.time_ms(built.tally.now),
            ephemeral,
            ..Default::default()
        };
        summary::set_content(&mut description, &built.plan, &built.tally);
        summary::set_nodes(&mut description, &built.shards);
        description
    }

    /// Begins a new journal, unless the write fails.
    async fn store_replacement(
        &mut self,
        snapshot: Snapshot,
        standing: Standing,
        is_ephemeral: bool,
        tally: Tally,
    ) -> Result<()> {
        self.journal.flush().await?;
        let (store, key) = (self.cluster.store(is_ephemeral).clone(), self.journal.key);
        let old = std::mem::replace(&mut self.journal, Journal::new(store, key, tally));
        let mut written = self.store_checkpoint(snapshot, standing).await;
        if written.is_ok() && is_ephemeral != self.is_ephemeral {
            written = old.store.remove(key).await;
        }
        if let Err(error) = &written {
            self.journal = old;
            // Only a full disk is sure to have kept the old content.
            if error.kind != Kind::Exhausted && self.is_stored {
                self.journal.abandon(error.clone());
            }
        }
        written
    }

    /// Builds beside the old shards, or in their place if memory requires. If that fails too, the
    /// old content comes back as after any loss.
    async fn build(&mut self, image: Arc<Image>, snapshot: &Snapshot) -> Result<Built> {
        let pieces = Store::volatile();
        let (ids, new_pieces) = (snapshot.pieces.clone(), snapshot.loose.clone());
        pieces.checkpoint(0, Checkpoint { pieces: ids, new_pieces, ..Default::default() }).await?;
        let mut tries = 1;
        loop {
            self.hosts.refresh(&self.cluster.members);
            let (shards, hosts) = (Shards::new(&self.cluster.members), self.hosts.hosts.clone());
            // In a task of its own, a panic over a crafted file harms nothing.
            let task = tokio::spawn(build(image.clone(), pieces.clone(), hosts, shards));
            let (error, was_lost) = match task.await.map_err(|_| task_panicked())? {
                Ok(built) => return Ok(built),
                Err(failure) => failure,
            };
            if was_lost && tries < self.cluster.settings.tries {
                tries += 1;
            } else if error.kind == Kind::Exhausted && memory::is_large(&self.shards) {
                self.drop_shards();
                tokio::time::sleep(FREEING).await;
            } else {
                return Err(error);
            }
        }
    }
}

/// An error comes with whether the shards were lost.
async fn build(
    image: Arc<Image>,
    pieces: Store,
    hosts: Vec<Host>,
    mut shards: Shards,
) -> std::result::Result<Built, (Error, bool)> {
    let built = async {
        let built = image::rebuild(&image, &pieces, &hosts, &mut shards).await?;
        shards.survey(image.now()).await.map(|()| built)
    };
    let (plan, wiring) = built.await.map_err(|error| (error, shards.check().is_err()))?;
    shards.release_memory();
    let tally = Tally::of(&plan, &shards, image.now());
    Ok(Built { plan, wiring, shards, tally })
}
