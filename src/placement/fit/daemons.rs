//! What DaemonSets take from a node before any other pod gets there.
//!
//! A DaemonSet counts only where it is sure to run, so that no pod is called too large that might fit.

use super::room::Room;
use crate::catalog::{Catalog, Machines, describes_machine};
use crate::k8s::{Labels, Quantity, Requirement, Taint};
use crate::snapshot::{Node, NodeClass, Snapshot};
use crate::workload::{Amounts, PodSet};

/// A DaemonSet is taken to run on all the Nodes of a class if it runs on this many of them. Trying every Node would make
/// a review slower the larger the cluster.
const NODES_TRIED: usize = 32;

/// The DaemonSets that request any of the resources that one pod set does.
pub struct Daemons<'s> {
    catalog: &'s Catalog,
    /// The pod of each, with what it takes.
    each: Vec<(&'s PodSet, Room)>,
    /// What they all take together, which no node loses more than.
    pub most: Room,
}

impl<'s> Daemons<'s> {
    /// A MultiKueue manager's own DaemonSets do not run where its work does.
    pub fn new(requests: &Amounts, cluster: &'s Snapshot, is_multikueue: bool) -> Self {
        let taken = |pod: &PodSet| -> Room {
            requests.keys().map(|resource| pod.requests.get(resource).copied().unwrap_or_default()).collect()
        };
        let pods = cluster.daemon_sets().filter(|_| !is_multikueue).map(|set| (&set.pod, taken(&set.pod)));
        let each = pods.filter(|(_, taken)| taken.iter().any(|amount| amount.is_positive())).collect();
        let mut daemons = Self { catalog: cluster.catalog(), each, most: vec![Quantity::ZERO; requests.len()] };
        daemons.most = daemons.sum(daemons.each.iter().map(|(_, taken)| taken));
        daemons
    }

    /// What is taken from each of `nodes`, which are of one class.
    pub fn on_nodes<'n>(&self, class: &NodeClass, nodes: impl Iterator<Item = &'n Node>) -> Room {
        let nodes: Vec<&Node> = nodes.take(if self.each.is_empty() { 0 } else { NODES_TRIED }).collect();
        let runs_on = |pod: &PodSet, node: &Node| {
            pod.node_selector.is_subset(&node.metadata.labels)
                && (pod.terms.is_empty() || pod.terms.iter().any(|term| super::nodes::term_selects(term, node)))
        };
        let running = (self.each.iter())
            .filter(|(pod, _)| tolerates(pod, &class.taints) && nodes.iter().all(|node| runs_on(pod, node)));
        self.sum(running.map(|(_, taken)| taken))
    }

    /// For a node that is yet to be launched with `taints` and with all of `labels`: what each DaemonSet takes, and on
    /// which machines.
    pub fn on_new_node(&self, labels: &[&Labels], taints: &[Taint]) -> Vec<(Machines, &Room)> {
        let tolerating = self.each.iter().filter(|(pod, _)| tolerates(pod, taints));
        tolerating.map(|(pod, taken)| (machines_selected(pod, labels, self.catalog), taken)).collect()
    }

    pub fn sum<'r>(&self, rooms: impl Iterator<Item = &'r Room>) -> Room {
        let mut total = vec![Quantity::ZERO; self.most.len()];
        for room in rooms {
            total.iter_mut().zip(room).for_each(|(total, amount)| *total = *total + *amount);
        }
        total
    }
}

fn tolerates(pod: &PodSet, taints: &[Taint]) -> bool {
    taints.iter().all(|taint| !taint.blocks() || pod.tolerations.iter().any(|one| one.tolerates(taint)))
}

/// The machines on which a node with `labels` meets the pod's selectors. The node is taken to run Linux, and to have no
/// other label but those that describe its machine.
fn machines_selected(pod: &PodSet, labels: &[&Labels], catalog: &Catalog) -> Machines {
    let meeting = |requirements: &[Requirement]| {
        let mut about_machines = Vec::new();
        for requirement in requirements {
            let given = labels.iter().find_map(|labels| labels.value(&requirement.key));
            let value = given.or(requirement.key.ends_with("kubernetes.io/os").then_some("linux"));
            if value.is_none() && describes_machine(&requirement.key) {
                about_machines.push(requirement.clone());
            } else if !requirement.admits(value) {
                return Machines::none(catalog);
            }
        }
        catalog.selected_by(&about_machines, true).unwrap_or_else(|| Machines::all(catalog))
    };
    let mut selected = meeting(&pod.node_selector.requirements());
    if !pod.terms.is_empty() {
        let mut by_terms = Machines::none(catalog);
        let terms = pod.terms.iter().filter(|term| !term.is_empty() && term.match_fields.is_empty());
        terms.for_each(|term| by_terms.add(&meeting(&term.match_expressions)));
        selected.retain(&by_terms);
    }
    selected
}
