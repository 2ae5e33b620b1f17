//! Following a Cohort's parents leads back to it.

use crate::finding::Severity;
use crate::k8s::{FieldPath, Name};
use crate::kueue::Cohort;
use crate::rules::engine::queue::QueueContext;
use crate::rules::{Check, Reporter, Rule, RuleFamily};
use crate::snapshot::Snapshot;

pub const RULE: Rule = Rule {
    id: "cohort-cycle",
    family: RuleFamily::Quota,
    severity: Severity::Deny,
    fixed: false,
    summary: "Following a Cohort's parents leads back to it",
    docs: include_str!("cohort_cycle.md"),
    checks: &[Check::Cohort(check_cohort), Check::Queue(check_queue)],
};

const HARM: &str =
    "Kueue admits no job to a queue in or under such a cycle, although the queues report that they are Active";

/// Returns the cycle that following the parents of `cohort` runs into, starting with the first Cohort of it that is
/// met.
fn cycle<'a>(cohort: &'a Name, cluster: &'a Snapshot) -> Option<Vec<&'a Name>> {
    if cluster.quota_tree().root(cohort).is_some() {
        return None;
    }
    let mut chain = cluster.quota_tree().ancestry(cohort);
    let entry = cluster.cohort(chain.last()?)?.parent.as_ref()?;
    Some(chain.split_off(chain.iter().position(|name| *name == entry)?))
}

/// Writes a cycle as `a -> b -> a`.
fn drawn(cycle: &[&Name]) -> String {
    const SHOWN: usize = 8;
    let names = cycle.iter().take(SHOWN).map(|name| name.as_str()).chain((cycle.len() > SHOWN).then_some("..."));
    Vec::from_iter(names.chain(cycle.first().map(|name| name.as_str()))).join(" -> ")
}

fn check_cohort(cohort: &Cohort, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let name = &cohort.metadata.name;
    let Some(parent) = &cohort.parent else { return };
    let Some(cycle) = cycle(name, cluster) else { return };
    if cycle.first() != Some(&name) {
        return beneath(&cycle, cohort.parent_field, report);
    }
    let message = format!("Cohort {name} is its own ancestor: {}. {HARM}", drawn(&cycle));
    let help = format!("remove {} from the Cohort that is meant to be the root", cohort.parent_field);
    report.at(FieldPath::new(cohort.parent_field), message, help).involving([parent.clone()]);
}

fn check_queue(queue: &QueueContext<'_>, report: &mut Reporter<'_>) {
    if let Some(cycle) = queue.spec.cohort.as_ref().and_then(|cohort| cycle(cohort, queue.cluster)) {
        beneath(&cycle, queue.spec.cohort_field, report);
    }
}

/// Warns an object that is beneath a cycle without being part of it. The fault is not its own, so it is not refused.
fn beneath(cycle: &[&Name], field: &str, report: &mut Reporter<'_>) {
    let message = format!("the Cohorts above this form a cycle: {}. {HARM}", drawn(cycle));
    report
        .at(FieldPath::new(field), message, "remove the parent of the Cohort that is meant to be the root")
        .warn_only();
}
