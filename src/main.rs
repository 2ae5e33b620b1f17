//! The `flavorguard` binary.

fn main() -> std::process::ExitCode {
    flavorguard::run()
}
