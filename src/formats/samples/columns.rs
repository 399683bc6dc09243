//! Which columns of a table of samples are the inputs, and which the targets.

use super::Options;
use crate::formats::{
    Error, Result,
    table::{Column, Layout, Role, Table},
    text::{excerpt, fold},
};

/// Names for the target column, best first.
const TARGETS: [&str; 4] = ["target", "label", "class", "y"];
/// Columns that number the rows. In a sorted file they would give the class away.
const ROW_NUMBERS: [&str; 4] = ["", "id", "index", "unnamed0"];

/// The positions of the columns in use.
#[derive(Clone, Debug)]
pub struct Columns {
    pub inputs: Vec<usize>,
    pub targets: Vec<usize>,
    /// The table's header, if it has one.
    header: Option<Vec<String>>,
    width: usize,
}

fn role<'a>(name: &'static str, flag: &'static str, given: Option<&'a Column>) -> Role<'a> {
    let unnamed: fn(&str) -> Option<usize> = |_| None;
    let usual = |heading: &str| TARGETS.iter().position(|name| *name == fold(heading));
    Role { name, flag, given, rank: if given.is_some() { unnamed } else { usual } }
}

fn target_role(given: Option<&Column>) -> Role<'_> {
    role("target", "--target", given)
}

pub fn open<'a>(text: &'a str, options: &Options) -> Result<Table<'a>> {
    let target = options.targets.first();
    let is_named = !matches!(target, Some(Column::Numbered(_)));
    let header = options.layout.header.or(is_named.then_some(true));
    Table::open(text, Layout { header, ..options.layout }, &[&target_role(target)])
}

impl Columns {
    pub fn choose(table: &Table<'_>, options: &Options) -> Result<Self> {
        let refuse = |message: String| Err(Error::at(table.top_line, message));
        let find_all = |name, flag, given: &[Column]| -> Result<Vec<usize>> {
            let find = |column| table.find(&role(name, flag, Some(column))).transpose();
            given.iter().filter_map(find).collect()
        };
        let mut targets = find_all("target", "--target", &options.targets)?;
        if options.targets.is_empty() {
            targets.extend(table.find(&target_role(None))?);
        }
        if targets.is_empty() {
            return refuse(format!(
                "which of {} is to be predicted? Give --target its name, or its number from 1",
                table.headings()
            ));
        }
        let ignored = find_all("ignored column", "--ignore-column", &options.ignore)?;
        let mut inputs = find_all("input", "--input", &options.inputs)?;
        if options.inputs.is_empty() {
            let numbers_rows = |column: usize| {
                let heading = &table.top[column];
                // A heading such as `%` folds to nothing, but is a name.
                let is_sign = fold(heading).is_empty() && !heading.is_empty() && heading != "#";
                table.has_header && !is_sign && ROW_NUMBERS.contains(&&*fold(heading))
            };
            inputs
                .extend((0..table.top.len()).filter(|c| !targets.contains(c) && !numbers_rows(*c)));
        }
        inputs.retain(|column| !ignored.contains(column));
        if inputs.is_empty() {
            return refuse("no column is left to predict from; name some with --input".to_owned());
        }
        let mut is_used = vec![false; table.top.len()];
        for &column in inputs.iter().chain(&targets) {
            if std::mem::replace(&mut is_used[column], true) {
                let name = table.name(column);
                return refuse(format!("--input and --target name {name} twice; name it once"));
            }
        }
        let header = table.has_header.then(|| table.top.clone());
        Ok(Self { inputs, targets, header, width: table.top.len() })
    }

    /// The same columns in another table: by name, or without a header by position.
    pub fn within(&self, table: &Table<'_>) -> Result<Self> {
        let refuse = |message: String| Error::at(table.top_line, message);
        let header = match &self.header {
            Some(header) if *header != table.top => header,
            _ if table.top.len() == self.width => return Ok(self.clone()),
            _ => {
                return Err(refuse(format!(
                    "there are {} columns, but the training samples have {}; give both the same",
                    table.top.len(),
                    self.width
                )));
            }
        };
        let find = |column: &usize| {
            let name = Column::Named(header[*column].clone());
            table.find(&role("column", "--test", Some(&name))).ok().flatten().ok_or_else(|| {
                refuse(format!(
                    "the training samples have {}, so exactly one of {} must be called that",
                    excerpt(&header[*column]),
                    table.headings()
                ))
            })
        };
        Ok(Self {
            inputs: self.inputs.iter().map(find).collect::<Result<_>>()?,
            targets: self.targets.iter().map(find).collect::<Result<_>>()?,
            ..self.clone()
        })
    }

    /// The headings of some columns; where there is none, `column 3`.
    pub fn names(&self, columns: &[usize]) -> Vec<String> {
        let name = |&column: &usize| match &self.header {
            Some(header) if !header[column].is_empty() => header[column].clone(),
            _ => format!("column {}", column + 1),
        };
        columns.iter().map(name).collect()
    }
}
