//! A workload that every flavor is closed to.

use super::no_new_gke_pool::without_new_pool;
use super::{declare, unadmittable_workload};
use crate::catalog::{BaselineMatch, Catalog, Machines};
use crate::finding::Severity;
use crate::k8s::FieldPath;
use crate::k8s::annotation::{ALLOWED_FLAVORS, CPU_BASELINE, CPU_FEATURES, GPU_BASELINE};
use crate::kueue::TopologyMismatch;
use crate::kueue::flavor_match::Mismatch;
use crate::placement::{
    Candidate, DeadEnd, FlavorOutcome, GroupOutcome, Misfit, Placement, PodSetOutcome, PodSetPlacement, Reason,
    node_pool, whole_gpus_requested,
};
use crate::rules::engine::workload::{WorkloadContext, pods};
use crate::rules::{Check, Reporter, Rule, RuleFamily};
use crate::snapshot::{Object, Snapshot};
use crate::text::listed;

pub const RULE: Rule = Rule {
    id: "no-acceptable-flavor",
    family: RuleFamily::Workloads,
    severity: Severity::Deny,
    fixed: false,
    summary: "No machine is left once baselines, `allowed-flavors` and the pods' selectors are applied",
    docs: include_str!("no_acceptable_flavor.md"),
    checks: &[Check::Workload(check), Check::Object(check_pool)],
};

/// A message gives the reasons of this many flavors, and counts the rest.
const MAX_REASONS: usize = 6;

fn check(context: &WorkloadContext<'_>, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let (placement, catalog) = (context.placement, cluster.catalog());
    for PodSetOutcome { placed, dead_end, groups, .. } in &context.outcomes {
        match dead_end {
            Some(dead_end) if dead_end.is_certain() => report_dead_end(placement, placed, *dead_end, catalog, report),
            _ => {
                let is_closed = |group: &&GroupOutcome<'_>| {
                    // Where GKE's default machines are all that closes a flavor, `pod-fits-no-node` gives the cause.
                    let is_explained = || {
                        dead_end.is_none()
                            && !group.flavors.iter().all(is_certainly_closed)
                            && !without_new_pool(placed, group, cluster).is_empty()
                    };
                    !group.flavors.is_empty() && group.flavors.iter().all(FlavorOutcome::is_closed) && !is_explained()
                };
                for group in groups.iter().filter(is_closed) {
                    report_closed_group(placement, placed, group, cluster, report);
                }
            }
        }
    }
}

fn report_dead_end(
    placement: &Placement<'_>,
    placed: &PodSetPlacement<'_>,
    dead_end: DeadEnd,
    catalog: &Catalog,
    report: &mut Reporter<'_>,
) {
    let (pods, baseline) = (pods(placement, placed), placed.baseline.describe());
    let finding = match dead_end {
        DeadEnd::EmptyTerm => {
            let message = format!("an empty node selector term matches no node, so {pods} could never be scheduled");
            report.at(placed.pod_set.terms_path(), message, "remove the term, or give it a matchExpressions entry")
        }
        DeadEnd::ConflictingBaselines => {
            let message = format!("no machine meets the {baseline} at once, so {pods} could never be scheduled");
            let help = "every baseline must be met at once, so they need an architecture in common. A baseline can name one family for each architecture, as in c6i,c7g";
            report.at(cause(placement, placed), message, help)
        }
        DeadEnd::SelectsOnlyBelow | DeadEnd::SelectsOnlyUnknown => {
            let selected = placed.selectable_machines.as_ref();
            let message = match selected.and_then(|selected| placed.baseline.shortfall(selected, catalog)) {
                Some(why) => {
                    format!("{pods} select only machines below the {baseline}, so they could never be scheduled: {why}")
                }
                None => format!("the selectors of {pods} contradict each other, so they could never be scheduled"),
            };
            let help =
                format!("select a family that meets the baseline, or remove the selector; {}", equivalents(placed));
            report.at(selectors(placed), message, help)
        }
        DeadEnd::NoGpuMeetsBaselines => {
            let resources = listed(whole_gpus_requested(placed.pod_set).iter().map(|vendor| vendor.resource()), "and");
            let baseline = placed.gpu_baseline.describe();
            let message = format!(
                "{pods} request {resources}, and no such GPU meets the {baseline}, so they could never be scheduled"
            );
            let help = "every GPU baseline must be met at once, so each must name a GPU of the vendor that the pods request. A baseline can name one GPU for each vendor, as in a100-40gb,mi250";
            report.at(cause(placement, placed), message, help)
        }
        DeadEnd::SelectsOnlyWeakerGpus(gpus) => {
            let (baseline, why) = (placed.gpu_baseline.describe(), placed.gpu_baseline.shortfall(gpus));
            let message =
                format!("{pods} select only nodes below the {baseline}, so they could never be scheduled: {why}");
            let help =
                format!("select a GPU that meets the baseline, or remove the selector; {}", equivalent_gpus(placed));
            report.at(selectors(placed), message, help)
        }
        // `pod-fits-no-node` reports this one, since it is not certain.
        DeadEnd::SelectsOnlyUnknownGpus => return,
    };
    finding.involving([placed.pod_set.name.clone()]);
    // A workload that we add nothing to would be just as stuck without us, so we do not refuse it.
    if placed.alternatives.is_empty() {
        finding.warn_only();
    }
}

