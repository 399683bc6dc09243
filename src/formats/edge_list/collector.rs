//! Gathers rows into edges.

use pb::connect_request::{Delays, Weights};
use rustc_hash::FxHashMap;

use super::{CHUNK_ROWS, Chunk, EdgeList, Options, columns::Columns, filter::Filter};
use crate::{
    formats::{
        Error, Places, Result,
        node_table::NodeTable,
        table::{Numbers, Row, Table},
        text::{excerpt, excerpts},
    },
    proto::v1 as pb,
};

/// Each takes 16 bytes until it is sent, or 24 with a delay.
const MAX_EDGES: usize = 500_000_000;
/// All the ids go in one Spawn.
const MAX_ID_BYTES: usize = 64 << 20;

/// Gives ids their positions: the node table's, or else in order of first mention.
#[derive(Default)]
struct Positions {
    nodes: NodeTable,
    /// Most ids are numbers, which are found without following a pointer to their text.
    by_number: FxHashMap<u64, u32>,
    by_text: FxHashMap<Box<str>, u32>,
    id_bytes: usize,
    is_closed: bool,
}

/// The number that is written exactly so: not `007` or `+7`.
fn as_number(id: &str) -> Option<u64> {
    id.parse().ok().filter(|_| id == "0" || !id.starts_with(['0', '+']))
}

impl Positions {
    fn new(nodes: Option<NodeTable>) -> Self {
        let mut positions = Self { is_closed: nodes.is_some(), ..Self::default() };
        let nodes = nodes.unwrap_or_default();
        nodes.ids.iter().zip(0..).for_each(|(id, position)| positions.insert(id, position));
        Self { nodes, ..positions }
    }

    fn insert(&mut self, id: &str, position: u32) {
        match as_number(id) {
            Some(number) => self.by_number.insert(number, position),
            None => self.by_text.insert(id.into(), position),
        };
    }

    fn of(&mut self, row: &Row<'_>, column: usize, what: &str) -> Result<u32> {
        let known = match as_number(row.cell(column)) {
            Some(number) => self.by_number.get(&number),
            None => self.by_text.get(row.cell(column)),
        };
        if let Some(&position) = known {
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
        self.id_bytes += id.len();
        if self.id_bytes > MAX_ID_BYTES {
            let message = "the different ids so far take over 64 MiB; shorten them, or check \
                           --source-column and --target-column";
            return Err(Error::at(row.line, message));
        }
        let position = self.nodes.ids.len() as u32;
        self.insert(id, position);
        self.nodes.ids.push(id.to_owned());
        self.nodes.lines.push(row.line);
        Ok(position)
    }
}

pub struct Collector<'a> {
    table: &'a Table<'a>,
    columns: Columns,
    options: &'a Options,
    filter: Filter<'a>,
    numbers: Numbers,
    positions: Positions,
    chunks: Vec<Chunk>,
    left_out: u64,
}

impl<'a> Collector<'a> {
    pub fn new(
        table: &'a Table<'a>,
        columns: Columns,
        options: &'a Options,
        nodes: Option<NodeTable>,
    ) -> Result<Self> {
        if let Some(column) = columns.delay.filter(|_| options.delay_ms.is_some()) {
            let message = format!(
                "both --delay-ms and {} give the delays; drop the flag, or add --delay-column none",
                table.name(column)
            );
            return Err(Error::at(table.top_line, message));
        }
        let mut positions = Positions::new(nodes);
        positions.nodes.lines.are_rows = !table.has_lines() && !positions.is_closed;
        Ok(Self {
            filter: Filter::new(table, &options.conditions)?,
            numbers: Numbers::new(options.decimal_comma),
            chunks: Vec::new(),
            left_out: 0,
            table,
            columns,
            options,
            positions,
        })
    }

    pub fn uses(&self, column: usize) -> bool {
        self.columns.uses(column) || self.filter.uses(column)
    }

    fn scale(&self) -> f64 {
        self.options.weight_scale.unwrap_or(1.0)
    }

    pub fn take(&mut self, row: &Row<'_>) -> Result<()> {
        let (table, scale) = (self.table, self.scale());
        let source = self.positions.of(row, self.columns.source, "source")?;
        let target = self.positions.of(row, self.columns.target, "target")?;
        if !self.filter.keeps(table, row, &mut self.numbers)? {
            self.left_out += 1;
            return Ok(());
        }
        if self.chunks.last().is_none_or(|chunk| chunk.pairs.sources.len() == CHUNK_ROWS) {
            if self.chunks.len() * CHUNK_ROWS >= MAX_EDGES {
                let message = "the file has over 500 million edges; choose some with --where";
                return Err(Error::at(row.line, message));
            }
            let room = |column: Option<usize>| column.map_or(0, |_| CHUNK_ROWS);
            let [sources, targets] = [(); 2].map(|()| Vec::with_capacity(CHUNK_ROWS));
            let mut lines = Places::default();
            lines.are_rows = !table.has_lines();
            self.chunks.push(Chunk {
                pairs: pb::Pairs { sources, targets },
                weights: Vec::with_capacity(room(self.columns.weight)),
                delays_ms: Vec::with_capacity(room(self.columns.delay)),
                lines,
            });
        }
        let chunk = self.chunks.last_mut().expect("there is a chunk with room");
        chunk.lines.push(row.line);
        chunk.pairs.sources.push(source);
        chunk.pairs.targets.push(target);
        if let Some(column) = self.columns.weight {
            chunk.weights.push(scale * self.numbers.read(table, row, column)?);
        }
        if let Some(column) = self.columns.delay {
            let delay_ms = self.numbers.read(table, row, column)?;
            if delay_ms < 0.0 {
                let message = format!("the delay {delay_ms} is negative; give 0 ms or more");
                return Err(Error::at(row.line, message));
            }
            chunk.delays_ms.push(delay_ms);
        }
        Ok(())
    }

    pub fn finish(self) -> Result<EdgeList> {
        let (table, scale) = (self.table, self.scale());
        if self.chunks.is_empty() {
            return Err(match self.left_out {
                0 => Error::at(table.top_line, "there are no rows under this header"),
                _ => Error::whole(
                    "no row meets --where; note that = compares text, letter for letter",
                ),
            });
        }
        let mut notes = table.notes(|column| self.uses(column));
        if self.left_out > 0 {
            notes.push(format!("--where left out {} of the rows", self.left_out));
        }
        if !table.has_header {
            let role = |(name, column)| format!("{} is the {name}", table.name(column));
            let roles = self.columns.named().map(role).collect::<Vec<_>>().join(", ");
            notes.push(format!("no header, so line {} is an edge: {roles}", table.top_line));
        }
        if self.columns.weight.is_none() {
            notes.push(format!("no weight column, so every weight is {scale}"));
        }
        let mut edges = EdgeList {
            nodes: self.positions.nodes,
            chunks: self.chunks,
            weight: Weights::Weight(scale),
            delay: self.options.delay_ms.map_or(Delays::DelayTicks(1), Delays::DelayMs),
            notes,
        };
        edges.check_ids()?;
        Ok(edges)
    }
}
