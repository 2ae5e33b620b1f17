//! Whom a workload may evict, and whether that makes room.
//!
//! It follows Kueue's classical preemption. Under fair sharing, only the evictions that need no shares are counted: those
//! in the workload's own queue, and those that take back its queue's own quota.

use itertools::Itertools;

use super::{Demand, Forecaster, Holder, Rank};
use crate::k8s::Quantity;
use crate::kueue::{Configuration, FlavorResource, Ledger, Member, Preemption, PreemptionPolicy};

/// How a Workload that may be evicted stands to the one that needs room.
#[derive(Clone, Copy, PartialEq)]
enum Relation {
    /// It borrows quota to which the waiting workload's queue, or a cohort above that queue, has a better right.
    Borrower,
    /// It borrows quota that the waiting workload would have to borrow too.
    Rival,
    SameQueue,
}

/// One search for victims.
struct Search<'s, 'a> {
    holders: &'s [Holder<'a>],
    policy: &'s Preemption,
    rank: Rank,
    /// The workload's queue, and the cohorts above it.
    path: Vec<Member>,
    /// How many steps up `path` the first member is whose own quota has room for the workload.
    room_at: Option<usize>,
    /// Indexes of `holders`, a sorted list for each scarce resource.
    own: Vec<&'s [usize]>,
    others: Vec<&'s [usize]>,
    amounts: &'s [(FlavorResource, Quantity)],
    scarce: &'s [FlavorResource],
    has_fair_sharing: bool,
}

impl Forecaster<'_> {
    /// The holders whose eviction would make room for all of `amounts`, or None if the queue's policy does not allow enough.
    pub(super) fn victims(
        &mut self,
        demand: &Demand,
        amounts: &[(FlavorResource, Quantity)],
        scarce: &[FlavorResource],
    ) -> Option<Vec<usize>> {
        let (policy, queue) = (&self.cluster.queue(&demand.queue)?.preemption, self.ledger.queue(&demand.queue)?);
        if [policy.within_cluster_queue, policy.reclaim_within_cohort] == [PreemptionPolicy::Never; 2] {
            return None;
        }
        let (path, with_room): (Vec<Member>, _) =
            (self.ledger.path(queue).collect(), self.ledger.lowest_with_room(queue, amounts));
        let root = self.ledger.root(queue);
        let search = Search {
            holders: self.holders.all(),
            policy,
            rank: demand.rank,
            room_at: path.iter().position(|member| Some(*member) == with_room),
            path,
            own: scarce.iter().map(|key| self.holders.in_queue(queue, key)).collect(),
            others: scarce.iter().map(|key| self.holders.borrowing(root, key)).collect(),
            amounts,
            scarce,
            has_fair_sharing: self.cluster.kueue_configuration().is_some_and(Configuration::has_fair_sharing),
        };
        // Without borrowing there are more Workloads to choose from and less room to fill, so both ways are tried.
        let may_evict_to_borrow = policy.borrow_within_cohort.policy != PreemptionPolicy::Never;
        let borrowing_first = may_evict_to_borrow || search.has_right_over_others();
        [borrowing_first, !borrowing_first].into_iter().find_map(|may_borrow| search.run(may_borrow, &mut self.ledger))
    }
}

impl Search<'_, '_> {
    fn has_right_over_others(&self) -> bool {
        self.room_at.is_some_and(|steps| steps + 1 < self.path.len())
    }

    /// Evicts until there is room, spares those that turn out not to be needed, and leaves `ledger` as it was.
    fn run(&self, may_borrow: bool, ledger: &mut Ledger) -> Option<Vec<usize>> {
        if !may_borrow && !self.could_fit_own_quota(ledger) {
            return None;
        }
        let mut victims = Vec::new();
        let mut has_room = false;
        for (index, relation) in
            self.candidates(&[Relation::Borrower, Relation::Rival, Relation::SameQueue], may_borrow)
        {
            if self.relation(&self.holders[index], ledger) == Some(relation) {
                self.holders[index].release(ledger);
                victims.push(index);
                has_room = self.has_room(may_borrow, ledger);
                if has_room {
                    break;
                }
            }
        }
        let mut needed = Vec::new();
        for index in victims.into_iter().rev() {
            self.holders[index].charge(ledger);
            if has_room && !self.has_room(may_borrow, ledger) {
                self.holders[index].release(ledger);
                needed.push(index);
            }
        }
        needed.iter().for_each(|index| self.holders[*index].charge(ledger));
        needed.reverse();
        has_room.then_some(needed)
    }

