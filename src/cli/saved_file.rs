//! `neurond save` and `neurond load`: a network as one file or object, streamed a chunk at a time.

use std::{
    fmt::Display,
    fs::{self, File},
    io::{self, Read, Write},
    mem,
    path::{Path, PathBuf},
};

use futures_util::{TryStreamExt, stream};
use tokio::{sync::mpsc, task::spawn_blocking};
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::{
    io::{StreamReader, SyncIoBridge},
    sync::CancellationToken,
};
use tonic::Code;

use super::{
    Interrupted, Result,
    args::{self, Common},
    console, in_file, interruption,
    remote::{Remote, describe, explain},
};
use crate::{
    bucket::{Labels, Location},
    error::Error,
    proto::v1 as pb,
};

const CHUNK_BYTES: u64 = 1 << 20;
const EXISTS: &str = "it exists; pass --overwrite to replace it";

pub async fn save(args: args::Save, common: &Common) -> Result<()> {
    let args::Save { network, file, checkpoint, overwrite, server } = args;
    let object = object_at(&file)?;
    let remote = Remote::connect(&server.server, common).await?;
    let stop = interruption();
    let request = pb::SaveNetworkRequest { network, checkpoint: checkpoint.unwrap_or_default() };
    if let Some(object) = object {
        let outcome = upload(&remote, request, &object, overwrite, &stop).await;
        let blame = |error: Box<dyn std::error::Error + Send + Sync>| {
            if error.is::<Error>() { in_file(&file)(error).into() } else { error }
        };
        return console::say(&outcome.map_err(blame)?);
    }
    let draft = Draft::begin(&file, overwrite).map_err(in_file(&file))?;
    let download = download(&remote, request, draft, &file);
    console::say(
        &stop.run_until_cancelled(download).await.ok_or_else(Interrupted::before_writing)??,
    )
}

/// The object that `file` names, if it is a URL.
fn object_at(file: &Path) -> Result<Option<Location>> {
    let url = file.to_str().filter(|text| Location::is_url(text));
    Ok(url.map(Location::open_object).transpose()?)
}

/// Writes the object, and gives a line that says so. It stops only between requests to the store,
/// so that it knows what there is to take back.
async fn upload(
    remote: &Remote,
    request: pb::SaveNetworkRequest,
    object: &Location,
    overwrite: bool,
    stop: &CancellationToken,
) -> Result<String> {
    if !overwrite && object.head().await?.is_some() {
        return Err(format!("{object}: {EXISTS}").into());
    }
    let (network, mut networks) = (request.network.clone(), remote.client.networks());
    let reply = stop.run_until_cancelled(networks.save_network(request)).await;
    let parts = reply.ok_or_else(Interrupted::before_writing)?.map_err(explain)?.into_inner();
    let chunks = stream::try_unfold(parts, |mut parts| async move {
        let part = stop
            .run_until_cancelled(parts.message())
            .await
            .ok_or_else(Interrupted::before_writing)?;
        Result::Ok(part.map_err(explain)?.map(|part| (part.chunk, parts)))
    });
    let bytes = object.write(chunks, Labels::new(), overwrite).await?;
    Ok(saved(&network, object, bytes))
}

fn saved(network: &str, place: impl Display, bytes: usize) -> String {
    format!("saved network `{network}` to {place}: {}", console::counted(bytes, "byte"))
}

/// Fills and publishes the draft of `file`, and gives a line that says so.
pub async fn download(
    remote: &Remote,
    request: pb::SaveNetworkRequest,
    mut draft: Draft,
    file: &Path,
) -> Result<String> {
    let network = request.network.clone();
    let reply = remote.client.networks().save_network(request).await;
    let (mut parts, mut bytes) = (reply.map_err(explain)?.into_inner(), 0);
    while let Some(part) = parts.message().await.map_err(explain)? {
        draft.file.write_all(&part.chunk).map_err(in_file(file))?;
        bytes += part.chunk.len();
    }
    draft.publish().map_err(in_file(file))?;
    Ok(saved(&network, file.display(), bytes))
}

/// A file that takes its target's place only when it is whole and on the disk.
pub struct Draft {
    pub file: File,
    path: PathBuf,
    target: PathBuf,
}

impl Draft {
    pub fn begin(target: &Path, overwrite: bool) -> io::Result<Self> {
        let existing = fs::metadata(target).ok();
        // Through a link, it is the file at its end that is replaced.
        let target = match &existing {
            None => std::path::absolute(target)?,
            Some(existing) if !existing.is_file() => {
                return Err(io::Error::other("this is no plain file; name one"));
            }
            Some(_) if overwrite => fs::canonicalize(target)?,
            Some(_) => return Err(io::Error::other(EXISTS)),
        };
        let path = target.with_file_name(format!(".neurond-{}.partial", uuid::Uuid::new_v4()));
        let draft = Self { file: File::create_new(&path)?, path, target };
        if let Some(existing) = existing {
            draft.file.set_permissions(existing.permissions())?;
        }
        Ok(draft)
    }

    pub fn publish(self) -> io::Result<()> {
        self.file.sync_all()?;
        fs::rename(&self.path, &self.target)?;
        match self.target.parent() {
            Some(folder) if cfg!(unix) => File::open(folder)?.sync_all(),
            _ => Ok(()),
        }
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        // After `publish` there is nothing to remove.
        fs::remove_file(&self.path).ok();
    }
}

pub async fn load(args: args::Load, common: &Common) -> Result<()> {
    let args::Load { file, network, replace, ephemeral, server } = args;
    let source = open(&file).await?;
    let remote = Remote::connect(&server.server, common).await?;
    let network = network.unwrap_or_default();
    let first = pb::LoadNetworkRequest { network, replace, ephemeral, ..Default::default() };
    let (parts, queue) = mpsc::channel(2);
    let (failure, mut failed) = mpsc::channel(1);
    spawn_blocking(move || send_parts(source, first, &parts).map_err(|it| failure.try_send(it)));
    let reply = remote.client.networks().load_network(ReceiverStream::new(queue)).await;
    // The server sees a failed read only as a file that is cut short.
    let network = reply.map_err(|status| match (failed.try_recv(), status.code()) {
        (Ok(unreadable), _) => unreadable.to_string(),
        (_, Code::AlreadyExists) => format!("{} (--replace, --network)", status.message()),
        _ => explain(status),
    });
    let network = network.map_err(in_file(&file))?.into_inner();
    let (name, time_ms) = (&network.network, network.time_ms);
    console::say(&format!("loaded network `{name}` at {time_ms} ms: {}", describe(&network)))
}

async fn open(file: &Path) -> Result<Box<dyn Read + Send>> {
    let Some(object) = object_at(file)? else {
        return Ok(Box::new(File::open(file).map_err(in_file(file))?));
    };
    let chunks = object.read().await.map_err(in_file(file))?;
    let chunks = chunks.ok_or_else(|| in_file(file)("there is no such object; check the key"))?;
    Ok(Box::new(SyncIoBridge::new(StreamReader::new(chunks.map_err(io::Error::other)))))
}

fn send_parts(
    mut source: impl Read,
    mut part: pb::LoadNetworkRequest,
    parts: &mpsc::Sender<pb::LoadNetworkRequest>,
) -> io::Result<()> {
    loop {
        let read = Read::by_ref(&mut source).take(CHUNK_BYTES).read_to_end(&mut part.chunk)?;
        if parts.blocking_send(mem::take(&mut part)).is_err() || read == 0 {
            return Ok(());
        }
    }
}
