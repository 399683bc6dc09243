//! The measures that accumulate while a coordinator lives. Each cluster owns its own.

use prometheus::{Histogram, HistogramOpts, HistogramVec, IntCounter, exponential_buckets};

pub const VALID: &str = "the names and labels of metrics are constants";

#[derive(Clone)]
pub struct Activity {
    pub ticks: IntCounter,
    pub spikes: IntCounter,
    pub routed_bytes: IntCounter,
    pub recoveries: IntCounter,
    pub call_times: HistogramVec,
}

impl Default for Activity {
    fn default() -> Self {
        let counter = |name, help| IntCounter::new(name, help).expect(VALID);
        let calls =
            durations("call_duration_seconds", "Time to answer a call, or to open a stream.");
        Self {
            ticks: counter("ticks_total", "Ticks run, over all networks."),
            spikes: counter("spikes_total", "Spikes fired, recorded or not."),
            routed_bytes: counter("routed_bytes_total", "Signals passed from node to node."),
            recoveries: counter("recoveries_total", "Networks rebuilt after a loss or a restart."),
            call_times: HistogramVec::new(calls, &["call", "code"]).expect(VALID),
        }
    }
}

pub struct SyncTimes(pub Histogram);

impl Default for SyncTimes {
    fn default() -> Self {
        let help = "Time to write and sync one group of records to the log.";
        Self(Histogram::with_opts(durations("log_sync_duration_seconds", help)).expect(VALID))
    }
}

/// From 50 microseconds to 26 seconds.
fn durations(name: &str, help: &str) -> HistogramOpts {
    HistogramOpts::new(name, help).buckets(exponential_buckets(50e-6, 2.0, 20).expect(VALID))
}
