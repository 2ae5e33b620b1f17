//! Judging queues, flavors, Cohorts and our own resources: new against old, and by what they do to others.

use std::collections::{BTreeMap, BTreeSet};

use crate::finding::{Finding, Severity};
use crate::k8s::Name;
use crate::kueue::{ClusterQueue, ResourceGroup};
use crate::rules;
use crate::snapshot::{Key, Kind, Object, Snapshot};

/// What is wrong with `object` itself, with everything in `cluster` in place.
pub fn own_findings(object: &Object, cluster: &Snapshot) -> Vec<Finding> {
    match object {
        Object::ResourceFlavor(_) | Object::Cohort(_) => rules::object_findings(object, &cluster.with(object.clone())),
        _ => rules::object_findings(object, cluster),
    }
}

/// The verdict on creating `new`, or on updating `old` to it. Only what the change introduces can deny it.
pub fn judge(new: &Object, old: Option<&Object>, cluster: &Snapshot) -> Vec<Finding> {
    if old == Some(new) {
        return Vec::new();
    }
    let mut findings = own_findings(new, cluster);
    if let Some(old) = old.filter(|_| findings.iter().any(|finding| finding.severity == Severity::Deny)) {
        ratchet(&mut findings, &own_findings(old, cluster));
    }
    findings.extend(dependent_findings(new, old, cluster));
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    findings
}

/// Turns into warnings the denials that `before` had too.
pub(super) fn ratchet(findings: &mut [Finding], before: &[Finding]) {
    let known = Known::new(before);
    for finding in findings.iter_mut().filter(|finding| known.covers(finding)) {
        finding.severity = Severity::Warn;
    }
}

/// Earlier findings on one object, by rule and by each name involved.
struct Known<'a>(BTreeMap<(&'static str, Option<&'a Name>), Vec<&'a Finding>>);

impl<'a> Known<'a> {
    fn new(findings: &'a [Finding]) -> Self {
        let mut known: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for finding in findings {
            for name in finding.names.iter().map(Some).chain(finding.names.is_empty().then_some(None)) {
                known.entry((finding.rule, name)).or_default().push(finding);
            }
        }
        Self(known)
    }

    /// Whether it is one of them, or what is left of one after a partial fix: it involves nothing new.
    fn covers(&self, finding: &Finding) -> bool {
        let candidates = self.0.get(&(finding.rule, finding.names.last())).into_iter().flatten();
        let mut as_grave = candidates.filter(|was| was.object == finding.object && was.severity >= finding.severity);
        as_grave.any(|was| finding.names.iter().all(|name| was.names.binary_search(name).is_ok()))
    }
}

/// What the change introduces in other objects.
fn dependent_findings(new: &Object, old: Option<&Object>, cluster: &Snapshot) -> Vec<Finding> {
    // An admin must always be able to add a flavor and to change the rules.
    let may_deny = match new {
        Object::ResourceFlavor(_) => old.is_some(),
        Object::Cohort(_) => true,
        Object::FlavorPolicy(_) | Object::MachineFamily(_) => false,
        _ => return Vec::new(),
    };
    let (mut before, after) = (cluster.clone(), cluster.with(new.clone()));
    match old {
        Some(old) => before.insert(old.clone()),
        None => before.remove(&new.key()),
    };

    let mut introduced = Vec::new();
    let mut keys = dependents(new, old.is_some(), &before);
    keys.extend(dependents(new, old.is_some(), &after));
    for other in keys.iter().filter_map(|key| after.get(key)) {
        let mut findings = rules::object_findings(other, &after);
        if !findings.is_empty() {
            let earlier = rules::object_findings(other, &before);
            let known = Known::new(&earlier);
            findings.retain(|finding| !known.covers(finding));
        }
        introduced.extend(findings);
    }
    if !may_deny {
        introduced.iter_mut().for_each(|finding| finding.severity = Severity::Warn);
    }
    introduced
}

