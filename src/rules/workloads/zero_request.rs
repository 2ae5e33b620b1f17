//! The part of `pod-fits-no-node` for a request of zero that the queue does not cover. Kueue ignores such a request,
//! unless its settings transform the resource. The pods then need a flavor for a device that they do not use.

use crate::rules::Reporter;
use crate::rules::engine::workload::{WorkloadContext, pods};
use crate::snapshot::Snapshot;
use crate::text::listed;

pub fn check(context: &WorkloadContext<'_>, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let Some(placement) = context.created() else { return };
    let Some(queue) = placement.guard.queue() else { return };
    for placed in &placement.pod_sets {
        let Some((resource, group)) = placed.group_reached_by_zero(queue, cluster) else { continue };
        let condition = if placed.pod_set.is_fully_counted() { "Since" } else { "If" };
        let message = format!(
            "{} request 0 {resource}, which ClusterQueue {} does not cover. {condition} Kueue's settings count it as {}, they also need the flavor {}, and could wait for a node that they have no use for",
            pods(placement, placed),
            queue.metadata.name,
            listed(&group.resource_group.covered_resources, "or"),
            listed(group.candidates.iter().map(|candidate| format!("`{}`", candidate.name())), "or"),
        );
        let finding = report.at(placed.pod_set.path.clone(), message, format!("remove `{resource}: 0`"));
        finding.involving([resource.clone(), placed.pod_set.name.clone()]).warn_only();
    }
}
