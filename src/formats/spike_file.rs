//! Spikes as CSV: `time_ms,group,index`, in order of time, then creation.

use std::{borrow::Cow, cmp::Reverse, collections::BinaryHeap, fmt::Write as _, io, path::Path};

use super::{
    Error, Result,
    table::{self, Layout, Numbers, Role, Table},
    text::{Stream, excerpt, fold},
};
use crate::proto::v1 as pb;

const COLUMNS: [&str; 3] = ["time_ms", "group", "index"];

/// Writes spikes as they arrive, holding none back.
pub struct SpikeFile<W: io::Write> {
    csv: csv::Writer<W>,
}

impl<W: io::Write> SpikeFile<W> {
    pub fn new(out: W) -> io::Result<Self> {
        let mut csv = csv::WriterBuilder::new().buffer_capacity(1 << 16).from_writer(out);
        csv.write_record(COLUMNS)?;
        Ok(Self { csv })
    }

    /// Merges the groups of one message, each of which is in order already.
    pub fn write(&mut self, groups: &[pb::Spikes]) -> io::Result<()> {
        // Times are positive, so their bits sort as they do.
        let head = |group: usize, next: usize| {
            groups[group].times_ms.get(next).map(|time| Reverse((time.to_bits(), group, next)))
        };
        let mut heads: BinaryHeap<_> = (0..groups.len()).filter_map(|g| head(g, 0)).collect();
        let mut index_text = String::new();
        while let Some(Reverse((time, group, first))) = heads.pop() {
            let pb::Spikes { group: name, indices, times_ms } = &groups[group];
            let count = times_ms[first..].iter().take_while(|t| t.to_bits() == time).count();
            let (time, name) = (times_ms[first].to_string(), as_text(name));
            for index in indices.iter().skip(first).take(count) {
                index_text.clear();
                write!(index_text, "{index}").map_err(io::Error::other)?;
                self.csv.write_record([&time, &*name, &index_text])?;
            }
            heads.extend(head(group, first + count));
        }
        Ok(())
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.csv.flush()
    }
}

/// Visits the group, index and time of each spike, holding none. The file may have been saved again
/// by a spreadsheet.
pub fn read(
    path: &Path,
    layout: Layout,
    decimal_comma: bool,
    mut visit: impl FnMut(&str, u32, f64),
) -> Result<()> {
    let mut text = Stream::open(path, u64::MAX)?;
    let head = table::head(&mut text, layout)?;
    let ranks: [fn(&str) -> Option<usize>; 3] = [
        |heading| (fold(heading) == "timems").then_some(0),
        |heading| (fold(heading) == "group").then_some(0),
        |heading| (fold(heading) == "index").then_some(0),
    ];
    let roles =
        [0, 1, 2].map(|at| Role { name: COLUMNS[at], flag: "", given: None, rank: ranks[at] });
    let table = Table::open(&head, layout, &roles.each_ref())?;
    let [time, group, index] = roles.each_ref().map(|role| column_of(&table, role));
    let (time, group, index, mut numbers) = (time?, group?, index?, Numbers::new(decimal_comma));
    table.for_each_streamed_row(&mut text, |row| {
        let refuse = |column: usize, cure: &str| {
            let (cell, name) = (excerpt(row.cell(column)), table.name(column));
            Error::at(row.line, format!("{cell} in {name} {cure}"))
        };
        let time_ms = numbers.read(&table, row, time)?;
        if time_ms < 0.0 {
            return Err(refuse(time, "is negative; times count from 0"));
        }
        let neuron = whole(row.cell(index)).ok_or_else(|| {
            refuse(index, "is no index; write a whole number from 0, in digits alone")
        })?;
        let name = row.id(group, "group")?;
        visit(name.strip_prefix('\'').filter(|it| is_formula(it)).unwrap_or(name), neuron, time_ms);
        Ok(())
    })
}

fn column_of(table: &Table<'_>, role: &Role<'_>) -> Result<usize> {
    let mut found = (0..table.top.len()).filter(|&column| role.answers_to(&table.top[column]));
    let problem = match (found.next(), found.next()) {
        (Some(column), None) if table.has_header => return Ok(column),
        (_, Some(_)) => "more than one column",
        _ => "no column",
    };
    let message = format!(
        "there is {problem} `{}` among {}; a spike file has the header {}. To draw an edge list or \
         a model, `neurond import` it and plot its --network",
        role.name,
        table.headings(),
        COLUMNS.join(",")
    );
    Err(Error::at(table.top_line, message))
}

/// Takes `17.0` and `17,00` too, but not `17.000`, which may mean thousands.
fn whole(cell: &str) -> Option<u32> {
    let (digits, decimals) = cell.split_once(['.', ',']).unwrap_or((cell, "0"));
    digits.parse().ok().filter(|_| matches!(decimals, "0" | "00"))
}

fn is_formula(name: &str) -> bool {
    name.trim_start().starts_with(['=', '+', '-', '@'])
}

/// Keeps a spreadsheet from taking a name for a formula.
fn as_text(name: &str) -> Cow<'_, str> {
    if is_formula(name) { format!("'{name}").into() } else { name.into() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_merge_by_time_and_names_stay_text() {
        let group = |name: &str, indices: &[u32], times_ms: &[f64]| pb::Spikes {
            group: name.into(),
            indices: indices.into(),
            times_ms: times_ms.into(),
        };
        let mut out = Vec::new();
        let mut file = SpikeFile::new(&mut out).unwrap();
        file.write(&[
            group("z\"", &[4, 5, 0], &[0.2, 0.2, 10.0]),
            group("=a", &[1, 2], &[0.1, 0.2]),
        ])
        .unwrap();
        drop(file);
        let expected = "time_ms,group,index\n0.1,'=a,1\n0.2,\"z\"\"\",4\n0.2,\"z\"\"\",5\n\
                        0.2,'=a,2\n10,\"z\"\"\",0\n";
        assert_eq!(String::from_utf8(out).unwrap(), expected);
    }
}
