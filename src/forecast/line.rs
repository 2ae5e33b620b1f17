//! The Workloads that wait, and how those in StrictFIFO queues hold others up.
//!
//! A StrictFIFO queue offers only its first Workload to the scheduler, in every cycle. So that Workload keeps the rest of
//! its queue waiting, and Kueue may keep quota free for it that other queues of the cohort could have borrowed.

use std::collections::HashMap;

use super::{Assignment, Demand, Forecaster, Mode, Outlook, Rank};
use crate::activity::{Activity, KueueWorkload};
use crate::k8s::{Name, Quantity};
use crate::kueue::{ClusterQueue, FlavorResource, Member, PreemptionPolicy};
use crate::placement::{Guard, Placement};
use crate::snapshot::Snapshot;

pub(super) struct Lines<'a> {
    /// The Workloads that wait in each ClusterQueue, in Kueue's order.
    waiting: HashMap<&'a Name, Vec<&'a KueueWorkload>>,
    /// By root cohort, in the order of a scheduling cycle. A tree's claims are worked out when they are first needed.
    claims: HashMap<Member, Vec<Claim<'a>>>,
}

/// Quota that Kueue keeps free for a Workload that can neither start nor evict.
struct Claim<'a> {
    workload: &'a KueueWorkload,
    queue: Member,
    /// A cycle takes those that borrow least first, and then goes by rank.
    turn: (usize, Rank),
    amounts: Vec<(FlavorResource, Quantity)>,
}

impl<'a> Lines<'a> {
    pub fn new(activity: &'a Activity, cluster: &'a Snapshot) -> Self {
        let mut waiting: HashMap<&Name, Vec<&KueueWorkload>> = HashMap::new();
        for workload in activity.workloads().filter(|workload| workload.is_pending()) {
            let local = cluster.local_queue(&workload.namespace, &workload.local_queue);
            let queue = local
                .filter(|local| local.spec.stop_policy.stop().is_none())
                .and_then(|local| cluster.queue(&local.spec.cluster_queue));
            // Kueue takes a Workload out of line if the queue does not select its namespace.
            let is_shut_out =
                workload.condition("QuotaReserved").is_some_and(|one| one.message.contains("namespace doesn't match"));
            if let Some(queue) = queue.filter(|_| !is_shut_out) {
                waiting.entry(&queue.metadata.name).or_default().push(workload);
            }
        }
        for line in waiting.values_mut() {
            // Times are kept to the second. Of two that came in the same one, Kueue has shown which it tries first.
            line.sort_by_cached_key(|one| (Rank::of(one), one.condition("QuotaReserved").is_none(), one.uid.clone()));
        }
        Self { waiting, claims: HashMap::new() }
    }
}

impl<'a> Forecaster<'a> {
    /// The Workloads that are known to wait in a ClusterQueue, in Kueue's order.
    pub fn waiting_in(&self, queue: &Name) -> &[&'a KueueWorkload] {
        self.lines.waiting.get(queue).map_or(&[], Vec::as_slice)
    }

    /// The Workloads that have to start before Kueue looks at this one. `stored` is its own Workload, if it has one.
    pub fn ahead(&self, queue: &ClusterQueue, rank: Rank, stored: Option<&KueueWorkload>) -> &[&'a KueueWorkload] {
        let line = if queue.is_strict_fifo { self.waiting_in(&queue.metadata.name) } else { &[] };
        let [before, up_to] =
            [line.partition_point(|one| Rank::of(one) < rank), line.partition_point(|one| Rank::of(one) <= rank)];
        let among_equals = stored.and_then(|own| line[before..up_to].iter().position(|one| std::ptr::eq(*one, own)));
        &line[..among_equals.map_or(up_to, |position| before + position)]
    }

    /// The Workload for which Kueue keeps the room that `assignment` would take, if there is one.
    pub(super) fn claimant_of_room(&mut self, demand: &Demand, assignment: &Assignment) -> Option<&'a KueueWorkload> {
        let queue = self.ledger.queue(&demand.queue)?;
        let root = self.ledger.path(queue).skip(1).last()?;
        if !self.lines.claims.contains_key(&root) {
            let (cluster, name) = (self.cluster, self.ledger.name(root).clone());
            let queues: Vec<Name> =
                cluster.quota_tree().queues_under(&name).map(|one| one.metadata.name.clone()).collect();
            let mut claims: Vec<Claim<'a>> = queues.iter().filter_map(|one| self.claim(cluster.queue(one)?)).collect();
            claims.sort_by_key(|claim| claim.turn);
            self.lines.claims.insert(root, claims);
        }
        let (turn, amounts) = ((assignment.borrowing_level(), demand.rank), assignment.amounts());
        let earlier = self.lines.claims[&root].iter().take_while(|claim| claim.turn <= turn);
        let ledger = &mut self.ledger;
        let mut charged = Vec::new();
        let claimant = earlier.filter(|claim| claim.queue != queue).find(|claim| {
            for (key, amount) in &claim.amounts {
                ledger.charge(claim.queue, key, *amount);
                charged.push((claim.queue, key.clone(), *amount));
            }
            amounts.iter().any(|(key, amount)| *amount > ledger.available(queue, key))
        });
        charged.into_iter().for_each(|(queue, key, amount)| ledger.charge(queue, &key, Quantity::ZERO - amount));
        claimant.map(|claim| claim.workload)
    }

    /// What Kueue keeps free for the first Workload of `queue`. It keeps nothing for a queue that can always take its
    /// quota back.
    fn claim(&mut self, queue: &ClusterQueue) -> Option<Claim<'a>> {
        if !queue.is_strict_fifo
            || !queue.is_admitting()
            || queue.preemption.reclaim_within_cohort == PreemptionPolicy::Any
        {
            return None;
        }
        let (workload, member) =
            (*self.waiting_in(&queue.metadata.name).first()?, self.ledger.queue(&queue.metadata.name)?);
        let pods = workload.read(self.cluster)?;
        let placement = Placement::decide(Guard::as_stored(&pods, None, self.cluster), self.cluster);
        let demand = Demand::of(&placement.outcomes(self.cluster), queue, Rank::of(workload));
        if !matches!(self.forecast_alone(&demand).outlook, Outlook::NoRoom) {
            return None;
        }
        let assignment = Some(self.assign(&demand)).filter(|assignment| assignment.mode() != Mode::NoFit)?;
        let borrowing_level = assignment.borrowing_level();
        let kept = |(key, amount): (FlavorResource, Quantity)| {
            let unused = self.ledger.quota(member, &key) - self.ledger.used(member, &key);
            let most = match self.ledger.borrowing_limit(member, &key) {
                _ if borrowing_level == 0 => unused,
                Some(limit) => unused + limit,
                None => amount,
            };
            (key, amount.min(most).max(Quantity::ZERO))
        };
        let amounts = assignment.amounts().into_iter().map(kept).collect();
        Some(Claim { workload, queue: member, turn: (borrowing_level, demand.rank), amounts })
    }
}
