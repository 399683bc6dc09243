//! The flags that say how to read a table, and how to make neurons of an edge list.

use std::path::PathBuf;

use clap::{Args, builder::BoolishValueParser};

use crate::formats::{
    edge_list::Condition,
    table::{Column, Layout, Separator},
    text::finite,
};

#[derive(Args)]
pub struct Edges {
    /// The group's name [default: the edge list's name without its extension]
    #[arg(long, env = "NEUROND_GROUP", value_name = "NAME")]
    pub group: Option<String>,
    /// The neurons' model [default: tanh]
    #[arg(long, env = "NEUROND_MODEL")]
    pub model: Option<String>,
    /// A parameter of all the neurons; may be repeated
    #[arg(long, env = "NEUROND_PARAM", value_name = "NAME=VALUE", value_delimiter = ',', value_parser = parameter)]
    pub param: Vec<(String, f64)>,
    /// Multiply every weight by this
    #[arg(long, env = "NEUROND_WEIGHT_SCALE", value_name = "FACTOR", allow_negative_numbers = true, value_parser = finite)]
    pub weight_scale: Option<f64>,
    /// Every synapse's delay, if the file has none [default: one tick]
    #[arg(long, env = "NEUROND_DELAY_MS", value_name = "MS", value_parser = finite)]
    pub delay_ms: Option<f64>,
    /// Make synapses only of the rows that meet this, such as 'count>=5'; may be repeated
    #[arg(long, env = "NEUROND_WHERE", value_name = "CONDITION")]
    pub r#where: Vec<Condition>,
    /// A table with one row for each neuron: its id, and a column for each parameter to set
    #[arg(long, visible_alias = "nodes-file", env = "NEUROND_NODE_TABLE", value_name = "FILE")]
    pub node_table: Option<PathBuf>,
    /// The sources' column: a name, or a number from 1
    #[arg(long, env = "NEUROND_SOURCE_COLUMN", value_name = "COLUMN")]
    pub source_column: Option<Column>,
    /// The targets' column
    #[arg(long, env = "NEUROND_TARGET_COLUMN", value_name = "COLUMN")]
    pub target_column: Option<Column>,
    /// The weights' column, or `none` for weights of 1
    #[arg(long, env = "NEUROND_WEIGHT_COLUMN", value_name = "COLUMN")]
    pub weight_column: Option<Column>,
    /// The column of delays in ms, or `none` for delays of one tick
    #[arg(long, env = "NEUROND_DELAY_COLUMN", value_name = "COLUMN")]
    pub delay_column: Option<Column>,
    /// The node table's column of ids
    #[arg(long, env = "NEUROND_ID_COLUMN", value_name = "COLUMN")]
    pub id_column: Option<Column>,
    /// A column of the node table to leave out; may be repeated
    #[arg(long, env = "NEUROND_IGNORE_COLUMN", value_name = "NAME", value_delimiter = ',')]
    pub ignore_column: Vec<String>,
    #[command(flatten)]
    pub table: Table,
}

pub fn parameter(text: &str) -> Result<(String, f64), &'static str> {
    let (name, value) = text.split_once('=').ok_or("write a name and a value, as in V_th=-50.5")?;
    Ok((name.trim().to_owned(), finite(value)?))
}

#[derive(Args)]
pub struct Table {
    /// What separates the file's cells: comma, semicolon, tab or space
    #[arg(long, env = "NEUROND_SEPARATOR")]
    separator: Option<Separator>,
    /// Whether the file has a header
    #[arg(long, env = "NEUROND_HEADER", value_name = "yes|no", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    header: Option<bool>,
    /// Leave out this many lines at the top of the file
    #[arg(long, env = "NEUROND_SKIP_LINES", value_name = "N", default_value_t = 0)]
    skip_lines: usize,
    /// Read 1,234 as 1.234
    #[arg(long, env = "NEUROND_DECIMAL_COMMA", value_parser = BoolishValueParser::new())]
    pub decimal_comma: bool,
}

impl Table {
    pub fn layout(&self) -> Layout {
        Layout { separator: self.separator, header: self.header, skip_lines: self.skip_lines }
    }
}
