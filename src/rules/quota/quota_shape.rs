//! What Kueue's schema and validator refuse in resource groups, beyond `flavor-coupling`. As of Kueue v0.19.

use crate::finding::Severity;
use crate::k8s::{FieldPath, Name, Quantity, is_label_key, is_object_name};
use crate::kueue::{FlavorQuotas, MAX_FLAVORS, MAX_GROUPS, MAX_RESOURCES, ResourceGroup, group_path};
use crate::rules::any::invalid_object::refuse_in_this_release;
use crate::rules::engine::queue::{self, PlacedQuota, QueueContext, flavor_path};
use crate::rules::engine::report::FindingBuilder;
use crate::rules::{Check, Reporter, Rule, RuleFamily};
use crate::text::{closest, listed, shortened};

pub const RULE: Rule = Rule {
    id: "quota-shape",
    family: RuleFamily::Quota,
    severity: Severity::Deny,
    fixed: true,
    summary: "A resource group has a form or a size that Kueue refuses",
    docs: include_str!("quota_shape.md"),
    checks: &[
        Check::Queue(check_queue),
        Check::Cohort(|cohort, _, report| {
            check_groups(&cohort.resource_groups, cohort.parent.is_some(), cohort.parent_field, report);
        }),
    ],
};

/// Kueue allows a ClusterQueue this many flavors in all, and as many resources. A Cohort has no such limit.
const MAX_IN_ALL: usize = 256;
/// Kueue allows this many quotas in one resource group of a ClusterQueue. A Cohort has no such limit.
const MAX_QUOTAS: usize = 512;

fn refuse<'r>(report: &'r mut Reporter<'_>, field: FieldPath, problem: &str, help: &str) -> &'r mut FindingBuilder {
    // The field's path without its indexes identifies the finding, so that moving an item does not make it a new one.
    let kind = field.to_string().replace(|c: char| c.is_ascii_digit(), "");
    report.at(field, format!("{problem}, so Kueue refuses this object and no job can use it"), help).about(&kind)
}

fn at_most(count: usize, most: usize, what: &str, field: impl FnOnce() -> FieldPath, report: &mut Reporter<'_>) {
    if count > most {
        let help = format!("reduce them to {most}, by merging or removing some or by moving them to another queue");
        refuse_in_this_release(report, field(), &format!("there are {count} {what}, and the limit is {most}"), &help);
    }
}

fn check_queue(QueueContext { spec: queue, .. }: &QueueContext<'_>, report: &mut Reporter<'_>) {
    let groups = &queue.resource_groups;
    check_groups(groups, queue.cohort.is_some(), queue.cohort_field, report);
    let all = || FieldPath::new("spec.resourceGroups");
    at_most(queue.flavors().count(), MAX_IN_ALL, "flavors in all", all, report);
    at_most(
        groups.iter().map(|group| group.covered_resources.len()).sum(),
        MAX_IN_ALL,
        "resources in all",
        all,
        report,
    );
    for (index, group) in groups.iter().enumerate() {
        let quotas = group.flavors.iter().map(|flavor| flavor.resources.len()).sum();
        at_most(quotas, MAX_QUOTAS, "quotas (flavors times resources) in this group", || group_path(index), report);
    }
    for placed @ PlacedQuota { flavor, quota, .. } in queue::quotas(groups) {
        if let Some(limit) = quota.lending_limit.filter(|limit| *limit > quota.nominal_quota) {
            let problem =
                format!("flavor {flavor} would lend {limit} {} and has only {}", quota.name, quota.nominal_quota);
            let help = format!("lower lendingLimit to {} or less, or remove it to lend all", quota.nominal_quota);
            refuse(report, placed.path("lendingLimit"), &problem, &help).involving([flavor.clone()]).about(&quota.name);
        }
    }
    for check in queue.admission_checks.iter().filter(|check| !check.on_flavors.is_empty()) {
        let flavors: fnv::FnvHashSet<_> = queue.flavors().map(|flavor| &flavor.name).collect();
        let Some((index, name)) = check.on_flavors.iter().enumerate().find(|(_, name)| !flavors.contains(name)) else {
            continue;
        };
        let help = match closest(name, queue.flavors().map(|flavor| flavor.name.as_str())) {
            Some(near) => format!("did you mean {near}?"),
            None => "name only flavors of this queue, or remove onFlavors to check them all".to_owned(),
        };
        let problem =
            format!("admission check {} applies to flavor {name}, which this queue does not list", check.name);
        refuse_in_this_release(report, check.path.clone().key("onFlavors").index(index), &problem, &help);
    }
}

/// Checks what a ClusterQueue and a Cohort have in common. `cohort_field` is the field that names the queue's cohort or
/// the Cohort's parent, and `in_cohort` is whether that field is set.
fn check_groups(groups: &[ResourceGroup], in_cohort: bool, cohort_field: &str, report: &mut Reporter<'_>) {
    at_most(groups.len(), MAX_GROUPS, "resource groups", || FieldPath::new("spec.resourceGroups"), report);
    for (index, group) in groups.iter().enumerate() {
        check_resources(index, group, report);
        check_flavors(index, group, report);
    }
    let mut limits_reported = false;
    for placed @ PlacedQuota { flavor, quota, .. } in queue::quotas(groups) {
        for (field, amount) in quota.amounts() {
            if amount < Quantity::ZERO {
                let problem = format!("the {field} of {} in flavor {flavor} is negative ({amount})", quota.name);
                refuse(report, placed.path(field), &problem, "write 0 or more")
                    .involving([flavor.clone()])
                    .about(&quota.name);
            } else if !in_cohort && field != "nominalQuota" && !limits_reported {
                limits_reported = true;
                let problem = format!("flavor {flavor} has a {field}, and there is no cohort to share quota with");
                let help = format!("set {cohort_field}, or remove every borrowingLimit and lendingLimit");
                refuse(report, placed.path(field), &problem, &help).about("no cohort");
            }
        }
    }
}

