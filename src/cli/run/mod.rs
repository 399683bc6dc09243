//! `neurond run`: takes a network file's steps on a server, or on a cluster of its own.

mod census;
mod output;
mod runner;
mod summary;

use std::{fs::File, path::Path};

pub use runner::Runner;

use super::{
    Interrupted, Result,
    args::{self, Common},
    console, import, in_file, interruption, is_among,
    local_cluster::LocalCluster,
    name_from,
    new_network::NewNetwork,
};
use crate::formats::{
    network_file::{self, NetworkFile},
    spike_file::SpikeFile,
    text,
};

pub async fn run(args: &args::Run, common: &Common) -> Result<()> {
    if args.import.is_none() && args.edges.node_table.is_some() {
        return Err("--node-table needs an edge list; pass --import too".into());
    }
    let NetworkFile { settings, steps } = load(&args.file, &args.cluster, &args.network)?;
    let name = &settings.network;
    let (cluster, remote) = LocalCluster::unless_given(&args.cluster, common).await?;
    let models = remote.models().await?;
    let mut imports = Vec::new();
    if let Some(file) = &args.import {
        imports.extend(import::load(file, &args.edges, &models, settings.dt_ms)?.parts);
        imports.iter_mut().flat_map(|(_, steps)| steps).for_each(|step| step.address("", name));
    }
    let mut new = NewNetwork::claim(&remote, &settings, args.network.replace).await?;
    let spikes = args.spikes.as_deref().map(|path| create_spike_file(path, args)).transpose()?;
    let mut runner = Runner::new(&remote, &models, name, spikes, args.json).await?;
    let stop = interruption();
    new.make(&args.file).await?;

    let work = async {
        for (file, steps) in imports {
            runner.take(file, steps).await?;
        }
        runner.take(&args.file, steps).await
    };
    let outcome = stop.run_until_cancelled(work).await;
    let reached_ms = runner.time_ms;
    let summary = runner.finish();
    if cluster.is_none() {
        new.conclude(matches!(outcome, Some(Err(_)))).await?;
    }
    match outcome {
        None => {
            summary?;
            let kept = if cluster.is_none() {
                format!("; `{name}` stays on the server")
            } else {
                String::new()
            };
            Err(Interrupted(format!(" after {reached_ms} ms{kept}")).into())
        }
        Some(Err(error)) => Err(error),
        Some(Ok(())) => {
            let mut network = remote.network(name).await?.unwrap_or_default();
            network.network.clone_from(name);
            let summary = summary?;
            console::print(&if args.json { summary.json(&network) } else { summary.text(&network) })
        }
    }
}

/// The file with the flags applied, and every step addressed to its network.
pub fn load(file: &Path, cluster: &args::Cluster, flags: &args::Network) -> Result<NetworkFile> {
    let NetworkFile { mut settings, mut steps } = text::read(file, network_file::MAX_BYTES)
        .and_then(|text| network_file::parse(&text))
        .map_err(in_file(file))?;
    if settings.network.is_empty() {
        settings.network = name_from(file);
    }
    let written = settings.network.clone();
    let settings = flags.over(cluster.over(settings));
    steps.iter_mut().for_each(|step| step.address(&written, &settings.network));
    Ok(NetworkFile { settings, steps })
}

fn create_spike_file<'a>(path: &'a Path, args: &args::Run) -> Result<(&'a Path, SpikeFile<File>)> {
    let inputs = [Some(&args.file), args.import.as_ref(), args.edges.node_table.as_ref()];
    if is_among(path, inputs.into_iter().flatten()) {
        return Err(in_file(path)("--spikes would overwrite this input; name another file").into());
    }
    Ok((path, File::create(path).and_then(SpikeFile::new).map_err(in_file(path))?))
}
