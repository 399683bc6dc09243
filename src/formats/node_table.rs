//! Node tables: one row for each neuron, with its id and its parameters.

use std::collections::{BTreeMap, HashMap};

use super::{
    Error, Places, Result,
    table::{Column, Layout, Numbers, Role, Table, is_near_miss, split_unit},
    text::{excerpt, excerpts, fold},
};
use crate::proto::v1 as pb;

/// Names for the id column, best first.
const ID_NAMES: [&[&str]; 4] = [
    &["id"],
    &["nodeid", "neuronid", "cellid", "rootid", "ptrootid", "bodyid", "skid", "skeletonid"],
    &["node", "neuron", "cell", "name", "nodename", "neuronname", "cellname"],
    &["label"],
];

/// What the user has said about a node table.
#[derive(Clone, Debug, Default)]
pub struct Options {
    pub id: Option<Column>,
    /// Columns to leave out, whatever they are called.
    pub ignore: Vec<String>,
    pub decimal_comma: bool,
}

/// The neurons of a group, in the table's order.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NodeTable {
    pub ids: Vec<String>,
    /// The line of each id.
    pub lines: Places,
    /// One value for each neuron, by parameter.
    pub parameters: BTreeMap<String, Vec<f64>>,
    /// What was left out, for the user to see.
    pub notes: Vec<String>,
}

/// Reads the columns that are parameters of `model`. A column that is a parameter only of one of
/// the `alternatives` is refused: give those when the user has not chosen the model.
pub fn parse(
    text: &str,
    options: &Options,
    model: &pb::Model,
    alternatives: &[pb::Model],
) -> Result<NodeTable> {
    let rank = |name: &str| ID_NAMES.iter().position(|names| names.contains(&&*fold(name)));
    let role = Role { name: "id", flag: "--id-column", given: options.id.as_ref(), rank };
    let table = Table::open(text, Layout { header: Some(true), ..Layout::default() }, &[&role])?;
    let Some(id_column) = table.find(&role)? else {
        let message = format!(
            "none of {} is an id column; a node table needs a header with `id`, or --id-column",
            table.headings()
        );
        return Err(Error::at(table.top_line, message));
    };
    let is_open = |column: &usize| {
        *column != id_column && !options.ignore.iter().any(|n| fold(n) == fold(&table.top[*column]))
    };
    let open: Vec<_> = (0..table.top.len()).filter(is_open).collect();
    let columns = parameter_columns(&table, &open, model, alternatives)
        .map_err(|message| Error::at(table.top_line, message))?;

    let mut nodes = NodeTable {
        notes: table.notes(|c| c == id_column || columns.iter().any(|(column, _)| *column == c)),
        ..NodeTable::default()
    };
    let mut values = vec![Vec::new(); columns.len()];
    let mut numbers = Numbers::new(options.decimal_comma);
    let mut lines = HashMap::new();
    table.for_each_row(|row| {
        let id = row.id(id_column, "id")?;
        if let Some(first) = lines.insert(id.to_owned(), row.line) {
            let message = format!("the id {} is also on line {first}; keep one", excerpt(id));
            return Err(Error::at(row.line, message));
        }
        nodes.ids.push(id.to_owned());
        nodes.lines.push(row.line);
        for ((column, _), values) in columns.iter().zip(&mut values) {
            values.push(numbers.read(&table, row, *column)?);
        }
        Ok(())
    })?;
    if nodes.ids.is_empty() {
        return Err(Error::at(table.top_line, "there are no rows under this header"));
    }
    nodes.parameters = columns.iter().map(|(_, name)| name.to_string()).zip(values).collect();
    Ok(nodes)
}

/// The parameter that a heading such as `tau_m`, `Tau_m (ms)` or `tau_m_ms` stands for.
fn parameter_of<'a>(heading: &str, model: &'a pb::Model) -> Option<&'a str> {
    let heading_folded = fold(heading);
    let fits = |parameter: &&pb::Parameter| {
        let unit = heading_folded.strip_prefix(&fold(&parameter.name));
        unit.is_some_and(|unit| unit.is_empty() || unit == fold(&parameter.unit))
    };
    let exact = model.parameters.iter().find(|parameter| parameter.name == heading);
    exact.or_else(|| model.parameters.iter().find(fits)).map(|parameter| &*parameter.name)
}

