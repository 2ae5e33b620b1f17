//! Kueue should skip a flavor, and no affinity can make it.

use crate::finding::Severity;
use crate::k8s::annotation::ALLOWED_FLAVORS;
use crate::placement::{Candidate, Verdict};
use crate::rules::engine::workload::{Submission, pods};
use crate::rules::{Check, Group, Report, Rule};
use crate::snapshot::Snapshot;

pub const RULE: Rule = Rule {
    id: "unskippable-flavor",
    group: Group::Workloads,
    severity: Severity::Warn,
    fixed: false,
    summary: "An unwanted flavor's labels give an affinity no way to keep Kueue off it. Denies under `allowed-flavors`",
    docs: include_str!("unskippable_flavor.md"),
    checks: &[Check::Workload(check)],
};

fn check(submission: &Submission<'_>, cluster: &Snapshot, report: &mut Report<'_>) {
    let Some(placement) = submission.created() else { return };
    let mut seen = Vec::new();
    for (site, choice) in placement.sites.iter().flat_map(|site| site.requested().map(move |choice| (site, choice))) {
        for candidate in choice.candidates.iter().filter(|one| one.unskippable && one.verdict != Verdict::UnknownClass)
        {
            let (name, labels) = (candidate.name(), candidate.labels());
            if seen.contains(&(name, candidate.verdict)) || placement.gap(site, candidate, cluster).is_some() {
                continue;
            }
            seen.push((name, candidate.verdict));
            let shares = |other: &&Candidate<'_>| other.is_open() && labels.is_subset(other.labels());
            let why = match site.candidates().find(shares) {
                _ if labels.is_empty() => "it has no nodeLabels".to_owned(),
                Some(other) => format!("`{}` has all of its labels ({labels}) too", other.name()),
                None => format!("each of its labels ({labels}) is needed by a flavor that it should use"),
            };
            let relabel = format!("ask an admin to give ResourceFlavor `{name}` a node label that no other flavor has");
            let pods = pods(placement, site);
            if candidate.verdict == Verdict::NotAllowed {
                let on_template = site
                    .pod_set
                    .annotations
                    .get(ALLOWED_FLAVORS)
                    .map(|_| site.pod_set.annotations_path.clone().key(ALLOWED_FLAVORS));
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
                    .behind
                    .machines
                    .as_ref()
                    .and_then(|machines| site.floor.shortfall(machines, cluster.catalog()));
                let message = format!(
                    "flavor `{name}` is below the {}, but Kueue cannot be made to skip it because {why}, so {pods} may hold its quota while they wait for a faster node: {}",
                    site.floor.describe(),
                    shortfall.unwrap_or_default(),
                );
                report.at(placement.workload.queue_path(), message, relabel).involving([name.clone()]);
            }
        }
    }
}
