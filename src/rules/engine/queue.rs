//! A ClusterQueue with its flavors looked up, once for all the rules.

use std::borrow::Cow;
use std::cell::OnceCell;

use crate::k8s::{FieldPath, Name};
use crate::kueue::{ClusterQueue, FlavorQuotas, ResourceGroup, ResourceQuota, group_path};
use crate::rules::Rule;
use crate::rules::engine::label_index::LabelIndex;
use crate::snapshot::{EffectiveBaseline, Flavor, FlavorMachines, Snapshot, Tree};
use crate::text::listed;

/// Kueue's limit for one group, which lets a set of its flavors be a `u64`. `quota-shape` refuses a longer list.
pub const MAX_FLAVORS: usize = 64;
/// Kueue's limit for one queue or Cohort.
pub const MAX_GROUPS: usize = 16;

pub struct QueueContext<'a> {
    pub spec: &'a ClusterQueue,
    pub cluster: &'a Snapshot,
    pub baseline: EffectiveBaseline,
    /// What its cohort shares. A stored version of this queue may be counted in it.
    pub tree: Option<&'a Tree>,
    pub groups: Vec<ResolvedGroup<'a>>,
}

/// A resource group, and those of its flavors that exist.
pub struct ResolvedGroup<'a> {
    pub index: usize,
    pub resource_group: &'a ResourceGroup,
    pub flavors: Vec<ResolvedFlavor<'a>>,
    labels: OnceCell<LabelIndex<'a>>,
}

/// A flavor in its place in a queue.
#[derive(Clone, Copy)]
pub struct ResolvedFlavor<'a> {
    group: usize,
    pub position: usize,
    pub quotas: &'a FlavorQuotas,
    pub flavor: &'a Flavor,
    pub machines: &'a FlavorMachines,
    /// It has or borrows accelerators, so its machines were not chosen for their CPUs.
    pub accelerated: bool,
    /// It has or may borrow quota, so a job can be admitted to it.
    pub usable: bool,
    /// Usable, and with no taint that a job would have to tolerate.
    pub open: bool,
}

impl<'a> QueueContext<'a> {
    pub fn new(spec: &'a ClusterQueue, cluster: &'a Snapshot) -> Self {
        let is_multikueue = cluster.is_multikueue(spec);
        let groups = spec.resource_groups.iter().take(MAX_GROUPS).enumerate().map(|(index, group)| {
            let mut flavors = Vec::with_capacity(group.flavors.len().min(MAX_FLAVORS));
            for (position, quotas) in group.flavors.iter().take(MAX_FLAVORS).enumerate() {
                let Some(flavor) = cluster.flavor(&quotas.name) else { continue };
                let flavor_machines = flavor.machines_for(is_multikueue);
                let obtainable = |quota: &ResourceQuota| quota.is_obtainable(spec.cohort.is_some());
                let usable = quotas.quota("cpu").map_or_else(|| quotas.resources.iter().any(obtainable), obtainable);
                let mut accelerators =
                    quotas.resources.iter().filter(|quota| cluster.settings().is_accelerator(&quota.name));
                flavors.push(ResolvedFlavor {
                    group: index,
                    position,
                    quotas,
                    flavor,
                    machines: flavor_machines,
                    accelerated: accelerators
                        .any(|quota| obtainable(quota) && offers_accelerator(quota, quotas, flavor_machines, cluster)),
                    usable,
                    open: usable && flavor.resource.spec.untolerated_taint(&[]).is_none(),
                });
            }
            ResolvedGroup { index, resource_group: group, flavors, labels: OnceCell::new() }
        });
        let tree = spec.cohort.as_ref().and_then(|cohort| cluster.tree(cohort));
        Self { spec, cluster, tree, baseline: cluster.queue_baseline(spec), groups: groups.collect() }
    }

    pub fn covering_cpu(&self) -> impl Iterator<Item = &ResolvedGroup<'a>> {
        self.groups.iter().filter(|group| group.resource_group.covers("cpu"))
    }
}

