//! Kueue's first form of a ClusterQueue, and what it becomes today.

use crate::finding::Severity;
use crate::k8s::FieldPath;
use crate::rules::coupling::merged_groups;
use crate::rules::engine::queue::Queue;
use crate::rules::{Check, Group, Report, Rule};

pub const RULE: Rule = Rule {
    id: "retired-api",
    group: Group::Coupling,
    severity: Severity::Warn,
    fixed: false,
    summary: "A ClusterQueue is in Kueue's first form, where each resource lists its own flavors",
    docs: include_str!("retired_api.md"),
    checks: &[Check::Queue(check)],
};

/// As many as a queue may cover today.
const MOST_RESOURCES: usize = 256;

fn check(Queue { spec, .. }: &Queue<'_>, report: &mut Report<'_>) {
    let entries = spec.first_form.get(..MOST_RESOURCES).unwrap_or(&spec.first_form);
    if entries.is_empty() {
        return;
    }
    let draft = report.at(
        FieldPath::new("spec.resources"),
        "this is the v1alpha1 form, which Kueue no longer serves, so a cluster of today refuses it and no job can use it",
        "use kueue.x-k8s.io/v1beta2, where cohort is cohortName and resources that share flavors make a resource group",
    );
    draft.example(["resourceGroups:"]);
    let leaders = merged_groups::leaders(entries);
    for first in (0..entries.len()).filter(|index| leaders[*index] == *index) {
        let tied = entries.iter().zip(&leaders).filter(|(_, leader)| **leader == first).map(|(entry, _)| entry);
        draft.example(merged_groups::yaml(tied, spec.cohort.is_some()));
    }
}
