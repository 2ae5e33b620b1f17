//! What an affinity means, whoever wrote it.
//!
//! Replicas may write different terms for one workload, and a tenant may write any terms. So a stored affinity is never
//! compared with the one that we would write: we ask which machines and flavors it admits.

use std::borrow::Cow;
use std::collections::BTreeSet;

use super::{Acceptability, Candidate, PodSetPlacement, newer_cpus, racks, whole_gpus_requested};
use crate::catalog::{Catalog, GKE_CLASS_LABEL, Gpus, Machines, describes_machine};
use crate::k8s::{Labels, Name, Operator, Requirement, Term};

/// Whether the requirements both need and forbid some label.
pub(super) fn is_contradictory(requirements: &[Requirement]) -> bool {
    let forbidding = requirements.iter().filter(|requirement| requirement.operator == Operator::DoesNotExist);
    let forbidden: BTreeSet<&Name> = forbidding.map(|requirement| &requirement.key).collect();
    requirements.iter().any(|requirement| forbidden.contains(&requirement.key) && !requirement.admits(None))
}

/// The machines that meet all of `requirements`. None if the requirements say nothing about machines.
fn machines_meeting(requirements: &[Requirement], catalog: &Catalog) -> Option<Machines> {
    if is_contradictory(requirements) {
        Some(Machines::none(catalog))
    } else {
        catalog.selected_by(requirements, false)
    }
}

/// The machines that meet any of `terms`. None if there are no terms, or if one says nothing about machines.
fn machines_of_terms(terms: &[Term], catalog: &Catalog) -> Option<Machines> {
    if terms.is_empty() {
        return None;
    }
    let mut all = Machines::none(catalog);
    for term in terms.iter().filter(|term| !term.is_empty()) {
        all.add(&machines_meeting(&term.match_expressions, catalog)?);
    }
    Some(all)
}

/// The machines that both `terms` and `node_selector` allow. None if neither says anything about machines.
pub fn selectable_machines(terms: &[Term], node_selector: &Labels, catalog: &Catalog) -> Option<Machines> {
    let both = [machines_of_terms(terms, catalog), machines_meeting(&node_selector.requirements(), catalog)];
    both.into_iter().flatten().reduce(|by_terms, by_selector| by_terms.and(&by_selector))
}

/// The GPUs that both `terms` and `node_selector` allow, by GPU labels or by machines. None if they allow any.
pub fn selectable_gpus(terms: &[Term], node_selector: &Labels, catalog: &Catalog) -> Option<Gpus> {
    // The selector is read again with each term, so the labels that cannot matter are dropped first.
    let mut selector = node_selector.requirements();
    selector.retain(|Requirement { key, values, .. }| {
        describes_machine(key) || values.iter().any(|value| catalog.gpus_of_label(key, value).is_some())
    });
    let of_term = |requirements: &[Requirement]| {
        let requirements = [&selector[..], requirements].concat();
        let by_machines = catalog.selected_by(&requirements, false).map_or(Gpus::ANY, |all| catalog.gpus_of(&all));
        catalog.gpus_selected_by(&requirements).map_or(by_machines, |named| by_machines.refined(named))
    };
    let gpus = match terms {
        [] => of_term(&[]),
        _ => terms.iter().filter(|term| !term.is_empty()).map(|term| of_term(&term.match_expressions)).collect(),
    };
    Some(gpus).filter(|gpus| *gpus != Gpus::ANY)
}

impl<'a> PodSetPlacement<'a> {
    /// The GPUs that the user's own terms and node selector allow. None if they allow any.
    pub fn selectable_gpus(&self, catalog: &Catalog) -> Option<Gpus> {
        let by_labels = selectable_gpus(&self.own_terms, &self.pod_set.node_selector, catalog);
        let of_class =
            self.selectable_machines.as_ref().filter(|_| self.pod_set.node_selector.get(GKE_CLASS_LABEL).is_some());
        by_labels.or(of_class.map(|machines| catalog.gpus_of(machines)).filter(|gpus| *gpus != Gpus::ANY))
    }

