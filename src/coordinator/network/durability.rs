//! When a network writes: its records, its automatic checkpoints, and nothing on a full disk.

use std::time::Duration;

use tokio::time::Instant;

use super::Network;
use super::journal::Backlog;
use crate::coordinator::image;
use crate::coordinator::retries::Remembered;
use crate::coordinator::snapshot::Snapshot;
use crate::coordinator::stored::{Clock, Entry, Role, SCRATCH, Standing, Tally};
use crate::error::{Error, Result};
use crate::store::{Checkpoint, PieceId, Synced};

/// How often a moving clock is written while a Watch, or else a Run, waits for that.
const WATCHED_INTERVAL: Duration = Duration::from_millis(5);
const RUN_INTERVAL: Duration = Duration::from_millis(20);
/// And while only ListNetworks could tell.
pub const UNWATCHED_INTERVAL: Duration = Duration::from_millis(250);

/// Automatic checkpoints take no more than about one part in this many of a network's time.
const WORK_PER_CAPTURE: u32 = 20;
/// And are no more than about one part in this many of the bytes of its records.
const BYTES_PER_CHECKPOINT: u64 = 2;
/// At a shutdown, one is taken for this small a part of the usual backlog.
const RESTING_PARTS: u32 = 20;
/// They are put off while the store has this much to write.
const BUSY_STORE_BYTES: u64 = 256 << 20;

/// The least that a full disk must take before writes are tried again, and how often a started
/// network looks.
const ROOM_BYTES: usize = 64 << 10;
const ROOM_INTERVAL: Duration = Duration::from_secs(1);

/// The network's last checkpoint.
#[derive(Default)]
pub struct LastCheckpoint {
    /// How long it stalled the network; unknown for one from before the coordinator started.
    pub stall: Option<Duration>,
    bytes: u64,
    /// Its write, and the pieces that are stored once that is done.
    writing: Option<(Synced, Vec<PieceId>)>,
}

impl LastCheckpoint {
    /// Unlike other synapses, plastic ones are state, and lengthen the next stall by about this.
    pub fn expect_plastic(&mut self, synapses: u64) {
        const NANOSECONDS_EACH: u64 = 20;
        *self.stall.get_or_insert_default() += Duration::from_nanos(NANOSECONDS_EACH * synapses);
    }
}

/// A write has failed, and none has been seen to succeed since.
pub struct Cramp {
    pub error: Error,
    next_look: Instant,
}

impl Cramp {
    pub fn new(error: Error) -> Self {
        Self { error, next_look: Instant::now() + ROOM_INTERVAL }
    }
}

impl Network {
    /// Adds to the journal a step that the shards have finished.
    pub(super) fn note_step(&mut self, entry: Entry) {
        self.journal.note(entry);
        self.journal.tally = Tally::of(&self.plan, &self.shards, self.now);
    }

    pub(super) fn remember(&mut self, call: Remembered) {
        self.journal.note(Entry::Remember(call.storable()));
        self.retries.remember(call);
    }

    /// Seals the journal, and lets the world know. Not in the middle of what must be atomic.
    pub(super) fn commit(&mut self) {
        let is_timed = self.journal.is_awaited() || self.started.is_some();
        self.journal.seal();
        self.publish();
        self.journal.settle_receipt();
        self.is_commit_urgent = false;
        if is_timed {
            self.journal.sealed_at = Instant::now();
        }
    }

    /// Whether a commit cannot wait until the task next looks, at `wake`; `None` may be never.
    /// With no stream open, commits are `unwatched` apart, or left to the end of the call.
    pub(super) fn is_commit_due(&self, wake: Option<Instant>, unwatched: Option<Duration>) -> bool {
        let interval = match (self.observers.is_watched(), self.observers.count()) {
            (true, _) => Some(WATCHED_INTERVAL),
            (false, 0) => unwatched,
            (false, _) => Some(RUN_INTERVAL),
        };
        let is_late = |interval| wake.is_none_or(|wake| wake >= self.journal.sealed_at + interval);
        self.is_commit_urgent || self.journal.is_unsealed() && interval.is_some_and(is_late)
    }

    /// Comes before each change, which will write about that many bytes. On a full disk it refuses
    /// the change here, where there is nothing to undo.
    pub(super) async fn admit(&mut self, bytes: impl FnOnce() -> usize) -> Result<()> {
        if self.cramp.is_some() {
            self.look_for_room(bytes()).await?;
        }
        if !self.is_stored {
            let snapshot = Snapshot::blank(&self.name, &self.plan).await?;
            self.store_checkpoint(snapshot, self.standing()).await?;
            self.is_stored = true;
        }
        self.journal.throttle().await;
        Ok(())
    }

    /// When a network that is paused by a full disk looks whether it can go on.
    pub(super) fn next_look_for_room(&self) -> Option<Instant> {
        self.started.as_ref().and(self.cramp.as_ref()).map(|cramp| cramp.next_look)
    }

