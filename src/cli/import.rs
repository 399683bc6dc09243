//! `neurond import`: an edge list or a model into a server, wholly or not at all.

use std::path::Path;

use pb::command_result::Kind as Reply;
use tokio_util::sync::CancellationToken;

use super::{
    Interrupted, Result, args, console, in_file, interruption, name_from,
    remote::{Remote, describe, explain, failed, is_taken},
};
use crate::{
    error::nearest,
    formats::{self, Step, edge_list, neat, nir, node_table, onnx, table, text},
    plan::limits::DEFAULT_DT_MS,
    proto::v1 as pb,
};

/// Silent until it is stimulated, bounded, and responsive to weights and stimuli of any scale, so
/// that an edge list in unknown units does something sensible.
const DEFAULT_MODEL: &str = "tanh";

/// A file as commands.
pub struct Imported<'a> {
    /// What it holds, for the user.
    what: String,
    /// The steps that make the neurons and the synapses, each with its file.
    pub parts: Vec<(&'a Path, Vec<Step>)>,
}

impl Imported<'_> {
    fn makes(&self, group: &str) -> bool {
        let mut steps = self.parts.iter().flat_map(|(_, steps)| steps);
        steps.any(
            |step| matches!(&step.command, pb::command::Kind::Spawn(spawn) if spawn.name == group),
        )
    }
}

/// Tells the user what was assumed about a file, or left out of it.
pub fn report(file: &Path, notes: &[String]) {
    notes.iter().for_each(|note| console::remark("note", in_file(file)(note)));
}

/// Reads a file of the kind that its extension tells, and tells the user what was assumed or left out.
pub fn load<'a>(
    file: &'a Path,
    args: &'a args::Edges,
    models: &[pb::Model],
    dt_ms: Option<f64>,
) -> Result<Imported<'a>> {
    let extension = file.extension().unwrap_or_default().to_ascii_lowercase();
    let (what, read): (_, fn(&Path, f64) -> formats::Result<_>) = match extension.to_str() {
        Some("onnx") => ("an ONNX model", |file, _| onnx::read(file)),
        Some("nir") => ("a NIR graph", nir::read),
        Some("json") => {
            ("a NEAT network", |file, _| neat::parse(&text::read(file, neat::MAX_BYTES)?))
        }
        Some("yaml" | "yml") => {
            return Err(
                in_file(file)("this is no edge list; `neurond run` loads network files").into()
            );
        }
        _ => return load_edges(file, args, models),
    };
    let flags = [
        ("--group", args.group.is_some()),
        ("--model", args.model.is_some()),
        ("--node-table", args.node_table.is_some()),
        ("--param", !args.param.is_empty()),
        ("--where", !args.r#where.is_empty()),
        ("--weight-scale", args.weight_scale.is_some()),
        ("--delay-ms", args.delay_ms.is_some()),
    ];
    if let Some((flag, _)) = flags.into_iter().find(|&(_, is_given)| is_given) {
        return Err(format!(
            "{flag} is for edge lists, and {what} brings its own neurons; drop the flag"
        )
        .into());
    }
    let model = read(file, dt_ms.unwrap_or(DEFAULT_DT_MS)).map_err(in_file(file))?;
    report(file, &model.notes);
    Ok(Imported { what: what.into(), parts: vec![(file, model.steps)] })
}

fn load_edges<'a>(
    file: &'a Path,
    args: &'a args::Edges,
    models: &[pb::Model],
) -> Result<Imported<'a>> {
    let name = args.model.as_deref().unwrap_or(DEFAULT_MODEL);
    let Some(model) = models.iter().find(|model| model.name == name) else {
        let names: Vec<_> = models.iter().map(|model| model.name.as_str()).collect();
        let cure = nearest(name, names.iter().copied())
            .map_or(format!("the models are {}", names.join(", ")), |m| {
                format!("did you mean `{m}`?")
            });
        return Err(format!("--model: there is no model `{name}`; {cure}").into());
    };
    let mut nodes = None;
    if let Some(file) = &args.node_table {
        let options = node_table::Options {
            id: args.id_column.clone(),
            ignore: args.ignore_column.clone(),
            decimal_comma: args.table.decimal_comma,
        };
        let alternatives = if args.model.is_some() { &[] } else { models };
        let table = text::read(file, table::MAX_BYTES)
            .and_then(|text| node_table::parse(&text, &options, model, alternatives))
            .map_err(in_file(file))?;
        report(file, &table.notes);
        nodes = Some(table);
    }
    let options = edge_list::Options {
        layout: args.table.layout(),
        source: args.source_column.clone(),
        target: args.target_column.clone(),
        weight: args.weight_column.clone(),
        delay: args.delay_column.clone(),
        decimal_comma: args.table.decimal_comma,
        conditions: args.r#where.clone(),
        weight_scale: args.weight_scale,
        delay_ms: args.delay_ms,
    };
    let edges = edge_list::read(file, &options, nodes).map_err(in_file(file))?;
    report(file, &edges.notes);
    let group =
        args.group.clone().filter(|name| !name.is_empty()).unwrap_or_else(|| name_from(file));
    let (spawn, connects) = edges.into_steps(&group, name, &args.param);
    let parts = vec![(args.node_table.as_deref().unwrap_or(file), vec![spawn]), (file, connects)];
    Ok(Imported { parts, what: format!("group `{group}` ({name})") })
}

