//! Runs the rules on an object, then settles each finding's severity from policies and `ignore`.

use crate::crd::RuleSetting;
use crate::finding::{Finding, ObjectRef, Severity};
use crate::k8s::{Metadata, ParseError, Segment};
use crate::kueue::ClusterQueue;
use crate::rules::any::invalid_object;
use crate::rules::engine::queue::QueueContext;
use crate::rules::engine::report::FindingBuilder;
use crate::rules::{Check, RULES, Reporter, rule};
use crate::snapshot::{Flavor, Object, Policy, Snapshot};

/// What is wrong with `object` itself. See [`Check`] for what the snapshot must hold.
pub fn object_findings(object: &Object, cluster: &Snapshot) -> Vec<Finding> {
    let flavor = if let Object::ResourceFlavor(flavor) = object { cluster.flavor(&flavor.metadata.name) } else { None };
    let queue = if let Object::ClusterQueue(queue) = object { Some(QueueContext::new(queue, cluster)) } else { None };
    let builders = run(&object.key().reference(), |check, report| match (check, object, (&queue, flavor)) {
        (Check::Queue(check), _, (Some(queue), _)) => check(queue, report),
        (Check::Flavor(check), _, (_, Some(flavor))) => check(flavor, cluster, report),
        (Check::Cohort(check), Object::Cohort(cohort), _) => check(cohort, cluster, report),
        (Check::LocalQueue(check), Object::LocalQueue(queue), _) => check(queue, cluster, report),
        (Check::Object(check), ..) => check(object, cluster, report),
        _ => {}
    });
    if builders.is_empty() {
        return Vec::new();
    }
    let admins = matches!(object, Object::ClusterQueue(_) | Object::ResourceFlavor(_) | Object::Cohort(_));
    apply_severity(builders, &policies_over(object, cluster), |finding| {
        admins && is_ignored(finding, object.metadata(), cluster)
    })
}

/// What deleting `flavor` would do. It is never refused.
pub fn deletion_findings(flavor: &Flavor, cluster: &Snapshot) -> Vec<Finding> {
    let object = Object::ResourceFlavor(flavor.resource.clone());
    let mut builders = run(&object.key().reference(), |check, report| {
        if let Check::FlavorDeletion(check) = check {
            check(flavor, cluster, report);
        }
    });
    builders.iter_mut().for_each(|finding| finding.never_denies = true);
    apply_severity(builders, &policies_over(&object, cluster), |finding| {
        is_ignored(finding, object.metadata(), cluster)
    })
}

/// The finding for an object that cannot be decoded, under the rule that the faulty field belongs to.
pub fn unreadable(object: ObjectRef, error: &ParseError) -> Finding {
    let within =
        |name: &str| error.field.segments().iter().any(|segment| matches!(segment, Segment::Key(key) if key == name));
    let id = [("resourceGroups", "quota-shape"), ("annotations", "invalid-annotation")]
        .into_iter()
        .find(|(field, _)| within(field));
    let rule = id.and_then(|(_, id)| rule(id)).unwrap_or(&invalid_object::RULE);
    let mut builders = Vec::new();
    let mut report = Reporter { rule, object: &object, builders: &mut builders };
    invalid_object::report(error, &mut report).finding.clone()
}

pub fn run(object: &ObjectRef, mut apply: impl FnMut(&Check, &mut Reporter<'_>)) -> Vec<FindingBuilder> {
    let mut builders = Vec::new();
    for rule in RULES {
        let mut report = Reporter { rule, object, builders: &mut builders };
        rule.checks.iter().for_each(|check| apply(check, &mut report));
    }
    builders
}

/// Denials first, and otherwise in the order of the rules.
pub fn apply_severity(
    builders: Vec<FindingBuilder>,
    policies: &[&Policy],
    ignored: impl Fn(&FindingBuilder) -> bool,
) -> Vec<Finding> {
    let settled = builders.into_iter().filter_map(|finding| {
        let settings = policies.iter().filter_map(|policy| policy.spec.rules.as_ref()?.get(finding.rule.id));
        let severity = match settings.max() {
            _ if finding.rule.fixed => finding.finding.severity,
            Some(RuleSetting::Deny) => Severity::Deny,
            Some(RuleSetting::Ignore) => return None,
            _ if ignored(&finding) => return None,
            Some(RuleSetting::Warn) => Severity::Warn,
            None => finding.finding.severity,
        };
        Some(Finding { severity: if finding.never_denies { Severity::Warn } else { severity }, ..finding.finding })
    });
    let mut findings: Vec<Finding> = settled.collect();
    findings.dedup_by(|a, b| a.identity() == b.identity() && a.field == b.field && a.message == b.message);
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    findings
}

/// The policies of the queues that `object` serves, and those that select every queue.
fn policies_over<'a>(object: &Object, cluster: &'a Snapshot) -> Vec<&'a Policy> {
    let name = &object.metadata().name;
    let over = |policy: &&Policy| {
        let selects = |queue: &ClusterQueue| policy.selector.matches(&queue.metadata.labels);
        policy.selector.is_empty()
            || match object {
                Object::ClusterQueue(queue) => selects(queue),
                Object::LocalQueue(local) => cluster.queue(&local.spec.cluster_queue).is_some_and(selects),
                Object::ResourceFlavor(_) => cluster.queues_listing(name).any(selects),
                Object::Cohort(_) => cluster.quota_tree().queues_under(name).any(|queue| selects(queue)),
                _ => false,
            }
    };
    cluster.policies().filter(|policy| policy.spec.rules.is_some()).filter(over).collect()
}

/// An exception counts only with its reason, on the object itself or on a flavor or Cohort that the finding involves.
fn is_ignored(finding: &FindingBuilder, own: &Metadata, cluster: &Snapshot) -> bool {
    let involved = finding.finding.names.iter().flat_map(|name| {
        let flavor = cluster.flavor(name).map(|flavor| &flavor.resource.metadata);
        flavor.into_iter().chain(cluster.cohort(name).map(|cohort| &cohort.metadata))
    });
    std::iter::once(own).chain(involved).any(|metadata| metadata.ignores(finding.rule.id))
}