fn parameter_columns<'a>(
    table: &Table<'_>,
    open: &[usize],
    model: &'a pb::Model,
    alternatives: &[pb::Model],
) -> std::result::Result<Vec<(usize, &'a str)>, String> {
    let mut columns: Vec<(usize, &str)> = Vec::new();
    for &column in open {
        let heading = &table.top[column];
        if let Some(name) = parameter_of(heading, model) {
            if columns.iter().any(|(_, taken)| *taken == name) {
                return Err(format!("two columns give `{name}`; keep one"));
            }
            columns.push((column, name));
            continue;
        }
        let or_ignore = format!("or pass --ignore-column {}", excerpt(heading));
        let (name, _) = split_unit(heading);
        let resembles = |parameter: &&pb::Parameter| {
            let parameter = fold(&parameter.name);
            name == parameter || is_near_miss(&name, &parameter)
        };
        if let Some(meant) = model.parameters.iter().find(resembles) {
            let unit =
                if meant.unit.is_empty() { String::new() } else { format!(" (in {})", meant.unit) };
            return Err(format!(
                "{} is close to the parameter `{}`{unit}; rename it, {or_ignore}",
                excerpt(heading),
                meant.name
            ));
        }
        let owners = alternatives.iter().filter(|other| parameter_of(heading, other).is_some());
        let owners = excerpts(owners.map(|other| &*other.name));
        if !owners.is_empty() {
            return Err(format!(
                "{} is no parameter of the default model `{}`; pass --model with one of {owners}, \
                 {or_ignore}",
                excerpt(heading),
                model.name
            ));
        }
    }
    Ok(columns)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn model(name: &str, parameters: &[(&str, &str)]) -> pb::Model {
        let parameters = parameters.iter().map(|(name, unit)| pb::Parameter {
            name: name.to_string(),
            unit: unit.to_string(),
            ..Default::default()
        });
        pb::Model { name: name.into(), parameters: parameters.collect(), ..Default::default() }
    }

    fn read(text: &str, options: &Options) -> Result<NodeTable> {
        let cell = model("cell", &[("threshold", ""), ("bias", ""), ("tau_m", "ms")]);
        parse(text, options, &cell, &[model("other", &[("V_th", "mV")])])
    }

    #[test]
    fn parameter_columns_are_taken_and_the_others_reported() {
        let text = "Neurons of the circuit\nclass;Label;ID;Threshold;tau_m (ms)\nx;one;01;1,5;20\ny;two;1;2;5\n";
        let nodes = read(text, &Options::default()).unwrap();
        assert_eq!(nodes.ids, ["01", "1"]);
        let expected = [("tau_m".into(), vec![20.0, 5.0]), ("threshold".into(), vec![1.5, 2.0])];
        assert_eq!(nodes.parameters, expected.into());
        assert_eq!(nodes.notes[1], "ignored `class`, `Label`");
    }

    #[test]
    fn doubtful_tables_are_refused() {
        for (text, line, cause) in [
            ("id,treshold\na,1", 1, "close to the parameter `threshold`"),
            ("id,thresh\na,1", 1, "close to the parameter `threshold`"),
            ("id,tau_m (s)\na,1", 1, "`tau_m` (in ms)"),
            ("id,V_th\na,1", 1, "--model with one of `other`"),
            ("id,bias,Bias\na,1,2", 1, "two columns"),
            ("a,0,1\nb,1,2", 1, "--id-column"),
            ("id,bias\n", 1, "no rows"),
            ("id,bias\na,1\nb,2\na,3", 4, "also on line 2"),
            ("id,bias\na,1\nb,", 3, "empty"),
        ] {
            let error = read(text, &Options::default()).unwrap_err();
            assert!(error.line == Some(line) && error.message.contains(cause), "{text:?}: {error}");
        }
    }

    #[test]
    fn flags_settle_the_doubt() {
        let id = Some(Column::Named("key".into()));
        let options = Options { id, ignore: vec!["thresh".into()], ..Options::default() };
        let nodes = read("thresh,key\n1,a\n", &options).unwrap();
        assert_eq!((nodes.ids, nodes.parameters.len()), (vec!["a".to_owned()], 0));
    }
}