fn report_closed_group(
    placement: &Placement<'_>,
    placed: &PodSetPlacement<'_>,
    group: &GroupOutcome<'_>,
    cluster: &Snapshot,
    report: &mut Reporter<'_>,
) {
    let Some(queue) = placement.guard.queue() else { return };
    // We refuse only if Kueue alone would have picked some flavor, and nothing that could change is holding one back.
    let is_our_doing = group.flavors.iter().any(|flavor| flavor.candidate.mismatch.is_none());
    let may_deny = is_our_doing && group.group.requested && group.flavors.iter().all(is_certainly_closed);
    let is_closed_by_topology = unadmittable_workload::topology::closes(group.group);
    // `unadmittable-workload` has the warning for that.
    if is_closed_by_topology && !may_deny {
        return;
    }
    let resources = &group.group.resource_group.covered_resources;
    let under = placed.describe_baselines().map(|baselines| format!(" under the {baselines}")).unwrap_or_default();
    let condition = if group.group.requested || placed.pod_set.is_fully_counted() {
        ""
    } else {
        " if Kueue counts their requests against that resource group"
    };
    let message = format!(
        "{} can use no flavor of ClusterQueue {} for {}{under}, so they would wait for ever{condition}: {}",
        pods(placement, placed),
        queue.metadata.name,
        listed(resources, "and"),
        reasons(placed, group, cluster.catalog()).join("; "),
    );
    let field = match (is_closed_by_topology, is_our_doing) {
        (true, _) => placed.pod_set.annotations_path.clone(),
        (false, true) => cause(placement, placed),
        (false, false) => selectors(placed),
    };
    let finding = report.at(field, message, fixes(placed, group, cluster).join(", or "));
    finding.involving(resources.iter().chain([&placed.pod_set.name]).cloned());
    if !may_deny {
        finding.warn_only();
    }
}

/// Whether the flavor would stay closed if a Node were added or an admin declared more machines.
fn is_certainly_closed(flavor: &FlavorOutcome<'_>) -> bool {
    flavor.reasons.iter().any(|reason| {
        matches!(
            reason,
            Reason::NotAllowed
                | Reason::Mismatch(_)
                | Reason::BelowBaseline { certain: true }
                | Reason::SelectsBelowBaseline(_)
        )
    })
}

/// One clause for each flavor, and one for all the flavors that `allowed-flavors` leaves out.
fn reasons(placed: &PodSetPlacement<'_>, group: &GroupOutcome<'_>, catalog: &Catalog) -> Vec<String> {
    let (forbidden, others): (Vec<_>, Vec<_>) = group
        .flavors
        .iter()
        .partition(|flavor| flavor.reasons.iter().any(|reason| matches!(reason, Reason::NotAllowed)));
    let clause =
        |flavor: &&FlavorOutcome<'_>| format!("`{}` {}", flavor.candidate.name(), why_closed(placed, flavor, catalog));
    let mut reasons: Vec<String> = others.iter().take(MAX_REASONS).map(clause).collect();
    if others.len() > MAX_REASONS {
        reasons.push(format!("{} more flavors are ruled out too", others.len() - MAX_REASONS));
    }
    if !forbidden.is_empty() {
        let names = forbidden.iter().map(|flavor| format!("`{}`", flavor.candidate.name()));
        reasons.push(format!("allowed-flavors leaves out {}", listed(names, "and")));
    }
    reasons
}

