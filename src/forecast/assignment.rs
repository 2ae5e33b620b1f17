//! The choice of a flavor for each pod set and resource group, by quota and by the queue's `flavorFungibility`.
//!
//! It follows `findFlavorForPodSets` in Kueue's flavor assigner.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::Forecaster;
use super::demand::{Demand, GroupDemand};
use crate::k8s::{Name, Quantity};
use crate::kueue::{ClusterQueue, FlavorResource, Fungibility, Member, PreemptionPolicy};

/// What it would take to give a pod set a flavor, from the worst to the best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mode {
    /// There is no room, and the queue may not evict for a need of this size.
    NoFit,
    /// There is no room, and those that the queue may evict do not hold enough.
    NoVictims,
    /// It has to evict Workloads of its own queue, and perhaps others.
    Preempts,
    /// It has to evict only Workloads of other queues.
    Reclaims,
    Fits,
}

/// The flavors chosen for a workload. The choices end at the first that has no flavor, as Kueue's do.
#[derive(Clone, Debug, Default)]
pub struct Assignment {
    pub choices: Vec<Choice>,
}

/// The choice for one pod set in one resource group.
#[derive(Clone, Debug)]
pub struct Choice {
    pub pod_set: Name,
    pub count: u32,
    /// The flavors that were weighed, in order.
    pub attempts: Vec<Attempt>,
    chosen: Option<usize>,
}

/// How one flavor stands for one pod set.
#[derive(Clone, Debug)]
pub struct Attempt {
    pub flavor: Name,
    pub needs: Vec<Need>,
    cost: Cost,
}

/// How one resource of a flavor stands for one pod set.
#[derive(Clone, Debug)]
pub struct Need {
    pub key: FlavorResource,
    /// What the pod set needs, together with the workload's earlier pod sets that got the same flavor.
    pub amount: Quantity,
    pub available: Quantity,
    /// What would be available if nothing were in use.
    pub most: Quantity,
    cost: Cost,
}

#[derive(Clone, Copy, Debug)]
struct Cost {
    mode: Mode,
    /// See [`crate::kueue::Ledger::borrowing_level`].
    borrowing_level: usize,
}

impl Cost {
    const NONE: Self = Self { mode: Mode::Fits, borrowing_level: 0 };

    /// The greater of two keys is the cost that the queue would rather pay.
    fn preference(self, fungibility: &Fungibility) -> impl Ord + use<> {
        let level = Reverse(self.borrowing_level);
        let level_first = fungibility.prefers_preempting_to_borrowing().then_some(level);
        (self.mode.min(Mode::Preempts), level_first, self.mode, level)
    }

    /// Whether Kueue takes a flavor at this cost without looking at the later ones.
    fn ends_search(self, fungibility: &Fungibility) -> bool {
        let is_acceptable = match self.mode {
            Mode::NoFit | Mode::NoVictims => false,
            Mode::Preempts | Mode::Reclaims => !fungibility.tries_next_before_preempting(),
            Mode::Fits => true,
        };
        is_acceptable && (self.borrowing_level == 0 || !fungibility.tries_next_before_borrowing())
    }
}

impl Need {
    /// How much more than is available the pods need. It is not positive if there is room.
    pub fn lacking(&self) -> Quantity {
        self.amount - self.available
    }
}

impl Attempt {
    pub fn mode(&self) -> Mode {
        self.cost.mode
    }

    pub fn borrows(&self) -> bool {
        self.needs.iter().any(|need| need.cost.borrowing_level > 0)
    }

    /// The resources of which too little is available.
    pub fn short(&self) -> impl Iterator<Item = &Need> {
        self.needs.iter().filter(|need| need.lacking().is_positive())
    }

    /// Whether the flavor could hold the pods if nothing were in use.
    pub fn is_large_enough(&self) -> bool {
        self.needs.iter().all(|need| need.amount <= need.most)
    }
}

impl Choice {
    pub fn chosen(&self) -> Option<&Attempt> {
        self.attempts.get(self.chosen?)
    }

    pub fn mode(&self) -> Mode {
        self.chosen().map_or(Mode::NoFit, Attempt::mode)
    }
}

impl Assignment {
    pub fn mode(&self) -> Mode {
        self.choices.iter().map(Choice::mode).min().unwrap_or(Mode::Fits)
    }

    fn needs(&self) -> impl Iterator<Item = &Need> {
        self.choices.iter().filter_map(Choice::chosen).flat_map(|attempt| &attempt.needs)
    }

    /// All that the workload would hold.
    pub(super) fn amounts(&self) -> Vec<(FlavorResource, Quantity)> {
        // A later need includes the earlier ones of its key, and replaces them.
        let totals: BTreeMap<_, _> = self.needs().map(|need| (need.key.clone(), need.amount)).collect();
        totals.into_iter().collect()
    }

    /// What it could get only by evicting.
    pub(super) fn scarce(&self) -> Vec<FlavorResource> {
        let keys: BTreeSet<_> =
            self.needs().filter(|need| need.cost.mode != Mode::Fits).map(|need| &need.key).collect();
        keys.into_iter().cloned().collect()
    }

    pub(super) fn borrowing_level(&self) -> usize {
        self.needs().map(|need| need.cost.borrowing_level).max().unwrap_or_default()
    }
}

