//! A workload that every flavor is closed to.

use crate::catalog::{Catalog, Machines};
use crate::finding::Severity;
use crate::k8s::FieldPath;
use crate::k8s::annotation::{ALLOWED_FLAVORS, CPU_BASELINE};
use crate::placement::{Acceptability, Barrier, Candidate, GroupCandidates, Placement, PodSetPlacement, node_pool};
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

fn check(context: &WorkloadContext<'_>, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let Some(placement) = context.created() else { return };
    for placed in &placement.pod_sets {
        if placed.is_unsatisfiable(cluster.catalog()) {
            report_unsatisfiable(placement, placed, cluster.catalog(), report);
        } else {
            placed.requested().for_each(|group| check_group(placement, placed, group, cluster.catalog(), report));
        }
    }
}

fn report_unsatisfiable(
    placement: &Placement<'_>,
    placed: &PodSetPlacement<'_>,
    catalog: &Catalog,
    report: &mut Reporter<'_>,
) {
    let (pods, baseline) = (pods(placement, placed), placed.baseline.describe());
    let finding = if placed.selects_no_node() {
        let message = format!("an empty node selector term matches no node, so {pods} could never be scheduled");
        report.at(placed.pod_set.terms_path(), message, "remove the term, or give it a matchExpressions entry")
    } else if placed.baseline.filter.as_ref().is_some_and(|filter| filter.accepts.is_empty()) {
        let message = format!("no machine meets the {baseline} at once, so {pods} could never be scheduled");
        let help = "every baseline must be met, so give them an architecture in common, as in c6i,c7g";
        report.at(cause(placement, placed), message, help)
    } else {
        let message = match placed.selectable_machines.as_ref().and_then(|own| placed.baseline.shortfall(own, catalog))
        {
            Some(why) => {
                format!("{pods} select only machines below the {baseline}, so they could never be scheduled: {why}")
            }
            None => format!("the selectors of {pods} contradict each other, so they could never be scheduled"),
        };
        let help = format!("select a family that meets the baseline, or remove the selector; {}", equivalents(placed));
        report.at(selectors(placed), message, help)
    };
    finding.involving([placed.pod_set.name.clone()]);
    if placed.alternatives.is_empty() {
        finding.warn_only();
    }
}

const MAX_REASONS: usize = 6;

/// Why the pods cannot use a flavor.
struct Closed {
    why: String,
    /// It rests on more than today's Nodes.
    certain: bool,
    /// It is our doing, where Kueue alone would have picked the flavor.
    ours: bool,
}

fn check_group(
    placement: &Placement<'_>,
    placed: &PodSetPlacement<'_>,
    group: &GroupCandidates<'_>,
    catalog: &Catalog,
    report: &mut Reporter<'_>,
) {
    let usable = |candidate: &Candidate<'_>| {
        candidate.barrier.is_none()
            && matches!(candidate.acceptability, Acceptability::Wanted | Acceptability::UnknownClass)
            && selected_below(placed, candidate).is_none()
    };
    let (Some(queue), false) =
        (placement.queue_lookup.queue(), group.candidates.iter().any(usable) || group.candidates.is_empty())
    else {
        return;
    };
    let closed: Vec<Closed> = group.candidates.iter().map(|candidate| closed(placed, candidate, catalog)).collect();
    let (forbidden, others): (Vec<_>, Vec<_>) = group
        .candidates
        .iter()
        .zip(&closed)
        .partition(|(candidate, _)| candidate.acceptability == Acceptability::NotAllowed);
    let mut reasons: Vec<String> = others
        .iter()
        .take(MAX_REASONS)
        .map(|(candidate, closed)| format!("`{}` {}", candidate.name(), closed.why))
        .collect();
    reasons.extend(
        (others.len() > MAX_REASONS).then(|| format!("{} more are closed to it too", others.len() - MAX_REASONS)),
    );
    if !forbidden.is_empty() {
        let names = forbidden.iter().map(|(candidate, _)| format!("`{}`", candidate.name()));
        reasons.push(format!("allowed-flavors leaves out {}", listed(names, "and")));
    }
    let has = |requirement: fn(&Candidate<'_>) -> bool| group.candidates.iter().any(requirement);
    let below = has(|candidate| candidate.acceptability == Acceptability::Below);
    let fixes = [
        has(|candidate| candidate.acceptability == Acceptability::NotAllowed)
            .then(|| "add a flavor that it can use to allowed-flavors".to_owned()),
        has(|candidate| matches!(candidate.barrier, Some(Barrier::Taint(_)))).then(|| "tolerate the taint".to_owned()),
        (!placed.own_terms.is_empty() || !placed.pod_set.node_selector.is_empty())
            .then(|| "loosen its node selector or affinity".to_owned()),
        below.then(|| format!("use a queue with faster flavors or a lower baseline; {}", equivalents(placed))),
    ];
    let under = if placed.baseline.filter.is_some() {
        format!(" under the {}", placed.baseline.describe())
    } else {
        String::new()
    };
    let message = format!(
        "{} can use no flavor of ClusterQueue {} for {}{under}, so they would wait for ever: {}",
        pods(placement, placed),
        queue.metadata.name,
        listed(&group.resource_group.covered_resources, "and"),
        reasons.join("; "),
    );
    let ours = closed.iter().any(|closed| closed.ours);
    let field = if ours { cause(placement, placed) } else { selectors(placed) };
    let finding = report.at(field, message, fixes.into_iter().flatten().collect::<Vec<_>>().join(", or "));
    finding.involving(group.resource_group.covered_resources.iter().chain([&placed.pod_set.name]).cloned());
    if !ours || closed.iter().any(|closed| !closed.certain) {
        finding.warn_only();
    }
}

