//! The match condition of each workload kind, from where it keeps its pods.

use super::cel;
use super::cel::{IS_CREATE, either, field};
use super::conditions::{ANNOTATIONS, Condition};
use crate::k8s::annotation::{APPLIED, OF_PLACEMENT};
use crate::kueue::{IN_USE_FINALIZER, QUEUE_LABEL};
use crate::placement::role_hash;
use crate::workload::{Pods, ROLE_HASH, Role, WorkloadKind};

const REQUIRED: &str = "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution";
/// True if the object has no owner, or had none before the update. Adding an owner must not let an update skip review.
const HAD_NO_OWNER: &str =
    "[object, oldObject].exists(o, o != null && size(o.?metadata.?ownerReferences.orValue([])) == 0)";
const SPARK_PODS: [&str; 2] = ["spec.driver", "spec.executor"];
const PATCHED_JOBS: &str = "trainingRuntimeSpec.template.spec.replicatedJobs[]";

/// Builds the condition for one kind. All of a webhook's conditions must hold, so it is true for every other kind.
pub fn condition(kind: &WorkloadKind) -> Condition {
    // Kueue v0.14 also takes the queue from an annotation.
    let labelled = ["labels", "annotations"].map(|map| format!("o.?metadata.?{map}[?'{QUEUE_LABEL}']"));
    let test = match kind.role {
        Role::Parent(_) => {
            either(annotation_paths(kind).iter().map(|path| cel::ours_differ("object", "oldObject", path)))
        }
        Role::Queued => guarded(kind, &labelled),
        Role::Workload => {
            let guarded = guarded(kind, &[field("o", "spec.queueName")]);
            format!("{HAD_NO_OWNER} &&\n!({}) &&\n{guarded}", is_kueues_dry_run())
        }
    };
    Condition::new(kind.name, format!("request.kind.kind != '{}' || {test}", kind.name))
}

/// Builds a test for the ownerless Workload that Kueue creates as a dry run for a TrainJob. See `admission::dry_run`.
fn is_kueues_dry_run() -> String {
    let has_finalizer = cel::any("object", "metadata.finalizers[]", &|name| format!("{name} == '{IN_USE_FINALIZER}'"));
    format!("{IS_CREATE} && has(request.dryRun) && request.dryRun &&\n  {has_finalizer}")
}

/// Builds a test of whether an update changes a `role-hash` that has our suffix.
fn loses_our_role() -> String {
    let role = |root| format!("{}[?'{ROLE_HASH}'].orValue('')", field(root, ANNOTATIONS));
    let (old, new, mark, digits) = (role("oldObject"), role("object"), role_hash::MARK, role_hash::DIGITS);
    format!("{old}.matches('{mark}[0-9a-f]{{{digits}}}$') &&\n  {old} != {new}")
}

/// Builds the condition under which the creation of a Deployment or a CronJob is seen, only to warn that it names its
/// queue where Kueue does not look. Its children would not all reach us, and their warnings would reach no person.
pub fn misplaced_queue_name(kind: &WorkloadKind) -> Option<Condition> {
    let Role::Parent(child) = kind.role else { return None };
    let names_queue = |holder: &str, map: &str| {
        format!("{}[?'{QUEUE_LABEL}'].hasValue()", field("object", &format!("{holder}.metadata.{map}")))
    };
    let mut places = vec![names_queue("", "annotations"), names_queue(child, "annotations")];
    if !kind.queue_label_reaches_template {
        places.push(format!("{} &&\n  !{}", names_queue("", "labels"), names_queue(child, "labels")));
    }
    Some(Condition::new(kind.name, format!("request.kind.kind != '{}' || {}", kind.name, either(places))))
}

/// Builds a test of two things: that the workload is or was queued or annotated, and that it is new or something which
/// decides its placement has changed. `queues` are the places in an object `o` that can name its queue.
fn guarded(kind: &WorkloadKind, queues: &[String]) -> String {
    let paths = annotation_paths(kind);
    let queued = queues.iter().map(|queue| format!("{queue}.orValue('') != ''"));
    let concerns = either(queued.chain(paths.iter().map(|path| cel::any("o", path, &cel::has_ours))));

    let keys = [&OF_PLACEMENT[..], &[APPLIED]].concat().join("', '");
    let mut changes = vec![IS_CREATE.to_owned(), cel::changes("", &|_| format!("[{}]", queues.join(", ")))];
    changes.extend(paths.iter().map(|path| cel::changes(path, &|map| format!("['{keys}'].map(key, {map}[?key])"))));
    changes.extend(affinity_changes(kind));
    changes.extend(kind.forms_groups.then(loses_our_role));
    changes.extend(super::accelerators::changes(kind));
    format!("[object, oldObject].exists(o, {concerns}) && {}", either(changes))
}

fn template_paths(kind: &WorkloadKind) -> Vec<String> {
    let Pods::Templates(slots) = kind.pods else { return Vec::new() };
    slots.iter().map(|slot| format!("{}.{}", slot.each, slot.template)).collect()
}

/// Returns the path of each map in which flavorguard reads its annotations. Maps inside an AppWrapper's components are
/// left for the components' own reviews, since CEL cannot follow a path that the object itself supplies.
fn annotation_paths(kind: &WorkloadKind) -> Vec<String> {
    let mut holders = vec![String::new()];
    if let Role::Parent(child) = kind.role {
        holders.push(child.to_owned());
    }
    holders.extend(template_paths(kind));
    let mut paths: Vec<_> =
        holders.iter().map(|holder| format!("{holder}.{ANNOTATIONS}").trim_start_matches('.').to_owned()).collect();
    if matches!(kind.pods, Pods::Spark) {
        paths.extend(SPARK_PODS.map(|pod| format!("{pod}.annotations")));
    }
    // A path can come twice: a Pod is its own template, and a Deployment's template is also its child.
    paths.dedup();
    paths
}

/// Builds a test for each place where an update can change the required node affinity of the pods.
fn affinity_changes(kind: &WorkloadKind) -> Vec<String> {
    let whole = |path: String| cel::changes(&path, &str::to_owned);
    match kind.pods {
        Pods::Templates(_) => {
            template_paths(kind).iter().map(|path| whole(format!("{path}.spec.{REQUIRED}"))).collect()
        }
        Pods::Spark => SPARK_PODS.map(|pod| whole(format!("{pod}.{REQUIRED}"))).into(),
        Pods::AppWrapper => vec![whole("spec.components[].template".to_owned())],
        Pods::TrainJob => vec![
            overrides_change(
                "spec.runtimePatches",
                &format!("{PATCHED_JOBS}.name"),
                &format!("{PATCHED_JOBS}.template.spec.template.spec.{REQUIRED}"),
            ),
            overrides_change("spec.podTemplateOverrides", "targetJobs[].name", &format!("spec.{REQUIRED}")),
        ],
    }
}

/// Builds a test of whether an update changes a TrainJob's overrides in `list`. Only entries that have an affinity are
/// compared, because Kueue starts and stops a TrainJob by rewriting an entry that has none.
fn overrides_change(list: &str, targets: &str, required: &str) -> String {
    let has_affinity = cel::any("p", required, &|required| format!("{required}.hasValue()"));
    let [targets, required] = [targets, required].map(|path| cel::views("p", path, &str::to_owned));
    let summaries = format!("s.map(p, {has_affinity}, [dyn({targets}), dyn({required})])");
    cel::changes(list, &|entries| format!("{entries}.optMap(s, type(s) == list ? {summaries} : []).orValue([])"))
}
