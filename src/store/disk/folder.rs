//! A real folder.

use std::fs::{self, File, TryLockError};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Disk, DiskFile, Name, failure, in_use};
use crate::error::Result;

pub struct Folder {
    path: PathBuf,
    /// Holds the lock, which the system drops when the process ends.
    head: File,
}

impl Folder {
    /// Makes the folder if it is missing, and becomes its one owner.
    pub fn claim(path: &Path) -> Result<Self> {
        let path = std::path::absolute(path).map_err(|cause| failure("find", path, &cause))?;
        make_folder(&path).map_err(|cause| failure("make the folder", &path, &cause))?;
        let head_path = path.join(Name::Head.to_string());
        let head = open_private(&head_path).map_err(|cause| failure("open", &head_path, &cause))?;
        match head.try_lock() {
            Ok(()) => Ok(Self { path, head }),
            Err(TryLockError::WouldBlock) => Err(in_use(&path)),
            Err(TryLockError::Error(cause)) => Err(failure("lock", &head_path, &cause)),
        }
    }

    /// Some systems keep every handle but the locking one out of a locked file.
    fn handle(&self, name: Name, open: fn(&Path) -> io::Result<File>) -> io::Result<File> {
        match name {
            Name::Head => self.head.try_clone(),
            _ => open(&self.path.join(name.to_string())),
        }
    }
}

impl Disk for Folder {
    fn path(&self) -> &Path {
        &self.path
    }

    fn list(&self) -> io::Result<Vec<(Name, u64)>> {
        let mut files = Vec::new();
        for entry in fs::read_dir(&self.path)? {
            let entry = entry?;
            if let Some(name) = entry.file_name().to_str().and_then(Name::parse) {
                files.push((name, fs::metadata(entry.path())?.len()));
            }
        }
        Ok(files)
    }

    fn read(&self, name: Name, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        let mut file = self.handle(name, |path| File::open(path))?;
        let length = length.min(file.metadata()?.len().saturating_sub(offset));
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(length as usize)?;
        file.seek(SeekFrom::Start(offset))?;
        file.take(length).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn open(&self, name: Name) -> io::Result<Box<dyn DiskFile>> {
        Ok(Box::new(self.handle(name, open_private)?))
    }

    fn delete(&self, name: Name) -> io::Result<()> {
        fs::remove_file(self.path.join(name.to_string()))
    }

    fn sync_folder(&self) -> io::Result<()> {
        sync_entries(&self.path)
    }

    fn random(&self) -> u64 {
        let (high, low) = uuid::Uuid::new_v4().as_u64_pair();
        high ^ low
    }

    fn latency(&self) -> Option<Duration> {
        None
    }

    fn release(&self) {
        // Closing is not enough while a read, or a child between fork and exec, shares the handle.
        let _ = self.head.unlock();
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        self.release();
    }
}

impl DiskFile for File {
    #[cfg(unix)]
    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        std::os::unix::fs::FileExt::write_all_at(self, bytes, offset)
    }

    #[cfg(not(unix))]
    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let mut file = self;
        file.seek(SeekFrom::Start(offset))?;
        io::Write::write_all(&mut file, bytes)
    }

    fn truncate(&self, length: u64) -> io::Result<()> {
        self.set_len(length)
    }

    fn sync(&self) -> io::Result<()> {
        self.sync_data()
    }
}

fn open_private(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).write(true).create(true).truncate(false).open(path)
}

fn make_folder(path: &Path) -> io::Result<()> {
    let missing = path.ancestors().take_while(|folder| !folder.exists()).count();
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(path)?;
    path.ancestors().skip(1).take(missing).try_for_each(sync_entries)
}

fn sync_entries(folder: &Path) -> io::Result<()> {
    if !cfg!(unix) {
        return Ok(());
    }
    File::open(folder)?.sync_all().or_else(|cause| match cause.kind() {
        // Some shared and virtual file systems have no way to sync a folder.
        io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported => Ok(()),
        _ => Err(cause),
    })
}
