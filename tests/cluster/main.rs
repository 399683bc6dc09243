//! Tests of the whole service, through its public API and its command line.

mod calls;
mod cli;
mod determinism;
mod errors;
mod examples;
mod faults;
mod harness;
mod import;
mod live;
mod nest;
mod networks;
mod processes;
mod rules;
mod transport;
