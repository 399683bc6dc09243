//! The arguments of the commands that build a network from a file.

use std::path::PathBuf;

use clap::{Args, ValueEnum, builder::BoolishValueParser, value_parser};

use super::{Drawing, Edges, MAX_THREADS, Server};
use crate::proto::v1 as pb;

const MAX_LOCAL_NODES: i64 = 256;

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
    /// Draw the spikes, rates, traces and graph to this file: .svg, or .dot for the graph alone
    #[arg(long, env = "NEUROND_PLOT", value_name = "OUT.svg")]
    pub plot: Option<PathBuf>,
    /// Print JSON lines; the last is the summary
    #[arg(long, env = "NEUROND_JSON", value_parser = BoolishValueParser::new())]
    pub json: bool,
    /// Import this edge list or model before the file's first step
    #[arg(long, env = "NEUROND_IMPORT", value_name = "EDGES")]
    pub import: Option<PathBuf>,
    #[command(flatten, next_help_heading = "The network (these override the file)")]
    pub network: Network,
    #[command(flatten, next_help_heading = "With --plot")]
    pub drawing: Drawing,
    #[command(flatten, next_help_heading = "With --import")]
    pub edges: Edges,
}

impl Run {
    pub fn inputs(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.file].into_iter().chain(&self.import).chain(&self.edges.node_table)
    }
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
