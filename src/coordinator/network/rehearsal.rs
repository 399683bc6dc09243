//! Checks all the commands of an Apply on the plan alone, before any takes effect.

use std::collections::BTreeMap;

use super::{edit, values};
use crate::coordinator::request::{self, Request};
use crate::error::{Error, Kind, Result};
use crate::order::HostId;
use crate::plan::limits::MAX_REPLY_VALUES;
use crate::plan::{Feed, Host, Plan};
use crate::proto::v1 as pb;

/// Leaves the plan as it was, and returns each node's estimated growth.
pub fn rehearse(
    plan: &mut Plan,
    network: &str,
    now: u64,
    hosts: &[Host],
    commands: &[pb::Command],
) -> Result<Vec<(HostId, u64)>> {
    let mut rehearsal = Rehearsal { plan, network, now, hosts, growth: BTreeMap::new(), values: 0 };
    let checked = commands.iter().enumerate().try_for_each(|(index, command)| {
        rehearsal.check(command).map_err(|error| in_command(index, error))
    });
    rehearsal.plan.rollback();
    checked.map(|()| rehearsal.growth.into_iter().collect())
}

pub fn in_command(index: usize, error: Error) -> Error {
    error.within(&format!("commands[{index}]"))
}

struct Rehearsal<'a> {
    plan: &'a mut Plan,
    network: &'a str,
    now: u64,
    hosts: &'a [Host],
    growth: BTreeMap<HostId, u64>,
    /// In the reply so far.
    values: u64,
}

impl Rehearsal<'_> {
    fn check(&mut self, command: &pb::Command) -> Result<()> {
        let request = command.kind.as_ref().ok_or_else(request::empty)?;
        let values = match request {
            Request::Run(_)
            | Request::Train(_)
            | Request::Start(_)
            | Request::Stop(_)
            | Request::Apply(_)
            | Request::CreateNetwork(_)
            | Request::GetNetwork(_)
            | Request::DeleteNetwork(_)
            | Request::ForkNetwork(_)
            | Request::Checkpoint(_)
            | Request::Restore(_)
            | Request::DeleteCheckpoint(_) => {
                let message = "Apply takes only spawn, connect, stimulate, pass, terminate, \
                               disconnect, update, reward, read and reset; make this call by itself";
                return Err(Error::invalid("", message));
            }
            _ if !["", self.network].contains(&request::network(request)) => {
                let message = format!("the Apply is for {:?}; leave this empty", self.network);
                return Err(Error::invalid("network", message));
            }
            _ if !request::id(request).is_empty() => {
                let message = "an Apply is retried as a whole; give the id to the Apply itself";
                return Err(Error::invalid("request_id", message));
            }
            Request::PassValues(pass) => self.feed(self.plan.pass(pass)?)?,
            Request::Stimulate(stimulate) => self.feed(self.plan.stimulate(stimulate)?)?,
            Request::Read(read) => values::in_a_row(&self.plan.read(read)?),
            _ => self.edit(request)?,
        };
        self.values = self.values.saturating_add(values);
        if self.values > MAX_REPLY_VALUES {
            let message = format!(
                "the Apply's reply could hold {} values by here, and the limit is \
                 {MAX_REPLY_VALUES}; name fewer neurons to read, or make several calls",
                self.values
            );
            return Err(Error::new(Kind::Exhausted, "", message));
        }
        Ok(())
    }

    fn edit(&mut self, request: &Request) -> Result<u64> {
        let (edit, group) = edit::plan(self.plan, request, self.now, self.hosts)?;
        for (host, bytes) in edit.bytes {
            let growth = self.growth.entry(host).or_default();
            *growth = growth.saturating_add(bytes);
        }
        if let Request::Reset(_) = request {
            self.now = 0;
        }
        Ok(group.map_or(0, |group| group.weights.len() + group.biases.len()) as u64)
    }

    fn feed(&mut self, feed: Feed) -> Result<u64> {
        let rows = u64::from(feed.rows);
        self.now = self.now.saturating_add(rows * feed.ticks_per_row);
        let row = match &feed.reads {
            Some(reads) => values::in_a_row(reads),
            // Only the shards could settle a doubt, so it counts as if everything were read.
            None => (self.plan.default_reads(&feed))
                .map_or_else(|_| self.plan.neurons().into(), |reads| values::in_a_row(&reads)),
        };
        Ok(rows.saturating_mul(row))
    }
}
