//! The match conditions of the workload kinds, from where each keeps its pods.

use indexmap::IndexMap;
use itertools::Itertools;

use super::cel::{IS_CREATE, NEW_AND_OLD, either, field};
use super::conditions::{ANNOTATIONS, Condition};
use super::{accelerators, cel, templates};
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

/// Builds the conditions that together cover `kinds`.
pub fn conditions(kinds: impl Iterator<Item = &'static WorkloadKind>) -> Vec<Condition> {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for kind in kinds {
        groups.entry(condition_name(kind)).or_default().push(kind);
    }
    groups.iter().map(|(name, kinds)| Condition::new(name, expression(kinds))).collect()
}

/// Returns the name of the condition that covers `kind`. Kinds share one if they differ only in where their templates are.
fn condition_name(kind: &WorkloadKind) -> &'static str {
    if kind.role != Role::Queued || kind.forms_groups || templates::slots(kind).is_empty() {
        kind.name
    } else if templates::are_unordered(kind) {
        "templates-in-a-map"
    } else {
        "templates-in-order"
    }
}

/// Builds the condition that `kinds` share. All of a webhook's conditions must hold, so it is true for every other kind.
fn expression(kinds: &[&WorkloadKind]) -> String {
    let kind = kinds[0];
    // Kueue v0.14 also takes the queue from an annotation.
    let labelled = ["labels", "annotations"].map(|map| format!("o.?metadata.?{map}[?'{QUEUE_LABEL}']"));
    let test = match kind.role {
        Role::Parent(child) => {
            either(parent_annotation_paths(kind, child).map(|path| cel::ours_differ("object", "oldObject", &path)))
        }
        Role::Queued => guarded(kinds, &labelled),
        Role::Workload => {
            let guarded = guarded(kinds, &[field("o", "spec.queueName")]);
            format!("{HAD_NO_OWNER} &&\n!({}) &&\n{guarded}", is_kueues_dry_run())
        }
    };
    let names = Vec::from_iter(kinds.iter().map(|kind| kind.name)).join("', '");
    format!("!(request.kind.kind in ['{names}']) ||\n{test}")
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
fn guarded(kinds: &[&WorkloadKind], queues: &[String]) -> String {
    let kind = kinds[0];
    let keys = [&OF_PLACEMENT[..], &[APPLIED]].concat().join("', '");
    let of_placement = |annotations: &str| format!("['{keys}'].map(key, {annotations}[?key])");

    let paths = annotation_paths(kind);
    let queued = queues.iter().map(|queue| format!("{queue}.orValue('') != ''"));
    let annotated = paths.iter().map(|path| cel::has_ours(&field("o", path)));
    let mut concerns = format!("{NEW_AND_OLD}.exists(o, {})", either(queued.chain(annotated)));

    let mut changes = vec![IS_CREATE.to_owned(), cel::changes("", &|_| format!("[{}]", queues.join(", ")))];
    changes.extend(paths.iter().map(|path| cel::changes(path, &of_placement)));
    changes.extend(affinity_changes(kind));
    changes.extend(kind.forms_groups.then(loses_our_role));
    let has_templates = !templates::slots(kind).is_empty();
    if has_templates {
        let (annotations, required) = (field("p[1]", ANNOTATIONS), field("p[1].?spec", REQUIRED));
        concerns = either([concerns, templates::any(&cel::has_ours(&annotations))]);
        changes.push(templates::change(kind, &[of_placement(&annotations), required]));
    }
    // This test costs the most to evaluate, so it comes last.
    changes.extend(accelerators::changes(kind));

    let test = format!("{concerns} && {}", either(changes));
    if has_templates { templates::bind(&templates::of(kinds), &test) } else { test }
}

/// Returns the path of each map outside a pod template in which flavorguard reads its annotations. Maps inside an
/// AppWrapper's components are left for the components' own reviews, since CEL cannot follow a path that the object
/// itself supplies.
fn annotation_paths(kind: &WorkloadKind) -> Vec<String> {
    let mut paths = vec![ANNOTATIONS.to_owned()];
    if matches!(kind.pods, Pods::Spark) {
        paths.extend(SPARK_PODS.map(|pod| format!("{pod}.annotations")));
    }
    paths
}

/// Returns the path of each map of annotations in a Deployment or a CronJob, whose children are described at `child`.
fn parent_annotation_paths(kind: &WorkloadKind, child: &str) -> impl Iterator<Item = String> {
    let templates = templates::slots(kind).iter().map(|slot| format!("{}.{}", slot.each, slot.template));
    // A Deployment's template is also its child.
    let holders = [String::new(), child.to_owned()].into_iter().chain(templates).dedup();
    holders.map(|holder| format!("{holder}.{ANNOTATIONS}"))
}

/// Builds a test for each place outside a pod template where an update can change the pods' required node affinity.
fn affinity_changes(kind: &WorkloadKind) -> Vec<String> {
    let whole = |path: String| cel::changes(&path, &str::to_owned);
    match kind.pods {
        Pods::Templates(_) if templates::is_pod(kind) => vec![whole(format!("spec.{REQUIRED}"))],
        Pods::Templates(_) => Vec::new(),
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
