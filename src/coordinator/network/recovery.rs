//! Rebuilds a network from its history: after a node is lost, a write fails or the coordinator
//! starts, and to move it.
//!
//! Between steps, the journal says exactly what the shards have done. So a step that loses its
//! shards has them rebuilt and is then made again, and its caller notices only a pause.

use std::time::Duration;

use tokio::time::{self, Instant};

use super::durability::Cramp;
use super::journal::Journal;
use super::outage::Outage;
use super::{Nested, Network, replay};
use crate::coordinator::history::History;
use crate::coordinator::jobs::Placed;
use crate::coordinator::snapshot;
use crate::error::{Error, Kind, Result};
use crate::image::Image;
use crate::order::HostId;
use crate::plan;
use crate::proto::v1 as pb;

/// The pause between attempts doubles from the first to the longest.
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(8);
/// Closed shards give their memory back a little later, so a lack is believed only from this pause.
const BELIEVED_PAUSE: Duration = Duration::from_millis(400);
/// A failed network gets one more try after this long, and then ever more rarely.
const FIRST_QUARANTINE: Duration = Duration::from_secs(60);
const LONGEST_QUARANTINE: Duration = Duration::from_secs(86_400);

/// What waits for the rebuild.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Awaited {
    /// Only the calls in the lanes.
    ByNobody,
    /// A step, which cannot go on if what came before it is undone.
    ByStep,
}

#[derive(Default)]
pub struct Recovery {
    /// From the loss of the shards until new ones are ready.
    pub is_under_way: bool,
    /// What it waits for, or why it failed; else empty.
    pub obstacle: String,
    /// The nodes that hosted the lost shards; unknown after a restart.
    last_hosts: Option<Vec<(HostId, String)>>,
    /// Where the network is being moved.
    destination: Option<HostId>,
    /// Why no rebuild is tried for now.
    failure: Option<Error>,
    /// The length of the last quarantine, until a rebuild succeeds.
    quarantine: Option<Duration>,
}

impl Recovery {
    pub fn after_restart() -> Self {
        Self { is_under_way: true, ..Self::default() }
    }
}

/// Why an attempt came to nothing.
enum Setback {
    /// A write failed, and a step waits.
    Undone(Error),
    /// A pinned group's node may still come.
    Pin(String),
    NoNode,
    /// The new shards were lost too.
    Lost(Error),
    /// There is too little memory, or the disk does not answer.
    Lack(Error),
    /// Another attempt would do no better.
    Broken(Error),
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        match error.kind {
            Kind::Exhausted | Kind::Unavailable => Self::Lack(error),
            _ => Self::Broken(error),
        }
    }
}

impl Network {
    /// Whether the shards are there, and agree with what is or will be stored.
    pub(super) fn is_sound(&mut self) -> bool {
        self.shards.check().is_ok() && self.journal.failure().is_none()
    }

    /// Follows a step's error. `Ok` means that the step should be made again.
    pub(super) async fn recover_from(&mut self, error: Error, tries: &mut u32) -> Result<()> {
        if self.shards.check().is_ok() {
            return Err(error);
        }
        *tries += 1;
        if *tries >= self.cluster.settings.tries {
            return Err(self.given_up(&error));
        }
        self.recover(Awaited::ByStep).await
    }

    pub(super) fn given_up(&self, cause: &Error) -> Error {
        let message = format!(
            "this step was given up after it lost the network's shards {} times, the last time \
             because {}; see the nodes' logs",
            self.cluster.settings.tries, cause.message
        );
        tracing::error!(network = ?self.name, reason = ?cause.message, "step given up");
        Error::new(Kind::Internal, "", message)
    }

