//! Kueue should skip a flavor, and no affinity can make it.

use crate::finding::Severity;
use crate::k8s::annotation::ALLOWED_FLAVORS;
use crate::placement::{Acceptability, Candidate};
use crate::rules::engine::workload::{WorkloadContext, pods};
use crate::rules::{Check, Reporter, Rule, RuleFamily};
use crate::snapshot::Snapshot;

pub const RULE: Rule = Rule {
    id: "unskippable-flavor",
    family: RuleFamily::Workloads,
    severity: Severity::Warn,
    fixed: false,
    summary: "An unwanted flavor's labels give an affinity no way to keep Kueue off it. Denies under `allowed-flavors`",
    docs: include_str!("unskippable_flavor.md"),
    checks: &[Check::Workload(check)],
};

fn check(context: &WorkloadContext<'_>, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let Some(placement) = context.created() else { return };
    let mut seen = Vec::new();
    for (placed, group) in
        placement.pod_sets.iter().flat_map(|placed| placed.requested().map(move |group| (placed, group)))
    {
        for candidate in
            group.candidates.iter().filter(|one| one.unskippable && one.acceptability != Acceptability::UnknownClass)
        {
            let (name, labels) = (candidate.name(), candidate.labels());
            if seen.contains(&(name, candidate.acceptability))
                || placement.quota_shortfall(placed, candidate, cluster).is_some()
            {
                continue;
            }
            seen.push((name, candidate.acceptability));
            let shares = |other: &&Candidate<'_>| other.is_open() && labels.is_subset(other.labels());
            let why = match placed.candidates().find(shares) {
                _ if labels.is_empty() => "it has no nodeLabels".to_owned(),
                Some(other) => format!("`{}` has all of its labels ({labels}) too", other.name()),
                None => format!("each of its labels ({labels}) is needed by a flavor that it should use"),
            };
            let relabel = format!("ask an admin to give ResourceFlavor `{name}` a node label that no other flavor has");
            let pods = pods(placement, placed);
            if candidate.acceptability == Acceptability::NotAllowed {
                let on_template = placed
                    .pod_set
                    .annotations
                    .get(ALLOWED_FLAVORS)
                    .map(|_| placed.pod_set.annotations_path.clone().key(ALLOWED_FLAVORS));
                let field = on_template.unwrap_or_else(|| placement.workload.annotation_path(ALLOWED_FLAVORS));
                let message = format!(
                    "flavor `{name}` is not allowed, but Kueue cannot be made to skip it because {why}, so {pods} could still be given it"
                );
                report
                    .at(field, message, format!("add `{name}` to the list, or {relabel}"))
                    .involving([name.clone()])
                    .deny_by_default();
            } else {
                let shortfall = candidate
                    .machines
                    .known
                    .as_ref()
                    .and_then(|machines| placed.baseline.shortfall(machines, cluster.catalog()));
                let message = format!(
                    "flavor `{name}` is below the {}, but Kueue cannot be made to skip it because {why}, so {pods} may hold its quota while they wait for a faster node: {}",
                    placed.baseline.describe(),
                    shortfall.unwrap_or_default(),
                );
                report.at(placement.workload.queue_path(), message, relabel).involving([name.clone()]);
            }
        }
    }
}
