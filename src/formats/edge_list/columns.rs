//! Which columns of an edge list hold the source, target, weight and delay.

use super::Options;
use crate::formats::{
    Error, Result,
    table::{Role, Separator, Table, is_near_miss, is_number, split_unit},
    text::{excerpt, fold},
};

const SOURCES: [&str; 14] = [
    "source",
    "src",
    "from",
    "pre",
    "presynaptic",
    "presyn",
    "origin",
    "sender",
    "sending",
    "upstream",
    "start",
    "1",
    "i",
    "u",
];
const TARGETS: [&str; 18] = [
    "target",
    "tgt",
    "dst",
    "dest",
    "destination",
    "to",
    "post",
    "postsynaptic",
    "postsyn",
    "receiver",
    "receiving",
    "downstream",
    "end",
    "sink",
    "trg",
    "2",
    "j",
    "v",
];
/// Words that may surround those names, as in `pre_pt_root_id` and `FromNodeId`.
const FILLERS: [&str; 12] = [
    "skid", "index", "idx", "id", "node", "neuron", "cell", "name", "root", "body", "pt", "vertex",
];
/// Names for the weight column, best first.
const WEIGHTS: [&[&str]; 2] = [
    &["weight", "weights", "w", "edgeweight", "synapticweight"],
    &[
        "strength",
        "value",
        "count",
        "synapses",
        "syncount",
        "synapsecount",
        "nsyn",
        "nsynapses",
        "numsynapses",
        "connections",
        "numberofconnections",
        "nbr",
        "excitatoryxconnectivity",
    ],
];
const DELAYS: [&str; 6] = ["delay", "delays", "delayms", "delaysms", "latency", "latencyms"];
/// Columns of numbers that are plainly no weights.
const ROW_NUMBERS: [&str; 6] = ["", "id", "index", "edgeid", "unnamed0", "indexlevel0"];

fn names_end(heading: &str, names: &[&str]) -> Option<usize> {
    let heading = fold(heading);
    let mut core = heading.as_str();
    while let Some(shorter) =
        FILLERS.iter().find_map(|word| core.strip_prefix(word).or(core.strip_suffix(word)))
    {
        core = shorter;
    }
    (names.contains(&core) && !is_number(&heading)).then_some(0)
}

/// The positions of the columns in use.
pub struct Columns {
    pub source: usize,
    pub target: usize,
    pub weight: Option<usize>,
    pub delay: Option<usize>,
}

impl Columns {
    /// `open` is given the columns by which a header is known.
    pub fn find<'a>(
        options: &Options,
        open: impl FnOnce(&[&Role<'_>]) -> Result<Table<'a>>,
    ) -> Result<(Table<'a>, Self)> {
        let source = Role {
            name: "source",
            flag: "--source-column",
            given: options.source.as_ref(),
            rank: |heading| names_end(heading, &SOURCES),
        };
        let target = Role {
            name: "target",
            flag: "--target-column",
            given: options.target.as_ref(),
            rank: |heading| names_end(heading, &TARGETS),
        };
        let weight = Role {
            name: "weight",
            flag: "--weight-column",
            given: options.weight.as_ref(),
            rank: |heading| {
                WEIGHTS.iter().position(|names| names.contains(&&*split_unit(heading).0))
            },
        };
        let delay = Role {
            name: "delay",
            flag: "--delay-column",
            given: options.delay.as_ref(),
            rank: |heading| {
                let (name, unit) = split_unit(heading);
                (DELAYS.contains(&&*name) && matches!(&*unit, "" | "ms")).then_some(0)
            },
        };
        let table = open(&[&source, &target])?;
        let refuse = |message: String| Error::at(table.top_line, message);
        if table.top.len() < 2 && table.has_lines() {
            return Err(refuse(format!(
                "{} is not a source and a target separated by a comma, semicolon, tab or space; if \
                 it is a title, pass --skip-lines {}",
                table.headings(),
                table.top_line
            )));
        }
        let required = |role: &Role<'_>, usual: usize| {
            let by_position = (!table.has_header && role.given.is_none()).then_some(usual);
            table.find(role)?.or(by_position).ok_or_else(|| {
                let mut message = format!(
                    "none of {} is known as a {name} column; pass --{name}-column with its name \
                     or number",
                    table.headings(),
                    name = role.name
                );
                if table.has_lines() {
                    message += &format!(
                        ". If this line is an edge, pass --header no; if it is a title, \
                         --skip-lines {}",
                        table.top_line
                    );
                }
                refuse(message)
            })
        };
        let mut columns = Self {
            source: required(&source, 0)?,
            target: required(&target, 1)?,
            weight: table.find(&weight)?,
            delay: table.find(&delay)?,
        };
        if !table.has_header {
            columns.fill_by_position(&table, options);
            columns.check_decimal_comma(&table, options).map_err(refuse)?;
        }
        columns.check(&table, options).map_err(refuse)?;
        Ok((table, columns))
    }

