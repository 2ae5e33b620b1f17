//! What an affinity means, whoever wrote it. Replicas may write different terms for one workload, and a tenant may
//! write any, so a stored affinity is never compared with ours.

use std::borrow::Cow;

use super::{Candidate, Site, Verdict};
use crate::catalog::{Bar, Catalog, Machines, pins_machine};
use crate::k8s::{Labels, Name, Operator, Requirement, Term};

/// The machines that `tests` can admit together. None is any.
fn reach(tests: &[Requirement], catalog: &Catalog) -> Option<Machines> {
    let mut absent = tests.iter().filter(|test| test.operator == Operator::DoesNotExist);
    if absent.any(|absent| tests.iter().any(|test| test.key == absent.key && !test.admits(None))) {
        return Some(Machines::none(catalog));
    }
    catalog.selected_by(tests, false)
}

/// The machines that `terms` can admit. None is any.
pub fn terms_reach(terms: &[Term], catalog: &Catalog) -> Option<Machines> {
    terms.first()?;
    terms.iter().filter(|term| !term.is_empty()).try_fold(Machines::none(catalog), |mut all, term| {
        all.add(&reach(&term.match_expressions, catalog)?);
        Some(all)
    })
}

pub fn own_reach(terms: &[Term], node_selector: &Labels, catalog: &Catalog) -> Option<Machines> {
    let both = [terms_reach(terms, catalog), reach(&node_selector.requirements(), catalog)];
    both.into_iter().flatten().reduce(|by_terms, by_selector| by_terms.and(&by_selector))
}

impl<'a> Site<'a> {
    /// The unacceptable machines that `terms` admit, if any. The node selector does not count: it can be edited at
    /// any time, and Kueue does.
    pub fn escapes(&self, terms: &[Term], catalog: &Catalog) -> Option<Machines> {
        let bar = self.floor.bar.as_ref()?;
        let mut escapes = if terms.is_empty() { Machines::all(catalog) } else { Machines::none(catalog) };
        for tests in terms.iter().filter(|term| !term.is_empty()).map(|term| &term.match_expressions) {
            let reach = reach(tests, catalog).unwrap_or_else(|| Machines::all(catalog));
            if reach.intersects(&bar.below) || !self.is_vouched_for(tests) {
                escapes.add(&reach);
            }
        }
        escapes.remove(&bar.accepts);
        (!escapes.is_empty()).then_some(escapes)
    }

    /// Whether the user's terms are all empty. They select no node, and nothing can be added to them.
    pub fn selects_no_node(&self) -> bool {
        !self.own_terms.is_empty() && self.own_terms.iter().all(Term::is_empty)
    }

    /// Whether no machine anywhere is left to it, whatever the flavors.
    pub fn is_hopeless(&self, catalog: &Catalog) -> bool {
        let only_below = |own: &Machines, bar: &Bar| {
            // A broad selector, such as an architecture, always leaves room for machines of which the catalog knows
            // nothing. Those count only if the pod names one, or a flavor may vouch for it.
            let named = || self.own_tests().any(|test| test.operator == Operator::In && pins_machine(&test.key));
            let all_known_are_below = || {
                let mut known = own.iter(catalog).filter(|machine| machine.family.arch.is_some());
                !own.intersects(&bar.accepts) && own.intersects(&bar.below) && known.all(|one| bar.below.contains(one))
            };
            own.is_subset(&bar.below)
                || (all_known_are_below() && !named() && !self.candidates().any(Candidate::vouches))
        };
        let is_slow =
            |bar: &Bar| bar.accepts.is_empty() || self.own_reach.as_ref().is_some_and(|own| only_below(own, bar));
        self.selects_no_node() || self.floor.bar.as_ref().is_some_and(is_slow)
    }

    /// Every expression of the user's node selector and terms.
    pub(super) fn own_tests(&self) -> impl Iterator<Item = Cow<'_, Requirement>> {
        let selector = self.pod_set.node_selector.requirements().into_iter().map(Cow::Owned);
        selector.chain(self.own_terms.iter().flat_map(|term| &term.match_expressions).map(Cow::Borrowed))
    }

    /// Whether every node that passes `tests` carries all the labels of a flavor that vouches.
    fn is_vouched_for(&self, tests: &[Requirement]) -> bool {
        let lists = || tests.iter().filter(|test| test.operator == Operator::In);
        let vouched = |chosen: Option<(&Name, &Name)>| {
            let forced = |(key, value): (&Name, &Name)| {
                chosen == Some((key, value))
                    || lists().any(|test| test.key == *key && test.values.iter().all(|listed| listed == value))
            };
            self.candidates().any(|candidate| candidate.vouches() && candidate.labels().iter().all(forced))
        };
        vouched(None) || lists().any(|test| test.values.iter().all(|value| vouched(Some((&test.key, value)))))
    }

    /// The flavors that Kueue should skip, and could be made to, yet may pick under `terms`.
    pub fn unsteered<'s>(&'s self, terms: &'s [Term]) -> impl Iterator<Item = &'s Candidate<'a>> {
        let unwanted =
            self.candidates().filter(|candidate| matches!(candidate.verdict, Verdict::Below | Verdict::NotAllowed));
        let skippable = unwanted.filter(|candidate| candidate.flavor.is_some() && !candidate.unskippable);
        skippable.filter(|candidate| !self.selects_no_node() && candidate.is_reachable(terms))
    }

    /// Whether `terms` take from an open flavor every machine that the user's own terms left it.
    pub fn starves(&self, candidate: &Candidate<'_>, terms: &[Term], catalog: &Catalog) -> bool {
        let Some(bound) = candidate.behind.bound.as_ref().filter(|_| !candidate.vouches()) else { return false };
        let own = self.own_reach.as_ref().map_or(bound.clone(), |own| own.and(bound));
        !own.is_empty() && terms_reach(terms, catalog).is_some_and(|reach| !reach.intersects(&own))
    }
}
