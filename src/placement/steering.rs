//! Finds the flavors that have no fitting node, and makes Kueue skip them while another flavor is eligible.

use super::fit::{Fit, Misfit};
use super::{Candidate, GroupCandidates, PodSetPlacement, allowlist};
use crate::k8s::Term;
use crate::kueue::ClusterQueue;
use crate::snapshot::{Flavor, Snapshot};

/// An exclusion can take away another flavor's only nodes, so that this flavor has to be excluded in its turn.
/// Steering stops after this many rounds of exclusions.
const MAX_ROUNDS: usize = 4;
/// The most ways of taking one flavor from each resource group that are tried.
const MAX_CHOICES: usize = 512;
/// The most values that a pod set's own terms may list for it to be tried on every Node.
const MAX_OWN_VALUES: usize = 4096;

/// A candidate, by the index of its group and its own index in that group.
type Position = (usize, usize);

/// One way in which Kueue may choose a flavor in each resource group, and why it would strand the pods, if it would.
struct Choice {
    positions: Vec<Position>,
    misfit: Option<Misfit>,
}

impl Choice {
    fn fits(&self) -> bool {
        self.misfit.is_none()
    }
}

/// The flavors that should be skipped, and whether any others are left.
#[derive(Default)]
struct Misfits {
    flavors: Vec<(Position, Misfit)>,
    is_any_left: bool,
    /// The flavors that are left for want of better ones, though Kueue may pick a domain of theirs that does not fit.
    last_resorts: Vec<(Position, Misfit)>,
}

