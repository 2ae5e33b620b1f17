//! Planning quota: from pods to the cheapest nodes that hold them, and the ClusterQueue to match.

mod csv;
pub mod demand;
pub mod matching;
pub mod packing;
pub mod queue;
pub mod supply;
