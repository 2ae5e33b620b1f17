//! Trying a pod on today's Nodes, as the scheduler would if they ran nothing but their DaemonSets.

use std::ops::ControlFlow;

use super::{Obstacle, Trial, room};
use crate::catalog::GpuFilter;
use crate::k8s::{Labels, Operator, Quantity, Requirement, Term};
use crate::snapshot::{CpuEvidence, GpuNodes, Node, NodeClass};

impl Trial<'_> {
    pub(super) fn fits_a_node(&mut self) -> bool {
        self.visit_fitting_nodes(|_, _| ControlFlow::Break(())).is_break()
    }

    /// Calls `visit` with each Node that can take a pod, and with how many it can take, until `visit` breaks off.
    pub(super) fn visit_fitting_nodes(
        &mut self,
        mut visit: impl FnMut(&Node, u32) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        let (fit, requests) = (self.fit, self.fit.placed.pod_set.scheduled_requests());
        let Some((first, others)) = self.flavors.split_first().filter(|(first, _)| fit.has_nodes(first)) else {
            return ControlFlow::Continue(());
        };
        let memory_index = requests.keys().position(|resource| resource == "memory");
        for (class, nodes) in first.nodes.with_nodes() {
            let is_in_others =
                |node: &&Node| others.iter().all(|other| other.labels().is_subset(&node.metadata.labels));
            let mut nodes = nodes.filter(is_in_others).peekable();
            if nodes.peek().is_none() {
                continue;
            }
            // What the Nodes of a class share is tested once for all of them.
            if let Some(obstacle) = self.class_obstacle(class) {
                self.meet(obstacle);
                continue;
            }
            let mut allocatable = room::of_class(requests, class, fit.cluster);
            // Most pods fit beside all of the DaemonSets at once, and it then does not matter which of them run here.
            let is_roomy =
                !self.counts_pods && room::pods_held(requests, &room::less(&allocatable, &fit.daemons.most)) > 1;
            let taken = if is_roomy {
                fit.daemons.most.clone()
            } else {
                fit.daemons.on_nodes(class, first.nodes.of_class(class).filter(is_in_others))
            };
            let mut room = room::less(&allocatable, &taken);
            if room::pods_held(requests, &room) == 0 {
                // The class has its memory rounded up, and a pod that asked for that figure might still not fit.
                if let Some((index, memory)) = memory_index.zip(nodes.peek().and_then(|node| node.memory)) {
                    allocatable[index] = memory;
                }
                self.too_small.add(&room::less(&allocatable, &taken), &taken);
                continue;
            }
            for node in nodes {
                if let Some((index, memory)) = memory_index.zip(node.memory) {
                    room[index] = (memory - taken[index]).max(Quantity::ZERO);
                }
                match (room::pods_held(requests, &room), self.label_obstacle(node)) {
                    (0, _) => self.too_small.add(&room, &taken),
                    (_, Some(obstacle)) => self.meet(obstacle),
                    (pods, None) => visit(node, pods)?,
                }
            }
        }
        ControlFlow::Continue(())
    }

    fn class_obstacle(&self, class: &NodeClass) -> Option<Obstacle> {
        let baseline = self.fit.placed.baseline.filter.as_ref();
        let machine = match class.cpu_evidence(self.fit.cluster.catalog()) {
            CpuEvidence::Selector(family) => Some(family.any_size()),
            CpuEvidence::Type(machine) => Some(machine),
            // The other nodes are told apart by their labels, which are tested one Node at a time.
            CpuEvidence::FamilyLabel(_) | CpuEvidence::Discovered(_) | CpuEvidence::Nothing => None,
        };
        let may_have_newer_cpu =
            |machine| self.fit.placed.newer_cpus.iter().any(|newer| newer.machines.contains(machine));
        if baseline
            .zip(machine)
            .is_some_and(|(baseline, machine)| baseline.below.contains(machine) && !may_have_newer_cpu(machine))
        {
            return Some(Obstacle::Baseline);
        }
        let is_below = |filter: GpuFilter| {
            GpuNodes::of(class, self.fit.cluster.catalog()).is_some_and(|nodes| nodes.gpus.is_subset(filter.below))
        };
        if self.fit.placed.gpu_baseline.filter.is_some_and(is_below) {
            return Some(Obstacle::Baseline);
        }
        self.untolerated(&class.taints).cloned().map(Obstacle::Taint)
    }

    /// What the Node's labels fail: the pod's own selectors, or the requirements that we add.
    fn label_obstacle(&self, node: &Node) -> Option<Obstacle> {
        let (placed, labels) = (self.fit.placed, &node.metadata.labels);
        let is_selected = placed.pod_set.scheduled_selectors().iter().all(|selector| selector.is_subset(labels))
            && (placed.own_terms.is_empty() || placed.own_terms.iter().any(|term| term_selects(term, node)));
        if !is_selected {
            return Some(Obstacle::Selectors);
        }
        let mut obstacle = None;
        for alternative in &placed.alternatives {
            match failed_requirement(alternative, labels) {
                None => return None,
                Some(Requirement { key, operator: Operator::NotIn, .. }) => {
                    let values = labels.get(key).cloned().into_iter().collect();
                    obstacle = Some(Obstacle::Exclusion { key: key.clone(), values });
                }
                Some(_) => obstacle = obstacle.or(Some(Obstacle::Baseline)),
            }
        }
        obstacle
    }
}

/// The first requirement that the labels fail. In one of our alternatives, the list comes before the exclusions.
fn failed_requirement<'r>(requirements: &'r [Requirement], labels: &Labels) -> Option<&'r Requirement> {
    requirements.iter().find(|requirement| !requirement.matches(labels))
}

/// The only field that a term can match is the Node's name.
pub(super) fn term_selects(term: &Term, node: &Node) -> bool {
    !term.is_empty()
        && failed_requirement(&term.match_expressions, &node.metadata.labels).is_none()
        && term.match_fields.iter().all(|requirement| requirement.admits(Some(&node.metadata.name)))
}
