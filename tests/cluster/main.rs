//! Tests of the whole service, through its public API and its command line.

mod calls;
mod cli;
mod determinism;
mod errors;
mod examples;
mod faults;
mod harness;
mod import;
mod interpreter;
mod live;
mod nest;
mod networks;
mod overload;
mod processes;
mod property;
mod rules;
mod saving;
mod security;
mod transport;
