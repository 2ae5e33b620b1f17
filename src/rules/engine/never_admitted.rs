//! Lets `explain` ask one rule for its reason.

use super::run::apply_severity;
use super::workload::{Stage, WorkloadContext};
use crate::finding::Finding;
use crate::placement::Placement;
use crate::rules::workloads::unadmittable_workload::RULE;
use crate::rules::{Check, Reporter};
use crate::snapshot::Snapshot;

/// Why Kueue can never admit a workload. A policy can silence the finding, and that changes nothing for Kueue, so
/// policies are not applied.
pub fn why_never_admitted<'a>(placement: &'a Placement<'a>, cluster: &'a Snapshot) -> Option<Finding> {
    let context = WorkloadContext { placement, stage: Stage::Create, outcomes: placement.outcomes(cluster) };
    let (object, mut builders) = (placement.guard.workload.reference(), Vec::new());
    for check in RULE.checks {
        if let Check::Workload(check) = check {
            check(&context, cluster, &mut Reporter { rule: &RULE, object: &object, builders: &mut builders });
        }
    }
    apply_severity(builders, &[], |_| false).into_iter().next()
}
