//! A cohort through which nothing is shared.

use crate::finding::Severity;
use crate::k8s::{FieldPath, Name};
use crate::kueue::{Cohort, FlavorResource};
use crate::rules::engine::queue::{self, QueueContext, flavor_path};
use crate::rules::quota::missing_reference::suggestion;
use crate::rules::{Check, Reporter, Rule, RuleFamily};
use crate::snapshot::{Snapshot, Tree};
use crate::text::listed;

pub const RULE: Rule = Rule {
    id: "idle-cohort",
    family: RuleFamily::Quota,
    severity: Severity::Warn,
    fixed: false,
    summary: "A cohort's name is misspelled, or its queues have no quota that they can share",
    docs: include_str!("idle_cohort.md"),
    checks: &[Check::Queue(check_queue), Check::Cohort(check_cohort)],
};

fn check_queue(QueueContext { spec: queue, cluster, tree, .. }: &QueueContext<'_>, report: &mut Reporter<'_>) {
    let (Some(cohort), name) = (&queue.cohort, &queue.metadata.name) else { return };
    let shared =
        |flavor: &Name| tree.and_then(|tree| tree.flavors.get(flavor)).is_some_and(|all| all.has_other_than(name));
    if queue.resource_groups.is_empty() || queue.flavors().any(|flavor| shared(&flavor.name)) {
        return;
    }
    let field = FieldPath::new(queue.cohort_field);
    let theirs: Vec<&Name> =
        tree.iter().flat_map(|tree| tree.flavors.keys()).filter(|flavor| shared(flavor)).take(3).collect();
    if let Some(flavor) = theirs.first() {
        let message = format!(
            "no other queue or Cohort in cohort {cohort} has any of this queue's flavors. Quota is shared only within a flavor, so this queue's jobs wait even when there is idle quota in {}",
            listed(&theirs, "and")
        );
        let help = format!(
            "list {flavor} in this queue too, with a nominalQuota of 0 if it should only be borrowed, or leave the cohort"
        );
        report.at(field, message, help).involving([cohort.clone()]).about("no flavor in common");
    } else if is_unknown(cohort, name, cluster) {
        let has_own = queue.flavors().any(|flavor| flavor.has_own());
        report_sole_member(cohort, field, has_own, cluster, report);
    }
}

/// Whether `cohort` has no Cohort object, and no queue or child Cohort but `member` names it.
fn is_unknown(cohort: &Name, member: &Name, cluster: &Snapshot) -> bool {
    let mut members =
        cluster.quota_tree().members(cohort).into_iter().flat_map(|all| all.queues.keys().chain(&all.children));
    cluster.cohort(cohort).is_none() && members.all(|other| other == member)
}

/// Reports the only member of a cohort, if the name looks mistyped or the member cannot do without borrowing. Being the
/// only member is no fault in itself, since every cohort starts with one.
fn report_sole_member(
    cohort: &Name,
    field: FieldPath,
    self_sufficient: bool,
    cluster: &Snapshot,
    report: &mut Reporter<'_>,
) {
    let known = cluster.cohorts().map(|cohort| &cohort.metadata.name).chain(cluster.quota_tree().named_cohorts());
    let near = suggestion(cohort, known.map(Name::as_str)).filter(|near| is_slip(cohort, near));
    let help = match near {
        Some(near) => format!("did you mean {near}?"),
        None if self_sufficient => return,
        None => "check the name, or add a Cohort or a queue with quota to lend".to_owned(),
    };
    let message = format!(
        "no other queue or Cohort uses the cohort name {cohort}, so there is no quota to borrow, and jobs that need to borrow wait for ever"
    );
    report.at(field, message, help).involving([cohort.clone()]).about("alone");
}

/// Whether `typed` looks like a typing error for `known`. Names that differ only in digits or short words, such as
/// `team-a` and `team-b` or `pool1` and `pool2`, are close on purpose.
fn is_slip(typed: &str, known: &str) -> bool {
    let stem = |name: &str| -> Vec<String> {
        let words = name.split(['-', '.']).map(|word| word.replace(|c: char| c.is_ascii_digit(), ""));
        words.filter(|word| word.len() > 3).collect()
    };
    stem(typed) != stem(known) && strsim::osa_distance(typed, known) <= 2
}

fn check_cohort(cohort: &Cohort, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let name = &cohort.metadata.name;
    if let Some(parent) = cohort.parent.as_ref().filter(|parent| is_unknown(parent, name, cluster)) {
        report_sole_member(parent, FieldPath::new(cohort.parent_field), true, cluster, report);
    }
    // A Cohort is usually created before its queues, so its quota is checked only once its tree has a queue.
    let has_queues = |tree: &&Tree| tree.flavors.values().any(|sharing| !sharing.queues.is_empty());
    if let Some(tree) = cluster.tree(name).filter(has_queues) {
        unreachable_quota(cohort, tree, report);
        doubled_quota(cohort, cluster, report);
    }
}

/// Reports quota on a Cohort that no queue in its tree lists, and so none can borrow.
fn unreachable_quota(cohort: &Cohort, tree: &Tree, report: &mut Reporter<'_>) {
    for (group, position, flavor) in queue::flavors(&cohort.resource_groups) {
        let couplings = || tree.flavors.get(&flavor.name).into_iter().flat_map(|sharing| sharing.queues.keys());
        let held = flavor.resources.iter().filter(|quota| quota.nominal_quota.is_positive()).map(|quota| &quota.name);
        let idle: Vec<_> = held.filter(|resource| !couplings().any(|all| all.together.contains(resource))).collect();
        if !idle.is_empty() {
            let (name, idle) = (&flavor.name, listed(idle, "and"));
            let message = format!(
                "no queue in this cohort lists {idle} in flavor {name}, so that quota stays idle while jobs wait"
            );
            let help = format!("list {name} with {idle} in the queues that may borrow it, with a nominalQuota of 0");
            report
                .at(flavor_path(group, position).key("name"), message, help)
                .involving([name.clone()])
                .about("unlisted");
        }
    }
}

/// Reports a Cohort's quota that equals the sum of its members'. It reads like their total, but Kueue adds it to
/// theirs.
fn doubled_quota(cohort: &Cohort, cluster: &Snapshot, report: &mut Reporter<'_>) {
    for (group, position, flavor) in queue::flavors(&cohort.resource_groups) {
        let mut held = flavor.resources.iter().filter(|quota| quota.nominal_quota.is_positive());
        let Some(first) = held.clone().next() else { continue };
        let of_members = |resource| {
            cluster
                .quota_tree()
                .quota_of_queues_under(&cohort.metadata.name, &FlavorResource::new(&flavor.name, resource))
        };
        if held.all(|quota| of_members(&quota.name) == quota.nominal_quota) {
            let message = format!(
                "the quota of flavor {} equals the sum of its queues' quotas ({} {}). A Cohort's quota is added to theirs and is not a cap on it, so Kueue admits jobs for twice that amount",
                flavor.name, first.nominal_quota, first.name
            );
            let help = "keep in the Cohort only the quota that none of its queues owns, or remove it";
            report
                .at(flavor_path(group, position).key("resources"), message, help)
                .involving([flavor.name.clone()])
                .about("sum");
        }
    }
}
