//! What becomes of each flavor for each pod set, once our affinity is in place.
//!
//! [`Placement::outcomes`] is the only answer to "can this pod set use this flavor?". The rules and `explain` put its
//! result into words, and decide nothing again.

use super::fit::Fit;
use super::{Acceptability, Candidate, DeadEnd, GroupCandidates, Misfit, Placement, PodSetPlacement, QuotaShortfall};
use crate::catalog::Machines;
use crate::k8s::Name;
use crate::kueue::flavor_match::{Mismatch, requirements_match};
use crate::kueue::{ClusterQueue, TopologyMismatch};
use crate::snapshot::Snapshot;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// Kueue may pick the flavor, now or when quota frees, and the pods can run there.
    Eligible,
    /// Kueue passes over the flavor, by itself or because of our affinity.
    Skipped,
    /// Kueue may pick the flavor, and should not.
    Unskippable,
}

/// Something that stands between a pod set and a flavor. The variants are in the order in which they are listed.
#[derive(Clone, Debug)]
pub enum Reason<'a> {
    /// There is no such ResourceFlavor.
    Missing,
    /// `allowed-flavors` leaves the flavor out.
    NotAllowed,
    /// All of the flavor's machines are below the baseline. That is `certain` unless it rests on today's Nodes.
    BelowBaseline { certain: bool },
    /// The pods' own selectors leave only these of the flavor's machines, which are all below the baseline.
    SelectsBelowBaseline(Machines),
    /// None of the flavor's machines is known to meet the baseline.
    UnknownClass,
    /// The flavor fails Kueue's own test, by a taint or by the pods' own selectors.
    Mismatch(Mismatch<'a>),
    /// The flavor fails Kueue's topology rules.
    Topology(TopologyMismatch<'a>),
    /// The flavor passes Kueue's test, and its quota can never hold the pods.
    Quota(QuotaShortfall<'a>),
    /// No machine of the flavor can take the pods.
    NoFittingNode(&'a Misfit),
    /// Our list has none of the flavor's machines, because the flavors of the other resource groups have none of them.
    NotInOtherGroups,
    /// No machine anywhere can take the pods.
    DeadEnd(DeadEnd),
}

impl Reason<'_> {
    /// The reason's name in JSON output.
    pub fn id(&self) -> &'static str {
        match self {
            Self::Missing => "missing",
            Self::NotAllowed => "not-allowed",
            Self::UnknownClass => "unknown-class",
            Self::DeadEnd(dead_end) if !dead_end.is_certain() => "unknown-class",
            Self::NoFittingNode(_) | Self::NotInOtherGroups | Self::DeadEnd(DeadEnd::EmptyTerm) => "no-fitting-node",
            Self::BelowBaseline { .. } | Self::SelectsBelowBaseline(_) | Self::DeadEnd(_) => "below-baseline",
            Self::Mismatch(Mismatch::Taint(_)) => "taint",
            Self::Mismatch(Mismatch::Selector) => "selector",
            Self::Topology(_) => "topology",
            Self::Quota(_) => "quota",
        }
    }
}

/// The outcome of one flavor for one pod set.
#[derive(Debug)]
pub struct FlavorOutcome<'a> {
    pub candidate: &'a Candidate<'a>,
    pub outcome: Outcome,
    /// Why the flavor is not eligible, the main reason first. Empty for an eligible flavor.
    pub reasons: Vec<Reason<'a>>,
    /// Neither the pod set nor our affinity rules the flavor out, so Kueue goes on to look at its quota. This is also
    /// true of an allowed flavor that is yet to be created.
    pub is_left_to_kueue: bool,
}

/// The outcomes in a resource group of which the pod set is expected to get a flavor, in the order that Kueue tries them.
#[derive(Debug)]
pub struct GroupOutcome<'a> {
    pub group: &'a GroupCandidates<'a>,
    pub flavors: Vec<FlavorOutcome<'a>>,
}

#[derive(Debug)]
pub struct PodSetOutcome<'a> {
    pub placed: &'a PodSetPlacement<'a>,
    /// Why the pods can run nowhere, whatever flavor they get.
    pub dead_end: Option<DeadEnd>,
    pub groups: Vec<GroupOutcome<'a>>,
    /// For pods that get no flavor, why no node of the cluster can take them.
    pub misfit: Option<Misfit>,
}

