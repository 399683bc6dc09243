//! Brings new shards to where a history ends.

use tokio::time::Instant;

use super::{Network, edit};
use crate::coordinator::history::{self, History, Step};
use crate::coordinator::request::Request;
use crate::coordinator::shards::Shards;
use crate::coordinator::{image, stored};
use crate::error::Result;
use crate::image::Image;
use crate::order::{Advance, Order};
use crate::plan::{Host, Plan};

/// The ticks of one Advance. No horizon has more, so the first holds every row of an input.
const TICKS_AT_ONCE: u64 = super::clock::FAULT_TICKS;

impl Network {
    /// After an error the plan, the clock and the shards are of no use.
    pub(super) async fn replay(
        &mut self,
        image: &Image,
        history: &History,
        hosts: &[Host],
    ) -> Result<()> {
        self.shards = Shards::new(&self.cluster.members);
        (self.plan, self.wiring) =
            image::rebuild(image, &self.journal.store, hosts, &mut self.shards).await?;
        self.shards.release_memory();
        self.now = image.now();
        let began = Instant::now();
        self.plan.ignoring_absent_pins(true);
        for step in &history.steps {
            match step {
                Step::Edit(encoded) => self.replay_edit(&history::command(encoded)?, hosts).await?,
                Step::Advance(advance) => self.replay_advance(advance).await?,
                Step::Lesson(encoded) => self.teach(stored::decode(encoded)?).await?,
            }
            tokio::task::coop::consume_budget().await;
        }
        self.plan.ignoring_absent_pins(false);
        self.shards.survey(self.now).await?;
        self.set_now(self.now);
        if self.last_checkpoint.stall.is_none() {
            self.journal.backlog.work = began.elapsed();
        }
        Ok(())
    }

    async fn replay_edit(&mut self, request: &Request, hosts: &[Host]) -> Result<()> {
        let (edit, _) = edit::plan(&mut self.plan, request, self.now, hosts)?;
        self.check_memory(&edit.bytes).await?;
        self.carry_out(edit).await?;
        self.shards.release_memory();
        if let Request::Reset(_) = request {
            self.now = 0;
        }
        Ok(())
    }

    async fn replay_advance(&mut self, whole: &Advance) -> Result<()> {
        let (end, mut input) = (whole.start + whole.ticks, whole.input.clone());
        loop {
            let mut shards: Vec<_> = self.shards.active().collect();
            if shards.is_empty() && input.is_none() {
                self.now = end;
            }
            let ticks = (end - self.now).min(TICKS_AT_ONCE);
            let (start, release) = (self.now, whole.release && self.now + ticks == end);
            match input.is_some() || release {
                true => shards = self.shards.all(),
                false => self.plan.with_partners(&mut shards),
            }
            let advance =
                Advance { start, ticks, input: input.take(), release, ..Default::default() };
            self.shards.call(&shards, Order::Advance(advance)).await?;
            self.now += ticks;
            if self.now == end {
                return Ok(());
            }
        }
    }
}

/// The plan at the end of a history, on a node that is not there.
pub fn outline(image: &Image, history: &History) -> Result<Plan> {
    let hosts = [Host { id: 0, name: String::new(), threads: 1, load: 0 }];
    let (mut plan, _) = image.place(&hosts)?;
    plan.ignoring_absent_pins(true);
    let mut now = image.now();
    for step in &history.steps {
        match step {
            Step::Advance(advance) => now = advance.start + advance.ticks,
            Step::Lesson(_) => {}
            Step::Edit(encoded) => {
                let request = history::command(encoded)?;
                edit::plan(&mut plan, &request, now, &hosts)?;
                plan.commit();
                if let Request::Reset(_) = request {
                    now = 0;
                }
            }
        }
    }
    Ok(plan)
}
