//! Kueue can never admit the workload, however idle the cluster.

use std::collections::BTreeSet;
use std::iter::zip;

use crate::finding::Severity;
use crate::k8s::{Name, Quantity};
use crate::kueue::{ClusterQueue, ResourceGroup};
use crate::placement::{
    FlavorOutcome, GroupOutcome, Placement, PodSetPlacement, QueueLookup, QuotaShortfall, most_if_less_than,
};
use crate::rules::engine::workload::{WorkloadContext, pods};
use crate::rules::{Check, Reporter, Rule, RuleFamily};
use crate::snapshot::Snapshot;
use crate::text::{closest, listed};

pub const RULE: Rule = Rule {
    id: "unadmittable-workload",
    family: RuleFamily::Workloads,
    severity: Severity::Warn,
    fixed: false,
    summary: "The workload needs more than the queue can ever give, a resource that it does not cover, or a queue that does not exist",
    docs: include_str!("unadmittable_workload.md"),
    checks: &[Check::Workload(check)],
};

fn check(context: &WorkloadContext<'_>, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let Some(placement) = context.created() else { return };
    let (workload, namespace) = (placement.guard.workload, &placement.guard.workload.namespace);
    match placement.guard.queue_lookup {
        QueueLookup::Unqueued => {}
        QueueLookup::NoLocalQueue(name) => {
            let help = match closest(name, cluster.local_queue_names(namespace)) {
                Some(near) => format!("did you mean `{near}`?"),
                None if cluster.local_queue_names(namespace).next().is_none() => {
                    format!("create LocalQueue `{name}` in namespace {namespace}")
                }
                None => format!(
                    "create it, or use {}",
                    listed(cluster.local_queue_names(namespace).map(|name| format!("`{name}`")), "or")
                ),
            };
            let message = format!(
                "LocalQueue `{name}` does not exist in namespace {namespace}, so the {} waits until it does",
                workload.kind.name
            );
            report.at(workload.queue_path(), message, help);
        }
        QueueLookup::NoClusterQueue(name) => {
            let message = format!(
                "its LocalQueue points to ClusterQueue `{name}`, which does not exist, so the {} waits until it does",
                workload.kind.name
            );
            report.at(
                workload.queue_path(),
                message,
                format!("ask an admin to create ClusterQueue `{name}`, or use another queue"),
            );
        }
        QueueLookup::Queued(queue) => {
            check_namespace(placement, queue, cluster, report);
            check_coverage(placement, queue, report);
            check_topology_has_request(placement, queue, cluster, report);
            let quota = QuotaCheck { context, queue, cluster };
            queue.resource_groups.iter().for_each(|resource_group| quota.check(resource_group, report));
        }
    }
}

fn check_namespace(placement: &Placement<'_>, queue: &ClusterQueue, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let (workload, namespace) = (placement.guard.workload, &placement.guard.workload.namespace);
    let is_shut_out = match &queue.namespace_selector {
        // Files often leave their Namespace out, and then its labels are not known.
        Some(selector) => {
            !selector.is_empty()
                && cluster.namespace(namespace).is_some()
                && !selector.matches(&cluster.namespace_labels(namespace))
        }
        None => true,
    };
    if is_shut_out {
        let message = format!(
            "ClusterQueue {} does not select namespace {namespace}, so Kueue never admits this {}",
            queue.metadata.name, workload.kind.name
        );
        report
            .at(
                workload.queue_path(),
                message,
                "use another queue, or ask an admin to change this one's namespaceSelector",
            )
            .involving([namespace.clone()]);
    }
}

fn check_coverage(placement: &Placement<'_>, queue: &ClusterQueue, report: &mut Reporter<'_>) {
    let covered = |resource: &&Name| queue.resource_groups.iter().any(|resource_group| resource_group.covers(resource));
    for placed in &placement.pod_sets {
        let uncovered: Vec<&Name> = placed.pod_set.requests.keys().filter(|resource| !covered(resource)).collect();
        if !uncovered.is_empty() && placed.pod_set.min_count > 0 {
            let names = listed(&uncovered, "and");
            let message = format!(
                "{} request {names}, which ClusterQueue {} does not cover, so Kueue never admits it unless its settings exclude or transform that",
                pods(placement, placed),
                queue.metadata.name,
            );
            let help = format!(
                "drop the request, or ask an admin to add {names} to the queue's coveredResources or to Kueue's excludeResourcePrefixes"
            );
            report
                .at(placed.pod_set.path.clone(), message, help)
                .involving(uncovered.into_iter().chain([&placed.pod_set.name]).cloned());
        }
    }
}

/// Kueue places pods by the topology of their flavor, and by what they request of its Nodes. It needs both.
fn check_topology_has_request(
    placement: &Placement<'_>,
    queue: &ClusterQueue,
    cluster: &Snapshot,
    report: &mut Reporter<'_>,
) {
    for placed in placement.pod_sets.iter().filter(|placed| placed.lacks_request_for_topology(queue, cluster)) {
        let why = match placed.pod_set.topology {
            Some(_) => "they ask for a topology".to_owned(),
            None => format!("every flavor of ClusterQueue {} has a topology", queue.metadata.name),
        };
        let message = format!(
            "{} request nothing by which Kueue could place them in a topology, and {why}, so Kueue never admits it unless a LimitRange adds a request",
            pods(placement, placed),
        );
        let finding = report.at(placed.pod_set.path.clone(), message, "give each container a request for cpu");
        finding.involving([placed.pod_set.name.clone()]).warn_only();
    }
}

