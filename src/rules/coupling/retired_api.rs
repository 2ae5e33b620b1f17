//! A ClusterQueue is in the v1alpha1 form. The finding shows the same quota as resource groups.

use crate::finding::Severity;
use crate::k8s::FieldPath;
use crate::rules::coupling::merged_groups;
use crate::rules::engine::queue::QueueContext;
use crate::rules::{Check, Reporter, Rule, RuleFamily};

pub const RULE: Rule = Rule {
    id: "retired-api",
    family: RuleFamily::Coupling,
    severity: Severity::Warn,
    fixed: false,
    summary: "A ClusterQueue is in the old v1alpha1 form, where each resource lists its own flavors",
    docs: include_str!("retired_api.md"),
    checks: &[Check::Queue(check)],
};

/// The example shows at most this many resources, which is all that Kueue lets a queue cover.
const MAX_RESOURCES: usize = 256;

fn check(QueueContext { spec, .. }: &QueueContext<'_>, report: &mut Reporter<'_>) {
    let entries = spec.v1alpha1_resources.get(..MAX_RESOURCES).unwrap_or(&spec.v1alpha1_resources);
    if entries.is_empty() {
        return;
    }
    let finding = report.at(
        FieldPath::new("spec.resources"),
        "this is the v1alpha1 form, which Kueue no longer serves, so a current cluster refuses it and no job can use it",
        "use kueue.x-k8s.io/v1beta2, in which `cohort` is called `cohortName` and the resources that share flavors form one resource group",
    );
    finding.example(["resourceGroups:"]);
    let connected_groups = merged_groups::connected_groups(entries);
    for first in (0..entries.len()).filter(|index| connected_groups[*index] == *index) {
        let connected = merged_groups::members(entries, &connected_groups, first);
        finding.example(merged_groups::yaml(connected, spec.cohort.is_some()));
    }
}
