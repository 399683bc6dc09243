//! Edge lists: one row for each synapse. They become one labelled group and its Connects.

mod columns;
mod filter;
#[cfg(test)]
mod tests;

use std::collections::HashMap;

use columns::Columns;
pub use filter::Condition;
use filter::Filter;
use pb::{
    command::Kind,
    connect_request::{Delays, Rule, Weights},
};

use super::{
    Error, Origin, Result, Step,
    node_table::NodeTable,
    table::{Column, Layout, Numbers, Row},
    text::{excerpt, excerpts, fold},
};
use crate::proto::v1 as pb;

/// The rows in one Connect. At 26 bytes a row at most, it stays under gRPC's usual 4 MiB.
const CHUNK_ROWS: usize = 150_000;

/// What the user has said about an edge list.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub layout: Layout,
    pub source: Option<Column>,
    pub target: Option<Column>,
    pub weight: Option<Column>,
    pub delay: Option<Column>,
    pub decimal_comma: bool,
    /// A row becomes a synapse if it meets them all.
    pub conditions: Vec<Condition>,
    pub weight_scale: Option<f64>,
    /// Every synapse's delay, for a file that has none.
    pub delay_ms: Option<f64>,
}

/// Neurons and the synapses between them.
#[derive(Clone, Debug, PartialEq)]
pub struct EdgeList {
    nodes: NodeTable,
    chunks: Vec<Chunk>,
    /// For a file without that column.
    weight: Weights,
    delay: Delays,
    /// What was assumed or left out, for the user to see.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Chunk {
    pairs: pb::Pairs,
    /// Empty if the file has none, and so are the delays.
    weights: Vec<f64>,
    delays_ms: Vec<f64>,
    lines: Vec<usize>,
}

/// Gives ids their positions: the node table's, or else in order of first mention.
struct Positions {
    nodes: NodeTable,
    by_id: HashMap<String, u32>,
    is_closed: bool,
}

impl Positions {
    fn new(nodes: Option<NodeTable>) -> Self {
        let is_closed = nodes.is_some();
        let nodes = nodes.unwrap_or_default();
        Self { by_id: nodes.ids.iter().cloned().zip(0..).collect(), nodes, is_closed }
    }

    fn of(&mut self, row: &Row<'_>, column: usize, what: &str) -> Result<u32> {
        if let Some(&position) = self.by_id.get(row.cell(column)) {
            return Ok(position);
        }
        let id = row.id(column, what)?;
        if self.is_closed {
            let message = format!(
                "the {what} {} is not in the node table, whose ids are {}; add it there, or pass \
                 --id-column if those are the wrong ids",
                excerpt(id),
                excerpts(self.nodes.ids.iter().map(String::as_str))
            );
            return Err(Error::at(row.line, message));
        }
        let position = self.nodes.ids.len() as u32;
        self.by_id.insert(id.to_owned(), position);
        self.nodes.ids.push(id.to_owned());
        self.nodes.lines.push(row.line);
        Ok(position)
    }
}

/// Reads an edge list. With a node table, every id must be in it.
pub fn parse(text: &str, options: &Options, nodes: Option<NodeTable>) -> Result<EdgeList> {
    let (table, columns) = Columns::open(text, options)?;
    if let Some(column) = columns.delay.filter(|_| options.delay_ms.is_some()) {
        let message = format!(
            "both --delay-ms and {} give the delays; drop the flag, or add --delay-column none",
            table.name(column)
        );
        return Err(Error::at(table.top_line, message));
    }
    let filter = Filter::new(&table, &options.conditions)?;
    let scale = options.weight_scale.unwrap_or(1.0);
    let mut left_out = 0_u64;
    let mut positions = Positions::new(nodes);
    let mut numbers = Numbers::new(options.decimal_comma);
    let mut chunks: Vec<Chunk> = Vec::new();
    table.for_each_row(|row| {
        let source = positions.of(row, columns.source, "source")?;
        let target = positions.of(row, columns.target, "target")?;
        if !filter.keeps(&table, row, &mut numbers)? {
            left_out += 1;
            return Ok(());
        }
        if chunks.last().is_none_or(|chunk| chunk.pairs.sources.len() == CHUNK_ROWS) {
            chunks.push(Chunk::default());
        }
        let chunk = chunks.last_mut().expect("there is a chunk with room");
        chunk.lines.push(row.line);
        chunk.pairs.sources.push(source);
        chunk.pairs.targets.push(target);
        if let Some(column) = columns.weight {
            chunk.weights.push(scale * numbers.read(&table, row, column)?);
        }
        if let Some(column) = columns.delay {
            let delay_ms = numbers.read(&table, row, column)?;
            if delay_ms < 0.0 {
                let message = format!("the delay {delay_ms} is negative; give 0 ms or more");
                return Err(Error::at(row.line, message));
            }
            chunk.delays_ms.push(delay_ms);
        }
        Ok(())
    })?;
    if chunks.is_empty() {
        return Err(match left_out {
            0 => Error::at(table.top_line, "there are no rows under this header"),
            _ => Error::whole("no row meets --where; note that = compares text, letter for letter"),
        });
    }

    let mut notes = table.notes(|column| columns.uses(column) || filter.uses(column));
    if left_out > 0 {
        notes.push(format!("--where left out {left_out} of the rows"));
    }
    if !table.has_header {
        let roles =
            columns.named().map(|(name, column)| format!("{} is the {name}", table.name(column)));
        let roles = roles.collect::<Vec<_>>().join(", ");
        notes.push(format!("no header, so line {} is an edge: {roles}", table.top_line));
    }
    if columns.weight.is_none() {
        notes.push(format!("no weight column, so every weight is {scale}"));
    }
    let weight = Weights::Weight(scale);
    let delay = options.delay_ms.map_or(Delays::DelayTicks(1), Delays::DelayMs);
    let mut edges = EdgeList { nodes: positions.nodes, chunks, weight, delay, notes };
    edges.check_ids()?;
    Ok(edges)
}

