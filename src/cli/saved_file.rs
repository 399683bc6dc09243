//! `neurond save` and `neurond load`: a network as one file, streamed a chunk at a time.

use std::{
    fs::{self, File},
    io::{self, Read, Write},
    mem,
    path::{Path, PathBuf},
};

use tokio::{sync::mpsc, task::spawn_blocking};
use tokio_stream::wrappers::ReceiverStream;
use tonic::Code;

use super::{
    Interrupted, Result,
    args::{self, Common},
    console, in_file, interruption,
    remote::{Remote, describe, explain},
};
use crate::proto::v1 as pb;

const CHUNK_BYTES: u64 = 1 << 20;

pub async fn save(args: args::Save, common: &Common) -> Result<()> {
    let args::Save { network, file, checkpoint, overwrite, server } = args;
    let remote = Remote::connect(&server.server, common).await?;
    let stop = interruption();
    let draft = Draft::begin(&file, overwrite).map_err(in_file(&file))?;
    let request = pb::SaveNetworkRequest { network, checkpoint: checkpoint.unwrap_or_default() };
    let interrupted = || Interrupted("; nothing was written".to_owned());
    let download = download(&remote, request, draft, &file);
    console::say(&stop.run_until_cancelled(download).await.ok_or_else(interrupted)??)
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
    let size = console::counted(bytes, "byte");
    Ok(format!("saved network `{network}` to {}: {size}", file.display()))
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
            Some(_) => return Err(io::Error::other("it exists; pass --overwrite to replace it")),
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
    let source = File::open(&file).map_err(in_file(&file))?;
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

fn send_parts(
    mut source: File,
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
