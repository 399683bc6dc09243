//! What a coordinator and a node say to each other. In one process these values cross a channel;
//! between processes they cross the stream of `proto/neurond/link`. Each direction keeps its order.

pub mod wire;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::order::{HostId, Order, Reply, ShardId};
pub use crate::proto::link::{Frame, Hello};

/// A network's id, never reused by one coordinator.
pub type NetworkId = u64;

/// A message in either direction.
#[derive(Debug)]
pub enum Message<Control> {
    Control(Control),
    Frame(Frame),
}

/// From the coordinator to a node.
#[derive(Debug, Serialize, Deserialize)]
pub enum Instruction {
    /// The first message: the node is a member.
    Welcome { host: HostId, name: String },
    /// Makes an empty shard.
    Open { network: NetworkId, shard: ShardId, dt_ms: f64, seed: u64 },
    /// Gives one order to several shards. With `answer`, each sends a [`Report::Reply`].
    Order { network: NetworkId, shards: Vec<ShardId>, order: Arc<Order>, answer: bool },
    /// Copies each of the network's shards, after its earlier orders, into the network `copy`.
    /// Each original then replies [`Reply::Done`].
    Fork { network: NetworkId, copy: NetworkId },
    /// Drops the network's shards, even in the middle of an order.
    Close { network: NetworkId },
    /// Asks for a [`Report::Memory`] on a network's behalf.
    Memory { network: NetworkId },
    /// Answers [`Report::Leaving`]: the node hosts nothing, or nothing can take its neurons.
    Drained,
    /// Names a request that has reached a network here, for the node's log.
    Log { request_id: String, network: String },
}

/// From a node to the coordinator.
#[derive(Debug, Serialize, Deserialize)]
pub enum Report {
    Reply {
        network: NetworkId,
        shard: ShardId,
        reply: Reply,
    },
    Memory {
        network: NetworkId,
        memory: Memory,
    },
    /// A shard broke an invariant and is gone; other networks are unharmed.
    Failed {
        network: NetworkId,
        reason: String,
    },
    /// The node is about to stop, and asks to be drained first.
    Leaving,
}

/// The memory that a node holds, and can still take.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Memory {
    /// Equal for nodes that share a machine.
    pub machine: String,
    pub machine_free_bytes: u64,
    /// No more than the machine's, and less under a container's limit.
    pub free_bytes: u64,
    pub resident_bytes: u64,
}
