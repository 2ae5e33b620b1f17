//! A stored job as Kueue has it in its queue, which is not quite the object in the cluster.

use super::counterpart;
use crate::k8s::Name;
use crate::placement::applied::Applied;
use crate::placement::{Alternative, Arrival, Guard, Ownership};
use crate::snapshot::Snapshot;
use crate::workload::{Joinable, PodSet, Workload};

impl<'a> Guard<'a> {
    /// For a workload to which nothing more will be added, so that its flavors are judged by the affinity that it has.
    /// `admitted_to` is the ClusterQueue in which it holds or held quota.
    pub fn as_stored(workload: &'a Workload, admitted_to: Option<&'a Name>, cluster: &'a Snapshot) -> Self {
        let guard = match admitted_to {
            Some(queue) => Self::admitted_to(queue, workload, cluster),
            None => Self::of(workload, Arrival::Stored, cluster),
        };
        Self { ownership: Ownership::BuiltFromKnownKind, ..guard }
    }

    /// What we added to a stored pod set's terms, by its `applied` annotation.
    pub fn stored_alternatives(&self, pod_set: &PodSet) -> Vec<Alternative> {
        Applied::read(&self.workload.annotations).alternatives(&pod_set.name, &pod_set.terms)
    }
}

impl Workload {
    /// Returns this job with the pod sets, the queue and the priority of `queued`, its Workload, and the name that each pod set has there.
    ///
    /// Kueue picks flavors for those pod sets. They lack the node selector and the tolerations that Kueue adds to the job on
    /// admission, and for a Pod they stand for its whole group.
    pub fn with_pod_sets_of(self, queued: Workload) -> (Self, Vec<Name>) {
        let queued = Joinable { workload: queued, is_stored: true, assigned: Vec::new() };
        let places: Vec<Option<usize>> = self.pod_sets.iter().map(|own| counterpart(&self, own, &queued)).collect();
        let Workload { mut pod_sets, queue, priority, .. } = queued.workload;
        let names = pod_sets.iter().map(|theirs| theirs.name.clone()).collect();
        for (own, place) in self.pod_sets.iter().zip(places) {
            // Our record of what we added goes by the job's names.
            if let Some(theirs) = place.and_then(|place| pod_sets.get_mut(place)) {
                (theirs.name, theirs.annotations, theirs.is_implicit) =
                    (own.name.clone(), own.annotations.clone(), own.is_implicit);
            }
        }
        (Self { pod_sets, queue, priority, joins: None, ..self }, names)
    }
}
