//! Kueue can never admit the workload, however idle the cluster.

mod classes;
mod limit_ranges;
pub mod topology;

use std::collections::BTreeSet;
use std::iter::zip;

use crate::finding::Severity;
use crate::k8s::{Name, Quantity};
use crate::kueue::{ClusterQueue, Configuration, ResourceGroup, as_counted};
use crate::placement::{
    FlavorOutcome, GroupOutcome, Placement, PodSetPlacement, QueueLookup, QuotaShortfall, most_if_less_than,
};
use crate::rules::engine::workload::{WorkloadContext, pods};
use crate::rules::{Check, Reporter, Rule, RuleFamily};
use crate::snapshot::{Kind, RequestOrigin, Snapshot};
use crate::text::{closest, listed};
use crate::workload::Workload;

pub const RULE: Rule = Rule {
    id: "unadmittable-workload",
    family: RuleFamily::Workloads,
    severity: Severity::Warn,
    fixed: false,
    summary: "The workload needs more than its queue can ever give, or names a resource, topology, class or queue that does not exist",
    docs: include_str!("unadmittable_workload.md"),
    checks: &[Check::Workload(check)],
};

fn check(context: &WorkloadContext<'_>, cluster: &Snapshot, report: &mut Reporter<'_>) {
    // Kueue does not weigh such a workload at all, which is for `unqueued-workload` to say.
    if cluster.unmanaged(context.placement.guard.workload).is_some() {
        return;
    }
    classes::check_priority(context, cluster, report);
    let Some(placement) = context.created() else { return };
    if placement.guard.local_queue.is_some() {
        classes::check_runtime(placement, cluster, report);
        classes::check_claims(placement, cluster, report);
        limit_ranges::check(placement, cluster, report);
    }
    let (workload, namespace) = (placement.guard.workload, &placement.guard.workload.namespace);
    match placement.guard.queue_lookup {
        QueueLookup::Unqueued => check_unqueued(workload, cluster, report),
        QueueLookup::NoLocalQueue(_) if !cluster.knows(Kind::LocalQueue) => {}
        QueueLookup::NoClusterQueue(_) if !cluster.knows(Kind::ClusterQueue) => {}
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
            check_coverage(placement, queue, cluster, report);
            topology::check(placement, queue, cluster, report);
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

/// With `manageJobsWithoutQueueName`, Kueue holds back a job that has no queue to admit it.
fn check_unqueued(workload: &Workload, cluster: &Snapshot, report: &mut Reporter<'_>) {
    if cluster.manages_without_queue_name(workload) && workload.controller().is_none() && !workload.pod_sets.is_empty()
    {
        let unless =
            if cluster.knows(Kind::LocalQueue) { "" } else { " unless its namespace has a LocalQueue `default`" };
        let message = format!(
            "it names no queue, and Kueue's Configuration has manageJobsWithoutQueueName, so this {} is held back and never admitted{unless}",
            workload.kind.name
        );
        let help = format!(
            "name a LocalQueue in this label, or create LocalQueue `default` in namespace {}",
            workload.namespace
        );
        report.at(workload.queue_path(), message, help).about("manageJobsWithoutQueueName").warn_only();
    }
}

fn check_coverage(placement: &Placement<'_>, queue: &ClusterQueue, cluster: &Snapshot, report: &mut Reporter<'_>) {
    if cluster.kueue_configuration().is_some_and(Configuration::ignores_uncovered_resources) {
        return;
    }
    let covered = |resource: &&Name| queue.resource_groups.iter().any(|resource_group| resource_group.covers(resource));
    for placed in placement.pod_sets.iter().filter(|placed| placed.pod_set.min_count > 0) {
        let pod_set = placed.pod_set;
        let uncovered: Vec<&Name> = pod_set.quota_requests().keys().filter(|resource| !covered(resource)).collect();
        if uncovered.is_empty() {
            continue;
        }
        let origins = Vec::from_iter(uncovered.iter().map(|resource| match pod_set.requests.get(resource) {
            Some(_) => RequestOrigin::Written,
            None => cluster.origin_of_addition(resource, placement.guard.workload, pod_set),
        }));
        let described = zip(&uncovered, &origins).map(|(resource, origin)| match origin {
            RequestOrigin::Written => resource.to_string(),
            RequestOrigin::LimitRange => format!("{resource} (by a LimitRange's default)"),
            RequestOrigin::Overhead(class) => format!("{resource} (as the overhead of RuntimeClass {class})"),
            RequestOrigin::Transformed(input) => format!("{resource} (as Kueue counts {input})"),
            RequestOrigin::Devices => format!("{resource} (as Kueue counts their devices)"),
        });
        let verdict = match (cluster.knows(Kind::Configuration), pod_set.is_fully_counted() || pod_set.claims_devices) {
            (true, true) => "never admits it",
            (true, false) => {
                "will probably never admit it, unless a DeviceClass provides the same devices under another name"
            }
            (false, _) => {
                "will probably never admit it, unless Kueue's Configuration excludes or transforms that resource"
            }
        };
        let message = format!(
            "{} request {}, which ClusterQueue {} does not cover, so Kueue {verdict}",
            pods(placement, placed),
            listed(described, "and"),
            queue.metadata.name,
        );
        let is_written = origins.contains(&RequestOrigin::Written);
        let add = format!("ask an admin to add {} to the queue's coveredResources", listed(&uncovered, "and"));
        // Kueue applies its exclusions first, so they do not reach what it derives from a request.
        let is_derived =
            |origin: &RequestOrigin<'_>| matches!(origin, RequestOrigin::Transformed(_) | RequestOrigin::Devices);
        let help = match (origins.iter().any(is_derived), origins.iter().all(|one| *one == RequestOrigin::Written)) {
            (true, _) => format!("use a queue that covers it, or {add}"),
            (false, true) => format!("drop the request, or {add} or to Kueue's excludeResourcePrefixes"),
            (false, false) => format!("{add} or to Kueue's excludeResourcePrefixes"),
        };
        let finding = report.at(pod_set.path.clone(), message, help);
        finding.involving(uncovered.into_iter().chain([&pod_set.name]).cloned());
        if !is_written {
            finding.warn_only();
        }
    }
}

/// How much of `resource` the pod set needs by its own requests alone. A policy can refuse a workload only for that,
/// since LimitRanges and Kueue's settings are not its author's doing, and can change while it waits.
fn written_need(placed: &PodSetPlacement<'_>, resource: &str) -> Quantity {
    let written = as_counted(resource, placed.pod_set.requests.get(resource).copied().unwrap_or_default());
    if resource == "pods" { placed.need(resource) } else { written * placed.pod_set.min_count }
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
            let origin =
                if need > written_need(placed, resource) { self.addition(resource, placed) } else { String::new() };
            Some(format!("`{}` can give {most} of the {need} {resource} needed{origin}", flavor.candidate.name()))
        });
        let narrowed = if left_to_kueue(group).count() < group.flavors.len() { " that they may use" } else { "" };
        let message = format!(
            "{} ({} at once) are too large for the quota of every flavor of ClusterQueue {}{narrowed}, even with everything that the queue may borrow, so Kueue {}: {}",
            pods(self.context.placement, placed),
            placed.pod_set.min_count,
            self.queue.metadata.name,
            self.verdict(),
            listed(shortfalls, "and"),
        );
        let finding =
            report.at(placed.pod_set.path.clone(), message, QUOTA_HELP).involving([placed.pod_set.name.clone()]);
        let is_too_small_as_written = |flavor: &FlavorOutcome<'_>| {
            let quotas = flavor.candidate.quotas;
            let most = |resource| {
                most_if_less_than(written_need(placed, resource), resource, quotas, self.queue, self.cluster)
            };
            quotas.resources.iter().any(|quota| most(&quota.name).is_some())
        };
        if !left_to_kueue(group).all(is_too_small_as_written) {
            finding.warn_only();
        }
    }

    /// Settings that are not known may leave a resource uncounted.
    fn verdict(&self) -> &'static str {
        if self.cluster.knows(Kind::Configuration) { "never admits it" } else { "will probably never admit it" }
    }

    /// Why the pods need more of `resource` than they request, in words that follow the amount.
    fn addition(&self, resource: &str, placed: &PodSetPlacement<'_>) -> String {
        match self.cluster.origin_of_addition(resource, self.context.placement.guard.workload, placed.pod_set) {
            RequestOrigin::Written => String::new(),
            RequestOrigin::LimitRange => " with a LimitRange's defaults".to_owned(),
            RequestOrigin::Overhead(class) => format!(" with the overhead of RuntimeClass {class}"),
            RequestOrigin::Transformed(input) => format!(" for their {input}"),
            RequestOrigin::Devices => " for their devices".to_owned(),
        }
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
                let written: Quantity = confined.clone().map(|((placed, _), _)| written_need(placed, resource)).sum();
                let total: Quantity = confined.map(|((placed, _), _)| placed.need(resource)).sum();
                let quotas = resource_group.flavors.iter().filter(|quotas| flavors.contains(&quotas.name));
                // The sum is None as soon as one flavor alone can give the total.
                let most: Option<Quantity> =
                    quotas.map(|quotas| most_if_less_than(total, resource, quotas, self.queue, self.cluster)).sum();
                Some((total, written, most.filter(|most| *most < total)?))
            };
            let of_all = shortfall(&all).map(|amounts| ("its pods".to_owned(), amounts));
            let of_some = |flavors: &&BTreeSet<&Name>| {
                let names = listed(flavors.iter().map(|name| format!("`{name}`")), "or");
                Some((format!("those of its pods that can use only {names}"), shortfall(flavors)?))
            };
            if let Some((pods, (total, written, most))) = of_all.or_else(|| narrower.iter().find_map(of_some)) {
                let message = format!(
                    "{pods} need {total} {resource} together, and ClusterQueue {} can give them only {most}, even with everything that it may borrow, so Kueue {}",
                    self.queue.metadata.name,
                    self.verdict(),
                );
                let field = self.context.placement.guard.workload.queue_path();
                let finding = report.at(field, message, QUOTA_HELP).involving([resource.clone()]);
                if written <= most {
                    finding.warn_only();
                }
            }
        }
    }
}
