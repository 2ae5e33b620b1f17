//! Where a workload may run, and how to say so in a node affinity.
//!
//! ```text
//! guard -> candidate flavors -> allowlist -> exclusions <-> fit -> the user's terms with ours -> patch
//!                                                            \-> each flavor's outcome -> rules and `explain`
//! ```
//!
//! docs/workloads.md lists the invariants by priority. The tests call them sound, provisionable, never silent,
//! steering, complete, narrow and stable.

mod accelerators;
mod affinity_check;
mod allowed_flavors;
mod allowlist;
mod applied;
mod candidate;
mod dead_end;
mod exclusions;
mod fit;
mod forbidden_keys;
mod gke;
mod gpu_terms;
mod guard;
mod joined;
mod limits;
mod newer_cpus;
pub mod node_pool;
mod outcome;
mod patch;
mod plain_job;
mod quota;
mod racks;
pub mod role_hash;
mod shortfall;
mod steering;
#[cfg(test)]
pub mod tests;
mod unread_selector;

pub use accelerators::{AcceleratorChange, AcceleratorRequest};
pub use candidate::{Acceptability, Candidate, GroupCandidates};
pub use dead_end::DeadEnd;
pub use fit::{Evidence, Misfit};
pub use forbidden_keys::Provisioner;
pub use gke::NoNewPool;
pub use guard::{Arrival, Guard, Ownership, QueueLookup, read_workload, runtime_dependency, whole_gpus_requested};
pub use joined::{JoinConflict, JoinedState};
pub use limits::Oversized;
pub use outcome::{FlavorOutcome, GroupOutcome, Outcome, PodSetOutcome, Reason};
pub use patch::{inject, restore};
pub use plain_job::PlainJob;
pub use quota::{QuotaShortfall, most_if_less_than};

use crate::catalog::{Machines, NewerCpu};
use crate::k8s::{Name, Requirement, Term};
use crate::kueue::ClusterQueue;
use crate::snapshot::{EffectiveBaseline, EffectiveGpuBaseline, FlavorMachines, Provisioners, Snapshot};
use crate::workload::PodSet;
use allowed_flavors::AllowedFlavors;
use applied::Applied;
use candidate::FlavorFilter;
use forbidden_keys::ForbiddenKeys;

/// Requirements that we add together to one of the user's terms. A term is repeated for each alternative.
pub type Alternative = Vec<Requirement>;

/// The affinity that each pod set of a workload needs.
#[derive(Debug)]
pub struct Placement<'a> {
    pub guard: Guard<'a>,
    /// Set if the workload is past a limit on size, so that nothing is added to it.
    pub oversized: Option<Oversized>,
    pub pod_sets: Vec<PodSetPlacement<'a>>,
}

/// The decision for one pod set.
#[derive(Debug)]
pub struct PodSetPlacement<'a> {
    pub pod_set: &'a PodSet,
    /// For a Pod in a group, how many Pods the whole group has.
    pub group_size: Option<u32>,
    /// The terms as the user wrote them, without the requirements that an incoming `applied` annotation lists as ours.
    /// Empty if the workload is too large to check.
    pub own_terms: Vec<Term>,
    /// False if the workload has so many expressions on machine labels that it is not tried on nodes.
    may_try_nodes: bool,
    /// The machines that the user's own terms and node selector allow. None if they say nothing about machines.
    pub selectable_machines: Option<Machines>,
    pub baseline: EffectiveBaseline,
    /// The nodes that the pods could get, and that meet `baseline` only because their CPU is newer than their family's.
    pub newer_cpus: Vec<NewerCpu>,
    /// Empty unless the pods request whole GPUs.
    pub gpu_baseline: EffectiveGpuBaseline,
    /// The resource groups in which Kueue may give the pod set a flavor.
    pub groups: Vec<GroupCandidates<'a>>,
    /// The machines of the cluster as a whole, for a pod that gets no flavor.
    pub all_nodes: &'a FlavorMachines,
    pub provisioners: Provisioners,
    pub forbidden_keys: ForbiddenKeys,
    /// What we add to each of the user's terms. Empty if no baseline or `allowed-flavors` applies.
    pub alternatives: Vec<Alternative>,
}

