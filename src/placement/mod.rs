//! Where a workload may run, and how to say so in a node affinity.
//!
//! ```text
//! route -> floor -> each flavor's verdict -> list of machines -> exclusions -> user's terms x ours -> patch
//! ```
//!
//! docs/workloads.md lists five invariants by priority. The tests call them sound, steering, complete, narrow and
//! stable.

mod affinity_check;
mod allowlist;
mod applied;
mod candidate;
mod exclusions;
pub mod node_pool;
mod patch;
mod quota;
#[cfg(test)]
mod tests;

pub use candidate::{Acceptability, Barrier, Candidate, GroupCandidates};
pub use patch::{inject, restore};
pub use quota::{QuotaShortfall, short_of};

use crate::catalog::{Clouds, Machines};
use crate::finding::ObjectRef;
use crate::k8s::{Name, Requirement, Term, annotation};
use crate::kueue::ClusterQueue;
use crate::snapshot::{EffectiveBaseline, FlavorMachines, Key, Kind, Snapshot};
use crate::workload::{PodSet, Workload};
use applied::Applied;

/// The most of the user's terms, over all pod sets, that we add to. Each gets a list of up to 30 KB, and the API server
/// stores 1.5 MB.
pub const MAX_OWN_TERMS: usize = 256;

/// Requirements that we add together to one of the user's terms. A term is repeated for each alternative.
pub type Alternative = Vec<Requirement>;

#[derive(Clone, Copy, Debug)]
pub enum QueueLookup<'a> {
    Unqueued,
    NoLocalQueue(&'a Name),
    NoClusterQueue(&'a Name),
    Queued(&'a ClusterQueue),
}

#[derive(Debug)]
pub struct Placement<'a> {
    pub workload: &'a Workload,
    pub queue_lookup: QueueLookup<'a>,
    /// It asks for an accelerator, so only its own baselines apply.
    pub accelerated: bool,
    /// What applies to the whole workload; a template may add to it.
    pub baseline: EffectiveBaseline,
    pub clouds: Clouds,
    /// It has more than [`MAX_OWN_TERMS`], and gets nothing.
    pub oversized: bool,
    pub pod_sets: Vec<PodSetPlacement<'a>>,
}

/// The decision for one pod set.
#[derive(Debug)]
pub struct PodSetPlacement<'a> {
    pub pod_set: &'a PodSet,
    /// Its terms without what an incoming `applied` lists.
    pub own_terms: Vec<Term>,
    /// The machines that those and its node selector leave. None if they say nothing of machines.
    pub selectable_machines: Option<Machines>,
    pub baseline: EffectiveBaseline,
    /// The resource groups in which Kueue may pick it a flavor.
    pub groups: Vec<GroupCandidates<'a>>,
    /// What is known of the cluster as a whole, for a pod that gets no flavor.
    pub all_nodes: &'a FlavorMachines,
    /// What to add. Empty if nothing applies.
    pub alternatives: Vec<Alternative>,
}

impl<'a> QueueLookup<'a> {
    pub fn of(workload: &'a Workload, cluster: &'a Snapshot) -> Self {
        let Some(name) = &workload.queue else { return Self::Unqueued };
        let Some(local) = cluster.local_queue(&workload.namespace, name) else { return Self::NoLocalQueue(name) };
        cluster.queue(&local.spec.cluster_queue).map_or(Self::NoClusterQueue(&local.spec.cluster_queue), Self::Queued)
    }

    pub fn queue(self) -> Option<&'a ClusterQueue> {
        if let Self::Queued(queue) = self { Some(queue) } else { None }
    }

    fn clouds(self, cluster: &Snapshot) -> Clouds {
        self.queue().map_or(cluster.clouds(), |queue| cluster.queue_clouds(queue))
    }
}

