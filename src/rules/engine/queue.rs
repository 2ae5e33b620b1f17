//! A ClusterQueue with its flavors looked up, once for all the rules.

use std::borrow::Cow;
use std::cell::OnceCell;

use crate::catalog::Device;
use crate::k8s::{FieldPath, Name};
use crate::kueue::{ClusterQueue, FlavorQuotas, MAX_FLAVORS, MAX_GROUPS, ResourceGroup, ResourceQuota, group_path};
use crate::rules::Rule;
use crate::rules::engine::label_index::LabelIndex;
use crate::snapshot::{EffectiveBaseline, Flavor, FlavorMachines, Snapshot, Tree};
use crate::text::listed;

// A set of a group's flavors is kept in a `u64`.
const _: () = assert!(MAX_FLAVORS <= u64::BITS as usize);

pub struct QueueContext<'a> {
    pub spec: &'a ClusterQueue,
    pub cluster: &'a Snapshot,
    pub baseline: EffectiveBaseline,
    /// The quota shared in the queue's tree of cohorts. It may include a stored, older version of this queue.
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

/// A flavor that a queue lists, with its position and its quotas there.
#[derive(Clone, Copy)]
pub struct ResolvedFlavor<'a> {
    group: usize,
    pub position: usize,
    pub quotas: &'a FlavorQuotas,
    pub flavor: &'a Flavor,
    pub machines: &'a FlavorMachines,
    /// Whether the flavor has or borrows accelerators. If so, its machines were not chosen for their CPUs.
    pub accelerated: bool,
    /// Whether the flavor has or may borrow quota, so that a job can be admitted to it.
    pub usable: bool,
    /// Whether the flavor is usable and has no taint that a job would have to tolerate.
    pub open: bool,
}

impl<'a> QueueContext<'a> {
    pub fn new(spec: &'a ClusterQueue, cluster: &'a Snapshot) -> Self {
        let is_multikueue = cluster.is_multikueue(spec);
        let groups = spec.resource_groups.iter().take(MAX_GROUPS).enumerate().map(|(index, group)| {
            let mut flavors = Vec::with_capacity(group.flavors.len().min(MAX_FLAVORS));
            for (position, quotas) in group.flavors.iter().take(MAX_FLAVORS).enumerate() {
                let Some(flavor) = cluster.flavor(&quotas.name) else { continue };
                let machines = flavor.machines_for(is_multikueue);
                let obtainable = |quota: &ResourceQuota| quota.is_obtainable(spec.cohort.is_some());
                let usable = match quotas.quota("cpu") {
                    Some(cpu) => obtainable(cpu),
                    None => quotas.resources.iter().any(obtainable),
                };
                let accelerated = quotas.resources.iter().any(|quota| {
                    cluster.settings().is_accelerator(&quota.name)
                        && obtainable(quota)
                        && offers_accelerator(quota, quotas, machines)
                });
                flavors.push(ResolvedFlavor {
                    group: index,
                    position,
                    quotas,
                    flavor,
                    machines,
                    accelerated,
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

/// Whether a flavor's quota for an accelerator means that jobs can get that accelerator from the flavor.
///
/// In a cohort, a quota of zero can mean either "this flavor has none" or "borrow it". The flavor's machines tell
/// which, if they are known. Otherwise a flavor with no quota of its own at all is taken to borrow everything.
fn offers_accelerator(accelerator: &ResourceQuota, quotas: &FlavorQuotas, machines: &FlavorMachines) -> bool {
    if accelerator.nominal_quota.is_positive() || accelerator.borrowing_limit.is_some() {
        return true;
    }
    let known = machines.profile.declared.as_ref().is_some_and(|declared| !declared.has_unlisted());
    match Device::of_resource(&accelerator.name) {
        Some(device) if known => !machines.profile.lacks.contains(&device),
        _ => !quotas.has_own(),
    }
}

impl<'a> ResolvedGroup<'a> {
    /// Returns the lists of flavors that `rule` should check: all of the group's, and then, if some flavors `ignore`
    /// the rule, the rest without them. A rule that names several flavors in one finding checks both lists, so that one
    /// flavor's exception does not hide another's fault.
    pub fn with_and_without_ignored(&self, rule: &Rule) -> impl Iterator<Item = Cow<'_, [ResolvedFlavor<'a>]>> {
        let excepted = |listed: &ResolvedFlavor<'_>| listed.flavor.resource.metadata.ignores(rule.id);
        let others = self.flavors.iter().filter(|listed| !excepted(listed)).copied();
        let others = self.flavors.iter().any(excepted).then(|| others.collect());
        std::iter::once(Cow::Borrowed(&*self.flavors)).chain(others)
    }

    pub fn labels(&self) -> &LabelIndex<'a> {
        self.labels.get_or_init(|| LabelIndex::new(&self.flavors))
    }

    /// Lists the covered resources for a message, such as `cpu and memory`.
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
    /// The indexes of its resource group, of its flavor in that group, and of the quota in that flavor.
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

/// Returns each flavor with the index of its group and its position there.
pub fn flavors(groups: &[ResourceGroup]) -> impl Iterator<Item = (usize, usize, &FlavorQuotas)> {
    groups.iter().enumerate().flat_map(|(index, group)| {
        group.flavors.iter().enumerate().map(move |(position, flavor)| (index, position, flavor))
    })
}

pub fn names<'a>(flavors: &[&ResolvedFlavor<'a>]) -> impl Iterator<Item = Name> {
    flavors.iter().map(|listed| listed.name().clone())
}

/// Begins a sentence about `flavors` with the verb that agrees in number: `flavor a is`, or `flavors a and b are`.
pub fn subject(flavors: &[&ResolvedFlavor<'_>], [one, several]: [&str; 2]) -> String {
    let (ending, verb) = if flavors.len() == 1 { ("", one) } else { ("s", several) };
    format!("flavor{ending} {} {verb}", listed(flavors.iter().map(|listed| listed.name()), "and"))
}
