//! The task that owns one network.
//!
//! It alternates between moving the clock by one *horizon* and serving the calls that wait, so all
//! calls land between ticks, in one order. With nothing to do it sleeps, with no timer. It does not
//! wait for its records to be synced: each reply takes along the write that it must wait for.

/// Makes a step on the shards, again on new ones if they are lost meanwhile. The step may change
/// the plan and the shards before it fails, since both are rebuilt, but nothing else.
macro_rules! persist {
    ($network:ident, $step:expr) => {{
        let mut tries = 0;
        loop {
            let result = match $network.shards.check() {
                Ok(()) => $step,
                Err(error) => Err(error),
            };
            let error = match result {
                Ok(done) => break Ok(done),
                Err(error) => error,
            };
            if let Err(error) = $network.recover_from(error, &mut tries).await {
                break Err(error);
            }
        }
    }};
}

mod clock;
mod commands;
mod copies;
mod dispatch;
mod durability;
mod edit;
mod feed;
mod feeding;
mod horizon;
mod journal;
mod observers;
mod outage;
mod pace;
mod progress;
mod records;
mod recovery;
mod rehearsal;
mod replay;
mod started;
mod streams;
mod summary;
mod training;
mod values;

use std::future;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{self, Instant};

use super::cluster::Cluster;
use super::handle::{Handle, Status};
use super::history::History;
use super::jobs::{Audience, Caller, Job, Lane, Lanes, Replacement};
use super::members::HostView;
use super::memory;
use super::request::Answer;
use super::retries::Retries;
use super::shards::Shards;
use super::stored::{Deed, Progress, Tally};
use crate::error::Result;
use crate::image::Wiring;
use crate::order::HostId;
use crate::plan::Plan;
use crate::proto::v1 as pb;
use crate::store::Key;
use clock::Due;
use durability::{Cramp, LastCheckpoint, UNWATCHED_INTERVAL};
use horizon::Horizons;
use journal::{Backlog, Journal};
use observers::Observers;
use recovery::{Awaited, Recovery};
use started::Started;

/// How long waiting calls are served before a moving clock gets its next turn.
const TURN: Duration = Duration::from_millis(2);

/// Breaks the cycle where serving one call serves others.
type Nested<'a, T> = Pin<Box<dyn Future<Output = Result<T>> + Send + 'a>>;

struct Network {
    cluster: Arc<Cluster>,
    name: String,
    plan: Plan,
    wiring: Wiring,
    shards: Shards,
    hosts: HostView,
    /// The finished ticks, and the time that they make.
    now: u64,
    now_ms: f64,
    started: Option<Started>,
    /// Why it last stopped by itself.
    stopped_by: String,
    horizons: Horizons,
    /// The horizons in a row, of Runs or Start, that have lost the shards.
    lost_horizons: u32,
    observers: Observers,
    /// Notified when a stream's reader takes a message or leaves.
    readers: Arc<Notify>,
    retries: Retries,
    /// Of a Pass, Stimulate or Train that is partly written: one in progress, or one that a restart or a
    /// failed write interrupted.
    progress: Option<Progress>,
    /// Where the epochs of the Train in progress are told, if anywhere.
    audience: Option<Audience>,
    /// While a Train is in progress, the clock takes turns with it.
    is_training: bool,
    /// The count of epochs after the last that this task saw, and its loss. It is not stored.
    last_loss: Option<(u64, f64)>,
    journal: Journal,
    is_ephemeral: bool,
    /// Whether its key exists, which for `default` waits for the first change.
    is_stored: bool,
    /// Something has ended, and its stream waits for the next commit.
    is_commit_urgent: bool,
    last_checkpoint: LastCheckpoint,
    /// The call that gave it its content.
    deed: Option<Deed>,
    cramp: Option<Cramp>,
    recovery: Recovery,
    status: Arc<Status>,
    lanes: Lanes,
}

/// Starts the task of an empty network, which is stored when it is first changed.
pub fn launch_unstored(cluster: &Arc<Cluster>, name: &str, plan: Plan) -> Handle {
    let (network, handle) = Network::unstored(cluster, name, plan, false);
    network.launch();
    handle
}

/// Builds and stores a new network, and starts its task.
pub async fn launch_new(
    cluster: &Arc<Cluster>,
    name: &str,
    is_ephemeral: bool,
    content: Replacement,
) -> Result<(Handle, pb::Network)> {
    let plan = content.snapshot.cover.blank_plan()?;
    let (mut network, handle) = Network::unstored(cluster, name, plan, is_ephemeral);
    let description = network.replace(content).await?;
    network.launch();
    Ok((handle, description))
}

/// Starts the task of a network from before a restart, which then rebuilds it.
pub fn launch_stored(cluster: &Arc<Cluster>, key: Key, history: History) -> Result<Handle> {
    let History { cover, standing, records, bytes, .. } = history;
    let mut journal = Journal::new(cluster.durable.clone(), key, cover.tally);
    journal.backlog = Backlog { records, bytes, ..Default::default() };
    let (mut network, handle) =
        Network::new(cluster, &cover.network, cover.blank_plan()?, journal, false);
    network.adopt(standing);
    (network.deed, network.recovery) = (cover.deed, Recovery::after_restart());
    network.shards.abandon();
    network.launch();
    Ok(handle)
}