/// The objects whose findings `changed` can alter.
fn dependents(changed: &Object, is_update: bool, cluster: &Snapshot) -> BTreeSet<Key> {
    let name = &changed.metadata().name;
    let key = |queue: &ClusterQueue| Key::new(Kind::ClusterQueue, None, &queue.metadata.name);
    match changed {
        Object::ResourceFlavor(_) => {
            let cohorts = cluster.cohorts().filter(|cohort| is_update && cohort.lists(name));
            let cohorts = cohorts.map(|cohort| Key::new(Kind::Cohort, None, &cohort.metadata.name));
            cluster.queues_listing(name).map(key).chain(cohorts).collect()
        }
        // A new Cohort takes nothing from the rest of its tree, and a mismatch that it brings shows on its own side.
        Object::Cohort(_) => {
            let top = cluster.root(name).filter(|_| is_update).unwrap_or(name);
            cluster.queues_under(top).map(|queue| key(queue)).collect()
        }
        Object::FlavorPolicy(_) => {
            let policy = cluster.policies().find(|policy| policy.metadata.name == *name);
            let selects =
                |queue: &&ClusterQueue| policy.is_some_and(|policy| policy.selector.matches(&queue.metadata.labels));
            cluster.queues().filter(selects).map(key).collect()
        }
        _ => {
            cluster.of_kind(Kind::ClusterQueue).chain(cluster.of_kind(Kind::ResourceFlavor)).map(Object::key).collect()
        }
    }
}

/// The objects that `object` names, and those that they name in turn as far as `cluster` knows them.
pub fn references(object: &Object, cluster: &Snapshot) -> Vec<Key> {
    let key = |kind, name: &str| Key::new(kind, None, name);
    match object {
        Object::ClusterQueue(queue) => queue_references(queue, cluster),
        Object::Cohort(cohort) => group_references(&cohort.resource_groups, cohort.parent.as_ref(), cluster),
        Object::LocalQueue(queue) => vec![key(Kind::ClusterQueue, &queue.spec.cluster_queue)],
        Object::ResourceFlavor(flavor) => {
            // A flavor's edit is judged by the queues that list it, beside their other flavors.
            const MAX_QUEUES: usize = 8;
            let queues = cluster.queues_listing(&flavor.metadata.name).take(MAX_QUEUES);
            let keys = queues.flat_map(|queue| {
                [vec![key(Kind::ClusterQueue, &queue.metadata.name)], queue_references(queue, cluster)].concat()
            });
            keys.filter(|other| *other != object.key()).collect()
        }
        _ => Vec::new(),
    }
}

pub(super) fn queue_references(queue: &ClusterQueue, cluster: &Snapshot) -> Vec<Key> {
    let mut keys = group_references(&queue.resource_groups, queue.cohort.as_ref(), cluster);
    keys.extend(queue.admission_checks.iter().map(|check| Key::new(Kind::AdmissionCheck, None, &check.name)));
    keys
}

fn group_references(groups: &[ResourceGroup], cohort: Option<&Name>, cluster: &Snapshot) -> Vec<Key> {
    let flavors =
        groups.iter().flat_map(|group| &group.flavors).map(|flavor| Key::new(Kind::ResourceFlavor, None, &flavor.name));
    let cohorts =
        cohort.into_iter().flat_map(|cohort| cluster.ancestry(cohort)).map(|name| Key::new(Kind::Cohort, None, name));
    flavors.chain(cohorts).collect()
}

/// Whether something that `object` names, and that must exist, is not in `cluster`.
pub(super) fn lacks_reference(object: &Object, cluster: &Snapshot) -> bool {
    match object {
        Object::ClusterQueue(queue) => queue_lacks_reference(queue, cluster),
        Object::LocalQueue(queue) => cluster.queue(&queue.spec.cluster_queue).is_none(),
        // A cycle closes through a parent that may have been written a moment ago.
        Object::Cohort(_) => true,
        _ => false,
    }
}

pub(super) fn queue_lacks_reference(queue: &ClusterQueue, cluster: &Snapshot) -> bool {
    queue.flavors().any(|listed| cluster.flavor(&listed.name).is_none())
        || queue.admission_checks.iter().any(|check| cluster.admission_check(&check.name).is_none())
        || queue.cohort.as_ref().is_some_and(|name| cluster.cohort(name).is_none() && cluster.members(name).is_none())
}
