//! The cheapest pool of one node type, filled first-fit decreasing.

use super::problem::{PodCounts, Problem};
use super::{Error, IdenticalPods, Plan, ResourceVector};

/// Neighbouring nodes with the same pods. Working on runs and not on single nodes makes the time independent of the
/// replica counts.
#[derive(Clone)]
struct Run {
    free: ResourceVector,
    pods: PodCounts,
    nodes: u64,
}

/// Ways to measure a pod's size from its shares of a node: the largest share, their sum, and the share of cpu.
/// No measure packs best on every input, so each is tried.
const SIZES: [fn([f64; 4]) -> f64; 3] =
    [|shares| shares.into_iter().fold(0.0, f64::max), |shares| shares.into_iter().sum(), |[cpu, ..]| cpu];

impl Problem<'_> {
    /// Plans at least `min_nodes` nodes of the one type that costs least, among the types on which every pod's limits
    /// fit too.
    pub fn single_type(&self, min_nodes: u64) -> Result<Plan, Error> {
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
                if best.as_ref().is_some_and(|(cost, ..)| *cost <= at_least) {
                    break;
                }
                let runs = self.first_fit(self.types[index].room, size, min_nodes);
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
                return Err(Error::NoSingleType(format!("none that could has room for the {limit} of `{name}`")));
            }
        }
        Ok(left)
    }

    fn first_fit(&self, room: ResourceVector, size: fn([f64; 4]) -> f64, min_nodes: u64) -> Vec<Run> {
        let mut demand = self.demand();
        let size = |shape: usize| size(self.shapes[shape].request.shares(room));
        demand.sort_by(|a, b| size(b.0).total_cmp(&size(a.0)));

        // The last run is the endless supply of empty nodes.
        let mut runs = vec![Run { free: room, pods: Vec::new(), nodes: u64::MAX }];
        for (shape, mut left) in demand {
            let request = self.shapes[shape].request;
            let mut at = 0;
            while left > 0 {
                if runs[at].free.holds(request) {
                    let each = runs[at].free.fits(request).min(left);
                    let nodes = runs[at].nodes.min(left / each);
                    if nodes < runs[at].nodes {
                        let rest = Run { nodes: runs[at].nodes - nodes, ..runs[at].clone() };
                        runs.insert(at + 1, rest);
                    }
                    let run = &mut runs[at];
                    (run.free, run.nodes) = (run.free - request.times(each), nodes);
                    run.pods.push((shape, each));
                    left -= each * nodes;
                }
                at += 1;
            }
        }
        runs.pop();
        let spare = min_nodes.saturating_sub(runs.iter().map(|run| run.nodes).sum());
        runs.extend((spare > 0).then(|| Run { free: room, pods: Vec::new(), nodes: spare }));
        runs
    }
}
