//! Where the pods of queued workloads are bound, and how their Nodes stand against today's baselines.
//!
//! ```text
//! Pods, Workloads, jobs --> Census --> survey --> groups of like pods --> `report`, and the server's gauges
//! ```
//!
//! No admission verdict depends on any of this.

mod census;
mod judge;
mod shared;
mod survey;
#[cfg(test)]
mod tests;

pub use census::{Census, Id, JobMetadata};
pub use judge::{Baselines, Hardware, Standing};
pub use survey::{Amount, Survey};
