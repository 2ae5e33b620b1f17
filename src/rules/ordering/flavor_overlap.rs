//! An earlier flavor selects all the nodes of a later one.

use crate::finding::Severity;
use crate::rules::engine::label_index::{bits, members, set_of};
use crate::rules::engine::queue::{QueueContext, ResolvedFlavor, names};
use crate::rules::quota::flavor_without_nodes::labels_under_metadata;
use crate::rules::{Check, Reporter, Rule, RuleFamily};
use crate::text::listed;

pub const RULE: Rule = Rule {
    id: "flavor-overlap",
    family: RuleFamily::Ordering,
    severity: Severity::Warn,
    fixed: false,
    summary: "A flavor also selects every node of one that comes after it",
    docs: include_str!("flavor_overlap.md"),
    checks: &[Check::Queue(check)],
};

fn check(queue: &QueueContext<'_>, report: &mut Reporter<'_>) {
    for group in queue.groups.iter().filter(|group| group.flavors.len() > 1) {
        let flavors = &group.flavors;
        // A flavor leaves this set once it is covered, so it is reported only under the first flavor that covers it.
        let mut remaining = set_of(flavors, |flavor| flavor.usable);
        for (bit, early) in bits().zip(flavors) {
            if remaining & bit == 0 {
                continue;
            }
            remaining &= !bit;
            // Flavors that ignore this rule get a finding apart, so that their exception does not hide the others.
            let (mut covered, mut excepted) = (Vec::new(), Vec::new());
            for (late_bit, late) in members(remaining & group.labels().supersets(early.flavor.labels()), flavors) {
                if set_apart(early, late, queue) {
                    continue;
                }
                remaining &= !late_bit;
                if late.flavor.resource.metadata.ignores(RULE.id) {
                    excepted.push(late);
                } else {
                    covered.push(late);
                }
            }
            for later in [covered, excepted] {
                // `flavor-without-nodes` names the cause if the flavor's node labels are under its `metadata`.
                if !later.is_empty() && labels_under_metadata(early.flavor, queue.cluster).is_empty() {
                    describe(early, &later, report);
                }
            }
        }
    }
}

/// Whether something other than labels sends different jobs to the two flavors, or their pods to different nodes.
fn set_apart(early: &ResolvedFlavor<'_>, late: &ResolvedFlavor<'_>, queue: &QueueContext<'_>) -> bool {
    let (a, b) = (&early.flavor.resource.spec, &late.flavor.resource.spec);
    let only_later_has_a_resource = || {
        late.quotas.resources.iter().zip(&early.quotas.resources).any(|(theirs, ours)| {
            let special = theirs.name != "cpu" && theirs.name != "memory";
            special && theirs.nominal_quota.is_positive() && !ours.nominal_quota.is_positive()
        })
    };
    let admission_checks_differ = || {
        let mut checks = queue.spec.admission_checks.iter();
        checks.any(|check| check.on_flavors.contains(early.name()) != check.on_flavors.contains(late.name()))
    };
    // A flavor that is listed twice is left to `quota-shape`.
    early.name() == late.name()
        || !same_items(&a.node_taints, &b.node_taints)
        || !same_items(&a.tolerations, &b.tolerations)
        || a.topology_name != b.topology_name
        || (late.accelerated && !early.accelerated)
        || only_later_has_a_resource()
        || admission_checks_differ()
}

fn same_items<T: PartialEq>(a: &[T], b: &[T]) -> bool {
    a.iter().all(|item| b.contains(item)) && b.iter().all(|item| a.contains(item))
}

fn describe(early: &ResolvedFlavor<'_>, covered: &[&ResolvedFlavor<'_>], report: &mut Reporter<'_>) {
    let (name, others) = (early.name(), listed(names(covered), "and"));
    let labels = early.flavor.labels();
    let (problem, help) = if covered.iter().all(|late| late.flavor.labels() == labels) {
        let labels = if labels.is_empty() { "no labels, like" } else { "the same labels as" };
        (
            format!("has {labels} {others}"),
            "merge them into one flavor, or give each a label that only its own nodes carry".to_owned(),
        )
    } else if labels.is_empty() {
        (
            format!("has no nodeLabels, so Kueue gives it even the jobs whose selectors ask for {others}"),
            format!("give {name} a label that only its own nodes carry, or list it last"),
        )
    } else {
        (
            format!("also selects all the nodes of {others}"),
            format!("add a label to {name} that distinguishes its nodes from theirs"),
        )
    };
    let message = format!(
        "flavor {name} {problem}. Jobs admitted to either land on the same nodes, so neither quota limits what runs there"
    );
    report.at(early.path(), message, help).involving(names(covered)).involving([name.clone()]);
}
