//! A disk in memory that does, from a seed, the worst that a real one may do.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use super::{Disk, DiskFile, Name, in_use};
use crate::error::Result;
use crate::numeric::random::{Draws, Purpose, Stream};
use crate::store::lock;

/// What a write cannot tear. Real sectors are larger, which would spare small records.
const SECTOR: usize = 64;
const PATH: &str = "simulated";

/// The disk under [`Store::simulated`](crate::store::Store::simulated). Clones share it.
#[derive(Clone)]
pub struct SimulatedDisk(Arc<Mutex<State>>);

struct State {
    random: Stream,
    /// The folder as its owner sees it, and as it was when last synced.
    files: BTreeMap<Name, Node>,
    synced_files: BTreeMap<Name, Node>,
    /// Counts the owners that are gone, whose handles no longer work.
    era: u64,
    is_owned: bool,
    is_full: bool,
    capacity: Option<u64>,
    /// Counts the operations that change the disk.
    steps: u64,
    faults: BTreeMap<u64, Fault>,
}

type Node = Arc<Mutex<Contents>>;

#[derive(Default)]
struct Contents {
    cached: Vec<u8>,
    durable: Vec<u8>,
    unsynced: Vec<Change>,
}

enum Change {
    Write(usize, Vec<u8>),
    Truncate(usize),
}

#[derive(Clone, Copy)]
enum Fault {
    Crash,
    Kill,
    Error,
}

impl SimulatedDisk {
    pub fn new(seed: u64) -> Self {
        Self(Arc::new(Mutex::new(State {
            random: Draws::new(seed, Purpose::Wiring, 0).stream(0),
            files: BTreeMap::new(),
            synced_files: BTreeMap::new(),
            era: 0,
            is_owned: false,
            is_full: false,
            capacity: None,
            steps: 0,
            faults: BTreeMap::new(),
        })))
    }

    /// Cuts the power: what was not synced is lost, kept or torn. The owner's writes fail with
    /// `Kind::Unavailable` from now on, and a new store may open the disk.
    pub fn crash(&self) {
        lock(&self.0).crash();
    }

    /// Ends the owner as `kill -9` does: what it wrote stays readable, but is no more durable.
    pub fn kill(&self) {
        lock(&self.0).evict();
    }

    /// While full, the disk refuses every write, except into the room that the store's reserve
    /// leaves when the store gives that up.
    pub fn set_full(&self, is_full: bool) {
        lock(&self.0).is_full = is_full;
    }

    /// Limits the files' total length. Unlike with [`Self::set_full`], deleting makes room.
    pub fn set_capacity(&self, bytes: Option<u64>) {
        lock(&self.0).capacity = bytes;
    }

    /// Crashes in place of the operation that comes after `steps` more.
    pub fn crash_after(&self, steps: u64) {
        self.plan(steps, Fault::Crash);
    }

    /// Kills the owner in place of the operation that comes after `steps` more.
    pub fn kill_after(&self, steps: u64) {
        self.plan(steps, Fault::Kill);
    }

    /// Fails, with an I/O error, the operation that comes after `steps` more.
    pub fn fail_after(&self, steps: u64) {
        self.plan(steps, Fault::Error);
    }

    /// Forgets the planned faults that have not happened yet.
    pub fn cancel_faults(&self) {
        lock(&self.0).faults.clear();
    }

    /// How many operations have changed the disk, or tried to.
    pub fn steps(&self) -> u64 {
        lock(&self.0).steps
    }

    pub fn used_bytes(&self) -> u64 {
        lock(&self.0).used_bytes()
    }

    pub(in crate::store) fn claim(&self) -> Result<impl Disk + 'static> {
        let mut state = lock(&self.0);
        if std::mem::replace(&mut state.is_owned, true) {
            return Err(in_use(Path::new(PATH)));
        }
        Ok(Owner { disk: self.clone(), era: state.era })
    }

    fn plan(&self, steps: u64, fault: Fault) {
        let mut state = lock(&self.0);
        let step = state.steps + steps;
        state.faults.insert(step, fault);
    }
}

impl State {
    fn evict(&mut self) {
        self.era += 1;
        self.is_owned = false;
    }

    fn crash(&mut self) {
        self.evict();
        let (before, after) = (std::mem::take(&mut self.synced_files), self.files.clone());
        self.files.clear();
        for name in before.keys().chain(after.keys()).collect::<BTreeSet<_>>() {
            let folder = if self.random.below(2) == 0 { &before } else { &after };
            if let Some(node) = folder.get(name) {
                let mut contents = lock(node);
                contents.tear(&mut self.random);
                contents.cached = contents.durable.clone();
                self.files.insert(*name, node.clone());
            }
        }
        self.synced_files = self.files.clone();
    }

    fn lengths(&self) -> impl Iterator<Item = (Name, u64)> {
        self.files.iter().map(|(&name, node)| (name, lock(node).cached.len() as u64))
    }

    fn used_bytes(&self) -> u64 {
        self.lengths().map(|(_, length)| length).sum()
    }

    /// The offset at which writes to a file of this length run out of space.
    fn write_limit(&self, name: Name, length: usize) -> usize {
        let holds_reserve = || self.lengths().any(|file| matches!(file, (Name::Reserve, 1..)));
        if self.is_full && (name == Name::Reserve || holds_reserve()) {
            return 0;
        }
        self.capacity.map_or(usize::MAX, |capacity| {
            let room = capacity.saturating_sub(self.used_bytes()) as usize;
            length.max((length + room) / SECTOR * SECTOR)
        })
    }
}