    pub(super) async fn look_for_room(&mut self, bytes: usize) -> Result<()> {
        let (store, body) = (&self.journal.store, vec![0; bytes.max(ROOM_BYTES)].into());
        let written = store.checkpoint(SCRATCH, Checkpoint { body, ..Default::default() }).await;
        let _ = store.remove(SCRATCH).await;
        self.cramp = written.clone().err().map(Cramp::new);
        self.restart_pace();
        self.commit();
        written
    }

    pub(super) fn is_checkpoint_due(&mut self) -> bool {
        self.is_checkpoint_worth(1)
    }

    /// Whether the backlog has reached one in that many parts of what calls for a checkpoint.
    fn is_checkpoint_worth(&mut self, parts: u32) -> bool {
        let last = &mut self.last_checkpoint;
        if let Some((synced, pieces)) = last.writing.take_if(|(synced, _)| synced.is_done()) {
            match synced.result() {
                Some(Err(error)) => {
                    tracing::warn!(network = ?self.name, reason = ?error.message, "no checkpoint");
                }
                _ => self.wiring.confirm_stored(&pieces),
            }
        }
        let (Backlog { records, bytes, work }, settings) =
            (self.journal.backlog, &self.cluster.settings);
        let most_work = settings.replay_time.max(last.stall.unwrap_or_default() * WORK_PER_CAPTURE);
        let most_bytes = settings.replay_bytes.max(last.bytes * BYTES_PER_CHECKPOINT);
        (work * parts > most_work
            || bytes * u64::from(parts) > most_bytes
            || records >= settings.replay_records.max(1))
            && last.writing.is_none()
            && self.cramp.is_none()
            && self.journal.store.pending_bytes() < BUSY_STORE_BYTES
    }

    /// Replaces the history so far. If that fails the history stands, and so nobody need be told.
    pub(super) async fn checkpoint(&mut self) {
        self.commit();
        // Set first, so that a capture that fails is not tried again at once.
        self.journal.backlog = Backlog::default();
        self.last_checkpoint.stall.get_or_insert_default();
        let (began, shards) = (Instant::now(), self.shards.id());
        let Ok(snapshot) = self.capture(None).await else { return };
        if self.shards.id() == shards {
            self.last_checkpoint.stall = Some(began.elapsed());
        }
        drop(self.store_checkpoint(snapshot, self.standing()));
    }

    /// Takes a checkpoint if that would shorten the next start.
    pub(super) async fn rest(&mut self) {
        if !self.is_ephemeral && self.is_checkpoint_worth(RESTING_PARTS) {
            self.checkpoint().await;
        }
    }

    /// The network as it stands, or as it would with a new `seed`.
    pub(super) async fn capture(&mut self, seed: Option<u64>) -> Result<Snapshot> {
        let (image, loose) = persist!(self, {
            seed.into_iter().for_each(|seed| drop(self.plan.reseed(seed)));
            let captured =
                image::capture(&self.plan, &mut self.wiring, &mut self.shards, self.now).await;
            self.plan.rollback();
            captured
        })?;
        let tally = Tally { seed: seed.unwrap_or(self.plan.seed()), ..self.journal.tally };
        Snapshot::new(&self.name, &self.plan, tally, image, loose).await
    }

    /// Writes a snapshot under the network's own key.
    pub(super) fn store_checkpoint(
        &mut self,
        mut snapshot: Snapshot,
        standing: Standing,
    ) -> Synced {
        let image_bytes = snapshot.encoded_image().map_or(0, |image| image.len());
        let cover = &mut snapshot.cover;
        cover.network.clone_from(&self.name);
        cover.role = Role::Network(standing);
        cover.deed = cover.deed.take().or_else(|| self.deed.clone());
        let checkpoint = snapshot.into_checkpoint();
        let pieces = checkpoint.new_pieces.iter().map(|&(id, _)| id).collect();
        self.last_checkpoint.bytes = (image_bytes + checkpoint.body.len()) as u64;
        let synced = self.journal.store.checkpoint(self.journal.key, checkpoint);
        self.last_checkpoint.writing = Some((synced.clone(), pieces));
        synced
    }

    pub(super) fn standing(&self) -> Standing {
        let (remembered, progress) = (self.retries.storable(), self.progress.clone());
        Standing { clock: self.clock(), remembered, progress }
    }

    pub(super) fn clock(&self) -> Clock {
        Clock {
            speed: self.started.as_ref().map(|_| self.speed()),
            fault: self.started_fault(),
            stopped_by: self.stopped_by.clone(),
        }
    }

    /// Takes over what the store has, but for the neurons.
    pub(super) fn adopt(&mut self, standing: Standing) {
        let Standing { clock, remembered, progress } = standing;
        self.set_now(self.journal.tally.now);
        self.set_speed(clock.speed);
        self.set_started_fault(clock.fault);
        self.stopped_by = clock.stopped_by;
        self.retries = remembered.into_iter().collect();
        self.progress = progress;
        self.last_loss = None;
    }
}
