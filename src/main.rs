//! The `flavorguard` binary.

/// A review makes some hundreds of small allocations, which this serves faster than the C library does.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    flavorguard::run()
}
