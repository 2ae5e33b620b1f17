//! What makes Kueue skip a flavor: each term must contradict some label that the flavor itself declares.
//!
//! `NotIn` on one label does it, and also shuts out every node with that label. Where a wanted machine might carry each
//! of the flavor's labels, the term is split in one for each, which shuts out only nodes that carry them all.

use std::collections::{BTreeMap, BTreeSet};

use super::allowlist::AllowTerm;
use super::{Acceptability, Alternative, Candidate, PodSetPlacement};
use crate::catalog::{Catalog, Machines};
use crate::k8s::{Labels, Name, Operator, Requirement};

/// Splitting stops here, the user's own terms included.
const MAX_TERMS: usize = 16;

type Label<'a> = (&'a Name, &'a Name);

/// One alternative as it grows.
#[derive(Clone)]
struct TermDraft<'a> {
    allow_term: usize,
    excluded: BTreeSet<Label<'a>>,
    /// The open flavors that still pass it, by index.
    serves: Vec<usize>,
}

/// A flavor and the index of its group.
type Placed<'s, 'a> = (usize, &'s Candidate<'a>);

struct Exclusions<'s, 'a> {
    placed: &'s PodSetPlacement<'a>,
    catalog: &'s Catalog,
    allow_terms: &'s [AllowTerm],
    open: Vec<Placed<'s, 'a>>,
}

/// Adds exclusions to `allow_terms`, and marks the flavors for which there are none.
pub fn add_exclusions(
    placed: &mut PodSetPlacement<'_>,
    mut allow_terms: Vec<AllowTerm>,
    catalog: &Catalog,
) -> Vec<Alternative> {
    let all_flavors = || {
        placed
            .groups
            .iter()
            .enumerate()
            .flat_map(|(group_index, group)| group.candidates.iter().map(move |one| (group_index, one)))
    };
    // With nothing better in its group, a flavor of unknown class is left for Kueue to pick.
    let unwanted = |(group_index, candidate): &Placed<'_, '_>| match candidate.acceptability {
        _ if candidate.barrier.is_some() || candidate.flavor.is_none() => false,
        Acceptability::Wanted => false,
        Acceptability::UnknownClass => placed.groups[*group_index].candidates.iter().any(Candidate::is_open),
        Acceptability::Below | Acceptability::NotAllowed => true,
    };
    let mut pending: Vec<Placed<'_, '_>> = all_flavors().filter(unwanted).collect();
    let open = all_flavors().filter(|(_, candidate)| candidate.is_open()).collect();
    let exclusions = Exclusions { placed, catalog, allow_terms: &allow_terms, open };

    // Exclusions that need no split go first, since each may spare a later one its split.
    let mut drafts: Vec<TermDraft<'_>> =
        (0..allow_terms.len()).map(|allow_term| exclusions.initial_term(allow_term)).collect();
    let room = (MAX_TERMS / placed.own_terms.len().max(1)).max(drafts.len());
    for (room, exact) in [(0, true), (room, true), (room, false)] {
        pending.retain(|unwanted| match exclusions.exclude(&drafts, *unwanted, room, exact) {
            Some(grown) => {
                drafts = grown;
                false
            }
            None => true,
        });
    }

    let mut alternatives: Vec<Alternative> = Vec::with_capacity(drafts.len());
    for (index, draft) in drafts.iter().enumerate() {
        // The last branch of a base takes its list, which may be long, instead of a copy.
        let reused = drafts[index + 1..].iter().any(|later| later.allow_term == draft.allow_term);
        let allow_term = &mut allow_terms[draft.allow_term].requirements;
        let mut alternative = if reused { allow_term.clone() } else { std::mem::take(allow_term) };
        let mut values: BTreeMap<&Name, Vec<Name>> = BTreeMap::new();
        for (key, value) in &draft.excluded {
            values.entry(key).or_default().push((*value).clone());
        }
        alternative
            .extend(values.into_iter().map(|(key, values)| Requirement::new(key.clone(), Operator::NotIn, values)));
        alternatives.extend((!alternative.is_empty()).then_some(alternative));
    }
    let stuck: Vec<&Name> = pending.iter().map(|(_, candidate)| candidate.name()).collect();
    for candidate in placed.groups.iter_mut().flat_map(|group| &mut group.candidates) {
        candidate.unskippable = stuck.contains(&candidate.name());
    }
    alternatives
}

