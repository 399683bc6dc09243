//! Finds a table's separator and header from its first lines.

use std::str::FromStr;

use super::{Role, Table, is_number};
use crate::formats::{
    Error, Result,
    text::{Line, Stream, excerpt, lines},
};

/// How many lines are looked at.
pub(super) const SAMPLE_LINES: usize = 100;
/// The longest of those lines. A longer one is no row, and would be split many times over.
const MAX_LINE_BYTES: usize = 1 << 20;
/// The most text in which those lines are looked for, when a table is streamed.
const MAX_HEAD_BYTES: usize = 128 << 20;

/// What stands between cells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Separator {
    Tab = b'\t',
    Semicolon = b';',
    Comma = b',',
    /// Any run of spaces and tabs.
    Spaces = b' ',
}

impl FromStr for Separator {
    type Err = &'static str;

    fn from_str(name: &str) -> std::result::Result<Self, Self::Err> {
        match name {
            "tab" | "\t" | "\\t" => Ok(Self::Tab),
            "semicolon" | ";" => Ok(Self::Semicolon),
            "comma" | "," => Ok(Self::Comma),
            "space" | " " => Ok(Self::Spaces),
            _ => Err("use comma, semicolon, tab or space"),
        }
    }
}

/// What the user has said about a table. The rest is found from the file.
#[derive(Clone, Copy, Debug, Default)]
pub struct Layout {
    pub separator: Option<Separator>,
    pub header: Option<bool>,
    pub skip_lines: usize,
}

/// The text of a comment line, after its mark.
pub(super) fn comment(line: &str) -> Option<&str> {
    line.trim_start().strip_prefix(['#', '%'])
}

/// Enough of a stream for [`Table::open`] to decide as it would on all of it.
pub fn head(stream: &mut Stream<'_>, layout: Layout) -> Result<String> {
    let (mut head, mut next_look) = (String::new(), 0);
    while stream.append(&mut head, 1)? && head.len() < MAX_HEAD_BYTES {
        if head.len() > next_look {
            let is_row =
                |line: &Line<'_>| !line.text.trim().is_empty() && comment(line.text).is_none();
            if lines(&head).skip(layout.skip_lines).filter(is_row).nth(SAMPLE_LINES).is_some() {
                break;
            }
            next_look = 2 * head.len();
        }
    }
    Ok(head)
}

/// The first lines, as one separator splits them.
struct Sample<'a> {
    separator: Separator,
    rows: Vec<(Line<'a>, Vec<String>)>,
}

impl<'a> Table<'a> {
    /// A header is known by naming every one of the `required` columns.
    pub fn open(text: &'a str, layout: Layout, required: &[&Role<'_>]) -> Result<Self> {
        if text.starts_with("%%MatrixMarket") && layout.skip_lines == 0 {
            let message = "this is a Matrix Market file, whose first row holds sizes and not an \
                           edge; pass --skip-lines to start after that row";
            return Err(Error::at(1, message));
        }
        let content = lines(text).skip(layout.skip_lines).filter(|l| !l.text.trim().is_empty());
        let (mut head, mut last_comment, mut opening) = (Vec::new(), None, None);
        for line in content {
            opening.get_or_insert(line);
            if line.text.len() > MAX_LINE_BYTES {
                return Err(Error::at(line.number, "the line is over 1 MiB; write one row a line"));
            } else if comment(line.text).is_none() {
                head.push(line);
            } else if head.is_empty() {
                last_comment = Some(line);
            }
            if head.len() == SAMPLE_LINES {
                break;
            }
        }
        // A comma or a space may be part of a name or a number, so they come last.
        let samples: Vec<_> =
            [Separator::Tab, Separator::Semicolon, Separator::Comma, Separator::Spaces]
                .into_iter()
                .filter(|&separator| layout.separator.is_none_or(|given| given == separator))
                .map(|separator| Sample::new(separator, &head))
                .collect();
        if samples.iter().any(|sample| sample.rows.is_empty()) {
            return Err(Error::whole("the file has no rows"));
        }
        if layout.header != Some(false) {
            for sample in &samples {
                if let Some(table) = sample.named_header(layout, required, last_comment)? {
                    return Ok(table);
                }
            }
        }
        let sample = samples.iter().find(|sample| sample.has_columns());
        let likeliest = samples.iter().rev().max_by_key(|sample| sample.split_rows());
        let sample = sample.or(likeliest).expect("some separator was tried");
        if layout.header.unwrap_or_else(|| sample.starts_with_names(required)) {
            return Ok(sample.table(sample.rows[0].clone(), 1));
        }
        if layout.separator.is_none() {
            sample.check_separator()?;
        }
        if layout.header.is_none() {
            sample.check_numbered_header()?;
        }
        // Comments above the first row are part of the body, where their kind is checked.
        let body_line = opening.map_or(1, |line| line.number);
        let body = lines(text).take(body_line - 1).last().map_or(text, |line| line.rest);
        Ok(Table { has_header: false, body, body_line, ..sample.table(sample.rows[0].clone(), 0) })
    }
}

