//! What every strategy works on: equal pods grouped into shapes, and the node types that are worth considering.

use std::collections::BTreeMap;

use fixedbitset::FixedBitSet;

use super::{Error, Group, IdenticalPods, MAX_DISTINCT, MAX_PODS, NodeResource, NodeType, Plan, ResourceVector};

/// Pods that no strategy needs to tell apart.
pub(super) struct PodShape {
    pub request: ResourceVector,
    pub count: u64,
    /// The offers that such a pod may use and fits on.
    pub offers: FixedBitSet,
    /// The indices of the pod sets that have this shape.
    sets: Vec<usize>,
}

/// A node type that no other beats in price, room and the pods that it accepts.
pub(super) struct Offer {
    pub room: ResourceVector,
    pub price: f64,
    pub node_type: usize,
}

/// Counts of pods by shape, in the order of the shapes and without zeros.
pub(super) type PodCounts = Vec<(usize, u64)>;

/// One node and the pods on it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Filling {
    pub offer: usize,
    pub pods: PodCounts,
}

/// How many nodes are filled in each way.
pub(super) type Fleet = BTreeMap<Filling, u64>;

/// A set of pods, each of which fits at least one of a set of node types.
pub struct Problem<'a> {
    pub(super) sets: &'a [IdenticalPods],
    pub(super) types: &'a [NodeType],
    /// The shapes are sorted by cpu and then by memory, the largest first.
    pub(super) shapes: Vec<PodShape>,
    /// The offers are sorted by price, the cheapest first.
    pub(super) offers: Vec<Offer>,
}

impl<'a> Problem<'a> {
    /// Prepares to pack `sets` onto `types`, whose prices must be above zero.
    pub fn new(sets: &'a [IdenticalPods], types: &'a [NodeType]) -> Result<Self, Error> {
        let total = sets.iter().fold(0, |total: u64, set| total.saturating_add(set.count));
        if total > MAX_PODS {
            return Err(Error::TooManyPods(total));
        }
        let mut equal: BTreeMap<_, Vec<usize>> = BTreeMap::new();
        for (index, set) in sets.iter().enumerate().filter(|(_, set)| set.count > 0) {
            equal.entry((set.request, &set.excluded)).or_default().push(index);
        }
        if equal.len() > MAX_DISTINCT {
            return Err(Error::TooManyShapes(equal.len()));
        }
        let mut selectors: Vec<&FixedBitSet> = equal.keys().map(|(_, excluded)| *excluded).collect();
        selectors.sort_unstable();
        selectors.dedup();
        let offers = non_dominated(types, &selectors);

        let mut shapes = Vec::with_capacity(equal.len());
        let mut misfits = Vec::new();
        for ((request, excluded), members) in equal.into_iter().rev() {
            let usable = |offer: &Offer| !excluded.contains(offer.node_type) && offer.room.holds(request);
            let usable: FixedBitSet = (0..offers.len()).filter(|&offer| usable(&offers[offer])).collect();
            if usable.is_clear() {
                misfits.extend(members.iter().map(|&set| misfit(&sets[set], types)));
            }
            let count = members.iter().map(|&set| sets[set].count).sum();
            shapes.push(PodShape { request, count, offers: usable, sets: members });
        }
        if misfits.is_empty() { Ok(Self { sets, types, shapes, offers }) } else { Err(Error::Misfits(misfits)) }
    }

    /// Returns the number of pods of every shape.
    pub(super) fn demand(&self) -> PodCounts {
        self.shapes.iter().map(|shape| shape.count).enumerate().collect()
    }

    /// The node types that the selectors of a shape's pods rule out.
    pub(super) fn excluded(&self, shape: usize) -> &FixedBitSet {
        &self.sets[self.shapes[shape].sets[0]].excluded
    }

    pub(super) fn requests(&self, pods: &[(usize, u64)]) -> ResourceVector {
        pods.iter().map(|&(shape, count)| self.shapes[shape].request.times(count)).sum()
    }

    pub(super) fn cost(&self, fleet: &Fleet) -> f64 {
        fleet.iter().map(|(filling, &count)| self.offers[filling.offer].price * count as f64).sum()
    }

    /// The cheapest single node that holds all of `pods`.
    pub(super) fn cheapest_holder(&self, pods: PodCounts) -> Option<Filling> {
        let requests = self.requests(&pods);
        let accepts = |offer: usize| pods.iter().all(|&(shape, _)| self.shapes[shape].offers.contains(offer));
        let offer = (0..self.offers.len()).find(|&offer| self.offers[offer].room.holds(requests) && accepts(offer))?;
        Some(Filling { offer, pods })
    }

