//! Samples to learn from: a table with columns of inputs and of targets.

mod classes;
mod columns;
#[cfg(test)]
mod tests;

use std::str::FromStr;

use classes::{Classes, MAX_CLASSES};
use columns::Columns;

use super::{
    Error, Result,
    table::{Column, Layout, Numbers, Row, Table, is_number},
    text::excerpt,
};

/// What a target column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Task {
    Classify,
    Regress,
}

impl FromStr for Task {
    type Err = &'static str;

    fn from_str(name: &str) -> std::result::Result<Self, Self::Err> {
        match &*name.to_lowercase() {
            "classify" | "classification" => Ok(Self::Classify),
            "regress" | "regression" => Ok(Self::Regress),
            _ => Err("use classify or regress"),
        }
    }
}

/// What the user has said about the samples.
#[derive(Clone, Debug)]
pub struct Options {
    pub layout: Layout,
    pub decimal_comma: bool,
    pub inputs: Vec<Column>,
    pub targets: Vec<Column>,
    pub ignore: Vec<Column>,
    pub task: Option<Task>,
    /// The rows of one sample; at least 1.
    pub sequence_length: usize,
}

/// At least one sample, each of `sequence_length` rows.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Samples {
    pub input_names: Vec<String>,
    pub target_names: Vec<String>,
    /// The inputs, row after row.
    pub values: Vec<f32>,
    /// The targets, row after row; or with `classes`, positions among those.
    pub targets: Vec<f64>,
    /// In order. Empty if the targets are numbers.
    pub classes: Vec<String>,
    pub sequence_length: usize,
    /// Whether only the last row of a sequence has targets.
    pub targets_at_end: bool,
}

impl Samples {
    pub fn count(&self) -> usize {
        self.values.len() / self.input_names.len() / self.sequence_length
    }

    pub fn values_of(&self, row: usize) -> &[f32] {
        let width = self.input_names.len();
        &self.values[row * width..][..width]
    }

    /// Empty for a row that has none.
    pub fn targets_of(&self, row: usize) -> &[f64] {
        let width = self.target_names.len();
        let rows_for_each = if self.targets_at_end { self.sequence_length } else { 1 };
        let has_targets = (row + 1).is_multiple_of(rows_for_each);
        if has_targets { &self.targets[row / rows_for_each * width..][..width] } else { &[] }
    }

    /// The different values among the targets, in order.
    pub fn distinct_targets(&self) -> Vec<f64> {
        let mut distinct = self.targets.clone();
        distinct.sort_by(f64::total_cmp);
        distinct.dedup();
        distinct
    }

    /// Makes a class of each number in the one target column, unless it has classes already.
    pub fn classify(&mut self) -> Result<()> {
        if !self.classes.is_empty() {
            return Ok(());
        }
        let distinct = self.distinct_targets();
        if distinct.len() > MAX_CLASSES {
            return Err(Error::whole(format!(
                "{} has over {MAX_CLASSES} different numbers, which are too many to be classes; \
                 predict them with one output neuron",
                excerpt(&self.target_names[0])
            )));
        }
        for target in &mut self.targets {
            *target = distinct.partition_point(|value| value < target) as f64;
        }
        // Adding 0 turns -0 into 0.
        self.classes = distinct.iter().map(|value| (value + 0.0).to_string()).collect();
        Ok(())
    }
}

/// Gathers the samples of a training file, and then those of any test file.
pub struct Reader<'a> {
    options: &'a Options,
    columns: Columns,
    /// Set if the target is text.
    classes: Option<Classes>,
    samples: Samples,
    /// What was left out, for the user to see.
    pub notes: Vec<String>,
}

