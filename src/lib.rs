//! neurond hosts networks of neurons across node processes and serves them over gRPC.
//! `docs/architecture.md` is the map of these modules.

pub mod api;
pub mod bucket;
pub mod cli;
pub mod client;
pub mod coordinator;
pub mod engine;
pub mod error;
pub mod formats;
pub mod image;
mod learn;
pub mod link;
mod memory;
mod metrics;
pub mod model;
pub mod node;
pub mod numeric;
pub mod order;
pub mod plan;
pub mod plot;
pub mod proto;
pub mod server;
pub mod store;
mod token;
mod transport;
mod view;
