//! A workload that comes before its LocalQueue, its ClusterQueue or that queue's flavors. Its affinity is decided
//! without them and is never decided again, so creating them afterwards lets it run unguarded.

use super::RULE;
use crate::finding::{Finding, Severity};
use crate::k8s::Name;
use crate::k8s::annotation::ALLOWED_FLAVORS;
use crate::kueue::ClusterQueue;
use crate::placement::{Acceptability, Guard, Placement, PodSetPlacement, QueueLookup, whole_gpus_requested};
use crate::rules::Reporter;
use crate::rules::workloads::{unadmittable_workload, unqueued_workload};
use crate::snapshot::{Kind, Snapshot};
use crate::text::{closest, listed};

const STRANDED: &str = "hold quota in a flavor that is too slow for it and never be scheduled";
const LEFT_OUT: &str = "be given a flavor that allowed-flavors leaves out";

pub fn check(placement: &Placement<'_>, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let namespace = &placement.guard.workload.namespace;
    match placement.guard.queue_lookup {
        QueueLookup::Unqueued => {}
        QueueLookup::NoLocalQueue(name) => {
            let missing = format!("LocalQueue `{name}` does not exist in namespace {namespace}");
            report_queue(placement, &missing, &local_queue_fix(namespace, name, cluster), cluster, report);
        }
        QueueLookup::NoClusterQueue(name) => {
            let missing = format!("its LocalQueue points to ClusterQueue `{name}`, which does not exist");
            let fix = format!("use another queue or ask an admin to create ClusterQueue `{name}`");
            report_queue(placement, &missing, &fix, cluster, report);
        }
        QueueLookup::Queued(queue) => check_flavors(placement, queue, cluster, report),
    }
}

fn local_queue_fix(namespace: &str, name: &str, cluster: &Snapshot) -> String {
    let existing = || cluster.local_queue_names(namespace);
    let create = format!("create LocalQueue `{name}`");
    match closest(name, existing()) {
        Some(near) => format!("did you mean `{near}`? Correct the name or {create}"),
        None if existing().next().is_none() => create,
        None => format!("use {}, or {create}", listed(existing().map(|name| format!("`{name}`")), "or")),
    }
}

/// Refuses the workload if the missing queue could turn out to be one that has a baseline already, and otherwise warns.
fn report_queue(placement: &Placement<'_>, missing: &str, fix: &str, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let (guard, workload) = (&placement.guard, placement.guard.workload);
    if let Some(queue) = open_queue_with_baseline(guard, cluster) {
        let message = format!(
            "{missing}, so flavorguard cannot tell which baseline applies. ClusterQueue {} has a baseline, and if the queue turns out to be that one, this {} would run there without it",
            queue.metadata.name, workload.kind.name,
        );
        report.at(workload.queue_path(), message, format!("{fix} first"));
        return;
    }
    // Files that hold no queue of the kind at all do not show that this one is missing.
    let is_local = matches!(guard.queue_lookup, QueueLookup::NoLocalQueue(_));
    if !cluster.knows(if is_local { Kind::LocalQueue } else { Kind::ClusterQueue }) {
        return;
    }
    let has_baseline = placement.pod_sets.iter().any(PodSetPlacement::has_baseline);
    let is_restricted = workload.all_annotations().any(|annotations| annotations.get(ALLOWED_FLAVORS).is_some());
    let harms = [
        (!guard.is_accelerated).then_some("run on machines below the queue's baseline"),
        requests_whole_gpus(guard).then_some("run on GPUs below the queue's GPU baseline"),
        has_baseline.then_some(STRANDED),
        is_restricted.then_some(LEFT_OUT),
    ];
    let waits = format!("{missing}, so this {} waits until it does", workload.kind.name);
    warn(placement, waits, "the queue", &harms, fix, report);
}

/// A ClusterQueue that takes work from the workload's namespace, and whose baseline would apply to the workload.
fn open_queue_with_baseline<'a>(guard: &Guard<'_>, cluster: &'a Snapshot) -> Option<&'a ClusterQueue> {
    let has_baseline = |queue: &&ClusterQueue| match guard.is_accelerated {
        true => requests_whole_gpus(guard) && cluster.queue_gpu_baseline(queue).filter.is_some(),
        false => cluster.queue_baseline(queue).filter.is_some(),
    };
    let labels = cluster.namespace_labels(&guard.workload.namespace);
    let is_open =
        |queue: &&ClusterQueue| queue.namespace_selector.as_ref().is_some_and(|selector| selector.matches(&labels));
    cluster.queues_that_may_have_baseline().filter(is_open).find(has_baseline)
}

