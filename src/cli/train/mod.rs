//! `neurond train`: fits a network to a table of samples, and tests it on others.

mod course;
mod fit;
mod layers;
mod split;

use std::path::Path;

use course::Course;
use fit::{End, Fit};
use split::Split;

use super::{
    Interrupted, Result,
    args::{self, Common},
    console, import, in_file, interruption,
    local_cluster::LocalCluster,
    name_from,
    new_network::{NewNetwork, stays},
    remote::{Remote, is_taken},
    run::{self, Runner},
    saved_file::{self, Draft},
    spare_inputs,
};
use crate::{
    bucket::Location,
    formats::{
        network_file::NetworkFile,
        samples::{self, Samples},
        table, text,
    },
    proto::v1 as pb,
};

/// The seed of a network that is given none.
const DEFAULT_SEED: u64 = 1;

pub async fn train(args: &args::Train, common: &Common) -> Result<()> {
    let (mut samples, first_test) = read_samples(args)?;
    let apply_flags = |settings| args.network.over(args.cluster.over(settings));
    let NetworkFile { settings, mut steps } = match &args.model.file {
        Some(file) => run::load(file, apply_flags)?,
        None => {
            let network = name_from(&args.samples);
            let settings = pb::CreateNetworkRequest { network, ..Default::default() };
            NetworkFile { settings: apply_flags(settings), steps: Vec::new() }
        }
    };
    let name = &settings.network;
    let (cluster, remote) = LocalCluster::unless_given(&args.cluster, common).await?;
    let existing = existing_network(&remote, name, args).await?;
    let seed = settings.seed.or(existing.as_ref().map(|network| network.seed));
    let split = match first_test {
        Some(first) => Split::at(first, &samples),
        None => Split::drawn(&samples, args.data.test_share, seed.unwrap_or(DEFAULT_SEED))?,
    };
    let mut new = None;
    if existing.is_none() {
        new = Some(NewNetwork::claim(&remote, &settings, args.network.replace).await?);
        if args.model.file.is_none() {
            check_layers_suit(args, name)?;
            layers::settle_task(&mut samples, args.data.task).map_err(in_file(&args.samples))?;
            steps = layers::steps(&samples, &split, &args.model.hidden);
            steps.iter_mut().for_each(|step| step.address("", name));
        }
    }
    let stop = interruption();
    let draft = args.save.as_deref().map(|path| begin_draft(path, args)).transpose()?;
    let source = args.model.file.as_ref().unwrap_or(&args.samples);
    if let Some(new) = &mut new {
        new.make(source).await?;
    }

    let mut epochs = 0;
    let work = async {
        Runner::build(&remote, name, source, steps, args.json).await?;
        prepare(&remote, name, samples, split, args).await?.take(&remote, &mut epochs).await
    };
    let outcome = stop.run_until_cancelled(work).await;
    // A failure, such as divergence, leaves the last whole epoch. That is worth keeping, but not at
    // the price of the network that it was to replace.
    let replaces = new.as_ref().is_some_and(|new| new.replaces);
    let is_worthless = match outcome {
        Some(Ok(_)) => false,
        Some(Err(_)) => epochs == 0 || replaces,
        None => epochs == 0,
    };
    let fate = match &new {
        _ if cluster.is_some() && epochs == 0 => String::new(),
        _ if cluster.is_some() => "; only --server keeps a network whose training fails".to_owned(),
        Some(_) if replaces => format!("; the former `{name}` is back in place of the new one"),
        Some(_) if is_worthless => format!("; the untrained `{name}` is deleted"),
        _ if epochs > 0 => stays(name),
        _ => String::new(),
    };
    if let Some(new) = new.filter(|_| cluster.is_none()) {
        new.conclude(is_worthless).await?;
    }
    let summary = outcome.transpose().map_err(|error| format!("{error}{fate}"))?;
    console::print(summary.as_deref().unwrap_or_default())?;
    if let Some((path, draft)) = draft.filter(|_| !is_worthless) {
        let request = pb::SaveNetworkRequest { network: name.clone(), ..Default::default() };
        console::remark("note", saved_file::download(&remote, request, draft, path).await?);
    } else if cluster.is_some() && !is_worthless {
        console::remark(
            "note",
            "the network is not kept; pass --save FILE or --server URL for that",
        );
    }
    if summary.is_some() {
        return Ok(());
    }
    let kept = if cluster.is_none() && !is_worthless { stays(name) } else { String::new() };
    Err(Interrupted(format!(" after {}{kept}", console::counted(epochs, "epoch"))).into())
}