impl EdgeList {
    /// Points out ids that are more likely slips than neurons.
    fn check_ids(&mut self) -> Result<()> {
        let ids = &self.nodes.ids;
        let mut is_linked = vec![false; ids.len()];
        for pairs in self.chunks.iter().map(|chunk| &chunk.pairs) {
            for &position in pairs.sources.iter().chain(&pairs.targets) {
                is_linked[position as usize] = true;
            }
        }
        let loners =
            || ids.iter().zip(&is_linked).filter(|(_, linked)| !**linked).map(|(id, _)| &**id);
        if let Some(last) = ids.last().filter(|_| is_linked.last() == Some(&false))
            && matches!(&*fold(last), "total" | "totals" | "grandtotal" | "sum")
        {
            return Err(Error::whole(format!(
                "the node table's last row, {}, has no edge and looks like a total; remove it",
                excerpt(last)
            )));
        }
        if loners().next().is_some() {
            self.notes.push(format!("no edge names {}", excerpts(loners())));
        }
        let mut by_lower_case = HashMap::new();
        let twins =
            ids.iter().find_map(|id| Some((by_lower_case.insert(id.to_lowercase(), id)?, id)));
        if let Some((first, second)) = twins {
            let (first, second) = (excerpt(first), excerpt(second));
            self.notes
                .push(format!("ids keep their letter case: {first} and {second} are two neurons"));
        }
        Ok(())
    }

    /// The Spawn, and the Connects in the file's order. The steps name no network.
    pub fn into_steps(
        self,
        group: &str,
        model: &str,
        params: &[(String, f64)],
    ) -> (Step, Vec<Step>) {
        let list = |values| pb::Distribution {
            kind: Some(pb::distribution::Kind::List(pb::distribution::List { values })),
        };
        let spawn = pb::SpawnRequest {
            name: group.to_owned(),
            model: model.to_owned(),
            labels: self.nodes.ids,
            params: params.iter().cloned().collect(),
            vary: self
                .nodes
                .parameters
                .into_iter()
                .map(|(name, values)| (name, list(values)))
                .collect(),
            ..Default::default()
        };
        let connects = self.chunks.into_iter().map(|chunk| {
            let Chunk { pairs, weights, delays_ms, lines } = chunk;
            let connect = pb::ConnectRequest {
                source: group.to_owned(),
                target: group.to_owned(),
                rule: Some(Rule::Pairs(pairs)),
                weights: Some(if weights.is_empty() {
                    self.weight.clone()
                } else {
                    Weights::WeightFrom(list(weights))
                }),
                delays: Some(if delays_ms.is_empty() {
                    self.delay.clone()
                } else {
                    Delays::DelayMsFrom(list(delays_ms))
                }),
                ..Default::default()
            };
            Step { command: Kind::Connect(connect), origin: Origin::Rows(lines.into()) }
        });
        let spawn =
            Step { command: Kind::Spawn(spawn), origin: Origin::Rows(self.nodes.lines.into()) };
        (spawn, connects.collect())
    }
}