impl Change {
    fn apply(&self, file: &mut Vec<u8>) {
        match self {
            Self::Truncate(length) => file.resize(*length, 0),
            Self::Write(offset, bytes) => overwrite(file, *offset, bytes),
        }
    }
}

fn overwrite(file: &mut Vec<u8>, offset: usize, bytes: &[u8]) {
    let end = offset + bytes.len();
    file.resize(file.len().max(end), 0);
    file[offset..end].copy_from_slice(bytes);
}

impl Contents {
    fn change(&mut self, change: Change) {
        change.apply(&mut self.cached);
        self.unsynced.push(change);
    }

    /// Makes none, all or any part of what is unsynced durable, and forgets the rest.
    fn tear(&mut self, random: &mut Stream) {
        let kept_in_eight = [0, 4, 7, 8][random.below(4) as usize];
        let mut is_kept = || random.below(8) < kept_in_eight;
        for change in self.unsynced.drain(..) {
            match &change {
                Change::Truncate(_) if is_kept() => change.apply(&mut self.durable),
                Change::Truncate(_) => {}
                Change::Write(offset, bytes) => {
                    let (first, rest) = bytes.split_at(bytes.len().min(SECTOR - offset % SECTOR));
                    let mut at = *offset;
                    for sector in std::iter::once(first).chain(rest.chunks(SECTOR)) {
                        if is_kept() {
                            overwrite(&mut self.durable, at, sector);
                        }
                        at += sector.len();
                    }
                }
            }
        }
    }
}

#[derive(Clone)]
struct Owner {
    disk: SimulatedDisk,
    era: u64,
}

impl Owner {
    fn state(&self) -> io::Result<MutexGuard<'_, State>> {
        let state = lock(&self.disk.0);
        if state.era == self.era { Ok(state) } else { Err(io::Error::other("the owner is gone")) }
    }

    /// Counts an operation, and lets the fault that is planned for it happen instead.
    fn step(&self) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.state()?;
        let step = state.steps;
        state.steps += 1;
        match state.faults.remove(&step) {
            None => return Ok(state),
            Some(Fault::Crash) => state.crash(),
            Some(Fault::Kill) => state.evict(),
            Some(Fault::Error) => {}
        }
        Err(io::Error::other("a simulated fault"))
    }
}

impl Disk for Owner {
    fn path(&self) -> &Path {
        Path::new(PATH)
    }

    fn list(&self) -> io::Result<Vec<(Name, u64)>> {
        Ok(self.state()?.lengths().collect())
    }

    fn read(&self, name: Name, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        let state = self.state()?;
        let contents = lock(state.files.get(&name).ok_or(io::ErrorKind::NotFound)?);
        let rest = contents.cached.get(offset as usize..).unwrap_or_default();
        Ok(rest[..rest.len().min(length as usize)].to_vec())
    }

    fn open(&self, name: Name) -> io::Result<Box<dyn DiskFile>> {
        let node = self.step()?.files.entry(name).or_default().clone();
        Ok(Box::new(Handle { owner: self.clone(), name, node }))
    }

    fn delete(&self, name: Name) -> io::Result<()> {
        self.step()?.files.remove(&name).map(drop).ok_or(io::ErrorKind::NotFound.into())
    }

    fn sync_folder(&self) -> io::Result<()> {
        let mut state = self.step()?;
        state.synced_files = state.files.clone();
        Ok(())
    }

    fn random(&self) -> u64 {
        lock(&self.disk.0).random.below_u64(u64::MAX)
    }

    fn latency(&self) -> Option<Duration> {
        let Ok(mut state) = self.state() else { return Some(Duration::ZERO) };
        let bound_ms = if state.random.below(32) == 0 { 30 } else { 3 };
        Some(Duration::from_millis(state.random.below_u64(bound_ms)))
    }

    fn release(&self) {
        if let Ok(mut state) = self.state() {
            state.evict();
        }
    }
}

struct Handle {
    owner: Owner,
    name: Name,
    node: Node,
}

impl DiskFile for Handle {
    fn write(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        let state = self.owner.step()?;
        let length = lock(&self.node).cached.len();
        let room = state.write_limit(self.name, length).saturating_sub(offset as usize);
        let written = &bytes[..bytes.len().min(room)];
        if !written.is_empty() {
            lock(&self.node).change(Change::Write(offset as usize, written.to_vec()));
        }
        if written.len() < bytes.len() { Err(io::ErrorKind::StorageFull.into()) } else { Ok(()) }
    }

    fn truncate(&self, length: u64) -> io::Result<()> {
        let _state = self.owner.step()?;
        lock(&self.node).change(Change::Truncate(length as usize));
        Ok(())
    }

    fn sync(&self) -> io::Result<()> {
        if let Err(cause) = self.owner.step() {
            // As on Linux, what a failed sync did not write stays readable but is never written.
            if let Ok(mut state) = self.owner.state() {
                lock(&self.node).tear(&mut state.random);
            }
            return Err(cause);
        }
        let Contents { durable, unsynced, .. } = &mut *lock(&self.node);
        unsynced.drain(..).for_each(|change| change.apply(durable));
        Ok(())
    }
}
