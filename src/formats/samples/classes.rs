//! Classes that a target column names in text.

use std::collections::HashMap;

use crate::formats::{
    Error, Result,
    table::{Row, Table, is_number},
    text::{excerpt, excerpts},
};

/// The most classes. Each is an output neuron, and a value in every sample's targets.
pub const MAX_CLASSES: usize = 10_000;
/// What tools write for a value that is missing, in lower case.
const MISSING: [&str; 6] = ["na", "n/a", "#n/a", "nan", "null", "?"];

/// Whether most of a column's filled cells are not numbers.
pub fn are_text(table: &Table<'_>, column: usize) -> Result<bool> {
    let mut lead = 0_i64;
    table.for_each_row(|row| {
        match row.cell(column) {
            "" => {}
            cell if is_number(cell) => lead -= 1,
            _ => lead += 1,
        }
        Ok(())
    })?;
    Ok(lead > 0)
}

/// Numbers the classes in order of first mention.
#[derive(Default)]
pub struct Classes {
    pub names: Vec<String>,
    /// Whether every text is a class, however much it looks like a slip.
    is_literal: bool,
    /// Whether new classes are refused, as they are among test samples.
    pub is_closed: bool,
    numbers: HashMap<String, usize>,
    /// Each class and its first line, by its name in lower case and without a final full stop.
    spellings: HashMap<String, (usize, usize)>,
}

impl Classes {
    pub fn new(is_literal: bool) -> Self {
        Self { is_literal, ..Self::default() }
    }

    pub fn read(&mut self, table: &Table<'_>, row: &Row<'_>, column: usize) -> Result<usize> {
        if let Some(&number) = self.numbers.get(row.cell(column)) {
            return Ok(number);
        }
        let name = row.id(column, "class")?;
        let (number, lower) = (self.names.len(), name.trim_end_matches('.').to_lowercase());
        let problem = if self.is_closed {
            let known = excerpts(self.names.iter().map(String::as_str));
            format!("is none of the training samples' classes, {known}; correct or remove it")
        } else if number == MAX_CLASSES {
            format!("makes more than {MAX_CLASSES} classes; choose another --target")
        } else if !self.is_literal && MISSING.contains(&&*lower) {
            "looks like a missing class; remove the row, or pass --task classify if it is a class"
                .to_owned()
        } else if let Some((twin, line)) = self.spellings.get(&lower).filter(|_| !self.is_literal) {
            format!(
                "differs from {} on line {line} only in letter case or a full stop; spell them \
                 alike, or pass --task classify if they are two classes",
                excerpt(&self.names[*twin])
            )
        } else {
            self.spellings.insert(lower, (number, row.line));
            self.numbers.insert(name.to_owned(), number);
            self.names.push(name.to_owned());
            return Ok(number);
        };
        Err(Error::at(row.line, format!("{} in {} {problem}", excerpt(name), table.name(column))))
    }

    /// A class with a single row among many is more likely a slip than a class.
    pub fn note_on_loners(&self, targets: &[f64]) -> Option<String> {
        let mut rows = vec![0_usize; self.names.len()];
        targets.iter().for_each(|&class| rows[class as usize] += 1);
        let loners = self.names.iter().zip(rows).filter(|(_, rows)| *rows == 1);
        let loners = excerpts(loners.map(|(name, _)| name.as_str()));
        (!loners.is_empty() && targets.len() > 2 * self.names.len())
            .then(|| format!("a single row has the class {loners}; check its spelling"))
    }

    /// The names in order, numbers first and by value, and each class's place among them.
    pub fn sorted(self) -> (Vec<String>, Vec<usize>) {
        let value = |name: &str| name.parse().unwrap_or(f64::INFINITY);
        let mut names = self.names;
        names.sort_by(|a, b| value(a).total_cmp(&value(b)).then_with(|| a.cmp(b)));
        let mut places = vec![0; names.len()];
        for (place, name) in names.iter().enumerate() {
            places[self.numbers[name]] = place;
        }
        (names, places)
    }
}