impl Forecaster<'_> {
    pub(super) fn assign(&mut self, demand: &Demand) -> Assignment {
        let Some((queue, member)) = self.cluster.queue(&demand.queue).zip(self.ledger.queue(&demand.queue)) else {
            return Assignment::default();
        };
        assign_by(demand, queue, |key, amount| self.weigh(demand, queue, member, key, amount))
    }

    /// The assignment that the workload would get if nothing else were running.
    pub(super) fn assign_when_idle(&self, demand: &Demand) -> Assignment {
        let Some((queue, member)) = self.cluster.queue(&demand.queue).zip(self.idle.queue(&demand.queue)) else {
            return Assignment::default();
        };
        assign_by(demand, queue, |key, amount| {
            let most = self.idle.potential_available(member, &key);
            let mode = if amount <= most { Mode::Fits } else { Mode::NoFit };
            let cost = Cost { mode, borrowing_level: self.idle.borrowing_level(member, &key, amount) };
            Need { key, amount, available: most, most, cost }
        })
    }

    fn weigh(
        &mut self,
        demand: &Demand,
        queue: &ClusterQueue,
        member: Member,
        key: FlavorResource,
        amount: Quantity,
    ) -> Need {
        let (available, most) = (self.ledger.available(member, &key), self.ledger.potential_available(member, &key));
        let borrowing_level = self.ledger.borrowing_level(member, &key, amount);
        let cost = if amount > most {
            Cost { mode: Mode::NoFit, borrowing_level }
        } else if amount <= available {
            Cost { mode: Mode::Fits, borrowing_level }
        } else if self.may_try_evicting(queue, member, &key, amount) {
            self.cost_of_evicting(demand, member, &key, amount)
                .unwrap_or(Cost { mode: Mode::NoVictims, borrowing_level })
        } else {
            Cost { mode: Mode::NoFit, borrowing_level }
        };
        Need { key, amount, available, most, cost }
    }

    /// Kueue looks for victims if the amount is within the queue's own quota, or within the unused quota of a cohort
    /// below the root, or if the queue may evict in order to borrow.
    fn may_try_evicting(&self, queue: &ClusterQueue, member: Member, key: &FlavorResource, amount: Quantity) -> bool {
        let with_room = self.ledger.lowest_with_room(member, &[(key.clone(), amount)]);
        amount <= self.ledger.quota(member, key)
            || with_room.is_some_and(|lender| self.ledger.parent(lender).is_some())
            || queue.preemption.borrow_within_cohort.policy != PreemptionPolicy::Never
    }

    fn cost_of_evicting(
        &mut self,
        demand: &Demand,
        member: Member,
        key: &FlavorResource,
        amount: Quantity,
    ) -> Option<Cost> {
        let victims = self.victims(demand, &[(key.clone(), amount)], std::slice::from_ref(key))?;
        let victims = || victims.iter().map(|index| &self.holders.all()[*index]);
        victims().for_each(|victim| victim.release(&mut self.ledger));
        let borrowing_level = self.ledger.borrowing_level(member, key, amount);
        victims().for_each(|victim| victim.charge(&mut self.ledger));
        let mode = if victims().any(|victim| victim.queue == member) { Mode::Preempts } else { Mode::Reclaims };
        Some(Cost { mode, borrowing_level })
    }
}

/// `weigh` tells how an amount of one resource in one flavor could be had.
fn assign_by(
    demand: &Demand,
    queue: &ClusterQueue,
    mut weigh: impl FnMut(FlavorResource, Quantity) -> Need,
) -> Assignment {
    let mut assignment = Assignment::default();
    let mut taken: BTreeMap<FlavorResource, Quantity> = BTreeMap::new();
    for pod_set in &demand.pod_sets {
        for GroupDemand { each, flavors } in &pod_set.groups {
            let (pod_set, count) = (pod_set.name.clone(), pod_set.count);
            let mut choice = Choice { pod_set, count, attempts: Vec::new(), chosen: None };
            let preference = |cost: &Cost| cost.preference(&queue.fungibility);
            for (index, flavor) in flavors.iter().enumerate() {
                let need = |(resource, amount): &(Name, Quantity)| {
                    let key = FlavorResource::new(flavor, resource);
                    let earlier = taken.get(&key).copied().unwrap_or_default();
                    weigh(key, earlier + *amount * count)
                };
                let needs: Vec<Need> = each.iter().map(need).collect();
                let cost = needs.iter().map(|need| need.cost).min_by_key(preference).unwrap_or(Cost::NONE);
                let is_best = choice.chosen().is_none_or(|best| preference(&cost) > preference(&best.cost));
                let ends_search = cost.ends_search(&queue.fungibility);
                choice.attempts.push(Attempt { flavor: flavor.clone(), needs, cost });
                if cost.mode != Mode::NoFit && (is_best || ends_search) {
                    choice.chosen = Some(index);
                }
                if ends_search {
                    break;
                }
            }
            let needs = choice.chosen().into_iter().flat_map(|attempt| &attempt.needs);
            taken.extend(needs.map(|need| (need.key.clone(), need.amount)));
            let has_flavor = choice.chosen.is_some();
            assignment.choices.push(choice);
            if !has_flavor {
                return assignment;
            }
        }
    }
    assignment
}
