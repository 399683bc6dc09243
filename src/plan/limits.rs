//! The stated limits of a network and of a request. `docs/limits.md` lists them for users.

pub use crate::order::MAX_DELAY_TICKS;

/// The largest request or reply.
pub const MAX_MESSAGE_BYTES: usize = 64 << 20;
/// The values in one reply, which then fits a message; also those in one sample of all probes.
pub const MAX_REPLY_VALUES: u64 = 16_000_000;
/// The values that one request gives to neurons that an earlier selector of it has named.
pub const MAX_REPEATED_VALUES: u64 = 16_000_000;
/// The external weights that Spawn's reply shows.
pub const MAX_SHOWN_WEIGHTS: u64 = 65_536;

/// The entries of a page whose request gives no size.
pub const DEFAULT_PAGE_SIZE: u32 = 1_000;
/// The entries of any page; a larger request gets this many.
pub const MAX_PAGE_SIZE: u32 = 100_000;
/// The encoded entries of a page, which leaves room under the 4 MiB that clients take by default.
pub const MAX_PAGE_BYTES: usize = 4_000_000;
/// The synapses between one pair of neurons that ListSynapses can page through.
pub const MAX_PARALLEL_LISTED: u32 = 10_000_000;

/// The name of a network, group or node.
pub const MAX_NAME_BYTES: usize = 128;
/// A neuron's label.
pub const MAX_LABEL_BYTES: usize = 65_536;

/// The tick of a network that is given none.
pub const DEFAULT_DT_MS: f64 = 0.1;
/// The shortest tick.
pub const MIN_DT_MS: f64 = 1e-6;
/// The longest tick.
pub const MAX_DT_MS: f64 = 1e4;
/// The ticks of one call or sampling interval.
pub const MAX_CALL_TICKS: u64 = 1_000_000_000_000;
/// The last tick for which a spike can be scheduled. An `f64` tells all such times apart.
pub const MAX_SPIKE_TICK: u64 = 1_000_000_000_000_000;
/// The rows of one Pass or Stimulate.
pub const MAX_ROWS: u32 = 16_000_000;

/// The neurons of one Spawn.
pub const MAX_GROUP_NEURONS: u32 = 100_000_000;
/// The neurons spawned over a network's life, terminated ones included.
pub const MAX_SPAWNED_NEURONS: u32 = 4_000_000_000;
/// The Spawn, Connect and Update calls over a network's life.
pub const MAX_EDITS: u32 = 4_000_000_000;
/// A group's neurons times its external inputs.
pub const MAX_EXTERNAL_WEIGHTS: u64 = 1_000_000_000;

/// The synapses of one Connect.
pub const MAX_CONNECT_SYNAPSES: u64 = u32::MAX as u64;
/// The weights in a convolution's kernel.
pub const MAX_KERNEL_WEIGHTS: u64 = 100_000_000;
/// A convolution's sources times the rows plus the columns of its kernel: the work of finding the
/// targets of every source, which a large stride makes greater than the number of synapses.
pub const MAX_KERNEL_SCAN: u64 = 20_000_000_000;
/// The records of zero-delay synapses that one call may rewrite: about one for each synapse that it
/// must check singly for cycles, and one for each of their sources.
pub const MAX_CYCLE_RECORDS: usize = 5_000_000;
/// The size of any number in a distribution, so that no draw overflows an `f32`.
pub const MAX_DISTRIBUTION_VALUE: f64 = 1e30;

/// The neurons that may lead to the outputs of one Train.
pub const MAX_TRAINED_NEURONS: u64 = 5_000_000;
/// The synapses into those neurons, with each of a convolution counted, and their external weights.
pub const MAX_TRAINED_SYNAPSES: u64 = 50_000_000;
/// The values and targets of one Train.
pub const MAX_TRAINING_VALUES: u64 = 1_000_000_000;
/// The epochs of one Train.
pub const MAX_EPOCHS: u32 = 1_000_000;
/// The entries of a Train's `frozen`.
pub const MAX_FROZEN: u64 = 1_000;
