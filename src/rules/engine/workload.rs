//! A workload as the rules see it.

use crate::finding::Finding;
use crate::k8s::Name;
use crate::placement::{FlavorOutcome, Placement, PodSetOutcome, PodSetPlacement};
use crate::rules::Check;
use crate::rules::engine::run::{apply_severity, run};
use crate::rules::workloads::unguarded_workload::drop_repeated_warnings;
use crate::snapshot::Snapshot;

pub struct WorkloadContext<'a> {
    /// Today's decision for the workload, which has the affinity that it would be stored with.
    pub placement: &'a Placement<'a>,
    pub stage: Stage<'a>,
    /// The outcome of each flavor. It is worked out only for a new workload, and is empty at every later stage.
    pub outcomes: Vec<PodSetOutcome<'a>>,
}

/// The point in a workload's life at which it is checked.
#[derive(Clone, Copy)]
pub enum Stage<'a> {
    Create,
    /// An update, with today's decision for the object as it was before.
    Update(&'a Placement<'a>),
    /// The workload is in the cluster already, and may be older than today's baselines.
    Stored,
    /// The workload is new, and has the affinity that it gets while the named policy only audits. It is checked with
    /// that policy enforced.
    Audited(&'a Name),
    /// A Workload that Kueue has built from a kind that we do not know.
    UnknownOwner,
    /// Only the annotations are checked. That is all for a Deployment or CronJob, whose children are checked in full
    /// when they are created.
    AnnotationsOnly,
}

impl<'a> WorkloadContext<'a> {
    /// The placement, if the workload is being created. Most rules have nothing to say later.
    pub fn created(&self) -> Option<&'a Placement<'a>> {
        matches!(self.stage, Stage::Create).then_some(self.placement)
    }

    /// Each flavor's outcome, with the pod set that it is for.
    pub fn flavor_outcomes(&self) -> impl Iterator<Item = (&PodSetOutcome<'a>, &FlavorOutcome<'a>)> {
        self.outcomes.iter().flat_map(|pod_set| pod_set.flavors().map(move |flavor| (pod_set, flavor)))
    }
}

/// How a message names a pod set: `its pods`, or `its worker pods` if the workload has several sets.
pub fn pods(placement: &Placement<'_>, placed: &PodSetPlacement<'_>) -> String {
    if placement.pod_sets.len() > 1 { format!("its `{}` pods", placed.pod_set.name) } else { "its pods".to_owned() }
}

/// Runs the workload rules, and settles each finding's severity by the policies over the workload's queue.
pub fn workload_findings<'a>(placement: &'a Placement<'a>, stage: Stage<'a>, cluster: &'a Snapshot) -> Vec<Finding> {
    let outcomes = if matches!(stage, Stage::Create) { placement.outcomes(cluster) } else { Vec::new() };
    let context = WorkloadContext { placement, stage, outcomes };
    let builders = run(&placement.guard.workload.reference(), |check, report| {
        if let Check::Workload(check) = check {
            check(&context, cluster, report);
        }
    });
    if builders.is_empty() {
        return Vec::new();
    }
    let policies = cluster.stored_policies_for(placement.guard.queue()).filter(|policy| cluster.is_enforced(policy));
    let mut findings = apply_severity(builders, &Vec::from_iter(policies), |_| false);
    drop_repeated_warnings(&placement.guard, &mut findings);
    findings
}
