//! `neurond plot`, and the figure of `neurond run --plot`.

mod canvas;
mod wiring;

use std::path::{Path, PathBuf};

pub use canvas::Canvas;
use pb::command::Kind;

use super::{
    Interrupted, Result,
    args::{self, Common},
    console::{self, counted},
    in_file, interruption,
    local_cluster::LocalCluster,
    name_from,
    run::{self, Runner},
};
use crate::{
    formats::{network_file::NetworkFile, spike_file, text::has_extension},
    plot::{Activity, Figure},
    proto::v1 as pb,
};

pub async fn plot(args: &args::Plot, common: &Common) -> Result<()> {
    // As `export` takes it: `neurond plot worm.svg --network worm`.
    let names_output = args.output.is_none() && args.file.as_deref().is_some_and(Canvas::can_be);
    let (input, output) =
        if names_output { (None, &args.file) } else { (args.file.as_deref(), &args.output) };
    let name = input.map_or_else(|| args.subject.network.replace(['/', '\\'], "_"), name_from);
    let output = output.clone().unwrap_or_else(|| PathBuf::from(format!("{name}.svg")));
    let stop = interruption();
    let canvas = Canvas::begin(&output, &args.drawing, args.file.iter().filter(|_| !names_output))?;
    let is_network = |file| ["yaml", "yml", "json"].iter().any(|it| has_extension(file, it));
    let work = async {
        match input {
            Some(file) if is_network(file) => draw_network_file(canvas, file, common).await,
            Some(file) => {
                let (activity, spikes) = read_spikes(file, &args.table).await?;
                let subtitle = counted(spikes, "spike");
                canvas.draw(&Figure {
                    title: &name,
                    subtitle: &subtitle,
                    activity: &activity,
                    graph: None,
                })
            }
            None => {
                let remote = args.subject.connect(common).await?;
                canvas.draw_network(&remote, &args.subject.network, Activity::default()).await
            }
        }
    };
    let outcome = stop.run_until_cancelled(work).await;
    console::say(&outcome.ok_or_else(Interrupted::before_writing)??)
}

/// Reads on a thread of its own, so that Ctrl-C need not wait for the end of a long file.
async fn read_spikes(file: &Path, table: &args::Table) -> Result<(Activity, u64)> {
    let (path, layout, decimal_comma) = (file.to_owned(), table.layout(), table.decimal_comma);
    let reading = tokio::task::spawn_blocking(move || {
        let (mut activity, mut spikes) = (Activity::default(), 0);
        let add = |group: &str, index, time_ms| {
            spikes += 1;
            activity.add_listed_spike(group, index, time_ms);
        };
        spike_file::read(&path, layout, decimal_comma, add).map(|()| (activity, spikes))
    });
    Ok(reading.await?.map_err(in_file(file))?)
}

/// Builds the network on a temporary cluster, so that no server is touched.
async fn draw_network_file(canvas: Canvas<'_>, file: &Path, common: &Common) -> Result<String> {
    let NetworkFile { settings, mut steps } = run::load(file, |settings| settings)?;
    steps.retain_mut(|step| keep_building(&mut step.command));
    let (_cluster, remote) = LocalCluster::start(None, None, common).await?;
    remote.create(&settings).await.map_err(in_file(file))?;
    Runner::build(&remote, &settings.network, file, steps, false).await?;
    canvas.draw_network(&remote, &settings.network, Activity::default()).await
}

/// Strips a command of what runs, trains or reads the network, and tells whether any is left.
fn keep_building(command: &mut Kind) -> bool {
    match command {
        Kind::Apply(apply) => {
            apply.commands.retain_mut(|inner| inner.kind.as_mut().is_none_or(keep_building));
            !apply.commands.is_empty()
        }
        Kind::Run(_)
        | Kind::Start(_)
        | Kind::PassValues(_)
        | Kind::Stimulate(_)
        | Kind::Read(_)
        | Kind::Train(_) => false,
        _ => true,
    }
}
