//! Turning a decision into a JSON Patch on the raw object. The API server refuses the request over a bad path, so
//! every path here starts from what the document is known to have.

use json_patch::jsonptr::PointerBuf;
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::json;

use super::applied::{Applied, combine};
use super::limits::UpdateBudget;
use super::{Acceptability, Guard, Placement, PodSetPlacement, role_hash};
use crate::k8s::{FieldPath, Labels, Name, Segment, Term, annotation};
use crate::snapshot::{Snapshot, SourcedBaseline};
use crate::workload::{AFFINITY_KEYS, Joins, PodSet, ROLE_HASH, Workload};

/// The terms that each pod set should have, and the `applied` annotation to go with them.
#[derive(Debug)]
pub struct Edit {
    terms: Vec<Vec<Term>>,
    applied: Option<String>,
    /// The `role-hash` that a Pod in a group should have. None leaves it as it is.
    role: Option<Name>,
}

/// The edit for a new workload. The requirements that an incoming `applied` annotation lists are removed, and today's
/// decision takes their place.
pub fn inject(placement: &Placement<'_>, cluster: &Snapshot) -> Edit {
    let mut applied = Applied::default();
    let had_record = placement.guard.workload.annotations.get(annotation::APPLIED).is_some();
    let terms = placement.pod_sets.iter().map(|placed| {
        let restricted = placed.candidates().any(|candidate| candidate.acceptability == Acceptability::NotAllowed);
        let cpu =
            placed.baseline.sources.iter().map(|SourcedBaseline { baseline, source }| (baseline.to_string(), source));
        let gpu = placed.gpu_baseline.sources.iter().map(|(baseline, source)| (format!("GPU {baseline}"), source));
        let baselines = cpu.chain(gpu).map(|(baseline, source)| {
            // The workload is not named, because a generated name is not known yet and a copy has another name.
            if source.kind == placement.guard.workload.kind.name {
                format!("{baseline} from the {}", source.kind)
            } else {
                format!("{baseline} from {source}")
            }
        });
        applied.record(
            &placed.pod_set.name,
            &placed.alternatives,
            baselines.chain(restricted.then(|| "allowed-flavors".to_owned())),
        );
        // If the user's own terms already keep to `allowed-flavors`, we add nothing. The terms are still rewritten,
        // because an empty term among them would let Kueue pick any flavor.
        if placed.alternatives.is_empty() && !had_record && !restricted {
            placed.pod_set.terms.clone()
        } else {
            placed.guarded_terms()
        }
    });
    Edit { terms: terms.collect(), applied: applied.into_text(), role: role_hash::for_new_pod(placement, cluster) }
}

/// The edit for an update, which puts our stored requirements back. Applying a manifest again replaces the whole list of
/// terms, which would otherwise strip a waiting job of its affinity and fail on a running one.
pub fn restore(old: &Workload, new: &Workload) -> Edit {
    let (stored, incoming) = (Applied::read(&old.annotations), Applied::read(&new.annotations));
    let restricted = old.all_annotations().any(|annotations| annotations.get(annotation::ALLOWED_FLAVORS).is_some());
    let mut budget = UpdateBudget::new();
    let terms = new.pod_sets.iter().map(|pod_set| {
        let (name, terms) = (&pod_set.name, &pod_set.terms);
        let before = old.pod_sets.iter().find(|before| before.name == *name);
        let Some(before) = before.filter(|before| before.terms != *terms && !pod_set.is_implicit) else {
            return terms.clone();
        };
        let alternatives = stored.alternatives(name, &before.terms);
        let own_before = stored.strip(name, before.terms.clone());
        // A manifest from `mutate` has an `applied` annotation of its own, which may list other requirements than the
        // stored annotation does.
        let mut own = incoming.strip(name, terms.clone());
        if own != own_before && incoming != stored {
            own = stored.strip(name, own);
        }
        let was_rewritten = !alternatives.is_empty() || incoming != stored || restricted;
        if own == own_before && was_rewritten {
            before.terms.clone()
        } else if alternatives.is_empty() || stored.is_in(name, terms) || !budget.take(&own, &alternatives) {
            terms.clone()
        } else {
            combine(&own, &alternatives)
        }
    });
    let applied = old.annotations.value(annotation::APPLIED).map(str::to_owned);
    Edit { terms: terms.collect(), applied, role: role_hash::for_updated_pod(old, new) }
}

impl<'a> Placement<'a> {
    /// The decision for `stored`, which is this placement's workload with the edit applied. A decision is stable, so it is
    /// made again only for a Pod whose new role may put it in another pod set of its group.
    pub fn once_applied(self, stored: &'a Workload, cluster: &'a Snapshot) -> Self {
        let has_new_role = stored.joins != self.guard.workload.joins;
        let guard = Guard { workload: stored, ..self.guard };
        if has_new_role {
            return Self::decide(guard, cluster);
        }
        let pod_sets = self.pod_sets.into_iter().zip(&stored.pod_sets);
        let pod_sets = pod_sets.map(|(placed, pod_set)| PodSetPlacement { pod_set, ..placed }).collect();
        Self { guard, pod_sets, ..self }
    }
}

impl Workload {
    /// Takes our requirements and the `applied` annotation out, which leaves the affinity that the user wrote.
    pub fn withdraw_our_affinity(&mut self) {
        if self.annotations.get(annotation::APPLIED).is_none() {
            return;
        }
        let applied = Applied::read(&self.annotations);
        for pod_set in &mut self.pod_sets {
            pod_set.terms = applied.strip(&pod_set.name, std::mem::take(&mut pod_set.terms));
        }
        self.annotations = with_applied(&self.annotations, None);
    }
}

