//! Workloads that kubectl would create before the objects that guard them.
//!
//! kubectl sorts nothing by kind. It takes its `-f` arguments in the order given, a folder's entries by the bytes of
//! their names, and a file's objects from the top, which is also the order of [`Input::items`]. So the files are
//! replayed in that order, and each workload is decided twice: at its turn, and with all of the input in place.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{Content, Input, Item, Notices};
use crate::k8s::Term;
use crate::manifest::Origin;
use crate::placement::{Arrival, Guard, Ownership, Placement, read_workload};
use crate::snapshot::{Batch, Key, Kind, Object, Snapshot};
use crate::text::{counted, listed};
use crate::workload::Workload;

/// The replay stops after this many notes. More would bury the findings, and each can cost a pass over all the Nodes.
const MAX_NOTES: usize = 20;

/// Adds a note for the workloads that come too early. Those that come before the same objects share one.
pub fn note_early_workloads(input: &Input, notices: &mut Notices) {
    let items: Vec<(&Item, &Origin)> =
        input.items.iter().filter_map(|item| Some((item, item.origin.as_ref()?))).collect();
    let Some(first_workload) = items.iter().position(|(item, _)| item.workload().is_some()) else { return };
    if !items[first_workload..].iter().any(|(item, _)| configuration(item).is_some()) {
        return;
    }
    let mut replay = Replay::before(&items, input);
    // The positions of the early workloads, by the positions of the objects that they come before.
    let mut early: BTreeMap<BTreeSet<usize>, Vec<usize>> = BTreeMap::new();
    let mut stopped_at = None;
    for (position, (item, origin)) in items.iter().enumerate() {
        if let Some(object) = configuration(item) {
            replay.apply(object, position);
        } else if let Some(late) = replay.too_late_for(item) {
            if early.len() == MAX_NOTES && !early.contains_key(&late) {
                stopped_at = Some((item, origin));
                break;
            }
            early.entry(late).or_default().push(position);
        }
    }
    let mut early = Vec::from_iter(early);
    early.sort_by_key(|(_, workloads)| workloads[0]);
    for (late, workloads) in early {
        let late: Vec<_> = late.into_iter().map(|position| items[position]).collect();
        let workloads: Vec<_> = workloads.into_iter().map(|position| items[position]).collect();
        notices.note(describe(&workloads, &late));
    }
    if let Some((item, origin)) = stopped_at {
        notices.note(format!(
            "kubectl would apply {} ({origin}) too early as well. The order of later workloads was not checked, so correct these and check again",
            item.object
        ));
    }
}

/// The item's object, if applying it can change a workload's affinity. Nodes, NodePools and ComputeClasses count as
/// being there from the start, since a file of them describes the cluster.
fn configuration(item: &Item) -> Option<&Object> {
    let Content::Config(object) = &item.content else { return None };
    (!matches!(object.kind(), Kind::Node | Kind::NodePool | Kind::ComputeClass)).then_some(object)
}

/// A cluster to which the files are being applied.
struct Replay<'a> {
    now: Batch,
    complete: &'a Snapshot,
    /// The position of the last definition of each object, for as long as that is still to be applied.
    pending: HashMap<Key, usize>,
    /// The pending MachineFamilies, which no object names.
    pending_families: BTreeSet<usize>,
}

impl<'a> Replay<'a> {
    /// The cluster before any file is applied: the live one if it was read, and otherwise one without the files' objects.
    fn before(items: &[(&Item, &Origin)], input: &'a Input) -> Self {
        let keys = items.iter().enumerate().filter_map(|(at, (item, _))| Some((configuration(item)?.key(), at)));
        let pending: HashMap<Key, usize> = keys.collect();
        let mut now = Batch::new(input.snapshot.clone());
        for key in pending.keys() {
            match input.live_snapshot.as_ref().and_then(|live| live.get(key)) {
                Some(stored) => now.insert(stored.clone()),
                None => now.remove(key),
            };
        }
        let families = pending.iter().filter(|(key, _)| key.kind == Kind::MachineFamily);
        let changed_families = families.filter(|(key, _)| now.snapshot().get(key) != input.snapshot.get(key));
        let pending_families = changed_families.map(|(_, position)| *position).collect();
        Self { now, complete: &input.snapshot, pending, pending_families }
    }

