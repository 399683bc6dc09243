//! The `neurond` program.

/// Faster than the system's for the many small messages, and it keeps synapses on huge pages.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    neurond::cli::main()
}
