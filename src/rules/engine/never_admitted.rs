//! Lets `explain` ask the rules why a workload can never start.

use super::run::apply_severity;
use super::workload::{Stage, WorkloadContext};
use crate::finding::Finding;
use crate::placement::{GroupOutcome, Outcome, Placement};
use crate::rules::workloads::{no_acceptable_flavor, pod_fits_no_node, unadmittable_workload};
use crate::rules::{Check, Reporter, Rule};
use crate::snapshot::Snapshot;

/// Why Kueue can never admit a workload. A policy can silence the finding, and that changes nothing for Kueue, so
/// policies are not applied.
pub fn why_never_admitted<'a>(placement: &'a Placement<'a>, cluster: &'a Snapshot) -> Option<Finding> {
    let context = WorkloadContext { placement, stage: Stage::Create, outcomes: placement.outcomes(cluster) };
    let first_finding = |rule: &'static Rule| {
        let (object, mut builders) = (placement.guard.workload.reference(), Vec::new());
        for check in rule.checks {
            if let Check::Workload(check) = check {
                check(&context, cluster, &mut Reporter { rule, object: &object, builders: &mut builders });
            }
        }
        apply_severity(builders, &[], |_| false).into_iter().next()
    };
    // The other two rules also report on workloads that Kueue does admit, so they are asked only if it skips every flavor.
    let is_closed = |group: &GroupOutcome<'_>| group.flavors.iter().all(|flavor| flavor.outcome == Outcome::Skipped);
    let has_no_flavor = context.outcomes.iter().flat_map(|pod_set| &pod_set.groups).any(is_closed);
    let on_flavors = [&no_acceptable_flavor::RULE, &pod_fits_no_node::RULE].into_iter().filter(|_| has_no_flavor);
    std::iter::once(&unadmittable_workload::RULE).chain(on_flavors).find_map(first_finding)
}
