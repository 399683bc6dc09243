//! A real folder, harmed in every simple way: it reads as it was, or the error names the file.

use std::fs;
use std::ops::Range;
use std::path::PathBuf;

use super::super::format::{self, SEGMENT_HEADER_BYTES};
use super::super::replay::replay;
use super::*;

const TINY: Sizes = Sizes { segment: 400, group: 200, inline: 150, padding: 0 };
const PIECES: [PieceId; 2] = [8, 9];

/// Three segments and two large files. Each call is a group of its own.
async fn small_folder() -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open_sized(folder.path(), TINY).unwrap();
    for (key, id, size) in [(1, 8, 10), (2, 9, 160)] {
        store.checkpoint(key, with_pieces(data(0, 10), &[(id, data(1, size))])).await.unwrap();
    }
    store.checkpoint(3, plain(data(2, 10))).await.unwrap();
    store.remove(3).await.unwrap();
    for (seed, size) in [10, 160, 10, 10, 10, 10, 10, 10, 10].into_iter().enumerate() {
        store.append(1, data(seed as u64, size)).await.unwrap();
    }
    store.close().await;
    folder
}

/// All that a store would serve from the folder, which stays as it is.
fn contents(folder: &Path) -> Result<Vec<Bytes>> {
    let volume = Volume(Arc::new(Folder::claim(folder)?));
    let found = replay(&volume)?;
    let mut places = Vec::new();
    for key in found.index.keys() {
        places.extend(found.index.history(key)?);
    }
    for id in PIECES {
        places.push(found.index.piece(id)?.clone());
    }
    read::contents(&volume, found.head.salt, &places)
}

fn path(folder: &Path, name: Name) -> PathBuf {
    folder.join(name.to_string())
}

fn assert_reported(folder: &Path, name: Name, harm: impl std::fmt::Debug) {
    let Err(error) = contents(folder) else { panic!("{harm:?} in {name} went unnoticed") };
    let is_named = error.message.starts_with(path(folder, name).to_str().unwrap());
    assert!(is_named && error.kind == Kind::Internal, "{harm:?} in {name}: {error}");
}

/// Gives each file but the reserve to `harm`, and then puts it right.
async fn for_each_file(harm: impl Fn(&Path, Name, &[u8])) {
    let folder = small_folder().await;
    let folder = folder.path();
    let mut files = Folder::claim(folder).unwrap().list().unwrap();
    files.retain(|&(name, _)| name != Name::Reserve);
    assert_eq!(files.len(), 6, "{files:?}");
    for (name, _) in files {
        let original = fs::read(path(folder, name)).unwrap();
        harm(folder, name, &original);
        fs::write(path(folder, name), original).unwrap();
        assert_eq!(contents(folder).unwrap().len(), 13);
    }
}

fn zeroed(bytes: &[u8], range: Range<usize>) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    bytes[range].fill(0);
    bytes
}

#[tokio::test]
async fn every_flipped_bit_is_reported() {
    for_each_file(|folder, name, original| {
        for at in 0..original.len() {
            let mut bytes = original.to_vec();
            bytes[at] ^= 1 << (at % 8);
            fs::write(path(folder, name), bytes).unwrap();
            assert_reported(folder, name, at);
        }
    })
    .await;
}

#[tokio::test]
async fn every_cut_and_every_missing_file_is_reported() {
    for_each_file(|folder, name, original| {
        for length in 0..original.len() {
            fs::write(path(folder, name), &original[..length]).unwrap();
            assert_reported(folder, name, length);
        }
        fs::remove_file(path(folder, name)).unwrap();
        assert_reported(folder, name, "deletion");
    })
    .await;
}

#[tokio::test]
async fn every_zeroed_stretch_is_reported() {
    for_each_file(|folder, name, original| {
        for start in 0..original.len() {
            for end in [original.len().min(start + 64), original.len()] {
                let bytes = zeroed(original, start..end);
                if bytes != original {
                    fs::write(path(folder, name), bytes).unwrap();
                    assert_reported(folder, name, start..end);
                }
            }
        }
    })
    .await;
}

