//! Kueue's quota tree, kept in step with an index of how the members of each tree share their flavors.

use std::sync::Arc;

use imbl::OrdMap;

use super::Snapshot;
use super::sharing::{Tree, edit};
use crate::k8s::Name;
use crate::kueue::{ClusterQueue, Cohort, QuotaTree};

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
    pub fn count_queue(&mut self, queue: &Arc<ClusterQueue>, present: bool) {
        if present {
            self.quota_tree.add_queue(queue);
        } else {
            self.quota_tree.remove_queue(queue);
        }
        if let Some(root) = queue.cohort.as_ref().and_then(|cohort| self.quota_tree.root(cohort)) {
            edit(&mut self.trees, root, |tree| tree.count_queue(queue, present));
        }
    }

    /// Adds, replaces or, given None, removes the Cohort of this name.
    pub fn replace_cohort(&mut self, name: &Name, new: Option<&Arc<Cohort>>) {
        let old_root = self.quota_tree.root(name).cloned();
        let old = self.quota_tree.set_cohort(name, new);
        let new_root = self.quota_tree.root(name).cloned();
        let has_moved = old_root != new_root;
        for (root, cohort, present) in [(old_root, old.as_ref(), false), (new_root, new, true)] {
            let Some(root) = root else { continue };
            edit(&mut self.trees, &root, |tree| {
                if let Some(cohort) = cohort {
                    tree.count_cohort(cohort, present);
                }
                if has_moved {
                    self.quota_tree.queues_under(name).for_each(|queue| tree.count_queue(queue, present));
                    let beneath = self.quota_tree.subtree(name).into_iter().skip(1);
                    let beneath = beneath.filter_map(|cohort| self.quota_tree.cohort(cohort));
                    beneath.for_each(|cohort| tree.count_cohort(cohort, present));
                }
            });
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

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use crate::dev::testing::cluster;
    use crate::snapshot::{Kind, Object};

    fn object(is_queue: bool, name: u8, above: Option<u8>, flavors: &[(u8, u8)]) -> Object {
        let flavors = flavors.iter().map(
            |(name, cpu)| json!({"name": format!("f{name}"), "resources": [{"name": "cpu", "nominalQuota": cpu}]}),
        );
        let groups = json!([{"coveredResources": ["cpu"], "flavors": flavors.collect::<Vec<_>>()}]);
        let above = above.map(|above| format!("n{above}"));
        let spec = json!({"cohortName": above, "parentName": above, "resourceGroups": groups});
        let json = json!({"metadata": {"name": format!("n{name}")}, "spec": spec}).to_string();
        Object::parse(if is_queue { Kind::ClusterQueue } else { Kind::Cohort }, &json).unwrap()
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 128, rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn the_index_depends_on_what_is_stored_and_not_on_how_it_came_to_be(
            steps in prop::collection::vec(
                (any::<bool>(), 0..5_u8, prop::option::of(0..5_u8), prop::collection::vec((0..4_u8, 0..2_u8), 0..4), 0..5),
                0..30,
            ),
        ) {
            let mut edited = cluster("");
            for (is_queue, name, above, flavors, action) in steps {
                let object = object(is_queue, name, above, &flavors);
                if action == 0 { edited.remove(&object.key()) } else { edited.insert(object) };
            }
            let mut fresh = cluster("");
            for object in edited.objects() {
                fresh.insert(object.clone());
            }
            prop_assert_eq!(edited.cohort_index, fresh.cohort_index);
            prop_assert_eq!(edited.references, fresh.references);
        }
    }
}
