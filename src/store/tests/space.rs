//! Bounded use of the disk, and a disk that is full.

use super::*;

const SEGMENT: u64 = Sizes::SIMULATED.segment as u64;

#[tokio::test(start_paused = true)]
async fn a_busy_key_neither_grows_the_folder_nor_loses_an_idle_one() {
    let (disk, store) = simulated();
    store.checkpoint(1, with_pieces(data(0, SMALL), &[(8, data(8, SMALL))]));
    store.append(1, data(1, SMALL));
    store.append(1, data(2, LARGE));
    for round in 0..300 {
        let piece = (100 + PieceId::from(round), data(round, LARGE));
        store.checkpoint(2, with_pieces(data(round, SMALL), &[piece])).await.unwrap();
        pipeline((0..20).map(|_| store.append(2, data(round, 100)))).await;
        assert!(disk.used_bytes() < 7 * SEGMENT, "{} bytes in round {round}", disk.used_bytes());
    }
    let store = after_crash(&disk);
    assert_eq!(store.load(1).await, Ok((data(0, SMALL), vec![data(1, SMALL), data(2, LARGE)])));
    assert_eq!((store.piece(8).await, blob_count(&store)), (Ok(data(8, SMALL)), 2));
}

#[tokio::test(start_paused = true)]
async fn a_full_disk_refuses_writes_and_serves_reads() {
    let (disk, store) = simulated();
    store.checkpoint(1, plain(data(0, SMALL)));
    store.checkpoint(2, plain(data(0, SMALL))).await.unwrap();
    disk.set_full(true);
    assert_eq!(kind(store.append(1, data(1, SMALL)).await), Some(Kind::Exhausted));
    for size in [SMALL, LARGE] {
        assert_eq!(kind(store.checkpoint(2, plain(data(2, size))).await), Some(Kind::Exhausted));
    }
    assert_eq!(store.load(2).await, Ok((data(0, SMALL), vec![])));

    disk.set_full(false);
    store.append(2, data(3, SMALL)).await.unwrap();
    assert_eq!(kind(store.append(1, data(4, SMALL)).await), Some(Kind::Exhausted));
    assert_eq!(kind(store.checkpoint(1, plain(data(4, LARGE))).await), Some(Kind::Exhausted));
    assert_eq!(store.load(1).await, Ok((data(0, SMALL), vec![])));
    store.append(1, data(5, SMALL)).await.unwrap();
    let before = histories(&store).await;
    assert_eq!(histories(&after_crash(&disk)).await, before);
}

#[tokio::test(start_paused = true)]
async fn a_full_disk_opens_and_lets_keys_be_removed() {
    let (disk, store) = simulated();
    for key in 1..=3 {
        store.checkpoint(key, plain(data(0, LARGE))).await.unwrap();
    }
    disk.set_full(true);
    let store = after_crash(&disk);
    assert_eq!(store.load(1).await, Ok((data(0, LARGE), vec![])));
    for key in 1..=2 {
        let (append, removal) = (store.append(3, data(1, SMALL)), store.remove(key));
        assert_eq!((kind(append.await), removal.await), (Some(Kind::Exhausted), Ok(())));
    }
    assert_eq!(kind(store.checkpoint(4, plain(data(0, SMALL))).await), Some(Kind::Exhausted));
    let store = after_crash(&disk);
    assert_eq!(histories(&store).await, Ok([(3, (data(0, LARGE), vec![]))].into()));
}

#[tokio::test(start_paused = true)]
async fn removing_a_key_frees_its_share_of_every_segment() {
    let (disk, store) = simulated();
    disk.set_capacity(Some(12 * SEGMENT));
    pipeline((0..4).map(|key| store.checkpoint(key, plain(Bytes::new())))).await;
    let mut written = 0;
    while store.append(written % 4, data(written as u64, 300)).await.is_ok() {
        written += 1;
    }
    let before = histories(&store).await.unwrap();
    assert_eq!(before.values().map(|(_, records)| records.len() as Key).sum::<Key>(), written);

    store.remove(0).await.unwrap();
    for _ in 0..written / 5 {
        store.append(1, data(0, 300)).await.unwrap();
    }
    assert_eq!(after_crash(&disk).load(2).await.as_ref(), Ok(&before[&2]));
}

#[tokio::test(start_paused = true)]
async fn a_large_checkpoint_that_fails_leaves_the_history_and_no_file() {
    let (disk, store) = simulated();
    store.checkpoint(1, plain(data(0, SMALL))).await.unwrap();
    disk.set_capacity(Some(disk.used_bytes() + 2 * LARGE as u64));
    let pieces: Vec<_> = (0..3).map(|id| (id, data(9, LARGE))).collect();
    let checkpoint = || with_pieces(data(1, SMALL), &pieces);
    let (old_key, append) = (store.checkpoint(1, checkpoint()), store.append(1, data(2, SMALL)));
    let (new_key, follower) = (store.checkpoint(2, checkpoint()), store.append(2, data(2, SMALL)));
    assert_eq!(
        [old_key.await, new_key.await, follower.await].map(kind),
        [Some(Kind::Exhausted); 3]
    );
    assert_eq!((append.await, blob_count(&store)), (Ok(()), 0));
    assert_eq!(kind(store.piece(0).await), Some(Kind::NotFound));
    assert_eq!(histories(&store).await, Ok([(1, (data(0, SMALL), vec![data(2, SMALL)]))].into()));
}