    fn apply(&mut self, object: &Object, position: usize) {
        self.now.insert(object.clone());
        self.pending_families.remove(&position);
        if self.pending.get(&object.key()) == Some(&position) {
            self.pending.remove(&object.key());
        }
    }

    /// The positions of the pending objects that a workload needs, if creating it now would do harm: its queue or a
    /// flavor is missing, or it would get another affinity than it should.
    fn too_late_for(&mut self, item: &Item) -> Option<BTreeSet<usize>> {
        let (kind, json) = item.workload().filter(|(kind, _)| !kind.runs_on_schedule)?;
        let read = |cluster| read_workload(kind, json, item.namespace(), cluster).ok();
        let workload = read(self.complete)?;
        let guard = Guard::of(&workload, Arrival::Manifest, self.complete);
        if guard.ownership != Ownership::Independent {
            return None;
        }
        let sources = guard.baseline.sources.iter().map(|sourced| &sourced.source);
        let sources = sources.chain(guard.gpu_baseline.sources.iter().map(|(_, source)| source));
        let policies = sources.filter(|source| source.kind == Kind::FlavorPolicy.name());
        let mut needed = guard.dependencies(self.complete);
        needed.extend(policies.map(|source| Key::new(Kind::FlavorPolicy, None, &source.name)));
        needed.retain(|key| self.pending.contains_key(key));
        // Reading the snapshot ends its batch, so that is put off until a workload needs a pending object.
        if needed.is_empty() && self.pending_families.is_empty() {
            return None;
        }
        let now = self.now.snapshot();
        needed.retain(|key| now.get(key) != self.complete.get(key));
        if needed.is_empty() && self.pending_families.is_empty() {
            return None;
        }

        let is_missing_queue_or_flavor = |key: &Key| {
            matches!(key.kind, Kind::LocalQueue | Kind::ClusterQueue | Kind::ResourceFlavor) && now.lacks(key)
        };
        let has_same_affinity = affinity(&read(now)?, now) == affinity(&workload, self.complete);
        if has_same_affinity {
            needed.retain(is_missing_queue_or_flavor);
        }
        let mut late: BTreeSet<usize> = needed.iter().filter_map(|key| self.pending.get(key).copied()).collect();
        if late.is_empty() && !has_same_affinity {
            late.clone_from(&self.pending_families);
        }
        (!late.is_empty()).then_some(late)
    }
}

/// The terms that each pod set would be stored with.
fn affinity(workload: &Workload, cluster: &Snapshot) -> Vec<Vec<Term>> {
    let placement = Placement::decide(Guard::of(workload, Arrival::Manifest, cluster), cluster);
    placement.pod_sets.iter().map(|placed| placed.guarded_terms()).collect()
}

/// The note for `workloads`, which all come before the objects in `late`. Neither list is empty.
fn describe(workloads: &[(&Item, &Origin)], late: &[(&Item, &Origin)]) -> String {
    let ((first, first_origin), others) = (workloads[0], workloads.len() as u64 - 1);
    let more = if others == 0 { String::new() } else { format!(" and {}", counted(others, "other workload")) };
    let objects = listed(late.iter().map(|(item, origin)| format!("{} ({origin})", item.object)), "and");

    let mut files: Vec<&str> = late.iter().map(|(_, origin)| origin.source.name()).collect();
    files.dedup();
    let fix = if workloads.iter().any(|(_, origin)| files.contains(&origin.source.name())) {
        "Put workloads last, because kubectl applies a file from the top".to_owned()
    } else {
        format!(
            "Apply {} first: kubectl takes -f arguments in the order given, and a folder's files by name",
            listed(files, "and")
        )
    };
    format!(
        "kubectl would apply {} ({first_origin}){more} before {objects}. A workload's affinity is decided once, when it is created, so one that comes too early is refused or left unguarded. {fix}",
        first.object
    )
}

#[cfg(test)]
mod tests;
