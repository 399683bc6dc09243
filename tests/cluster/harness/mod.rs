//! Starts `neurond` processes and calls them with JSON, so that a case is a few lines:
//!
//! ```ignore
//! let cluster = Cluster::start(2);
//! cluster.call("Spawn", json!({"name": "n", "node": "node-2"}));
//! assert_eq!(cluster.call("GetNetwork", json!({}))["neurons"], 1);
//! ```

mod api;
mod dice;
mod durable;
mod process;
mod records;
mod replies;
mod upheaval;

use std::time::{Duration, Instant};

pub use api::{Api, Session, block_on, from_json, runtime};
pub use dice::Dice;
pub use durable::{DurableCluster, bytes_in, files_in};
pub use process::{Cluster, Process, neurond};
pub use records::Records;
pub use replies::{assert_close, floats, outputs, samples, spikes, tick_of};
pub use upheaval::Upheaval;

/// How long anything may take before it counts as hung. It is no measure of speed.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// A number from the environment, by which a test is made longer or repeated.
pub fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |value| value.parse().expect(name))
}

/// Polls until `condition` holds.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}
