//! What an affinity means, whoever wrote it. Replicas may write different terms for one workload, and a tenant may
//! write any, so a stored affinity is never compared with ours.

use std::borrow::Cow;

use super::{Acceptability, Candidate, PodSetPlacement};
use crate::catalog::{Catalog, MachineFilter, Machines, pins_machine};
use crate::k8s::{Labels, Name, Operator, Requirement, Term};

/// The machines that `requirements` can admit together. None is any.
fn machines_of(requirements: &[Requirement], catalog: &Catalog) -> Option<Machines> {
    let mut absent = requirements.iter().filter(|requirement| requirement.operator == Operator::DoesNotExist);
    if absent
        .any(|absent| requirements.iter().any(|requirement| requirement.key == absent.key && !requirement.admits(None)))
    {
        return Some(Machines::none(catalog));
    }
    catalog.selected_by(requirements, false)
}

/// The machines that `terms` can admit. None is any.
pub fn machines_of_terms(terms: &[Term], catalog: &Catalog) -> Option<Machines> {
    terms.first()?;
    terms.iter().filter(|term| !term.is_empty()).try_fold(Machines::none(catalog), |mut all, term| {
        all.add(&machines_of(&term.match_expressions, catalog)?);
        Some(all)
    })
}

pub fn selectable_machines(terms: &[Term], node_selector: &Labels, catalog: &Catalog) -> Option<Machines> {
    let both = [machines_of_terms(terms, catalog), machines_of(&node_selector.requirements(), catalog)];
    both.into_iter().flatten().reduce(|by_terms, by_selector| by_terms.and(&by_selector))
}

impl<'a> PodSetPlacement<'a> {
    /// The unacceptable machines that `terms` admit, if any. The node selector does not count: it can be edited at
    /// any time, and Kueue does.
    pub fn unacceptable_machines(&self, terms: &[Term], catalog: &Catalog) -> Option<Machines> {
        let filter = self.baseline.filter.as_ref()?;
        let mut unacceptable_machines = if terms.is_empty() { Machines::all(catalog) } else { Machines::none(catalog) };
        for requirements in terms.iter().filter(|term| !term.is_empty()).map(|term| &term.match_expressions) {
            let machines_of = machines_of(requirements, catalog).unwrap_or_else(|| Machines::all(catalog));
            if machines_of.intersects(&filter.below) || !self.selects_declared_flavor(requirements) {
                unacceptable_machines.add(&machines_of);
            }
        }
        unacceptable_machines.remove(&filter.accepts);
        (!unacceptable_machines.is_empty()).then_some(unacceptable_machines)
    }

    /// Whether the user's terms are all empty. They select no node, and nothing can be added to them.
    pub fn selects_no_node(&self) -> bool {
        !self.own_terms.is_empty() && self.own_terms.iter().all(Term::is_empty)
    }

    /// Whether no machine anywhere is left to it, whatever the flavors.
    pub fn is_unsatisfiable(&self, catalog: &Catalog) -> bool {
        let only_below = |own: &Machines, filter: &MachineFilter| {
            // A broad selector, such as an architecture, always leaves room for machines of which the catalog knows
            // nothing. Those count only if the pod names one, or a flavor may vouch for it.
            let named = || {
                self.own_requirements()
                    .any(|requirement| requirement.operator == Operator::In && pins_machine(&requirement.key))
            };
            let all_known_are_below = || {
                let mut known = own.iter(catalog).filter(|machine| machine.family.arch.is_some());
                !own.intersects(&filter.accepts)
                    && own.intersects(&filter.below)
                    && known.all(|one| filter.below.contains(one))
            };
            own.is_subset(&filter.below)
                || (all_known_are_below() && !named() && !self.candidates().any(Candidate::is_declared_acceptable))
        };
        let is_slow = |filter: &MachineFilter| {
            filter.accepts.is_empty() || self.selectable_machines.as_ref().is_some_and(|own| only_below(own, filter))
        };
        self.selects_no_node() || self.baseline.filter.as_ref().is_some_and(is_slow)
    }

    /// Every expression of the user's node selector and terms.
    pub(super) fn own_requirements(&self) -> impl Iterator<Item = Cow<'_, Requirement>> {
        let selector = self.pod_set.node_selector.requirements().into_iter().map(Cow::Owned);
        selector.chain(self.own_terms.iter().flat_map(|term| &term.match_expressions).map(Cow::Borrowed))
    }

    /// Whether every node that passes `requirements` carries all the labels of a flavor that vouches.
    fn selects_declared_flavor(&self, requirements: &[Requirement]) -> bool {
        let lists = || requirements.iter().filter(|requirement| requirement.operator == Operator::In);
        let declared_for = |chosen: Option<(&Name, &Name)>| {
            let forced = |(key, value): (&Name, &Name)| {
                chosen == Some((key, value))
                    || lists().any(|requirement| {
                        requirement.key == *key && requirement.values.iter().all(|listed| listed == value)
                    })
            };
            self.candidates()
                .any(|candidate| candidate.is_declared_acceptable() && candidate.labels().iter().all(forced))
        };
        declared_for(None)
            || lists()
                .any(|requirement| requirement.values.iter().all(|value| declared_for(Some((&requirement.key, value)))))
    }

    /// The flavors that Kueue should skip, and could be made to, yet may pick under `terms`.
    pub fn not_excluded<'s>(&'s self, terms: &'s [Term]) -> impl Iterator<Item = &'s Candidate<'a>> {
        let unwanted = self
            .candidates()
            .filter(|candidate| matches!(candidate.acceptability, Acceptability::Below | Acceptability::NotAllowed));
        let skippable = unwanted.filter(|candidate| candidate.flavor.is_some() && !candidate.unskippable);
        skippable.filter(|candidate| !self.selects_no_node() && candidate.is_reachable(terms))
    }

    /// Whether `terms` take from an open flavor every machine that the user's own terms left it.
    pub fn excludes_all_of(&self, candidate: &Candidate<'_>, terms: &[Term], catalog: &Catalog) -> bool {
        let Some(bound) = candidate.machines.upper_bound.as_ref().filter(|_| !candidate.is_declared_acceptable())
        else {
            return false;
        };
        let own = self.selectable_machines.as_ref().map_or(bound.clone(), |own| own.and(bound));
        !own.is_empty() && machines_of_terms(terms, catalog).is_some_and(|machines_of| !machines_of.intersects(&own))
    }
}
