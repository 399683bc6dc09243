//! The request ids of calls that make, replace or remove a whole network or checkpoint.
//!
//! Such an id must outlive its network, so all share one key. A call's effect and its id still
//! become durable together: a write carries its deed in its own cover, and a removal's deed is
//! written first and counts as the removal.

use std::collections::BTreeMap;
use std::sync::Mutex;

use tokio::sync::Notify;

use super::limits::{REMEMBERED_REPLY_BYTES, REMEMBERED_REQUESTS};
use super::request::Answer;
use super::retries::{Attempt, Claim, Retries};
use super::stored::{self, Deed, LEDGER};
use super::sync::lock;
use crate::error::{Kind, Result};
use crate::store::{Checkpoint, Key, Store, Synced};

/// The least bytes of records after which the old deeds are dropped.
const TRIM_BYTES: usize = 1 << 20;

/// A first attempt's right to a deed. It is empty for a request without an id.
#[derive(Clone, Default)]
pub struct Pledge(Option<(u64, Claim)>);

impl Pledge {
    pub fn deed(&self, answer: impl FnOnce() -> Answer) -> Option<Deed> {
        let (serial, claim) = self.0.clone()?;
        let remembered = claim.answered(Ok(&answer())).storable();
        Some(Deed { serial, remembered, removes: None })
    }
}

pub struct Ledger {
    store: Store,
    calls: Mutex<Calls>,
    /// Wakes the retries that came before their first attempt had finished.
    finished: Notify,
    log: tokio::sync::Mutex<Log>,
}

#[derive(Default)]
struct Calls {
    retries: Retries,
    underway: BTreeMap<String, Claim>,
    last_serial: u64,
}

#[derive(Default)]
struct Log {
    /// The bytes that may be appended before the next trim, which also makes the key.
    allowance: usize,
    last: Synced,
}

impl Ledger {
    pub fn new(store: Store) -> Self {
        let (calls, finished, log) = Default::default();
        Self { store, calls, finished, log }
    }

    /// Takes over the deeds of its own key, and those in covers. It writes down any that a crash
    /// kept from it, since a cover goes with its network.
    pub async fn open(store: Store, logged: Vec<Deed>, in_covers: Vec<Deed>) -> Self {
        let ledger = Self::new(store);
        let deeds = in_covers.into_iter().map(|it| (it, false));
        let deeds = deeds.chain(logged.into_iter().map(|it| (it, true)));
        let deeds: BTreeMap<_, _> = deeds.map(|it| (it.0.serial, it)).collect();
        let forgotten = deeds.len().saturating_sub(REMEMBERED_REQUESTS);
        for (deed, is_logged) in deeds.into_values().skip(forgotten) {
            if !is_logged {
                ledger.write(Some(deed.clone())).await;
            }
            let mut calls = lock(&ledger.calls);
            calls.last_serial = deed.serial;
            calls.retries.remember(deed.remembered);
        }
        ledger
    }

    /// Makes a call, unless it is a retry. The future must not be dropped half way.
    pub async fn once<F: Future<Output = Result<Answer>>>(
        &self,
        claim: Option<Claim>,
        call: impl FnOnce(Pledge) -> F,
    ) -> Result<Answer> {
        let Some(claim) = claim else { return call(Pledge::default()).await };
        let serial = loop {
            let finished = self.finished.notified();
            {
                let calls = &mut *lock(&self.calls);
                if let Attempt::Repeated(answer) = calls.retries.classify(Some(&claim))? {
                    return Ok(*answer);
                }
                let Some(first) = calls.underway.get(&claim.id) else {
                    calls.underway.insert(claim.id.clone(), claim.clone());
                    calls.last_serial += 1;
                    break calls.last_serial;
                };
                claim.check_repeats(first)?;
            }
            finished.await;
        };
        let reply = call(Pledge(Some((serial, claim.clone())))).await;
        let mut calls = lock(&self.calls);
        calls.underway.remove(&claim.id);
        if let Ok(answer) = &reply {
            calls.retries.remember(claim.answered(Ok(answer)));
        }
        self.finished.notify_waiters();
        reply
    }

    /// Removes a key of the durable store. On a full disk only its id is not kept.
    pub async fn remove(&self, key: Key, pledge: &Pledge, answer: &Answer) -> Result<()> {
        let deed = pledge.deed(|| answer.clone());
        self.write(deed.map(|deed| Deed { removes: Some(key), ..deed })).await;
        self.store.remove(key).await
    }

    /// Appends a deed. Nobody need wait for it, since the store keeps the order of its calls.
    pub async fn write(&self, deed: Option<Deed>) {
        let Some(deed) = deed else { return };
        let mut log = self.log.lock().await;
        if log.allowance == 0 || matches!(log.last.result(), Some(Err(_))) {
            let Ok(bytes) = self.trim().await else { return };
            log.allowance = bytes.max(TRIM_BYTES);
        }
        let record = stored::encode(&deed);
        log.allowance = log.allowance.saturating_sub(record.len());
        log.last = self.store.append(LEDGER, record);
    }

    /// Rewrites the key with the latest deeds, and returns its size.
    async fn trim(&self) -> Result<usize> {
        let mut deeds = read(&self.store).await?;
        deeds.drain(..deeds.len().saturating_sub(REMEMBERED_REQUESTS));
        let mut reply_bytes = 0;
        for deed in deeds.iter_mut().rev() {
            reply_bytes += deed.remembered.reply_bytes();
            if reply_bytes > REMEMBERED_REPLY_BYTES {
                deed.remembered.drop_reply();
            }
        }
        let body = stored::encode(&deeds);
        let bytes = body.len();
        self.store.checkpoint(LEDGER, Checkpoint { body, ..Default::default() }).await?;
        Ok(bytes)
    }
}

pub async fn read(store: &Store) -> Result<Vec<Deed>> {
    let (body, records) = match store.load(LEDGER).await {
        Err(error) if error.kind == Kind::NotFound => return Ok(Vec::new()),
        loaded => loaded?,
    };
    let mut deeds: Vec<Deed> = stored::decode(&body)?;
    for record in records {
        deeds.push(stored::decode(&record)?);
    }
    Ok(deeds)
}
