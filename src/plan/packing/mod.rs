//! Bin packing: from pods and priced node types to the nodes that hold them.
//!
//! A [`Problem`] has one method for each strategy. Searches use floating point, but every [`Plan`] is checked in
//! integers against the caller's own input before it is returned.

pub mod allocatable;
mod amounts;
mod budget;
mod cheapest;
pub mod custom;
mod karpenter;
mod problem;
mod single_type;
#[cfg(test)]
mod tests;
mod unplaced;
mod waiting_line;

use fixedbitset::FixedBitSet;

pub use amounts::{GIB, MIB, NodeResource, ResourceVector};
pub use budget::{Budget, GRACE, Observer, Progress};
pub use cheapest::{Cheapest, EFFORT};
pub use problem::Problem;

/// The most pods in one plan: over ten times what Kubernetes supports in a cluster.
pub const MAX_PODS: u64 = 2_000_000;

/// The most shapes of pod in one plan. The search for the cheapest mix of this many takes about half of its default
/// time limit.
const MAX_DISTINCT: usize = 50_000;

/// A number of pods that have the same requests, limits and selectors.
#[derive(Clone, Debug)]
pub struct IdenticalPods {
    /// The pods' name in a plan.
    pub name: String,
    /// What each pod requests, including one place under the node's pod limit.
    pub request: ResourceVector,
    /// Each pod's limits, with zero for a resource that has no limit.
    pub limit: ResourceVector,
    /// The number of pods.
    pub count: u64,
    /// The node types, by index, that the pods' selectors rule out.
    pub excluded: FixedBitSet,
}

/// A kind of node that can be rented in any number.
#[derive(Clone, Debug)]
pub struct NodeType {
    /// The type's name in a plan.
    pub name: String,
    /// What one node has left for the pods being planned.
    pub room: ResourceVector,
    /// Dollars an hour.
    pub price: f64,
}

/// Nodes of one type that carry the same pods.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Group {
    /// The index of the node type.
    pub node_type: usize,
    /// How many nodes.
    pub count: u64,
    /// Pairs of a pod set's index and how many of its pods are on each node.
    pub pods: Vec<(usize, u64)>,
}

/// Nodes that hold every pod exactly once.
#[derive(Clone, Debug, PartialEq)]
pub struct Plan {
    /// The groups are in the order of the node types.
    pub groups: Vec<Group>,
    /// Dollars an hour.
    pub cost: f64,
}

/// Why there is no plan.
#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    /// Some pods fit no node; one sentence for each pod set.
    #[error("{}", .0.join("; "))]
    Misfits(Vec<String>),
    /// Each pod fits somewhere, but no one type takes them all.
    #[error("no single node type holds every pod: {0}")]
    NoSingleType(String),
    /// The input is past [`MAX_PODS`].
    #[error("the input has {0} pods, and a plan takes at most {MAX_PODS}")]
    TooManyPods(u64),
    /// The input is past [`MAX_DISTINCT`].
    #[error(
        "the input has {0} different shapes of pod, and a plan takes at most {MAX_DISTINCT}; round their requests \
         up, so that more of them are alike"
    )]
    TooManyShapes(usize),
    /// A strategy's answer failed the final check.
    #[error("the plan failed its final check; this is a bug in flavorguard")]
    Unsound,
}

impl Group {
    /// Returns what the pods on one node of the group request.
    pub fn requests(&self, sets: &[IdenticalPods]) -> ResourceVector {
        self.pods.iter().map(|&(set, each)| sets[set].request.times(each)).sum()
    }
}

impl Plan {
    /// Returns the number of nodes in the plan.
    pub fn nodes(&self) -> u64 {
        self.groups.iter().map(|group| group.count).sum()
    }

    /// Makes a plan of `groups`, unless a node is overfilled, a selector is broken or a pod is not placed exactly once.
    fn checked(groups: Vec<Group>, sets: &[IdenticalPods], types: &[NodeType]) -> Result<Self, Error> {
        let mut placed = vec![0; sets.len()];
        let mut sound = true;
        for group in &groups {
            sound &= types[group.node_type].room.holds(group.requests(sets));
            for &(set, each) in &group.pods {
                sound &= !sets[set].excluded.contains(group.node_type);
                placed[set] += each * group.count;
            }
        }
        if !sound || sets.iter().zip(placed).any(|(set, placed)| set.count != placed) {
            return Err(Error::Unsound);
        }
        let cost = groups.iter().map(|group| types[group.node_type].price * group.count as f64).sum();
        Ok(Self { groups, cost })
    }
}