const QUOTA_HELP: &str = "run fewer or smaller pods at once, or ask an admin for more quota";

struct QuotaCheck<'a> {
    context: &'a WorkloadContext<'a>,
    queue: &'a ClusterQueue,
    cluster: &'a Snapshot,
}

/// The flavors of a group whose quota Kueue looks at. Where there is none, `no-acceptable-flavor` says why.
fn left_to_kueue<'a>(group: &'a GroupOutcome<'a>) -> impl Iterator<Item = &'a FlavorOutcome<'a>> {
    group.flavors.iter().filter(|flavor| flavor.is_left_to_kueue)
}

/// The names of those flavors that have the quota for the pod set on its own.
fn with_enough_quota<'a>(group: &'a GroupOutcome<'a>) -> BTreeSet<&'a Name> {
    let flavors = left_to_kueue(group).filter(|flavor| flavor.quota_shortfall().is_none());
    flavors.map(|flavor| flavor.candidate.name()).collect()
}

impl QuotaCheck<'_> {
    fn check(&self, resource_group: &ResourceGroup, report: &mut Reporter<'_>) {
        let mut pod_sets = Vec::new();
        for pod_set in &self.context.outcomes {
            let group = pod_set.groups.iter().find(|group| std::ptr::eq(group.group.resource_group, resource_group));
            if let Some(group) = group.filter(|group| left_to_kueue(group).next().is_some()) {
                pod_sets.push((pod_set.placed, group));
            }
        }
        let mut each_fits = true;
        for (placed, group) in &pod_sets {
            if left_to_kueue(group).all(|flavor| flavor.quota_shortfall().is_some()) {
                each_fits = false;
                self.report_pod_set(placed, group, report);
            }
        }
        if each_fits && pod_sets.len() > 1 {
            self.check_total(resource_group, &pod_sets, report);
        }
    }

    fn report_pod_set(&self, placed: &PodSetPlacement<'_>, group: &GroupOutcome<'_>, report: &mut Reporter<'_>) {
        let shortfalls = group.flavors.iter().filter_map(|flavor| {
            let QuotaShortfall { resource, need, most } = flavor.quota_shortfall()?;
            Some(format!("`{}` can give {most} of the {need} {resource} needed", flavor.candidate.name()))
        });
        let narrowed = if left_to_kueue(group).count() < group.flavors.len() { " that they may use" } else { "" };
        let message = format!(
            "{} ({} at once) fit no flavor of ClusterQueue {}{narrowed}, even with all that it may borrow, so Kueue never admits it: {}",
            pods(self.context.placement, placed),
            placed.pod_set.min_count,
            self.queue.metadata.name,
            listed(shortfalls, "and"),
        );
        report.at(placed.pod_set.path.clone(), message, QUOTA_HELP).involving([placed.pod_set.name.clone()]);
    }

    /// Pod sets may take different flavors, but together they cannot take more than all of those flavors hold. The same
    /// goes for those among them that are confined to the flavors of any one.
    fn check_total(
        &self,
        resource_group: &ResourceGroup,
        pod_sets: &[(&PodSetPlacement<'_>, &GroupOutcome<'_>)],
        report: &mut Reporter<'_>,
    ) {
        let usable: Vec<BTreeSet<&Name>> = pod_sets.iter().map(|(_, group)| with_enough_quota(group)).collect();
        let all: BTreeSet<&Name> = usable.iter().flatten().copied().collect();
        let narrower: BTreeSet<_> = usable.iter().filter(|flavors| **flavors != all).collect();
        for resource in &resource_group.covered_resources {
            let shortfall = |flavors: &BTreeSet<&Name>| {
                let confined = zip(pod_sets, &usable).filter(|(_, usable)| usable.is_subset(flavors));
                let total: Quantity = confined.map(|((placed, _), _)| placed.need(resource)).sum();
                let quotas = resource_group.flavors.iter().filter(|quotas| flavors.contains(&quotas.name));
                // The sum is None as soon as one flavor alone can give the total.
                let most: Option<Quantity> =
                    quotas.map(|quotas| most_if_less_than(total, resource, quotas, self.queue, self.cluster)).sum();
                Some((total, most.filter(|most| *most < total)?))
            };
            let of_all = shortfall(&all).map(|amounts| ("its pods".to_owned(), amounts));
            let of_some = |flavors: &&BTreeSet<&Name>| {
                let names = listed(flavors.iter().map(|name| format!("`{name}`")), "or");
                Some((format!("those of its pods that can use only {names}"), shortfall(flavors)?))
            };
            if let Some((pods, (total, most))) = of_all.or_else(|| narrower.iter().find_map(of_some)) {
                let message = format!(
                    "{pods} need {total} {resource} together, and ClusterQueue {} can give them {most} with all that it may borrow, so Kueue never admits it",
                    self.queue.metadata.name,
                );
                let field = self.context.placement.guard.workload.queue_path();
                report.at(field, message, QUOTA_HELP).involving([resource.clone()]);
            }
        }
    }
}
