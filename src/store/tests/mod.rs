mod archive;
mod crashes;
mod damage;
mod folder;
mod histories;
mod space;

use std::collections::BTreeMap;
use std::time::Duration;

use super::disk::{Disk, Name};
use super::*;

/// Sizes that the simulated sizes keep in the log, and put into files.
const SMALL: usize = 40;
const LARGE: usize = 5000;

/// Bytes that differ with the seed and do not repeat.
fn data(seed: u64, length: usize) -> Bytes {
    let byte = |at: u64| ((at + (seed << 20) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 50) as u8;
    (0..length as u64).map(byte).collect()
}

fn plain(body: Bytes) -> Checkpoint {
    Checkpoint { body, ..Checkpoint::default() }
}

fn with_pieces(body: Bytes, new_pieces: &[(PieceId, Bytes)]) -> Checkpoint {
    let pieces = new_pieces.iter().map(|(id, _)| *id).collect();
    Checkpoint { body, pieces, new_pieces: new_pieces.to_vec() }
}

fn kind<T>(result: Result<T>) -> Option<Kind> {
    result.err().map(|error| error.kind)
}

/// Makes all the calls, and then awaits them.
async fn pipeline(calls: impl Iterator<Item = Synced>) {
    let answers: Vec<_> = calls.collect();
    for answer in answers {
        answer.await.unwrap();
    }
}

fn simulated() -> (SimulatedDisk, Store) {
    let disk = SimulatedDisk::new(1);
    let store = Store::simulated(&disk).unwrap();
    (disk, store)
}

fn after_crash(disk: &SimulatedDisk) -> Store {
    disk.crash();
    Store::simulated(disk).unwrap()
}

/// Lets a simulated store finish its background work.
async fn rest() {
    tokio::time::sleep(Duration::from_secs(60)).await;
}

fn files(store: &Store) -> Vec<Name> {
    let disk: &dyn Disk = &*store.0.shared.disk.as_ref().unwrap().0.0;
    disk.list().unwrap().into_iter().map(|(name, _)| name).collect()
}

fn blob_count(store: &Store) -> usize {
    files(store).iter().filter(|name| matches!(name, Name::Blob(_))).count()
}

async fn histories(store: &Store) -> Result<BTreeMap<Key, (Bytes, Vec<Bytes>)>> {
    let mut histories = BTreeMap::new();
    for key in store.keys() {
        histories.insert(key, store.load(key).await?);
    }
    Ok(histories)
}
