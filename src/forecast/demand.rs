//! What a workload asks of its queue's quota, and where it stands in line.

use std::cmp::Reverse;

use jiff::Timestamp;

use crate::activity::KueueWorkload;
use crate::k8s::{Name, Quantity};
use crate::kueue::{ClusterQueue, as_counted};
use crate::placement::{GroupOutcome, Outcome, PodSetOutcome};

#[derive(Clone, Debug)]
pub struct Demand {
    pub queue: Name,
    pub rank: Rank,
    pub pod_sets: Vec<PodSetDemand>,
}

/// A workload's place in line. The smaller of two ranks goes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    priority: Reverse<i32>,
    pub(super) queued_since: Timestamp,
}

#[derive(Clone, Debug)]
pub struct PodSetDemand {
    pub name: Name,
    pub count: u32,
    pub min_count: u32,
    pub groups: Vec<GroupDemand>,
}

/// What one pod needs of one resource group.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct GroupDemand {
    pub each: Vec<(Name, Quantity)>,
    /// The flavors whose quota Kueue looks at, in its order.
    pub flavors: Vec<Name>,
}

impl Rank {
    /// The rank of a workload that is submitted now, after all that are known.
    pub fn of_new(priority: i32) -> Self {
        Self { priority: Reverse(priority), queued_since: Timestamp::MAX }
    }

    pub fn of(workload: &KueueWorkload) -> Self {
        Self { priority: Reverse(workload.priority), queued_since: workload.queued_since().unwrap_or(Timestamp::MAX) }
    }

    pub fn priority(self) -> i32 {
        self.priority.0
    }
}

impl Demand {
    pub fn of(outcomes: &[PodSetOutcome<'_>], queue: &ClusterQueue, rank: Rank) -> Self {
        let of_pod_set = |outcome: &PodSetOutcome<'_>| {
            let (placed, pod_set) = (outcome.placed, outcome.placed.pod_set);
            let of_group = |group: &GroupOutcome<'_>| {
                let resources = group.group.resource_group.covered_resources.iter();
                let each =
                    resources.map(|resource| (resource.clone(), as_counted(resource, placed.need_of_one(resource))));
                // A flavor that is too small for the pods is weighed too, so that an answer can say by how much. So is
                // one that could not be read, since the queue has its quota.
                let flavors = group.flavors.iter().filter(|one| {
                    one.outcome != Outcome::Skipped || one.quota_shortfall().is_some() || one.candidate.flavor.is_none()
                });
                GroupDemand {
                    each: each.filter(|(_, amount)| amount.is_positive()).collect(),
                    flavors: flavors.map(|flavor| flavor.candidate.name().clone()).collect(),
                }
            };
            // Every Pod of a pod group is taken to be like the one at hand.
            let pods = placed.group_size.unwrap_or(1);
            PodSetDemand {
                name: pod_set.name.clone(),
                count: pod_set.count.saturating_mul(pods),
                min_count: pod_set.min_count.saturating_mul(pods),
                groups: outcome.groups.iter().filter(|group| group.group.is_expected).map(of_group).collect(),
            }
        };
        Self { queue: queue.metadata.name.clone(), rank, pod_sets: outcomes.iter().map(of_pod_set).collect() }
    }

    /// How many pods Kueue may leave out in order to admit the rest.
    pub(super) fn slack(&self) -> u64 {
        self.pod_sets.iter().map(PodSetDemand::slack).sum()
    }

    /// The demand with `dropped` pods fewer, taken from each pod set in proportion to its slack.
    pub(super) fn shrunk_by(&self, dropped: u64) -> Self {
        let (mut smaller, slack) = (self.clone(), u128::from(self.slack().max(1)));
        for pod_set in &mut smaller.pod_sets {
            let share = u128::from(pod_set.slack()) * u128::from(dropped) / slack;
            pod_set.count = pod_set.count.saturating_sub(share.try_into().unwrap_or(u32::MAX));
        }
        smaller
    }
}

impl PodSetDemand {
    fn slack(&self) -> u64 {
        self.count.saturating_sub(self.min_count).into()
    }
}