impl<'a> Placement<'a> {
    /// The outcome of every flavor that Kueue considers, for every pod set.
    pub fn outcomes(&'a self, cluster: &'a Snapshot) -> Vec<PodSetOutcome<'a>> {
        let (queue, is_left_alone) = (self.guard.queue(), self.is_left_alone(cluster));
        let of_pod_set = |placed: &'a PodSetPlacement<'a>| {
            let dead_end = placed.dead_end(cluster.catalog());
            let of_group = |queue, group: &'a GroupCandidates<'a>| {
                let outcome = |candidate| placed.outcome(candidate, dead_end, is_left_alone, queue, cluster);
                GroupOutcome { group, flavors: group.candidates.iter().map(outcome).collect() }
            };
            // A group that Kueue may not use at all is listed if one of its flavors would strand the pods.
            let has_misfit = |group: &GroupCandidates<'_>| group.candidates.iter().any(|one| one.misfit.is_some());
            let needed = placed.groups.iter().filter(|group| group.is_expected || has_misfit(group));
            let groups: Vec<_> = needed.filter_map(|group| Some(of_group(queue?, group))).collect();
            let is_ours_to_place = queue.is_some() || (self.guard.local_queue.is_none() && placed.is_guarded());
            let gets_no_flavor = is_ours_to_place && groups.is_empty() && dead_end.is_none();
            let misfit = gets_no_flavor.then(|| placed.misfit_without_flavor(queue, cluster)).flatten();
            PodSetOutcome { placed, dead_end, groups, misfit }
        };
        self.pod_sets.iter().map(of_pod_set).collect()
    }
}

