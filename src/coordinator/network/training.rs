//! Train: one shard works on a copy of the neurons, and now and then the network takes its result.
//!
//! Only results are logged, never samples. If the shards are lost, the copy is made again from the
//! last result, and repeats the same epochs.

use std::time::Duration;

use tokio::time::Instant;

use super::clock::Due;
use super::recovery::Awaited;
use super::{Nested, Network};
use crate::coordinator::aside::apart_if_large;
use crate::coordinator::image;
use crate::coordinator::jobs::{Caller, Lane};
use crate::coordinator::request::Answer;
use crate::coordinator::retries::Claim;
use crate::coordinator::stored::{self, Entry, Progress};
use crate::error::{Error, Kind, Result};
use crate::image::Wiring;
use crate::link::NetworkId;
use crate::order::training::{Epoch, Learn, Learnt, Lesson};
use crate::order::{Order, Reply, ShardId};
use crate::plan::{Course, regimen};
use crate::proto::v1 as pb;

/// The least time between two results, and the most of the time that taking them may cost.
const LESSON_INTERVAL: Duration = Duration::from_millis(100);
const WORK_PER_LESSON: u32 = 20;
/// The values, and the targets, in one order.
const VALUES_AT_ONCE: usize = 1 << 20;

struct Training<'a> {
    request: &'a pb::TrainRequest,
    /// The network's count of epochs when the call began.
    start: u64,
    ceiling: Option<f32>,
    /// The trainer's shard, and the id of the shards that this is true of.
    trainer: Option<(ShardId, NetworkId)>,
    /// The times that it was made since the last result.
    attempts: u32,
    /// Finished, and not yet in the network.
    epochs: Vec<Epoch>,
    has_diverged: bool,
}

impl Training<'_> {
    fn end(&self) -> u64 {
        self.start + u64::from(self.request.epochs.unwrap_or(1))
    }
}

