//! A workload as Kueue sees it, which for a stored one differs from the object in the cluster.

use crate::activity::{Activity, Coverage, KueueWorkload};
use crate::k8s::Name;
use crate::placement::{Arrival, Guard, Placement};
use crate::snapshot::Snapshot;
use crate::workload::{Role, Workload};

pub struct Subject<'a> {
    /// If it has a Workload, its pod sets are that Workload's. Those lack the node selector and the tolerations that
    /// Kueue adds to a job on admission, so that nobody is blamed for them.
    pub workload: Workload,
    /// Whether it is judged as it is stored. A Deployment or a CronJob never is: the answer is for its next child.
    pub is_stored: bool,
    pub queued: Option<&'a KueueWorkload>,
    /// The name of each pod set in `queued`.
    pub queued_pod_sets: Vec<Name>,
    /// How many unfinished Workloads it has. `queued` is one that is yet to be admitted, if any is.
    pub unfinished_workloads: usize,
    /// It is one Pod of several that Kueue admits together.
    is_in_pod_group: bool,
}

impl<'a> Subject<'a> {
    /// `uid` is empty for a manifest. `is_in_cluster` is false for whatever came from a file, even a saved object.
    pub fn of(workload: Workload, uid: &str, is_in_cluster: bool, cluster: &Snapshot, activity: &'a Activity) -> Self {
        let own = workloads_of(&workload, uid, activity);
        let unfinished_workloads = own.iter().filter(|one| !one.is_finished()).count();
        let queued = own.into_iter().max_by_key(|one| (!one.is_finished(), !one.is_admitted(), one.created));
        let is_stored = (is_in_cluster || queued.is_some()) && workload.kind.queued_children.is_none();
        let is_in_pod_group =
            workload.joins.as_ref().is_some_and(|joins| joins.member.is_some()) && (queued.is_some() || !is_stored);
        let (workload, queued_pod_sets) = match queued.and_then(|queued| queued.read(cluster)) {
            Some(theirs) => workload.with_pod_sets_of(theirs),
            None => (workload, Vec::new()),
        };
        Self { workload, is_stored, queued, queued_pod_sets, unfinished_workloads, is_in_pod_group }
    }

    pub fn placement<'s>(&'s self, cluster: &'s Snapshot) -> Placement<'s> {
        let guard = match self.is_stored {
            true => Guard::as_stored(&self.workload, self.queued.and_then(|one| one.cluster_queue.as_ref()), cluster),
            false => Guard::of(&self.workload, Arrival::Manifest, cluster),
        };
        Placement::decide(guard, cluster)
    }

    /// What sentences call it.
    pub fn name(&self) -> String {
        let reference = self.workload.reference();
        match self.workload.kind.queued_children {
            Some(children) => format!("The next {} of {reference}", children.trim_end_matches('s')),
            None if self.is_in_pod_group => format!("The pod group of {reference}"),
            None => reference.to_string(),
        }
    }
}

/// The Workloads under which a stored object runs or waits.
fn workloads_of<'a>(workload: &Workload, uid: &str, activity: &'a Activity) -> Vec<&'a KueueWorkload> {
    let named = match workload.kind.role {
        Role::Workload => Some(&workload.name),
        _ => workload.joins.as_ref().map(|joins| &joins.workload),
    };
    let may_be_stored = !uid.is_empty() || activity.workload_coverage == Coverage::Files;
    match named.filter(|_| may_be_stored).and_then(|name| activity.workload(&workload.namespace, name)) {
        Some(named) => vec![named],
        None => activity.workloads_of(&workload.reference(), uid).collect(),
    }
}
