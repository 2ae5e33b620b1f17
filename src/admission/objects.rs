//! The findings on queues, flavors, Cohorts and our own resources: an object's own faults, which of them an update
//! introduces, and what a change does to other objects.

use std::collections::BTreeSet;

use super::audit_mode;
use super::known::{Known, ratchet};
use crate::finding::{Finding, Severity};
use crate::rules;
use crate::snapshot::{Key, Kind, Object, Snapshot};

/// What is wrong with `object` itself, with everything in `cluster` in place.
pub fn own_findings(object: &Object, cluster: &Snapshot) -> Vec<Finding> {
    match object {
        Object::ResourceFlavor(_) | Object::Cohort(_) => findings_on(object, &cluster.with(object.clone())),
        _ => findings_on(object, cluster),
    }
}

/// The rules' findings on `object`, followed by the warnings of the policies that only audit.
fn findings_on(object: &Object, cluster: &Snapshot) -> Vec<Finding> {
    let mut findings = rules::object_findings(object, cluster);
    audit_mode::add_object_warnings(&mut findings, object, cluster);
    findings
}

/// The findings on creating `new`, or on updating `old` to it. Only what the change introduces can deny it.
pub fn change_findings(new: &Object, old: Option<&Object>, cluster: &Snapshot) -> Vec<Finding> {
    if old == Some(new) {
        return Vec::new();
    }
    let mut findings = update_findings(new, old, cluster);
    findings.extend(dependent_findings(new, old, cluster));
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    findings
}

/// The findings on `new` itself, of which those that `old` had too are only warnings.
pub fn update_findings(new: &Object, old: Option<&Object>, cluster: &Snapshot) -> Vec<Finding> {
    let mut findings = own_findings(new, cluster);
    if let Some(old) = old.filter(|_| findings.iter().any(|finding| finding.severity == Severity::Deny)) {
        ratchet(&mut findings, &own_findings(old, cluster));
    }
    findings
}

/// The findings that the change introduces on other objects.
pub fn dependent_findings(new: &Object, old: Option<&Object>, cluster: &Snapshot) -> Vec<Finding> {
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
    let mut keys = reported_dependents(new, old.is_some(), &before);
    keys.extend(reported_dependents(new, old.is_some(), &after));
    for other in keys.iter().filter_map(|key| after.get(key)) {
        let mut findings = findings_on(other, &after);
        if !findings.is_empty() {
            let earlier = findings_on(other, &before);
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

/// The dependents of `changed` whose new findings its author is told of. The audit reports on the others.
fn reported_dependents(changed: &Object, is_update: bool, cluster: &Snapshot) -> BTreeSet<Key> {
    let mut dependents = match changed {
        // A new Cohort takes no quota from the rest of its tree. If its queues clash with the others, the clash is
        // found on its own queues too, so only those are checked.
        Object::Cohort(cohort) if !is_update => cluster.cohort_subtree(&cohort.metadata.name).collect(),
        _ => cluster.dependents([&changed.key()]),
    };
    dependents.retain(|dependent| match (changed, dependent.kind) {
        (_, Kind::ClusterQueue) | (Object::MachineFamily(_), Kind::ResourceFlavor) => true,
        (Object::ResourceFlavor(_), Kind::Cohort) => is_update,
        _ => false,
    });
    dependents
}

/// The objects that the verdict on `object` rests on, as far as `cluster` shows.
pub(super) fn references(object: &Object, cluster: &Snapshot) -> Vec<Key> {
    /// A flavor may be listed by thousands of queues, and a live read has to finish within the review's deadline.
    const MAX_REFERRERS: usize = 8;
    let mut keys = cluster.dependencies(object);
    // An edit to a flavor is refused for what it does to the queues that list it, beside their other flavors.
    if let Object::ResourceFlavor(flavor) = object {
        for queue in cluster.queues_listing(&flavor.metadata.name).take(MAX_REFERRERS) {
            let key = Key::new(Kind::ClusterQueue, None, &queue.metadata.name);
            keys.extend(cluster.get(&key).into_iter().flat_map(|queue| cluster.dependencies(queue)));
            keys.push(key);
        }
        keys.retain(|key| *key != object.key());
    }
    keys
}

/// Whether the verdict on `object` could be wrong only because `cluster` has not yet seen a recent write.
pub(super) fn needs_live_read(object: &Object, cluster: &Snapshot) -> bool {
    // A cycle of Cohorts closes through a parent that may have been edited a moment ago.
    matches!(object, Object::Cohort(_)) || object.references().iter().any(|key| cluster.lacks(key))
}
