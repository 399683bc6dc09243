//! Tables as people publish them, for edge lists, node tables and samples.

mod column;
mod layout;
mod number;
mod parquet;

use std::borrow::Cow;

pub use column::Column;
pub(super) use column::{Role, is_near_miss, split_unit};
pub(super) use layout::head;
pub use layout::{Layout, Separator};
pub(super) use number::{Numbers, is_number};
pub(super) use parquet::Parquet;
use smallvec::SmallVec;

use super::{
    Error, Result,
    text::{Stream, excerpt, line_ends},
};

/// The largest table that is read whole.
pub const MAX_BYTES: u64 = 2 << 30;
/// The longest row of a streamed table, with any line ends that are quoted in it.
const MAX_ROW_BYTES: usize = 16 << 20;

/// A table whose separator and header are known.
pub(super) struct Table<'a> {
    pub separator: Separator,
    /// The header, or without one the first row. It sets the table's width.
    pub top: Vec<String>,
    /// 0 in a Parquet file, which has no lines.
    pub top_line: usize,
    pub has_header: bool,
    /// The first rows of data.
    pub sample: Vec<Vec<String>>,
    /// Lines above the header that were left out.
    pub titles: usize,
    body: &'a str,
    body_line: usize,
}

/// One row of data: trimmed cells, up to the last that is not empty.
pub(super) struct Row<'a> {
    pub line: usize,
    cells: SmallVec<[&'a str; 8]>,
}

impl<'a> Row<'a> {
    pub fn cell(&self, column: usize) -> &'a str {
        self.cells.get(column).copied().unwrap_or("")
    }

    /// A neuron's id, exactly as written.
    pub fn id(&self, column: usize, what: &str) -> Result<&'a str> {
        let id = self.cell(column);
        let message = if id.is_empty() {
            format!(
                "{} has no {what}; fill it in, or remove the line if it is a title, units or a total",
                excerpt(&self.cells.join(" | "))
            )
        } else if id.contains(char::is_control) {
            format!("the {what} {} holds a control character; remove it", excerpt(id))
        } else if is_rounded(id) {
            format!(
                "the {what} {} looks like a long id that was rounded as a float, which merges \
                 neurons; export the ids as text or integers",
                excerpt(id)
            )
        } else {
            return Ok(id);
        };
        Err(Error::at(self.line, message))
    }
}

/// Whether this is like `7.20576E+17`: a number with fewer digits than its exponent calls for, or
/// too large for a float to tell from its neighbours.
fn is_rounded(id: &str) -> bool {
    id.split_once('+').is_some_and(|(digits, exponent)| {
        let lacks_digits = |exponent: usize| exponent + 3 > digits.len().max(13);
        digits.ends_with(['E', 'e'])
            && is_number(id)
            && (exponent.parse().is_ok_and(lacks_digits)
                || id.parse().is_ok_and(|number| !is_exact(number, f64::MANTISSA_DIGITS)))
    })
}

/// From 2^digits on, neighbouring whole numbers are rounded to the same float.
fn is_exact(number: f64, digits: u32) -> bool {
    number.abs() < (1_u64 << digits) as f64
}

