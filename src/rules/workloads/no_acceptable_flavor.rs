//! A workload that every flavor is closed to.

use crate::catalog::{Catalog, Machines};
use crate::finding::Severity;
use crate::k8s::FieldPath;
use crate::k8s::annotation::{ALLOWED_FLAVORS, CPU_BASELINE};
use crate::placement::{Barrier, Candidate, Choice, Placement, Site, Verdict, node_pool};
use crate::rules::engine::workload::{Submission, pods};
use crate::rules::{Check, Group, Report, Rule};
use crate::snapshot::{Object, Snapshot};
use crate::text::listed;

pub const RULE: Rule = Rule {
    id: "no-acceptable-flavor",
    group: Group::Workloads,
    severity: Severity::Deny,
    fixed: false,
    summary: "No machine is left once baselines, `allowed-flavors` and the pods' selectors are applied",
    docs: include_str!("no_acceptable_flavor.md"),
    checks: &[Check::Workload(check), Check::Object(check_pool)],
};

fn check(submission: &Submission<'_>, cluster: &Snapshot, report: &mut Report<'_>) {
    let Some(placement) = submission.created() else { return };
    for site in &placement.sites {
        if site.is_hopeless(cluster.catalog()) {
            report_hopeless(placement, site, cluster.catalog(), report);
        } else {
            site.requested().for_each(|choice| check_group(placement, site, choice, cluster.catalog(), report));
        }
    }
}

fn report_hopeless(placement: &Placement<'_>, site: &Site<'_>, catalog: &Catalog, report: &mut Report<'_>) {
    let (pods, floor) = (pods(placement, site), site.floor.describe());
    let draft = if site.selects_no_node() {
        let message = format!("an empty node selector term matches no node, so {pods} could never be scheduled");
        report.at(site.pod_set.terms_path(), message, "remove the term, or give it a matchExpressions entry")
    } else if site.floor.bar.as_ref().is_some_and(|bar| bar.accepts.is_empty()) {
        let message = format!("no machine meets the {floor} at once, so {pods} could never be scheduled");
        let help = "every baseline must be met, so give them an architecture in common, as in c6i,c7g";
        report.at(cause(placement, site), message, help)
    } else {
        let message = match site.own_reach.as_ref().and_then(|own| site.floor.shortfall(own, catalog)) {
            Some(why) => {
                format!("{pods} select only machines below the {floor}, so they could never be scheduled: {why}")
            }
            None => format!("the selectors of {pods} contradict each other, so they could never be scheduled"),
        };
        let help = format!("select a family that meets the baseline, or remove the selector; {}", equivalents(site));
        report.at(selectors(site), message, help)
    };
    draft.involving([site.pod_set.name.clone()]);
    if site.alternatives.is_empty() {
        draft.warn_only();
    }
}

const MOST_REASONS: usize = 6;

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
    site: &Site<'_>,
    choice: &Choice<'_>,
    catalog: &Catalog,
    report: &mut Report<'_>,
) {
    let usable = |candidate: &Candidate<'_>| {
        candidate.barrier.is_none()
            && matches!(candidate.verdict, Verdict::Wanted | Verdict::UnknownClass)
            && selected_below(site, candidate).is_none()
    };
    let (Some(queue), false) =
        (placement.route.queue(), choice.candidates.iter().any(usable) || choice.candidates.is_empty())
    else {
        return;
    };
    let closed: Vec<Closed> = choice.candidates.iter().map(|candidate| closed(site, candidate, catalog)).collect();
    let (forbidden, others): (Vec<_>, Vec<_>) =
        choice.candidates.iter().zip(&closed).partition(|(candidate, _)| candidate.verdict == Verdict::NotAllowed);
    let mut reasons: Vec<String> = others
        .iter()
        .take(MOST_REASONS)
        .map(|(candidate, closed)| format!("`{}` {}", candidate.name(), closed.why))
        .collect();
    reasons.extend(
        (others.len() > MOST_REASONS).then(|| format!("{} more are closed to it too", others.len() - MOST_REASONS)),
    );
    if !forbidden.is_empty() {
        let names = forbidden.iter().map(|(candidate, _)| format!("`{}`", candidate.name()));
        reasons.push(format!("allowed-flavors leaves out {}", listed(names, "and")));
    }
    let has = |test: fn(&Candidate<'_>) -> bool| choice.candidates.iter().any(test);
    let below = has(|candidate| candidate.verdict == Verdict::Below);
    let fixes = [
        has(|candidate| candidate.verdict == Verdict::NotAllowed)
            .then(|| "add a flavor that it can use to allowed-flavors".to_owned()),
        has(|candidate| matches!(candidate.barrier, Some(Barrier::Taint(_)))).then(|| "tolerate the taint".to_owned()),
        (!site.own_terms.is_empty() || !site.pod_set.node_selector.is_empty())
            .then(|| "loosen its node selector or affinity".to_owned()),
        below.then(|| format!("use a queue with faster flavors or a lower baseline; {}", equivalents(site))),
    ];
    let under = if site.floor.bar.is_some() { format!(" under the {}", site.floor.describe()) } else { String::new() };
    let message = format!(
        "{} can use no flavor of ClusterQueue {} for {}{under}, so they would wait for ever: {}",
        pods(placement, site),
        queue.metadata.name,
        listed(&choice.group.covered_resources, "and"),
        reasons.join("; "),
    );
    let ours = closed.iter().any(|closed| closed.ours);
    let field = if ours { cause(placement, site) } else { selectors(site) };
    let draft = report.at(field, message, fixes.into_iter().flatten().collect::<Vec<_>>().join(", or "));
    draft.involving(choice.group.covered_resources.iter().chain([&site.pod_set.name]).cloned());
    if !ours || closed.iter().any(|closed| !closed.certain) {
        draft.warn_only();
    }
}

