//! Kueue counts quota, not nodes, so it may admit a pod to a flavor on which the scheduler can never place it.

use super::unskippable_flavor::relabel;
use super::{DECLARE_GPUS, declare};
use crate::catalog::Catalog;
use crate::finding::Severity;
use crate::placement::{
    Candidate, DeadEnd, Evidence, FlavorOutcome, GroupOutcome, Misfit, Outcome, Placement, PodSetPlacement,
    QuotaShortfall, Reason,
};
use crate::rules::engine::workload::{WorkloadContext, pods};
use crate::rules::{Check, Reporter, Rule, RuleFamily};
use crate::snapshot::Snapshot;
use crate::text::listed;

pub const RULE: Rule = Rule {
    id: "pod-fits-no-node",
    family: RuleFamily::Workloads,
    severity: Severity::Warn,
    fixed: false,
    summary: "Kueue may admit the workload to a flavor whose machines are too small, tainted, not selected by its pods, or not known to meet the baseline",
    docs: include_str!("pod_fits_no_node.md"),
    checks: &[
        Check::Workload(check),
        Check::Workload(super::no_new_gke_pool::check),
        Check::Workload(super::zero_request::check),
    ],
};

fn check(context: &WorkloadContext<'_>, cluster: &Snapshot, report: &mut Reporter<'_>) {
    for pod_set in context.outcomes.iter().filter(|pod_set| pod_set.placed.pod_set.count > 0) {
        match pod_set.dead_end {
            Some(DeadEnd::SelectsOnlyUnknown) => report_unknown_selection(context.placement, pod_set.placed, report),
            Some(DeadEnd::SelectsOnlyUnknownGpus) => report_unknown_gpus(context.placement, pod_set.placed, report),
            // `no-acceptable-flavor` reports the other dead ends.
            Some(_) => continue,
            None => {}
        }
        if let Some(misfit) = &pod_set.misfit {
            report_no_node(context.placement, pod_set.placed, misfit, report);
        }
        for group in &pod_set.groups {
            check_group(context.placement, pod_set.placed, group, cluster.catalog(), report);
        }
    }
}

fn check_group(
    placement: &Placement<'_>,
    placed: &PodSetPlacement<'_>,
    group: &GroupOutcome<'_>,
    catalog: &Catalog,
    report: &mut Reporter<'_>,
) {
    let has_eligible = group.flavors.iter().any(|flavor| flavor.outcome == Outcome::Eligible);
    let knows_groups = !placed.groups.iter().any(|group| group.is_indirect);
    let (mut explained, mut others, mut is_any_other_certain) = (0, Vec::new(), false);
    for flavor in group.flavors.iter().filter(|flavor| flavor.is_left_to_kueue) {
        let is_unskippable = flavor.outcome == Outcome::Unskippable;
        for reason in &flavor.reasons {
            let (message, help, is_certain) = match reason {
                Reason::UnknownClass if is_unskippable => {
                    let problem = unknown_class(placed, flavor.candidate, catalog);
                    let (pods, name) = (pods(placement, placed), flavor.candidate.name());
                    let vouching = placed.flavors_vouching_for(flavor.candidate).map(|one| format!("`{}`", one.name()));
                    let harm = match listed(vouching, "or") {
                        none if none.is_empty() => NEVER.to_owned(),
                        names => {
                            format!(
                                "where they would stay Pending unless one of its nodes fits them and also belongs to {names}"
                            )
                        }
                    };
                    let message = format!("Kueue may give {pods} the flavor `{name}`, {harm}: {problem}");
                    (message, declare(flavor.candidate).to_owned(), false)
                }
                // A flavor that Kueue skips by itself matters only if the pods have no other.
                Reason::NoFittingNode(misfit) if is_unskippable || !has_eligible => {
                    let message = misfit_message(&pods(placement, placed), flavor.candidate, misfit);
                    let help = misfit_help(placed, group, flavor.candidate, misfit);
                    (message, help, misfit.evidence == Evidence::Certain && knows_groups)
                }
                _ => continue,
            };
            if explained == MAX_EXPLAINED {
                others.push(flavor.candidate.name());
                is_any_other_certain |= is_certain;
                break;
            }
            explained += 1;
            let finding = report.at(placed.pod_set.path.clone(), message, help);
            finding.involving([flavor.candidate.name().clone(), placed.pod_set.name.clone()]);
            if !is_certain {
                finding.warn_only();
            }
        }
    }
    if !others.is_empty() {
        let names = listed(others.iter().map(|name| format!("`{name}`")), "or");
        let message = format!("{} have no node to run on with the flavor {names} either", pods(placement, placed));
        let finding =
            report.at(placed.pod_set.path.clone(), message, "`flavorguard explain` gives each flavor's reason");
        finding.involving(others.into_iter().chain([&placed.pod_set.name]).cloned());
        if !is_any_other_certain {
            finding.warn_only();
        }
    }
}

/// This many flavors of a resource group get a finding each, and the others share one.
const MAX_EXPLAINED: usize = 3;

const NEVER: &str = "where they would never be scheduled";

