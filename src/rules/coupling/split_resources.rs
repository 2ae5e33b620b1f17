//! Resources that a policy couples are in different resource groups.

use crate::finding::Severity;
use crate::kueue::group_path;
use crate::rules::engine::queue::QueueContext;
use crate::rules::{Check, Reporter, Rule, RuleFamily};
use crate::text::listed;

pub const RULE: Rule = Rule {
    id: "split-resources",
    family: RuleFamily::Coupling,
    severity: Severity::Deny,
    fixed: false,
    summary: "Resources that a FlavorPolicy requires in one resource group are in different ones",
    docs: include_str!("split_resources.md"),
    checks: &[Check::Queue(check)],
};

fn check(queue: &QueueContext<'_>, report: &mut Reporter<'_>) {
    let groups = &queue.spec.resource_groups;
    if groups.len() < 2 {
        return;
    }
    // Returns the index of the group that covers a resource, and the resource's position in that group.
    let place = |resource: &str| {
        let mut groups = groups.iter().enumerate();
        groups
            .find_map(|(index, group)| Some((index, group.covered_resources.iter().position(|name| name == resource)?)))
    };
    for policy in queue.cluster.policies_for(queue.spec) {
        for set in policy.spec.coupled_resources.iter().flatten() {
            let covered: Vec<_> =
                set.iter().filter_map(|resource| Some((resource.as_str(), place(resource)?))).collect();
            let Some(&(first, (first_group, _))) = covered.first() else { continue };
            let Some(&(stray, (index, position))) = covered.iter().find(|(_, (index, _))| *index != first_group) else {
                continue;
            };
            let message = format!(
                "{stray} and {first} are in different resource groups, and FlavorPolicy {} requires them to be in one (coupledResources). A job would get a separate flavor for each, and be charged for machines that it does not run on",
                policy.metadata.name
            );
            let all = listed(covered.iter().map(|(resource, _)| resource), "and");
            let help =
                format!("cover {all} in {}, and give each of its flavors a quota for each", group_path(first_group));
            let finding = report.at(group_path(index).key("coveredResources").index(position), message, help);
            for (resource, _) in covered.iter().filter(|(_, (index, _))| *index != first_group) {
                finding.about(&format!("{first},{resource}"));
            }
        }
    }
}
