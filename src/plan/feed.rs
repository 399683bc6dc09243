//! Pass and Stimulate.

use std::sync::Arc;

use super::check::{all_finite, at_most};
use super::grid::call_ticks;
use super::limits::MAX_ROWS;
use super::readings::check_size;
use super::selector::Selected;
use super::update::is_shared;
use super::{Plan, Reading};
use crate::error::{Error, Result};
use crate::order::{InputKind, InputTarget, ShardId};
use crate::proto::v1::{self as pb, pass_request, stimulate_request};

/// A checked Pass or Stimulate.
#[derive(Debug)]
pub struct Feed {
    pub kind: InputKind,
    pub targets: Vec<InputTarget>,
    pub row_len: u32,
    /// 1 if `ticks_per_row` is 0.
    pub rows: u32,
    pub ticks_per_row: u64,
    /// Row after row.
    pub values: Arc<[f32]>,
    /// The shards that must get the input, ascending: the targets', and for a Pass their partners.
    pub shards: Vec<ShardId>,
    /// `None` asks for [`Plan::default_reads`].
    pub reads: Option<Vec<Reading>>,
    /// The targets' groups, ascending.
    pub(super) groups: Vec<u32>,
    /// The selectors that a Stimulate's default reads begin with.
    pub(super) given: Vec<(String, Selected)>,
}

impl Feed {
    /// Refuses reads whose rows would not fit a reply.
    pub fn check_reply(&self, reads: &[Reading]) -> Result<()> {
        check_size("read", reads, self.rows, "read fewer neurons, or send fewer rows")
    }
}

/// The fields that Pass and Stimulate share.
struct Request<'a> {
    neurons: &'a [String],
    values: &'a [f32],
    read: &'a [String],
    rows: Option<u32>,
    ticks: u64,
}

impl Plan {
    pub fn pass(&self, request: &pb::PassRequest) -> Result<Feed> {
        let ticks = match request.length {
            None => 1,
            Some(pass_request::Length::Ticks(ticks)) => ticks,
            Some(pass_request::Length::DurationMs(ms)) => {
                self.grid.whole_ticks("duration_ms", ms)?
            }
        };
        let pb::PassRequest { neurons, values, read, rows, .. } = request;
        let mut feed =
            self.feed(InputKind::Pass, &Request { neurons, values, read, rows: *rows, ticks })?;
        self.with_partners(&mut feed.shards);
        Ok(feed)
    }

    pub fn stimulate(&self, request: &pb::StimulateRequest) -> Result<Feed> {
        let ticks = match request.length {
            None => 1,
            Some(stimulate_request::Length::Ticks(ticks)) => ticks,
            Some(stimulate_request::Length::DurationMs(ms)) => {
                self.grid.whole_ticks("duration_ms", ms)?
            }
        };
        let pb::StimulateRequest { neurons, values, read, rows, source, .. } = request;
        let kind = if source.is_empty() { InputKind::Stimulate } else { self.speaker(source)? };
        self.feed(kind, &Request { neurons, values, read, rows: *rows, ticks })
    }

    fn speaker(&self, selector: &str) -> Result<InputKind> {
        let Selected { group, neurons, len } = self.select("source", selector)?;
        if len != 1 {
            let message = format!("{len} neurons are selected; select one, like exc[3]");
            return Err(Error::invalid("source", message));
        }
        let source = neurons.ranges()[0].start;
        Ok(InputKind::Speak { source, spiking: group.model().is_spiking() })
    }

    fn feed(&self, kind: InputKind, request: &Request) -> Result<Feed> {
        let selections = self.select_neurons(request.neurons)?;
        if kind != InputKind::Pass {
            selections
                .iter()
                .try_for_each(|selected| selected.group.check_takes_input("neurons"))?;
        }
        let rows = rows(request)?;
        all_finite("values", request.values)?;
        let values: Arc<[f32]> = match (kind, request.values) {
            (InputKind::Speak { spiking: true, .. }, []) => vec![1.0; rows as usize].into(),
            (_, values) => values.into(),
        };
        let width = |selected: &Selected| match kind {
            InputKind::Stimulate => selected.group.inputs,
            InputKind::Pass | InputKind::Speak { .. } => 1,
        };
        let shared = is_shared("values", values.len() as u64, rows, &selections, width)?;

        let (mut targets, mut shards, mut groups) = (Vec::new(), Vec::new(), Vec::new());
        let mut offset = 0;
        for selected in &selections {
            let stride = if shared { 0 } else { width(selected) };
            targets.push(InputTarget { neurons: selected.neurons.clone(), offset, stride });
            offset += selected.len * stride;
            shards.extend(self.shards_of(&selected.neurons));
            groups.push(selected.group.first);
        }
        for list in [&mut shards, &mut groups] {
            list.sort_unstable();
            list.dedup();
        }
        let mut feed = Feed {
            kind,
            targets,
            row_len: (values.len() / rows as usize) as u32,
            rows,
            ticks_per_row: request.ticks,
            values,
            shards,
            reads: None,
            groups,
            given: Vec::new(),
        };
        if !request.read.is_empty() {
            let reads = self.outputs("read", request.read)?;
            feed.check_reply(&reads)?;
            feed.reads = Some(reads);
        } else if kind != InputKind::Pass {
            feed.given = request.neurons.iter().cloned().zip(selections).collect();
        }
        Ok(feed)
    }
}

fn rows(request: &Request) -> Result<u32> {
    let rows = request.rows.unwrap_or(1);
    if rows == 0 {
        return Err(Error::invalid("rows", "there must be a row; give 1 or more"));
    }
    at_most("rows", rows.into(), MAX_ROWS.into(), "rows", "use several calls")?;
    if rows > 1 && request.ticks == 0 {
        let message =
            "rows of no ticks would overwrite each other; give one row, or a tick or more";
        return Err(Error::invalid("rows", message));
    }
    call_ticks("ticks", request.ticks.saturating_mul(rows.into()))?;
    Ok(rows)
}