    /// The machines that `terms` admit although they are not known to meet the baseline, if there are any.
    ///
    /// The node selector does not count here, because it can be edited at any time, and Kueue does edit it. The labels
    /// that Kueue is certain to add do count, though never for a machine that is known to be too slow.
    pub fn unacceptable_machines(&self, terms: &[Term], catalog: &Catalog) -> Option<Machines> {
        let baseline = self.baseline.filter.as_ref()?;
        let mut admitted = if terms.is_empty() { Machines::all(catalog) } else { Machines::none(catalog) };
        for requirements in terms.iter().filter(|term| !term.is_empty()).map(|term| &term.match_expressions) {
            if racks::keeps_to_selected_families(requirements, baseline, catalog) {
                continue;
            }
            let machines = machines_meeting(requirements, catalog).unwrap_or_else(|| Machines::all(catalog));
            if machines.is_subset(&baseline.accepts)
                || newer_cpus::keeps_to_newer_cpus(requirements, &machines, baseline, catalog)
            {
                continue;
            }
            // Machines of unknown class are fine in a term that keeps to a flavor whose families are declared, or to
            // the nodes whose labels show an acceptable CPU.
            let is_vouched_for = || {
                self.selects_flavor(requirements, Candidate::is_declared_acceptable)
                    || racks::keeps_to_discovered_cpus(requirements, baseline, catalog)
            };
            if machines.intersects(&baseline.below) || !is_vouched_for() {
                admitted.add(&machines);
            }
        }
        admitted.remove(&baseline.accepts);
        let is_sound = admitted.is_empty()
            || (!admitted.intersects(&baseline.below) && self.is_certain_of_acceptable_family(terms, catalog));
        (!is_sound).then_some(admitted)
    }

    /// Every requirement of the user's node selector and terms.
    pub(super) fn own_requirements(&self) -> impl Iterator<Item = Cow<'_, Requirement>> {
        let selector = self.pod_set.node_selector.requirements().into_iter().map(Cow::Owned);
        selector.chain(self.own_terms.iter().flat_map(|term| &term.match_expressions).map(Cow::Borrowed))
    }

    /// Whether every node that passes `requirements` carries all the labels of some flavor that `is_meant`. One
    /// requirement may list several values, each of which leads to a different flavor.
    pub(super) fn selects_flavor(
        &self,
        requirements: &[Requirement],
        is_meant: impl Fn(&Candidate<'a>) -> bool,
    ) -> bool {
        let lists = || requirements.iter().filter(|requirement| requirement.operator == Operator::In);
        let is_forced = |(key, value): &(&Name, &Name)| {
            lists().any(|list| list.key == **key && list.values.iter().all(|one| one == *value))
        };
        // The labels of which any one, beside those that every passing node has, completes the labels of a flavor.
        let mut completing = BTreeSet::new();
        for candidate in self.candidates().filter(|candidate| is_meant(candidate)) {
            let mut missing = candidate.labels().iter().filter(|label| !is_forced(label));
            match (missing.next(), missing.next()) {
                (None, _) => return true,
                (Some(label), None) => completing.extend([label]),
                (Some(_), Some(_)) => {}
            }
        }
        let is_completing =
            |list: &Requirement| list.values.iter().all(|value| completing.contains(&(&list.key, value)));
        lists().any(is_completing)
    }

    /// The slow or forbidden flavors that an exclusion could make Kueue skip, and that Kueue may pick under `terms`.
    pub fn not_excluded<'s>(&'s self, terms: &'s [Term]) -> impl Iterator<Item = &'s Candidate<'a>> {
        let unwanted = self
            .candidates()
            .filter(|candidate| matches!(candidate.acceptability, Acceptability::Below | Acceptability::NotAllowed));
        let skippable = unwanted.filter(|candidate| candidate.flavor.is_some() && candidate.must_be_excluded);
        skippable.filter(|candidate| !self.selects_no_node() && candidate.is_reachable(terms))
    }

    /// Whether `terms` shut out every GPU of the flavor, or every machine of it that the user's own selectors allow.
    pub fn excludes_all_of(&self, candidate: &Candidate<'_>, terms: &[Term], catalog: &Catalog) -> bool {
        let admitted_gpus = selectable_gpus(terms, &Labels::EMPTY, catalog)
            .filter(|_| terms != self.own_terms && !whole_gpus_requested(self.pod_set).is_empty());
        if admitted_gpus
            .zip(candidate.machines.gpus.upper_bound)
            .is_some_and(|(admitted, own)| !admitted.intersects(own))
        {
            return true;
        }
        // The nodes of a flavor with declared families are admitted by the flavor's labels, whatever their type.
        if candidate.is_declared_acceptable() {
            return false;
        }
        let Some(possible) = &candidate.machines.upper_bound else { return false };
        // Own hardware is admitted by labels that name no machine, so `terms` seem to admit none of it.
        if possible.families(catalog).any(|family| family.is_microarchitecture() || !family.selector.is_empty()) {
            return false;
        }
        let allowed = self.selectable_machines.as_ref().map_or(possible.clone(), |selected| selected.and(possible));
        !allowed.is_empty() && machines_of_terms(terms, catalog).is_some_and(|admitted| !admitted.intersects(&allowed))
    }
}
