//! The workload names a queue, and Kueue will not hold it to that queue's quota.

use std::collections::BTreeSet;

use crate::finding::Severity;
use crate::k8s::{FieldPath, Name};
use crate::kueue::{Configuration, DEFAULT_LOCAL_QUEUE, QUEUE_LABEL};
use crate::placement::PodSetPlacement;
use crate::rules::engine::workload::{Stage, WorkloadContext};
use crate::rules::{Check, Reporter, Rule, RuleFamily};
use crate::snapshot::{Kind, Snapshot, Unmanaged};
use crate::text::listed;
use crate::workload::{QueueName, WorkloadKind};

pub const RULE: Rule = Rule {
    id: "unqueued-workload",
    family: RuleFamily::Workloads,
    severity: Severity::Warn,
    fixed: false,
    summary: "The workload names a queue, but Kueue will not count it against that queue's quota",
    docs: include_str!("unqueued_workload.md"),
    checks: &[
        Check::Workload(check_managed),
        Check::Workload(check_queue_name),
        Check::Workload(check_requests),
        Check::Workload(check_inherited),
    ],
};

fn check_managed(context: &WorkloadContext<'_>, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let workload = context.placement.guard.workload;
    if !matches!(context.stage, Stage::Create | Stage::AnnotationsOnly | Stage::Stored) {
        return;
    }
    let (Some(QueueName { name, field }), Some(unmanaged)) = (&workload.queue_names.read, cluster.unmanaged(workload))
    else {
        return;
    };
    let (kind, namespace) = (workload.kind, &workload.namespace);
    let (cause, fix) = match unmanaged {
        Unmanaged::IntegrationOff => (
            format!("Kueue's Configuration does not have the integration {}", kind.integration()),
            format!("ask an admin to add {} to integrations.frameworks and restart Kueue", kind.integration()),
        ),
        Unmanaged::NamespaceLeftOut => (
            match cluster.knows(Kind::Configuration) {
                true => format!("Kueue's managedJobsNamespaceSelector leaves out namespace {namespace}"),
                false => format!("Kueue is likely to leave out namespace {namespace}, as it does by default"),
            },
            "use a namespace that Kueue manages, or ask an admin to have managedJobsNamespaceSelector select this one"
                .to_owned(),
        ),
    };
    // In a namespace that it leaves out, Kueue's webhook still suspends a job that names a queue, if it is called there.
    let harm = match (workload.is_suspended, unmanaged) {
        (true, _) => "stay suspended for ever".to_owned(),
        (false, Unmanaged::NamespaceLeftOut) if !kind.kueue_decides_if_managed => {
            format!("either be held back for ever or run outside the quota of `{name}`")
        }
        (false, _) => format!("run outside the quota of `{name}`"),
    };
    let message = format!("{cause}, so {} will get no Workload and {harm}", subject(kind));
    report.at(field.clone(), message, fix).about("unmanaged").warn_only();
}

/// The object or objects that Kueue would queue.
fn subject(kind: &WorkloadKind) -> String {
    match kind.queued_children {
        Some(children) => format!("its {children}"),
        None => format!("this {}", kind.name),
    }
}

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
        (None, Some(on_parent)) => (on_parent, format!("a {} does not pass this on to what it creates", kind.name)),
        (None, None) => return,
    };
    let subject = subject(kind);
    let has_default = cluster.local_queue(&guard.workload.namespace, DEFAULT_LOCAL_QUEUE).is_some();
    let harm = match (has_default, name == DEFAULT_LOCAL_QUEUE) {
        (true, true) => return,
        (true, false) => format!("go to LocalQueue `{DEFAULT_LOCAL_QUEUE}` and not to `{name}`"),
        (false, _) if cluster.manages_without_queue_name(guard.workload) => {
            "be held back, with no queue to admit it".to_owned()
        }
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
    let is_bystander = is_default && workload.kind.is_counted_by_pod();
    let is_one_of_a_group = workload.joins.as_ref().is_some_and(|joins| joins.member.is_some());
    let counts_pods = queue.resource_groups.iter().any(|group| group.covers("pods"));
    let ignores_uncovered = cluster.kueue_configuration().is_some_and(Configuration::ignores_uncovered_resources);
    let is_charged =
        |resource: &Name| !ignores_uncovered || queue.resource_groups.iter().any(|group| group.covers(resource));
    let costs_nothing = |placed: &PodSetPlacement<'_>| {
        !placed.pod_set.claims_devices && !placed.pod_set.quota_requests().keys().any(is_charged)
    };
    if is_bystander
        || is_one_of_a_group
        || counts_pods
        || !workload.unreachable.is_empty()
        || !placement.pod_sets.iter().all(costs_nothing)
        || placement.pod_sets.iter().any(|placed| placed.lacks_request_for_topology(queue, cluster))
        || cluster.unmanaged(workload).is_some()
    {
        return;
    }
    let Some(first) = workload.pod_sets.first() else { return };
    let harm = format!("admits them at once and counts nothing against ClusterQueue {}", queue.metadata.name);
    let uncounted: BTreeSet<&Name> = workload.pod_sets.iter().flat_map(|pod_set| pod_set.requests.keys()).collect();
    if uncounted.is_empty() {
        let unless = if cluster.knows(Kind::LimitRange) { "" } else { "unless a LimitRange gives them requests, " };
        let message = format!("its pods request nothing, so {unless}Kueue {harm}");
        report.at(first.path.clone(), message, "request the cpu and memory that the pods need");
    } else {
        let names = listed(uncounted, "and");
        let message =
            format!("its pods request only {names}, which Kueue's Configuration excludes from quota, so Kueue {harm}");
        let covered = queue.resource_groups.iter().flat_map(|group| &group.covered_resources);
        let covered =
            covered.filter(|resource| cluster.kueue_configuration().is_some_and(|known| known.counts(resource)));
        let help = match listed(covered, "or") {
            covered if covered.is_empty() => "use a queue that covers a resource which Kueue counts".to_owned(),
            covered => format!("request the {covered} that the pods need, or use another queue"),
        };
        report.at(first.path.clone(), message, help).about("uncounted").warn_only();
    }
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
        "this field leaves out the {names} that the runtime requests, so Kueue v0.19 and earlier do not count it. With Trainer 2.3 the pods still request it, and may get a flavor that has none. With an earlier Trainer they run without it, and the baselines that admins have set do not apply to them"
    );
    let help = format!("repeat {names} here, or use a runtime that does not ask for it");
    report.at(FieldPath::new("spec.trainer.resourcesPerNode"), message, help);
}