fn misfit_message(pods: &str, candidate: &Candidate<'_>, misfit: &Misfit) -> String {
    let (name, problem) = (candidate.name(), misfit.describe());
    let partners = misfit.together_with.iter().map(|partner| format!("`{partner}`"));
    let together =
        if misfit.together_with.is_empty() { String::new() } else { format!(" with {}", listed(partners, "and")) };
    if misfit.is_seen_by_kueue {
        return format!("Kueue cannot admit {pods} to the flavor `{name}`{together}, so they would wait: {problem}");
    }
    let harm = match misfit.evidence {
        _ if misfit.leaves_a_chance() => "where they could hold quota and stay Pending",
        Evidence::Certain => NEVER,
        Evidence::Nodes | Evidence::NodesAndPools => "where they would hold quota and stay Pending",
    };
    format!("Kueue may give {pods} the flavor `{name}`{together}, {harm}: {problem}")
}

fn misfit_help(
    placed: &PodSetPlacement<'_>,
    group: &GroupOutcome<'_>,
    candidate: &Candidate<'_>,
    misfit: &Misfit,
) -> String {
    let name = candidate.name();
    let eligible = || group.flavors.iter().filter(|flavor| flavor.outcome == Outcome::Eligible);
    let mut fixes = misfit.fixes();
    if placed.pod_set.is_implicit {
        return format!(
            "write a submitterPodTemplate, so that you can make the pod fit `{name}` or flavorguard can keep it off that flavor"
        );
    }
    if eligible().next().is_none() {
        fixes.extend(other_flavor_fix(group));
        if !misfit.is_partial() {
            fixes.push("use a queue whose nodes fit the pods".to_owned());
        }
        let autoscaler = if misfit.may_be_mended_by_autoscaler() {
            ". If an autoscaler will add such a node, you can ignore this"
        } else {
            ""
        };
        return fixes.join(", or ") + autoscaler;
    }
    if candidate.is_held {
        return format!(
            "the Workload that it joins already has `{name}`, so delete both and create them again with the same flavorguard.dev annotations"
        );
    }
    let has_own_label = eligible().all(|other| !candidate.labels().is_subset(other.candidate.labels()));
    if !placed.is_guarded() && has_own_label && placed.refused_exclusion(candidate).is_none() {
        fixes.insert(
            0,
            format!("list the other flavors in flavorguard.dev/allowed-flavors, so that Kueue skips `{name}`"),
        );
    } else {
        fixes.push(format!("{}, so that flavorguard can make Kueue skip it", relabel(placed, candidate)));
    }
    fixes.join(", or ")
}

/// How to open a flavor that only `allowed-flavors` or its quota keeps from the pods.
fn other_flavor_fix(group: &GroupOutcome<'_>) -> Option<String> {
    let fix = |flavor: &FlavorOutcome<'_>| match flavor.reasons[..] {
        [Reason::NotAllowed] => Some(format!("try adding `{}` to allowed-flavors", flavor.candidate.name())),
        [Reason::Quota(QuotaShortfall { resource, need, .. })] => {
            Some(format!("ask an admin for {need} {resource} of quota in `{}`", flavor.candidate.name()))
        }
        _ => None,
    };
    group.flavors.iter().find_map(fix)
}

/// For pods that get no flavor, and so may run on any node of the cluster.
fn report_no_node(placement: &Placement<'_>, placed: &PodSetPlacement<'_>, misfit: &Misfit, report: &mut Reporter<'_>) {
    let problem = misfit.describe_among("the cluster's");
    let message = format!("{} would stay Pending until a node that fits is added: {problem}", pods(placement, placed));
    let help = [misfit.fixes(), vec!["ask an admin for such a node".to_owned()]].concat().join(", or ");
    report.at(placed.pod_set.path.clone(), message, help).involving([placed.pod_set.name.clone()]).warn_only();
}

fn report_unknown_selection(placement: &Placement<'_>, placed: &PodSetPlacement<'_>, report: &mut Reporter<'_>) {
    let message = format!(
        "{} select only machines that are not known to meet the {}, so they would never be scheduled",
        pods(placement, placed),
        placed.baseline.describe(),
    );
    let help = "select a family that has a score in flavorguard's catalog, or ask an admin to declare this one with a MachineFamily";
    report.at(placed.pod_set.path.clone(), message, help).involving([placed.pod_set.name.clone()]).warn_only();
}

fn report_unknown_gpus(placement: &Placement<'_>, placed: &PodSetPlacement<'_>, report: &mut Reporter<'_>) {
    let message = format!(
        "{} select only GPUs that are not known to meet the {}, so they would never be scheduled",
        pods(placement, placed),
        placed.gpu_baseline.describe(),
    );
    let help = format!("select a GPU that `flavorguard catalog gpus` lists, or {DECLARE_GPUS}");
    report.at(placed.pod_set.path.clone(), message, help).involving([placed.pod_set.name.clone()]).warn_only();
}

fn unknown_class(placed: &PodSetPlacement<'_>, candidate: &Candidate<'_>, catalog: &Catalog) -> String {
    if let Some(gpus) = candidate.machines.gpus.known.filter(|_| candidate.has_gpus_of_unknown_class()) {
        return format!("it has {gpus}, and none is known to meet the {}", placed.gpu_baseline.describe());
    }
    let families = candidate.machines.known.iter().flat_map(|known| known.families(catalog)).map(|family| &family.name);
    let not_in_catalog = candidate.machines.other_types.iter().filter(|name| catalog.machine(name).is_none());
    let names = listed(families.chain(not_in_catalog), "and");
    let names = if names.is_empty() { names } else { format!(" ({names})") };
    format!("none of its machines{names} is known to meet the {}", placed.baseline.describe())
}
