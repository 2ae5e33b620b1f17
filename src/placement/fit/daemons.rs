//! What DaemonSets take from a node before any other pod gets there.
//!
//! A DaemonSet counts only where it is sure to run, so that no pod is called too large that might fit.

use super::room::Room;
use crate::catalog::{Catalog, Machines, describes_machine};
use crate::k8s::{Labels, Quantity, Requirement, Taint};
use crate::snapshot::{DaemonSets, FutureLabel, Node, NodeClass, Snapshot};
use crate::workload::{Amounts, PodSet};

/// A DaemonSet is taken to run on all the Nodes of a class if it runs on this many of them. Trying every Node would make
/// a review slower the larger the cluster.
const NODES_TRIED: usize = 32;

/// What the DaemonSets take of the resources that one pod set requests.
pub struct Daemons<'s> {
    catalog: &'s Catalog,
    requests: &'s Amounts,
    /// None if they take none of those resources.
    sets: Option<&'s DaemonSets>,
    /// What they all take together, which no node loses more than.
    pub most: Room,
}

impl<'s> Daemons<'s> {
    /// A MultiKueue manager's own DaemonSets do not run where its work does.
    pub fn new(requests: &'s Amounts, cluster: &'s Snapshot, is_multikueue: bool) -> Self {
        let sets = Some(cluster.daemon_sets()).filter(|_| !is_multikueue);
        let total = |resource| sets.map(|sets| sets.total_request(resource)).unwrap_or_default();
        let most: Room = requests.keys().map(|resource| total(resource)).collect();
        let sets = sets.filter(|_| most.iter().any(|amount| amount.is_positive()));
        Self { catalog: cluster.catalog(), requests, sets, most }
    }

    /// What is taken from each of `nodes`, which are of one class.
    pub fn on_nodes<'n>(&self, class: &NodeClass, nodes: impl Iterator<Item = &'n Node>) -> Room {
        let nodes: Vec<&Node> = nodes.take(if self.sets.is_some() { NODES_TRIED } else { 0 }).collect();
        let runs_on = |pod: &PodSet, node: &Node| {
            pod.node_selector.is_subset(&node.metadata.labels)
                && (pod.terms.is_empty() || pod.terms.iter().any(|term| super::nodes::term_selects(term, node)))
        };
        let pods =
            self.sets.zip(nodes.first()).into_iter().flat_map(|(sets, first)| sets.for_node(&first.metadata.labels));
        self.taken_by(pods.filter(|pod| tolerates(pod, &class.taints) && nodes.iter().all(|node| runs_on(pod, node))))
    }

    /// For a node that is yet to be launched with `taints` and with all of `labels`: the pod of each DaemonSet that may
    /// run there, and on which machines it does.
    pub fn on_new_node(&self, labels: &[&Labels], taints: &[Taint]) -> Vec<(Machines, &'s PodSet)> {
        let Some(sets) = self.sets else { return Vec::new() };
        let tolerating = sets.for_new_node(|key| assumed_label(key, labels)).filter(|pod| tolerates(pod, taints));
        tolerating.map(|pod| (machines_selected(pod, labels, self.catalog), pod)).collect()
    }

    /// What `pods` take together.
    pub fn taken_by<'p>(&self, pods: impl Iterator<Item = &'p PodSet>) -> Room {
        let mut taken = vec![Quantity::ZERO; self.requests.len()];
        for pod in pods {
            for (total, resource) in taken.iter_mut().zip(self.requests.keys()) {
                *total = *total + pod.requests.get(resource).copied().unwrap_or_default();
            }
        }
        taken
    }
}

fn tolerates(pod: &PodSet, taints: &[Taint]) -> bool {
    taints.iter().all(|taint| !taint.blocks() || pod.tolerations.iter().any(|one| one.tolerates(taint)))
}

/// The label `key` of a new node with all of `labels`. The node is taken to run Linux, and to have no other label but
/// those that describe its machine.
fn assumed_label<'a>(key: &str, labels: &[&'a Labels]) -> FutureLabel<'a> {
    match labels.iter().find_map(|labels| labels.value(key)) {
        Some(value) => FutureLabel::Known(value),
        None if key.ends_with("kubernetes.io/os") => FutureLabel::Known("linux"),
        None if describes_machine(key) => FutureLabel::Open,
        None => FutureLabel::Absent,
    }
}

/// The machines on which a new node with `labels` meets the pod's selectors.
fn machines_selected(pod: &PodSet, labels: &[&Labels], catalog: &Catalog) -> Machines {
    let meeting = |requirements: &[Requirement]| {
        let mut about_machines = Vec::new();
        for requirement in requirements {
            match assumed_label(&requirement.key, labels) {
                FutureLabel::Open => about_machines.push(requirement.clone()),
                FutureLabel::Known(value) if requirement.admits(Some(value)) => {}
                FutureLabel::Absent if requirement.admits(None) => {}
                FutureLabel::Known(_) | FutureLabel::Absent => return Machines::none(catalog),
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
