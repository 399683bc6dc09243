//! Turns an edge list or a model into steps, as the flags ask.

use std::path::Path;

use crate::{
    cli::{Result, args, console, in_file, name_from, unpacked},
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
    pub what: String,
    /// The steps that make the neurons and the synapses, each with its file.
    pub parts: Vec<(&'a Path, Vec<Step>)>,
}

impl Imported<'_> {
    pub fn makes(&self, group: &str) -> bool {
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
    let extension = unpacked(file).extension().unwrap_or_default().to_ascii_lowercase();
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
