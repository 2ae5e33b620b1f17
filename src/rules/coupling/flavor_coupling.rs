//! Two resources have the same flavors, in one group, or none in common.

use std::collections::{BTreeMap, BTreeSet};

use fnv::FnvHashMap;

use crate::finding::Severity;
use crate::k8s::{FieldPath, Name};
use crate::kueue::{ResourceGroup, group_path};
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

#[derive(Clone, Copy, PartialEq)]
enum Form {
    Groups,
    /// v1alpha1, where each resource lists its flavors and equal lists are how resources are coupled.
    First,
}

fn check_queue(QueueContext { spec, .. }: &QueueContext<'_>, report: &mut Reporter<'_>) {
    check(&spec.resource_groups, Form::Groups, spec.cohort.is_some(), report);
    check(&spec.v1alpha1_resources, Form::First, spec.cohort.is_some(), report);
}

fn check(groups: &[ResourceGroup], form: Form, in_cohort: bool, report: &mut Reporter<'_>) {
    if groups.len() > 1 {
        let groups = groups.get(..queue::MAX_GROUPS).unwrap_or(groups);
        shared_flavors(groups, form, in_cohort, report);
        repeated_resources(groups, form, report);
    }
}

fn shared_flavors(groups: &[ResourceGroup], form: Form, in_cohort: bool, report: &mut Reporter<'_>) {
    let mut homes = FnvHashMap::default();
    let mut clashes = BTreeMap::new();
    for (index, position, flavor) in queue::flavors(groups) {
        let home = *homes.entry(&flavor.name).or_insert(index);
        if home != index {
            clashes.entry((index, home)).or_insert(position);
        }
    }
    if clashes.is_empty() {
        return;
    }
    let connected_groups = merged_groups::connected_groups(groups);
    let mut shown = BTreeSet::new();
    for ((index, home), position) in clashes {
        let (first, second) = (&groups[home], &groups[index]);
        if form == Form::First && order(first) == order(second) {
            continue;
        }
        let tied = || {
            groups
                .iter()
                .zip(&connected_groups)
                .filter(|(_, leader)| **leader == connected_groups[index])
                .map(|(group, _)| group)
        };
        let field = match form {
            Form::Groups => flavor_path(index, position),
            Form::First => FieldPath::new("spec.resources").index(index).key("flavors").index(position),
        };
        let mut together: Vec<&Name> = tied().flat_map(|group| &group.covered_resources).collect();
        let mut seen = BTreeSet::new();
        together.retain(|resource| seen.insert(*resource));
        let finding = report.at(
            field.key("name"),
            format!(
                "{}. A job gets one flavor for all resources that share any, so Kueue refuses this object and no job can use it",
                difference(first, second)
            ),
            format!("put {} in one resource group with one list of flavors, or give them no flavor in common", listed(together, "and")),
        );
        let ours: BTreeSet<_> = order(first).into_iter().collect();
        finding.involving(order(second).into_iter().filter(|name| ours.contains(name)));
        if shown.insert(connected_groups[index]) {
            finding.example(["resourceGroups:"]).example(merged_groups::yaml(tied(), in_cohort));
        }
    }
}

fn order(group: &ResourceGroup) -> Vec<&str> {
    group.flavors.iter().map(|flavor| flavor.name.as_str()).collect()
}

/// How the flavors of two groups that share one differ.
fn difference(first: &ResourceGroup, second: &ResourceGroup) -> String {
    let [a, b] = [first, second].map(|group| group.covered_resources.join("+"));
    let (ours, theirs) = (order(first), order(second));
    let only = |these: &[&str], those: &[&str], resource: &str| {
        let those: BTreeSet<_> = those.iter().collect();
        let extra: Vec<_> = these.iter().filter(|name| !those.contains(name)).collect();
        (!extra.is_empty()).then(|| format!("only {resource} lists {}", listed(extra, "and")))
    };
    let extras: Vec<String> = only(&ours, &theirs, &a).into_iter().chain(only(&theirs, &ours, &b)).collect();
    let shown = |names: &[&str]| match names.split_at_checked(8) {
        Some((head, [_, ..])) => format!("[{}, ...]", head.join(", ")),
        _ => format!("[{}]", names.join(", ")),
    };
    let both = format!("{a} has flavors {} and {b} has {}", shown(&ours), shown(&theirs));
    match extras.is_empty() {
        true if ours == theirs => format!("{a} and {b} have the same flavors, {}, in separate groups", shown(&ours)),
        true => format!("{both}: the same flavors in a different order"),
        false => format!("{both}: they share some, but {}", extras.join(" and ")),
    }
}

fn repeated_resources(groups: &[ResourceGroup], form: Form, report: &mut Reporter<'_>) {
    let mut homes = FnvHashMap::default();
    for (index, group) in groups.iter().enumerate() {
        for (position, resource) in group.covered_resources.iter().enumerate() {
            let home = *homes.entry(resource).or_insert(index);
            if home == index {
                continue;
            }
            let (field, other) = match form {
                Form::Groups => (group_path(index).key("coveredResources").index(position), group_path(home)),
                Form::First => {
                    let entry = |index| FieldPath::new("spec.resources").index(index);
                    (entry(index).key("name"), entry(home))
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
