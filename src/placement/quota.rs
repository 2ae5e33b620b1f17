//! Whether a flavor has the quota for a pod set. Kueue passes over one that can never have it.

use super::{Candidate, Placement, PodSetPlacement};
use crate::k8s::{Name, Quantity};
use crate::kueue::{ClusterQueue, FlavorQuotas};
use crate::snapshot::Snapshot;

/// A resource of which a flavor can never give a pod set enough, however idle the cluster.
pub struct QuotaShortfall<'a> {
    pub resource: &'a Name,
    pub need: Quantity,
    pub most: Quantity,
}

impl PodSetPlacement<'_> {
    /// What it needs of `resource`, at the fewest pods that Kueue may admit it with.
    pub fn need(&self, resource: &str) -> Quantity {
        let requests = &self.pod_set.requests;
        let each = if resource == "pods" { Some(Quantity::from_units(1)) } else { requests.get(resource).copied() };
        each.unwrap_or_default() * self.pod_set.min_count
    }
}

impl Placement<'_> {
    pub fn quota_shortfall<'a>(
        &self,
        placed: &PodSetPlacement<'_>,
        candidate: &Candidate<'a>,
        cluster: &Snapshot,
    ) -> Option<QuotaShortfall<'a>> {
        let (queue, flavor) = (self.queue_lookup.queue()?, candidate.quotas);
        flavor.resources.iter().find_map(|quota| {
            let (resource, need) = (&quota.name, placed.need(&quota.name));
            Some(QuotaShortfall { resource, need, most: short_of(need, resource, flavor, queue, cluster)? })
        })
    }
}

/// The most that `flavor` can ever give, if that is less than `need`.
pub fn short_of(
    need: Quantity,
    resource: &str,
    flavor: &FlavorQuotas,
    queue: &ClusterQueue,
    cluster: &Snapshot,
) -> Option<Quantity> {
    let own = flavor.quota(resource).map(|quota| quota.nominal_quota).unwrap_or_default();
    (need > own).then(|| cluster.potential_available(queue, &flavor.name, resource)).filter(|most| need > *most)
}
