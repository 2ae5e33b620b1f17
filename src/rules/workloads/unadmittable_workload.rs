//! Kueue can never admit the workload, however idle the cluster.

use std::collections::BTreeMap;

use crate::finding::Severity;
use crate::k8s::{Name, Quantity};
use crate::kueue::{ClusterQueue, FlavorQuotas, ResourceGroup};
use crate::placement::{Candidate, Choice, Gap, Placement, Route, Site, Verdict, short_of};
use crate::rules::engine::workload::{Submission, pods};
use crate::rules::{Check, Group, Report, Rule};
use crate::snapshot::Snapshot;
use crate::text::{closest, listed};

pub const RULE: Rule = Rule {
    id: "unadmittable-workload",
    group: Group::Workloads,
    severity: Severity::Warn,
    fixed: false,
    summary: "The workload needs more than the queue can ever give, a resource that it does not cover, or a queue that does not exist",
    docs: include_str!("unadmittable_workload.md"),
    checks: &[Check::Workload(check)],
};

fn check(submission: &Submission<'_>, cluster: &Snapshot, report: &mut Report<'_>) {
    let Some(placement) = submission.created() else { return };
    let (workload, namespace) = (placement.workload, &placement.workload.namespace);
    match placement.route {
        Route::Unqueued => {}
        Route::NoLocalQueue(name) => {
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
        Route::NoClusterQueue(name) => {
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
        Route::Queued(queue) => {
            check_namespace(placement, queue, cluster, report);
            check_coverage(placement, queue, report);
            let quota = Quota { placement, queue, cluster };
            queue.resource_groups.iter().for_each(|group| quota.check(group, report));
        }
    }
}

fn check_namespace(placement: &Placement<'_>, queue: &ClusterQueue, cluster: &Snapshot, report: &mut Report<'_>) {
    let (workload, namespace) = (placement.workload, &placement.workload.namespace);
    let shut_out = match &queue.namespace_selector {
        // Files often leave their Namespace out, and then its labels are not known.
        Some(selector) => {
            !selector.is_empty()
                && cluster.namespace(namespace).is_some()
                && !selector.matches(&cluster.namespace_labels(namespace))
        }
        None => true,
    };
    if shut_out {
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

fn check_coverage(placement: &Placement<'_>, queue: &ClusterQueue, report: &mut Report<'_>) {
    let covered = |resource: &&Name| queue.resource_groups.iter().any(|group| group.covers(resource));
    for site in &placement.sites {
        let uncovered: Vec<&Name> = site.pod_set.requests.keys().filter(|resource| !covered(resource)).collect();
        if !uncovered.is_empty() && site.pod_set.min_count > 0 {
            let names = listed(&uncovered, "and");
            let message = format!(
                "{} request {names}, which ClusterQueue {} does not cover, so Kueue never admits it",
                pods(placement, site),
                queue.metadata.name,
            );
            let help = format!(
                "drop the request, or ask an admin to add {names} to the queue's coveredResources or to Kueue's excludeResourcePrefixes"
            );
            report
                .at(site.pod_set.path.clone(), message, help)
                .involving(uncovered.into_iter().chain([&site.pod_set.name]).cloned());
        }
    }
}

struct Quota<'a> {
    placement: &'a Placement<'a>,
    queue: &'a ClusterQueue,
    cluster: &'a Snapshot,
}

/// The flavors that our affinity leaves to Kueue. With none, `no-acceptable-flavor` has spoken.
fn eligible<'a>(choice: &'a Choice<'a>) -> impl Iterator<Item = &'a Candidate<'a>> + Clone {
    let usable = |candidate: &&Candidate<'_>| {
        candidate.barrier.is_none() && (candidate.verdict == Verdict::Wanted || candidate.unskippable)
    };
    choice.candidates.iter().filter(usable)
}

impl Quota<'_> {
    fn check(&self, group: &ResourceGroup, report: &mut Report<'_>) {
        let choices = self.placement.sites.iter().flat_map(|site| site.requested().map(move |choice| (site, choice)));
        let choices: Vec<_> = choices
            .filter(|(_, choice)| std::ptr::eq(choice.group, group) && eligible(choice).next().is_some())
            .collect();
        let mut each_fits = true;
        for (site, choice) in &choices {
            let gap = |candidate| self.placement.gap(site, candidate, self.cluster);
            if eligible(choice).any(|candidate| gap(candidate).is_none()) {
                continue;
            }
            each_fits = false;
            let gaps = eligible(choice).filter_map(|candidate| {
                let Gap { resource, need, most } = gap(candidate)?;
                Some(format!("`{}` can give {most} of the {need} {resource} needed", candidate.name()))
            });
            let narrowed = if eligible(choice).count() < choice.candidates.len() { " that they may use" } else { "" };
            let message = format!(
                "{} ({} at once) fit no flavor of ClusterQueue {}{narrowed}, even with all that it may borrow, so Kueue never admits it: {}",
                pods(self.placement, site),
                site.pod_set.min_count,
                self.queue.metadata.name,
                listed(gaps, "and"),
            );
            report.at(site.pod_set.path.clone(), message, HELP).involving([site.pod_set.name.clone()]);
        }
        if each_fits && choices.len() > 1 {
            self.check_total(group, &choices, report);
        }
    }

    /// Pod sets may take different flavors, but together they cannot take more than all of those hold.
    fn check_total(&self, group: &ResourceGroup, choices: &[(&Site<'_>, &Choice<'_>)], report: &mut Report<'_>) {
        let flavors: BTreeMap<&Name, &FlavorQuotas> =
            choices.iter().flat_map(|(_, choice)| eligible(choice)).map(|one| (one.name(), one.quotas)).collect();
        for resource in &group.covered_resources {
            let total: Quantity = choices.iter().map(|(site, _)| site.need(resource)).sum();
            let most: Option<Quantity> =
                flavors.values().map(|flavor| short_of(total, resource, flavor, self.queue, self.cluster)).sum();
            if let Some(most) = most.filter(|most| *most < total) {
                let message = format!(
                    "its pods need {total} {resource} together, and ClusterQueue {} can give them {most} with all that it may borrow, so Kueue never admits it",
                    self.queue.metadata.name,
                );
                report.at(self.placement.workload.queue_path(), message, HELP).involving([resource.clone()]);
            }
        }
    }
}

const HELP: &str = "run fewer or smaller pods at once, or ask an admin for more quota";
