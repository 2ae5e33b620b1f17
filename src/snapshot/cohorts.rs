//! Kueue's quota tree, kept in step with an index of how the members of each tree share their flavors.

use std::sync::Arc;

use imbl::OrdMap;

use super::Snapshot;
use super::sharing::Tree;
use crate::k8s::Name;
use crate::kueue::{ClusterQueue, Cohort, QuotaTree, TreeChanges};
use crate::persistent::edit;

/// Counting a queue in or out costs as much as the queue is long. Only a Cohort that gets another root costs more,
/// because everything beneath that Cohort moves with it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct CohortIndex {
    quota_tree: QuotaTree,
    /// The sharing in each tree, by the name of its root. Cohorts in or beneath a cycle have no root, and share nothing.
    trees: OrdMap<Name, Tree>,
}

impl CohortIndex {
    /// Counts a ClusterQueue in, or out if it is no longer `present`.
    pub fn count_queue(&mut self, queue: &Arc<ClusterQueue>, present: bool, changes: &mut TreeChanges) {
        self.quota_tree.count_queue(queue, present, changes);
        if let Some(root) = queue.cohort.as_ref().and_then(|cohort| self.quota_tree.root(cohort)) {
            edit(&mut self.trees, root, |tree| tree.count_queue(queue, present));
        }
    }

    /// Adds, replaces or, given None, removes the Cohort of this name.
    pub fn replace_cohort(&mut self, name: &Name, new: Option<&Arc<Cohort>>, changes: &mut TreeChanges) {
        let old = self.quota_tree.set_cohort(name, new, changes);
        let Some(root) = self.quota_tree.root(name) else { return };
        edit(&mut self.trees, root, |tree| {
            old.iter().for_each(|cohort| tree.count_cohort(cohort, false));
            new.iter().for_each(|cohort| tree.count_cohort(cohort, true));
        });
    }

    /// Spreads `changes` through the quota tree, and moves each cohort that gets another root to that root's tree.
    pub fn catch_up(&mut self, changes: TreeChanges) {
        for (name, old_root) in self.quota_tree.catch_up(changes) {
            for (root, present) in [(old_root.as_ref(), false), (self.quota_tree.root(&name), true)] {
                let Some(root) = root else { continue };
                let queues = self.quota_tree.members(&name).into_iter().flat_map(|members| members.queues.values());
                edit(&mut self.trees, root, |tree| {
                    self.quota_tree.cohort(&name).iter().for_each(|cohort| tree.count_cohort(cohort, present));
                    queues.for_each(|queue| tree.count_queue(queue, present));
                });
            }
        }
    }
}

impl Snapshot {
    pub fn quota_tree(&self) -> &QuotaTree {
        &self.cohort_index.quota_tree
    }

    /// How flavors are shared in the tree that `cohort` is in.
    pub fn tree(&self, cohort: &Name) -> Option<&Tree> {
        self.cohort_index.trees.get(self.quota_tree().root(cohort)?)
    }
}
