//! Random calls under crashes and disk faults, checked against what the answers allow.
//!
//! A key's state is a list of numbers. An append adds one, and a checkpoint holds the whole list,
//! so the state that is read back shows a lost, repeated or resurrected call.

use bytes::{Buf, BufMut};

use super::*;
use crate::numeric::random::{Draws, Purpose, Stream};

type State = Option<Vec<u64>>;

struct Call {
    key: Key,
    /// The number that it appends, if it is an append.
    appended: Option<u64>,
    after: State,
    answer: Synced,
}

impl Call {
    fn is_acknowledged(&self) -> bool {
        self.answer.result() == Some(Ok(()))
    }

    fn is_in_doubt(&self) -> bool {
        self.answer.result().is_none_or(|r| r.is_err_and(|e| e.message.contains("not be undone")))
    }
}

struct Trial {
    disk: SimulatedDisk,
    random: Stream,
    /// Whether writes may fail while the store lives on.
    has_faults: bool,
    /// The states, this life's calls aside, that each key may be found in.
    inherited: BTreeMap<Key, Vec<State>>,
    /// The states if every call succeeds.
    hoped: BTreeMap<Key, Vec<u64>>,
    calls: Vec<Call>,
    next_number: u64,
}

fn piece_data(id: PieceId) -> Bytes {
    data(id as u64, if id.is_multiple_of(3) { LARGE } else { SMALL })
}

fn encode(numbers: &[u64], pieces: &[PieceId], padding: usize) -> Bytes {
    let mut bytes = vec![pieces.len() as u8];
    pieces.iter().for_each(|&id| bytes.put_u128(id));
    bytes.put_u32(numbers.len() as u32);
    numbers.iter().for_each(|&number| bytes.put_u64(number));
    bytes.put(data(numbers[0], padding));
    bytes.into()
}

fn decode(mut bytes: Bytes) -> (Vec<u64>, Vec<PieceId>) {
    let pieces = (0..bytes.get_u8()).map(|_| bytes.get_u128()).collect();
    let numbers: Vec<_> = (0..bytes.get_u32()).map(|_| bytes.get_u64()).collect();
    assert_eq!(bytes, data(numbers[0], bytes.len()));
    (numbers, pieces)
}

async fn read_state(store: &Store, key: Key) -> Result<State> {
    let (body, records) = match store.load(key).await {
        Err(error) if error.kind == Kind::NotFound => return Ok(None),
        loaded => loaded?,
    };
    let (mut numbers, pieces) = decode(body);
    for id in pieces {
        assert_eq!(store.piece(id).await?, piece_data(id));
    }
    numbers.extend(records.into_iter().flat_map(|record| decode(record).0));
    Ok(Some(numbers))
}

impl Trial {
    fn new(seed: u64, has_faults: bool) -> Self {
        Self {
            disk: SimulatedDisk::new(seed),
            random: Draws::new(seed, Purpose::Split, 0).stream(0),
            has_faults,
            inherited: BTreeMap::new(),
            hoped: BTreeMap::new(),
            calls: Vec::new(),
            next_number: 0,
        }
    }

    fn below(&mut self, bound: u64) -> u64 {
        self.random.below_u64(bound)
    }

    fn padding(&mut self) -> usize {
        if self.below(12) == 0 { LARGE } else { self.below(1200) as usize }
    }

    fn allowed(&self, key: Key) -> Vec<State> {
        let mut allowed = self.inherited.get(&key).cloned().unwrap_or(vec![None]);
        for call in self.calls.iter().filter(|call| call.key == key) {
            if call.is_acknowledged() {
                allowed = vec![call.after.clone()];
            } else if call.is_in_doubt() {
                allowed.push(call.after.clone());
            }
        }
        allowed
    }

    /// Reads a key, checks it, and goes on from what was read.
    async fn verify(&mut self, store: &Store, key: Key) -> Result<()> {
        let state = read_state(store, key).await?;
        let allowed = self.allowed(key);
        assert!(allowed.contains(&state), "key {key} is {state:?}, and not one of {allowed:?}");
        for call in self.calls.iter().filter(|call| call.key == key && !call.is_in_doubt()) {
            let is_refused =
                call.answer.result().and_then(kind).is_some_and(|k| k != Kind::NotFound);
            let is_there = state.iter().flatten().any(|&number| call.appended == Some(number));
            assert!(!(is_refused && is_there), "key {key} holds a refused append: {state:?}");
        }
        match state {
            Some(numbers) => self.hoped.insert(key, numbers),
            None => self.hoped.remove(&key),
        };
        Ok(())
    }