impl Network {
    fn new(
        cluster: &Arc<Cluster>,
        name: &str,
        plan: Plan,
        journal: Journal,
        is_ephemeral: bool,
    ) -> (Self, Handle) {
        let status = Arc::new(Status::new(cluster.members.lifetime()));
        let (handle, lanes) = Handle::new(journal.key, status.clone());
        let network = Self {
            cluster: cluster.clone(),
            name: name.into(),
            now: journal.tally.now,
            now_ms: plan.time_ms(journal.tally.now),
            plan,
            wiring: Wiring::default(),
            shards: Shards::new(&cluster.members),
            hosts: HostView::default(),
            started: None,
            stopped_by: String::new(),
            horizons: Horizons::default(),
            lost_horizons: 0,
            observers: Observers::default(),
            readers: Arc::default(),
            retries: Retries::default(),
            progress: None,
            audience: None,
            is_training: false,
            last_loss: None,
            journal,
            is_ephemeral,
            is_stored: true,
            is_commit_urgent: false,
            last_checkpoint: LastCheckpoint::default(),
            deed: None,
            cramp: None,
            recovery: Recovery::default(),
            status,
            lanes,
        };
        (network, handle)
    }

    fn unstored(cluster: &Arc<Cluster>, name: &str, plan: Plan, ephemeral: bool) -> (Self, Handle) {
        let store = cluster.store(ephemeral).clone();
        let journal = Journal::new(store, cluster.new_key(), Tally::blank(&plan));
        let (mut network, handle) = Self::new(cluster, name, plan, journal, ephemeral);
        network.is_stored = false;
        (network, handle)
    }

    fn launch(mut self) {
        self.commit();
        tokio::spawn(self.live());
    }

    /// The end may come in the middle of anything: what is not sealed has been told to nobody.
    async fn live(mut self) {
        let status = self.status.clone();
        tokio::select! {
            biased;
            () = status.end.cancelled() => {}
            () = async { loop { self.take_turn().await } } => {}
        }
        let error = status.ending();
        self.journal.abandon(error.clone());
        self.observers.end_all(&Default::default(), &error);
        drop(self.shards);
        self.lanes.close().await;
    }

    async fn take_turn(&mut self) {
        if !self.is_sound()
            && let Err(failure) = self.recover(Awaited::ByNobody).await
        {
            return Box::pin(self.quarantine(failure)).await;
        }
        self.drop_abandoned_streams();
        if self.next_look_for_room().is_some_and(|due| due <= Instant::now()) {
            let _ = self.look_for_room(0).await;
        }
        match self.free_ticks() {
            Due::Now(_) if self.progress.as_ref().is_some_and(|it| !it.is_of_training()) => {
                self.close_interrupted_call().await;
            }
            Due::Now(ticks) => self.run_freely(ticks).await,
            Due::Later(until) => {
                self.commit_if_due(until);
                if let Some((lane, job)) = self.wait(until, None).await {
                    self.serve(lane, job).await;
                }
            }
        }
        if self.is_commit_urgent || self.journal.is_unsealed() {
            self.commit_if_due(Some(Instant::now()));
            self.journal.throttle().await;
        }
        self.serve_waiting(&[Lane::Queries, Lane::Commands]).await;
        if self.is_checkpoint_due() && self.is_sound() {
            Box::pin(self.checkpoint()).await;
        }
    }

    fn commit_if_due(&mut self, wake: Option<Instant>) {
        if self.is_commit_due(wake, Some(UNWATCHED_INTERVAL)) {
            self.commit();
        }
    }

    /// Sleeps until a job arrives or anything else may have changed. While a `feeder`'s Pass or
    /// Stimulate is in progress, commands stay in their lane.
    async fn wait(
        &mut self,
        until: Option<Instant>,
        feeder: Option<&mut Caller<Answer>>,
    ) -> Option<(Lane, Job)> {
        let takes_commands = feeder.is_none();
        let cancelled = async {
            match feeder {
                Some(caller) => caller.gone().await,
                None => future::pending().await,
            }
        };
        tokio::select! {
            biased;
            _ = self.shards.listen() => None,
            Some(job) = self.lanes.queries.next() => Some((Lane::Queries, job)),
            Some(job) = self.lanes.commands.next(), if takes_commands => Some((Lane::Commands, job)),
            Err(_) = self.journal.last_write().clone() => None,
            () = Self::woken(&self.readers, until) => None,
            () = cancelled => None,
        }
    }

    async fn woken(readers: &Notify, until: Option<Instant>) {
        match until {
            Some(until) => time::timeout_at(until, readers.notified()).await.unwrap_or(()),
            None => readers.notified().await,
        }
    }

    fn has_jobs(&self) -> bool {
        self.lanes.commands.waiting() + self.lanes.queries.waiting() > 0
    }

    /// Serves the lanes in rotation, for one turn. Jobs that arrive meanwhile wait for the next.
    async fn serve_waiting(&mut self, lanes: &[Lane]) {
        let rounds = lanes.iter().map(|&lane| self.lanes.get(lane).waiting()).max().unwrap_or(0);
        if rounds == 0 {
            return;
        }
        let end = Instant::now() + TURN;
        for _ in 0..rounds {
            for &lane in lanes {
                if let Some(job) = self.lanes.get(lane).take()
                    && !self.serve(lane, job).await
                {
                    return;
                }
            }
            tokio::task::coop::consume_budget().await;
            if Instant::now() >= end || self.is_checkpoint_due() {
                break;
            }
        }
    }

    /// Returns false, and leaves the job in its lane, if the network must recover first.
    async fn serve(&mut self, lane: Lane, job: Job) -> bool {
        if !self.is_sound() {
            self.lanes.get(lane).held.push_front(job);
            return false;
        }
        self.dispatch(job).await;
        true
    }

    async fn check_memory(&mut self, growth: &[(HostId, u64)]) -> Result<()> {
        memory::admit(&mut self.shards, growth).await
    }

    fn set_now(&mut self, now: u64) {
        (self.now, self.now_ms) = (now, self.plan.time_ms(now));
    }
}