pub async fn import(args: &args::Import, common: &args::Common) -> Result<()> {
    let remote = Remote::connect(&args.server.server, common).await?;
    let named = pb::CreateNetworkRequest { network: name_from(&args.file), ..Default::default() };
    let settings = args.network.over(named);
    let name = &settings.network;
    let existing = remote.network(name).await?;
    let kept = existing.as_ref().filter(|_| !args.network.replace);
    let dt_ms = settings.dt_ms.or(kept.map(|network| network.dt_ms));
    let imported = load(&args.file, &args.edges, &remote.models().await?, dt_ms)?;
    let upload = Upload { remote: &remote, parts: &imported.parts, stop: interruption() };

    let made = match existing {
        None => upload.as_new_network(&settings).await?,
        Some(existing) => {
            let present = settings_of(&existing);
            let differs = args.network.over(present.clone()) != present;
            if args.network.replace || (differs && !is_taken(&existing)) {
                upload.rehearse(&settings).await?;
                remote.delete(name).await?;
                // The old network is gone, so it is too late to stop.
                Upload { stop: CancellationToken::new(), ..upload }
                    .as_new_network(&settings)
                    .await?
            } else if let Some(pb::Group { name: group, .. }) =
                existing.groups.iter().find(|g| imported.makes(&g.name) && g.terminated < g.count)
            {
                return Err(format!(
                    "network `{name}` already has a group `{group}`; choose another --network or, \
                     for an edge list, --group; or pass --replace to delete the network first"
                )
                .into());
            } else if differs {
                return Err(format!(
                    "network `{name}` exists{}, with dt_ms {}, seed {} and {}; drop the flags that \
                     differ, choose another --network, or pass --replace to delete it first",
                    if existing.ephemeral { "" } else { " on the disk" },
                    existing.dt_ms,
                    existing.seed,
                    existing.placement().as_str_name()
                )
                .into());
            } else {
                upload.rehearse(&present).await?;
                upload.as_new_groups(name).await?
            }
        }
    };
    let line = format!("imported {} into network `{name}`: {}", imported.what, describe(&made));
    console::say(&line)
}

fn settings_of(network: &pb::Network) -> pb::CreateNetworkRequest {
    pb::CreateNetworkRequest {
        network: network.network.clone(),
        dt_ms: Some(network.dt_ms),
        seed: Some(network.seed),
        placement: network.placement,
        ephemeral: network.ephemeral,
        ..Default::default()
    }
}

/// Sends an import's steps. Each way of doing so gives the size of what it added.
struct Upload<'a> {
    remote: &'a Remote,
    parts: &'a [(&'a Path, Vec<Step>)],
    stop: CancellationToken,
}

impl Upload<'_> {
    async fn as_new_network(&self, settings: &pb::CreateNetworkRequest) -> Result<pb::Network> {
        self.remote.create(settings).await?;
        let outcome = self.send(&settings.network, &mut Vec::new()).await;
        if outcome.is_err() {
            self.remote.abandon(&settings.network).await;
        }
        outcome
    }

    /// Imports into a scratch network, so that a fault that only the server can find, such as a
    /// cycle without delay, shows before a network that matters is touched.
    async fn rehearse(&self, settings: &pb::CreateNetworkRequest) -> Result<()> {
        let network = format!("import-{}", uuid::Uuid::new_v4());
        let scratch = pb::CreateNetworkRequest { network, ..settings.clone() };
        self.as_new_network(&scratch).await?;
        self.remote.delete(&scratch.network).await
    }

    async fn as_new_groups(&self, network: &str) -> Result<pb::Network> {
        let mut group_ids = Vec::new();
        let outcome = self.send(network, &mut group_ids).await;
        if outcome.is_err() && !group_ids.is_empty() {
            let request = pb::TerminateRequest {
                network: network.to_owned(),
                neurons: group_ids,
                ..Default::default()
            };
            if let Err(status) = self.remote.client.neurons().terminate(request).await {
                console::remark(
                    "note",
                    format!("could not remove the unfinished groups: {}", explain(status)),
                );
            }
        }
        outcome
    }

    /// One step at a time: after a refused Spawn, a Connect would reach somebody else's group.
    async fn send(&self, network: &str, group_ids: &mut Vec<String>) -> Result<pb::Network> {
        let mut session = self.remote.session().await?;
        let mut made = pb::Network::default();
        let steps =
            self.parts.iter().flat_map(|(file, steps)| steps.iter().map(move |step| (file, step)));
        for (file, step) in steps {
            if self.stop.is_cancelled() {
                return Err(Interrupted("; nothing was imported".to_owned()).into());
            }
            let mut addressed = step.clone();
            addressed.address("", network);
            session.send(addressed);
            match session.receive().await.map_err(|cause| failed(file, &step.origin, cause))? {
                Reply::Spawn(pb::SpawnResponse { group: Some(group), .. }) => {
                    group_ids.push(group.id);
                    made.neurons += group.count;
                    made.nodes.extend(group.nodes);
                }
                Reply::Connect(reply) => made.synapses += u64::from(reply.synapses),
                _ => {}
            }
        }
        made.nodes.sort();
        made.nodes.dedup();
        Ok(made)
    }
}
