//! What an operator, or a simulation, may choose.

use std::time::Duration;

use crate::bucket::Location;

#[derive(Clone, Debug)]
pub struct Settings {
    /// How long a network waits for the node of a pinned group before the group moves.
    pub pin_wait: Duration,
    /// How long after a node joins others are given to follow, before anything is placed anew.
    pub settle: Duration,
    /// The least work to replay that is worth an automatic checkpoint.
    pub replay_time: Duration,
    /// The least bytes of records that are worth one.
    pub replay_bytes: u64,
    /// The number of records after which one is taken whatever it costs.
    pub replay_records: u64,
    /// How often a step, or a rebuild, may lose its shards before it is held to be the cause.
    pub tries: u32,
    /// Where new named checkpoints go, if not to the data folder.
    pub checkpoint_store: Option<Location>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            pin_wait: Duration::from_secs(30),
            settle: Duration::from_millis(250),
            replay_time: Duration::from_secs(1),
            replay_bytes: 4 << 20,
            replay_records: u64::MAX,
            tries: 5,
            checkpoint_store: None,
        }
    }
}
