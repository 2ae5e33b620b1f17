//! An estimate of what Karpenter would launch.
//!
//! The largest pod goes first, by cpu and then memory. It is offered to the open nodes, the emptiest and then the
//! oldest first, and stays where some type would still be big enough. Types are picked last, by price.

use std::collections::BTreeMap;

use fixedbitset::FixedBitSet;

use super::problem::{Filling, Fleet, PodCounts, Problem};
use super::waiting_line::{Place, WaitingLine};
use super::{Budget, Error, Plan, ResourceVector};

/// Each selector's line has a place for every node, so only this many lines are kept in memory.
const MAX_LINES: usize = 64;
/// Once the time is up, a pod is offered only to this many of the newest nodes.
const NODES_WHEN_LATE: usize = 16;

/// A node that has pods but no type yet.
struct InFlight {
    requests: ResourceVector,
    pods: PodCounts,
    count: u64,
    /// The cheapest offer that holds the node's pods. Offers are in order of price, so more pods can only raise the
    /// index.
    offer: usize,
}

impl InFlight {
    const EMPTY: Self = Self { requests: ResourceVector([0; 4]), pods: Vec::new(), count: 0, offer: 0 };

    /// Adds one pod if some offer holds the node with it.
    fn take(&mut self, shape: usize, problem: &Problem) -> bool {
        let requests = self.requests + problem.shapes[shape].request;
        let accepts = |offer: usize, shape: usize| problem.shapes[shape].offers.contains(offer);
        let holds = |&offer: &usize| {
            problem.offers[offer].room.holds(requests)
                && accepts(offer, shape)
                && (offer == self.offer || self.pods.iter().all(|&(other, _)| accepts(offer, other)))
        };
        let Some(offer) = (self.offer..problem.offers.len()).find(holds) else { return false };
        match self.pods.last_mut() {
            Some((last, count)) if *last == shape => *count += 1,
            _ => self.pods.push((shape, 1)),
        }
        (self.requests, self.offer) = (requests, offer);
        self.count += 1;
        true
    }

    /// The most of each resource that one more pod could request, if its selectors rule out the types `excluded`.
    fn spare(&self, excluded: &FixedBitSet, problem: &Problem) -> ResourceVector {
        let possible = problem.offers.iter().enumerate().skip(self.offer).filter(|(index, offer)| {
            offer.room.holds(self.requests)
                && !excluded.contains(offer.node_type)
                && self.pods.iter().all(|&(shape, _)| problem.shapes[shape].offers.contains(*index))
        });
        possible.fold(ResourceVector::default(), |most, (_, offer)| most.zip(offer.room, u64::max)) - self.requests
    }
}

/// The open nodes as the pods with one set of selectors see them, ranked by how many pods they have.
#[derive(Default)]
struct Openings {
    line: WaitingLine,
    /// The nodes from this index on have yet to join the line.
    known: usize,
}

impl Openings {
    /// Puts one pod on the emptiest node that takes it, or else on a new one.
    fn place(&mut self, shape: usize, nodes: &mut Vec<InFlight>, problem: &Problem, budget: &mut Budget) {
        (self.known..nodes.len()).for_each(|index| self.line.join(Place { rank: nodes[index].count, index }));
        budget.spend(50 + 20 * (nodes.len() - self.known));
        self.known = nodes.len();
        while let Some(place @ Place { rank, index }) = self.line.take_first() {
            let node = &mut nodes[index];
            if rank < node.count {
                // Pods with other selectors have been placed on it since it joined.
                self.line.join(Place { rank: node.count, index });
            } else if node.take(shape, problem) {
                return self.line.join(Place { rank: node.count, index });
            } else {
                budget.spend(100 + 3 * problem.offers.len());
                self.line.set_aside(place, node.spare(problem.excluded(shape), problem), problem.shapes[shape].request);
            }
        }
        let mut node = InFlight::EMPTY;
        node.take(shape, problem);
        nodes.push(node);
    }
}

fn launch(nodes: Vec<InFlight>) -> Fleet {
    let mut fleet = Fleet::new();
    for node in nodes {
        *fleet.entry(Filling { offer: node.offer, pods: node.pods }).or_default() += 1;
    }
    fleet
}

impl Problem<'_> {
    /// What Karpenter would launch for these pods if they were all pending at once. If `budget` is ended early, the
    /// remaining pods are placed more roughly.
    pub fn karpenter(&self, budget: &mut Budget) -> Result<Plan, Error> {
        self.plan(&self.emptiest_first(&self.demand(), budget))
    }

    pub(super) fn emptiest_first(&self, demand: &[(usize, u64)], budget: &mut Budget) -> Fleet {
        let mut nodes: Vec<InFlight> = Vec::new();
        let mut by_selectors: BTreeMap<&FixedBitSet, Openings> = BTreeMap::new();
        for &(shape, count) in demand.iter().filter(|(_, count)| *count > 0) {
            if by_selectors.len() > MAX_LINES {
                by_selectors.clear();
            }
            let openings = by_selectors.entry(self.excluded(shape)).or_default();
            if budget.interrupted() {
                *openings = Openings { known: nodes.len().saturating_sub(NODES_WHEN_LATE), ..Openings::default() };
            }
            openings.line.recall_for(self.shapes[shape].request);
            (0..count).for_each(|_| openings.place(shape, &mut nodes, self, budget));
        }
        launch(nodes)
    }

    /// The plan of [`Self::karpenter`] with no limit on its time.
    #[cfg(any(test, feature = "internals"))]
    pub fn karpenter_in_full(&self) -> Result<Plan, Error> {
        self.karpenter(&mut Budget::open_ended(0, &mut |_| std::ops::ControlFlow::Continue(())))
    }

    /// Finds the plan of [`Self::karpenter`] by sorting the nodes again for each pod. Tests and a benchmark compare the
    /// two.
    #[cfg(any(test, feature = "internals"))]
    pub fn karpenter_by_sorting(&self) -> Result<Plan, Error> {
        let mut nodes: Vec<InFlight> = Vec::new();
        let mut order: Vec<usize> = Vec::new();
        for (shape, count) in self.demand() {
            for _ in 0..count {
                order.sort_by_key(|&index| (nodes[index].count, index));
                if !order.iter().any(|&index| nodes[index].take(shape, self)) {
                    let mut node = InFlight::EMPTY;
                    node.take(shape, self);
                    order.push(nodes.len());
                    nodes.push(node);
                }
            }
        }
        self.plan(&launch(nodes))
    }
}
