//! The few things that the store asks of a disk, and its errors in an operator's words.

mod folder;
mod simulated;

use std::fmt;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

pub use folder::Folder;
pub use simulated::SimulatedDisk;

use super::format::{Flaw, MAX_NUMBER, VERSION};
use crate::error::{Error, Kind, Result};

/// A file of the store. The store never touches a file that has any other name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Name {
    Head,
    Reserve,
    Segment(u64),
    Blob(u64),
}

impl Name {
    pub fn parse(text: &str) -> Option<Self> {
        let digits = text.strip_prefix("neurond-").and_then(|rest| rest.get(..16));
        let number = digits.and_then(|digits| u64::from_str_radix(digits, 16).ok());
        let candidates = match number.filter(|&number| number < MAX_NUMBER) {
            Some(number) => [Self::Segment(number), Self::Blob(number)],
            None => [Self::Head, Self::Reserve],
        };
        candidates.into_iter().find(|name| name.to_string() == text)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Head => f.write_str("neurond.head"),
            Self::Reserve => f.write_str("neurond.reserve"),
            Self::Segment(number) => write!(f, "neurond-{number:016x}.log"),
            Self::Blob(serial) => write!(f, "neurond-{serial:016x}.blob"),
        }
    }
}

/// A folder that this process owns. Nothing is durable until it is synced: a file's bytes by
/// [`DiskFile::sync`], and its coming or going by [`Disk::sync_folder`].
pub trait Disk: Send + Sync {
    fn path(&self) -> &Path;
    /// The store's files and their lengths.
    fn list(&self) -> io::Result<Vec<(Name, u64)>>;
    /// Returns fewer bytes only at the end of the file.
    fn read(&self, name: Name, offset: u64, length: u64) -> io::Result<Vec<u8>>;
    /// Makes the file if it is missing.
    fn open(&self, name: Name) -> io::Result<Box<dyn DiskFile>>;
    fn delete(&self, name: Name) -> io::Result<()>;
    fn sync_folder(&self) -> io::Result<()>;
    fn random(&self) -> u64;
    /// How long to wait to imitate one operation; `None` if operations take real time, and block.
    fn latency(&self) -> Option<Duration>;
    /// Lets another owner in.
    fn release(&self);
}

pub trait DiskFile: Send + Sync {
    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()>;
    fn truncate(&self, length: u64) -> io::Result<()>;
    fn sync(&self) -> io::Result<()>;
}

/// A [`Disk`] whose errors name the file. Its async methods block when the disk is real; they
/// are where other tasks, and crashes, get their turn when it is simulated.
#[derive(Clone)]
pub struct Volume(pub Arc<dyn Disk>);

pub struct File {
    volume: Volume,
    name: Name,
    inner: Box<dyn DiskFile>,
}

impl Volume {
    pub fn list(&self) -> Result<Vec<(Name, u64)>> {
        self.0.list().map_err(|cause| failure("list", self.0.path(), &cause))
    }

    pub fn read(&self, name: Name, offset: u64, length: u64) -> Result<Bytes> {
        self.0.read(name, offset, length).map(Bytes::from).map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => self.damage(name, "is missing"),
            _ => failure("read", &self.path_of(name), &cause),
        })
    }

    pub fn open(&self, name: Name) -> Result<File> {
        match self.0.open(name) {
            Ok(inner) => Ok(File { volume: self.clone(), name, inner }),
            Err(cause) => Err(failure("open", &self.path_of(name), &cause)),
        }
    }

    /// Opens the file and empties it.
    pub fn create(&self, name: Name) -> Result<File> {
        let file = self.open(name)?;
        file.truncate(0)?;
        Ok(file)
    }

    /// Deletes a file that nothing needs. If that fails, the next start tries again.
    pub fn discard(&self, name: Name) {
        if let Err(cause) = self.0.delete(name)
            && cause.kind() != io::ErrorKind::NotFound
        {
            tracing::warn!("{}", failure("delete", &self.path_of(name), &cause));
        }
    }

    pub async fn sync_folder(&self) -> Result<()> {
        self.pause().await;
        self.0.sync_folder().map_err(|cause| failure("sync", self.0.path(), &cause))
    }

    /// Runs `reads` where blocking holds up no task.
    pub async fn in_background<T: Send + 'static>(
        &self,
        reads: impl FnOnce(&Volume) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        if self.pause().await {
            return reads(self);
        }
        let volume = self.clone();
        let outcome = tokio::task::spawn_blocking(move || reads(&volume)).await;
        outcome.unwrap_or_else(|_| Err(super::closed()))
    }

    pub fn damage(&self, name: Name, what: impl fmt::Display) -> Error {
        let path = self.path_of(name);
        let cure = "restore the data folder from a backup, or move it aside to start empty";
        Error::new(Kind::Internal, "", format!("{} {what}; {cure}", path.display()))
    }

    pub fn flaw(&self, name: Name, flaw: Flaw) -> Error {
        match flaw {
            Flaw::Foreign => self.damage(name, "is damaged, or belongs to something else"),
            Flaw::Damaged => self.damage(name, "is damaged"),
            Flaw::Newer(version) => newer_format(self.path_of(name).display(), version),
        }
    }

    fn path_of(&self, name: Name) -> PathBuf {
        self.0.path().join(name.to_string())
    }

    /// Returns whether there was a latency to wait for.
    async fn pause(&self) -> bool {
        let Some(latency) = self.0.latency() else { return false };
        tokio::time::sleep(latency).await;
        true
    }
}

impl File {
    pub fn write(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.check("write", self.inner.write(offset, bytes))
    }

    pub fn truncate(&self, length: u64) -> Result<()> {
        self.check("truncate", self.inner.truncate(length))
    }

    pub async fn sync(&self) -> Result<()> {
        self.volume.pause().await;
        self.check("sync", self.inner.sync())?;
        self.volume.pause().await;
        Ok(())
    }

    fn check(&self, action: &str, outcome: io::Result<()>) -> Result<()> {
        outcome.map_err(|cause| failure(action, &self.volume.path_of(self.name), &cause))
    }
}

pub fn newer_format(what: impl fmt::Display, version: u32) -> Error {
    let message = format!(
        "{what} has format version {version}, and this release reads up to version {VERSION}; \
         use the release of neurond that wrote it, or a later one"
    );
    Error::new(Kind::Precondition, "", message)
}

fn failure(action: &str, path: &Path, cause: &io::Error) -> Error {
    let (kind, cure) = match cause.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => {
            (Kind::Exhausted, "free some disk space, or delete networks or checkpoints")
        }
        _ => (Kind::Unavailable, "check the disk, and the data folder's path and permissions"),
    };
    Error::new(kind, "", format!("cannot {action} {}: {cause}; {cure}", path.display()))
}

fn in_use(path: &Path) -> Error {
    let cure = "stop that one, or choose another data folder";
    let message = format!("{} is in use by another neurond; {cure}", path.display());
    Error::new(Kind::Precondition, "", message)
}