impl Table<'_> {
    pub fn has_lines(&self) -> bool {
        self.top_line > 0
    }

    /// A column's name for a message.
    pub fn name(&self, column: usize) -> String {
        match &self.top[column] {
            name if self.has_header && !name.is_empty() => excerpt(name),
            _ => format!("column {}", column + 1),
        }
    }

    /// What the user should know about the parts of the file that were not used.
    pub fn notes(&self, used: impl Fn(usize) -> bool) -> Vec<String> {
        let mut notes = Vec::new();
        if self.titles > 0 {
            notes.push(format!("ignored the text above the header on line {}", self.top_line));
        }
        let unused = (0..self.top.len()).filter(|&column| !used(column));
        let names: Vec<_> = unused.take(100).map(|column| self.name(column)).collect();
        if !names.is_empty() {
            notes.push(format!("ignored {}", names.join(", ")));
        }
        notes
    }

    /// Visits the rows of data, leaving out comments and empty rows.
    pub fn for_each_row(&self, mut visit: impl FnMut(&Row<'_>) -> Result<()>) -> Result<()> {
        self.visit_block(self.body, &mut { self.body_line }, true, &mut visit).map(drop)
    }

    /// The same, for a table that was opened on the [`head`] of a stream.
    pub fn for_each_streamed_row(
        &self,
        rest: &mut Stream<'_>,
        mut visit: impl FnMut(&Row<'_>) -> Result<()>,
    ) -> Result<()> {
        let (mut text, mut line) = (self.body.to_owned(), self.body_line);
        while rest.append(&mut text, line)? {
            let used = self.visit_block(&text, &mut line, false, &mut visit)?;
            text.drain(..used);
            if text.len() > MAX_ROW_BYTES {
                let message = "the row is over 16 MiB; write one row a line, and close its quotes";
                return Err(Error::at(line, message));
            }
        }
        self.visit_block(&text, &mut line, true, &mut visit).map(drop)
    }

    /// Leaves the last row of a block that is not the last, since it may go on in the next.
    /// Returns the bytes used, and moves `line` past them.
    fn visit_block(
        &self,
        block: &str,
        line: &mut usize,
        is_last: bool,
        visit: &mut impl FnMut(&Row<'_>) -> Result<()>,
    ) -> Result<usize> {
        let block = self.separator.prepare(block);
        let mut reader = self.separator.reader(&block);
        let (mut record, mut used) = (csv::StringRecord::new(), 0);
        loop {
            let from = reader.position().byte() as usize;
            let found = reader.read_record(&mut record);
            let found = found.map_err(|error| Error::at(*line, error.to_string()))?;
            let to = reader.position().byte() as usize;
            let raw = block[from..to].trim_start_matches(['\r', '\n']);
            // A final CR may be half of a CRLF.
            let start = to - raw.len() - usize::from(!found && block[used..].ends_with('\r'));
            // The reader's own count knows neither CR nor the empty lines that it skips.
            *line += line_ends(&block[used..start]);
            used = start;
            if !found || (to == block.len() && !is_last) {
                return Ok(used);
            }
            let row = Row { line: *line, cells: self.separator.cells(&record) };
            if self.holds_data(&row, record.len(), raw.trim())? {
                visit(&row)?;
            }
        }
    }

    /// `fields` counts the empty cells at the row's end too.
    fn holds_data(&self, row: &Row<'_>, fields: usize, raw: &str) -> Result<bool> {
        let (found, width) = (row.cells.len(), self.top.len());
        let message = if raw.contains('"')
            && (raw.contains(['\r', '\n']) || raw.starts_with('"'))
            && raw.matches('"').count() % 2 == 1
        {
            "a quote opens here and never closes; close it or remove it".to_owned()
        } else if let Some(comment) = layout::comment(raw) {
            // A spreadsheet pads a comment to the table's width, but leaves it in one cell.
            let is_padded_row = fields == width && found > 1 && self.separator != Separator::Spaces;
            let fits = found == width || is_padded_row;
            if !fits || comment.is_empty() || comment.starts_with([' ', '\t', '#', '%']) {
                return Ok(false);
            }
            format!(
                "{} could be a comment or a row; put a space after the first character, or the \
                 id in quotes",
                excerpt(raw)
            )
        } else if found == 0 {
            return Ok(false);
        } else if found > width || (found < width && self.separator == Separator::Spaces) {
            format!(
                "{} has {found} cells, but line {} has {width}; put a name or number that holds \
                 the separator, such as a decimal comma, in quotes",
                excerpt(raw),
                self.top_line
            )
        } else if self.has_header && row.cells.iter().eq(&self.top) {
            "the header is repeated here; remove it".to_owned()
        } else {
            return Ok(true);
        };
        Err(Error::at(row.line, message))
    }
}

impl Separator {
    /// Lets the CSV reader, which takes one separator, split on tabs and spaces alike.
    fn prepare(self, text: &str) -> Cow<'_, str> {
        if self == Self::Spaces && text.contains('\t') {
            text.replace('\t', " ").into()
        } else {
            text.into()
        }
    }

    fn reader(self, text: &str) -> csv::Reader<&[u8]> {
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(self as u8).has_headers(false).flexible(true).from_reader(text.as_bytes())
    }

    fn cells(self, record: &csv::StringRecord) -> SmallVec<[&str; 8]> {
        let is_padding = |cell: &&str| self == Self::Spaces && cell.is_empty();
        let mut cells: SmallVec<[&str; 8]> = (record.iter().filter(|cell| !is_padding(cell)))
            .map(|cell| {
                // The reader leaves the quotes on a cell that is padded before them.
                let trimmed = cell.trim();
                let quoted = trimmed.strip_prefix('"').and_then(|inner| inner.strip_suffix('"'));
                quoted.filter(|_| !cell.starts_with('"')).map_or(trimmed, str::trim)
            })
            .collect();
        while cells.last().is_some_and(|cell| cell.is_empty()) {
            cells.pop();
        }
        cells
    }

    /// The cells of a single line.
    fn split(self, line: &str) -> Vec<String> {
        let line = self.prepare(line);
        let record = self.reader(&line).records().find_map(|record| record.ok());
        self.cells(&record.unwrap_or_default()).into_iter().map(str::to_owned).collect()
    }
}
