//! Who belongs to which cohort. A cohort exists as soon as something names it, with or without a Cohort object.

use std::sync::Arc;

use imbl::{OrdMap, OrdSet};

use super::Snapshot;
use crate::kueue::{ClusterQueue, Cohort};
use crate::selector::Name;

#[derive(Clone, Debug, Default)]
pub struct Members {
    pub queues: OrdMap<Name, Arc<ClusterQueue>>,
    pub children: OrdSet<Name>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct CohortIndex(OrdMap<Name, Members>);

impl CohortIndex {
    pub fn count_queue(&mut self, queue: &Arc<ClusterQueue>, present: bool) {
        self.edit(queue.cohort.as_ref(), |members| {
            let name = &queue.metadata.name;
            if present {
                members.queues.insert(name.clone(), queue.clone())
            } else {
                members.queues.remove(name)
            };
        });
    }

    pub fn count_cohort(&mut self, cohort: &Cohort, present: bool) {
        self.edit(cohort.parent.as_ref(), |members| {
            let name = &cohort.metadata.name;
            if present {
                members.children.insert(name.clone())
            } else {
                members.children.remove(name)
            };
        });
    }

    fn edit(&mut self, cohort: Option<&Name>, change: impl FnOnce(&mut Members)) {
        let Some(cohort) = cohort else { return };
        let members = self.0.entry(cohort.clone()).or_default();
        change(members);
        if members.queues.is_empty() && members.children.is_empty() {
            self.0.remove(cohort);
        }
    }
}

impl Snapshot {
    /// The queues and Cohorts that name `cohort` directly.
    pub fn members(&self, cohort: &str) -> Option<&Members> {
        self.cohort_index.0.get(cohort)
    }

    /// Every cohort that a queue or a Cohort names.
    pub fn named_cohorts(&self) -> impl Iterator<Item = &Name> {
        self.cohort_index.0.keys()
    }

    /// `cohort`, its parent, and so on. In a cycle it stops before the first repeat.
    pub fn ancestry<'a>(&'a self, cohort: &'a Name) -> Vec<&'a Name> {
        let mut seen = std::collections::BTreeSet::new();
        let chain = std::iter::successors(Some(cohort), |name| self.cohort(name)?.parent.as_ref());
        chain.take_while(|name| seen.insert(*name)).collect()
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
        let mut found = vec![cohort];
        let mut next = 0;
        while let Some(parent) = found.get(next) {
            // Each Cohort has one parent, so the only way back into the walk is through its start.
            let children = self.members(parent).into_iter().flat_map(|members| &members.children);
            found.extend(children.filter(|child| *child != cohort));
            next += 1;
        }
        found
    }
}
