//! What the benchmarks and fuzz targets call. It may change in any release.

pub use crate::dev::fuzz::target as fuzz_target;

/// The packing strategies, for `benches/karpenter.rs`.
pub mod packing {
    pub use crate::plan::packing::{GIB, IdenticalPods, MIB, NodeType, Problem, ResourceVector};
}
