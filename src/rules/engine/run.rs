//! Runs the rules on an object, then sets each finding's severity from policies and `ignore`.

use crate::crd::RuleSetting;
use crate::finding::{Finding, ObjectRef, Severity};
use crate::k8s::{FieldPath, Metadata, ParseError, Segment};
use crate::rules::any::{invalid_annotation, invalid_object};
use crate::rules::engine::queue::QueueContext;
use crate::rules::engine::report::FindingBuilder;
use crate::rules::quota::quota_shape;
use crate::rules::{Check, RULES, Reporter};
use crate::snapshot::{Flavor, Object, Policy, Snapshot};

/// Returns what is wrong with `object` itself. See [`Check`] for what the snapshot must hold.
pub fn object_findings(object: &Object, cluster: &Snapshot) -> Vec<Finding> {
    let reference = object.key().reference();
    let queue = match object {
        Object::ClusterQueue(queue) => Some(QueueContext::new(queue, cluster)),
        _ => None,
    };
    let flavor = match object {
        Object::ResourceFlavor(flavor) => cluster.flavor(&flavor.metadata.name),
        _ => None,
    };
    let builders = run(&reference, |check, report| match (check, object) {
        (Check::Queue(check), _) => {
            if let Some(queue) = &queue {
                check(queue, report);
            }
        }
        (Check::Flavor(check), _) => {
            if let Some(flavor) = flavor {
                check(flavor, cluster, report);
            }
        }
        (Check::Cohort(check), Object::Cohort(cohort)) => check(cohort, cluster, report),
        (Check::LocalQueue(check), Object::LocalQueue(local)) => check(local, cluster, report),
        (Check::Object(check), _) => check(object, cluster, report),
        _ => {}
    });
    if builders.is_empty() {
        return Vec::new();
    }
    // Only the kinds that an administrator owns can make an exception.
    let may_ignore = matches!(object, Object::ClusterQueue(_) | Object::ResourceFlavor(_) | Object::Cohort(_));
    apply_severity(builders, &policies_over(object, cluster), |finding| {
        may_ignore && is_ignored(finding, object.metadata(), cluster)
    })
}

/// Returns warnings about what deleting `flavor` would do. A deletion is never refused.
pub fn deletion_findings(flavor: &Flavor, cluster: &Snapshot) -> Vec<Finding> {
    let object = Object::ResourceFlavor(flavor.resource.clone());
    let mut builders = run(&object.key().reference(), |check, report| {
        if let Check::FlavorDeletion(check) = check {
            check(flavor, cluster, report);
        }
    });
    for builder in &mut builders {
        builder.warn_only();
    }
    apply_severity(builders, &policies_over(&object, cluster), |finding| {
        is_ignored(finding, object.metadata(), cluster)
    })
}

/// Returns the finding for an object that cannot be decoded, under the rule that the faulty field belongs to.
pub fn unreadable(object: ObjectRef, error: &ParseError) -> Finding {
    let (problem, help) = invalid_object::problem_and_help(error);
    refused(object, error.field.clone(), &problem, help)
}

/// Returns the finding for a field that the cluster refuses, under the rule that the field belongs to.
pub fn refused(object: ObjectRef, field: FieldPath, problem: &str, help: &str) -> Finding {
    let within =
        |name: &str| field.segments().iter().any(|segment| matches!(segment, Segment::Key(key) if key == name));
    let rule = if within("resourceGroups") {
        &quota_shape::RULE
    } else if within("annotations") {
        &invalid_annotation::RULE
    } else {
        &invalid_object::RULE
    };
    let mut builders = Vec::new();
    let mut report = Reporter { rule, object: &object, builders: &mut builders };
    invalid_object::refuse(&mut report, field, problem, help).clone().finish(None)
}

/// Calls `apply` with every check of every rule, and returns what the checks report about `object`.
pub fn run(object: &ObjectRef, mut apply: impl FnMut(&Check, &mut Reporter<'_>)) -> Vec<FindingBuilder> {
    let mut builders = Vec::new();
    for rule in RULES {
        let mut report = Reporter { rule, object, builders: &mut builders };
        rule.checks.iter().for_each(|check| apply(check, &mut report));
    }
    builders
}

/// Applies policies and exceptions to what the rules have reported. The strictest policy wins, and its `Deny` overrides
/// an exception. The findings are returned with denials first, and otherwise in the order of the rules.
pub fn apply_severity(
    builders: Vec<FindingBuilder>,
    policies: &[&Policy],
    ignored: impl Fn(&FindingBuilder) -> bool,
) -> Vec<Finding> {
    let finish = |builder: FindingBuilder| {
        if builder.rule.fixed {
            return Some(builder.finish(None));
        }
        let settings = policies.iter().filter_map(|policy| policy.spec.rules.as_ref()?.get(builder.rule.id));
        match settings.max() {
            Some(RuleSetting::Deny) => Some(builder.finish(Some(Severity::Deny))),
            Some(RuleSetting::Ignore) => None,
            Some(RuleSetting::Warn) | None if ignored(&builder) => None,
            Some(RuleSetting::Warn) => Some(builder.finish(Some(Severity::Warn))),
            None => Some(builder.finish(None)),
        }
    };
    let mut findings: Vec<Finding> = builders.into_iter().filter_map(finish).collect();
    findings.dedup_by(|a, b| a.identity() == b.identity() && a.field == b.field && a.message == b.message);
    findings.sort_by_key(|finding| std::cmp::Reverse(finding.severity));
    findings
}

/// Returns the enforced policies that may set the severity of a finding on `object`.
fn policies_over<'a>(object: &Object, cluster: &'a Snapshot) -> Vec<&'a Policy> {
    cluster.stored_policies_over(object).into_iter().filter(|policy| cluster.is_enforced(policy)).collect()
}

/// Whether the object itself, or a flavor or Cohort that the finding involves, has an exception to the finding's rule.
/// An exception counts only if it gives a reason.
fn is_ignored(finding: &FindingBuilder, own: &Metadata, cluster: &Snapshot) -> bool {
    let involved = finding.involved.iter().flat_map(|name| {
        let flavor = cluster.flavor(name).map(|flavor| &flavor.resource.metadata);
        flavor.into_iter().chain(cluster.cohort(name).map(|cohort| &cohort.metadata))
    });
    std::iter::once(own).chain(involved).any(|metadata| metadata.ignores(finding.rule.id))
}
