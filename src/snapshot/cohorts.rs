//! Who belongs to which cohort. A cohort exists as soon as something names it, with or without a Cohort object.

use std::collections::BTreeSet;
use std::sync::Arc;

use imbl::{OrdMap, OrdSet};

use super::Snapshot;
use super::sharing::{Tree, edit, toggle};
use crate::k8s::Name;
use crate::kueue::{ClusterQueue, Cohort};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Members {
    pub queues: OrdMap<Name, Arc<ClusterQueue>>,
    pub children: OrdSet<Name>,
}

/// A queue's change costs as much as the queue is long. Only a Cohort that gets another root costs more: what is
/// beneath it moves too.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct CohortIndex {
    cohorts: OrdMap<Name, Arc<Cohort>>,
    members: OrdMap<Name, Members>,
    /// By root. What is in or beneath a cycle has no root, and shares nothing.
    trees: OrdMap<Name, Tree>,
    /// The queues that list each flavor, in a cohort or not.
    listings: OrdMap<Name, OrdSet<Name>>,
}

impl CohortIndex {
    pub fn count_queue(&mut self, queue: &Arc<ClusterQueue>, present: bool) {
        let name = &queue.metadata.name;
        for flavor in queue.flavors() {
            edit(&mut self.listings, &flavor.name, |queues| toggle(queues, name, present));
        }
        let Some(cohort) = &queue.cohort else { return };
        edit(&mut self.members, cohort, |members| {
            if present {
                members.queues.insert(name.clone(), queue.clone())
            } else {
                members.queues.remove(name)
            };
        });
        if let Some(root) = self.root(cohort).cloned() {
            edit(&mut self.trees, &root, |tree| tree.count_queue(queue, present));
        }
    }

    pub fn replace_cohort(&mut self, name: &Name, new: Option<&Arc<Cohort>>) {
        let old_root = self.root(name).cloned();
        if let Some(old) = self.cohorts.remove(name) {
            self.count_cohort(&old, old_root.as_ref(), false);
        }
        self.cohorts.extend(new.map(|new| (name.clone(), new.clone())));
        let new_root = self.root(name).cloned();
        if let Some(new) = new {
            self.count_cohort(new, new_root.as_ref(), true);
        }
        if old_root == new_root {
            return;
        }
        let subtree: Vec<Name> = self.subtree(name).into_iter().cloned().collect();
        for (root, present) in [(old_root, false), (new_root, true)] {
            let Some(root) = root else { continue };
            edit(&mut self.trees, &root, |tree| {
                let members = subtree.iter().filter_map(|cohort| self.members.get(cohort));
                members.flat_map(|members| members.queues.values()).for_each(|queue| tree.count_queue(queue, present));
                let beneath = subtree.iter().skip(1).filter_map(|cohort| self.cohorts.get(cohort));
                beneath.for_each(|cohort| tree.count_cohort(cohort, present));
            });
        }
    }

    fn count_cohort(&mut self, cohort: &Cohort, root: Option<&Name>, present: bool) {
        if let Some(parent) = &cohort.parent {
            edit(&mut self.members, parent, |members| toggle(&mut members.children, &cohort.metadata.name, present));
        }
        if let Some(root) = root {
            edit(&mut self.trees, root, |tree| tree.count_cohort(cohort, present));
        }
    }

    fn parent(&self, cohort: &Name) -> Option<&Name> {
        self.cohorts.get(cohort)?.parent.as_ref()
    }

    fn ancestry<'a>(&'a self, cohort: &'a Name) -> Vec<&'a Name> {
        let mut seen = BTreeSet::new();
        std::iter::successors(Some(cohort), |name| self.parent(name)).take_while(|name| seen.insert(*name)).collect()
    }

    fn root<'a>(&'a self, cohort: &'a Name) -> Option<&'a Name> {
        let Some(parent) = self.parent(cohort) else { return Some(cohort) };
        self.ancestry(parent).pop().filter(|top| self.parent(top).is_none())
    }

    fn subtree<'a>(&'a self, cohort: &'a Name) -> Vec<&'a Name> {
        let mut found = vec![cohort];
        let mut next = 0;
        while let Some(parent) = found.get(next) {
            // Each Cohort has one parent, so the only way back into the walk is through its start.
            let children = self.members.get(*parent).into_iter().flat_map(|members| &members.children);
            found.extend(children.filter(|child| *child != cohort));
            next += 1;
        }
        found
    }
}

impl Snapshot {
    /// The queues and Cohorts that name `cohort` directly.
    pub fn members(&self, cohort: &str) -> Option<&Members> {
        self.cohort_index.members.get(cohort)
    }

    /// Every cohort that a queue or a Cohort names.
    pub fn named_cohorts(&self) -> impl Iterator<Item = &Name> {
        self.cohort_index.members.keys()
    }

    /// `cohort`, its parent, and so on. In a cycle it stops before the first repeat.
    pub fn ancestry<'a>(&'a self, cohort: &'a Name) -> Vec<&'a Name> {
        self.cohort_index.ancestry(cohort)
    }

    /// The top of the tree that `cohort` is in. None if its ancestors form a cycle.
    pub fn root<'a>(&'a self, cohort: &'a Name) -> Option<&'a Name> {
        self.cohort_index.root(cohort)
    }

    /// What is shared in the tree that `cohort` is in.
    pub fn tree(&self, cohort: &Name) -> Option<&Tree> {
        self.cohort_index.trees.get(self.root(cohort)?)
    }

    /// The queues in `cohort` and in every cohort beneath it.
    pub fn queues_under<'a>(&'a self, cohort: &'a Name) -> impl Iterator<Item = &'a Arc<ClusterQueue>> {
        self.subtree(cohort)
            .into_iter()
            .filter_map(|name| self.members(name))
            .flat_map(|members| members.queues.values())
    }

    /// `cohort` and every cohort beneath it, parents before children.
    pub fn subtree<'a>(&'a self, cohort: &'a Name) -> Vec<&'a Name> {
        self.cohort_index.subtree(cohort)
    }

    pub fn queues_listing(&self, flavor: &str) -> impl Iterator<Item = &ClusterQueue> {
        self.cohort_index.listings.get(flavor).into_iter().flatten().filter_map(|name| self.queue(name))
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
        }
    }
}
