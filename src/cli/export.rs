//! `neurond export`: a network as a file that other tools, or `neurond run`, can read.

use std::{
    io::{BufWriter, Write},
    path::Path,
};

use super::{
    Interrupted, Result,
    args::{self, Common},
    console, in_file, interruption,
    remote::{Remote, explain},
    saved_file::Draft,
};
use crate::{
    formats::export::{Ends, Format, Written},
    proto::v1 as pb,
};

const BUFFER_BYTES: usize = 1 << 20;

pub async fn export(args: args::Export, common: &Common) -> Result<()> {
    let file = &args.file;
    let format = Format::of(file).map_err(in_file(file))?;
    if format != Format::Onnx && !(args.inputs.is_empty() && args.outputs.is_empty()) {
        let message = "--input and --output choose the ends of an ONNX model; leave them out";
        return Err(in_file(file)(message).into());
    }
    let remote = Remote::connect(&args.server.server, common).await?;
    let stop = interruption();
    let mut draft = Draft::begin(file, args.overwrite).map_err(in_file(file))?;
    let mut out = BufWriter::with_capacity(BUFFER_BYTES, &mut draft.file);
    let written = stop.run_until_cancelled(write(&remote, &args, format, &mut out)).await;
    let written = written.ok_or_else(Interrupted::before_writing)??;
    drop(out);
    draft.publish().map_err(in_file(file))?;
    report(&args.network, file, written)
}

async fn write(
    remote: &Remote,
    args: &args::Export,
    format: Format,
    out: &mut impl Write,
) -> Result<Written> {
    let request = pb::ExportNetworkRequest {
        network: args.network.clone(),
        graph_only: format.is_graph(),
        selectors: [&args.inputs[..], &args.outputs].concat(),
    };
    let reply = remote.client.networks().export_network(request).await;
    let mut parts = reply.map_err(|status| blame_flag(explain(status), args))?.into_inner();
    let mut part = parts.message().await.map_err(explain)?.unwrap_or_default();
    let mut selectors = part.selectors.drain(..);
    let inputs = selectors.by_ref().take(args.inputs.len()).collect();
    let ends = Ends { inputs, outputs: selectors.collect() };
    let mut writer = format.writer(part.settings.take().unwrap_or_default(), ends);
    let (mut next, mut is_empty) = (Some(part), true);
    while let Some(part) = next {
        for command in part.commands.into_iter().filter_map(|command| command.kind) {
            writer.take(command, out).map_err(in_file(&args.file))?;
            is_empty = false;
        }
        next = parts.message().await.map_err(explain)?;
    }
    if is_empty {
        let network = &args.network;
        let cure = "name another with --network, which `neurond ps` lists";
        return Err(format!("network `{network}` has no neurons; {cure}").into());
    }
    let written = writer.finish(out).and_then(|written| out.flush().map(|()| written));
    Ok(written.map_err(in_file(&args.file))?)
}

/// Puts the flag in place of a field such as `selectors[1]`.
fn blame_flag(message: String, args: &args::Export) -> String {
    let blamed = message.strip_prefix("selectors[").and_then(|rest| {
        let (at, cause) = rest.split_once("]: ")?;
        let is_input = at.parse::<usize>().ok()? < args.inputs.len();
        Some(format!("{}: {cause}", if is_input { "--input" } else { "--output" }))
    });
    blamed.unwrap_or(message)
}

fn report(network: &str, file: &Path, written: Written) -> Result<()> {
    written.notes.iter().for_each(|note| console::remark("note", note));
    let neurons = console::counted(written.neurons, "neuron");
    let synapses =
        written.synapses.map(|count| format!(", {}", console::counted(count, "synapse")));
    let (file, synapses) = (file.display(), synapses.unwrap_or_default());
    console::say(&format!("exported network `{network}` to {file}: {neurons}{synapses}"))
}
