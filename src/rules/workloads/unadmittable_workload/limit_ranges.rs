//! A pod that breaks its namespace's LimitRanges. Kueue checks for that before it admits a workload, after
//! `ValidateResources` and `ValidateLimitRange` in its source.

use std::iter::zip;

use crate::k8s::{Bounds, Name, Quantity};
use crate::placement::Placement;
use crate::rules::Reporter;
use crate::rules::engine::workload::pods;
use crate::snapshot::Snapshot;
use crate::workload::Resources;

/// What is wrong with an amount, in words that follow the name of its container or pod, and the fix.
type Fault = (String, String);

pub fn check(placement: &Placement<'_>, cluster: &Snapshot, report: &mut Reporter<'_>) {
    let workload = placement.guard.workload;
    let Some(limits) = cluster.limits_in(&workload.namespace) else { return };
    let harm = if workload.kind.is_counted_by_pod() { "the API server refuses them" } else { "Kueue never admits it" };
    for placed in placement.pod_sets.iter().filter(|placed| placed.pod_set.min_count > 0) {
        let (pods, seen) = (pods(placement, placed), cluster.resources_for_kueue(workload, placed.pod_set));
        let containers = zip(placed.pod_set.resources.all_containers(), seen.all_containers());
        let mut of_containers = containers.filter_map(|(written, seen)| {
            let fault_in = |resource| container_fault(resource, &written.resources, &seen.resources, &limits.container);
            Some((format!("the container `{}` of {pods}", seen.name), seen.resources.names().find_map(fault_in)?))
        });
        let of_pod = || {
            let total = seen.requests();
            let fault =
                total.iter().find_map(|(resource, amount)| out_of_bounds(resource, *amount, *amount, &limits.pod));
            Some((format!("each of {pods}"), fault?))
        };
        if let Some((subject, (problem, help))) = of_containers.next().or_else(of_pod) {
            let finding = report.at(placed.pod_set.path.clone(), format!("{subject} {problem}, so {harm}"), help);
            finding.involving([placed.pod_set.name.clone()]).about("LimitRange").warn_only();
        }
    }
}

/// `seen` is `written` with the LimitRanges' defaults.
fn container_fault(resource: &Name, written: &Resources, seen: &Resources, bounds: &Bounds) -> Option<Fault> {
    let (request, limit) = (seen.request(resource)?, seen.limit(resource)?);
    let of_bounds = out_of_bounds(resource, request.min(limit), request.max(limit), bounds);
    of_bounds.or_else(|| match (written.requests.get(resource), written.limits.get(resource)) {
        (Some(_), None) if request > limit => Some((
            format!("requests {request} {resource}, above the limit of {limit} that a LimitRange gives it by default"),
            format!("give the container its own {resource} limit of {request} or more"),
        )),
        (None, Some(_)) if request > limit => Some((
            format!("has a limit of {limit} {resource}, below the request of {request} that Kueue gives it from a LimitRange"),
            format!("give the container its own {resource} request of {limit} or less"),
        )),
        _ => None,
    })
}

fn out_of_bounds(resource: &Name, least: Quantity, most: Quantity, bounds: &Bounds) -> Option<Fault> {
    let fault = |amount: Quantity, bound: &Quantity, side: &str, within: &str| {
        let problem = format!("has {amount} {resource}, {side} of {bound} that a LimitRange sets");
        (
            problem,
            format!(
                "keep {resource} requests and limits to {bound} or {within}, or ask an admin to change the LimitRange"
            ),
        )
    };
    let above = bounds.max.get(resource).filter(|max| most > **max);
    let below = bounds.min.get(resource).filter(|min| least < **min);
    let above = above.map(|max| fault(most, max, "above the maximum", "less"));
    above.or_else(|| below.map(|min| fault(least, min, "below the minimum", "more")))
}