    pub fn uses(&self, column: usize) -> bool {
        self.named().any(|(_, used)| used == column)
    }

    pub fn named(&self) -> impl Iterator<Item = (&'static str, usize)> {
        let all = [Some(self.source), Some(self.target), self.weight, self.delay];
        let named = ["source", "target", "weight", "delay"].into_iter().zip(all);
        named.filter_map(|(name, column)| Some((name, column?)))
    }

    /// `a,b,0,5` is more likely a weight of one half than a weight of 0 with a delay.
    fn check_decimal_comma(
        &self,
        table: &Table<'_>,
        options: &Options,
    ) -> std::result::Result<(), String> {
        let by_position = self.delay.is_some() && options.delay.is_none();
        let is_whole = |cell: &String| cell.parse::<i64>().is_ok();
        let all_whole = table.sample.iter().all(|cells| cells.iter().skip(2).all(is_whole));
        let reads_as_one = |cells: &Vec<String>| {
            matches!(&cells[..], [_, _, weight, delay]
                if weight == "0" || weight == "-0" || (delay.len() > 1 && delay.starts_with('0')))
        };
        if by_position
            && table.separator == Separator::Comma
            && all_whole
            && table.sample.iter().any(reads_as_one)
        {
            return Err(
                "the last two columns may be one weight with a decimal comma; if so, write a \
                        decimal point, and if not, pass --delay-column 4"
                    .to_owned(),
            );
        }
        Ok(())
    }

    /// Up to four columns without a header are source, target, weight and delay.
    fn fill_by_position(&mut self, table: &Table<'_>, options: &Options) {
        let width = table.top.len();
        if options.weight.is_none() && (3..=4).contains(&width) && !self.uses(2) {
            self.weight = Some(2);
            if options.delay.is_none() && width == 4 && !self.uses(3) {
                self.delay = Some(3);
            }
        }
    }

    /// Refuses to leave out a column that may have been meant as the weight or the delay.
    fn check(&self, table: &Table<'_>, options: &Options) -> std::result::Result<(), String> {
        for (place, (name, column)) in self.named().enumerate() {
            if let Some((other, _)) = self.named().take(place).find(|(_, used)| *used == column) {
                return Err(format!(
                    "{} is both the {other} and the {name}; pass --{other}-column and --{name}-column",
                    table.name(column)
                ));
            }
            if !table.has_header && place >= 2 && !is_number(&table.top[column]) {
                return Err(format!(
                    "{} is no {name}; pass --{name}-column with another number or `none`, or \
                     --header yes if this line is a header",
                    excerpt(&table.top[column])
                ));
            }
        }
        for column in (0..table.top.len()).filter(|&column| !self.uses(column)) {
            let heading = table.has_header.then(|| fold(&table.top[column]));
            let heading = heading.as_deref();
            let resembles = |name| heading.is_some_and(|heading| is_near_miss(heading, name));
            let holds_numbers = !heading.is_some_and(|heading| ROW_NUMBERS.contains(&heading))
                && table
                    .sample
                    .iter()
                    .any(|row| row.get(column).is_some_and(|cell| is_number(cell)));
            let (name, meaning) = if resembles("delay") || resembles("latency") {
                if self.delay.is_some() || options.delay.is_some() {
                    continue;
                }
                ("delay", "the delay in milliseconds")
            } else if holds_numbers && self.weight.is_none() && options.weight.is_none() {
                ("weight", "the weight")
            } else {
                continue;
            };
            return Err(format!(
                "{} may or may not be {meaning}; pass --{name}-column {} or --{name}-column none",
                table.name(column),
                column + 1
            ));
        }
        Ok(())
    }
}
