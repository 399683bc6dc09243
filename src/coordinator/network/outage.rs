//! Deals with calls while a network has no shards, and cannot get any for now.

use std::collections::VecDeque;
use std::future;

use tokio::time::{self, Instant};

use super::recovery::Awaited;
use super::{Network, replay};
use crate::coordinator::jobs::{Job, Lane, Placed};
use crate::coordinator::limits::{LANE_CALLS, MAX_DESCRIBED_GROUPS};
use crate::coordinator::news::News;
use crate::coordinator::request::{Answer, Request};
use crate::coordinator::sync::lock;
use crate::error::{Error, Kind, Result};
use crate::proto::v1 as pb;
use crate::store::Synced;

pub enum Outage {
    /// The node of a pinned group may come back soon. Calls wait.
    Pin(String),
    /// No node can take the network. Open streams wait, and other calls fail.
    Stranded(Error),
    /// Rebuilding it has failed. All calls fail, but new content is taken.
    Failed(Error),
}

impl Outage {
    pub fn stranded(cause: &str) -> Self {
        let message = format!("the network is safe, but cannot be rebuilt yet: {cause}");
        Self::Stranded(Error::new(Kind::Unavailable, "", message))
    }

    fn reason(&self) -> String {
        match self {
            Self::Pin(node) => {
                format!("the network waits for node {node:?}, where a group is pinned")
            }
            Self::Stranded(error) | Self::Failed(error) => error.message.clone(),
        }
    }
}

impl Network {
    /// Returns at `until`, on `news` of the nodes, or once the network has new content.
    pub(super) async fn sit_out(
        &mut self,
        outage: &Outage,
        awaited: Awaited,
        until: Option<Instant>,
        mut news: Option<&mut News>,
    ) {
        let reason = outage.reason();
        if self.recovery.obstacle.is_empty() {
            tracing::warn!(network = ?self.name, ?reason, "network waits");
        }
        self.recovery.obstacle = reason;
        if awaited == Awaited::ByNobody {
            self.commit();
        }
        self.publish_whereabouts();
        let mut earlier = VecDeque::new();
        for lane in [Lane::Queries, Lane::Commands] {
            earlier.extend(self.lanes.get(lane).held.drain(..).map(|job| (lane, job)));
        }
        let mut groups = None;
        while self.recovery.is_under_way {
            let next = match earlier.pop_front() {
                None => self.next_arrival(outage, until, news.as_deref_mut()).await,
                next => next,
            };
            let Some((lane, job)) = next else { return };
            if let Some(job) = self.triage(job, outage, awaited, &mut groups).await {
                self.lanes.get(lane).held.push_back(job);
            }
        }
        earlier.into_iter().for_each(|(lane, job)| self.lanes.get(lane).held.push_back(job));
    }

    async fn next_arrival(
        &mut self,
        outage: &Outage,
        until: Option<Instant>,
        news: Option<&mut News>,
    ) -> Option<(Lane, Job)> {
        let (queries, commands) = (&mut self.lanes.queries, &mut self.lanes.commands);
        let takes_queries = queries.held.len() < LANE_CALLS;
        let takes_commands = commands.held.len() < LANE_CALLS && !matches!(outage, Outage::Pin(_));
        tokio::select! {
            biased;
            Some(()) = async { news?.changed().await; Some(()) } => None,
            () = time::sleep_until(until.unwrap_or_else(Instant::now)), if until.is_some() => None,
            Some(job) = queries.arrivals.recv(), if takes_queries => Some((Lane::Queries, job)),
            Some(job) = commands.arrivals.recv(), if takes_commands => Some((Lane::Commands, job)),
            else => future::pending().await,
        }
    }

    /// Answers a job, or gives it back to wait.
    async fn triage(
        &mut self,
        job: Job,
        outage: &Outage,
        awaited: Awaited,
        groups: &mut Option<Vec<pb::Group>>,
    ) -> Option<Job> {
        if job.waits_for_nodes() && !matches!(outage, Outage::Failed(_)) {
            return Some(job);
        }
        let is_free = awaited == Awaited::ByNobody && self.journal.failure().is_none();
        match (job, outage) {
            (Job::Command(request, caller), _) if matches!(*request, Request::GetNetwork(_)) => {
                if groups.is_none() {
                    match self.outline_groups().await {
                        Err(error) if error.kind == Kind::Unavailable => {
                            caller.send(Err(error), Synced::default());
                            return None;
                        }
                        // Of a damaged network, the summary's `error` is all there is to tell.
                        outline => *groups = Some(outline.unwrap_or_default()),
                    }
                }
                let (summary, synced) = lock(&self.status.summary).clone();
                let groups = groups.clone().unwrap_or_default();
                caller.send(Ok(Answer::GetNetwork(pb::Network { groups, ..summary })), synced);
            }
            (Job::Command(request, caller), _)
                if is_free && matches!(*request, Request::Stop(_)) =>
            {
                self.dispatch_nested(Job::Command(request, caller)).await;
            }
            (job @ Job::Replace(..), Outage::Failed(_)) => self.dispatch_nested(job).await,
            (Job::Move(_, caller), _) => caller.send(Ok(Placed::Fixed), Synced::default()),
            (Job::Rest(caller), _) => caller.send(Ok(()), Synced::default()),
            (job, Outage::Pin(_)) => return Some(job),
            (job, Outage::Stranded(error) | Outage::Failed(error)) => job.refuse(error.clone()),
        }
        None
    }

    /// The groups that are stored, on no node.
    async fn outline_groups(&self) -> Result<Vec<pb::Group>> {
        let (history, image) = self.read_stored().await?;
        let mut groups = replay::outline(&image, &history)?.groups(MAX_DESCRIBED_GROUPS);
        groups.iter_mut().for_each(|group| group.nodes.clear());
        Ok(groups)
    }
}
