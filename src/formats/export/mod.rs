//! Commands to files: writers that take what ExportNetwork streams.

mod edge_list;
mod graphml;
mod groups;
mod ids;
mod network_file;
mod onnx;
pub mod xml;

use std::io::{Error, Result, Write};
use std::path::Path;

use super::text::excerpt;
use crate::proto::v1::{self as pb, command::Kind};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Yaml,
    Json,
    EdgeList,
    GraphMl,
    Onnx,
}

/// The selectors, in the commands' own form, of a model's two ends. Empty for the defaults.
#[derive(Default)]
pub struct Ends {
    pub inputs: Vec<String>,
    pub outputs: Vec<String>,
}

/// What a finished file holds.
pub struct Written {
    pub neurons: u64,
    pub synapses: Option<u64>,
    /// What the user should know.
    pub notes: Vec<String>,
}

/// A network that a format cannot hold is an error like any failed write.
pub trait Writer {
    fn take(&mut self, command: Kind, out: &mut dyn Write) -> Result<()>;

    fn finish(&mut self, out: &mut dyn Write) -> Result<Written>;
}

impl Format {
    pub fn of(file: &Path) -> Result<Self> {
        let extension = file.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        Ok(match &*extension {
            "yaml" | "yml" => Self::Yaml,
            "json" => Self::Json,
            "csv" => Self::EdgeList,
            "graphml" => Self::GraphMl,
            "onnx" => Self::Onnx,
            other => {
                let cause = match other {
                    "" => "the name has no extension to tell the format".to_owned(),
                    _ => format!("there is no export to {}", excerpt(other)),
                };
                return Err(Error::other(format!(
                    "{cause}; end the name with .yaml, .json, .csv, .graphml or .onnx, or keep \
                     the whole state with `neurond save`"
                )));
            }
        })
    }

    /// Whether it needs only the neurons and every synapse as a pair.
    pub fn is_graph(self) -> bool {
        matches!(self, Self::EdgeList | Self::GraphMl)
    }

    pub fn writer(self, settings: pb::CreateNetworkRequest, ends: Ends) -> Box<dyn Writer> {
        match self {
            Self::Yaml | Self::Json => {
                Box::new(network_file::NetworkFile::new(settings, self == Self::Json))
            }
            Self::EdgeList => Box::new(edge_list::EdgeList::default()),
            Self::GraphMl => Box::new(graphml::GraphMl::new(settings)),
            Self::Onnx => Box::new(onnx::Onnx::new(settings.network, ends)),
        }
    }
}

/// Appends a number in the fewest digits that give it back.
fn push_number(text: &mut Vec<u8>, number: impl serde::Serialize) {
    serde_json::to_writer(text, &number).expect("writing to memory cannot fail");
}

fn unexpected() -> Error {
    Error::other("the server sent a command that this export cannot read; use the server's version")
}