impl<'a> Exclusions<'_, 'a> {
    fn initial_term(&self, allow_term: usize) -> TermDraft<'a> {
        let AllowTerm { requirements, declared_for } = &self.allow_terms[allow_term];
        let is_declared = |candidate: &Candidate<'_>| declared_for.contains(candidate.name());
        let serves = self.open.iter().enumerate().filter(|(_, (group_index, candidate))| {
            let rival = !is_declared(candidate) && self.placed.groups[*group_index].candidates.iter().any(is_declared);
            !rival && !requirements.iter().any(|requirement| requirement.rules_out(candidate.labels()))
        });
        TermDraft { allow_term, excluded: BTreeSet::new(), serves: serves.map(|(index, _)| index).collect() }
    }

    /// `drafts` with `unwanted` failing in each, if that fits in `room` and loses no open flavor. Unless `exact`, it
    /// may cost an open flavor some of its nodes.
    fn exclude(
        &self,
        drafts: &[TermDraft<'a>],
        unwanted: Placed<'_, 'a>,
        room: usize,
        exact: bool,
    ) -> Option<Vec<TermDraft<'a>>> {
        let (group_index, labels) = (unwanted.0, unwanted.1.labels());
        // Skipping a flavor of unknown class is a courtesy, which must cost nothing: its nodes may be vouched for.
        let overlaps = |other: &Labels| other.iter().all(|(key, value)| labels.get(key).is_none_or(|own| own == value));
        let is_declared = || self.open.iter().any(|(_, open)| open.is_declared_acceptable() && overlaps(open.labels()));
        if unwanted.1.acceptability == Acceptability::UnknownClass && (!exact || is_declared()) {
            return None;
        }
        let mut grown = Vec::with_capacity(drafts.len());
        for draft in drafts {
            if self.fails(draft, labels) {
                grown.push(draft.clone());
                continue;
            }
            let free = |label: &Label<'a>| self.is_free(draft, group_index, *label, exact);
            let reused = |(key, _): &Label<'a>| draft.excluded.iter().any(|(used, _)| used == key);
            match labels.iter().filter(reused).find(free).or_else(|| labels.iter().find(free)) {
                Some(label) => grown.push(self.without(draft, label)),
                None => {
                    let splits = labels.iter().map(|label| self.without(draft, label));
                    grown.extend(splits.filter(|split| self.groups_served(split) == self.groups_served(draft)));
                }
            }
        }
        drop_covered(&mut grown);
        let served =
            |drafts: &[TermDraft<'_>]| drafts.iter().flat_map(|draft| &draft.serves).copied().collect::<BTreeSet<_>>();
        let fits = !grown.is_empty() && grown.len() <= room.max(drafts.len());
        (fits && served(&grown) == served(drafts)).then_some(grown)
    }

    fn fails(&self, draft: &TermDraft<'a>, labels: &'a Labels) -> bool {
        labels.iter().any(|label| draft.excluded.contains(&label))
            || self.allow_terms[draft.allow_term].requirements.iter().any(|requirement| requirement.rules_out(labels))
    }

    /// Whether shutting out `label` costs `draft` no acceptable node; or, unless `exact`, no whole flavor.
    fn is_free(&self, draft: &TermDraft<'a>, group_index: usize, (key, value): Label<'a>, exact: bool) -> bool {
        let served = || draft.serves.iter().map(|index| self.open[*index]);
        if served().any(|(_, candidate)| candidate.labels().get(key) == Some(value)) {
            return false;
        }
        // The node will have the labels of one flavor of this group, if the pod asks for anything in it.
        let requested = self.placed.groups[group_index].requested;
        let mut silent =
            served().filter(|(own, candidate)| *own == group_index && candidate.labels().get(key).is_none()).peekable();
        if !exact || (requested && silent.peek().is_none()) {
            return true;
        }
        let requirement = [Requirement::new(key.clone(), Operator::In, [value.clone()])];
        let Some(mut carriers) = self.catalog.selected_by(&requirement, false) else { return false };
        if let Some(filter) = &self.placed.baseline.filter {
            carriers.retain(&filter.accepts);
        }
        let may_carry = |bound: Option<&Machines>| bound.is_none_or(|bound| bound.intersects(&carriers));
        carriers.is_empty()
            || (requested && !silent.any(|(_, candidate)| may_carry(candidate.machines.upper_bound.as_ref())))
    }

    fn without(&self, draft: &TermDraft<'a>, label @ (key, value): Label<'a>) -> TermDraft<'a> {
        let mut narrower = draft.clone();
        narrower.excluded.insert(label);
        narrower.serves.retain(|index| self.open[*index].1.labels().get(key) != Some(value));
        narrower
    }

    /// A branch that serves no flavor of a group in which the pod must get one can hold no node.
    fn groups_served(&self, draft: &TermDraft<'_>) -> BTreeSet<usize> {
        let groups = draft.serves.iter().map(|index| self.open[*index].0);
        groups.filter(|group_index| self.placed.groups[*group_index].requested).collect()
    }
}

/// Drops each branch that admits nothing that another does not.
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
