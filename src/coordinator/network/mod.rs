//! The task that owns one network.
//!
//! It alternates between moving the clock by one *horizon* and serving the calls that wait, so all
//! calls land between ticks, in one order. With nothing to do it sleeps, with no timer.

mod clock;
mod commands;
mod edit;
mod feed;
mod horizon;
pub(super) mod memory;
mod observers;
mod pace;
mod records;
mod rehearsal;
mod streams;
mod values;

use std::future;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{self, Instant};

use super::handle::{Caller, Handle, Job, Lane, Lanes, Status};
use super::limits::MAX_DESCRIBED_GROUPS;
use super::members::{HostView, Members};
use super::request::Answer;
use super::retries::Retries;
use super::shards::Shards;
use super::sync::lock;
use crate::error::{Error, Kind, Result};
use crate::image::Wiring;
use crate::plan::Plan;
use crate::proto::v1 as pb;
use clock::{Due, Started};
use horizon::Horizons;
use observers::Observers;

/// How long waiting calls are served before a moving clock gets its next turn.
const TURN: Duration = Duration::from_millis(2);

/// Breaks the cycle where serving one call serves others.
type Nested<'a, T> = Pin<Box<dyn Future<Output = Result<T>> + Send + 'a>>;

struct Network {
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
    observers: Observers,
    /// Notified when a stream's reader takes a message or leaves.
    readers: Arc<Notify>,
    /// The estimated growth since the nodes were last asked about their memory.
    unchecked_bytes: u64,
    retries: Retries,
    status: Arc<Status>,
    lanes: Lanes,
}

/// Starts the task of an empty network.
pub fn create(name: &str, plan: Plan, members: &Arc<Members>) -> Handle {
    let (network, handle) = Network::new(name, plan, Shards::new(members), 0);
    network.launch();
    handle
}

impl Network {
    fn new(name: &str, plan: Plan, shards: Shards, now: u64) -> (Self, Handle) {
        let status = Arc::new(Status::default());
        let (handle, lanes) = Handle::new(shards.id(), status.clone());
        let network = Self {
            name: name.into(),
            now_ms: plan.time_ms(now),
            plan,
            wiring: Wiring::default(),
            shards,
            hosts: HostView::default(),
            now,
            started: None,
            stopped_by: String::new(),
            horizons: Horizons::default(),
            observers: Observers::default(),
            readers: Arc::default(),
            unchecked_bytes: 0,
            retries: Retries::default(),
            status,
            lanes,
        };
        (network, handle)
    }

    fn launch(self) {
        self.publish();
        tokio::spawn(self.live());
    }

    async fn live(mut self) {
        let error = loop {
            if let Err(error) = self.take_turn().await {
                break error;
            }
        };
        if error.kind != Kind::Aborted && self.shards.members().check_open().is_ok() {
            tracing::error!(network = ?self.name, reason = ?error.message, "network failed");
        }
        self.status.ending.get_or_init(|| error.clone());
        self.observers.end_all(&error);
        drop(self.shards);
        self.lanes.close().await;
    }

    /// An error from here, or from any function that serves others, ends the network.
    async fn take_turn(&mut self) -> Result<()> {
        self.shards.check()?;
        self.drop_abandoned_streams();
        match self.free_ticks() {
            Due::Now(ticks) => self.run_freely(ticks).await?,
            Due::Later(until) => {
                if let Some(job) = self.wait(until, None).await? {
                    self.serve(job).await?;
                }
            }
        }
        self.serve_waiting(&[Lane::Queries, Lane::Commands]).await
    }

    /// Sleeps until a job arrives or anything else may have changed. While a `feeder`'s Pass or
    /// Stimulate is in progress, commands stay in their lane.
    async fn wait(
        &mut self,
        until: Option<Instant>,
        feeder: Option<&mut Caller<Answer>>,
    ) -> Result<Option<Job>> {
        let takes_commands = feeder.is_none();
        let cancelled = async {
            match feeder {
                Some(caller) => caller.closed().await,
                None => future::pending().await,
            }
        };
        let job = tokio::select! {
            biased;
            heard = self.shards.listen() => return heard.map(|()| None),
            job = self.lanes.queries.recv() => job,
            job = self.lanes.commands.recv(), if takes_commands => job,
            () = Self::woken(&self.readers, until) => return Ok(None),
            () = cancelled => return Ok(None),
        };
        let dropped = || Error::new(Kind::Aborted, "", "the network was replaced");
        job.map(Some).ok_or_else(|| self.shards.fail(dropped()))
    }

