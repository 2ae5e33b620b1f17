//! Judging queues, flavors, Cohorts and our own resources: new against old, and by what they do to others.

use std::collections::{BTreeMap, BTreeSet};

use crate::finding::{Finding, Severity};
use crate::kueue::{ClusterQueue, ResourceGroup};
use crate::rules;
use crate::selector::Name;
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
        excuse(&mut findings, &own_findings(old, cluster));
    }
    findings.extend(effects(new, old, cluster));
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    findings
}

/// Turns into warnings the denials that `before` had too.
pub(super) fn excuse(findings: &mut [Finding], before: &[Finding]) {
    let known = denials(before);
    for finding in findings {
        if known.contains(&finding.identity()) {
            finding.severity = Severity::Warn;
        }
    }
}

fn denials(findings: &[Finding]) -> BTreeSet<(&'static str, &crate::finding::ObjectRef, &[Name])> {
    findings.iter().filter(|finding| finding.severity == Severity::Deny).map(Finding::identity).collect()
}

/// What the change introduces in other objects.
fn effects(new: &Object, old: Option<&Object>, cluster: &Snapshot) -> Vec<Finding> {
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
    for queue in touched(new, &before).into_iter().chain(touched(new, &after)).collect::<BTreeMap<_, _>>().into_values()
    {
        let mut findings = rules::object_findings(queue, &after);
        if !findings.is_empty() {
            let known = rules::object_findings(queue, &before);
            findings.retain(|finding| {
                !known.iter().any(|was| was.identity() == finding.identity() && was.severity >= finding.severity)
            });
        }
        introduced.extend(findings);
    }
    if !may_deny {
        introduced.iter_mut().for_each(|finding| finding.severity = Severity::Warn);
    }
    introduced
}

/// The objects whose findings `changed` can alter.
fn touched<'a>(changed: &Object, cluster: &'a Snapshot) -> Vec<(Key, &'a Object)> {
    let name = &changed.metadata().name;
    let root = cluster.ancestry(name).last().map_or(name.clone(), |root| (*root).clone());
    let tree: BTreeSet<&Name> =
        if changed.kind() == Kind::Cohort { cluster.subtree(&root).into_iter().collect() } else { BTreeSet::new() };
    let is_touched = |other: &&Object| match (changed, other) {
        (Object::ResourceFlavor(_), Object::ClusterQueue(queue)) => queue.lists(name),
        (Object::Cohort(_), Object::ClusterQueue(queue)) => {
            queue.cohort.as_ref().is_some_and(|cohort| tree.contains(cohort))
        }
        (Object::FlavorPolicy(_), Object::ClusterQueue(queue)) => {
            cluster.policies_for(queue).any(|policy| policy.metadata.name == *name)
        }
        (Object::MachineFamily(_), _) => true,
        _ => false,
    };
    let candidates = cluster.of_kind(Kind::ClusterQueue).chain(cluster.of_kind(Kind::ResourceFlavor));
    candidates.filter(is_touched).map(|object| (object.key(), object)).collect()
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
            const MOST_QUEUES: usize = 8;
            let queues = cluster.queues().filter(|queue| queue.lists(&flavor.metadata.name)).take(MOST_QUEUES);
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
