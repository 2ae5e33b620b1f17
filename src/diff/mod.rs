//! What applying some files would change: for queues, for workloads that are created again, and in the findings.
//!
//! Each answer is the difference between two verdicts of the webhook's own engine, one in the cluster before the change
//! and one after it. Nothing is decided here.

mod findings;
mod queues;
mod reach;
#[cfg(test)]
mod tests;
mod workloads;

pub use findings::FindingChanges;
pub use queues::{FlavorChange, QueueChange, QueueEffect};
pub use workloads::{Change, WorkloadChange};

use std::collections::BTreeMap;

use crate::activity::Activity;
use crate::catalog::Catalog;
use crate::finding::ObjectRef;
use crate::input::Item;
use crate::placement::{FlavorOutcome, PodSetPlacement};
use crate::snapshot::{Key, Kind, Object, Snapshot};
use reach::Reach;

/// The cluster on one side of the change.
pub struct Side<'a> {
    pub cluster: &'a Snapshot,
    /// The objects that came from files, and the stored workloads.
    pub items: BTreeMap<&'a ObjectRef, &'a Item>,
}

impl<'a> Side<'a> {
    /// Of two items with the same name, the later one counts.
    pub fn new(cluster: &'a Snapshot, items: impl IntoIterator<Item = &'a Item>) -> Self {
        Self { cluster, items: items.into_iter().map(|item| (&item.object, item)).collect() }
    }
}

/// What a comparison needs beside its two sides.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// It tells what Kueue has added to the stored workloads.
    pub activity: &'a Activity,
    pub reason: Wording,
}

/// Puts into words why a flavor is not eligible.
type Wording = fn(&FlavorOutcome<'_>, &PodSetPlacement<'_>, &Catalog) -> String;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Edit {
    Created,
    Changed,
    Deleted,
}

/// It holds only what changes, each list in the order of the objects' names.
#[derive(Debug, PartialEq)]
pub struct Diff {
    /// The queues, flavors, policies and other objects that verdicts rest on.
    pub edits: Vec<(Edit, Key)>,
    pub queues: Vec<QueueChange>,
    pub workloads: Vec<WorkloadChange>,
    pub findings: FindingChanges,
}

impl Diff {
    pub fn between(before: &Side<'_>, after: &Side<'_>, context: Context<'_>) -> Self {
        let edits = edits(before.cluster, after.cluster);
        let reach = Reach::of(edits.iter().map(|(_, key)| key), before.cluster, after.cluster);
        Self { edits, ..Self::within(&reach, before, after, context) }
    }

    fn within(reach: &Reach, before: &Side<'_>, after: &Side<'_>, context: Context<'_>) -> Self {
        let queues = queues::changes(before.cluster, after.cluster, reach, context.reason);
        let mut findings =
            FindingChanges::between(findings::on_configuration(before), findings::on_configuration(after));
        let workloads = workloads::changes(before, after, reach, context.activity, &mut findings);
        Self { edits: Vec::new(), queues, workloads, findings }
    }
}

/// The objects of `cluster` other than its workloads.
fn configuration(cluster: &Snapshot) -> impl Iterator<Item = &Object> {
    cluster.objects().filter(|object| !matches!(object.kind(), Kind::Workload(_)))
}

fn edits(before: &Snapshot, after: &Snapshot) -> Vec<(Edit, Key)> {
    let written = configuration(after).filter_map(|object| match before.get(&object.key()) {
        None => Some((Edit::Created, object.key())),
        Some(old) => (old != object).then(|| (Edit::Changed, object.key())),
    });
    let deleted = configuration(before).map(Object::key).filter(|key| after.get(key).is_none());
    let mut edits: Vec<_> = written.chain(deleted.map(|key| (Edit::Deleted, key))).collect();
    edits.sort();
    edits
}