    async fn verify_restart(&mut self, store: &Store) -> Result<()> {
        let called = self.calls.iter().map(|call| call.key);
        let mut keys: Vec<_> = called.chain(self.inherited.keys().copied()).collect();
        keys.sort_unstable();
        keys.dedup();
        for &key in &keys {
            self.verify(store, key).await?;
        }
        assert_eq!(store.keys(), self.hoped.keys().copied().collect::<Vec<_>>());
        if !self.has_faults {
            self.verify_order_across_keys();
        }
        self.inherited = keys.iter().map(|&key| (key, self.allowed(key))).collect();
        self.calls.clear();
        // What was read is certain once any write has succeeded.
        if store.remove(Key::MAX).await.is_ok() {
            self.inherited = self.hoped.iter().map(|(&k, v)| (k, vec![Some(v.clone())])).collect();
        }
        Ok(())
    }

    fn verify_order_across_keys(&self) {
        let survivals = self.calls.iter().filter_map(|call| {
            let (state, after) = (self.hoped.get(&call.key)?, call.after.as_ref()?);
            (state[0] == after[0]).then_some(state.contains(&call.appended?))
        });
        assert!(survivals.is_sorted_by_key(|survived| !survived), "an append overtook another");
    }

    fn write(&mut self, store: &Store) {
        self.next_number += 1;
        let (number, padding) = (self.next_number, self.padding());
        let mut key = Key::from(self.below(6));
        // The first key is seldom written, so that compaction has to carry it along.
        if key == 0 && self.hoped.contains_key(&0) && self.below(8) > 0 {
            key = 1;
        }
        // Where a removal can fail, a caller has to await it before it makes the key again.
        let last = self.calls.iter().rfind(|call| call.key == key && call.after.is_none());
        if self.has_faults && last.is_some_and(|removal| !removal.is_acknowledged()) {
            return;
        }
        let choice = if self.hoped.contains_key(&key) { self.below(20) } else { 1 };
        let mut appended = None;
        let answer = match choice {
            0 => {
                self.hoped.remove(&key);
                store.remove(key)
            }
            1..=5 => {
                let pieces: Vec<_> = (0..self.below(3)).map(|_| self.below(12).into()).collect();
                let body = encode(self.hoped.entry(key).or_insert(vec![number]), &pieces, padding);
                let pieces: Vec<_> = pieces.into_iter().map(|id| (id, piece_data(id))).collect();
                store.checkpoint(key, with_pieces(body, &pieces))
            }
            _ => {
                self.hoped.entry(key).or_default().push(number);
                appended = Some(number);
                store.append(key, encode(&[number], &[], padding))
            }
        };
        self.calls.push(Call { key, appended, after: self.hoped.get(&key).cloned(), answer });
    }

    fn disturb(&mut self) {
        let (steps, room) = (self.below(10), self.below(20_000));
        match self.below(8) {
            0 | 1 => self.disk.fail_after(steps),
            2 => (0..3).for_each(|more| self.disk.fail_after(steps + more)),
            3 => self.disk.set_full(true),
            4 => self.disk.set_capacity(Some(self.disk.used_bytes() + room)),
            _ => self.make_room(),
        }
    }

    fn make_room(&self) {
        self.disk.set_full(false);
        self.disk.set_capacity(None);
    }

    /// Checks what the last life left, and makes calls. Returns early if the disk ends the store.
    async fn work(&mut self, store: &Store, calls: u64) -> Result<()> {
        self.verify_restart(store).await?;
        for _ in 0..calls {
            self.write(store);
            match self.below(24) {
                0..=9 => tokio::time::sleep(Duration::from_millis(self.below(12))).await,
                10 | 11 => {
                    let key = self.below(6).into();
                    self.verify(store, key).await?;
                }
                12 if self.has_faults => self.disturb(),
                _ => {}
            }
        }
        Ok(())
    }

