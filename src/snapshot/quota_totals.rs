//! How much quota the whole cluster hands out in each flavor, so that checking one queue never has to visit the others.

use imbl::OrdMap;

use super::{Key, Kind, Object, Snapshot};
use crate::k8s::{Name, Quantity};
use crate::kueue::{ResourceGroup, ResourceQuota};
use crate::persistent::edit;

/// The sum of the [`Object::local_quota`] of all objects, by flavor and then by resource.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct QuotaTotals(OrdMap<Name, OrdMap<Name, Quantity>>);

impl QuotaTotals {
    /// Adds the quota of `object`, or takes it out.
    pub fn count(&mut self, object: &Object, present: bool) {
        for flavor in object.local_groups().iter().flat_map(|group| &group.flavors) {
            edit(&mut self.0, &flavor.name, |totals| {
                for quota in flavor.resources.iter().filter(|quota| quota.is_real_amount()) {
                    let amount = quota.nominal_quota;
                    edit(totals, &quota.name, |total| *total = if present { *total + amount } else { *total - amount });
                }
            });
        }
    }
}

impl Object {
    /// The resource groups of a Cohort, or of a queue whose jobs surely run on nodes that the cluster has or launches.
    /// An admission check may send them to another cluster, or hold them until their nodes are provisioned.
    fn local_groups(&self) -> &[ResourceGroup] {
        match self {
            Self::ClusterQueue(queue) if queue.admission_checks.is_empty() => &queue.resource_groups,
            Self::Cohort(cohort) => &cohort.resource_groups,
            _ => &[],
        }
    }

    /// The nominal quota that this object adds to [`Snapshot::total_quota`].
    pub fn local_quota(&self, flavor: &str, resource: &str) -> Quantity {
        let listed = self.local_groups().iter().flat_map(|group| &group.flavors).filter(|one| one.name == flavor);
        let quotas = listed.flat_map(|one| &one.resources).filter(|one| one.name == resource && one.is_real_amount());
        quotas.map(|quota| quota.nominal_quota).sum()
    }
}

impl ResourceQuota {
    /// Whether the nominal quota is above zero, and is no placeholder for "unlimited".
    ///
    /// Kueue demands a quota for every resource that a queue covers, so people write 999, 10000Gi or 1000000000 for one
    /// that they do not mean to limit. Bytes are counted in Gi for this.
    pub fn is_real_amount(&self) -> bool {
        let is_in_bytes =
            self.name == "memory" || self.name.ends_with("storage") || self.name.starts_with("hugepages-");
        let size = self.nominal_quota.units() >> if is_in_bytes { 30 } else { 0 };
        let is_placeholder = || {
            let text = self.nominal_quota.to_string();
            let digits = text.trim_end_matches(char::is_alphabetic);
            let is_all_nines = digits.len() >= 3 && digits.bytes().all(|digit| digit == b'9');
            size >= 1_000_000 || is_all_nines || (size >= 9000 && digits.trim_end_matches('0') == "1")
        };
        self.nominal_quota.is_positive() && (size < 900 || !is_placeholder())
    }
}

impl Snapshot {
    /// The nominal quota of one resource in one flavor, over all Cohorts and all queues without an admission check.
    /// Placeholders are left out.
    pub fn total_quota(&self, flavor: &str, resource: &str) -> Quantity {
        self.quota_totals.0.get(flavor).and_then(|totals| totals.get(resource)).copied().unwrap_or_default()
    }

    /// The first Cohort or queue that has a part of [`Self::total_quota`].
    pub fn first_holder(&self, flavor: &str, resource: &str) -> Option<&Key> {
        let has_quota = |object: &Object| object.local_quota(flavor, resource).is_positive();
        self.referrers(Key::new(Kind::ResourceFlavor, None, flavor)).find(|key| self.get(key).is_some_and(has_quota))
    }

    /// The [`Self::first_holder`] of each of the flavor's resources.
    pub fn first_holders<'a>(&'a self, flavor: &'a str) -> impl Iterator<Item = &'a Key> {
        let resources = self.quota_totals.0.get(flavor).into_iter().flat_map(OrdMap::keys);
        resources.filter_map(move |resource| self.first_holder(flavor, resource))
    }
}
