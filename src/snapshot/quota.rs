//! The most that a queue could ever be given: its own quota and all that it may borrow through its cohort's tree.

use std::collections::BTreeMap;

use super::Snapshot;
use crate::k8s::{Name, Quantity};
use crate::kueue::{ClusterQueue, ResourceGroup, ResourceQuota};

impl Snapshot {
    /// What Kueue could admit to `queue` in one flavor and resource if nothing else were running.
    pub fn potential_available(&self, queue: &ClusterQueue, flavor: &str, resource: &str) -> Quantity {
        let quota_in = |groups: &[ResourceGroup]| {
            let mut flavors = groups.iter().flat_map(|group| &group.flavors);
            flavors
                .find(|listed| listed.name == flavor)
                .and_then(|listed| listed.quota(resource))
                .cloned()
                .unwrap_or_default()
        };
        let own = quota_in(&queue.resource_groups);
        let ancestry = queue.cohort.as_ref().map(|cohort| self.ancestry(cohort)).unwrap_or_default();
        let Some(root) = ancestry.last() else { return own.nominal_quota };

        // Each cohort's limits, and its own quota together with what its members lend. Children come before parents.
        let mut pools: BTreeMap<&Name, (ResourceQuota, Quantity)> = BTreeMap::new();
        for name in self.subtree(root).into_iter().rev() {
            let limits = self.cohort(name).map(|cohort| quota_in(&cohort.resource_groups)).unwrap_or_default();
            let members = self.members(name);
            let queues = members.into_iter().flat_map(|members| members.queues.values());
            let queues =
                queues.map(|member| quota_in(&member.resource_groups)).map(|quota| lent(&quota, quota.nominal_quota));
            let children =
                members.into_iter().flat_map(|members| &members.children).filter_map(|child| pools.get(child));
            let held = limits.nominal_quota + queues.sum() + children.map(|(limits, held)| lent(limits, *held)).sum();
            pools.insert(name, (limits, held));
        }
        let own = (own.clone(), own.nominal_quota);
        let mut downward = ancestry.iter().rev().filter_map(|name| pools.get(name)).chain([&own]);
        let at_root = downward.next().map_or(Quantity::ZERO, |(_, held)| *held);
        downward.fold(at_root, |above, (limits, held)| {
            let available = (*held - lent(limits, *held)) + above;
            limits.borrowing_limit.map_or(available, |limit| available.min(*held + limit))
        })
    }
}

fn lent(limits: &ResourceQuota, held: Quantity) -> Quantity {
    limits.lending_limit.map_or(held, |limit| limit.min(held))
}
