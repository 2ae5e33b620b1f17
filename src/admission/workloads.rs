//! Mutating and validating workloads, at each stage of their life. [`Guard`] says whether one is ours to guard.

use serde_json::Value;

use super::audit_mode::{self, Refusable};
use super::known::ratchet;
use super::{Decision, Operation, Review};
use crate::finding::{Finding, Severity};
use crate::k8s::{ParseError, Term};
use crate::placement::{
    self, AcceleratorChange, Arrival, Guard, Ownership, Placement, read_workload, runtime_dependency,
};
use crate::rules::{self, Stage};
use crate::snapshot::{Key, Snapshot};
use crate::workload::{PodSet, Role, Workload, WorkloadKind};

/// A workload from a file, after both webhooks.
pub struct Submitted {
    /// The object as the cluster would store it, or None if it would be stored as it was written.
    pub mutated: Option<Value>,
    pub findings: Vec<Finding>,
}

/// What creating this workload would come to. A Deployment or CronJob is left as it is, and gets the findings that its
/// children would get.
pub fn submit(
    kind: &'static WorkloadKind,
    json: &str,
    namespace: &str,
    cluster: &Snapshot,
) -> Result<Submitted, ParseError> {
    let workload = read_workload(kind, json, namespace, cluster)?;
    let placement = Placement::decide(Guard::of(&workload, Arrival::Manifest, cluster), cluster);
    let edit = (!placement.is_left_alone(cluster)).then(|| placement::inject(&placement, cluster));
    let patch = edit.as_ref().filter(|_| !is_parent(kind)).and_then(|edit| edit.patch(&workload, false));
    let mutated = patch.and_then(|patch| patched(json, &patch));
    let stored = edit.map(|edit| once_patched(edit.applied_to(&workload)));
    let guard = Guard::of(stored.as_ref().unwrap_or(&workload), Arrival::Manifest, cluster);
    Ok(Submitted { mutated, findings: audited_creation_findings(guard, Arrival::Manifest, cluster) })
}

/// The findings on updating the workload `stored` to `applied`, after both webhooks. A Deployment or CronJob gets the
/// findings that its children would get, and is refused only for those that the update introduces.
pub fn reapply(
    kind: &'static WorkloadKind,
    applied: &str,
    stored: &str,
    namespace: &str,
    cluster: &Snapshot,
) -> Result<Vec<Finding>, ParseError> {
    let new = read_workload(kind, applied, namespace, cluster)?;
    let old = read_workload(kind, stored, namespace, cluster).ok();
    let Some(old) = old.as_ref().filter(|_| !is_parent(kind)) else {
        let mut findings = submit(kind, applied, namespace, cluster)?.findings;
        ratchet(&mut findings, &old.map(|old| foresee(&old, Arrival::Manifest, cluster).findings).unwrap_or_default());
        return Ok(findings);
    };
    let restored = once_patched(placement::restore(old, &new).applied_to(&new));
    if !changes_what_we_guard(old, &restored, cluster) {
        return Ok(Vec::new());
    }
    Ok(audited_update_findings(old, Guard::of(&restored, Arrival::Stored, cluster), Arrival::Stored, cluster))
}

/// The patch creates the lists in which a TrainJob keeps its affinity, so the rules must not find them absent.
fn once_patched(edited: Workload) -> Workload {
    Workload { trainer: None, ..edited }
}

/// What creating a workload would come to under the policies that are enforced.
pub struct Foreseen {
    /// The terms that each pod set would be stored with.
    pub terms: Vec<Vec<Term>>,
    pub findings: Vec<Finding>,
}

/// Takes a workload that has been read already through both webhooks, without building a patch.
pub fn foresee(workload: &Workload, arrival: Arrival<'_>, cluster: &Snapshot) -> Foreseen {
    let placement = Placement::decide(Guard::of(workload, arrival, cluster), cluster);
    if placement.is_left_alone(cluster) {
        let terms = workload.pod_sets.iter().map(|pod_set| pod_set.terms.clone()).collect();
        return Foreseen { terms, findings: creation_findings(placement.guard, cluster) };
    }
    let stored = once_patched(placement::inject(&placement, cluster).applied_to(workload));
    let findings = rules::workload_findings(&placement.once_applied(&stored, cluster), Stage::Create, cluster);
    Foreseen { terms: stored.pod_sets.into_iter().map(|pod_set| pod_set.terms).collect(), findings }
}

