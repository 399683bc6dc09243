//! The command line. These doc comments are the text of `--help`.

mod keeping;
mod servers;
mod training;

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum, builder::BoolishValueParser, value_parser};
use tracing::level_filters::LevelFilter;

pub use keeping::{Checkpoint, Checkpoints, Export, Load, Restore, Save};
pub use servers::{Following, Hosting, Leading, Serving};
pub use training::{Learning, Train};

use crate::{
    client::Trust,
    formats::{
        edge_list::Condition,
        table::{Column, Layout, Separator},
        text::finite,
    },
    proto::v1 as pb,
};

const DEFAULT_ADDRESS: &str = "127.0.0.1:50051";
const MAX_THREADS: i64 = crate::server::MAX_THREADS as i64;
const MAX_LOCAL_NODES: i64 = 256;

/// Live-editable neural networks across machines, over gRPC
#[derive(Parser)]
#[command(name = "neurond", version)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten, next_help_heading = "Every command")]
    pub common: Common,
}

#[derive(Subcommand)]
pub enum Command {
    /// Start a coordinator and one node in this process
    Serve {
        #[command(flatten)]
        leading: Leading,
        #[command(flatten)]
        node: Hosting,
    },
    /// Start a coordinator, for nodes to join
    Coordinator(Leading),
    /// Start a node, which joins a coordinator and hosts neurons
    Node {
        #[command(flatten)]
        following: Following,
        #[command(flatten)]
        node: Hosting,
    },
    /// Build and run a network file
    Run(Box<Run>),
    /// Train a network on a table of samples, and test it
    Train(Box<Train>),
    /// Load an edge list, or an ONNX, NIR or NEAT network, into a server
    Import(Box<Import>),
    /// Write a network as a network file, an edge list, GraphML or an ONNX model
    Export(Export),
    /// Write a network's whole state to one file
    Save(Save),
    /// Make a network from a saved file
    Load(Load),
    /// Keep a network's whole state on the server, under a name
    Checkpoint(Checkpoint),
    /// List a server's checkpoints, or delete one
    Checkpoints(Checkpoints),
    /// Return a network to a checkpoint
    Restore(Restore),
    /// Move every neuron off a node, so that it can be stopped
    Drain {
        /// The node's name
        node: String,
        #[command(flatten)]
        server: Server,
    },
    /// List a server's nodes and networks
    Ps(Server),
    /// Exit with 0 if a server is serving, and with 1 if not
    Health(Server),
}

#[derive(Args)]
pub struct Common {
    /// The cluster's secret. Prefer the variable: other users can see a process's flags
    #[arg(long, global = true, env = "NEUROND_TOKEN", hide_env_values = true)]
    pub token: Option<String>,
    /// Connect with TLS, and trust only the certificates in this PEM file [default for https://:
    /// the system's roots]
    #[arg(long, global = true, env = "NEUROND_TLS_CA", value_name = "FILE")]
    tls_ca: Option<PathBuf>,
    /// Connect with TLS, and expect this name in the server's certificate [default: its host]
    #[arg(long, global = true, env = "NEUROND_TLS_NAME", value_name = "NAME")]
    tls_name: Option<String>,
    /// The form of the log, which goes to standard error
    #[arg(
        long,
        global = true,
        env = "NEUROND_LOG_FORMAT",
        value_name = "FORMAT",
        default_value = "text",
        ignore_case = true
    )]
    pub log_format: LogFormat,
    /// One of off, error, warn, info, debug and trace [default: info for servers, else error]
    #[arg(long, global = true, env = "NEUROND_LOG_LEVEL", value_name = "LEVEL")]
    pub log_level: Option<LevelFilter>,
}

