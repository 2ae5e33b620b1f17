//! Kueue's quota tree: ClusterQueues under cohorts under parent cohorts, and how much quota can flow through it.
//!
//! A cohort exists as soon as something names it, with or without a Cohort object.

use std::collections::BTreeSet;
use std::sync::Arc;

use imbl::{OrdMap, OrdSet};

use super::lending::{Lending, ResourceNode};
use super::{ClusterQueue, Cohort, FlavorResource};
use crate::k8s::{Name, Quantity};
use crate::persistent::{edit, toggle};

/// The ClusterQueues and child cohorts that name one cohort directly.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Members {
    pub queues: OrdMap<Name, Arc<ClusterQueue>>,
    pub children: OrdSet<Name>,
}

/// Every cohort of a cluster. Its maps are persistent, so a clone is cheap.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct QuotaTree {
    cohorts: OrdMap<Name, Arc<Cohort>>,
    members: OrdMap<Name, Members>,
    /// The root above each Cohort that has a parent. It is None for one that is in or beneath a cycle.
    roots: OrdMap<Name, Option<Name>>,
    lending: Lending,
}

/// The edits to a [`QuotaTree`] whose effects have yet to spread through it. [`QuotaTree::catch_up`] spreads them all in
/// one pass, and until then the tree gives its earlier roots.
#[derive(Default)]
pub struct TreeChanges {
    /// The cohorts that have another parent, which may give everything beneath them another root.
    moved: BTreeSet<Name>,
    /// The cohorts whose quota or members have changed, which may change what everything above them can lend.
    edited: BTreeSet<Name>,
}

impl QuotaTree {
    /// Adds a queue, or removes it if it is no longer `present`.
    pub fn count_queue(&mut self, queue: &Arc<ClusterQueue>, present: bool, changes: &mut TreeChanges) {
        let (Some(cohort), name) = (&queue.cohort, &queue.metadata.name) else { return };
        edit(&mut self.members, cohort, |members| {
            if present {
                members.queues.insert(name.clone(), queue.clone());
            } else {
                members.queues.remove(name);
            }
        });
        self.lending.count_queue(queue, cohort, present);
        changes.edited.insert(cohort.clone());
    }

    /// Adds, replaces or, given None, removes the Cohort object of this name. Returns the one that was there.
    pub fn set_cohort(
        &mut self,
        name: &Name,
        new: Option<&Arc<Cohort>>,
        changes: &mut TreeChanges,
    ) -> Option<Arc<Cohort>> {
        let old = match new {
            Some(new) => self.cohorts.insert(name.clone(), new.clone()),
            None => self.cohorts.remove(name),
        };
        let [old_parent, new_parent] = [old.as_ref(), new].map(|cohort| cohort?.parent.as_ref());
        if old_parent != new_parent {
            for (parent, present) in [(old_parent, false), (new_parent, true)] {
                let Some(parent) = parent else { continue };
                edit(&mut self.members, parent, |members| toggle(&mut members.children, name, present));
                changes.edited.insert(parent.clone());
            }
            changes.moved.insert(name.clone());
        }
        self.lending.renew_loan(name, None);
        changes.edited.insert(name.clone());
        old
    }

    /// Brings the roots and the loans up to date. Returns each cohort that has another root now, with its earlier one.
    pub fn catch_up(&mut self, TreeChanges { moved, edited }: TreeChanges) -> Vec<(Name, Option<Name>)> {
        let rerooted = self.find_roots(&moved);
        let above_edited = self.with_ancestors(&edited);
        let in_cycles = self.cycles_among(&above_edited);
        for name in above_edited.iter().rev() {
            // A loan would go round a cycle for ever.
            let lender = self.cohorts.get(name).filter(|cohort| cohort.parent.is_some() && !in_cycles.contains(name));
            self.lending.renew_loan(name, lender);
        }
        rerooted
    }

    fn find_roots(&mut self, moved: &BTreeSet<Name>) -> Vec<(Name, Option<Name>)> {
        let beneath = self.with_descendants(moved.iter().collect(), |cohort| moved.contains(cohort));
        let (mut rerooted, mut found) = (Vec::new(), BTreeSet::new());
        for name in self.with_ancestors(beneath) {
            let earlier = self.root(&name).cloned();
            match self.parent(&name) {
                None => self.roots.remove(&name),
                // This is the one cohort of a cycle that comes before its parent.
                Some(parent) if !found.contains(parent) => self.roots.insert(name.clone(), None),
                Some(parent) => self.roots.insert(name.clone(), self.root(parent).cloned()),
            };
            if self.root(&name) != earlier.as_ref() {
                rerooted.push((name.clone(), earlier));
            }
            found.insert(name);
        }
        rerooted
    }

    pub fn cohort(&self, name: &str) -> Option<&Cohort> {
        self.cohorts.get(name).map(|cohort| &**cohort)
    }

    /// The members of `cohort`, or None if nothing names it.
    pub fn members(&self, cohort: &str) -> Option<&Members> {
        self.members.get(cohort)
    }