/// Whether a workload that is already stored has the affinity that today's baselines and flavors need.
pub fn stored_findings(workload: &Workload, cluster: &Snapshot) -> Vec<Finding> {
    if is_parent(workload.kind) {
        return Vec::new();
    }
    findings(Guard::of(workload, Arrival::Stored, cluster), Stage::Stored, cluster)
}

/// `json` with a JSON Patch applied to it.
pub(super) fn patched(json: &str, patch: &[u8]) -> Option<Value> {
    let mut document: Value = serde_json::from_str(json).ok()?;
    json_patch::patch(&mut document, &serde_json::from_slice::<json_patch::Patch>(patch).ok()?).ok()?;
    Some(document)
}

pub(super) fn mutate(kind: &'static WorkloadKind, review: &Review, cluster: &Snapshot) -> Decision {
    if is_parent(kind) {
        return Decision::default();
    }
    // A workload that cannot be read is left for the validating webhook to refuse.
    let Some(Ok(workload)) = new_workload(kind, review, cluster) else { return Decision::default() };
    if review.operation == Operation::Update {
        let old = old_workload(kind, review, cluster);
        let patch = old.and_then(|old| placement::restore(&old, &workload).patch(&workload, true));
        let needs_live_read = runtime_dependency(&workload).is_some_and(|runtime| cluster.lacks(&runtime));
        return Decision { patch, needs_live_read, ..Decision::default() };
    }
    let placement = Placement::decide(Guard::of(&workload, arrival(review), cluster), cluster);
    let patch = if placement.is_left_alone(cluster) {
        None
    } else {
        placement::inject(&placement, cluster).patch(&workload, true)
    };
    // A child is patched only once a live read has shown that its owner is not queued.
    let owner_is_unconfirmed = patch.is_some() && workload.controller().is_some();
    let needs_live_read = owner_is_unconfirmed || lacks_dependency(&placement.guard, cluster);
    Decision { patch, needs_live_read, unwatched: placement.guard.joined_key(), ..Decision::default() }
}

pub(super) fn validate(kind: &'static WorkloadKind, review: &Review, cluster: &Snapshot) -> Decision {
    let Some(workload) = new_workload(kind, review, cluster) else { return Decision::default() };
    let old = old_workload(kind, review, cluster);
    let workload = match workload {
        Ok(workload) => workload,
        // A workload that was stored unreadable can still be updated, for instance to lose its finalizer.
        Err(_) if review.operation == Operation::Update && old.is_none() => return Decision::default(),
        Err(error) => {
            return Decision { findings: vec![rules::unreadable(review.reference(), &error)], ..Decision::default() };
        }
    };
    if old.as_ref().is_some_and(|old| !changes_what_we_guard(old, &workload, cluster)) {
        return Decision::default();
    }

    let guard = Guard::of(&workload, arrival(review), cluster);
    let (needs_live_read, is_from_manager) = (lacks_dependency(&guard, cluster), guard.is_from_manager);
    let unwatched = guard.joined_key().filter(|_| old.is_none() && !is_parent(kind));
    let mut findings = match &old {
        Some(old) => audited_update_findings(old, guard, arrival(review), cluster),
        None if is_parent(kind) => {
            rules::workload_findings(&Placement::decide(guard, cluster), Stage::AnnotationsOnly, cluster)
        }
        None => audited_creation_findings(guard, arrival(review), cluster),
    };
    if is_from_manager {
        findings.iter_mut().for_each(|finding| finding.severity = Severity::Warn);
    }
    Decision { findings, patch: None, needs_live_read, unwatched }
}

/// The objects that the verdict on a workload's review rests on, as far as `cluster` shows.
pub(super) fn references(kind: &'static WorkloadKind, review: &Review, cluster: &Snapshot) -> Vec<Key> {
    let Some(Ok(workload)) = new_workload(kind, review, cluster) else { return Vec::new() };
    let guard = Guard::of(&workload, arrival(review), cluster);
    [guard.ancestor_keys(cluster), guard.dependencies(cluster)].concat()
}

fn lacks_dependency(guard: &Guard<'_>, cluster: &Snapshot) -> bool {
    guard.dependencies(cluster).iter().any(|key| cluster.lacks(key))
}

/// Whether objects of this kind are never changed, because Kueue queues their children.
fn is_parent(kind: &WorkloadKind) -> bool {
    matches!(kind.role, Role::Parent(_))
}

fn arrival(review: &Review) -> Arrival<'_> {
    let user = &review.user_info.username;
    if review.operation == Operation::Update { Arrival::Update { user } } else { Arrival::Create { user } }
}