impl<'a> Placement<'a> {
    pub fn decide(guard: Guard<'a>, cluster: &'a Snapshot) -> Self {
        let workload = guard.workload;
        if let Some(oversized) = limits::too_large_to_check(workload) {
            let unchecked = |pod_set| PodSetPlacement::with_candidates(pod_set, None, &guard, cluster);
            return Self {
                pod_sets: workload.pod_sets.iter().map(unchecked).collect(),
                oversized: Some(oversized),
                guard,
            };
        }
        let applied = Applied::read(&workload.annotations);
        let with_candidates = |pod_set: &'a PodSet| {
            let own_terms = applied.strip(&pod_set.name, pod_set.terms.clone());
            PodSetPlacement::with_candidates(pod_set, Some(own_terms), &guard, cluster)
        };
        let mut pod_sets: Vec<PodSetPlacement<'a>> = workload.pod_sets.iter().map(with_candidates).collect();
        let may_try_nodes = limits::may_try_nodes(pod_sets.iter().flat_map(|placed| &placed.own_terms));
        for placed in &mut pod_sets {
            placed.may_try_nodes = may_try_nodes;
            placed.steer(guard.queue(), cluster);
            placed.repeat_unread_selector();
        }
        let oversized = limits::too_large_to_patch(workload, &pod_sets);
        if oversized.is_some() {
            pod_sets.iter_mut().for_each(|placed| placed.alternatives.clear());
        }
        Self { guard, oversized, pod_sets }
    }

    /// Whether the workload's affinity is small enough for us to tell which machines it admits.
    pub fn is_checked(&self) -> bool {
        !matches!(self.oversized, Some(Oversized::ToCheck(_)))
    }

    /// Whether the affinity that the workload already has is known to be all that it needs.
    pub fn is_met(&self, cluster: &Snapshot) -> bool {
        if !self.is_checked() {
            return !self.pod_sets.iter().any(PodSetPlacement::is_guarded);
        }
        self.pod_sets.iter().all(|placed| {
            let terms = &placed.pod_set.terms;
            placed.unacceptable_machines(terms, cluster.catalog()).is_none()
                && placed.keeps_to_acceptable_gpus(terms, cluster.catalog())
                && !placed.admits_unacceptable_gpu_node(terms)
                && placed.not_excluded(terms).next().is_none()
        })
    }

    /// Whether the workload is created as it came. That is so if its owner or a MultiKueue manager answers for it, if
    /// it is too large to check, and for the child of any controller if it has enough affinity already.
    pub fn is_left_alone(&self, cluster: &Snapshot) -> bool {
        let has_controller = self.guard.workload.owners.iter().any(|owner| owner.controller);
        self.guard.ownership != Ownership::Independent
            || self.guard.is_from_manager
            || !self.is_checked()
            || (has_controller && self.is_met(cluster))
    }
}

impl<'a> PodSetPlacement<'a> {
    /// The pod set with its baselines and its flavors, and with no alternatives yet. `own_terms` is None for a workload
    /// that is too large to check, whose terms are then put only to Kueue's own test of a flavor.
    fn with_candidates(
        pod_set: &'a PodSet,
        own_terms: Option<Vec<Term>>,
        guard: &Guard<'a>,
        cluster: &'a Snapshot,
    ) -> Self {
        let catalog = cluster.catalog();
        let baseline = guard.pod_set_baseline(pod_set, cluster);
        let gpu_baseline = guard.pod_set_gpu_baseline(pod_set);
        let (is_checked, own_terms) = (own_terms.is_some(), own_terms.unwrap_or_default());
        let is_multikueue = guard.queue().is_some_and(|queue| cluster.is_multikueue(queue));
        let on_template = AllowedFlavors::of(&pod_set.annotations);
        // Pods with no template can be held to no list.
        let allowed_flavors =
            [&guard.allowed_flavors, &on_template].map(|list| list.as_ref().filter(|_| !pod_set.is_implicit));
        let asked_for = |filter| newer_cpus::asked_for_by_pods(pod_set, &own_terms, filter, catalog);
        let newer_cpus = baseline.filter.as_ref().map(asked_for).unwrap_or_default();
        let flavor_filter = FlavorFilter {
            pod_set,
            own_terms: if is_checked { &own_terms } else { &pod_set.terms },
            baseline: baseline.filter.as_ref(),
            newer_cpus: &newer_cpus,
            gpu_baseline: gpu_baseline.filter,
            allowed_flavors,
            held_flavors: &guard.held_flavors(pod_set, cluster),
            is_multikueue,
            cluster,
        };
        let groups = guard.queue().map(|queue| flavor_filter.groups(queue)).unwrap_or_default();
        let by_class = cluster.machines_of_compute_class(&pod_set.node_selector).filter(|_| !is_multikueue);
        let both = [affinity_check::selectable_machines(&own_terms, &pod_set.node_selector, catalog), by_class];
        let mut placed = Self {
            pod_set,
            group_size: guard.workload.joins.as_ref().and_then(|joins| joins.member.as_ref()?.group_size),
            selectable_machines: both.into_iter().flatten().reduce(|by_labels, by_class| by_labels.and(&by_class)),
            provisioners: cluster.provisioners(is_multikueue),
            forbidden_keys: ForbiddenKeys::default(),
            groups,
            all_nodes: cluster.all_nodes().machines_for(is_multikueue),
            alternatives: Vec::new(),
            own_terms,
            may_try_nodes: false,
            baseline,
            newer_cpus,
            gpu_baseline,
        };
        placed.add_newer_cpus_of_flavors();
        placed.forbidden_keys = ForbiddenKeys::of(&placed, cluster);
        placed
    }

