//! What each member of a cohort lends to it. The totals are kept as members come and go, so that learning how much a
//! queue can borrow never means visiting the other queues.
//!
//! The arithmetic and its names (subtree quota, local quota, potential available) follow `resource_node.go` in Kueue's
//! scheduler cache.

use std::sync::Arc;

use imbl::OrdMap;

use super::quota::quotas_in;
use super::{ClusterQueue, Cohort, FlavorResource, ResourceGroup, ResourceQuota, as_counted};
use crate::k8s::{Name, Quantity, RunningTotal};
use crate::persistent::edit;

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Lending {
    /// For each cohort, what its members bring to it.
    received: OrdMap<Name, Received>,
    /// Each Cohort that lends to its parent, with what it had received when its loan was counted.
    loans: OrdMap<Name, (Arc<Cohort>, Received)>,
}

type Received = OrdMap<FlavorResource, Totals>;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Totals {
    /// What the cohort's own queues and child cohorts lend to it.
    pub lent: RunningTotal,
    /// The nominal quota of all the queues beneath the cohort, at any depth.
    pub of_queues: RunningTotal,
}

impl Lending {
    pub fn received(&self, cohort: &str, key: &FlavorResource) -> Totals {
        self.received.get(cohort).and_then(|received| received.get(key)).copied().unwrap_or_default()
    }

    pub fn lends_to_parent(&self, cohort: &str) -> bool {
        self.loans.contains_key(cohort)
    }

    /// Counts a queue into `cohort`, or out of it if the queue is no longer `present`.
    pub fn count_queue(&mut self, queue: &ClusterQueue, cohort: &Name, present: bool) {
        for (key, quota) in quotas_in(&queue.resource_groups) {
            self.count(cohort, key, ResourceNode::of(quota).lent(), quota.nominal_quota, present);
        }
    }

    /// Replaces what the cohort `name` lends to its parent by what `lender` lends now. None lends nothing.
    pub fn renew_loan(&mut self, name: &Name, lender: Option<&Arc<Cohort>>) {
        if let Some((cohort, received)) = self.loans.remove(name) {
            self.count_loan(&cohort, &received, false);
        }
        if let Some(cohort) = lender {
            let received = self.received.get(name).cloned().unwrap_or_default();
            self.count_loan(cohort, &received, true);
            self.loans.insert(name.clone(), (cohort.clone(), received));
        }
    }

    fn count_loan(&mut self, cohort: &Cohort, received: &Received, present: bool) {
        let Some(parent) = &cohort.parent else { return };
        let own = quotas_in(&cohort.resource_groups);
        for key in own.keys().chain(received.keys().filter(|key| !own.contains_key(key))) {
            let totals = received.get(key).copied().unwrap_or_default();
            let node = own.get(key).map(|quota| ResourceNode::of(quota)).unwrap_or_default().with(totals);
            self.count(parent, key.clone(), node.lent(), totals.of_queues.amount(), present);
        }
    }

    fn count(&mut self, cohort: &Name, key: FlavorResource, lent: Quantity, of_queues: Quantity, present: bool) {
        edit(&mut self.received, cohort, |received| {
            edit(received, &key, |totals| {
                totals.lent.count(lent, present);
                totals.of_queues.count(of_queues, present);
            });
        });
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
    pub fn new(groups: &[ResourceGroup], key: &FlavorResource) -> Self {
        let listed = groups.iter().flat_map(|group| &group.flavors).find(|listed| listed.name == key.flavor);
        listed.and_then(|listed| listed.quota(&key.resource)).map(Self::of).unwrap_or_default()
    }

    pub fn of(quota: &ResourceQuota) -> Self {
        let counted = |amount| as_counted(&quota.name, amount);
        Self {
            subtree_quota: counted(quota.nominal_quota),
            borrowing_limit: quota.borrowing_limit.map(counted),
            lending_limit: quota.lending_limit.map(counted),
        }
    }

    /// This node with all that its members lend to it.
    pub fn with(self, totals: Totals) -> Self {
        Self { subtree_quota: self.subtree_quota + totals.lent.amount(), ..self }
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
