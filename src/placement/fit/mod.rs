//! Whether any machine can take a pod. Kueue counts quota and not nodes, so it does not ask this.
//!
//! A pod gets one flavor from each resource group that it uses, and its node has to carry the labels of them all. A
//! machine fits if it is at once acceptable, large enough, free of untolerated taints, and a match for the pod's own
//! selectors and for our exclusions. The machines that are tried are today's Nodes, whatever the NodePools could launch,
//! and whatever `instance-families` declares. For a flavor with none of those, they are the ones that its labels allow.

mod daemons;
mod launchable;
mod misfit;
mod nodes;
mod room;
#[cfg(test)]
mod tests;
mod topology;

pub use misfit::{Evidence, Misfit};

use super::PodSetPlacement;
use crate::catalog::{ARCH_LABEL, Machines};
use crate::k8s::{Name, Taint};
use crate::kueue::ClusterQueue;
use crate::snapshot::{Flavor, FlavorMachines, MachineSource, Snapshot};
use daemons::Daemons;
use misfit::Obstacle;
use room::TooSmall;

/// GKE taints a node for each of these labels, and adds the toleration to a pod that selects the label.
const TOLERATED_BY_SELECTING: [&str; 2] = [ARCH_LABEL, "cloud.google.com/compute-class"];

/// One pod set, with its affinity as it stands, to be tried on the machines of its flavors.
pub(super) struct Fit<'s> {
    placed: &'s PodSetPlacement<'s>,
    cluster: &'s Snapshot,
    is_multikueue: bool,
    /// The queue has an admission check, which may be one that provisions nodes.
    has_admission_check: bool,
    daemons: Daemons<'s>,
}

/// A pod set's trial on one flavor from each of its resource groups.
struct Trial<'s> {
    fit: &'s Fit<'s>,
    flavors: &'s [&'s Flavor],
    obstacles: Vec<Obstacle>,
    too_small: TooSmall,
    /// The trial is to tell whether the pod could ever fit, however little the kubelet and the DaemonSets were to take.
    asks_if_ever: bool,
    /// It matters how many pods each Node holds, and not only whether it holds one.
    counts_pods: bool,
}

impl<'s> Fit<'s> {
    pub fn new(placed: &'s PodSetPlacement<'s>, queue: Option<&ClusterQueue>, cluster: &'s Snapshot) -> Self {
        let is_multikueue = queue.is_some_and(|queue| cluster.is_multikueue(queue));
        Self {
            placed,
            cluster,
            is_multikueue,
            daemons: Daemons::new(placed.pod_set.scheduled_requests(), cluster, is_multikueue),
            has_admission_check: queue.is_some_and(|queue| !queue.admission_checks.is_empty()),
        }
    }

    /// Why no machine that belongs to all of `flavors` can take a pod, or why Kueue may hold the pod to machines that
    /// cannot. None if the pod can run, or if too little is known.
    pub fn misfit(&self, flavors: &[&Flavor]) -> Option<Misfit> {
        let mut with_topology = flavors.iter().filter(|flavor| flavor.has_topology());
        let topology = with_topology.next().and_then(|flavor| Some((flavor, self.cluster.topology_of(flavor)?)));
        if with_topology.next().is_some() {
            let misfit = Misfit::new(Evidence::Certain, vec![Obstacle::SeveralTopologies]);
            return Some(Misfit { is_seen_by_kueue: true, ..misfit });
        }
        if let Some(key) = conflicting_label(flavors) {
            return Some(Misfit::new(Evidence::Certain, vec![Obstacle::ConflictingLabel(key.clone())]));
        }

        // Kueue admits a pod to a topology flavor only on Nodes that exist, unless a check provisions them first.
        if let Some((flavor, topology)) = topology
            && !self.has_admission_check
            && self.has_nodes(self.cluster.all_nodes())
        {
            return self.topology_misfit(flavors, flavor, topology);
        }

        let mut trial = self.trial(flavors);
        // A flavor with no Node, pool or ComputeClass gets its nodes from something that we cannot see, and so does
        // one for which GKE creates pools.
        let gets_new_pool = topology.is_none() && self.placed.gets_new_gke_pool(flavors, self.cluster.catalog());
        let is_in_sight = |flavor: &&Flavor| {
            let machines = self.machines(flavor);
            self.has_nodes(flavor) || !machines.pools.is_empty() || machines.source == MachineSource::ComputeClass
        };
        if gets_new_pool || !flavors.iter().all(is_in_sight) {
            let allowed = self.common_machines(flavors, |machines| machines.profile.declared.as_ref())?;
            if trial.fits_unseen(&allowed) {
                return None;
            }
            let is_certain = !self.could_ever_fit(flavors, &allowed);
            return Some(trial.into_misfit(if is_certain { Evidence::Certain } else { Evidence::NodesAndPools }));
        }
        if trial.fits_a_node() || trial.fits_a_launch() {
            return None;
        }

        // The finding is stronger if no machine could ever fit, whatever the Nodes and pools become.
        let upper_bound = self.common_machines(flavors, |machines| machines.upper_bound.as_ref());
        if let Some(machines) = upper_bound.filter(|machines| !self.could_ever_fit(flavors, machines)) {
            let mut on_any = self.trial(flavors);
            on_any.fits_unseen(&machines);
            return Some(on_any.into_misfit(Evidence::Certain));
        }
        let may_launch =
            |machines: &FlavorMachines| !machines.pools.is_empty() || machines.source == MachineSource::Annotation;
        let tried_launches = flavors.iter().any(|flavor| may_launch(self.machines(flavor)));
        Some(trial.into_misfit(if tried_launches { Evidence::NodesAndPools } else { Evidence::Nodes }))
    }

