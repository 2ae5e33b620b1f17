//! Topologies whose last level is wider than one Node. Kueue picks among their domains by room alone. It ignores the
//! Nodes' taints and labels, and so our list too, and then holds each pod to the domain that it picked.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::zip;
use std::ops::ControlFlow;

use super::room::{self, Room};
use super::{Obstacle, Trial};
use crate::k8s::{Name, Quantity};
use crate::kueue::TopologySpec;
use crate::snapshot::{Flavor, Node};

/// A narrowest domain of a topology, as the value of each level's label.
type Domain = Vec<Name>;

impl Trial<'_> {
    /// A domain of `flavor` that Kueue may pick for the pods, and in which no Node fits them.
    pub(super) fn domain_without_fit(&mut self, flavor: &Flavor, topology: &TopologySpec) -> Option<Obstacle> {
        let level = topology.levels().last().filter(|_| !topology.reaches_nodes())?;
        let domain_of = |node: &Node| -> Option<Domain> {
            topology.levels().map(|level| node.metadata.labels.get(level).cloned()).collect()
        };
        let mut with_fit = BTreeSet::new();
        let _ = self.visit_fitting_nodes(|node, _| {
            with_fit.extend(domain_of(node));
            ControlFlow::Continue(())
        });

        let pod_set = self.fit.placed.pod_set;
        let mut rooms: BTreeMap<Domain, Room> = BTreeMap::new();
        for (class, nodes) in flavor.nodes.with_nodes() {
            let of_class = room::of_class(&pod_set.requests, class, self.fit.cluster);
            for domain in nodes.filter_map(domain_of).filter(|domain| !with_fit.contains(domain)) {
                let sums = rooms.entry(domain).or_insert_with(|| vec![Quantity::ZERO; of_class.len()]);
                zip(sums, &of_class).for_each(|(sum, amount)| *sum = *sum + *amount);
            }
        }
        let must_hold_all = pod_set.topology.as_ref().is_some_and(|request| request.required.as_ref() == Some(level));
        let fewest = if must_hold_all { pod_set.min_count } else { 1 };
        let (mut domain, _) = rooms.into_iter().find(|(_, room)| room::pods_held(&pod_set.requests, room) >= fewest)?;
        Some(Obstacle::Domain { level: level.clone(), value: domain.pop()? })
    }
}
