//! A class or template that the workload names, and that does not exist or that Kueue cannot count.

use crate::k8s::FieldPath;
use crate::placement::Placement;
use crate::rules::Reporter;
use crate::rules::engine::workload::{Stage, WorkloadContext, pods};
use crate::rules::quota::missing_reference::fix_for;
use crate::snapshot::{ClaimFault, Key, Kind, Priority, Snapshot};
use crate::workload::Workload;

pub fn check_priority(context: &WorkloadContext<'_>, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let guard = &context.placement.guard;
    let workload = guard.workload;
    // A stored job that has started got its priority while the class existed.
    let is_waiting = matches!(context.stage, Stage::Stored) && workload.is_suspended;
    if !(is_waiting || context.created().is_some()) || guard.local_queue.is_none() {
        return;
    }
    let is_prebuilt = workload.joins.as_ref().is_some_and(|joins| joins.is_prebuilt);
    let mut reported = Vec::new();
    if let Priority::Missing(key, field) = cluster.priority_of(workload)
        && !is_prebuilt
        && (key.kind == Kind::WorkloadPriorityClass || !workload.kind.is_counted_by_pod())
    {
        let harm = format!("Kueue creates no Workload for {}, which therefore never starts", subject(workload));
        report_missing(&key, field, &harm, cluster, report);
        reported.push(key);
    }
    for class in workload.pod_sets.iter().filter_map(|pod_set| pod_set.priority_class_name()) {
        let key = Key::new(Kind::PriorityClass, None, &class.name);
        if cluster.knows(key.kind) && cluster.class_value(&key).is_none() && !reported.contains(&key) {
            report_missing(&key, class.field, PODS_REFUSED, cluster, report);
            reported.push(key);
        }
    }
}

const PODS_REFUSED: &str = "the API server refuses the pods that name it";

/// The object for which Kueue would make a Workload.
fn subject(workload: &Workload) -> String {
    match workload.kind.queued_children {
        Some(children) => format!("any of the {children} of this {}", workload.kind.name),
        None => format!("this {}", workload.kind.name),
    }
}

fn report_missing(key: &Key, field: FieldPath, harm: &str, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let exists_as = |kind| cluster.class_value(&Key::new(kind, None, &key.name)).is_some();
    let help = match key.kind {
        Kind::WorkloadPriorityClass if exists_as(Kind::PriorityClass) => {
            format!("{} is a PriorityClass, so name it in the pods' priorityClassName instead", key.name)
        }
        Kind::PriorityClass if exists_as(Kind::WorkloadPriorityClass) => {
            format!(
                "{} is a WorkloadPriorityClass, so name it in the label kueue.x-k8s.io/priority-class instead",
                key.name
            )
        }
        _ => fix_for(key, cluster),
    };
    report.at(field, format!("{key} does not exist, so {harm}"), help).about(&key.to_string()).warn_only();
}

pub fn check_runtime(placement: &Placement<'_>, cluster: &Snapshot, report: &mut Reporter<'_>) {
    for pod_set in &placement.guard.workload.pod_sets {
        let key = pod_set.runtime_class.as_ref().map(|name| Key::new(Kind::RuntimeClass, None, name));
        if let Some(key) = key.filter(|key| cluster.is_missing(key)) {
            report_missing(&key, pod_set.spec_field("runtimeClassName"), PODS_REFUSED, cluster, report);
        }
    }
}

pub fn check_claims(placement: &Placement<'_>, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let namespace = &placement.guard.workload.namespace;
    // Kueue before v0.18 ignores claims, and later releases can be told to.
    let never = if cluster.knows(Kind::Configuration) { "never admits it" } else { "will probably never admit it" };
    for placed in placement.pod_sets.iter().filter(|placed| placed.pod_set.claims_devices) {
        let pods = pods(placement, placed);
        for fault in cluster.claimed_devices(placed.pod_set, namespace).faults {
            let (problem, help) = match fault {
                ClaimFault::TurnedOff => (
                    format!("{pods} claim devices, and Kueue's Configuration turns KueueDRAIntegration off"),
                    "request the devices as resources, or ask an admin to turn that feature gate on".to_owned(),
                ),
                ClaimFault::SharedClaim(claim) => (
                    format!("{pods} name the ResourceClaim {claim}, and Kueue counts only claims from a template"),
                    "put the claim's spec in a ResourceClaimTemplate, and name that in resourceClaimTemplateName"
                        .to_owned(),
                ),
                ClaimFault::MissingTemplate(template) => {
                    let key = Key::new(Kind::ResourceClaimTemplate, Some(namespace), template);
                    (format!("{key} does not exist"), fix_for(&key, cluster))
                }
                ClaimFault::Unsupported { template, field } => (
                    format!("ResourceClaimTemplate {template} uses `{field}`, which Kueue cannot count"),
                    "ask for an exact count of one DeviceClass in each of the template's requests".to_owned(),
                ),
                ClaimFault::UnmappedClass { template, class } => (
                    format!(
                        "ResourceClaimTemplate {template} asks for DeviceClass {class}, which Kueue's Configuration maps to no resource"
                    ),
                    format!("ask an admin to add {class} to resources.deviceClassMappings"),
                ),
            };
            let field = placed.pod_set.spec_field("resourceClaims");
            let finding = report.at(field, format!("{problem}, so Kueue {never}"), help);
            finding.involving([placed.pod_set.name.clone()]).about(&problem).warn_only();
        }
    }
}
