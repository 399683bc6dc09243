//! The one function that applies a command.

use super::{Nested, Network, rehearsal};
use crate::coordinator::handle::Caller;
use crate::coordinator::request::{Answer, Request};
use crate::coordinator::retries::Attempt;
use crate::error::{Kind, Result};
use crate::proto::v1 as pb;

/// Where a command comes from.
pub enum Origin<'a> {
    Call(&'a mut Caller<Answer>),
    /// An Apply, which has checked it, and lets nothing come between or cut it short.
    Apply,
}

impl Network {
    /// Applies a call's command, unless its `request_id` shows it to be a retry.
    pub(super) async fn apply_once(
        &mut self,
        request: &Request,
        caller: &mut Caller<Answer>,
    ) -> Result<Answer> {
        let claim = match self.retries.begin(request)? {
            Attempt::First(claim) => claim,
            Attempt::Repeated(answer) => return Ok(*answer),
            Attempt::Early => unreachable!("a retry waits in the lane behind its first attempt"),
        };
        if let Request::Spawn(_) | Request::Apply(_) = request {
            self.hosts.refresh(self.shards.members());
        }
        let before = self.now;
        let answer = self.apply(request, Origin::Call(caller)).await;
        match &answer {
            Err(error) if error.kind != Kind::NonFinite && self.now == before => {
                self.retries.forget(claim);
            }
            _ => self.retries.remember(claim, &answer),
        }
        answer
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
            Request::Reset(_) => {
                self.edit(request, &origin).await?;
                self.rewind();
                Answer::Reset(pb::ResetResponse { previous_time_ms: time_ms })
            }
            Request::PassValues(pass) => {
                let outputs = self.feed(self.plan.pass(pass)?, origin).await?;
                let (start_ms, time_ms) = (time_ms, self.now_ms);
                Answer::PassValues(pb::PassResponse { time_ms, outputs, start_ms })
            }
            Request::Stimulate(stimulate) => {
                let outputs = self.feed(self.plan.stimulate(stimulate)?, origin).await?;
                let (start_ms, time_ms) = (time_ms, self.now_ms);
                Answer::Stimulate(pb::StimulateResponse { time_ms, outputs, start_ms })
            }
            Request::Read(read) => {
                let outputs = self.read(self.plan.read(read)?).await?;
                Answer::Read(pb::ReadResponse { time_ms, outputs })
            }
            Request::Start(start) => Answer::Start(self.start(start.speed)?),
            Request::Stop(_) => Answer::Stop(self.stop()),
            Request::GetNetwork(_) => Answer::GetNetwork(self.describe()),
            Request::Apply(apply) => Answer::Apply(self.apply_all(&apply.commands).await?),
            Request::Checkpoint(_) | Request::Restore(_) | Request::DeleteCheckpoint(_) => {
                return Err(crate::error::Error::invalid("", "checkpoints are not built yet"));
            }
            Request::Run(_)
            | Request::CreateNetwork(_)
            | Request::DeleteNetwork(_)
            | Request::ForkNetwork(_) => unreachable!("these do not arrive as commands"),
        })
    }

    fn apply_all<'a>(&'a mut self, commands: &'a [pb::Command]) -> Nested<'a, pb::ApplyResponse> {
        Box::pin(async move {
            let growth =
                rehearsal::rehearse(&mut self.plan, &self.name, self.now, &self.hosts, commands)?;
            self.check_memory(&growth).await?;
            let mut results = Vec::with_capacity(commands.len());
            for (index, request) in commands.iter().flat_map(|command| &command.kind).enumerate() {
                let answer = self.apply(request, Origin::Apply).await.map_err(|mut error| {
                    if error.kind == Kind::NonFinite {
                        error.message += ". The commands before this one took effect, no later one";
                    }
                    rehearsal::in_command(index, error)
                })?;
                results.push(pb::CommandResult { kind: Some(answer) });
                tokio::task::coop::consume_budget().await;
            }
            Ok(pb::ApplyResponse { results, time_ms: self.now_ms })
        })
    }
}
