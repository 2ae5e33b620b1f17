//! Judging and mutating workloads: which object is ours to guard, and at what stage of its life.

use serde_json::Value;

use super::objects::{queue_lacks_reference, queue_references, ratchet};
use super::{Decision, Operation, Review};
use crate::finding::{Finding, Severity};
use crate::k8s::ParseError;
use crate::kueue::{DEFAULT_LOCAL_QUEUE, MULTIKUEUE_ORIGIN_LABEL};
use crate::placement::{self, Placement, QueueLookup};
use crate::rules::{self, Stage, WorkloadContext};
use crate::snapshot::{Key, Kind, Object, Snapshot};
use crate::workload::{Owner, OwnerRef, PodSet, Role, RuntimeRef, Workload, WorkloadKind};

/// A workload from a file, after both webhooks.
pub struct Submitted {
    /// As the cluster would store it. None if that is as it was written.
    pub mutated: Option<Value>,
    pub findings: Vec<Finding>,
}

/// Reads a workload that is in a file, or stored. `namespace` is used if it names none.
pub fn read_workload(
    kind: &'static WorkloadKind,
    json: &str,
    namespace: &str,
    cluster: &Snapshot,
) -> Result<Workload, ParseError> {
    Workload::parse(kind, json, namespace, |runtime, namespace| {
        match cluster.get(&runtime_key(runtime, namespace))? {
            Object::Runtime(_, runtime) => Some(runtime),
            _ => None,
        }
    })
}

/// Gives a workload that names no queue the default one, as Kueue's webhook does when it is created.
pub fn default_queue(workload: &mut Workload, cluster: &Snapshot) {
    let eligible = workload.queue.is_none() && workload.kind.role != Role::Workload && workload.controller().is_none();
    if eligible && cluster.local_queue(&workload.namespace, DEFAULT_LOCAL_QUEUE).is_some() {
        workload.queue = Some(DEFAULT_LOCAL_QUEUE.into());
    }
}

/// What creating this workload would come to. A Deployment or CronJob is left as it is, and judged by its children.
pub fn submit(
    kind: &'static WorkloadKind,
    json: &str,
    namespace: &str,
    cluster: &Snapshot,
) -> Result<Submitted, ParseError> {
    let mut workload = read_workload(kind, json, namespace, cluster)?;
    default_queue(&mut workload, cluster);
    let placement = Placement::decide(&workload, cluster);
    if is_left_alone(&placement, cluster) {
        return Ok(Submitted { mutated: None, findings: creation_findings(&workload, cluster) });
    }
    let edit = placement::inject(&placement);
    let patch = edit.patch(&workload, false).filter(|_| !matches!(kind.role, Role::Parent(_)));
    let mutated = patch.and_then(|patch| patched(json, &patch));
    let mut stored = edit.applied_to(&workload);
    // The lists that a TrainJob lacked are there now.
    stored.trainer = None;
    Ok(Submitted { mutated, findings: creation_findings(&stored, cluster) })
}

/// Whether a workload that is already stored has the affinity that today's baselines and flavors need.
pub fn stored_findings(workload: &Workload, cluster: &Snapshot) -> Vec<Finding> {
    match workload.kind.role {
        _ if has_queued_owner(workload, cluster) => Vec::new(),
        Role::Parent(_) => Vec::new(),
        Role::Workload if !workload.owners.is_empty() => creation_findings(workload, cluster),
        _ => findings(workload, Stage::Stored, cluster),
    }
}

pub(super) fn patched(json: &str, patch: &[u8]) -> Option<Value> {
    let (mut document, patch): (Value, json_patch::Patch) =
        (serde_json::from_str(json).ok()?, serde_json::from_slice(patch).ok()?);
    json_patch::patch(&mut document, &patch).ok()?;
    Some(document)
}

pub(super) fn mutate(kind: &'static WorkloadKind, review: &Review, cluster: &Snapshot) -> Decision {
    // What cannot be read is the validator's to refuse.
    let Some(Ok(workload)) = reviewed(kind, review, cluster).filter(|_| !matches!(kind.role, Role::Parent(_))) else {
        return Decision::default();
    };
    if review.operation == Operation::Update {
        let patch =
            old(kind, review, cluster).and_then(|old| placement::restore(&old, &workload).patch(&workload, true));
        return Decision { patch, needs_live_read: lacks_runtime(&workload, cluster), ..Decision::default() };
    }
    let placement = Placement::decide(&workload, cluster);
    let left_alone = is_managers_copy(&workload, review, cluster) || is_left_alone(&placement, cluster);
    let patch = if left_alone { None } else { placement::inject(&placement).patch(&workload, true) };
    // A child is patched only once we know that its owner is not queued.
    let needs_live_read = lacks_reference(&workload, cluster) || (patch.is_some() && workload.controller().is_some());
    Decision { patch, needs_live_read, ..Decision::default() }
}