/// Why an allowed flavor is closed, in words that follow its name.
fn why_closed(placed: &PodSetPlacement<'_>, flavor: &FlavorOutcome<'_>, catalog: &Catalog) -> String {
    let candidate = flavor.candidate;
    let shortfall = |machines: &Machines| placed.baseline.shortfall(machines, catalog).unwrap_or_default();
    // Kueue's own objection is the one to name, since it would stand under any baseline.
    let mismatch = flavor.reasons.iter().find(|reason| matches!(reason, Reason::Mismatch(_) | Reason::Topology(_)));
    match mismatch.or(flavor.reasons.first()) {
        Some(Reason::Mismatch(Mismatch::Taint(taint))) => format!("has the taint {taint}"),
        Some(Reason::Mismatch(Mismatch::Selector)) => {
            format!("({}) does not match their selectors", candidate.labels())
        }
        Some(Reason::Topology(TopologyMismatch::NotRequested)) => "takes only pods that ask for a topology".to_owned(),
        Some(Reason::Topology(TopologyMismatch::NotOffered)) => "has no topology, and they ask for one".to_owned(),
        Some(Reason::Topology(TopologyMismatch::LacksLevel(level))) => format!("has no topology level {level}"),
        Some(Reason::BelowBaseline { certain }) => {
            let why = placed.why_below(candidate, catalog).unwrap_or_default();
            format!("is below the baseline{}, because {why}", if *certain { "" } else { " on today's nodes" })
        }
        Some(Reason::SelectsBelowBaseline(selected)) => {
            format!("is below the baseline on the machines that they select, because {}", shortfall(selected))
        }
        Some(Reason::UnknownClass) => "has no machine that is known to meet the baseline".to_owned(),
        Some(Reason::NoFittingNode(misfit)) => format!("has no node that fits them, because {}", misfit.describe()),
        Some(Reason::NotInOtherGroups) => {
            "has no machine that meets the baseline and that a flavor of the other resource groups has too".to_owned()
        }
        _ => "has no machine that both meets the baseline and matches their selectors".to_owned(),
    }
}

