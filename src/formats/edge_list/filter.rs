//! Conditions such as `syn_count>=5`, which choose the rows that become synapses.

use std::{cmp::Ordering, str::FromStr};

use crate::formats::{
    Error, Result,
    table::{Column, Numbers, Role, Row, Table},
    text::finite,
};

type Accepts = fn(Ordering) -> bool;

/// Longer signs come first, so that `>=` is not read as `>`.
const SIGNS: [(&str, Accepts); 7] = [
    (">=", Ordering::is_ge),
    ("<=", Ordering::is_le),
    ("!=", Ordering::is_ne),
    ("==", Ordering::is_eq),
    (">", Ordering::is_gt),
    ("<", Ordering::is_lt),
    ("=", Ordering::is_eq),
];

#[derive(Clone, Debug)]
pub struct Condition {
    column: Column,
    accepts: Accepts,
    value: Value,
}

#[derive(Clone, Debug)]
enum Value {
    /// Equality compares text, since long ids are not exact as numbers.
    Text(String),
    Number(f64),
}

impl FromStr for Condition {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        const FORM: &str = "write a column, one of = != < <= > >=, and a value, as in 'count>=5'";
        let (column, rest) = text.split_at(text.find(['<', '>', '=', '!']).ok_or(FORM)?);
        let (sign, accepts) = SIGNS.into_iter().find(|it| rest.starts_with(it.0)).ok_or(FORM)?;
        let (column, value) = (column.trim(), rest[sign.len()..].trim());
        if column.is_empty() || value.starts_with(['<', '>', '=']) {
            return Err(FORM);
        }
        let value = if sign.starts_with(['<', '>']) {
            Value::Number(finite(value).or(Err("< and > compare numbers; use = or != for text"))?)
        } else {
            Value::Text(value.to_owned())
        };
        Ok(Self { column: column.parse()?, accepts, value })
    }
}

/// Conditions with the positions of their columns.
pub struct Filter<'a>(Vec<(usize, &'a Condition)>);

impl<'a> Filter<'a> {
    pub fn new(table: &Table<'_>, conditions: &'a [Condition]) -> Result<Self> {
        let place = |condition: &'a Condition| {
            let given = Some(&condition.column);
            let role = Role { name: "column to test", flag: "--where", given, rank: |_| None };
            let unnamed = || Error::at(table.top_line, "--where needs a column's name or number");
            Ok((table.find(&role)?.ok_or_else(unnamed)?, condition))
        };
        conditions.iter().map(place).collect::<Result<_>>().map(Self)
    }

    pub fn uses(&self, column: usize) -> bool {
        self.0.iter().any(|&(used, _)| used == column)
    }

    pub fn keeps(&self, table: &Table<'_>, row: &Row<'_>, numbers: &mut Numbers) -> Result<bool> {
        for &(column, condition) in &self.0 {
            let order = match &condition.value {
                Value::Text(text) => Some(row.cell(column).cmp(text)),
                Value::Number(bound) => numbers.read(table, row, column)?.partial_cmp(bound),
            };
            if !order.is_some_and(condition.accepts) {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