pub(super) fn validate(kind: &'static WorkloadKind, review: &Review, cluster: &Snapshot) -> Decision {
    let workload = match reviewed(kind, review, cluster) {
        Some(Ok(workload)) => workload,
        Some(Err(error)) if review.operation == Operation::Create || old(kind, review, cluster).is_some() => {
            return Decision { findings: vec![rules::unreadable(review.reference(), &error)], ..Decision::default() };
        }
        _ => return Decision::default(),
    };
    let mut findings = match old(kind, review, cluster) {
        Some(old) if !differs(&old, &workload) => return Decision::default(),
        Some(old) => update_findings(&old, &workload, cluster),
        None if matches!(kind.role, Role::Parent(_)) => findings(&workload, Stage::Parent, cluster),
        None => creation_findings(&workload, cluster),
    };
    if is_managers_copy(&workload, review, cluster) {
        findings.iter_mut().for_each(|finding| finding.severity = Severity::Warn);
    }
    Decision { findings, patch: None, needs_live_read: lacks_reference(&workload, cluster) }
}

pub(super) fn references(kind: &'static WorkloadKind, review: &Review, cluster: &Snapshot) -> Vec<Key> {
    reviewed(kind, review, cluster)
        .and_then(Result::ok)
        .map(|workload| workload_references(&workload, cluster))
        .unwrap_or_default()
}

/// What the verdict on `workload` rests on, as far as `cluster` shows.
fn workload_references(workload: &Workload, cluster: &Snapshot) -> Vec<Key> {
    let key = |kind, name: &str| Key::new(kind, Some(&workload.namespace), name);
    let mut keys: Vec<Key> = ancestors(workload, cluster).map(|(key, _)| key).collect();
    keys.extend(workload.trainer.as_ref().map(|(runtime, _)| runtime_key(runtime, &workload.namespace)));
    if let Some(name) = &workload.queue {
        keys.extend([key(Kind::LocalQueue, name), key(Kind::Namespace, &workload.namespace)]);
        let local = cluster.local_queue(&workload.namespace, name);
        keys.extend(local.map(|local| key(Kind::ClusterQueue, &local.spec.cluster_queue)));
    }
    keys.extend(
        QueueLookup::of(workload, cluster).queue().into_iter().flat_map(|queue| queue_references(queue, cluster)),
    );
    keys
}

fn reviewed(kind: &'static WorkloadKind, review: &Review, cluster: &Snapshot) -> Option<Result<Workload, ParseError>> {
    let json = review.object().filter(|_| matches!(review.operation, Operation::Create | Operation::Update))?;
    let mut workload = read_workload(kind, json, review.namespace(), cluster);
    // Kueue's webhook has normally labelled it by now. A Pod that it passed over is one that it does not manage.
    if let (Ok(workload), Operation::Create, true) = (&mut workload, review.operation, kind.name != "Pod") {
        default_queue(workload, cluster);
    }
    Some(workload)
}

fn old(kind: &'static WorkloadKind, review: &Review, cluster: &Snapshot) -> Option<Workload> {
    read_workload(
        kind,
        review.old_object().filter(|_| review.operation == Operation::Update)?,
        review.namespace(),
        cluster,
    )
    .ok()
}

fn findings(workload: &Workload, stage: Stage<'_>, cluster: &Snapshot) -> Vec<Finding> {
    rules::workload_findings(&WorkloadContext { placement: &Placement::decide(workload, cluster), stage }, cluster)
}

fn creation_findings(workload: &Workload, cluster: &Snapshot) -> Vec<Finding> {
    let is_known = |owner: &OwnerRef| WorkloadKind::of(&owner.api_version, &owner.kind).is_some();
    match workload.kind.role {
        Role::Workload if workload.owners.iter().any(is_known) => Vec::new(),
        Role::Workload if !workload.owners.is_empty() => findings(workload, Stage::UnknownOwner, cluster),
        _ if has_queued_owner(workload, cluster) => Vec::new(),
        _ => findings(workload, Stage::Create, cluster),
    }
}

