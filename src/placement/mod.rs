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

pub use candidate::{Barrier, Candidate, Choice, Verdict};
pub use patch::{inject, restore};
pub use quota::{Gap, short_of};

use crate::catalog::{Clouds, Machines};
use crate::finding::ObjectRef;
use crate::k8s::{Name, Requirement, Term, annotation};
use crate::kueue::ClusterQueue;
use crate::snapshot::{Behind, Floor, Key, Kind, Snapshot};
use crate::workload::{PodSet, Workload};
use applied::Applied;

/// The most of the user's terms, over all pod sets, that we add to. Each gets a list of up to 30 KB, and the API server
/// stores 1.5 MB.
pub const MOST_OWN_TERMS: usize = 256;

/// Requirements that we add together to one of the user's terms. A term is repeated for each alternative.
pub type Alternative = Vec<Requirement>;

#[derive(Clone, Copy, Debug)]
pub enum Route<'a> {
    Unqueued,
    NoLocalQueue(&'a Name),
    NoClusterQueue(&'a Name),
    Queued(&'a ClusterQueue),
}

#[derive(Debug)]
pub struct Placement<'a> {
    pub workload: &'a Workload,
    pub route: Route<'a>,
    /// It asks for an accelerator, so only its own baselines apply.
    pub accelerated: bool,
    /// What applies to the whole workload; a template may add to it.
    pub floor: Floor,
    pub clouds: Clouds,
    /// It has more than [`MOST_OWN_TERMS`], and gets nothing.
    pub oversized: bool,
    pub sites: Vec<Site<'a>>,
}

/// The decision for one pod set.
#[derive(Debug)]
pub struct Site<'a> {
    pub pod_set: &'a PodSet,
    /// Its terms without what an incoming `applied` lists.
    pub own_terms: Vec<Term>,
    /// The machines that those and its node selector leave. None if they say nothing of machines.
    pub own_reach: Option<Machines>,
    pub floor: Floor,
    /// The resource groups in which Kueue may pick it a flavor.
    pub choices: Vec<Choice<'a>>,
    /// What is known of the cluster as a whole, for a pod that gets no flavor.
    pub anywhere: &'a Behind,
    /// What to add. Empty if nothing applies.
    pub alternatives: Vec<Alternative>,
}

impl<'a> Route<'a> {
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
        let (route, catalog) = (Route::of(workload, cluster), cluster.catalog());
        let remote = route.queue().is_some_and(|queue| cluster.is_multikueue(queue));
        let (clouds, accelerated) = (route.clouds(cluster), is_accelerated(workload, cluster));
        let mut floor = admins_floor(workload, route, cluster);
        floor.add_annotated(&workload.annotations, || workload.reference(), catalog, clouds);

        let applied = Applied::read(&workload.annotations);
        let site = |pod_set: &'a PodSet| {
            let mut floor = floor.clone();
            let template = || ObjectRef { kind: "pod template".into(), namespace: None, name: pod_set.name.clone() };
            floor.add_annotated(&pod_set.annotations, template, catalog, clouds);
            let own_terms = applied.strip(&pod_set.name, pod_set.terms.clone());
            let allowed =
                [&workload.annotations, &pod_set.annotations].map(|all| all.value(annotation::ALLOWED_FLAVORS));
            let judge =
                candidate::Judge { pod_set, terms: &own_terms, bar: floor.bar.as_ref(), allowed, remote, cluster };
            let mut site = Site {
                pod_set,
                own_reach: affinity_check::own_reach(&own_terms, &pod_set.node_selector, catalog),
                choices: route.queue().map(|queue| judge.choices(queue)).unwrap_or_default(),
                anywhere: cluster.anywhere().known(remote),
                alternatives: Vec::new(),
                own_terms,
                floor,
            };
            let bases = allowlist::bases(&site, catalog);
            site.alternatives = exclusions::steer(&mut site, bases, catalog);
            site
        };
        let mut sites: Vec<Site<'a>> = workload.pod_sets.iter().map(site).collect();
        let oversized = sites.iter().map(|site| site.own_terms.len()).sum::<usize>() > MOST_OWN_TERMS;
        if oversized {
            sites.iter_mut().for_each(|site| site.alternatives.clear());
        }
        Self { workload, route, accelerated, floor, clouds, oversized, sites }
    }

    /// Whether the affinity that it has is all that it needs.
    pub fn is_met(&self, cluster: &Snapshot) -> bool {
        self.sites.iter().all(|site| {
            let terms = &site.pod_set.terms;
            site.escapes(terms, cluster.catalog()).is_none() && site.unsteered(terms).next().is_none()
        })
    }
}

impl<'a> Site<'a> {
    pub fn candidates(&self) -> impl Iterator<Item = &Candidate<'a>> {
        self.choices.iter().flat_map(|choice| &choice.candidates)
    }

    /// The groups in which it is sure to get a flavor.
    pub fn requested(&self) -> impl Iterator<Item = &Choice<'a>> {
        self.choices.iter().filter(|choice| choice.requested)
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
pub fn admins_floor(workload: &Workload, route: Route<'_>, cluster: &Snapshot) -> Floor {
    let Some(queue) = workload.queue.as_ref().filter(|_| !is_accelerated(workload, cluster)) else {
        return Floor::default();
    };
    let mut floor = route.queue().map(|queue| cluster.queue_floor(queue)).unwrap_or_default();
    let namespace = workload.namespace.as_str();
    let holders = [
        (Kind::LocalQueue, cluster.local_queue(namespace, queue).map(|queue| &queue.metadata)),
        (Kind::Namespace, cluster.namespace(namespace).map(|namespace| &namespace.metadata)),
    ];
    for (kind, metadata) in holders.into_iter().filter_map(|(kind, metadata)| Some((kind, metadata?))) {
        let source = || Key::new(kind, Some(namespace), &metadata.name).reference();
        if metadata.annotations.get(annotation::CPU_BASELINE).is_some() {
            floor.add_annotated(&metadata.annotations, source, cluster.catalog(), route.clouds(cluster));
        }
    }
    floor
}
