//! The workloads that would fare otherwise if they were created again. No stored workload is ever rewritten.

use std::collections::HashMap;

use super::reach::Reach;
use super::{FindingChanges, Side};
use crate::activity::Activity;
use crate::admission::{self, Foreseen};
use crate::finding::{Finding, ObjectRef, Severity};
use crate::input::{Item, progress};
use crate::k8s::Name;
use crate::placement::{Arrival, Guard, Ownership, read_workload};
use crate::snapshot::Snapshot;
use crate::workload::{PodSet, Workload, WorkloadKind};

/// How many unlike workloads are remembered for each LocalQueue, so that their like need not be judged again.
const REMEMBERED: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Change {
    Refused,
    Accepted,
    Affinity,
}

impl Change {
    pub fn name(self) -> &'static str {
        match self {
            Self::Refused => "refused",
            Self::Accepted => "accepted",
            Self::Affinity => "affinity",
        }
    }
}

#[derive(Debug, PartialEq)]
pub struct WorkloadChange {
    pub object: ObjectRef,
    pub change: Change,
}

/// How a workload's creation after the change differs from its creation before.
#[derive(Clone)]
struct Difference {
    change: Option<Change>,
    findings: FindingChanges,
}

/// Returns the workloads that change, and adds their findings to `findings`.
pub(super) fn changes(
    before: &Side<'_>,
    after: &Side<'_>,
    reach: &Reach,
    activity: &Activity,
    findings: &mut FindingChanges,
) -> Vec<WorkloadChange> {
    let mut comparison =
        Comparison { before: before.cluster, after: after.cluster, reach, activity, seen: HashMap::new() };
    let mut changes = Vec::new();
    let is_workload = |item: &&Item| item.workload().is_some() && item.malformed.is_empty();
    let workloads = after.items.values().copied().filter(is_workload);
    for item in progress("Comparing workloads").wrap_iter(workloads) {
        let object = &item.object;
        let Some(difference) = comparison.of(before.items.get(object).copied().filter(is_workload), item) else {
            continue;
        };
        changes.extend(difference.change.map(|change| WorkloadChange { object: object.clone(), change }));
        let named = |finding| Finding { object: object.clone(), ..finding };
        findings.new.extend(difference.findings.new.into_iter().map(named));
        findings.cleared.extend(difference.findings.cleared.into_iter().map(named));
    }
    changes
}

/// A workload's namespace, the LocalQueue that it names, and whether it is stored.
type Route = (Name, Option<Name>, bool);

struct Comparison<'a> {
    before: &'a Snapshot,
    after: &'a Snapshot,
    reach: &'a Reach,
    activity: &'a Activity,
    /// The latest workloads of each namespace and queue. Most of a large cluster's jobs differ only in their names.
    seen: HashMap<Route, Vec<(Workload, Difference)>>,
}

impl Comparison<'_> {
    /// `earlier` is the version of `item` from before the change. None is returned for a workload that is passed over.
    fn of(&mut self, earlier: Option<&Item>, item: &Item) -> Option<Difference> {
        let is_unedited = earlier.is_some_and(|earlier| earlier.json == item.json);
        // The output of `kubectl get` has the jobs that have ended too.
        if (is_unedited && self.reach.is_nothing()) || (!item.is_stored() && item.has_ended()) {
            return None;
        }
        let workload = read(item, self.after)?;
        let guard = Guard::of(&workload, arrival(item), self.after);
        if guard.ownership != Ownership::Independent || (is_unedited && !self.reach.has_workload(&guard)) {
            return None;
        }
        let workload = self.written(item, workload);
        // A TrainJob takes its pods from a runtime, which the change may edit.
        if is_unedited && workload.trainer.is_none() {
            return Some(self.of_unedited(workload, item));
        }
        let after = admission::foresee(&workload, arrival(item), self.after);
        let old_item = earlier.unwrap_or(item);
        let old = self.written(old_item, read(old_item, self.before)?);
        let before = admission::foresee(&old, arrival(old_item), self.before);
        if earlier.is_some() {
            return Some(Difference::between(before, after));
        }
        // A workload that only the new files have was never accepted, and all of its findings are new.
        let had_queue = Guard::of(&old, arrival(item), self.before).queue().is_some();
        let terms = if had_queue { before.terms } else { after.terms.clone() };
        Some(Difference::between(Foreseen { terms, findings: Vec::new() }, after))
    }

    fn of_unedited(&mut self, workload: Workload, item: &Item) -> Difference {
        let workload = anonymous(workload);
        let seen = self.seen.entry((workload.namespace.clone(), workload.queue.clone(), item.is_stored())).or_default();
        if let Some((_, difference)) = seen.iter().find(|(like, _)| *like == workload) {
            return difference.clone();
        }
        let [before, after] = [self.before, self.after].map(|side| admission::foresee(&workload, arrival(item), side));
        let difference = Difference::between(before, after);
        seen.truncate(REMEMBERED - 1);
        seen.insert(0, (workload, difference.clone()));
        difference
    }

    /// The workload without what flavorguard added on its creation, and what Kueue added on its admission.
    fn written(&self, item: &Item, mut workload: Workload) -> Workload {
        workload.withdraw_our_affinity();
        let admitted = self.activity.workloads_of(&item.object, &item.uid).find(|queued| queued.holds_quota());
        let admitted = admitted.filter(|_| workload.pod_sets.iter().any(|pod_set| !pod_set.node_selector.is_empty()));
        let queued = WorkloadKind::kueue_workload().zip(admitted);
        let queued =
            queued.and_then(|(kind, queued)| Workload::parse(kind, &queued.json, &queued.namespace, |_, _| None).ok());
        let originals = queued.map(|queued| workload.clone().with_pod_sets_of(queued).0.pod_sets);
        for original in originals.into_iter().flatten() {
            // Kueue's copy lacks a selector that Kueue does not read.
            let is_its_own = |own: &&mut PodSet| own.name == original.name && own.unread_selector.is_none();
            if let Some(own) = workload.pod_sets.iter_mut().find(is_its_own) {
                (own.node_selector, own.tolerations) = (original.node_selector, original.tolerations);
            }
        }
        workload
    }
}

fn read(item: &Item, cluster: &Snapshot) -> Option<Workload> {
    let (kind, json) = item.workload()?;
    read_workload(kind, json, item.namespace(), cluster).ok()
}

fn arrival(item: &Item) -> Arrival<'static> {
    if item.is_stored() { Arrival::Stored } else { Arrival::Manifest }
}

/// The workload without what tells it from its like and bears on no verdict. One with annotations of ours keeps its name,
/// by which messages say who set a baseline.
fn anonymous(mut workload: Workload) -> Workload {
    if workload.annotations.is_empty() {
        workload.name = Name::default();
    }
    let labels = workload.labels.iter().filter(|(key, _)| key.starts_with("kueue.x-k8s.io/"));
    workload.labels = labels.map(|(key, value)| (key.clone(), value.clone())).collect();
    for owner in &mut workload.owners {
        (owner.name, owner.uid) = Default::default();
    }
    workload
}

impl Difference {
    fn between(before: Foreseen, after: Foreseen) -> Self {
        let is_refused = |side: &Foreseen| side.findings.iter().any(|finding| finding.severity == Severity::Deny);
        let change = match (is_refused(&before), is_refused(&after)) {
            (false, true) => Some(Change::Refused),
            (true, false) => Some(Change::Accepted),
            (false, false) => (before.terms != after.terms).then_some(Change::Affinity),
            (true, true) => None,
        };
        Self { change, findings: FindingChanges::between(before.findings, after.findings) }
    }
}