/// In a cohort, a zero is how a queue says both "none here" and "borrow it". The machines tell which.
fn offers_accelerator(
    accelerator: &ResourceQuota,
    quotas: &FlavorQuotas,
    flavor_machines: &FlavorMachines,
    cluster: &Snapshot,
) -> bool {
    if accelerator.nominal_quota.is_positive() || accelerator.borrowing_limit.is_some() {
        return true;
    }
    let known = flavor_machines.profile.declared.as_ref().is_some_and(|possible| !possible.has_unlisted());
    match cluster.settings().device(&accelerator.name) {
        Some(device) if known => !flavor_machines.profile.lacks.contains(&device),
        _ => !quotas.has_own(),
    }
}

impl<'a> ResolvedGroup<'a> {
    /// Its flavors; then, if some `ignore` this rule, the others alone. A rule that speaks of several flavors in one
    /// finding checks both, so that one flavor's exception hides no other's fault.
    pub fn with_and_without_ignored(&self, rule: &Rule) -> impl Iterator<Item = Cow<'_, [ResolvedFlavor<'a>]>> {
        let excepted = |listed: &ResolvedFlavor<'_>| listed.flavor.resource.metadata.ignores(rule.id);
        let others = self.flavors.iter().filter(|listed| !excepted(listed)).copied();
        let others = self.flavors.iter().any(excepted).then(|| others.collect());
        std::iter::once(Cow::Borrowed(&*self.flavors)).chain(others)
    }

    pub fn labels(&self) -> &LabelIndex<'a> {
        self.labels.get_or_init(|| LabelIndex::new(&self.flavors))
    }

    /// Such as `cpu and memory`.
    pub fn resources(&self) -> String {
        listed(&self.resource_group.covered_resources, "and")
    }
}

impl<'a> ResolvedFlavor<'a> {
    pub fn name(&self) -> &'a Name {
        &self.quotas.name
    }

    pub fn path(&self) -> FieldPath {
        flavor_path(self.group, self.position).key("name")
    }
}

pub fn flavor_path(group: usize, position: usize) -> FieldPath {
    group_path(group).key("flavors").index(position)
}

/// A quota with the flavor that it belongs to.
#[derive(Clone, Copy)]
pub struct PlacedQuota<'a> {
    pub flavor: &'a Name,
    pub quota: &'a ResourceQuota,
    place: [usize; 3],
}

impl PlacedQuota<'_> {
    pub fn path(&self, field: &str) -> FieldPath {
        let [group, flavor, resource] = self.place;
        flavor_path(group, flavor).key("resources").index(resource).key(field)
    }
}

pub fn quotas(groups: &[ResourceGroup]) -> impl Iterator<Item = PlacedQuota<'_>> {
    flavors(groups).flat_map(|(group, position, flavor)| {
        let quotas = flavor.resources.iter().enumerate();
        quotas.map(move |(index, quota)| PlacedQuota { flavor: &flavor.name, quota, place: [group, position, index] })
    })
}

/// Each flavor with the index of its group and its position there.
pub fn flavors(groups: &[ResourceGroup]) -> impl Iterator<Item = (usize, usize, &FlavorQuotas)> {
    groups.iter().enumerate().flat_map(|(index, group)| {
        group.flavors.iter().enumerate().map(move |(position, flavor)| (index, position, flavor))
    })
}

pub fn names<'a>(flavors: &[&ResolvedFlavor<'a>]) -> impl Iterator<Item = Name> {
    flavors.iter().map(|listed| listed.name().clone())
}

/// `flavor a` or `flavors a and b`, and the one of two verbs that agrees with it.
pub fn subject(flavors: &[&ResolvedFlavor<'_>], [one, several]: [&str; 2]) -> String {
    let (ending, verb) = if flavors.len() == 1 { ("", one) } else { ("s", several) };
    format!("flavor{ending} {} {verb}", listed(flavors.iter().map(|listed| listed.name()), "and"))
}
