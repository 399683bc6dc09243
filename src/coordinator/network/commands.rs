//! The one function that applies a command.

use prost::Message;

use super::{Nested, Network, rehearsal};
use crate::coordinator::aside::apart_if_large;
use crate::coordinator::jobs::Caller;
use crate::coordinator::request::{Answer, Request};
use crate::coordinator::retries::{Attempt, Claim};
use crate::error::{Kind, Result};
use crate::order::HostId;
use crate::proto::v1 as pb;

/// The most room on a full disk that is asked for a call with samples, whose values may not be kept.
const FEED_BYTES: usize = 1 << 20;

/// Where a command comes from.
pub enum Origin<'a> {
    Call {
        caller: &'a mut Caller<Answer>,
        claim: Option<&'a Claim>,
    },
    /// An Apply, which has checked it, and lets nothing come between or cut it short.
    Apply,
}

impl Network {
    /// Applies a call's command, unless its `request_id` shows it to be a retry. The reply is
    /// remembered in the same record as the effect.
    pub(super) async fn apply_once(
        &mut self,
        request: &Request,
        caller: &mut Caller<Answer>,
    ) -> Result<Answer> {
        let claim = Claim::of(request)?;
        if let Attempt::Repeated(answer) = self.retries.classify(claim.as_ref())? {
            return Ok(*answer);
        }
        self.prepare_for(request, claim.as_ref()).await?;
        let before = self.journal.entries;
        let answer = self.apply(request, Origin::Call { caller, claim: claim.as_ref() }).await;
        if let Some(claim) = claim.filter(|_| answer.is_ok() || self.journal.entries != before) {
            self.remember(claim.answered(answer.as_ref()));
        }
        answer
    }

    async fn prepare_for(&mut self, request: &Request, claim: Option<&Claim>) -> Result<()> {
        let most_bytes = match request {
            Request::Read(_) | Request::GetNetwork(_) => return Ok(()),
            Request::PassValues(_) | Request::Stimulate(_) | Request::Train(_) => FEED_BYTES,
            _ => usize::MAX,
        };
        let interrupted = self.progress.as_ref().and_then(|progress| progress.claim.as_ref());
        let resumes = match claim.zip(interrupted).filter(|(claim, first)| claim.id == first.id) {
            Some((claim, first)) => claim.check_repeats(first).map(|()| true)?,
            None => false,
        };
        self.admit(|| request.encoded_len().min(most_bytes)).await?;
        // A Stop may come in the middle of a feed, and does not disturb it.
        if !resumes && !matches!(request, Request::Stop(_)) {
            self.close_interrupted_call().await;
        }
        if let Request::Spawn(_) | Request::Apply(_) = request {
            self.hosts.refresh(&self.cluster.members);
        }
        Ok(())
    }

    async fn apply(&mut self, request: &Request, origin: Origin<'_>) -> Result<Answer> {
        let time_ms = self.now_ms;
        Ok(match request {
            Request::Spawn(_) => {
                let group = self.edit(request, &origin).await?.group;
                Answer::Spawn(pb::SpawnResponse { group, time_ms })
            }
            Request::Connect(_) => {
                let made = self.edit(request, &origin).await?.synapses;
                let synapses = made.try_into().unwrap_or(u32::MAX);
                Answer::Connect(pb::ConnectResponse { synapses, time_ms })
            }
            Request::Disconnect(_) => {
                let synapses = self.edit(request, &origin).await?.synapses;
                Answer::Disconnect(pb::DisconnectResponse { synapses, time_ms })
            }
            Request::Update(_) => {
                let edited = self.edit(request, &origin).await?;
                let (neurons, synapses) = (edited.neurons, edited.synapses);
                Answer::Update(pb::UpdateResponse { neurons, synapses, time_ms })
            }
            Request::Terminate(_) => {
                let edited = self.edit(request, &origin).await?;
                let (neurons, synapses) = (edited.neurons, edited.synapses);
                Answer::Terminate(pb::TerminateResponse { neurons, synapses, time_ms })
            }
            Request::Reward(_) => {
                let synapses = self.edit(request, &origin).await?.synapses;
                Answer::Reward(pb::RewardResponse { synapses, time_ms })
            }
            Request::Train(train) => {
                let Origin::Call { caller, claim } = origin else {
                    unreachable!("not in an Apply")
                };
                Answer::Train(self.train(train, caller, claim).await?)
            }
            Request::Reset(_) => {
                self.edit(request, &origin).await?;
                Answer::Reset(pb::ResetResponse { previous_time_ms: time_ms })
            }
            Request::PassValues(pass) => {
                let (start_ms, outputs) = self.feed(self.plan.pass(pass)?, origin).await?;
                Answer::PassValues(pb::PassResponse { time_ms: self.now_ms, outputs, start_ms })
            }
            Request::Stimulate(stimulate) => {
                let (start_ms, outputs) =
                    self.feed(self.plan.stimulate(stimulate)?, origin).await?;
                Answer::Stimulate(pb::StimulateResponse { time_ms: self.now_ms, outputs, start_ms })
            }
            Request::Read(read) => {
                let outputs = persist!(self, self.read(&self.plan.read(read)?).await)?;
                Answer::Read(pb::ReadResponse { time_ms, outputs })
            }
            Request::Start(start) => Answer::Start(self.start(start.speed)?),
            Request::Stop(_) => Answer::Stop(self.stop()),
            Request::GetNetwork(request) if request.details => {
                Answer::GetNetwork(Box::pin(self.describe_in_detail()).await?)
            }
            Request::GetNetwork(_) => Answer::GetNetwork(self.describe()),
            Request::Apply(apply) => Answer::Apply(self.apply_all(&apply.commands).await?),
            Request::Run(_)
            | Request::CreateNetwork(_)
            | Request::DeleteNetwork(_)
            | Request::ForkNetwork(_)
            | Request::Checkpoint(_)
            | Request::Restore(_)
            | Request::DeleteCheckpoint(_) => unreachable!("these do not arrive as commands"),
        })
    }

    fn apply_all<'a>(&'a mut self, commands: &'a [pb::Command]) -> Nested<'a, pb::ApplyResponse> {
        Box::pin(async move {
            persist!(self, {
                let growth = self.rehearse(commands)?;
                self.check_memory(&growth).await
            })?;
            // From here on the draft holds this call alone.
            self.commit();
            let mut results = Vec::with_capacity(commands.len());
            for (index, request) in commands.iter().flat_map(|command| &command.kind).enumerate() {
                let answer = self.apply(request, Origin::Apply).await.map_err(|mut error| {
                    if error.kind == Kind::NonFinite {
                        error.message += ". The commands before this one took effect, no later one";
                    } else {
                        self.journal.abandon(error.clone());
                    }
                    rehearsal::in_command(index, error)
                })?;
                results.push(pb::CommandResult { kind: Some(answer) });
                tokio::task::coop::consume_budget().await;
            }
            Ok(pb::ApplyResponse { results, time_ms: self.now_ms })
        })
    }

    fn rehearse(&mut self, commands: &[pb::Command]) -> Result<Vec<(HostId, u64)>> {
        apart_if_large(commands.iter().map(Message::encoded_len).sum(), || {
            rehearsal::rehearse(&mut self.plan, &self.name, self.now, &self.hosts.hosts, commands)
        })
    }
}