    /// Whether evictions in its own queue can bring that queue within its quota. If not, none elsewhere can either.
    fn could_fit_own_quota(&self, ledger: &Ledger) -> bool {
        self.amounts.iter().all(|(key, amount)| {
            let mut freed =
                self.candidates(&[Relation::SameQueue], false).map(|(index, _)| self.holders[index].amount(key));
            let mut net = *amount;
            while ledger.exceeds_quota_with(self.path[0], key, net) {
                let Some(more) = freed.next() else { return false };
                net = net - more;
            }
            true
        })
    }

    fn has_room(&self, may_borrow: bool, ledger: &Ledger) -> bool {
        let queue = self.path[0];
        self.amounts.iter().all(|(key, amount)| {
            *amount <= ledger.available(queue, key) && (may_borrow || !ledger.exceeds_quota_with(queue, key, *amount))
        })
    }

    /// The holders that the policy allows to be evicted if they stand in the given relation, in Kueue's order. The lists
    /// are sorted by priority, so none is read past the last holder whose priority allows it.
    fn candidates(&self, relations: &'static [Relation], may_borrow: bool) -> impl Iterator<Item = (usize, Relation)> {
        [true, false].into_iter().cartesian_product(relations).flat_map(move |(is_evicted, &relation)| {
            let lists = if relation == Relation::SameQueue { &self.own } else { &self.others };
            let parts = lists.iter().map(move |list| {
                let (evicted, running) = list.split_at(list.partition_point(|index| self.holders[*index].is_evicted));
                if is_evicted { evicted } else { running }
            });
            let highest = self.highest_priority(relation, may_borrow);
            let is_low_enough = move |index: &usize| Some(i64::from(self.holders[*index].workload.priority)) <= highest;
            // Equals come newest first. Once one had its quota before the workload was queued, all the rest are older.
            let ends_the_newer = move |index: usize| {
                let was_first = self.holders[index].reserved.is_some_and(|since| since <= self.rank.queued_since);
                !is_evicted && was_first && self.is_older_equal(index, relation)
            };
            let allowed = parts.kmerge().copied().dedup().take_while(is_low_enough);
            let allowed = allowed.take_while(move |index| !ends_the_newer(*index));
            allowed.filter(move |index| !self.is_older_equal(*index, relation)).map(move |index| (index, relation))
        })
    }

    /// The highest priority that may be evicted, or None if no holder in this relation may.
    fn highest_priority(&self, relation: Relation, may_borrow: bool) -> Option<i64> {
        let own = i64::from(self.rank.priority());
        let under = |policy| match policy {
            PreemptionPolicy::Never => None,
            PreemptionPolicy::LowerPriority => Some(own - 1),
            PreemptionPolicy::LowerOrNewerEqualPriority => Some(own),
            PreemptionPolicy::Any => Some(i64::MAX),
        };
        let (in_cohort, to_borrow) = (under(self.policy.reclaim_within_cohort), &self.policy.borrow_within_cohort);
        match relation {
            Relation::SameQueue => under(self.policy.within_cluster_queue),
            _ if self.has_fair_sharing && self.room_at != Some(0) => None,
            Relation::Borrower => in_cohort.filter(|_| self.has_right_over_others()),
            Relation::Rival if self.room_at == Some(0) => None,
            Relation::Rival if may_borrow => {
                let threshold = to_borrow.max_priority_threshold.map_or(i64::MAX, i64::from);
                in_cohort.min(under(to_borrow.policy)).min(Some(threshold))
            }
            Relation::Rival => in_cohort,
        }
    }

    /// `LowerOrNewerEqualPriority` spares a Workload of equal priority that was queued first.
    fn is_older_equal(&self, index: usize, relation: Relation) -> bool {
        relation == Relation::SameQueue
            && self.policy.within_cluster_queue == PreemptionPolicy::LowerOrNewerEqualPriority
            && Rank::of(self.holders[index].workload) <= self.rank
    }

    /// How `holder` stands to the workload, after the evictions so far. None if it is out of reach: its queue, or a
    /// cohort between that queue and the one that both share, is within its own quota.
    fn relation(&self, holder: &Holder<'_>, ledger: &Ledger) -> Option<Relation> {
        if holder.queue == self.path[0] {
            return Some(Relation::SameQueue);
        }
        for member in ledger.path(holder.queue).filter(|_| holder.is_in_active_queue) {
            if let Some(shared_at) = self.path.iter().position(|own| *own == member) {
                let has_better_right = self.room_at.is_some_and(|steps| steps < shared_at);
                return Some(if has_better_right { Relation::Borrower } else { Relation::Rival });
            }
            if !self.scarce.iter().any(|key| ledger.exceeds_quota_with(member, key, Quantity::ZERO)) {
                return None;
            }
        }
        None
    }
}
