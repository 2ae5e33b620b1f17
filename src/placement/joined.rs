//! A job that joins a Workload by name. Kueue picks flavors for that Workload's pod sets and never reads the job's
//! affinity, so it may pick one that the job's pods cannot use.

mod as_queued;

use super::applied::Applied;
use super::{Arrival, Candidate, Guard, Outcome, Ownership, Placement, PodSetOutcome, PodSetPlacement, role_hash};
use crate::k8s::{Labels, Name, annotation};
use crate::kueue::MULTIKUEUE_ORIGIN_LABEL;
use crate::snapshot::{Key, Kind, Object, Snapshot};
use crate::workload::{Joinable, PodSet, Workload, WorkloadKind};

/// How the Workload that a job joins can keep the job from running as its affinity demands.
#[derive(Debug)]
pub enum JoinConflict<'a> {
    /// The Workload is in this other ClusterQueue than the one that the job's affinity was made for.
    OtherQueue(Name),
    /// Kueue may give the Workload `flavors`, which the job's pod set cannot use.
    Flavors { placed: &'a PodSetPlacement<'a>, flavors: Vec<Name>, state: JoinedState },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JoinedState {
    /// The Workload was not found, so it is taken to be like the job without the job's own annotations.
    Missing,
    Waiting,
    Admitted,
}

impl Guard<'_> {
    /// The Workload that the job joins, if the verdict on creating the job can depend on it. Workloads are not watched,
    /// so the server has to read it.
    pub fn joined_key(&self) -> Option<Key> {
        let joins = self.workload.joins.as_ref()?;
        let is_ours = self.queue().is_some() && self.ownership == Ownership::Independent && !self.is_from_manager;
        // Kueue makes a group's Workload from the members, so only an affinity of ours can set the two apart.
        let can_differ = joins.is_prebuilt
            || self.baseline.filter.is_some()
            || self.gpu_baseline.filter.is_some()
            || has_own_demands(self.workload);
        let kind = WorkloadKind::kueue_workload().filter(|_| is_ours && can_differ)?;
        Some(Key::new(Kind::Workload(kind), Some(&self.workload.namespace), &joins.workload))
    }

    pub(super) fn joined<'c>(&self, cluster: &'c Snapshot) -> Option<&'c Joinable> {
        match cluster.get(&self.joined_key()?)? {
            Object::Owner(_, owner) => owner.joinable.as_deref(),
            _ => None,
        }
    }

    /// The flavors that the joined Workload already holds for `pod_set`, so that no affinity can steer it elsewhere.
    pub(super) fn held_flavors<'c>(&self, pod_set: &PodSet, cluster: &'c Snapshot) -> Vec<&'c Name> {
        let Some(joined) = self.joined(cluster) else { return Vec::new() };
        let theirs = counterpart(self.workload, pod_set, joined).and_then(|index| joined.workload.pod_sets.get(index));
        theirs.into_iter().flat_map(|theirs| joined.flavors_of(&theirs.name)).collect()
    }
}