/// `annotations` with the `applied` annotation set to `text`, or without it.
fn with_applied(annotations: &Labels, text: Option<String>) -> Labels {
    let kept = annotations.iter().filter(|(key, _)| *key != annotation::APPLIED);
    let kept = kept.map(|(key, value)| (key.clone(), value.clone()));
    kept.chain(text.map(|text| (annotation::APPLIED.into(), text.into()))).collect()
}

impl Edit {
    /// The JSON Patch, or None if `workload` is as it should be. `live` is whether an API server will apply it.
    pub fn patch(&self, workload: &Workload, live: bool) -> Option<Vec<u8>> {
        let mut patch = Patch::default();
        let edits = || workload.pod_sets.iter().zip(&self.terms);
        let changed = || edits().filter(|(pod_set, terms)| pod_set.terms != **terms);
        match &workload.trainer {
            None => changed().for_each(|(pod_set, terms)| patch.set_terms(pod_set, terms)),
            Some((_, lists)) if changed().next().is_some() => {
                let jobs: Vec<(&Name, &[Term])> = edits().map(|(pod_set, terms)| (&pod_set.name, &terms[..])).collect();
                lists.write(&jobs, live).iter().for_each(|operation| patch.push(operation));
            }
            Some(_) => {}
        }
        if workload.annotations.value(annotation::APPLIED) != self.applied.as_deref() {
            patch.set_applied(self.applied.as_deref(), workload.annotations_depth);
        }
        // A Pod with no annotations has no `pod-group-total-count`, and is in no group that Kueue would accept.
        let stored_role = workload.joins.as_ref().and_then(Joins::role);
        if let Some(role) =
            self.role.as_ref().filter(|role| stored_role != Some(role) && workload.annotations_depth == 2)
        {
            patch.set(&FieldPath::default(), &["metadata", "annotations", ROLE_HASH], 2, role);
        }
        patch.finish()
    }

    /// `workload` as the patch would leave it.
    pub fn applied_to(self, workload: &Workload) -> Workload {
        let mut after = workload.clone();
        for (pod_set, terms) in after.pod_sets.iter_mut().zip(self.terms) {
            pod_set.terms = terms;
        }
        after.annotations = with_applied(&workload.annotations, self.applied);
        if let Some(member) = after.joins.as_mut().and_then(|joins| joins.member.as_mut()) {
            member.role = self.role.or(member.role.take());
        }
        after
    }
}

/// A JSON Patch, written straight to bytes. The `json_patch` crate's operations hold their values as a `Value`, which
/// would cost an allocation for each of the hundreds of names in a list.
#[derive(Default)]
pub(super) struct Patch(Vec<u8>);

impl Patch {
    pub fn push(&mut self, operation: &impl Serialize) {
        self.0.push(if self.0.is_empty() { b'[' } else { b',' });
        // Strings and maps with string keys always serialize.
        let _ = serde_json::to_writer(&mut self.0, operation);
    }

    /// Sets the value at `keys` under `parent`. The document has only the first `depth` of those keys, and since `add`
    /// creates no parents, the rest are written as part of the value.
    pub fn set(&mut self, parent: &FieldPath, keys: &[&str], depth: usize, value: &impl Serialize) {
        #[derive(serde::Serialize)]
        struct Add<T> {
            op: &'static str,
            path: String,
            value: T,
        }
        let (path, missing) = keys.split_at((depth + 1).min(keys.len()));
        self.push(&Add { op: "add", path: pointer(parent, path), value: Nested(missing, value) });
    }

    fn remove(&mut self, parent: &FieldPath, keys: &[&str]) {
        self.push(&json!({"op": "remove", "path": pointer(parent, keys)}));
    }

    /// Sets the `applied` annotation. None removes it, and is valid only if the document has the annotation.
    pub fn set_applied(&mut self, text: Option<&str>, depth: usize) {
        let keys = ["metadata", "annotations", annotation::APPLIED];
        match text {
            Some(text) => self.set(&FieldPath::default(), &keys, depth, &text),
            None => self.remove(&FieldPath::default(), &keys),
        }
    }

    fn set_terms(&mut self, pod_set: &PodSet, terms: &[Term]) {
        let affinity = &AFFINITY_KEYS[..1];
        if let Some(from) = &pod_set.inherits_affinity {
            self.push(
                &json!({"op": "copy", "from": pointer(from, affinity), "path": pointer(&pod_set.path, affinity)}),
            );
        }
        match terms {
            // An empty list of terms is not valid, so the required affinity is removed altogether.
            [] => self.remove(&pod_set.path, &AFFINITY_KEYS[..3]),
            _ => self.set(&pod_set.path, &AFFINITY_KEYS, pod_set.affinity_depth, &terms),
        }
    }

    /// The finished patch, or None if it has no operation.
    pub fn finish(mut self) -> Option<Vec<u8>> {
        if self.0.is_empty() {
            return None;
        }
        self.0.push(b']');
        Some(self.0)
    }
}

fn pointer(parent: &FieldPath, keys: &[&str]) -> String {
    let mut pointer = PointerBuf::new();
    for segment in parent.segments() {
        match segment {
            Segment::Key(key) => pointer.push_back(key.as_str()),
            Segment::Index(index) => pointer.push_back(*index),
        }
    }
    keys.iter().for_each(|key| pointer.push_back(*key));
    pointer.to_string()
}

/// A value wrapped in one object for each key: the keys `a` and `b` give `{"a": {"b": value}}`.
struct Nested<'a, T>(&'a [&'a str], &'a T);

impl<T: Serialize> Serialize for Nested<'_, T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let [key, rest @ ..] = self.0 else { return self.1.serialize(serializer) };
        let mut map = serializer.serialize_map(Some(1))?;
        map.serialize_entry(key, &Nested(rest, self.1))?;
        map.end()
    }
}
