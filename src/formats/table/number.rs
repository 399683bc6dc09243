//! Numbers in cells, with a decimal point or a decimal comma.

use super::{Row, Table};
use crate::formats::{Error, Result, text::excerpt};

/// Reads with either decimal mark, and with the typographic minus sign.
fn parse(cell: &str) -> Option<f64> {
    let plain = cell.parse().ok();
    plain.or_else(|| cell.replacen(',', ".", 1).replacen('\u{2212}', "-", 1).parse().ok())
}

/// Whether a cell reads as a number. `nan` and `inf` do not: they are possible names.
pub fn is_number(cell: &str) -> bool {
    parse(cell).is_some_and(f64::is_finite)
}

/// Whether this is like `1,234`: a thousand and more to some, one and a bit to others.
fn could_be_thousands(cell: &str) -> bool {
    cell.trim_start_matches(['+', '-', '\u{2212}']).split_once(',').is_some_and(
        |(before, after)| {
            (1..=3).contains(&before.len()) && !before.starts_with('0') && after.len() == 3
        },
    )
}

/// Reads the numbers of one file, which must agree on their decimal mark.
pub struct Numbers {
    /// The mark in use, and the line that showed it unless the user did.
    mark: Option<(char, Option<usize>)>,
}

impl Numbers {
    pub fn new(decimal_comma: bool) -> Self {
        Self { mark: decimal_comma.then_some((',', None)) }
    }

    pub fn read(&mut self, table: &Table<'_>, row: &Row<'_>, column: usize) -> Result<f64> {
        let cell = row.cell(column);
        let refuse = |problem: &str| {
            let found = if cell.is_empty() { "the cell".to_owned() } else { excerpt(cell) };
            Err(Error::at(row.line, format!("{found} in {} {problem}", table.name(column))))
        };
        let number = match parse(cell) {
            Some(number) if (number as f32).is_finite() => number,
            Some(_) => return refuse("is not a finite number below 3.4e38"),
            None if cell.is_empty() => return refuse("is empty; give it a number"),
            None => {
                return refuse(
                    "is not a number; write it like -1234.5, without units or thousands separators",
                );
            }
        };
        match (cell.chars().find(|c| matches!(c, '.' | ',')), self.mark) {
            (Some(mark), Some((other, line))) if mark != other => {
                let source = line.map_or("--decimal-comma".into(), |line| format!("line {line}"));
                return refuse(&format!(
                    "has `{mark}`, but {source} makes `{other}` the decimal mark; use one mark, \
                     and no thousands separators"
                ));
            }
            (Some(','), None) if could_be_thousands(cell) => {
                return refuse(
                    "could have a decimal comma or a thousands comma; pass --decimal-comma, or \
                     remove the thousands commas",
                );
            }
            (Some(mark), None) => self.mark = Some((mark, Some(row.line))),
            _ => {}
        }
        Ok(number)
    }
}
