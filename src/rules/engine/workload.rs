//! A workload as the rules see it.

use crate::finding::Finding;
use crate::placement::{Placement, PodSetPlacement};
use crate::rules::Check;
use crate::rules::engine::run::{apply_severity, run};
use crate::snapshot::{Policy, Snapshot};

pub struct WorkloadContext<'a> {
    /// Today's decision for the workload, which has the affinity that it would be stored with.
    pub placement: &'a Placement<'a>,
    pub stage: Stage<'a>,
}

#[derive(Clone, Copy)]
pub enum Stage<'a> {
    Create,
    /// With today's decision for the object as it was.
    Update(&'a Placement<'a>),
    /// It is in the cluster already, and may be older than today's baselines.
    Stored,
    /// A Workload that Kueue has built from a kind that we do not know.
    UnknownOwner,
    /// A Deployment or CronJob: its children are judged when they are made.
    Parent,
}

impl<'a> WorkloadContext<'a> {
    /// The placement, if the workload is being created: most rules have nothing to say later.
    pub fn created(&self) -> Option<&'a Placement<'a>> {
        matches!(self.stage, Stage::Create).then_some(self.placement)
    }
}

/// `its pods`, or `its worker pods` where there are several kinds.
pub fn pods(placement: &Placement<'_>, placed: &PodSetPlacement<'_>) -> String {
    if placement.pod_sets.len() > 1 { format!("its `{}` pods", placed.pod_set.name) } else { "its pods".to_owned() }
}

pub fn workload_findings(context: &WorkloadContext<'_>, cluster: &Snapshot) -> Vec<Finding> {
    let builders = run(&context.placement.workload.reference(), |check, report| {
        if let Check::Workload(check) = check {
            check(context, cluster, report);
        }
    });
    if builders.is_empty() {
        return Vec::new();
    }
    let queue = context.placement.queue_lookup.queue();
    let selects = |policy: &&Policy| {
        queue.map_or(policy.selector.is_empty(), |queue| policy.selector.matches(&queue.metadata.labels))
    };
    apply_severity(builders, &cluster.policies().filter(selects).collect::<Vec<_>>(), |_| false)
}
