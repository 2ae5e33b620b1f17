//! The cluster's DaemonSets, indexed so that a review reads only those that may run on the node in question.

use std::sync::Arc;

use imbl::OrdMap;
use smol_str::format_smolstr;

use super::selector_index::{FutureLabel, SelectorIndex};
use super::{Key, Snapshot};
use crate::k8s::{Labels, Name, Quantity, RunningTotal};
use crate::persistent::edit;
use crate::workload::{DaemonSet, PodSet};

#[derive(Clone, Debug, Default)]
pub struct DaemonSets {
    /// Each DaemonSet, by `namespace/name`.
    by_id: OrdMap<Name, Arc<DaemonSet>>,
    by_node_selector: SelectorIndex,
    requests: OrdMap<Name, RunningTotal>,
}

impl DaemonSets {
    /// Counts a DaemonSet in, or out if it is no longer `present`.
    pub(super) fn count(&mut self, key: &Key, set: &Arc<DaemonSet>, present: bool) {
        let id = format_smolstr!("{}/{}", key.namespace.as_deref().unwrap_or_default(), key.name);
        self.by_node_selector.count(&id, &set.pod.node_selector.requirements(), present);
        for (resource, amount) in set.pod.requests.iter() {
            edit(&mut self.requests, resource, |total| total.count(*amount, present));
        }
        if present {
            self.by_id.insert(id, set.clone());
        } else {
            self.by_id.remove(&id);
        }
    }

    /// How much of `resource` one pod of every DaemonSet requests together.
    pub fn total_request(&self, resource: &str) -> Quantity {
        self.requests.get(resource).copied().unwrap_or_default().amount()
    }

    /// The pods that may run on a Node with `labels`. The caller still has to try their selectors.
    pub fn for_node(&self, labels: &Labels) -> impl Iterator<Item = &PodSet> {
        self.pods(self.by_node_selector.for_labels(labels))
    }

    /// As [`Self::for_node`], for a node that does not exist yet.
    pub fn for_new_node<'v>(&self, value_of: impl Fn(&Name) -> FutureLabel<'v>) -> impl Iterator<Item = &PodSet> {
        self.pods(self.by_node_selector.for_new_node(value_of))
    }

    fn pods<'a>(&'a self, ids: Vec<&'a Name>) -> impl Iterator<Item = &'a PodSet> {
        ids.into_iter().filter_map(|id| Some(&self.by_id.get(id)?.pod))
    }
}

impl Snapshot {
    pub fn daemon_sets(&self) -> &DaemonSets {
        &self.daemon_sets
    }
}
