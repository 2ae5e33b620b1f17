//! Whether a flavor can ever have the quota for a pod set. Kueue passes over a flavor that cannot.

use super::PodSetPlacement;
use crate::k8s::{Name, Quantity};
use crate::kueue::{ClusterQueue, FlavorQuotas, as_counted};
use crate::snapshot::Snapshot;

/// A resource of which a flavor can never give a pod set enough, however idle the cluster.
#[derive(Clone, Copy, Debug)]
pub struct QuotaShortfall<'a> {
    pub resource: &'a Name,
    pub need: Quantity,
    /// The queue's own quota in the flavor, with all that it may borrow.
    pub most: Quantity,
}

impl PodSetPlacement<'_> {
    /// How much of `resource` the pod set needs, at the fewest pods that Kueue may admit it with.
    pub fn need(&self, resource: &str) -> Quantity {
        self.need_of_one(resource) * self.pod_set.min_count
    }

    /// How much of `resource` Kueue counts for one pod.
    pub fn need_of_one(&self, resource: &str) -> Quantity {
        let requests = self.pod_set.quota_requests();
        let each = if resource == "pods" { Some(Quantity::from_units(1)) } else { requests.get(resource).copied() };
        as_counted(resource, each.unwrap_or_default())
    }

    /// Whether the quota of `flavor` is likely to be too small for the workload. This rests on two guesses, so it only
    /// ranks flavors. Every Pod of a pod group is taken to be like this one. In a group that the pods reach through a
    /// claim or a transformation (`is_indirect`), each pod is taken to need one unit of every resource.
    pub(super) fn may_outgrow(
        &self,
        flavor: &FlavorQuotas,
        is_indirect: bool,
        queue: &ClusterQueue,
        cluster: &Snapshot,
    ) -> bool {
        flavor.resources.iter().any(|quota| {
            let known = self.need(&quota.name);
            let need = if is_indirect { Quantity::from_units(1) * self.pod_set.min_count } else { known };
            most_if_less_than(need * self.group_size.unwrap_or(1), &quota.name, flavor, queue, cluster).is_some()
        })
    }

    /// The first resource of which `flavor` can never give this pod set enough.
    pub(super) fn quota_shortfall<'a>(
        &self,
        flavor: &'a FlavorQuotas,
        queue: &ClusterQueue,
        cluster: &Snapshot,
    ) -> Option<QuotaShortfall<'a>> {
        flavor.resources.iter().find_map(|quota| {
            let (resource, need) = (&quota.name, self.need(&quota.name));
            Some(QuotaShortfall { resource, need, most: most_if_less_than(need, resource, flavor, queue, cluster)? })
        })
    }
}

/// The most of `resource` that `flavor` can ever give `queue`, if that is less than `need`.
pub fn most_if_less_than(
    need: Quantity,
    resource: &str,
    flavor: &FlavorQuotas,
    queue: &ClusterQueue,
    cluster: &Snapshot,
) -> Option<Quantity> {
    let own = flavor.quota(resource).map(|quota| quota.nominal_quota).unwrap_or_default();
    if need <= own {
        return None;
    }
    let most = cluster.quota_tree().potential_available(queue, &flavor.name, resource);
    (most < need).then_some(most)
}