impl PodSetPlacement<'_> {
    /// Decides the alternatives, and gives each candidate that has no fitting node its misfit.
    pub(super) fn steer(&mut self, queue: Option<&ClusterQueue>, cluster: &Snapshot) {
        self.write_alternatives(cluster);
        for group in &mut self.groups {
            let is_binding = group.requested || group.is_bound || !group.is_indirect;
            for candidate in &mut group.candidates {
                candidate.must_be_excluded = is_binding && !candidate.has_no_exclusion;
            }
        }
        let Some(queue) = queue else { return };
        let mut misfits = self.find_misfits(queue, cluster);
        for round in 0.. {
            self.record(std::mem::take(&mut misfits.flavors));
            // Excluding a flavor that the pods already have would only keep them off a node that is added later.
            let is_too_late = self.candidates().any(|one| one.misfit.is_some() && one.is_held);
            let may_steer = self.is_guarded() && !is_too_late && misfits.is_any_left && round < MAX_ROUNDS;
            if !may_steer || !self.has_flavor_to_set_aside() {
                break;
            }
            let before = (self.groups.clone(), std::mem::take(&mut self.alternatives));
            for candidate in self.groups.iter_mut().flat_map(|group| &mut group.candidates) {
                candidate.is_set_aside = candidate.misfit.is_some() || candidate.topology_mismatch.is_some();
            }
            self.write_alternatives(cluster);
            let remaining = self.find_misfits(queue, cluster);
            let is_lost = |candidate: &Candidate<'_>| {
                candidate.is_unwanted() && candidate.must_be_excluded && candidate.has_no_exclusion
            };
            if !remaining.is_any_left || self.candidates().any(is_lost) {
                (self.groups, self.alternatives) = before;
                break;
            }
            misfits = remaining;
        }
        self.record(misfits.last_resorts);
    }

    fn record(&mut self, misfits: Vec<(Position, Misfit)>) {
        for ((group, index), misfit) in misfits {
            self.groups[group].candidates[index].misfit.get_or_insert(misfit);
        }
    }

    fn write_alternatives(&mut self, cluster: &Snapshot) {
        allowlist::set_alternatives(self, cluster.catalog());
    }

    /// Whether the affinity keeps a flavor available that it should exclude, or that only stands in the way of
    /// excluding another.
    fn has_flavor_to_set_aside(&self) -> bool {
        let lacks_an_exclusion = self.candidates().any(|candidate| candidate.has_no_exclusion);
        self.candidates().filter(|candidate| candidate.is_kept()).any(|candidate| {
            candidate.misfit.is_some() || (lacks_an_exclusion && candidate.topology_mismatch.is_some())
        })
    }

    /// Why no node at all can take the pods, for a pod set that gets no flavor.
    pub(super) fn misfit_without_flavor(&self, queue: Option<&ClusterQueue>, cluster: &Snapshot) -> Option<Misfit> {
        self.can_be_tried().then(|| Fit::new(self, queue, cluster).misfit(&[cluster.all_nodes()]))?
    }

    fn can_be_tried(&self) -> bool {
        let values = |term: &Term| -> usize {
            term.match_expressions.iter().chain(&term.match_fields).map(|one| one.values.len().max(1)).sum()
        };
        self.may_try_nodes && self.own_terms.iter().map(values).sum::<usize>() <= MAX_OWN_VALUES
    }

    fn find_misfits(&self, queue: &ClusterQueue, cluster: &Snapshot) -> Misfits {
        let mut choices = self.choices(&Fit::new(self, Some(queue), cluster));
        if choices.iter().all(Choice::fits) {
            return Misfits { is_any_left: !choices.is_empty(), ..Misfits::default() };
        }

        // Kueue passes over a flavor whose quota is too small, so that one neither strands the pods nor takes them.
        let mut positions = positions_in(choices.iter());
        positions.retain(|position| self.quota_shortfall(self.at(*position).quotas, queue, cluster).is_none());
        choices.retain(|choice| choice.positions.iter().all(|position| positions.binary_search(position).is_ok()));

        let mut last_resorts = Vec::new();
        if !choices.iter().any(Choice::fits) {
            for choice in &mut choices {
                let Some(misfit) = choice.misfit.take_if(|misfit| misfit.is_partial()) else { continue };
                let has_topology = |position: &&Position| self.at(**position).has_topology();
                last_resorts.extend(choice.positions.iter().find(has_topology).map(|position| (*position, misfit)));
            }
        }

        // Other flavors are given up for the sake of the first choice, so that should be one with quota to spare.
        let may_run_short = |&(group, index): &Position| {
            let is_guessed = self.groups[group].is_indirect && !self.pod_set.is_fully_counted();
            self.may_outgrow(self.at((group, index)).quotas, is_guessed, queue, cluster)
        };
        let fitting = || choices.iter().filter(|choice| choice.fits());
        let first = fitting().find(|choice| !choice.positions.iter().any(may_run_short)).or_else(|| fitting().next());
        let kept = first.map(|first| safe_flavors(first, &positions, &choices)).unwrap_or_default();

        let misfit_of = |position: Position| {
            let has_it = |choice: &&Choice| choice.positions.contains(&position);
            let is_beside_kept = |choice: &&Choice| kept.is_empty() || is_within(choice, &kept, position);
            let failed = choices.iter().filter(has_it).filter(is_beside_kept).find(|choice| !choice.fits())?;
            let mut misfit = failed.misfit.clone()?;
            if choices.iter().filter(has_it).any(Choice::fits) {
                let others = failed.positions.iter().filter(|other| **other != position);
                misfit.together_with = others.map(|other| self.at(*other).name().clone()).collect();
            }
            Some((position, misfit))
        };
        let unsafe_flavors = positions.iter().copied().filter(|position| !kept.contains(position));
        Misfits { flavors: unsafe_flavors.filter_map(misfit_of).collect(), is_any_left: !kept.is_empty(), last_resorts }
    }

    /// The ways in which Kueue may choose among the groups that the pods are taken to use, each tried on its machines.
    fn choices(&self, fit: &Fit<'_>) -> Vec<Choice> {
        let indexes = |pick: fn(&GroupCandidates<'_>) -> bool| -> Vec<usize> {
            (0..self.groups.len()).filter(|index| pick(&self.groups[*index])).collect()
        };
        let mut groups = indexes(|group| group.is_expected);
        let mut choices = self.try_choices(&groups, fit);
        if choices.is_empty() {
            groups = indexes(|group| group.requested);
            choices = self.try_choices(&groups, fit);
        }
        // Kueue may or may not use any other group that the pods could reach through a claim or a transformation. The
        // group is taken into account if that changes nothing for the other groups' flavors.
        let fitting_positions = |choices: &[Choice]| positions_in(choices.iter().filter(|choice| choice.fits()));
        for indirect in indexes(|group| group.is_indirect && !group.is_expected) {
            let more_groups = [&groups[..], &[indirect]].concat();
            let more_choices = self.try_choices(&more_groups, fit);
            let mut with_group = fitting_positions(&more_choices);
            with_group.retain(|(group, _)| *group != indirect);
            if !with_group.is_empty() && with_group == fitting_positions(&choices) {
                (groups, choices) = (more_groups, more_choices);
            }
        }
        choices
    }

    /// Tries every way of taking one flavor that is still in the running from each of `groups`, in Kueue's order. There
    /// is no way if a group has no such flavor, and none is tried if there are too many.
    fn try_choices(&self, groups: &[usize], fit: &Fit<'_>) -> Vec<Choice> {
        let mut ways: Vec<Vec<Position>> = vec![Vec::new()];
        for &group in groups {
            let positions = (0..self.groups[group].candidates.len()).map(|index| (group, index));
            let positions = positions.filter(|position| self.at(*position).is_in_the_running());
            let longer =
                |way: &Vec<Position>| positions.clone().map(|next| [&way[..], &[next]].concat()).collect::<Vec<_>>();
            ways = ways.iter().flat_map(longer).take(MAX_CHOICES + 1).collect();
        }
        if groups.is_empty() || ways.len() > MAX_CHOICES || !self.can_be_tried() {
            return Vec::new();
        }
        let try_way = |positions: Vec<Position>| {
            let flavors: Vec<&Flavor> = positions.iter().filter_map(|position| self.at(*position).flavor).collect();
            Choice { misfit: fit.misfit(&flavors), positions }
        };
        ways.into_iter().map(try_way).collect()
    }

    fn at(&self, (group, index): Position) -> &Candidate<'_> {
        &self.groups[group].candidates[index]
    }
}

/// The flavors that are part of any of `choices`, in order.
fn positions_in<'c>(choices: impl Iterator<Item = &'c Choice>) -> Vec<Position> {
    let mut positions: Vec<Position> = choices.flat_map(|choice| &choice.positions).copied().collect();
    positions.sort_unstable();
    positions.dedup();
    positions
}

/// The flavors among which Kueue may choose freely without stranding the pods.
///
/// Kueue chooses in each group apart, so a flavor is safe only if it fits with every flavor that is kept in the other
/// groups. The flavors of `first` are kept, and then each further flavor that is safe beside those kept so far.
fn safe_flavors(first: &Choice, positions: &[Position], choices: &[Choice]) -> Vec<Position> {
    let mut kept = first.positions.clone();
    for &position in positions.iter().filter(|position| !first.positions.contains(position)) {
        let mut with_kept =
            choices.iter().filter(|choice| choice.positions.contains(&position) && is_within(choice, &kept, position));
        if with_kept.all(Choice::fits) {
            kept.push(position);
        }
    }
    kept
}

/// Whether the choice has no flavors but `kept` ones and the one at `position`.
fn is_within(choice: &Choice, kept: &[Position], position: Position) -> bool {
    choice.positions.iter().all(|other| *other == position || kept.contains(other))
}