/// One fix for each kind of reason in the group.
fn fixes(placed: &PodSetPlacement<'_>, group: &GroupOutcome<'_>, cluster: &Snapshot) -> Vec<String> {
    let any = |is_kind: fn(&Reason<'_>) -> bool| group.flavors.iter().flat_map(|flavor| &flavor.reasons).any(is_kind);
    let mut fixes = Vec::new();
    let (pod_set, resource_group) = (placed.pod_set, group.group.resource_group);
    if !resource_group.covers("pods") && !pod_set.requests.keys().any(|resource| resource_group.covers(resource)) {
        let zeros = pod_set.zero_requests.iter().filter(|resource| resource_group.covers(resource));
        fixes.extend(zeros.map(|resource| {
            format!("remove `{resource}: 0`, because Kueue assigns a flavor even for a request of zero")
        }));
    }
    if any(|reason| matches!(reason, Reason::Topology(TopologyMismatch::NotRequested))) {
        fixes.push("annotate the pod template with kueue.x-k8s.io/podset-unconstrained-topology: \"true\"".to_owned());
    }
    let lacks_level = |one: &&Candidate<'_>| matches!(one.topology_mismatch, Some(TopologyMismatch::LacksLevel(_)));
    if let Some(topology) =
        group.group.candidates.iter().find(lacks_level).and_then(|one| cluster.topology_of(one.flavor?))
    {
        fixes.push(format!("ask for the level {}", listed(topology.levels(), "or")));
    }
    if any(|reason| matches!(reason, Reason::Topology(TopologyMismatch::NotOffered | TopologyMismatch::LacksLevel(_))))
    {
        fixes.push("remove the topology request, or use a queue whose flavors have that topology".to_owned());
    }
    if any(|reason| matches!(reason, Reason::NotAllowed)) {
        fixes.push("add a flavor that the pods can use to flavorguard.dev/allowed-flavors".to_owned());
    }
    if any(|reason| matches!(reason, Reason::Mismatch(Mismatch::Taint(_)))) {
        fixes.push("tolerate the taint".to_owned());
    }
    if !placed.own_terms.is_empty() || !placed.pod_set.node_selector.is_empty() {
        fixes.push("loosen its node selector or affinity".to_owned());
    }
    let unknown = group.flavors.iter().find(|flavor| matches!(flavor.reasons[..], [Reason::UnknownClass]));
    fixes.extend(unknown.map(|flavor| declare(flavor.candidate).to_owned()));
    fixes.extend(
        group.flavors.iter().find_map(|flavor| flavor.candidate.misfit.as_ref()).into_iter().flat_map(Misfit::fixes),
    );
    if group.flavors.iter().any(|flavor| flavor.candidate.gpu_match == Some(BaselineMatch::Below)) {
        fixes.push(format!("use a queue with better GPUs or a lower GPU baseline; {}", equivalent_gpus(placed)));
    } else if placed.baseline.filter.is_some()
        && any(|reason| matches!(reason, Reason::BelowBaseline { .. } | Reason::NotInOtherGroups))
    {
        let asks_for_features = placed.baseline.filter.as_ref().is_some_and(|filter| !filter.features.is_empty());
        let better = if asks_for_features { "newer" } else { "faster" };
        fixes.push(format!("use a queue with {better} flavors or a lower baseline; {}", equivalents(placed)));
    }
    fixes
}

/// The field that is most to blame: one of our annotations on the workload, or else its choice of queue.
fn cause(placement: &Placement<'_>, placed: &PodSetPlacement<'_>) -> FieldPath {
    let written = |key: &str| {
        let on_template = placed.pod_set.annotations.get(key).map(|_| placed.pod_set.annotations_path.clone().key(key));
        on_template.or_else(|| {
            placement.guard.workload.annotations.get(key).map(|_| placement.guard.workload.annotation_path(key))
        })
    };
    let for_gpus = placed.gpu_baseline.filter.map(|_| GPU_BASELINE);
    let annotation =
        [ALLOWED_FLAVORS].into_iter().chain(for_gpus).chain([CPU_BASELINE, CPU_FEATURES]).find_map(written);
    annotation.unwrap_or_else(|| placement.guard.workload.queue_path())
}

/// The field in which the pods select their nodes, or their tolerations if they select nothing.
fn selectors(placed: &PodSetPlacement<'_>) -> FieldPath {
    match (placed.pod_set.node_selector.is_empty(), placed.own_terms.is_empty()) {
        (false, _) => placed.pod_set.node_selector_path(),
        (true, false) => placed.pod_set.terms_path(),
        (true, true) => placed.pod_set.path.clone().key("tolerations"),
    }
}

/// A pointer to the command that lists the families which meet the highest of the baselines.
fn equivalents(placed: &PodSetPlacement<'_>) -> String {
    let terms = placed.baseline.sources.iter().flat_map(|sourced| &sourced.baseline.any_of);
    let highest = terms.max_by(|a, b| a.score.total_cmp(&b.score)).map(|term| format!(" {}", term.name));
    let features =
        placed.baseline.filter.as_ref().map(|filter| filter.features).filter(|features| !features.is_empty());
    let arguments: String = highest.into_iter().chain(features.map(|all| format!(" --features {all}"))).collect();
    format!("`flavorguard equivalents{arguments}` lists the families that pass")
}

/// A pointer to the command that lists the GPUs which meet the most demanding of the GPU baselines.
fn equivalent_gpus(placed: &PodSetPlacement<'_>) -> String {
    let baselines = placed.gpu_baseline.sources.iter().map(|(baseline, _)| baseline);
    let highest = baselines.min_by_key(|baseline| baseline.filter().accepts.models().count());
    let names: Vec<&str> =
        highest.iter().flat_map(|baseline| &baseline.any_of).map(|term| term.name.as_str()).collect();
    format!("`flavorguard equivalents --gpu {}` lists the GPUs that pass", names.join(","))
}

fn check_pool(object: &Object, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let Object::NodePool(pool) = object else { return };
    let Some((index, Ok(baseline))) = pool.baseline(cluster.catalog()) else { return };
    if node_pool::families(pool, cluster.catalog()).is_some_and(|families| families.is_empty()) {
        report.at(
            node_pool::requirement_path(index).key("values"),
            format!("no family meets both the baseline {baseline} and this pool's other requirements, so it could launch no node"),
            "loosen the other requirements, or name a baseline of the pool's architecture, such as c6i or c7g",
        );
    }
}
