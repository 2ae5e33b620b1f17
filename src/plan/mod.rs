//! Planning quota: from pods to the cheapest nodes that hold them, and the ClusterQueue to match.
//!
//! 1. [`Demands::load`] reads the pods and counts each of them once.
//! 2. [`Planner::new`] finds the nodes that could be rented, and which pods may use which.
//! 3. [`Planner::solve`] packs the pods with every strategy, and returns a [`Proposal`].
//! 4. [`PlannedQueue::new`] turns the proposal into flavors and quota.

mod csv;
mod demand;
mod equivalents;
mod matching;
pub mod packing;
mod planner;
mod proposal;
mod queue;
mod sizes;
mod supply;
#[cfg(test)]
mod tests;

pub use demand::Demands;
pub use equivalents::{Equivalent, EquivalentsOptions, equivalent_designs, equivalents};
pub use planner::{PlanOptions, Planner, Strategy};
pub use proposal::Proposal;
pub use queue::PlannedQueue;
pub use sizes::SizeFilter;
pub use supply::{CustomShapes, SupplyOptions};

use crate::catalog::{InvalidValue, TYPE_LABEL};
use crate::k8s::ParseError;
use crate::kueue::MAX_FLAVORS;
use crate::{input, manifest};

/// Why there is no plan, or no queue for it.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("--min-nodes applies only to --strategy single-type")]
    MinNodesNeedsSingleType,
    #[error(transparent)]
    Input(#[from] input::Error),
    #[error(transparent)]
    File(#[from] manifest::Error),
    #[error(transparent)]
    Csv(#[from] csv::Error),
    #[error("{place}: {error}")]
    UnreadableWorkload { place: String, error: ParseError },
    #[error("{place}: {error}")]
    WorkloadBaseline { place: String, error: InvalidValue },
    #[error(
        "the input has no pods to plan for; give workloads with replicas, a CSV file with the header \
         `name,cpu,memory,gpu,replicas`, or --cluster"
    )]
    NoPods,
    /// A baseline or a family among the options cannot be used.
    #[error(transparent)]
    InvalidOption(#[from] InvalidValue),
    #[error("{file} lists no nodes")]
    NoNodesInFile { file: String },
    #[error(
        "no machine type with a known price meets {conditions}; `flavorguard equivalents` lists what a baseline accepts"
    )]
    NoMachineType { conditions: String },
    #[error("custom shapes are e2 machines, and e2 {shortfall}; lower the baseline or leave out --custom-shapes")]
    CustomShapesBelowBaseline { shortfall: String },
    /// Some pods fit no node. `misfits` has a sentence for each set of pods, and `baseline` is set if it ruled out
    /// types.
    #[error("no node fits: {}", misfits.join("; "))]
    NoNodeFits { misfits: Vec<String>, baseline: Option<String> },
    #[error(transparent)]
    Packing(#[from] packing::Error),
    #[error("{0}; try --strategy cheapest")]
    StrategyFailed(packing::Error),
    #[error("the queue would be refused, since {node} {shortfall}; change the baseline or the nodes")]
    FlavorBelowBaseline { node: String, shortfall: String },
    #[error(
        "no flavor can be named after the node `{node}`; give each node in --nodes the value of its \
         {TYPE_LABEL} label as its name"
    )]
    UnusableNodeName { node: String },
    #[error(
        "the plan needs {0} flavors, and a resource group takes at most {MAX_FLAVORS}; allow fewer machine \
         types with --family or --vcpus"
    )]
    TooManyFlavors(usize),
}
