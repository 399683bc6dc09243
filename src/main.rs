//! The `neurond` program.

fn main() -> std::process::ExitCode {
    neurond::cli::main()
}