    /// Whether one of today's Nodes belongs to all of `flavors` and can take a pod.
    pub fn has_fitting_node(&self, flavors: &[&Flavor]) -> bool {
        self.trial(flavors).fits_a_node()
    }

    fn trial(&'s self, flavors: &'s [&'s Flavor]) -> Trial<'s> {
        Trial {
            fit: self,
            flavors,
            obstacles: Vec::new(),
            too_small: TooSmall::default(),
            asks_if_ever: false,
            counts_pods: false,
        }
    }

    fn could_ever_fit(&self, flavors: &[&Flavor], machines: &Machines) -> bool {
        Trial { asks_if_ever: true, ..self.trial(flavors) }.fits_unseen(machines)
    }

    fn machines<'f>(&self, flavor: &'f Flavor) -> &'f FlavorMachines {
        flavor.machines_for(self.is_multikueue)
    }

    /// A MultiKueue manager's own Nodes say nothing of where its work runs.
    fn has_nodes(&self, flavor: &Flavor) -> bool {
        !self.is_multikueue && !flavor.nodes.is_empty()
    }

    /// The machines that are in the set which `pick` takes from each flavor. None if no flavor has such a set.
    fn common_machines(&self, flavors: &[&Flavor], pick: fn(&FlavorMachines) -> Option<&Machines>) -> Option<Machines> {
        let sets = flavors.iter().filter_map(|flavor| pick(self.machines(flavor)));
        sets.cloned().reduce(|common, next| common.and(&next))
    }
}

impl Trial<'_> {
    /// Notes what keeps the pod off a machine.
    fn meet(&mut self, obstacle: Obstacle) {
        /// A message lists only a few obstacles, and each Node may have a taint of its own.
        const MAX_OBSTACLES: usize = 16;
        if self.obstacles.len() < MAX_OBSTACLES && !self.obstacles.contains(&obstacle) {
            self.obstacles.push(obstacle);
        }
    }

    /// The first of `taints` that keeps the pod off, once Kueue has added its flavors' tolerations.
    fn untolerated<'t>(&self, taints: &'t [Taint]) -> Option<&'t Taint> {
        let pod_set = self.fit.placed.pod_set;
        if pod_set.unseen_by_kueue.has_runtime_class {
            return None;
        }
        let tolerations = self.flavors.iter().flat_map(|flavor| &flavor.resource.spec.tolerations);
        let tolerations = tolerations.chain(&pod_set.tolerations).chain(&pod_set.unseen_by_kueue.tolerations);
        let is_tolerated = |taint: &Taint| tolerations.clone().any(|toleration| toleration.tolerates(taint));
        // Managed clusters run the ExtendedResourceToleration plugin, by which a pod tolerates a taint that is named
        // after a resource which it requests.
        let gets_toleration = |Taint { key, value, .. }: &Taint| {
            let selected = || pod_set.node_selector.get(key).or_else(|| self.flavor_label(key));
            (key.contains('/') && pod_set.requests.get(key).is_some())
                || (TOLERATED_BY_SELECTING.contains(&key.as_str()) && selected() == Some(value))
        };
        let is_startup_taint =
            |taint: &Taint| self.fit.placed.all_nodes.pools.iter().any(|(pool, _)| pool.startup_taints.contains(taint));
        taints
            .iter()
            .find(|taint| taint.blocks() && !is_tolerated(taint) && !gets_toleration(taint) && !is_startup_taint(taint))
    }

    /// The value that one of the flavors gives the node label `key`.
    fn flavor_label(&self, key: &str) -> Option<&Name> {
        self.flavors.iter().find_map(|flavor| flavor.labels().get(key))
    }

    fn into_misfit(mut self, evidence: Evidence) -> Misfit {
        self.obstacles.extend(self.too_small.obstacle(self.fit.placed.pod_set.scheduled_requests()));
        if self.obstacles.is_empty() {
            // Each flavor has machines, so if none was tried, they have none in common.
            self.obstacles.push(Obstacle::OtherGroups);
        }
        Misfit { has_daemons: self.too_small.has_daemons, ..Misfit::new(evidence, self.obstacles) }
    }
}

/// A label to which two of the flavors give different values, which no node can have.
fn conflicting_label<'f>(flavors: &[&'f Flavor]) -> Option<&'f Name> {
    flavors.iter().enumerate().find_map(|(index, flavor)| {
        let is_contradicted = |(key, value): &(&Name, &Name)| {
            flavors[..index].iter().any(|earlier| earlier.labels().get(key).is_some_and(|other| other != *value))
        };
        flavor.labels().iter().find(is_contradicted).map(|(key, _)| key)
    })
}
