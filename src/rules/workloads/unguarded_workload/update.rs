//! An update after which the stored affinity, which is never decided again, no longer suits the workload.

use super::{check_terms, missing_queue, same_pod_set};
use crate::k8s::annotation::{APPLIED, OF_PLACEMENT};
use crate::k8s::{FieldPath, Labels};
use crate::placement::{
    AcceleratorChange, Acceptability, GroupCandidates, Placement, PodSetPlacement, whole_gpus_requested,
};
use crate::rules::Reporter;
use crate::rules::engine::workload::pods;
use crate::snapshot::Snapshot;
use crate::text::listed;

pub fn check(old: &Placement<'_>, new: &Placement<'_>, recreate: &str, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let workload = new.guard.workload;
    if old.guard.workload.annotations.get(APPLIED) != workload.annotations.get(APPLIED) {
        report.at(
            workload.annotation_path(APPLIED),
            "this annotation records what flavorguard added, and later updates rely on it, so it cannot be edited",
            "leave it as it is stored. If you did not change it, try again, because flavorguard's mutating webhook did not answer",
        );
    }
    let accelerators = AcceleratorChange::between(old.guard.workload, workload, cluster);
    if old.guard.local_queue != new.guard.local_queue {
        let help = format!("to use the queue `{}`, {recreate}", workload.queue.as_deref().unwrap_or_default());
        check_afresh(new, Cause::NewQueue, &accelerators, &help, cluster, report);
    } else if let Some(field) = edited_annotation(old, new) {
        let message = "flavorguard based the stored node affinity on the old value of this annotation and cannot change it now, so the pods would not follow the new value";
        report.at(field, message, recreate);
    } else if let Some(AcceleratorChange { request, is_added, .. }) = accelerators.first() {
        let help = format!("to {} {request}, {recreate}", if *is_added { "add" } else { "drop" });
        check_afresh(new, Cause::Accelerators, &accelerators, &help, cluster, report);
    } else {
        let help = format!("keep the expressions that flavorguard added, or {recreate}");
        check_terms(new, Some(old), &help, cluster.catalog(), report);
    }
}

/// Why other baselines or flavors may apply to a workload after an update.
#[derive(Clone, Copy, PartialEq)]
enum Cause {
    NewQueue,
    Accelerators,
}

/// Checks that the stored affinity is right for the workload as it now is, with no allowance for what it was before.
fn check_afresh(
    placement: &Placement<'_>,
    cause: Cause,
    accelerators: &[AcceleratorChange<'_>],
    help: &str,
    cluster: &Snapshot,
    report: &mut Reporter<'_>,
) {
    missing_queue::check(placement, cluster, report);
    check_terms(placement, None, help, cluster.catalog(), report);
    for placed in placement.pod_sets.iter().filter(|_| placement.is_checked()) {
        let field = match cause {
            Cause::NewQueue => placement.guard.workload.queue_path(),
            Cause::Accelerators => placed.pod_set.terms_path(),
        };
        let (pods, name) = (pods(placement, placed), &placed.pod_set.name);
        let harms: Vec<String> =
            placed.requested().filter_map(|group| stranding(placed, group, cause, cluster)).collect();
        for harm in &harms {
            report.at(field.clone(), format!("the node affinity of {pods} {harm}"), help).involving([name.clone()]);
        }

        if harms.is_empty()
            && whole_gpus_requested(placed.pod_set).is_empty()
            && placed.is_kept_to_gpu_nodes(cluster.catalog())
        {
            let message = format!(
                "the node affinity of {pods} still requires nodes with GPUs, although they no longer request any, so they could hold quota and never be scheduled"
            );
            report.at(placed.pod_set.terms_path(), message, help).involving([name.clone()]);
        }

        let mut added = accelerators.iter().filter(|change| change.is_added && change.pod_set.name == *name);
        if harms.is_empty() && added.any(|change| placed.may_be_kept_from(change.request, cluster.catalog())) {
            let message = format!(
                "the node affinity of {pods} lists machines that were chosen for their CPUs. If none of those has the accelerator, they will hold quota and never be scheduled"
            );
            report.at(placed.pod_set.terms_path(), message, help).involving([name.clone()]).warn_only();
        }
    }
}

/// How the stored affinity is certain to strand the pods in a resource group, as the end of a sentence about it.
fn stranding(
    placed: &PodSetPlacement<'_>,
    group: &GroupCandidates<'_>,
    cause: Cause,
    cluster: &Snapshot,
) -> Option<String> {
    let terms = &placed.pod_set.terms;
    let reachable = || group.candidates.iter().filter(|candidate| candidate.is_reachable(terms));
    if let Some(flavor) = reachable().find(|one| one.is_open() && placed.excludes_all_of(one, terms, cluster.catalog()))
    {
        return Some(format!(
            "allows none of the machines of flavor `{}`, so Kueue could admit it where it cannot be scheduled",
            flavor.name()
        ));
    }
    if *terms == placed.own_terms || reachable().next().is_some() {
        return None;
    }
    match cause {
        Cause::NewQueue => Some("rules out every flavor of the new queue, so it would wait for ever".to_owned()),
        // If the pods' own selectors or a taint close every flavor, our affinity is not to blame.
        Cause::Accelerators if group.candidates.iter().all(|flavor| flavor.mismatch.is_some()) => None,
        Cause::Accelerators => {
            let resources = listed(&group.resource_group.covered_resources, "and");
            Some(format!("rules out every flavor that has {resources}, so it would wait for ever"))
        }
    }
}

/// The annotation of ours whose edit changes which machines or flavors a pod set may use, if there is one. A new
/// spelling changes neither, and nor does an edit to a baseline that stays under a higher one.
fn edited_annotation(old: &Placement<'_>, new: &Placement<'_>) -> Option<FieldPath> {
    let allowed = |placed: &PodSetPlacement<'_>| -> Vec<bool> {
        placed.candidates().map(|candidate| candidate.acceptability != Acceptability::NotAllowed).collect()
    };
    let edited_key =
        |before: &Labels, after: &Labels| OF_PLACEMENT.into_iter().find(|key| before.get(key) != after.get(key));
    new.pod_sets.iter().find_map(|placed| {
        let before = same_pod_set(old, placed)?;
        let has_same_gpus = before.gpu_baseline.filter == placed.gpu_baseline.filter;
        if before.baseline.filter == placed.baseline.filter && has_same_gpus && allowed(before) == allowed(placed) {
            return None;
        }
        if let Some(key) = edited_key(&old.guard.workload.annotations, &new.guard.workload.annotations) {
            return Some(new.guard.workload.annotation_path(key));
        }
        let key = edited_key(&before.pod_set.annotations, &placed.pod_set.annotations)?;
        Some(placed.pod_set.annotations_path.clone().key(key))
    })
}
