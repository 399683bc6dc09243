//! What the coordinator keeps in the store, as MessagePack with field names. Every later release
//! must read it, so a change to a name here needs a migration.
//!
//! A network is a key whose checkpoint is a [`Cover`] and whose records are [`Record`]s. A named
//! checkpoint is a key with only a cover. The key [`LEDGER`] holds [`Deed`]s.

use bytes::Bytes;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use super::retries::{Claim, Remembered};
use crate::error::{Error, Kind, Result};
use crate::order::Advance;
use crate::store::{Key, PieceId};

pub const LEDGER: Key = 1;
/// Written and removed again, to learn whether a full disk has room.
pub const SCRATCH: Key = 2;
pub const FIRST_FREE_KEY: Key = 16;

/// The counts that describe a network without rebuilding it.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Tally {
    pub now: u64,
    pub seed: u64,
    pub neurons: u32,
    pub synapses: u64,
    /// Those that Train has finished.
    pub epochs: u64,
}

/// The body of a checkpoint or a saved file.
#[derive(Serialize, Deserialize)]
pub struct Cover {
    pub network: String,
    pub dt_ms: f64,
    pub is_spread: bool,
    pub tally: Tally,
    /// The piece that holds the image, which checkpoints of the same moment share.
    pub image: PieceId,
    pub role: Role,
    /// The call that made this key, or last replaced its content, in case the ledger missed it.
    pub deed: Option<Deed>,
}

#[derive(Serialize, Deserialize)]
pub enum Role {
    Network(Standing),
    Checkpoint { name: String, pieces: Vec<PieceId> },
    File,
}

/// What a network's task holds besides the image.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Standing {
    pub clock: Clock,
    /// Oldest first.
    pub remembered: Vec<Remembered>,
    pub progress: Option<Progress>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Clock {
    /// Start's pace, while the network runs by itself.
    pub speed: Option<f64>,
    /// The first non-finite state since Start, for which the network will stop.
    pub fault: Option<String>,
    pub stopped_by: String,
}

/// How far a long Pass, Stimulate or Train has come, so that a retry can finish it.
#[derive(Clone, Serialize, Deserialize)]
pub struct Progress {
    pub claim: Option<Claim>,
    /// The tick at which it began, or for a Train the network's count of epochs then.
    pub start: u64,
    /// The reply's values so far, if they are few and a retry can ask for them.
    pub outputs: Option<Vec<Vec<f32>>>,
    pub fault: Option<String>,
    /// The loss at which a Train has diverged.
    pub ceiling: Option<f32>,
}

impl Progress {
    /// A Train holds no neuron and no tick, so the clock may move before its retry comes.
    pub fn is_of_training(&self) -> bool {
        self.ceiling.is_some()
    }
}

/// What takes effect as a whole or not at all.
#[derive(Serialize, Deserialize)]
pub struct Record<Entries = Vec<Entry>> {
    pub entries: Entries,
    /// After the entries.
    pub tally: Tally,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum Entry {
    /// An accepted edit, as a `Command` in protobuf.
    Edit(Bytes),
    /// Without probes. Every row of its input begins within one horizon of its start.
    Advance(Advance),
    /// Takes back the last Advance, which was written ahead of work that was then given up.
    Retract,
    /// What some epochs of a Train came to: an encoded `Lesson`. The samples are not kept.
    Lesson(Bytes),
    Clock(Clock),
    Remember(Remembered),
    /// `None` once the call has ended.
    Progress(Option<Progress>),
}

/// A call with a `request_id` that made, replaced or removed a key.
#[derive(Clone, Serialize, Deserialize)]
pub struct Deed {
    /// Its place among all deeds.
    pub serial: u64,
    pub remembered: Remembered,
    /// A key that counts as removed from this record on.
    pub removes: Option<Key>,
}

/// Lengthens `earlier` by `next`, if `next` only goes on from there.
pub fn absorb(earlier: &mut Advance, next: &Advance) -> bool {
    let goes_on = next.input.is_none()
        && !earlier.release
        && earlier.ticks.min(next.ticks) > 0
        && earlier.start + earlier.ticks == next.start;
    if goes_on {
        earlier.ticks += next.ticks;
        earlier.release = next.release;
    }
    goes_on
}

pub fn encode(value: &impl Serialize) -> Bytes {
    let mut bytes = Vec::with_capacity(128);
    rmp_serde::encode::write_named(&mut bytes, value).expect("writing to memory cannot fail");
    bytes.into()
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    rmp_serde::from_slice(bytes).map_err(unreadable)
}

pub fn unreadable(cause: impl std::fmt::Display) -> Error {
    let message = format!(
        "stored data cannot be read ({cause}); open it with the version of neurond that wrote it, \
         or a later one"
    );
    Error::new(Kind::Internal, "", message)
}
