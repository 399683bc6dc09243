//! The files of the live page, which are part of the binary. The page itself is a client of the
//! public API, so nothing here knows a network.

use bytes::Bytes;
use prost::Message;

use crate::formats::network_file;
use crate::proto::{DESCRIPTOR, v1 as pb};

/// (name, content) of each file in `assets/`.
const ASSETS: &[(&str, &[u8])] = &include!(concat!(env!("OUT_DIR"), "/assets.rs"));

macro_rules! examples {
    ($($name:literal),*) => {
        [$(($name, include_str!(concat!("../../examples/", $name, ".yaml")))),*]
    };
}

const EXAMPLES: &[(&str, &str)] = &examples![
    "xor",
    "coincidence",
    "edges",
    "lstm",
    "learn_xor",
    "cuba",
    "brunel",
    "microcircuit"
];

const PROTOBUF: &str = "application/x-protobuf";

/// The media type and the content at a URL's path.
pub fn file(path: &str) -> Option<(&'static str, Bytes)> {
    let name = if path == "/" { "index.html" } else { path.strip_prefix("/view/")? };
    if name == "descriptor.bin" {
        return Some((PROTOBUF, Bytes::from_static(DESCRIPTOR)));
    }
    if let Some(name) = name.strip_prefix("examples/") {
        let (_, text) = EXAMPLES.iter().find(|example| example.0 == name)?;
        return Some((PROTOBUF, example(text).encode_to_vec().into()));
    }
    let (_, content) = ASSETS.iter().find(|asset| asset.0 == name)?;
    let media_type = match name.rsplit_once('.')?.1 {
        "html" => "text/html; charset=utf-8",
        "js" => "text/javascript; charset=utf-8",
        "css" => "text/css; charset=utf-8",
        "svg" => "image/svg+xml",
        _ => return None,
    };
    Some((media_type, Bytes::from_static(content)))
}

fn example(text: &str) -> pb::NetworkFile {
    let file = network_file::parse(text).expect("the examples are tested");
    let pb::CreateNetworkRequest { network, dt_ms, seed, placement, ephemeral, .. } = file.settings;
    let commands = file.steps.into_iter().map(|step| pb::Command { kind: Some(step.command) });
    pb::NetworkFile { network, dt_ms, seed, placement, ephemeral, commands: commands.collect() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_example_is_a_network_file() {
        for (name, _) in EXAMPLES {
            let (_, content) = file(&format!("/view/examples/{name}")).unwrap();
            assert!(!pb::NetworkFile::decode(content).unwrap().commands.is_empty(), "{name}");
        }
    }
}
