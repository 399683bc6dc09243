//! A node: runs the shards that a coordinator gives it, on a fixed pool of threads.
//!
//! - [`resident`] turns one shard's mail into calls on the engine. It knows no thread or clock.
//! - `mailbox` holds a shard's mail, and sees that one thread at most runs the shard.
//! - `pool` gives ready shards their turns.
//! - `host` sorts the coordinator's messages into mailboxes.
//! - `membership` joins a coordinator, in memory or over the network.
//!
//! A node keeps nothing across a lost link: its shards are dropped and it joins as a new host.

mod host;
mod mailbox;
mod membership;
mod pool;
pub mod resident;
#[cfg(test)]
mod tests;

pub use membership::Node;
