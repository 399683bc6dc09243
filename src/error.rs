//! Why a call failed, in terms that the API layer turns into a gRPC status.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The kind of failure, which decides the status code. Remembered replies store it by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// The request is wrong whatever the state.
    Invalid,
    NotFound,
    AlreadyExists,
    /// The request does not fit the network's present state.
    Precondition,
    /// A stated limit, or the nodes' memory, would be exceeded.
    Exhausted,
    /// A state became NaN or infinite.
    NonFinite,
    /// Another call ended this one.
    Aborted,
    /// No node can do the work now.
    Unavailable,
    /// A fault in neurond itself.
    Internal,
}

/// A failure that names the request's field, the cause and the cure.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Error {
    pub kind: Kind,
    /// The path of the field at fault, such as `params.tau_m`; empty if there is none.
    pub field: String,
    pub message: String,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    pub fn new(kind: Kind, field: impl Into<String>, message: impl Into<String>) -> Self {
        Self { kind, field: field.into(), message: message.into() }
    }

    pub fn invalid(field: impl Into<String>, message: impl Into<String>) -> Self {
        Self::new(Kind::Invalid, field, message)
    }

    /// Puts the field under `parent`, as for one command of an Apply.
    pub fn within(mut self, parent: &str) -> Self {
        let dot = if self.field.is_empty() { "" } else { "." };
        self.field = format!("{parent}{dot}{}", self.field);
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.field.is_empty() {
            write!(f, "{}: ", self.field)?;
        }
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// The candidate that `name` most likely misspells, if any is close.
pub fn nearest<'a>(name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let name: String = name.chars().take(64).flat_map(char::to_lowercase).collect();
    let likeness =
        |other: &str| strsim::normalized_damerau_levenshtein(&name, &other.to_lowercase());
    candidates
        .into_iter()
        .map(|candidate| (likeness(candidate), candidate))
        .filter(|(score, _)| *score >= 0.5)
        .reduce(|best, next| if next.0 > best.0 { next } else { best })
        .map(|(_, candidate)| candidate)
}