    async fn woken(readers: &Notify, until: Option<Instant>) {
        match until {
            Some(until) => time::timeout_at(until, readers.notified()).await.unwrap_or(()),
            None => readers.notified().await,
        }
    }

    fn has_jobs(&self) -> bool {
        !(self.lanes.commands.is_empty() && self.lanes.queries.is_empty())
    }

    /// Serves the lanes in rotation, for one turn. Jobs that arrive meanwhile wait for the next.
    async fn serve_waiting(&mut self, lanes: &[Lane]) -> Result<()> {
        let rounds = lanes.iter().map(|&lane| self.lanes.get(lane).len()).max().unwrap_or(0);
        if rounds == 0 {
            return Ok(());
        }
        let end = Instant::now() + TURN;
        for _ in 0..rounds {
            for &lane in lanes {
                if let Ok(job) = self.lanes.get(lane).try_recv() {
                    self.serve(job).await?;
                }
            }
            tokio::task::coop::consume_budget().await;
            if Instant::now() >= end {
                break;
            }
        }
        Ok(())
    }

    async fn serve(&mut self, job: Job) -> Result<()> {
        if let Err(error) = self.shards.check() {
            // The job's caller looks here once the job is dropped.
            return Err(self.status.ending.get_or_init(|| error).clone());
        }
        match job {
            Job::Command(request, mut caller) => {
                let answer = self.apply_once(&request, &mut caller).await;
                self.reply(caller, answer);
            }
            Job::Run(request, delivery, caller) => {
                let reader = self.open_run(*request, delivery);
                self.reply(caller, reader);
            }
            Job::Watch(request, caller) => {
                let reader = self.open_watch(&request);
                self.reply(caller, reader);
            }
            Job::ListNeurons(request, caller) => {
                self.reply(caller, self.plan.list_neurons(&request));
            }
            Job::ListSynapses(request, caller) => {
                let page = self.list_synapses(&request).await;
                self.reply(caller, page);
            }
            Job::Fork(request, caller) => {
                let copy = self.fork(&request).await;
                self.reply(caller, copy);
            }
            Job::Retire(caller) => {
                let retired = self.retire();
                self.reply(caller, retired);
            }
        }
        Ok(())
    }

    fn reply<T>(&self, caller: Caller<T>, reply: Result<T>) {
        self.publish();
        // A caller that has gone needs no reply.
        let _ = caller.send(reply);
    }

    async fn fork(&mut self, request: &pb::ForkNetworkRequest) -> Result<Handle> {
        let growth: Vec<_> = self.shards.occupied().map(|(host, bytes)| (host.id, bytes)).collect();
        self.check_memory(&growth).await?;
        let shards = self.shards.fork().await?;
        let (mut copy, handle) = Self::new(&request.name, self.plan.clone(), shards, self.now);
        copy.wiring = self.wiring.clone();
        if let Some(seed) = request.seed {
            let edit = copy.plan.reseed(seed);
            copy.carry_out(edit).await?;
        }
        copy.launch();
        Ok(handle)
    }

    fn retire(&mut self) -> Result<()> {
        let name = &self.name;
        if self.plan.neurons() > 0 {
            let message =
                format!("network {name:?} has neurons; empty it with DeleteNetwork first");
            return Err(Error::new(Kind::AlreadyExists, "network", message));
        }
        self.shards.fail(Error::new(Kind::Aborted, "", format!("network {name:?} was made anew")));
        Ok(())
    }

    /// Brings the summary up to date; in the usual case without allocating.
    fn publish(&self) {
        let mut summary = lock(&self.status.summary);
        summary.network.clone_from(&self.name);
        summary.dt_ms = self.plan.dt_ms();
        summary.seed = self.plan.seed();
        summary.set_placement(self.plan.placement());
        summary.time_ms = self.now_ms;
        summary.neurons = self.plan.neurons();
        summary.synapses = self.shards.synapses();
        summary.running = self.started.is_some() || self.observers.next_end().is_some();
        summary.speed = self.pace().map_or(0.0, |pace| pace.speed);
        summary.lag_ms = self.lag_ms();
        summary.error.clone_from(&self.stopped_by);
        let nodes = || self.shards.occupied().map(|(host, _)| &host.hello.name);
        if nodes().count() != summary.nodes.len()
            || nodes().any(|node| summary.nodes.binary_search(node).is_err())
        {
            summary.nodes = nodes().cloned().collect();
            summary.nodes.sort();
        }
    }

    fn describe(&self) -> pb::Network {
        self.publish();
        let groups = self.plan.groups(MAX_DESCRIBED_GROUPS);
        pb::Network { groups, ..lock(&self.status.summary).clone() }
    }
}