    /// Returns once the network is sound, however long that takes, or else with its shards lost.
    pub(super) fn recover(&mut self, awaited: Awaited) -> Nested<'_, ()> {
        Box::pin(async move {
            if let Some(failure) = &self.recovery.failure {
                return Err(failure.clone());
            }
            let began = Instant::now();
            self.drop_shards();
            self.rebuild(awaited, began + self.cluster.settings.pin_wait).await?;
            self.take_up_shards();
            self.cluster.members.activity.recoveries.inc();
            tracing::info!(network = ?self.name, took = ?began.elapsed(), "network rebuilt");
            Ok(())
        })
    }

    pub(super) fn drop_shards(&mut self) {
        if !self.recovery.is_under_way {
            if let Err(cause) = self.shards.check() {
                tracing::warn!(network = ?self.name, reason = ?cause.message, "shards lost");
            }
            let hosts = self.shards.occupied().map(|(host, _)| (host.id, host.hello.name.clone()));
            self.recovery.last_hosts = Some(hosts.collect());
            self.recovery.is_under_way = true;
        }
        self.shards.abandon();
        self.publish_whereabouts();
    }

    /// Goes on with new shards.
    pub(super) fn take_up_shards(&mut self) {
        self.recovery = Recovery::default();
        self.hosts.refresh(&self.cluster.members);
        self.observers.relocate(&self.plan);
        self.horizons.forget_cost();
        self.restart_pace();
        self.publish_whereabouts();
    }

    async fn rebuild(&mut self, awaited: Awaited, pin_deadline: Instant) -> Result<()> {
        let tries =
            if self.recovery.quarantine.is_some() { 1 } else { self.cluster.settings.tries };
        let (mut losses, mut pause) = (0, FIRST_PAUSE);
        loop {
            let mut news = self.cluster.members.news();
            let is_short = pause >= BELIEVED_PAUSE;
            let Err(setback) = self.attempt(awaited, pin_deadline, is_short).await else {
                return Ok(());
            };
            self.shards.abandon();
            self.set_now(self.journal.tally.now);
            let (outage, until) = match setback {
                Setback::Undone(error) => return Err(error),
                Setback::Broken(error) => return Err(self.give_up(&error.message)),
                Setback::Lost(error) if losses + 1 >= tries => {
                    let cause =
                        format!("each rebuild was lost, the last because {}", error.message);
                    return Err(self.give_up(&cause));
                }
                Setback::Lost(_) => {
                    // Nodes that go down together should cost one try, not one each.
                    time::sleep((FIRST_PAUSE * (1 << losses.min(8))).min(LONGEST_PAUSE)).await;
                    losses += 1;
                    continue;
                }
                Setback::Lack(_) if !is_short => {
                    time::sleep(pause).await;
                    pause *= 2;
                    continue;
                }
                Setback::Lack(error) => {
                    pause = (pause * 2).min(LONGEST_PAUSE);
                    (Outage::stranded(&error.message), Some(Instant::now() + pause))
                }
                Setback::NoNode => {
                    let cause = "no node is in service; start one with `neurond node`";
                    (Outage::stranded(cause), None)
                }
                Setback::Pin(node) => (Outage::Pin(node), Some(pin_deadline)),
            };
            self.sit_out(&outage, awaited, until, Some(&mut news)).await;
        }
    }

    async fn attempt(
        &mut self,
        awaited: Awaited,
        pin_deadline: Instant,
        is_short: bool,
    ) -> std::result::Result<(), Setback> {
        match self.journal.flush().await {
            Err(error) if awaited == Awaited::ByStep => return Err(Setback::Undone(error)),
            Err(error) => self.revert(error).await?,
            Ok(()) => {}
        }
        let cluster = self.cluster.clone();
        let has_no_node = || cluster.members.in_service().is_empty();
        if self.journal.tally.neurons > 0 && has_no_node() {
            return Err(Setback::NoNode);
        }
        cluster.members.settled(cluster.settings.settle).await;
        let _turn = cluster.rebuilds.acquire().await;
        let (mut history, image) = self.read_stored().await?;
        self.journal.complete(&mut history);
        if Instant::now() < pin_deadline
            && let Some(node) = self.missing_pin(&history, &image)
        {
            return Err(Setback::Pin(node));
        }
        let mut lack = None;
        for hosts in self.placements(is_short) {
            let Err(error) = self.replay(&image, &history, &hosts).await else { return Ok(()) };
            match (self.shards.check(), error.kind) {
                (Err(loss), _) => return Err(Setback::Lost(loss)),
                (_, Kind::Exhausted) => lack = lack.or(Some(error)),
                (_, Kind::Unavailable) if hosts.is_empty() => return Err(Setback::NoNode),
                _ => return Err(error.into()),
            }
        }
        Err(Setback::Lack(lack.expect("there is always one placement")))
    }

    pub(super) async fn read_stored(&self) -> Result<(History, Image)> {
        let history = History::load(&self.journal.store, self.journal.key).await?;
        let encoded = self.journal.store.piece(history.cover.image).await?;
        Ok((history, snapshot::decode_image(encoded).await?))
    }

    /// Forgets all that a failed write has kept from being stored.
    async fn revert(&mut self, error: Error) -> Result<()> {
        self.journal.abandon(error.clone());
        self.observers.undo(&error);
        let (store, key) = (self.journal.store.clone(), self.journal.key);
        let history = History::load(&store, key).await?;
        tracing::warn!(network = ?self.name, reason = ?error.message, "unstored changes undone");
        let backlog = self.journal.backlog;
        self.journal = Journal::new(store, key, history.cover.tally);
        self.journal.backlog = backlog;
        self.plan = history.cover.blank_plan()?;
        self.adopt(history.standing);
        self.cramp = Some(Cramp::new(error));
        self.commit();
        Ok(())
    }

    /// A node that a group is pinned to, and was on until now, but that is not connected.
    fn missing_pin(&self, history: &History, image: &Image) -> Option<String> {
        let is_missing = |node: &String| {
            let last_hosts = self.recovery.last_hosts.as_ref();
            last_hosts.is_none_or(|hosts| hosts.iter().any(|(_, name)| name == node))
                && self.cluster.members.named(node).is_none()
        };
        image.pins().into_iter().chain(history.pins()).find(is_missing)?;
        // The group may have been terminated since.
        replay::outline(image, history).ok()?.pins().into_iter().find(is_missing)
    }

    /// The sets of nodes to try. When memory `is_short`, there are others than the best.
    fn placements(&self, is_short: bool) -> Vec<Vec<plan::Host>> {
        let members = &self.cluster.members;
        let serving: Vec<_> = members.in_service().iter().map(|host| host.for_plan()).collect();
        let destination = serving.iter().find(|host| Some(host.id) == self.recovery.destination);
        if !is_short {
            return vec![destination.map_or_else(|| serving.clone(), |host| vec![host.clone()])];
        }
        let mut placements = vec![serving.clone()];
        if serving.len() > 1 {
            placements.extend(serving.into_iter().map(|host| vec![host]));
        }
        let last =
            self.recovery.last_hosts.iter().flatten().filter_map(|&(id, _)| members.host(id));
        let last: Vec<_> = last.map(|host| host.for_plan()).collect();
        placements.extend((!last.is_empty()).then_some(last));
        placements
    }

    fn give_up(&mut self, cause: &str) -> Error {
        tracing::error!(network = ?self.name, reason = ?cause, "network failed");
        let message = format!(
            "the network cannot be rebuilt: {cause}; it is tried again later, or Restore or delete it"
        );
        self.recovery.failure.insert(Error::new(Kind::Internal, "", message)).clone()
    }

    /// Refuses calls for a while, so that a network which kills its nodes does not do so for ever.
    pub(super) async fn quarantine(&mut self, failure: Error) {
        let length = self.recovery.quarantine.map_or(FIRST_QUARANTINE, |last| last * 4);
        let length = *self.recovery.quarantine.insert(length.min(LONGEST_QUARANTINE));
        self.observers.end_all(&self.journal.receipt(), &failure);
        if let Err(error) = self.journal.flush().await {
            // A Restore needs a journal that takes records. The next rebuild tries again.
            let _ = self.revert(error).await;
        }
        let until = Some(Instant::now() + length);
        self.sit_out(&Outage::Failed(failure), Awaited::ByNobody, until, None).await;
        self.recovery.failure = None;
    }

    /// Moves to that node; or off a draining node, onto a new one, or a pinned group home.
    pub(super) async fn relocate(&mut self, destination: Option<HostId>) -> Result<Placed> {
        self.hosts.refresh(&self.cluster.members);
        let hosts = &self.hosts.hosts;
        let is_misplaced =
            !self.shards.draining_hosts().is_empty() || !self.plan.is_well_placed(hosts);
        if !hosts.is_empty() && (is_misplaced || destination.is_some() && self.is_movable()) {
            let to_leave = self.shards.draining_hosts();
            if self.cramp.is_none() {
                self.checkpoint().await;
            }
            self.recovery.destination = destination.filter(|_| self.is_movable());
            self.recover(Awaited::ByStep).await?;
            if self.shards.draining_hosts().iter().any(|host| to_leave.contains(host)) {
                return Ok(Placed::Stuck);
            }
        }
        Ok(if self.is_movable() { Placed::Movable } else { Placed::Fixed })
    }

    fn is_movable(&self) -> bool {
        self.plan.placement() == pb::Placement::Auto
            && self.shards.occupied().count() == 1
            && self.plan.pins().is_empty()
    }
}
