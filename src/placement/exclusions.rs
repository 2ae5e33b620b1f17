//! The requirements that make Kueue skip a flavor. Every term must contradict a label that the flavor itself has.
//!
//! `NotIn` on one label does that, and also shuts out every node with that label. Where a wanted machine might carry
//! each of the flavor's labels, the term is split into one for each label. Together those terms shut out only the nodes
//! that carry all of the labels.

use std::collections::{BTreeMap, BTreeSet};

use super::allowlist::AllowTerm;
use super::{Acceptability, Alternative, Candidate, PodSetPlacement};
use crate::catalog::{Catalog, Machines};
use crate::k8s::{Labels, Name, Operator, Requirement};
use crate::kueue::flavor_match::requirements_match;
use crate::snapshot::Flavor;

/// Terms are not split past this many in all, counting each of the user's terms once for each alternative.
const MAX_TERMS: usize = 16;

type Label<'a> = (&'a Name, &'a Name);

/// An alternative to which exclusions are still being added.
#[derive(Clone)]
struct TermDraft<'a> {
    /// The index of the [`AllowTerm`] that the draft started from.
    allow_term: usize,
    excluded: BTreeSet<Label<'a>>,
    /// The open flavors that still pass the draft, as indexes into [`Exclusions::open`].
    serves: Vec<usize>,
}

/// A flavor, with the index of its group in the pod set's groups.
#[derive(Clone, Copy)]
struct GroupedFlavor<'s, 'a> {
    group: usize,
    candidate: &'s Candidate<'a>,
}

/// What an exclusion may cost. Each flavor is excluded at the lowest cost that works.
#[derive(Clone, Copy, PartialEq)]
enum Cost {
    /// No term is added and no acceptable node is lost.
    Nothing,
    /// Terms may be split.
    MoreTerms,
    /// Terms may be split, and an open flavor may lose some of its nodes.
    SomeNodes,
}

struct Exclusions<'s, 'a> {
    placed: &'s PodSetPlacement<'a>,
    catalog: &'s Catalog,
    allow_terms: &'s [AllowTerm],
    /// The flavors that the affinity has to keep available.
    open: Vec<GroupedFlavor<'s, 'a>>,
}

/// Adds exclusions to `allow_terms`, and marks each unwanted flavor for which there is none.
pub fn add_exclusions(
    placed: &mut PodSetPlacement<'_>,
    allow_terms: Vec<AllowTerm>,
    catalog: &Catalog,
) -> Vec<Alternative> {
    let all_flavors = || {
        let groups = placed.groups.iter().enumerate();
        groups.flat_map(|(group, all)| all.candidates.iter().map(move |candidate| GroupedFlavor { group, candidate }))
    };
    let open = all_flavors().filter(|flavor| flavor.candidate.is_kept()).collect();
    let exclusions = Exclusions { placed, catalog, allow_terms: &allow_terms, open };
    let needed = all_flavors().filter(|flavor| exclusions.is_needed_for(*flavor));
    let (misfits, unwanted): (Vec<_>, Vec<_>) = needed.partition(|flavor| flavor.candidate.misfit.is_some());
    let is_of_use = |allow_term: &usize| !exclusions.is_only_for_set_aside(&allow_terms[*allow_term]);
    let mut drafts: Vec<_> =
        (0..allow_terms.len()).filter(is_of_use).map(|allow_term| exclusions.initial_term(allow_term)).collect();

    // The number of terms is limited, and the flavors that are slow or forbidden have the first claim to them.
    let mut pending = exclusions.exclude_all(&mut drafts, unwanted);
    pending.extend(exclusions.exclude_all(&mut drafts, misfits));

    let without_exclusion: Vec<&Name> = pending.iter().map(|flavor| flavor.candidate.name()).collect();
    for candidate in placed.groups.iter_mut().flat_map(|group| &mut group.candidates) {
        candidate.has_no_exclusion = without_exclusion.contains(&candidate.name());
    }
    into_alternatives(&drafts, allow_terms)
}

