//! Files to commands. Nothing here talks to a server: a file is read to its end and checked before
//! the first of its commands is sent.

mod circuit;
pub mod edge_list;
pub mod export;
pub mod neat;
pub mod network_file;
pub mod nir;
pub mod node_table;
pub mod onnx;
mod origin;
pub mod samples;
pub mod spike_file;
pub mod table;
pub mod text;

use std::fmt;

pub use origin::{Origin, Places};

use crate::proto::v1 as pb;

/// What is wrong with a file, and how to put it right.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub line: Option<usize>,
    pub message: String,
}

pub type Result<T> = std::result::Result<T, Error>;

/// Within a model, a failure is the cause and the cure; the caller adds the place.
type Outcome<T> = std::result::Result<T, String>;

impl Error {
    fn at(line: usize, message: impl Into<String>) -> Self {
        Self { line: Some(line), message: message.into() }
    }

    fn whole(message: impl Into<String>) -> Self {
        Self { line: None, message: message.into() }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// A command, and where in its file it comes from.
#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub command: pb::command::Kind,
    pub origin: Origin,
}

/// A network that another program made, as the steps that build it. They make the groups [`INPUT`]
/// and [`OUTPUT`], among others.
#[derive(Debug, Default)]
pub struct Model {
    pub steps: Vec<Step>,
    /// What the user should know, such as the layout of the inputs.
    pub notes: Vec<String>,
}

pub const INPUT: &str = "input";
pub const OUTPUT: &str = "output";

impl Step {
    /// The name of the network that the command is for.
    pub fn network_mut(&mut self) -> &mut String {
        network_of(&mut self.command)
    }

    /// Sends the command to `network` if it names none, or names `written`, the file's own.
    pub fn address(&mut self, written: &str, network: &str) {
        if let pb::command::Kind::Apply(apply) = &mut self.command {
            for inner in apply.commands.iter_mut().filter_map(|command| command.kind.as_mut()) {
                let name = network_of(inner);
                if name == written {
                    name.clear();
                }
            }
        }
        if let pb::command::Kind::Restore(restore) = &mut self.command
            && !written.is_empty()
            && restore.from_network == written
        {
            network.clone_into(&mut restore.from_network);
        }
        let name = self.network_mut();
        if name.is_empty() || name == written {
            network.clone_into(name);
        }
    }
}

fn network_of(command: &mut pb::command::Kind) -> &mut String {
    use pb::command::Kind;
    match command {
        Kind::Spawn(request) => &mut request.network,
        Kind::Connect(request) => &mut request.network,
        Kind::Stimulate(request) => &mut request.network,
        Kind::PassValues(request) => &mut request.network,
        Kind::Terminate(request) => &mut request.network,
        Kind::Disconnect(request) => &mut request.network,
        Kind::Update(request) => &mut request.network,
        Kind::Read(request) => &mut request.network,
        Kind::Reset(request) => &mut request.network,
        Kind::Run(request) => &mut request.network,
        Kind::Start(request) => &mut request.network,
        Kind::Stop(request) => &mut request.network,
        Kind::Apply(request) => &mut request.network,
        Kind::CreateNetwork(request) => &mut request.network,
        Kind::GetNetwork(request) => &mut request.network,
        Kind::DeleteNetwork(request) => &mut request.network,
        Kind::ForkNetwork(request) => &mut request.network,
        Kind::Checkpoint(request) => &mut request.network,
        Kind::Restore(request) => &mut request.network,
        Kind::DeleteCheckpoint(request) => &mut request.network,
        Kind::Train(request) => &mut request.network,
        Kind::Reward(request) => &mut request.network,
    }
}
