//! Resource groups, as ClusterQueues and Cohorts both have them.

use std::collections::BTreeMap;

use serde::Deserialize;

use crate::k8s::{FieldPath, Name, Quantity, or_default};

/// Kueue allows this many flavors in a resource group.
pub const MAX_FLAVORS: usize = 64;

/// The path of the resource group at `index`.
pub fn group_path(index: usize) -> FieldPath {
    FieldPath::new("spec.resourceGroups").index(index)
}

/// An amount as Kueue counts it, which is in whole thousandths of cpu and in whole units of anything else.
pub fn as_counted(resource: &str, amount: Quantity) -> Quantity {
    match resource {
        _ if amount.is_whole() => amount,
        "cpu" => Quantity::from_milli(amount.milli()),
        _ => Quantity::from_units(amount.units()),
    }
}

/// One resource in one flavor, which is what quota is kept for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FlavorResource {
    pub flavor: Name,
    pub resource: Name,
}

impl FlavorResource {
    pub fn new(flavor: &Name, resource: &Name) -> Self {
        Self { flavor: flavor.clone(), resource: resource.clone() }
    }
}

/// Every quota in `groups`. Of one that is given twice, which Kueue refuses, the first counts.
pub(super) fn quotas_in(groups: &[ResourceGroup]) -> BTreeMap<FlavorResource, &ResourceQuota> {
    let mut quotas = BTreeMap::new();
    for flavor in groups.iter().flat_map(|group| &group.flavors) {
        for quota in &flavor.resources {
            quotas.entry(FlavorResource::new(&flavor.name, &quota.name)).or_insert(quota);
        }
    }
    quotas
}

/// Resources that get their flavor together, and the flavors in the order that Kueue tries them.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ResourceGroup {
    #[serde(deserialize_with = "or_default")]
    pub covered_resources: Vec<Name>,
    #[serde(deserialize_with = "or_default")]
    pub flavors: Vec<FlavorQuotas>,
}

impl ResourceGroup {
    pub fn covers(&self, resource: &str) -> bool {
        self.covered_resources.iter().any(|covered| covered == resource)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct FlavorQuotas {
    pub name: Name,
    #[serde(deserialize_with = "or_default")]
    pub resources: Box<[ResourceQuota]>,
}

impl FlavorQuotas {
    pub fn quota(&self, resource: &str) -> Option<&ResourceQuota> {
        self.resources.iter().find(|quota| quota.name == resource)
    }

    /// Whether the queue has nominal quota of its own in this flavor, and need not borrow all of it.
    pub fn has_own(&self) -> bool {
        self.resources.iter().any(|quota| quota.nominal_quota.is_positive())
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ResourceQuota {
    pub name: Name,
    pub nominal_quota: Quantity,
    pub borrowing_limit: Option<Quantity>,
    pub lending_limit: Option<Quantity>,
}

impl ResourceQuota {
    pub fn may_borrow(&self, in_cohort: bool) -> bool {
        in_cohort && self.borrowing_limit.is_none_or(Quantity::is_positive)
    }

    /// Whether the queue can ever get any of this resource, as its own quota or by borrowing.
    pub fn is_obtainable(&self, in_cohort: bool) -> bool {
        self.nominal_quota.is_positive() || self.may_borrow(in_cohort)
    }

    /// Each amount that is set, with the name of its field.
    pub fn amounts(&self) -> impl Iterator<Item = (&'static str, Quantity)> {
        let limits = [("borrowingLimit", self.borrowing_limit), ("lendingLimit", self.lending_limit)];
        let limits = limits.into_iter().filter_map(|(field, amount)| Some((field, amount?)));
        std::iter::once(("nominalQuota", self.nominal_quota)).chain(limits)
    }
}