fn check_resources(index: usize, group: &ResourceGroup, report: &mut Reporter<'_>) {
    let (covered, field) = (&group.covered_resources, || group_path(index).key("coveredResources"));
    if covered.is_empty() {
        refuse(report, field(), "this group covers no resource", "list its resources, such as [cpu, memory]");
    }
    at_most(covered.len(), MAX_RESOURCES, "resources in this group", field, report);
    for (position, name) in covered.iter().enumerate().filter(|(_, name)| !is_label_key(name)) {
        let problem = format!("`{}` cannot be the name of a resource", shortened(name, 80));
        let help = "write each name as an item of its own, as pods request it: cpu, memory, nvidia.com/gpu";
        refuse(report, field().index(position), &problem, help).about(name);
    }
    for (position, name) in repeats(covered.iter()) {
        refuse(report, field().index(position), &format!("{name} is covered twice"), "list it once").about(name);
    }
}

fn check_flavors(index: usize, group: &ResourceGroup, report: &mut Reporter<'_>) {
    let all = || group_path(index).key("flavors");
    if group.flavors.is_empty() {
        refuse(
            report,
            all(),
            "this group has no flavor",
            "list at least one flavor with its quotas, or remove the group",
        );
    }
    at_most(group.flavors.len(), MAX_FLAVORS, "flavors in this group", all, report);
    for (position, name) in repeats(group.flavors.iter().map(|flavor| &flavor.name)) {
        let (problem, help) = (format!("flavor {name} is listed twice"), "list it once, with the sum of its quotas");
        refuse(report, flavor_path(index, position).key("name"), &problem, help).involving([name.clone()]);
    }
    for (position, flavor) in group.flavors.iter().enumerate() {
        let (name, field) = (&flavor.name, |key| flavor_path(index, position).key(key));
        if !is_object_name(name) {
            let problem = format!("`{}` cannot be the name of a flavor", shortened(name, 80));
            refuse(
                report,
                field("name"),
                &problem,
                "use the name of a ResourceFlavor: lower-case letters, digits, - and .",
            )
            .about(name);
        }
        if !group.covered_resources.is_empty() {
            check_quotas(flavor, group, &|| field("resources"), report);
        }
    }
}

/// Kueue pairs a flavor's quotas with `coveredResources` by position, so the two lists must be the same.
fn check_quotas(flavor: &FlavorQuotas, group: &ResourceGroup, path: &dyn Fn() -> FieldPath, report: &mut Reporter<'_>) {
    let (name, covered) = (&flavor.name, &group.covered_resources);
    let given = || flavor.resources.iter().map(|quota| &quota.name);
    if given().eq(covered) {
        return;
    }
    let missing = covered.iter().take(MAX_RESOURCES).find(|resource| flavor.quota(resource).is_none());
    let extra = given().take(MAX_RESOURCES).find(|resource| !group.covers(resource));
    let one_each = format!("give it one quota each for {}, in that order; 0 means none", listed(covered, "and"));
    let (field, problem, help) = match (repeats(given()).next(), missing, extra) {
        (Some((position, twice)), Some(missing), _) => {
            let problem = format!("flavor {name} repeats its quota for {twice}, and has none for {missing}");
            (path().index(position), problem, one_each)
        }
        (Some((position, twice)), None, _) => {
            let help = format!("keep one entry for {twice}, with the amount that you mean");
            (path().index(position), format!("flavor {name} repeats its quota for {twice}"), help)
        }
        (None, Some(missing), None) => {
            (path(), format!("flavor {name} has no quota for {missing}, which its group covers"), one_each)
        }
        (None, Some(missing), Some(extra)) => {
            (path(), format!("flavor {name} has quota for {extra}, where its group covers {missing}"), one_each)
        }
        (None, None, Some(extra)) => {
            (path(), format!("flavor {name} has quota for {extra}, which its group does not cover"), one_each)
        }
        (None, None, None) => {
            let Some((position, resource, wanted)) = most_misplaced(given(), covered) else { return };
            let problem = format!(
                "the quota for {resource} is out of order: it is entry {} in flavor {name} and entry {} in coveredResources",
                position + 1,
                wanted + 1
            );
            (path().index(position), problem, format!("move it, so that the order is {}", listed(covered, "and")))
        }
    };
    refuse(report, field, &problem, &help).involving([name.clone()]);
}

/// Returns the position and name of the quota that is furthest from where `covered` has it, and that place. One entry
/// out of place shifts the others by one, so this is the one to move.
fn most_misplaced<'a>(given: impl Iterator<Item = &'a Name>, covered: &[Name]) -> Option<(usize, &'a Name, usize)> {
    let placed = given.take(MAX_RESOURCES).enumerate().filter_map(|(position, resource)| {
        Some((position, resource, covered.iter().position(|name| name == resource)?))
    });
    let misplaced = placed.filter(|(position, _, wanted)| position != wanted);
    misplaced.min_by_key(|(position, _, wanted)| std::cmp::Reverse(position.abs_diff(*wanted)))
}

/// Returns each name that an earlier item has too, with its position.
fn repeats<'a>(names: impl Iterator<Item = &'a Name>) -> impl Iterator<Item = (usize, &'a Name)> {
    let mut seen = fnv::FnvHashSet::with_capacity_and_hasher(names.size_hint().0, Default::default());
    names.enumerate().filter(move |(_, name)| !seen.insert(*name))
}
