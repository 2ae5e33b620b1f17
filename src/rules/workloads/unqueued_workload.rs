//! The workload names a queue, and Kueue will not hold it to that queue's quota.

use crate::finding::Severity;
use crate::k8s::FieldPath;
use crate::kueue::{DEFAULT_LOCAL_QUEUE, QUEUE_LABEL};
use crate::placement::PodSetPlacement;
use crate::rules::engine::workload::{Stage, WorkloadContext};
use crate::rules::{Check, Reporter, Rule, RuleFamily};
use crate::snapshot::Snapshot;
use crate::text::listed;
use crate::workload::QueueName;

pub const RULE: Rule = Rule {
    id: "unqueued-workload",
    family: RuleFamily::Workloads,
    severity: Severity::Warn,
    fixed: false,
    summary: "The workload names a queue, and Kueue will not hold it to that queue's quota",
    docs: include_str!("unqueued_workload.md"),
    checks: &[Check::Workload(check_queue_name), Check::Workload(check_requests), Check::Workload(check_inherited)],
};

fn check_queue_name(context: &WorkloadContext<'_>, cluster: &Snapshot, report: &mut Reporter<'_>) {
    if !matches!(context.stage, Stage::Create | Stage::AnnotationsOnly) {
        return;
    }
    let guard = &context.placement.guard;
    let (kind, names) = (guard.workload.kind, &guard.workload.queue_names);
    // A label settles the matter, unless it is the one that Kueue gives to a workload that has none.
    if names.read.as_ref().is_some_and(|read| read.name != DEFAULT_LOCAL_QUEUE) {
        return;
    }
    let (QueueName { name, field }, cause) = match (&names.annotated, &names.on_parent) {
        (Some(annotated), _) => (annotated, "Kueue v0.15 and later read the queue's name only from a label".to_owned()),
        (None, Some(on_parent)) => (on_parent, format!("a {} does not pass this on", kind.name)),
        (None, None) => return,
    };
    let subject = match kind.queued_children {
        Some(children) => format!("its {children}"),
        None => format!("this {}", kind.name),
    };
    let has_default = cluster.local_queue(&guard.workload.namespace, DEFAULT_LOCAL_QUEUE).is_some();
    let harm = match (has_default, name == DEFAULT_LOCAL_QUEUE) {
        (true, true) => return,
        (true, false) => format!("go to LocalQueue `{DEFAULT_LOCAL_QUEUE}` and not to `{name}`"),
        (false, _) => format!("start at once, outside the quota of `{name}`"),
    };
    let labels = match kind.queue_label_reaches_template {
        true => FieldPath::new("metadata.labels"),
        false => guard.workload.metadata_path.clone().key("labels"),
    };
    report.at(field.clone(), format!("{cause}, so {subject} will {harm}"), format!("move {QUEUE_LABEL} to {labels}"));
}

fn check_requests(context: &WorkloadContext<'_>, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let Some(placement) = context.created() else { return };
    let workload = placement.guard.workload;
    let Some(queue) = placement.guard.queue() else { return };
    // Every Pod of a namespace falls into its default queue, even one from `kubectl run` that was never meant for it.
    let is_default = placement.guard.local_queue.is_some_and(|name| name == DEFAULT_LOCAL_QUEUE);
    let is_bystander =
        is_default && (workload.kind.kueue_decides_if_managed || workload.kind.queue_label_reaches_template);
    let is_one_of_a_group = workload.joins.as_ref().is_some_and(|joins| joins.member.is_some());
    let counts_pods = queue.resource_groups.iter().any(|group| group.covers("pods"));
    let asks_for_nothing = |placed: &PodSetPlacement<'_>| {
        !placed.pod_set.claims_devices && !placed.pod_set.requests.iter().any(|(_, amount)| amount.is_positive())
    };
    if is_bystander
        || is_one_of_a_group
        || counts_pods
        || !workload.unreachable.is_empty()
        || !placement.pod_sets.iter().all(asks_for_nothing)
        || placement.pod_sets.iter().any(|placed| placed.lacks_request_for_topology(queue, cluster))
    {
        return;
    }
    let Some(first) = workload.pod_sets.first() else { return };
    let message = format!(
        "its pods request nothing, so unless a LimitRange gives them requests, Kueue admits them at once and counts nothing against ClusterQueue {}",
        queue.metadata.name
    );
    report.at(first.path.clone(), message, "request the cpu and memory that the pods need");
}

/// Trainer 2.3 merges `resourcesPerNode` into the runtime's resources. Earlier releases replace them, and so does the
/// copy of Trainer from which Kueue builds its Workload.
fn check_inherited(context: &WorkloadContext<'_>, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let Some(placement) = context.created().filter(|placement| placement.guard.queue().is_some()) else { return };
    let inherited = &placement.guard.workload.inherited_resources;
    let accelerators: Vec<_> = inherited.iter().filter(|name| cluster.settings().is_accelerator(name)).collect();
    if accelerators.is_empty() {
        return;
    }
    let names = listed(accelerators, "and");
    let message = format!(
        "this leaves out the runtime's {names}, which Kueue v0.19 and earlier then do not count. With Trainer 2.3 the pods still ask for it, and may get a flavor that has none; with earlier Trainers they run without it, under no admin's baseline"
    );
    let help = format!("repeat {names} here, or use a runtime that does not ask for it");
    report.at(FieldPath::new("spec.trainer.resourcesPerNode"), message, help);
}
