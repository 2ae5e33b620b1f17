//! Kueue's quota tree: ClusterQueues under cohorts under parent cohorts, and how much quota can flow through it.
//!
//! A cohort exists as soon as something names it, with or without a Cohort object. The arithmetic and its names
//! (subtree quota, local quota, potential available) follow `resource_node.go` in Kueue's scheduler cache.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use imbl::{OrdMap, OrdSet};

use super::{ClusterQueue, Cohort, ResourceGroup, ResourceQuota, as_counted};
use crate::k8s::{Name, Quantity};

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
}

impl QuotaTree {
    pub fn add_queue(&mut self, queue: &Arc<ClusterQueue>) {
        if let Some(cohort) = &queue.cohort {
            self.members.entry(cohort.clone()).or_default().queues.insert(queue.metadata.name.clone(), queue.clone());
        }
    }

    pub fn remove_queue(&mut self, queue: &ClusterQueue) {
        if let Some(cohort) = &queue.cohort {
            self.remove_member(cohort, |members| drop(members.queues.remove(&queue.metadata.name)));
        }
    }

    /// Adds, replaces or, given None, removes the Cohort object of this name. Returns the one that was there.
    pub fn set_cohort(&mut self, name: &Name, new: Option<&Arc<Cohort>>) -> Option<Arc<Cohort>> {
        let old = self.cohorts.remove(name);
        if let Some(parent) = old.as_ref().and_then(|old| old.parent.as_ref()) {
            self.remove_member(parent, |members| drop(members.children.remove(name)));
        }
        if let Some(new) = new {
            self.cohorts.insert(name.clone(), new.clone());
            if let Some(parent) = &new.parent {
                self.members.entry(parent.clone()).or_default().children.insert(name.clone());
            }
        }
        old
    }

    /// A cohort that loses its last member is forgotten.
    fn remove_member(&mut self, cohort: &Name, remove: impl FnOnce(&mut Members)) {
        let Some(members) = self.members.get_mut(cohort) else { return };
        remove(members);
        if members.queues.is_empty() && members.children.is_empty() {
            self.members.remove(cohort);
        }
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

    /// `cohort`, its parent, and so on. In a cycle the list stops before the first repeat.
    pub fn ancestry<'a>(&'a self, cohort: &'a Name) -> Vec<&'a Name> {
        let mut seen = BTreeSet::new();
        std::iter::successors(Some(cohort), |name| self.parent(name)).take_while(|name| seen.insert(*name)).collect()
    }

    /// The top of the tree that `cohort` is in, or None if its ancestors form a cycle.
    pub fn root<'a>(&'a self, cohort: &'a Name) -> Option<&'a Name> {
        let Some(parent) = self.parent(cohort) else { return Some(cohort) };
        self.ancestry(parent).pop().filter(|top| self.parent(top).is_none())
    }

    /// `cohort` and every cohort beneath it, parents before children.
    pub fn subtree<'a>(&'a self, cohort: &'a Name) -> Vec<&'a Name> {
        let mut found = vec![cohort];
        let mut next = 0;
        while let Some(parent) = found.get(next) {
            // Each Cohort has one parent, so a cycle can lead back only to where the walk started.
            let children = self.members(parent).into_iter().flat_map(|members| &members.children);
            found.extend(children.filter(|child| *child != cohort));
            next += 1;
        }
        found
    }

    /// The ClusterQueues in `cohort` and in every cohort beneath it.
    pub fn queues_under<'a>(&'a self, cohort: &'a Name) -> impl Iterator<Item = &'a Arc<ClusterQueue>> {
        let members = self.subtree(cohort).into_iter().filter_map(|name| self.members(name));
        members.flat_map(|members| members.queues.values())
    }

    /// The most of one resource in one flavor that Kueue could admit to `queue` if nothing else were running: the
    /// queue's own quota and all that it may borrow.
    pub fn potential_available(&self, queue: &ClusterQueue, flavor: &str, resource: &str) -> Quantity {
        let own = ResourceNode::new(&queue.resource_groups, flavor, resource);
        let ancestry = queue.cohort.as_ref().map(|cohort| self.ancestry(cohort)).unwrap_or_default();
        let Some(root) = ancestry.last() else { return own.subtree_quota };

        let nodes = self.resource_nodes(root, flavor, resource);
        let mut from_root_down = ancestry.iter().rev().filter_map(|name| nodes.get(name)).chain([&own]);
        let at_root = from_root_down.next().map_or(Quantity::ZERO, |root| root.subtree_quota);
        from_root_down.fold(at_root, |at_parent, node| node.potential_available(at_parent))
    }

    /// The node of each cohort in the tree under `root`.
    fn resource_nodes<'a>(&'a self, root: &'a Name, flavor: &str, resource: &str) -> BTreeMap<&'a Name, ResourceNode> {
        let mut nodes: BTreeMap<&Name, ResourceNode> = BTreeMap::new();
        // Children come first, since a parent's subtree quota includes what they lend.
        for name in self.subtree(root).into_iter().rev() {
            let groups = self.cohort(name).map_or(&[][..], |cohort| &cohort.resource_groups);
            let mut node = ResourceNode::new(groups, flavor, resource);
            if let Some(members) = self.members(name) {
                let queues =
                    members.queues.values().map(|queue| ResourceNode::new(&queue.resource_groups, flavor, resource));
                let children = members.children.iter().filter_map(|child| nodes.get(child).copied());
                queues.chain(children).for_each(|member| node.receive(member));
            }
            nodes.insert(name, node);
        }
        nodes
    }
}

/// The quota of one ClusterQueue or cohort, for one resource in one flavor.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct ResourceNode {
    /// Its nominal quota, with all that its members lend to it.
    pub subtree_quota: Quantity,
    pub borrowing_limit: Option<Quantity>,
    lending_limit: Option<Quantity>,
}

impl ResourceNode {
    fn new(groups: &[ResourceGroup], flavor: &str, resource: &str) -> Self {
        let listed = groups.iter().flat_map(|group| &group.flavors).find(|listed| listed.name == flavor);
        listed.and_then(|listed| listed.quota(resource)).map(Self::of).unwrap_or_default()
    }

    pub fn of(quota: &ResourceQuota) -> Self {
        let counted = |amount| as_counted(&quota.name, amount);
        Self {
            subtree_quota: counted(quota.nominal_quota),
            borrowing_limit: quota.borrowing_limit.map(counted),
            lending_limit: quota.lending_limit.map(counted),
        }
    }

    /// Adds what a member lends to this cohort.
    pub fn receive(&mut self, member: Self) {
        self.subtree_quota = self.subtree_quota + member.lent();
    }

    /// The part of the subtree quota that the parent cohort may hand out.
    pub fn lent(self) -> Quantity {
        self.lending_limit.map_or(self.subtree_quota, |limit| limit.min(self.subtree_quota))
    }

    /// The part of the subtree quota that the lending limit keeps for this node alone.
    pub fn local_quota(self) -> Quantity {
        self.subtree_quota - self.lent()
    }

    /// The most that this node could be given, when its parent could be given `at_parent`.
    pub fn potential_available(self, at_parent: Quantity) -> Quantity {
        let available = self.local_quota() + at_parent;
        self.borrowing_limit.map_or(available, |limit| available.min(self.subtree_quota + limit))
    }
}
