//! Files to commands. Nothing here talks to a server: a file is read whole and checked before the
//! first of its commands is sent.

pub mod edge_list;
pub mod export;
pub mod neat;
pub mod network_file;
pub mod node_table;
pub mod onnx;
pub mod samples;
pub mod spike_file;
pub mod table;
pub mod text;

use std::{fmt, sync::Arc};

use crate::proto::v1 as pb;

/// What is wrong with a file, and how to put it right.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub line: Option<usize>,
    pub message: String,
}

pub type Result<T> = std::result::Result<T, Error>;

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

/// The place to show when a server refuses a step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Origin {
    /// An entry of a network file's `commands`, counted from 1.
    Listed { number: usize, line: usize },
    /// Rows of a table: the line of each entry in the command's lists.
    Rows(Arc<[usize]>),
    /// A part of a model, such as "node `conv1` (Conv)".
    Part(String),
}

impl Origin {
    /// Puts the place before a server's message. One that starts with a field such as
    /// `labels[7]: ` is about a single row.
    pub fn blame(&self, message: &str) -> String {
        let lines = match self {
            Self::Listed { number, line } => {
                return format!("line {line}: step {number}: {message}");
            }
            Self::Part(part) => return format!("{part}: {message}"),
            Self::Rows(lines) => lines,
        };
        // A table has no Connect to edit.
        let message = &message.replace(
            "give this Connect a delay, such as delay_ticks: 1",
            "give one of these edges a delay above 0, or pass --delay-column none to make every \
             delay one tick",
        );
        let one_row = message.split_once("]: ").and_then(|(field, cause)| {
            let (list, entry) = field.split_once('[').filter(|(list, _)| !list.contains(' '))?;
            let line = lines.get(entry.parse::<usize>().ok()?)?;
            Some(format!("line {line}: {}: {cause}", list.trim_end_matches(".list.values")))
        });
        one_row.unwrap_or_else(|| match &lines[..] {
            [first, .., last] => format!("lines {first} to {last}: {message}"),
            [line] => format!("line {line}: {message}"),
            [] => message.to_owned(),
        })
    }
}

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
