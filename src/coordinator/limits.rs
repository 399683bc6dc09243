//! The coordinator's stated limits. Those on a request's content are in [`crate::plan::limits`].

/// The networks of one cluster, `default` included.
pub const MAX_NETWORKS: usize = 10_000;
/// The networks in one page of ListNetworks.
pub const MAX_NETWORKS_PAGE: usize = 1_000;
/// The named checkpoints of one cluster.
pub const MAX_CHECKPOINTS: usize = 10_000;
/// The checkpoints in one page of ListCheckpoints.
pub const MAX_CHECKPOINTS_PAGE: usize = 1_000;
/// The size of a file for LoadNetwork, which the coordinator holds in memory.
pub const MAX_FILE_BYTES: u64 = 4 << 30;
/// The LoadNetwork calls in progress.
pub const MAX_LOADS: usize = 8;
/// The groups that GetNetwork describes.
pub const MAX_DESCRIBED_GROUPS: usize = 1_000;
pub const MAX_DESCRIBED_LINKS: usize = 10_000;
/// The open Runs and Watches of one network.
pub const MAX_SUBSCRIBERS: usize = 1_024;

/// The slowest pace that Start takes.
pub const MIN_SPEED: f64 = 1e-6;
/// The fastest pace that Start takes.
pub const MAX_SPEED: f64 = 1e6;

/// The length of a `request_id`.
pub const MAX_REQUEST_ID_BYTES: usize = 256;
/// The latest request ids that each network remembers, and those of calls on whole networks.
pub const REMEMBERED_REQUESTS: usize = 10_000;
/// The replies kept with them. An older request is still not repeated, but its reply is gone.
pub const REMEMBERED_REPLY_BYTES: usize = 16 << 20;
/// The size of a reply that outlives a restart.
pub const STORED_REPLY_BYTES: usize = 256 << 10;

/// The calls waiting in one lane of a network; further callers wait to enter.
pub const LANE_CALLS: usize = 4_096;
/// The small commands that a Session reads ahead of its answers.
pub const SESSION_WINDOW: usize = 1_024;

/// The size at which a message of a Run or Watch is sent.
pub const RECORD_MESSAGE_BYTES: usize = 1 << 20;
/// The unread records at which a Run holds the clock, and a Watch begins to miss some.
pub const UNREAD_BYTES: usize = 8 << 20;
