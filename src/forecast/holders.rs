//! The Workloads that hold quota, indexed by what they hold.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;

use super::Forecaster;
use crate::activity::{Activity, KueueWorkload};
use crate::k8s::{Condition, Quantity};
use crate::kueue::{FlavorResource, Ledger, Member};
use crate::snapshot::Snapshot;

#[derive(Debug)]
pub struct Holder<'a> {
    pub workload: &'a KueueWorkload,
    pub queue: Member,
    /// It has been told to stop, and has yet to give its quota back.
    pub is_evicted: bool,
    /// Kueue evicts from no queue that is stopped or inactive.
    pub(super) is_in_active_queue: bool,
    /// When it got its quota.
    pub(super) reserved: Option<Timestamp>,
    amounts: BTreeMap<FlavorResource, Quantity>,
}

impl Holder<'_> {
    pub fn amount(&self, key: &FlavorResource) -> Quantity {
        self.amounts.get(key).copied().unwrap_or_default()
    }

    pub(super) fn charge(&self, ledger: &mut Ledger) {
        self.amounts.iter().for_each(|(key, amount)| ledger.charge(self.queue, key, *amount));
    }

    pub(super) fn release(&self, ledger: &mut Ledger) {
        self.amounts.iter().for_each(|(key, amount)| ledger.charge(self.queue, key, Quantity::ZERO - *amount));
    }
}

/// Indexes of holders, for each queue or root cohort and each resource of a flavor.
type Index = HashMap<(Member, FlavorResource), Vec<usize>>;

pub(super) struct Holders<'a> {
    /// In the order in which Kueue would evict them: those that are leaving anyway, then by priority, the newest first.
    all: Vec<Holder<'a>>,
    /// By queue, in the order of `all`.
    in_queue: Index,
    /// By root cohort, in the order of `all`. Only the holders whose queue is over its quota are here.
    borrowing: Index,
    /// By queue, the largest first.
    largest: Index,
    /// By root cohort, the queues that use any, those furthest over their quota first.
    users: HashMap<(Member, FlavorResource), Vec<Member>>,
}

impl<'a> Holders<'a> {
    pub fn new(activity: &'a Activity, ledger: &Ledger, cluster: &Snapshot) -> Self {
        let holder = |workload: &'a KueueWorkload| {
            let queue = cluster.queue(workload.cluster_queue.as_ref()?)?;
            let mut amounts: BTreeMap<FlavorResource, Quantity> = BTreeMap::new();
            for (flavor, resource, amount) in workload.usage() {
                let total = amounts.entry(FlavorResource::new(flavor, resource)).or_default();
                *total = *total + amount;
            }
            Some(Holder {
                workload,
                queue: ledger.queue(&queue.metadata.name)?,
                is_evicted: workload.true_condition("Evicted").is_some(),
                is_in_active_queue: queue.is_admitting(),
                reserved: workload.true_condition("QuotaReserved").and_then(Condition::since),
                amounts,
            })
        };
        let mut all: Vec<Holder<'a>> =
            activity.workloads().filter(|one| one.holds_quota()).filter_map(holder).collect();
        all.sort_by_cached_key(|Holder { workload, is_evicted, reserved, .. }| {
            (!is_evicted, workload.priority, Reverse(*reserved), workload.uid.clone())
        });
        Self { all, in_queue: Index::new(), borrowing: Index::new(), largest: Index::new(), users: HashMap::new() }
    }

    /// Builds the indexes, once `ledger` has been charged with everything.
    pub fn index(&mut self, ledger: &Ledger) {
        for (index, holder) in self.all.iter().enumerate() {
            let root = ledger.root(holder.queue);
            for key in holder.amounts.keys() {
                self.in_queue.entry((holder.queue, key.clone())).or_default().push(index);
                if ledger.exceeds_quota_with(holder.queue, key, Quantity::ZERO) {
                    self.borrowing.entry((root, key.clone())).or_default().push(index);
                }
            }
        }
        self.largest = self.in_queue.clone();
        for ((_, key), indexes) in &mut self.largest {
            indexes.sort_by_cached_key(|index| {
                let holder = &self.all[*index];
                (Reverse(holder.amount(key)), &holder.workload.namespace, &holder.workload.name)
            });
        }
        for (queue, key) in ledger.in_use() {
            self.users.entry((ledger.root(queue), key.clone())).or_default().push(queue);
        }
        for ((_, key), queues) in &mut self.users {
            queues.sort_by_cached_key(|queue| (ledger.quota(*queue, key) - ledger.used(*queue, key), *queue));
        }
    }

    pub fn all(&self) -> &[Holder<'a>] {
        &self.all
    }

    pub fn in_queue(&self, queue: Member, key: &FlavorResource) -> &[usize] {
        self.in_queue.get(&(queue, key.clone())).map_or(&[], Vec::as_slice)
    }

    pub fn borrowing(&self, root: Member, key: &FlavorResource) -> &[usize] {
        self.borrowing.get(&(root, key.clone())).map_or(&[], Vec::as_slice)
    }
}

impl<'a> Forecaster<'a> {
    /// The Workloads of `queue` that are known to hold some of `key`, the largest first.
    pub fn holders_in(&self, queue: Member, key: &FlavorResource) -> impl ExactSizeIterator<Item = &Holder<'a>> {
        let indexes = self.holders.largest.get(&(queue, key.clone())).map_or(&[][..], Vec::as_slice);
        indexes.iter().map(|index| &self.holders.all[*index])
    }

    /// The other queues in the tree of `queue` that use some of `key`, those furthest over their quota first.
    pub fn other_users(&self, queue: Member, key: &FlavorResource) -> impl Iterator<Item = Member> {
        let users = self.holders.users.get(&(self.ledger.root(queue), key.clone()));
        users.into_iter().flatten().copied().filter(move |user| *user != queue)
    }
}