    /// Every cohort that a ClusterQueue or a Cohort names.
    pub fn named_cohorts(&self) -> impl Iterator<Item = &Name> {
        self.members.keys()
    }

    fn parent(&self, cohort: &Name) -> Option<&Name> {
        self.cohorts.get(cohort)?.parent.as_ref()
    }

    /// `cohort`, its parent, and so on. In a cycle it never ends.
    fn upwards<'a>(&'a self, cohort: &'a Name) -> impl Iterator<Item = &'a Name> {
        std::iter::successors(Some(cohort), |name| self.parent(name))
    }

    /// `cohort`, its parent, and so on. In a cycle the list stops before the first repeat.
    pub fn ancestry<'a>(&'a self, cohort: &'a Name) -> Vec<&'a Name> {
        let mut seen = BTreeSet::new();
        self.upwards(cohort).take_while(|name| seen.insert(*name)).collect()
    }

    /// `cohorts` and all the cohorts above them, each once. A cohort comes after its parent, except for one in each
    /// cycle.
    fn with_ancestors<'a>(&'a self, cohorts: impl IntoIterator<Item = &'a Name>) -> Vec<Name> {
        let (mut ordered, mut seen) = (Vec::new(), BTreeSet::new());
        for cohort in cohorts {
            let unseen: Vec<&Name> = self.upwards(cohort).take_while(|name| seen.insert(*name)).collect();
            ordered.extend(unseen.into_iter().rev().cloned());
        }
        ordered
    }

    /// The top of the tree that `cohort` is in, or None if its ancestors form a cycle.
    pub fn root<'a>(&'a self, cohort: &'a Name) -> Option<&'a Name> {
        self.roots.get(cohort).map_or(Some(cohort), Option::as_ref)
    }

    /// Those of `cohorts`, a list from [`Self::with_ancestors`], that are their own ancestors.
    fn cycles_among(&self, cohorts: &[Name]) -> BTreeSet<Name> {
        let (mut in_cycles, mut earlier) = (BTreeSet::new(), BTreeSet::new());
        for name in cohorts {
            if self.parent(name).is_some_and(|parent| !earlier.contains(parent)) {
                in_cycles.extend(self.ancestry(name).into_iter().cloned());
            }
            earlier.insert(name);
        }
        in_cycles
    }

    /// `cohort` and every cohort beneath it, parents before children.
    pub fn subtree<'a>(&'a self, cohort: &'a Name) -> Vec<&'a Name> {
        self.with_descendants(vec![cohort], |other| other == cohort)
    }

    /// Adds to `found` every cohort beneath those in it. `was_given` tells which were in it from the start.
    fn with_descendants<'a>(&'a self, mut found: Vec<&'a Name>, was_given: impl Fn(&Name) -> bool) -> Vec<&'a Name> {
        let mut next = 0;
        while let Some(parent) = found.get(next) {
            // Each Cohort has one parent, so the walk can meet a cohort twice only if it also started there.
            let children = self.members(parent).into_iter().flat_map(|members| &members.children);
            found.extend(children.filter(|child| !was_given(child)));
            next += 1;
        }
        found
    }

    /// The ClusterQueues in `cohort` and in every cohort beneath it.
    pub fn queues_under<'a>(&'a self, cohort: &'a Name) -> impl Iterator<Item = &'a Arc<ClusterQueue>> {
        let members = self.subtree(cohort).into_iter().filter_map(|name| self.members(name));
        members.flat_map(|members| members.queues.values())
    }

    /// The nominal quota that the [`Self::queues_under`] `cohort` have together.
    pub fn quota_of_queues_under(&self, cohort: &str, key: &FlavorResource) -> Quantity {
        self.lending.received(cohort, key).of_queues.amount()
    }

    /// The most of one resource in one flavor that Kueue could admit to `queue` if nothing else were running: the
    /// queue's own quota and all that it may borrow.
    pub fn potential_available(&self, queue: &ClusterQueue, flavor: &str, resource: &str) -> Quantity {
        let key = &FlavorResource { flavor: flavor.into(), resource: resource.into() };
        let mut path = vec![ResourceNode::new(&queue.resource_groups, key)];
        // A cohort in a cycle has no loan on record, so what it lends is passed up here.
        let mut unrecorded = None;
        for name in queue.cohort.iter().flat_map(|cohort| self.ancestry(cohort)) {
            let groups = self.cohort(name).map_or(&[][..], |cohort| &cohort.resource_groups);
            let mut node = ResourceNode::new(groups, key).with(self.lending.received(name, key));
            if let Some(child) = unrecorded {
                node.receive(child);
            }
            unrecorded = (!self.lending.lends_to_parent(name)).then_some(node);
            path.push(node);
        }
        let at_root = path.pop().map_or(Quantity::ZERO, |root| root.subtree_quota);
        path.iter().rev().fold(at_root, |at_parent, node| node.potential_available(at_parent))
    }
}
