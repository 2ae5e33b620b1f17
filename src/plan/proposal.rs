//! A finished plan, with the figures that explain it.

use std::collections::{BTreeMap, BTreeSet};

use super::packing::{self, IdenticalPods, Plan, ResourceVector};
use super::supply::NodeCandidate;
use super::{Demands, Strategy};
use crate::catalog::{Baseline, GpuBaseline};
use crate::text::listed;

/// The plan of the chosen strategy, beside those of the others.
pub struct Proposal<'a> {
    pub strategy: Strategy,
    pub plan: Plan,
    /// Every strategy's plan. Only `single-type` may have none.
    pub plans: [(Strategy, Result<Plan, packing::Error>); 3],
    /// No plan costs fewer dollars an hour than this.
    pub lower_bound: f64,
    /// Whether any strategy was ended early.
    pub timed_out: bool,
    /// The baseline from the options.
    pub baseline: Option<Baseline>,
    pub gpu_baseline: Option<GpuBaseline>,
    pub demands: &'a Demands,
    /// The pods and the node types, which the plans refer to by index.
    pub sets: Vec<IdenticalPods>,
    pub candidates: Vec<NodeCandidate<'a>>,
    /// A sentence for each scheduling constraint that the plans ignore.
    pub unmodelled: Vec<String>,
}

/// The plan's nodes of one type.
pub struct Pool<'a> {
    pub node: &'a NodeCandidate<'a>,
    pub count: u64,
    pub requests: ResourceVector,
    pub room: ResourceVector,
}

impl Proposal<'_> {
    /// Returns the plan's nodes by type, in the order of the candidates.
    pub fn pools(&self) -> Vec<Pool<'_>> {
        let mut pools = BTreeMap::new();
        for group in &self.plan.groups {
            let node = &self.candidates[group.node_type];
            let pool = pools.entry(group.node_type).or_insert(Pool {
                node,
                count: 0,
                requests: ResourceVector::default(),
                room: ResourceVector::default(),
            });
            pool.count += group.count;
            pool.requests = pool.requests + group.requests(&self.sets).times(group.count);
            pool.room = node.breakdown.room().times(pool.count);
        }
        pools.into_values().collect()
    }

    /// Returns how far the cost is above the lower bound, as a share of the bound.
    pub fn gap(&self) -> f64 {
        (self.plan.cost / self.lower_bound - 1.0).max(0.0)
    }

    /// Returns where the prices of the plan's nodes come from, as the end of the sentence "Prices are ...".
    pub fn prices(&self) -> String {
        listed(self.pools().iter().map(|pool| pool.node.price_source).collect::<BTreeSet<_>>(), "and")
    }

    /// Returns the named amounts that explain the node size of a single-type plan, and None for other strategies.
    pub fn rationale(&self) -> Option<[(&'static str, ResourceVector); 8]> {
        if self.strategy != Strategy::SingleType {
            return None;
        }
        let pool = self.pools().pop()?;
        let limits = self.sets.iter().map(|set| set.limit.zip(set.request, u64::max));
        let node = pool.node.breakdown;
        Some([
            ("total requests", pool.requests),
            ("largest limit", limits.fold(ResourceVector::default(), |most, limit| most.zip(limit, u64::max))),
            ("node size", node.size),
            ("kernel", node.kernel),
            ("reserved", node.reserved),
            ("eviction threshold", node.eviction),
            ("system use", node.system),
            ("left for workloads", node.room()),
        ])
    }
}
