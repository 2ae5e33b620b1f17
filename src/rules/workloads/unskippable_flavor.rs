//! Kueue should skip a flavor, and no affinity can make it do so.

use super::no_new_gke_pool::without_new_pool;
use crate::catalog::Catalog;
use crate::finding::Severity;
use crate::k8s::annotation::ALLOWED_FLAVORS;
use crate::placement::{Candidate, NoNewPool, Outcome, Placement, PodSetOutcome, PodSetPlacement, Provisioner, Reason};
use crate::rules::engine::workload::{WorkloadContext, pods};
use crate::rules::{Check, Reporter, Rule, RuleFamily};
use crate::snapshot::Snapshot;

pub const RULE: Rule = Rule {
    id: "unskippable-flavor",
    family: RuleFamily::Workloads,
    severity: Severity::Warn,
    fixed: false,
    summary: "Kueue may pick a flavor that is too slow or not allowed, and no node affinity can prevent it. Denies under `allowed-flavors`",
    docs: include_str!("unskippable_flavor.md"),
    checks: &[Check::Workload(check), Check::Workload(super::unread_selector::check)],
};

fn check(context: &WorkloadContext<'_>, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let mut reported = Vec::new();
    for (pod_set, flavor) in context.flavor_outcomes() {
        let candidate = flavor.candidate;
        // Where an exclusion exists and could not be added, as with too many terms, another rule gives that cause.
        if flavor.outcome != Outcome::Unskippable || !candidate.has_no_exclusion {
            continue;
        }
        // Several pod sets often meet the same flavor, which is reported once.
        if reported.contains(&(candidate.name(), candidate.acceptability)) {
            continue;
        }
        reported.push((candidate.name(), candidate.acceptability));
        match flavor.reasons.first() {
            Some(Reason::NotAllowed) => report_not_allowed(context.placement, pod_set.placed, candidate, report),
            // `pod-fits-no-node` has the cause and the fix where GKE's default machines are at fault.
            Some(Reason::BelowBaseline { .. }) if !is_left_to_gke_default(pod_set, candidate, cluster) => {
                report_below(context.placement, pod_set.placed, candidate, cluster.catalog(), report);
            }
            _ => {}
        }
    }
}

/// Whether the flavor is below the baseline only because GKE gives the pods its default machines.
fn is_left_to_gke_default(pod_set: &PodSetOutcome<'_>, candidate: &Candidate<'_>, cluster: &Snapshot) -> bool {
    let mut flavors = pod_set.groups.iter().flat_map(|group| without_new_pool(pod_set.placed, group, cluster));
    pod_set.dead_end.is_none() && flavors.any(|found| found == (candidate.name(), NoNewPool::DefaultIsBelow))
}

fn report_not_allowed(
    placement: &Placement<'_>,
    placed: &PodSetPlacement<'_>,
    candidate: &Candidate<'_>,
    report: &mut Reporter<'_>,
) {
    let field = match placed.pod_set.annotations.get(ALLOWED_FLAVORS) {
        Some(_) => placed.pod_set.annotations_path.clone().key(ALLOWED_FLAVORS),
        None => placement.guard.workload.annotation_path(ALLOWED_FLAVORS),
    };
    let (name, why, pods) = (candidate.name(), why_no_exclusion(placed, candidate), pods(placement, placed));
    let message = format!(
        "flavor `{name}` is not in allowed-flavors, but Kueue could still pick it for {pods}. To make Kueue skip a flavor, flavorguard rules out one of that flavor's labels in the node affinity. It cannot do that here, because {why}"
    );
    let help = format!("add `{name}` to the list, or {}", relabel(placed, candidate));
    let finding = report.at(field, message, help).involving([name.clone()]);
    // Today's Nodes never lead to a denial, and they may be all that points to the provisioner.
    let rests_on_nodes = placed.refused_exclusion(candidate).is_some_and(|(_, provisioner)| {
        provisioner == Provisioner::GkeAutopilot || !placed.provisioners.karpenter_is_configured
    });
    // Whether Kueue uses a group that the pods do not request depends on its settings.
    let is_requested = placed.requested().flat_map(|group| &group.candidates).any(|other| other.name() == name);
    if rests_on_nodes || !is_requested {
        finding.warn_only();
    } else {
        finding.deny_by_default();
    }
}

fn report_below(
    placement: &Placement<'_>,
    placed: &PodSetPlacement<'_>,
    candidate: &Candidate<'_>,
    catalog: &Catalog,
    report: &mut Reporter<'_>,
) {
    let (name, why, pods) = (candidate.name(), why_no_exclusion(placed, candidate), pods(placement, placed));
    let shortfall = placed.why_below(candidate, catalog);
    let message = format!(
        "flavor `{name}` is below the {}: {}. Kueue may still pick that flavor for {pods}, which would then hold quota while they wait for a faster node. To make Kueue skip a flavor, flavorguard rules out one of that flavor's labels in the node affinity. It cannot do that here, because {why}",
        placed.describe_baselines().unwrap_or_default(),
        shortfall.unwrap_or_default(),
    );
    report.at(placement.guard.workload.queue_path(), message, relabel(placed, candidate)).involving([name.clone()]);
}

fn why_no_exclusion(placed: &PodSetPlacement<'_>, candidate: &Candidate<'_>) -> String {
    let labels = candidate.labels();
    if labels.is_empty() {
        return "this flavor has no nodeLabels".to_owned();
    }
    if let Some((key, provisioner)) = placed.refused_exclusion(candidate) {
        let others = if labels.len() > 1 { ", and none of the flavor's other labels can be used instead" } else { "" };
        return format!("{} the label {key}{others}", provisioner.refusal());
    }
    match placed.candidates().find(|other| other.is_kept() && labels.is_subset(other.labels())) {
        Some(other) => format!(
            "flavor `{}`, which the pods should be able to use, has all the same labels ({labels})",
            other.name()
        ),
        None => format!("each of its labels ({labels}) is also on a flavor that the pods should be able to use"),
    }
}

/// What an admin can do so that an affinity can exclude the flavor.
pub(super) fn relabel(placed: &PodSetPlacement<'_>, candidate: &Candidate<'_>) -> String {
    let flavor = candidate.name();
    match placed.refused_exclusion(candidate) {
        None => format!("ask an admin to give ResourceFlavor `{flavor}` a node label that no other flavor has"),
        Some((_, Provisioner::GkeAutopilot)) => format!(
            "ask an admin to select the nodes of ResourceFlavor `{flavor}` by cloud.google.com/compute-class or cloud.google.com/machine-family"
        ),
        Some(_) => format!(
            "ask an admin to put a custom label, such as pool={flavor}, on the nodes of ResourceFlavor `{flavor}` and in its nodeLabels"
        ),
    }
}
