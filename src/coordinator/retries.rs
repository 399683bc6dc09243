//! Makes a call with a `request_id` take effect once.

use std::collections::{BTreeMap, VecDeque};

use bytes::Bytes;
use prost::Message;
use serde::{Deserialize, Serialize};

use super::limits::{
    MAX_REQUEST_ID_BYTES, MAX_SUBSCRIBERS, REMEMBERED_REPLY_BYTES, REMEMBERED_REQUESTS,
    STORED_REPLY_BYTES,
};
use super::request::{self, Answer, Request};
use super::stored;
use crate::error::{Error, Kind, Result};
use crate::proto::v1 as pb;

/// Room for the Runs that are open, and as many that were cut short.
const UNFINISHED_RUNS: usize = 2 * MAX_SUBSCRIBERS;

/// A request's id, with what tells it from another request under the same id.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    pub id: String,
    fingerprint: u64,
}

impl Claim {
    /// `None` for a request without an id.
    pub fn of(request: &Request) -> Result<Option<Self>> {
        Self::new(request::id(request), || request::encode(request))
    }

    pub fn new(id: &str, content: impl FnOnce() -> Bytes) -> Result<Option<Self>> {
        if id.len() > MAX_REQUEST_ID_BYTES {
            let message = format!(
                "it has {} bytes; use at most {MAX_REQUEST_ID_BYTES}, such as a UUID",
                id.len()
            );
            return Err(Error::invalid("request_id", message));
        }
        Ok((!id.is_empty()).then(|| {
            // Fingerprints are stored, so the function must be the same in every release.
            let content = content();
            let fingerprint = (content.len() as u64) << 32 | u64::from(crc32fast::hash(&content));
            Self { id: id.into(), fingerprint }
        }))
    }

    /// Refuses a request that has the id of `first` but is not its retry.
    pub fn check_repeats(&self, first: &Self) -> Result<()> {
        if self.fingerprint == first.fingerprint {
            return Ok(());
        }
        let message =
            format!("{:?} was used for a different request; give each its own id", self.id);
        Err(Error::invalid("request_id", message))
    }

    pub fn answered(self, reply: std::result::Result<&Answer, &Error>) -> Remembered {
        let outcome = match reply {
            Ok(answer) => {
                let mut encoded = Vec::with_capacity(answer.encoded_len());
                answer.encode(&mut encoded);
                Outcome::Reply(encoded.into())
            }
            Err(error) => Outcome::Error(error.clone()),
        };
        Remembered { claim: self, outcome }
    }

    pub fn running(self, span: Span) -> Remembered {
        Remembered { claim: self, outcome: Outcome::Running(span) }
    }
}

/// The ticks at which a Run began and is to end.
#[derive(Clone, Serialize, Deserialize)]
pub struct Span {
    pub start: u64,
    pub end: u64,
    /// The first non-finite state that it has met, which will end it early.
    pub fault: Option<String>,
}

/// A call that had an effect.
#[derive(Clone, Serialize, Deserialize)]
pub struct Remembered {
    claim: Claim,
    outcome: Outcome,
}

#[derive(Clone, Serialize, Deserialize)]
enum Outcome {
    /// A `CommandResult` in protobuf.
    Reply(Bytes),
    Error(Error),
    ReplyDropped,
    Running(Span),
}

impl Remembered {
    /// A copy for the disk, where only a small reply goes.
    pub fn storable(&self) -> Self {
        let mut copy = self.clone();
        if copy.reply_bytes() > STORED_REPLY_BYTES {
            copy.drop_reply();
        }
        copy
    }

    pub fn reply_bytes(&self) -> usize {
        match &self.outcome {
            Outcome::Reply(encoded) => encoded.len(),
            Outcome::Error(error) => error.message.len(),
            Outcome::ReplyDropped | Outcome::Running(_) => 0,
        }
    }

    pub fn drop_reply(&mut self) {
        self.outcome = Outcome::ReplyDropped;
    }
}

pub enum Attempt {
    First,
    /// The first attempt is a Run that has not ended.
    Unfinished(Span),
    Repeated(Box<Answer>),
}

#[derive(Clone, Default)]
pub struct Retries {
    finished: BTreeMap<String, Remembered>,
    /// Finished ids, oldest first: those whose reply was dropped, then those whose reply is kept.
    dropped: VecDeque<String>,
    kept: VecDeque<String>,
    kept_bytes: usize,
    runs: BTreeMap<String, (Claim, Span)>,
}

impl FromIterator<Remembered> for Retries {
    fn from_iter<I: IntoIterator<Item = Remembered>>(calls: I) -> Self {
        let mut retries = Self::default();
        calls.into_iter().for_each(|call| retries.remember(call));
        retries
    }
}