impl<'a> Placement<'a> {
    pub fn decide(workload: &'a Workload, cluster: &'a Snapshot) -> Self {
        let (queue_lookup, catalog) = (QueueLookup::of(workload, cluster), cluster.catalog());
        let is_multikueue = queue_lookup.queue().is_some_and(|queue| cluster.is_multikueue(queue));
        let (clouds, accelerated) = (queue_lookup.clouds(cluster), is_accelerated(workload, cluster));
        let mut baseline = inherited_baseline(workload, queue_lookup, cluster);
        baseline.add_annotated(&workload.annotations, || workload.reference(), catalog, clouds);

        let applied = Applied::read(&workload.annotations);
        let placed = |pod_set: &'a PodSet| {
            let mut baseline = baseline.clone();
            let template = || ObjectRef { kind: "pod template".into(), namespace: None, name: pod_set.name.clone() };
            baseline.add_annotated(&pod_set.annotations, template, catalog, clouds);
            let own_terms = applied.strip(&pod_set.name, pod_set.terms.clone());
            let allowed =
                [&workload.annotations, &pod_set.annotations].map(|all| all.value(annotation::ALLOWED_FLAVORS));
            let judge = candidate::FlavorFilter {
                pod_set,
                terms: &own_terms,
                filter: baseline.filter.as_ref(),
                allowed,
                is_multikueue,
                cluster,
            };
            let mut placed = PodSetPlacement {
                pod_set,
                selectable_machines: affinity_check::selectable_machines(&own_terms, &pod_set.node_selector, catalog),
                groups: queue_lookup.queue().map(|queue| judge.groups(queue)).unwrap_or_default(),
                all_nodes: cluster.all_nodes().machines_for(is_multikueue),
                alternatives: Vec::new(),
                own_terms,
                baseline,
            };
            let allow_terms = allowlist::allow_terms(&placed, catalog);
            placed.alternatives = exclusions::add_exclusions(&mut placed, allow_terms, catalog);
            placed
        };
        let mut pod_sets: Vec<PodSetPlacement<'a>> = workload.pod_sets.iter().map(placed).collect();
        let oversized = pod_sets.iter().map(|placed| placed.own_terms.len()).sum::<usize>() > MAX_OWN_TERMS;
        if oversized {
            pod_sets.iter_mut().for_each(|placed| placed.alternatives.clear());
        }
        Self { workload, queue_lookup, accelerated, baseline, clouds, oversized, pod_sets }
    }

    /// Whether the affinity that it has is all that it needs.
    pub fn is_met(&self, cluster: &Snapshot) -> bool {
        self.pod_sets.iter().all(|placed| {
            let terms = &placed.pod_set.terms;
            placed.unacceptable_machines(terms, cluster.catalog()).is_none()
                && placed.not_excluded(terms).next().is_none()
        })
    }
}

impl<'a> PodSetPlacement<'a> {
    pub fn candidates(&self) -> impl Iterator<Item = &Candidate<'a>> {
        self.groups.iter().flat_map(|group| &group.candidates)
    }

    /// The groups in which it is sure to get a flavor.
    pub fn requested(&self) -> impl Iterator<Item = &GroupCandidates<'a>> {
        self.groups.iter().filter(|group| group.requested)
    }

    /// Its terms as they should be stored.
    pub fn guarded_terms(&self) -> Vec<Term> {
        applied::combine(&self.own_terms, &self.alternatives)
    }
}

fn is_accelerated(workload: &Workload, cluster: &Snapshot) -> bool {
    workload.pod_sets.iter().any(|pod_set| {
        pod_set.claims_devices || pod_set.requests.keys().any(|resource| cluster.settings().is_accelerator(resource))
    })
}

/// What the ClusterQueue, its policies, the LocalQueue and the Namespace demand of a queued workload with no accelerator.
pub fn inherited_baseline(workload: &Workload, queue_lookup: QueueLookup<'_>, cluster: &Snapshot) -> EffectiveBaseline {
    let Some(queue) = workload.queue.as_ref().filter(|_| !is_accelerated(workload, cluster)) else {
        return EffectiveBaseline::default();
    };
    let mut baseline = queue_lookup.queue().map(|queue| cluster.queue_baseline(queue)).unwrap_or_default();
    let namespace = workload.namespace.as_str();
    let holders = [
        (Kind::LocalQueue, cluster.local_queue(namespace, queue).map(|queue| &queue.metadata)),
        (Kind::Namespace, cluster.namespace(namespace).map(|namespace| &namespace.metadata)),
    ];
    for (kind, metadata) in holders.into_iter().filter_map(|(kind, metadata)| Some((kind, metadata?))) {
        let source = || Key::new(kind, Some(namespace), &metadata.name).reference();
        if metadata.annotations.get(annotation::CPU_BASELINE).is_some() {
            baseline.add_annotated(&metadata.annotations, source, cluster.catalog(), queue_lookup.clouds(cluster));
        }
    }
    baseline
}
