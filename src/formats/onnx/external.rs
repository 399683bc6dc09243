//! Tensors whose values lie in a file beside the model, as PyTorch exports them by default.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use super::{MAX_BYTES, Outcome, schema};
use crate::formats::text::excerpt;

/// Moves those values into their tensors, and takes their bytes from `room`.
pub fn inline(graph: &mut schema::Graph, folder: &Path, room: &mut u64) -> Outcome<()> {
    let mut tensors: Vec<_> = graph.initializers.iter_mut().collect();
    for attribute in graph.nodes.iter_mut().flat_map(|node| &mut node.attributes) {
        tensors.extend(attribute.tensor.as_deref_mut());
        if let Some(body) = &mut attribute.graph {
            inline(body, folder, room)?;
        }
    }
    for tensor in tensors.into_iter().filter(|it| it.is_external) {
        tensor.raw = read(&tensor.external, folder, *room)
            .map_err(|cause| format!("tensor {}: {cause}", excerpt(&tensor.name)))?;
        *room -= tensor.raw.len() as u64;
    }
    Ok(())
}

fn read(entries: &[schema::Entry], folder: &Path, room: u64) -> Outcome<Vec<u8>> {
    let entry = |key: &str| entries.iter().find(|it| it.key == key).map(|it| it.value.as_str());
    let number = |key: &str| {
        let damaged = |_| format!("the {key} of its external data is no number; export it again");
        entry(key).map(str::parse::<u64>).transpose().map_err(damaged)
    };
    let location = entry("location").ok_or("its external data names no file; export it again")?;
    let name = excerpt(location);
    let unreadable = |error| format!("{name} holds its values: {error}; put it beside the model");
    // Or a downloaded model could make any file of this machine into weights on a server.
    let path = folder.join(location).canonicalize().map_err(unreadable)?;
    if !path.starts_with(folder.canonicalize().map_err(unreadable)?) || !path.is_file() {
        return Err(format!("{name} is no file within the model's folder; copy it there"));
    }
    let mut file = File::open(path).map_err(unreadable)?;
    let offset = number("offset")?.unwrap_or(0);
    let rest = file.metadata().map_err(unreadable)?.len().checked_sub(offset);
    let length = number("length")?.or(rest).filter(|&length| Some(length) <= rest);
    let length = length.ok_or_else(|| format!("{name} is cut short; export or copy it again"))?;
    if length > room {
        let most = MAX_BYTES >> 20;
        return Err(format!("the model with its data is over {most} MiB; use a smaller model"));
    }
    let mut bytes = vec![0; length as usize];
    file.seek(SeekFrom::Start(offset))
        .and_then(|_| file.read_exact(&mut bytes))
        .map_err(unreadable)?;
    Ok(bytes)
}
