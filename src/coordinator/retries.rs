//! Makes a call with a `request_id` take effect once.

use std::collections::{BTreeMap, VecDeque};
use std::hash::{DefaultHasher, Hasher};
use std::sync::Arc;

use super::limits::{MAX_REQUEST_ID_BYTES, REMEMBERED_REPLY_BYTES, REMEMBERED_REQUESTS};
use super::request::{self, Answer, Request};
use crate::error::{Error, Kind, Result};

/// A first attempt in progress, to be handed back to `remember` or `forget`.
/// It is empty for a request without an id.
#[must_use]
pub struct Claim(Option<Arc<str>>);

impl Claim {
    pub fn is_for(&self, id: &str) -> bool {
        self.0.as_deref() == Some(id)
    }
}

pub enum Attempt {
    First(Claim),
    /// The first attempt has not finished.
    Early,
    Repeated(Box<Answer>),
}

struct Entry {
    fingerprint: u64,
    state: State,
}

enum State {
    InProgress,
    Kept { reply: Box<Result<Answer>>, bytes: usize },
    ReplyDropped,
}

#[derive(Default)]
pub struct Retries {
    entries: BTreeMap<Arc<str>, Entry>,
    /// Finished ids, oldest first: those whose reply was dropped, then those whose reply is kept.
    dropped: VecDeque<Arc<str>>,
    kept: VecDeque<Arc<str>>,
    kept_bytes: usize,
}

impl Retries {
    /// Tells a first attempt from a retry. An error is the call's answer, and may be the first's.
    pub fn begin(&mut self, request: &Request) -> Result<Attempt> {
        let id = request::id(request);
        if id.is_empty() {
            return Ok(Attempt::First(Claim(None)));
        }
        if id.len() > MAX_REQUEST_ID_BYTES {
            let message = format!(
                "it has {} bytes; use at most {MAX_REQUEST_ID_BYTES}, such as a UUID",
                id.len()
            );
            return Err(Error::invalid("request_id", message));
        }
        let fingerprint = fingerprint(request);
        let Some(entry) = self.entries.get(id) else {
            let id = Arc::<str>::from(id);
            self.entries.insert(id.clone(), Entry { fingerprint, state: State::InProgress });
            return Ok(Attempt::First(Claim(Some(id))));
        };
        if entry.fingerprint != fingerprint {
            let message = format!("{id:?} was used for a different request; give each its own id");
            return Err(Error::invalid("request_id", message));
        }
        match &entry.state {
            State::InProgress => Ok(Attempt::Early),
            State::Kept { reply, .. } => Ok(Attempt::Repeated(Box::new((**reply).clone()?))),
            State::ReplyDropped => {
                let message = format!(
                    "{id:?} has taken effect, but its reply is no longer kept; \
                     use Read for the present state"
                );
                Err(Error::new(Kind::AlreadyExists, "request_id", message))
            }
        }
    }

    /// Keeps the reply of a call that had an effect.
    pub fn remember(&mut self, claim: Claim, reply: &Result<Answer>) {
        let Some(id) = claim.0 else { return };
        let bytes = reply.as_ref().map_or_else(|error| error.message.len(), Answer::encoded_len);
        self.set(&id, State::Kept { reply: Box::new(reply.clone()), bytes });
        self.kept.push_back(id);
        let too_many = self.dropped.len() + self.kept.len() > REMEMBERED_REQUESTS;
        if too_many && self.dropped.is_empty() {
            self.drop_oldest_reply();
        }
        if too_many && let Some(oldest) = self.dropped.pop_front() {
            self.entries.remove(&oldest);
        }
        // The latest reply stays whatever its size: it is the one most likely to be asked for.
        while self.kept_bytes > REMEMBERED_REPLY_BYTES && self.kept.len() > 1 {
            self.drop_oldest_reply();
        }
    }

    /// Frees the id of a call that was refused.
    pub fn forget(&mut self, claim: Claim) {
        if let Some(id) = claim.0 {
            self.entries.remove(&id);
        }
    }

    fn drop_oldest_reply(&mut self) {
        if let Some(id) = self.kept.pop_front() {
            self.set(&id, State::ReplyDropped);
            self.dropped.push_back(id);
        }
    }

    fn set(&mut self, id: &str, state: State) {
        let size = |state: &State| if let State::Kept { bytes, .. } = state { *bytes } else { 0 };
        let entry = self.entries.get_mut(id).expect("a claimed id has an entry");
        self.kept_bytes = self.kept_bytes + size(&state) - size(&entry.state);
        entry.state = state;
    }
}

fn fingerprint(request: &Request) -> u64 {
    let mut encoded = Vec::with_capacity(request.encoded_len());
    request.encode(&mut encoded);
    let mut hasher = DefaultHasher::new();
    hasher.write(&encoded);
    hasher.finish()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::proto::v1 as pb;

    fn stop(id: usize) -> Request {
        Request::Stop(pb::StopRequest { request_id: id.to_string(), ..Default::default() })
    }

    fn finish(retries: &mut Retries, id: usize, values: usize) {
        let Ok(Attempt::First(claim)) = retries.begin(&stop(id)) else { panic!("{id} is new") };
        let outputs = vec![pb::Output { values: vec![0.0; values], ..Default::default() }];
        retries.remember(claim, &Ok(Answer::Read(pb::ReadResponse { time_ms: 0.0, outputs })));
    }

    #[test]
    fn only_the_latest_ids_are_remembered() {
        let mut retries = Retries::default();
        (0..=REMEMBERED_REQUESTS).for_each(|id| finish(&mut retries, id, 1));
        assert_eq!(retries.entries.len(), REMEMBERED_REQUESTS);
        assert!(matches!(retries.begin(&stop(1)), Ok(Attempt::Repeated(_))));
        assert!(matches!(retries.begin(&stop(0)), Ok(Attempt::First(_))));
    }

    #[test]
    fn a_request_whose_reply_was_dropped_is_not_repeated() {
        let mut retries = Retries::default();
        (0..2).for_each(|id| finish(&mut retries, id, REMEMBERED_REPLY_BYTES / 4));
        assert_eq!(retries.begin(&stop(0)).err().map(|e| e.kind), Some(Kind::AlreadyExists));
        assert!(matches!(retries.begin(&stop(1)), Ok(Attempt::Repeated(_))));
    }
}