impl<'a> Placement<'a> {
    /// What stands between the job and the Workload that it joins. `outcomes` are the job's own.
    pub fn join_conflicts(&self, outcomes: &[PodSetOutcome<'a>], cluster: &Snapshot) -> Vec<JoinConflict<'a>> {
        let job = self.guard.workload;
        let Some(joins) = job.joins.as_ref().filter(|_| self.guard.joined_key().is_some()) else { return Vec::new() };
        let stand_in;
        let (joined, state) = match self.guard.joined(cluster) {
            Some(joined) if joined.assigned.is_empty() => (joined, JoinedState::Waiting),
            Some(joined) => (joined, JoinedState::Admitted),
            // MultiKueue builds its Workload from the job itself, as Kueue does a group's.
            None if !joins.is_prebuilt || job.labels.get(MULTIKUEUE_ORIGIN_LABEL).is_some() => return Vec::new(),
            None => {
                stand_in =
                    Joinable { workload: without_own_demands(&self.guard), is_stored: false, assigned: Vec::new() };
                (&stand_in, JoinedState::Missing)
            }
        };

        // Kueue moves a Workload that names no queue into the queue of its job.
        let queue = joined.workload.queue.as_ref().or(self.guard.local_queue).cloned();
        let workload = Workload { queue, ..joined.workload.clone() };
        let guard = match joined.is_stored || joined.workload.queue.is_none() {
            true => Guard::as_stored(&workload, None, cluster),
            false => Guard::of(&workload, Arrival::Stored, cluster),
        };
        let theirs = Placement::decide(guard, cluster);
        let queue_name = |placement: &Placement<'_>| placement.guard.queue().map(|queue| queue.metadata.name.clone());
        if queue_name(&theirs) != queue_name(self) {
            let is_guarded = self.pod_sets.iter().chain(&theirs.pod_sets).any(|placed| !placed.alternatives.is_empty());
            return queue_name(&theirs).filter(|_| is_guarded).map(JoinConflict::OtherQueue).into_iter().collect();
        }

        let their_outcomes = theirs.outcomes(cluster);
        let conflict = |ours: &PodSetOutcome<'a>| {
            let pod_set = ours.placed.pod_set;
            let theirs = their_outcomes.get(counterpart(job, pod_set, joined)?)?;
            let may_get = |flavor: &Name| match state {
                JoinedState::Admitted => joined.flavors_of(&theirs.placed.pod_set.name).any(|held| held == flavor),
                _ => theirs.flavors().any(|one| one.candidate.name() == flavor && one.outcome != Outcome::Skipped),
            };
            let closed = ours.flavors().map(|flavor| flavor.candidate).filter(|one| !one.is_reachable(&pod_set.terms));
            let flavors: Vec<Name> = closed.map(Candidate::name).filter(|flavor| may_get(flavor)).cloned().collect();
            let is_stranded = pod_set.count > 0 && !flavors.is_empty();
            is_stranded.then_some(JoinConflict::Flavors { placed: ours.placed, flavors, state })
        };
        outcomes.iter().filter_map(conflict).collect()
    }
}

/// The index of the Workload's pod set that stands for `pod_set` of `job`.
fn counterpart(job: &Workload, pod_set: &PodSet, joined: &Joinable) -> Option<usize> {
    let theirs = &joined.workload.pod_sets;
    let named = |name: &str| theirs.iter().position(|other| other.name.eq_ignore_ascii_case(name));
    match job.joins.as_ref().and_then(|joins| joins.member.as_ref()) {
        Some(_) if theirs.len() == 1 => Some(0),
        Some(member) => named(&role_hash::in_workload(member.role.as_ref()?, job, joined)?),
        // Kueue pairs them by position. It sorts some kinds' pod sets first, and then their names say more.
        None => named(&pod_set.name).or_else(|| job.pod_sets.iter().position(|own| own.name == pod_set.name)),
    }
}

/// The annotations by which a workload makes demands of its own: all of ours but the one that we write.
pub(super) fn own_demands(workload: &Workload) -> impl Iterator<Item = (&Name, &Name)> {
    workload.all_annotations().flat_map(Labels::iter).filter(|(key, _)| *key != annotation::APPLIED)
}

pub(super) fn has_own_demands(workload: &Workload) -> bool {
    own_demands(workload).next().is_some()
}

/// The workload as it would be written, for the same queue, without any of our annotations.
pub(super) fn without_own_demands(guard: &Guard<'_>) -> Workload {
    let (workload, queue) = (guard.workload, guard.local_queue.cloned());
    let applied = Applied::read(&workload.annotations);
    let mut plain = Workload { annotations: Labels::EMPTY, queue, ..workload.clone() };
    for pod_set in &mut plain.pod_sets {
        pod_set.annotations = Labels::EMPTY;
        pod_set.terms = applied.strip(&pod_set.name, std::mem::take(&mut pod_set.terms));
    }
    plain
}
