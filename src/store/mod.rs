//! Durable histories of bytes: for each key, a checkpoint and the records appended since.
//!
//! All keys share one log, so that one sync serves every write that is waiting. Memory holds only
//! an index into it. `docs/storage.md` gives the format, and what a crash can leave behind.

pub mod archive;
mod blob;
mod disk;
mod format;
mod index;
mod log;
mod read;
mod replay;
mod reserve;
mod synced;
#[cfg(test)]
mod tests;
mod threads;
mod writer;

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};

use bytes::Bytes;
use rustc_hash::FxHashMap;

pub use disk::SimulatedDisk;
pub use synced::Synced;

use crate::error::{Error, Kind, Result};
use crate::metrics::SyncTimes;
use disk::{Folder, Volume};
use format::{Entry, Record};
use index::{Index, Place};
use writer::{Queue, Writer};

/// A random id. Names stay out of the store, so none ever becomes a path.
pub type Key = u128;
/// A random id for bytes that never change, and that checkpoints of any key may share.
pub type PieceId = u128;

/// The most pieces that one checkpoint may need.
pub const MAX_PIECES: usize = 1 << 20;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Checkpoint {
    pub body: Bytes,
    /// All the pieces that it needs.
    pub pieces: Vec<PieceId>,
    /// Those of them that may not be stored yet. The others are skipped.
    pub new_pieces: Vec<(PieceId, Bytes)>,
}

/// A handle to the store. Dropping the last one closes it.
///
/// A write fails with `Kind::Exhausted` on a full disk, and is then not there after a restart
/// either. It fails with `Kind::Unavailable` if the disk does, or if the store is closed.
#[derive(Clone)]
pub struct Store(Arc<Handle>);

struct Handle {
    shared: Arc<Shared>,
    /// The writer's, if the disk is real.
    thread: Option<JoinHandle<()>>,
}

#[derive(Default)]
struct Shared {
    index: Mutex<Index>,
    queue: Queue,
    /// The disk and its salt, unless the store is volatile.
    disk: Option<(Volume, u64)>,
    /// Resolves when the writer has released the folder.
    ended: Synced,
    sync_times: SyncTimes,
}

/// The writer's choices, in bytes. They are no part of the format.
#[derive(Clone, Copy)]
struct Sizes {
    segment: usize,
    /// A group takes no further call once it is this large.
    group: usize,
    /// An append, or a checkpoint with its new pieces, goes into files if it is larger.
    inline: usize,
    /// How far ahead of the last group a segment is filled with zeros.
    padding: usize,
}

impl Sizes {
    const REAL: Self =
        Self { segment: 4 << 20, group: 512 << 10, inline: 256 << 10, padding: 128 << 10 };

    /// So small that a short simulation meets new segments, compaction and large files.
    const SIMULATED: Self = Self { segment: 16 << 10, group: 4096, inline: 2048, padding: 2048 };

    /// Room to log some removals, and then to copy a whole segment forward.
    fn reserve(&self) -> u64 {
        (self.segment + self.group + self.padding) as u64
    }
}

impl Store {
    /// Opens the store in `folder`, or makes one, and owns the folder until closed. A torn last
    /// write is dropped; any other damage is an error that names the file.
    pub fn open(folder: &Path) -> Result<Self> {
        Self::open_sized(folder, Sizes::REAL)
    }

    /// A store in memory, whose writes are done at once.
    pub fn volatile() -> Self {
        Self(Arc::new(Handle { shared: Arc::default(), thread: None }))
    }

    /// The real format and logic on a simulated disk, run by tasks of the current tokio runtime.
    /// Dropping it without [`Self::close`] is like killing the process.
    pub fn simulated(disk: &SimulatedDisk) -> Result<Self> {
        let (mut writer, lane) = Writer::open(Volume(Arc::new(disk.claim()?)), Sizes::SIMULATED)?;
        let shared = writer.shared.clone();
        tokio::spawn(lane);
        tokio::spawn(async move {
            writer.start().await;
            writer.run().await;
        });
        Ok(Self(Arc::new(Handle { shared, thread: None })))
    }

    /// Tells one folder from another, across restarts. It gives away too little of the salt for
    /// anyone to forge a record.
    pub fn identity(&self) -> Option<u64> {
        self.0.shared.disk.as_ref().map(|(_, salt)| salt % u64::from(u32::MAX))
    }

    pub fn sync_times(&self) -> prometheus::Histogram {
        self.0.shared.sync_times.0.clone()
    }

    /// The keys that have a durable checkpoint, ascending.
    pub fn keys(&self) -> Vec<Key> {
        self.index().keys()
    }

    /// Adds a record to the history of a key that a checkpoint has made. It never blocks, and
    /// records become durable whole and in call order, across keys too.
    ///
    /// After a failed append, the key's later appends and checkpoints fail as well until it is
    /// loaded, so that no history has a hole.
    pub fn append(&self, key: Key, record: Bytes) -> Synced {
        if !self.is_volatile() {
            return self.queue().write(Record::new(Entry::Append, key, 0, record), 0);
        }
        self.change_in_memory(|index| match index.has(key) {
            true => {
                index.append(key, Place::Memory(record));
                Ok(())
            }
            false => Err(index::unknown_key(key)),
        })
    }