    async fn live(&mut self, calls: u64, is_killed: bool) {
        let store = Store::simulated(&self.disk).unwrap();
        if let Err(error) = self.work(&store, calls).await {
            assert!(error.message.contains("the owner is gone"), "{error}");
        }
        if is_killed {
            self.disk.kill()
        } else {
            self.disk.crash()
        }
        store.close().await;
        self.disk.cancel_faults();
    }

    /// With every key removed, nothing may be left but a short log.
    async fn finish(&mut self) {
        self.make_room();
        let store = Store::simulated(&self.disk).unwrap();
        self.verify_restart(&store).await.unwrap();
        for key in store.keys() {
            store.remove(key).await.unwrap();
        }
        rest().await;
        assert_eq!((blob_count(&store), store.pending_bytes()), (0, 0));
        assert!(files(&store).len() <= 3, "{:?}", files(&store));
    }
}

/// Prints the case if it fails.
struct Case(&'static str, u64);

impl Drop for Case {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("failed with {} {}", self.0, self.1);
        }
    }
}

async fn random_lives(has_faults: bool) {
    let seeds = std::env::var("NEUROND_STORE_SEEDS").map_or(100, |text| text.parse().unwrap());
    for seed in 0..seeds {
        let _case = Case("seed", seed);
        let mut trial = Trial::new(seed, has_faults);
        for _ in 0..8 {
            // An early end falls into the opening.
            let bound = if trial.below(3) == 0 { 16 } else { 600 };
            match (trial.below(3), trial.below(bound)) {
                (0, steps) => trial.disk.kill_after(steps),
                (_, steps) => trial.disk.crash_after(steps),
            }
            let (calls, is_killed) = (trial.below(200), trial.below(2) == 0);
            trial.live(calls, is_killed).await;
        }
        trial.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn random_crashes_lose_nothing_acknowledged() {
    random_lives(false).await;
}

#[tokio::test(start_paused = true)]
async fn random_crashes_on_a_failing_disk_bring_back_nothing_refused() {
    random_lives(true).await;
}

#[tokio::test(start_paused = true)]
async fn a_crash_at_each_step_of_a_run_with_compaction() {
    const CALLS: u64 = 150;
    let mut undisturbed = Trial::new(1, false);
    undisturbed.live(CALLS, true).await;
    let steps = undisturbed.disk.steps();
    let left = files(&Store::simulated(&undisturbed.disk).unwrap());
    assert!(!left.contains(&Name::Segment(1)), "the run is too short to compact");

    for step in 0..steps {
        let _case = Case("step", step);
        let mut trial = Trial::new(1, false);
        trial.disk.crash_after(step);
        trial.live(CALLS, true).await;
        trial.finish().await;
    }
}

#[tokio::test(start_paused = true)]
async fn what_a_killed_owner_left_unsynced_is_made_durable_even_if_a_sync_fails() {
    for seed in 0..40 {
        let _case = Case("seed", seed);
        let disk = SimulatedDisk::new(seed);
        let store = Store::simulated(&disk).unwrap();
        store.checkpoint(1, plain(data(0, SMALL))).await.unwrap();
        disk.kill_after(1);
        store.append(1, data(1, 500)).await.unwrap_err();

        disk.fail_after(seed % 4);
        let store = Store::simulated(&disk).unwrap();
        store.append(1, data(2, SMALL)).await.unwrap();
        let (_, records) = after_crash(&disk).load(1).await.unwrap();
        assert_eq!(records, [data(1, 500), data(2, SMALL)]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_append_is_not_refused_while_a_checkpoint_that_holds_it_may_survive() {
    let mut doubts = 0;
    for seed in 0..40 {
        let _case = Case("seed", seed);
        let disk = SimulatedDisk::new(seed);
        let store = Store::simulated(&disk).unwrap();
        let pieces: Vec<_> = (0..20).map(|id| (id, data(9, LARGE))).collect();
        store.checkpoint(1, with_pieces(data(0, SMALL), &pieces));
        let append = store.append(1, data(1, SMALL));
        store.remove(2).await.unwrap();
        store.checkpoint(1, plain(data(2, SMALL)));
        disk.kill_after(seed % 8);
        if let Err(error) = append.await
            && Store::simulated(&disk).unwrap().keys() == [1]
        {
            assert!(error.message.contains("a restart may find it"), "{error}");
            doubts += 1;
        }
    }
    assert!(doubts > 0);
}