/// The workload that a review creates, or updates to. None for any other operation.
fn new_workload(
    kind: &'static WorkloadKind,
    review: &Review,
    cluster: &Snapshot,
) -> Option<Result<Workload, ParseError>> {
    let json = review.object().filter(|_| matches!(review.operation, Operation::Create | Operation::Update))?;
    Some(read_workload(kind, json, review.namespace(), cluster))
}

/// The stored workload that a review updates, if it can be read.
fn old_workload(kind: &'static WorkloadKind, review: &Review, cluster: &Snapshot) -> Option<Workload> {
    let json = review.old_object().filter(|_| review.operation == Operation::Update)?;
    read_workload(kind, json, review.namespace(), cluster).ok()
}

/// The findings on a new workload that has been mutated, followed by the warnings of the policies that only audit.
fn audited_creation_findings(guard: Guard<'_>, arrival: Arrival<'_>, cluster: &Snapshot) -> Vec<Finding> {
    let (workload, queue, is_from_manager) = (guard.workload, guard.queue(), guard.is_from_manager);
    let mut findings = creation_findings(guard, cluster);
    // A policy neither changes nor refuses the copy that a MultiKueue manager sends.
    if is_from_manager {
        return findings;
    }
    audit_mode::add_warnings(&mut findings, queue, Refusable::NewObject, cluster, |policy, enforcing| {
        let Foreseen { terms, mut findings } = foresee(workload, arrival, enforcing);
        let has_other_affinity = !terms.iter().eq(workload.pod_sets.iter().map(|pod_set| &pod_set.terms));
        if has_other_affinity && findings.iter().all(|finding| finding.severity != Severity::Deny) {
            let placement = Placement::decide(Guard::of(workload, arrival, enforcing), enforcing);
            findings.extend(rules::workload_findings(&placement, Stage::Audited(policy), enforcing));
        }
        findings
    });
    findings
}

/// The findings on an update, followed by the warnings of the policies that only audit.
fn audited_update_findings(old: &Workload, guard: Guard<'_>, arrival: Arrival<'_>, cluster: &Snapshot) -> Vec<Finding> {
    let (workload, queue, is_from_manager) = (guard.workload, guard.queue(), guard.is_from_manager);
    let mut findings = update_findings(old, guard, cluster);
    if is_from_manager {
        return findings;
    }
    audit_mode::add_warnings(&mut findings, queue, Refusable::Update, cluster, |_, enforcing| {
        update_findings(old, Guard::of(workload, arrival, enforcing), enforcing)
    });
    findings
}

fn creation_findings(guard: Guard<'_>, cluster: &Snapshot) -> Vec<Finding> {
    findings(guard, Stage::Create, cluster)
}

/// The findings on a workload at `stage`, unless an owner that we guard answers for it.
fn findings(guard: Guard<'_>, stage: Stage<'_>, cluster: &Snapshot) -> Vec<Finding> {
    let stage = match guard.ownership {
        Ownership::Independent => stage,
        Ownership::BuiltFromUnknownKind => Stage::UnknownOwner,
        Ownership::QueuedOwner(_) | Ownership::BuiltFromKnownKind => return Vec::new(),
    };
    rules::workload_findings(&Placement::decide(guard, cluster), stage, cluster)
}

fn update_findings(old: &Workload, guard: Guard<'_>, cluster: &Snapshot) -> Vec<Finding> {
    // An owner answers for a workload only if it was the owner before, or adding one would get any update past us.
    if guard.ownership != Ownership::Independent && old.owners == guard.workload.owners {
        return Vec::new();
    }
    let before = Placement::decide(Guard::of(old, Arrival::Stored, cluster), cluster);
    let stage = if is_parent(old.kind) { Stage::AnnotationsOnly } else { Stage::Update(&before) };
    let mut findings = rules::workload_findings(&Placement::decide(guard, cluster), stage, cluster);
    if findings.iter().any(|finding| finding.severity == Severity::Deny) {
        ratchet(&mut findings, &rules::workload_findings(&before, Stage::AnnotationsOnly, cluster));
    }
    findings
}

/// Whether an update touches the queue, the required affinity, our annotations or which accelerators are asked for.
fn changes_what_we_guard(old: &Workload, new: &Workload, cluster: &Snapshot) -> bool {
    let affinity = |pod_set: &PodSet| (pod_set.name.clone(), pod_set.terms.clone());
    old.queue != new.queue
        || old.parent_annotations != new.parent_annotations
        || !old.all_annotations().eq(new.all_annotations())
        || !old.pod_sets.iter().map(affinity).eq(new.pod_sets.iter().map(affinity))
        || !AcceleratorChange::between(old, new, cluster).is_empty()
}
