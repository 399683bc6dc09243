//! A real folder at the real sizes: its owner, its neighbours and its threads.

use std::fs;

use super::*;

#[tokio::test]
async fn what_was_written_is_there_after_reopening() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("new/data");
    let (piece, record) = (data(9, 9 << 20), data(2, 1 << 20));
    let store = Store::open(&path).unwrap();
    store.checkpoint(1, with_pieces(data(0, SMALL), &[(9, piece.clone())]));
    store.append(1, record.clone());
    let small = || (0..100_000u64).map(|number| Bytes::from(number.to_string()));
    small().for_each(|record| drop(store.append(1, record)));
    drop(store);

    let store = Store::open(&path).unwrap();
    let records = std::iter::once(record).chain(small()).collect();
    assert!(store.load(1).await == Ok((data(0, SMALL), records)));
    assert!(store.piece(9).await == Ok(piece));
}

#[tokio::test]
async fn a_folder_has_one_owner_at_a_time() {
    let folder = tempfile::tempdir().unwrap();
    let first = Store::open(folder.path()).unwrap();
    let error = Store::open(folder.path()).err().unwrap();
    assert!(error.kind == Kind::Precondition && error.message.contains("in use"), "{error}");
    first.checkpoint(1, plain(data(0, SMALL))).await.unwrap();
    first.close().await;

    let second = Store::open(folder.path()).unwrap();
    drop(first);
    assert!(Store::open(folder.path()).is_err());
    assert_eq!(second.keys(), [1]);
}

#[tokio::test]
async fn orphans_go_and_unrelated_files_stay() {
    let folder = tempfile::tempdir().unwrap();
    let unrelated = ["notes.txt", "0001.log", "neurond-1.blob", "neurond-00000000000000AB.blob"];
    unrelated.iter().for_each(|name| fs::write(folder.path().join(name), name).unwrap());
    Store::open(folder.path()).unwrap().checkpoint(1, plain(data(0, SMALL)));
    let orphans =
        [Name::Blob(77), Name::Segment(2)].map(|name| folder.path().join(name.to_string()));
    orphans.iter().for_each(|path| fs::write(path, "torn").unwrap());

    let _store = Store::open(folder.path()).unwrap();
    assert!(orphans.iter().all(|path| !path.exists()));
    for name in unrelated {
        assert_eq!(fs::read_to_string(folder.path().join(name)).unwrap(), name);
    }
}

#[test]
fn a_path_that_cannot_be_a_folder_is_named() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let error = Store::open(file.path()).err().unwrap();
    assert!(error.message.contains(file.path().to_str().unwrap()), "{error}");
}

#[cfg(unix)]
#[tokio::test]
async fn files_are_private_to_the_user() {
    use std::os::unix::fs::PermissionsExt;

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("data");
    Store::open(&path).unwrap().checkpoint(1, plain(data(0, 1 << 20)));
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    let modes: Vec<_> = fs::read_dir(&path).unwrap().map(|f| mode(&f.unwrap().path())).collect();
    assert_eq!((mode(&path), modes), (0o700, vec![0o600; 4]));
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn reads_follow_records_that_compaction_moves() {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::open_sized(folder.path(), Sizes::SIMULATED).unwrap();
    store.checkpoint(1, with_pieces(data(0, SMALL), &[(9, data(9, SMALL))])).await.unwrap();
    let busy = store.clone();
    let churn = tokio::spawn(async move {
        for seed in 0..500 {
            busy.checkpoint(2, plain(data(seed, 1900))).await.unwrap();
        }
    });
    while !churn.is_finished() {
        assert_eq!(store.piece(9).await, Ok(data(9, SMALL)));
    }
    churn.await.unwrap();
    assert!(!folder.path().join(Name::Segment(1).to_string()).exists());
}
