//! The cheapest pool of one node type, filled first-fit decreasing.

use super::problem::{PodCounts, Problem};
use super::unplaced::Unplaced;
use super::{Budget, Error, IdenticalPods, Plan, ResourceVector};

/// Neighbouring nodes with the same pods. Working on runs and not on single nodes makes the time independent of the
/// replica counts.
struct Run {
    pods: PodCounts,
    nodes: u64,
}

/// Ways to measure a pod's size from its shares of a node: the largest share, their sum, and the share of cpu.
/// No measure packs best on every input, so each is tried.
const SIZES: [fn([f64; 4]) -> f64; 3] =
    [|shares| shares.into_iter().fold(0.0, f64::max), |shares| shares.into_iter().sum(), |[cpu, ..]| cpu];

/// Roughly what one first fit costs for each shape of pod, in the steps of a [`Budget`].
const STEPS_PER_SHAPE: usize = 2000;

impl Problem<'_> {
    /// Plans at least `min_nodes` nodes of the one type that costs least, among the types on which every pod's limits
    /// fit too. If `budget` is ended early, it is the best of the types that were tried by then.
    pub fn single_type(&self, min_nodes: u64, budget: &mut Budget) -> Result<Plan, Error> {
        let total = self.requests(&self.demand());
        let mut candidates: Vec<(f64, usize)> = Vec::new();
        for index in self.types_for_all()? {
            let node = &self.types[index];
            let fewest = total.zip(node.room, |need, room| need.div_ceil(room.max(1))).0;
            candidates.push((fewest.into_iter().fold(min_nodes, u64::max) as f64 * node.price, index));
        }
        candidates.sort_by(|a, b| a.0.total_cmp(&b.0));

        let mut best: Option<(f64, usize, Vec<Run>)> = None;
        for (at_least, index) in candidates {
            for size in SIZES {
                if best.as_ref().is_some_and(|(cost, ..)| *cost <= at_least || budget.interrupted()) {
                    break;
                }
                let runs = self.first_fit(self.types[index].room, size, min_nodes);
                budget.spend(STEPS_PER_SHAPE * self.shapes.len());
                let cost = runs.iter().map(|run| run.nodes).sum::<u64>() as f64 * self.types[index].price;
                if best.as_ref().is_none_or(|(best, ..)| cost < *best) {
                    best = Some((cost, index, runs));
                }
            }
        }
        let (_, index, runs) = best.ok_or_else(|| Error::NoSingleType("there are no node types".to_owned()))?;
        self.assign_to_sets(runs.iter().map(|run| (index, &run.pods, run.nodes)))
    }

    /// The types that accept every pod, at its limits as well as its requests.
    fn types_for_all(&self) -> Result<Vec<usize>, Error> {
        let mut left: Vec<usize> = (0..self.types.len()).collect();
        for set in self.sets.iter().filter(|set| set.count > 0) {
            let IdenticalPods { name, request, limit, excluded, .. } = set;
            left.retain(|&index| !excluded.contains(index) && self.types[index].room.holds(*request));
            if left.is_empty() {
                return Err(Error::NoSingleType(format!("`{name}` fits none of the types that hold the other pods")));
            }
            let rooms = left.iter().map(|&index| self.types[index].room);
            let most = rooms.fold(ResourceVector::default(), |most, room| most.zip(room, u64::max));
            left.retain(|&index| self.types[index].room.holds(*limit));
            if left.is_empty() {
                let over = super::NodeResource::ALL.into_iter().find(|&resource| limit[resource] > most[resource]);
                let limit = over.map_or("limits".to_owned(), |r| format!("{r} limit ({})", r.quantity(limit[r])));
                return Err(Error::NoSingleType(format!(
                    "of the types that fit the requests, none has room for the {limit} of `{name}`"
                )));
            }
        }
        Ok(left)
    }

    /// Fills one node after another, each with the largest pods that still fit. That gives the same nodes as putting
    /// each pod, from the largest down, on the first node with room for it.
    fn first_fit(&self, room: ResourceVector, size: fn([f64; 4]) -> f64, min_nodes: u64) -> Vec<Run> {
        let request = |shape: usize| self.shapes[shape].request;
        let size = |shape: usize| size(request(shape).shares(room));
        let mut left = self.demand();
        left.sort_by(|a, b| size(b.0).total_cmp(&size(a.0)));
        let mut unplaced = Unplaced::new(left.iter().map(|&(shape, _)| request(shape)));

        let mut runs = Vec::new();
        loop {
            // The node's pods, by their positions in `left`.
            let (mut taken, mut free) = (Vec::new(), room);
            while let Some(at) = unplaced.first_fitting(free) {
                let (shape, count) = left[at];
                let each = free.fits(request(shape)).min(count);
                taken.push((at, each));
                free = free - request(shape).times(each);
                if each == count {
                    unplaced.remove(at);
                }
            }
            let Some(nodes) = taken.iter().map(|&(at, each)| left[at].1 / each).min() else { break };
            for &(at, each) in &taken {
                left[at].1 -= each * nodes;
                if left[at].1 == 0 {
                    unplaced.remove(at);
                }
            }
            runs.push(Run { pods: taken.into_iter().map(|(at, each)| (left[at].0, each)).collect(), nodes });
        }
        let spare = min_nodes.saturating_sub(runs.iter().map(|run| run.nodes).sum());
        runs.extend((spare > 0).then(|| Run { pods: Vec::new(), nodes: spare }));
        runs
    }
}