    /// Makes the key if it is new, and replaces its checkpoint and the records appended before
    /// this call. Its pieces are held, and can be read, from now on.
    ///
    /// A large one is written in the background. Appends neither wait for it nor depend on it,
    /// unless it makes their key; and if it fails, the earlier history stands.
    pub fn checkpoint(&self, key: Key, checkpoint: Checkpoint) -> Synced {
        let Checkpoint { body, mut pieces, new_pieces } = checkpoint;
        pieces.sort_unstable();
        pieces.dedup();
        if pieces.len() > MAX_PIECES {
            let message = format!("a checkpoint may have at most {MAX_PIECES} pieces");
            return Synced::ready(Err(Error::new(Kind::Exhausted, "", message)));
        }
        let new_pieces: FxHashMap<_, _> = new_pieces.into_iter().collect();
        let offered = |id| new_pieces.get(&id).cloned().map(Place::Memory);
        if self.is_volatile() {
            return self.change_in_memory(|index| {
                index.hold(&pieces, offered)?;
                index.set_checkpoint(key, Place::Memory(body), pieces);
                Ok(())
            });
        }
        let mut index = self.index();
        let unknown = new_pieces.iter().filter(|(id, _)| !index.has_piece(**id));
        let piece_bytes = unknown.map(|(_, bytes)| bytes.len()).sum();
        if let Err(error) = index.hold(&pieces, offered) {
            return Synced::ready(Err(error));
        }
        drop(index);
        let record = Record { pieces, ..Record::new(Entry::Checkpoint, key, 0, body) };
        self.queue().write(record, piece_bytes)
    }

    /// Deletes the key's history, if it has one. This works on a full disk too.
    pub fn remove(&self, key: Key) -> Synced {
        if !self.is_volatile() {
            return self.queue().write(Record::new(Entry::Remove, key, 0, Bytes::new()), 0);
        }
        self.change_in_memory(|index| {
            index.remove(key);
            Ok(())
        })
    }

    /// Waits for the key's pending writes, and returns its checkpoint's body and the records since.
    pub async fn load(&self, key: Key) -> Result<(Bytes, Vec<Bytes>)> {
        if !self.is_volatile() {
            self.queue().load(key).await?;
        }
        let mut records = self.read(|index| index.history(key)).await?;
        Ok((records.remove(0), records))
    }

    /// A piece that some checkpoint needs.
    pub async fn piece(&self, id: PieceId) -> Result<Bytes> {
        Ok(self.read(|index| Ok(vec![index.piece(id)?.clone()])).await?.remove(0))
    }

    /// The bytes that unfinished writes keep in memory, large checkpoints included.
    pub fn pending_bytes(&self) -> u64 {
        self.queue().pending_bytes()
    }

    /// Finishes the writes made so far and releases the folder. Later calls fail.
    pub async fn close(&self) {
        self.queue().close();
        let _ = self.0.shared.ended.clone().await;
    }

    fn open_sized(folder: &Path, sizes: Sizes) -> Result<Self> {
        let (mut writer, lane) = Writer::open(Volume(Arc::new(Folder::claim(folder)?)), sizes)?;
        threads::block_on(writer.start());
        let shared = writer.shared.clone();
        threads::spawn("store-files", lane)?;
        let thread = threads::spawn("store-log", writer.run())?;
        Ok(Self(Arc::new(Handle { shared, thread: Some(thread) })))
    }

    async fn read(&self, find: impl Fn(&Index) -> Result<Vec<Place>>) -> Result<Vec<Bytes>> {
        loop {
            self.queue().check_open()?;
            let places = Arc::new(find(&self.index())?);
            let Some((volume, salt)) = self.0.shared.disk.clone() else {
                return Ok(places.iter().filter_map(Place::bytes).collect());
            };
            let wanted = places.clone();
            match volume.in_background(move |volume| read::contents(volume, salt, &wanted)).await {
                // Compaction or a new checkpoint took a file away meanwhile.
                Err(_) if !find(&self.index())?.starts_with(&places) => {}
                outcome => return outcome,
            }
        }
    }

    fn change_in_memory(&self, change: impl FnOnce(&mut Index) -> Result<()>) -> Synced {
        Synced::ready(self.queue().check_open().and_then(|()| change(&mut self.index())))
    }

    fn is_volatile(&self) -> bool {
        self.0.shared.disk.is_none()
    }

    fn index(&self) -> MutexGuard<'_, Index> {
        lock(&self.0.shared.index)
    }

    fn queue(&self) -> &Queue {
        &self.0.shared.queue
    }
}

impl Drop for Handle {
    fn drop(&mut self) {
        self.shared.queue.close();
        match (self.thread.take(), &self.shared.disk) {
            // The writer itself gets here if it drops the last waker of a task that held a handle.
            (Some(writer), _) if writer.thread().id() != thread::current().id() => {
                let _ = writer.join();
            }
            (None, Some((simulated, _))) => simulated.0.release(),
            _ => {}
        }
    }
}

fn closed() -> Error {
    Error::new(Kind::Unavailable, "", "the store is closed; try again once neurond has restarted")
}

/// A panic in the writer fails every later write, and must not make callers panic as well.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
