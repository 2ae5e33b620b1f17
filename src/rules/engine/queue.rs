//! A ClusterQueue with its flavors looked up, once for all the rules.

use std::borrow::Cow;
use std::cell::OnceCell;

use crate::k8s::{FieldPath, Name};
use crate::kueue::{ClusterQueue, FlavorQuotas, ResourceGroup, ResourceQuota, group_path};
use crate::rules::Rule;
use crate::rules::engine::label_index::LabelIndex;
use crate::snapshot::{Behind, Flavor, Floor, Snapshot, Tree};
use crate::text::listed;

/// Kueue's limit for one group, which lets a set of its flavors be a `u64`. `quota-shape` refuses a longer list.
pub const MOST_FLAVORS: usize = 64;
/// Kueue's limit for one queue or Cohort.
pub const MOST_GROUPS: usize = 16;

pub struct Queue<'a> {
    pub spec: &'a ClusterQueue,
    pub cluster: &'a Snapshot,
    pub floor: Floor,
    /// What its cohort shares. A stored version of this queue may be counted in it.
    pub tree: Option<&'a Tree>,
    pub lineups: Vec<Lineup<'a>>,
}

/// A resource group, and those of its flavors that exist.
pub struct Lineup<'a> {
    pub index: usize,
    pub group: &'a ResourceGroup,
    pub flavors: Vec<Listed<'a>>,
    labels: OnceCell<LabelIndex<'a>>,
}

/// A flavor in its place in a queue.
#[derive(Clone, Copy)]
pub struct Listed<'a> {
    group: usize,
    pub position: usize,
    pub quotas: &'a FlavorQuotas,
    pub flavor: &'a Flavor,
    pub behind: &'a Behind,
    /// It has or borrows accelerators, so its machines were not chosen for their CPUs.
    pub accelerated: bool,
    /// It has or may borrow quota, so a job can be admitted to it.
    pub usable: bool,
    /// Usable, and with no taint that a job would have to tolerate.
    pub open: bool,
}

impl<'a> Queue<'a> {
    pub fn new(spec: &'a ClusterQueue, cluster: &'a Snapshot) -> Self {
        let remote = cluster.is_multikueue(spec);
        let lineups = spec.resource_groups.iter().take(MOST_GROUPS).enumerate().map(|(index, group)| {
            let mut flavors = Vec::with_capacity(group.flavors.len().min(MOST_FLAVORS));
            for (position, quotas) in group.flavors.iter().take(MOST_FLAVORS).enumerate() {
                let Some(flavor) = cluster.flavor(&quotas.name) else { continue };
                let behind = if remote { &*flavor.declared } else { &*flavor.behind };
                let obtainable = |quota: &ResourceQuota| quota.is_obtainable(spec.cohort.is_some());
                let usable = quotas.quota("cpu").map_or_else(|| quotas.resources.iter().any(obtainable), obtainable);
                let mut accelerators =
                    quotas.resources.iter().filter(|quota| cluster.settings().is_accelerator(&quota.name));
                flavors.push(Listed {
                    group: index,
                    position,
                    quotas,
                    flavor,
                    behind,
                    accelerated: accelerators
                        .any(|quota| obtainable(quota) && is_meant(quota, quotas, behind, cluster)),
                    usable,
                    open: usable && flavor.resource.spec.untolerated_taint(&[]).is_none(),
                });
            }
            Lineup { index, group, flavors, labels: OnceCell::new() }
        });
        let tree = spec.cohort.as_ref().and_then(|cohort| cluster.tree(cohort));
        Self { spec, cluster, tree, floor: cluster.queue_floor(spec), lineups: lineups.collect() }
    }

    pub fn covering_cpu(&self) -> impl Iterator<Item = &Lineup<'a>> {
        self.lineups.iter().filter(|lineup| lineup.group.covers("cpu"))
    }
}

/// In a cohort, a zero is how a queue says both "none here" and "borrow it". The machines tell which.
fn is_meant(accelerator: &ResourceQuota, quotas: &FlavorQuotas, behind: &Behind, cluster: &Snapshot) -> bool {
    if accelerator.nominal_quota.is_positive() || accelerator.borrowing_limit.is_some() {
        return true;
    }
    let known = behind.profile.possible.as_ref().is_some_and(|possible| !possible.has_unlisted());
    match cluster.settings().device(&accelerator.name) {
        Some(device) if known => !behind.profile.lacks.contains(&device),
        _ => !quotas.has_own(),
    }
}

impl<'a> Lineup<'a> {
    /// Its flavors; then, if some `ignore` this rule, the others alone. A rule that speaks of several flavors in one
    /// finding checks both, so that one flavor's exception hides no other's fault.
    pub fn rounds(&self, rule: &Rule) -> impl Iterator<Item = Cow<'_, [Listed<'a>]>> {
        let excepted = |listed: &Listed<'_>| listed.flavor.resource.metadata.ignores(rule.id);
        let others = self.flavors.iter().filter(|listed| !excepted(listed)).copied();
        let others = self.flavors.iter().any(excepted).then(|| others.collect());
        std::iter::once(Cow::Borrowed(&*self.flavors)).chain(others)
    }

    pub fn labels(&self) -> &LabelIndex<'a> {
        self.labels.get_or_init(|| LabelIndex::new(&self.flavors))
    }

    /// Such as `cpu and memory`.
    pub fn resources(&self) -> String {
        listed(&self.group.covered_resources, "and")
    }
}

impl<'a> Listed<'a> {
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

pub fn names<'a>(flavors: &[&Listed<'a>]) -> impl Iterator<Item = Name> {
    flavors.iter().map(|listed| listed.name().clone())
}

/// `flavor a` or `flavors a and b`, and the one of two verbs that agrees with it.
pub fn subject(flavors: &[&Listed<'_>], [one, several]: [&str; 2]) -> String {
    let (ending, verb) = if flavors.len() == 1 { ("", one) } else { ("s", several) };
    format!("flavor{ending} {} {verb}", listed(flavors.iter().map(|listed| listed.name()), "and"))
}