fn closed(placed: &PodSetPlacement<'_>, candidate: &Candidate<'_>, catalog: &Catalog) -> Closed {
    let shortfall = |machines: &Machines| placed.baseline.shortfall(machines, catalog).unwrap_or_default();
    let (why, certain) = match (candidate.barrier, candidate.acceptability) {
        (_, Acceptability::NotAllowed) => (String::new(), true),
        (Some(Barrier::Taint(taint)), _) => (format!("has the taint {taint}"), true),
        (Some(Barrier::Selector), _) => (format!("({}) does not match their selectors", candidate.labels()), true),
        (None, Acceptability::Below) => {
            let certain =
                placed.baseline.filter.as_ref().is_some_and(|filter| candidate.machines.certainly_below(filter));
            let why = candidate.machines.known.as_ref().map(shortfall).unwrap_or_default();
            (format!("is below it{}, as {why}", if certain { "" } else { " on today's nodes" }), certain)
        }
        (None, _) => {
            let why = selected_below(placed, candidate).as_ref().map(shortfall).unwrap_or_default();
            (format!("is below it on the machines that they select, as {why}"), true)
        }
    };
    Closed { why, certain, ours: candidate.barrier.is_none() }
}

/// The machines of a mixed flavor that the pods' own selectors leave, if those are all below.
fn selected_below(placed: &PodSetPlacement<'_>, candidate: &Candidate<'_>) -> Option<Machines> {
    let left = placed.selectable_machines.as_ref()?.and(candidate.machines.upper_bound.as_ref()?);
    (!left.is_empty() && left.is_subset(&placed.baseline.filter.as_ref()?.below)).then_some(left)
}

/// What the user wrote that is most to blame: one of our annotations, or else the choice of queue.
fn cause(placement: &Placement<'_>, placed: &PodSetPlacement<'_>) -> FieldPath {
    let written = |key: &str| {
        let on_template = placed.pod_set.annotations.get(key).map(|_| placed.pod_set.annotations_path.clone().key(key));
        on_template.or_else(|| placement.workload.annotations.get(key).map(|_| placement.workload.annotation_path(key)))
    };
    written(ALLOWED_FLAVORS).or_else(|| written(CPU_BASELINE)).unwrap_or_else(|| placement.workload.queue_path())
}

fn selectors(placed: &PodSetPlacement<'_>) -> FieldPath {
    match (placed.pod_set.node_selector.is_empty(), placed.own_terms.is_empty()) {
        (false, _) => placed.pod_set.path.clone().key("nodeSelector"),
        (true, false) => placed.pod_set.terms_path(),
        (true, true) => placed.pod_set.path.clone().key("tolerations"),
    }
}

fn equivalents(placed: &PodSetPlacement<'_>) -> String {
    let terms = placed.baseline.sources.iter().flat_map(|sourced| &sourced.baseline.any_of);
    let highest = terms.max_by(|a, b| a.score.total_cmp(&b.score)).map_or("", |reference| &reference.name);
    format!("`flavorguard equivalents {highest}` lists the families that pass")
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