impl Retries {
    /// Tells a first attempt from a retry. An error is the call's answer, and may be the first's.
    pub fn classify(&self, claim: Option<&Claim>) -> Result<Attempt> {
        let Some(claim) = claim else { return Ok(Attempt::First) };
        if let Some((first, span)) = self.runs.get(&claim.id) {
            return claim.check_repeats(first).map(|()| Attempt::Unfinished(span.clone()));
        }
        let Some(first) = self.finished.get(&claim.id) else { return Ok(Attempt::First) };
        claim.check_repeats(&first.claim)?;
        match &first.outcome {
            Outcome::Reply(encoded) => {
                let result = pb::CommandResult::decode(&**encoded).map_err(stored::unreadable)?;
                let answer = result.kind.ok_or_else(|| stored::unreadable("an unknown reply"))?;
                Ok(Attempt::Repeated(Box::new(answer)))
            }
            Outcome::Error(error) => Err(error.clone()),
            Outcome::ReplyDropped | Outcome::Running(_) => Err(reply_is_gone()),
        }
    }

    /// The first outcome of an id stands, unless it is an unfinished Run.
    pub fn remember(&mut self, call: Remembered) {
        let id = call.claim.id.clone();
        if self.finished.contains_key(&id) {
            return;
        }
        if let Outcome::Running(span) = call.outcome {
            if self.runs.len() >= UNFINISHED_RUNS && !self.runs.contains_key(&id) {
                let earliest = self.runs.values().min_by_key(|(_, span)| span.start);
                let claim = earliest.expect("there are runs").0.clone();
                self.remember(Remembered { claim, outcome: Outcome::ReplyDropped });
            }
            self.runs.insert(id, (call.claim, span));
            return;
        }
        self.runs.remove(&id);
        self.kept_bytes += call.reply_bytes();
        self.finished.insert(id.clone(), call);
        self.kept.push_back(id);
        let too_many = self.finished.len() > REMEMBERED_REQUESTS;
        if too_many && self.dropped.is_empty() {
            self.drop_oldest_reply();
        }
        if too_many && let Some(oldest) = self.dropped.pop_front() {
            self.finished.remove(&oldest);
        }
        // The latest reply stays whatever its size: it is the one most likely to be asked for.
        while self.kept_bytes > REMEMBERED_REPLY_BYTES && self.kept.len() > 1 {
            self.drop_oldest_reply();
        }
    }

    /// What to remember of the unfinished Run with this id, if `fault` is its first.
    pub fn first_fault(&self, id: &str, fault: &str) -> Option<Remembered> {
        let (claim, span) = self.runs.get(id).filter(|(_, span)| span.fault.is_none())?;
        Some(claim.clone().running(Span { fault: Some(fault.into()), ..*span }))
    }

    pub fn unfinished_runs(&self) -> Vec<(Claim, Span)> {
        self.runs.values().cloned().collect()
    }

    /// Everything, oldest first, as it goes to the disk.
    pub fn storable(&self) -> Vec<Remembered> {
        let finished = self.dropped.iter().chain(&self.kept).map(|id| self.finished[id].storable());
        let runs = self.runs.values().map(|(claim, span)| claim.clone().running(span.clone()));
        finished.chain(runs).collect()
    }

    fn drop_oldest_reply(&mut self) {
        if let Some(id) = self.kept.pop_front() {
            let call = self.finished.get_mut(&id).expect("a kept id has an entry");
            self.kept_bytes -= call.reply_bytes();
            call.drop_reply();
            self.dropped.push_back(id);
        }
    }
}

pub fn reply_is_gone() -> Error {
    let message = "this call has taken effect, but its reply is no longer kept; use Read for the present state";
    Error::new(Kind::AlreadyExists, "request_id", message)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn claim(id: usize) -> Claim {
        Claim::new(&id.to_string(), Bytes::new).unwrap().unwrap()
    }

    fn finished(id: usize, values: usize) -> Remembered {
        let outputs = vec![pb::Output { values: vec![0.0; values], ..Default::default() }];
        claim(id).answered(Ok(&Answer::Read(pb::ReadResponse { time_ms: 0.0, outputs })))
    }

    fn refusal(retries: &Retries, id: usize) -> Option<Kind> {
        retries.classify(Some(&claim(id))).err().map(|error| error.kind)
    }

    #[test]
    fn only_the_latest_ids_and_the_unfinished_runs_are_remembered() {
        let run = claim(usize::MAX).running(Span { start: 0, end: 9, fault: None });
        let calls = (0..=REMEMBERED_REQUESTS).map(|id| finished(id, 1));
        let retries: Retries = std::iter::once(run).chain(calls).collect();
        let attempt = |id| retries.classify(Some(&claim(id))).unwrap();
        assert!(matches!(attempt(0), Attempt::First));
        assert!(matches!(attempt(1), Attempt::Repeated(_)));
        assert!(matches!(attempt(usize::MAX), Attempt::Unfinished(Span { end: 9, .. })));
    }

    #[test]
    fn a_request_whose_reply_was_dropped_is_not_repeated() {
        let retries: Retries = (0..2).map(|id| finished(id, REMEMBERED_REPLY_BYTES / 4)).collect();
        assert_eq!([0, 1].map(|id| refusal(&retries, id)), [Some(Kind::AlreadyExists), None]);
        let restarted: Retries = retries.storable().into_iter().collect();
        assert_eq!(refusal(&restarted, 1), Some(Kind::AlreadyExists));
    }
}
