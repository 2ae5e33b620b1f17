//! A queue that says it is Active and can admit no job.

use crate::finding::Severity;
use crate::k8s::FieldPath;
use crate::kueue::{ClusterQueue, LocalQueue};
use crate::rules::engine::queue::{self, QueueContext};
use crate::rules::{Check, Reporter, Rule, RuleFamily};
use crate::snapshot::Snapshot;

pub const RULE: Rule = Rule {
    id: "admits-nothing",
    family: RuleFamily::Quota,
    severity: Severity::Warn,
    fixed: false,
    summary: "A queue has no resource groups, no quota, or no namespaceSelector",
    docs: include_str!("admits_nothing.md"),
    checks: &[Check::Queue(check_queue), Check::LocalQueue(check_local_queue)],
};

const HARM: &str = "The queue reports that it is Active, but its jobs wait for ever";

/// Whether `queue` exists only to lend its quota to a cohort. Before Kueue had Cohort objects, a shared pool was
/// written this way: as a member that has quota and selects no namespace.
fn only_lends(queue: &ClusterQueue) -> bool {
    queue.namespace_selector.is_none() && queue.cohort.is_some() && queue.flavors().any(|flavor| flavor.has_own())
}

fn check_queue(QueueContext { spec: queue, .. }: &QueueContext<'_>, report: &mut Reporter<'_>) {
    let groups = || FieldPath::new("spec.resourceGroups");
    if queue.resource_groups.is_empty() && queue.v1alpha1_resources.is_empty() {
        let help = "add a resource group that covers cpu and memory, with a flavor and its quotas";
        report.at(groups(), format!("there is no resource group, so there is no quota. {HARM}"), help).about("quota");
    }
    let quotas = || queue::quotas(&queue.resource_groups);
    if quotas().next().is_some() && !quotas().any(|placed| placed.quota.is_obtainable(queue.cohort.is_some())) {
        let help = "give it quota, or let it borrow in a cohort; to pause a queue, set stopPolicy to Hold";
        report.at(groups(), format!("every quota is 0, and none can be borrowed. {HARM}"), help).about("quota");
    }
    if queue.namespace_selector.is_none() && !only_lends(queue) {
        let message = format!("namespaceSelector is absent, which selects no namespace. {HARM}");
        let help = "write `namespaceSelector: {}` for every namespace, or select some by their labels";
        report.at(FieldPath::new("spec.namespaceSelector"), message, help).about("selector");
    }
}

fn check_local_queue(local: &LocalQueue, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let name = &local.spec.cluster_queue;
    if cluster.queue(name).is_some_and(only_lends) {
        let message = format!(
            "ClusterQueue {name} has no namespaceSelector, so it only lends its quota, and jobs sent here wait for ever"
        );
        let help = format!("give {name} a namespaceSelector (`{{}}` is every namespace), or name another ClusterQueue");
        report.at(FieldPath::new("spec.clusterQueue"), message, help);
    }
}