/// Writes each draft out as its allow term, followed by one `NotIn` for each key that it excludes.
fn into_alternatives(drafts: &[TermDraft<'_>], mut allow_terms: Vec<AllowTerm>) -> Vec<Alternative> {
    let mut alternatives = Vec::with_capacity(drafts.len());
    for (index, draft) in drafts.iter().enumerate() {
        // An allow term's list may be long, so the last draft that uses it takes it instead of a copy.
        let is_used_later = drafts[index + 1..].iter().any(|later| later.allow_term == draft.allow_term);
        let requirements = &mut allow_terms[draft.allow_term].requirements;
        let mut alternative = if is_used_later { requirements.clone() } else { std::mem::take(requirements) };
        let mut excluded: BTreeMap<&Name, Vec<Name>> = BTreeMap::new();
        for (key, value) in &draft.excluded {
            excluded.entry(key).or_default().push((*value).clone());
        }
        alternative
            .extend(excluded.into_iter().map(|(key, values)| Requirement::new(key.clone(), Operator::NotIn, values)));
        if !alternative.is_empty() {
            alternatives.push(alternative);
        }
    }
    alternatives
}

impl<'a> Exclusions<'_, 'a> {
    /// Narrows `drafts` so that the `pending` flavors fail them, and returns those for which that cannot be done.
    fn exclude_all<'f>(
        &self,
        drafts: &mut Vec<TermDraft<'a>>,
        mut pending: Vec<GroupedFlavor<'f, 'a>>,
    ) -> Vec<GroupedFlavor<'f, 'a>> {
        // The cheap exclusions go first, since each may spare a later flavor its split.
        for cost in [Cost::Nothing, Cost::MoreTerms, Cost::SomeNodes] {
            let mut still_pending = Vec::new();
            for unwanted in pending {
                match self.exclude(drafts, unwanted, cost) {
                    Some(narrower) => *drafts = narrower,
                    None => still_pending.push(unwanted),
                }
            }
            pending = still_pending;
        }
        pending
    }

    /// Whether a term was made for declared flavors that have all been set aside since.
    fn is_only_for_set_aside(&self, AllowTerm { declared_for, .. }: &AllowTerm) -> bool {
        let mut declared = self.placed.candidates().filter(|candidate| declared_for.contains(candidate.name()));
        !declared_for.is_empty() && declared.all(|candidate| candidate.is_set_aside && candidate.misfit.is_some())
    }

    /// Whether we want Kueue to skip a flavor that it would otherwise consider.
    fn is_needed_for(&self, GroupedFlavor { group, candidate }: GroupedFlavor<'_, '_>) -> bool {
        if candidate.mismatch.is_some() || candidate.flavor.is_none() {
            return false;
        }
        match candidate.acceptability {
            Acceptability::Wanted => candidate.is_set_aside && candidate.misfit.is_some(),
            // With nothing better in its group, a flavor of unknown class is left for Kueue to pick.
            Acceptability::UnknownClass => self.open.iter().any(|open| open.group == group),
            Acceptability::Below | Acceptability::NotAllowed => true,
        }
    }

    /// The draft for an allow term, before any exclusion.
    fn initial_term(&self, allow_term: usize) -> TermDraft<'a> {
        let AllowTerm { requirements, declared_for } = &self.allow_terms[allow_term];
        let is_declared = |candidate: &Candidate<'_>| declared_for.contains(candidate.name());
        // A term made for a declared flavor does not serve the other flavors of the same group.
        let serves = |&GroupedFlavor { group, candidate }: &GroupedFlavor<'_, '_>| {
            let is_for_a_sibling =
                !is_declared(candidate) && self.placed.groups[group].candidates.iter().any(is_declared);
            !is_for_a_sibling && requirements_match(requirements, candidate.labels())
        };
        let serves = (0..self.open.len()).filter(|index| serves(&self.open[*index])).collect();
        TermDraft { allow_term, excluded: BTreeSet::new(), serves }
    }

    /// `drafts`, narrowed so that `unwanted` fails every one of them. None if that would lose an open flavor, or cost
    /// more than `cost`.
    fn exclude(
        &self,
        drafts: &[TermDraft<'a>],
        unwanted: GroupedFlavor<'_, 'a>,
        cost: Cost,
    ) -> Option<Vec<TermDraft<'a>>> {
        let labels = unwanted.candidate.labels();
        // The nodes of a flavor of unknown class may well be fast enough, and another flavor may declare that they are.
        // So such a flavor is excluded only where no acceptable node is lost.
        if unwanted.candidate.acceptability == Acceptability::UnknownClass
            && (cost == Cost::SomeNodes || self.may_share_nodes_with_declared_flavor(labels))
        {
            return None;
        }

        // Nor is a node given up for a flavor that merely lacks a fitting one, for a flavor that Kueue's topology rules
        // pass over, or for a group that Kueue may not use.
        let (group, candidate) = (&self.placed.groups[unwanted.group], unwanted.candidate);
        let is_optional = candidate.misfit.is_some()
            || candidate.topology_mismatch.is_some()
            || (group.is_indirect && !group.is_bound);
        if cost == Cost::SomeNodes && is_optional {
            return None;
        }

        let mut narrower = Vec::with_capacity(drafts.len());
        for draft in drafts {
            if self.already_excludes(draft, labels) {
                narrower.push(draft.clone());
                continue;
            }
            // A key that the draft already excludes by is preferred, since it adds a value and not a requirement.
            let is_affordable = |label: &Label<'a>| self.is_affordable(draft, unwanted.group, *label, cost);
            let has_used_key = |(key, _): &Label<'a>| draft.excluded.iter().any(|(used, _)| used == key);
            let usable = || labels.iter().filter(|(key, _)| !self.placed.forbidden_keys.contains(key));
            match usable().filter(has_used_key).find(is_affordable).or_else(|| usable().find(is_affordable)) {
                Some(label) => narrower.push(self.without(draft, label)),
                // A split shuts out the flavor's nodes, which open flavors may share.
                None if candidate.topology_mismatch.is_some() => return None,
                None => {
                    let splits = usable().map(|label| self.without(draft, label));
                    narrower.extend(splits.filter(|split| self.groups_served(split) == self.groups_served(draft)));
                }
            }
        }
        drop_covered(&mut narrower);

        let max_drafts = match cost {
            Cost::Nothing => drafts.len(),
            Cost::MoreTerms | Cost::SomeNodes => {
                (MAX_TERMS / self.placed.own_terms.len().max(1)).max(self.allow_terms.len()).max(drafts.len())
            }
        };
        let served =
            |drafts: &[TermDraft<'_>]| drafts.iter().flat_map(|draft| &draft.serves).copied().collect::<BTreeSet<_>>();
        ((1..=max_drafts).contains(&narrower.len()) && served(&narrower) == served(drafts)).then_some(narrower)
    }

    /// Whether one node could carry both `labels` and those of an open flavor that is declared acceptable.
    /// Where that flavor has Nodes, they settle the question.
    fn may_share_nodes_with_declared_flavor(&self, labels: &Labels) -> bool {
        let agrees = |other: &Labels| other.iter().all(|(key, value)| labels.get(key).is_none_or(|own| own == value));
        let may_share = |flavor: &Flavor| {
            let mut nodes = flavor.nodes.with_nodes().flat_map(|(_, nodes)| nodes);
            agrees(flavor.labels())
                && (flavor.nodes.is_empty() || nodes.any(|node| labels.is_subset(&node.metadata.labels)))
        };
        let is_declared =
            |flavor| Candidate::is_declared_acceptable(flavor) || self.placed.has_declared_acceptable_gpus(flavor);
        let declared = self.open.iter().filter(|open| is_declared(open.candidate));
        declared.filter_map(|open| open.candidate.flavor).any(may_share)
    }

    /// Whether a flavor with these labels fails `draft` as it stands.
    fn already_excludes(&self, draft: &TermDraft<'a>, labels: &'a Labels) -> bool {
        labels.iter().any(|label| draft.excluded.contains(&label))
            || !requirements_match(&self.allow_terms[draft.allow_term].requirements, labels)
    }

    /// Whether `draft` can shut out the nodes with one label of a flavor in `group`, at no more than `cost`.
    fn is_affordable(&self, draft: &TermDraft<'a>, group: usize, (key, value): Label<'a>, cost: Cost) -> bool {
        let served = || draft.serves.iter().map(|index| self.open[*index]);
        if served().any(|open| open.candidate.labels().get(key) == Some(value)) {
            return false;
        }
        if cost == Cost::SomeNodes {
            return true;
        }
        // If the pod asks for anything in the group, its node has the labels of one of the group's flavors. Then only a
        // flavor that lacks the key can have a node with this label.
        let is_requested = self.placed.groups[group].requested;
        let lacking_key = || served().filter(|open| open.group == group && open.candidate.labels().get(key).is_none());
        if is_requested && lacking_key().next().is_none() {
            return true;
        }
        // A label that shows an unacceptable GPU is on no node that the pods could have had.
        let shown = self.catalog.gpus_of_label(key, value).filter(|gpus| !gpus.is_empty());
        if self.placed.gpu_baseline.filter.zip(shown).is_some_and(|(filter, gpus)| gpus.is_subset(filter.below)) {
            return true;
        }
        // Otherwise the label has to describe machines, and only machines that the pod could not have had anyway.
        let label = [Requirement::new(key.clone(), Operator::In, [value.clone()])];
        let Some(mut lost) = self.catalog.selected_by(&label, false) else { return false };
        if let Some(acceptable) = self.placed.partly_acceptable() {
            lost.retain(&acceptable);
        }
        let may_lose = |possible: Option<&Machines>| possible.is_none_or(|possible| possible.intersects(&lost));
        lost.is_empty()
            || (is_requested && !lacking_key().any(|open| may_lose(open.candidate.machines.upper_bound.as_ref())))
    }

    /// `draft` with one more label shut out.
    fn without(&self, draft: &TermDraft<'a>, (key, value): Label<'a>) -> TermDraft<'a> {
        let mut narrower = draft.clone();
        narrower.excluded.insert((key, value));
        narrower.serves.retain(|index| self.open[*index].candidate.labels().get(key) != Some(value));
        narrower
    }

    /// The requested groups in which `draft` serves a flavor. A draft that loses one of them can hold no node.
    fn groups_served(&self, draft: &TermDraft<'_>) -> BTreeSet<usize> {
        let groups = draft.serves.iter().map(|index| self.open[*index].group);
        groups.filter(|group| self.placed.groups[*group].requested).collect()
    }
}

/// Drops each draft that admits only nodes that another draft admits too.
fn drop_covered(drafts: &mut Vec<TermDraft<'_>>) {
    let covers = |wide: &TermDraft<'_>, narrow: &TermDraft<'_>| {
        wide.allow_term == narrow.allow_term && wide.excluded.is_subset(&narrow.excluded)
    };
    let mut kept: Vec<TermDraft<'_>> = Vec::with_capacity(drafts.len());
    for draft in drafts.drain(..) {
        if !kept.iter().any(|wide| covers(wide, &draft)) {
            kept.retain(|narrow| !covers(&draft, narrow));
            kept.push(draft);
        }
    }
    *drafts = kept;
}
