//! What makes Kueue skip a flavor: each term must contradict some label that the flavor itself declares.
//!
//! `NotIn` on one label does it, and also shuts out every node with that label. Where a wanted machine might carry each
//! of the flavor's labels, the term is split in one for each, which shuts out only nodes that carry them all.

use std::collections::{BTreeMap, BTreeSet};

use super::allowlist::Base;
use super::{Alternative, Candidate, Site, Verdict};
use crate::catalog::{Catalog, Machines};
use crate::k8s::{Labels, Name, Operator, Requirement};

/// Splitting stops here, the user's own terms included.
const MOST_TERMS: usize = 16;

type Label<'a> = (&'a Name, &'a Name);

/// One alternative as it grows.
#[derive(Clone)]
struct Branch<'a> {
    base: usize,
    excluded: BTreeSet<Label<'a>>,
    /// The open flavors that still pass it, by index.
    serves: Vec<usize>,
}

/// A flavor and the index of its group.
type Placed<'s, 'a> = (usize, &'s Candidate<'a>);

struct Steering<'s, 'a> {
    site: &'s Site<'a>,
    catalog: &'s Catalog,
    bases: &'s [Base],
    open: Vec<Placed<'s, 'a>>,
}

/// Adds exclusions to `bases`, and marks the flavors for which there are none.
pub fn steer(site: &mut Site<'_>, mut bases: Vec<Base>, catalog: &Catalog) -> Vec<Alternative> {
    let placed = || {
        site.choices
            .iter()
            .enumerate()
            .flat_map(|(group, choice)| choice.candidates.iter().map(move |one| (group, one)))
    };
    // With nothing better in its group, a flavor of unknown class is left for Kueue to pick.
    let unwanted = |(group, candidate): &Placed<'_, '_>| match candidate.verdict {
        _ if candidate.barrier.is_some() || candidate.flavor.is_none() => false,
        Verdict::Wanted => false,
        Verdict::UnknownClass => site.choices[*group].candidates.iter().any(Candidate::is_open),
        Verdict::Below | Verdict::NotAllowed => true,
    };
    let mut pending: Vec<Placed<'_, '_>> = placed().filter(unwanted).collect();
    let open = placed().filter(|(_, candidate)| candidate.is_open()).collect();
    let steering = Steering { site, catalog, bases: &bases, open };

    // Exclusions that need no split go first, since each may spare a later one its split.
    let mut branches: Vec<Branch<'_>> = (0..bases.len()).map(|base| steering.trunk(base)).collect();
    let room = (MOST_TERMS / site.own_terms.len().max(1)).max(branches.len());
    for (room, exact) in [(0, true), (room, true), (room, false)] {
        pending.retain(|unwanted| match steering.exclude(&branches, *unwanted, room, exact) {
            Some(grown) => {
                branches = grown;
                false
            }
            None => true,
        });
    }

    let mut alternatives: Vec<Alternative> = Vec::with_capacity(branches.len());
    for (index, branch) in branches.iter().enumerate() {
        // The last branch of a base takes its list, which may be long, instead of a copy.
        let reused = branches[index + 1..].iter().any(|later| later.base == branch.base);
        let base = &mut bases[branch.base].requirements;
        let mut alternative = if reused { base.clone() } else { std::mem::take(base) };
        let mut values: BTreeMap<&Name, Vec<Name>> = BTreeMap::new();
        for (key, value) in &branch.excluded {
            values.entry(key).or_default().push((*value).clone());
        }
        alternative
            .extend(values.into_iter().map(|(key, values)| Requirement::new(key.clone(), Operator::NotIn, values)));
        alternatives.extend((!alternative.is_empty()).then_some(alternative));
    }
    let stuck: Vec<&Name> = pending.iter().map(|(_, candidate)| candidate.name()).collect();
    for candidate in site.choices.iter_mut().flat_map(|choice| &mut choice.candidates) {
        candidate.unskippable = stuck.contains(&candidate.name());
    }
    alternatives
}

