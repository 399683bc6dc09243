//! Decides which column is which.

use std::str::FromStr;

use super::Table;
use crate::formats::{
    Error, Result,
    text::{excerpt, excerpts, fold},
};

/// A column as a flag names it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Column {
    Named(String),
    /// Counted from 1.
    Numbered(usize),
    Absent,
}

impl FromStr for Column {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        match text.parse() {
            Ok(0) => Err("columns are counted from 1"),
            Ok(number) => Ok(Self::Numbered(number)),
            Err(_) if text == "none" => Ok(Self::Absent),
            Err(_) => Ok(Self::Named(text.to_owned())),
        }
    }
}

/// A purpose that one column may serve.
pub struct Role<'a> {
    pub name: &'static str,
    /// The flag that chooses the column.
    pub flag: &'static str,
    pub given: Option<&'a Column>,
    /// How well a column's name suits the purpose, if at all; lowest is best.
    pub rank: fn(&str) -> Option<usize>,
}

impl Role<'_> {
    fn rank_of(&self, heading: &str) -> Option<usize> {
        match self.given {
            Some(Column::Named(name)) if name == heading => Some(0),
            Some(Column::Named(name)) => (fold(name) == fold(heading)).then_some(1),
            _ => (self.rank)(heading),
        }
    }

    pub fn answers_to(&self, heading: &str) -> bool {
        self.rank_of(heading).is_some()
    }
}

impl Table<'_> {
    /// The column that the flag, or else the header, gives to `role`.
    pub fn find(&self, role: &Role<'_>) -> Result<Option<usize>> {
        let (purpose, flag, width) = (role.name, role.flag, self.top.len());
        let refuse = |message: String| Err(Error::at(self.top_line, message));
        match role.given {
            Some(Column::Absent) => return Ok(None),
            Some(&Column::Numbered(number)) if (1..=width).contains(&number) => {
                return Ok(Some(number - 1));
            }
            Some(Column::Numbered(number)) => {
                return refuse(format!("{flag} is {number}, but there are {width} columns"));
            }
            _ => {}
        }
        let headings = self.top.iter().enumerate().filter(|_| self.has_header);
        let mut ranked: Vec<_> =
            headings.filter_map(|(column, name)| Some((role.rank_of(name)?, column))).collect();
        ranked.sort_unstable();
        match (&ranked[..], role.given) {
            ([(best, first), (next, second), ..], _) if best == next => refuse(format!(
                "both {} and {} could be the {purpose}; choose with {flag} {} or {}",
                self.name(*first),
                self.name(*second),
                first + 1,
                second + 1
            )),
            ([], Some(Column::Named(name))) => refuse(format!(
                "{flag} is {}, but the columns are {}",
                excerpt(name),
                self.headings()
            )),
            _ => Ok(ranked.first().map(|(_, column)| *column)),
        }
    }

    pub fn headings(&self) -> String {
        excerpts(self.top.iter().map(String::as_str))
    }
}

/// Splits `delay (ms)` into its name and its unit, both folded.
pub fn split_unit(heading: &str) -> (String, String) {
    let (name, unit) = heading.split_once(['(', '[']).unwrap_or((heading, ""));
    (fold(name), fold(unit))
}

/// Whether a folded heading is probably meant as `name`. This is stricter than a suggestion for a
/// name known to be wrong, because most unknown columns are harmless: `class` is not `bias`.
pub fn is_near_miss(heading: &str, name: &str) -> bool {
    let shorter = heading.len().min(name.len());
    let slips = if shorter >= 8 { 2 } else { 1 };
    (shorter >= 4 && (heading.starts_with(name) || name.starts_with(heading)))
        || (shorter >= 3
            && heading.len().abs_diff(name.len()) <= slips
            && strsim::damerau_levenshtein(heading, name) <= slips)
}