#[tokio::test]
async fn a_file_of_another_folder_is_reported() {
    let other = small_folder().await;
    for_each_file(|folder, name, _| {
        if matches!(name, Name::Segment(_)) {
            fs::copy(path(other.path(), name), path(folder, name)).unwrap();
            assert_reported(folder, name, "a foreign segment");
        }
    })
    .await;
}

#[tokio::test]
async fn a_head_from_an_older_backup_is_reported() {
    let folder = small_folder().await;
    let old_head = fs::read(path(folder.path(), Name::Head)).unwrap();
    let store = Store::open_sized(folder.path(), TINY).unwrap();
    pipeline((0..10).map(|seed| store.append(1, data(seed, 50)))).await;
    store.close().await;
    fs::write(path(folder.path(), Name::Head), old_head).unwrap();
    assert_reported(folder.path(), Name::Head, "an old copy");
}

/// After a power cut the head may be behind, and only the log tells a torn group from damage.
#[tokio::test]
async fn only_the_last_group_may_be_torn() {
    let folder = small_folder().await;
    let (folder, name) = (folder.path(), Name::Segment(3));
    let whole = contents(folder).unwrap();
    let head = format::Head::decode(&fs::read(path(folder, Name::Head)).unwrap()).unwrap();
    let lagging = format::Head { synced: SEGMENT_HEADER_BYTES as u32, ..head };
    fs::write(path(folder, Name::Head), lagging.encode()).unwrap();

    let mut segment = fs::read(path(folder, name)).unwrap();
    let (group, mut bytes) = (segment.len(), Vec::new());
    let last = |serial| Record::new(Entry::Append, 2, serial, data(serial, 10));
    let codec = format::Codec::new(head.salt, 3);
    (100..103).for_each(|serial| codec.encode(&last(serial), group as u32, &mut bytes));
    segment.extend(bytes);

    for at in 0..segment.len() {
        let mut bytes = segment.clone();
        bytes[at] ^= 0x10;
        fs::write(path(folder, name), bytes).unwrap();
        match at.checked_sub(group) {
            None => assert_reported(folder, name, at),
            Some(sound) => {
                let kept = sound / last(0).size();
                assert_eq!(contents(folder).unwrap().len(), whole.len() + kept, "at {at}");
            }
        }
    }
}

#[tokio::test]
async fn a_newer_format_is_refused_with_the_cure() {
    let folder = small_folder().await;
    let mut head = [&format::HEAD_MAGIC[..], &2u32.to_le_bytes()].concat();
    format::seal(&mut head, 0);
    head.extend([7; 100]);
    fs::write(path(folder.path(), Name::Head), &head).unwrap();
    let error = Store::open(folder.path()).err().unwrap();
    assert_eq!(error.kind, Kind::Precondition);
    assert!(
        error.message.contains("version 2") && error.message.contains("a later one"),
        "{error}"
    );
    assert_eq!(fs::read(path(folder.path(), Name::Head)).unwrap(), head);
}

#[tokio::test]
async fn damage_under_an_open_store_is_neither_served_nor_compacted_away() {
    let folder = small_folder().await;
    let store = Store::open_sized(folder.path(), TINY).unwrap();
    let first = path(folder.path(), Name::Segment(1));
    let segment = fs::read(&first).unwrap();
    fs::write(&first, zeroed(&segment, 100..110)).unwrap();
    for seed in 0..50 {
        store.checkpoint(5, plain(data(seed, 100))).await.unwrap();
    }
    let error = store.load(1).await.unwrap_err();
    assert!(error.message.starts_with(first.to_str().unwrap()), "{error}");

    // Once nothing needs the segment, it goes.
    store.remove(1);
    store.remove(2);
    store.close().await;
    assert_eq!(Store::open(folder.path()).unwrap().keys(), [5]);
}
