//! What the calls mean.

use super::*;

/// Runs `check` on each form of the store, with contents below and above the inline limit.
async fn on_every_form(check: impl AsyncFn(Store, usize)) {
    for size in [SMALL, LARGE] {
        check(Store::volatile(), size).await;
        check(simulated().1, size).await;
        let folder = tempfile::tempdir().unwrap();
        check(Store::open_sized(folder.path(), Sizes::SIMULATED).unwrap(), size).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_checkpoint_replaces_what_was_called_before_it() {
    on_every_form(async |store, size| {
        store.checkpoint(7, plain(data(0, size)));
        store.append(7, data(1, size));
        store.append(7, Bytes::new());
        let before = (data(0, size), vec![data(1, size), Bytes::new()]);
        assert_eq!(store.load(7).await, Ok(before));
        store.append(7, data(2, SMALL));
        store.checkpoint(7, plain(data(3, size)));
        store.append(7, data(4, SMALL));
        assert_eq!(store.load(7).await, Ok((data(3, size), vec![data(4, SMALL)])));
        assert_eq!((store.keys(), store.pending_bytes()), (vec![7], 0));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn the_last_checkpoint_called_wins_whichever_is_written_first() {
    on_every_form(async |store, size| {
        let first = store.checkpoint(7, plain(data(0, LARGE)));
        let between = store.append(7, data(1, SMALL));
        store.checkpoint(7, plain(data(2, size)));
        assert_eq!(store.load(7).await, Ok((data(2, size), vec![])));
        assert_eq!((first.result(), between.result()), (Some(Ok(())), Some(Ok(()))));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_removed_key_is_gone_until_it_is_made_again() {
    on_every_form(async |store, size| {
        store.checkpoint(7, plain(data(0, size)));
        store.append(7, data(1, SMALL));
        store.remove(7);
        assert_eq!(kind(store.append(7, data(2, size)).await), Some(Kind::NotFound));
        assert_eq!(kind(store.load(7).await), Some(Kind::NotFound));
        assert_eq!((store.remove(7).await, store.keys()), (Ok(()), vec![]));
        store.checkpoint(7, plain(data(3, size)));
        assert_eq!(store.load(7).await, Ok((data(3, size), vec![])));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_piece_lives_from_the_call_until_no_checkpoint_needs_it() {
    on_every_form(async |store, size| {
        store.checkpoint(1, with_pieces(data(0, SMALL), &[(9, data(9, size))]));
        let fork = store.checkpoint(2, Checkpoint { pieces: vec![9, 9], ..plain(data(1, SMALL)) });
        store.remove(1);
        assert_eq!(store.piece(9).await, Ok(data(9, size)));
        fork.await.unwrap();
        store.checkpoint(2, with_pieces(data(2, SMALL), &[(9, data(666, size))])).await.unwrap();
        assert_eq!(store.piece(9).await, Ok(data(9, size)));
        store.checkpoint(2, plain(data(3, SMALL))).await.unwrap();
        assert_eq!(kind(store.piece(9).await), Some(Kind::NotFound));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn a_checkpoint_that_lacks_a_piece_changes_nothing() {
    on_every_form(async |store, size| {
        let mut checkpoint = with_pieces(data(0, size), &[(8, data(8, size))]);
        checkpoint.pieces.push(9);
        assert_eq!(kind(store.checkpoint(1, checkpoint).await), Some(Kind::NotFound));
        assert_eq!((kind(store.piece(8).await), store.keys()), (Some(Kind::NotFound), vec![]));
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn closing_finishes_earlier_calls_and_refuses_later_ones() {
    on_every_form(async |store, size| {
        let written = store.checkpoint(1, plain(data(0, size)));
        store.close().await;
        assert_eq!(written.result(), Some(Ok(())));
        assert_eq!(kind(store.append(1, data(1, SMALL)).await), Some(Kind::Unavailable));
        assert_eq!(kind(store.load(1).await), Some(Kind::Unavailable));
        store.close().await;
    })
    .await;
}

#[tokio::test(start_paused = true)]
async fn every_clone_of_an_answer_is_woken() {
    let (_disk, store) = simulated();
    let written = store.checkpoint(1, plain(data(0, SMALL)));
    assert!(!written.is_done() && store.pending_bytes() > SMALL as u64);
    for waiter in [(); 3].map(|()| tokio::spawn(written.clone())) {
        assert_eq!(waiter.await.unwrap(), Ok(()));
    }
    assert!(written.is_done());
}

#[tokio::test(start_paused = true)]
async fn appends_do_not_wait_for_a_large_checkpoint() {
    let (disk, store) = simulated();
    store.checkpoint(1, plain(data(0, SMALL))).await.unwrap();
    let pieces: Vec<_> = (0..100).map(|id| (id, data(9, LARGE))).collect();
    let checkpoint = store.checkpoint(1, with_pieces(data(1, LARGE), &pieces));
    store.append(1, data(2, SMALL)).await.unwrap();
    assert!(!checkpoint.is_done());
    let store = after_crash(&disk);
    assert_eq!(store.load(1).await, Ok((data(0, SMALL), vec![data(2, SMALL)])));
    assert_eq!(blob_count(&store), 0);
}

#[tokio::test(start_paused = true)]
async fn calls_that_wait_together_share_a_sync() {
    let (disk, store) = simulated();
    store.checkpoint(0, with_pieces(data(0, SMALL), &[(9, data(9, LARGE))])).await.unwrap();
    let before = disk.steps();
    let fork = |key| store.checkpoint(key, with_pieces(data(1, SMALL), &[(9, data(9, LARGE))]));
    pipeline((1..30).map(fork)).await;
    assert!(disk.steps() - before <= 3, "a write, a sync and a note in the head");
}

#[tokio::test]
async fn a_volatile_store_lets_go_of_what_is_replaced() {
    let store = Store::volatile();
    let [body, piece, record] = [0, 1, 2].map(|seed| data(seed, SMALL));
    store.checkpoint(1, with_pieces(body.clone(), &[(9, piece.clone())]));
    assert!(store.append(1, record.clone()).is_done());
    assert!([&body, &piece, &record].iter().all(|bytes| !bytes.is_unique()));
    store.checkpoint(1, plain(Bytes::new()));
    assert!([&body, &piece, &record].iter().all(|bytes| bytes.is_unique()));
}

#[tokio::test(start_paused = true)]
async fn a_durable_store_keeps_no_bytes_in_memory() {
    let (_disk, store) = simulated();
    for size in [SMALL, LARGE] {
        let [body, piece, record] = [0, 1, 2].map(|seed| data(seed, size));
        store.checkpoint(1, with_pieces(body.clone(), &[(size as PieceId, piece.clone())]));
        store.append(1, record.clone());
        rest().await;
        assert!([&body, &piece, &record].iter().all(|bytes| bytes.is_unique()));
    }
}