impl Common {
    pub fn trust(&self) -> Trust {
        let name = self.tls_name.clone().filter(|name| !name.is_empty());
        Trust { authority: self.tls_ca.clone(), name }
    }
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

#[derive(Args)]
pub struct Server {
    /// The coordinator, or any node
    #[arg(long, env = "NEUROND_SERVER", value_name = "URL", default_value = DEFAULT_ADDRESS)]
    pub server: String,
}

#[derive(Args)]
pub struct Cluster {
    /// Run on this server and leave the network there [default: a temporary cluster]
    #[arg(long, env = "NEUROND_SERVER", value_name = "URL", conflicts_with = "nodes")]
    pub server: Option<String>,
    /// Start this many node processes, and spread the network over them
    #[arg(long, env = "NEUROND_NODES", value_name = "N", value_parser = value_parser!(u16).range(1..=MAX_LOCAL_NODES))]
    pub nodes: Option<u16>,
    /// Simulation threads of each node started [default: the available cores, shared among them]
    #[arg(long, env = "NEUROND_THREADS", value_name = "N", value_parser = value_parser!(u16).range(1..=MAX_THREADS))]
    pub threads: Option<u16>,
}

impl Cluster {
    /// `settings`, spread over the nodes if any are to be started.
    pub fn over(&self, mut settings: pb::CreateNetworkRequest) -> pb::CreateNetworkRequest {
        if self.nodes.is_some() {
            settings.set_placement(pb::Placement::Spread);
        }
        settings
    }
}

#[derive(Args)]
pub struct Run {
    /// A network file, in YAML or JSON
    pub file: PathBuf,
    #[command(flatten)]
    pub cluster: Cluster,
    /// Write the spikes of `run` steps to this file, as time_ms,group,index
    #[arg(long, env = "NEUROND_SPIKES", value_name = "OUT.csv")]
    pub spikes: Option<PathBuf>,
    /// Print JSON lines; the last is the summary
    #[arg(long, env = "NEUROND_JSON", value_parser = BoolishValueParser::new())]
    pub json: bool,
    /// Import this edge list or model before the file's first step
    #[arg(long, env = "NEUROND_IMPORT", value_name = "EDGES")]
    pub import: Option<PathBuf>,
    #[command(flatten, next_help_heading = "The network (these override the file)")]
    pub network: Network,
    #[command(flatten, next_help_heading = "With --import")]
    pub edges: Edges,
}

#[derive(Args)]
pub struct Import {
    /// An edge list (source, target, and optionally weight and delay in ms) as text, .gz or
    /// .parquet; an ONNX model (.onnx); a NIR graph (.nir); or an export of neat-python (.json)
    pub file: PathBuf,
    #[command(flatten)]
    pub server: Server,
    #[command(flatten, next_help_heading = "The network (made if it does not exist)")]
    pub network: Network,
    #[command(flatten, next_help_heading = "The edge list")]
    pub edges: Edges,
}

#[derive(Args)]
pub struct Network {
    /// The network's name [default: the file's name without its extension]
    #[arg(long, env = "NEUROND_NETWORK", value_name = "NAME")]
    pub network: Option<String>,
    /// The length of a tick [default: 0.1]
    #[arg(long, env = "NEUROND_DT_MS", value_name = "DT")]
    pub dt_ms: Option<f64>,
    /// The seed of its random numbers [default: 1]
    #[arg(long, env = "NEUROND_SEED")]
    pub seed: Option<u64>,
    /// How its groups are placed on nodes; it never changes a result [default: auto]
    #[arg(long, env = "NEUROND_PLACEMENT", ignore_case = true)]
    placement: Option<Placement>,
    /// Keep it off the server's disk, so that no call waits for a sync
    #[arg(long, env = "NEUROND_EPHEMERAL", value_parser = BoolishValueParser::new())]
    ephemeral: bool,
    /// Delete the server's network of that name, with all its groups, if there is one
    #[arg(long, env = "NEUROND_REPLACE", value_parser = BoolishValueParser::new())]
    pub replace: bool,
}

impl Network {
    /// `settings`, overridden by whichever flags were given.
    pub fn over(&self, settings: pb::CreateNetworkRequest) -> pb::CreateNetworkRequest {
        pb::CreateNetworkRequest {
            network: self.network.clone().unwrap_or(settings.network),
            dt_ms: self.dt_ms.or(settings.dt_ms),
            seed: self.seed.or(settings.seed),
            placement: match self.placement {
                Some(Placement::Auto) => pb::Placement::Auto.into(),
                Some(Placement::Spread) => pb::Placement::Spread.into(),
                None => settings.placement,
            },
            ephemeral: self.ephemeral || settings.ephemeral,
            ..settings
        }
    }
}

#[derive(Clone, Copy, ValueEnum)]
enum Placement {
    Auto,
    Spread,
}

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

fn parameter(text: &str) -> Result<(String, f64), &'static str> {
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

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_flag_has_a_variable_named_after_it() {
        let cli = Cli::command();
        cli.clone().debug_assert();
        for command in cli.get_subcommands().chain([&cli]) {
            for flag in command.get_arguments() {
                let expected = flag
                    .get_long()
                    .map(|long| format!("NEUROND_{}", long.to_uppercase().replace('-', "_")));
                assert_eq!(flag.get_env().and_then(|name| name.to_str()), expected.as_deref());
            }
        }
    }
}
