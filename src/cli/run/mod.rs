//! `neurond run`: takes a network file's steps on a server, or on a cluster of its own.

mod census;
mod runner;
mod spikes;
mod summary;
mod window;

use std::path::Path;

pub use runner::Runner;
use spikes::SpikeOutput;

use super::{
    Interrupted, Result,
    args::{self, Common},
    console, import, in_file, interruption,
    local_cluster::LocalCluster,
    name_from,
    new_network::{NewNetwork, stays},
    plot::Canvas,
    spare_inputs,
};
use crate::{
    formats::{
        network_file::{self, NetworkFile},
        text,
    },
    plot::Activity,
    proto::v1 as pb,
};

pub async fn run(args: &args::Run, common: &Common) -> Result<()> {
    if args.import.is_none() && args.edges.node_table.is_some() {
        return Err("--node-table needs an edge list; pass --import too".into());
    }
    let NetworkFile { settings, steps } =
        load(&args.file, |settings| args.network.over(args.cluster.over(settings)))?;
    let name = &settings.network;
    let (cluster, remote) = LocalCluster::unless_given(&args.cluster, common).await?;
    let models = remote.models().await?;
    let mut imports = Vec::new();
    if let Some(file) = &args.import {
        imports.extend(import::load(file, &args.edges, &models, settings.dt_ms)?.parts);
        imports.iter_mut().flat_map(|(_, steps)| steps).for_each(|step| step.address("", name));
    }
    let mut new = NewNetwork::claim(&remote, &settings, args.network.replace).await?;
    let canvas = args.plot.as_deref().map(|path| Canvas::begin(path, &args.drawing, args.inputs()));
    let canvas = canvas.transpose()?;
    let spikes = args.spikes.as_deref().map(|path| open_spike_file(path, args)).transpose()?;
    let mut runner = Runner::new(&remote, &models, name, spikes, args.json).await?;
    runner.activity = canvas.is_some().then(Activity::default);
    let stop = interruption();
    new.make(&args.file).await?;

    let work = async {
        for (file, steps) in imports {
            runner.take(file, steps).await?;
        }
        runner.take(&args.file, steps).await?;
        // A file without a run leaves a spike file without spikes.
        runner.write_spikes(&[])
    };
    let outcome = stop.run_until_cancelled(work).await;
    let (reached_ms, activity) = (runner.time_ms, runner.activity.take());
    let has_run = runner.has_run();
    let summary = runner.finish();
    // A network that is half built is not worth the one that it was to replace.
    let is_worthless = outcome.is_none() && new.replaces && !has_run;
    if cluster.is_none() {
        new.conclude(is_worthless || matches!(outcome, Some(Err(_)))).await?;
    }
    if is_worthless {
        return Err(Interrupted(format!("; the former `{name}` is back")).into());
    }
    let is_finished = outcome.transpose()?.is_some();
    let summary = summary?;
    if is_finished {
        let mut network = remote.network(name).await?.unwrap_or_default();
        network.network.clone_from(name);
        console::print(&if args.json { summary.json(&network) } else { summary.text(&network) })?;
    }
    if let Some((canvas, activity)) = canvas.zip(activity) {
        match canvas.draw_network(&remote, name, activity).await {
            Ok(line) => console::remark("note", line),
            Err(error) if is_finished => return Err(error),
            Err(error) => console::remark("note", error),
        }
    }
    if is_finished {
        return Ok(());
    }
    let kept = if cluster.is_none() { stays(name) } else { String::new() };
    Err(Interrupted(format!(" after {reached_ms} ms{kept}")).into())
}

/// The file with the flags applied, and every step addressed to its network.
pub fn load(
    file: &Path,
    apply_flags: impl FnOnce(pb::CreateNetworkRequest) -> pb::CreateNetworkRequest,
) -> Result<NetworkFile> {
    let NetworkFile { mut settings, mut steps } = text::read(file, network_file::MAX_BYTES)
        .and_then(|text| network_file::parse(&text))
        .map_err(in_file(file))?;
    if settings.network.is_empty() {
        settings.network = name_from(file);
    }
    let written = settings.network.clone();
    let settings = apply_flags(settings);
    steps.iter_mut().for_each(|step| step.address(&written, &settings.network));
    Ok(NetworkFile { settings, steps })
}

fn open_spike_file<'a>(path: &'a Path, args: &args::Run) -> Result<SpikeOutput<'a>> {
    spare_inputs("--spikes", path, args.inputs())?;
    SpikeOutput::open(path)
}