fn update_findings(old: &Workload, new: &Workload, cluster: &Snapshot) -> Vec<Finding> {
    // An owner that an update adds excuses nothing.
    let was_owned = old.owners == new.owners && (has_queued_owner(new, cluster) || is_owned_workload(new));
    if was_owned {
        return Vec::new();
    }
    let before = Placement::decide(old, cluster);
    let stage = if matches!(new.kind.role, Role::Parent(_)) { Stage::Parent } else { Stage::Update(&before) };
    let mut found = findings(new, stage, cluster);
    if found.iter().any(|finding| finding.severity == Severity::Deny) {
        ratchet(
            &mut found,
            &rules::workload_findings(&WorkloadContext { placement: &before, stage: Stage::Parent }, cluster),
        );
    }
    found
}

/// Whether an update touches anything that we guard: the queue, the required affinity or our annotations.
fn differs(old: &Workload, new: &Workload) -> bool {
    let guarded = |set: &PodSet| (set.name.clone(), set.terms.clone());
    old.queue != new.queue
        || old.parent_annotations != new.parent_annotations
        || !old.all_annotations().eq(new.all_annotations())
        || !old.pod_sets.iter().map(guarded).eq(new.pod_sets.iter().map(guarded))
}

/// A child that its parent has guarded, or would have.
fn is_left_alone(placement: &Placement<'_>, cluster: &Snapshot) -> bool {
    let workload = placement.workload;
    is_owned_workload(workload)
        || has_queued_owner(workload, cluster)
        || (workload.owners.iter().any(|owner| owner.controller) && placement.is_met(cluster))
}

fn is_owned_workload(workload: &Workload) -> bool {
    workload.kind.role == Role::Workload && !workload.owners.is_empty()
}

fn has_queued_owner(workload: &Workload, cluster: &Snapshot) -> bool {
    ancestors(workload, cluster).any(|(_, owner)| owner.is_some_and(|owner| owner.queued))
}

/// Its controller, that one's, and so on until one is queued or is not in `cluster`. A reference alone proves nothing:
/// the owner must exist, with that uid.
fn ancestors<'a>(workload: &'a Workload, cluster: &'a Snapshot) -> impl Iterator<Item = (Key, Option<&'a Owner>)> {
    // From a LeaderWorkerSet's worker up to an AppWrapper around it.
    const DEEPEST: usize = 5;
    let find = |kind, reference: &OwnerRef| {
        let key = Key::new(Kind::Workload(kind), Some(&workload.namespace), &reference.name);
        match cluster.get(&key) {
            Some(Object::Owner(_, owner)) if owner.uid == reference.uid => (key, Some(&**owner)),
            _ => (key, None),
        }
    };
    let first = workload.controller().map(|(kind, reference)| find(kind, reference));
    let above = move |(_, owner): &(Key, Option<&'a Owner>)| {
        let (kind, reference) = owner.filter(|owner| !owner.queued)?.controller.as_ref()?;
        Some(find(kind, reference))
    };
    std::iter::successors(first, above).take(DEEPEST)
}

/// Anyone can set the label, so it counts only from a user whom the admin has named.
fn is_managers_copy(workload: &Workload, review: &Review, cluster: &Snapshot) -> bool {
    workload.labels.get(MULTIKUEUE_ORIGIN_LABEL).is_some()
        && cluster.settings().multikueue_users.iter().any(|user| *user == review.user_info.username)
}

fn runtime_key(runtime: &RuntimeRef, namespace: &str) -> Key {
    Key::new(
        if runtime.namespaced { Kind::TrainingRuntime } else { Kind::ClusterTrainingRuntime },
        Some(namespace),
        &runtime.name,
    )
}

fn lacks_runtime(workload: &Workload, cluster: &Snapshot) -> bool {
    workload
        .trainer
        .as_ref()
        .is_some_and(|(runtime, _)| cluster.get(&runtime_key(runtime, &workload.namespace)).is_none())
}

fn lacks_reference(workload: &Workload, cluster: &Snapshot) -> bool {
    lacks_runtime(workload, cluster)
        || match QueueLookup::of(workload, cluster) {
            QueueLookup::Unqueued => false,
            QueueLookup::NoLocalQueue(_) | QueueLookup::NoClusterQueue(_) => true,
            QueueLookup::Queued(queue) => {
                cluster.namespace(&workload.namespace).is_none() || queue_lacks_reference(queue, cluster)
            }
        }
}