impl<'a> Reader<'a> {
    pub fn of_training(text: &str, options: &'a Options) -> Result<Self> {
        let table = columns::open(text, options)?;
        let columns = Columns::choose(&table, options)?;
        let is_text = match (options.task, &columns.targets[..]) {
            (None, &[target]) => classes::are_text(&table, target)?,
            (Some(Task::Classify), [_]) => true,
            (Some(Task::Classify), _) => {
                return Err(Error::whole("--task classify takes one --target column; name one"));
            }
            _ => false,
        };
        let samples = Samples {
            input_names: columns.names(&columns.inputs),
            target_names: columns.names(&columns.targets),
            sequence_length: options.sequence_length,
            ..Samples::default()
        };
        let mut reader = Self {
            options,
            classes: is_text.then(|| Classes::new(options.task.is_some())),
            samples,
            notes: table.notes(|c| columns.inputs.contains(&c) || columns.targets.contains(&c)),
            columns: columns.clone(),
        };
        reader.add(&table, &columns)?;
        if let Some(classes) = &reader.classes {
            reader.notes.extend(classes.note_on_loners(&reader.samples.targets));
        }
        Ok(reader)
    }

    /// Adds samples after those read so far, and gives the position of the first.
    pub fn add_tests(&mut self, text: &str) -> Result<usize> {
        let (table, first) = (columns::open(text, self.options)?, self.samples.count());
        if let Some(classes) = &mut self.classes {
            classes.is_closed = true;
        }
        self.add(&table, &self.columns.within(&table)?).map(|()| first)
    }

    pub fn finish(mut self) -> Samples {
        if let Some((names, places)) = self.classes.map(Classes::sorted) {
            self.samples.targets.iter_mut().for_each(|it| *it = places[*it as usize] as f64);
            self.samples.classes = names;
        }
        self.samples
    }

    fn add(&mut self, table: &Table<'_>, columns: &Columns) -> Result<()> {
        let mut numbers = Numbers::new(self.options.decimal_comma);
        let (length, mut rows, mut last_line) = (self.options.sequence_length, 0_usize, 0);
        table.for_each_row(|row| {
            (rows, last_line) = (rows + 1, row.line);
            let has_targets = self.expects_targets(row, columns, rows.is_multiple_of(length))?;
            for &column in &columns.inputs {
                let value = numbers.read(table, row, column);
                let cure = "or leave the column out with --ignore-column";
                self.samples.values.push(value.map_err(or_else(row, column, cure))? as f32);
            }
            for &column in columns.targets.iter().filter(|_| has_targets) {
                self.samples.targets.push(match &mut self.classes {
                    Some(classes) => classes.read(table, row, column)? as f64,
                    None => {
                        let cure = "or for classes pass --task classify, with one --target";
                        numbers.read(table, row, column).map_err(or_else(row, column, cure))?
                    }
                });
            }
            Ok(())
        })?;
        match rows % length {
            0 if rows == 0 => Err(Error::at(table.top_line, "there are no rows under this header")),
            0 => Ok(()),
            left => Err(Error::at(
                last_line,
                format!(
                    "the last sequence has {left} of the {length} rows of --sequence-length; \
                     complete it or remove it"
                ),
            )),
        }
    }

    /// The very first row shows whether targets are on every row, or on the last of each sequence.
    fn expects_targets(&mut self, row: &Row<'_>, columns: &Columns, is_last: bool) -> Result<bool> {
        let is_blank = columns.targets.iter().all(|&column| row.cell(column).is_empty());
        if self.samples.values.is_empty() {
            self.samples.targets_at_end = is_blank && !is_last;
        }
        let expects = is_last || !self.samples.targets_at_end;
        if !expects && !is_blank {
            let message = "this row has a target but does not end a sequence; check \
                           --sequence-length, and give targets on every row or only on the last \
                           of each sequence";
            return Err(Error::at(row.line, message));
        }
        Ok(expects)
    }
}

/// Adds a second cure to the refusal of a cell that holds text.
fn or_else(row: &Row<'_>, column: usize, cure: &str) -> impl FnOnce(Error) -> Error {
    move |error| match row.cell(column) {
        cell if cell.is_empty() || is_number(cell) => error,
        _ => Error { message: format!("{}, {cure}", error.message), ..error },
    }
}