fn closed(site: &Site<'_>, candidate: &Candidate<'_>, catalog: &Catalog) -> Closed {
    let shortfall = |machines: &Machines| site.floor.shortfall(machines, catalog).unwrap_or_default();
    let (why, certain) = match (candidate.barrier, candidate.verdict) {
        (_, Verdict::NotAllowed) => (String::new(), true),
        (Some(Barrier::Taint(taint)), _) => (format!("has the taint {taint}"), true),
        (Some(Barrier::Selector), _) => (format!("({}) does not match their selectors", candidate.labels()), true),
        (None, Verdict::Below) => {
            let certain = site.floor.bar.as_ref().is_some_and(|bar| candidate.behind.certainly_below(bar));
            let why = candidate.behind.machines.as_ref().map(shortfall).unwrap_or_default();
            (format!("is below it{}, as {why}", if certain { "" } else { " on today's nodes" }), certain)
        }
        (None, _) => {
            let why = selected_below(site, candidate).as_ref().map(shortfall).unwrap_or_default();
            (format!("is below it on the machines that they select, as {why}"), true)
        }
    };
    Closed { why, certain, ours: candidate.barrier.is_none() }
}

/// The machines of a mixed flavor that the pods' own selectors leave, if those are all below.
fn selected_below(site: &Site<'_>, candidate: &Candidate<'_>) -> Option<Machines> {
    let left = site.own_reach.as_ref()?.and(candidate.behind.bound.as_ref()?);
    (!left.is_empty() && left.is_subset(&site.floor.bar.as_ref()?.below)).then_some(left)
}

/// What the user wrote that is most to blame: one of our annotations, or else the choice of queue.
fn cause(placement: &Placement<'_>, site: &Site<'_>) -> FieldPath {
    let written = |key: &str| {
        let on_template = site.pod_set.annotations.get(key).map(|_| site.pod_set.annotations_path.clone().key(key));
        on_template.or_else(|| placement.workload.annotations.get(key).map(|_| placement.workload.annotation_path(key)))
    };
    written(ALLOWED_FLAVORS).or_else(|| written(CPU_BASELINE)).unwrap_or_else(|| placement.workload.queue_path())
}

fn selectors(site: &Site<'_>) -> FieldPath {
    match (site.pod_set.node_selector.is_empty(), site.own_terms.is_empty()) {
        (false, _) => site.pod_set.path.clone().key("nodeSelector"),
        (true, false) => site.pod_set.terms_path(),
        (true, true) => site.pod_set.path.clone().key("tolerations"),
    }
}

fn equivalents(site: &Site<'_>) -> String {
    let references = site.floor.demands.iter().flat_map(|demand| &demand.baseline.any_of);
    let highest = references.max_by(|a, b| a.score.total_cmp(&b.score)).map_or("", |reference| &reference.name);
    format!("`flavorguard equivalents {highest}` lists the families that pass")
}

fn check_pool(object: &Object, cluster: &Snapshot, report: &mut Report<'_>) {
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