    /// Whether a baseline or `allowed-flavors` applies. Any other pod set is never changed.
    pub fn is_guarded(&self) -> bool {
        self.has_baseline() || self.groups.iter().any(|group| group.is_bound)
    }

    /// Whether a baseline for CPUs or for GPUs applies.
    pub fn has_baseline(&self) -> bool {
        self.baseline.filter.is_some() || self.gpu_baseline.filter.is_some()
    }

    /// The flavors of all of its groups.
    pub fn candidates(&self) -> impl Iterator<Item = &Candidate<'a>> {
        self.groups.iter().flat_map(|group| &group.candidates)
    }

    /// The groups in which the pod set is sure to get a flavor.
    pub fn requested(&self) -> impl Iterator<Item = &GroupCandidates<'a>> {
        self.groups.iter().filter(|group| group.requested)
    }

    /// Whether Kueue would place the pods by the topology of their flavor, and they request nothing that gets them one.
    /// A flavor that comes from a device claim or from the count of pods is not enough: Kueue finds no room on any Node
    /// for a pod that requests nothing.
    pub fn lacks_request_for_topology(&self, queue: &ClusterQueue, cluster: &Snapshot) -> bool {
        let needs_topology = match &self.pod_set.topology {
            Some(request) => !request.is_grouped,
            None => cluster.has_only_topology_flavors(queue),
        };
        let may_get_flavor = self.groups.iter().any(|group| group.is_expected || group.is_indirect);
        // A group that is neither requested nor indirect is expected for a request that a LimitRange has added.
        let is_defaulted = |group: &GroupCandidates<'_>| group.is_expected && !group.requested && !group.is_indirect;
        let has_request = self.pod_set.named_resources().next().is_some() || self.groups.iter().any(is_defaulted);
        needs_topology && self.pod_set.min_count > 0 && !(may_get_flavor && has_request)
    }

    /// A resource that the queue does not cover and of which the pods request zero, with a group that Kueue's settings
    /// may count it against, and whose flavors would then narrow the pods' nodes.
    pub fn group_reached_by_zero(
        &self,
        queue: &ClusterQueue,
        cluster: &Snapshot,
    ) -> Option<(&Name, &GroupCandidates<'a>)> {
        let resource =
            self.pod_set.zero_requests.iter().find(|resource| candidate::may_be_transformed(resource, queue))?;
        let narrows = |candidate: &Candidate<'_>| !candidate.labels().is_empty() || candidate.mismatch.is_some();
        let is_reached = |group: &&GroupCandidates<'_>| {
            group.is_indirect
                && !self.pod_set.quota_requests().keys().any(|counted| group.resource_group.covers(counted))
                && !candidate::has_only_accelerators(group.resource_group, cluster)
                && group.candidates.iter().any(narrows)
        };
        Some((resource, self.groups.iter().find(is_reached)?))
    }

    /// The pod set's terms as they should be stored: the user's own, with our requirements added.
    pub fn guarded_terms(&self) -> Vec<Term> {
        let alternatives = if self.own_terms.len() > limits::MAX_OWN_TERMS { &[] } else { &self.alternatives[..] };
        applied::combine(&self.own_terms, alternatives)
    }
}
