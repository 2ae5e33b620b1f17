//! An admission webhook and linter that keeps Kueue's flavors in order and its jobs on fast enough CPUs.
//!
//! The product is the binary. This library exists to be called by it and has no other API.

mod admission;
mod audit;
mod catalog;
mod certs;
mod cli;
mod crd;
mod finding;
#[cfg(any(test, feature = "internals"))]
mod fuzz;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals;
mod kueue;
mod manifest;
mod metadata;
mod packing;
mod placement;
mod quantity;
#[cfg(test)]
mod registration;
mod report;
mod rules;
mod selector;
mod server;
mod snapshot;
mod telemetry;
#[cfg(test)]
mod testing;
mod watch;
mod workload;

pub use cli::run;
