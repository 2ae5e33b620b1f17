//! Two resources must either have the same flavors, in one resource group, or have no flavor in common.

use std::collections::{BTreeMap, BTreeSet};

use fnv::FnvHashMap;

use crate::finding::Severity;
use crate::k8s::{FieldPath, Name};
use crate::kueue::{MAX_GROUPS, ResourceGroup, group_path};
use crate::rules::coupling::merged_groups;
use crate::rules::engine::queue::{self, QueueContext, flavor_path};
use crate::rules::{Check, Reporter, Rule, RuleFamily};
use crate::text::listed;

pub const RULE: Rule = Rule {
    id: "flavor-coupling",
    family: RuleFamily::Coupling,
    severity: Severity::Deny,
    fixed: true,
    summary: "Resources share a flavor without sharing a resource group, or a resource is in two groups",
    docs: include_str!("flavor_coupling.md"),
    checks: &[
        Check::Queue(check_queue),
        Check::Cohort(|cohort, _, report| {
            check(&cohort.resource_groups, Form::Groups, cohort.parent.is_some(), report)
        }),
    ],
};

/// How a queue writes its quota.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// In `resourceGroups`, as every served version does.
    Groups,
    /// In `resources`, where each resource lists its own flavors, and resources with equal lists are coupled.
    V1alpha1,
}

fn check_queue(QueueContext { spec, .. }: &QueueContext<'_>, report: &mut Reporter<'_>) {
    check(&spec.resource_groups, Form::Groups, spec.cohort.is_some(), report);
    check(&spec.v1alpha1_resources, Form::V1alpha1, spec.cohort.is_some(), report);
}

fn check(groups: &[ResourceGroup], form: Form, in_cohort: bool, report: &mut Reporter<'_>) {
    if groups.len() > 1 {
        let groups = groups.get(..MAX_GROUPS).unwrap_or(groups);
        shared_flavors(groups, form, in_cohort, report);
        repeated_resources(groups, form, report);
    }
}

/// Reports each pair of groups that have a flavor in common.
fn shared_flavors(groups: &[ResourceGroup], form: Form, in_cohort: bool, report: &mut Reporter<'_>) {
    let mut first_groups = FnvHashMap::default();
    let mut clashes = BTreeMap::new();
    for (index, position, flavor) in queue::flavors(groups) {
        let first_group = *first_groups.entry(&flavor.name).or_insert(index);
        if first_group != index {
            clashes.entry((index, first_group)).or_insert(position);
        }
    }
    if clashes.is_empty() {
        return;
    }
    let connected_groups = merged_groups::connected_groups(groups);
    let mut shown = BTreeSet::new();
    for ((index, first_group), position) in clashes {
        let (first, second) = (&groups[first_group], &groups[index]);
        if form == Form::V1alpha1 && order(first) == order(second) {
            continue;
        }
        let connected = || merged_groups::members(groups, &connected_groups, connected_groups[index]);
        let field = match form {
            Form::Groups => flavor_path(index, position),
            Form::V1alpha1 => FieldPath::new("spec.resources").index(index).key("flavors").index(position),
        };
        let mut together: Vec<&Name> = connected().flat_map(|group| &group.covered_resources).collect();
        let mut seen = BTreeSet::new();
        together.retain(|resource| seen.insert(*resource));
        let finding = report.at(
            field.key("name"),
            format!(
                "{}. Resources that have a flavor in common must be in one resource group, so Kueue refuses this object and no job can use it",
                difference(first, second)
            ),
            format!("put {} in one resource group with one list of flavors, or give them no flavor in common", listed(together, "and")),
        );
        let ours: BTreeSet<_> = order(first).into_iter().collect();
        finding.involving(order(second).into_iter().filter(|name| ours.contains(name)));
        if shown.insert(connected_groups[index]) {
            finding.example(["resourceGroups:"]).example(merged_groups::yaml(connected(), in_cohort));
        }
    }
}

fn order(group: &ResourceGroup) -> Vec<&str> {
    group.flavors.iter().map(|flavor| flavor.name.as_str()).collect()
}

/// Says how the lists of flavors differ between two groups that have a flavor in common.
fn difference(first: &ResourceGroup, second: &ResourceGroup) -> String {
    let [a, b] = [first, second].map(|group| group.covered_resources.join("+"));
    let (ours, theirs) = (order(first), order(second));
    let only = |these: &[&str], those: &[&str], resource: &str| {
        let those: BTreeSet<_> = those.iter().collect();
        let extra: Vec<_> = these.iter().filter(|name| !those.contains(name)).collect();
        (!extra.is_empty()).then(|| format!("only {resource} lists {}", listed(extra, "and")))
    };
    let extras: Vec<String> = only(&ours, &theirs, &a).into_iter().chain(only(&theirs, &ours, &b)).collect();
    let shown = |names: &[&str]| {
        const MAX_SHOWN: usize = 8;
        if names.len() > MAX_SHOWN {
            format!("[{}, ...]", names[..MAX_SHOWN].join(", "))
        } else {
            format!("[{}]", names.join(", "))
        }
    };
    let both = format!("{a} has flavors {} and {b} has {}", shown(&ours), shown(&theirs));
    if !extras.is_empty() {
        format!("{both}: they share some, but {}", extras.join(" and "))
    } else if ours == theirs {
        format!("{a} and {b} have the same flavors, {}, in separate groups", shown(&ours))
    } else {
        format!("{both}: the same flavors in a different order")
    }
}

/// Reports each resource that an earlier group covers too.
fn repeated_resources(groups: &[ResourceGroup], form: Form, report: &mut Reporter<'_>) {
    let mut first_groups = FnvHashMap::default();
    for (index, group) in groups.iter().enumerate() {
        for (position, resource) in group.covered_resources.iter().enumerate() {
            let first_group = *first_groups.entry(resource).or_insert(index);
            if first_group == index {
                continue;
            }
            let (field, other) = match form {
                Form::Groups => (group_path(index).key("coveredResources").index(position), group_path(first_group)),
                Form::V1alpha1 => {
                    let entry = |index| FieldPath::new("spec.resources").index(index);
                    (entry(index).key("name"), entry(first_group))
                }
            };
            let message = format!(
                "{resource} is already covered by {other}. A resource has one list of flavors, so Kueue refuses this object and no job can use it"
            );
            let help = format!("list every flavor of {resource} in one group, in the order in which to try them");
            report.at(field, message, help).about(resource);
        }
    }
}
