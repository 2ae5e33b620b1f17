//! An admission webhook and linter that keeps Kueue's flavors in order and its jobs on fast enough CPUs.
//!
//! The product is the binary. This library exists to be called by it and has no other API.

mod activity;
mod admission;
mod audit;
mod catalog;
mod certs;
mod cli;
mod crd;
#[cfg(any(test, feature = "internals"))]
mod dev;
mod diff;
mod explanation;
mod finding;
mod forecast;
mod input;
#[cfg(feature = "internals")]
#[doc(hidden)]
pub mod internals;
mod k8s;
mod kueue;
mod manifest;
mod persistent;
mod placement;
mod plan;
mod report;
mod rules;
mod server;
mod snapshot;
mod standing;
mod telemetry;
mod text;
mod watch;
mod workload;

pub use cli::run;
