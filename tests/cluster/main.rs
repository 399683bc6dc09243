//! Tests of the whole service, through its public API and its command line.

#[allow(dead_code, unused_imports)]
mod harness;
