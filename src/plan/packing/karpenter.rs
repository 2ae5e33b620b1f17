//! An estimate of what Karpenter would launch.
//!
//! The largest pod goes first, by cpu and then memory. It is offered to the open nodes, the emptiest and then the
//! oldest first, and stays where some type would still be big enough. Types are picked last, by price.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::problem::{Filling, Fleet, PodCounts, Problem};
use super::{Error, Plan, ResourceVector};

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
}

fn launch(nodes: Vec<InFlight>) -> Fleet {
    let mut fleet = Fleet::new();
    for node in nodes {
        *fleet.entry(Filling { offer: node.offer, pods: node.pods }).or_default() += 1;
    }
    fleet
}

impl Problem<'_> {
    /// What Karpenter would launch for these pods if they were all pending at once.
    pub fn karpenter(&self) -> Result<Plan, Error> {
        self.plan(&self.emptiest_first(&self.demand()))
    }

    pub(super) fn emptiest_first(&self, demand: &[(usize, u64)]) -> Fleet {
        let mut nodes: Vec<InFlight> = Vec::new();
        let mut emptiest: BinaryHeap<Reverse<(u64, usize)>> = BinaryHeap::new();
        // A node that refuses one pod refuses every pod of that shape, so it leaves the heap until the shape changes.
        let mut refused = Vec::new();
        for &(shape, count) in demand {
            for _ in 0..count {
                let index = loop {
                    let Some(Reverse((pods, index))) = emptiest.pop() else {
                        let mut node = InFlight::EMPTY;
                        node.take(shape, self);
                        nodes.push(node);
                        break nodes.len() - 1;
                    };
                    if nodes[index].take(shape, self) {
                        break index;
                    }
                    refused.push(Reverse((pods, index)));
                };
                emptiest.push(Reverse((nodes[index].count, index)));
            }
            emptiest.extend(refused.drain(..));
        }
        launch(nodes)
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
