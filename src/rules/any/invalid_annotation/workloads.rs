//! Our annotations on workloads and their templates, and a NodePool's baseline.

use std::collections::BTreeSet;

use super::{Place, check_annotations, refuse};
use crate::k8s::annotation::{ALLOWED_FLAVORS, CPU_BASELINE, CPU_FEATURES, GPU_BASELINE, OF_PLACEMENT};
use crate::k8s::{FieldPath, Labels, Name, Operator, Requirement, annotation_path, is_object_name, items};
use crate::kueue::ClusterQueue;
use crate::placement::{QueueLookup, node_pool};
use crate::rules::Reporter;
use crate::rules::engine::report::yaml_string;
use crate::rules::engine::workload::{Stage, WorkloadContext};
use crate::snapshot::{BASELINE_REQUIREMENT, NodePool, Snapshot};
use crate::text::{closest, listed, shortened};

pub fn check_workload(context: &WorkloadContext<'_>, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let placement = context.placement;
    let workload = placement.guard.workload;
    if matches!(context.stage, Stage::UnknownOwner) {
        return;
    }
    let own = (&workload.annotations, workload.metadata_path.clone().key("annotations"));
    let templates = workload.pod_sets.iter().filter(|pod_set| !pod_set.annotations.is_empty());
    for (annotations, path) in
        [own].into_iter().chain(templates.map(|set| (&set.annotations, set.annotations_path.clone())))
    {
        check_annotations(annotations, Place::Workload, &path, cluster.catalog(), placement.guard.clouds, report);
        if context.created().is_none() {
            continue;
        }
        let Some(list) = annotations.value(ALLOWED_FLAVORS) else { continue };
        match placement.guard.queue_lookup {
            QueueLookup::Queued(queue) => check_allowed(list, path.key(ALLOWED_FLAVORS), queue, cluster, report),
            // A Job's Pods inherit the annotation but not the queue label, so a workload with an owner is not warned.
            QueueLookup::Unqueued if workload.owners.is_empty() => {
                let message = "this workload names no queue, so Kueue gives it no flavor and the list has no effect";
                report
                    .at(
                        path.key(ALLOWED_FLAVORS),
                        message,
                        "add the label kueue.x-k8s.io/queue-name, or remove the annotation",
                    )
                    .warn_only();
            }
            _ => {}
        }
    }

    let is_for_children = |key: &str| OF_PLACEMENT.contains(&key);
    for key in workload.parent_annotations.keys().filter(|key| is_for_children(key)) {
        let children = workload.kind.queued_children.unwrap_or("Pods");
        let message = format!(
            "a {}'s {children} do not inherit its annotations, so they would run without this one",
            workload.kind.name
        );
        report
            .at(annotation_path(key), message, format!("move it to {}.annotations", workload.metadata_path))
            .about(key);
    }
    let others = workload.parent_annotations.iter().filter(|(key, _)| !is_for_children(key));
    let others: Labels = others.map(|(key, value)| (key.clone(), value.clone())).collect();
    check_annotations(
        &others,
        Place::Elsewhere,
        &FieldPath::new("metadata.annotations"),
        cluster.catalog(),
        placement.guard.clouds,
        report,
    );
}

/// Reports the names in `allowed-flavors` that the queue does not list. Such a name restricts nothing, so the job could
/// get any flavor of the resource group that the name was meant for.
fn check_allowed(list: &str, field: FieldPath, queue: &ClusterQueue, cluster: &Snapshot, report: &mut Reporter<'_>) {
    const MAX_REPORTED: usize = 8;
    let names = || items(list).map(str::to_ascii_lowercase).filter(|name| is_object_name(name));
    let in_queue: BTreeSet<&str> = queue.flavors().map(|flavor| flavor.name.as_str()).collect();
    let any_listed = names().any(|name| in_queue.contains(name.as_str()));
    for name in names().filter(|name| !in_queue.contains(name.as_str())).take(MAX_REPORTED) {
        let flavors = || queue.flavors().map(|flavor| flavor.name.as_str());
        let help = match closest(&name, flavors()) {
            Some(near) => format!("did you mean `{near}`?"),
            None => format!("name {}, or use a queue that has it", listed(flavors(), "or")),
        };
        let message = format!(
            "ClusterQueue {} has no flavor `{}`, so the job can never be given it",
            queue.metadata.name,
            shortened(&name, 60)
        );
        let finding = report.at(field.clone(), message, help).about(&name);
        // If the list also names a flavor of this queue, and this name is a real flavor, the manifest is probably
        // written for several queues.
        if any_listed && cluster.flavor(&name).is_some() {
            finding.warn_only();
        }
    }
}

pub fn check_pool(pool: &NodePool, cluster: &Snapshot, report: &mut Reporter<'_>) {
    if let Some((index, Err(error))) = pool.baseline(cluster.catalog()) {
        let values = pool.requirements.get(index).map(|requirement| requirement.values.join(",")).unwrap_or_default();
        refuse(
            node_pool::requirement_path(index),
            &values,
            error,
            "flavorguard cannot turn the baseline into a list of instance families for this NodePool",
            report,
        );
    }
    if let Some(baseline) = pool.metadata.annotation(CPU_BASELINE) {
        let help = requirement_for(baseline, pool, cluster);
        let message = "a NodePool takes its baseline from a requirement and not from an annotation, so this annotation does not limit its nodes";
        report.at(annotation_path(CPU_BASELINE), message, help).about(CPU_BASELINE).warn_only();
    }
    for key in [CPU_FEATURES, GPU_BASELINE].into_iter().filter(|key| pool.metadata.annotation(key).is_some()) {
        let message = format!("{key} is not read on a NodePool, so it does not limit its nodes");
        let help = "move it to a ClusterQueue, LocalQueue, Namespace or workload";
        report.at(annotation_path(key), message, help).about(key).warn_only();
    }
}

/// How to give a pool the `baseline` that its annotation names.
fn requirement_for(baseline: &str, pool: &NodePool, cluster: &Snapshot) -> String {
    let catalog = cluster.catalog();
    if pool.baseline(catalog).is_some() {
        return format!(
            "remove the annotation, since the requirement {BASELINE_REQUIREMENT} sets this pool's baseline"
        );
    }
    let requirement = Requirement::new(BASELINE_REQUIREMENT, Operator::In, items(baseline).map(Name::from));
    let values: Vec<String> = requirement.values.iter().map(|value| yaml_string(&shortened(value, 60))).collect();
    let mut mended = pool.clone();
    mended.requirements.push(requirement);
    match (mended.baseline(catalog), node_pool::families(&mended, catalog)) {
        (Some((_, Err(error))), _) => {
            format!("replace it with a requirement on {BASELINE_REQUIREMENT}, and correct its value: {error}")
        }
        (_, Some(families)) if families.is_empty() => {
            "remove the annotation, since no family that this pool's requirements allow meets it".to_owned()
        }
        _ => format!(
            "replace it with the requirement {{key: {BASELINE_REQUIREMENT}, operator: In, values: [{}]}}",
            values.join(", ")
        ),
    }
}
