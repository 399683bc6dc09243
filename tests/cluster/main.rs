//! Tests of the whole service, through its public API and its command line.

mod cli;
mod examples;
#[allow(dead_code, unused_imports)]
mod harness;
mod import;
mod overload;
mod saving;
mod security;
mod transport;
