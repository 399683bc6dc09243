//! Edge lists: one row for each synapse. They become one labelled group and its Connects.

mod collector;
mod columns;
mod filter;
#[cfg(test)]
mod tests;

use std::{collections::HashMap, path::Path};

use collector::Collector;
use columns::Columns;
pub use filter::Condition;
use pb::{
    command::Kind,
    connect_request::{Delays, Rule, Weights},
};

use super::{
    Error, Origin, Places, Result, Step,
    node_table::NodeTable,
    table::{self, Column, Layout, Parquet, Table},
    text::{Stream, excerpt, excerpts, fold, has_extension},
};
use crate::proto::v1 as pb;

/// The rows in one Connect. At 26 bytes a row at most, it stays under gRPC's usual 4 MiB.
const CHUNK_ROWS: usize = 150_000;
const MAX_TEXT_BYTES: u64 = 64 << 30;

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
    lines: Places,
}

/// Reads an edge list: Parquet if its name says so, and otherwise text. Only the edges are kept in
/// memory, not the file. With a node table, every id must be in it.
pub fn read(path: &Path, options: &Options, nodes: Option<NodeTable>) -> Result<EdgeList> {
    if !["parquet", "pq"].iter().any(|extension| has_extension(path, extension)) {
        return read_text(Stream::open(path, MAX_TEXT_BYTES)?, options, nodes);
    }
    read_parquet(&Parquet::open(path)?, options, nodes).map_err(|error| match error.line {
        Some(row @ 1..) => Error::whole(format!("row {row}: {}", error.message)),
        _ => Error::whole(error.message),
    })
}

fn read_text(
    mut text: Stream<'_>,
    options: &Options,
    nodes: Option<NodeTable>,
) -> Result<EdgeList> {
    let head = table::head(&mut text, options.layout)?;
    let (table, columns) = Columns::find(options, |ends| Table::open(&head, options.layout, ends))?;
    let mut collector = Collector::new(&table, columns, options, nodes)?;
    table.for_each_streamed_row(&mut text, |row| collector.take(row))?;
    collector.finish()
}

fn read_parquet(file: &Parquet, options: &Options, nodes: Option<NodeTable>) -> Result<EdgeList> {
    let (table, columns) = Columns::find(options, |_| file.table())?;
    let ids = [columns.source, columns.target];
    let mut collector = Collector::new(&table, columns, options, nodes)?;
    let wanted: Vec<_> = (0..table.top.len()).filter(|&column| collector.uses(column)).collect();
    file.for_each_row(&wanted, &ids, |row| collector.take(row))?;
    collector.finish()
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
        let spawn = pb::SpawnRequest {
            name: group.to_owned(),
            model: model.to_owned(),
            labels: self.nodes.ids,
            params: params.iter().cloned().collect(),
            vary: self
                .nodes
                .parameters
                .into_iter()
                .map(|(name, values)| (name, values.into()))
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
                    Weights::WeightFrom(weights.into())
                }),
                delays: Some(if delays_ms.is_empty() {
                    self.delay.clone()
                } else {
                    Delays::DelayMsFrom(delays_ms.into())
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
