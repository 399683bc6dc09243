//! The command line. These doc comments are the text of `--help`.

mod building;
mod calls;
mod common;
mod help;
mod keeping;
mod looking;
mod servers;
mod tables;
mod training;

use std::env;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use clap_complete::Shell;

pub use building::{Cluster, Import, Network, Run};
pub use calls::{Call, Connect, Feed, Rule, Spawn, Stimulate, Terminate};
pub use common::{Common, LogFormat, Server, Subject};
pub use keeping::{Checkpoint, Checkpoints, Export, Load, Restore, Save};
pub use looking::{Detail, Drawing, Plot, Watch};
pub use servers::{Following, Hosting, Leading, Serving};
use tables::parameter;
pub use tables::{Edges, Table};
pub use training::{Learning, Train};

const DEFAULT_ADDRESS: &str = "127.0.0.1:50051";
const MAX_THREADS: i64 = crate::server::MAX_THREADS as i64;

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
    /// Make a group of neurons
    Spawn(Spawn),
    /// Add synapses from some neurons to others
    Connect(Connect),
    /// Set what neurons receive, advance the clock and print outputs
    Stimulate(Stimulate),
    /// Set what neurons emit, advance the clock and print outputs
    Pass(Feed),
    /// Remove neurons and their synapses
    Terminate(Terminate),
    /// List a server's nodes and networks
    Ps(Server),
    /// Follow a network's time, rates and levels
    Watch(Watch),
    /// Draw a spike file, or a network's graph, as SVG or DOT
    Plot(Plot),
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
    /// Exit with 0 if a server is serving, and with 1 if not
    Health(Server),
    /// Print a script that completes commands and flags in a shell
    Completions {
        /// The shell
        #[arg(ignore_case = true)]
        shell: Shell,
    },
}

/// The whole command line, with what its derived form cannot say.
pub fn command() -> clap::Command {
    help::with_headings(calls::name_feed_variables(Cli::command()), &Cli::command())
}

/// The process's arguments. Wrong usage, `--help` and `--version` end the process.
pub fn parse() -> Cli {
    let matches = command().get_matches_from(calls::shield_negative_values(env::args_os()));
    Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit())
}

pub fn completions(shell: Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut command(), "neurond", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_flag_has_a_variable_named_after_it() {
        let cli = command();
        cli.clone().debug_assert();
        for command in cli.get_subcommands().chain([&cli]) {
            let name = command.get_name();
            let is_call = ["spawn", "connect", "stimulate", "pass", "terminate"].contains(&name);
            for flag in command.get_arguments() {
                let expected = flag.get_long().map(|long| {
                    let is_own = is_call && !["server", "network", "json"].contains(&long);
                    let words = if is_own { format!("{name}_{long}") } else { long.to_owned() };
                    format!("NEUROND_{}", words.to_uppercase().replace('-', "_"))
                });
                assert_eq!(flag.get_env().and_then(|name| name.to_str()), expected.as_deref());
            }
        }
    }
}