impl<'a> Sample<'a> {
    fn new(separator: Separator, head: &[Line<'a>]) -> Self {
        let rows = head.iter().map(|line| (*line, separator.split(line.text)));
        Self { separator, rows: rows.filter(|(_, cells)| !cells.is_empty()).collect() }
    }

    fn cells(&self, from: usize) -> impl Iterator<Item = &Vec<String>> + Clone {
        self.rows[from..].iter().map(|(_, cells)| cells)
    }

    /// The table under `header`, whose data starts at row `data` of the sample.
    fn table(&self, header: (Line<'a>, Vec<String>), data: usize) -> Table<'a> {
        Table {
            separator: self.separator,
            top: header.1,
            top_line: header.0.number,
            has_header: true,
            sample: self.cells(data).cloned().collect(),
            titles: data.saturating_sub(1),
            body: header.0.rest,
            body_line: header.0.number + 1,
        }
    }

    fn split_rows(&self) -> usize {
        self.cells(0).filter(|cells| cells.len() >= 2).count()
    }

    fn has_columns(&self) -> bool {
        2 * self.split_rows() > self.rows.len()
    }

    /// Whether a cell of this row occurs in a different one, as ids do and column names do not.
    fn recurs(&self, row: usize, matters: impl Fn(&str) -> bool) -> bool {
        let cells = &self.rows[row].1;
        let others = self.cells(0).filter(|other| *other != cells).flatten();
        cells
            .iter()
            .filter(|cell| matters(cell))
            .take(8)
            .any(|cell| others.clone().any(|o| o == cell))
    }

    fn named_header(
        &self,
        layout: Layout,
        required: &[&Role<'_>],
        last_comment: Option<Line<'a>>,
    ) -> Result<Option<Table<'a>>> {
        let is_header = |cells: &[String]| {
            !cells.iter().any(|cell| is_number(cell))
                && required.iter().all(|role| cells.iter().any(|cell| role.answers_to(cell)))
        };
        let is_name = |cell: &str| required.iter().any(|role| role.answers_to(cell));
        let found = (0..self.rows.len()).find(|&row| {
            is_header(&self.rows[row].1) && (layout.header.is_some() || !self.recurs(row, is_name))
        });
        if let Some(row) = found {
            let (header, names) = &self.rows[row];
            let is_full =
                |cells: &[String]| cells.len() == names.len() && !cells.contains(&String::new());
            if layout.header.is_none()
                && let Some((above, _)) = self.rows[..row].iter().find(|(_, cells)| is_full(cells))
            {
                let message = format!(
                    "{} looks like a row, but line {} looks like the header; pass --header yes to \
                     ignore what is above it, or --header no if every line is a row",
                    excerpt(above.text),
                    header.number
                );
                return Err(Error::at(above.number, message));
            }
            return Ok(Some(self.table(self.rows[row].clone(), row + 1)));
        }
        // NumPy and SNAP write the header as the last comment, and PyNN as `columns = ['i', 'j']`.
        Ok(last_comment.and_then(|line| {
            let text = comment(line.text)?;
            let names: Vec<_> = match text.trim().strip_prefix("columns = [") {
                Some(list) => list
                    .split(',')
                    .map(|name| name.trim_matches([' ', '\'', '"', ']']).to_owned())
                    .collect(),
                None => self.separator.split(text.trim()),
            };
            // Before a tab, the mark may head a column of its own.
            [names, self.separator.split(text)]
                .into_iter()
                .find(|names| names.len() == self.rows[0].1.len() && is_header(names))
                .map(|names| self.table((line, names), 0))
        }))
    }

    /// Whether the first row is a header although some required name is missing from it.
    fn starts_with_names(&self, required: &[&Role<'_>]) -> bool {
        let first = &self.rows[0].1;
        let heads_numbers = |column: usize| {
            self.rows.len() > 1
                && self.cells(1).all(|cells| cells.get(column).is_some_and(|cell| is_number(cell)))
        };
        let has_name = first.iter().any(|cell| required.iter().any(|role| role.answers_to(cell)));
        !first.iter().any(|cell| is_number(cell))
            && ((0..first.len()).any(heads_numbers) || (has_name && !self.recurs(0, |_| true)))
    }

    /// pandas heads unnamed columns `0,1,2`, which could also be an edge.
    fn check_numbered_header(&self) -> Result<()> {
        let (line, first) = &self.rows[0];
        let counts_up =
            first.iter().zip(0..).all(|(cell, number): (_, u32)| *cell == number.to_string());
        let has_fraction =
            |cells: &Vec<String>| cells.get(2).is_some_and(|cell| cell.contains('.'));
        let has_its_ids =
            |cells: &Vec<String>| cells.iter().take(2).any(|id| id == "0" || id == "1");
        let stands_out = self.cells(1).all(has_fraction) || !self.cells(1).any(has_its_ids);
        if counts_up && self.rows.len() > 1 && stands_out {
            let message = format!(
                "{} may be a row, or a header that numbers the columns; pass --header no, or \
                 --skip-lines {} to leave it out",
                excerpt(line.text),
                line.number
            );
            return Err(Error::at(line.number, message));
        }
        Ok(())
    }

    /// Without a header, `a b 1,5` splits in two ways.
    fn check_separator(&self) -> Result<()> {
        let splits_either_way = |cells: &Vec<String>| {
            let starts_with_number = |cell: &String| cell.split(' ').next().is_some_and(is_number);
            // NetworkX ends a row with a dictionary, which has commas.
            cells[0].contains(" {")
                || (cells[0].contains(' ')
                    && (cells[0].split_whitespace().all(is_number)
                        || cells.get(1).is_none_or(starts_with_number)))
        };
        if self.separator != Separator::Spaces
            && self.has_columns()
            && self.cells(0).all(splits_either_way)
        {
            let line = self.rows[0].0;
            let message = format!(
                "{} can be split in two ways; pass --separator with comma, semicolon, tab or space",
                excerpt(line.text)
            );
            return Err(Error::at(line.number, message));
        }
        Ok(())
    }
}
