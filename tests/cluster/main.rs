//! Tests of the whole service, through its public API and its command line.

mod calls;
mod cli;
mod determinism;
mod errors;
mod examples;
mod faults;
mod fixtures;
mod harness;
mod import;
mod interpreter;
mod kills;
mod learning_examples;
mod live;
mod nest;
mod networks;
mod overload;
mod plasticity;
mod processes;
mod property;
mod rules;
mod saving;
mod security;
mod simulation;
#[cfg(target_os = "linux")]
mod soak;
mod storage;
mod train_cli;
mod training;
mod transport;
