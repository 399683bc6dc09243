//! A network as the store has it: its last checkpoint, and the records since.

use std::collections::BTreeSet;

use bytes::Bytes;
use prost::Message;

use super::request::Request;
use super::stored::{self, Cover, Entry, Record, Role, Standing};
use crate::error::Result;
use crate::order::Advance;
use crate::proto::v1 as pb;
use crate::store::{Key, Store};

/// What the shards must do again.
pub enum Step {
    /// A `Command`; see [`command`].
    Edit(Bytes),
    Advance(Advance),
    /// An encoded `Lesson`.
    Lesson(Bytes),
}

pub struct History {
    /// With the tally after the last record.
    pub cover: Cover,
    /// After the last record.
    pub standing: Standing,
    pub steps: Vec<Step>,
    pub records: u64,
    pub bytes: u64,
}

impl History {
    pub async fn load(store: &Store, key: Key) -> Result<Self> {
        let (body, records) = store.load(key).await?;
        Self::read(stored::decode(&body)?, &records).await
    }

    pub async fn read(mut cover: Cover, records: &[Bytes]) -> Result<Self> {
        let Role::Network(standing) = std::mem::replace(&mut cover.role, Role::File) else {
            return Err(stored::unreadable("a network's key holds something else"));
        };
        let bytes = records.iter().map(|record| record.len() as u64).sum();
        let mut history =
            Self { cover, standing, steps: Vec::new(), records: records.len() as u64, bytes };
        for record in records {
            let record: Record = stored::decode(record)?;
            record.entries.into_iter().for_each(|entry| history.follow(entry));
            history.cover.tally = record.tally;
            tokio::task::coop::consume_budget().await;
        }
        Ok(history)
    }

    pub fn follow(&mut self, entry: Entry) {
        match entry {
            Entry::Edit(command) => self.steps.push(Step::Edit(command)),
            Entry::Advance(advance) => {
                if let Some(Step::Advance(earlier)) = self.steps.last_mut()
                    && stored::absorb(earlier, &advance)
                {
                    return;
                }
                self.steps.push(Step::Advance(advance));
            }
            Entry::Lesson(lesson) => self.steps.push(Step::Lesson(lesson)),
            Entry::Retract => drop(self.steps.pop()),
            Entry::Clock(clock) => self.standing.clock = clock,
            Entry::Remember(call) => self.standing.remembered.push(call),
            Entry::Progress(progress) => self.standing.progress = progress,
        }
    }

    /// The nodes that the records' Spawns name.
    pub fn pins(&self) -> BTreeSet<String> {
        let pin = |step: &Step| {
            let Step::Edit(encoded) = step else { return None };
            let Ok(Request::Spawn(spawn)) = command(encoded) else { return None };
            Some(spawn.node).filter(|node| !node.is_empty())
        };
        self.steps.iter().filter_map(pin).collect()
    }
}

pub fn command(encoded: &[u8]) -> Result<Request> {
    let command = pb::Command::decode(encoded).map_err(stored::unreadable)?;
    command.kind.ok_or_else(|| stored::unreadable("an unknown command"))
}
