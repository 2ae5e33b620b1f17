//! The settings by which a queue decides who goes first, who may be evicted, and whether it admits at all.

use serde::Deserialize;

use crate::k8s::{Name, or_default};

/// Whom a ClusterQueue's Workloads may evict when there is no room for them.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Preemption {
    #[serde(deserialize_with = "or_default")]
    pub within_cluster_queue: PreemptionPolicy,
    #[serde(deserialize_with = "or_default")]
    pub reclaim_within_cohort: PreemptionPolicy,
    #[serde(deserialize_with = "or_default")]
    pub borrow_within_cohort: BorrowWithinCohort,
}

/// Whether a Workload that has to borrow may evict Workloads of other queues.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BorrowWithinCohort {
    #[serde(deserialize_with = "or_default")]
    pub policy: PreemptionPolicy,
    pub max_priority_threshold: Option<i32>,
}

/// A value that a later Kueue may add is read as `Never`, so that no eviction is promised on a guess.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub enum PreemptionPolicy {
    Any,
    LowerPriority,
    LowerOrNewerEqualPriority,
    #[default]
    #[serde(other)]
    Never,
}

/// A ClusterQueue's or a LocalQueue's `stopPolicy`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct StopPolicy(Option<Name>);

impl StopPolicy {
    /// The policy's name, if it stops the queue from admitting.
    pub fn stop(&self) -> Option<&Name> {
        self.0.as_ref().filter(|policy| !matches!(policy.as_str(), "" | "None"))
    }
}
