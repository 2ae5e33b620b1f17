//! An admission webhook and linter that keeps Kueue's flavors in order and its jobs on fast enough CPUs.
//!
//! The product is the binary. This library exists to be called by it and has no other API.

mod certs;
mod cli;
mod manifest;
mod telemetry;

pub use cli::run;
