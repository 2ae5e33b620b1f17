//! Trying pods on a topology flavor. Kueue itself then picks where they run, and holds each pod to that place.
//!
//! It knows less than the scheduler when it picks. It never sees the flavors of the other resource groups. If the last
//! level of the topology is wider than one Node, it goes by room alone, and ignores taints, selectors and our list.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::zip;
use std::ops::ControlFlow;

use super::room::{self, Room};
use super::{Evidence, Fit, Misfit, Obstacle, Trial};
use crate::k8s::{Name, Quantity};
use crate::kueue::TopologySpec;
use crate::snapshot::{Flavor, Node};

/// A narrowest domain of a topology, as the value of each level's label.
type Domain = Vec<Name>;

impl Fit<'_> {
    /// The misfit of `flavors`, among which `flavor` has `topology`.
    pub(super) fn topology_misfit(
        &self,
        flavors: &[&Flavor],
        flavor: &Flavor,
        topology: &TopologySpec,
    ) -> Option<Misfit> {
        if !self.has_nodes(flavor) {
            return Some(Misfit { is_seen_by_kueue: true, ..Misfit::new(Evidence::Nodes, vec![Obstacle::NoNodes]) });
        }
        let alone = [flavor];
        let mut by_kueue = self.trial(&alone);
        if !by_kueue.fits_topology(topology) {
            let misfit = by_kueue.into_misfit(Evidence::Nodes);
            let is_seen_by_kueue = topology.reaches_nodes()
                || matches!(misfit.obstacles[..], [Obstacle::TooFew { .. }])
                || self.trial(&alone).domain_without_fit(flavor, topology).is_none();
            return Some(Misfit { is_seen_by_kueue, ..misfit });
        }
        let mut by_scheduler = self.trial(flavors);
        if !by_scheduler.fits_a_node() {
            return Some(by_scheduler.into_misfit(Evidence::Nodes));
        }
        let bad_pick = match topology.reaches_nodes() {
            true if flavors.len() == 1 => None,
            true => by_kueue.node_outside(flavors),
            false => by_scheduler.domain_without_fit(flavor, topology),
        };
        Some(Misfit::new(Evidence::Nodes, vec![bad_pick?]))
    }
}

impl Trial<'_> {
    /// Whether the Nodes that fit have room for all of the pods at once, within one domain if the pods require that.
    fn fits_topology(&mut self, topology: &TopologySpec) -> bool {
        let pod_set = self.fit.placed.pod_set;
        let level = pod_set.topology.as_ref().and_then(|request| request.required.as_ref());
        self.counts_pods = true;
        let mut room_by_domain = BTreeMap::new();
        let mut lacked_level = None;
        let search = self.visit_fitting_nodes(|node, pods| {
            let labels = &node.metadata.labels;
            if let Some(lacked) = topology.levels().find(|level| labels.get(level).is_none()) {
                lacked_level = Some(lacked.clone());
                return ControlFlow::Continue(());
            }
            let room = room_by_domain.entry(level.and_then(|level| labels.get(level)).cloned()).or_insert(0_u32);
            *room = room.saturating_add(pods);
            if *room >= pod_set.min_count { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        if let Some(most) = room_by_domain.into_values().max() {
            // Some Nodes fit, so what is wrong with the others does not matter.
            self.too_small = room::TooSmall::default();
            self.obstacles = vec![Obstacle::TooFew { level: level.cloned(), need: pod_set.min_count, most }];
        } else if let Some(level) = lacked_level {
            self.meet(Obstacle::TopologyLevel(level));
        }
        search.is_break()
    }

    /// A Node that fits the pods in this trial, and lacks the labels of one of `flavors`.
    fn node_outside(&mut self, flavors: &[&Flavor]) -> Option<Obstacle> {
        let mut outside = None;
        let _ = self.visit_fitting_nodes(|node, _| {
            if flavors.iter().all(|flavor| flavor.labels().is_subset(&node.metadata.labels)) {
                return ControlFlow::Continue(());
            }
            outside = Some(Obstacle::NodeOutsideOtherGroups(node.metadata.name.clone()));
            ControlFlow::Break(())
        });
        outside
    }

    /// A domain of `flavor` that Kueue may pick for the pods, and in which no Node fits them.
    fn domain_without_fit(&mut self, flavor: &Flavor, topology: &TopologySpec) -> Option<Obstacle> {
        let level = topology.levels().last()?;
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
            let of_class = room::of_class(pod_set.scheduled_requests(), class, self.fit.cluster);
            let of_class = room::less(&of_class, &self.fit.daemons.on_nodes(class, flavor.nodes.of_class(class)));
            for domain in nodes.filter_map(domain_of).filter(|domain| !with_fit.contains(domain)) {
                let sums = rooms.entry(domain).or_insert_with(|| vec![Quantity::ZERO; of_class.len()]);
                zip(sums, &of_class).for_each(|(sum, amount)| *sum = *sum + *amount);
            }
        }
        let must_hold_all = pod_set.topology.as_ref().is_some_and(|request| request.required.as_ref() == Some(level));
        let fewest = if must_hold_all { pod_set.min_count } else { 1 };
        let (mut domain, _) =
            rooms.into_iter().find(|(_, room)| room::pods_held(pod_set.scheduled_requests(), room) >= fewest)?;
        Some(Obstacle::Domain { level: level.clone(), value: domain.pop()? })
    }
}
