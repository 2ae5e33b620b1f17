//! What an affinity means, whoever wrote it.
//!
//! Replicas may write different terms for one workload, and a tenant may write any terms. So a stored affinity is never
//! compared with the one that we would write: we ask which machines and flavors it admits.

use std::borrow::Cow;

use super::{Acceptability, Candidate, PodSetPlacement, racks};
use crate::catalog::{Catalog, Machines};
use crate::k8s::{Labels, Name, Operator, Requirement, Term};

/// The machines that meet all of `requirements`. None if the requirements say nothing about machines.
fn machines_meeting(requirements: &[Requirement], catalog: &Catalog) -> Option<Machines> {
    let needs_label = |key: &Name| requirements.iter().any(|other| other.key == *key && !other.admits(None));
    let is_contradictory = requirements
        .iter()
        .any(|requirement| requirement.operator == Operator::DoesNotExist && needs_label(&requirement.key));
    if is_contradictory { Some(Machines::none(catalog)) } else { catalog.selected_by(requirements, false) }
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

impl<'a> PodSetPlacement<'a> {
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
            // Machines of unknown class are fine in a term that keeps to a flavor whose families are declared, or to
            // the nodes whose labels show an acceptable CPU.
            let is_vouched_for = || {
                self.selects_declared_flavor(requirements)
                    || racks::keeps_to_discovered_cpus(requirements, baseline, catalog)
            };
            if !machines.is_subset(&baseline.accepts) && (machines.intersects(&baseline.below) || !is_vouched_for()) {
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

    /// Whether every node that passes `requirements` carries all the labels of some flavor whose `instance-families`
    /// meet the baseline. One requirement may list several values, each of which leads to a different flavor.
    fn selects_declared_flavor(&self, requirements: &[Requirement]) -> bool {
        let lists = || requirements.iter().filter(|requirement| requirement.operator == Operator::In);
        let is_only_value = |key: &Name, value: &Name| {
            lists().any(|list| list.key == *key && list.values.iter().all(|one| one == value))
        };
        // `chosen` is a label that the node is assumed to have.
        let forces_a_flavor = |chosen: Option<(&Name, &Name)>| {
            let is_forced = |(key, value): (&Name, &Name)| chosen == Some((key, value)) || is_only_value(key, value);
            self.candidates()
                .any(|candidate| candidate.is_declared_acceptable() && candidate.labels().iter().all(is_forced))
        };
        forces_a_flavor(None)
            || lists().any(|list| list.values.iter().all(|value| forces_a_flavor(Some((&list.key, value)))))
    }

    /// The slow or forbidden flavors that an exclusion could make Kueue skip, and that Kueue may pick under `terms`.
    pub fn not_excluded<'s>(&'s self, terms: &'s [Term]) -> impl Iterator<Item = &'s Candidate<'a>> {
        let unwanted = self
            .candidates()
            .filter(|candidate| matches!(candidate.acceptability, Acceptability::Below | Acceptability::NotAllowed));
        let skippable = unwanted.filter(|candidate| candidate.flavor.is_some() && candidate.must_be_excluded);
        skippable.filter(|candidate| !self.selects_no_node() && candidate.is_reachable(terms))
    }

    /// Whether `terms` shut out every machine of the flavor that the user's own selectors allow.
    pub fn excludes_all_of(&self, candidate: &Candidate<'_>, terms: &[Term], catalog: &Catalog) -> bool {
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
