//! Kueue counts quota, not nodes, so it may admit a pod to a flavor on which the scheduler can never place it.

use super::DECLARE_MACHINES;
use crate::catalog::Catalog;
use crate::finding::Severity;
use crate::placement::{Candidate, DeadEnd, FlavorOutcome, Misfit, Outcome, Placement, PodSetPlacement, Reason};
use crate::rules::engine::workload::{WorkloadContext, pods};
use crate::rules::{Check, Reporter, Rule, RuleFamily};
use crate::snapshot::Snapshot;
use crate::text::listed;

pub const RULE: Rule = Rule {
    id: "pod-fits-no-node",
    family: RuleFamily::Workloads,
    severity: Severity::Warn,
    fixed: false,
    summary: "Kueue may admit the workload to a flavor whose machines cannot hold its pods, do not meet its selectors, or are of unknown class",
    docs: include_str!("pod_fits_no_node.md"),
    checks: &[Check::Workload(check), Check::Workload(super::no_new_gke_pool::check)],
};

fn check(context: &WorkloadContext<'_>, cluster: &Snapshot, report: &mut Reporter<'_>) {
    for pod_set in &context.outcomes {
        match pod_set.dead_end {
            Some(DeadEnd::SelectsOnlyUnknown) => report_unknown_selection(context.placement, pod_set.placed, report),
            // `no-acceptable-flavor` reports the other dead ends.
            Some(_) => continue,
            None => {}
        }
        for flavor in pod_set.flavors().filter(|flavor| flavor.outcome == Outcome::Unskippable) {
            report_flavor(context.placement, pod_set.placed, flavor, cluster.catalog(), report);
        }
    }
}

fn report_unknown_selection(placement: &Placement<'_>, placed: &PodSetPlacement<'_>, report: &mut Reporter<'_>) {
    let message = format!(
        "{} select only machines that are not known to meet the {}, so they would never be scheduled",
        pods(placement, placed),
        placed.baseline.describe(),
    );
    let help = "select a family that the catalog scores, or ask an admin to declare this one with a MachineFamily";
    report.at(placed.pod_set.path.clone(), message, help).involving([placed.pod_set.name.clone()]).warn_only();
}

fn report_flavor(
    placement: &Placement<'_>,
    placed: &PodSetPlacement<'_>,
    flavor: &FlavorOutcome<'_>,
    catalog: &Catalog,
    report: &mut Reporter<'_>,
) {
    let (candidate, name) = (flavor.candidate, flavor.candidate.name());
    for reason in &flavor.reasons {
        let (problem, help) = match reason {
            Reason::UnknownClass => (unknown_class(placed, candidate, catalog), DECLARE_MACHINES.to_owned()),
            Reason::NoFittingNode(misfit) => {
                let fix = match misfit {
                    Misfit::Selectors(_) | Misfit::NotInOtherGroups => {
                        "select by the labels that the queue's flavors have"
                    }
                    Misfit::TooLarge { .. } | Misfit::NoShape { .. } => "request less for each pod",
                };
                (misfit.describe(catalog), format!("{fix}, or leave `{name}` out with flavorguard.dev/allowed-flavors"))
            }
            _ => continue,
        };
        let pods = pods(placement, placed);
        let message =
            format!("Kueue may give {pods} the flavor `{name}`, where they would never be scheduled: {problem}");
        let finding = report
            .at(placed.pod_set.path.clone(), message, help)
            .involving([name.clone(), placed.pod_set.name.clone()]);
        // A flavor that is known only by today's Nodes may yet get a node that fits.
        if candidate.machines.upper_bound.is_none() || matches!(reason, Reason::UnknownClass) {
            finding.warn_only();
        }
    }
}

fn unknown_class(placed: &PodSetPlacement<'_>, candidate: &Candidate<'_>, catalog: &Catalog) -> String {
    let families = candidate.machines.known.iter().flat_map(|known| known.families(catalog)).map(|family| &family.name);
    let not_in_catalog = candidate.machines.other_types.iter().filter(|name| catalog.machine(name).is_none());
    let names = listed(families.chain(not_in_catalog), "and");
    let names = if names.is_empty() { names } else { format!(" ({names})") };
    format!("none of its machines{names} is known to meet the {}", placed.baseline.describe())
}
