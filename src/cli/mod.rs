//! The commands: those that start servers, and clients that use nothing but the public API.

mod args;
mod calls;
mod checkpoints;
mod console;
mod epochs;
mod export;
mod import;
mod local_cluster;
mod new_network;
mod output;
mod plot;
mod remote;
mod run;
mod saved_file;
mod serve;
mod status;
mod train;
mod watch;

use std::{
    error::Error,
    fmt, fs,
    io::{self, IsTerminal},
    path::{Path, PathBuf},
    process::{self, ExitCode},
};

use args::{Cli, Command, Common, LogFormat};
use tokio_util::sync::CancellationToken;
use tracing::level_filters::LevelFilter;
use tracing_subscriber::{filter::Targets, prelude::*};

use crate::{formats::text::has_extension, server, transport::linger};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// The exit status that shells give to a process ended by Ctrl-C.
const INTERRUPTED: u8 = 130;

/// Ctrl-C or SIGTERM ended a command before its time. The text says what was left behind.
#[derive(Debug)]
struct Interrupted(String);

impl Interrupted {
    fn before_writing() -> Self {
        Self("; nothing was written".to_owned())
    }
}

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "interrupted{}", self.0)
    }
}

impl Error for Interrupted {}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let Cli { command, mut common } = args::parse();
    let serving = match &command {
        Command::Serve { leading, .. } | Command::Coordinator(leading) => Some(&leading.serving),
        Command::Node { following, .. } => Some(&following.serving),
        _ => None,
    };
    if serving.is_some_and(|serving| serving.exit_with_stdin) {
        serve::exit_with_stdin();
    }
    let is_server = serving.is_some();
    common.log_level.get_or_insert(if is_server { LevelFilter::INFO } else { LevelFilter::ERROR });
    start_logging(&common);
    let runtime = if is_server { linger::runtime() } else { tokio::runtime::Runtime::new() };
    let outcome = runtime.map_err(Into::into).and_then(|runtime| {
        let outcome = runtime.block_on(dispatch(command, &common));
        // A temporary cluster may be in the middle of work that nobody wants any more.
        runtime.shutdown_background();
        outcome
    });
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    if is_server && common.log_format == LogFormat::Json {
        tracing::error!(%error, "cannot serve");
    } else {
        console::remark("error", &error);
    }
    if error.is::<Interrupted>() { INTERRUPTED.into() } else { ExitCode::FAILURE }
}

async fn dispatch(command: Command, common: &Common) -> Result<()> {
    match command {
        Command::Serve { leading, node } => {
            serve::until_stopped(server::serve(leading.options(common)?, node.into())).await
        }
        Command::Coordinator(leading) => {
            serve::until_stopped(server::coordinator(leading.options(common)?)).await
        }
        Command::Node { following, node } => {
            let options = following.options(common);
            serve::until_stopped(server::node(options, &following.coordinator, node.into())).await
        }
        Command::Run(args) => run::run(&args, common).await,
        Command::Train(args) => train::train(&args, common).await,
        Command::Import(args) => import::import(&args, common).await,
        Command::Export(args) => export::export(args, common).await,
        Command::Spawn(args) => calls::spawn(args, common).await,
        Command::Connect(args) => calls::connect(args, common).await,
        Command::Stimulate(args) => calls::stimulate(args, common).await,
        Command::Pass(args) => calls::pass(args, common).await,
        Command::Terminate(args) => calls::terminate(args, common).await,
        Command::Watch(args) => watch::watch(&args, common).await,
        Command::Plot(args) => plot::plot(&args, common).await,
        Command::Completions { shell } => console::print(&args::completions(shell)),
        Command::Save(args) => saved_file::save(args, common).await,
        Command::Load(args) => saved_file::load(args, common).await,
        Command::Checkpoint(args) => checkpoints::take(args, common).await,
        Command::Checkpoints(args) => checkpoints::list_or_delete(args, common).await,
        Command::Restore(args) => checkpoints::restore(args, common).await,
        Command::Drain { node, server } => status::drain(&server.server, node, common).await,
        Command::Ps(args) => status::ps(&args.server, common).await,
        Command::Health(args) => status::health(&args.server, common).await,
    }
}

fn start_logging(common: &Common) {
    let level = common.log_level.unwrap_or(LevelFilter::INFO);
    // Below warnings, the HTTP/2 libraries would drown everything else.
    let filter =
        Targets::new().with_target("neurond", level).with_default(level.min(LevelFilter::WARN));
    let registry = tracing_subscriber::registry().with(filter);
    let log = tracing_subscriber::fmt::layer()
        .with_writer(io::stderr)
        // The report of a failed write would go to the same closed pipe, and panic.
        .log_internal_errors(false);
    match common.log_format {
        LogFormat::Text => {
            registry.with(log.with_ansi(io::stderr().is_terminal()).with_target(false)).init()
        }
        LogFormat::Json => registry.with(log.json().flatten_event(true)).init(),
    }
}

/// Turns the first Ctrl-C or SIGTERM into a request to stop tidily. A second one ends the process.
fn interruption() -> CancellationToken {
    let token = CancellationToken::new();
    let trigger = token.clone();
    let first = server::termination();
    tokio::spawn(async move {
        first.await;
        let second = server::termination();
        trigger.cancel();
        tracing::debug!("asked to stop");
        second.await;
        process::exit(INTERRUPTED.into());
    });
    token
}

/// A file's name without `.gz`.
fn unpacked(file: &Path) -> PathBuf {
    if has_extension(file, "gz") { file.with_extension("") } else { file.to_owned() }
}

/// A name for a network or group, made from a file's: without the characters that selectors use.
fn name_from(file: &Path) -> String {
    let unpacked = unpacked(file);
    let stem = unpacked.file_stem().unwrap_or_default().to_string_lossy();
    let name = stem.replace(|c: char| "[]/,:".contains(c) || c.is_control(), "_");
    let fits =
        |(start, c): &(usize, char)| start + c.len_utf8() <= crate::plan::limits::MAX_NAME_BYTES;
    name.char_indices().take_while(fits).map(|(_, c)| c).collect::<String>().trim().to_owned()
}

/// Refuses an `output` that would destroy one of `inputs`. `writer` is what would write it.
fn spare_inputs<'a>(
    writer: &str,
    output: &Path,
    mut inputs: impl Iterator<Item = &'a PathBuf>,
) -> Result<()> {
    let Ok(target) = fs::canonicalize(output) else { return Ok(()) };
    if inputs.any(|input| fs::canonicalize(input).is_ok_and(|input| input == target)) {
        let message = format!("{writer} would overwrite this input; name another file");
        return Err(in_file(output)(message).into());
    }
    Ok(())
}

/// Puts the file's name before an error about it.
fn in_file<E: fmt::Display>(file: &Path) -> impl Fn(E) -> String {
    move |error| format!("{}: {error}", file.display())
}