impl PodSetPlacement<'_> {
    /// `is_left_alone` is whether the pod set keeps the affinity that it came with.
    fn outcome<'a>(
        &self,
        candidate: &'a Candidate<'a>,
        dead_end: Option<DeadEnd>,
        is_left_alone: bool,
        queue: &ClusterQueue,
        cluster: &Snapshot,
    ) -> FlavorOutcome<'a> {
        let mut reasons = Vec::new();
        let is_missing = candidate.flavor.is_none();
        if is_missing {
            reasons.push(Reason::Missing);
        }
        match candidate.acceptability {
            Acceptability::NotAllowed => reasons.push(Reason::NotAllowed),
            Acceptability::Below => reasons.push(Reason::BelowBaseline { certain: self.is_certainly_below(candidate) }),
            Acceptability::Wanted | Acceptability::UnknownClass if candidate.mismatch.is_none() => {
                reasons.extend(self.selected_below_baseline(candidate).map(Reason::SelectsBelowBaseline));
            }
            Acceptability::Wanted | Acceptability::UnknownClass => {}
        }
        if candidate.acceptability == Acceptability::UnknownClass && !self.has_declared_node(candidate, queue, cluster)
        {
            reasons.push(Reason::UnknownClass);
        }
        reasons.extend(candidate.mismatch.map(Reason::Mismatch));

        reasons.extend(candidate.topology_mismatch.map(Reason::Topology));

        let is_left_to_kueue = match is_missing {
            true => candidate.acceptability != Acceptability::NotAllowed,
            false => candidate.topology_mismatch.is_none() && self.passes_flavor_test(candidate, is_left_alone),
        };
        let shortfall = if is_left_to_kueue { self.quota_shortfall(candidate.quotas, queue, cluster) } else { None };
        reasons.extend(shortfall.map(Reason::Quota));
        let is_unsatisfiable = dead_end.is_some_and(DeadEnd::is_certain);
        let misfit = candidate.misfit.as_ref().filter(|_| !is_unsatisfiable);
        reasons.extend(misfit.map(Reason::NoFittingNode));
        if reasons.is_empty() {
            reasons.extend(dead_end.map(Reason::DeadEnd));
        }
        if reasons.is_empty() && !is_left_to_kueue {
            reasons.push(Reason::NotInOtherGroups);
        }

        let is_refused_by_kueue = shortfall.is_some() || misfit.is_some_and(|misfit| misfit.is_seen_by_kueue);
        let may_be_picked = is_left_to_kueue && !is_missing && !is_refused_by_kueue;
        let gets_nothing_added = is_left_alone || self.alternatives.is_empty();
        let is_picked_in_error = gets_nothing_added && self.is_picked_against_selector(candidate);
        let outcome = match (may_be_picked || is_picked_in_error, reasons.is_empty()) {
            (false, _) => Outcome::Skipped,
            (true, true) => Outcome::Eligible,
            (true, false) => Outcome::Unskippable,
        };
        FlavorOutcome { candidate, outcome, reasons, is_left_to_kueue }
    }

    /// The other flavors whose annotation declares their nodes acceptable, and whose nodes may be this flavor's too.
    pub fn flavors_vouching_for(&self, candidate: &Candidate<'_>) -> impl Iterator<Item = &Candidate<'_>> {
        self.candidates().filter(move |other| {
            let is_declared = if candidate.has_gpus_of_unknown_class() {
                self.has_declared_acceptable_gpus(other)
            } else {
                other.is_declared_acceptable()
            };
            let agrees = |(key, value)| candidate.labels().get(Name::as_str(key)).is_none_or(|own| own == value);
            is_declared && other.acceptability == Acceptability::Wanted && other.labels().iter().all(agrees)
        })
    }

    /// Whether a flavor of unknown class has a fitting Node all the same, which our affinity admits on the word of
    /// another flavor's annotation. It needs one with each flavor that the pods may get in their other groups.
    fn has_declared_node(&self, candidate: &Candidate<'_>, queue: &ClusterQueue, cluster: &Snapshot) -> bool {
        let Some(flavor) = candidate.flavor.filter(|_| self.flavors_vouching_for(candidate).next().is_some()) else {
            return false;
        };
        let fit = Fit::new(self, Some(queue), cluster);
        let is_other = |group: &&GroupCandidates<'_>| group.candidates.iter().all(|one| one.name() != candidate.name());
        let others = self.groups.iter().filter(|group| group.is_expected).filter(is_other);
        let partners = others.flat_map(|group| &group.candidates).filter(|one| self.passes_flavor_test(one, false));
        fit.has_fitting_node(&[flavor])
            && partners.filter_map(|one| one.flavor).all(|partner| fit.has_fitting_node(&[flavor, partner]))
    }

    /// Whether the flavor passes Kueue's test under the affinity that the pod set ends up with.
    fn passes_flavor_test(&self, candidate: &Candidate<'_>, is_left_alone: bool) -> bool {
        if is_left_alone {
            return candidate.is_reachable(&self.pod_set.terms);
        }
        // Every term of the user's is paired with every alternative, so the two can be tested apart. That spares
        // building the guarded terms, whose lists are long.
        let nothing_is_added = self.alternatives.is_empty() || self.selects_no_node();
        let passes = |alternative: &Vec<_>| requirements_match(alternative, candidate.labels());
        candidate.mismatch.is_none() && (nothing_is_added || self.alternatives.iter().any(passes))
    }
}

impl<'a> PodSetOutcome<'a> {
    /// The outcomes in all of the pod set's groups.
    pub fn flavors(&self) -> impl Iterator<Item = &FlavorOutcome<'a>> {
        self.groups.iter().flat_map(|group| &group.flavors)
    }
}

impl<'a> FlavorOutcome<'a> {
    /// Whether the pods have no way to use the flavor, however much quota it were given and whatever nodes were added.
    pub fn is_closed(&self) -> bool {
        let is_decisive = |reason: &Reason<'_>| {
            matches!(reason, Reason::NotAllowed | Reason::BelowBaseline { .. } | Reason::SelectsBelowBaseline(_))
        };
        !self.is_left_to_kueue || self.reasons.iter().any(is_decisive)
    }

    pub fn quota_shortfall(&self) -> Option<QuotaShortfall<'a>> {
        self.reasons
            .iter()
            .find_map(|reason| if let Reason::Quota(shortfall) = reason { Some(*shortfall) } else { None })
    }
}