impl<'a> Steering<'_, 'a> {
    fn trunk(&self, base: usize) -> Branch<'a> {
        let Base { requirements, vouched } = &self.bases[base];
        let is_vouched = |candidate: &Candidate<'_>| vouched.contains(candidate.name());
        let serves = self.open.iter().enumerate().filter(|(_, (group, candidate))| {
            let rival = !is_vouched(candidate) && self.site.choices[*group].candidates.iter().any(is_vouched);
            !rival && !requirements.iter().any(|test| test.rules_out(candidate.labels()))
        });
        Branch { base, excluded: BTreeSet::new(), serves: serves.map(|(index, _)| index).collect() }
    }

    /// `branches` with `unwanted` failing in each, if that fits in `room` and loses no open flavor. Unless `exact`, it
    /// may cost an open flavor some of its nodes.
    fn exclude(
        &self,
        branches: &[Branch<'a>],
        unwanted: Placed<'_, 'a>,
        room: usize,
        exact: bool,
    ) -> Option<Vec<Branch<'a>>> {
        let (group, labels) = (unwanted.0, unwanted.1.labels());
        // Skipping a flavor of unknown class is a courtesy, which must cost nothing: its nodes may be vouched for.
        let overlaps = |other: &Labels| other.iter().all(|(key, value)| labels.get(key).is_none_or(|own| own == value));
        let is_vouched = || self.open.iter().any(|(_, open)| open.vouches() && overlaps(open.labels()));
        if unwanted.1.verdict == Verdict::UnknownClass && (!exact || is_vouched()) {
            return None;
        }
        let mut grown = Vec::with_capacity(branches.len());
        for branch in branches {
            if self.fails(branch, labels) {
                grown.push(branch.clone());
                continue;
            }
            let free = |label: &Label<'a>| self.is_free(branch, group, *label, exact);
            let reused = |(key, _): &Label<'a>| branch.excluded.iter().any(|(used, _)| used == key);
            match labels.iter().filter(reused).find(free).or_else(|| labels.iter().find(free)) {
                Some(label) => grown.push(self.without(branch, label)),
                None => {
                    let splits = labels.iter().map(|label| self.without(branch, label));
                    grown.extend(splits.filter(|split| self.groups_served(split) == self.groups_served(branch)));
                }
            }
        }
        drop_covered(&mut grown);
        let served = |branches: &[Branch<'_>]| {
            branches.iter().flat_map(|branch| &branch.serves).copied().collect::<BTreeSet<_>>()
        };
        let fits = !grown.is_empty() && grown.len() <= room.max(branches.len());
        (fits && served(&grown) == served(branches)).then_some(grown)
    }

    fn fails(&self, branch: &Branch<'a>, labels: &'a Labels) -> bool {
        labels.iter().any(|label| branch.excluded.contains(&label))
            || self.bases[branch.base].requirements.iter().any(|test| test.rules_out(labels))
    }

    /// Whether shutting out `label` costs `branch` no acceptable node; or, unless `exact`, no whole flavor.
    fn is_free(&self, branch: &Branch<'a>, group: usize, (key, value): Label<'a>, exact: bool) -> bool {
        let served = || branch.serves.iter().map(|index| self.open[*index]);
        if served().any(|(_, candidate)| candidate.labels().get(key) == Some(value)) {
            return false;
        }
        // The node will have the labels of one flavor of this group, if the pod asks for anything in it.
        let requested = self.site.choices[group].requested;
        let mut silent =
            served().filter(|(own, candidate)| *own == group && candidate.labels().get(key).is_none()).peekable();
        if !exact || (requested && silent.peek().is_none()) {
            return true;
        }
        let test = [Requirement::new(key.clone(), Operator::In, [value.clone()])];
        let Some(mut carriers) = self.catalog.selected_by(&test, false) else { return false };
        if let Some(bar) = &self.site.floor.bar {
            carriers.retain(&bar.accepts);
        }
        let may_carry = |bound: Option<&Machines>| bound.is_none_or(|bound| bound.intersects(&carriers));
        carriers.is_empty() || (requested && !silent.any(|(_, candidate)| may_carry(candidate.behind.bound.as_ref())))
    }

    fn without(&self, branch: &Branch<'a>, label @ (key, value): Label<'a>) -> Branch<'a> {
        let mut narrower = branch.clone();
        narrower.excluded.insert(label);
        narrower.serves.retain(|index| self.open[*index].1.labels().get(key) != Some(value));
        narrower
    }

    /// A branch that serves no flavor of a group in which the pod must get one can hold no node.
    fn groups_served(&self, branch: &Branch<'_>) -> BTreeSet<usize> {
        let groups = branch.serves.iter().map(|index| self.open[*index].0);
        groups.filter(|group| self.site.choices[*group].requested).collect()
    }
}

/// Drops each branch that admits nothing that another does not.
fn drop_covered(branches: &mut Vec<Branch<'_>>) {
    let covers =
        |wide: &Branch<'_>, narrow: &Branch<'_>| wide.base == narrow.base && wide.excluded.is_subset(&narrow.excluded);
    let mut kept: Vec<Branch<'_>> = Vec::with_capacity(branches.len());
    for branch in branches.drain(..) {
        if !kept.iter().any(|wide| covers(wide, &branch)) {
            kept.retain(|narrow| !covers(&branch, narrow));
            kept.push(branch);
        }
    }
    *branches = kept;
}