    /// Turns a fleet of shapes and offers into a checked plan of the caller's pod sets and node types.
    pub(super) fn plan(&self, fleet: &Fleet) -> Result<Plan, Error> {
        self.assign_to_sets(
            fleet.iter().map(|(filling, &count)| (self.offers[filling.offer].node_type, &filling.pods, count)),
        )
    }

    /// Makes a checked plan from `nodes`, each of which is a node type, the pods on one node, and a number of such
    /// nodes. The places of each shape go to its pod sets in turn, and a group of nodes is split where one set ends.
    pub(super) fn assign_to_sets<'p>(
        &self,
        nodes: impl Iterator<Item = (usize, &'p PodCounts, u64)>,
    ) -> Result<Plan, Error> {
        let mut left: Vec<u64> = self.sets.iter().map(|set| set.count).collect();
        let mut next = vec![0; self.shapes.len()];
        let mut groups: BTreeMap<_, u64> = BTreeMap::new();
        for (node_type, pods, mut count) in nodes {
            while count > 0 {
                let mut named = Vec::new();
                for &(shape, mut places) in pods {
                    while places > 0 {
                        let &set = self.shapes[shape].sets.get(next[shape]).ok_or(Error::Unsound)?;
                        let taken = places.min(left[set]);
                        named.extend((taken > 0).then_some((set, taken)));
                        places -= taken;
                        next[shape] += usize::from(places > 0);
                    }
                }
                let alike = named.iter().map(|&(set, each)| left[set] / each).fold(count, u64::min);
                for &(set, each) in &named {
                    left[set] -= each * alike;
                }
                named.sort_unstable();
                *groups.entry((node_type, named)).or_default() += alike;
                count -= alike;
            }
        }
        let groups = groups.into_iter().map(|((node_type, pods), count)| Group { node_type, count, pods });
        Plan::checked(groups.collect(), self.sets, self.types)
    }
}

/// Drops each type for which another costs no more, is no smaller, and is excluded by no more selectors.
fn non_dominated(types: &[NodeType], selectors: &[&FixedBitSet]) -> Vec<Offer> {
    let mut order: Vec<usize> = (0..types.len()).collect();
    order.sort_by(|&a, &b| types[a].price.total_cmp(&types[b].price).then(types[b].room.cmp(&types[a].room)));
    let mut offers: Vec<Offer> = Vec::new();
    for node_type in order {
        let NodeType { room, price, .. } = types[node_type];
        let suits_the_same_pods =
            |other: usize| selectors.iter().all(|excluded| excluded.contains(node_type) || !excluded.contains(other));
        if !offers.iter().rev().any(|offer| offer.room.holds(room) && suits_the_same_pods(offer.node_type)) {
            offers.push(Offer { room, price, node_type });
        }
    }
    offers
}

/// Says which resource keeps a pod off every node.
fn misfit(set: &IdenticalPods, types: &[NodeType]) -> String {
    let name = &set.name;
    let mut left: Vec<&NodeType> =
        types.iter().enumerate().filter(|(index, _)| !set.excluded.contains(*index)).map(|(_, node)| node).collect();
    let mut among = if left.len() < types.len() { vec!["match its node selector".to_owned()] } else { Vec::new() };
    // The scarcest resource goes first, so that the message for a GPU pod gives the cpu of GPU nodes only.
    for resource in [NodeResource::Gpu, NodeResource::Cpu, NodeResource::Memory, NodeResource::Pods] {
        let Some(largest) = left.iter().max_by_key(|node| node.room[resource]) else { break };
        let need = format!("{} {resource}", resource.quantity(set.request[resource]));
        if largest.room[resource] < set.request[resource] {
            let matters = types.iter().any(|node| node.room[resource] > largest.room[resource]);
            let among = if matters { format!(" of those that {}", among.join(" and ")) } else { String::new() };
            let most = resource.quantity(largest.room[resource]);
            return format!("`{name}` needs {need}, but the largest node{among} has only {most} ({})", largest.name);
        }
        let before = left.len();
        left.retain(|node| node.room[resource] >= set.request[resource]);
        among.extend((left.len() < before).then(|| format!("have room for its {need}")));
    }
    format!("`{name}` has a node selector, an affinity or a baseline that no candidate node meets")
}