impl Network {
    /// Returns the last epoch's message.
    pub(super) fn train<'a>(
        &'a mut self,
        request: &'a pb::TrainRequest,
        caller: &'a mut Caller<Answer>,
        claim: Option<&'a Claim>,
    ) -> Nested<'a, pb::TrainResponse> {
        Box::pin(async move {
            let (start, ceiling) = self
                .progress
                .as_ref()
                .map_or((self.plan.epochs(), None), |it| (it.start, it.ceiling));
            let (trainer, attempts, epochs, has_diverged) = Default::default();
            let mut training =
                Training { request, start, ceiling, trainer, attempts, epochs, has_diverged };
            self.is_training = true;
            let ending = self.train_to_the_end(&mut training, caller, claim).await;
            self.is_training = false;
            if let Some((shard, _)) = training.trainer.filter(|it| it.1 == self.shards.id()) {
                // If the shards are lost, so is the trainer.
                let _ = self.instruct(shard, Learn::End).await;
            }
            self.end_progress();
            ending
        })
    }

    async fn train_to_the_end(
        &mut self,
        training: &mut Training<'_>,
        caller: &Caller<Answer>,
        claim: Option<&Claim>,
    ) -> Result<pb::TrainResponse> {
        let mut lesson_due = Instant::now() + LESSON_INTERVAL;
        loop {
            if !self.is_sound() {
                self.recover(Awaited::ByStep).await?;
            }
            let is_cancelled = caller.is_gone();
            let lesson = persist!(
                self,
                self.work(training, is_cancelled || Instant::now() >= lesson_due).await
            )?;
            let began = Instant::now();
            let mut messages = match lesson {
                Some(lesson) => self.take_lesson(training, lesson).await?,
                None => Vec::new(),
            };
            if self.plan.epochs() == training.end() {
                // The last message is the reply, and is sealed along with the request's id.
                let last = messages.pop().expect("the last epoch has just landed");
                self.tell_audience(messages, false);
                return Ok(pb::TrainResponse { done: true, ..last });
            }
            let epoch = self.plan.epochs() - training.start;
            if training.has_diverged || is_cancelled {
                self.tell_audience(messages, false);
                return Err(match training.has_diverged {
                    true => diverged_after(epoch),
                    false => cut_short("was cancelled", epoch),
                });
            }
            if !messages.is_empty() {
                if claim.is_some() {
                    let (claim, start, ceiling) =
                        (claim.cloned(), training.start, training.ceiling);
                    self.progress =
                        Some(Progress { claim, start, outputs: None, fault: None, ceiling });
                    self.journal.note(Entry::Progress(self.progress.clone()));
                }
                self.tell_audience(messages, true);
                self.journal.throttle().await;
                if self.is_checkpoint_due() {
                    self.checkpoint().await;
                }
                lesson_due =
                    Instant::now() + LESSON_INTERVAL.max(began.elapsed() * WORK_PER_LESSON);
            }
            self.give_others_a_turn().await;
        }
    }

    /// With `commits`, the messages leave with this write; otherwise just before the reply.
    fn tell_audience(&mut self, messages: Vec<pb::TrainResponse>, commits: bool) {
        if commits {
            self.commit();
        }
        if let Some(audience) = &self.audience {
            let _ = audience.send((messages, commits.then(|| self.journal.last_write().clone())));
        }
    }

    async fn give_others_a_turn(&mut self) {
        self.drop_abandoned_streams();
        if self.is_sound()
            && let Due::Now(ticks) = self.free_ticks()
        {
            self.run_freely(ticks).await;
        }
        self.commit_if_due(Some(Instant::now()));
        self.serve_waiting(&[Lane::Queries]).await;
    }

    /// Trains for a moment. Returns the result if one is wanted, or training has ended.
    async fn work(
        &mut self,
        training: &mut Training<'_>,
        wants_lesson: bool,
    ) -> Result<Option<Lesson>> {
        let shard = match training.trainer {
            Some((shard, shards)) if shards == self.shards.id() => shard,
            _ => self.make_trainer(training).await?,
        };
        let Learnt::Worked(epochs, has_diverged) = self.instruct(shard, Learn::Work).await? else {
            unreachable!("Work's reply")
        };
        training.epochs.extend(epochs);
        training.has_diverged = has_diverged;
        let has_ended =
            has_diverged || self.plan.epochs() + training.epochs.len() as u64 == training.end();
        if training.epochs.is_empty() || !(has_ended || wants_lesson) {
            return Ok(None);
        }
        let Learnt::Lesson(lesson) = self.instruct(shard, Learn::Lesson).await? else {
            unreachable!("a Lesson's reply")
        };
        Ok(Some(lesson))
    }

    async fn instruct(&mut self, shard: ShardId, step: Learn) -> Result<Learnt> {
        match self.shards.call(&[shard], Order::Learn(step)).await?.pop() {
            Some((_, Reply::Learnt(learnt))) => Ok(*learnt),
            _ => unreachable!("a shard that hosts neurons answers, or is lost"),
        }
    }

    async fn make_trainer(&mut self, training: &mut Training<'_>) -> Result<ShardId> {
        training.attempts += 1;
        if training.attempts > self.cluster.settings.tries.saturating_mul(4) {
            return Err(self.given_up(&Error::new(Kind::Internal, "", "its trainer was lost")));
        }
        training.epochs.clear();
        let (request, is_first) = (training.request, self.plan.epochs() == training.start);
        let mut course = apart_if_large(4 * request.values.len(), || self.plan.course(request))?;
        let replies = self.shards.call(&course.survey.shards, course.survey.order.clone()).await?;
        let bytes = course.take_anatomy(replies.into_iter().map(|(_, reply)| match reply {
            Reply::Anatomy(anatomy) => anatomy,
            _ => unreachable!("a Survey's reply"),
        }))?;
        let Course { shard, blueprint, mut schedule, .. } = course;
        let (host, outputs) = (self.plan.shards()[shard as usize].host, blueprint.outputs.len());
        self.check_memory(&[(host, bytes)]).await?;
        training.trainer = Some((shard, self.shards.id()));
        let Learnt::Built(built) = self.instruct(shard, Learn::Build(Box::new(blueprint))).await?
        else {
            unreachable!("a Build's reply")
        };
        let outline = built.map_err(|refusal| self.plan.explain_refusal(refusal))?;
        let bytes = regimen::cut_into_sequences(&mut schedule, request, &outline, outputs)?;
        self.check_memory(&[(host, bytes)]).await?;
        self.send_samples(shard, request).await?;

        if let Some(body) = self
            .wiring
            .moments(outline.fingerprint)
            .filter(|_| !(request.restart_optimizer && is_first))
        {
            let encoded = image::read(body, &self.wiring, &self.journal.store).await?;
            schedule.moments = Some(Wiring::read_moments(&encoded)?);
        }
        (schedule.epochs, schedule.ceiling) =
            (self.plan.epochs()..training.end(), training.ceiling);
        if let Learnt::Ceiling(ceiling) =
            self.instruct(shard, Learn::Start(Box::new(schedule))).await?
        {
            training.ceiling = Some(ceiling);
        }
        Ok(shard)
    }

    async fn send_samples(&mut self, shard: ShardId, request: &pb::TrainRequest) -> Result<()> {
        for (nth, (_, values, targets)) in regimen::sets(request).enumerate() {
            for part in 0..values.len().max(targets.len()).div_ceil(VALUES_AT_ONCE) {
                let [values, targets] = [values, targets]
                    .map(|all| all.chunks(VALUES_AT_ONCE).nth(part).unwrap_or_default().into());
                self.instruct(shard, Learn::Samples { validation: nth > 0, values, targets })
                    .await?;
            }
        }
        Ok(())
    }

    /// Gives the network a result and writes it down. Returns the messages of its epochs.
    async fn take_lesson(
        &mut self,
        training: &mut Training<'_>,
        lesson: Lesson,
    ) -> Result<Vec<pb::TrainResponse>> {
        let first = self.plan.epochs() - training.start + 1;
        persist!(self, self.teach(lesson.clone()).await)?;
        self.note_step(Entry::Lesson(stored::encode(&lesson)));
        training.attempts = 0;
        self.last_loss = training.epochs.last().map(|it| (self.plan.epochs(), it.training.loss));
        let message = |(epoch, Epoch { training, validation }): (u32, Epoch)| pb::TrainResponse {
            epoch,
            loss: Some(training.loss),
            accuracy: training.accuracy,
            validation_loss: validation.map(|it| it.loss),
            validation_accuracy: validation.and_then(|it| it.accuracy),
            done: false,
            time_ms: self.now_ms,
        };
        Ok((first as u32..).zip(training.epochs.drain(..)).map(message).collect())
    }

    pub(super) async fn teach(&mut self, lesson: Lesson) -> Result<()> {
        self.wiring.keep_moments(&lesson.moments);
        let edit = self.plan.teach(lesson);
        self.carry_out(edit).await.map(drop)
    }
}

fn weights_after(epoch: u64) -> String {
    match epoch {
        0 => "the weights that it had before".to_owned(),
        _ => format!("the weights of epoch {epoch}"),
    }
}

pub(super) fn cut_short(how: &str, epoch: u64) -> Error {
    let message = format!("the call {how}, and left the network {}", weights_after(epoch));
    Error::new(Kind::Aborted, "", message)
}

fn diverged_after(epoch: u64) -> Error {
    let message = format!(
        "training diverged in epoch {}, and the network keeps {}; lower it, set clip_norm, or scale \
         the values down",
        epoch + 1,
        weights_after(epoch)
    );
    Error::new(Kind::NonFinite, "learning_rate", message)
}
