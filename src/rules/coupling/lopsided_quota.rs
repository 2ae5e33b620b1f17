//! A flavor has, or may borrow, cpu without the memory to go with it, or the reverse.

use crate::finding::Severity;
use crate::kueue::{ResourceGroup, ResourceQuota};
use crate::rules::engine::queue::{self, flavor_path};
use crate::rules::{Check, Reporter, Rule, RuleFamily};

pub const RULE: Rule = Rule {
    id: "lopsided-quota",
    family: RuleFamily::Coupling,
    severity: Severity::Warn,
    fixed: false,
    summary: "A flavor has quota for only one of cpu and memory, even with borrowing",
    docs: include_str!("lopsided_quota.md"),
    checks: &[
        Check::Queue(|queue, report| check(&queue.spec.resource_groups, queue.spec.cohort.is_some(), report)),
        Check::Cohort(|cohort, _, report| check(&cohort.resource_groups, cohort.parent.is_some(), report)),
    ],
};

fn check(groups: &[ResourceGroup], in_cohort: bool, report: &mut Reporter<'_>) {
    for (group, position, flavor) in queue::flavors(groups) {
        let find = |resource: &str| flavor.resources.iter().enumerate().find(|(_, quota)| quota.name == resource);
        let Some((cpu, memory)) = find("cpu").zip(find("memory")) else { continue };
        // A group with no quota in any flavor admits nothing.
        let may_be_emptied =
            || in_cohort || groups[group].flavors.iter().any(|other| other.name != flavor.name && other.has_own());
        for ((_, rich), (index, poor)) in [(cpu, memory), (memory, cpu)] {
            if let Some((field, message, help)) = fault(&flavor.name, rich, poor, in_cohort, may_be_emptied) {
                let path = flavor_path(group, position).key("resources").index(index).key(field);
                report.at(path, message, help).involving([flavor.name.clone()]);
                break;
            }
        }
    }
}

/// If jobs can get the resource `rich` but not `poor`, returns the field of `poor` to change, the message and the help.
fn fault(
    flavor: &str,
    rich: &ResourceQuota,
    poor: &ResourceQuota,
    in_cohort: bool,
    may_be_emptied: impl Fn() -> bool,
) -> Option<(&'static str, String, String)> {
    let (has, lacks) = (&rich.name, &poor.name);
    if rich.nominal_quota.is_positive() && !poor.nominal_quota.is_positive() {
        let unless = if poor.may_borrow(in_cohort) { " unless it can borrow some" } else { "" };
        let message = format!(
            "flavor {flavor} has {} {has} and no {lacks}, so a job that requests both silently skips it{unless}",
            rich.nominal_quota
        );
        let or_empty = if may_be_emptied() { ", or set both to 0" } else { "" };
        Some(("nominalQuota", message, format!("give {flavor} the {lacks} that goes with its {has}{or_empty}")))
    } else if rich.may_borrow(in_cohort) && !poor.may_borrow(in_cohort) {
        let message = format!(
            "flavor {flavor} may borrow {has} but not {lacks}, so once its own {lacks} is used, jobs wait although the cohort has idle quota"
        );
        Some(("borrowingLimit", message, format!("let it borrow {lacks} too, or set the borrowingLimit of {has} to 0")))
    } else {
        None
    }
}
