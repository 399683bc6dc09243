//! The arguments of the commands that keep a network's state, and bring it back.

use std::path::PathBuf;

use clap::{Args, builder::BoolishValueParser};

use super::Server;

#[derive(Args)]
pub struct Save {
    /// The network
    pub network: String,
    /// The file to write, or s3://BUCKET/KEY
    pub file: PathBuf,
    /// Save this checkpoint of the network, not its present state
    #[arg(long, env = "NEUROND_CHECKPOINT", value_name = "NAME")]
    pub checkpoint: Option<String>,
    /// Replace the file if it exists
    #[arg(long, env = "NEUROND_OVERWRITE", value_parser = BoolishValueParser::new())]
    pub overwrite: bool,
    #[command(flatten)]
    pub server: Server,
}

#[derive(Args)]
pub struct Export {
    /// The file to write: .yaml or .json (a network file), .csv (an edge list), .graphml or .onnx
    pub file: PathBuf,
    /// The network
    #[arg(long, env = "NEUROND_NETWORK", value_name = "NAME", default_value = "default")]
    pub network: String,
    /// For ONNX: neurons that take the model's input; may be repeated [default: `input`, or else
    /// the groups with no incoming synapse]
    #[arg(long, visible_alias = "input", env = "NEUROND_INPUTS", value_name = "SELECTOR")]
    pub inputs: Vec<String>,
    /// For ONNX: neurons that give the model's output; may be repeated [default: `output`, or else
    /// the groups with no outgoing synapse]
    #[arg(long, visible_alias = "output", env = "NEUROND_OUTPUTS", value_name = "SELECTOR")]
    pub outputs: Vec<String>,
    /// Replace the file if it exists
    #[arg(long, env = "NEUROND_OVERWRITE", value_parser = BoolishValueParser::new())]
    pub overwrite: bool,
    #[command(flatten)]
    pub server: Server,
}

#[derive(Args)]
pub struct Load {
    /// A file that `neurond save` wrote, or s3://BUCKET/KEY
    pub file: PathBuf,
    /// The network's name [default: the name in the file]
    #[arg(long, env = "NEUROND_NETWORK", value_name = "NAME")]
    pub network: Option<String>,
    /// Replace the server's network of that name, if there is one
    #[arg(long, env = "NEUROND_REPLACE", value_parser = BoolishValueParser::new())]
    pub replace: bool,
    /// Keep a new network off the server's disk
    #[arg(long, env = "NEUROND_EPHEMERAL", value_parser = BoolishValueParser::new())]
    pub ephemeral: bool,
    #[command(flatten)]
    pub server: Server,
}

#[derive(Args)]
pub struct Checkpoint {
    /// The network
    pub network: String,
    /// The checkpoint's name
    pub name: String,
    /// Replace the network's checkpoint of that name, if there is one
    #[arg(long, env = "NEUROND_OVERWRITE", value_parser = BoolishValueParser::new())]
    pub overwrite: bool,
    #[command(flatten)]
    pub server: Server,
}

#[derive(Args)]
pub struct Checkpoints {
    /// List only those taken of this network
    pub network: Option<String>,
    /// Delete the network's checkpoint of this name instead
    #[arg(long, env = "NEUROND_DELETE", value_name = "NAME", requires = "network")]
    pub delete: Option<String>,
    #[command(flatten)]
    pub server: Server,
}

#[derive(Args)]
pub struct Restore {
    /// The network to change, or to make
    pub network: String,
    /// The checkpoint's name
    pub name: String,
    /// The network that the checkpoint was taken of [default: the same]
    #[arg(long, env = "NEUROND_FROM", value_name = "NETWORK")]
    pub from: Option<String>,
    #[command(flatten)]
    pub server: Server,
}