fn requests_whole_gpus(guard: &Guard<'_>) -> bool {
    guard.workload.pod_sets.iter().any(|pod_set| !whole_gpus_requested(pod_set).is_empty())
}

/// One missing flavor makes the whole queue inactive, even in a resource group that the workload does not use.
fn check_flavors(placement: &Placement<'_>, queue: &ClusterQueue, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let missing: Vec<&Name> =
        queue.flavors().map(|flavor| &flavor.name).filter(|name| cluster.flavor(name).is_none()).collect();
    if missing.is_empty() {
        return;
    }
    let (mut may_be_slow, mut is_left_out) = (false, false);
    for placed in &placement.pod_sets {
        for candidate in placed.candidates().filter(|candidate| candidate.flavor.is_none()) {
            match candidate.acceptability {
                Acceptability::NotAllowed => is_left_out = true,
                _ => may_be_slow |= placed.has_baseline(),
            }
        }
    }
    let harms = [may_be_slow.then_some(STRANDED), is_left_out.then_some(LEFT_OUT)];
    let names = listed(missing.iter().map(|name| format!("`{name}`")), "and");
    let (flavors, absent, created, them) = match missing.len() {
        1 => ("ResourceFlavor", "does not exist", "it does", "that flavor"),
        _ => ("ResourceFlavors", "do not exist", "they do", "those flavors"),
    };
    let waits = format!(
        "ClusterQueue {} lists {flavors} {names}, which {absent}, so this {} waits until {created}",
        queue.metadata.name, placement.guard.workload.kind.name,
    );
    let fix = format!("ask an admin to create {them}");
    warn(placement, waits, them, &harms, &fix, report);
}

/// Warns that the workload `waits`, and of what can happen once it stops waiting. `lacking` is what it waits for. A
/// workload that can come to no harm need not be created again.
fn warn(
    placement: &Placement<'_>,
    waits: String,
    lacking: &str,
    harms: &[Option<&str>],
    fix: &str,
    report: &mut Reporter<'_>,
) {
    let workload = placement.guard.workload;
    let harms: Vec<&str> = harms.iter().copied().flatten().collect();
    let (message, help) = match harms[..] {
        [] => (waits, fix.to_owned()),
        _ => (
            format!(
                "{waits}. flavorguard decides its node affinity only now, without knowing {lacking}, so it could then {}",
                harms.join(", or ")
            ),
            format!("{fix}, then delete this {} and create it again", workload.kind.name),
        ),
    };
    report.at(workload.queue_path(), message, help).warn_only();
}

/// Tells of a missing queue once. `unadmittable-workload` reports one too, so that a policy can refuse it under that
/// rule, or can ignore this rule and still have a warning. Every denial is kept, and otherwise only this rule's warning.
pub fn drop_repeated_warnings(guard: &Guard<'_>, findings: &mut Vec<Finding>) {
    if !matches!(guard.queue_lookup, QueueLookup::NoLocalQueue(_) | QueueLookup::NoClusterQueue(_)) {
        return;
    }
    let field = guard.workload.queue_path();
    let is_about_queue = |finding: &Finding| {
        [RULE.id, unadmittable_workload::RULE.id].contains(&finding.rule)
            && finding.field == field
            && finding.names.is_empty()
    };
    // A queue that Kueue does not look for keeps nothing waiting, as `unqueued-workload` says.
    if findings.iter().any(|finding| finding.rule == unqueued_workload::RULE.id && finding.field == field) {
        return findings.retain(|finding| !is_about_queue(finding) || finding.severity == Severity::Deny);
    }
    let about_queue = findings.iter().filter(|finding| is_about_queue(finding));
    let fullest = about_queue.map(|finding| (finding.severity, finding.rule == RULE.id, finding.rule)).max();
    let Some((.., kept_rule)) = fullest else { return };
    findings
        .retain(|finding| !is_about_queue(finding) || finding.severity == Severity::Deny || finding.rule == kept_rule);
}