/// All the samples, and where those of a test file begin.
fn read_samples(args: &args::Train) -> Result<(Samples, Option<usize>)> {
    let data = &args.data;
    let options = samples::Options {
        layout: data.table.layout(),
        decimal_comma: data.table.decimal_comma,
        inputs: data.input.clone(),
        targets: data.target.clone(),
        ignore: data.ignore_column.clone(),
        task: data.task,
        sequence_length: data.sequence_length as usize,
    };
    let mut reader = text::read(&args.samples, table::MAX_BYTES)
        .and_then(|text| samples::Reader::of_training(&text, &options))
        .map_err(in_file(&args.samples))?;
    import::report(&args.samples, &reader.notes);
    let first_test = data.test.as_deref().map(|file| {
        let text = text::read(file, table::MAX_BYTES);
        text.and_then(|text| reader.add_tests(&text)).map_err(in_file(file))
    });
    let first_test = first_test.transpose()?;
    Ok((reader.finish(), first_test))
}

/// The server's network to train further, unless the flags ask for a new one.
async fn existing_network(
    remote: &Remote,
    name: &str,
    args: &args::Train,
) -> Result<Option<pb::Network>> {
    let asks_for_new =
        args.model.file.is_some() || !args.model.hidden.is_empty() || args.network.replace;
    if asks_for_new || args.cluster.server.is_none() {
        return Ok(None);
    }
    match remote.network(name).await?.filter(is_taken) {
        Some(network) => {
            console::remark("note", format!("training the server's network `{name}` further"));
            Ok(Some(network))
        }
        None if args.network.network.is_some() => Err(format!(
            "the server has no network `{name}` to train; `neurond ps` lists its networks, and \
             --hidden 64 or --file builds a new one"
        )
        .into()),
        None => Ok(None),
    }
}

/// Refuses the flags that only make sense for a network of the user's own.
fn check_layers_suit(args: &args::Train, name: &str) -> Result<()> {
    let problem = if !args.model.inputs.is_empty() || !args.model.outputs.is_empty() {
        "--inputs and --outputs select neurons (--input and --target choose columns)"
    } else if args.data.sequence_length > 1 {
        "--sequence-length needs a network with memory"
    } else {
        return Ok(());
    };
    Err(format!(
        "{problem}, but `{name}` would be built as plain layers; pass --file, or --server and \
         --network"
    )
    .into())
}

/// Opens the file of `--save` before the training, so that a bad path costs no time.
fn begin_draft<'a>(path: &'a Path, args: &args::Train) -> Result<(&'a Path, Draft)> {
    let inputs = [Some(&args.samples), args.data.test.as_ref(), args.model.file.as_ref()];
    if path.to_str().is_some_and(Location::is_url) {
        return Err(
            "--save takes a file; for S3, train with --server and then `neurond save`".into()
        );
    }
    spare_inputs("--save", path, inputs.into_iter().flatten())?;
    Ok((path, Draft::begin(path, args.overwrite).map_err(in_file(path))?))
}

async fn prepare(
    remote: &Remote,
    name: &str,
    samples: Samples,
    split: Split,
    args: &args::Train,
) -> Result<Course> {
    let model = &args.model;
    let inputs = End::find(remote, name, "--inputs", &model.inputs, layers::INPUT).await?;
    let outputs = End::find(remote, name, "--outputs", &model.outputs, layers::OUTPUT).await?;
    let network = remote.network(name).await?.unwrap_or_default();
    let fit = Fit::new(samples, args.data.task, &network, inputs, outputs)?;
    let frozen = model.freeze.iter().cloned().chain(layers::fixed_groups(&network));
    let request = pb::TrainRequest {
        network: name.to_owned(),
        inputs: fit.inputs.selectors.clone(),
        outputs: fit.outputs.selectors.clone(),
        frozen: frozen.map(|target| pb::Frozen { target, ..Default::default() }).collect(),
        seed: args.network.seed,
        sequence_length: Some(args.data.sequence_length),
        ..args.learning.request(split.training.len(), fit.suited_loss())
    };
    Ok(Course { network, request, fit, split, json: args.json })
}
