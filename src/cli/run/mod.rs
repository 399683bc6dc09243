//! `neurond run`: takes a network file's steps on a server, or on a cluster of its own.

mod census;
mod output;
mod runner;
mod summary;

use std::{fs, fs::File, path::Path};

use runner::Runner;

use super::{
    Interrupted, Result,
    args::{self, Common},
    console, import, in_file, interruption,
    local_cluster::LocalCluster,
    name_from,
    remote::{Remote, is_taken},
};
use crate::{
    formats::{
        network_file::{self, NetworkFile},
        spike_file::SpikeFile,
        text,
    },
    proto::v1 as pb,
};

pub async fn run(args: &args::Run, common: &Common) -> Result<()> {
    if args.import.is_none() && args.edges.node_table.is_some() {
        return Err("--node-table needs an edge list; pass --import too".into());
    }
    let NetworkFile { settings, steps } = load(args)?;
    let name = &settings.network;
    let (cluster, remote) = match &args.server {
        Some(url) => (None, Remote::connect(url, common).await?),
        None => {
            let (cluster, remote) = LocalCluster::start(args.nodes, args.threads, common).await?;
            (Some(cluster), remote)
        }
    };
    let models = remote.models().await?;
    let mut imports = Vec::new();
    if let Some(file) = &args.import {
        imports.extend(import::load(file, &args.edges, &models)?.parts);
        imports.iter_mut().flat_map(|(_, steps)| steps).for_each(|step| step.address("", name));
    }
    let exists = remote.network(name).await?.as_ref().is_some_and(is_taken);
    if exists && !args.network.replace {
        return Err(format!(
            "the server already has a network `{name}`; pass --replace to delete it first, or \
             --network to use another name"
        )
        .into());
    }
    let spikes = args.spikes.as_deref().map(|path| create_spike_file(path, args)).transpose()?;
    let mut runner = Runner::new(&remote, &models, name, spikes, args.json).await?;
    let (stop, mut is_made) = (interruption(), false);
    let replaced = if exists { Some(remote.set_aside(name).await?) } else { None };

    let work = async {
        remote.create(&settings).await.map_err(in_file(&args.file))?;
        is_made = true;
        for (file, steps) in imports {
            runner.take(file, steps).await?;
        }
        runner.take(&args.file, steps).await
    };
    let outcome = stop.run_until_cancelled(work).await;
    let reached_ms = runner.time_ms;
    let summary = runner.finish();
    let has_failed = matches!(outcome, Some(Err(_)));
    // Steps that were already on their way may have run after the one that failed.
    if has_failed && is_made && cluster.is_none() {
        remote.abandon(name).await;
    }
    if let Some(checkpoint) = replaced {
        remote.settle(name, checkpoint, has_failed).await?;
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
fn load(args: &args::Run) -> Result<NetworkFile> {
    let NetworkFile { mut settings, mut steps } = text::read(&args.file, network_file::MAX_BYTES)
        .and_then(|text| network_file::parse(&text))
        .map_err(in_file(&args.file))?;
    if settings.network.is_empty() {
        settings.network = name_from(&args.file);
    }
    if args.nodes.is_some() {
        settings.set_placement(pb::Placement::Spread);
    }
    let written = settings.network.clone();
    let settings = args.network.over(settings);
    steps.iter_mut().for_each(|step| step.address(&written, &settings.network));
    Ok(NetworkFile { settings, steps })
}

fn create_spike_file<'a>(path: &'a Path, args: &args::Run) -> Result<(&'a Path, SpikeFile<File>)> {
    let inputs = [Some(&args.file), args.import.as_ref(), args.edges.node_table.as_ref()];
    if let Ok(target) = fs::canonicalize(path)
        && inputs
            .into_iter()
            .flatten()
            .any(|input| fs::canonicalize(input).is_ok_and(|i| i == target))
    {
        return Err(in_file(path)("--spikes would overwrite this input; name another file").into());
    }
    Ok((path, File::create(path).and_then(SpikeFile::new).map_err(in_file(path))?))
}
