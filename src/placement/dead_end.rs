//! What the baseline and a pod set's own selectors leave of the catalog's machines, which may be nothing.

use super::{Candidate, PodSetPlacement};
use crate::catalog::{BaselineMatch, Catalog, Gpus, MachineFilter, Machines, pins_machine};
use crate::k8s::{Name, Operator, Term};

/// Why a pod set can run on no machine anywhere, whatever its queue's flavors are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DeadEnd {
    /// All of the user's node selector terms are empty, and an empty term matches no node.
    EmptyTerm,
    /// No machine meets all of the baselines at once.
    ConflictingBaselines,
    /// The pods' own selectors allow only machines below the baseline, or contradict each other.
    SelectsOnlyBelow,
    /// The pods' own selectors allow only machines that are not known to meet the baseline.
    SelectsOnlyUnknown,
    /// No GPU of the vendor that the pods request meets all of the GPU baselines.
    NoGpuMeetsBaselines,
    /// The pods' own selectors allow only these GPUs, which are all below the GPU baseline.
    SelectsOnlyWeakerGpus(Gpus),
    /// The pods' own selectors allow only GPUs that are not known to meet the GPU baseline.
    SelectsOnlyUnknownGpus,
}

impl DeadEnd {
    /// Whether it holds even if an admin declares more machines.
    pub fn is_certain(self) -> bool {
        !matches!(self, Self::SelectsOnlyUnknown | Self::SelectsOnlyUnknownGpus)
    }
}

impl PodSetPlacement<'_> {
    /// Whether the user's terms are all empty. Such terms select no node, and nothing can be added to them.
    pub(super) fn selects_no_node(&self) -> bool {
        !self.own_terms.is_empty() && self.own_terms.iter().all(Term::is_empty)
    }

    pub(super) fn dead_end(&self, catalog: &Catalog) -> Option<DeadEnd> {
        if self.selects_no_node() {
            return Some(DeadEnd::EmptyTerm);
        }
        let both = [self.cpu_dead_end(catalog), self.gpu_dead_end(catalog)];
        both.into_iter().flatten().min_by_key(|dead_end| !dead_end.is_certain())
    }

    fn gpu_dead_end(&self, catalog: &Catalog) -> Option<DeadEnd> {
        let filter = self.gpu_baseline.filter?;
        if filter.accepts.is_empty() {
            return Some(DeadEnd::NoGpuMeetsBaselines);
        }
        let selected = self.selectable_gpus(catalog).filter(|selected| !selected.intersects(filter.accepts))?;
        if selected.is_subset(filter.below) {
            return Some(DeadEnd::SelectsOnlyWeakerGpus(selected));
        }
        // A model that the catalog lacks may be acceptable by a flavor's `gpu-models`, or by its nodes' other labels.
        let is_spoken_for = self.candidates().any(|flavor| self.has_declared_acceptable_gpus(flavor))
            || self.all_nodes.gpus.nodes.iter().any(|node| {
                let has_label = |(key, value): (&Name, &Name)| node.labels.get(key).is_none_or(|own| own == value);
                let is_unknown =
                    |(key, value): (&Name, &Name)| catalog.gpus_of_label(key, value) == Some(Gpus::UNKNOWN);
                node.gpus.is_subset(filter.accepts)
                    && node.labels.iter().any(is_unknown)
                    && self.pod_set.node_selector.iter().all(has_label)
            });
        (!is_spoken_for).then_some(DeadEnd::SelectsOnlyUnknownGpus)
    }

    fn cpu_dead_end(&self, catalog: &Catalog) -> Option<DeadEnd> {
        let baseline = self.baseline.filter.as_ref()?;
        if baseline.accepts.is_empty() && self.newer_cpus.is_empty() {
            return Some(DeadEnd::ConflictingBaselines);
        }
        let selected = self.selectable_machines.as_ref()?;
        let selects_newer_cpu = self.newer_cpus.iter().any(|newer| newer.machines.intersects(selected));
        if selects_newer_cpu || self.selects_acceptable_racks(selected, baseline, catalog) {
            return None;
        }
        if selected.is_subset(&baseline.below) {
            return Some(DeadEnd::SelectsOnlyBelow);
        }
        // A flavor's `instance-families` can declare any node acceptable, whatever the node's labels say.
        if selected.intersects(&baseline.accepts) || self.candidates().any(Candidate::is_declared_acceptable) {
            return None;
        }
        // A broad selector, such as an architecture, always leaves room for machines of which the catalog knows
        // nothing. We count those machines only if the pod names a family or a type.
        let names_a_machine = self
            .own_requirements()
            .any(|requirement| requirement.operator == Operator::In && pins_machine(&requirement.key));
        let is_below = !names_a_machine && all_known_are_below(selected, baseline, catalog);
        Some(if is_below { DeadEnd::SelectsOnlyBelow } else { DeadEnd::SelectsOnlyUnknown })
    }

    /// Whether nodes that the pods select by type may be acceptable all the same, because a MachineFamily's selector or
    /// Node Feature Discovery tells their CPU.
    fn selects_acceptable_racks(&self, selected: &Machines, baseline: &MachineFilter, catalog: &Catalog) -> bool {
        let racks = &self.all_nodes.racks;
        let mut acceptable = catalog.families_with_selectors().filter(|family| baseline.accepts_family(family));
        let names_a_type = || self.own_requirements().any(|one| one.operator == Operator::In && pins_machine(&one.key));
        if selected.has_unlisted() {
            names_a_type() && (!racks.discovered.is_empty() || acceptable.next().is_some())
        } else {
            !selected.is_empty() && acceptable.any(|family| racks.overruling.contains(&family.name))
        }
    }

    /// Whether every machine that the flavor could ever have is below the baseline, and not only today's Nodes.
    pub fn is_certainly_below(&self, candidate: &Candidate<'_>) -> bool {
        let gpu_baseline = self.gpu_baseline.filter.filter(|_| candidate.gpu_match.is_some());
        let baseline = self.baseline.filter.as_ref().filter(|_| candidate.baseline_match != Some(BaselineMatch::Mixed));
        baseline.is_some_and(|baseline| candidate.machines.certainly_below(baseline))
            || gpu_baseline.is_some_and(|baseline| candidate.machines.gpus.certainly_below(baseline))
    }

    /// The machines of a mixed flavor that the pods' own selectors leave, if all of those are below the baseline.
    pub(super) fn selected_below_baseline(&self, candidate: &Candidate<'_>) -> Option<Machines> {
        let left = self.selectable_machines.as_ref()?.and(candidate.machines.upper_bound.as_ref()?);
        (!left.is_empty() && left.is_subset(&self.wholly_below()?)).then_some(left)
    }

    /// The flavor's machines that meet the baseline and the pods' own selectors. None if its machines are not known.
    pub fn usable_machines(&self, candidate: &Candidate<'_>) -> Option<Machines> {
        let mut usable = candidate.machines.known.clone()?;
        self.partly_acceptable().iter().chain(&self.selectable_machines).for_each(|machines| usable.retain(machines));
        Some(usable)
    }
}

/// Whether `selected` has machines below the baseline, and no others among those whose architecture is known.
fn all_known_are_below(selected: &Machines, baseline: &MachineFilter, catalog: &Catalog) -> bool {
    let mut known = selected.iter(catalog).filter(|machine| machine.family.arch.is_some());
    selected.intersects(&baseline.below) && known.all(|machine| baseline.below.contains(machine))
}
